"""Generates realistic pipelines, of the kinds and sizes that users bring to `--auto`.

A seed always gives the same pipeline. Each takes from about 0.1 to 30 ms when it is well scheduled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

CHANNELS = (3, 8, 16, 24, 32, 40, 48, 64, 72, 96, 128, 144, 160, 192, 256, 320, 384, 512, 1024)
SIDES = (7, 10, 13, 14, 17, 19, 20, 26, 28, 35, 38, 40, 56, 64, 75, 112, 128)
MOST_MULTIPLY_ADDS = 6e8


@dataclass(frozen=True)
class Generated:
    name: str
    algorithm: str
    sizes: dict[str, int] = field(default_factory=dict)  # that are given at run time
    multiply_adds: float = 0


def log_uniform(random: Random, lo: int, hi: int) -> int:
    return round(math.exp(random.uniform(math.log(lo), math.log(hi))))


@dataclass(frozen=True)
class Convolution:
    inputs: int
    outputs: int
    side: int
    taps: int
    stride: int
    dilation: int
    groups: int
    is_channels_last: bool
    is_integer: bool

    @property
    def padding(self) -> int:
        return self.dilation * (self.taps // 2)

    @property
    def output_side(self) -> int:
        return (self.side - 1) // self.stride + 1

    @property
    def multiply_adds(self) -> int:
        return (self.output_side * self.taps) ** 2 * self.inputs * self.outputs // self.groups

    def __str__(self) -> str:
        words = [f"{self.taps}x{self.taps}", f"{self.inputs}>{self.outputs}", f"on {self.side}"]
        extras = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        words += [f"{name} {value}" for name, value in extras.items() if value > 1]
        words += ["NHWC" if self.is_channels_last else "NCHW", "int8" if self.is_integer else "f32"]
        return "conv " + " ".join(words)

    def order(self, channel: object, y: object, x: object) -> str:
        return ", ".join(map(str, (y, x, channel) if self.is_channels_last else (channel, y, x)))

    def text(self) -> str:
        """With zeros around the input. Floats get a bias and a ReLU; integers give their sums."""
        depth, filters = self.inputs // self.groups, self.outputs // self.groups
        channel = "k" if self.groups == 1 else f"o / {filters} * {depth} + k"
        channel = "o" if depth == filters == 1 else channel
        y, x = (
            f"{self.stride} * {along} + {self.dilation} * {tap} - {self.padding}"
            for along, tap in ("yj", "xi")
        )
        source, weight, zero = ("u8", "i8", "0") if self.is_integer else ("f32", "f32", "0.0")
        pixel = f"{'padded' if self.padding else 'src'}({self.order(channel, y, x)})"
        pixel = f"i32({pixel})" if self.is_integer else pixel
        point, side, out = self.order("o", "y", "x"), self.side, self.output_side
        ranges = f"k in 0..{depth}, j in 0..{self.taps}, i in 0..{self.taps}"
        total = f"sum({pixel} * w(o, k, j, i) for {ranges})"
        lines = [
            f"input src: {source}[{self.order(self.inputs, side, side)}]",
            f"const input w: {weight}[{self.outputs}, {depth}, {self.taps}, {self.taps}]",
        ]
        if self.padding:
            lines.append(f"padded = pad_constant(src, {zero}, {self.order('_', side, side)})")
        if self.is_integer:
            lines.append(f"dst({point}) = {total}")
        else:
            lines.append(f"const input bias: f32[{self.outputs}]")
            lines.append(f"dst({point}) = max({total} + bias(o), 0)")
        return "\n".join([*lines, f"output dst[{self.order(self.outputs, out, out)}]\n"])


def draw_convolution(random: Random) -> Convolution:
    while True:
        inputs, outputs = random.choice(CHANNELS), random.choice(CHANNELS[1:])
        taps, kind = random.choice((1, 1, 1, 3, 3, 3, 3, 5, 7)), random.random()
        groups = inputs if kind < 0.15 else random.choice((2, 4, 8, 32)) if kind < 0.25 else 1
        outputs = inputs if kind < 0.15 else outputs
        shape = Convolution(
            inputs,
            outputs,
            side=random.choice(SIDES),
            taps=taps,
            stride=random.choice((1, 1, 1, 2)),
            dilation=random.choice((1,) * 7 + (2,)) if taps > 1 else 1,
            groups=groups,
            is_channels_last=random.random() < 0.5,
            is_integer=random.random() < 0.25,
        )
        least = 1e6 if groups == inputs else 1e7
        is_valid = inputs % groups == outputs % groups == 0 and (taps > 1 or groups < inputs)
        if is_valid and least <= shape.multiply_adds <= MOST_MULTIPLY_ADDS:
            return shape


def convolution(random: Random) -> Generated:
    shape = draw_convolution(random)
    return Generated(str(shape), shape.text(), {}, shape.multiply_adds)


@dataclass(frozen=True)
class Product:
    rows: int
    columns: int
    depth: int
    kind: str  # f32, f64 or int8
    is_transposed: bool  # B is [N, K]
    is_constant: bool  # B is

    @property
    def multiply_adds(self) -> int:
        return self.rows * self.columns * self.depth

    def __str__(self) -> str:
        words = [f"product {self.rows}x{self.columns}x{self.depth} {self.kind}"]
        return " ".join(words + ["NT"] * self.is_transposed + ["const"] * self.is_constant)

    def text(self) -> str:
        first, second = ("u8", "i8") if self.kind == "int8" else (self.kind, self.kind)
        left = "i32(A(i, k))" if self.kind == "int8" else "A(i, k)"
        shape, right = ("N, K", "B(j, k)") if self.is_transposed else ("K, N", "B(k, j)")
        return (
            f"input A: {first}[M, K]\n{'const ' * self.is_constant}input B: {second}[{shape}]\n"
            f"C(i, j) = sum({left} * {right} for k in 0..K)\noutput C[M, N]\n"
        )

    def sizes(self) -> dict[str, int]:
        return {"M": self.rows, "N": self.columns, "K": self.depth}


def draw_product(random: Random, kinds: tuple[str, ...] = ("f32", "f32", "f64", "int8")) -> Product:
    def length(lo: int) -> int:
        """Layers are mostly multiples of 64, and data any size."""
        size = log_uniform(random, lo, 4096)
        return max(64, size // 64 * 64) if random.random() < 0.5 else size

    while True:
        rows = random.choice((1, log_uniform(random, 2, 32), *[log_uniform(random, 32, 4096)] * 4))
        kind, is_transposed = random.choice(kinds), random.random() < 0.4
        is_constant = kind == "int8" or random.random() < 0.5
        shape = Product(rows, length(16), length(16), kind, is_transposed, is_constant)
        if 1e6 <= shape.multiply_adds <= 2 * MOST_MULTIPLY_ADDS:
            return shape


def product(random: Random) -> Generated:
    shape = draw_product(random)
    return Generated(str(shape), shape.text(), shape.sizes(), shape.multiply_adds)


def einsum(random: Random) -> Generated:
    """Two operands, whose indices come in any order."""
    while True:
        batch, left, right, summed = (
            names[: random.randint(least, 2)]
            for names, least in (("bc", 0), ("im", 1), ("jn", 1), ("kl", 1))
        )
        sizes = {v.upper(): log_uniform(random, 4, 300) for v in batch + left + right + summed}
        operands = [batch + left + summed, batch + right + summed, batch + left + right]
        largest = max(math.prod(sizes[v.upper()] for v in names) for names in operands)
        if 1e7 <= math.prod(sizes.values()) <= MOST_MULTIPLY_ADDS and largest < 8e6:
            break
    x, y, z = (random.sample(names, len(names)) for names in operands)
    ranges = ", ".join(f"{v} in 0..{v.upper()}" for v in summed)
    x_at, y_at, z_at = (", ".join(names) for names in (x, y, z))
    text = (
        f"input X: f32[{x_at.upper()}]\ninput Y: f32[{y_at.upper()}]\n"
        f"Z({z_at}) = sum(X({x_at}) * Y({y_at}) for {ranges})\noutput Z[{z_at.upper()}]\n"
    )
    name = f"einsum {''.join(x)},{''.join(y)}>{''.join(z)}"
    return Generated(name, text, sizes, math.prod(sizes.values()))


def image_sizes(random: Random) -> dict[str, int]:
    return {"H": log_uniform(random, 400, 2400), "W": log_uniform(random, 600, 4000)}


def stencil_chain(random: Random) -> Generated:
    kind, count = random.choice(("u8", "u16", "f32", "f32", "f64")), random.randint(1, 7)
    channel, channels, whole = random.choice((("", "", ""),) * 3 + ((", c", ", 3", ", _"),))
    padding = random.choice(("pad_edge", "pad_edge", "pad_mirror_interior"))
    lines = [f"input src: {kind}[H, W{channels}]", f"s0 = {padding}(src, H, W{whole})"]
    for stage in range(1, count + 1):
        reach, form = random.choice((1, 1, 2, 3)), random.choice(("row", "column", "box", "point"))
        steps = range(-reach, reach + 1)
        offsets = {
            "row": [(0, i) for i in steps],
            "column": [(j, 0) for j in steps],
            "box": [(j, i) for j in (-1, 0, 1) for i in (-1, 0, 1)],
            "point": [(0, 0)],
        }[form]
        taps = [f"s{stage - 1}(y + {j}, x + {i}{channel})" for j, i in offsets]
        taps.append(f"s{random.randrange(stage)}(y, x{channel})")
        if kind.startswith("f"):
            value = " + ".join(f"{random.uniform(0.05, 0.3):.2f} * {tap}" for tap in taps)
            value = random.choice(("{}", "{}", "sqrt(abs({}))", "exp(-({}))")).format(value)
        else:
            terms = " + ".join(f"{random.randint(1, 6)} * i32({tap})" for tap in taps)
            value = f"sat_{kind}(({terms} + 8) >> 4)"
        lines.append(f"s{stage}(y, x{channel}) = {value}")
    text = "\n".join([*lines, f"output s{count}[H, W{channels}]\n"])
    return Generated(f"{count} stencils of {kind}{channels}", text, image_sizes(random))


def resampling(random: Random) -> Generated:
    """A pyramid's step down, a step up, or both with the difference."""
    kind, form = random.choice(("u8", "f32")), random.choice(("down", "up", "band"))
    lines = [f"input src: {kind}[H, W]", "p = pad_edge(src, H, W)", "wide(y, x) = f32(p(y, x))"]
    if form != "up":
        lines += [
            "half(y, x) = wide(2 * y - 1, x) + 2 * wide(2 * y, x) + wide(2 * y + 1, x)",
            "low(y, x) = (half(y, 2 * x - 1) + 2 * half(y, 2 * x) + half(y, 2 * x + 1)) / 16",
        ]
    if form != "down":
        small = "wide" if form == "up" else "low"
        lines += [
            f"long(y, x) = {small}(y, x / 2) + {small}(y, (x + 1) / 2)",
            "high(y, x) = (long(y / 2, x) + long((y + 1) / 2, x)) / 4",
        ]
    value, shape = {
        "down": ("low(y, x)", "H / 2, W / 2"),
        "up": ("high(y, x)", "2 * H, 2 * W"),
        "band": ("wide(y, x) - high(y, x) + 128", "H, W"),
    }[form]
    lines += [f"dst(y, x) = {kind}({value})", f"output dst[{shape}]\n"]
    return Generated(f"resampling {form} {kind}", "\n".join(lines), image_sizes(random))


