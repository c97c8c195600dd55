"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path

import cv2
import numba
import numpy as np
import threadpoolctl

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import LOOPS

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def integers(end: int, *shape: int, dtype: type = np.int32) -> Array:
    return RANDOM.integers(0, end, shape).astype(dtype)


def sea(side: int) -> dict[str, Array]:
    """A hump of water, in eddies."""
    y, x = np.indices((side, side)) / side
    depth = 1 + np.exp(-200 * ((x - 0.4) ** 2 + (y - 0.55) ** 2))
    start = np.stack([depth, 0.3 * depth * np.sin(40 * x + 9 * y), 0.3 * depth * np.cos(30 * y)])
    return {"start": start.astype(np.float32)}


def island(corners: int, points: int) -> dict[str, Array]:
    angle = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radius = 0.7 + 0.2 * np.sin(5 * angle) + 0.1 * RANDOM.random(corners)
    return {
        "point": RANDOM.uniform(-1, 1, (points, 2)),
        "corner": np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1),
    }


def cortex(cells: int, steps: int) -> dict[str, Array]:
    """Excitatory cells, from regular ones to those that chatter."""
    kind = RANDOM.random(cells) ** 2
    return {
        "a": RANDOM.uniform(0.02, 0.03, cells),
        "b": RANDOM.uniform(0.2, 0.25, cells),
        "c": -65 + 15 * kind,
        "d": 8 - 6 * kind,
        "gain": RANDOM.uniform(0.5, 1.5, cells),
        "stimulus": RANDOM.normal(10, 5, steps),
    }


def echoes(*shape: int) -> dict[str, Array]:
    """Noise, with a target in one cell of a hundred."""
    strength = np.where(floats(*shape, 1) < 0.01, 5, 1)
    return {"echo": (strength * RANDOM.normal(size=(*shape, 2))).astype(np.float32)}


def mesh(side: int) -> dict[str, Array]:
    """A lattice of uneven cubes, each cut into six tetrahedra."""
    lattice = np.indices((side,) * 3).reshape(3, -1).T
    origins = np.flatnonzero((lattice < side - 1).all(1))
    paths = np.cumsum([(0, *order) for order in permutations((1, side, side**2))], 1)
    return {
        "node": lattice + RANDOM.uniform(-0.1, 0.1, lattice.shape),
        "element": (origins[:, None, None] + paths).reshape(-1, 4).astype(np.int32),
    }


def sky(frames: int, *shape: int) -> dict[str, Array]:
    light = 500 + 1000 * floats(*shape) + RANDOM.normal(0, 30, (frames, *shape))
    light[floats(frames, *shape) < 0.002] += 20_000
    dark, flat = 100 + 20 * floats(*shape), 0.9 + 0.2 * floats(*shape)
    return {"exposure": (light * flat + dark).astype(np.uint16), "dark": dark, "flat": flat}


def resamples(count: int, pairs: int) -> dict[str, Array]:
    x = RANDOM.normal(170, 10, pairs)
    y = 0.5 * x + RANDOM.normal(0, 8, pairs)
    return {"x": x, "y": y, "drawn": integers(pairs, count, pairs)}


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "tsunami": lambda: sea(500),
    "polygon": lambda: island(800, 50_000),
    "sha256": lambda: {"key": integers(256, 262_144, 32, dtype=np.uint8)},
    "neurons": lambda: cortex(10_240, 2000),
    "radar": lambda: echoes(8192, 512),
    "stiffness": lambda: mesh(21),
    "fock": lambda: {
        "core": RANDOM.normal(size=(58, 58)),
        "repulsion": RANDOM.normal(size=(58,) * 4),
        "density": RANDOM.normal(size=(58, 58)),
    },
    "savings": lambda: {
        "assets": np.linspace(0, 20, 400),
        "income": np.exp(np.linspace(-0.7, 0.7, 8)),
        "transition": 0.8 * np.eye(8) + 0.2 * RANDOM.dirichlet(np.ones(8), 8),
    },
    "stacking": lambda: sky(16, 1040, 1392),
    "bootstrap": lambda: resamples(2000, 3000),
}


