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
import scipy.ndimage
import threadpoolctl

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import EX, EY, FACTORS, HOP, LAGS, LOOPS, RATE, SAMPLES, SIDE, WEIGHTS, WINDOW

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def integers(end: int, *shape: int, dtype: type = np.int32) -> Array:
    return RANDOM.integers(0, end, shape).astype(dtype)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def crystal(atoms: int, resolution: float) -> dict[str, Array]:
    """A small protein in a triclinic cell. By Friedel's law, half of the reflections suffice."""
    cell = np.array([[27.0, 0, 0], [-11, 30, 0], [-1, -12, 32]])  # in ångströms
    metric = np.linalg.inv(cell @ cell.T)
    miller = np.mgrid[:25, -24:25, -24:25].reshape(3, -1).T
    s2 = np.einsum("ri,ij,rj->r", miller, metric, miller)
    electrons = np.array([6, 7, 8, 16])[:, None]
    heights = electrons * RANDOM.dirichlet(np.ones(4), 4)
    return {
        "miller": miller[(s2 > 0) & (s2 < resolution**-2)].astype(np.int32),
        "metric": metric.astype(np.float32),
        "position": floats(atoms, 3),
        "b_factor": 8 + 30 * floats(atoms),
        "element": np.sort(RANDOM.choice(4, atoms, p=[0.62, 0.18, 0.19, 0.01])).astype(np.int32),
        "form": np.stack([heights, RANDOM.uniform(0.3, 50, (4, 4))], 2).astype(np.float32),
    }


def hills(side: int) -> dict[str, Array]:
    y, x = np.indices((side, side))
    relief = 30 * np.sin(x / 70) * np.cos(y / 50) + 5 * np.sin(x / 9 + y / 13)
    return {"elevation": relief.astype(np.float32) + floats(side, side)}


def portfolio(scenarios: int, borrowers: int) -> dict[str, Array]:
    return {
        "factor": normals(scenarios, FACTORS),
        "shock": normals(scenarios, borrowers),
        "loading": 0.25 * floats(borrowers, FACTORS),
        "threshold": -3 + 1.5 * floats(borrowers),
        "exposure": np.exp(normals(borrowers)),
        "recovery": 0.2 + 0.5 * floats(borrowers),
    }


def tree(tips: int, sites: int) -> dict[str, Array]:
    """Random pairs are joined. Bases change as in Felsenstein's model of 1981, at four rates."""
    roots, child = list(range(tips)), []
    for node in range(tips, 2 * tips - 1):
        child.append([roots.pop(RANDOM.integers(len(roots))) for _ in range(2)])
        roots.append(node)
    frequency = np.array([0.3, 0.2, 0.2, 0.3])
    lengths = np.outer(RANDOM.exponential(0.1, 2 * tips - 2), [0.14, 0.48, 1, 2.38])
    kept = np.exp(-lengths)[..., None, None]
    base = np.where(floats(tips, sites) < 0.1, integers(4, tips, sites), integers(4, sites))
    return {
        "tip": np.where(floats(tips, sites) < 0.02, 15, 1 << base).astype(np.uint8),
        "child": np.array(child, np.int32),
        "change": kept * np.eye(4) + (1 - kept) * frequency,
        "frequency": frequency,
    }


