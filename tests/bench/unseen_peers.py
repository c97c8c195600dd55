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
f32, f64, i16, i32, u32, u64 = np.float32, np.float64, np.int16, np.int32, np.uint32, np.uint64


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


@helper
def saturation(t: Any) -> Any:
    return f32(0.6108) * exp(f32(17.27) * t / (t + f32(237.3)))


@helper
def daily(high: Any, low: Any, humidity: Any, wind: Any, sun: Any, clear: Any, gamma: Any) -> Any:
    mean, es = (high + low) * f32(0.5), (saturation(high) + saturation(low)) * f32(0.5)
    ea, inverse = humidity * es, f32(1) / (mean + f32(237.3))
    slope = f32(4098 * 0.6108) * exp(f32(17.27) * mean * inverse) * inverse * inverse
    hot, cold = high + f32(273.16), low + f32(273.16)
    emitted = f32(4.903e-9 / 2) * (hot * hot * hot * hot + cold * cold * cold * cold)
    cloud = f32(1.35) * min(sun / clear, f32(1)) - f32(0.35)
    net = f32(0.77) * sun - emitted * (f32(0.34) - f32(0.14) * np.sqrt(ea)) * cloud
    drying = gamma * f32(900) / (mean + f32(273)) * wind * (es - ea)
    return (f32(0.408) * slope * net + drying) / (slope + gamma * (f32(1) + f32(0.34) * wind))


ROWS = 16  # of the grid, which go through the year together


