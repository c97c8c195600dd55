"""Ten algorithms from other fields, with automatic schedules, against Numba and library routines.

They were first scheduled after the scheduler was last changed. To keep that true, replace any of
them that leads to a change.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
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


def liquid() -> dict[str, Array]:
    """Atoms near the points of a lattice, each with its 64 nearest."""
    lattice = np.indices((32, 32, 32)).reshape(3, -1).T
    position = (lattice + 0.4 + 0.2 * RANDOM.random(lattice.shape)) * 34 / 32
    _, nearest = scipy.spatial.KDTree(position, boxsize=34).query(position, 65)
    neighbour = np.sort(nearest[:, 1:]).astype(np.int32)
    return {"position": position.astype(np.float32), "neighbour": neighbour}


def surfaces(*shape: int) -> dict[str, Array]:
    normal = floats(*shape, 3) - np.array([0.5, 0.5, 0], np.float32)
    return {
        "position": 4 * floats(*shape, 3) - np.array([2, 2, 6], np.float32),
        "normal": normal / np.linalg.norm(normal, axis=-1, keepdims=True),
        "albedo": floats(*shape, 3),
        "roughness": 0.2 + 0.8 * floats(*shape),
        "metal": floats(*shape),
        "lamp": np.array([1, 2, 0], np.float32),
    }


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "binomial": lambda: {
        "spot": RANDOM.uniform(80, 120, 1000),
        "strike": RANDOM.uniform(80, 120, 1000),
        "years": RANDOM.uniform(0.25, 2, 1000),
        "volatility": RANDOM.uniform(0.1, 0.5, 1000),
    },
    "forces": liquid,
    "tomography": lambda: {
        "sinogram": floats(180, 368) - 0.5,
        "angle": np.linspace(0, np.pi, 180, endpoint=False, dtype=np.float32),
    },
    "semblance": lambda: {"trace": floats(100, 120, 500) - 0.5},
    "viterbi": lambda: {"soft": integers(256, 256, 1000, 2, dtype=np.uint8)},
    "mixture": lambda: {
        "sample": RANDOM.normal(size=(30_000, 16)),
        "weight": RANDOM.dirichlet(np.ones(10)),
        "mean": RANDOM.normal(size=(10, 16)),
        "root": np.eye(16) + np.triu(RANDOM.uniform(-0.2, 0.2, (10, 16, 16))),
    },
    "resample": lambda: {
        "sound": floats(2, 441_000) - 0.5,
        "taps": 160 * scipy.signal.firwin(32 * 160, 1 / 160).astype(np.float32),
    },
    "shading": lambda: surfaces(720, 1280),
    "kmers": lambda: {"genome": integers(4, 4_600_000, dtype=np.uint8)},
    "stereo": lambda: {side: integers(256, 480, 752, dtype=np.uint8) for side in ("left", "right")},
}


def tomography_by_opencv(sinogram: Array, angle: Array, dst: Array) -> None:
    """Each projection is smeared across the slice by a warp."""
    dst.fill(0)
    middle, flags = len(dst) // 2, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for row, c, s in zip(sinogram, np.cos(angle), np.sin(angle), strict=True):
        warp = np.array([[c, s, len(row) // 2 - middle * (c + s)], [0, 0, 0]])
        dst += cv2.warpAffine(np.stack([row, row]), warp, dst.shape, flags=flags)
    dst *= np.pi / len(angle)


def semblance_by_scipy(trace: Array, dst: Array) -> None:
    mean = scipy.ndimage.uniform_filter
    coherent, energy = mean(mean(trace, (3, 3, 1)) ** 2, (1, 1, 9)), mean(trace**2, (3, 3, 9))
    np.divide(coherent[1:-1, 1:-1, 4:-4], energy[1:-1, 1:-1, 4:-4], out=dst)


def mixture_by_products(sample: Array, weight: Array, mean: Array, root: Array, dst: Array) -> None:
    joint = np.empty((len(weight), len(sample)))
    for k, factor in enumerate(root):
        white = sample @ factor
        white -= mean[k] @ factor
        scale = np.log(weight[k]) + np.log(factor.diagonal() / np.sqrt(2 * np.pi)).sum()
        joint[k] = scale - np.einsum("nj,nj->n", white, white) / 2
    top = joint.max(0)
    dst[:] = top + np.log(np.exp(joint - top).sum(0))


def resample_by_scipy(sound: Array, taps: Array, dst: Array) -> None:
    dst[:] = scipy.signal.upfirdn(taps, sound, 160, 147)[:, : dst.shape[1]]


def kmers_by_numpy(genome: Array, dst: Array) -> None:
    word: Array = genome.astype(np.uint16)
    for length in (1, 2, 4):
        word = word[:-length] << 2 * length | word[length:]
    dst[:] = np.bincount(word, minlength=len(dst))


def stereo_by_opencv(left: Array, right: Array, dst: Array) -> None:
    """StereoBM filters its images first, so it gives another answer."""
    best = np.full(dst.shape, 2**32 - 1, np.uint32)
    for d in range(64):
        difference = cv2.absdiff(left[:, 63:], right[:, 63 - d : right.shape[1] - d])
        block = cv2.boxFilter(difference, cv2.CV_32S, (9, 9), normalize=False)
        np.minimum(best, block[4:-4, 4:-4].view(np.uint32) << 6 | d, out=best)
    dst[:] = best & 63


ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {
    "tomography": (f"OpenCV {cv2.__version__}", tomography_by_opencv),
    "semblance": (f"SciPy {scipy.__version__}", semblance_by_scipy),
    "mixture": (f"NumPy {np.__version__}", mixture_by_products),
    "resample": (f"SciPy {scipy.__version__}", resample_by_scipy),
    "kmers": (f"NumPy {np.__version__}", kmers_by_numpy),
    "stereo": (f"OpenCV {cv2.__version__}", stereo_by_opencv),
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
