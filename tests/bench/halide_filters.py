"""The algorithms of examples/image, in Halide. Width and height are given at run time."""

import math
from typing import Any

import halide as hl
import numpy as np

from halide_algorithm import Algorithm, c, i, j, k, v, x, y, z

LEVELS = 6  # of the local Laplacian filter's pyramids


def promise_interleaved(image: Any) -> None:
    image.dim(0).set_stride(3)
    image.dim(2).set_stride(1).set_bounds(0, 3)


def start_filter() -> Algorithm:
    f = Algorithm()
    promise_interleaved(f.add_input("src", hl.UInt(8), 3))
    return f


def finish_filter(f: Algorithm) -> Algorithm:
    f.finish(f.dst.bound(c, 0, 3))
    promise_interleaved(f.dst.output_buffer())
    return f


def pad_edge(f: Algorithm, source: Any) -> None:
    window = [hl.Range(0, f.src.width()), hl.Range(0, f.src.height())]
    f["edged"] = hl.BoundaryConditions.repeat_edge(source, window)


def to_byte(value: Any) -> Any:
    return hl.u8_sat(hl.i32(hl.round(value)))


def thousand_lumas(image: Any) -> Any:
    red, green, blue = (hl.i32(image[x, y, colour]) for colour in range(3))
    return 299 * red + 587 * green + 114 * blue


