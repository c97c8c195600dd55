"""Integer arithmetic on named dimensions and loop variables.

A `Symbolic` is a polynomial, so `N * 12 * 32` and `384 * N` are one value. It mixes with ints, and
a result that is a constant is an int again.

Sometimes the importer must know more, such as whether a slice of 512 positions is cut short by `N`.
It then takes the answer for the sizes at hand, and `Assumptions` records it. Each assumption
becomes a `require`, and sizes that break one get an import of their own.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

Sizes: TypeAlias = Mapping[str, int]
LARGEST_SIZE = 2**48  # No buffer that has elements is this long.


@dataclass(frozen=True, order=True)
class Atom:
    """A factor that arithmetic does not look into: a name, a quotient or a remainder."""

    text: str
    evaluate: Callable[[Sizes], int] = field(compare=False)
    is_nonnegative: bool = field(compare=False, default=True)


Terms: TypeAlias = dict[tuple[Atom, ...], int]  # each product of atoms, with its coefficient


class Assumptions:
    """The named dimensions of one import: their values at hand, and what was assumed of them."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.conditions: dict[str, Callable[[Sizes], bool]] = {}

    def size(self, name: str, value: int) -> Symbolic:
        self.sizes[name] = value
        return Symbolic({(Atom(name, operator.itemgetter(name)),): 1}, self)

    def decide(self, a: Integer, relation: str, b: Integer) -> bool:
        """Whether `a < b` or `a == b` now. From here on, that answer is assumed."""
        test, opposite = {"<": (operator.lt, ">="), "==": (operator.eq, "!=")}[relation]

        def ask(sizes: Sizes) -> bool:
            return bool(test(evaluate(a, sizes), evaluate(b, sizes)))

        answer = ask(self.sizes)
        text = f"{a} {relation if answer else opposite} {b}"
        self.conditions[text] = lambda sizes: ask(sizes) == answer
        return answer

    def hold_for(self, sizes: Sizes) -> bool:
        return all(condition(sizes) for condition in self.conditions.values())