def polygon_by_opencv(point: Array, corner: Array, dst: Array) -> None:
    contour = corner.astype(np.float32)
    dst[:] = [cv2.pointPolygonTest(contour, place, False) > 0 for place in point.tolist()]


def sha256_by_hashlib(key: Array, dst: Array) -> None:
    data = key.tobytes()
    digests = [hashlib.sha256(data[at : at + 32]).digest() for at in range(0, len(data), 32)]
    dst[:] = np.frombuffer(b"".join(digests), ">u4").reshape(dst.shape)


def radar_by_opencv(echo: Array, dst: Array) -> None:
    power = cv2.transform(cv2.multiply(echo, echo), np.ones((1, 2)))
    wrapped = cv2.copyMakeBorder(power, 0, 0, 4, 4, cv2.BORDER_WRAP)
    window, guard = (cv2.boxFilter(wrapped, -1, box, normalize=False) for box in ((9, 17), (3, 5)))
    threshold = cv2.addWeighted(window, 7.08 / 138, guard, -7.08 / 138, 0)
    np.greater(power[8:-8], threshold[8:-8, 4:-4], out=dst.view(bool))


def fock_by_products(core: Array, repulsion: Array, density: Array, dst: Array) -> None:
    coulomb = repulsion.reshape(density.size, -1) @ density.reshape(-1)
    exchange = (repulsion @ density[:, :, None]).sum(1)
    dst[:] = core + coulomb.reshape(dst.shape) - exchange[..., 0] / 2


def bootstrap_by_numpy(x: Array, y: Array, drawn: Array, dst: Array) -> None:
    dx, dy = x - x.mean(), y - y.mean()
    terms = np.stack([dx, dy, dx * dx, dx * dy, dy * dy]) / len(x)
    means = [terms @ np.bincount(row, minlength=len(x)) for row in drawn]
    mx, my, xx, xy, yy = np.transpose(means)
    dst[:] = (xy - mx * my) / np.sqrt((xx - mx * mx) * (yy - my * my))


ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "polygon": (f"OpenCV {cv2.__version__}", polygon_by_opencv),
    "sha256": ("hashlib", sha256_by_hashlib),
    "radar": (f"OpenCV {cv2.__version__}", radar_by_opencv),
    "fock": (f"NumPy {np.__version__}", fock_by_products),
    "bootstrap": (f"NumPy {np.__version__}", bootstrap_by_numpy),
}


def unseen_row(threads: int, name: str) -> Row:
    inputs = {key: copy_array(array) for key, array in INPUTS[name]().items()}
    kernel = libsched.compile((FOLDER / f"{name}.algo").read_text(), threads=threads)
    expected = kernel(**inputs)
    dst = copy_array(expected)
    functions = [(f"Numba {numba.__version__}", LOOPS[name])]
    if name in ROUTINES:
        functions.append(ROUTINES[name])
    peers = [Candidate(peer, partial(f, *inputs.values(), dst)) for peer, f in functions]
    for peer in peers:
        run_afresh(peer, dst)
        is_close = np.abs(dst.astype(float) - expected) <= TOLERANCE * np.abs(expected).max()
        if (share := 1 - is_close.mean()) > TIES:
            raise RuntimeError(
                f"{name}: {share:.2g} of the output differs from that of {peer.name}"
            )
    return Row(name, *race(name, Candidate("libsched", partial(kernel, **inputs, dst=dst)), peers))


def run(setup: Setup, threads: int) -> Iterator[Row]:
    numba.set_num_threads(threads)
    cv2.setNumThreads(threads)
    threadpoolctl.threadpool_limits(threads)
    for name in filter(setup.wants, INPUTS):
        yield unseen_row(threads, name)
