"""Runs a program on the arguments of a call.

The first call with a given layout (its names, types and shapes) makes a Plan, and later ones only
look that up. A plan runs on a native call from a pool, so threads never share one.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

from . import _native
from ._arrays import Snapshot, is_tensor, numpy_allocator, tensor_like
from ._background import compile_interruptibly, run_interruptibly
from ._program import Program, Variant
from ._signature import Geometry, Origins, Signature, buffers_in
from ._types import Error, Event

QUICK_SECONDS = 0.25  # that Ctrl-C may have to wait
MOST_PLANS = 1024


@dataclass(frozen=True, slots=True)
class Plan:
    variant: Variant
    origins: Origins
    # The name, shape, type and NumPy allocator of each output that is not given.
    missing: tuple[tuple[str, tuple[int, ...], str, Callable[[], Any]], ...]
    idle_calls: list[_native.Call]
    elements: int  # in all the buffers
    writes_only_its_own: bool  # so a run may be left to finish unseen


@dataclass(frozen=True, slots=True)
class Constants:
    """The values of the const inputs, and all that lasts only as long as they do.

    A native call is given them once, when it is made, so it keeps what it has prepared from them.
    """

    snapshots: Mapping[str, Snapshot]
    arguments: _native.Arguments
    tensor: Any  # one of them, if they are on a GPU
    plans: dict[bytes, Plan] = field(default_factory=dict)
    pools: dict[object, list[_native.Call]] = field(default_factory=dict)


def _addresses(name: str, function: Any) -> tuple[int, int]:
    """Of a C function, and of its user's data."""
    function, user = function if isinstance(function, tuple) else (function, None)
    if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise Error(
            f"the function '{name}' must be a C function from ctypes, not {type(function).__name__}",
            "options",
        )
    address, data = (ctypes.cast(pointer, ctypes.c_void_p).value for pointer in (function, user))
    return address or 0, data or 0


class Runner:
    def __init__(
        self,
        program: Program,
        signature: Signature,
        estimates: Mapping[str, float],
        functions: Mapping[str, Any],
        trace: Callable[[Event], object] | None,
    ) -> None:
        self.program, self.signature, self.estimates = program, signature, estimates
        self.functions, self.trace = functions, trace
        self.constants = Constants({}, signature.read({})[0], None)
        self.latest_variant: Variant | None = None
        self.latest_sizes: Mapping[str, float] = estimates
        self._results = itemgetter(*signature.outputs) if signature.outputs else lambda _: None
        self._addresses = {name: _addresses(name, function) for name, function in functions.items()}

    def with_constants(self, given: dict[str, Any]) -> Constants:
        """The present constants, or new ones if any of those given has other contents."""
        present, changed = self.constants, {}
        arguments = self.signature.read(given)[0]
        buffers = buffers_in(arguments)
        self.signature.check_types(buffers)
        for buffer in buffers:
            snapshot = present.snapshots.get(buffer.name)
            if not snapshot or not snapshot.matches(given[buffer.name], buffer):
                changed[buffer.name] = Snapshot(given[buffer.name], buffer)
        if not changed:
            return present
        snapshots = {**present.snapshots, **changed}
        arguments, _, tensor = self.signature.read({n: s.value for n, s in snapshots.items()})
        return Constants(snapshots, arguments, tensor)

    def _separate_constants(self, given: dict[str, Any]) -> Constants:
        names = self.signature.const_inputs.intersection(given)
        return self.with_constants({name: given.pop(name) for name in names})

    def measure(self, given: Mapping[str, Any]) -> Geometry:
        """For a call that is not going to run."""
        given = {**self.signature.defaults, **given}
        self.signature.spread_tuples(given)
        given = {name: s.value for name, s in self.constants.snapshots.items()} | given
        try:
            arguments = self.signature.read(given)[0]
        except KeyError as error:
            raise self.signature.unknown(error.args[0]) from None
        return self.signature.measure(set(given), arguments)

    def _make_plan(
        self, constants: Constants, given: dict[str, Any], arguments: _native.Arguments
    ) -> Plan:
        signature = self.signature
        if missing_functions := [name for name in signature.functions if name not in self.functions]:
            raise Error(
                f"the kernel calls the C function '{missing_functions[0]}', which was not given\n"
                "  help: name it in the `functions` of libsched.compile"
            )
        geometry = signature.measure({*given, *constants.snapshots}, constants.arguments, arguments)
        counts = {name: given[name] for name in signature.params if type(given[name]) is int}
        estimates = {**self.estimates, **counts}
        variant = self.program.find(geometry.sizes)
        if not variant or not variant.code:
            variant = compile_interruptibly(
                partial(self.program.compile_for, geometry.sizes, estimates)
            )
        self.latest_sizes = {**estimates, **geometry.sizes}

        buffers = buffers_in(arguments)
        shapes = [*geometry.missing.values(), *(buffer.shape for buffer in buffers)]
        const_origins = tuple(geometry.origins.get(name) for name in constants.snapshots)
        return Plan(
            variant,
            geometry.origins,
            tuple(
                (output.name, shape, output.type, numpy_allocator(shape, output.type))
                for output, shape in geometry.missing.items()
            ),
            constants.pools.setdefault((variant, const_origins), []),
            sum(map(math.prod, shapes)),
            all(signature.by_name[buffer.name].role == "input" for buffer in buffers),
        )

    def new_call(self, code: _native.Code, constants: Constants, origins: Origins) -> _native.Call:
        trace = self.trace
        tracer = (lambda *fields: trace(Event(*fields))) if trace else None
        kept = constants.arguments, self.functions
        call = _native.new_call(code, self.program.options.threads, tracer, kept)
        for name, addresses in self._addresses.items():
            _native.bind_function(call, name, *addresses)
        _native.bind(call, origins, constants.arguments)
        return call

    def run(self, given: dict[str, Any]) -> Any:
        """Every call comes through here, so its usual path does as little as it can."""
        signature, constants = self.signature, self.constants
        if signature.defaults:
            given = signature.defaults | given
        if signature.tuples:
            signature.spread_tuples(given)
        if signature.const_inputs and not signature.const_inputs.isdisjoint(given):
            self.constants = constants = self._separate_constants(given)
        try:
            arguments, layout, tensor = signature.read(given)
        except KeyError as error:
            raise signature.unknown(error.args[0]) from None
        plan = constants.plans.get(layout)
        if plan is None:
            if len(constants.plans) >= MOST_PLANS:
                constants.plans.clear()
            plan = constants.plans[layout] = self._make_plan(constants, given, arguments)

        outputs = {}
        tensor = constants.tensor if tensor is None else tensor
        makes_tensors = tensor is not None and is_tensor(tensor)
        for name, shape, element, allocate in plan.missing:
            array = tensor_like(tensor, shape, element) if makes_tensors else allocate()
            outputs[name] = given[name] = array
        sets = (arguments, signature.read(outputs)[0]) if outputs else (arguments,)

        # A call whose run raises is not put back, since it may be running still.
        self.latest_variant = variant = plan.variant
        try:
            call = plan.idle_calls.pop()
        except IndexError:
            assert variant.code
            call = self.new_call(variant.code, constants, plan.origins)
        if plan.elements > variant.quick_elements and plan.writes_only_its_own:
            seconds = run_interruptibly(partial(_native.run, call, plan.origins, *sets))
            variant.quick_elements = 2 * plan.elements
        else:
            seconds = _native.run(call, plan.origins, *sets)
        if seconds > QUICK_SECONDS:
            variant.quick_elements = plan.elements // 4 - 1
        plan.idle_calls.append(call)
        return self._results(given)
