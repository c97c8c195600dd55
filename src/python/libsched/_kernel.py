"""The package's interface: compile, and the Kernel that it returns. docs/python.md is the guide."""

from __future__ import annotations

import html
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from . import _native
from ._autograd import make_function
from ._background import compile_interruptibly
from ._gradient import Backward, write_backward
from ._program import Options, Program, Text, as_estimates, read_text
from ._runner import Runner
from ._signature import Signature
from ._types import Argument, Error, Event, FuncProfile, Profile, ProfileWarning, Progress

VIEWS = ("loops", "ir", "llvm", "asm", "ptx")  # in the order of SchView, which starts at 1
MOST_THREADS = 2**31 - 1


class Kernel:
    """A pipeline to call, from any number of threads. libsched.compile makes one."""

    __module__ = "libsched"

    def __init__(self, runner: Runner) -> None:
        self._runner, self._program = runner, runner.program

    def __call__(self, /, *unnamed: Any, **arguments: Any) -> Any:
        """Runs on arrays and numbers, given by name. Outputs that are not given are allocated.

        Returns the output, or a tuple if there are several, or None if there is only state.
        """
        if unnamed:
            raise Error(f"a kernel takes its arguments by name, as in {self!r}")
        return self._runner.run(arguments)

    def __repr__(self) -> str:
        return f"kernel({', '.join(f'{argument.name}=...' for argument in self.arguments)})"

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self._runner.signature.arguments

    @property
    def knobs(self) -> dict[str, tuple[int, ...]]:
        """The choices of each of the schedule's knobs, with its default first."""
        return dict(self._program.knobs)

    @property
    def algorithm(self) -> str:
        """Its text, in the standard layout and without comments."""
        return _native.print_algorithm(self._program.algorithm)

    @property
    def schedule(self) -> str:
        """Its text. An automatic one is that of the latest call, or else is for the estimates."""
        return _native.print_schedule(compile_interruptibly(self._latest_schedule))

    def _latest_schedule(self) -> _native.Schedule:
        if plan := self._runner.latest_plan:
            return plan.variant.schedule
        return self._program.schedule_for(self._runner.estimates, self._program.options)

    def _with_program(self, program: Program) -> Runner:
        """It shares this kernel's const inputs, as they are now."""
        own = self._runner
        runner = Runner(program, own.signature, own.latest_sizes, own.functions, own.trace)
        runner.constants = replace(own.constants, plans={}, pools={})
        return runner

    def gradient(self, *by: str) -> Kernel:
        """A kernel that returns the gradients by these inputs and parameters, in that order.

        It takes this kernel's inputs and parameters, and for each float output `y` the weights
        `d_y`. Its schedule is automatic.
        """
        runner, _ = _differentiate(self._runner, by, self._runner.signature.outputs)
        constants = self._runner.constants.snapshots
        runner.constants = runner.with_constants({name: s.value for name, s in constants.items()})
        return Kernel(runner)

    def autograd(self, *names: str) -> Any:
        """A subclass of torch.autograd.Function, whose `apply` takes these arguments in order.

        By default they are the inputs and then the parameters, each as declared, but for those
        that have a value from `constants` or `settings`.
        """
        runner = self._runner
        given = {*runner.constants.snapshots, *runner.signature.defaults}
        usual = [
            argument.name
            for role in ("input", "param")
            for argument in self.arguments
            if argument.role == role and argument.name not in given
        ]
        return make_function(runner, names or usual, _differentiate, {})

    def show(self, view: str = "loops", *, after: str | None = None) -> str:
        """One step of the compile, for people to read; or the loops `after` a pass of lowering."""
        if view not in VIEWS:
            raise Error(f"the view is {view!r}, but must be one of: {', '.join(VIEWS)}", "options")
        options = self._program.options.native()
        return compile_interruptibly(
            lambda: _native.show(self._latest_schedule(), options, VIEWS.index(view) + 1, after)
        )

    def html(self) -> str:
        """A page that shows what the schedule does, at the sizes of the latest call."""
        options, sizes = self._program.options.native(), as_estimates(self._runner.latest_sizes)
        return compile_interruptibly(
            lambda: _native.show_html(self._latest_schedule(), options, sizes)
        )

    def _repr_html_(self) -> str:
        """For notebooks. The frame keeps the page's styles and scripts apart from theirs."""
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}"'
            ' title="libsched" style="width: 100%; height: 40em; border: 0"></iframe>'
        )

    def profile(self, arguments: Mapping[str, Any], *, seconds: float = 1) -> Profile:
        """Calls a version that measures itself, again and again, for about that long."""
        own = self._program
        options = replace(own.options, is_profiled=True)
        runner = self._with_program(Program(own.algorithm, own.schedule, options, own.is_automatic))
        given = dict(arguments)
        runner.run(dict(given))
        assert runner.latest_plan
        (call,) = runner.latest_plan.idle_calls
        _native.take_profile(call)  # that run also allocated, and prepared const inputs
        for name in runner.signature.const_inputs:
            given.pop(name, None)
        deadline = time.monotonic() + seconds
        runner.run(dict(given))
        while time.monotonic() < deadline:
            runner.run(dict(given))
        runs, mean, waiting, funcs, warnings, text = _native.take_profile(call)
        return Profile(
            runs,
            mean,
            waiting,
            tuple(map(FuncProfile._make, funcs)),
            tuple(map(ProfileWarning._make, warnings)),
            text,
        )

    def tune(
        self,
        *calls: Mapping[str, Any],
        seconds: float | None = None,
        trials: int | None = None,
        log: str | os.PathLike[str] | None = None,
        cold_inputs: bool = False,
        progress: Callable[[Progress], bool | None] | None = None,
    ) -> Kernel:
        """A kernel with the fastest schedule that measuring finds for these calls' arguments.

        The search ends at whichever limit comes first, by default after 10 seconds, or when
        `progress` returns False. It writes to none of the arrays.
        """
        own = self._program
        if not calls:
            raise Error("tuning needs the arguments of at least one call, as a dict", "options")
        if seconds is None and trials is None:
            seconds = 10
        text = _native.tune(
            own.schedule,
            own.options.native(),
            tuple(self._runner.measure(arguments).call for arguments in calls),
            trials or 0,
            seconds or 0,
            own.options.threads,
            os.fsencode(log or ""),
            own.is_automatic,
            cold_inputs,
            lambda *fields: progress(Progress(*fields)) if progress else None,
        )
        schedule = _native.parse_schedule(own.algorithm, *read_text(text, "tuned schedule"))
        return Kernel(self._with_program(Program(own.algorithm, schedule, own.options, False)))

    def export(
        self, path: str | os.PathLike[str], function: str, *, target: str | None = None
    ) -> None:
        """Writes `path`.o and `path`.h, which define that C function and run without LLVM.

        The target may be a list, such as "x86-64-v3,x86-64-v4". Const inputs remain arguments.
        """
        options = replace(self._program.options, target=target or self._program.options.target)

        def write_files() -> None:
            schedule = self._program.schedule_for(self._runner.latest_sizes, options)
            _native.compile_to_files(schedule, options.native(), function, os.fsencode(path))

        compile_interruptibly(write_files)


