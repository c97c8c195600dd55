"""Products whose operands both come from DequantizeLinear. They are summed as integers, and scaled
afterwards, which differs from what the nodes say only in rounding less."""

import math
from typing import Any

from ..builder import Builder
from ..tensor import Quantized, Shape, Tensor
from .elementwise import apply
from .quantized import conv_integer, matmul_integer, spread
from .windows import add_bias

MOST_TERMS = 2**31 // (255 * 255)  # that cannot overflow a sum


def quantized(x: Tensor | None, axis: int | None = None) -> Quantized | None:
    """What it came from, if that has one scale, or one for each slice along the axis."""
    source = x.quantized if x else None
    if source is None or math.prod(source.scale.shape) == 1:
        return source
    return source if axis is not None and source.axis == source.integers.axis(axis) else None


def is_short(extents: Shape) -> bool:
    terms = math.prod(extents)
    return isinstance(terms, int) and terms <= MOST_TERMS


def scaled(b: Builder, total: Tensor, x: Quantized, w: Quantized, axis: int) -> Tensor:
    scales = spread(b, x.scale, total, axis), spread(b, w.scale, total, axis)
    return apply("f32({x}) * {y}", "f32", b, total, apply("{x} * {y}", "f32", b, *scales))


def conv(
    b: Builder, x: Tensor, w: Tensor, bias: Tensor | None = None, **rest: Any
) -> Tensor | None:
    left, right = quantized(x), quantized(w, 0)
    if not (left and right and is_short(w.shape[1:])):
        return None
    total = conv_integer(b, left.integers, right.integers, left.zero, right.zero, **rest)
    return add_bias(b, scaled(b, total, left, right, 1), bias)


def matmul(b: Builder, x: Tensor, y: Tensor) -> Tensor | None:
    left, right = quantized(x), quantized(y, -1) if y.rank > 1 else None
    if not (left and right and is_short(x.shape[-1:])):
        return None
    total = matmul_integer(b, left.integers, right.integers, left.zero, right.zero)
    return scaled(b, total, left, right, -1)


def gemm(
    b: Builder, x: Tensor, y: Tensor, bias: Tensor | None = None, **rest: Any
) -> Tensor | None:
    left, right = quantized(x), quantized(y, 0 if rest["transB"] else 1)
    is_plain = (rest["transA"], rest["alpha"], rest["beta"]) == (0, 1, 1)
    if not (left and right and is_plain and y.rank == 2 and is_short(x.shape[-1:])):
        return None
    w = right.integers
    if rest["transB"]:
        w = b.view(w, w.shape[::-1], lambda i: i[::-1], "transposed")
    result = scaled(b, matmul_integer(b, left.integers, w, left.zero, right.zero), left, right, -1)
    if bias is None:
        return result
    return b.define(result.shape, "f32", lambda i: f"{result(*i)} + {bias.broadcast(i)}")


def integer_form(
    b: Builder, operator: str, inputs: list[Tensor | None], attributes: dict[str, Any]
) -> Tensor | None:
    """The node's result, or None if it is no such product."""
    forms: dict[str, Any] = {"Conv": conv, "MatMul": matmul, "Gemm": gemm}
    result: Tensor | None = forms[operator](b, *inputs, **attributes) if operator in forms else None
    return result
