"""Runs a program on the arguments of a call.

The first call with a given layout (its names, classes, element types and shapes) makes a Plan, and
later ones only look that up. A plan runs on a native call from a pool, so threads never share one.
"""

from __future__ import annotations

import ctypes
import math
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any

from . import _native
from ._arrays import (
    Allocation,
    Snapshot,
    current_stream,
    finish_current_stream,
    is_gpu_tensor,
    is_tensor,
    plan_allocation,
)
from ._background import compile_interruptibly, run_interruptibly
from ._program import Program, Variant
from ._signature import Geometry, Origins, Signature, buffers_in
from ._types import Error, Event

QUICK_SECONDS = 0.25  # that Ctrl-C may have to wait
MOST_PLANS = 1024


@dataclass(frozen=True, slots=True)
class Plan:
    variant: Variant
    sizes: Mapping[str, float]  # and integer parameters, as in the call that made the plan
    origins: Origins
    allocations: tuple[Allocation, ...]  # of the outputs that are not given
    idle_calls: list[_native.Call]
    elements: int  # in all the buffers
    writes_only_its_own: bool  # so a run may be left to finish unseen
    classes: tuple[type, ...]  # of the arguments, kept alive since the layout has their addresses
    # Whether there are arrays on a GPU that are PyTorch's tensors, and any that are not.
    has_gpu_tensors: bool
    has_other_gpu_arrays: bool
    stream: int | None = None  # that its calls run on, if not their own


@dataclass(frozen=True, slots=True)
class Constants:
    """The values of the const inputs, and all that lasts only as long as they do.

    A native call is given them once, when it is made, so it keeps what it has prepared from them.
    """

    snapshots: Mapping[str, Snapshot]
    arguments: _native.Arguments
    plans: dict[bytes | tuple[bytes, int], Plan] = field(default_factory=dict)
    pools: dict[object, list[_native.Call]] = field(default_factory=dict)


