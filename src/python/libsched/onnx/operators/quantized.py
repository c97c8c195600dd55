"""Linear quantization, and the products of quantized tensors, which sum in i32."""

import math
from typing import Any

from ..builder import Builder
from ..element_types import BYTES, from_onnx, literal
from ..errors import UnsupportedError
from ..tensor import Quantized, Tensor, replace, require_equal
from .elementwise import apply
from .products import matmul
from .table import operator
from .windows import GEOMETRY, add_bias, convolve


def spread(b: Builder, parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or zero point of the whole tensor, of each slice along an axis, or of each block
    along it, in a shape that broadcasts to x's."""
    if math.prod(parameter.shape) == 1:
        return b.view(parameter, [], lambda _: [0] * parameter.rank, "scalar")
    axis = x.axis(axis)
    if block_size:
        return b.view(
            parameter, x.shape, lambda i: replace(i, axis, i[axis] // block_size), "block"
        )
    if parameter.rank > 1:
        return parameter
    require_equal(parameter.shape, [x.shape[axis]], "the numbers of scales and of slices")
    shape = [x.shape[axis]] + [1] * (x.rank - 1 - axis)
    return b.view(parameter, shape, lambda i: i[:1], "slice")


def nonzero(zero: Tensor | None) -> Tensor | None:
    return None if zero is None or (zero.value is not None and not zero.value.any()) else zero


def centred(b: Builder, x: Tensor, zero: Tensor | None, axis: int, block_size: int = 0) -> Tensor:
    zero, type = nonzero(zero), "i16" if x.type in BYTES else "i32"
    if zero is None:
        return x
    difference = f"{type}({{x}}) - {type}({{y}})"
    return apply(difference, type, b, x, spread(b, zero, x, axis, block_size))


def saturate(b: Builder, scaled: Tensor, zero: Tensor | None, type: str) -> Tensor:
    if zero is None:
        return apply(f"sat_{type}(round({{x}}))", type, b, scaled)
    return apply(f"sat_{type}(round(f32({{x}})) + f32({{y}}))", type, b, scaled, zero)


@operator("QuantizeLinear", computes=False, also=["saturate"])
def quantize_linear(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    **_: int,
) -> Tensor:
    exact = from_onnx(precision) if precision else scale.type
    if exact == "i32":
        raise UnsupportedError("a scale of type INT32 is not supported")
    scale = spread(b, scale, x, axis, block_size)
    scaled = apply(f"f32({exact}({{x}}) / {exact}({{y}}))", "f32", b, x, scale)
    type = zero.type if zero else from_onnx(output_dtype) if output_dtype else "u8"
    return saturate(b, scaled, zero and spread(b, zero, x, axis, block_size), type)


@operator("DequantizeLinear")
def dequantize_linear(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    operands = centred(b, x, zero, axis, block_size), spread(b, scale, x, axis, block_size)
    result = apply("f32({x}) * {y}", "f32", b, *operands)
    if x.type in BYTES and not block_size and scale.rank <= 1:
        result.quantized = Quantized(x, scale, zero, axis % max(x.rank, 1))
    return result


def less_zero(b: Builder, total: Tensor, zero: Tensor, sums: Tensor) -> Tensor:
    """A product keeps its left operand in bytes, for the processor's dot products. The zero point
    then comes off afterwards, times the sums of the right operand."""
    excess = apply("i32({x}) * {y}", "i32", b, spread(b, zero, total, 0), sums)
    return apply("{x} - {y}", "i32", b, total, excess)


@operator("MatMulInteger")
def matmul_integer(
    b: Builder, x: Tensor, y: Tensor, x_zero: Tensor | None = None, y_zero: Tensor | None = None
) -> Tensor:
    y, x_zero = centred(b, y, y_zero, -1), nonzero(x_zero)
    if x_zero is None:
        return matmul(b, x, y)
    if math.prod(x_zero.shape) > 1 or min(x.rank, y.rank) == 1:
        return matmul(b, b.cast(centred(b, x, x_zero, -2), "i32"), b.cast(y, "i32"))
    shape = replace(y.shape, y.rank - 2, 1)
    columns = b.reduce(
        "sum", shape, "i32", y.shape[-2:-1], lambda i, k: f"i32({y(*i[:-2], *k, i[-1])})", "columns"
    )
    return less_zero(b, matmul(b, x, y), x_zero, columns)


@operator("ConvInteger", also=["group", *GEOMETRY])
def conv_integer(
    b: Builder,
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    bias: Tensor | None = None,
    **geometry: Any,
) -> Tensor:
    w, x_zero = centred(b, w, w_zero, 0), nonzero(x_zero)
    if x_zero is None:
        return add_bias(b, convolve(b, x, w, literal(0, x.type), **geometry), bias)
    if x_zero.value is None or x_zero.value.size > 1:
        x, w = b.cast(centred(b, x, x_zero, 1), "i32"), b.cast(w, "i32")
        return add_bias(b, convolve(b, x, w, literal(0, x.type), **geometry), bias)
    total = convolve(b, x, w, literal(x_zero.value.item(), x.type), **geometry)
    shape = [w.shape[0]] + [1] * (w.rank - 2)
    filters = b.reduce(
        "sum", shape, "i32", w.shape[1:], lambda i, k: f"i32({w(i[0], *k)})", "filters"
    )
    return add_bias(b, less_zero(b, total, x_zero, filters), bias)


def requantize(b: Builder, total: Tensor, scales: list[Tensor], zero: Tensor) -> Tensor:
    """`scales` are those of the two operands and of the result."""
    factor = apply("{x} * {y} / {z}", None, b, *scales)
    return saturate(b, apply("f32({x}) * {y}", "f32", b, total, factor), zero, zero.type)


@operator("QLinearMatMul")
def qlinear_matmul(b: Builder, *inputs: Tensor) -> Tensor:
    x, x_scale, x_zero, y, y_scale, y_zero, scale, zero = inputs
    total = matmul_integer(b, x, y, x_zero, y_zero)
    axes = ((x_scale, -2), (y_scale, -1), (scale, -2))
    scales = [spread(b, parameter, total, axis) for parameter, axis in axes]
    return requantize(b, total, scales, spread(b, zero, total, -2))


@operator("QLinearConv", also=["group", *GEOMETRY])
def qlinear_conv(b: Builder, *inputs: Tensor, **geometry: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    total = conv_integer(b, x, w, x_zero, w_zero, *bias, **geometry)
    scales = [spread(b, parameter, total, 1) for parameter in (x_scale, w_scale, scale)]
    return requantize(b, total, scales, spread(b, zero, total, 1))
