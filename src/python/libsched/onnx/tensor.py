"""A tensor of the model, as a Func of the algorithm."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .element_types import Array, literal, to_numpy
from .errors import ModelError, UnsupportedError
from .sizes import Integer, Symbolic, Variable, equal

Shape: TypeAlias = Sequence[Integer]
Index: TypeAlias = Sequence[Integer]

SMALL = 64  # The importer computes with tensors of up to this many elements.
DEPENDS_ON_DATA = "a shape or a branch that depends on data is not supported"


@dataclass(frozen=True)
class Quantized:
    """The inputs of a DequantizeLinear of bytes."""

    integers: Tensor
    scale: Tensor
    zero: Tensor | None
    axis: int


@dataclass(eq=False)
class Tensor:
    name: str
    type: str
    shape: list[Integer]
    # Its elements, if they are known at import. An array of objects holds some that are Symbolic.
    value: Array | None = None
    # Works out the elements, for a shape that depends on them.
    evaluate: Callable[[], Array] | None = None
    quantized: Quantized | None = None  # what it was made from

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_small(self) -> bool:
        return is_small(self.shape)

    def __call__(self, *index: Integer | str) -> str:
        """The text that reads one element."""
        if len(index) != self.rank:
            raise ModelError(f"an input has {self.rank} dimensions, where {len(index)} are needed")
        if self.value is not None and self.value.size == 1:
            return element_text(self.value.item(), self.type)
        return f"{self.name}({', '.join(map(str, index))})"

    def broadcast(self, index: Index) -> str:
        """Reads it by NumPy's rule, at the variables of a tensor that is at least as large."""
        return self(*broadcast_index(self.shape, index))

    def axis(self, axis: int) -> int:
        return normalize_axis(axis, self.rank)

    def numbers(self) -> Array:
        """Its elements. This fixes the sizes and the small inputs that they depend on."""
        if self.value is not None and self.value.dtype == object:
            elements = [int(element) for element in self.value.flat]
            return np.array(elements, to_numpy(self.type)).reshape(self.value.shape)
        if self.value is not None:
            return self.value
        if self.evaluate is None:
            raise UnsupportedError(DEPENDS_ON_DATA)
        return self.evaluate()


def is_small(shape: Shape) -> bool:
    count = 1
    for extent in shape:
        if isinstance(extent, Symbolic):
            return False
        count *= extent
    return count <= SMALL


def require_small(shape: Shape) -> None:
    if not is_small([int(extent) for extent in shape]):
        raise UnsupportedError(DEPENDS_ON_DATA)


def element_text(element: Any, type: str) -> str:
    return f"{type}({element})" if isinstance(element, Symbolic) else literal(element, type)


def integers(source: Tensor | Sequence[int] | int) -> list[Integer]:
    """The elements of an input, or of the attribute that it was in an older opset."""
    if isinstance(source, Tensor):
        elements = source.numbers() if source.value is None else source.value
    else:
        elements = np.asarray(source)
    return [e if isinstance(e, Symbolic) else int(e) for e in elements.flat]


def constants(source: Tensor | Sequence[int] | int) -> list[int]:
    return [int(element) for element in integers(source)]


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"there is no axis {axis} among {rank}")
    return axis % rank


def replace(items: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    """A shape or an index, with any number of items in the place of one."""
    return [*items[:axis], *new, *items[axis + 1 :]]


def require_equal(a: Shape, b: Shape, what: str) -> None:
    if len(a) != len(b) or not all(map(equal, a, b)):
        raise ModelError(f"{what} differ: {list(a)} and {list(b)}")


def broadcast_shapes(*shapes: Shape) -> list[Integer]:
    result: list[Integer] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent == 1 or equal(extent, result[axis]):
                if extent != 1 and isinstance(extent, int):
                    result[axis] = extent
            elif equal(result[axis], 1):
                result[axis] = extent
            elif not equal(extent, 1):
                raise ModelError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
    return result


def broadcast_index(shape: Shape, index: Index) -> list[Integer]:
    if len(shape) > len(index):
        raise ModelError(f"the shape {list(shape)} does not broadcast to rank {len(index)}")
    result: list[Integer] = []
    for extent, position in zip(shape, index[len(index) - len(shape) :], strict=True):
        if not isinstance(position, Variable):
            result.append(0 if extent == 1 else position)
        elif extent == position.extent or (extent != 1 and equal(extent, position.extent)):
            result.append(position)
        elif equal(extent, 1):
            result.append(0)
        else:
            raise ModelError(f"an extent of {extent} does not broadcast to {position.extent}")
    return result