REDUCTIONS = {
    "softmax": "m(i) = max(a(i, k) for k in 0..N)\ne(i, j) = exp(a(i, j) - m(i))\n"
    "dst(i, j) = e(i, j) / sum(e(i, k) for k in 0..N)\noutput dst[M, N]",
    "layer norm": "m(i) = sum(a(i, k) for k in 0..N) / T(N)\nd(i, j) = a(i, j) - m(i)\n"
    "v(i) = sum(d(i, k) * d(i, k) for k in 0..N)\ndst(i, j) = d(i, j) / sqrt(v(i) + 1)\n"
    "output dst[M, N]",
    "column norm": "m(j) = sum(a(k, j) for k in 0..M) / T(M)\ndst(i, j) = a(i, j) - m(j)\n"
    "output dst[M, N]",
    "row sums": "dst(i) = sum(a(i, k) * a(i, k) for k in 0..N)\noutput dst[M]",
    "column maxima": "dst(j) = max(a(k, j) for k in 0..M)\noutput dst[N]",
    "total": "dst() = sum(abs(a(i, j)) for i in 0..M, j in 0..N)\noutput dst[]",
    "transpose": "dst(j, i) = a(i, j) + 1\noutput dst[N, M]",
    "pooling": "dst(y, x) = max(a(2 * y + j, 2 * x + i) for j in 0..2, i in 0..2)\n"
    "output dst[M / 2, N / 2]",
    "moving sum": "dst(y, x) = sum(a(y, x + k) * a(0, k) for k in 0..15)\noutput dst[M, N - 14]",
}


