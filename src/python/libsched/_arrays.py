"""All that the package knows of NumPy, PyTorch and DLPack."""

import importlib
import math
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._types import Error, Window

# NumPy and PyTorch use the same names.
TYPE_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
}
MAX_RANK = 16
NO_WAIT = -1  # as a stream, in DLPack
CACHE_LINE = 64
# Below this many bytes, aligning an output takes longer than unaligned vector stores would.
LEAST_ALIGNED_BYTES = 1 << 16


class Buffer(NamedTuple):
    """An array as the C half has read it."""

    name: str
    type: str
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    has_origin: bool
    is_on_device: bool


def numpy_type(name: str) -> np.dtype[Any]:
    if name == "bf16":
        importlib.import_module("ml_dtypes")  # which teaches NumPy the name, and takes a while
    return np.dtype(TYPE_NAMES[name])


def is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_gpu_tensor(array: Any) -> bool:
    return is_tensor(array) and bool(array.is_cuda)


def current_stream() -> int:
    """The handle of the stream on which PyTorch now queues this thread's work."""
    return int(sys.modules["torch"].cuda.current_stream().cuda_stream)


def finish_current_stream() -> None:
    sys.modules["torch"].cuda.current_stream().synchronize()


def _unwrap(given: Any) -> tuple[Any, tuple[int, ...] | None]:
    return (given.array, tuple(given.origin)) if isinstance(given, Window) else (given, None)


def _adapt_numpy(name: str, array: NDArray[Any], is_written: bool) -> tuple[Any, bool]:
    if array.dtype.name not in TYPE_NAMES.values():
        raise Error(f"the array for '{name}' holds {array.dtype}, which libsched has no type for")
    if not array.dtype.isnative:
        raise Error(
            f"the array for '{name}' is big-endian\n"
            f"  help: convert it with .astype('{array.dtype.name}')"
        )
    if array.ndim > MAX_RANK:
        raise Error(f"the array for '{name}' has rank {array.ndim}, and the limit is {MAX_RANK}")
    if is_written and not array.flags.writeable:
        raise Error(f"'{name}' is written, but its array is read-only")
    if any(s % array.itemsize for s, n in zip(array.strides, array.shape, strict=True) if n > 1):
        if is_written:
            raise Error(f"the strides of '{name}' are not whole elements, so it cannot be written")
        array = array.copy()  # a field of a packed record
    is_bf16 = array.dtype.name == "bfloat16"
    return array.view(np.uint16) if is_bf16 else array, is_bf16


def _export_tensor(name: str, array: Any, is_written: bool, stream: int | None) -> object:
    try:
        if is_tensor(array):
            if array.is_neg():  # DLPack would leave out the pending negation
                raise Error(f"the tensor for '{name}' is a negated view\n  help: use resolve_neg()")
            array = array if is_written else array.detach()
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # it knows only DLPack 0.x
            return array.__dlpack__()
    except (BufferError, RuntimeError) as error:
        raise Error(f"cannot use the array for '{name}': {error}") from None


def adapt(name: str, array: Any, is_written: bool) -> tuple[Any, bool, tuple[int, ...] | None]:
    """For an array that the C half cannot read at once: a DLPack capsule or a buffer that it can,
    whether that buffer's 16-bit integers stand for bf16, and the array's origin if it has one."""
    torch = sys.modules.get("torch")
    if (
        torch
        and type(array) is torch.Tensor
        and array.is_cpu
        and not (array.is_neg() or (is_written and array.requires_grad))
    ):
        try:
            return torch.to_dlpack(array), False, None  # several times as quick as __dlpack__
        except (BufferError, RuntimeError):
            pass  # the general way words the refusal
    # With no stream named, a GPU's producer makes CUDA's default stream wait for its work. The
    # runner follows PyTorch's own stream, so that is told to do nothing.
    stream = NO_WAIT if is_gpu_tensor(array) else None
    array, origin = _unwrap(array)
    if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray):
        return _export_tensor(name, array, is_written, stream), False, origin
    try:
        view = array if isinstance(array, np.ndarray | np.generic) else memoryview(array)
    except TypeError:
        raise Error(
            f"'{name}' must be an array, not {type(array).__name__}\n"
            "  help: give a NumPy array, a PyTorch tensor, or any object with DLPack or a buffer"
        ) from None
    if is_written and isinstance(view, np.generic):
        raise Error(f"'{name}' is written, so it needs an array and not a scalar")
    return *_adapt_numpy(name, np.asarray(view), is_written), origin


# Outputs


def _aligned_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    memory = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def numpy_allocator(shape: tuple[int, ...], element: str) -> Callable[[], Any]:
    dtype = numpy_type(element)
    is_large = math.prod(shape) * dtype.itemsize >= LEAST_ALIGNED_BYTES
    return partial(_aligned_array if is_large else np.empty, shape, dtype)


def _bf16_tensor(array: NDArray[Any]) -> Any:
    torch = sys.modules["torch"]
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)


class Allocation(NamedTuple):
    """How to make an output. If there is a `convert`, the caller gets what it makes of that."""

    name: str
    allocate: Callable[[], Any]
    convert: Callable[[Any], Any] | None


def plan_allocation(name: str, shape: tuple[int, ...], element: str, like: Any) -> Allocation:
    """A tensor on the same device if `like` is a tensor, and otherwise a NumPy array."""
    if not is_tensor(like):
        return Allocation(name, numpy_allocator(shape, element), None)
    torch = sys.modules["torch"]
    if like.is_cpu:  # this takes half as long as making a tensor and reading that
        convert = _bf16_tensor if element == "bf16" else torch.from_numpy
        return Allocation(name, numpy_allocator(shape, element), convert)
    dtype = getattr(torch, TYPE_NAMES[element])
    return Allocation(name, partial(torch.empty, shape, dtype=dtype, device=like.device), None)


# Const inputs


def _bits(buffer: Buffer) -> NDArray[Any]:
    """Its elements as unsigned integers, so that NaNs compare equal and the two zeros do not."""
    if buffer.is_on_device:
        raise Error(
            f"the const input '{buffer.name}' is in a GPU's memory, where it cannot be copied\n"
            "  help: give it from the host's memory, or declare it as a plain input"
        )
    typestr = f"<u{numpy_type(buffer.type).itemsize}"
    if 0 in buffer.shape:
        return np.empty(buffer.shape, typestr)
    interface = {
        "version": 3,
        "data": (buffer.address, True),
        "shape": buffer.shape,
        "strides": buffer.strides,
        "typestr": typestr,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _is_immutable(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return isinstance(array, bytes)


class Snapshot:
    """A const input's contents when it was given. `value` is an argument that has them."""

    def __init__(self, given: Any, buffer: Buffer) -> None:
        array, origin = _unwrap(given)
        self._layout = buffer.type, buffer.shape, origin
        if isinstance(array, np.ndarray) and array.flags.c_contiguous and _is_immutable(array):
            kept = array.view(np.ndarray)
        else:
            bits = _bits(buffer)
            kept = _aligned_array(buffer.shape, numpy_type(buffer.type))
            kept.view(bits.dtype)[...] = bits
        self._array = kept
        self.value = kept if origin is None else Window(kept, origin)

    def matches(self, given: Any, buffer: Buffer) -> bool:
        if self._layout != (buffer.type, buffer.shape, _unwrap(given)[1]):
            return False
        bits = _bits(buffer)
        own_bits = self._array.view(bits.dtype)
        is_own_memory = (own_bits.ctypes.data, own_bits.strides) == (buffer.address, bits.strides)
        return is_own_memory or np.array_equal(bits, own_bits)
