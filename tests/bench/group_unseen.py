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
from scipy import sparse, spatial

import libsched
from harness import Row, Setup
from memory import copy_array
from native import Array
from race import Candidate, race, run_afresh
from unseen_peers import DOTS, LOOPS, NEIGHBOURS, SIDE

FOLDER = Path(__file__).parent / "unseen"
TOLERANCE = 1e-3  # of the largest element
TIES = 1e-3  # the share of points at which a rounding may take another branch
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def normals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def ocean(levels: int, height: int, width: int) -> dict[str, Array]:
    pressure, shape = np.linspace(0, 500, levels), (levels, height, width)
    warmth = 28 * np.exp(-pressure / 80)[:, None, None]
    return {
        "salinity": RANDOM.uniform(32, 37, shape),
        "temperature": 1 + warmth * RANDOM.random(shape),
        "pressure": pressure,
    }


def melt(height: int, width: int) -> dict[str, Array]:
    """A crystal of six arms in each square of 128 cells, which has warmed the liquid around it."""
    y, x = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    place = x % 128 - 63.5 + 1j * (y % 128 - 63.5)
    size = 25 + 15 * floats(height // 128 + 1, width // 128 + 1)
    radius = size[y.astype(int) // 128, x.astype(int) // 128]
    outside = np.abs(place) - radius * (1 + 0.4 * np.cos(6 * np.angle(place)))
    return {
        "phase": (1 - np.tanh(outside / 2)) / 2,
        "temperature": np.exp(-np.maximum(outside + 2, 0) / 12) + 0.01 * normals(height, width),
    }


def grid(states: int, buses: int) -> dict[str, Array]:
    """Three lines for every two buses, each between neighbours on a map."""
    places, lines = RANDOM.random((buses, 2)), 3 * buses // 2
    nearest = spatial.KDTree(places).query(places, 4)[1]
    first = np.arange(lines) * 2 // 3
    second = nearest[first, 1 + np.arange(lines) % 3]
    admittance = 1 / (RANDOM.uniform(0.02, 0.1, lines) * (RANDOM.uniform(0.1, 0.3, lines) + 1j))
    tilt = RANDOM.uniform(-0.6, 0.6, (states, 2)) @ places.T
    return {
        "voltage": RANDOM.uniform(0.97, 1.03, (states, buses)),
        "angle": tilt + RANDOM.uniform(-0.05, 0.05, (states, buses)),
        "ends": np.stack([first, second], 1).astype(np.int32),
        "conductance": admittance.real,
        "susceptance": admittance.imag,
        "charging": RANDOM.uniform(0, 0.2, lines),
    }


def clips(count: int, samples: int) -> dict[str, Array]:
    """Tones that swell and fade, with noise."""
    t = np.arange(samples, dtype=np.float32)
    tones = np.sin(0.3 * floats(count, 1) * t) * np.sin(0.002 * floats(count, 1) * t)
    return {"sound": (20_000 * tones + 200 * normals(count, samples)).astype(np.int16)}


def market(paths: int, periods: int) -> dict[str, Array]:
    return {
        "today": np.linspace(0.03, 0.05, periods),
        "volatility": np.linspace(0.25, 0.15, periods - 1),
        "shock": RANDOM.standard_normal((paths, periods - 1)),
    }


def solid(count: int) -> dict[str, Array]:
    return {
        "point": 10 * normals(count, 3),
        "permutation": RANDOM.permutation(256).astype(np.uint8),
    }


def catalogue(count: int) -> dict[str, Array]:
    """Ten years in forty clusters, with Gutenberg and Richter's magnitudes."""
    east, north = 500 * floats(2, 40)[:, RANDOM.integers(0, 40, count)] + 8 * normals(2, count)
    return {
        "time": np.sort(3650 * floats(count)),
        "east": east,
        "north": north,
        "magnitude": RANDOM.exponential(1 / np.log(10), count).astype(np.float32),
    }


def aerosol(parcels: int, sizes: int) -> dict[str, Array]:
    """The kernel is that of Brownian motion."""
    radius = np.cbrt(1 + np.arange(sizes))
    spectrum = np.exp(-np.arange(sizes) / RANDOM.uniform(10, 60, (parcels, 1)))
    return {
        "number": spectrum * RANDOM.uniform(0.5, 1.5, spectrum.shape),
        "kernel": np.add.outer(radius, radius) * np.add.outer(1 / radius, 1 / radius),
    }


def gluons(times: int) -> dict[str, Array]:
    """Each link is one of 4096 matrices of SU(3)."""
    unitary = np.linalg.qr(normals(4096, 3, 3) + 1j * normals(4096, 3, 3)).Q
    special = unitary / np.linalg.det(unitary)[:, None, None] ** (1 / 3)
    parts = np.stack([special.real, special.imag], 3).astype(np.float32)
    return {"links": parts[RANDOM.integers(0, 4096, (times, SIDE, SIDE, SIDE, 4))]}


def protein(frames: int, atoms: int) -> dict[str, Array]:
    """A ball of atoms that shake about their places. The dots are on a golden spiral."""
    lattice = 2.7 * (np.indices((24,) * 3, np.float32).reshape(3, -1).T - 11.5)
    rest = lattice[np.sort(np.argsort((lattice**2).sum(1))[:atoms])] + 0.5 * normals(atoms, 3)
    nearest = spatial.KDTree(rest).query(rest, NEIGHBOURS + 1)[1]
    z, turn = 1 - (2 * np.arange(DOTS) + 1) / DOTS, np.pi * (3 - 5**0.5) * np.arange(DOTS)
    ring = np.sqrt(1 - z * z)
    return {
        "position": rest + 0.3 * normals(frames, atoms, 3),
        "radius": 2.9 + 0.3 * floats(atoms),
        "neighbours": nearest[:, 1:].astype(np.int32),
        "sphere": np.stack([ring * np.cos(turn), ring * np.sin(turn), z], 1).astype(np.float32),
    }


INPUTS: dict[str, Callable[[], dict[str, Array]]] = {
    "seawater": lambda: ocean(50, 360, 480),
    "dendrites": lambda: melt(4000, 4000),
    "injections": lambda: grid(2048, 3000),
    "adpcm": lambda: clips(512, 32_000),
    "libor": lambda: market(16_384, 40),
    "noise": lambda: solid(1_048_576),
    "aftershocks": lambda: catalogue(8000),
    "coagulation": lambda: aerosol(16_384, 128),
    "plaquettes": lambda: gluons(32),
    "solvent": lambda: protein(32, 2000),
}


def injections_by_matrix(
    voltage: Array,
    angle: Array,
    ends: Array,
    conductance: Array,
    susceptance: Array,
    charging: Array,
    dst: Array,
) -> None:
    """Another method than the formula's: the sparse matrix of admittances times the phasors."""
    (i, j), buses = ends.T, voltage.shape[1]
    series = conductance + 1j * susceptance
    own = series + 0.5j * charging
    entries = np.r_[own, own, -series, -series], (np.r_[i, j, i, j], np.r_[i, j, j, i])
    matrix = sparse.csr_array(entries, (buses, buses))
    power = dst.view(complex)[:, :, 0]
    for first in range(0, len(dst), 8):
        part = slice(first, first + 8)
        phasors = voltage[part] * np.exp(1j * angle[part])
        np.multiply(phasors, (matrix @ phasors.T).T.conj(), power[part])


SCIPY = f"SciPy {scipy.__version__}"
ROUTINES: dict[str, tuple[str, Callable[..., None]]] = {"injections": (SCIPY, injections_by_matrix)}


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
