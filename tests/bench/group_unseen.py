"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

Any that leads to a change of the compiler is no longer a fair test. docs/performance.md marks
those, and the next fair test needs a new set.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scipy.signal
import threadpoolctl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyval
from scipy.spatial.distance import pdist

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import (
    BANDWIDTH,
    BASIS,
    FIRST_GUESS,
    LAG_WIDTH,
    LAGS,
    LOOPS,
    MOTIF,
    NEWTON_STEPS,
    SLOPE,
)

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def promoters(sequences: int, length: int, motifs: int) -> dict[str, Array]:
    frequency = RANDOM.dirichlet(np.full(4, 0.4), (motifs, MOTIF))
    return {
        "base": RANDOM.integers(0, 4, (sequences, length), np.uint8),
        "weight": np.log2((frequency + 0.01) / 0.26).astype(np.float32),
    }


def loans(count: int, months: int) -> dict[str, Array]:
    """Each is paid back in equal parts, of which a few are missed."""
    rate = RANDOM.uniform(0.002, 0.015, (count, 1))
    payment = rate / (1 - (1 + rate) ** (1 - months))
    cash = payment * (floats(count, months) > 0.03)
    cash[:, 0] = -1
    return {"cash": cash * RANDOM.uniform(5e3, 5e4, (count, 1))}


def recording(channels: int, samples: int) -> dict[str, Array]:
    """Noise at 48 kHz, and a peaking filter for each of ten octaves."""
    centre = 2 * np.pi * 31.25 * 2.0 ** np.arange(10) / 48_000
    gain, width = 10 ** (RANDOM.uniform(-6, 6, 10) / 40), np.sin(centre) / (2 * np.sqrt(2))
    middle = -2 * np.cos(centre)
    above = [1 + width * gain, middle, 1 - width * gain]
    below = [1 + width / gain, middle, 1 - width / gain]
    section = np.stack(above + below, 1)
    return {"sound": 0.1 * normals(channels, samples), "section": section / section[:, 3:4]}


def nets(count: int) -> dict[str, Array]:
    """Square nets of control points, which are bent at random."""
    flat = np.mgrid[:4, :4, :1].reshape(3, 4, 4).transpose(1, 2, 0).astype(np.float32)
    return {"control": flat + 0.2 * normals(count, 4, 4, 3) + normals(count, 1, 1, 3)}


def survey(observations: int, points: int) -> dict[str, Array]:
    x = floats(observations)
    y = np.sin(6 * x) + 0.3 * normals(observations)
    return {"x": x, "y": y, "at": np.linspace(0, 1, points, dtype=np.float32)}


def lattice(chordwise: int, spanwise: int) -> dict[str, Array]:
    """A swept and tapered wing, with camber and dihedral."""
    along, y = np.meshgrid(np.linspace(0, 1, chordwise + 1), np.linspace(-5, 5, spanwise + 1))
    chord = 2 - 0.25 * np.abs(y)
    height = 0.08 * np.abs(y) + 0.1 * chord * along * (1 - along)
    node = np.stack([0.5 * np.abs(y) + chord * along, y, height], 2)
    corner = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], 2)
    corner = corner.reshape(-1, 4, 3)
    normal = np.cross(corner[:, 2] - corner[:, 0], corner[:, 1] - corner[:, 3])
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    return {"corner": corner, "point": corner.mean(1), "normal": normal}


def planet(places: int, degree: int) -> dict[str, Array]:
    """The coefficients fall with the square of their degree, as in Kaula's rule."""
    n = np.arange(degree + 1)[:, None]
    size = (n >= 2) * 1e-5 / np.maximum(n, 1) ** 2
    c, s = np.tril(size * RANDOM.standard_normal((2, degree + 1, degree + 1)))
    return {
        "latitude": np.arcsin(RANDOM.uniform(-1, 1, places)),
        "longitude": RANDOM.uniform(-np.pi, np.pi, places),
        "C": c,
        "S": s,
    }


def video(height: int, width: int) -> dict[str, Array]:
    """A pattern that drifts and shears."""
    t, y, x = np.indices((2, height, width))
    across, down = x - t * np.sin(y / 80), y - 0.5 * t
    pattern = 60 * np.sin(across / 7) * np.cos(down / 5) + 40 * np.sin(across / 23 + down / 11)
    return {"frame": (128 + pattern + 2 * normals(2, height, width)).astype(np.uint8)}


def mirror(films: int, wavelengths: int, angles: int) -> dict[str, Array]:
    """Quarter waves of titania and silica in turn, for colours from blue to red. In nanometres."""
    wavelength = np.linspace(400, 800, wavelengths, dtype=np.float32)
    is_high = np.arange(films)[:, None] % 2 == 0
    index = np.where(is_high, 2.2 + 5e4 / wavelength**2, 1.45 + 3.5e3 / wavelength**2)
    return {
        "index": index,
        "thickness": np.linspace(450, 650, films, dtype=np.float32) / (4 * index.mean(1)),
        "wavelength": wavelength,
        "angle": np.linspace(0, np.radians(85), angles, dtype=np.float32),
    }


