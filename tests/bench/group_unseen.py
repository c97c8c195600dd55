"""Ten algorithms from other fields, with automatic schedules, against the best of Numba and SciPy.

They were first scheduled after the scheduler was last changed. To keep that true, replace any of
them that leads to a change.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy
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


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "haversine": lambda: {"here": floats(1000, 2), "there": floats(1500, 2)},
    "skinning": lambda: {
        "vertex": floats(300_000, 3),
        "weight": floats(300_000, 4),
        "bone": integers(60, 300_000, 4),
        "pose": floats(60, 3, 4),
    },
    "periodogram": lambda: {
        "time": 100 * RANDOM.random(1000),
        "signal": RANDOM.normal(size=1000),
        "frequency": np.linspace(0.1, 20, 2000),
    },
    "alignment": lambda: {
        "reads": integers(4, 128, 100, dtype=np.uint8),
        "genome": integers(4, 2000, dtype=np.uint8),
    },
    "reaction": lambda: {"food": floats(900, 1200), "eater": floats(900, 1200) / 4},
    "drawdown": lambda: {"price": 1 + floats(2500, 3000)},
    "elements": lambda: {
        "field": RANDOM.random((2000, 3, 8, 8, 8)),
        "slope": RANDOM.random((8, 8)),
    },
    "forest": lambda: {
        "sample": floats(10_000, 30),
        "feature": integers(30, 100, 63),
        "threshold": floats(100, 63),
        "leaf": floats(100, 64),
    },
    "beams": lambda: {"sound": floats(48, 8000), "delay": integers(65, 360, 48)},
    "kinship": lambda: {"genotype": integers(3, 300, 5000, dtype=np.uint8)},
}


def haversine_by_numpy(here: Array, there: Array, dst: Array) -> None:
    north, east = (np.sin((there[:, k] - here[:, k, None]) / 2) for k in range(2))
    half = north * north + np.outer(np.cos(here[:, 0]), np.cos(there[:, 0])) * east * east
    np.multiply(12742, np.arcsin(np.sqrt(np.minimum(half, 1))), out=dst)


def elements_by_products(field: Array, slope: Array, dst: Array) -> None:
    np.matmul(slope, field[:, 1], out=dst)
    dst += (slope @ field[:, 0].reshape(-1, 8, 64)).reshape(dst.shape)
    dst += (field[:, 2].reshape(-1, 64, 8) @ slope.T).reshape(dst.shape)


def kinship_by_scipy(genotype: Array, dst: Array) -> None:
    distance = scipy.spatial.distance
    dst[:] = distance.squareform(distance.pdist(genotype, "cityblock"))


ROUTINES: dict[str, Callable[..., None]] = {
    "haversine": haversine_by_numpy,
    "elements": elements_by_products,
    "kinship": kinship_by_scipy,
}


def unseen_row(threads: int, name: str) -> Row:
    inputs = {key: copy_array(array) for key, array in INPUTS[name]().items()}
    kernel = libsched.compile((FOLDER / f"{name}.algo").read_text(), threads=threads)
    expected = kernel(**inputs)
    dst = copy_array(expected)
    functions = {f"Numba {numba.__version__}": LOOPS[name], "NumPy and SciPy": ROUTINES.get(name)}
    peers = [
        Candidate(peer, partial(f, *inputs.values(), dst)) for peer, f in functions.items() if f
    ]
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
