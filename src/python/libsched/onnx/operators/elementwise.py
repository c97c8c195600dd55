"""Operators that compute each element from the same element of their inputs."""

import functools
import math
import string
from typing import Any

from ..builder import Builder
from ..element_types import FLOATS, from_onnx, literal
from ..errors import UnsupportedError
from ..tensor import Tensor, broadcast_shapes
from .table import OPERATORS, Operator, choose, operator

# x, y and z are the inputs, T is the type of x, and other names are attributes. `max` and `min`
# give their second operand if one is a NaN, so the input comes second.
FORMULAS = {
    "Abs": "abs({x})",
    "Acos": "acos({x})",
    "Acosh": "select({x} > 1e9, log({x}) + log({T}(2)), "
    "log1p({x} - 1 + sqrt({x} - 1) * sqrt({x} + 1)))",
    "Add": "{x} + {y}",
    "And": "{x} & {y}",
    "Asin": "asin({x})",
    "Asinh": "select({x} < 0, -1.0, 1.0) * select(abs({x}) > 1e9, log(abs({x})) + log({T}(2)), "
    "log1p(abs({x}) + {x} * {x} / (1 + sqrt(1 + {x} * {x}))))",
    "Atan": "atan({x})",
    "Atanh": "0.5 * (log1p({x}) - log1p(-{x}))",
    "BitwiseAnd": "{x} & {y}",
    "BitwiseNot": "~{x}",
    "BitwiseOr": "{x} | {y}",
    "BitwiseXor": "{x} ^ {y}",
    "Ceil": "ceil({x})",
    "Celu": "select({x} < 0, {alpha} * expm1({x} / {alpha}), {x})",
    "Cos": "cos({x})",
    "Cosh": "cosh({x})",
    "Elu": "select({x} < 0, {alpha} * expm1({x}), {x})",
    "Erf": "erf({x})",
    "Exp": "exp({x})",
    "Expm1": "expm1({x})",
    "Floor": "floor({x})",
    "HardSigmoid": "min(1, max(0, {alpha} * {x} + {beta}))",
    "HardSwish": "{x} * min(1, max(0, {x} / 6 + 0.5))",
    "LeakyRelu": "select({x} < 0, {alpha} * {x}, {x})",
    "Log": "log({x})",
    "Log1p": "log1p({x})",
    "Mul": "{x} * {y}",
    "Neg": "-{x}",
    "Not": "!{x}",
    "Or": "{x} | {y}",
    "PRelu": "select({x} < 0, {y} * {x}, {x})",
    "Reciprocal": "1 / {x}",
    "Relu": "max(0, {x})",
    "Round": "round({x})",
    "Selu": "{gamma} * select({x} < 0, {alpha} * expm1({x}), {x})",
    "Sigmoid": "1 / (1 + exp(-{x}))",
    "Sign": "select({x} > 0, {T}(1), select({x} < 0, {T}(-1), {x}))",
    "Sin": "sin({x})",
    "Sinh": "sinh({x})",
    "Softplus": "max(0, {x}) + log1p(exp(-abs({x})))",
    "Softsign": "{x} / (1 + abs({x}))",
    "Sqrt": "sqrt({x})",
    "Sub": "{x} - {y}",
    "Tan": "tan({x})",
    "Tanh": "tanh({x})",
    "ThresholdedRelu": "select({x} > {alpha}, {x}, 0)",
    "Xor": "{x} ^ {y}",
}
PREDICATES = {
    "Equal": "{x} == {y}",
    "Greater": "{x} > {y}",
    "GreaterOrEqual": "{x} >= {y}",
    "IsNaN": "{x} != {x}",
    "Less": "{x} < {y}",
    "LessOrEqual": "{x} <= {y}",
}
GELUS = {
    "none": f"0.5 * {{x}} * (1 + erf({{x}} * {math.sqrt(0.5)}))",
    "tanh": f"0.5 * {{x}} * (1 + tanh({math.sqrt(2 / math.pi)} * "
    "({x} + 0.044715 * {x} * {x} * {x})))",
}
# The language's division is Euclidean, and ONNX's rounds towards zero.
INTEGER_QUOTIENT = "{x} / {y} + select({x} < 0 && {x} % {y} != 0, select({y} < 0, {T}(-1), 1), 0)"


def apply(
    formula: str, type: str | None, b: Builder, *inputs: Tensor, **attributes: float
) -> Tensor:
    """Defines a tensor by a formula of the tables' kind. It has x's type, if `type` is None."""
    first = inputs[0].type
    fields = {name: literal(value, first) for name, value in attributes.items()} | {"T": first}
    return b.define(
        broadcast_shapes(*(x.shape for x in inputs)),
        type or first,
        lambda i: formula.format_map(
            fields | {name: x.broadcast(i) for name, x in zip("xyz", inputs, strict=False)}
        ),
    )


