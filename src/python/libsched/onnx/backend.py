"""The `onnx.backend` interface."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnx.backend.base
from onnx import helper

import libsched
from libsched import _native
from libsched._arrays import is_gpu_tensor

from .element_types import Array, to_numpy
from .errors import ModelError
from .importer import Algorithm, InputNeededError, import_model
from .model import Model, Source

Inputs = Sequence[Any] | Mapping[str, Any] | Array
MOST_VARIANTS = 16


def _as_input(given: Any) -> Any:
    """A tensor on a GPU stays there."""
    return given if is_gpu_tensor(given) else np.asarray(given)


def _holds(array: Any, dtype: np.dtype[Any]) -> bool:
    return bool(array.dtype == dtype) or str(array.dtype) == f"torch.{dtype}"


class HostValues(Mapping[str, Array]):
    """The inputs, for the few whose values decide a shape. Only those leave a GPU."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> Array:
        array = self._arrays[name]
        return np.asarray(array.detach().cpu() if is_gpu_tensor(array) else array)

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


@dataclass(eq=False)
class Variant:
    """The model as it was imported for some inputs."""

    algorithm: Algorithm
    kernel: libsched.Kernel


class PreparedModel(onnx.backend.base.BackendRep):
    """A model to run, from any number of threads. Its code is generated at the first run."""

    def __init__(self, model: Model, sizes: Mapping[str, int], options: dict[str, Any]) -> None:
        model.check_sizes(sizes)
        self._model, self._fixed, self._options = model, dict(sizes), options
        self._outputs = onnx.backend.base.namedtupledict("Outputs", model.outputs)
        self._variants: deque[Variant] = deque(maxlen=MOST_VARIANTS)  # the latest first
        self._lock = threading.Lock()
        if len(sizes) == len(model.dimensions):
            with contextlib.suppress(InputNeededError):
                self._find_variant(sizes, {})

    @property
    def kernel(self) -> libsched.Kernel:
        """That of the latest run, for its algorithm, schedule and views."""
        if not self._variants:
            raise ModelError("the model is imported at its first run, which gives its sizes")
        return self._variants[0].kernel

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name. The result has the outputs in order and by name."""
        if kwargs:
            raise TypeError(f"run takes no option {next(iter(kwargs))!r}; give options to prepare")
        variant, arguments = self._prepare_call(inputs)
        results = variant.kernel(**arguments)
        results = results if isinstance(results, tuple) else [results]
        by_name = dict(zip(variant.algorithm.outputs, results, strict=True))
        return self._outputs(*(by_name[name] for name in self._model.outputs))

    def tune(self, inputs: Inputs, **options: Any) -> None:
        """Measures schedules on these inputs, with `Kernel.tune`'s options, and keeps the best."""
        variant, arguments = self._prepare_call(inputs)
        variant.kernel = variant.kernel.tune(arguments, **options)

    def _prepare_call(self, inputs: Inputs) -> tuple[Variant, dict[str, Array]]:
        arrays = self._name_inputs(inputs)
        variant = self._find_variant(self._measure(arrays), HostValues(arrays))
        return variant, {variant.algorithm.inputs[name]: array for name, array in arrays.items()}

    def _name_inputs(self, inputs: Inputs) -> dict[str, Array]:
        names = [x.name for x in self._model.inputs]
        if isinstance(inputs, Mapping):
            if set(inputs) != set(names):
                raise ModelError(f"the model's inputs are {names}, but {list(inputs)} were given")
            return {name: _as_input(inputs[name]) for name in names}
        given = inputs if isinstance(inputs, Sequence) else [inputs]
        if len(given) != len(names):
            raise ModelError(f"the model's inputs are {names}, but {len(given)} were given")
        return {name: _as_input(array) for name, array in zip(names, given, strict=True)}

    def _measure(self, arrays: Mapping[str, Array]) -> dict[str, int]:
        """Checks the inputs' types and shapes, and returns the named dimensions."""
        sizes = dict(self._fixed)
        for x in self._model.inputs:
            array = arrays[x.name]
            if not _holds(array, to_numpy(x.type)):
                raise ModelError(f"{x.name!r} must hold {to_numpy(x.type)}, not {array.dtype}")
            for dimension, extent in zip(x.shape, array.shape, strict=False):
                if isinstance(dimension, str):
                    sizes.setdefault(dimension, extent)
            expected = [sizes.get(n, n) if isinstance(n, str) else n for n in x.shape]
            if expected != list(array.shape):
                is_plain = expected == list(x.shape) or len(expected) != array.ndim
                values = "" if is_plain else f", which is {expected}"
                raise ModelError(
                    f"{x.name!r} must have the shape {list(x.shape)}{values}, "
                    f"not {list(array.shape)}"
                )
        return sizes

    def _find_variant(self, sizes: Mapping[str, int], arrays: Mapping[str, Array]) -> Variant:
        with self._lock:
            variant = next((v for v in self._variants if v.algorithm.fits(sizes, arrays)), None)
            if variant:
                self._variants.remove(variant)
            else:
                algorithm = import_model(self._model, self._fixed, sizes, arrays)
                kernel = libsched.compile(
                    algorithm.text, constants=algorithm.weights, name="model", **self._options
                )
                variant = Variant(algorithm, kernel)
            self._variants.appendleft(variant)
            return variant


class Backend(onnx.backend.base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        if device in ("CUDA", "CUDA:0"):
            return _native.count_devices() > 0
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: Source, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether `prepare` takes it."""
        try:
            cls.prepare(model, device, **kwargs)
        except ModelError:
            return False
        return True

    @classmethod
    def prepare(
        cls,
        model: Source,
        device: str = "CPU",
        *,
        sizes: Mapping[str, int] | None = None,
        **options: Any,
    ) -> PreparedModel:
        """Takes a ModelProto or a file's path.

        sizes:   values at which to fix named dimensions. The others may differ from run to run.
        options: `threads`, `math`, `target`, `cache` and `schedule`, as for libsched.compile.
        """
        if not cls.supports_device(device):
            raise ModelError(
                f"the device {device!r} is not supported; there is 'CPU', and with a GPU 'CUDA'"
            )
        if device.startswith("CUDA"):
            options.setdefault("target", "cuda")
        # ONNX's test runner passes each test's tolerances on to the back end.
        options = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
        if unknown := options.keys() - {"threads", "math", "target", "cache", "schedule"}:
            raise TypeError(f"prepare takes no option {min(unknown)!r}")
        return PreparedModel(Model(model), sizes or {}, options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Takes an array for each of the node's inputs, and also the option `opset_version`."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise ModelError(f"the node's inputs are {names}, but {len(inputs)} were given")
        arrays = dict(zip(names, map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = options.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", declared, outputs),
            opset_imports=[helper.make_opsetid("", opset)],
        )
        return cls.prepare(model, device, **options).run(arrays)
