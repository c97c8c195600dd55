"""The types of elements. The importer calls each by its name in the language, such as "f32"."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from .errors import UnsupportedError

Array: TypeAlias = NDArray[Any]

ONNX_CODES: dict[str, int] = {
    "bool": TensorProto.BOOL,
    "i8": TensorProto.INT8,
    "i16": TensorProto.INT16,
    "i32": TensorProto.INT32,
    "i64": TensorProto.INT64,
    "u8": TensorProto.UINT8,
    "u16": TensorProto.UINT16,
    "u32": TensorProto.UINT32,
    "u64": TensorProto.UINT64,
    "f16": TensorProto.FLOAT16,
    "bf16": TensorProto.BFLOAT16,
    "f32": TensorProto.FLOAT,
    "f64": TensorProto.DOUBLE,
}
HALVES = ("f16", "bf16")
BYTES = ("i8", "u8")
FLOATS = (*HALVES, "f32", "f64")


def from_onnx(code: int) -> str:
    for name, known in ONNX_CODES.items():
        if code == known:
            return name
    is_named = code in TensorProto.DataType.values()
    spelling = TensorProto.DataType.Name(code) if is_named else code
    raise UnsupportedError(f"the type {spelling} is not supported")


def from_numpy(dtype: np.dtype[Any]) -> str:
    return from_onnx(helper.np_dtype_to_tensor_dtype(dtype))


def to_numpy(type: str) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(ONNX_CODES[type])


def literal(value: Any, type: str) -> str:
    """The text of a number of that type, with no more digits than it needs."""
    if type == "bool":
        return "true" if value else "false"
    if type not in FLOATS:
        return f"{type}({int(value)})"
    convert = to_numpy(type).type
    exact = float(convert(value))
    short = str(np.float32(exact)) if type != "f64" else repr(exact)
    return f"{type}({short if float(convert(float(short))) == exact else repr(exact)})"


def lowest(type: str) -> str:
    if type == "bool":
        return "false"
    return literal(-np.inf if type in FLOATS else np.iinfo(to_numpy(type)).min, type)
