"""RNN, GRU and LSTM. Each state of each direction is a recurrence over (step, batch, unit)."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..builder import Builder
from ..element_types import literal
from ..tensor import Index, Tensor, require_equal
from .elementwise import FORMULAS
from .layout import concat, transpose, unsqueeze
from .table import choose, operator

DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
ACTIVATIONS = {name: FORMULAS[name] for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")}


@dataclass
class Direction:
    """One pass over the sequence. Its formulas are of the indices (step, batch, unit)."""

    b: Builder
    number: int
    is_reversed: bool
    x: Tensor  # [step, batch, feature]
    w: Tensor  # [direction, gate and unit, feature]
    r: Tensor  # [direction, gate and unit, unit]
    bias: Tensor | None  # [direction, w's biases and then r's]
    lengths: Tensor | None
    activations: Sequence[str]
    clip: float | None

    def __post_init__(self) -> None:
        self.units = self.r.shape[2]
        self.shape = [*self.x.shape[:2], self.units]

    def define(self, role: str, formula: Callable[[Index], str]) -> Tensor:
        return self.b.define(self.shape, self.x.type, formula, role)

    def declare(self, role: str, initial: Tensor | None) -> Tensor:
        def start(i: Index) -> str:
            return initial(self.number, *i[1:]) if initial else literal(0, self.x.type)

        return self.b.recurrence(self.shape, self.x.type, start, role, self.is_reversed)

    def previous(self, state: Tensor, i: Index) -> str:
        return state(i[0] + (1 if self.is_reversed else -1), *i[1:])

    def while_running(self, i: Index, value: str, otherwise: str) -> str:
        if self.lengths is None:
            return value
        return f"select({i[0]} < {self.lengths(i[1])}, {value}, {otherwise})"

    def advance(self, state: Tensor, formula: Callable[[Index], str]) -> None:
        i = self.b.variables(self.shape)
        value = self.while_running(i, formula(i), self.previous(state, i))
        self.b.state(state, f"{state(*i)} = {value}")

    def project(
        self, weights: Tensor, vector: Callable[[Index], str], role: str
    ) -> Callable[[int, Index], str]:
        """A product by w or r, with its bias. The result is read by gate and index."""
        rows = weights.shape[1]
        product = self.b.reduce(
            "sum",
            [*self.shape[:2], rows],
            self.x.type,
            weights.shape[2:],
            lambda i, k: f"{vector([*i[:2], *k])} * {weights(self.number, i[2], *k)}",
            role,
        )

        def read(gate: int, i: Index) -> str:
            row = gate * self.units + i[2]
            first_bias = 0 if role == "input" else rows
            bias = f" + {self.bias(self.number, first_bias + row)}" if self.bias else ""
            return product(*i[:2], row) + bias

        return read

    def gates(self, h: Tensor) -> Callable[[int, Index], str]:
        """Each gate's sum over the input and the previous state."""
        from_input = self.project(self.w, lambda i: self.x(*i), "input")
        from_state = self.project(self.r, lambda i: self.previous(h, i), "recurrent")
        return lambda gate, i: f"{from_input(gate, i)} + {from_state(gate, i)}"

    def activate(self, which: int, value: str, is_clipped: bool = True) -> str:
        if is_clipped and self.clip is not None:
            value = f"clamp({value}, {-self.clip}, {self.clip})"
        formula = choose("activations", self.activations[which], ACTIVATIONS)
        return f"({formula.format(x=f'({value})')})"


def rnn(d: Direction, initial: Tensor | None = None) -> list[Tensor]:
    h = d.declare("h", initial)
    gate = d.gates(h)
    d.advance(h, lambda i: d.activate(0, gate(0, i)))
    return [h]


