"""The command `libsched-onnx`, which is installed even if the package onnx is not."""

import sys


def main() -> None:
    try:
        from .onnx.__main__ import main as convert
    except ModuleNotFoundError as error:
        sys.exit(f"libsched-onnx: {error}")
    convert()
