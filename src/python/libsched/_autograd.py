"""A kernel as a torch.autograd.Function.

Its backward pass is such a function too, of the gradient kernel, so gradients of any order work.
"""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._gradient import Backward
from ._runner import Runner
from ._types import Error

# Makes the gradient kernel of a runner, by these arguments.
Differentiator = Callable[[Runner, Sequence[str]], tuple[Runner, Backward]]


@dataclass(frozen=True)
class _Stage:
    function: Any  # of the forward arguments, and then the weights
    weighted: list[int]  # the positions of the outputs that have weights


def _check_names(runner: Runner, names: Sequence[str]) -> None:
    signature = runner.signature
    choices = [a.name for a in signature.arguments if a.role in ("input", "param")]
    for name in names:
        if name not in choices or names.count(name) > 1:
            raise Error(
                f"the function cannot take {name!r}{' twice' if name in choices else ''}\n"
                f"  help: the kernel's inputs and parameters are: {', '.join(choices)}",
                "options",
            )
    for argument in signature.arguments:
        if argument.role == "state":
            raise Error(
                f"the kernel changes the state '{argument.name}', which autograd cannot follow",
                "options",
            )


def make_function(
    runner: Runner,
    names: Sequence[str],
    differentiate: Differentiator,
    shaped_like: Mapping[str, str],
) -> Any:
    """Its `apply` takes those arguments. `shaped_like` gives outputs the shapes of some of them."""
    torch = importlib.import_module("torch")
    _check_names(runner, names)
    signature = runner.signature
    stages: dict[tuple[str, ...], _Stage] = {}
    lock = threading.Lock()

    def forward(ctx: Any, *values: Any) -> Any:
        if len(values) != len(names):
            raise Error(f"the function takes {', '.join(names)}, but got {len(values)} arguments")
        given = dict(zip(names, values, strict=True))
        for output, like in shaped_like.items():
            given[output] = given[like].new_empty(given[like].shape)
        for name in signature.params:
            if isinstance(given.get(name), torch.Tensor):
                given[name] = given[name].item()
        results = runner.run(given)
        outputs = tuple(map(torch.as_tensor, results if isinstance(results, tuple) else [results]))
        ctx.mark_non_differentiable(*(each for each in outputs if not each.is_floating_point()))
        ctx.save_for_backward(*(each for each in values if isinstance(each, torch.Tensor)))
        ctx.others = {i: v for i, v in enumerate(values) if not isinstance(v, torch.Tensor)}
        ctx.constants = runner.constants.snapshots
        return outputs if len(outputs) > 1 else outputs[0]

    def stage_for(by: tuple[str, ...], constants: list[str]) -> _Stage:
        with lock:
            if by not in stages:
                gradients, written = differentiate(runner, by)
                arguments = [*names, *constants, *written.weights.values()]
                buffers = {
                    result: name
                    for result, name in zip(written.results, by, strict=True)
                    if name not in signature.params
                }
                stages[by] = _Stage(
                    make_function(gradients, arguments, differentiate, buffers),
                    [signature.outputs.index(name) for name in written.weights],
                )
            return stages[by]

    def backward(ctx: Any, *weights: Any) -> tuple[Any, ...]:
        saved = iter(ctx.saved_tensors)
        values = [ctx.others[i] if i in ctx.others else next(saved) for i in range(len(names))]
        by = tuple(name for name, needed in zip(names, ctx.needs_input_grad, strict=True) if needed)
        constants = sorted(signature.const_inputs - set(names))
        stage = stage_for(by, constants)
        results = stage.function.apply(
            *values,
            *(ctx.constants[name].value for name in constants),
            *(weights[position] for position in stage.weighted),
        )
        found = dict(zip(by, results if len(by) > 1 else [results], strict=True))
        return tuple(
            found[name].to(value).reshape(value.shape) if name in found else None
            for name, value in zip(names, values, strict=True)
        )

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("KernelFunction", (torch.autograd.Function,), members)
