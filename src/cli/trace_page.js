// Plays back the events that trace.c wrote into the page. Each member of each Func is a panel of
// cells, one for each point. A step is one scalar access, or all the lanes of one vector.

'use strict';

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString('en');
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

// Reading

const panels = new Map(), steps = [];
let threadCount = 0, eventCount = 0;

function getOrAdd(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

// Threads interleave, so a vector's later lanes join the latest step of their own thread.
function readEvents(text) {
  const latest = [];
  for (const line of text.split('\n').filter(Boolean)) {
    const [threadText, kind, lane, func, member, value, point] = line.split(' ');
    const thread = Number(threadText);
    const panel = getOrAdd(panels, `${func} ${member}`,
      () => ({ func, member, cells: new Map(), low: Infinity, high: -Infinity }));
    if (lane === '0') {
      latest[thread] = { thread, panel, isStore: kind === 'S', cells: [], values: [] };
      steps.push(latest[thread]);
    }
    latest[thread].cells.push(getOrAdd(panel.cells, point, () => ({ point: point.split(',') })));
    latest[thread].values.push(value);
    if (Number.isFinite(numberOf(value))) {
      panel.low = Math.min(panel.low, numberOf(value));
      panel.high = Math.max(panel.high, numberOf(value));
    }
    panel.isStored ||= kind === 'S';
    eventCount++;
  }
  threadCount = latest.length;
}

function numberOf(value) {
  return value === 'true' ? 1 : value === 'false' ? 0 : Number(value);
}

function nameOf(panel, point) {
  const isTuple = panel.member !== '0' || panels.has(`${panel.func} 1`);
  return `${panel.func}(${point.join(', ')})${isTuple ? `[${panel.member}]` : ''}`;
}

// Layout

const LONGEST_ROW = 128, MOST_CHANNELS = 4, LONGEST_GAP = 64n;
const LARGEST_CELL = 44, SMALLEST_CELL_WITH_TEXT = 22, LARGEST_CANVAS = 4096;

// Numbers the coordinates that occur in one dimension. Long gaps between them are closed up.
function measureDimension(cells, d) {
  const coordinates = [...new Set(cells.map((cell) => cell.point[d]))].map(BigInt);
  coordinates.sort((a, b) => (a < b ? -1 : 1));
  const places = new Map();
  let place = -1;
  coordinates.forEach((coordinate, i) => {
    const gap = i ? coordinate - coordinates[i - 1] : 1n;
    place += gap > LONGEST_GAP ? 2 : Number(gap);
    places.set(String(coordinate), place);
  });
  return { d, places, extent: place + 1, range: `${coordinates[0]}..${coordinates.at(-1) + 1n}` };
}

// The last two dimensions are a plane's rows and columns, and the others count planes. A short last
// dimension, such as a pixel's colours, lies within a column. A lone dimension wraps.
function arrange(panel) {
  const cells = [...panel.cells.values()];
  const rank = cells[0].point[0] === '' ? 0 : cells[0].point.length;
  const dims = Array.from({ length: rank }, (_, d) => measureDimension(cells, d));
  panel.ranges = dims.map((dim) => dim.range);
  const across = dims.splice(rank > 2 && dims.at(-1).extent <= MOST_CHANNELS ? -2 : -1);
  const down = dims.splice(-1);
  const extentOf = (group) => group.reduce((product, dim) => product * dim.extent, 1);
  const placeIn = (group, cell) =>
    group.reduce((place, dim) => place * dim.extent + dim.places.get(cell.point[dim.d]), 0);

  const width = rank === 1 ? Math.min(extentOf(across), LONGEST_ROW) : extentOf(across);
  const height = extentOf(down) * Math.ceil(extentOf(across) / width), planes = extentOf(dims);
  const planesAcross = Math.min(planes, Math.ceil(Math.sqrt(planes * (height + 1) / (width + 1))));
  panel.columns = planesAcross * (width + 1) - 1;
  panel.rows = Math.ceil(planes / planesAcross) * (height + 1) - 1;
  panel.cellAt = new Map();
  for (const cell of cells) {
    const plane = placeIn(dims, cell), place = placeIn(down, cell) * width + placeIn(across, cell);
    cell.x = (plane % planesAcross) * (width + 1) + place % width;
    cell.y = Math.floor(plane / planesAcross) * (height + 1) + Math.floor(place / width);
    panel.cellAt.set(cell.y * panel.columns + cell.x, cell);
  }
}

function addElement(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addPanel(panel) {
  const section = addElement(document.querySelector('main'), 'section');
  const heading = addElement(section, 'h2', { textContent: nameOf(panel, panel.ranges) });
  addElement(heading, 'small', { textContent: panel.isStored ? '' : ' only loaded' });
  const picture = addElement(section, 'div', { className: 'picture' });
  panel.paint = addElement(picture, 'canvas').getContext('2d');
  panel.flash = addElement(picture, 'canvas').getContext('2d');
  panel.flash.canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [x, y] = [offsetX, offsetY].map((offset) => Math.floor(offset / panel.size));
    pointed = { panel, cell: panel.cellAt.get(y * panel.columns + x) };
    showPointed();
  };
}

// All panels have cells of one size, which at first lets them fit in the window.
function resize() {
  const all = [...panels.values()];
  const area = all.reduce((sum, panel) => sum + panel.columns * panel.rows, 0);
  const widest = Math.max(...all.map((panel) => panel.columns));
  const fitting = Math.min(Math.sqrt(0.4 * innerWidth * innerHeight / area), (innerWidth - 48) / widest);
  const size = Math.min(fitting, LARGEST_CELL) * 2 ** byId('zoom').value;
  for (const panel of all) {
    const allowed = Math.min(size, LARGEST_CANVAS / Math.max(panel.columns, panel.rows));
    panel.size = Math.floor(allowed) || allowed;
    for (const { canvas } of [panel.paint, panel.flash]) {
      canvas.width = Math.ceil(panel.columns * panel.size);
      canvas.height = Math.ceil(panel.rows * panel.size);
    }
  }
}

// Drawing

const UNTOUCHED = '#8882', FLASHED_STEPS = 12;
let position = 0, pointed = {};
let latestSteps = []; // by thread

const threadHue = (thread) => (25 + 185 * thread + 47 * (thread >> 1)) % 360;
const threadColour = (thread) => `hsl(${threadHue(thread)} 90% 50%)`;
const countColour = (times) => (times ? [Math.max(0, 150 - 100 * Math.log2(times)), 70, 55] : [0, 0, 80]);

// Each gives a hue, a saturation and a lightness, and a number to show if that is not the value.
const colourings = {
  value(cell, { low, high }) {
    const number = numberOf(cell.value), level = high > low ? (number - low) / (high - low) : 0.5;
    return Number.isFinite(number) ? [215, 25, 15 + 70 * level] : [310, 90, 55];
  },
  thread: (cell) => [threadHue(cell.thread), 60, 65],
  order: (cell) => [270 * (1 - cell.step / steps.length), 70, 58],
  stores: (cell) => [...countColour(cell.stores), cell.stores],
  loads: (cell) => [...countColour(cell.loads), cell.loads],
};

function fillCell(context, { size }, cell) {
  const side = size >= 6 ? size - 1 : Math.max(size, 1);
  context.fillRect(cell.x * size, cell.y * size, side, side);
}

function paintCell(panel, cell, colouring) {
  const { paint, size } = panel;
  const [hue, saturation, lightness, label] = colouring(cell, panel);
  paint.fillStyle = `hsl(${hue} ${saturation}% ${lightness}%)`;
  fillCell(paint, panel, cell);
  if (size < SMALLEST_CELL_WITH_TEXT) return;
  const rounded = cell.value.length > 5 && Number(Number(cell.value).toPrecision(3));
  paint.fillStyle = lightness > 50 ? '#000' : '#fff';
  paint.fillText(label ?? (rounded || cell.value), (cell.x + 0.5) * size, (cell.y + 0.5) * size, size - 3);
}

function rewind() {
  position = 0;
  latestSteps = [];
  for (const panel of panels.values()) {
    const { paint } = panel;
    paint.clearRect(0, 0, paint.canvas.width, paint.canvas.height);
    Object.assign(paint, { fillStyle: UNTOUCHED, textAlign: 'center', textBaseline: 'middle' });
    paint.font = `${Math.max(10, panel.size / 4)}px system-ui, sans-serif`;
    for (const cell of panel.cells.values()) {
      Object.assign(cell, { stores: 0, loads: 0 });
      fillCell(paint, panel, cell);
    }
  }
}

// A cell keeps the thread and the step of its latest store, or else of its first load.
function advance(target) {
  const changed = new Map(), colouring = colourings[byId('colouring').value];
  for (; position < target; position++) {
    const step = steps[position];
    step.cells.forEach((cell, lane) => {
      if (step.isStore || cell.stores + cell.loads === 0) {
        cell.thread = step.thread;
        cell.step = position;
      }
      cell.value = step.values[lane];
      cell[step.isStore ? 'stores' : 'loads']++;
      changed.set(cell, step.panel);
    });
    latestSteps[step.thread] = step;
  }
  changed.forEach((panel, cell) => paintCell(panel, cell, colouring));
}

function flashRecentSteps() {
  for (const { flash } of panels.values()) flash.clearRect(0, 0, flash.canvas.width, flash.canvas.height);
  for (let age = Math.min(FLASHED_STEPS, position) - 1; age >= 0; age--) {
    const { panel, cells, thread, isStore } = steps[position - 1 - age], { flash, size } = panel;
    flash.globalAlpha = (isStore ? 0.7 : 1) * 0.8 ** age;
    flash.fillStyle = flash.strokeStyle = threadColour(thread);
    flash.lineWidth = size >= 12 ? 3 : 1;
    for (const cell of cells) {
      if (isStore) fillCell(flash, panel, cell);
      else flash.strokeRect(cell.x * size + 0.5, cell.y * size + 0.5, size - 1, size - 1);
    }
  }
}

function describeStep({ panel, cells, values, isStore }) {
  const first = nameOf(panel, cells[0].point), last = nameOf(panel, cells.at(-1).point);
  const points = cells.length > 1 ? `${cells.length} lanes, ${first} to ${last}` : first;
  return `${isStore ? 'stores' : 'loads'} ${points} = ${values.join(', ')}`;
}

function showPointed() {
  const { panel, cell } = pointed;
  let text = 'Point at a cell to read it, or zoom in.';
  if (cell && cell.stores + cell.loads === 0) text = `${nameOf(panel, cell.point)} is not yet touched`;
  else if (cell) {
    text = `${nameOf(panel, cell.point)} = ${cell.value}, ` +
      `after ${counted(cell.stores, 'store')} and ${counted(cell.loads, 'load')}`;
  }
  byId('point').textContent = text;
}

function moveTo(wanted, redraws = false) {
  const target = Math.max(0, Math.min(steps.length, wanted));
  if (redraws || target < position) rewind();
  advance(target);
  flashRecentSteps();
  byId('position').value = position;
  byId('step').textContent = `step ${count(position)} of ${count(steps.length)}`;
  [...byId('threads').children].forEach((line, thread) => {
    line.textContent = `thread ${thread} ${latestSteps[thread] ? describeStep(latestSteps[thread]) : ''}`;
  });
  showPointed();
}

// Controls

const SECONDS_TO_PLAY = 20;
let animation = 0;

function pause() {
  cancelAnimationFrame(animation);
  animation = 0;
  byId('play').textContent = 'Play';
}

function play() {
  if (position === steps.length) moveTo(0);
  let exact = position, before = performance.now();
  const drawFrame = () => {
    const now = performance.now();
    exact += 10 ** byId('speed').value * Math.min(now - before, 200) / 1000;
    before = now;
    moveTo(Math.floor(exact));
    if (position < steps.length) animation = requestAnimationFrame(drawFrame);
    else pause();
  };
  animation = requestAnimationFrame(drawFrame);
  byId('play').textContent = 'Pause';
}

function pauseAt(target) {
  pause();
  moveTo(target);
}

function redraw() {
  resize();
  moveTo(position, true);
}

function connectControls() {
  byId('position').max = steps.length;
  byId('speed').value = Math.log10(Math.max(steps.length / SECONDS_TO_PLAY, 2)); // of steps a second
  byId('play').onclick = () => (animation ? pause() : play());
  byId('back').onclick = () => pauseAt(position - 1);
  byId('forward').onclick = () => pauseAt(position + 1);
  byId('position').oninput = () => pauseAt(Number(byId('position').value));
  byId('zoom').oninput = byId('colouring').onchange = window.onresize = redraw;
  document.body.onkeydown = (event) => {
    const button = { ' ': 'play', ArrowLeft: 'back', ArrowRight: 'forward' }[event.key];
    if (!button || event.target.matches('input, select, summary')) return;
    event.preventDefault();
    byId(button).click();
  };
}

readEvents(byId('events').textContent);
document.querySelector('h1').textContent = document.title;
byId('summary').textContent =
  `${'cutShort' in byId('events').dataset ? 'Only the first ' : ''}${count(eventCount)} stores and loads, ` +
  `in ${counted(steps.length, 'step')} on ${counted(threadCount, 'thread')}`;
for (let thread = 0; thread < threadCount; thread++) {
  addElement(byId('threads'), 'div').style.borderColor = threadColour(thread);
}
panels.forEach(arrange);
panels.forEach(addPanel);
connectControls();
redraw();
if (!matchMedia('(prefers-reduced-motion: reduce)').matches) play();