def luma_byte(image: Any) -> Any:
    return hl.u8(hl.u32(thousand_lumas(image) + 500) // 1000)


def binomial(func: Any, along: Any, *indices: Any) -> Any:
    """With the weights 1 4 6 4 1."""
    taps = [
        func[tuple(index + offset if index is along else index for index in indices)]
        for offset in range(-2, 3)
    ]
    return taps[0] + 4 * taps[1] + 6 * taps[2] + 4 * taps[3] + taps[4]


def blur() -> Algorithm:
    sigma = 2.0
    radius = math.ceil(3 * sigma)
    f = start_filter()
    (tap,) = f.add_reduction(i=(-radius, 2 * radius + 1))
    f.bell[i] = hl.exp(-0.5 * (hl.f32(i) / sigma) * (hl.f32(i) / sigma))
    f.total[()] = hl.f32(0)
    f.total[()] += f.bell[tap]
    f.weight[i] = f.bell[i] / f.total[()]

    pad_edge(f, f.src)
    f.plane[x, y, c] = hl.f32(f.edged[x, y, c])
    f.down[x, y, c] = hl.f32(0)
    f.down[x, y, c] += f.weight[tap] * f.plane[x, y + tap, c]
    f.across[x, y, c] = hl.f32(0)
    f.across[x, y, c] += f.weight[tap] * f.down[x + tap, y, c]
    f.dst[x, y, c] = to_byte(f.across[x, y, c])
    return finish_filter(f)


def unsharp() -> Algorithm:
    amount = 1.5
    f = start_filter()
    pad_edge(f, f.src)
    red, green, blue = (hl.f32(f.edged[x, y, colour]) for colour in range(3))
    f.luma[x, y] = hl.f32(0.299) * red + hl.f32(0.587) * green + hl.f32(0.114) * blue
    f.down[x, y] = binomial(f.luma, y, x, y)
    f.across[x, y] = binomial(f.down, x, x, y)
    f.detail[x, y] = f.luma[x, y] - f.across[x, y] / 256
    f.dst[x, y, c] = to_byte(hl.f32(f.src[x, y, c]) + amount * f.detail[x, y])
    return finish_filter(f)


def harris() -> Algorithm:
    rejection, threshold, scale = hl.f32(0.04), hl.f32(1e-5), hl.f32(1 / (8 * 255000))
    f = start_filter()
    pad_edge(f, f.src)
    f.luma[x, y] = hl.f32(thousand_lumas(f.edged))
    f.dx[x, y] = f.luma[x + 1, y] - f.luma[x - 1, y]
    f.dy[x, y] = f.luma[x, y + 1] - f.luma[x, y - 1]
    f.gx[x, y] = scale * (f.dx[x, y - 1] + 2 * f.dx[x, y] + f.dx[x, y + 1])
    f.gy[x, y] = scale * (f.dy[x - 1, y] + 2 * f.dy[x, y] + f.dy[x + 1, y])

    # Halide's way with a few fixed taps is to write them out, which leaves these Funcs pure.
    around = [(f.gx[x + a, y + b], f.gy[x + a, y + b]) for b in (-1, 0, 1) for a in (-1, 0, 1)]
    f.tensor[x, y] = (
        sum(gx * gx for gx, _ in around),
        sum(gx * gy for gx, gy in around),
        sum(gy * gy for _, gy in around),
    )
    for member, func in enumerate((f.xx, f.xy, f.yy)):
        func[x, y] = f.tensor[x, y][member] * hl.f32(1 / 9)
    f.trace[x, y] = f.xx[x, y] + f.yy[x, y]
    determinant = f.xx[x, y] * f.yy[x, y] - f.xy[x, y] * f.xy[x, y]
    f.response[x, y] = determinant - rejection * f.trace[x, y] * f.trace[x, y]

    f.row_peak[x, y] = hl.max(f.response[x - 1, y], f.response[x, y], f.response[x + 1, y])
    f.peak[x, y] = hl.max(f.row_peak[x, y - 1], f.row_peak[x, y], f.row_peak[x, y + 1])
    inside = hl.likely((y >= 0) & (y < f.src.height()) & (x >= 0) & (x < f.src.width()))
    f.corner[x, y] = (f.response[x, y] > threshold) & (f.response[x, y] == f.peak[x, y]) & inside

    marked = hl.Expr(f.corner[x, y])
    for arm in (-2, -1, 1, 2):
        marked = marked | f.corner[x, y + arm] | f.corner[x + arm, y]
    f.marked[x, y] = marked
    f.dst[x, y, c] = hl.select(f.marked[x, y], hl.u8(hl.select(c == 0, 255, 0)), f.src[x, y, c])
    return finish_filter(f)


def bilateral_grid() -> Algorithm:
    cell, band = 8, 24
    f = start_filter()
    pad_edge(f, f.src)
    f.luma[x, y] = luma_byte(f.edged)
    f.sample[x, y, c] = hl.select(c == 3, 1.0, hl.f32(f.edged[x, y, hl.min(c, 2)]))
    f.nearest[x, y] = hl.i32((hl.u16(f.luma[x, y]) + band // 2) // band)
    across, down = f.add_reduction(i=(-(cell // 2), cell), j=(-(cell // 2), cell))
    pixel = (x * cell + across, y * cell + down)
    f.grid[c, z, x, y] = hl.f32(0)
    f.grid[c, f.nearest[pixel], x, y] += f.sample[(*pixel, c)]

    f.blur_z[c, z, x, y] = binomial(f.grid, z, c, z, x, y)
    f.blur_x[c, z, x, y] = binomial(f.blur_z, x, c, z, x, y)
    f.blur_y[c, z, x, y] = binomial(f.blur_x, y, c, z, x, y)

    f.part[i] = hl.f32(i % cell) / cell
    left, right = f.blur_y[c, z, x // cell, y], f.blur_y[c, z, x // cell + 1, y]
    f.along_x[c, z, x, y] = hl.lerp(left, right, f.part[x])
    top, bottom = f.along_x[c, z, x, y // cell], f.along_x[c, z, x, y // cell + 1]
    f.along_y[c, z, x, y] = hl.lerp(top, bottom, f.part[y])
    f.below[x, y] = hl.i32(f.luma[x, y] // band)
    f.rise[x, y] = hl.f32(f.luma[x, y] % band) / band
    darker, brighter = (f.along_y[c, f.below[x, y] + step, x, y] for step in (0, 1))
    f.slice[c, x, y] = hl.lerp(darker, brighter, f.rise[x, y])
    f.dst[x, y, c] = to_byte(f.slice[c, x, y] / f.slice[3, x, y])
    return finish_filter(f)


def downsample(f: Algorithm, stem: str, level: int) -> None:
    fine, rows = f[f"{stem}{level - 1}"], f[f"{stem}_rows{level}"]
    taps = [fine[x, 2 * y + offset, k] for offset in range(-1, 3)]
    rows[x, y, k] = 0.375 * (taps[1] + taps[2]) + 0.125 * (taps[0] + taps[3])
    taps = [rows[2 * x + offset, y, k] for offset in range(-1, 3)]
    f[f"{stem}{level}"][x, y, k] = 0.375 * (taps[1] + taps[2]) + 0.125 * (taps[0] + taps[3])


def upsample(f: Algorithm, stem: str, level: int) -> Any:
    coarse, wide, up = f[f"{stem}{level + 1}"], f[f"{stem}_wide{level}"], f[f"{stem}_up{level}"]
    before, after = coarse[(x - 1) // 2, y, k], coarse[(x + 1) // 2, y, k]
    wide[x, y, k] = before + hl.select(x % 2 == 0, 0.75, 0.25) * (after - before)
    before, after = wide[x, (y - 1) // 2, k], wide[x, (y + 1) // 2, k]
    up[x, y, k] = before + hl.select(y % 2 == 0, 0.75, 0.25) * (after - before)
    return up[x, y, k]


def blend(f: Algorithm, bands: Any, level: int, tones: int) -> Any:
    tone = f[f"tone{level}"]
    tone[x, y, k] = f[f"image{level}"][x, y, k] * hl.f32((tones - 1) / 255)
    below = hl.clamp(hl.i32(tone[x, y, k]), 0, tones - 2)
    return hl.lerp(bands[x, y, below], bands[x, y, below + 1], tone[x, y, k] - hl.f32(below))


def local_laplacian() -> Algorithm:
    tones, detail, edges = 8, 1.0, 1.0
    spacing = hl.f32(255 / (tones - 1))
    f = start_filter()
    f.luma[x, y] = luma_byte(f.src)
    pad_edge(f, f.luma)
    f.distance[v, k] = hl.f32(v) / spacing - hl.f32(k)
    d = f.distance[v, k]
    f.curve[v, k] = spacing * (hl.f32(k) + (edges + detail * hl.exp(-0.5 * d * d)) * d)

    f.image0[x, y, k] = hl.f32(f.edged[x, y])
    f.remapped0[x, y, k] = f.curve[hl.i32(f.edged[x, y]), k]
    for level in range(1, LEVELS):
        downsample(f, "image", level)
        downsample(f, "remapped", level)

    top = LEVELS - 1
    f[f"result{top}"][x, y, k] = blend(f, f[f"remapped{top}"], top, tones)
    for level in reversed(range(top)):
        bands = f[f"bands{level}"]
        bands[x, y, k] = f[f"remapped{level}"][x, y, k] - upsample(f, "remapped", level)
        f[f"result{level}"][x, y, k] = upsample(f, "result", level) + blend(f, bands, level, tones)
    f.dst[x, y, c] = to_byte(hl.f32(f.src[x, y, c]) + (f.result0[x, y, 0] - hl.f32(f.luma[x, y])))
    return finish_filter(f)


def equalize() -> Algorithm:
    f = start_filter()
    pixels = f.src.width() * f.src.height()
    f.luma[x, y] = luma_byte(f.src)
    column, row = f.add_reduction(x=(0, f.src.width()), y=(0, f.src.height()))
    f.histogram[v] = 0
    f.histogram[hl.i32(f.luma[column, row])] += 1

    (r,) = f.add_reduction(r=(1, 255))
    f.rank[v] = f.histogram[v]
    f.rank[r] += f.rank[r - 1]

    (level,) = f.add_reduction(v=(0, 256))
    f.darkest[()] = pixels
    f.darkest[()] = hl.min(f.darkest[()], hl.select(f.rank[level] > 0, f.rank[level], pixels))
    f.rest[()] = hl.i64(pixels - f.darkest[()])
    spread = (255 * hl.i64(f.rank[v] - f.darkest[()]) + f.rest[()] // 2) // f.rest[()]
    f.change[v] = hl.i16(hl.select(f.rest[()] > 0, spread - v, 0))
    f.dst[x, y, c] = hl.u8_sat(hl.i16(f.src[x, y, c]) + f.change[hl.i32(f.luma[x, y])])
    return finish_filter(f)


def iir_blur() -> Algorithm:
    alpha = hl.f32(0.2)
    f = start_filter()
    width, height = f.src.width(), f.src.height()
    (r,) = f.add_reduction(r_columns=(1, height - 1))
    f.columns[x, y, c] = hl.f32(f.src[x, y, c])
    for at, last in ((r, r - 1), (height - 1 - r, height - r)):
        f.columns[x, at, c] = alpha * f.columns[x, at, c] + (1 - alpha) * f.columns[x, last, c]

    (r,) = f.add_reduction(r_rows=(1, width - 1))
    f.rows[x, y, c] = f.columns[x, y, c]
    for at, last in ((r, r - 1), (width - 1 - r, width - r)):
        f.rows[at, y, c] = alpha * f.rows[at, y, c] + (1 - alpha) * f.rows[last, y, c]
    f.dst[x, y, c] = to_byte(f.rows[x, y, c])
    return finish_filter(f)


def nl_means() -> Algorithm:
    sigma, patch, search = 12.0, 1, 5
    f = start_filter()
    pad_edge(f, f.src)
    f.plane[x, y, c] = hl.select(c == 3, 1.0, hl.f32(f.edged[x, y, hl.min(c, 2)]))
    f.gap[x, y, i, j] = sum((f.plane[x, y, n] - f.plane[x + i, y + j, n]) ** 2 for n in range(3))
    around = range(-patch, patch + 1)
    f.down[x, y, i, j] = sum(f.gap[x, y + r, i, j] for r in around)
    f.distance[x, y, i, j] = sum(f.down[x + r, y, i, j] for r in around)

    scale = hl.f32(1 / (3 * (2 * patch + 1) ** 2 * sigma**2))
    f.weight[x, y, i, j] = hl.exp(-2 * hl.clamp(scale * f.distance[x, y, i, j] - 2, 0, 20))
    a, b = f.add_reduction(i=(-search, 2 * search + 1), j=(-search, 2 * search + 1))
    f.total[x, y, c] += f.weight[x, y, a, b] * f.plane[x + a, y + b, c]
    f.dst[x, y, c] = to_byte(f.total[x, y, c] / f.total[x, y, 3])
    return finish_filter(f)


def warp() -> Algorithm:
    angle, zoom, barrel = 10.0, 1.0, 0.0
    f = start_filter()
    width, height = f.src.width(), f.src.height()

    def offset(at: Any, size: Any) -> Any:
        return hl.f32(2 * at + 1 - size) / 2

    def start(at: Any, size: Any) -> Any:
        return hl.clamp(hl.i32(hl.floor(at)), -2, size)

    def weight(at: Any) -> Any:
        t = hl.abs(at - hl.floor(at) - i)
        return hl.select(t < 1, (1.5 * t - 2.5) * t * t + 1, ((2.5 - 0.5 * t) * t - 4) * t + 2)

    u, w = offset(x, width), offset(y, height)
    reach = (1 + barrel * (u * u + w * w) * (4 / hl.f32(width * width + height * height))) / zoom
    cos, sin = hl.f32(math.cos(math.radians(angle))), hl.f32(math.sin(math.radians(angle)))
    row = reach * (cos * w - sin * u) - offset(0, height)
    column = reach * (sin * w + cos * u) - offset(0, width)
    f.taps[x, y, i] = (weight(row), weight(column))
    f.corner[x, y] = (start(row, height), start(column, width))

    pad_edge(f, f.src)
    f.pixel[c, x, y] = hl.f32(f.edged[x, y, hl.min(c, 2)])
    (r,) = f.add_reduction(r=(-1, 4))
    top, left = f.corner[x, y][0], f.corner[x, y][1]
    f.line[c, x, y, j] = hl.sum(f.taps[x, y, r][1] * f.pixel[c, left + r, top + j])
    f.sample[c, x, y] = hl.sum(f.taps[x, y, r][0] * f.line[c, x, y, r])
    f.dst[x, y, c] = to_byte(f.sample[c, x, y])
    return finish_filter(f)


def camera() -> Algorithm:
    bits, black, red, blue, contrast, sharpen = 12, 256, 2.0, 1.6, hl.f32(0.2), 0.5
    white = (1 << bits) - 1
    f = Algorithm()
    f.add_input("src", hl.UInt(16), 2)
    raw = hl.BoundaryConditions.constant_exterior(f.src, 0)
    brightest = hl.max(raw[x, y - 2], raw[x, y + 2], raw[x - 2, y], raw[x + 2, y])
    f.mended[x, y] = hl.select(
        hl.saturating_sub(raw[x, y], brightest) > white // 8, brightest, raw[x, y]
    )
    window = [hl.Range(0, f.src.width()), hl.Range(0, f.src.height())]
    mirrored = hl.BoundaryConditions.mirror_interior(f.mended, window)

    gains = [int(g * 4095 * (white + 1) / (white - black) + 1) for g in (1, red, blue)]
    gain = hl.select(x % 2 != y % 2, gains[0], y % 2 == 0, gains[1], gains[2])
    level = hl.clamp(mirrored[x, y], black, white) - black
    f.light[x, y] = hl.i16(hl.min(hl.u32(level) * hl.u32(gain) >> bits, 4095))

    def interpolate(a: int, b: int) -> tuple[Any, Any]:
        before, after = f.light[x - a, y - b], f.light[x + a, y + b]
        bend = 2 * f.light[x, y] - f.light[x - 2 * a, y - 2 * b] - f.light[x + 2 * a, y + 2 * b]
        return hl.abs(before - after) + hl.abs(bend), hl.rounding_shift_right(
            2 * (before + after) + bend, 2
        )

    across, down = interpolate(1, 0), interpolate(0, 1)
    f.green[x, y] = hl.select(
        x % 2 != y % 2, f.light[x, y], across[0] < down[0], across[1], down[1]
    )
    f.excess[x, y, k] = f.light[2 * x + k, 2 * y + k] - f.green[2 * x + k, 2 * y + k]
    f.wide[x, y, k] = f.excess[(x - k) // 2, y, k] + f.excess[(x - k + 1) // 2, y, k]
    f.tint[x, y, k] = hl.rounding_shift_right(
        f.wide[x, (y - k) // 2, k] + f.wide[x, (y - k + 1) // 2, k], 2
    )

    matrix = hl.Buffer(np.array([[435, -138, -41], [-56, 384, -72], [8, -131, 379]], np.int32))
    mixed = matrix[0, c] * f.tint[x, y, 0] + matrix[2, c] * f.tint[x, y, 1]
    f.linear[x, y, c] = hl.i16(hl.clamp(f.green[x, y] + hl.rounding_shift_right(mixed, 8), 0, 4095))

    s = hl.f32(v) / 4095
    s = hl.select(
        s <= hl.f32(0.0031308),
        hl.f32(12.92) * s,
        hl.f32(1.055) * hl.pow(s, hl.f32(1 / 2.4)) - hl.f32(0.055),
    )
    f.curve[v] = hl.i32(hl.round(255 * hl.lerp(s, s * s * (3 - 2 * s), contrast)))
    f.toned[x, y, c] = hl.i16(f.curve[f.linear[x, y, c]])

    f.down[x, y, c] = f.toned[x, y - 1, c] + 2 * f.toned[x, y, c] + f.toned[x, y + 1, c]
    blurred = f.down[x - 1, y, c] + 2 * f.down[x, y, c] + f.down[x + 1, y, c]
    boost = hl.i32(16 * f.toned[x, y, c] - blurred) * int(sharpen * 2048) >> 13
    f.dst[x, y, c] = hl.u8_sat(f.toned[x, y, c] + hl.rounding_shift_right(boost, 2))
    return finish_filter(f)
