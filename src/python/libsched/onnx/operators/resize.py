"""Resize, one axis after another. Positions in the input are exact fractions of integers."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..builder import Builder
from ..element_types import FLOATS, literal
from ..errors import ModelError, UnsupportedError
from ..sizes import Integer, equal
from ..tensor import Index, Tensor, constants, integers, replace
from .table import choose, operator

Ratio = tuple[Integer, Integer]  # a numerator and a positive denominator


@dataclass(frozen=True)
class Axis:
    number: int
    old: Integer
    new: Integer
    scale: Ratio
    crop: tuple[Fraction, Fraction]


def half_pixel(a: Axis, i: Integer) -> Ratio:
    return (2 * i + 1) * a.scale[1] - a.scale[0], 2 * a.scale[0]


def crop_and_resize(a: Axis, i: Integer) -> Ratio:
    unit = math.lcm(a.crop[0].denominator, a.crop[1].denominator)
    start, end = (int(bound * unit) * (a.old - 1) for bound in a.crop)
    if equal(a.new, 1):
        return start + end, 2 * unit
    return start * (a.new - 1) + i * (end - start), unit * (a.new - 1)


# Where in the input the output's element i lies.
POSITIONS: dict[str, Callable[[Axis, Integer], Ratio]] = {
    "align_corners": lambda a, i: (0, 1) if equal(a.new, 1) else (i * (a.old - 1), a.new - 1),
    "asymmetric": lambda a, i: (i * a.scale[1], a.scale[0]),
    "half_pixel": half_pixel,
    "half_pixel_symmetric": lambda a, i: (
        (2 * i + 1 - a.new) * a.scale[1] + (a.old - 1) * a.scale[0],
        2 * a.scale[0],
    ),
    "pytorch_half_pixel": lambda a, i: (0, 1) if equal(a.new, 1) else half_pixel(a, i),
    "tf_crop_and_resize": crop_and_resize,
}
ROUNDINGS: dict[str, Callable[[Integer, Integer], Integer]] = {
    "ceil": lambda n, d: (n + d - 1) // d,
    "floor": lambda n, d: n // d,
    "round_prefer_ceil": lambda n, d: (2 * n + d) // (2 * d),
    "round_prefer_floor": lambda n, d: (2 * n + d - 1) // (2 * d),
}
# Each filter's radius, and its weight at a distance of t.
FILTERS = {
    "linear": (1, "max(0, 1 - {t})"),
    "cubic": (
        2,
        "select({t} <= 1, (({a} + 2) * {t} - ({a} + 3)) * {t} * {t} + 1, "
        "select({t} < 2, {a} * ((({t} - 5) * {t} + 8) * {t} - 4), 0))",
    ),
}


def simple_fraction(value: float) -> Fraction:
    """The fraction that an f32 was meant as, such as 1/3 for 0.33333334."""
    exact = Fraction(float(value))
    simple = exact.limit_denominator(10000)
    return simple if np.float32(simple) == np.float32(value) else exact


def reduced(new: Integer, old: Integer) -> Ratio:
    if isinstance(new, int) and isinstance(old, int):
        return Fraction(new, old).as_integer_ratio()
    return (new // old, 1) if new % old == 0 else (new, old)


def plan_axes(
    x: Tensor,
    numbers: list[int],
    roi: Tensor | None,
    scales: Tensor | Sequence[float] | None,
    sizes: Tensor | None,
    policy: str,
) -> list[Axis]:
    olds = [x.shape[number] for number in numbers]
    if sizes is not None and sizes.shape != [0]:
        news = integers(sizes)
        ratios = [reduced(new, old) for new, old in zip(news, olds, strict=True)]
        if policy != "stretch":
            pick = choose(
                "keep_aspect_ratio_policy", policy, {"not_larger": min, "not_smaller": max}
            )
            common = pick(Fraction(int(n), int(d)) for n, d in ratios)
            ratios = [common.as_integer_ratio()] * len(olds)
            news = [math.floor(common * int(old) + Fraction(1, 2)) for old in olds]
    elif scales is not None:
        factors = scales.numbers() if isinstance(scales, Tensor) else scales
        ratios = [simple_fraction(factor).as_integer_ratio() for factor in factors]
        news = [old * n // d for old, (n, d) in zip(olds, ratios, strict=True)]
    else:
        raise ModelError("it has neither scales nor sizes")
    count = len(numbers)
    ends = [simple_fraction(end) for end in (roi.numbers() if roi else [0] * count + [1] * count)]
    crops = zip(ends[:count], ends[count:], strict=True)
    return [Axis(*row) for row in zip(numbers, olds, news, ratios, crops, strict=True)]


def nearest(
    b: Builder, x: Tensor, a: Axis, position: Callable[[Integer], Ratio], mode: str
) -> Tensor:
    if not mode:  # Before opset 11, it depended on the scale.
        mode = "ceil" if a.scale[0] < a.scale[1] else "floor"
    rounding = choose("nearest_mode", mode, ROUNDINGS)

    def formula(i: Index) -> str:
        source = f"clamp({rounding(*position(i[a.number]))}, 0, {a.old - 1})"
        return x(*replace(i, a.number, source))

    return b.define(replace(x.shape, a.number, a.new), x.type, formula)


def interpolate(
    b: Builder,
    x: Tensor,
    a: Axis,
    position: Callable[[Integer], Ratio],
    radius: int,
    filter: Callable[..., str],
    antialias: int,
    exclude_outside: int,
) -> Tensor:
    stretch = Fraction(1)
    if antialias:
        stretch = max(stretch, Fraction(int(a.scale[1]), int(a.scale[0])))
    reach = math.ceil(radius * stretch)

    def tap(i: Integer, k: Integer) -> Integer:
        numerator, denominator = position(i)
        return numerator // denominator + k + 1 - reach

    def weigh(i: Index) -> str:
        numerator, denominator = position(i[0])
        fraction = f"{x.type}({numerator % denominator}) / {x.type}({denominator})"
        distance = f"abs({x.type}({i[1] + 1 - reach}) - {fraction})"
        weight = filter(t=distance if stretch == 1 else f"({distance} / {float(stretch)})")
        is_inside = f"0 <= {tap(*i)} && {tap(*i)} < {a.old}"
        return f"select({is_inside}, {weight}, 0)" if exclude_outside else weight

    weights = raw = b.define([a.new, 2 * reach], x.type, weigh, "weights")
    if stretch != 1 or exclude_outside:
        total = b.reduce("sum", [a.new], x.type, [2 * reach], lambda i, k: raw(*i, *k), "total")
        weights = b.define(raw.shape, x.type, lambda i: f"{raw(*i)} / {total(i[0])}", "shares")

    def term(i: Index, k: Index) -> str:
        source = f"clamp({tap(i[a.number], *k)}, 0, {a.old - 1})"
        return f"{weights(i[a.number], *k)} * {x(*replace(i, a.number, source))}"

    return b.reduce("sum", replace(x.shape, a.number, a.new), x.type, [2 * reach], term)


def extrapolate(b: Builder, x: Tensor, axes: Sequence[Axis], value: float) -> Tensor:
    def formula(i: Index) -> str:
        places = [(a, *crop_and_resize(a, i[a.number])) for a in axes]
        is_inside = " && ".join(f"0 <= {n} && {n} <= {(a.old - 1) * d}" for a, n, d in places)
        return f"select({is_inside}, {x(*i)}, {literal(value, x.type)})"

    return b.define(x.shape, x.type, formula)


@operator("Resize")
def resize(
    b: Builder,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | Sequence[float] | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "",
) -> Tensor:
    if b.opset < 11:  # The second input was the scales.
        roi, scales = None, roi or scales
    locate = choose("coordinate_transformation_mode", coordinate_transformation_mode, POSITIONS)
    is_cropped = locate is crop_and_resize
    numbers = [x.axis(axis) for axis in constants(axes or range(x.rank))]
    plan = plan_axes(
        x, numbers, roi if is_cropped else None, scales, sizes, keep_aspect_ratio_policy
    )
    for a in plan:
        if a.scale == (1, 1) and a.crop[0] == 0 and a.crop[1] == 1:
            continue
        position = functools.partial(locate, a)
        if mode == "nearest":
            x = nearest(b, x, a, position, nearest_mode)
        elif x.type in FLOATS:
            radius, weight = choose("mode", mode, FILTERS)
            filter = functools.partial(weight.format, a=literal(cubic_coeff_a, x.type))
            x = interpolate(b, x, a, position, radius, filter, antialias, exclude_outside)
        else:
            raise UnsupportedError(f"the value {mode!r} of 'mode' is not supported for integers")
    return extrapolate(b, x, plan, extrapolation_value) if is_cropped else x


@operator("Upsample")
def upsample(b: Builder, x: Tensor, scales: Tensor | Sequence[float], *, mode: str) -> Tensor:
    return resize(b, x, None, scales, mode=mode)
