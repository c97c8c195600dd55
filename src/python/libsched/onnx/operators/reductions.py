"""Reductions along axes, running totals, and the operators that find the greatest elements."""

import functools
import math
from collections.abc import Callable, Sequence

from ..builder import Builder, listed
from ..element_types import FLOATS, literal
from ..errors import ModelError
from ..sizes import Integer, Variable
from ..tensor import Index, Tensor, constants, integers, replace
from .elementwise import INTEGER_QUOTIENT, apply
from .layout import reshape_to
from .table import operator


def reduce_axes(
    b: Builder,
    reduction: str,
    x: Tensor,
    axes: Sequence[int],
    term: Callable[[Index], str],
    role: str = "",
) -> Tensor:
    """Reduces a term, which is given at the indices of x. The result lacks the axes."""
    kept = [axis for axis in range(x.rank) if axis not in axes]

    def merged(i: Index, k: Index) -> str:
        index = dict(zip([*kept, *axes], [*i, *k], strict=True))
        return term([index[axis] for axis in range(x.rank)])

    shape, extents = ([x.shape[axis] for axis in group] for group in (kept, axes))
    return b.reduce(reduction, shape, x.type, extents, merged, role)


def without(index: Index, axes: Sequence[int]) -> list[Integer]:
    return [position for axis, position in enumerate(index) if axis not in axes]


