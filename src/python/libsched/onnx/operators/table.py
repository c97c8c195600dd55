"""The table of operators.

A formula takes the builder, then the node's inputs in order, with None for one that is left out,
and then its attributes by name, with the standard's defaults filled in. An attribute that is not
among its parameters is refused. It returns a tensor or a list of them, which the importer casts to
the types that the standard gives the outputs.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from ..errors import UnsupportedError
from ..tensor import Tensor

Formula = Callable[..., Tensor | list[Tensor]]
F = TypeVar("F", bound=Formula)
T = TypeVar("T")


@dataclass(frozen=True)
class Operator:
    formula: Formula
    attributes: Collection[str]
    computes: bool  # If so, it gets its 16-bit floats as f32, and so rounds only once.


OPERATORS: dict[str, Operator] = {}


def operator(*names: str, computes: bool = True, also: Collection[str] = ()) -> Callable[[F], F]:
    """Registers a formula. `also` has the attributes that it takes by `**`."""

    def register(formula: F) -> F:
        attributes = {*inspect.signature(formula).parameters, *also}
        for name in names:
            OPERATORS[name] = Operator(formula, attributes, computes)
        return formula

    return register


def choose(attribute: str, value: str, choices: Mapping[str, T]) -> T:
    if value not in choices:
        raise UnsupportedError(f"the value {value!r} of {attribute!r} is not supported")
    return choices[value]
