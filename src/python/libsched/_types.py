"""The exception, and the plain records that the package takes and returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Error(Exception):
    """A refusal. Its text names the cause, and shows the line with a caret if there is one.

    `kind` is "algorithm", "schedule", "options", "call", "file", "memory" or "internal". Lines and
    columns count from 1, and 0 means unknown.
    """

    __module__ = "libsched"

    def __init__(
        self,
        message: str,
        kind: str = "call",
        file: str | None = None,
        line: int = 0,
        column: int = 0,
    ) -> None:
        super().__init__(message)
        self.kind, self.file, self.line, self.column = kind, file, line, column


class Argument(NamedTuple):
    """One of a kernel's buffers or parameters. Member k of a tuple output f is named "f.k"."""

    name: str
    role: str  # "input", "output", "state" or "param"
    type: str  # such as "f32"
    rank: int
    is_const: bool


@dataclass(frozen=True)
class Window:
    """An array whose first element has the coordinates `origin`."""

    array: Any
    origin: tuple[int, ...]


class Event(NamedTuple):
    """What `print`, or the directive `trace`, reports."""

    kind: str  # "print", "store" or "load"
    func: str
    coordinates: tuple[int, ...]
    value: float
    text: str  # of the expression that is printed
    member: int  # of a tuple
    lane: int  # 0 starts a vector, or is a scalar


class Progress(NamedTuple):
    """A step of tuning. The times are those of one run, and 0 until they are known."""

    event: str  # "waiting", "started", "tried", "improved", "notice" or "finished"
    message: str | None
    seconds: float  # since the search began
    start_ms: float
    best_ms: float
    trials: int


class FuncProfile(NamedTuple):
    name: str
    seconds: float  # of the mean run
    share: float  # of the same, from 0 to 1
    threads: float  # that were working, on average
    peak_bytes: int
    allocations: int


class ProfileWarning(NamedTuple):
    kind: str
    func: str
    message: str


@dataclass(frozen=True)
class Profile:
    """Where a kernel's time goes. It prints as a table."""

    runs: int
    seconds: float  # of the mean run
    waiting_seconds: float  # of those, when no thread was in any Func
    funcs: tuple[FuncProfile, ...]
    warnings: tuple[ProfileWarning, ...]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        """Notebooks show the table too."""
        printer.text(self.text)
