"""Operators that rearrange elements, by indices that depend on no data."""

import itertools
import math
from collections.abc import Sequence

from ..builder import Builder
from ..element_types import literal
from ..errors import ModelError
from ..sizes import Integer, ceil_divide, equal, is_nonnegative
from ..tensor import (
    Index,
    Shape,
    Tensor,
    broadcast_index,
    broadcast_shapes,
    constants,
    integers,
    normalize_axis,
    replace,
    require_equal,
)
from .table import choose, operator

Integers = Tensor | Sequence[int]
PADDINGS = {
    "constant": "pad_constant",
    "edge": "pad_edge",
    "reflect": "pad_mirror_interior",
    "wrap": "pad_wrap",
}


def flat_position(index: Index, shape: Shape) -> Integer:
    position: Integer = 0
    for i, extent in zip(index, shape, strict=True):
        position = position * extent + i
    return position


def unflatten(position: Integer, shape: Shape) -> list[Integer]:
    index = [position // math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    # The first needs no remainder, except to bound a position with terms such as (H - 1) * i.
    plain = 1 if is_nonnegative(position) else 0
    wrapped = zip(index[plain:], shape[plain:], strict=True)
    return [*index[:plain], *(i % extent for i, extent in wrapped)]


def matching_runs(old: Shape, new: Shape) -> list[tuple[slice, slice]]:
    """Cuts two shapes into the shortest runs of axes that have equally many elements."""
    cuts = {math.prod(new[:end]): end for end in range(1, len(new))}
    ends = [(end, cuts.get(math.prod(old[:end]))) for end in range(1, len(old))]
    bounds = [(0, 0), *(pair for pair in ends if pair[1]), (len(old), len(new))]
    return [(slice(a, b), slice(c, d)) for (a, c), (b, d) in itertools.pairwise(bounds)]


def reshape_to(b: Builder, x: Tensor, shape: Shape, role: str = "") -> Tensor:
    """Only the axes that really merge or split get arithmetic in their indices."""
    if list(shape) == x.shape:
        return x
    if not equal(math.prod(shape), math.prod(x.shape)):
        raise ModelError(f"the shape {x.shape} cannot become {list(shape)}")
    old, new = ([extent for extent in extents if extent != 1] for extents in (x.shape, shape))

    def source(i: Index) -> Index:
        long = [position for position, extent in zip(i, shape, strict=True) if extent != 1]
        found = itertools.chain.from_iterable(
            unflatten(flat_position(long[to], new[to]), old[start])
            for start, to in matching_runs(old, new)
        )
        return [0 if extent == 1 else next(found) for extent in x.shape]

    return b.view(x, shape, source, role)


@operator("Identity", computes=False)
def identity(b: Builder, x: Tensor) -> Tensor:
    return x


@operator("Reshape", computes=False)
def reshape(b: Builder, x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    extents = integers(shape)
    for axis, extent in enumerate(extents[: x.rank]):
        if not allowzero and extent != x.shape[axis] and equal(extent, 0):
            extents[axis] = x.shape[axis]
    if -1 in extents:
        axis = extents.index(-1)
        extents[axis] = math.prod(x.shape) // math.prod(replace(extents, axis))
    return reshape_to(b, x, extents)


@operator("Flatten", computes=False)
def flatten(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    return reshape_to(b, x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@operator("Squeeze", computes=False)
def squeeze(b: Builder, x: Tensor, axes: Integers | None = None) -> Tensor:
    dropped = [x.axis(axis) for axis in constants(axes)] if axes is not None else []
    dropped = dropped or [axis for axis in range(x.rank) if equal(x.shape[axis], 1)]
    kept = [axis for axis in range(x.rank) if axis not in dropped]
    require_equal([x.shape[axis] for axis in dropped], [1] * len(dropped), "the squeezed extents")
    return b.view(
        x,
        [x.shape[axis] for axis in kept],
        lambda i: [i[kept.index(axis)] if axis in kept else 0 for axis in range(x.rank)],
    )


@operator("Unsqueeze", computes=False)
def unsqueeze(b: Builder, x: Tensor, axes: Integers) -> Tensor:
    rank = x.rank + len(constants(axes))
    added = [normalize_axis(axis, rank) for axis in constants(axes)]
    kept = [axis for axis in range(rank) if axis not in added]
    shape = [x.shape[kept.index(axis)] if axis in kept else 1 for axis in range(rank)]
    return b.view(x, shape, lambda i: [i[axis] for axis in kept])


@operator("Transpose", computes=False)
def transpose(b: Builder, x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    order = list(perm or reversed(range(x.rank)))
    shape = [x.shape[axis] for axis in order]
    return b.view(x, shape, lambda i: [i[order.index(axis)] for axis in range(x.rank)])


@operator("Expand", computes=False)
def expand(b: Builder, x: Tensor, shape: Tensor) -> Tensor:
    extents = broadcast_shapes(x.shape, integers(shape))
    return x if extents == x.shape else b.view(x, extents, lambda i: broadcast_index(x.shape, i))


@operator("Tile", computes=False)
def tile(b: Builder, x: Tensor, repeats: Tensor) -> Tensor:
    axes = list(zip(x.shape, integers(repeats), strict=True))
    return b.view(
        x,
        [extent * count for extent, count in axes],
        lambda i: [i[a] if count == 1 else i[a] % extent for a, (extent, count) in enumerate(axes)],
    )


@operator("Concat", computes=False)
def concat(b: Builder, *inputs: Tensor, axis: int = 1) -> Tensor:
    axis = inputs[0].axis(axis)
    for x in inputs:
        require_equal(replace(x.shape, axis), replace(inputs[0].shape, axis), "the other extents")
    parts = [x for x in inputs if x.shape[axis] != 0] or [inputs[0]]
    starts = list(itertools.accumulate((x.shape[axis] for x in parts), initial=0))

    def choose_part(i: Index, first: int, end: int) -> str:
        if end - first == 1:
            return parts[first](*replace(i, axis, i[axis] - starts[first]))
        middle = (first + end) // 2
        before, after = choose_part(i, first, middle), choose_part(i, middle, end)
        return f"select({i[axis]} < {starts[middle]}, {before}, {after})"

    shape = replace(parts[0].shape, axis, starts[-1])
    return b.define(shape, parts[0].type, lambda i: choose_part(i, 0, len(parts)))


def shifted(b: Builder, x: Tensor, axis: int, start: Integer, extent: Integer) -> Tensor:
    return b.view(x, replace(x.shape, axis, extent), lambda i: replace(i, axis, i[axis] + start))


@operator("Split", computes=False)
def split_(
    b: Builder, x: Tensor, split: Integers | None = None, *, axis: int = 0, num_outputs: int = 0
) -> list[Tensor]:
    axis = x.axis(axis)
    if split is None:
        most = ceil_divide(x.shape[axis], b.output_count)
        extents = [most] * (b.output_count - 1) + [x.shape[axis] - most * (b.output_count - 1)]
    else:
        extents = integers(split)
    require_equal([sum(extents)], [x.shape[axis]], "the parts' total and the extent")
    starts = itertools.accumulate(extents, initial=0)
    return [shifted(b, x, axis, start, n) for start, n in zip(starts, extents, strict=False)]


def slice_axis(extent: Integer, start: Integer, end: Integer, step: int) -> tuple[Integer, Integer]:
    """The first position and the count."""
    start, end = (bound + extent if bound < 0 else bound for bound in (start, end))
    if step > 0:
        start, end = min(max(start, 0), extent), min(max(end, 0), extent)
        return start, ceil_divide(max(end - start, 0), step)
    start, end = min(max(start, 0), extent - 1), min(max(end, -1), extent - 1)
    return start, ceil_divide(max(start - end, 0), -step)


@operator("Slice", computes=False)
def slice_(
    b: Builder,
    x: Tensor,
    starts: Integers,
    ends: Integers,
    axes: Integers | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    count = len(integers(starts))
    shape, strides = list(x.shape), [1] * x.rank
    firsts: list[Integer] = [0] * x.rank
    chosen = map(x.axis, constants(axes or range(count)))
    bounds = integers(starts), integers(ends), constants(steps or [1] * count)
    for axis, start, end, step in zip(chosen, *bounds, strict=True):
        firsts[axis], shape[axis] = slice_axis(x.shape[axis], start, end, step)
        strides[axis] = 1 if shape[axis] == 1 else step
    return b.view(x, shape, lambda i: [firsts[a] + strides[a] * i[a] for a in range(x.rank)])


@operator("Pad", computes=False)
def pad(
    b: Builder,
    x: Tensor,
    pads: Integers,
    value: Tensor | float | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
) -> Tensor:
    amounts, chosen = integers(pads), [x.axis(a) for a in constants(axes or range(x.rank))]
    before = dict(zip(chosen, amounts[: len(chosen)], strict=True))
    after = dict(zip(chosen, amounts[len(chosen) :], strict=True))
    shape, window = list(x.shape), ["_"] * x.rank
    for axis in chosen:
        shape[axis] += before[axis] + after[axis]
        if (before[axis], after[axis]) != (0, 0):  # A negative amount crops.
            window[axis] = f"{-min(before[axis], 0)}..{x.shape[axis] + min(after[axis], 0)}"
    fill = value(*[0] * value.rank) if isinstance(value, Tensor) else literal(value or 0, x.type)
    padded = b.pad(x, choose("mode", mode, PADDINGS), window, fill if mode == "constant" else "")
    return b.define(
        shape, x.type, lambda i: padded(*(i[a] - before.get(a, 0) for a in range(x.rank)))
    )


def channel_order(mode: str) -> list[int]:
    """How a channel of the deep tensor is made of the shallow one's channel, row and column."""
    return choose("mode", mode, {"DCR": [1, 2, 0], "CRD": [0, 1, 2]})


@operator("DepthToSpace", computes=False)
def depth_to_space(b: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    order, extents = channel_order(mode), [depth // blocksize**2, blocksize, blocksize]
    require_equal([math.prod(extents)], [depth], "the channels and a multiple of the block")

    def source(i: Index) -> Index:
        parts = [i[1], i[2] % blocksize, i[3] % blocksize]
        channel = flat_position([parts[a] for a in order], [extents[a] for a in order])
        return [i[0], channel, i[2] // blocksize, i[3] // blocksize]

    return b.view(x, [batch, extents[0], height * blocksize, width * blocksize], source)


@operator("SpaceToDepth", computes=False)
def space_to_depth(b: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    order, extents = channel_order(mode), [depth, blocksize, blocksize]
    require_equal([height % blocksize, width % blocksize], [0, 0], "the sides' remainders")

    def source(i: Index) -> Index:
        part = dict(zip(order, unflatten(i[1], [extents[a] for a in order]), strict=True))
        return [i[0], part[0], i[2] * blocksize + part[1], i[3] * blocksize + part[2]]

    return b.view(x, [batch, math.prod(extents), height // blocksize, width // blocksize], source)
