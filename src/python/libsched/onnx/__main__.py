"""The command `libsched-onnx`, which turns a model into files."""

import argparse
import signal
import sys
from pathlib import Path

import libsched

from .export import write_algorithm, write_object
from .importer import import_model
from .model import Model

USUAL_SIZE = 64  # of a named dimension that no option gives


def parse_sizes(text: str) -> list[tuple[str, int]]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    if not all(name and value.isdecimal() for name, _, value in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SIZE,...")
    return [(name, int(value)) for name, _, value in pairs]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="libsched-onnx",
        description="Writes an ONNX model as NAME.algo and its weights, NAME.npz; or with --object "
        "as NAME.o, NAME.h and NAME.weights, which run with libsched_runtime alone.",
    )
    add = parser.add_argument
    add("model", type=Path, help="the .onnx file")
    add("-o", dest="stem", metavar="NAME", type=Path, required=True, help="without an extension")
    add("--object", action="store_true", help="compile it for C programs")
    for option, meaning in (("--set", "fixes named dimensions"), ("--shape", "their likely sizes")):
        add(option, metavar="N=V,...", type=parse_sizes, action="extend", default=[], help=meaning)
    add = parser.add_argument_group("with --object").add_argument
    add("--schedule", metavar="FILE", type=Path, help="for the .algo; the rest is automatic")
    add("--target", help="such as x86-64-v3,x86-64-v4; by default, host")
    add("--math", choices=["strict", "repro", "fast"], help="by default, repro")
    add("--function", metavar="NAME", help="the C function; by default, from -o")
    arguments = parser.parse_args()
    for option in ("schedule", "target", "math", "function"):
        if getattr(arguments, option) and not arguments.object:
            parser.error(f"--{option} needs --object")
    if arguments.stem.name in ("", ".."):
        parser.error("-o needs the files' name, not only their folder")
    if arguments.stem.suffix in (".algo", ".npz", ".o", ".h", ".weights"):
        arguments.stem = arguments.stem.with_suffix("")
    return arguments


def convert(arguments: argparse.Namespace) -> None:
    model, fixed, likely = Model(arguments.model), dict(arguments.set), dict(arguments.shape)
    model.check_sizes(fixed | likely)
    guessed = {name: USUAL_SIZE for name in model.dimensions if name not in fixed | likely}
    if guessed:
        guesses = ", ".join(f"{name!r} = {size}" for name, size in guessed.items())
        print(f"libsched-onnx: with no --shape, it expects {guesses}", file=sys.stderr)
    algorithm = import_model(model, fixed, guessed | likely, {})
    kernel = libsched.compile(
        algorithm.text,
        arguments.schedule,
        auto=True,
        math=arguments.math or "repro",
        estimates=algorithm.assumptions.sizes,
        name="model",
    )
    if arguments.object:
        target = arguments.target or "host"
        write_object(algorithm, kernel, arguments.stem, arguments.function, target)
    else:
        write_algorithm(algorithm, arguments.stem)


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go
    try:
        convert(arguments)
    except libsched.Error as error:
        sys.exit(f"libsched-onnx: {error}")
    except OSError as error:
        sys.exit(f"libsched-onnx: cannot write {str(arguments.stem)!r}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