def deposit(holes: int, samples: int) -> dict[str, Array]:
    """Samples every five metres down slanted drill holes."""
    collar = RANDOM.uniform(0, 800, (holes, 1, 3)) * [1, 1, 0.02]
    step = RANDOM.normal([0, 0, -5], [1, 1, 0], (holes, 1, 3))
    place = (collar + step * np.arange(samples)[:, None]).reshape(-1, 3)
    trend = np.sin(place / [90, 120, 40]).sum(1)
    return {"place": place, "grade": np.exp(0.3 * trend + 0.2 * normals(len(place)))}


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "motifs": lambda: promoters(500, 500, 64),
    "returns": lambda: loans(32_000, 120),
    "equalizer": lambda: recording(64, 48_000),
    "patches": lambda: nets(2000),
    "smoother": lambda: survey(20_000, 2000),
    "wing": lambda: lattice(20, 80),
    "geoid": lambda: planet(6400, 90),
    "flow": lambda: video(480, 640),
    "coating": lambda: mirror(41, 1024, 256),
    "variogram": lambda: deposit(100, 50),
}


def motifs_by_products(base: Array, weight: Array, dst: Array) -> None:
    """Another method than the formula's: a product with one-hot bases, in place of look-ups."""
    strands = np.concatenate([weight, weight[:, ::-1, ::-1]]).reshape(-1, 4 * MOTIF).T.copy()
    one_hot = np.eye(4, dtype=np.float32)
    for sequence, out in zip(base, dst, strict=True):
        windows = sliding_window_view(one_hot[sequence].ravel(), 4 * MOTIF)[::4].copy()
        (windows @ strands).reshape(-1, len(weight)).max(0, out=out)


def returns_by_numpy(cash: Array, dst: Array) -> None:
    """Another method than the formula's: polynomials in the discount factor, by Horner's rule."""
    for first in range(0, len(dst), 2048):  # so that the temporaries stay in the cache
        rows = slice(first, first + 2048)
        flows = cash[rows].T.copy()
        weighted = flows * np.arange(len(flows))[:, None]
        dst[rows] = FIRST_GUESS
        for _ in range(NEWTON_STEPS):
            factor = 1 / (1 + dst[rows])
            value, moment = (polyval(factor, c, tensor=False) for c in (flows, weighted))
            dst[rows] += value / (moment * factor)


def equalizer_by_scipy(sound: Array, section: Array, dst: Array) -> None:
    dst[:] = scipy.signal.sosfilt(section, sound)


def patches_by_products(control: Array, dst: Array) -> None:
    """Another method than the formula's: it sums over one axis of the net, and then the other."""
    for first in range(0, len(dst), 32):
        rows = slice(first, first + 32)
        net = control[rows].transpose(3, 0, 1, 2)
        curves = net @ BASIS
        normal = np.cross(SLOPE.T @ curves, BASIS.T @ (net @ SLOPE), axis=0)
        normal /= np.linalg.norm(normal, axis=0)
        np.stack([*(BASIS.T @ curves), *normal], 3, out=dst[rows])


def smoother_by_products(x: Array, y: Array, at: Array, dst: Array) -> None:
    """Another method than the formula's: moments about one origin, which make a matrix product."""
    u, centre = (x - x.mean()) / BANDWIDTH, (at - x.mean()) / BANDWIDTH
    powers = np.stack([np.ones_like(u), u, u * u, y, u * y], 1)
    for first in range(0, len(dst), 8):
        rows = slice(first, first + 8)
        s0, s1, s2, t0, t1 = (np.exp(-0.5 * (u - centre[rows, None]) ** 2) @ powers).T
        slope = (s0 * t1 - s1 * t0) / (s0 * s2 - s1 * s1)
        dst[rows] = t0 / s0 + slope * (centre[rows] - s1 / s0)


def variogram_by_scipy(place: Array, grade: Array, dst: Array) -> None:
    lag = (pdist(place) / LAG_WIDTH).astype(np.intp)
    squares = np.bincount(lag, pdist(grade[:, None], "sqeuclidean"))
    dst[:] = squares[:LAGS] / (2 * np.bincount(lag)[:LAGS])


NUMPY, SCIPY = f"NumPy {np.__version__}", f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "motifs": (NUMPY, motifs_by_products),
    "returns": (NUMPY, returns_by_numpy),
    "equalizer": (SCIPY, equalizer_by_scipy),
    "patches": (NUMPY, patches_by_products),
    "smoother": (NUMPY, smoother_by_products),
    "variogram": (SCIPY, variogram_by_scipy),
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
