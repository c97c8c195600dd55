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


def sparse_inputs(rows: int = 20_000) -> dict[str, Array]:
    start = np.cumsum([0, *RANDOM.poisson(16, rows)], dtype=np.int32)
    column = RANDOM.integers(0, rows, start[-1], np.int32)
    return {"value": floats(start[-1]), "column": column, "start": start, "dense": floats(rows, 64)}


def directions(count: int) -> Array:
    angles = np.linspace(0, np.pi, count, endpoint=False, dtype=np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def words(count: int) -> Array:
    return RANDOM.integers(0, 2**64, (count, 4), np.uint64)


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "gravity": lambda: {"place": floats(3, 4000), "mass": floats(4000)},
    "nearest": lambda: {"point": floats(20_000, 48), "centre": floats(200, 48)},
    "options": lambda: {name: 1 + RANDOM.random(1_000_000) for name in ("spot", "strike", "years")},
    "life": lambda: {"start": RANDOM.integers(0, 2, (2000, 3000), np.uint8)},
    "decimate": lambda: {"signal": floats(2_000_000), "tap": floats(127)},
    "viterbi": lambda: {"move": -floats(200, 200), "emit": -floats(3000, 200)},
    "sparse": sparse_inputs,
    "tomography": lambda: {"sinogram": floats(180, 720), "direction": directions(180)},
    "hamming": lambda: {"left": words(2000), "right": words(3000)},
    "fractal": lambda: {
        "real": np.linspace(-1.6, 1.6, 1280, dtype=np.float32),
        "imaginary": np.linspace(-0.9, 0.9, 720, dtype=np.float32),
    },
}


def nearest_by_products(point: Array, centre: Array, dst: Array) -> None:
    distances = point @ (-2 * centre.T)
    distances += np.einsum("cd,cd->c", centre, centre)
    np.add(distances.min(axis=1), np.einsum("id,id->i", point, point), out=dst)


def decimate_by_scipy(signal: Array, tap: Array, dst: Array) -> None:
    dst[:] = scipy.signal.oaconvolve(signal, tap[::-1], "valid")[::4]


def sparse_by_scipy(value: Array, column: Array, start: Array, dense: Array, dst: Array) -> None:
    dst[:] = scipy.sparse.csr_array((value, column, start), (len(dst), len(dense))) @ dense


ROUTINES: dict[str, Callable[..., None]] = {
    "nearest": nearest_by_products,
    "decimate": decimate_by_scipy,
    "sparse": sparse_by_scipy,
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
