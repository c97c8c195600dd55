"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy
import threadpoolctl
from scipy.spatial.distance import pdist, squareform

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import AGES, LOOPS, THETA, item_tables

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def exam(people: int, items: int) -> dict[str, Array]:
    slope, difficulty, guessing = 0.6 + floats(items), normals(items), 0.1 + 0.15 * floats(items)
    chance = guessing + (1 - guessing) / (1 + np.exp(slope * (difficulty - normals(people, 1))))
    return {
        "is_right": (floats(people, items) < chance).astype(np.uint8),
        "discrimination": slope,
        "difficulty": difficulty,
        "guessing": guessing,
    }


def asteroids(bodies: int, days: int) -> dict[str, Array]:
    node, perihelion, anomaly = RANDOM.uniform(0, 2 * np.pi, (3, bodies))
    return {
        "axis": RANDOM.uniform(2.1, 3.3, bodies),
        "eccentricity": RANDOM.uniform(0, 0.35, bodies),
        "inclination": RANDOM.uniform(0, 0.5, bodies),
        "node": node,
        "perihelion": perihelion,
        "anomaly": anomaly,
        "day": np.arange(days, dtype=np.float64),
    }


def farms(layouts: int, side: int, directions: int) -> dict[str, Array]:
    """Each is a square grid, with every turbine moved at random."""
    grid = np.indices((side, side), np.float32).reshape(2, 1, -1)
    east, north = 800 * grid + 400 * floats(2, layouts, side * side)
    frequency = 0.5 + floats(directions)
    return {
        "east": east,
        "north": north,
        "frequency": frequency / frequency.sum(),
        "speed": 7 + 4 * floats(directions),
    }


def survey(sites: int, species: int) -> dict[str, Array]:
    """Most species are rare."""
    means = RANDOM.lognormal(0, 1.5, species) * RANDOM.gamma(0.5, 2, (sites, species))
    return {"abundance": RANDOM.poisson(means).astype(np.float32)}


def page(height: int, width: int) -> dict[str, Array]:
    """Waves and noise, in four inks."""
    y, x = np.indices((height, width), np.float32)
    down, across = 20 + 200 * floats(2, 4, 1, 1)
    pattern = 100 * np.sin(x / across) * np.cos(y / down) + 8 * normals(4, height, width)
    return {"ink": np.clip(110 + pattern, 0, 255).astype(np.uint8)}


def outbreak(draws: int) -> dict[str, Array]:
    """People mostly meet others of about their own age."""
    age, share = np.arange(AGES, dtype=np.float32), 1 + floats(AGES)
    return {
        "contacts": 0.3 + 3 * np.exp(-np.abs(age - age[:, None])),
        "share": share / share.sum(),
        "transmission": 0.025 + 0.02 * floats(draws),
        "onset": 1 / (3 + 3 * floats(draws)),
        "recovery": 1 / (5 + 4 * floats(draws)),
    }


def line_items(count: int) -> dict[str, Array]:
    """Recent items are still open, and half of the others were returned."""
    shipped = RANDOM.integers(8036, 10562, count, np.int32)
    quantity, is_open = RANDOM.integers(1, 51, count, np.int32), shipped > 9298
    return {
        "flag": np.where(is_open, 1, 2 * RANDOM.integers(0, 2, count)).astype(np.uint8),
        "status": is_open.astype(np.uint8),
        "shipped": shipped,
        "quantity": quantity,
        "price": quantity * RANDOM.integers(90_000, 210_000, count, np.int32),
        "discount": RANDOM.integers(0, 11, count, np.uint8),
        "tax": RANDOM.integers(0, 9, count, np.uint8),
    }


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "ability": lambda: exam(128_000, 60),
    "orbits": lambda: asteroids(2000, 365),
    "stress": lambda: {"unit": normals(20_000, 6, 6), "load": 40 * normals(1200, 6)},
    "wakes": lambda: farms(32, 10, 72),
    "checksum": lambda: {"block": RANDOM.integers(0, 256, (16_384, 4096), np.uint8)},
    "species": lambda: survey(800, 1200),
    "dither": lambda: page(2200, 1700),
    "epidemic": lambda: outbreak(4096),
    "orders": lambda: line_items(6_000_000),
    "vortices": lambda: {"velocity": normals(3, 192, 192, 192)},
}


def ability_by_products(
    is_right: Array, discrimination: Array, difficulty: Array, guessing: Array, dst: Array
) -> None:
    odds, base = item_tables(discrimination, difficulty, guessing)
    moments = np.stack([THETA, np.ones_like(THETA)], 1)
    for first in range(0, len(dst), 1024):  # so that the temporaries stay in the cache
        evidence = is_right[first : first + 1024].astype(np.float32) @ odds.T
        evidence += base
        sums = np.exp(np.maximum(evidence, -80, out=evidence), out=evidence) @ moments
        dst[first : first + 1024] = sums[:, 0] / sums[:, 1]


def checksum_by_zlib(block: Array, dst: Array) -> None:
    """Another method than the formula's: zlib takes several words at a step."""
    dst[:] = [zlib.crc32(row) for row in block]


def species_by_scipy(abundance: Array, dst: Array) -> None:
    dst[:] = squareform(pdist(abundance, "braycurtis"))


NUMPY, SCIPY = f"NumPy {np.__version__}", f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "ability": (NUMPY, ability_by_products),
    "checksum": (f"zlib {zlib.ZLIB_RUNTIME_VERSION}", checksum_by_zlib),
    "species": (SCIPY, species_by_scipy),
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
