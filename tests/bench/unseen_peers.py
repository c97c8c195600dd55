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
f32, f64, i32, i64 = np.float32, np.float64, np.int32, np.int64
u16, u32, u64 = np.uint16, np.uint32, np.uint64


def helper(function: Callable[..., Any]) -> Any:
    return numba.njit(fastmath=True, error_model="numpy", forceinline=True)(function)


def compiled(function: Callable[..., None]) -> None:
    LOOPS[function.__name__] = numba.njit(parallel=True, fastmath=True, error_model="numpy")(
        function
    )


@helper
def scratch(count: int, dtype: Any) -> Array:
    """It starts a cache line, which Numba's own arrays do only by chance."""
    room: Array = np.empty(count + 32, dtype)
    skipped = (64 - np.int64(room.ctypes.data) % 64) // room.itemsize
    return room[skipped : skipped + count]


SERIES = tuple(1 / math.factorial(k) for k in range(11, -1, -1))


@helper
def exp(x: Any) -> Any:
    """Of an f64 within 700 of 0. Numba calls the C library for math.exp, one lane at a time."""
    n = np.rint(x * (1 / math.log(2)))
    r, series = x - n * math.log(2), SERIES[0]
    for k in range(1, 12):
        series = series * r + SERIES[k]
    return series * i64((i64(i32(n)) + 1023) << 52).view(f64)


STATES = 64  # which go side by side


@helper
def table(rows: int, columns: int, dtype: Any) -> Any:
    return scratch(rows * columns, dtype).reshape(rows, columns)


