"""Writes an algorithm's text, a Func at a time.

A formula is a Python function from indices to the text of a value:

    b.define([M, N], "f32", lambda i: f"2 * {x(i[1], i[0])}")      y(i0, i1) = 2 * x(i1, i0)
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .element_types import HALVES, Array, from_numpy, literal, to_numpy
from .errors import ModelError
from .names import Names
from .sizes import Assumptions, Integer, Symbolic, Variable
from .tensor import Index, Shape, Tensor, element_text, is_small

NAME = re.compile(r"\b[A-Za-z_]\w*")


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def ranges(variables: Index) -> str:
    """The `for` of a reduction or an update, or nothing if it has no variables."""
    loops = [f"{k} in 0..{k.extent}" for k in variables if isinstance(k, Variable)]
    return f" for {listed(loops)}" if loops else ""


class Builder:
    def __init__(self) -> None:
        self.names = Names()
        self.assumptions = Assumptions()
        self.weights: dict[str, Array] = {}
        self.stem = ""  # Funcs are named after it: the output of the node being imported
        self.opset = 0  # of that node
        self.output_count = 0  # of that node
        self._statements: list[tuple[str, str]] = []  # each with the name that it defines

    def state(self, tensor: Tensor, statement: str) -> None:
        """Adds a statement that declares, defines or updates the tensor."""
        self._statements.append((tensor.name, statement))

    def new(self, shape: Shape, type: str, role: str = "") -> Tensor:
        """A tensor that has no statement yet. `role` names a step towards a node's result."""
        if any(isinstance(extent, int) and extent < 0 for extent in shape):
            raise ModelError(f"a result would have the shape {list(shape)}")
        return Tensor(self.names.fresh(f"{self.stem}_{role}"), type, list(shape))

    def variables(self, shape: Shape, letter: str = "i") -> list[Integer]:
        return [Variable(f"{letter}{axis}", n, self.assumptions) for axis, n in enumerate(shape)]

    def reduction_variables(self, extents: Shape) -> list[Integer]:
        """As `variables`, but a range of one value is just 0."""
        variables = self.variables(extents, "k")
        return [0 if extent == 1 else k for k, extent in zip(variables, extents, strict=True)]

    def define(
        self, shape: Shape, type: str, formula: Callable[[Index], str], role: str = ""
    ) -> Tensor:
        result, i = self.new(shape, type, role), self.variables(shape)
        self.state(result, f"{result.name}({listed(i)}) = {formula(i)}")
        return result

    def reduce(
        self,
        reduction: str,
        shape: Shape,
        type: str,
        extents: Shape,
        term: Callable[[Index, Index], str],
        role: str = "",
        where: Callable[[Index, Index], str] | None = None,
    ) -> Tensor:
        """f(i) = reduction(term(i, k) for k in extents if where(i, k))."""
        k = self.reduction_variables(extents)

        def formula(i: Index) -> str:
            condition = where(i, k) if where else ""
            if condition:
                return f"{reduction}({term(i, k)}{ranges(k) or ' for k0 in 0..1'} if {condition})"
            return f"{reduction}({term(i, k)}{ranges(k)})" if ranges(k) else term(i, k)

        return self.define(shape, type, formula, role)

    def recurrence(
        self,
        shape: Shape,
        type: str,
        start: Callable[[Index], str],
        role: str,
        reverse: bool = False,
    ) -> Tensor:
        """Declares one that runs along its first axis. `state` then adds its definition."""
        result, i = self.new(shape, type, role), self.variables(shape)
        loops = [f"{variable} in 0..{extent}" for variable, extent in zip(i, shape, strict=True)]
        if reverse:
            loops[0] = f"{i[0]} in reversed(0..{shape[0]})"
        self.state(result, f"recurrence {result.name}({listed(loops)}): {type} else {start(i)}")
        return result

    def constant(self, array: Array, type: str | None = None) -> Tensor:
        """An array of objects, which needs `type`, holds ints and sizes."""
        type = type or from_numpy(array.dtype)
        if array.dtype == object and not any(isinstance(e, Symbolic) for e in array.flat):
            array = array.astype(to_numpy(type))
        if array.dtype == object or array.size <= 1:
            result = self.define(array.shape, type, lambda i: choose_element(array, type, i))
        else:
            result = self.new(array.shape, type)
            self.state(result, f"const input {result.name}: {type}[{listed(array.shape)}]")
            self.weights[result.name] = array
        result.value = array
        return result

    def view(
        self, x: Tensor, shape: Shape, source: Callable[[Index], Index], role: str = ""
    ) -> Tensor:
        """A rearrangement of x, whose element i is that of x at source(i)."""
        if x.value is not None and is_small(shape):
            points = np.ndindex(*map(int, shape))
            sources: list[Any] = [tuple(source(point)) for point in points]
            if all(isinstance(position, int) for index in sources for position in index):
                elements = np.array([x.value[index] for index in sources], x.value.dtype)
                return self.constant(elements.reshape(tuple(map(int, shape))), x.type)
        if 0 in x.shape:
            return self.define(shape, x.type, lambda _: literal(0, x.type), role)
        return self.define(shape, x.type, lambda i: x(*source(i)), role)

    def cast(self, x: Tensor, type: str, role: str = "") -> Tensor:
        if x.type == type:
            return x
        result = self.define(x.shape, type, lambda i: f"{type}({x(*i)})", role)
        result.evaluate = lambda: x.numbers().astype(to_numpy(type))
        return result

    def widen(self, x: Tensor) -> Tensor:
        return self.cast(x, "f32", "wide") if x.type in HALVES else x

    def pad(self, x: Tensor, function: str, window: Sequence[object], value: str = "") -> Tensor:
        """Defines x everywhere, by one of the language's pad_ functions. The shape stays x's."""
        arguments = listed([x.name, *([value] if value else []), *window])
        return self.define(x.shape, x.type, lambda _: f"{function}({arguments})", "padded")

    def statements(self, roots: Sequence[Tensor]) -> list[tuple[str, str]]:
        """Those that the roots need, in order, each with the name that it defines."""
        uses: dict[str, set[str]] = {}
        for name, statement in self._statements:
            uses.setdefault(name, set()).update(NAME.findall(statement))
        needed = {root.name for root in roots}
        pending = list(needed)
        while pending:
            found = uses.get(pending.pop(), set()) - needed
            needed |= found
            pending += found
        return [(name, statement) for name, statement in self._statements if name in needed]


def choose_element(array: Array, type: str, index: Index) -> str:
    """The text that picks an element of a very small array."""
    points = list(np.ndindex(array.shape))
    text = element_text(array[points.pop()] if points else 0, type)
    for point in reversed(points):
        is_here = " && ".join(f"{i} == {p}" for i, p in zip(index, point, strict=True))
        text = f"select({is_here}, {element_text(array[point], type)}, {text})"
    return text
