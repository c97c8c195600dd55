"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import threadpoolctl
from scipy.spatial import distance

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import CHIPS, FILM, LOOPS, VOCABULARY

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def prints(height: int, width: int) -> dict[str, Array]:
    proof = 100 * floats(height, width, 3) - np.array([0, 50, 50], np.float32)
    return {"proof": proof, "sample": proof + 3 * normals(height, width, 3)}


def film(height: int) -> dict[str, Array]:
    """Winding domains, which heat has shaken."""
    y, x = np.ogrid[:height, :FILM]
    tilt = 0.1 * x + 3 * np.sin(0.03 * y)
    spin = np.stack([np.sin(tilt), np.zeros_like(tilt), np.cos(tilt)], 2).astype(np.float32)
    spin += 0.1 * normals(height, FILM, 3)
    return {"spin": spin / np.linalg.norm(spin, axis=2, keepdims=True), "applied": 0.1 * normals(3)}


def fingerprints(count: int, side: int) -> dict[str, Array]:
    """Whorls with rough edges."""
    y, x = np.indices((side, side), np.float32)
    whorls = (np.sin(0.6 * np.hypot(y - side * v, x - side * u)) for v, u in floats(count, 2))
    ridges = [whorl + floats(side, side) > 0.5 for whorl in whorls]
    return {"ridges": np.array(ridges, np.uint8)}


def meadows(sites: int, shuffles: int) -> dict[str, Array]:
    """The first shuffle leaves the sites in order."""
    places = RANDOM.random((sites, 2))
    cover = RANDOM.random((sites, 30)) + places @ RANDOM.random((2, 30))
    orders = np.tile(np.arange(sites, dtype=np.int32), (shuffles, 1))
    orders[1:] = RANDOM.permuted(orders[1:], axis=1)
    return {
        "floral": distance.cdist(cover, cover, "braycurtis"),
        "spatial": distance.cdist(places, places),
        "shuffles": orders,
    }


def arm(poses: int, joints: int) -> dict[str, Array]:
    return {
        "angle": 6 * floats(poses, joints) - 3,
        "offset": 0.4 * floats(joints),
        "length": 0.4 * floats(joints),
        "twist": normals(joints),
    }


def molecule(occupied: int, virtual: int, fits: int) -> dict[str, Array]:
    return {
        "factor": 0.005 * RANDOM.standard_normal((occupied, virtual, fits)),
        "occupied": np.linspace(-1.4, -0.3, occupied),
        "virtual": np.linspace(0.1, 4, virtual),
    }


def library(documents: int, longest: int, queries: int) -> dict[str, Array]:
    """The words follow Zipf's law."""

    def words(*shape: int) -> Array:
        return np.array(VOCABULARY ** floats(*shape) - 1, np.int32)

    return {
        "text": words(documents, longest),
        "length": RANDOM.integers(longest // 4, longest + 1, documents, np.int32),
        "query": words(queries, 5),
    }


def prose(paragraphs: int, words: int) -> dict[str, Array]:
    return {"letters": (1 + RANDOM.binomial(19, 0.2, (paragraphs, words))).astype(np.uint8)}


def markets(count: int, products: int, consumers: int, features: int) -> dict[str, Array]:
    return {
        "appeal": RANDOM.normal(-4, 1, (count, products)),
        "feature": RANDOM.random((count, products, features)),
        "taste": RANDOM.standard_normal((count, consumers, features)),
        "spread": RANDOM.uniform(0.5, 2, features),
    }


def sky(satellites: int, milliseconds: int, samples: int) -> dict[str, Array]:
    """Noise of two bits, as a receiver hears it, with the carrier near a quarter of the rate."""

    def oscillators(period: int, step: int, doppler: int) -> Array:
        bounds = (0, step - doppler), (period, step + doppler)
        return RANDOM.integers(*bounds, (satellites, milliseconds, 2)).astype(np.uint32)

    return {
        "signal": 2 * RANDOM.integers(0, 4, (milliseconds, samples), np.int8) - 3,
        "code": 2 * RANDOM.integers(0, 2, (satellites, CHIPS), np.int8) - 1,
        "carrier": oscillators(1 << 32, 1 << 30, 1 << 20),
        "delay": oscillators(CHIPS << 20, (CHIPS << 20) // samples, 2),
    }


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "colours": lambda: prints(1600, 2400),
    "magnets": lambda: film(2048),
    "thinning": lambda: fingerprints(256, 512),
    "mantel": lambda: meadows(400, 1000),
    "kinematics": lambda: arm(1_048_576, 7),
    "electrons": lambda: molecule(21, 93, 420),
    "relevance": lambda: library(8192, 600, 500),
    "paragraphs": lambda: prose(32_768, 120),
    "shares": lambda: markets(200, 50, 1000, 6),
    "correlators": lambda: sky(12, 200, 16_368),
}


def electrons_by_products(factor: Array, occupied: Array, virtual: Array, dst: Array) -> None:
    """Another method than the formula's: each pair is taken once."""
    gaps = np.add.outer(virtual, virtual)
    for i, own in enumerate(factor):
        pairs = np.tensordot(factor[: i + 1], own, (2, 1))
        for j, pair in enumerate(pairs):
            amplitudes = pair / (occupied[i] + occupied[j] - gaps)
            dst[i, j] = dst[j, i] = np.vdot(amplitudes, 2 * pair - pair.T)


NUMPY = f"NumPy {np.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {"electrons": (NUMPY, electrons_by_products)}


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
