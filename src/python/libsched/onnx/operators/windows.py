"""Convolutions and pooling, in any number of dimensions. The first two are batch and channel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..builder import Builder
from ..element_types import literal, lowest
from ..errors import ModelError, UnsupportedError
from ..sizes import Integer, ceil_divide
from ..tensor import Index, Shape, Tensor, require_equal
from .elementwise import apply
from .layout import flat_position
from .products import summed_type, times
from .table import choose, operator

GEOMETRY = ("auto_pad", "pads", "strides", "dilations", "kernel_shape")
# Whether the smaller half of an odd amount of padding comes first.
SAME_PADDINGS = {"SAME_UPPER": True, "SAME_LOWER": False}
# Implementations disagree about where such windows start.
NEGATIVE_PADDING = "an 'auto_pad' that needs negative padding is not supported"


@dataclass
class Window:
    """How a window slides along one axis."""

    extent: Integer  # of the input
    taps: Integer
    stride: int
    dilation: int
    before: Integer
    after: Integer
    count: Integer = 0  # of its places, which is the output's extent

    @property
    def span(self) -> Integer:
        return (self.taps - 1) * self.dilation + 1

    def position(self, place: Integer, tap: Integer) -> Integer:
        return place * self.stride + tap * self.dilation - self.before

    @property
    def taps_before_the_end(self) -> Integer:
        """Any later ones are beyond the input, wherever the window is."""
        reach = self.extent + self.before
        if isinstance(reach, int) and isinstance(self.taps, int):
            return max(1, min(self.taps, -(-reach // self.dilation)))
        return self.taps

    def share_padding(self, total: Integer, is_less_before: bool) -> None:
        self.before = total // 2 if is_less_before else total - total // 2
        self.after = total - self.before


def read_windows(x: Tensor, taps: Shape, geometry: dict[str, Any]) -> list[Window]:
    rank = x.rank - 2
    require_equal(geometry.get("kernel_shape", taps), taps, "'kernel_shape' and the weights' shape")
    strides, dilations = (geometry.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads = geometry.get("pads", [0] * 2 * rank)
    if min(strides + dilations, default=1) < 1:
        raise ModelError("strides and dilations must be positive")
    rows = zip(x.shape[2:], taps, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return [Window(*row) for row in rows]


def slide(x: Tensor, taps: Shape, geometry: dict[str, Any], ceil_mode: int = 0) -> list[Window]:
    windows, auto_pad = read_windows(x, taps, geometry), geometry["auto_pad"]
    for w in windows:
        if auto_pad not in ("NOTSET", "VALID"):
            w.count = ceil_divide(w.extent, w.stride)
            total = (w.count - 1) * w.stride + w.span - w.extent
            if w.stride > w.span + 1 and total < -1:
                raise UnsupportedError(NEGATIVE_PADDING)
            w.share_padding(max(total, 0), choose("auto_pad", auto_pad, SAME_PADDINGS))
            continue
        room = w.extent + w.before + w.after - w.span
        w.count = room // w.stride + 1
        if ceil_mode and auto_pad == "NOTSET":
            w.count = ceil_divide(room, w.stride) + 1
            may_start_outside = w.after + w.stride > w.span
            if may_start_outside and w.position(w.count - 1, 0) >= w.extent:
                w.count -= 1
    return windows


def padded(
    b: Builder, x: Tensor, windows: Sequence[Window], value: str, ceil_mode: int = 0
) -> Tensor:
    bounds = [w.extent if (w.before, w.after, ceil_mode) != (0, 0, 0) else "_" for w in windows]
    is_padded = any(bound != "_" for bound in bounds)
    return b.pad(x, "pad_constant", ["_", "_", *bounds], value) if is_padded else x


def positions(windows: Sequence[Window], places: Index, taps: Index) -> list[Integer]:
    return [w.position(*pair) for w, *pair in zip(windows, places, taps, strict=True)]


def add_bias(b: Builder, x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    require_equal(bias.shape, x.shape[1:2], "the numbers of biases and of channels")
    return b.define(x.shape, x.type, lambda i: f"{x(*i)} + {bias(i[1])}", "biased")


def convolve(
    b: Builder, x: Tensor, w: Tensor, outside: str, *, group: int, **geometry: Any
) -> Tensor:
    """`outside` is the value of the padding."""
    filters, depth, *taps = w.shape
    require_equal([x.shape[1], filters % group], [depth * group, 0], "the numbers of channels")
    windows = slide(x, taps, geometry)
    source = padded(b, x, windows, outside)

    def term(i: Index, k: Index) -> str:
        first_channel = i[1] // (filters // group) * depth if group > 1 else 0
        pixel = source(i[0], first_channel + k[0], *positions(windows, i[2:], k[1:]))
        return times(x, pixel, w(i[1], *k))

    shape = [x.shape[0], filters, *(window.count for window in windows)]
    return b.reduce("sum", shape, summed_type(x), [depth, *taps], term)


@operator("Conv", also=["group", *GEOMETRY])
def conv(b: Builder, x: Tensor, w: Tensor, bias: Tensor | None = None, **geometry: Any) -> Tensor:
    return add_bias(b, convolve(b, x, w, literal(0, x.type), **geometry), bias)


@operator("ConvTranspose", also=GEOMETRY)
def conv_transpose(
    b: Builder,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **geometry: Any,
) -> Tensor:
    """With a stride of s, the outputs s * q + phase are a plain convolution over q, by the taps
    s * k + phase. So there is one for each phase, and the result interleaves them."""
    channels, group_filters, *taps = w.shape
    require_equal([x.shape[1], channels % group], [channels, 0], "the numbers of channels")
    windows, depth = read_windows(x, taps, geometry), channels // group
    rank, auto_pad = len(windows), geometry["auto_pad"]
    for axis, v in enumerate(windows):
        whole = (v.extent - 1) * v.stride + v.span + (output_padding[axis] if output_padding else 0)
        v.count = whole - v.before - v.after
        if output_shape or auto_pad in SAME_PADDINGS:
            v.count = output_shape[axis - rank] if output_shape else v.extent * v.stride
            if not output_shape and whole < v.count:
                raise UnsupportedError(NEGATIVE_PADDING)
            v.share_padding(max(whole - v.count, 0), auto_pad == "SAME_UPPER")
    source = b.pad(x, "pad_constant", ["_", "_", *x.shape[2:]], literal(0, x.type))

    def offsets(i: Index, k: Index) -> list[tuple[Window, Integer]]:
        phases = zip(windows, i[2 : 2 + rank], k[1:], strict=True)
        return [(v, v.stride * step + (phase if v.stride > 1 else 0)) for v, phase, step in phases]

    def term(i: Index, k: Index) -> str:
        channel, filter = k[0], i[1]
        if group > 1:
            channel, filter = channel + filter // group_filters * depth, filter % group_filters
        places = [q - step for q, step in zip(i[2 + rank :], k[1:], strict=True)]
        tap = [  # Bounds inference does not carry the condition of is_tap through a division.
            f"min({offset // v.dilation}, {v.taps - 1})" if v.dilation > 1 else offset
            for v, offset in offsets(i, k)
        ]
        return f"{source(i[0], channel, *places)} * {w(channel, filter, *tap)}"

    def is_tap(i: Index, k: Index) -> str:
        tests = [f"{offset} < {v.span}" for v, offset in offsets(i, k) if v.span % v.stride != 0]
        tests += [f"{offset % v.dilation} == 0" for v, offset in offsets(i, k) if v.dilation > 1]
        return " && ".join(tests)

    outer = [x.shape[0], group_filters * group]
    shape = [*outer, *(v.stride for v in windows)]
    shape += [ceil_divide(v.before + v.count, v.stride) for v in windows]
    steps = [ceil_divide(v.span, v.stride) for v in windows]
    phases = b.reduce("sum", shape, x.type, [depth, *steps], term, "phases", is_tap)

    def interleave(i: Index) -> Index:
        places = [(place + v.before, v.stride) for place, v in zip(i[2:], windows, strict=True)]
        return [*i[:2], *(t % stride for t, stride in places), *(t // s for t, s in places)]

    return add_bias(b, b.view(phases, [*outer, *(v.count for v in windows)], interleave), bias)


def pool(b: Builder, reduction: str, source: Tensor, windows: Sequence[Window]) -> Tensor:
    return b.reduce(
        reduction,
        [*source.shape[:2], *(w.count for w in windows)],
        source.type,
        [w.taps_before_the_end for w in windows],
        lambda i, k: source(*i[:2], *positions(windows, i[2:], k)),
    )


@operator("MaxPool", also=GEOMETRY)
def max_pool(
    b: Builder, x: Tensor, *, ceil_mode: int = 0, storage_order: int = 0, **geometry: Any
) -> list[Tensor]:
    windows = slide(x, geometry["kernel_shape"], geometry, ceil_mode)
    source = padded(b, x, windows, lowest(x.type), ceil_mode)
    peak = pool(b, "max", source, windows)

    def place(i: Index, k: Index) -> str:
        order = slice(None, None, -1 if storage_order else 1)
        index = [*i[:2], *positions(windows, i[2:], k)[order]]
        return f"i64({flat_position(index, [*x.shape[:2], *x.shape[2:][order]])})"

    def is_peak(i: Index, k: Index) -> str:
        index = positions(windows, i[2:], k)
        inside = [f"0 <= {p} && {p} < {w.extent}" for p, w in zip(index, windows, strict=True)]
        return " && ".join([*inside, f"{source(*i[:2], *index)} == {peak(*i)}"])

    taps = [w.taps for w in windows]
    return [peak, b.reduce("min", peak.shape, "i64", taps, place, "place", is_peak)]


@operator("AveragePool", also=GEOMETRY)
def average_pool(
    b: Builder, x: Tensor, *, ceil_mode: int = 0, count_include_pad: int = 0, **geometry: Any
) -> Tensor:
    windows = slide(x, geometry["kernel_shape"], geometry, ceil_mode)
    if ceil_mode and count_include_pad and any(w.dilation > 1 for w in windows):
        # ONNX's tests and ONNX Runtime divide such a window by different counts.
        raise UnsupportedError(
            "'dilations' with 'ceil_mode' and 'count_include_pad' is not supported"
        )
    total = pool(b, "sum", padded(b, x, windows, literal(0, x.type), ceil_mode), windows)

    def count_taps(w: Window) -> Tensor:
        """How many of each window's taps count, along one axis."""
        start, end = (-w.before, w.extent + w.after) if count_include_pad else (0, w.extent)

        def is_counted(i: Index, k: Index) -> str:
            return f"{start} <= {w.position(*i, *k)} && {w.position(*i, *k)} < {end}"

        one = literal(1, x.type)
        return b.reduce("sum", [w.count], x.type, [w.taps], lambda *_: one, "taps", is_counted)

    if not ceil_mode and (count_include_pad or all((w.before, w.after) == (0, 0) for w in windows)):
        return apply(f"{{x}} / {math.prod(w.taps for w in windows)}", None, b, total)
    counts = [count_taps(w) for w in windows]
    return b.define(
        total.shape,
        x.type,
        lambda i: f"{total(*i)} / ({' * '.join(n(i[a]) for a, n in enumerate(counts, 2))})",
    )


@operator("LpPool", also=GEOMETRY)
def lp_pool(b: Builder, x: Tensor, *, p: int, ceil_mode: int = 0, **geometry: Any) -> Tensor:
    windows = slide(x, geometry["kernel_shape"], geometry, ceil_mode)
    powers = apply(f"pow(abs({{x}}), {p})", None, b, x)
    total = pool(b, "sum", padded(b, powers, windows, literal(0, x.type), ceil_mode), windows)
    return apply(f"pow({{x}}, {1 / p})", None, b, total)