def song(seconds: int) -> dict[str, Array]:
    """A gliding voice of five harmonics, with pauses, in noise."""
    time = np.arange(seconds * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(180 + 80 * np.sin(1.3 * time)) / RATE
    voice = sum(np.sin(n * phase) / n for n in range(1, 6)) * (np.sin(2.1 * time) > -0.7)
    return {"sound": voice.astype(np.float32) + 0.05 * normals(len(time))}


def scan(side: int) -> dict[str, Array]:
    """A ball of rippled shells, seen from an angle."""
    z, y, x = np.indices((side,) * 3) / side - 0.5
    radius = np.sqrt(x * x + y * y + z * z)
    density = (radius < 0.45) * (128 + 120 * np.sin(40 * radius + 2 * np.sin(15 * x)))
    level = np.linspace(0, 1, 256)
    transfer = np.stack([level, level**2, 1 - level, 0.08 * level**2], 1)
    axes = np.linalg.qr([[1, 0.3, 0.2], [-0.3, 1, 0.5], [0.2, -0.4, 1]])[0].T * side
    steps = axes / np.array([[SIDE], [SIDE], [SAMPLES]])
    return {
        "voxel": density.astype(np.uint8),
        "transfer": transfer.astype(np.float32),
        "camera": np.vstack([side / 2 - axes.sum(0) / 2, steps]).astype(np.float32),
    }


def broadcast(symbols: int) -> dict[str, Array]:
    """32-APSK, whose points lie on three rings, over a channel that fades."""
    rings = [
        r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in ((0.24, 4), (0.69, 12), (1.28, 16))
    ]
    point = np.concatenate(rings).astype(np.complex64).view(np.float32).reshape(32, 2)
    variance = 0.01 + 0.04 * floats(symbols)
    noise = np.sqrt(variance / 2)[:, None] * normals(symbols, 2)
    return {"symbol": point[integers(32, symbols)] + noise, "variance": variance, "point": point}


def traffic(steps: int, tracks: int) -> dict[str, Array]:
    """Objects in a plane, whose velocities drift. A state is a place and then a velocity."""
    velocity = RANDOM.normal(0, 0.3, (steps, tracks, 2)).cumsum(0)
    variance = RANDOM.uniform(1, 25, (steps, tracks))
    return {
        "z": RANDOM.normal(velocity.cumsum(0), np.sqrt(variance)[..., None]),
        "variance": variance,
        "F": np.eye(4) + np.eye(4, k=2),
        "Q": 0.09 * np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2)),
        "H": np.eye(2, 4),
    }


def channel(height: int, width: int) -> dict[str, Array]:
    """A wavy stream meets rows of cylinders."""
    y, x = np.indices((height, width))
    along = np.multiply.outer(EX, 0.08 + 0.02 * np.sin(y / 9))
    along += np.multiply.outer(EY, 0.02 * np.sin(x / 14))
    return {
        "start": (WEIGHTS[:, None, None] * (1 + 3 * along)).astype(np.float32),
        "solid": (np.hypot(y % 100 - 50, x % 100 - 50) < 15).astype(np.uint8),
    }


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "diffraction": lambda: crystal(1100, 1.5),
    "skyview": lambda: hills(1000),
    "credit": lambda: portfolio(5000, 2000),
    "phylogeny": lambda: tree(60, 9600),
    "pitch": lambda: song(60),
    "volume": lambda: scan(128),
    "kendall": lambda: {"x": np.round(normals(100, 500) + normals(500), 2)},
    "demapper": lambda: broadcast(1_036_800),
    "kalman": lambda: traffic(100, 1920),
    "boltzmann": lambda: channel(300, 600),
}


def diffraction_by_numpy(
    miller: Array,
    metric: Array,
    position: Array,
    b_factor: Array,
    element: Array,
    form: Array,
    dst: Array,
) -> None:
    indices = miller.astype(np.float32)
    s2 = ((indices @ metric) * indices).sum(1, keepdims=True) / 4
    scattering = (form[..., 0] * np.exp(-form[..., 1] * s2[..., None])).sum(2)
    for first in range(0, len(dst), 64):  # so that the temporaries stay in the cache
        rows = slice(first, first + 64)
        weight = scattering[rows].take(element, 1) * np.exp(-s2[rows] * b_factor)
        phase = (2 * np.pi * indices[rows]) @ position.T
        dst[rows] = np.hypot(np.vecdot(weight, np.cos(phase)), np.vecdot(weight, np.sin(phase)))


def credit_by_products(
    factor: Array,
    shock: Array,
    loading: Array,
    threshold: Array,
    exposure: Array,
    recovery: Array,
    dst: Array,
) -> None:
    own, loss = np.sqrt(1 - np.vecdot(loading, loading)), exposure * (1 - recovery)
    for first in range(0, len(dst), 64):
        rows = slice(first, first + 64)
        dst[rows] = (factor[rows] @ loading.T + own * shock[rows] < threshold) @ loss


