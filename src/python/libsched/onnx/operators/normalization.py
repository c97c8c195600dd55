"""Softmax and the normalizations."""

import math
from collections.abc import Sequence

from ..builder import Builder
from ..element_types import literal
from ..errors import UnsupportedError
from ..tensor import Index, Tensor, replace, require_equal
from .elementwise import apply
from .layout import reshape_to
from .reductions import keep_axes, mean, reduce_axes, without
from .table import choose, operator


def shift_to_peak(b: Builder, x: Tensor, axis: int) -> tuple[Tensor, list[int]]:
    """x less its maximum along the axes of a softmax, and those axes."""
    axes = [x.axis(axis)] if b.opset >= 13 else list(range(x.axis(axis), x.rank))
    peak = reduce_axes(b, "max", x, axes, lambda i: x(*i), "peak")
    shifted = b.define(x.shape, x.type, lambda i: f"{x(*i)} - {peak(*without(i, axes))}", "shifted")
    return shifted, axes


@operator("Softmax", computes=False)
def softmax(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    """As the standard defines it, the weights and their total have x's type."""
    shifted, axes = shift_to_peak(b, x, axis)
    weight = b.widen(b.define(x.shape, x.type, lambda i: f"exp({shifted(*i)})", "weight"))
    total = reduce_axes(b, "sum", weight, axes, lambda i: weight(*i), "total")
    total = b.cast(total, x.type, "rounded")
    return b.define(x.shape, weight.type, lambda i: f"{weight(*i)} / {total(*without(i, axes))}")


@operator("LogSoftmax")
def log_softmax(b: Builder, x: Tensor, *, axis: int) -> Tensor:
    """The peak's weight of 1 stays out of the sum, where it would drown tiny ones."""
    shifted, axes = shift_to_peak(b, x, axis)
    is_peak = apply("{T}({x} == 0)", None, b, shifted)
    peaks = reduce_axes(b, "sum", x, axes, lambda i: is_peak(*i), "peaks")
    rest = reduce_axes(b, "sum", x, axes, lambda i: f"exp({shifted(*i)}) - {is_peak(*i)}", "rest")
    level = apply("log1p({x} + ({y} - 1))", None, b, rest, peaks)
    return b.define(x.shape, x.type, lambda i: f"{shifted(*i)} - {level(*without(i, axes))}")


def inverse_root_mean_square(b: Builder, x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    squares = reduce_axes(b, "sum", x, axes, lambda i: f"{x(*i)} * {x(*i)}", "squares")
    count = f"{x.type}({math.prod(x.shape[axis] for axis in axes)})"
    formula = f"1 / sqrt({{}} / {count} + {literal(epsilon, x.type)})"
    return b.define(squares.shape, x.type, lambda i: formula.format(squares(*i)), "factor")


def standardize(b: Builder, x: Tensor, axes: Sequence[int], epsilon: float) -> list[Tensor]:
    """x with a mean of 0 and a variance of 1 along the axes; its mean; 1 over its deviation."""
    average = mean(b, x, axes, "mean")
    centred = b.define(
        x.shape, x.type, lambda i: f"{x(*i)} - {average(*without(i, axes))}", "centred"
    )
    factor = inverse_root_mean_square(b, centred, axes, epsilon)
    standard = b.define(
        x.shape, x.type, lambda i: f"{centred(*i)} * {factor(*without(i, axes))}", "standard"
    )
    return [standard, average, factor]


def scale_channels(b: Builder, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    require_equal([*scale.shape, *bias.shape], [x.shape[1]] * 2, "the numbers of channels")
    return b.define(x.shape, x.type, lambda i: f"{x(*i)} * {scale(i[1])} + {bias(i[1])}")


@operator("LayerNormalization")
def layer_normalization(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float
) -> list[Tensor]:
    axes = range(x.axis(axis), x.rank)
    standard, *statistics = standardize(b, x, axes, epsilon)
    formula, inputs = ("{x} * {y} + {z}", [scale, bias]) if bias else ("{x} * {y}", [scale])
    result = apply(formula, None, b, standard, *inputs)
    return [result, *(keep_axes(b, statistic, x, axes) for statistic in statistics)]


@operator("RMSNormalization")
def rms_normalization(b: Builder, x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    axes = range(x.axis(axis), x.rank)
    factor = inverse_root_mean_square(b, x, axes, epsilon)
    return b.define(
        x.shape, x.type, lambda i: f"{x(*i)} * {factor(*without(i, axes))} * {scale.broadcast(i)}"
    )


@operator("InstanceNormalization")
def instance_normalization(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float
) -> Tensor:
    return scale_channels(b, standardize(b, x, range(2, x.rank), epsilon)[0], scale, bias)


@operator("GroupNormalization")
def group_normalization(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float
) -> Tensor:
    groups = reshape_to(b, x, replace(x.shape, 1, num_groups, x.shape[1] // num_groups), "groups")
    standard = standardize(b, groups, range(2, groups.rank), epsilon)[0]
    return scale_channels(b, reshape_to(b, standard, x.shape, "channels"), scale, bias)


@operator("BatchNormalization")
def batch_normalization(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    average: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    is_test: int = 1,
) -> Tensor:
    if x.rank < 2:
        raise UnsupportedError("an input without channels is not supported")
    require_equal(average.shape, x.shape[1:2], "the numbers of channels")
    scale, bias, average, variance = (b.cast(t, x.type) for t in (scale, bias, average, variance))
    factor = apply("{x} / sqrt({y} + {epsilon})", None, b, scale, variance, epsilon=epsilon)
    centred = b.define(x.shape, x.type, lambda i: f"{x(*i)} - {average(i[1])}", "centred")
    return scale_channels(b, centred, factor, bias)


@operator("LpNormalization")
def lp_normalization(b: Builder, x: Tensor, *, axis: int, p: int) -> Tensor:
    term, root = choose("p", str(p), {"1": ("abs({0})", "{y}"), "2": ("{0} * {0}", "sqrt({y})")})
    axes = [x.axis(axis)]
    total = reduce_axes(b, "sum", x, axes, lambda i: term.format(x(*i)), "total")
    return apply(f"select({{y}} == 0, 0, {{x}} / {root})", None, b, x, keep_axes(b, total, x, axes))


@operator("LRN")
def local_response_normalization(
    b: Builder, x: Tensor, *, alpha: float, beta: float, bias: float, size: int
) -> Tensor:
    padded = b.pad(x, "pad_constant", replace(["_"] * x.rank, 1, x.shape[1]), literal(0, x.type))

    def square(i: Index, k: Index) -> str:
        return "{0} * {0}".format(padded(*replace(i, 1, i[1] + k[0] - (size - 1) // 2)))

    squares = b.reduce("sum", x.shape, x.type, [size], square, "squares")
    formula = "{x} / pow({bias} + {alpha} * {y}, {beta})"
    return apply(formula, None, b, x, squares, alpha=alpha / size, beta=beta, bias=bias)
