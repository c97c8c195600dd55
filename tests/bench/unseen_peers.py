"""The algorithms of the folder `unseen`, as loops for Numba, each in the order that suits it best.

Each takes the algorithm's inputs in order, and then its output.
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


@compiled
def diffraction(
    miller: Array,
    metric: Array,
    position: Array,
    b_factor: Array,
    element: Array,
    form: Array,
    dst: Array,
) -> None:
    """An atom's phase is a product of three, one for each axis, which come from a table."""
    atoms, reach = len(position), np.abs(miller).max()
    waves = np.empty((3, 2 * reach + 1, 2, atoms), f32)
    for axis in shared(3):
        for a in range(atoms):
            angle = 2 * np.pi * position[a, axis]
            turn, wave = complex(math.cos(angle), math.sin(angle)), 1 + 0j
            for h in range(reach + 1):
                waves[axis, reach + h, 0, a] = waves[axis, reach - h, 0, a] = wave.real
                waves[axis, reach + h, 1, a], waves[axis, reach - h, 1, a] = wave.imag, -wave.imag
                wave *= turn
    # The atoms of an element are adjacent, as far as the input has them so.
    changes = np.flatnonzero(element[1:] != element[:-1]) + 1
    ends = np.append(changes, atoms)
    for r in shared(len(miller)):
        s2 = real = imaginary = f32(0)
        for i in range(3):
            for j in range(3):
                s2 += f32(miller[r, i] * miller[r, j]) * metric[i, j] / f32(4)
        p = waves[0, reach + miller[r, 0]]
        q = waves[1, reach + miller[r, 1]]
        w = waves[2, reach + miller[r, 2]]
        first = 0
        for end in ends:
            scattering = f32(0)
            for g in range(4):
                scattering += form[element[first], g, 0] * exp(-form[element[first], g, 1] * s2)
            for n in range(end - first):
                at = u64(first + n)
                weight = scattering * exp(-b_factor[at] * s2)
                c = p[0, at] * q[0, at] - p[1, at] * q[1, at]
                s = p[0, at] * q[1, at] + p[1, at] * q[0, at]
                real += weight * (c * w[0, at] - s * w[1, at])
                imaginary += weight * (c * w[1, at] + s * w[0, at])
            first = end
        dst[r] = math.sqrt(real * real + imaginary * imaginary)


DIRECTIONS, RADIUS = 16, 10
AZIMUTHS = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
DY, DX = (
    np.rint(np.outer(f(AZIMUTHS), range(1, RADIUS + 1))).astype(int) for f in (np.sin, np.cos)
)
NEARNESS = (1 / np.hypot(DY, DX)).astype(f32)


@helper
def raise_horizon(
    horizon: Array, own: Array, ground: Array, origin: int, offsets: Array, nearness: Array
) -> None:
    p, q, r = (
        ground[origin + offsets[0] :],
        ground[origin + offsets[1] :],
        ground[origin + offsets[2] :],
    )
    s, t = ground[origin + offsets[3] :], ground[origin + offsets[4] :]
    a, b, c, d, e = nearness[0], nearness[1], nearness[2], nearness[3], nearness[4]
    for x in range(len(horizon)):
        level = own[x]
        near = max(a * (p[x] - level), b * (q[x] - level), c * (r[x] - level))
        horizon[x] = max(horizon[x], near, d * (s[x] - level), e * (t[x] - level))


@compiled
def skyview(elevation: Array, dst: Array) -> None:
    """The terrain is padded once. A pass over a row looks at five distances in one direction."""
    height, width = elevation.shape
    stride = width + 2 * RADIUS
    ground = np.empty((height + 2 * RADIUS) * stride, f32)
    for y in shared(height + 2 * RADIUS):
        source, padded = elevation[min(max(y - RADIUS, 0), height - 1)], ground[y * stride :]
        for x in range(width):
            padded[RADIUS + x] = source[x]
        for x in range(RADIUS):
            padded[x], padded[RADIUS + width + x] = source[0], source[width - 1]
    offsets = DY * stride + DX
    for y in shared(height):
        origin, own, out = (y + RADIUS) * stride + RADIUS, elevation[y], dst[y]
        horizon = scratch(width, f32)
        for x in range(width):
            out[x], horizon[x] = 1, 0
        for d in range(DIRECTIONS):
            for r in range(0, RADIUS, 5):
                raise_horizon(horizon, own, ground, origin, offsets[d, r:], NEARNESS[d, r:])
            for x in range(width):
                slope = horizon[x]
                out[x] -= slope / math.sqrt(f32(1) + slope * slope) / f32(DIRECTIONS)
                horizon[x] = 0


