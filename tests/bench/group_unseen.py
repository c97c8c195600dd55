"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy
import threadpoolctl
from scipy import fft, ndimage

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import GRID, LOOPS, MODULUS, ssim

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def mixtures(states: int, components: int) -> dict[str, Array]:
    energy = RANDOM.uniform(-200, 700, (components, components))
    np.fill_diagonal(energy, 0)
    half = RANDOM.uniform(0.1, 0.24, energy.shape)
    return {
        "fraction": RANDOM.dirichlet(np.ones(components), states),
        "temperature": RANDOM.uniform(290, 400, states),
        "energy": energy,
        "alpha": half + half.T,
    }


def plaintexts(count: int, degree: int) -> dict[str, Array]:
    blinding, message = RANDOM.integers(-1, 2, (2, count, degree), np.int8)
    key = RANDOM.integers(0, MODULUS, (count, degree), np.uint16)
    return {"key": key, "blinding": blinding, "message": message}


def atmosphere(layers: int, lines: int, points: int) -> dict[str, Array]:
    height = np.linspace(0, 16, layers, dtype=np.float32)  # in kilometres
    return {
        "centre": np.sort(650 + 40 * floats(lines)),
        "strength": np.exp(normals(lines)),
        "width": 0.05 + 0.05 * floats(lines),
        "energy": 1500 * floats(lines),
        "pressure": np.exp(-height / 7.5),
        "temperature": np.maximum(288 - 6.5 * height, 217),
        "wavenumber": np.linspace(650, 690, points, dtype=np.float32),
    }


def particles(side: int) -> dict[str, Array]:
    """They have moved a few cells from a lattice, and are still in its order."""
    lattice = np.indices((side,) * 3, np.float32).reshape(3, -1).T * (GRID / side)
    return {"position": (lattice + 2 * normals(side**3, 3)) % GRID, "mass": 0.5 + floats(side**3)}


def waves(height: int, width: int) -> Array:
    y, x = np.indices((height, width), np.float64)
    pattern: Array = np.sin(x / 37) * np.cos(y / 23)
    return pattern


def fronts(height: int, width: int) -> dict[str, Array]:
    pattern = waves(height, width)
    return {"tracer": pattern + (pattern > 0.5) + 0.01 * normals(height, width)}


def books(count: int, sizes: int) -> dict[str, Array]:
    """Claims have Pareto's tail."""
    severity = (1 + np.arange(sizes) / 20) ** -RANDOM.uniform(3, 5, (count, 1))
    return {"rate": RANDOM.uniform(5, 30, count), "severity": severity / severity.sum(1)[:, None]}


def shop(orders: int, jobs: int, machines: int) -> dict[str, Array]:
    return {
        "duration": RANDOM.integers(1, 100, (jobs, machines), np.int32),
        "order": RANDOM.permuted(np.tile(np.arange(jobs, dtype=np.int32), (orders, 1)), axis=1),
    }


def boards(count: int) -> dict[str, Array]:
    """A quarter of the squares are empty."""
    one, another, is_own = RANDOM.integers(0, 2**64, (3, count), np.uint64)
    return {"own": (one | another) & is_own, "other": (one | another) & ~is_own}


def landscape(height: int, width: int, bands: int) -> dict[str, Array]:
    """Mixtures of eight materials, with noise."""
    pixels = floats(height * width, 8) @ floats(8, bands) + 0.2 * normals(height * width, bands)
    return {
        "scene": pixels.reshape(height, width, bands),
        "mean": pixels.mean(0),
        "precision": np.linalg.inv(np.cov(pixels.T)).astype(np.float32),
    }


def frames(height: int, width: int) -> dict[str, Array]:
    source = 110 + 70 * waves(height, width) + 12 * normals(height, width)
    pair = {"source": source, "decoded": source + 6 * normals(height, width)}
    return {name: np.clip(frame, 0, 255).astype(np.uint8) for name, frame in pair.items()}


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "activity": lambda: mixtures(204_800, 8),
    "ntru": lambda: plaintexts(2000, 677),
    "absorption": lambda: atmosphere(32, 2000, 4096),
    "density": lambda: particles(128),
    "advection": lambda: fronts(2048, 2048),
    "claims": lambda: books(400, 1024),
    "flowshop": lambda: shop(32_000, 100, 20),
    "othello": lambda: boards(8_000_000),
    "anomalies": lambda: landscape(384, 512, 96),
    "similarity": lambda: frames(2160, 3840),
}


def ntru_by_transforms(key: Array, blinding: Array, message: Array, dst: Array) -> None:
    """Another method than the formula's: a product of Fourier transforms, folded and rounded."""
    n = key.shape[1]
    length = fft.next_fast_len(2 * n, real=True)
    for first in range(0, len(dst), 32):  # so that the temporaries stay in the cache
        rows = slice(first, first + 32)
        product = fft.irfft(fft.rfft(key[rows], length) * fft.rfft(blinding[rows], length), length)
        mask = np.rint(product[:, :n] + product[:, n : 2 * n]).astype(np.int32)
        dst[rows] = (mask + message[rows]) & (MODULUS - 1)


def anomalies_by_products(scene: Array, mean: Array, precision: Array, dst: Array) -> None:
    for row, out in zip(scene, dst, strict=True):
        deviations = row - mean
        np.einsum("xb,xb->x", deviations @ precision, deviations, out=out)


def similarity_by_filters(source: Array, decoded: Array, dst: Array) -> None:
    """Another method than the formula's: the window is separated, and the variances share a sum."""
    a, b = source.astype(np.float32), decoded.astype(np.float32)
    planes = a, b, a * a + b * b, a * b
    dst[:] = ssim.py_func(*(ndimage.gaussian_filter(x, 1.5, radius=5)[5:-5, 5:-5] for x in planes))


NUMPY, SCIPY = f"NumPy {np.__version__}", f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "ntru": (SCIPY, ntru_by_transforms),
    "anomalies": (NUMPY, anomalies_by_products),
    "similarity": (SCIPY, similarity_by_filters),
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