def phylogeny_by_products(
    tip: Array, child: Array, change: Array, frequency: Array, dst: Array
) -> None:
    bits = np.arange(4, dtype=np.uint8)[:, None]
    partials = {n: (row >> bits & 1).astype(float) for n, row in enumerate(tip)}
    for n, (left, right) in enumerate(child.tolist(), len(tip)):
        partials[n] = (change[left] @ partials.pop(left)) * (change[right] @ partials.pop(right))
    np.log((frequency @ partials[2 * len(tip) - 2]).mean(0), out=dst)


def pitch_by_fft(sound: Array, dst: Array) -> None:
    """A difference is two energies less twice a correlation."""
    frames = np.lib.stride_tricks.sliding_window_view(sound, WINDOW + LAGS)[::HOP]
    size = scipy.fft.next_fast_len(WINDOW + LAGS, real=True)
    with scipy.fft.set_workers(numba.get_num_threads()):
        spectrum = scipy.fft.rfft(frames, size) * scipy.fft.rfft(frames[:, :WINDOW], size).conj()
        correlation = scipy.fft.irfft(spectrum, size)[:, : LAGS + 1]
    gained = np.cumsum(frames[:, WINDOW:] ** 2 - frames[:, :LAGS] ** 2, 1)
    difference = 2 * (correlation[:, :1] - correlation[:, 1:]) + gained
    d = difference * np.arange(1, LAGS + 1, dtype=np.float32) / difference.cumsum(1)
    dips = (d[:, 1:-1] < 0.1) & (d[:, 1:-1] <= d[:, 2:])
    first = dips.argmax(1)
    before, own, after = np.take_along_axis(d, first[:, None] + np.arange(3), 1).T
    period = first + 2 + (before - after) / (2 * (before - 2 * own + after))
    dst[:] = np.where(dips.any(1), RATE / period, 0)


def volume_by_scipy(voxel: Array, transfer: Array, camera: Array, dst: Array) -> None:
    density = scipy.ndimage.affine_transform(
        voxel, camera[1:].T, camera[0], (SIDE, SIDE, SAMPLES), order=1, mode="nearest"
    )
    material = transfer.take(density, 0)
    seen = material[..., 3].copy()
    seen[..., 1:] *= np.cumprod(1 - seen[..., :-1], 2)
    dst[:] = (seen[:, :, None] @ material[..., :3])[:, :, 0]


def kendall_by_products(x: Array, dst: Array) -> None:
    """scipy.stats.kendalltau takes one pair of variables a call, and is far slower."""
    dst[:] = 0
    for i in range(1, x.shape[1]):
        order = np.sign(x[:, i, None] - x[:, :i])
        dst += order @ order.T
    norms = np.sqrt(np.diag(dst))
    dst /= np.outer(norms, norms)


def kalman_by_products(z: Array, variance: Array, f: Array, q: Array, h: Array, dst: Array) -> None:
    x, p = np.zeros(dst.shape[1:]), 1000 * np.eye(4)
    for t in range(len(z)):
        x, p = x @ f.T, f @ p @ f.T + q
        hp = h @ p
        gain = np.linalg.solve(hp @ h.T + variance[t, :, None, None] * np.eye(2), hp).mT
        dst[t] = x = x + np.vecdot(gain, (z[t] - x @ h.T)[:, None])
        p = p - gain @ hp


NUMPY, SCIPY = f"NumPy {np.__version__}", f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "diffraction": (NUMPY, diffraction_by_numpy),
    "credit": (NUMPY, credit_by_products),
    "phylogeny": (NUMPY, phylogeny_by_products),
    "pitch": (SCIPY, pitch_by_fft),
    "volume": (SCIPY, volume_by_scipy),
    "kendall": (NUMPY, kendall_by_products),
    "kalman": (NUMPY, kalman_by_products),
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