def reduction(random: Random) -> Generated:
    name, kind = random.choice(list(REDUCTIONS)), random.choice(("f32", "f32", "f64"))
    columns = log_uniform(random, 16, 20000)
    sizes = {"M": max(4, log_uniform(random, 200_000, 8_000_000) // columns), "N": columns}
    text = f"input a: {kind}[M, N]\n{REDUCTIONS[name].replace('T(', kind + '(')}\n"
    return Generated(f"{name} {kind}", text, sizes)


RANGES = {
    "lower product": "dst(i, j) = sum(a(i, k) * b(k, j) for k in 0..i + 1)\noutput dst[N, N]",
    "banded product": "dst(i, j) = sum(a(i, k) * b(k, j) for k in max(i - 40, 0)..min(i + 41, N))\n"
    "output dst[N, N]",
    "lower Gram": "dst(i, j) = f32(0)\n"
    "dst(i, j) += a(i, k) * b(j, k) for j in 0..i + 1, k in 0..N\n"
    "output dst[N, N]",
    "distances": "dst(i, j) = sum(abs(a(i, k) - b(j, k)) for k in 0..N)\noutput dst[N, N]",
    "shortest steps": "dst(i, j) = min(a(i, k) + b(k, j) for k in 0..N)\noutput dst[N, N]",
    "ragged rows": "start(i) = clamp(i * N + i64(20 * a(i, 0)), 0, N * N)\n"
    "dst(i) = sum(b(p / N, p % N) for p in start(i)..start(i + 1))\noutput dst[N - 1]",
}


def odd_ranges(random: Random) -> Generated:
    name = random.choice(list(RANGES))
    text = f"input a: f32[N, N]\ninput b: f32[N, N]\n{RANGES[name]}\n"
    return Generated(name, text, {"N": log_uniform(random, 150, 700)})


RECURRENCES = {
    "row filter": "recurrence u(y in 0..H, x in 0..W): f32 else 0.0\n"
    "u(y, x) = 0.7 * u(y, x - 1) + a(y, x)\noutput u[H, W]",
    "column filter": "recurrence u(y in 0..H, x in 0..W): f32 else 0.0\n"
    "u(y, x) = 0.7 * u(y - 1, x) + a(y, x)\noutput u[H, W]",
    "seam costs": "recurrence u(y in 0..H, x in 0..W): f32 else 0.0\n"
    "u(y, x) = min(u(y - 1, x - 1), min(u(y - 1, x), u(y - 1, x + 1))) + a(y, x)\noutput u[H, W]",
    "time warping": "recurrence u(y in 0..H, x in 0..W): f32 else 0.0\n"
    "u(y, x) = min(u(y - 1, x - 1), min(u(y - 1, x), u(y, x - 1))) + abs(a(0, y % W) - a(1, x))\n"
    "dst() = u(H - 1, W - 1)\noutput dst[]",
    "diffusion": "recurrence u(t in 0..16, y in 1..H - 1, x in 1..W - 1): f32 else a(y, x)\n"
    "u(t, y, x) = 0.25 * (u(t - 1, y - 1, x) + u(t - 1, y + 1, x) + u(t - 1, y, x - 1)"
    " + u(t - 1, y, x + 1))\ndst(y, x) = u(15, y, x)\noutput dst[H, W]",
}


def recurrence(random: Random) -> Generated:
    name = random.choice(list(RECURRENCES))
    return Generated(name, f"input a: f32[H, W]\n{RECURRENCES[name]}\n", image_sizes(random))


FAMILIES: dict[str, tuple[Callable[[Random], Generated], int]] = {  # with their weights
    "convolution": (convolution, 5),
    "product": (product, 3),
    "einsum": (einsum, 2),
    "stencils": (stencil_chain, 4),
    "resampling": (resampling, 1),
    "reduction": (reduction, 3),
    "ranges": (odd_ranges, 1),
    "recurrence": (recurrence, 1),
}


def generate(seed: int, family: str | None = None) -> Generated:
    random = Random(seed)
    drawn = random.choices(list(FAMILIES), [weight for _, weight in FAMILIES.values()])[0]
    return FAMILIES[family or drawn][0](random)
