"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy.fft
import threadpoolctl
from scipy.linalg.lapack import dgtsv
from scipy.spatial import KDTree

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import BALANCINGS, BETA, LOOPS, SOIL_STEP

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def weather(days: int, height: int, width: int) -> dict[str, Array]:
    shape = days, height, width
    summer = np.sin(np.linspace(0, np.pi, days, dtype=np.float32))[:, None, None] ** 2
    coldest = 16 * summer - 2 + 3 * normals(*shape)
    return {
        "warmest": coldest + 4 + 10 * floats(*shape),
        "coldest": coldest,
        "humidity": 0.4 + 0.55 * floats(*shape),
        "wind": 0.5 + 5 * floats(*shape),
        "sun": (7 + 22 * summer) * (0.35 + 0.65 * floats(*shape)),
        "elevation": 1500 * floats(height, width),
        "latitude": np.radians(np.linspace(55, 35, height, dtype=np.float32)),
    }


def mottled(count: int, height: int, width: int) -> Array:
    """Grey pictures of waves and noise."""
    y, x = np.indices((height, width), np.float32)
    down, across = 3 + 20 * floats(2, count, 1, 1)
    pattern = 80 * np.sin(x / across) * np.cos(y / down) + 12 * normals(count, height, width)
    pictures: Array = np.clip(128 + pattern, 0, 255).astype(np.uint8)
    return pictures


def stripe(shards: int, parities: int, length: int) -> dict[str, Array]:
    """The matrix is Cauchy's."""
    power, logarithm, element = np.empty(255, np.uint8), np.zeros(256, np.uint8), 1
    for n in range(255):
        power[n], logarithm[element] = element, n
        element = 2 * element ^ (0x11D if element >= 128 else 0)
    sums = np.arange(shards, shards + parities)[:, None] ^ np.arange(shards)
    return {
        "shard": RANDOM.integers(0, 256, (shards, length), np.uint8),
        "matrix": power[(255 - logarithm[sums]) % 255],
        "logarithm": logarithm,
        "power": power,
    }


def heartbeats(series: int, beats: int) -> dict[str, Array]:
    """In seconds. They vary with breathing, and at random."""
    breath = np.sin(np.arange(beats, dtype=np.float32) * (1 + floats(series, 1)))
    return {"beat": 0.8 + 0.04 * breath + 0.02 * normals(series, beats)}


def cargo(lists: int, items: int) -> dict[str, Array]:
    weight = RANDOM.integers(1, 200, (lists, items), np.uint16)
    return {
        "weight": weight,
        "value": 10 * weight + RANDOM.integers(1, 500, weight.shape, np.int32),
    }


def city(zones: int) -> dict[str, Array]:
    east, north = 40 * floats(2, zones)
    leaving, arriving = 100 + 900 * floats(2, zones)
    return {
        "minutes": 3 + 1.5 * np.hypot(east - east[:, None], north - north[:, None]),
        "leaving": leaving,
        "arriving": arriving * (leaving.sum() / arriving.sum()),
    }


def ground(columns: int, layers: int) -> dict[str, Array]:
    """The layers grow thicker with depth."""
    thickness = 0.02 * 1.15 ** np.arange(layers)
    return {
        "temperature": RANDOM.normal(10, 3, (columns, layers)),
        "capacity": RANDOM.uniform(1.5e6, 3e6, (columns, layers)) * thickness,
        "conductance": RANDOM.uniform(0.3, 2.2, (columns, layers)) / thickness,
        "surface": RANDOM.normal(15, 8, columns),
    }


