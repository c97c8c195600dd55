"""The group `train`'s rows for single operators: forward and backward passes, against PyTorch.

Our side is an algorithm in train/ with its gradients, under an automatic schedule. PyTorch may use
any of several forms, each in the layout that suits it, and the fastest is the peer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import libsched
from harness import Row, Setup, check_close
from memory import copy_array
from native import Array
from race import Candidate, race

ALGORITHMS = Path(__file__).parent / "train"
TOLERANCE = 2e-3  # of an output's largest element
HEADS, WIDTH = 12, 64
CELL, LEVELS = 32, 8

Inputs = dict[str, Array]


@dataclass(frozen=True)
class Form:
    """One way to write the operator. Its tensors have the algorithm's shapes, in any layout."""

    name: str
    forward: Callable[[], Tensor]
    leaves: list[Tensor]  # in the order of the algorithm's gradients
    weights: Tensor

    def run(self) -> tuple[Tensor, ...]:
        output = self.forward()
        return output.detach(), *torch.autograd.grad(output, self.leaves, self.weights)


@dataclass(frozen=True)
class Operator:
    algorithm: str
    inputs: Inputs
    forms: list[Form]
    flops: float | None = None
    in_mean: bool = True


def normal(**shapes: tuple[int, ...]) -> Inputs:
    random = np.random.default_rng(0)
    return {name: copy_array(random.standard_normal(s, np.float32)) for name, s in shapes.items()}


def leaf(array: Array, order: tuple[int, ...] | None = None) -> Tensor:
    """A copy, whose dimensions are in that order in memory."""
    order = order or tuple(range(array.ndim))
    stored = torch.from_numpy(array).permute(order).contiguous().clone()
    return stored.permute(*np.argsort(order).tolist()).requires_grad_()


def convolution(batch: int, side: int, channels: int) -> Operator:
    image = (batch, side, side, channels)
    inputs = normal(src=image, filter=(3, 3, channels, channels), bias=(channels,), d_dst=image)

    def form(name: str, images: tuple[int, ...], filters: tuple[int, ...]) -> Form:
        src, taps = leaf(inputs["src"], images), leaf(inputs["filter"], filters)
        bias = leaf(inputs["bias"])

        def forward() -> Tensor:
            operands = src.permute(0, 3, 1, 2), taps.permute(3, 2, 0, 1), bias
            return functional.conv2d(*operands, padding=1).permute(0, 2, 3, 1)

        return Form(name, forward, [src, taps, bias], leaf(inputs["d_dst"], images).detach())

    forms = [
        form("conv2d, channels last", (0, 1, 2, 3), (3, 0, 1, 2)),
        form("conv2d, channels first", (0, 3, 1, 2), (3, 2, 0, 1)),
    ]
    return Operator("convolution", inputs, forms, 3 * 2 * 9 * channels * float(np.prod(image)))


def layer_norm(rows: int, width: int) -> Operator:
    inputs = normal(x=(rows, width), gain=(width,), bias=(width,), d_y=(rows, width))
    x, gain, bias = (leaf(inputs[name]) for name in ("x", "gain", "bias"))
    forward = partial(functional.layer_norm, x, (width,), gain, bias)
    weights = torch.from_numpy(inputs["d_y"])
    return Operator("layer_norm", inputs, [Form("layer_norm", forward, [x, gain, bias], weights)])


def attention(tokens: int) -> Operator:
    inputs = normal(**dict.fromkeys(("q", "k", "v", "d_out"), (HEADS, tokens, WIDTH)))
    leaves = [leaf(inputs[name]) for name in "qkv"]

    def forward() -> Tensor:
        q, k, v = (each[None] for each in leaves)
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True).squeeze(0)

    form = Form("scaled_dot_product_attention", forward, leaves, torch.from_numpy(inputs["d_out"]))
    return Operator("attention", inputs, [form], 6 * HEADS * tokens * (tokens + 1) * WIDTH)