def keep_axes(b: Builder, reduced: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Gives a reduction of x its axes back, with one element each."""
    shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    return b.view(reduced, shape, lambda i: without(i, axes))


def plain(
    reduction: str, term: str, finish: str, b: Builder, x: Tensor, axes: Sequence[int]
) -> Tensor:
    if finish and x.type not in FLOATS:
        x = b.cast(x, "f64")
    total = reduce_axes(b, reduction, x, axes, lambda i: term.format(x=x(*i)), finish and "total")
    return apply(finish, None, b, total) if finish else total


def mean(b: Builder, x: Tensor, axes: Sequence[int], role: str = "") -> Tensor:
    total = reduce_axes(b, "sum", x, axes, lambda i: x(*i), "total")
    count = f"{x.type}({math.prod(x.shape[axis] for axis in axes)})"
    quotient = "{x} / {y}" if x.type in FLOATS else INTEGER_QUOTIENT
    return b.define(
        total.shape, x.type, lambda i: quotient.format(x=total(*i), y=count, T=x.type), role
    )


def log_sum_exp(b: Builder, x: Tensor, axes: Sequence[int]) -> Tensor:
    x = x if x.type in FLOATS else b.cast(x, "f64")
    peak = reduce_axes(b, "max", x, axes, lambda i: x(*i), "peak")
    shift = apply("select(abs({x}) < inf, {x}, 0)", None, b, peak)
    total = reduce_axes(
        b, "sum", x, axes, lambda i: f"exp({x(*i)} - {shift(*without(i, axes))})", "total"
    )
    return apply("log({x}) + {y}", None, b, total, shift)


# The reduction, its term, and what is done to its result.
PLAIN = {
    "ReduceL1": ("sum", "abs({x})", ""),
    "ReduceL2": ("sum", "{x} * {x}", "sqrt({x})"),
    "ReduceLogSum": ("sum", "{x}", "log({x})"),
    "ReduceMax": ("max", "{x}", ""),
    "ReduceMin": ("min", "{x}", ""),
    "ReduceProd": ("product", "{x}", ""),
    "ReduceSum": ("sum", "{x}", ""),
    "ReduceSumSquare": ("sum", "{x} * {x}", ""),
}
Reducer = Callable[[Builder, Tensor, Sequence[int]], Tensor]
REDUCERS: dict[str, Reducer] = {"ReduceMean": mean, "ReduceLogSumExp": log_sum_exp}
REDUCERS |= {name: functools.partial(plain, *row) for name, row in PLAIN.items()}


def reduce(
    reducer: Reducer,
    b: Builder,
    x: Tensor,
    axes: Tensor | Sequence[int] | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = sorted({x.axis(axis) for axis in constants(axes or [])})
    if not chosen and not noop_with_empty_axes:
        chosen = list(range(x.rank))
    result = reducer(b, x, chosen)
    return keep_axes(b, result, x, chosen) if keepdims else result


for _name, _reducer in REDUCERS.items():
    operator(_name)(functools.partial(reduce, _reducer))


def global_pool(reducer: Reducer, b: Builder, x: Tensor) -> Tensor:
    return reduce(reducer, b, x, range(2, x.rank), keepdims=1, noop_with_empty_axes=1)


operator("GlobalAveragePool")(functools.partial(global_pool, mean))
operator("GlobalMaxPool")(functools.partial(global_pool, REDUCERS["ReduceMax"]))


@operator("GlobalLpPool")
def global_lp_pool(b: Builder, x: Tensor, *, p: int) -> Tensor:
    norm = functools.partial(plain, "sum", f"pow(abs({{x}}), {p})", f"pow({{x}}, {1 / p})")
    return global_pool(norm, b, x)


def find_extreme(
    update: str, b: Builder, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    axis = x.axis(axis)
    shape, extent = replace(x.shape, axis), x.shape[axis]
    first, loop = (
        (extent - 1, f"reversed(0..{extent})") if select_last_index else (0, f"0..{extent}")
    )

    def candidate(i: Index, k: Integer | str) -> str:
        return f"{{{x(*i[:axis], k, *i[axis:])}, i64({k})}}"

    best, i = b.define(shape, x.type, lambda i: candidate(i, first), "best"), b.variables(shape)
    b.state(best, f"{best(*i)} {update}= {candidate(i, 'k0')} for k0 in {loop}")
    result = b.define(shape, "i64", lambda i: f"{best(*i)}[1]")
    return keep_axes(b, result, x, [axis]) if keepdims else result


operator("ArgMax")(functools.partial(find_extreme, "argmax"))
operator("ArgMin")(functools.partial(find_extreme, "argmin"))


@operator("Hardmax")
def hardmax(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    axis = x.axis(axis)
    if b.opset < 13 and axis != x.rank - 1:
        rows = reshape_to(b, x, [*x.shape[:axis], math.prod(x.shape[axis:])], "rows")
        return reshape_to(b, hardmax(b, rows, axis=-1), x.shape)
    best = find_extreme("argmax", b, x, axis=axis, keepdims=0)
    return b.define(x.shape, x.type, lambda i: f"{x.type}({i[axis]} == {best(*replace(i, axis))})")


@operator("TopK")
def top_k(
    b: Builder, x: Tensor, k: Tensor | int, *, axis: int, largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    """Each step finds the best element that comes after the step before's, in value and place."""
    axis, [count] = x.axis(axis), integers(k)
    extent, shape = x.shape[axis], [count, *replace(x.shape, axis)]
    if count > extent:
        raise ModelError(f"it takes {count} of {extent} elements")
    values = b.recurrence(shape, x.type, lambda _: literal(0, x.type), "values")
    places = b.recurrence(shape, "i64", lambda _: "-1", "places")
    [step, *rest], r = b.variables(shape), Variable("k0", extent, b.assumptions)
    element, last = x(*rest[:axis], r, *rest[axis:]), values(step - 1, *rest)
    is_left = (
        f"({step} == 0 || {element} {'<' if largest else '>'} {last} || "
        f"({element} == {last} && {r} > {places(step - 1, *rest)}))"
    )
    loop, value = f"for {r} in 0..{extent} if {is_left}", values(step, *rest)
    b.state(values, f"{value} = {'max' if largest else 'min'}({element} {loop})")
    first = f"min({r} {loop} && {element} == {value})"
    b.state(places, f"{places(step, *rest)} = min({first}, {extent - 1})")

    def with_axis_restored(steps: Tensor) -> Tensor:
        return b.view(steps, replace(x.shape, axis, count), lambda i: [i[axis], *replace(i, axis)])

    return [with_axis_restored(values), with_axis_restored(places)]


def scan(
    update: str, identity: int, b: Builder, x: Tensor, axis: Tensor, *, exclusive: int, reverse: int
) -> Tensor:
    along = x.axis(*constants(axis))
    extent, back = x.shape[along], 1 if reverse else -1

    def term(i: Index) -> str:
        if not exclusive:
            return x(*i)
        has_previous = f"{i[along]} < {extent - 1}" if reverse else f"{i[along]} > 0"
        return f"select({has_previous}, {x(*replace(i, along, i[along] + back))}, {identity})"

    total = b.define(x.shape, x.type, term, "running")
    i, k = b.variables(x.shape), Variable("k0", extent, b.assumptions)
    loop = f"reversed(0..{extent - 1})" if reverse else f"1..{extent}"
    here, previous = (listed(replace(i, along, place)) for place in (k, k + back))
    b.state(total, f"{total.name}({here}) {update} {total.name}({previous}) for {k} in {loop}")
    return total


operator("CumSum")(functools.partial(scan, "+=", 0))
operator("CumProd")(functools.partial(scan, "*=", 1))
