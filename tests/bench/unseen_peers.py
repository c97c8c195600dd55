"""The algorithms of the folder `unseen`, as loops for Numba, each in the order that suits it best.

Each takes the algorithm's inputs in order, and then its output. One that computes by another method
than the formula's says so.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from native import Array

LOOPS: dict[str, Callable[..., None]] = {}
shared = numba.prange  # among the threads
f32, f64, i32, u32, u64 = np.float32, np.float64, np.int32, np.uint32, np.uint64


def helper(function: Callable[..., Any]) -> Any:
    return numba.njit(fastmath=True, error_model="numpy", forceinline=True)(function)


def compiled(function: Callable[..., None]) -> None:
    LOOPS[function.__name__] = numba.njit(parallel=True, fastmath=True, error_model="numpy")(
        function
    )


@helper
def scratch(count: int, dtype: Any) -> Array:
    """It starts a cache line, which Numba's own arrays do only by chance."""
    room: Array = np.empty(count + 16, dtype)
    skipped = (64 - np.int64(room.ctypes.data) % 64) // room.itemsize
    return room[skipped : skipped + count]


@helper
def exp(x: Any) -> Any:
    """Of an f32 within 87 of 0. Numba calls the C library for math.exp, one lane at a time."""
    n = np.floor(x * f32(1 / math.log(2)) + f32(0.5))
    r = x - n * f32(math.log(2))
    high = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * high)))
    return series * i32((i32(n) + 127) << 23).view(f32)


MOTIF = 12  # bases


@helper
def pick(bases: Array, p: int, k: int, width: int) -> Any:
    """Where the rows of four positions start, from position k of a window at p."""
    return (
        u64((4 * k + bases[p + k]) * width),
        u64((4 * k + 4 + bases[p + k + 1]) * width),
        u64((4 * k + 8 + bases[p + k + 2]) * width),
        u64((4 * k + 12 + bases[p + k + 3]) * width),
    )


@helper
def add(rows: Array, starts: Any, m: Any) -> Any:
    return rows[starts[0] + m] + rows[starts[1] + m] + rows[starts[2] + m] + rows[starts[3] + m]


@compiled
def motifs(base: Array, weight: Array, dst: Array) -> None:
    """The motifs and their reverse complements go side by side, so a base picks a whole row."""
    count = len(weight)
    width = 2 * count
    rows = scratch(4 * MOTIF * width, f32)
    for k in range(MOTIF):
        for n in range(4):
            for m in range(count):
                rows[(4 * k + n) * width + m] = weight[m, k, n]
                rows[(4 * k + n) * width + count + m] = weight[m, MOTIF - 1 - k, 3 - n]
    for s in shared(len(base)):
        best, bases = scratch(width, f32), base[s]
        best[:] = -1e30
        for p in range(base.shape[1] - MOTIF + 1):
            a, b, c = pick(bases, p, 0, width), pick(bases, p, 4, width), pick(bases, p, 8, width)
            for m in range(width):
                score = add(rows, a, u64(m)) + add(rows, b, u64(m)) + add(rows, c, u64(m))
                best[m] = max(best[m], score)
        for m in range(count):
            dst[s, m] = max(best[m], best[count + m])


NEWTON_STEPS, FIRST_GUESS = 8, 0.005
LOANS = 64  # that go side by side


