"""Runs ONNX models, through the standard `onnx.backend` interface. docs/onnx.md is the guide.

>>> outputs = libsched.onnx.prepare("model.onnx").run([image])
"""

try:
    import onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("libsched.onnx needs the package onnx: pip install onnx") from error

from .backend import Backend, PreparedModel
from .errors import ModelError, UnsupportedError

is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

__all__ = [
    "Backend",
    "ModelError",
    "PreparedModel",
    "UnsupportedError",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]
