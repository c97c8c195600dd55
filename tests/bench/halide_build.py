"""Compiles Halide pipelines ahead of time into shared objects, which are kept, and loads them.

Autoscheduling can take minutes. So each object is named by a hash of all that went into it, and
editing one algorithm or schedule rebuilds only its own candidates.
"""

import ast
import ctypes
import hashlib
import inspect
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl

from halide_algorithm import TARGET, Algorithm, describe_halide
from harness import Setup, note
from native import Array

AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016")
LONGEST_BUILD_SECONDS = 120


@dataclass(frozen=True)
class Recipe:
    name: str  # of the schedule
    algorithm: "partial[Algorithm]"
    schedule: "partial[None]"  # called with the algorithm


def autoschedule(
    f: Algorithm, name: str, threads: int, extents: Sequence[int], **options: str
) -> None:
    """`extents` estimates every buffer, innermost first."""
    (plugin,) = Path(hl.install_dir()).glob(f"lib*/libautoschedule_{name.lower()}.so")
    hl.load_plugin(str(plugin))
    estimates = [hl.Range(0, extent) for extent in extents]
    for argument in f.arguments:
        if isinstance(argument, hl.ImageParam):
            argument.set_estimates(estimates)
        else:
            argument.set_estimate(0.0)  # no scalar affects a region
    f.output.set_estimates(estimates)
    parameters = hl.AutoschedulerParams(name, {"parallelism": str(threads), **options})
    hl.Pipeline(f.output).apply_autoscheduler(TARGET, parameters)


def fingerprint(item: Any, seen: set[Any]) -> str:
    """The syntax of a function or a class, and of what it names in this folder, recursively."""
    if isinstance(item, partial):
        arguments = tuple(fingerprint(a, seen) if isinstance(a, partial) else a for a in item.args)
        return fingerprint(item.func, seen) + repr((arguments, item.keywords))
    if isinstance(item, int | float | str | tuple | hl.TailStrategy):
        return repr(item)
    if not (inspect.isfunction(item) or inspect.isclass(item)) or item in seen:
        return ""
    module = inspect.getmodule(item)
    if Path(getattr(module, "__file__", "")).parent != Path(__file__).parent:
        return ""
    seen.add(item)
    tree = ast.parse(inspect.getsource(item))
    names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)})
    return ast.dump(tree) + "".join(fingerprint(vars(module).get(name), seen) for name in names)


def compile_library(recipe: Recipe, library: Path, refusal: Path) -> None:
    os.dup2(2, 1)  # standard output is for the rows alone
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        code, linked = Path(folder, "pipeline.o"), Path(folder, "pipeline.so")
        try:
            f = recipe.algorithm()
            recipe.schedule(f)
            hl.Pipeline(f.output).compile_to_object(str(code), f.arguments, "pipeline", TARGET)
        except hl.HalideError as error:
            refusal.write_text(str(error).strip())
            return
        compiler = os.environ.get("CC", "cc")
        subprocess.run([compiler, "-shared", "-o", linked, code, "-pthread", "-lm"], check=True)
        linked.rename(library)


def build(setup: Setup, row: str, recipe: Recipe) -> Path | None:
    """Returns None, with a note, if Halide refuses the recipe, crashes or takes too long."""
    parts = (recipe.algorithm, recipe.schedule, compile_library)
    key = describe_halide() + str(TARGET) + "".join(fingerprint(part, set()) for part in parts)
    library = setup.cache / "halide" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.so"
    refusal = library.with_suffix(".refused")
    if not library.exists() and not refusal.exists():
        note(f"{row}: building Halide with {recipe.name}")
        library.parent.mkdir(parents=True, exist_ok=True)
        builder = multiprocessing.get_context("fork").Process(
            target=compile_library, args=(recipe, library, refusal)
        )
        builder.start()
        builder.join(LONGEST_BUILD_SECONDS)
        if builder.is_alive():
            builder.kill()
            builder.join()
            refusal.write_text(f"its build took over {LONGEST_BUILD_SECONDS} s")
    if library.exists():
        return library
    reason = refusal.read_text() if refusal.exists() else "its build crashed"
    note(f"{row}: dropped Halide with {recipe.name}: {reason}")
    return None


class Dimension(ctypes.Structure):
    """halide_dimension_t"""

    _fields_ = (("min", c_int32), ("extent", c_int32), ("stride", c_int32), ("flags", c_uint32))


class Buffer(ctypes.Structure):
    """halide_buffer_t"""

    _fields_ = (
        ("device", c_uint64),
        ("device_interface", c_void_p),
        ("host", c_void_p),
        ("flags", c_uint64),
        ("type_code", c_uint8),
        ("type_bits", c_uint8),
        ("type_lanes", c_uint16),
        ("dimensions", c_int32),
        ("dim", ctypes.POINTER(Dimension)),
        ("padding", c_void_p),
    )


def to_argument(value: Array | float) -> Any:
    if isinstance(value, float):
        return ctypes.c_double(value)
    axes = zip(reversed(value.shape), reversed(value.strides), strict=True)
    dims = [Dimension(0, extent, stride // value.itemsize) for extent, stride in axes]
    buffer = Buffer(
        host=value.ctypes.data,
        type_code="iuf".index(value.dtype.kind),
        type_bits=8 * value.itemsize,
        type_lanes=1,
        dimensions=value.ndim,
        dim=(Dimension * value.ndim)(*dims),
    )
    return ctypes.pointer(buffer)


class Compiled:
    """A built pipeline, which has a copy of Halide's runtime to itself."""

    def __init__(self, path: Path, recipe: Recipe, threads: int) -> None:
        self.name = f"{describe_halide()}, {recipe.name}"
        self._library = ctypes.CDLL(str(path))
        self._library.halide_set_num_threads(threads)

    def bind(self, *values: Array | float) -> Callable[[], object]:
        """Takes the inputs and then the output. An array's last axis is Halide's first."""
        arguments = [to_argument(value) for value in values]
        for argument, value in zip(arguments, values, strict=True):
            argument.keeps_alive = value
        return partial(self._library.pipeline, *arguments)


def load(setup: Setup, row: str, recipe: Recipe, threads: int) -> Compiled | None:
    path = build(setup, row, recipe)
    return Compiled(path, recipe, threads) if path else None