@compiled
def activity(fraction: Array, temperature: Array, energy: Array, alpha: Array, dst: Array) -> None:
    """A column of G at a time, which gives its two sums and then its term of every component."""
    count = len(energy)
    for group in shared(len(dst) // (16 * STATES)):
        x, g, logs = table(count, STATES, f64), table(count, STATES, f64), table(count, STATES, f64)
        cold, total, mean = scratch(STATES, f64), scratch(STATES, f64), scratch(STATES, f64)
        for part in range(16):
            first = (16 * i64(group) + part) * STATES
            rows, heat, out = fraction[first:], temperature[first:], dst[first:]
            for s in range(STATES):
                cold[s] = 1 / heat[s]
            for i in range(count):
                for s in range(STATES):
                    x[i, s], logs[i, s] = rows[s, i], 0
            for j in range(count):
                for s in range(STATES):
                    total[s] = mean[s] = 0
                for k in range(count):
                    e, slope = energy[k, j], -alpha[k, j] * energy[k, j]
                    for s in range(STATES):
                        g[k, s] = exp(slope * cold[s])
                    for s in range(STATES):
                        term = x[k, s] * g[k, s]
                        total[s] += term
                        mean[s] += term * e
                for s in range(STATES):
                    inverse = 1 / total[s]
                    mean[s], total[s] = mean[s] * inverse, x[j, s] * inverse
                for s in range(STATES):
                    logs[j, s] += mean[s]
                for i in range(count):
                    e = energy[i, j]
                    for s in range(STATES):
                        logs[i, s] += total[s] * g[i, s] * (e - mean[s])
            for i in range(count):
                for s in range(STATES):
                    logs[i, s] = exp(logs[i, s] * cold[s])
                for s in range(STATES):
                    out[s, i] = logs[i, s]


MODULUS = 2048


@helper
def add_eight(r: Array, key: Array, sums: Array) -> None:
    weights = r[7], r[6], r[5], r[4], r[3], r[2], r[1], r[0]
    for i in range(len(sums)):
        total = sums[i]
        for k in range(8):
            total = u16(total + weights[k] * key[i + k])
        sums[i] = total


@compiled
def ntru(key: Array, blinding: Array, message: Array, dst: Array) -> None:
    """Sums wrap in 16 bits, which the modulus divides. The key is repeated, so no index wraps."""
    n = key.shape[1]
    terms, padded = (n + 7) // 8 * 8, (n + 127) // 128 * 128
    for b in shared(len(dst)):
        h, r, sums = scratch(terms + padded, u16), scratch(terms, u16), scratch(padded, u16)
        for start in range(terms - 2 * n, terms + padded, n):
            low, high = max(start, 0), min(start + n, terms + padded)
            source, copy = key[b, low - start :], h[low:]
            for i in range(high - low):
                copy[i] = source[i]
        for i in range(n):
            r[i], sums[i] = blinding[b, i], message[b, i]
        for j in range(n, terms):
            r[j] = 0
        for j in range(0, terms, 8):
            add_eight(r[j:], h[terms - j - 7 :], sums)
        for i in range(n):
            dst[b, i] = sums[i] & (MODULUS - 1)


C2, BAND = 1.4387769, 1024  # A band of wavenumbers stays in the cache.


@helper
def add_lines(centre: Array, area: Array, squared: Array, wavenumber: Array, out: Array) -> None:
    """Four lines, of which each two share a division."""
    c, a = (centre[0], centre[1], centre[2], centre[3]), (area[0], area[1], area[2], area[3])
    g = squared[0], squared[1], squared[2], squared[3]
    for v in range(len(out)):
        total = out[v]
        for k in range(0, 4, 2):
            x, y = wavenumber[v] - c[k], wavenumber[v] - c[k + 1]
            p, q = x * x + g[k], y * y + g[k + 1]
            total += (a[k] * q + a[k + 1] * p) / (p * q)
        out[v] = total


@compiled
def absorption(
    centre: Array,
    strength: Array,
    width: Array,
    energy: Array,
    pressure: Array,
    temperature: Array,
    wavenumber: Array,
    dst: Array,
) -> None:
    lines = len(centre)
    for layer in shared(len(dst)):
        ratio, area, squared = 296 / temperature[layer], scratch(lines, f32), scratch(lines, f32)
        broadening, scale = pressure[layer] * ratio**0.75, ratio**1.5 / math.pi
        for n in range(lines):
            gamma = width[n] * broadening
            area[n] = scale * strength[n] * exp(-C2 * energy[n] * (ratio - 1) / 296) * gamma
            squared[n] = gamma * gamma
        for first in range(0, len(wavenumber), BAND):
            out = dst[layer, first : first + BAND]
            for v in range(len(out)):
                out[v] = 0
            for n in range(0, lines, 4):
                add_lines(centre[n:], area[n:], squared[n:], wavenumber[first:], out)


GRID = 128


@helper
def neighbours(at: Any) -> Any:
    """The two cells along an axis, each with its weight."""
    low = np.floor(at)
    cell, offset = i64(low), at - low
    return (u64(cell & (GRID - 1)), f32(1) - offset), (u64((cell + 1) & (GRID - 1)), offset)


@helper
def add_row(grid: Array, z: Any, y: Any, xs: Any, mass: Any) -> None:
    row, share = (z[0] * u64(GRID) + y[0]) * u64(GRID), mass * z[1] * y[1]
    grid[row + xs[0][0]] += share * xs[0][1]
    grid[row + xs[1][0]] += share * xs[1][1]


@compiled
def density(position: Array, mass: Array, dst: Array) -> None:
    """Each thread but the first has a grid of its own."""
    threads, count, out = numba.get_num_threads(), len(mass), dst.reshape(-1)
    spare = np.empty((threads - 1, GRID**3), f32)
    for thread in shared(threads):
        grid = spare[i64(thread) - 1] if thread else out
        for k in range(GRID**3):
            grid[k] = 0
        for n in range(u64(count * thread // threads), u64(count * (thread + 1) // threads)):
            (back, front), (up, down) = neighbours(position[n, 0]), neighbours(position[n, 1])
            xs, m = neighbours(position[n, 2]), mass[n]
            add_row(grid, back, up, xs, m)
            add_row(grid, back, down, xs, m)
            add_row(grid, front, up, xs, m)
            add_row(grid, front, down, xs, m)
    for t in range(threads - 1):
        for k in shared(GRID**3):
            out[k] += spare[t, k]


EAST, NORTH, STRIP = 0.3, 0.2, 64


@helper
def roughness(bend: Any, slope: Any) -> Any:
    value = 1e-6 + 13 / 12 * bend * bend + 0.25 * slope * slope
    return value * value


@helper
def faces(va: Array, vb: Array, vc: Array, vd: Array, ve: Array, out: Array) -> None:
    """The weights are put over one denominator."""
    for x in range(len(out)):
        a, b, c, d, e = va[x], vb[x], vc[x], vd[x], ve[x]
        p, q = roughness(a - 2 * b + c, a - 4 * b + 3 * c), roughness(b - 2 * c + d, b - d)
        r = roughness(c - 2 * d + e, 3 * c - 4 * d + e)
        u, v, w = q * r, 6 * p * r, 3 * p * q
        total = u * (2 * a - 7 * b + 11 * c) + v * (5 * c + 2 * d - b) + w * (2 * c + 5 * d - e)
        out[x] = total / (6 * (u + v + w))


@helper
def north_faces(t: Array, y: int, out: Array) -> None:
    h = len(t)
    faces(t[(y - 2) % h], t[(y - 1) % h], t[y % h], t[(y + 1) % h], t[(y + 2) % h], out)


@compiled
def advection(tracer: Array, dst: Array) -> None:
    """Each flux is computed once in a strip of rows."""
    height, width = dst.shape
    for strip in shared(height // STRIP):
        first, row, east = STRIP * i64(strip), scratch(width + 5, f64), scratch(width + 1, f64)
        north = table(2, width, f64)
        north_faces(tracer, first - 1, north[1])
        for y in range(first, first + STRIP):
            here, out, new, old = tracer[y], dst[y], north[y & 1], north[~y & 1]
            for x in range(width):
                row[x + 3] = here[x]
            for x in range(3):
                row[x] = here[width - 3 + x]
            row[width + 3], row[width + 4] = here[0], here[1]
            faces(row, row[1:], row[2:], row[3:], row[4:], east)
            north_faces(tracer, y, new)
            for x in range(width):
                out[x] = here[x] - EAST * (east[x + 1] - east[x]) - NORTH * (new[x] - old[x])


@helper
def four_sums(known: Array, weights: Array) -> Any:
    a = b = c = d = 0.0
    for k in range(len(known)):
        a += known[k] * weights[k + 3]
        b += known[k] * weights[k + 2]
        c += known[k] * weights[k + 1]
        d += known[k] * weights[k]
    return a, b, c, d


@compiled
def claims(rate: Array, severity: Array, dst: Array) -> None:
    """Four totals share a pass over the earlier ones, with the weights stored backwards."""
    last = dst.shape[1] - 1
    for b in shared(len(dst)):
        g, weights = dst[b], scratch(last + 1, f64)
        for j in range(last + 1):
            weights[u64(last - j)] = rate[b] * j * severity[b, j]
        for s in range(0, last, 4):
            sums = four_sums(g[:s], weights[last - s - 3 :])
            for r in range(4):
                total = sums[r]
                for k in range(r):
                    total += g[s + k] * weights[last - r + k]
                g[s + r] = total / (s + r) if s + r else math.exp(-rate[b] * (1 - severity[b, 0]))


ORDERS = 64  # which go side by side


@compiled
def flowshop(duration: Array, order: Array, dst: Array) -> None:
    jobs, machines = duration.shape
    flat = duration.reshape(-1)
    for group in shared(len(dst) // ORDERS):
        rows, out = order[ORDERS * group :], dst[ORDERS * group :]
        done, at = table(machines, ORDERS, i32), scratch(ORDERS, u32)
        ready, times = scratch(ORDERS, i32), scratch(ORDERS, i32)
        for m in range(machines):
            for p in range(ORDERS):
                done[m, p] = 0
        for j in range(jobs):
            for p in range(ORDERS):
                at[p], ready[p] = min(max(rows[p, j], 0), jobs - 1) * machines, 0
            for m in range(machines):
                column = flat[m:]
                for p in range(ORDERS):
                    times[p] = column[at[p]]
                for p in range(ORDERS):
                    ready[p] = done[m, p] = max(ready[p], done[m, p]) + times[p]
        for p in range(ORDERS):
            out[p] = ready[p]


INNER, ONES = u64(0x7E7E7E7E7E7E7E7E), u64(0x0101010101010101)
HALVES, QUARTERS, NIBBLES = ONES * u64(0x55), ONES * u64(0x33), ONES * u64(0x0F)


@helper
def popcount(v: Any) -> Any:
    """LLVM knows this form."""
    v -= (v >> u64(1)) & HALVES
    v = (v & QUARTERS) + ((v >> u64(2)) & QUARTERS)
    return (((v + (v >> u64(4))) & NIBBLES) * ONES) >> u64(56)


@helper
def both_ends(own: Any, other: Any, step: Any) -> Any:
    up, down = other & (own << step), other & (own >> step)
    up, down = up | (other & (up << step)), down | (other & (down >> step))
    pairs, twice = other & (other << step), step + step
    for _ in range(2):
        up, down = up | (pairs & (up << twice)), down | ((pairs >> step) & (down >> twice))
    return (up << step) | (down >> step)


@compiled
def othello(own: Array, other: Array, dst: Array) -> None:
    """Another method than the formula's: a run grows by two discs a step, as a parallel prefix."""
    for n in shared(len(dst)):
        mine, theirs = own[n], other[n]
        inner = theirs & INNER
        ends = both_ends(mine, inner, u64(1)) | both_ends(mine, theirs, u64(8))
        ends |= both_ends(mine, inner, u64(7)) | both_ends(mine, inner, u64(9))
        dst[n] = popcount(ends & ~(mine | theirs))


PIXELS = 64  # which go side by side


@helper
def six(row: Array) -> Any:
    return row[0], row[1], row[2], row[3], row[4], row[5]


@helper
def add_block(weights: Array, i: int, j: int, deviations: Array, scores: Array) -> None:
    """Four rows of the matrix, and six columns."""
    a, b = six(weights[i, j:]), six(weights[i + 1, j:])
    c, d = six(weights[i + 2, j:]), six(weights[i + 3, j:])
    left, right = deviations[i * PIXELS :], deviations[j * PIXELS :]
    for p in range(PIXELS):
        w = x = y = z = f32(0)
        for k in range(6):
            v = right[k * PIXELS + p]
            w, x, y, z = w + a[k] * v, x + b[k] * v, y + c[k] * v, z + d[k] * v
        scores[p] += (
            w * left[p] + x * left[PIXELS + p] + y * left[2 * PIXELS + p] + z * left[3 * PIXELS + p]
        )


@compiled
def anomalies(scene: Array, mean: Array, precision: Array, dst: Array) -> None:
    """Another method than the formula's: the matrix is folded into a triangle."""
    height, width, bands = scene.shape
    folded = np.zeros((bands, bands), f32)
    for i in range(bands):
        for j in range(bands):
            folded[max(i, j), min(i, j)] += precision[i, j]
    for y in shared(height):
        deviations = scratch(bands * PIXELS, f32)
        for first in range(0, width, PIXELS):
            pixels, out = scene[y, first:], dst[y, first:]
            for p in range(PIXELS):
                out[p] = 0
                for b in range(bands):
                    deviations[u64(b * PIXELS + p)] = pixels[p, b] - mean[b]
            for i in range(0, bands, 4):
                for j in range(0, i + 4, 6):
                    add_block(folded, i, j, deviations, out)


BELL = np.exp(-((np.arange(11) - 5) ** 2) / (2 * 1.5**2))
TAPS = tuple((BELL / BELL.sum()).astype(f32))
RUN, PITCH = 256, 272  # the columns of a tile, and of its rows in memory


@helper
def blur(source: Array, stride: int, out: Array) -> None:
    for x in range(RUN):
        total = f32(0)
        for k in range(11):
            total += TAPS[k] * source[x + k * stride]
        out[x] = total


@helper
def ssim(a: Any, b: Any, squares: Any, product: Any) -> Any:
    """From the means of each frame, of their squares together, and of their product."""
    cross, level, c1, c2 = f32(2) * a * b, a * a + b * b, f32(6.5025), f32(58.5225)
    return (cross + c1) * (f32(2) * product - cross + c2) / ((level + c1) * (squares - level + c2))


@compiled
def similarity(source: Array, decoded: Array, dst: Array) -> None:
    """Another method than the formula's: the window is separated, and the variances share a sum."""
    height, width = dst.shape
    for strip in shared((height + STRIP - 1) // STRIP):
        top = STRIP * i64(strip)
        raw, means = table(4, PITCH, f32), table(4, RUN, f32)
        rows = table(4, (STRIP + 10) * PITCH, f32)
        for tile in range(0, width, RUN):
            left = min(tile, width - RUN)
            for y in range(min(STRIP, height - top) + 10):
                one, other = source[top + y, left:], decoded[top + y, left:]
                for x in range(RUN + 10):
                    a, b = f32(one[x]), f32(other[x])
                    raw[0, x], raw[1, x], raw[2, x], raw[3, x] = a, b, a * a + b * b, a * b
                for k in range(4):
                    blur(raw[k], 1, rows[k, y * PITCH :])
                if y >= 10:
                    for k in range(4):
                        blur(rows[k, (y - 10) * PITCH :], PITCH, means[k])
                    out = dst[top + y - 10, left:]
                    for x in range(RUN):
                        out[x] = ssim(means[0, x], means[1, x], means[2, x], means[3, x])
