"""Operators that make a tensor from attributes and shapes."""

import math

import numpy as np

from ..builder import Builder
from ..element_types import FLOATS, Array, from_numpy, from_onnx, literal
from ..errors import ModelError
from ..sizes import bracket, ceil_divide
from ..tensor import Tensor, integers, is_small
from .table import operator


@operator("Constant", computes=False)
def constant(
    b: Builder,
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Tensor:
    if value is not None:
        return b.constant(value)
    if value_int is not None or value_ints is not None:
        return b.constant(np.array(value_ints if value_int is None else value_int, np.int64))
    return b.constant(np.array(value_floats if value_float is None else value_float, np.float32))


@operator("ConstantOfShape", computes=False)
def constant_of_shape(b: Builder, shape: Tensor, *, value: Array | None = None) -> Tensor:
    element = np.zeros((), np.float32) if value is None else value.reshape(())
    extents = integers(shape)
    if from_numpy(element.dtype) in FLOATS:  # A formula shows the compiler that all are equal.
        type = from_numpy(element.dtype)
        return b.define(extents, type, lambda _: literal(element, type))
    return b.view(b.constant(element), extents, lambda _: [])


@operator("Shape", computes=False)
def shape(b: Builder, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.constant(np.array(x.shape[start:end], object), "i64")


@operator("Size", computes=False)
def size(b: Builder, x: Tensor) -> Tensor:
    return b.constant(np.array(math.prod(x.shape), object), "i64")


@operator("Range")
def range_(b: Builder, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    type = start.type
    if delta.numbers().item() == 0:
        raise ModelError("the step is 0")
    if type in FLOATS:
        count = max(0, math.ceil((limit.numbers() - start.numbers()) / delta.numbers()))
        return b.define([count], type, lambda i: f"{start()} + {type}({i[0]}) * {delta()}")
    [first], [end], step = integers(start), integers(limit), int(delta.numbers())
    length = ceil_divide(max(end - first if step > 0 else first - end, 0), abs(step))
    if is_small([length]):
        return b.constant(np.array([first + k * step for k in range(int(length))], object), type)
    return b.define([length], type, lambda i: f"{type}({first + i[0] * step})")


@operator("EyeLike", computes=False)
def eye_like(b: Builder, x: Tensor, *, k: int, dtype: int = 0) -> Tensor:
    type = from_onnx(dtype) if dtype else x.type
    return b.define(x.shape, type, lambda i: f"{type}({i[1] - i[0]} == {bracket(k)})")