def sampled(source: Tensor, *positions: Tensor) -> Tensor:
    """Interpolates each channel at these coordinates, which are given from the last dimension."""
    extents = source.shape[:0:-1]
    scaled = [at * (2 / (extent - 1)) - 1 for at, extent in zip(positions, extents, strict=True)]
    places = torch.stack(torch.broadcast_tensors(*scaled), -1)[None]
    samples = functional.grid_sample(source[None], places, "bilinear", "border", True)
    return samples.squeeze(0)


def bilateral_grid(side: int) -> Operator:
    nodes, image = side // CELL + 1, (3, side, side)
    inputs = normal(grid=(nodes, nodes, LEVELS, 3, 4), guide=image[1:], src=image, d_dst=image)
    # Away from the levels, where the slope by the guide jumps.
    steps = np.random.default_rng(1).integers(0, LEVELS - 1, image[1:])
    inputs["guide"][:] = (steps + 0.5 + 0.45 * np.tanh(inputs["guide"])) / (LEVELS - 1)
    src, weights = torch.from_numpy(inputs["src"]), torch.from_numpy(inputs["d_dst"])
    grid, guide = leaf(inputs["grid"], (3, 4, 2, 0, 1)), leaf(inputs["guide"])
    place = torch.arange(side) / CELL

    def forward() -> Tensor:
        channels = grid.permute(3, 4, 2, 0, 1).flatten(0, 1)
        depth = guide.clamp(0, 1)[None] * (LEVELS - 1)
        matrix = sampled(channels, place, place[:, None], depth).view(3, 4, side, side)
        factors, offsets = matrix.split([3, 1], 1)
        return (factors * src).sum(1) + offsets.squeeze(1)

    form = Form("grid_sample and arithmetic", forward, [grid, guide], weights)
    return Operator("bilateral_grid", inputs, [form], in_mean=False)


def warp(side: int) -> Operator:
    image = (3, side, side)
    inputs = normal(src=image, flow=(2, side, side), d_dst=image)
    # Away from whole pixels, where the slope by the flow jumps.
    inputs["flow"][:] = np.round(3 * inputs["flow"]) + 0.5 + 0.4 * np.sin(99 * inputs["flow"])
    src, flow, place = leaf(inputs["src"]), leaf(inputs["flow"]), torch.arange(side)

    def forward() -> Tensor:
        across, down = flow.unbind()
        return sampled(src, place + across, place[:, None] + down)

    form = Form("grid_sample", forward, [src, flow], torch.from_numpy(inputs["d_dst"]))
    return Operator("warp", inputs, [form], in_mean=False)


ROWS: dict[str, Callable[[], Operator]] = {
    "convolution/8x56x56x64": partial(convolution, 8, 56, 64),
    "layer_norm/4096x768": partial(layer_norm, 4096, 768),
    "attention/causal/1024": partial(attention, 1024),
    "attention/causal/4096": partial(attention, 4096),
    "bilateral_grid/512": partial(bilateral_grid, 512),
    "warp/1024": partial(warp, 1024),
}


def operator_row(name: str, threads: int) -> Row:
    operator = ROWS[name]()
    kernel = libsched.compile(ALGORITHMS / f"{operator.algorithm}.algo", threads=threads)
    results = [copy_array(result) for result in kernel(**operator.inputs)]
    for form in operator.forms:
        for ours, theirs in zip(results, form.run(), strict=True):
            check_close(name, ours, theirs.numpy(), TOLERANCE * float(theirs.abs().max()))
    names = [
        line.split()[1].partition("[")[0]
        for line in kernel.algorithm.splitlines()
        if line.startswith("output ")
    ]
    run = partial(kernel, **operator.inputs, **dict(zip(names, results, strict=True)))
    peers = [Candidate(f"PyTorch {torch.__version__}, {f.name}", f.run) for f in operator.forms]
    peer, timing = race(name, Candidate("libsched", run), peers)
    return Row(name, peer, timing, flops=operator.flops, in_mean=operator.in_mean)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    torch.set_num_threads(threads)
    return (operator_row(name, threads) for name in ROWS if setup.wants(name))
