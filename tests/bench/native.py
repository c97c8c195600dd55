"""libsched and examples/gpt, through ctypes."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
)
from ctypes import c_void_p as pointer
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Array = NDArray[Any]

SCH_TYPES = {"int16": 3, "int32": 4, "uint8": 6, "uint16": 7, "float32": 12, "float64": 13}
WEIGHT_FORMATS = ["f32", "f16", "bf16", "q8", "q4"]  # in the order of examples/gpt/model/format.h
SCHEDULINGS = ["hand", "auto", "none"]  # likewise, of kernels.h there

# Each function's result, and then its arguments. A one-word handle is passed like a pointer.
SIGNATURES: dict[str, list[Any]] = {
    "sch_context_new": [pointer],
    "sch_context_free": [None, pointer],
    "sch_load_algorithm": [pointer, pointer, c_char_p],
    "sch_schedule_new": [pointer, pointer],
    "sch_schedule_free": [None, pointer],
    "sch_schedule_error": [c_char_p, pointer],
    "sch_load_schedule": [None, pointer, c_char_p],
    "sch_kernel_free": [None, pointer],
    "sch_call_new": [pointer, pointer],
    "sch_call_free": [None, pointer],
    "sch_call_error": [c_char_p, pointer],
    "sch_call_set_threads": [c_int, pointer, c_int],
    "sch_bind_dense_fn": [c_int, pointer, c_char_p, pointer, c_int, POINTER(c_int64), c_int],
    "sch_run": [c_int, pointer],
    "sch_prepare": [pointer, pointer],
    "sch_bind_prepared": [c_int, pointer, pointer],
    "sch_prepared_free": [None, pointer],
    "sch_default_threads": [c_int],
    "compile_with_sizes": [pointer, pointer, POINTER(c_char_p), POINTER(c_int64), c_int],
    "bind_float": [c_int, pointer, c_char_p, c_double],
    "run_repeatedly": [c_int, pointer, c_int64],
    "build_heat": [pointer, pointer, c_int, c_int, c_bool],
    "limits_vector_bits": [c_int],
    "limits_multiply_add": [c_float, c_int64, c_float],
    "limits_read": [c_float, pointer, c_size_t],
    "model_open": [c_char_p, pointer, c_char_p, c_int, c_int, c_int],
    "model_close": [None, pointer],
    "model_vocabulary": [c_int, pointer],
    "model_weight_bytes": [c_size_t, pointer],
    "model_encode": [c_char_p, pointer, c_char_p, c_size_t, pointer, pointer],
    "model_predict": [c_char_p, pointer, POINTER(c_int32), c_int, c_int, c_int, pointer],
    "training_open": [c_char_p, pointer, c_char_p, c_char_p, c_int, c_int, c_int, c_double, c_int],
    "training_close": [None, pointer],
    "training_step": [c_char_p, pointer, pointer],
}


def load_library(build: Path) -> ctypes.CDLL:
    """The support module, through which libsched's own functions are found too."""
    library = ctypes.CDLL(str(build / "lib" / "libbench_support.so"))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def raise_if(message: bytes | None) -> None:
    if message is not None:
        raise RuntimeError(message.decode(errors="replace"))


class Schedule:
    """A scheduled pipeline, ready to compile. `build` makes it in the context that it is given."""

    def __init__(self, library: ctypes.CDLL, build: Callable[[int], int]) -> None:
        self.library = library
        self._context = library.sch_context_new()
        self._schedule = build(self._context)

    @staticmethod
    def load(library: ctypes.CDLL, algorithm: Path, directives: Path) -> "Schedule":
        def build(context: int) -> int:
            pipeline = library.sch_load_algorithm(context, bytes(algorithm))
            schedule: int = library.sch_schedule_new(pipeline)
            library.sch_load_schedule(schedule, bytes(directives))
            return schedule

        return Schedule(library, build)

    def compile(self, sizes: Mapping[str, int]) -> int:
        """Returns a kernel, in which the sizes that are not given are left to run time."""
        names = (c_char_p * len(sizes))(*(name.encode() for name in sizes))
        values = (c_int64 * len(sizes))(*sizes.values())
        kernel: int = self.library.compile_with_sizes(self._schedule, names, values, len(sizes))
        if not kernel:
            raise_if(self.library.sch_schedule_error(self._schedule) or b"out of memory")
        return kernel

    def close(self) -> None:
        self.library.sch_schedule_free(self._schedule)
        self.library.sch_context_free(self._context)