def photograph(height: int, width: int) -> dict[str, Array]:
    """Higher frequencies have coarser steps."""
    v, u = np.indices((8, 8), np.uint8)
    return {"picture": mottled(1, height, width)[0], "quantum": 7 + 2 * (u + v) + u * v // 2}


def treatment(depth: int, side: int) -> dict[str, Array]:
    """A ball of 60 gray, which is delivered a little too strong and off centre."""
    z, y, x = np.indices((depth, side, side), np.float32)

    def ball(shift: float) -> Array:
        squares = (z - depth / 2) ** 2 + (y - side / 2) ** 2 + (x - side / 2 - shift) ** 2
        gray: Array = 60 / (1 + np.exp((np.sqrt(squares) - side / 4) / 3))
        return gray

    return {"planned": ball(0), "delivered": 1.02 * ball(1.2) + 0.3 * normals(depth, side, side)}


def corpus(documents: int, words: int, hashes: int) -> dict[str, Array]:
    a, b = RANDOM.integers(0, 2**64, (2, hashes), np.uint64)
    word = RANDOM.zipf(1.2, (documents, words)) % 50_000
    return {"word": word.astype(np.uint32), "a": a, "b": b}


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "evaporation": lambda: weather(365, 96, 160),
    "texture": lambda: {"tile": mottled(1000, 64, 64)},
    "erasure": lambda: stripe(10, 4, 4 << 20),
    "regularity": lambda: heartbeats(24, 3000),
    "knapsack": lambda: cargo(32, 500),
    "trips": lambda: city(2000),
    "soil": lambda: ground(64_800, 25),
    "jpeg": lambda: photograph(3072, 4096),
    "dose": lambda: treatment(64, 128),
    "minhash": lambda: corpus(1000, 500, 128),
}


def regularity_by_scipy(beat: Array, dst: Array) -> None:
    """Another method than the formula's: a k-d tree counts the pairs that match."""
    for s, x in enumerate(beat):
        runs = np.stack([x[:-2], x[1:-1], x[2:]], 1)
        shorter, longer = (
            tree.count_neighbors(tree, 0.2 * x.std(), np.inf) - len(runs)
            for tree in (KDTree(runs[:, :2]), KDTree(runs))
        )
        dst[s] = np.log(shorter / longer)


def trips_by_products(minutes: Array, leaving: Array, arriving: Array, dst: Array) -> None:
    np.exp(np.multiply(minutes, -BETA, out=dst), out=dst)
    pull = arriving
    for _ in range(BALANCINGS):
        push = leaving / (dst @ pull)
        pull = arriving / (push @ dst)
    dst *= push[:, None]
    dst *= pull


def soil_by_lapack(
    temperature: Array, capacity: Array, conductance: Array, surface: Array, dst: Array
) -> None:
    """A group of columns is one tridiagonal system, with zeros between them."""
    for first in range(0, len(dst), 512):  # so that the temporaries stay in the cache
        rows = slice(first, first + 512)
        mass, coupling = capacity[rows] / SOIL_STEP, -conductance[rows]
        right, diagonal = mass * temperature[rows], (mass - coupling).ravel()
        right[:, 0] -= coupling[:, 0] * surface[rows]
        coupling[:, 0] = 0
        beside = coupling.ravel()[1:]
        diagonal[:-1] -= beside
        dst[rows] = dgtsv(beside, diagonal, beside, right.ravel())[3].reshape(right.shape)


def jpeg_by_scipy(picture: Array, quantum: Array, dst: Array) -> None:
    """Another method than the formula's: a fast transform along one axis, and then the other."""
    for strip, out in zip(picture.reshape(len(dst), 8, -1, 8), dst, strict=True):
        blocks = strip.transpose(1, 0, 2) - np.float32(128)
        out[:] = np.rint(scipy.fft.dctn(blocks, axes=(1, 2), norm="ortho") / quantum)


NUMPY, SCIPY = f"NumPy {np.__version__}", f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "regularity": (SCIPY, regularity_by_scipy),
    "trips": (NUMPY, trips_by_products),
    "soil": (SCIPY, soil_by_lapack),
    "jpeg": (SCIPY, jpeg_by_scipy),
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
    threadpoolctl.threadpool_limits(threads)
    for name in filter(setup.wants, INPUTS):
        yield unseen_row(threads, name)
