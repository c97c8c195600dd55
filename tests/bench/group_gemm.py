"""Matrix multiplication, from the textbook definition and a schedule.

The sgemm rows are against OpenBLAS and oneDNN, and no side packs ahead. The linear layer is against
oneDNN and PyTorch, and every side does. All sizes are given at run time.
"""

import importlib
import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from harness import EXAMPLES, Row, Setup, check_close
from memory import new_array, random_floats
from native import Array, Pipeline, Schedule
from onednn import OneDnn
from openblas import OpenBlas
from race import Candidate, check_all, race

SHAPES = [  # M, N, K
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (256, 256, 512),
    (128, 3072, 768),
    (1, 3072, 768),
    (1000, 999, 1001),
    (49, 512, 4608),
]
LINEAR_SHAPE = (512, 3072, 768)
# The sums are scaled to be about 1. This is small enough to tell the two forms of GELU apart.
TOLERANCE = 1e-4


def load(setup: Setup, algorithm: str, schedule: str, threads: int, **knobs: int) -> Pipeline:
    folder = EXAMPLES / "matmul"
    files = (folder / f"{algorithm}.algo", folder / f"{schedule}.sched")
    return Pipeline(Schedule.load(setup.library, *files), threads, knobs)


def load_sgemm(setup: Setup, threads: int, m: int, n: int) -> Pipeline:
    """Like the peers, we choose the blocking by the shape."""
    if m == 1:
        return load(setup, "matmul", "matvec", threads)
    few_rows = partial(load, setup, "matmul", "few_rows", threads, columns=min(512, n // threads))
    if setup.library.limits_vector_bits() == 512:  # and so 32 registers
        if m <= 64:
            return few_rows(rows=min((7, 6, 5), key=lambda rows: -m % rows))  # the least padding
        if m <= 256:
            return few_rows(rows=4, vectors=4)
        return load(setup, "matmul", "wide", threads)
    if m <= 64:
        return few_rows()
    if m <= 128:  # where a padded tile of six rows would be a noticeable part
        return load(setup, "matmul", "blocked", threads, rows=4, vectors=3, columns=384, depth=128)
    return load(setup, "matmul", "blocked", threads, columns=min(256, n // threads))


def sgemm_row(setup: Setup, threads: int, name: str, m: int, n: int, k: int) -> Row:
    random = np.random.default_rng(0)
    a, b = random_floats(random, m, k), random_floats(random, k, n, scale=k**-0.5)
    c = new_array((m, n), np.float32)
    onednn = OneDnn(setup, threads)
    openblas = OpenBlas(setup, threads)
    peers = [openblas.multiply(a, b, c), onednn.sgemm(a, b, c), onednn.matmul(a, b, c)]

    with closing(load_sgemm(setup, threads, m, n)) as pipeline:
        pipeline.bind(A=a, B=b, C=c)
        ours = Candidate("libsched", pipeline.run)
        check_all(name, [ours, *peers], c, a.astype(np.float64) @ b, TOLERANCE)
        return Row(name, *race(name, ours, peers), flops=2 * m * n * k)


def gelus(v: Array) -> dict[str, Array]:
    return {
        "tanh GELU": v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v * v * v))),
        "erf GELU": v / 2 * (1 + np.vectorize(math.erf)(v / math.sqrt(2))),
    }


def linear_gelu_row(setup: Setup, threads: int, name: str, m: int, n: int, k: int) -> Row:
    random = np.random.default_rng(0)
    x, weight = random_floats(random, m, k), random_floats(random, k, n, scale=k**-0.5)
    bias, y = random_floats(random, n), new_array((m, n), np.float32)
    expected = gelus(x.astype(np.float64) @ weight + bias)

    onednn = OneDnn(setup, threads)
    torch_linear = importlib.import_module("torch_linear")  # takes seconds, for this row alone
    peers: list[Candidate] = []
    for activation, exact in expected.items():
        peers.append(onednn.linear(x, weight, bias, y, activation))
        check_all(name, peers[-1:], y, exact, TOLERANCE)
        for peer in torch_linear.linear_gelu(threads, x, weight, bias, activation):
            check_close(f"{name} by {peer.name}", peer.run(), exact, TOLERANCE)
            peers.append(peer)

    with closing(load(setup, "linear_gelu", "linear_gelu", threads)) as pipeline:
        pipeline.bind(x=x, weight=weight, bias=bias, y=y)
        pipeline.prepare()
        ours = Candidate("libsched", pipeline.run)
        check_all(name, [ours], y, expected["tanh GELU"], TOLERANCE)
        return Row(name, *race(name, ours, peers), flops=2 * m * n * k, in_mean=False)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    for m, n, k in SHAPES:
        if setup.wants(name := f"sgemm/{m}x{n}x{k}"):
            yield sgemm_row(setup, threads, name, m, n, k)
    if setup.wants(name := "linear_gelu"):
        yield linear_gelu_row(setup, threads, name, *LINEAR_SHAPE)
