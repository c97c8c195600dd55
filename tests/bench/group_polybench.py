"""PolyBench's thirty kernels in f64, at about its LARGE sizes, and sequence alignment.

The peer is the same mathematics in plain C on one thread, under -O3 -march=native -ffast-math.
Most of its loops are in the order that suits the cache, which PolyBench's own often are not. Each
kernel has a second row, against the faster of that and BLAS or LAPACK. All sizes are given at
run time.
"""

import ctypes
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import threadpoolctl

import polybench_blas
from harness import Row, Setup, Timing, check_close, compare, milliseconds, note
from memory import copy_array, new_array
from native import Array, Pipeline
from schedules import load_schedule

FOLDER = Path(__file__).parent / "polybench"
# In the order in which the plain kernel takes them. A slash marks another row of one kernel.
SIZES = {
    "gemm": {"M": 1000, "N": 1100, "K": 1200},
    "2mm": {"M": 800, "N": 1200, "K": 1100, "L": 900},
    "3mm": {"M": 800, "N": 1100, "K": 1000, "L": 900, "P": 1200},
    "atax": {"M": 1900, "N": 2100},
    "bicg": {"M": 2100, "N": 1900},
    "mvt": {"N": 2000},
    "gemver": {"N": 2000},
    "gesummv": {"N": 1300},
    "symm": {"M": 1000, "N": 1200},
    "syrk": {"N": 1200, "K": 1000},
    "syr2k": {"N": 1200, "K": 1000},
    "trmm": {"M": 1000, "N": 1200},
    "doitgen": {"R": 150, "Q": 140, "P": 160},
    "covariance": {"K": 1400, "N": 1200},
    "correlation": {"K": 1400, "N": 1200},
    "cholesky": {"N": 2000},
    "lu": {"N": 2000},
    "ludcmp": {"N": 2000},
    "trisolv": {"N": 2000},
    "durbin": {"N": 2000},
    "gramschmidt": {"M": 1200, "N": 1000},
    "deriche": {"H": 4096, "W": 2160},
    "floyd-warshall": {"N": 2800},
    "nussinov": {"N": 2500},
    "adi": {"N": 1000, "T": 500},
    "fdtd-2d": {"H": 1000, "W": 1200, "T": 500},
    "heat-3d": {"N": 120, "T": 1000},
    "jacobi-1d": {"N": 2000, "T": 1000},
    "jacobi-2d": {"N": 1300, "T": 1000},
    "seidel-2d": {"N": 2000, "T": 500},
    "heat-3d/large": {"N": 300, "T": 48},
    "jacobi-2d/large": {"N": 5000, "T": 64},
    "alignment/dna": {"M": 20000, "N": 20000},
}
NEEDS_A_HEAVY_DIAGONAL = {"cholesky", "lu", "ludcmp", "trisolv"}
TOLERANCE = 1e-8  # of the largest element
ROW_MS, ROUND_MS, MOST_ROUNDS = 2000.0, 30.0, 9  # the slowest kernels get one round

BUFFER = re.compile(r"^(input|output) (\w+)(?:: (\w+))?\[(.*)\]$", re.MULTILINE)


def make_input(kernel: str, kind: str, shape: list[int], random: np.random.Generator) -> Array:
    if kind == "u8" or kernel == "nussinov":
        return copy_array(random.integers(0, 4, shape).astype(np.uint8 if kind == "u8" else float))
    values = random.random(shape)
    if kernel in NEEDS_A_HEAVY_DIAGONAL and values.ndim == 2:
        values = values + values.T + 2 * shape[0] * np.eye(shape[0])
    return copy_array(values / shape[0] if kernel == "durbin" else values)


def make_buffers(kernel: str, sizes: dict[str, int]) -> tuple[dict[str, Array], dict[str, Array]]:
    """The inputs and the outputs that the algorithm declares."""
    random = np.random.default_rng(0)
    inputs, outputs = {}, {}
    for role, name, kind, extents in BUFFER.findall((FOLDER / f"{kernel}.algo").read_text()):
        shape = [sizes.get(extent) or int(extent) for extent in extents.split(", ")]
        if role == "input":
            inputs[name] = make_input(kernel, kind, shape, random)
        else:
            outputs[name] = new_array(shape, np.float64)
    return inputs, outputs


def time_both(ours: Callable[[], object], peer: Callable[[], object], peer_ms: float) -> Timing:
    calls = max(1, round(ROUND_MS / peer_ms))
    rounds = min(MOST_ROUNDS, max(1, round(ROW_MS / peer_ms)))
    return compare(ours, peer, rounds=rounds, calls=calls)


def kernel_rows(setup: Setup, threads: int, name: str) -> Iterator[Row]:
    kernel, sizes = name.split("/")[0], SIZES[name]
    inputs, outputs = make_buffers(kernel, sizes)
    library = ctypes.CDLL(str(setup.build / "lib" / "libpolybench_plain.so"))
    addresses = [ctypes.c_void_p(array.ctypes.data) for array in (inputs | outputs).values()]
    plain = partial(library[f"plain_{kernel.replace('-', '_')}"], *sizes.values(), *addresses)
    plain_ms = milliseconds(plain)
    expected = {output: array.copy() for output, array in outputs.items()}

    schedule = load_schedule(setup, FOLDER / f"{kernel}.algo", threads, sizes)
    steps = {"T": sizes["T"]} if "T" in sizes else {}
    with closing(Pipeline(schedule, threads, steps)) as pipeline:
        for array in outputs.values():
            array.fill(np.nan)
        pipeline.bind(**inputs, **outputs)
        pipeline.run()
        for output, array in expected.items():
            check_close(f"{name} {output}", outputs[output], array, TOLERANCE * np.abs(array).max())
        best = Row(
            name, "plain C", time_both(pipeline.run, plain, plain_ms), in_mean=name == kernel
        )
        yield best

        if name in polybench_blas.KERNELS:
            blas = partial(polybench_blas.KERNELS[name], *inputs.values())
            for result, array in zip(blas(), expected.values(), strict=True):
                check_close(f"{name} by BLAS", result, array, TOLERANCE * np.abs(array).max())
            timing = time_both(pipeline.run, blas, 5 * milliseconds(blas))
            best = min(best, Row(name, "OpenBLAS", timing), key=lambda row: row.timing.ratio)
        if name == kernel:
            yield Row(f"{name}/best", best.peer, best.timing, in_mean=False)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    threadpoolctl.threadpool_limits(threads)
    ratios = []
    for name in filter(setup.wants, SIZES):
        for row in kernel_rows(setup, threads, name):
            ratios += [row.timing.ratio] if row.name.endswith("/best") else []
            yield row
    if ratios:
        mean = statistics.geometric_mean(ratios)
        note(f"against the best: mean {mean:.2f} of {len(ratios)}, lowest {min(ratios):.2f}")
