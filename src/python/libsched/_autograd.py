"""A kernel as a torch.autograd.Function.

Its backward pass is such a function too, of the gradient kernel, so gradients of any order work.
"""

from __future__ import annotations

import copy
import importlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._gradient import Backward
from ._runner import Runner
from ._types import Error, Window

# Makes the gradient kernel of a runner, by these arguments and of these outputs.
Differentiator = Callable[[Runner, Sequence[str], Sequence[str]], tuple[Runner, Backward]]
Names = tuple[str, ...]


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


def _copy_of(value: Any) -> Any:
    """PyTorch notices a change to a saved tensor, but not to any other array."""
    if isinstance(value, Window):
        return Window(_copy_of(value.array), value.origin)
    return np.array(value) if isinstance(value, memoryview) else copy.deepcopy(value)


def _number_in(tensor: Any, name: str) -> Any:
    if tensor.numel() != 1:
        raise Error(f"the parameter '{name}' takes one number, but its tensor has {tensor.numel()}")
    return tensor.item()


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
    stages: dict[tuple[Names, Names], Any] = {}
    lock = threading.Lock()

    def forward(ctx: Any, *values: Any) -> Any:
        if len(values) != len(names):
            raise Error(f"the function takes {', '.join(names)}, but got {len(values)} arguments")
        given = dict(zip(names, values, strict=True))
        for output, like in shaped_like.items():
            given[output] = given[like].new_empty(given[like].shape)
        for name in signature.params:
            if isinstance(given.get(name), torch.Tensor):
                given[name] = _number_in(given[name], name)
        results = runner.run(given)
        outputs = tuple(map(torch.as_tensor, results if isinstance(results, tuple) else [results]))
        ctx.mark_non_differentiable(*(each for each in outputs if not each.is_floating_point()))
        ctx.save_for_backward(*(each for each in values if isinstance(each, torch.Tensor)))
        if any(ctx.needs_input_grad):
            ctx.others = {i: _copy_of(v) for i, v in enumerate(values) if not torch.is_tensor(v)}
        ctx.set_materialize_grads(False)  # an unused output may have a slope that is not finite
        ctx.constants = runner.constants.snapshots
        return outputs if len(outputs) > 1 else outputs[0]

    def stage_for(by: Names, of: Names, constants: list[str]) -> Any:
        """A function of the forward arguments, the constants and the weights of those outputs."""
        with lock:
            if (by, of) not in stages:
                gradients, written = differentiate(runner, by, of)
                arguments = [*names, *constants, *written.weights.values()]
                buffers = {
                    result: name
                    for result, name in zip(written.results, by, strict=True)
                    if name not in signature.params
                }
                stages[by, of] = make_function(gradients, arguments, differentiate, buffers)
            return stages[by, of]

    def backward(ctx: Any, *weights: Any) -> tuple[Any, ...]:
        used = {
            name: weight
            for name, weight in zip(signature.outputs, weights, strict=True)
            if weight is not None
        }
        if not used:
            return (None,) * len(names)
        saved = iter(ctx.saved_tensors)
        values = [ctx.others[i] if i in ctx.others else next(saved) for i in range(len(names))]
        by = tuple(name for name, needed in zip(names, ctx.needs_input_grad, strict=True) if needed)
        constants = sorted(signature.const_inputs - set(names))
        results = stage_for(by, tuple(used), constants).apply(
            *values,
            *(ctx.constants[name].value for name in constants),
            *used.values(),
        )
        found = dict(zip(by, results if len(by) > 1 else [results], strict=True))
        return tuple(
            found[name].to(value).reshape(value.shape) if name in found else None
            for name, value in zip(names, values, strict=True)
        )

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("KernelFunction", (torch.autograd.Function,), members)
