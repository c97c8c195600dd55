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
f32, f64, i16, i32, i64 = np.float32, np.float64, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64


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


@helper
def table(rows: int, columns: int, dtype: Any) -> Any:
    return scratch(rows * columns, dtype).reshape(rows, columns)


@helper
def horner(x: Any, coefficients: Any) -> Any:
    """The constant term is first."""
    last = len(coefficients) - 1
    total = coefficients[last]
    for k in range(last):
        total = total * x + coefficients[last - 1 - k]
    return total


SERIES = tuple(1 / math.factorial(k) for k in range(12))


@helper
def exp(x: Any) -> Any:
    """Of an f64 within 700 of 0. Numba calls the C library for math.exp, one lane at a time."""
    n = np.rint(x * (1 / math.log(2)))
    return horner(x - n * math.log(2), SERIES) * i64((i64(i32(n)) + 1023) << 52).view(f64)


def fitted(function: Callable[..., Any], degree: int, low: float, high: float) -> tuple[Any, ...]:
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef.astype(f32))


ROOT_HALF = f32(0.5**0.5).view(i32)
POWERS = fitted(np.exp2, 5, -0.5, 0.5)
LOGARITHMS = fitted(lambda x: np.log2(1 + x) / x, 7, 0.5**0.5 - 1, 2**0.5 - 1)


@helper
def exp2(x: Any) -> Any:
    """Of an f32 within 126 of 0."""
    n = np.rint(x)
    return horner(x - n, POWERS) * i32((i32(n) + 127) << 23).view(f32)


@helper
def log2(x: Any) -> Any:
    """Of a positive, normal f32."""
    bits = f32(x).view(i32)
    n = i32(i32(bits - ROOT_HALF) >> 23)
    rest = i32(bits - (n << 23)).view(f32) - f32(1)
    return f32(n) + rest * horner(rest, LOGARITHMS)


@compiled
def seawater(salinity: Array, temperature: Array, pressure: Array, dst: Array) -> None:
    """A level's pressure goes into the coefficients of the bulk modulus."""
    for z in shared(len(dst)):
        p, out = pressure[z], dst[z].reshape(-1)
        salts, heats = salinity[z].reshape(-1), temperature[z].reshape(-1)
        fresh = (
            19652.21 + p * (3.239908 + p * 8.50935e-5),
            148.4206 + p * (1.43713e-3 - p * 6.12293e-6),
            -2.327105 + p * (1.16092e-4 + p * 5.2787e-8),
            1.360477e-2 - p * 5.77905e-7,
            -5.155288e-5,
        )
        linear = (
            54.6746 + p * (2.2838e-3 - p * 9.9348e-7),
            -0.603459 + p * (-1.0981e-5 + p * 2.0816e-8),
            1.09987e-2 + p * (-1.6078e-6 + p * 9.1697e-10),
            -6.1670e-5,
        )
        steeper = 7.944e-2 + p * 1.91075e-4, 1.6483e-2, -5.3009e-4
        for n in range(len(out)):
            s, t, root = salts[n], heats[n], np.sqrt(salts[n])
            modulus = horner(t, fresh) + s * (horner(t, linear) + root * horner(t, steeper))
            pure = horner(
                t, (999.842594, 6.793952e-2, -9.095290e-3, 1.001685e-4, -1.120083e-6, 6.536332e-9)
            )
            salt = horner(t, (0.824493, -4.0899e-3, 7.6438e-5, -8.2467e-7, 5.3875e-9))
            salt += root * horner(t, (-5.72466e-3, 1.0227e-4, -1.6546e-6)) + 4.8314e-4 * s
            out[n] = (pure + s * salt) * modulus / (modulus - p) - 1000


SPACING, TAU, WIDTH, ANISOTROPY, DRIVE, STEEPNESS = 0.03, 3e-4, 0.01, 0.04, 0.9, 10
ARCTANGENTS = fitted(lambda x: np.arctan(np.sqrt(x)) / np.sqrt(x), 6, 0, 1)