def _addresses(name: str, function: Any) -> tuple[int, int]:
    """Of a C function, and of its user's data."""
    function, user = function if isinstance(function, tuple) else (function, None)
    if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise Error(
            f"'{name}' must be a C function from ctypes, not {type(function).__name__}",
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
        self.constants = Constants({}, signature.read({})[0])
        self.latest_plan: Plan | None = None
        self._results = itemgetter(*signature.outputs) if signature.outputs else lambda _: None
        self._addresses = {name: _addresses(name, function) for name, function in functions.items()}

    @property
    def latest_sizes(self) -> Mapping[str, float]:
        return self.latest_plan.sizes if self.latest_plan else self.estimates

    def with_constants(self, given: dict[str, Any]) -> Constants:
        """The present constants, or new ones if any of those given has other contents."""
        present, changed = self.constants, {}
        arguments = self.signature.read(given)[0]  # which keeps the buffers' addresses valid
        buffers = buffers_in(arguments)
        self.signature.check_types(buffers)
        for buffer in buffers:
            snapshot = present.snapshots.get(buffer.name)
            if not snapshot or not snapshot.matches(given[buffer.name], buffer):
                changed[buffer.name] = Snapshot(given[buffer.name], buffer)
        if not changed:
            return present
        snapshots = {**present.snapshots, **changed}
        values = {name: snapshot.value for name, snapshot in snapshots.items()}
        return Constants(snapshots, self.signature.read(values)[0])

    def measure(self, given: Mapping[str, Any]) -> Geometry:
        """For a call that is not going to run."""
        given = {**self.signature.defaults, **given}
        self.signature.spread_tuples(given)
        given = {name: s.value for name, s in self.constants.snapshots.items()} | given
        try:
            arguments = self.signature.read(given)[0]
        except KeyError as error:
            raise self.signature.unknown(error.args[0]) from None
        geometry = self.signature.measure(set(given), arguments)
        for name, addresses in self._addresses.items():
            _native.bind_function(geometry.call, name, *addresses)
        return geometry

    def _make_plan(
        self, constants: Constants, given: dict[str, Any], arguments: _native.Arguments
    ) -> Plan:
        signature = self.signature
        if missing_functions := [
            name for name in signature.functions if name not in self.functions
        ]:
            raise Error(
                f"the kernel calls the C function '{missing_functions[0]}', which was not given\n"
                "  help: name it in the `functions` of libsched.compile"
            )
        geometry = signature.measure({*given, *constants.snapshots}, constants.arguments, arguments)
        counts = {name: int(given[name]) for name in signature.integer_params}
        estimates = {**self.estimates, **counts}
        variant = self.program.find(geometry.sizes)
        if not variant or not variant.code:
            variant = compile_interruptibly(
                partial(self.program.compile_for, geometry.sizes, estimates)
            )

        buffers = buffers_in(arguments)
        tensors = [given[buffer.name] for buffer in buffers if is_tensor(given[buffer.name])]
        like = next((tensor for tensor in tensors if not tensor.is_cpu), next(iter(tensors), None))
        shapes = [*geometry.missing.values(), *(buffer.shape for buffer in buffers)]
        const_origins = tuple(geometry.origins.get(name) for name in constants.snapshots)
        return Plan(
            variant,
            {**estimates, **geometry.sizes},
            geometry.origins,
            tuple(
                plan_allocation(output.name, shape, output.type, like)
                for output, shape in geometry.missing.items()
            ),
            constants.pools.setdefault((variant, const_origins), []),
            sum(map(math.prod, shapes)),
            all(signature.by_name[buffer.name].role == "input" for buffer in buffers),
            tuple(map(type, given.values())),
            any(map(is_gpu_tensor, tensors)),
            any(
                buffer.is_on_device and not is_gpu_tensor(given[buffer.name]) for buffer in buffers
            ),
        )

    def _follow_torch(self, plan: Plan, layout: bytes, constants: Constants) -> Plan:
        """The plan for PyTorch's current stream. Each stream has calls, and so scratch, of its own.

        Other arrays know nothing of that stream, so with them the call waits before and after.
        """
        if plan.has_other_gpu_arrays:
            finish_current_stream()
            return plan
        stream = current_stream()
        own = constants.plans.get((layout, stream))
        if own is None:
            calls = constants.pools.setdefault((id(plan.idle_calls), stream), [])
            own = constants.plans[layout, stream] = replace(plan, idle_calls=calls, stream=stream)
        return own

    def _new_call(self, plan: Plan, constants: Constants) -> _native.Call:
        # The collector cannot see what a native call holds, so that must not lead back to it.
        runner = weakref.proxy(self)
        tracer = (lambda *fields: runner.trace(Event(*fields))) if self.trace else None
        assert plan.variant.code
        threads = self.program.options.threads
        call = _native.new_call(plan.variant.code, threads, tracer, constants.arguments)
        if plan.stream is not None:
            _native.set_stream(call, plan.stream)
        for name, addresses in self._addresses.items():
            _native.bind_function(call, name, *addresses)
        _native.bind(call, plan.origins, constants.arguments)
        return call

    def run(self, given: dict[str, Any]) -> Any:
        """Every call comes through here, so its usual path does as little as it can."""
        signature, constants = self.signature, self.constants
        if signature.defaults:
            given = signature.defaults | given
        if signature.tuples:
            signature.spread_tuples(given)
        gives_constants = signature.const_inputs and not signature.const_inputs.isdisjoint(given)
        if gives_constants:
            values = {name: given.pop(name) for name in signature.const_inputs & given.keys()}
            constants = self.with_constants(values)
        try:
            arguments, layout, largest_integer = signature.read(given)
        except KeyError as error:
            raise signature.unknown(error.args[0]) from None
        plan = constants.plans.get(layout)
        if plan is None:
            if len(constants.plans) >= MOST_PLANS:
                constants.plans.clear()
            plan = constants.plans[layout] = self._make_plan(constants, given, arguments)
        if plan.has_gpu_tensors:
            plan = self._follow_torch(plan, layout, constants)

        outputs = {}
        for name, allocate, _ in plan.allocations:
            outputs[name] = allocate()
        sets = (arguments, signature.read(outputs)[0]) if outputs else (arguments,)

        # A call whose run raises is not put back, since it may be running still.
        try:
            call = plan.idle_calls.pop()
        except IndexError:
            call = self._new_call(plan, constants)
        variant, work = plan.variant, plan.elements * largest_integer  # which may count iterations
        if work > variant.quick_work and plan.writes_only_its_own:
            seconds = run_interruptibly(partial(self._run_call, call, plan, sets))
            variant.quick_work = 2 * work
        else:
            seconds = _native.run(call, plan.origins, *sets)
        if seconds > QUICK_SECONDS:
            variant.quick_work = work // 4 - 1
        plan.idle_calls.append(call)

        self.latest_plan = plan
        if gives_constants:
            self.constants = constants
        for name, _, convert in plan.allocations:
            given[name] = convert(outputs[name]) if convert else outputs[name]
        return self._results(given)

    def _run_call(
        self, call: _native.Call, plan: Plan, sets: tuple[_native.Arguments, ...]
    ) -> float:
        """As a method, it keeps the C functions and the tracer alive under an abandoned run."""
        return _native.run(call, plan.origins, *sets)