FACTORS = 12


@compiled
def credit(
    factor: Array,
    shock: Array,
    loading: Array,
    threshold: Array,
    exposure: Array,
    recovery: Array,
    dst: Array,
) -> None:
    """The loadings are transposed, so that the borrowers go side by side."""
    count = len(loading)
    loadings = scratch(FACTORS * count, f32).reshape(FACTORS, count)
    own, loss = scratch(count, f32), scratch(count, f32)
    for b in range(count):
        common = f32(0)
        for k in range(FACTORS):
            loadings[k, b] = loading[b, k]
            common += loading[b, k] * loading[b, k]
        own[b], loss[b] = math.sqrt(1 - common), exposure[b] * (1 - recovery[b])
    for s in shared(len(dst)):
        total = f32(0)
        for b in range(count):
            assets = own[b] * shock[s, b]
            for k in range(FACTORS):
                assets += loadings[k, b] * factor[s, k]
            total += loss[b] * f32(assets < threshold[b])
        dst[s] = total


SITES = 64  # that go side by side


@helper
def branch(change: Array, partial: Array, out: Array, is_first: bool) -> None:
    """Each of `partial` and `out` has a row of sites for each base."""
    for a in range(4):
        p, q, r, t = change[a, 0], change[a, 1], change[a, 2], change[a, 3]
        for s in range(SITES):
            total = p * partial[s] + q * partial[SITES + s]
            total += r * partial[2 * SITES + s] + t * partial[3 * SITES + s]
            out[SITES * a + s] = total if is_first else total * out[SITES * a + s]


