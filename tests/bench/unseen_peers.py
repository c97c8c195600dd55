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
f32, f64, u32, u64 = np.float32, np.float64, np.uint32, np.uint64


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
def cell_terms(h: Array, hu: Array, hv: Array, terms: Array) -> None:
    """Of a row: three fluxes of momentum, and the fastest wave along each axis."""
    huu, huv, hvv, along, across = terms[0], terms[1], terms[2], terms[3], terms[4]
    for x in range(len(h)):
        depth, p, q = h[x], hu[x], hv[x]
        u, v, wave = p / depth, q / depth, math.sqrt(f32(9.81) * depth)
        pressure = f32(9.81 / 2) * depth * depth
        huu[x], huv[x], hvv[x] = p * u + pressure, p * v, q * v + pressure
        along[x], across[x] = abs(u) + wave, abs(v) + wave


@helper
def advance(q: Array, y: int, f: Array, g: Any, along: Array, across: Any, out: Array) -> None:
    """One quantity of a row. `g` and `across` are of three rows."""
    below, own, above = q[y - 1], q[y], q[y + 1]
    for i in range(len(out) - 2):
        x = i + 1
        spread = max(along[x], along[x + 1]) * (own[x + 1] - own[x])
        spread += max(along[x], along[i]) * (own[i] - own[x])
        spread += max(across[1][x], across[2][x]) * (above[x] - own[x])
        spread += max(across[1][x], across[0][x]) * (below[x] - own[x])
        out[x] = own[x] - f32(0.05 / 2) * (f[x + 1] - f[i] + g[2][x] - g[0][x] - spread)


@helper
def advance_rows(old: Array, new: Array, first: int, end: int) -> None:
    h, hu, hv = old[0], old[1], old[2]
    ring = np.empty((3, 5, h.shape[1]), f32)
    for y in range(first - 2, end):
        cell_terms(h[y + 1], hu[y + 1], hv[y + 1], ring[(y + 1) % 3])
        if y < first:
            continue
        a, b, c = ring[(y - 1) % 3], ring[y % 3], ring[(y + 1) % 3]
        along, across = b[3], (a[4], b[4], c[4])
        advance(h, y, hu[y], (hv[y - 1], hv[y], hv[y + 1]), along, across, new[0, y])
        advance(hu, y, b[0], (a[1], b[1], c[1]), along, across, new[1, y])
        advance(hv, y, b[1], (a[2], b[2], c[2]), along, across, new[2, y])


@compiled
def tsunami(start: Array, dst: Array) -> None:
    """Each thread has a band of rows, and finds each cell's terms once a step."""
    bands, rows = numba.get_num_threads(), len(dst) - 2
    states = np.empty((2, *start.shape), f32)
    source, copies = start.reshape(-1), states.reshape(2, -1)
    for i in shared(len(source)):
        copies[0, i] = copies[1, i] = source[i]
    for t in range(20):
        for band in shared(bands):
            first, end = 1 + rows * band // bands, 1 + rows * (band + 1) // bands
            advance_rows(states[t % 2], states[1 - t % 2], first, end)
    for y in shared(len(dst)):
        for x in range(dst.shape[1]):
            dst[y, x] = states[0, 0, y, x]


@compiled
def polygon(point: Array, corner: Array, dst: Array) -> None:
    """Each edge is a line x = offset + slope * y, and the edges go side by side."""
    edges = len(corner)
    begin, end = scratch(edges, f64), scratch(edges, f64)
    slope, offset = scratch(edges, f64), scratch(edges, f64)
    for e in range(edges):
        after = (e + 1) % edges
        begin[e], end[e] = corner[e, 1], corner[after, 1]
        slope[e] = (corner[after, 0] - corner[e, 0]) / (end[e] - begin[e])
        offset[e] = corner[e, 0] - slope[e] * begin[e]
    for n in shared(len(point)):
        x, y, crossings = point[n, 0], point[n, 1], 0
        for e in range(edges):
            crossings += ((begin[e] > y) != (end[e] > y)) & (x < offset[e] + slope[e] * y)
        dst[n] = crossings & 1