@helper
def find_drive(heat: Array, out: Array) -> None:
    """The formula's m. As one loop, it would wait on a long chain of operations."""
    for x in range(len(out)):
        size = f32(STEEPNESS) * abs(f32(1) - heat[x])
        out[x] = (size - f32(1)) / (size + f32(1))
    for x in range(len(out)):
        angle = f32(math.pi / 4) + out[x] * horner(out[x] * out[x], ARCTANGENTS)
        out[x] = np.copysign(f32(DRIVE / math.pi) * angle, f32(1) - heat[x])


@helper
def wrap(row: Array, out: Array) -> None:
    """It gains two cells at each end."""
    inner, width = out[2:], len(row)
    for x in range(width):
        inner[x] = row[x]
    out[0], out[1], inner[width], inner[width + 1] = row[-2], row[-1], row[0], row[1]


@helper
def find_anisotropy(above: Array, row: Array, below: Array, out: Array, count: int) -> None:
    """The formula's u, v and squared, without their constant factors."""
    u, v, squared = out[0], out[1], out[2]
    for x in range(count):
        dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
        scale = (dy + dy) / (dx * dx + dy * dy + f32(1e-30))
        cosine, sine = f32(1) - scale * dy, scale * dx  # of twice the angle
        triple = f32(4) * cosine * cosine - f32(3)
        epsilon = f32(1) + f32(ANISOTROPY) * cosine * triple
        turn = epsilon * sine * (triple + f32(2))
        u[x], v[x], squared[x] = turn * dx, turn * dy, epsilon * epsilon


@helper
def freeze(phases: Any, terms: Any, m: Array, out: Array) -> None:
    """Of three rows of the phase, and three of its anisotropy."""
    above, row, below = phases
    u0, u2, v = terms[0][0], terms[2][0], terms[1][1]
    e0, e1, e2 = terms[0][2], terms[1][2], terms[2][2]
    for x in range(len(out)):
        p, west, east, north, south = row[x + 2], row[x + 1], row[x + 3], above[x + 2], below[x + 2]
        curl = v[x + 2] - v[x] + u0[x + 1] - u2[x + 1]
        slopes = (e1[x + 2] - e1[x]) * (east - west) + (e2[x + 1] - e0[x + 1]) * (south - north)
        laplacian = west + east + north + south - f32(4) * p
        total = e1[x + 1] * laplacian + f32(0.25) * slopes + f32(1.5 * ANISOTROPY) * curl
        reaction = p * (f32(1) - p) * (p - f32(0.5) + m[x])
        out[x] = total * f32((WIDTH / SPACING) ** 2 / TAU) + reaction * f32(1 / TAU)


@compiled
def dendrites(phase: Array, temperature: Array, dst: Array) -> None:
    """Another method than the formula's: the sine and cosine are polynomials of the gradient.

    Each thread goes down a band, and keeps the last four rows of what it has found.
    """
    threads, (height, width) = numba.get_num_threads(), dst.shape
    pitch = (width + 19) // 16 * 16
    for thread in shared(threads):
        start, stop = height * i64(thread) // threads, height * (i64(thread) + 1) // threads
        p, kept = table(4, pitch, f32), scratch(12 * pitch, f32).reshape(4, 3, pitch)
        m = scratch(width, f32)
        for y in range(start - 4, stop):
            before, now, after, last = (y - 1) & 3, y & 3, (y + 1) & 3, (y + 2) & 3
            wrap(phase[(y + 2) % height], p[last])
            if y >= start - 2:
                find_anisotropy(p[now], p[after], p[last], kept[after], width + 2)
            if y >= start:
                find_drive(temperature[y], m)
                terms = kept[before], kept[now], kept[after]
                freeze((p[before], p[now], p[after]), terms, m, dst[y])


SINES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
COSINES = tuple((-1) ** k / math.factorial(2 * k) for k in range(9))


@helper
def find_phasors(sizes: Array, angles: Array, re: Array, im: Array) -> None:
    """The series are taken within a quarter of a turn of 0."""
    for b in range(len(sizes)):
        halves = np.rint(angles[b] * (1 / math.pi))
        rest = angles[b] - halves * math.pi
        size = sizes[b] if 2 * np.rint(halves / 2) == halves else -sizes[b]
        re[b], im[b] = size * horner(rest * rest, COSINES), size * rest * horner(rest * rest, SINES)