@compiled
def returns(cash: Array, dst: Array) -> None:
    """Another method than the formula's: Horner's rule in the discount factor needs no powers."""
    months = cash.shape[1]  # a multiple of 4
    for group in shared(len(dst) // LOANS):
        flows = scratch(months * LOANS, f64).reshape(months, LOANS)
        own = scratch(3 * LOANS, f64).reshape(3, LOANS)
        for n in range(LOANS):
            for t in range(months):
                flows[t, n] = cash[LOANS * group + n, t]
        own[2] = 1 / (1 + FIRST_GUESS)
        for _ in range(NEWTON_STEPS):
            own[:2] = 0
            for t in range(months - 4, -1, -4):
                for n in range(LOANS):
                    value, slope, factor = own[0, n], own[1, n], own[2, n]
                    for k in range(4):
                        slope = slope * factor + value
                        value = value * factor + flows[u64(t + 3 - k), n]
                    own[0, n], own[1, n] = value, slope
            for n in range(LOANS):
                factor = own[2, n]
                own[2, n] = 1 / (1 / factor + own[0, n] / (own[1, n] * factor * factor))
        for n in range(LOANS):
            dst[LOANS * group + n] = 1 / own[2, n] - 1


CHANNELS, BLOCK = 32, 64  # that go side by side, and the samples that go through a filter at once


@helper
def biquad(section: Array, x: Array, y: Array) -> None:
    """A row is one sample of each channel. The first two rows are from the block before."""
    b0, b1, b2, a1, a2 = section[0], section[1], section[2], section[4], section[5]
    for i in range(BLOCK * CHANNELS):
        fed = b0 * x[i + 2 * CHANNELS] + b1 * x[i + CHANNELS] + b2 * x[i]
        y[i + 2 * CHANNELS] = fed - a2 * y[i] - a1 * y[i + CHANNELS]


@compiled
def equalizer(sound: Array, section: Array, dst: Array) -> None:
    """A block of a group of channels is transposed, and stays in the cache through every filter."""
    bands, kept = len(section), 2 * CHANNELS
    for group in shared(len(sound) // CHANNELS):
        x, y = scratch((BLOCK + 2) * CHANNELS, f64), scratch((BLOCK + 2) * CHANNELS, f64)
        history = np.zeros((bands + 1, kept))
        for first in range(0, sound.shape[1], BLOCK):
            for c in range(CHANNELS):
                source = sound[CHANNELS * group + c, first:]
                for n in range(BLOCK):
                    x[kept + CHANNELS * n + c] = source[n]
            for i in range(kept):
                x[i], history[0, i] = history[0, i], x[BLOCK * CHANNELS + i]
            for b in range(bands):
                for i in range(kept):
                    y[i] = history[b + 1, i]
                biquad(section[b], x, y)
                for i in range(kept):
                    history[b + 1, i] = y[BLOCK * CHANNELS + i]
                x, y = y, x
            for c in range(CHANNELS):
                out = dst[CHANNELS * group + c, first:]
                for n in range(BLOCK):
                    out[n] = x[kept + CHANNELS * n + c]


SIDE = 32
T = np.linspace(0, 1, SIDE, dtype=f32)
BASIS = np.array([(1 - T) ** 3, 3 * T * (1 - T) ** 2, 3 * T**2 * (1 - T), T**3])
SLOPE = 3 * np.array([-((1 - T) ** 2), (1 - T) * (1 - 3 * T), T * (2 - 3 * T), T**2])


@helper
def blend(weights: Any, curves: Array, at: int) -> Any:
    near = weights[0] * curves[at] + weights[1] * curves[at + 3 * SIDE]
    return near + weights[2] * curves[at + 6 * SIDE] + weights[3] * curves[at + 9 * SIDE]


@helper
def vertex_row(curves: Array, u: int, out: Array) -> None:
    basis = BASIS[0, u], BASIS[1, u], BASIS[2, u], BASIS[3, u]
    slope = SLOPE[0, u], SLOPE[1, u], SLOPE[2, u], SLOPE[3, u]
    for v in range(len(out) // 6):
        px, py = blend(basis, curves, v), blend(basis, curves, SIDE + v)
        pz = blend(basis, curves, 2 * SIDE + v)
        ux, vx = blend(slope, curves, v), blend(basis, curves, 12 * SIDE + v)
        uy, vy = blend(slope, curves, SIDE + v), blend(basis, curves, 13 * SIDE + v)
        uz, vz = blend(slope, curves, 2 * SIDE + v), blend(basis, curves, 14 * SIDE + v)
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = f32(1) / np.sqrt(x * x + y * y + z * z)
        out[6 * v], out[6 * v + 1], out[6 * v + 2] = px, py, pz
        out[6 * v + 3], out[6 * v + 4], out[6 * v + 5] = scale * x, scale * y, scale * z


@compiled
def patches(control: Array, dst: Array) -> None:
    """Another method than the formula's: it sums over one axis of the net, and then the other."""
    vertices = dst.reshape(len(dst), SIDE, 6 * SIDE)
    for p in shared(len(control)):
        curves = scratch(24 * SIDE, f32)  # three coordinates of four curves, then their tangents
        for k in range(12):
            a, b, c, d = control[p, k // 3, :, k % 3]
            for v in range(SIDE):
                place = a * BASIS[0, v] + b * BASIS[1, v] + c * BASIS[2, v] + d * BASIS[3, v]
                tangent = a * SLOPE[0, v] + b * SLOPE[1, v] + c * SLOPE[2, v] + d * SLOPE[3, v]
                curves[SIDE * k + v], curves[SIDE * (12 + k) + v] = place, tangent
        for u in range(SIDE):
            vertex_row(curves, u, vertices[p, u])


BANDWIDTH = 0.1


@compiled
def smoother(x: Array, y: Array, at: Array, dst: Array) -> None:
    """One pass over the observations finds all five sums."""
    for m in shared(len(at)):
        s0 = s1 = s2 = t0 = t1 = f32(0)
        for n in range(len(x)):
            offset = (x[n] - at[m]) * f32(1 / BANDWIDTH)
            weight = exp(f32(-0.5) * offset * offset)
            moment = weight * offset
            s0 += weight
            s1 += moment
            s2 += moment * offset
            t0 += weight * y[n]
            t1 += moment * y[n]
        dst[m] = (s2 * t0 - s1 * t1) / (s0 * s2 - s1 * s1)


@helper
def ray(point: Any, corners: Array, k: int, n: int) -> Any:
    """From a corner to a point: three coordinates, and the reciprocal of the length."""
    x = point[0] - corners[3 * k, n]
    y = point[1] - corners[3 * k + 1, n]
    z = point[2] - corners[3 * k + 2, n]
    return x, y, z, 1 / math.sqrt(x * x + y * y + z * z)


@helper
def wash(p: Any, q: Any, normal: Any) -> Any:
    x, y, z = p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]
    along = (p[0] - q[0]) * (p[0] * p[3] - q[0] * q[3])
    along += (p[1] - q[1]) * (p[1] * p[3] - q[1] * q[3])
    along += (p[2] - q[2]) * (p[2] * p[3] - q[2] * q[3])
    square = x * x + y * y + z * z
    induced = (x * normal[0] + y * normal[1] + z * normal[2]) * along / square
    return induced if square > 1e-20 else 0.0


@compiled
def wing(corner: Array, point: Array, normal: Array, dst: Array) -> None:
    """The corners are transposed, so that the rings go side by side."""
    corners = corner.reshape(len(corner), 12).T.copy()
    for m in shared(len(point)):
        here, up = (
            (point[m, 0], point[m, 1], point[m, 2]),
            (normal[m, 0], normal[m, 1], normal[m, 2]),
        )
        for n in range(len(corner)):
            a, b = ray(here, corners, 0, n), ray(here, corners, 1, n)
            c, d = ray(here, corners, 2, n), ray(here, corners, 3, n)
            total = wash(a, b, up) + wash(b, c, up) + wash(c, d, up) + wash(d, a, up)
            dst[m, n] = total / (4 * np.pi)


RADIUS = 6378137.0
PLACES = 128  # that go side by side


@compiled
def geoid(latitude: Array, longitude: Array, c: Array, s: Array, dst: Array) -> None:
    """Another method than the formula's: an order's sine and cosine come from the last order's by
    a rotation, and are taken out of the sum over degrees."""
    degrees = len(c)
    terms = np.zeros((degrees, degrees + 1, 4))  # by order, with zeros after the last degree
    for m in range(degrees):
        for n in range(m + 1, degrees):
            both = (n - m) * (n + m)
            terms[m, n, 0] = math.sqrt((2 * n - 1) * (2 * n + 1) / both)
            terms[m, n, 1] = math.sqrt((2 * n + 1) * (both - 2 * n + 1) / ((2 * n - 3) * both))
            terms[m, n, 2], terms[m, n, 3] = c[n, m], s[n, m]
    for group in shared(len(dst) // PLACES):
        own, first = scratch(10 * PLACES, f64).reshape(10, PLACES), PLACES * group
        sine, cosine, sectoral, total = own[0], own[1], own[2], own[3]
        older, newer, with_c, with_s = own[4], own[5], own[6], own[7]
        real, imaginary = own[8], own[9]
        east, north = np.empty(PLACES), np.empty(PLACES)
        for p in range(PLACES):
            sine[p], cosine[p] = math.sin(latitude[first + p]), math.cos(latitude[first + p])
            east[p], north[p] = math.cos(longitude[first + p]), math.sin(longitude[first + p])
            sectoral[p], total[p], real[p], imaginary[p] = 1, 0, 1, 0
        for m in range(degrees):
            for p in range(PLACES):
                older[p], newer[p] = 0, sectoral[p]
                with_c[p], with_s[p] = c[m, m] * sectoral[p], s[m, m] * sectoral[p]
            for n in range(m + 1, degrees, 2):
                a0, b0, c0, s0 = terms[m, n]
                a1, b1, c1, s1 = terms[m, n + 1]
                for p in range(PLACES):
                    p0 = a0 * sine[p] * newer[p] - b0 * older[p]
                    p1 = a1 * sine[p] * p0 - b1 * newer[p]
                    older[p], newer[p] = p0, p1
                    with_c[p] += c0 * p0 + c1 * p1
                    with_s[p] += s0 * p0 + s1 * p1
            diagonal = math.sqrt(3 if m == 0 else (2 * m + 3) / (2 * m + 2))
            for p in range(PLACES):
                x, y = real[p], imaginary[p]
                total[p] += with_c[p] * x + with_s[p] * y
                real[p], imaginary[p] = x * east[p] - y * north[p], x * north[p] + y * east[p]
                sectoral[p] *= diagonal * cosine[p]
        for p in range(PLACES):
            dst[first + p] = RADIUS * total[p]


FLOW_STEPS, ALPHA = 40, 15.0


@helper
def gradients(frame: Array, y: int, below: int, x: int, right: int, out: Array) -> None:
    """Across, down and in time, and then the reciprocal of the update's denominator."""
    across = down = later = f32(0)
    for t in range(2):
        a, b = f32(frame[t, y, x]), f32(frame[t, y, right])
        c, d = f32(frame[t, below, x]), f32(frame[t, below, right])
        across += (b - a + d - c) / f32(4)
        down += (c - a + d - b) / f32(4)
        later += f32(2 * t - 1) * (a + b + c + d) / f32(4)
    out[0, x], out[1, x], out[2, x] = across, down, later
    out[3, x] = f32(1) / (f32(ALPHA * ALPHA) + across * across + down * down)


@helper
def mean(rows: Array, c: int, x: int) -> Any:
    sides = rows[0, c, x + 1] + rows[2, c, x + 1] + rows[1, c, x] + rows[1, c, x + 2]
    corners = rows[0, c, x] + rows[0, c, x + 2] + rows[2, c, x] + rows[2, c, x + 2]
    return sides * f32(1 / 6) + corners * f32(1 / 12)


@helper
def relax(rows: Array, gradient: Array, out: Array) -> None:
    for x in range(gradient.shape[1]):
        u, v, across, down = mean(rows, 0, x), mean(rows, 1, x), gradient[0, x], gradient[1, x]
        error = (across * u + down * v + gradient[2, x]) * gradient[3, x]
        out[0, x + 1], out[1, x + 1] = u - across * error, v - down * error


@compiled
def flow(frame: Array, dst: Array) -> None:
    """The gradients are found once, and the two copies of the motion have a border of zeros."""
    _, height, width = frame.shape
    gradient = scratch(height * 4 * width, f32).reshape(height, 4, width)
    motion = np.zeros((2, height + 2, 2, width + 2), f32)
    for row in shared(height):
        y = np.int64(row)
        below, out = min(y + 1, height - 1), gradient[y]
        for x in range(width - 1):
            gradients(frame, y, below, x, x + 1, out)
        gradients(frame, y, below, width - 1, width - 1, out)
    for k in range(FLOW_STEPS):
        for row in shared(height):
            relax(motion[k % 2, row:], gradient[row], motion[1 - k % 2, row + 1])
    for row in shared(height):
        for c in range(2):
            for x in range(width):
                dst[c, row, x] = motion[FLOW_STEPS % 2, row + 1, c, x + 1]


GLASS = 1.52
COLOURS = 128  # that go side by side


@helper
def sine_and_cosine(half_turns: Any) -> Any:
    """Both may have the wrong sign, but together. Numba's own take one lane at a time."""
    x = (half_turns - np.floor(half_turns + f32(0.5))) * f32(np.pi)
    z = x * x
    odd = f32(1 / 120) + z * (f32(-1 / 5040) + z * (f32(1 / 362880) - z * f32(1 / 39916800)))
    even = f32(1 / 24) + z * (f32(-1 / 720) + z * (f32(1 / 40320) - z * f32(1 / 3628800)))
    return x + x * z * (f32(-1 / 6) + z * odd), f32(1) + z * (f32(-1 / 2) + z * even)


@helper
def cross_film(field: Array, index: Array, waves: Array, depth: Any, square: Any) -> None:
    """`square` is that of the sine of the angle in air."""
    for w in range(COLOURS):
        n2 = index[w] * index[w]
        eta = np.sqrt(n2 - square)
        sine, cosine = sine_and_cosine(eta * depth * waves[w])
        over, times = sine / eta, sine * eta  # the admittance
        for p in range(2):
            at = 4 * COLOURS * p + w
            a, b = field[at], field[at + COLOURS]
            c, d = field[at + 2 * COLOURS], field[at + 3 * COLOURS]
            field[at], field[at + COLOURS] = cosine * a - over * d, cosine * b + over * c
            field[at + 2 * COLOURS] = cosine * c - times * b
            field[at + 3 * COLOURS] = cosine * d + times * a
            over, times = times / n2, over * n2


@helper
def reflectance(field: Array, at: int, air: Any) -> Any:
    a, b = air * field[at], air * field[at + COLOURS]
    c, d = field[at + 2 * COLOURS], field[at + 3 * COLOURS]
    return ((a - c) * (a - c) + (b - d) * (b - d)) / ((a + c) * (a + c) + (b + d) * (b + d))


@compiled
def coating(index: Array, thickness: Array, wavelength: Array, angle: Array, dst: Array) -> None:
    """A group of wavelengths goes through all the films, in both polarizations at once."""
    waves = f32(2) / wavelength
    for a in shared(len(angle)):
        field = scratch(8 * COLOURS, f32)
        air, square = np.cos(angle[a]), np.sin(angle[a]) * np.sin(angle[a])
        glass = math.sqrt(GLASS * GLASS - square)
        for first in range(0, len(wavelength), COLOURS):
            field[:] = 0
            for w in range(COLOURS):
                field[w], field[2 * COLOURS + w] = 1, glass
                field[4 * COLOURS + w], field[6 * COLOURS + w] = 1, GLASS * GLASS / glass
            for j in range(len(thickness) - 1, -1, -1):
                cross_film(field, index[j, first:], waves[first:], thickness[j], square)
            for w in range(COLOURS):
                both = reflectance(field, w, air) + reflectance(
                    field, 4 * COLOURS + w, f32(1) / air
                )
                dst[a, u64(first + w)] = both / f32(2)


LAGS, LAG_WIDTH = 30, 20.0
TALLIES = 8  # for each class, so that an addition need not wait for the one before


@compiled
def variogram(place: Array, grade: Array, dst: Array) -> None:
    """A sample's classes are found as vectors, and then tallied. Each thread has its own sums."""
    threads, count, axes = numba.get_num_threads(), len(grade), place.T.copy()
    sums = np.zeros((threads, (LAGS + 1) * TALLIES), np.complex128)  # the pairs and the squares
    for thread in shared(threads):
        own, slots, squares = sums[thread], scratch(count, u32), scratch(count, f64)
        for i in range(np.int64(thread), count, threads):
            east, north, up, own_grade = axes[0, i], axes[1, i], axes[2, i], grade[i]
            for j in range(i):
                x, y, z = axes[0, j] - east, axes[1, j] - north, axes[2, j] - up
                lag = min(i32(math.sqrt(x * x + y * y + z * z) / LAG_WIDTH), i32(LAGS))
                slots[j] = TALLIES * lag + (j & TALLIES - 1)
                squares[j] = (grade[j] - own_grade) * (grade[j] - own_grade)
            for j in range(i):
                own[slots[j]] += complex(1, squares[j])
    for h in range(LAGS):
        total = 0j
        for thread in range(threads):
            for k in range(TALLIES):
                total += sums[thread, TALLIES * h + k]
        dst[h] = total.imag / (2 * total.real)
