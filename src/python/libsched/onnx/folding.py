"""Does the arithmetic on shapes at import, so that it leaves nothing in the algorithm.

The operands are small arrays of objects: ints, bools, and sizes, which stay symbolic. Operators
that only rearrange elements are not here, since `Builder.view` folds those.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .element_types import Array
from .sizes import Integer, Symbolic, equal
from .tensor import Tensor


def each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays, **_: np.frompyfunc(function, len(arrays), 1)(*arrays)


def divide(a: Integer, b: Integer) -> Integer:
    if b == 0:
        return 0
    if b < 0:
        return -divide(a, -b)
    return -(-a // b) if a < 0 else a // b


def modulo(a: Array, b: Array, fmod: int) -> Any:
    def remainder(x: Integer, y: Integer) -> Integer:
        if y == 0:
            return 0
        if fmod:
            return x - divide(x, y) * y
        return -(-x % -y) if y < 0 else x % y

    return each(remainder)(a, b)


def reduce_product(
    x: Array, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Any:
    chosen = () if axes is None else tuple(map(int, np.ravel(axes)))
    axis = chosen if chosen or noop_with_empty_axes else None
    return np.prod(x, axis, keepdims=bool(keepdims))


FOLDS: dict[str, Callable[..., Any]] = {
    "Abs": each(lambda a: -a if a < 0 else a),
    "Add": each(operator.add),
    "And": each(operator.and_),
    "Cast": each(lambda a: a),
    "CastLike": lambda x, _, **__: x,
    "Concat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "Div": each(divide),
    "Equal": each(equal),
    "Gather": lambda x, indices, axis: np.take(x, indices.astype(np.int64), axis),
    "Greater": each(operator.gt),
    "GreaterOrEqual": each(operator.ge),
    "Less": each(operator.lt),
    "LessOrEqual": each(operator.le),
    "Max": each(lambda *items: functools.reduce(max, items)),
    "Min": each(lambda *items: functools.reduce(min, items)),
    "Mod": modulo,
    "Mul": each(operator.mul),
    "Neg": each(operator.neg),
    "Not": each(operator.not_),
    "Or": each(operator.or_),
    "ReduceProd": reduce_product,
    "Sub": each(operator.sub),
    "Where": each(lambda condition, a, b: a if condition else b),
}
BITS = {"bool": 1, "i32": 32, "i64": 64}


def fold(
    name: str, inputs: Sequence[Tensor | None], attributes: dict[str, Any], type: str
) -> Array | None:
    """The result of a node, as an array of objects, or None if it needs a formula."""
    if name not in FOLDS or type not in BITS:
        return None
    operands = []
    for x in inputs:
        if x is None or x.value is None or x.type not in BITS or not x.is_small:
            return None
        operands.append(x.value.astype(object))

    def convert(element: Integer) -> Integer:
        if type == "bool":
            return bool(element)
        half = 1 << (BITS[type] - 1)
        if not isinstance(element, Symbolic):
            return (element + half) % (2 * half) - half
        return element if -half <= element < half else convert(int(element))

    result = FOLDS[name](*operands, **attributes)
    return np.asarray(each(convert)(result), object)
