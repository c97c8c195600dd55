"""The time to compile, against Halide's JIT with the same schedule, and the costs in overheads.py.

Each side is timed from a scheduled pipeline to code that can run, after a first compile in the
process, and with our disk cache off. The schedules in compile/ have twins in halide_schedules.py.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

import convolution
import halide_filters
import halide_kernels
import halide_schedules
import overheads
import scaling
from halide_algorithm import TARGET, VEC, Algorithm, describe_halide
from harness import EXAMPLES, Row, Setup, check_close, compare
from memory import copy_array, new_array, random_floats
from native import Array, Pipeline, Schedule
from photo import make_photo, planes

OWN = Path(__file__).parent / "compile"


@dataclass(frozen=True)
class Case:
    files: tuple[Path, Path]
    algorithm: Callable[[], Algorithm]
    schedule: Callable[[Algorithm], None]
    arrays: dict[str, Array]  # on which to check the code: the inputs, and then the output
    tolerance: float
    sizes: Mapping[str, int] = field(default_factory=dict)
    halide_view: Callable[[Array], Array] = np.asarray
    rounds: int = 9


def pointwise() -> Case:
    src = random_floats(np.random.default_rng(0), 100, 333)
    arrays = {"src": src, "dst": new_array(src.shape, np.float32)}
    files = (OWN / "pointwise.algo", OWN / "pointwise.sched")
    return Case(files, halide_kernels.pointwise, halide_schedules.pointwise, arrays, 1e-6)


def blur() -> Case:
    src = copy_array(make_photo(302, 602)[..., 0])
    arrays = {"src": src, "by": new_array((300, 600), np.uint8)}
    files = (EXAMPLES / "blur" / "blur.algo", OWN / "blur.sched")
    return Case(files, halide_kernels.box_blur, halide_schedules.box_blur, arrays, 0)


def sgemm() -> Case:
    random = np.random.default_rng(0)
    a, b = random_floats(random, 100, 70), random_floats(random, 70, 90)
    arrays = {"A": a, "B": b, "C": new_array((100, 90), np.float32)}
    files = (EXAMPLES / "matmul" / "matmul.algo", OWN / "sgemm.sched")
    return Case(files, halide_kernels.matmul, halide_schedules.matmul, arrays, 1e-4)


def conv() -> Case:
    data = convolution.make_convolution()
    return Case(
        (EXAMPLES / "conv" / "conv.algo", OWN / "convolution.sched"),
        partial(halide_kernels.convolution, convolution.SHAPE),
        partial(halide_schedules.convolution, channels=2 * VEC, pixels=5),
        {"src": data.src, "filter": data.filter, "bias": data.bias, "dst": data.dst},
        convolution.TOLERANCE,
        convolution.SIZES,
    )


def local_laplacian() -> Case:
    src = make_photo(300, 600)
    return Case(
        (EXAMPLES / "image" / "local_laplacian.algo", EXAMPLES / "image" / "local_laplacian.sched"),
        halide_filters.local_laplacian,
        partial(halide_schedules.local_laplacian, vec=VEC),
        {"src": src, "dst": new_array(src.shape, np.uint8)},
        tolerance=1,
        halide_view=planes,
        rounds=3,
    )


CASES = {
    "pointwise": pointwise,
    "blur": blur,
    "sgemm": sgemm,
    "convolution": conv,
    "local_laplacian": local_laplacian,
}


def scheduled_in_halide(case: Case) -> tuple[Algorithm, Any]:
    f = case.algorithm()
    case.schedule(f)
    return f, hl.Pipeline(f.output)


def check_outputs(setup: Setup, name: str, case: Case) -> None:
    *inputs, output = case.arrays.values()
    with closing(Pipeline(Schedule.load(setup.library, *case.files), 1, case.sizes)) as ours:
        ours.bind(**case.arrays)
        ours.run()

    f, pipeline = scheduled_in_halide(case)
    theirs = new_array(output.shape, output.dtype)
    buffers = [hl.Buffer(case.halide_view(array)) for array in (*inputs, theirs)]
    for argument, buffer in zip(f.arguments, buffers[:-1], strict=True):
        argument.set(buffer)
    pipeline.realize(buffers[-1], TARGET)
    check_close(name, output.astype(np.float64), theirs, case.tolerance)


def compile_row(setup: Setup, name: str, case: Case) -> Row:
    check_outputs(setup, name, case)  # which is also each side's first compile

    # Each round has a new pipeline. None is made or freed while the clock runs.
    schedules = [Schedule.load(setup.library, *case.files) for _ in range(case.rounds)]
    pipelines = [scheduled_in_halide(case)[1] for _ in range(case.rounds)]
    ours, theirs = iter(schedules), iter(pipelines)
    kernels: list[int] = []
    timing = compare(
        lambda: kernels.append(next(ours).compile(case.sizes)),
        lambda: next(theirs).compile_jit(TARGET),
        rounds=case.rounds,
    )
    for schedule, kernel in zip(schedules, kernels, strict=True):
        setup.library.sch_kernel_free(kernel)
        schedule.close()
    return Row(name, f"{describe_halide()}, compile_jit", timing)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    os.environ["SCHED_CACHE_DIR"] = ""
    if threads == 1:  # the rows do not depend on it: our units use every CPU, and Halide uses one
        for case, make_case in CASES.items():
            if setup.wants(name := f"compile/{case}"):
                yield compile_row(setup, name, make_case())
        yield from scaling.run(setup)
    yield from overheads.run(setup, threads)