# SHA-256's constants are the fractions of the square and cube roots of the first primes.
PRIMES = np.array([p for p in range(2, 312) if all(p % q for q in range(2, p))])
FIRST = (np.sqrt(PRIMES[:8]) % 1 * 2**32).astype(u32)
ROUNDS = (np.cbrt(PRIMES) % 1 * 2**32).astype(u32)
KEYS = 128  # that go side by side


@helper
def rotate(v: Any, by: int) -> Any:
    return u32(u32(v >> u32(by)) | u32(v << u32(32 - by)))


@helper
def sha256_round(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, w: Any) -> Any:
    t1 = u32(h + u32(rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + u32(g ^ e & (f ^ g)) + w)
    t2 = u32(u32(rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + u32(a & b | c & (a | b)))
    return u32(t1 + t2), u32(d + t1)


@compiled
def sha256(key: Array, dst: Array) -> None:
    """A pass over a group of keys takes four rounds."""
    words, digests = key.reshape(-1).view(u32), dst.reshape(-1)
    for group in shared(len(key) // KEYS):
        w, s = scratch(64 * KEYS, u32), scratch(8 * KEYS, u32)
        own, out = words[8 * KEYS * group :], digests[8 * KEYS * group :]
        for n in range(KEYS):
            for t in range(8):
                v = own[8 * n + t]
                w[KEYS * t + n] = rotate(v, 8) & 0xFF00FF00 | rotate(v, 24) & 0x00FF00FF
        for t in range(8):
            padding = 0x80000000 if t == 0 else 256 if t == 7 else 0
            for n in range(KEYS):
                s[KEYS * t + n], w[KEYS * (8 + t) + n] = FIRST[t], padding
        for t in range(48):
            rest = w[KEYS * t :]
            for n in range(KEYS):
                p, q = rest[KEYS + n], rest[14 * KEYS + n]
                low = u32(rotate(p, 7) ^ rotate(p, 18) ^ p >> u32(3))
                high = u32(rotate(q, 17) ^ rotate(q, 19) ^ q >> u32(10))
                rest[16 * KEYS + n] = rest[n] + low + rest[9 * KEYS + n] + high
        for t in range(0, 64, 4):
            rest = w[KEYS * t :]
            k0, k1, k2, k3 = ROUNDS[t], ROUNDS[t + 1], ROUNDS[t + 2], ROUNDS[t + 3]
            for n in range(KEYS):
                a, b, c, d = s[n], s[KEYS + n], s[2 * KEYS + n], s[3 * KEYS + n]
                e, f, g, h = s[4 * KEYS + n], s[5 * KEYS + n], s[6 * KEYS + n], s[7 * KEYS + n]
                d, h = sha256_round(a, b, c, d, e, f, g, h, u32(k0 + rest[n]))
                c, g = sha256_round(d, a, b, c, h, e, f, g, u32(k1 + rest[KEYS + n]))
                b, f = sha256_round(c, d, a, b, g, h, e, f, u32(k2 + rest[2 * KEYS + n]))
                a, e = sha256_round(b, c, d, a, f, g, h, e, u32(k3 + rest[3 * KEYS + n]))
                s[n], s[KEYS + n], s[2 * KEYS + n], s[3 * KEYS + n] = a, b, c, d
                s[4 * KEYS + n], s[5 * KEYS + n], s[6 * KEYS + n], s[7 * KEYS + n] = e, f, g, h
        for n in range(KEYS):
            for i in range(8):
                out[8 * n + i] = FIRST[i] + s[KEYS * i + n]


@compiled
def neurons(
    a: Array, b: Array, c: Array, d: Array, gain: Array, stimulus: Array, dst: Array
) -> None:
    """A group of neurons, which stays in the first cache, goes through all the steps."""
    lanes = 256
    for group in shared(len(dst) // lanes):
        own = scratch(8 * lanes, f64)
        for n in range(lanes):
            i = lanes * group + n
            own[n], own[lanes + n], own[2 * lanes + n] = -65.0, -65.0 * b[i], 0.0
            own[3 * lanes + n], own[4 * lanes + n] = 1 - 0.1 * a[i], 0.1 * a[i] * b[i]
            own[5 * lanes + n], own[6 * lanes + n], own[7 * lanes + n] = c[i], d[i], gain[i]
        for t in range(len(stimulus)):
            current = 0.1 * stimulus[t]
            for n in range(lanes):
                v, u, count = own[n], own[lanes + n], own[2 * lanes + n]
                reset, jump = own[5 * lanes + n], own[6 * lanes + n]
                reached = (0.004 * v + 1.5) * v + (own[7 * lanes + n] * current + 14 - 0.1 * u)
                u = own[3 * lanes + n] * u + own[4 * lanes + n] * v
                fires = reached >= 30
                own[n] = reset if fires else reached
                own[lanes + n] = u + jump if fires else u
                own[2 * lanes + n] = count + 1 if fires else count
        for n in range(lanes):
            dst[lanes * group + n] = own[2 * lanes + n]


@compiled
def radar(echo: Array, dst: Array) -> None:
    """The sums of columns run down each band of ranges."""
    bands, width, flat = 8, dst.shape[1], echo.reshape(-1)
    for band in shared(bands):
        first, end = len(dst) * band // bands, len(dst) * (band + 1) // bands
        ring, threes = np.zeros((18, width), f32), np.empty(width + 6, f32)
        tall, short = np.zeros(width + 8, f32), np.zeros(width + 8, f32)
        for r in range(first, end + 16):
            pairs, new, old = flat[2 * width * r :], ring[r % 18], ring[(r - 17) % 18]
            entering, leaving = ring[(r - 6) % 18], ring[(r - 11) % 18]
            for d in range(width):
                new[d] = pairs[2 * d] * pairs[2 * d] + pairs[2 * d + 1] * pairs[2 * d + 1]
            for d in range(width):
                tall[d + 4] += new[d] - old[d]
            for d in range(width):
                short[d + 4] += entering[d] - leaving[d]
            if r < first + 16:
                continue
            for j in range(4):
                tall[j], tall[width + 4 + j] = tall[width + j], tall[4 + j]
                short[j], short[width + 4 + j] = short[width + j], short[4 + j]
            tested, out = ring[(r - 8) % 18], dst[r - 16]
            for d in range(width + 6):
                threes[d] = tall[d] + tall[d + 1] + tall[d + 2]
            for d in range(width):
                window = threes[d] + threes[d + 3] + threes[d + 6]
                guard = short[d + 3] + short[d + 4] + short[d + 5]
                out[d] = tested[d] > f32(7.08 / 138) * (window - guard)


@helper
def edge(node: Array, start: Any, end: Any) -> Any:
    return (
        node[end, 0] - node[start, 0],
        node[end, 1] - node[start, 1],
        node[end, 2] - node[start, 2],
    )


@helper
def cross(p: Any, q: Any) -> Any:
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@helper
def stiffness_block(out: Array, at: Any, p: Any, q: Any, lame: float, mu: float) -> None:
    inner = mu * (p[0] * q[0] + p[1] * q[1] + p[2] * q[2])
    for i in range(3):
        for j in range(3):
            term = lame * p[i] * q[j] + mu * p[j] * q[i]
            out[u64(at + 12 * i + j)] = term + inner if i == j else term


@compiled
def stiffness(node: Array, element: Array, dst: Array) -> None:
    """Vectors are tuples, which stay in registers."""
    out = dst.reshape(-1)
    for e in shared(len(element)):
        origin = u32(element[e, 0])
        p = edge(node, origin, u32(element[e, 1]))
        q = edge(node, origin, u32(element[e, 2]))
        r = edge(node, origin, u32(element[e, 3]))
        f, g, h = cross(q, r), cross(r, p), cross(p, q)
        scale = 1 / (6 * abs(p[0] * f[0] + p[1] * f[1] + p[2] * f[2]))
        lame, mu = 115.4 * scale, 76.9 * scale
        rest = (-f[0] - g[0] - h[0], -f[1] - g[1] - h[1], -f[2] - g[2] - h[2])
        for a in range(4):
            own, at = rest if a == 0 else f if a == 1 else g if a == 2 else h, 144 * e + 36 * a
            stiffness_block(out, at, own, rest, lame, mu)
            stiffness_block(out, at + 3, own, f, lame, mu)
            stiffness_block(out, at + 6, own, g, lame, mu)
            stiffness_block(out, at + 9, own, h, lame, mu)


@compiled
def fock(core: Array, repulsion: Array, density: Array, dst: Array) -> None:
    """One pass over the integrals gives both sums. It reads four planes at a time."""
    size, area, weights = len(core), core.size, density.reshape(-1)
    repeated = np.empty((size, area))
    for j in shared(size):
        for k in range(size):
            for m in range(size):
                repeated[j, u64(size * k + m)] = density[j, m]
    for pair in shared(size // 2):
        i = 2 * pair
        exchange, planes = np.zeros((2, area)), repulsion[i : i + 2].reshape(2, size, area)
        for j in range(0, size, 2):
            a = b = c = d = 0.0
            for m in range(area):
                p, q = planes[0, j, m], planes[0, j + 1, m]
                r, s = planes[1, j, m], planes[1, j + 1, m]
                w, x, y = weights[m], repeated[j, m], repeated[j + 1, m]
                a += w * p
                b += w * q
                c += w * r
                d += w * s
                exchange[0, m] += x * p + y * q
                exchange[1, m] += x * r + y * s
            dst[i, j], dst[i, j + 1], dst[i + 1, j], dst[i + 1, j + 1] = a, b, c, d
        for n in range(2):
            for j in range(size):
                total = 0.0
                for m in range(size):
                    total += exchange[n, u64(size * j + m)]
                dst[i + n, j] += core[i + n, j] - total / 2


@compiled
def savings(assets: Array, income: Array, transition: Array, dst: Array) -> None:
    """The utilities are found once. Present assets go side by side, with eight choices a pass."""
    states, grid = dst.shape
    utility = scratch(states * grid * grid, f64).reshape(states, grid, grid)
    expected = np.empty((states, grid))
    for z in shared(states):
        for b in range(grid):
            left = income[z] - assets[b]
            for a in range(grid):
                spent = 1.03 * assets[a] + left
                utility[z, b, a] = -1 / spent if spent > 0 else -1e10
        dst[z] = 0
    for _ in range(50):
        for z in range(states):
            for b in range(grid):
                total = 0.0
                for y in range(states):
                    total += transition[z, y] * dst[y, b]
                expected[z, b] = 0.96 * total
        for z in shared(states):
            best = np.full(grid, -1e300)
            for b in range(0, grid, 8):
                rows, later = utility[z, b:], expected[z, b:]
                for a in range(grid):
                    top = best[a]
                    for k in range(8):
                        top = max(top, rows[k, a] + later[k])
                    best[a] = top
            for a in range(grid):
                dst[z, a] = best[a]


@compiled
def stacking(exposure: Array, dark: Array, flat: Array, dst: Array) -> None:
    """Calibration does not change which values are left out, so it comes last."""
    frames, width = 16, dst.shape[1]
    for y in shared(len(dst)):
        for x in range(width):
            total = squares = kept = count = f32(0)
            for f in range(frames):
                total += f32(exposure[f, y, x])
            mean = total / f32(frames)
            for f in range(frames):
                off = f32(exposure[f, y, x]) - mean
                squares += off * off
            limit = f32(2.5) * math.sqrt(squares / f32(frames))
            for f in range(frames):
                off = f32(exposure[f, y, x]) - mean
                kept += off if abs(off) <= limit else f32(0)
                count += f32(1) if abs(off) <= limit else f32(0)
            dst[y, x] = (mean + kept / count - dark[y, x]) / flat[y, x]


@compiled
def bootstrap(x: Array, y: Array, drawn: Array, dst: Array) -> None:
    """It counts how often each pair is drawn, so that the sums read adjacent elements."""
    size = len(x)
    dx, dy = x - x.mean(), y - y.mean()
    for b in shared(len(drawn)):
        times = np.zeros(size, np.int32)
        for i in range(size):
            times[u32(drawn[b, i])] += 1
        sx = sy = xx = xy = yy = 0.0
        for i in range(size):
            p, q = times[i] * dx[i], times[i] * dy[i]
            sx += p
            sy += q
            xx += p * dx[i]
            xy += p * dy[i]
            yy += q * dy[i]
        dst[b] = (size * xy - sx * sy) / math.sqrt((size * xx - sx * sx) * (size * yy - sy * sy))
