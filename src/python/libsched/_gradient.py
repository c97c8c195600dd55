"""Writes the algorithm of a kernel's gradients, by adding statements to the kernel's own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ._signature import Signature
from ._types import Argument, Error

BUFFER = re.compile(r"^(?:const input|input|output) (\w+)(?:: \w+)?\[(.*)\]$", re.MULTILINE)
OUTPUT = re.compile(r"^output .*\n", re.MULTILINE)


def is_float(argument: Argument) -> bool:
    return argument.type in ("f16", "bf16", "f32", "f64")


@dataclass(frozen=True)
class Backward:
    text: str
    weights: dict[str, str]  # the input that it has for each float output that counts
    results: list[str]  # its outputs


class _Names:
    """Gives out names that an algorithm does not use."""

    def __init__(self, text: str) -> None:
        self._taken = set(re.findall(r"\w+", text))

    def new(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name


def _dimensions(shape: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    dimensions, depth = [""], 0
    for character in shape:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            dimensions.append("")
        else:
            dimensions[-1] += character
    return [dimension.strip() for dimension in dimensions if dimension]


def _check(signature: Signature, by: Sequence[str]) -> None:
    for argument in signature.arguments:
        if argument.role == "state":
            raise Error(
                f"the kernel changes the state '{argument.name}', so it has no gradient kernel\n"
                "  help: write the gradients in the algorithm itself",
                "options",
            )
    choices = [a.name for a in signature.arguments if a.role != "output" and is_float(a)]
    for name in by or [""]:
        if name not in choices or by.count(name) > 1:
            cause = f"{name!r} is named twice" if name in choices else f"there is none by {name!r}"
            raise Error(
                f"cannot take the gradients: {cause if by else 'none is named'}\n"
                f"  help: the float inputs and parameters are: {', '.join(choices) or 'none'}",
                "options",
            )
    if not any(is_float(signature.by_name[name]) for name in signature.outputs):
        raise Error("the kernel has no float output, so it has no gradient", "options")


def write_backward(
    algorithm: str, signature: Signature, by: Sequence[str], of: Sequence[str]
) -> Backward:
    """`algorithm` is as the printer writes it. One total over the outputs `of` shares the work."""
    _check(signature, by)
    names, shapes = _Names(algorithm), dict(BUFFER.findall(algorithm))
    lines, weights, totals = [], {}, []
    for output in filter(is_float, map(signature.by_name.__getitem__, of)):
        func, _, member = output.name.partition(".")
        weight = weights[output.name] = names.new(f"d_{output.name.replace('.', '_')}")
        shape = [names.new("extent") if d == "_" else d for d in _dimensions(shapes[func])]
        lines.append(f"input {weight}: {output.type}[{', '.join(shape)}]")
        variables = [names.new("i") for _ in shape]
        point = ", ".join(variables)
        read = f"{func}({point})[{member}]" if member else f"{func}({point})"
        widened = "{}" if output.type in ("f32", "f64") else "f32({})"
        term = " * ".join(map(widened.format, (read, f"{weight}({point})")))
        ranges = ", ".join(
            f"{variable} in {dimension if '..' in dimension else f'0..{dimension}'}"
            for variable, dimension in zip(variables, shape, strict=True)
        )
        totals.append(f"f64(sum({term} for {ranges}))" if ranges else f"f64({term})")
    total = names.new("weighted")
    lines.append(f"{total}() = {' + '.join(totals)}")
    results = [names.new(f"d_{name}") for name in by]
    for name, result in zip(by, results, strict=True):
        lines.append(f"{result} = gradient({total}, {name})")
        lines.append(f"output {result}[{shapes.get(name, '')}]")
    return Backward(OUTPUT.sub("", algorithm) + "\n".join(lines) + "\n", weights, results)