def attributes_in(formula: str) -> set[str]:
    return {field for _, field, _, _ in string.Formatter().parse(formula) if field} - set("xyzT")


for _formulas, _type in ((FORMULAS, None), (PREDICATES, "bool")):
    for _name, _text in _formulas.items():
        _formula = functools.partial(apply, _text, _type)
        OPERATORS[_name] = Operator(_formula, attributes_in(_text), computes=True)


@operator("Where", computes=False)
def where(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return apply("select({x}, {y}, {z})", x.type, b, condition, x, y)


@operator("Div")
def divide(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return apply("{x} / {y}" if x.type in FLOATS else INTEGER_QUOTIENT, None, b, x, y)


@operator("Mod")
def modulo(b: Builder, x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    if x.type in FLOATS:
        raise UnsupportedError("the remainder of floats is not supported")
    negative = "{x}" if fmod else "{y}"  # whose sign the result has
    formula = f"{{x}} % {{y}} - select({negative} < 0 && {{x}} % {{y}} != 0, abs({{y}}), 0)"
    return apply(formula, None, b, x, y)


@operator("Pow")
def power(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if y.rank <= x.rank and y.value is not None and y.value.size == 1 and y.value.item() in (2, 3):
        return apply(" * ".join(["{x}"] * int(y.value.item())), None, b, x)
    if x.type in FLOATS:
        return apply("pow({x}, {T}({y}))", None, b, x, y)
    # An error in the last place must not take a whole power down to the integer below it.
    exact = apply("pow(f64({x}), f64({y}))", "f64", b, x, y)
    return apply(
        "select(abs(round({x}) - {x}) < 1e-14 * abs({x}), round({x}), {x})", None, b, exact
    )


@operator("BitShift")
def bit_shift(b: Builder, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    formula = choose("direction", direction, {"LEFT": "{x} << {y}", "RIGHT": "{x} >> {y}"})
    return apply(formula, None, b, x, y)


@operator("Gelu")
def gelu(b: Builder, x: Tensor, *, approximate: str) -> Tensor:
    return apply(choose("approximate", approximate, GELUS), None, b, x)


@operator("IsInf")
def is_inf(b: Builder, x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    tests = ["{x} == -inf"] * bool(detect_negative) + ["{x} == inf"] * bool(detect_positive)
    return apply(" || ".join(tests) or "false", "bool", b, x)


@operator("Clip")
def clip(b: Builder, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    for function, bound in (("max", min), ("min", max)):
        if isinstance(bound, Tensor):
            x = apply(function + "({y}, {x})", None, b, x, bound)
        elif bound is not None:
            x = apply(function + "({bound}, {x})", None, b, x, bound=bound)
    return x


def combine(formula: str, b: Builder, *inputs: Tensor) -> Tensor:
    return functools.reduce(lambda x, y: apply(formula, None, b, x, y), inputs)


operator("Sum")(functools.partial(combine, "{x} + {y}"))


@operator("Mean")
def mean(b: Builder, *inputs: Tensor) -> Tensor:
    return apply(f"{{x}} / {len(inputs)}", None, b, combine("{x} + {y}", b, *inputs))


def extreme(function: str, b: Builder, *inputs: Tensor) -> Tensor:
    formula = function + "({x}, {y})"
    keeping_nan = f"select({{x}} != {{x}}, {{x}}, {formula})"
    return combine(keeping_nan if inputs[0].type in FLOATS else formula, b, *inputs)


operator("Max")(functools.partial(extreme, "max"))
operator("Min")(functools.partial(extreme, "min"))


# `saturate` and `round_mode` only concern the 8-bit floats.
@operator("Cast", computes=False)
def cast(b: Builder, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "") -> Tensor:
    return b.cast(x, from_onnx(to))


@operator("CastLike", computes=False)
def cast_like(
    b: Builder, x: Tensor, y: Tensor, *, saturate: int = 1, round_mode: str = ""
) -> Tensor:
    return b.cast(x, y.type)


@operator("BitCast", computes=False)
def bit_cast(b: Builder, x: Tensor, *, to: int) -> Tensor:
    type = from_onnx(to)
    cast = f"{type}({{x}})" if "bool" in (type, x.type) else f"bitcast({type}, {{x}})"
    return apply(cast, type, b, x)


@operator("Dropout", computes=False)
def dropout(
    b: Builder, x: Tensor, ratio: Any = None, training: Tensor | None = None, *, seed: int = 0
) -> list[Tensor]:
    if training and training.numbers().item() and (ratio is None or ratio.numbers().item() != 0):
        raise UnsupportedError("'training_mode' is not supported")
    return [x, b.define(x.shape, "bool", lambda _: "true", "mask")]
