"""Operators whose indices are data. An index that is out of range fails the run."""

from collections.abc import Callable

from ..builder import Builder, listed, ranges
from ..element_types import literal
from ..errors import ModelError
from ..sizes import Integer, bracket
from ..tensor import Index, Shape, Tensor, integers, normalize_axis, replace, require_equal
from .table import choose, operator

UPDATES = {"none": "=", "add": "+=", "mul": "*=", "max": "max=", "min": "min="}


def check(b: Builder, shape: Shape, formula: Callable[[Index], str]) -> Callable[[Index], str]:
    """Defines indices by a formula with a `checked`, and returns a reader of them.

    They are a recurrence for its finite domain, all of which is checked. In a plain Func the check
    would count in every read that leads to it, so no later condition could guard a read.
    """
    domain = shape or [1]
    result, i = b.recurrence(domain, "i64", lambda _: "0", "index"), b.variables(domain)
    b.state(result, f"{result(*i)} = {formula(i[: len(shape)])}")
    return lambda index: result(*index or [0])


def positions(b: Builder, indices: Tensor, extent: Integer, *last: int) -> Callable[[Index], str]:
    """Reads indices, which count from the end if negative. `last` fixes their last axis."""
    places = check(
        b,
        indices.shape[: indices.rank - len(last)],
        lambda i: (
            f"checked(i64({indices(*i, *last)}), {-extent}, {extent - 1}) % {bracket(extent)}"
        ),
    )
    return lambda i: f"clamp({places(i)}, 0, {extent - 1})"


@operator("Gather", computes=False)
def gather(b: Builder, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = x.axis(axis)
    extent, end = x.shape[axis], axis + indices.rank
    shape = replace(x.shape, axis, *indices.shape)
    if indices.value is not None and indices.value.size == 1:
        [index] = integers(indices)
        if not -extent <= index < extent:
            raise ModelError(f"the index {index} is outside an extent of {extent}")
        index = index + extent if index < 0 else index
        return b.view(x, shape, lambda i: [*i[:axis], index, *i[end:]])
    place = positions(b, indices, extent)
    return b.define(shape, x.type, lambda i: x(*i[:axis], place(i[axis:end]), *i[end:]))


@operator("GatherElements", computes=False)
def gather_elements(b: Builder, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = x.axis(axis)
    place = positions(b, indices, x.shape[axis])
    return b.define(indices.shape, x.type, lambda i: x(*replace(i, axis, place(i))))


def points(b: Builder, indices: Tensor, extents: Shape) -> Callable[[Index], list[str]]:
    """Reads the coordinates that the last axis of `indices` holds."""
    places = [positions(b, indices, extents[k], k) for k in range(int(indices.shape[-1]))]
    return lambda i: [place(i) for place in places]


@operator("GatherND", computes=False)
def gather_nd(b: Builder, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    outer, point = indices.rank - 1, points(b, indices, x.shape[batch_dims:])
    return b.define(
        [*indices.shape[:-1], *x.shape[batch_dims + int(indices.shape[-1]) :]],
        x.type,
        lambda i: x(*i[:batch_dims], *point(i[:outer]), *i[outer:]),
    )


def scatter(b: Builder, x: Tensor, reduction: str, target: str, update: str) -> Tensor:
    result = b.define(x.shape, x.type, lambda i: x(*i))
    b.state(result, f"{result.name}({target}) {choose('reduction', reduction, UPDATES)} {update}")
    return result


@operator("ScatterElements", "Scatter")
def scatter_elements(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    require_equal(indices.shape, updates.shape, "the shapes of the indices and the updates")
    axis, k = x.axis(axis), b.reduction_variables(indices.shape)
    target = listed(replace(k, axis, positions(b, indices, x.shape[axis])(k)))
    return scatter(b, x, reduction, target, updates(*k) + ranges(k))


@operator("ScatterND")
def scatter_nd(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    inner = x.shape[int(indices.shape[-1]) :]
    require_equal(updates.shape, [*indices.shape[:-1], *inner], "the updates' and slices' shapes")
    k, i = b.reduction_variables(indices.shape[:-1]), b.variables(inner)
    target = listed([*points(b, indices, x.shape)(k), *i])
    return scatter(b, x, reduction, target, updates(*k, *i) + ranges(k))


@operator("OneHot", computes=False)
def one_hot(b: Builder, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    axis, [count] = normalize_axis(axis, indices.rank + 1), integers(depth)

    def formula(i: Index) -> str:
        index = f"i64({indices(*replace(i, axis))})"
        is_hot = f"{index} == {i[axis]} || {index} == {i[axis] - count}"
        return f"select({is_hot}, {values(1)}, {values(0)})"

    return b.define([*indices.shape[:axis], count, *indices.shape[axis:]], values.type, formula)


@operator("Trilu", computes=False)
def trilu(b: Builder, x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    is_kept = f"{'>=' if upper else '<='} {k.broadcast([0]) if k else 0}"
    zero = literal(0, x.type)
    return b.define(
        x.shape, x.type, lambda i: f"select({i[-1] - i[-2]} {is_kept}, {x(*i)}, {zero})"
    )


@operator("ReverseSequence", computes=False)
def reverse_sequence(
    b: Builder, x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int
) -> Tensor:
    steps = x.shape[time_axis]
    counts = check(b, lengths.shape, lambda i: f"checked({lengths(*i)}, 0, {steps})")

    def formula(i: Index) -> str:
        t, length = i[time_axis], f"clamp({counts([i[batch_axis]])}, 0, {steps})"
        source = f"clamp(select({t} < {length}, {length} - 1 - {t}, {t}), 0, {steps - 1})"
        return x(*replace(i, time_axis, source))

    return b.define(x.shape, x.type, formula)