@compiled
def evaporation(
    warmest: Array,
    coldest: Array,
    humidity: Array,
    wind: Array,
    sun: Array,
    elevation: Array,
    latitude: Array,
    dst: Array,
) -> None:
    """What depends only on the place, or on the day and the latitude, is found once."""
    days, height, width = warmest.shape
    for band in shared(height // ROWS):
        first, own = ROWS * band, scratch(3 * ROWS * width, f32).reshape(3, ROWS, width)
        for r in range(ROWS):
            for x in range(width):
                z = elevation[first + r, x]
                own[0, r, x], own[1, r, x] = 0, 0.75 + 2e-5 * z
                own[2, r, x] = 0.000665 * 101.3 * (1 - 0.0065 / 293 * z) ** 5.26
        for d in range(days):
            season = 2 * np.pi * (d + 1) / 365
            tilt = 0.409 * math.sin(season - 1.39)
            strength = 24 * 60 / np.pi * 0.082 * (1 + 0.033 * math.cos(season))
            for r in range(ROWS):
                y = u64(first + r)
                sines = math.sin(latitude[y]) * math.sin(tilt)
                cosines = math.cos(latitude[y]) * math.cos(tilt)
                sunset = math.acos(-sines / cosines)
                above = f32(strength * (sunset * sines + cosines * math.sin(sunset)))
                for x in range(width):
                    at, clear, gamma = (d, y, x), own[1, r, x] * above, own[2, r, x]
                    own[0, r, x] += daily(
                        warmest[at], coldest[at], humidity[at], wind[at], sun[at], clear, gamma
                    )
        for r in range(ROWS):
            for x in range(width):
                dst[first + r, x] = own[0, r, x]


@helper
def log(x: Any) -> Any:
    """Of an f32 that is not negative, and finite at 0. Numba's own takes one lane at a time."""
    bits = f32(x).view(i32)
    n = i32(bits - 0x3F3504F3) >> 23
    m = i32(bits - (n << 23)).view(f32)
    s = (m - f32(1)) / (m + f32(1))
    z = s * s
    series = f32(2) + z * (f32(2 / 3) + z * (f32(2 / 5) + z * f32(2 / 7)))
    return s * series + f32(i32(n)) * f32(math.log(2))


LEVELS = 32
CELLS = LEVELS * LEVELS
GAP = (np.subtract.outer(np.arange(LEVELS), np.arange(LEVELS)).ravel() ** 2).astype(f32)
NEARNESS = 1 / (1 + GAP)


@compiled
def texture(tile: Array, dst: Array) -> None:
    """One pass over a tile tallies all four directions."""
    _, height, width = tile.shape
    scale = f32(1 / (2 * (height - 1) * (width - 2)))
    for n in shared(len(tile)):
        count, share = np.zeros(4 * CELLS, i32), scratch(CELLS, f32)
        for y in range(height - 1):
            row, below = tile[n, y], tile[n, y + 1]
            here, left, under = row[1] >> 3, below[0] >> 3, below[1] >> 3
            for x in range(width - 2):
                east, right, at = row[x + 2] >> 3, below[x + 2] >> 3, LEVELS * here
                count[u32(at + east)] += 1
                count[u32(CELLS + at + right)] += 1
                count[u32(2 * CELLS + at + under)] += 1
                count[u32(3 * CELLS + at + left)] += 1
                here, left, under = east, under, right
        for a in range(4):
            own = count[a * CELLS :]
            for i in range(LEVELS):
                for j in range(LEVELS):
                    share[LEVELS * i + j] = f32(i32(own[LEVELS * i + j] + own[LEVELS * j + i]))
            contrast = homogeneity = energy = entropy = f32(0)
            for k in range(CELLS):
                p = share[k] * scale
                contrast += p * GAP[k]
                homogeneity += p * NEARNESS[k]
                energy += p * p
                entropy -= p * log(p)
            dst[n, a, 0], dst[n, a, 1] = contrast, homogeneity
            dst[n, a, 2], dst[n, a, 3] = np.sqrt(energy), entropy


WORDS = 256  # of each shard, which stay in the cache


@helper
def doubled(word: Any) -> Any:
    """Each of eight bytes, in the field."""
    high = word & u64(0x8080808080808080)
    carries = (high - (high >> u64(7))) & u64(0x1D1D1D1D1D1D1D1D)
    return ((word ^ high) << u64(1)) ^ carries


@helper
def add_four(total: Array, rows: Array, starts: Array, doubles: bool) -> None:
    a, b, c, d = starts[0], starts[1], starts[2], starts[3]
    for w in range(WORDS):
        four = rows[a + u64(w)] ^ rows[b + u64(w)] ^ rows[c + u64(w)] ^ rows[d + u64(w)]
        total[w] = (doubled(total[w]) if doubles else total[w]) ^ four


@compiled
def erasure(shard: Array, matrix: Array, _logarithm: Array, _power: Array, dst: Array) -> None:
    """Another method than the formula's: Horner's rule over the bits of the matrix needs no tables,
    only doubling and exclusive or."""
    source, out, (parities, shards) = shard.view(u64), dst.view(u64), matrix.shape
    starts = np.full((parities, 8, shards + 4), shards * WORDS, u64)  # of a row of zeros
    counts = np.zeros((parities, 8), np.int64)
    for p in range(parities):
        for bit in range(8):
            for k in range(shards):
                if matrix[p, k] >> bit & 1:
                    starts[p, bit, counts[p, bit]] = k * WORDS
                    counts[p, bit] += 1
    threads, blocks = numba.get_num_threads(), source.shape[1] // WORDS
    for thread in shared(threads):
        rows, total = scratch((shards + 1) * WORDS, u64), scratch(WORDS, u64)
        rows[:] = 0
        for block in range(blocks * thread // threads, blocks * (thread + 1) // threads):
            for k in range(shards):
                for w in range(WORDS):
                    rows[u64(k * WORDS + w)] = source[k, u64(block * WORDS + w)]
            for p in range(parities):
                total[:] = 0
                for bit in range(7, -1, -1):
                    add_four(total, rows, starts[p, bit], True)
                    for k in range(4, counts[p, bit], 4):
                        add_four(total, rows, starts[p, bit, k:], False)
                for w in range(WORDS):
                    out[p, u64(block * WORDS + w)] = total[w]


@helper
def matches(x: Array, i: int, tolerance: Any) -> Any:
    """Of the runs before i, for two beats and for three. Each count has half of one word."""
    a, b, c, both = x[i], x[i + 1], x[i + 2], u32(0)
    for j in range(u64(i)):
        first, second, third = abs(x[j] - a), abs(x[j + u64(1)] - b), abs(x[j + u64(2)] - c)
        step = u32(0x10001) if third <= tolerance else u32(1)
        both = u32(both + (step if max(first, second) <= tolerance else u32(0)))
    return both & 0xFFFF, both >> 16


@compiled
def regularity(beat: Array, dst: Array) -> None:
    """One pass over the pairs makes both counts."""
    for s in shared(len(beat)):
        x, shorter, longer = beat[s], 0, 0
        tolerance = f32(0.2 * x.std())
        for i in range(len(x) - 2):
            two, three = matches(x, i, tolerance)
            shorter += two
            longer += three
        dst[s] = math.log(shorter / longer)


@helper
def offer(old: Array, new: Array, weight: int, value: Any) -> None:
    for c in range(weight):
        new[c] = old[c]
    kept, out = old[weight:], new[weight:]
    for c in range(len(out)):
        out[c] = max(kept[c], i32(old[c] + value))


@compiled
def knapsack(weight: Array, value: Array, dst: Array) -> None:
    """Two rows take turns, and the capacities that an item does not fit have their own loop."""
    size = dst.shape[1]
    for b in shared(len(dst)):
        old, new = scratch(size, i32), scratch(size, i32)
        old[:] = 0
        for i in range(weight.shape[1]):
            offer(old, new, min(np.int64(weight[b, i]), size), value[b, i])
            old, new = new, old
        for c in range(size):
            dst[b, c] = old[c]


BALANCINGS, BETA = 20, 0.1


@helper
def balance(rows: Array, leaving: Array, pull: Array, push: Array, columns: Array) -> None:
    """Of four rows."""
    a = b = c = d = f32(0)
    for j in range(len(pull)):
        a += rows[0, j] * pull[j]
        b += rows[1, j] * pull[j]
        c += rows[2, j] * pull[j]
        d += rows[3, j] * pull[j]
    a, b, c, d = leaving[0] / a, leaving[1] / b, leaving[2] / c, leaving[3] / d
    push[0], push[1], push[2], push[3] = a, b, c, d
    for j in range(len(pull)):
        columns[j] += a * rows[0, j] + b * rows[1, j] + c * rows[2, j] + d * rows[3, j]


@compiled
def trips(minutes: Array, leaving: Array, arriving: Array, dst: Array) -> None:
    """The output holds the deterrence, and one pass over it serves both halves of an iteration."""
    zones, threads = len(dst), numba.get_num_threads()
    pull, push, columns = arriving.copy(), np.empty(zones, f32), np.empty((threads, zones), f32)
    for i in shared(zones):
        for j in range(zones):
            dst[i, j] = exp(f32(-BETA) * minutes[i, j])
    for _ in range(BALANCINGS):
        for thread in shared(threads):
            own = columns[thread]
            own[:] = 0
            for four in range(zones // 4 * thread // threads, zones // 4 * (thread + 1) // threads):
                balance(dst[4 * four :], leaving[4 * four :], pull, push[4 * four :], own)
        for j in range(zones):
            total = f32(0)
            for t in range(threads):
                total += columns[t, j]
            pull[j] = arriving[j] / total
    for i in shared(zones):
        for j in range(zones):
            dst[i, j] *= push[i] * pull[j]


SOIL_STEP = 1800.0
COLUMNS = 8  # that go side by side


@compiled
def soil(
    temperature: Array, capacity: Array, conductance: Array, surface: Array, dst: Array
) -> None:
    """Columns take turns, so that no division waits for the one before. An equation is multiplied
    by its capacity, which leaves one division."""
    layers, groups, threads = dst.shape[1], len(dst) // COLUMNS, numba.get_num_threads()
    for thread in shared(threads):
        own = np.zeros((layers + 2, 2, COLUMNS))
        for group in range(groups * thread // threads, groups * (thread + 1) // threads):
            first = u64(COLUMNS * group)
            for k in range(COLUMNS):
                own[0, 1, k] = surface[first + u64(k)]
            for n in range(layers):
                deeper, is_open = u64(min(n + 1, layers - 1)), f64(n < layers - 1)
                for k in range(COLUMNS):
                    c = first + u64(k)
                    above, below = conductance[c, n], is_open * conductance[c, deeper]
                    mass = capacity[c, n] * (1 / SOIL_STEP)
                    inverse = 1 / (mass + above + below - above * own[n, 0, k])
                    own[n + 1, 0, k] = below * inverse
                    own[n + 1, 1, k] = (mass * temperature[c, n] + above * own[n, 1, k]) * inverse
            for up in range(layers):
                here, under = u64(layers - up), u64(layers - up + 1)
                for k in range(COLUMNS):
                    own[here, 1, k] += own[here, 0, k] * own[under, 1, k]
                    dst[first + u64(k), here - u64(1)] = own[here, 1, k]


STRIP = 256  # pixels of a row of blocks
C1, C2, C3, C4, C5, C6, C7 = (f32(math.cos(k * math.pi / 16) / 2) for k in range(1, 8))


@helper
def eight(x: Array, at: int, step: int) -> Any:
    near = f32(x[at]), f32(x[at + step]), f32(x[at + 2 * step]), f32(x[at + 3 * step])
    far = f32(x[at + 4 * step]), f32(x[at + 5 * step]), f32(x[at + 6 * step]), f32(x[at + 7 * step])
    return near + far


@helper
def butterflies(x: Any, out: Array, at: int, step: int) -> None:
    a, b, c, d = x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]
    p, q, r, s = x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]
    out[at], out[at + 4 * step] = C4 * (a + d + b + c), C4 * (a + d - b - c)
    out[at + 2 * step] = C2 * (a - d) + C6 * (b - c)
    out[at + 6 * step] = C6 * (a - d) - C2 * (b - c)
    out[at + step] = C1 * p + C3 * q + C5 * r + C7 * s
    out[at + 3 * step] = C3 * p - C7 * q - C1 * r - C5 * s
    out[at + 5 * step] = C5 * p - C1 * q + C7 * r + C3 * s
    out[at + 7 * step] = C7 * p - C5 * q + C3 * r - C1 * s


@compiled
def jpeg(picture: Array, quantum: Array, dst: Array) -> None:
    """Another method than the formula's: butterflies down the columns, and then along the rows."""
    words, scale = dst.reshape(len(dst), -1).view(u64), scratch(8 * STRIP, f32)
    for k in range(8 * STRIP):
        scale[k] = 1 / quantum[k // STRIP, k % 8]
    for i in shared(len(dst)):
        one, other = scratch(8 * STRIP, f32), scratch(8 * STRIP, f32)
        whole = np.empty(8 * STRIP, i16)
        fours = whole.view(u64)
        for first in range(0, picture.shape[1], STRIP):
            for y in range(8):
                row = picture[8 * i + y, first:]
                for x in range(STRIP):
                    one[STRIP * y + x] = f32(row[x]) - f32(128)
            for x in range(STRIP):
                butterflies(eight(one, x, STRIP), other, x, STRIP)
            for k in range(STRIP):
                butterflies(eight(other, 8 * k, 1), one, 8 * k, 1)
            for k in range(8 * STRIP):
                whole[k] = i32(np.rint(one[k] * scale[k]))
            out = words[i, 2 * first :]
            for j in range(STRIP // 8):
                for v in range(8):
                    at = STRIP // 4 * v + 2 * j
                    out[16 * j + 2 * v], out[16 * j + 2 * v + 1] = fours[at], fours[at + 1]


REACH, STRIDE = 3, 2 / 3  # in voxels, and a voxel's side over the distance to agreement
SPAN = 2 * REACH + 1


@helper
def least(a: Any, b: Any) -> Any:
    """Of two f32 that are not negative. Their bits compare alike, and with no care for NaN."""
    return i32(min(f32(a).view(i32), f32(b).view(i32))).view(f32)


@helper
def search_row(row: Array, wanted: Array, away: Any, best: Array) -> None:
    for x in range(len(best)):
        found = best[x]
        for i in range(SPAN):
            gap = row[x + i] - wanted[x]
            found = least(found, gap * gap + (away + f32(((i - REACH) * STRIDE) ** 2)))
        best[x] = found


@compiled
def dose(planned: Array, delivered: Array, dst: Array) -> None:
    """Both doses are scaled once, and the rows of one are padded."""
    depth, height, width = planned.shape
    scale = f32(1 / (0.03 * planned.max()))
    padded = np.empty((depth, height, width + 2 * REACH), f32)
    for z in shared(depth):
        for y in range(height):
            for x in range(width):
                padded[z, y, x + REACH] = scale * delivered[z, y, x]
            for x in range(REACH):
                padded[z, y, x] = scale * delivered[z, y, 0]
                padded[z, y, width + REACH + x] = scale * delivered[z, y, width - 1]
    for z in shared(depth):
        wanted, best = scratch(width, f32), scratch(width, f32)
        for y in range(height):
            for x in range(width):
                wanted[x], best[x] = scale * planned[z, y, x], 1e30
            for k in range(-REACH, REACH + 1):
                plane = padded[min(max(np.int64(z) + k, 0), depth - 1)]
                for j in range(-REACH, REACH + 1):
                    away = f32((k * k + j * j) * STRIDE**2)
                    search_row(plane[min(max(y + j, 0), height - 1)], wanted, away, best)
            for x in range(width):
                dst[z, y, x] = np.sqrt(best[x])


SHINGLE = 5  # words


@compiled
def minhash(word: Array, a: Array, b: Array, dst: Array) -> None:
    """The multiplier is taken in halves, since vectors have no product of 64 bits."""
    count = word.shape[1] - SHINGLE + 1
    lows, highs = a.astype(u32), (a >> u64(32)).astype(u32)
    for d in shared(len(word)):
        shingles = scratch(count, u32)
        for p in range(count):
            mixed = u32(0)
            for r in range(SHINGLE):
                mixed = u32(mixed * u32(1000003) + word[d, p + r])
            shingles[p] = mixed
        for k in range(len(a)):
            low, high, offset, best = lows[k], highs[k], b[k], u32(0xFFFFFFFF)
            for p in range(count):
                carried = u32((u64(low) * u64(shingles[p]) + offset) >> u64(32))
                best = min(best, u32(high * shingles[p] + carried))
            dst[d, k] = best
