"""What a pipeline takes, and the shapes that follow from a call's arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _native
from ._arrays import TYPE_NAMES, Buffer, adapt, numpy_allocator
from ._types import Argument, Error

Origins = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Geometry:
    """All that the layout of a call's arguments decides."""

    origins: Origins  # of the buffers that have to be moved to their declared windows
    missing: dict[Argument, tuple[int, ...]]  # the shapes of the outputs that were not given
    sizes: dict[str, int]
    call: _native.Call  # with all of it bound, and NULL data for the missing outputs


def buffers_in(arguments: _native.Arguments) -> list[Buffer]:
    return [Buffer(*fields) for fields in _native.list_buffers(arguments)]


class Signature:
    """`code` is any kernel of the algorithm whose parameters have no defaults. It is never run."""

    def __init__(
        self, code: _native.Code, algorithm: _native.Algorithm, settings: Mapping[str, float]
    ) -> None:
        self._code = code
        self.arguments = tuple(Argument(*row) for row in _native.list_arguments(code, algorithm))
        self.by_name = {argument.name: argument for argument in self.arguments}
        declared_order = {name: i for i, name in enumerate(_native.list_outputs(algorithm))}
        self.outputs = sorted(
            (a.name for a in self.arguments if a.role == "output"),
            key=lambda name: declared_order[name.partition(".")[0]],
        )
        self.params = [a.name for a in self.arguments if a.role == "param"]
        self.integer_params = [name for name in self.params if self.by_name[name].type[0] in "iu"]
        self.const_inputs = frozenset(a.name for a in self.arguments if a.is_const)
        self.defaults = {name: settings[name] for name in self.params if name in settings}
        self.functions = _native.list_functions(code)
        self.tuples: dict[str, list[str]] = {}  # the members of each tuple output
        for name in self.outputs:
            if "." in name:
                self.tuples.setdefault(name.partition(".")[0], []).append(name)

        positions = {name: position for position, name in enumerate(self.by_name)}
        reader = partial(_native.read_arguments, code, positions)
        self.read = partial(reader, bytes(len(positions)), adapt)
        shaping = bytes(a.role == "param" and self._may_shape(a.name) for a in self.arguments)
        self.read = partial(reader, shaping, adapt)

    def _may_shape(self, param: str) -> bool:
        """Whether some buffer's shape cannot be told without the parameter."""
        buffers = [a for a in self.arguments if a.role != "param"]
        others = {a.name: numpy_allocator((0,) * a.rank, a.type)() for a in buffers}
        others |= {name: 0 for name in self.params if name != param}
        call = _native.new_call(self._code, 0, None, None)
        _native.bind(call, {}, self.read(others)[0])
        try:
            for buffer in buffers:
                _native.query_shape(call, buffer.name, False)
        except Error:
            return True
        return False

    def unknown(self, name: object) -> Error:
        return Error(
            f"the kernel has no argument named {name!r}\n"
            f"  help: its arguments are: {', '.join(self.by_name)}"
        )

    def spread_tuples(self, given: dict[str, Any]) -> None:
        """Turns f=(a, b) into the arguments f.0 and f.1."""
        for name in self.tuples.keys() & given.keys():
            members, arrays = self.tuples[name], given.pop(name)
            if not isinstance(arrays, tuple | list) or len(arrays) != len(members):
                raise Error(f"'{name}' is a tuple, so it needs a tuple of {len(members)} arrays")
            given.update(zip(members, arrays, strict=True))

    def check_types(self, buffers: list[Buffer]) -> None:
        for buffer in buffers:
            declared = self.by_name[buffer.name].type
            if buffer.type != declared:
                raise Error(
                    f"'{buffer.name}' is {declared}, but its array is {buffer.type}\n"
                    f"  help: convert it to {TYPE_NAMES[declared]}"
                )

    def _check_complete(self, names: set[str]) -> None:
        missing = [a.name for a in self.arguments if a.name not in names and a.role != "output"]
        if missing:
            raise Error(f"the call has no value for {', '.join(map(repr, missing))}")

    def measure(self, names: set[str], *sets: _native.Arguments) -> Geometry:
        """Refuses arguments whose types or shapes a run would refuse."""
        self._check_complete(names)
        buffers = [buffer for arguments in sets for buffer in buffers_in(arguments)]
        self.check_types(buffers)
        call = _native.new_call(self._code, 0, None, sets)
        origins = _place(call, [b for b in buffers if not b.has_origin], sets)
        missing = {}
        for name in self.outputs:
            if name not in names:
                origins[name], missing[self.by_name[name]] = _shape_output(call, name)
        for name in self.outputs[:1]:
            _native.query_footprint(call, name)  # for its checks of the shapes and requirements
        origins = {name: origin for name, origin in origins.items() if any(origin)}
        return Geometry(origins, missing, dict(_native.query_sizes(call)), call)


def _place(
    call: _native.Call, movable: list[Buffer], sets: tuple[_native.Arguments, ...]
) -> Origins:
    """Binds each array at the start of its declared window.

    Moving one can change a size, and so the place of another. Each round settles at least one
    dimension; if some never settle, the check of the shapes says which.
    """
    origins = {buffer.name: (0,) * len(buffer.shape) for buffer in movable}
    for _ in range(1 + sum(map(len, origins.values()))):
        _native.bind(call, origins, *sets)
        declared = {name: _declared_origin(call, name, origins[name]) for name in origins}
        if declared == origins:
            break
        origins = declared
    return origins


def _declared_origin(call: _native.Call, name: str, present: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return _native.query_shape(call, name, False)[0]
    except Error:  # it depends on a size that only a missing output could give, which says so
        return present


def _shape_output(call: _native.Call, name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    try:
        return _native.query_shape(call, name, True)
    except Error as error:
        raise Error(f"{error}\n  help: give the call an array for '{name}'") from None
