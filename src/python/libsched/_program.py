"""An algorithm, its schedule and its options; and the code that is generated from them."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from . import _native
from ._types import Error

Text = str | os.PathLike[str]
MATH_MODES = ("repro", "strict", "fast")  # in the order of SchMath
# An automatic schedule serves sizes that differ from its own by less than this factor.
SIZE_TOLERANCE = 4


def read_text(text: Text, name: str) -> tuple[bytes, bytes]:
    """The name for messages, and the text itself."""
    if isinstance(text, str):
        if re.fullmatch(r"[^\n#]*\.(algo|sched)", text):
            raise Error(
                f"{text!r} is a file's name, but a str is taken as the text itself\n"
                "  help: give a pathlib.Path",
                "options",
            )
        return os.fsencode(name), text.encode(errors="surrogatepass")
    try:
        return os.fsencode(text), Path(text).read_bytes()
    except OSError as error:
        file = os.fspath(text)
        raise Error(f"cannot read {file!r}: {error.strerror}", "file", file) from None


def as_estimates(values: Mapping[str, float]) -> _native.Options:
    return _native.new_options(None, tuple(values.items()), 0, False, False)


@dataclass(frozen=True)
class Options:
    target: str | None
    threads: int  # 0 for the default
    math: str
    settings: Mapping[str, float]
    is_cached: bool
    is_profiled: bool = False

    def native(self) -> _native.Options:
        if self.math not in MATH_MODES:
            choices = ", ".join(MATH_MODES)
            raise Error(f"math is {self.math!r}, but must be one of: {choices}", "options")
        settings, math = tuple(self.settings.items()), MATH_MODES.index(self.math)
        return _native.new_options(self.target, settings, math, self.is_cached, self.is_profiled)

    def check_target(self) -> None:
        """For when the first compile would come too late to tell."""
        trivial = _native.parse_algorithm(b"", b"f() = 0\noutput f[]")
        options = replace(self, settings={}).native()
        _native.auto_schedule(_native.parse_schedule(trivial, b"", b""), options, options, 1)


@dataclass(eq=False)
class Variant:
    """A complete schedule, the sizes that it was chosen for, and its code once that is needed."""

    schedule: _native.Schedule
    sizes: Mapping[str, float]
    code: _native.Code | None = None
    # Up to this much work, by Runner.run's rough measure, is too quick for Ctrl-C to matter.
    quick_work: int = -1

    def serves(self, sizes: Mapping[str, int]) -> bool:
        for name, size in sizes.items():
            smaller, larger = sorted((size, self.sizes.get(name, 0)))
            if name not in self.sizes or larger >= SIZE_TOLERANCE * max(smaller, 1):
                return False
        return True


class Program:
    """The methods of this class may take long. Call them by compile_interruptibly."""

    def __init__(
        self,
        algorithm: _native.Algorithm,
        schedule: _native.Schedule,
        options: Options,
        is_automatic: bool,
    ) -> None:
        self.algorithm, self.schedule, self.options = algorithm, schedule, options
        self.is_automatic = is_automatic
        self.knobs = dict(_native.list_knobs(schedule))
        self._variants = [] if is_automatic else [Variant(schedule, {})]
        self._lock = threading.Lock()

    def find(self, sizes: Mapping[str, int]) -> Variant | None:
        """The variant that serves these sizes, if there is one yet. This is quick."""
        return next((v for v in self._variants if not self.is_automatic or v.serves(sizes)), None)

    def schedule_for(self, estimates: Mapping[str, float], options: Options) -> _native.Schedule:
        if not self.is_automatic:
            return self.schedule
        return _native.auto_schedule(
            self.schedule, options.native(), as_estimates(estimates), options.threads
        )

    def compile_for(self, sizes: Mapping[str, int], estimates: Mapping[str, float]) -> Variant:
        with self._lock:
            variant = self.find(sizes)
            if not variant:
                likely = {**estimates, **sizes}
                variant = Variant(self.schedule_for(likely, self.options), likely)
                self._variants.append(variant)
            if not variant.code:
                variant.code = _native.compile(variant.schedule, self.options.native())
            return variant