class Pipeline:
    """A kernel and one call of it. It compiles the schedule, and then closes it."""

    def __init__(
        self, schedule: Schedule, threads: int, sizes: Mapping[str, int] | None = None
    ) -> None:
        self._library = schedule.library
        self._bound: dict[str, Array] = {}
        self._prepared: int | None = None
        with closing(schedule):
            self._kernel = schedule.compile(sizes or {})
        self._call = self._library.sch_call_new(self._kernel)
        self._library.sch_call_set_threads(self._call, threads)

    def bind(self, **arrays: Array) -> None:
        """The arrays must be in C order."""
        self._bound.update(arrays)
        for name, array in arrays.items():
            extents, kind = (c_int64 * array.ndim)(*array.shape), SCH_TYPES[array.dtype.name]
            self._library.sch_bind_dense_fn(
                self._call, name.encode(), array.ctypes.data, kind, extents, array.ndim
            )

    def bind_float(self, name: str, value: float) -> None:
        self._library.bind_float(self._call, name.encode(), value)

    def prepare(self) -> None:
        """Packs the weights, once for all later runs. Bind every argument first."""
        self._prepared = self._library.sch_prepare(self._call)
        if not self._prepared or self._library.sch_bind_prepared(self._call, self._prepared) != 0:
            raise_if(self._library.sch_call_error(self._call))

    def run(self) -> None:
        if self._library.sch_run(self._call) != 0:
            raise_if(self._library.sch_call_error(self._call))

    def run_repeatedly(self, runs: int) -> None:
        """The loop is in C, so Python adds nothing to the cost of each run."""
        if self._library.run_repeatedly(self._call, runs) != 0:
            raise_if(self._library.sch_call_error(self._call))

    def close(self) -> None:
        self._library.sch_call_free(self._call)
        self._library.sch_prepared_free(self._prepared)
        self._library.sch_kernel_free(self._kernel)


class Gpt:
    """A loaded and compiled model, with one KV cache."""

    def __init__(
        self,
        library: ctypes.CDLL,
        folder: Path,
        threads: int,
        weights: str = "f32",
        *,
        scheduling: str = "hand",
    ) -> None:
        self._library = library
        self._model = pointer()
        number = WEIGHT_FORMATS.index(weights)
        error = library.model_open(
            byref(self._model), bytes(folder), number, threads, SCHEDULINGS.index(scheduling)
        )
        if error is not None:
            self.close()
        raise_if(error)
        self.vocabulary: int = library.model_vocabulary(self._model)
        self.weight_bytes: int = library.model_weight_bytes(self._model)

    def encode(self, text: str) -> list[int]:
        data, ids, count = text.encode(), POINTER(c_int32)(), c_size_t()
        raise_if(self._library.model_encode(self._model, data, len(data), byref(ids), byref(count)))
        return [ids[i] for i in range(count.value)]

    def _run(self, ids: Sequence[int], position: int, rows: int) -> Floats:
        logits = np.empty((rows, self.vocabulary), np.float32)
        tokens, address = (c_int32 * len(ids))(*ids), logits.ctypes.data
        raise_if(
            self._library.model_predict(self._model, tokens, len(ids), position, rows, address)
        )
        return logits

    def predict(self, ids: Sequence[int], position: int) -> Floats:
        """Runs the tokens from `position` on, and returns the logits of the next."""
        return self._run(ids, position, 1).ravel()

    def all_logits(self, ids: Sequence[int]) -> Floats:
        return self._run(ids, 0, len(ids))

    def close(self) -> None:
        self._library.model_close(self._model)