class Symbolic:
    """`==` compares the form, and assumes nothing. `<`, `int()` and `equal` may assume."""

    def __init__(self, terms: Terms, assumptions: Assumptions) -> None:
        self.terms = terms
        self.assumptions = assumptions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __str__(self) -> str:
        text = ""
        for atoms in sorted(self.terms, key=lambda atoms: (self.terms[atoms] < 0, not atoms)):
            coefficient = self.terms[atoms]
            factors = [str(abs(coefficient))] if abs(coefficient) != 1 or not atoms else []
            factors += [atom.text for atom in atoms]
            text += f" {'-' if coefficient < 0 else '+'} {' * '.join(factors)}"
        return text[3:] if text[1] == "+" else "-" + text[3:]

    __repr__ = __str__

    def _with(self, terms: Terms) -> Integer:
        terms = {atoms: coefficient for atoms, coefficient in terms.items() if coefficient}
        return Symbolic(terms, self.assumptions) if any(terms) else terms.get((), 0)

    def __add__(self, other: Integer) -> Integer:
        terms = dict(self.terms)
        for atoms, coefficient in terms_of(other).items():
            terms[atoms] = terms.get(atoms, 0) + coefficient
        return self._with(terms)

    def __mul__(self, other: Integer) -> Integer:
        terms: Terms = {}
        for mine, a in self.terms.items():
            for theirs, b in terms_of(other).items():
                atoms = tuple(sorted(mine + theirs))
                terms[atoms] = terms.get(atoms, 0) + a * b
        return self._with(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Integer:
        return self * -1

    def __sub__(self, other: Integer) -> Integer:
        return self + -other

    def __rsub__(self, other: Integer) -> Integer:
        return -self + other

    def _divide(self, dividend: Integer, divisor: Integer) -> tuple[Integer, Integer]:
        """The quotient and remainder for a positive divisor. (6 * N + M) / 3 is 2 * N + M / 3."""
        whole, rest = (self._with(terms) for terms in split_multiples(dividend, divisor))
        if rest == 0:
            return whole, 0

        def atom(symbol: str, part: int, is_nonnegative: bool) -> Integer:
            def compute(sizes: Sizes) -> int:
                by = evaluate(divisor, sizes)
                return divmod(evaluate(rest, sizes), by)[part] if by else 0

            text = f"({bracket(rest)} {symbol} {bracket(divisor)})"
            return self._with({(Atom(text, compute, is_nonnegative),): 1})

        if isinstance(rest, int) and isinstance(divisor, int):
            return whole + rest // divisor, rest % divisor
        return whole + atom("/", 0, is_nonnegative(rest)), atom("%", 1, True)

    def __floordiv__(self, other: Integer) -> Integer:
        return self._divide(self, other)[0]

    def __rfloordiv__(self, other: Integer) -> Integer:
        return self._divide(other, self)[0]

    def __mod__(self, other: Integer) -> Integer:
        return self._divide(self, other)[1]

    def __rmod__(self, other: Integer) -> Integer:
        return self._divide(other, self)[1]

    def _less(self, a: Integer, b: Integer) -> bool:
        if is_nonnegative(a - b) or is_nonnegative(b - a - 1):
            return not is_nonnegative(a - b)
        # Exporters write "to the end" and "back to the start" as huge constants.
        if abs(terms_of(b - a).get((), 0)) > LARGEST_SIZE:
            return evaluate(b - a, self.assumptions.sizes) > 0
        return self.assumptions.decide(a, "<", b)

    def __lt__(self, other: Integer) -> bool:
        return self._less(self, other)

    def __gt__(self, other: Integer) -> bool:
        return self._less(other, self)

    def __le__(self, other: Integer) -> bool:
        return not self > other

    def __ge__(self, other: Integer) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return not equal(self, 0)

    def __int__(self) -> int:
        value = evaluate(self, self.assumptions.sizes)
        self.assumptions.decide(self, "==", value)
        return value


Integer: TypeAlias = int | Symbolic


class Variable(Symbolic):
    """A loop variable, which runs from 0 to `extent - 1`."""

    def __init__(self, name: str, extent: Integer, assumptions: Assumptions) -> None:
        super().__init__({(Atom(name, operator.itemgetter(name)),): 1}, assumptions)
        self.extent = extent


def terms_of(value: Integer) -> Terms:
    return value.terms if isinstance(value, Symbolic) else {(): int(value)}


def split_multiples(dividend: Integer, divisor: Integer) -> tuple[Terms, Terms]:
    """The terms that the divisor plainly divides, divided by it, and the other terms."""
    if dividend == divisor:
        return {(): 1}, {}
    if len(terms_of(divisor)) > 1:
        return {}, terms_of(dividend)
    [(factors, scale)] = terms_of(divisor).items()
    quotient: Terms = {}
    rest: Terms = {}
    for atoms, coefficient in terms_of(dividend).items():
        if coefficient % scale == 0 and all(atoms.count(f) >= factors.count(f) for f in factors):
            others = list(atoms)
            for factor in factors:
                others.remove(factor)
            quotient[tuple(others)] = coefficient // scale
        else:
            rest[atoms] = coefficient
    return quotient, rest


def evaluate(value: Integer, sizes: Sizes) -> int:
    return sum(
        coefficient * math.prod(atom.evaluate(sizes) for atom in atoms)
        for atoms, coefficient in terms_of(value).items()
    )


def is_nonnegative(value: Integer) -> bool:
    """True only if it is so for all sizes."""
    return all(
        coefficient >= 0 and all(atom.is_nonnegative for atom in atoms)
        for atoms, coefficient in terms_of(value).items()
    )


def equal(a: Integer, b: Integer) -> bool:
    difference = a - b
    if not isinstance(difference, Symbolic):
        return difference == 0
    if is_nonnegative(difference - 1) or is_nonnegative(-difference - 1):
        return False
    return difference.assumptions.decide(a, "==", b)


def bracket(value: Integer) -> str:
    """Its text, as an operand of any operator."""
    text = str(value)
    is_atom = [(len(atoms), factor) for atoms, factor in terms_of(value).items()] == [(1, 1)]
    return text if is_atom or text.isdigit() else f"({text})"


def ceil_divide(a: Integer, b: Integer) -> Integer:
    return (a + b - 1) // b