@compiled
def phylogeny(tip: Array, child: Array, change: Array, frequency: Array, dst: Array) -> None:
    """A group of sites, which stays in the cache, goes up the whole tree at each rate."""
    tips, rates = len(tip), change.shape[1]
    for group in shared(len(dst) // SITES):
        partial = scratch((2 * tips - 1) * 4 * SITES, f64).reshape(2 * tips - 1, 4 * SITES)
        total = np.zeros(SITES)
        for n in range(tips):
            bases = tip[n, SITES * group :]
            for a in range(4):
                for s in range(SITES):
                    partial[n, SITES * a + s] = 1.0 if bases[s] & (1 << a) else 0.0
        for r in range(rates):
            for n in range(tips - 1):
                left, right = child[n, 0], child[n, 1]
                branch(change[left, r], partial[left], partial[tips + n], True)
                branch(change[right, r], partial[right], partial[tips + n], False)
            for a in range(4):
                for s in range(SITES):
                    total[s] += frequency[a] * partial[2 * tips - 2, SITES * a + s]
        for s in range(SITES):
            dst[SITES * group + s] = math.log(total[s] / rates)


RATE, HOP, WINDOW, LAGS = 16_000, 256, 512, 320


@compiled
def pitch(sound: Array, dst: Array) -> None:
    """Frames overlap, so each hop's differences are found once, with eight samples a pass."""
    hops = np.zeros((len(dst) + 1, LAGS), f32)  # from a lag of 1
    for h in shared(len(hops)):
        out = hops[h]
        for j in range(0, HOP, 8):
            rest = sound[HOP * h + j :]
            for lag in range(LAGS):
                total = out[lag]
                for k in range(8):
                    step = rest[k] - rest[k + lag + 1]
                    total += step * step
                out[lag] = total
    for f in shared(len(dst)):
        running = before = own = f32(0)
        dst[f] = 0
        for lag in range(LAGS):
            difference = hops[f, lag] + hops[f + 1, lag]
            running += difference
            after = difference * f32(lag + 1) / running
            if lag >= 2 and own < f32(0.1) and own <= after:
                dst[f] = RATE / (lag + (before - after) / (2 * (before - 2 * own + after)))
                break
            before, own = own, after


SIDE, SAMPLES = 192, 96


@helper
def cell(place: Any, extent: int) -> Any:
    """The first of the two voxels around a place, and the share of the second."""
    inside = min(max(place, f32(0)), f32(extent - 1))
    first = min(i32(inside), i32(extent - 2))
    return first, inside - f32(first)


@helper
def mix(p: Any, q: Any, share: Any) -> Any:
    return f32(p) + (f32(q) - f32(p)) * share


@compiled
def volume(voxel: Array, transfer: Array, camera: Array, dst: Array) -> None:
    """Along a ray, the places and the interpolation are vectors, and the look-ups are not."""
    depth, height, width = voxel.shape
    flat, plane = voxel.reshape(-1), height * width
    for y in shared(SIDE):
        cells, shares = scratch(SAMPLES, u32), scratch(3 * SAMPLES, f32)
        corners, densities = scratch(4 * SAMPLES, u32), scratch(SAMPLES, u32)
        for x in range(SIDE):
            w = camera[0, 0] + f32(y) * camera[1, 0] + f32(x) * camera[2, 0]
            v = camera[0, 1] + f32(y) * camera[1, 1] + f32(x) * camera[2, 1]
            u = camera[0, 2] + f32(y) * camera[1, 2] + f32(x) * camera[2, 2]
            dw, dv, du = camera[3, 0], camera[3, 1], camera[3, 2]
            for t in range(SAMPLES):
                k, shares[t] = cell(w + f32(i32(t)) * dw, depth)
                j, shares[SAMPLES + t] = cell(v + f32(i32(t)) * dv, height)
                i, shares[2 * SAMPLES + t] = cell(u + f32(i32(t)) * du, width)
                cells[t] = k * plane + j * width + i
            for t in range(SAMPLES):
                for c in range(4):
                    at = cells[t] + c // 2 * plane + c % 2 * width
                    corners[SAMPLES * c + t] = flat[u64(at)] | flat[u64(at + 1)] << 8
            for t in range(SAMPLES):
                p, q = corners[t], corners[SAMPLES + t]
                r, s = corners[2 * SAMPLES + t], corners[3 * SAMPLES + t]
                down, across = shares[SAMPLES + t], shares[2 * SAMPLES + t]
                near = mix(mix(p & 255, p >> 8, across), mix(q & 255, q >> 8, across), down)
                far = mix(mix(r & 255, r >> 8, across), mix(s & 255, s >> 8, across), down)
                densities[t] = i32(mix(near, far, shares[t]) + f32(0.5))
            clear, red, green, blue = f32(1), f32(0), f32(0), f32(0)
            for t in range(SAMPLES):
                density = densities[t]
                seen = clear * transfer[density, 3]
                red += seen * transfer[density, 0]
                green += seen * transfer[density, 1]
                blue += seen * transfer[density, 2]
                clear *= f32(1) - transfer[density, 3]
            dst[y, x, 0], dst[y, x, 1], dst[y, x, 2] = red, green, blue


@helper
def popcount(v: Any) -> Any:
    """LLVM turns this into one instruction."""
    v -= v >> u64(1) & u64(0x5555555555555555)
    v = (v & u64(0x3333333333333333)) + (v >> u64(2) & u64(0x3333333333333333))
    return np.int64(
        (v + (v >> u64(4)) & u64(0x0F0F0F0F0F0F0F0F)) * u64(0x0101010101010101) >> u64(56)
    )


@compiled
def kendall(x: Array, dst: Array) -> None:
    """Each pair of observations is two bits: whether it is untied, and whether it rises."""
    variables, count = x.shape
    blocks = (count + 63) // 64
    words = 64 * blocks * (blocks + 1) // 2
    untied, rises = np.zeros((variables, words), u64), np.zeros((variables, words), u64)
    for v in shared(variables):
        at = 0
        for first in range(0, count, 64):
            for bit in range(min(64, count - first)):
                own, mask = x[v, first + bit], u64(1) << u64(bit)
                differs, exceeds = untied[v, at:], rises[v, at:]
                for j in range(first + bit):
                    differs[j] |= mask if own != x[v, j] else u64(0)
                    exceeds[j] |= mask if own > x[v, j] else u64(0)
            at += first + 64
    for pair in shared((variables + 1) // 2):
        for a in (np.int64(pair), variables - 1 - np.int64(pair)):  # a short row and a long one
            for b in range(a + 1):
                total = 0
                for w in range(words):
                    both = untied[a, w] & untied[b, w]
                    total += popcount(both) - 2 * popcount(both & (rises[a, w] ^ rises[b, w]))
                dst[a, b] = dst[b, a] = total
    norms = np.sqrt(np.diag(dst))
    for a in range(variables):
        for b in range(variables):
            dst[a, b] /= norms[a] * norms[b]


SYMBOLS = 128  # that go side by side


@helper
def squared(x: Any, y: Any, point: Array, p: int) -> Any:
    return (x - point[p, 0]) * (x - point[p, 0]) + (y - point[p, 1]) * (y - point[p, 1])


@compiled
def demapper(symbol: Array, variance: Array, point: Array, dst: Array) -> None:
    """A pass takes four points, which share their three high bits and so one minimum."""
    source, ratios = symbol.reshape(-1), dst.reshape(-1)
    for group in shared(len(dst) // SYMBOLS):
        own = scratch(13 * SYMBOLS, f32)  # ten minima, the least of a pass, and the symbol
        pairs, out = source[2 * SYMBOLS * group :], ratios[5 * SYMBOLS * group :]
        noise = variance[SYMBOLS * group :]
        own[: 10 * SYMBOLS] = 1e30
        for n in range(SYMBOLS):
            own[11 * SYMBOLS + n], own[12 * SYMBOLS + n] = pairs[2 * n], pairs[2 * n + 1]
        for p in range(0, 32, 4):
            for n in range(SYMBOLS):
                x, y = own[11 * SYMBOLS + n], own[12 * SYMBOLS + n]
                a, b = squared(x, y, point, p), squared(x, y, point, p + 1)
                c, d = squared(x, y, point, p + 2), squared(x, y, point, p + 3)
                own[n] = min(own[n], min(a, c))
                own[SYMBOLS + n] = min(own[SYMBOLS + n], min(b, d))
                own[2 * SYMBOLS + n] = min(own[2 * SYMBOLS + n], min(a, b))
                own[3 * SYMBOLS + n] = min(own[3 * SYMBOLS + n], min(c, d))
                own[10 * SYMBOLS + n] = min(min(a, b), min(c, d))
            for bit in range(2, 5):
                row = SYMBOLS * (2 * bit + (p >> bit & 1))
                for n in range(SYMBOLS):
                    own[u64(row + n)] = min(own[u64(row + n)], own[10 * SYMBOLS + n])
        for n in range(SYMBOLS):
            for bit in range(5):
                zero, one = own[2 * bit * SYMBOLS + n], own[(2 * bit + 1) * SYMBOLS + n]
                out[5 * n + bit] = (one - zero) / noise[n]


TRACKS = 64  # that go side by side


@helper
def combine(weights: Array, terms: Array, first: int, step: int, start: Any, out: Array) -> None:
    """For each track: `start`, plus four weights times four rows of `terms`."""
    a, b, c, d = weights[0], weights[1], weights[2], weights[3]
    for n in range(TRACKS):
        total = start + a * terms[first, n] + b * terms[first + step, n]
        out[n] = total + c * terms[first + 2 * step, n] + d * terms[first + 3 * step, n]


@compiled
def kalman(z: Array, variance: Array, f: Array, q: Array, h: Array, dst: Array) -> None:
    """A group of tracks goes through all the steps. Each element of a matrix is a row of tracks."""
    for group in shared(z.shape[1] // TRACKS):
        own, first = scratch(64 * TRACKS, f64).reshape(64, TRACKS), TRACKS * group
        x, prior, p, fp = own[0:4], own[4:8], own[8:24], own[24:40]
        hp, s, residual, gain = own[40:48], own[48:51], own[51:53], own[53:61]
        own[:] = 0
        for i in range(4):
            p[5 * i] = 1000
        for t in range(len(z)):
            measured, noise, out = z[t, first:], variance[t, first:], dst[t, first:]
            for i in range(4):
                combine(f[i], x, 0, 1, 0.0, prior[i])
                for j in range(4):
                    combine(f[i], p, j, 4, 0.0, fp[4 * i + j])
            for i in range(4):
                for j in range(4):
                    combine(f[j], fp, 4 * i, 1, q[i, j], p[4 * i + j])
            for a in range(2):
                combine(h[a], prior, 0, 1, 0.0, residual[a])
                for j in range(4):
                    combine(h[a], p, j, 4, 0.0, hp[4 * a + j])
                for b in range(a + 1):
                    combine(h[b], hp, 4 * a, 1, 0.0, s[a + b])
            for n in range(TRACKS):
                top, side, bottom = s[0, n] + noise[n], s[1, n], s[2, n] + noise[n]
                scale = 1 / (top * bottom - side * side)
                s[0, n], s[1, n], s[2, n] = bottom * scale, -side * scale, top * scale
            for a in range(2):
                for n in range(TRACKS):
                    residual[a, n] = measured[n, a] - residual[a, n]
            for i in range(4):
                for a in range(2):
                    for n in range(TRACKS):
                        gain[4 * a + i, n] = hp[i, n] * s[a, n] + hp[4 + i, n] * s[a + 1, n]
                for n in range(TRACKS):
                    moved = gain[i, n] * residual[0, n] + gain[4 + i, n] * residual[1, n]
                    x[i, n] = prior[i, n] + moved
                for j in range(4):
                    for n in range(TRACKS):
                        p[4 * i + j, n] -= gain[i, n] * hp[j, n] + gain[4 + i, n] * hp[4 + j, n]
            for n in range(TRACKS):
                for i in range(4):
                    out[n, i] = x[i, n]


EY, EX = np.array([[0, 0, 1, 0, -1, 1, 1, -1, -1], [0, 1, 0, -1, 0, 1, -1, -1, 1]])
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, f32)
OMEGA = 1.6
SPARE = 16  # cells at each end of a row, so that it can be written shifted and then wrapped


@helper
def moments(f: Array, y: int, density: Array, v: Array, u: Array) -> None:
    still, east, north = f[0, y, SPARE:], f[1, y, SPARE:], f[2, y, SPARE:]
    west, south, north_east = f[3, y, SPARE:], f[4, y, SPARE:], f[5, y, SPARE:]
    north_west, south_west, south_east = f[6, y, SPARE:], f[7, y, SPARE:], f[8, y, SPARE:]
    for x in range(len(density)):
        straight = east[x] + north[x] + west[x] + south[x]
        density[x] = (
            still[x] + straight + north_east[x] + north_west[x] + south_west[x] + south_east[x]
        )
    for x in range(len(density)):
        diagonal = north_east[x] + north_west[x] - south_west[x] - south_east[x]
        v[x] = (north[x] - south[x] + diagonal) / density[x]
    for x in range(len(density)):
        diagonal = north_east[x] - north_west[x] - south_west[x] + south_east[x]
        u[x] = (east[x] - west[x] + diagonal) / density[x]


@helper
def collide(
    q: int, own: Array, back: Array, solid: Array, density: Array, v: Array, u: Array, out: Array
) -> None:
    ey, ex, weight = f32(EY[q]), f32(EX[q]), f32(OMEGA) * WEIGHTS[q]
    for x in range(len(solid)):
        along, kinetic = ey * v[x] + ex * u[x], f32(1.5) * (u[x] * u[x] + v[x] * v[x])
        shape = f32(1) - kinetic + along * (f32(3) + f32(4.5) * along)
        relaxed, bounced = f32(1 - OMEGA) * own[x] + weight * density[x] * shape, back[x]
        out[x] = bounced if solid[x] else relaxed


@helper
def collide_and_stream(old: Array, new: Array, solid: Array, first: int, end: int) -> None:
    height, width = solid.shape
    density, v, u = scratch(width, f32), scratch(width, f32), scratch(width, f32)
    for y in range(first, end):
        moments(old, y, density, v, u)
        for q in range(9):
            row = new[q, (y + EY[q]) % height]
            own, back = old[q, y, SPARE:], old[OPPOSITE[q], y, SPARE:]
            collide(q, own, back, solid[y], density, v, u, row[SPARE + EX[q] :])
            if EX[q] > 0:
                row[SPARE] = row[SPARE + width]
            elif EX[q] < 0:
                row[SPARE + width - 1] = row[SPARE - 1]


@compiled
def boltzmann(start: Array, solid: Array, dst: Array) -> None:
    """Each thread has a band of rows, and finds a row's moments once a step."""
    bands, (height, width) = numba.get_num_threads(), solid.shape
    stride = width + 2 * SPARE
    states = scratch(2 * 9 * height * stride, f32).reshape(2, 9, height, stride)
    for y in shared(height):
        for q in range(9):
            for x in range(width):
                states[0, q, y, SPARE + x] = start[q, y, x]
    for t in range(20):
        for band in shared(bands):
            first, end = height * band // bands, height * (band + 1) // bands
            collide_and_stream(states[t % 2], states[1 - t % 2], solid, first, end)
    for y in shared(height):
        moments(states[0], y, np.empty(width, f32), dst[0, y], dst[1, y])
