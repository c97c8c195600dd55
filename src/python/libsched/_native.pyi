"""The package's C half, in src/python/*.c. It is private, and checks little."""

from collections.abc import Callable
from typing import Any, NewType

Options = NewType("Options", object)
Algorithm = NewType("Algorithm", object)
Schedule = NewType("Schedule", object)
Code = NewType("Code", object)  # a SchKernel
Call = NewType("Call", object)
Arguments = NewType("Arguments", object)  # numbers, and views that keep their arrays alive

VERSION: str

def new_options(
    target: str | None,
    settings: tuple[tuple[str, Any], ...],
    math: int,
    is_cached: bool,
    is_profiled: bool,
    /,
) -> Options: ...
def parse_algorithm(file: bytes, text: bytes, /) -> Algorithm: ...
def print_algorithm(algorithm: Algorithm, /) -> str: ...
def list_outputs(algorithm: Algorithm, /) -> list[str]: ...
def parse_schedule(algorithm: Algorithm, file: bytes, text: bytes, /) -> Schedule: ...
def print_schedule(schedule: Schedule, /) -> str: ...
def list_knobs(schedule: Schedule, /) -> list[tuple[str, tuple[int, ...]]]: ...
def auto_schedule(
    schedule: Schedule, options: Options, estimates: Options, threads: int, /
) -> Schedule:
    """Only the settings of `estimates` are used, here and in show_html."""

def compile(schedule: Schedule, options: Options, /) -> Code: ...
def list_arguments(code: Code, algorithm: Algorithm, /) -> list[tuple[str, str, str, int, bool]]:
    """The fields of each Argument."""

def list_functions(code: Code, /) -> list[str]: ...
def show(schedule: Schedule, options: Options, view: int, after: str | None, /) -> str: ...
def show_html(schedule: Schedule, options: Options, estimates: Options, /) -> str: ...
def compile_to_files(
    schedule: Schedule, options: Options, function: str, path: bytes, /
) -> None: ...
def read_arguments(
    code: Code,
    positions: dict[str, int],
    shapes_depend_on: bytes,
    adapt: Callable[[str, Any, bool], tuple[Any, bool, tuple[int, ...] | None]],
    given: dict[str, Any],
    /,
) -> tuple[Arguments, bytes, int]:
    """Also returns their layout, and the largest integer among them or else 1.

    Calls with equal layouts have outputs of equal shapes and classes. An unknown name raises
    KeyError.
    """

def list_buffers(
    arguments: Arguments, /
) -> list[tuple[str, str, int, tuple[int, ...], tuple[int, ...], bool, bool]]:
    """The fields of each Buffer."""

def new_call(code: Code, threads: int, tracer: Callable[..., None] | None, kept: object, /) -> Call:
    """The call holds a reference to `kept`."""

def set_stream(call: Call, handle: int, /) -> None:
    """Its runs go on that CUDA stream of device 0. Those on device buffers alone do not wait."""

def count_devices() -> int: ...
def bind_function(call: Call, name: str, address: int, user: int, /) -> None: ...
def bind(call: Call, origins: dict[str, tuple[int, ...]], /, *arguments: Arguments) -> None:
    """A buffer that is named in `origins` gets those minimums."""

def run(call: Call, origins: dict[str, tuple[int, ...]], /, *arguments: Arguments) -> float:
    """Binds and runs, and returns roughly how many seconds that took."""

def query_shape(call: Call, name: str, binds: bool, /) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The minimums and the extents. With `binds`, binds a buffer of that shape with no data."""

def query_footprint(call: Call, name: str, /) -> tuple[tuple[int, ...], tuple[int, ...]]: ...
def query_sizes(call: Call, /) -> list[tuple[str, int]]: ...
def take_profile(call: Call, /) -> tuple[int, float, float, list[Any], list[Any], str]: ...
def tune(
    schedule: Schedule,
    options: Options,
    calls: tuple[Call, ...],
    trials: int,
    seconds: float,
    threads: int,
    log: bytes,
    is_automatic: bool,
    is_cold: bool,
    progress: Callable[..., bool | None],
    /,
) -> str: ...