def gru(
    d: Direction, initial: Tensor | None = None, *, linear_before_reset: int = 0
) -> list[Tensor]:
    h = d.declare("h", initial)
    from_input = d.project(d.w, lambda i: d.x(*i), "input")
    from_state = d.project(d.r, lambda i: d.previous(h, i), "recurrent")
    update = d.define("update", lambda i: d.activate(0, f"{from_input(0, i)} + {from_state(0, i)}"))
    reset = d.define("reset", lambda i: d.activate(0, f"{from_input(1, i)} + {from_state(1, i)}"))
    from_reset = d.project(d.r, lambda i: f"{reset(*i)} * {d.previous(h, i)}", "after_reset")

    def formula(i: Index) -> str:
        kept = f"{reset(*i)} * ({from_state(2, i)})" if linear_before_reset else from_reset(2, i)
        candidate = d.activate(1, f"{from_input(2, i)} + {kept}")
        return f"(1 - {update(*i)}) * {candidate} + {update(*i)} * {d.previous(h, i)}"

    d.advance(h, formula)
    return [h]


def lstm(
    d: Direction,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
) -> list[Tensor]:
    h, c = d.declare("h", initial_h), d.declare("c", initial_c)
    total = d.gates(h)
    enter, leave, forget, candidate = range(4)

    def gate(which: int, i: Index, cell: str) -> str:
        peep = f" + {peepholes(d.number, which * d.units + i[2])} * {cell}" if peepholes else ""
        return d.activate(0, total(which, i) + peep)

    def next_cell(i: Index) -> str:
        old, new = d.previous(c, i), d.activate(1, total(candidate, i))
        return f"{gate(forget, i, old)} * {old} + {gate(enter, i, old)} * {new}"

    d.advance(c, next_cell)
    d.advance(h, lambda i: f"{gate(leave, i, c(*i))} * {d.activate(2, c(*i), is_clipped=False)}")
    return [h, c]


def run_cell(
    cell: Callable[..., list[Tensor]],
    gate_count: int,
    usual_activations: list[str],
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    *extra: Tensor | None,
    direction: str,
    activations: Sequence[str] = (),
    clip: float | None = None,
    hidden_size: int = 0,
    layout: int = 0,
    **options: Any,
) -> list[Tensor]:
    """Returns every step's h, and then the last value of each state."""
    reversals, per_direction = choose("direction", direction, DIRECTIONS), len(usual_activations)
    activations = activations or usual_activations * 2
    if layout:  # The batch comes first, in the input and the initial states.
        x = transpose(b, x, perm=[1, 0, 2])
        extra = tuple(transpose(b, t, perm=[1, 0, 2]) if t and t.rank == 3 else t for t in extra)
    outer = [len(reversals), gate_count * r.shape[2]]
    require_equal([*w.shape, *r.shape[:2]], [*outer, x.shape[2], *outer], "the weights' extents")

    def results(number: int, is_reversed: bool) -> list[Tensor]:
        mine = activations[number * per_direction :]
        d = Direction(b, number, is_reversed, x, w, r, bias, lengths, mine, clip)
        states, zero = cell(d, *extra, **options), literal(0, x.type)
        steps = d.define("steps", lambda i: d.while_running(i, states[0](*i), zero))
        last, shape = 0 if is_reversed else x.shape[0] - 1, [1, *d.shape[1:]]
        finals = [b.view(state, shape, lambda i: [last, *i[1:]], "last") for state in states]
        return [unsqueeze(b, steps, [1]), *finals]

    steps, *finals = zip(*(results(*pair) for pair in enumerate(reversals)), strict=True)
    joined = [concat(b, *steps, axis=1), *(concat(b, *parts, axis=0) for parts in finals)]
    if layout:
        return [transpose(b, t, perm=[2, 0, 1, 3] if t.rank == 4 else [1, 0, 2]) for t in joined]
    return joined


operator("RNN")(functools.partial(run_cell, rnn, 1, ["Tanh"]))
operator("GRU", also=["linear_before_reset"])(
    functools.partial(run_cell, gru, 3, ["Sigmoid", "Tanh"])
)
operator("LSTM")(functools.partial(run_cell, lstm, 4, ["Sigmoid", "Tanh", "Tanh"]))
