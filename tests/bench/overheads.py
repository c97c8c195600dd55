"""The runtime's fixed costs, against the project's goals. They are rows of the compile group."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import libsched
from harness import EXAMPLES, Row, Setup, against_goal, check_close, compare, milliseconds
from memory import new_array
from native import Pipeline, Schedule
from photo import make_photo

OWN = Path(__file__).parent / "compile"
ROUNDS = 11
CALL_GOAL_NS, PARALLEL_LOOP_GOAL_NS, CACHE_HIT_GOAL_MS = 100, 1000, 5
PYTHON_CALL_GOAL_US = 5
THREADS_TO_A_CORE, CROWDED_GOAL_SLOWDOWN = 4, 2


def empty_loop_row(setup: Setup, name: str, schedule: str, threads: int, goal_ns: int) -> Row:
    """A whole run, whose only work is to copy a byte for each thread."""
    runs = 100_000
    src, dst = new_array([threads], np.uint8), new_array([threads], np.uint8)
    src.fill(1)
    files = (OWN / "empty_loop.algo", OWN / f"{schedule}.sched")
    with closing(Pipeline(Schedule.load(setup.library, *files), threads)) as pipeline:
        pipeline.bind(src=src, dst=dst)
        pipeline.run()
        check_close(name, dst, src, 0)
        times = [milliseconds(partial(pipeline.run_repeatedly, runs)) / runs for _ in range(ROUNDS)]
    return Row(name, f"the goal of {goal_ns} ns", against_goal(times, goal_ns / 1e6), in_mean=False)


def python_call_row(name: str, gives_output: bool) -> Row:
    """The same run through the Python package, on NumPy arrays."""
    kernel = libsched.compile(OWN / "empty_loop.algo", OWN / "serial.sched")
    src, dst = np.ones(1, np.uint8), np.zeros(1, np.uint8)
    call = partial(kernel, src=src, dst=dst) if gives_output else partial(kernel, src=src)
    check_close(name, call(), src, 0)
    times = [milliseconds(call, calls=20_000) for _ in range(ROUNDS)]
    timing = against_goal(times, PYTHON_CALL_GOAL_US / 1e3)
    return Row(name, f"the goal of {PYTHON_CALL_GOAL_US} µs", timing, in_mean=False)


def image_filter(setup: Setup, name: str) -> Schedule:
    files = (EXAMPLES / "image" / f"{name}.{kind}" for kind in ("algo", "sched"))
    return Schedule.load(setup.library, *files)


def cache_hit_row(setup: Setup, name: str) -> Row:
    """Of the largest pipeline, which has the most to hash and to load."""
    src = make_photo(300, 600)
    compiled, loaded = new_array((2, *src.shape), np.uint8)
    kernels: list[int] = []
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, SCHED_CACHE_DIR=folder):
        for dst in (compiled, loaded):
            with closing(Pipeline(image_filter(setup, "local_laplacian"), 1)) as pipeline:
                pipeline.bind(src=src, dst=dst)
                pipeline.run()
        check_close(name, loaded, compiled, 0)
        if not any(Path(folder).iterdir()):
            raise RuntimeError(f"{name}: nothing was stored in {folder}")

        def time_a_hit() -> float:
            with closing(image_filter(setup, "local_laplacian")) as schedule:
                return milliseconds(lambda: kernels.append(schedule.compile({})))

        timing = against_goal([time_a_hit() for _ in range(ROUNDS)], CACHE_HIT_GOAL_MS)
    for kernel in kernels:
        setup.library.sch_kernel_free(kernel)
    return Row(name, f"the goal of {CACHE_HIT_GOAL_MS} ms", timing, in_mean=False)


def crowded_row(setup: Setup, name: str) -> Row:
    """Short runs, in which the cost of waking and waiting for threads shows."""
    cores, src = setup.library.sch_default_threads(), make_photo(960, 1280)
    crowded_dst, roomy_dst = new_array((2, *src.shape), np.uint8)
    with (
        closing(Pipeline(image_filter(setup, "unsharp"), THREADS_TO_A_CORE * cores)) as crowded,
        closing(Pipeline(image_filter(setup, "unsharp"), cores)) as roomy,
    ):
        for pipeline, dst in ((crowded, crowded_dst), (roomy, roomy_dst)):
            pipeline.bind(src=src, dst=dst)
            pipeline.run()
        check_close(name, crowded_dst, roomy_dst, 0)
        runs = 20
        ours, peer = (partial(pipeline.run_repeatedly, runs) for pipeline in (crowded, roomy))
        timing = compare(ours, peer, rounds=ROUNDS, units=runs)
    threads = f"threads = {cores}, not {THREADS_TO_A_CORE * cores}"
    goal = f"the goal is a ratio of {1 / CROWDED_GOAL_SLOWDOWN}"
    return Row(name, f"libsched with {threads}; {goal}", timing, in_mean=False)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    if threads == 1:
        if setup.wants(name := "overhead/call"):
            yield empty_loop_row(setup, name, "serial", threads, CALL_GOAL_NS)
        if setup.wants(name := "overhead/python_call"):
            yield python_call_row(name, gives_output=True)
        if setup.wants(name := "overhead/python_allocate"):
            yield python_call_row(name, gives_output=False)
        if setup.wants(name := "overhead/cache_hit"):
            yield cache_hit_row(setup, name)
        return
    if setup.wants(name := "overhead/parallel_loop"):
        yield empty_loop_row(setup, name, "parallel", threads, PARALLEL_LOOP_GOAL_NS)
    # This comes last, because the pool keeps the extra threads.
    if setup.wants(name := "overhead/crowded"):
        yield crowded_row(setup, name)
