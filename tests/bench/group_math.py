"""Functions of f64 over an array that stays in the cache, against glibc's libmvec.

The peer is a plain loop under gcc's -O3 -march=native -ffast-math. Both sides have one thread.
"""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from harness import Row, Setup, check_close
from memory import copy_array, new_array
from native import Pipeline, Schedule
from race import Candidate, race, run_afresh

FOLDER = Path(__file__).parent / "math"
COUNT = 32768
DOMAINS = {"exp": (-20.0, 20.0), "log": (0.001, 1000.0), "erf": (-3.0, 3.0)}
TOLERANCE = 2e-15  # of the result


def function_row(setup: Setup, name: str) -> Row:
    x = copy_array(np.random.default_rng(0).uniform(*DOMAINS[name], COUNT))
    y, theirs = new_array((COUNT,), np.float64), new_array((COUNT,), np.float64)
    library = ctypes.CDLL(str(setup.build / "lib" / "libvector_math.so"))
    addresses = (ctypes.c_void_p(array.ctypes.data) for array in (x, theirs))
    peer = Candidate(
        "libmvec", partial(library[f"vector_{name}"], *addresses, ctypes.c_int64(COUNT))
    )
    schedule = Schedule.load(setup.library, FOLDER / f"{name}.algo", FOLDER / "vectors.sched")
    with closing(Pipeline(schedule, 1)) as pipeline:
        pipeline.bind(x=x, y=y)
        ours = Candidate("libsched", pipeline.run)
        run_afresh(ours, y)
        run_afresh(peer, theirs)
        check_close(name, y / theirs, np.ones(COUNT), TOLERANCE)
        return Row(name, *race(name, ours, [peer]))


def run(setup: Setup, threads: int) -> Iterator[Row]:
    for name in DOMAINS:
        if threads == 1 and setup.wants(name):
            yield function_row(setup, name)