def _check_names(option: str, given: Mapping[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise Error(
                f"`{option}` cannot name {name!r}\n"
                f"  help: it can name: {', '.join(known) or 'nothing'}",
                "options",
            )


def _describe(program: Program) -> Signature:
    """Also compiles the program, unless its schedule has to wait for the sizes."""
    settings = program.options.settings

    def interpreter(settings: Mapping[str, float]) -> _native.Code:
        options = replace(program.options, target="interp", settings=settings)
        return _native.compile(program.schedule, options.native())

    code = None if program.is_automatic else program.compile_for({}, {}).code
    signature = Signature(code or interpreter(settings), program.algorithm, settings)
    if not signature.defaults:
        return signature
    others = {name: value for name, value in settings.items() if name not in signature.defaults}
    return Signature(interpreter(others), program.algorithm, settings)


def _load(
    algorithm_text: tuple[bytes, bytes],
    schedule_text: tuple[bytes, bytes],
    options: Options,
    is_automatic: bool,
) -> tuple[Program, Signature]:
    def load() -> tuple[Program, Signature]:
        options.check_target()
        algorithm = _native.parse_algorithm(*algorithm_text)
        parsed = _native.parse_schedule(algorithm, *schedule_text)
        program = Program(algorithm, parsed, options, is_automatic)
        return program, _describe(program)

    return compile_interruptibly(load)


def _differentiate(runner: Runner, by: Sequence[str], of: Sequence[str]) -> tuple[Runner, Backward]:
    own = runner.program
    backward = write_backward(_native.print_algorithm(own.algorithm), runner.signature, by, of)
    settings = {name: v for name, v in own.options.settings.items() if name not in own.knobs}
    texts = read_text(backward.text, "gradient"), read_text("", "schedule")
    program, signature = _load(*texts, replace(own.options, settings=settings), True)
    return Runner(program, signature, runner.latest_sizes, runner.functions, runner.trace), backward


def compile(
    text: Text,
    schedule: Text | None = None,
    *,
    auto: bool = False,
    target: str | None = None,
    threads: int | None = None,
    math: str = "repro",
    settings: Mapping[str, float] | None = None,
    estimates: Mapping[str, float] | None = None,
    constants: Mapping[str, Any] | None = None,
    functions: Mapping[str, Any] | None = None,
    trace: Callable[[Event], object] | None = None,
    cache: bool = True,
    name: str = "algorithm",
) -> Kernel:
    """Makes a kernel of an algorithm and a schedule. A str is the text itself, and a Path its file.

    schedule:  if None, one is chosen from the first call's sizes, and again if they change much.
    auto:      also schedule, in that way, the Funcs that `schedule` leaves alone.
    target:    such as "host", "interp", "x86-64-v3", "cuda" or "vulkan".
    threads:   the most that a call uses; by default, as many as there are CPUs.
    math:      "repro", "strict" or "fast".
    settings:  fixed sizes, values of lets and knobs, and defaults of parameters.
    estimates: likely sizes, for showing or exporting an automatic schedule before any call.
    constants: arrays for const inputs. The kernel keeps their contents as they are now.
    functions: a C function from ctypes for each `extern`, or a pair of that and its `user` pointer.
    trace:     is given what `print` and the directive `trace` report, in place of standard error.
    cache:     whether to use the disk cache of compiled code.
    name:      of the text, in messages.
    """
    if threads is not None and not 0 < threads <= MOST_THREADS:
        raise Error(f"threads is {threads}, but must be from 1 to {MOST_THREADS}", "options")
    options = Options(target, threads or 0, math, dict(settings or {}), cache)
    texts = read_text(text, name), read_text(schedule or "", "schedule")
    program, signature = _load(*texts, options, auto or schedule is None)
    _check_names("constants", constants or {}, sorted(signature.const_inputs))
    _check_names("functions", functions or {}, signature.functions)
    runner = Runner(program, signature, dict(estimates or {}), dict(functions or {}), trace)
    runner.constants = runner.with_constants(dict(constants or {}))
    return Kernel(runner)