@helper
def add_currents(
    places: Array, conductance: Array, susceptance: Array, volts: Array, amps: Array
) -> None:
    for n in range(len(places)):
        i, j, g, b = u64(places[n, 0]), u64(places[n, 1]), conductance[n], susceptance[n]
        for k in range(2):
            re, im = u64(2 * k), u64(2 * k + 1)
            x, y = volts[i + re] - volts[j + re], volts[i + im] - volts[j + im]
            x, y = g * x - b * y, g * y + b * x
            amps[i + re] += x
            amps[i + im] += y
            amps[j + re] -= x
            amps[j + im] -= y


@helper
def power(volts: Array, amps: Array, at: int) -> Any:
    x, y, c, d = volts[at], volts[at + 1], amps[at], amps[at + 1]
    return x * c + y * d, y * c - x * d


@helper
def find_powers(volts: Array, amps: Array, one: Array, other: Array) -> None:
    for b in range(len(one) // 2):
        first, second = power(volts, amps, 4 * b), power(volts, amps, 4 * b + 2)
        one[2 * b], one[2 * b + 1] = first
        other[2 * b], other[2 * b + 1] = second


@compiled
def injections(
    voltage: Array,
    angle: Array,
    ends: Array,
    conductance: Array,
    susceptance: Array,
    charging: Array,
    dst: Array,
) -> None:
    """Another method than the formula's: a bus has one phasor, and a line has one current.

    Two states go side by side. The last of an odd number is paired with itself.
    """
    threads, (states, buses) = numba.get_num_threads(), voltage.shape
    places, shunt = np.empty((len(ends), 2), u32), np.zeros(buses, f64)
    for n in range(len(ends)):
        for e in range(2):
            bus = min(max(ends[n, e], 0), buses - 1)
            places[n, e] = 4 * bus
            shunt[bus] += charging[n] / 2
    pairs = (states + 1) // 2
    for thread in shared(threads):
        volts, amps = scratch(4 * buses, f64), scratch(4 * buses, f64)
        parts = table(4, buses, f64)
        for pair in range(pairs * i64(thread) // threads, pairs * (i64(thread) + 1) // threads):
            one, other = 2 * pair, min(2 * pair + 1, states - 1)
            find_phasors(voltage[one], angle[one], parts[0], parts[1])
            find_phasors(voltage[other], angle[other], parts[2], parts[3])
            for b in range(buses):
                for k in range(2):
                    x, y, at = parts[2 * k, b], parts[2 * k + 1, b], 4 * b + 2 * k
                    volts[at], volts[at + 1] = x, y
                    amps[at], amps[at + 1] = -shunt[b] * y, shunt[b] * x
            add_currents(places, conductance, susceptance, volts, amps)
            find_powers(volts, amps, dst[one].reshape(-1), dst[other].reshape(-1))


# fmt: off
STEPS = np.array([
    7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 19, 21, 23, 25, 28, 31, 34, 37, 41, 45, 50, 55, 60, 66, 73,
    80, 88, 97, 107, 118, 130, 143, 157, 173, 190, 209, 230, 253, 279, 307, 337, 371, 408, 449, 494,
    544, 598, 658, 724, 796, 876, 963, 1060, 1166, 1282, 1411, 1552, 1707, 1878, 2066, 2272, 2499,
    2749, 3024, 3327, 3660, 4026, 4428, 4871, 5358, 5894, 6484, 7132, 7845, 8630, 9493, 10442,
    11487, 12635, 13899, 15289, 16818, 18500, 20350, 22385, 24623, 27086, 29794, 32767,
], i32)
# fmt: on
CLIPS, SAMPLES = 64, 128  # of a tile, in which the clips go side by side


@helper
def take(rest: Any, part: Any, level: Any) -> Any:
    """One bit of a division."""
    fits = rest >= part
    return i32(rest - part if fits else rest), i32(2 * level + fits)


@helper
def encode(samples: Array, state: Array) -> None:
    """A sample of each clip, which becomes its code. The state is predictions, indices, steps."""
    for c in range(CLIPS):
        state[2 * CLIPS + c] = STEPS[u32(state[CLIPS + c])]
    for c in range(CLIPS):
        error, step = i32(samples[c] - state[c]), state[2 * CLIPS + c]
        magnitude = i32(max(error, i32(-error)))
        rest, level = take(magnitude, step, i32(0))
        rest, level = take(rest, i32(step >> 1), level)
        rest, level = take(rest, i32(step >> 2), level)
        change = i32(magnitude - rest + (step >> 3))
        predicted = i32(state[c] + (-change if error < 0 else change))
        index = i32(state[CLIPS + c] + (2 * level - 6 if level > 3 else -1))
        state[c] = min(max(predicted, i32(-32768)), i32(32767))
        state[CLIPS + c] = min(max(index, i32(0)), i32(88))
        samples[c] = level + (8 if error < 0 else 0)


@compiled
def adpcm(sound: Array, dst: Array) -> None:
    for group in shared(len(dst) // CLIPS):
        clips, out = sound[CLIPS * group :], dst[CLIPS * group :]
        state, tile = scratch(3 * CLIPS, i32), scratch(SAMPLES * CLIPS, i16)
        for c in range(2 * CLIPS):
            state[c] = 0
        for first in range(0, dst.shape[1], SAMPLES):
            for c in range(CLIPS):
                clip, column = clips[c, first:], tile[c:]
                for t in range(SAMPLES):
                    column[t * CLIPS] = clip[t]
            for t in range(SAMPLES):
                encode(tile[t * CLIPS :], state)
            for c in range(CLIPS):
                codes, column = out[c, first:], tile[c:]
                for t in range(SAMPLES):
                    codes[t] = column[t * CLIPS]


DELTA, STRIKE = 0.25, 0.04
PATHS = 64  # which go side by side


@compiled
def libor(today: Array, volatility: Array, shock: Array, dst: Array) -> None:
    """Another method than the formula's: the drifts and the discounts are running totals."""
    periods = len(today)
    for group in shared(len(dst) // PATHS):
        shocks, out = shock[PATHS * group :], dst[PATHS * group :]
        rates, discount = table(periods, PATHS, f64), scratch(PATHS, f64)
        total, growth = scratch(PATHS, f64), scratch(PATHS, f64)
        for i in range(periods):
            for p in range(PATHS):
                rates[i, p] = DELTA * today[i]
        for n in range(1, periods):
            for p in range(PATHS):
                total[p] = math.sqrt(DELTA) * shocks[p, n - 1]
            for i in range(n, periods):
                sigma, rate = volatility[i - n], rates[i]
                for p in range(PATHS):
                    total[p] += DELTA * sigma * rate[p] / (1 + rate[p])
                    growth[p] = sigma * (total[p] - DELTA / 2 * sigma)
                for p in range(PATHS):
                    rate[p] *= exp(growth[p])
        for p in range(PATHS):
            out[p], discount[p] = 0, 1
        for i in range(periods):
            for p in range(PATHS):
                discount[p] /= 1 + rates[i, p]
                out[p] += discount[p] * max(rates[i, p] - DELTA * STRIKE, 0)


POINTS = 256  # which go side by side


@helper
def grad(hashes: Any, corner: int, x: Any, y: Any, z: Any) -> Any:
    """A bit is tested as a sign, which keeps the lanes at 32 bits."""
    h = u32(hashes >> u32(4 * corner))
    eight, four, two, one = i32(h << 28), i32(h << 29), i32(h << 30), i32(h << 31)
    u = y if eight < 0 else x
    v = (x if i32(eight & four & ~one) < 0 else z) if i32(eight | four) < 0 else y
    return flipped(u, one) + flipped(v, two)


@helper
def flipped(v: Any, sign: Any) -> Any:
    return i32(f32(v).view(i32) ^ (sign & -(2**31))).view(f32)


@helper
def faded(a: Any, b: Any, t: Any) -> Any:
    return a + (b - a) * f32(t * t * t * (t * (t * f32(6) - f32(15)) + f32(10)))


@helper
def edge_noise(hashes: Any, corner: int, x: Any, y: Any, z: Any) -> Any:
    return faded(grad(hashes, corner, x, y, z), grad(hashes, corner + 1, x, y, z - f32(1)), z)


@helper
def face_noise(hashes: Any, corner: int, x: Any, y: Any, z: Any) -> Any:
    near, far = (
        edge_noise(hashes, corner, x, y, z),
        edge_noise(hashes, corner + 2, x, y - f32(1), z),
    )
    return faded(near, far, y)


@compiled
def noise(point: Array, permutation: Array, dst: Array) -> None:
    """Another method than the formula's: two tables give a cell's eight hashes in three reads."""
    columns, faces = np.empty(256 * 256, u16), np.zeros(256 * 256, u16)
    for i in range(256):
        for j in range(256):
            left, right = permutation[i] + j, permutation[(i + 1) & 255] + j
            columns[256 * i + j] = (left & 255) | (right & 255) << 8
            for k in range(4):
                h = permutation[(permutation[(i + k // 2) & 255] + j + k % 2) & 255]
                faces[256 * i + j] |= (h & 15) << 4 * k
    for group in shared(len(dst) // (16 * POINTS)):
        at, offsets = scratch(3 * POINTS, f32), scratch(3 * POINTS, f32)
        cells, hashes = scratch(3 * POINTS, u32), scratch(POINTS, u32)
        for part in range(16):
            first = (16 * i64(group) + part) * POINTS
            flat, out = point[first:].reshape(-1), dst[first:]
            for n in range(POINTS):
                out[n] = 0
                for c in range(3):
                    at[c * POINTS + n] = flat[3 * n + c]
            for octave in range(4):
                scale, weight = f32(1 << octave), f32(1 / (1 << octave))
                for n in range(3 * POINTS):
                    low = np.floor(at[n] * scale)
                    cells[n], offsets[n] = i32(low) & 255, at[n] * scale - low
                for n in range(POINTS):
                    pair, k = (
                        columns[u32(256 * cells[n] + cells[POINTS + n])],
                        cells[2 * POINTS + n],
                    )
                    near, far = faces[u32((pair & 255) << 8 | k)], faces[u32(pair & 0xFF00 | k)]
                    hashes[n] = near | far << 16
                for n in range(POINTS):
                    h, x, y, z = hashes[n], offsets[n], offsets[POINTS + n], offsets[2 * POINTS + n]
                    near, far = face_noise(h, 0, x, y, z), face_noise(h, 4, x - f32(1), y, z)
                    out[n] += weight * faded(near, far, x)


BACKGROUND, PRODUCTIVITY, ALPHA = 1e-5, 0.004, 1.5
DELAY, DECAY, CORE, FALL = f32(0.01), f32(1.1), f32(2), f32(1.7)
EVENTS = 512  # whose exponents are found before any is raised


@helper
def triggered(time: Array, east: Array, north: Array, scale: Array, i: int, powers: Array) -> Any:
    total, now, here, there = f32(0), time[i], east[i], north[i]
    for first in range(0, i, EVENTS):
        t, x, y, s = time[first:], east[first:], north[first:], scale[first:]
        count = min(EVENTS, i - first)
        for j in range(count):
            powers[j] = -DECAY * log2(now - t[j] + DELAY)
        for j in range(count):
            dx, dy = here - x[j], there - y[j]
            powers[j] -= FALL * log2((dx * dx + dy * dy) * s[j] + CORE)
        for j in range(count):
            total += exp2(powers[j])
    return total


@compiled
def aftershocks(time: Array, east: Array, north: Array, magnitude: Array, dst: Array) -> None:
    """The two powers share an exponential. A thread takes an early event with each late one."""
    count, scale = len(dst), np.exp(f32(-ALPHA) * magnitude)
    for early in shared((count + 1) // 2):
        powers = scratch(EVENTS, f32)
        for i in (i64(early), count - 1 - i64(early)):
            total = triggered(time, east, north, scale, i, powers)
            dst[i] = math.log(BACKGROUND + PRODUCTIVITY * total)


PARCELS = 64  # which go side by side


@helper
def four(row: Array) -> Any:
    return row[0], row[1], row[2], row[3]


@helper
def add_collisions(weights: Array, k: int, j: int, numbers: Array, gains: Array) -> None:
    """Four sizes that are made, from four sizes of the smaller partner."""
    a, b = four(weights[k, j:]), four(weights[k + 1, j:])
    c, d = four(weights[k + 2, j:]), four(weights[k + 3, j:])
    small, large = numbers[(j + 4) * PARCELS :], numbers[(k - j) * PARCELS :]
    for p in range(PARCELS):
        w, x, y, z = gains[p], gains[PARCELS + p], gains[2 * PARCELS + p], gains[3 * PARCELS + p]
        for r in range(4):
            v = small[r * PARCELS + p]
            w += a[r] * v * large[(3 - r) * PARCELS + p]
            x += b[r] * v * large[(4 - r) * PARCELS + p]
            y += c[r] * v * large[(5 - r) * PARCELS + p]
            z += d[r] * v * large[(6 - r) * PARCELS + p]
        gains[p], gains[PARCELS + p], gains[2 * PARCELS + p], gains[3 * PARCELS + p] = w, x, y, z


@compiled
def coagulation(number: Array, kernel: Array, dst: Array) -> None:
    """Another method than the formula's: each pair of sizes is taken once. BLAS sums the losses."""
    sizes = len(kernel)
    folded = np.zeros((sizes, sizes), f64)
    for k in range(sizes):
        for j in range(k):
            folded[k, min(j, k - 1 - j)] += kernel[j, k - 1 - j] / 2
    np.dot(number, kernel.T, dst)
    for group in shared(len(dst) // PARCELS):
        rows, out = number[PARCELS * group :], dst[PARCELS * group :]
        numbers, gains = scratch((sizes + 4) * PARCELS, f64), scratch(sizes * PARCELS, f64)
        for n in range(4 * PARCELS):  # the sizes from -4, which the first blocks reach
            numbers[n] = 0
        for n in range(len(gains)):
            gains[n] = 0
        for k in range(0, sizes, 8):
            for p in range(PARCELS):
                row, column = rows[p, k:], numbers[(k + 4) * PARCELS + p :]
                for r in range(8):
                    column[r * PARCELS] = row[r]
        for k in range(0, sizes, 4):
            for j in range(0, k // 2 + 2, 4):
                add_collisions(folded, k, j, numbers, gains[k * PARCELS :])
        for k in range(0, sizes, 8):
            for p in range(PARCELS):
                row, rates, column = rows[p, k:], out[p, k:], gains[k * PARCELS + p :]
                for r in range(8):
                    rates[r] = column[r * PARCELS] - row[r] * rates[r]


SIDE = 24  # of the lattice, in space
PITCH, SITES, PLANE = SIDE + 1, 608, 656  # a row with its halo, the sites computed, and those kept


@helper
def spread_out(links: Array, planes: Array) -> None:
    """One time of the lattice, as a plane for each z and each of a site's 72 numbers."""
    for z in range(SIDE):
        for y in range(SIDE + 1):
            row = links[z, y % SIDE].reshape(-1)
            for x in range(PITCH):
                source, out = row[72 * (x % SIDE) :], planes[z, y * PITCH + x :]
                for c in range(72):
                    out[c * PLANE] = source[c]


@helper
def path(row: Array, matrix: Array, j: int, p: int) -> Any:
    re = im = f32(0)
    for k in range(3):
        a, b = row[2 * k * PLANE + p], row[(2 * k + 1) * PLANE + p]
        c, d = matrix[(6 * k + 2 * j) * PLANE + p], matrix[(6 * k + 2 * j + 1) * PLANE + p]
        re, im = re + a * c - b * d, im + a * d + b * c
    return re, im


@helper
def overlap(a: Array, b: Array, c: Array, d: Array, j: int, p: int) -> Any:
    one, other = path(a, b, j, p), path(c, d, j, p)
    return one[0] * other[0] + one[1] * other[1]


@helper
def add_traces(first: Array, b: Array, second: Array, d: Array, traces: Array) -> None:
    for i in range(3):
        a, c = first[6 * i * PLANE :], second[6 * i * PLANE :]
        for p in range(SITES):
            total = traces[p] + overlap(a, b, c, d, 0, p)
            traces[p] = total + overlap(a, b, c, d, 1, p) + overlap(a, b, c, d, 2, p)


@compiled
def plaquettes(links: Array, dst: Array) -> None:
    """The sites of a plane go side by side. Each thread keeps two times in that order."""
    threads, times, link = numba.get_num_threads(), len(dst), 18 * PLANE
    for thread in shared(threads):
        start, stop = times * i64(thread) // threads, times * (i64(thread) + 1) // threads
        both, traces = table(2 * SIDE, 72 * PLANE, f32), scratch(SITES, f32)
        both.reshape(-1, PLANE)[:, PITCH * PITCH :] = 0
        spread_out(links[start], both[start % 2 * SIDE :])
        for t in range(start, stop):
            now, later = both[t % 2 * SIDE :], both[(t + 1) % 2 * SIDE :]
            spread_out(links[(t + 1) % times], later)
            for z in range(SIDE):
                here = now[z]
                ahead = later[z], now[(z + 1) % SIDE], here[PITCH:], here[1:]
                for p in range(SITES):
                    traces[p] = 0
                for m in range(4):
                    for n in range(m + 1, 4):
                        u, v = here[m * link :], here[n * link :]
                        add_traces(u, ahead[m][n * link :], v, ahead[n][m * link :], traces)
                for y in range(SIDE):
                    out, row = dst[t, z, y], traces[y * PITCH :]
                    for x in range(SIDE):
                        out[x] = f32(6) - row[x] * f32(1 / 3)


NEIGHBOURS, DOTS = 48, 128
NEAR = 16  # the neighbours that every dot is tested against


@helper
def find_planes(atoms: Array, n: int, neighbours: Array, planes: Array) -> None:
    """Those in which an atom's sphere meets each neighbour's. An atom is x, y, z and a radius."""
    for k in range(NEIGHBOURS):
        j = u64(min(max(neighbours[k], 0), len(atoms) - 1))
        for c in range(4):
            planes[c * NEIGHBOURS + k] = atoms[j, c]
    x0, y0, z0, r = four(atoms[n])
    half = f32(0.5) / r
    for k in range(NEIGHBOURS):
        x, y, z, s = plane_at(planes, k)
        x, y, z = x - x0, y - y0, z - z0
        planes[k], planes[NEIGHBOURS + k], planes[2 * NEIGHBOURS + k] = x, y, z
        planes[3 * NEIGHBOURS + k] = (x * x + y * y + z * z + r * r - s * s) * half


@helper
def plane_at(planes: Array, k: Any) -> Any:
    n = NEIGHBOURS
    return planes[k], planes[n + k], planes[2 * n + k], planes[3 * n + k]


@helper
def cover(plane: Any, axes: Array, d: int) -> Any:
    """Its sign bit is set if the dot is beyond the plane."""
    x, y, z = axes[d], axes[DOTS + d], axes[2 * DOTS + d]
    return f32(plane[3] - plane[0] * x - plane[1] * y - plane[2] * z).view(i32)


@compiled
def solvent(position: Array, radius: Array, neighbours: Array, sphere: Array, dst: Array) -> None:
    """Another method than the formula's: a neighbour is a plane, and far ones skip buried dots."""
    for frame in shared(len(dst)):
        atoms, planes = table(len(radius), 4, f32), scratch(4 * NEIGHBOURS, f32)
        axes, covered, left = scratch(3 * DOTS, f32), scratch(DOTS, i32), scratch(DOTS, u32)
        for c in range(3):
            for d in range(DOTS):
                axes[c * DOTS + d] = sphere[d, c]
            for n in range(len(radius)):
                atoms[n, c], atoms[n, 3] = position[frame, n, c], radius[n]
        for n in range(len(radius)):
            find_planes(atoms, n, neighbours[n], planes)
            for d in range(DOTS):
                covered[d] = 0
            for k in range(0, NEAR, 2):
                one, other = plane_at(planes, k), plane_at(planes, k + 1)
                for d in range(DOTS):
                    covered[d] |= cover(one, axes, d) | cover(other, axes, d)
            count, exposed = u64(0), i64(0)
            for d in range(DOTS):
                left[count] = d
                count += u64(covered[d] >= 0)
            for d in left[:count]:
                signs = i32(0)
                for k in range(NEAR, neighbours.shape[1]):
                    signs = i32(signs | cover(plane_at(planes, u32(k)), axes, i64(d)))
                exposed += signs >= 0
            dst[frame, n] = 4 * math.pi * radius[n] ** 2 * exposed / DOTS
