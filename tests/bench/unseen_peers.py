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
f32, f64, i64, i32, u32, u64 = np.float32, np.float64, np.int64, np.int32, np.uint32, np.uint64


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


THETA = np.linspace(-4, 4, 40, dtype=f32)
PEOPLE = 128  # who go side by side


@helper
def add_six(answers: Array, odds: Array, q: int, i: int, evidence: Array) -> None:
    """Six items, at two nodes."""
    a = odds[q, i], odds[q, i + 1], odds[q, i + 2], odds[q, i + 3], odds[q, i + 4], odds[q, i + 5]
    n = q + 1
    b = odds[n, i], odds[n, i + 1], odds[n, i + 2], odds[n, i + 3], odds[n, i + 4], odds[n, i + 5]
    for p in range(PEOPLE):
        one, other = evidence[p], evidence[PEOPLE + p]
        for k in range(6):
            one += a[k] * answers[k * PEOPLE + p]
            other += b[k] * answers[k * PEOPLE + p]
        evidence[p], evidence[PEOPLE + p] = one, other


@helper
def item_tables(discrimination: Array, difficulty: Array, guessing: Array) -> Any:
    """The logarithms of each item's odds, and of the posterior when every answer is wrong."""
    odds, base = np.empty((len(THETA), len(guessing)), f32), -THETA * THETA / f32(2)
    for q in range(len(THETA)):
        for i in range(len(guessing)):
            wrong = (1 - guessing[i]) / (
                1 + math.exp(discrimination[i] * (THETA[q] - difficulty[i]))
            )
            odds[q, i] = math.log((1 - wrong) / wrong)
            base[q] += math.log(wrong)
    return odds, base


@compiled
def ability(
    is_right: Array, discrimination: Array, difficulty: Array, guessing: Array, dst: Array
) -> None:
    """The evidence is a product of the answers and a table of logarithms."""
    items = len(guessing)
    odds, base = item_tables(discrimination, difficulty, guessing)
    for group in shared(len(dst) // PEOPLE):
        answers, own = scratch(items * PEOPLE, f32), scratch(4 * PEOPLE, f32)
        rows, out = is_right[PEOPLE * group :], dst[PEOPLE * group :]
        for p in range(PEOPLE):
            own[2 * PEOPLE + p] = own[3 * PEOPLE + p] = 0
            for i in range(items):
                answers[u64(i * PEOPLE + p)] = rows[p, i]
        for q in range(0, len(THETA), 2):
            for p in range(PEOPLE):
                own[p], own[PEOPLE + p] = base[q], base[q + 1]
            for i in range(0, items, 6):
                add_six(answers[i * PEOPLE :], odds, q, i, own)
            low, high = THETA[q], THETA[q + 1]
            for p in range(PEOPLE):
                one, other = exp(max(own[p], f32(-80))), exp(max(own[PEOPLE + p], f32(-80)))
                own[2 * PEOPLE + p] += low * one + high * other
                own[3 * PEOPLE + p] += one + other
        for p in range(PEOPLE):
            out[p] = own[2 * PEOPLE + p] / own[3 * PEOPLE + p]


SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(7, -1, -1))


@helper
def sincos(x: Any) -> Any:
    """Of an f64. Numba's own take one lane at a time."""
    n = np.rint(x * (2 / math.pi))
    r, quadrant = x - n * (math.pi / 2), i32(n)
    z, s, c = r * r, SINE[0], COSINE[0]
    for k in range(1, 8):
        s, c = s * z + SINE[k], c * z + COSINE[k]
    s *= r
    sine, cosine = c if quadrant & 1 else s, -s if quadrant & 1 else c
    return -sine if quadrant & 2 else sine, -cosine if quadrant & 2 else cosine


@compiled
def orbits(
    axis: Array,
    eccentricity: Array,
    inclination: Array,
    node: Array,
    perihelion: Array,
    anomaly: Array,
    day: Array,
    dst: Array,
) -> None:
    """An orbit's two axes are turned once, and the days take each step together."""
    for b in shared(len(dst)):
        a, e, start, out = axis[b], eccentricity[b], anomaly[b], dst[b].reshape(-1)
        motion, minor = 0.01720209895 / (a * math.sqrt(a)), a * math.sqrt(1 - e * e)
        si, ci = sincos(inclination[b])
        sn, cn = sincos(node[b])
        sp, cp = sincos(perihelion[b])
        px, py, pz = a * (cp * cn - sp * ci * sn), a * (cp * sn + sp * ci * cn), a * sp * si
        qx, qy = -minor * (sp * cn + cp * ci * sn), minor * (cp * ci * cn - sp * sn)
        qz, angle = minor * cp * si, scratch(len(day), f64)
        for t in range(len(day)):
            angle[t] = start + motion * day[t]
        for _ in range(5):
            for t in range(len(day)):
                s, c = sincos(angle[t])
                angle[t] -= (angle[t] - e * s - start - motion * day[t]) / (1 - e * c)
        for t in range(len(day)):
            s, c = sincos(angle[t])
            out[3 * t] = px * (c - e) + qx * s
            out[3 * t + 1] = py * (c - e) + qy * s
            out[3 * t + 2] = pz * (c - e) + qz * s


@helper
def greatest_square(own: Array, history: Array) -> Any:
    """Floats that are not negative compare as their bits do, and with no care for NaN."""
    best = i32(0)
    for t in range(history.shape[1]):
        a = b = c = d = e = f32(0)
        for k in range(6):
            a += own[5 * k] * history[k, t]
            b += own[5 * k + 1] * history[k, t]
            c += own[5 * k + 2] * history[k, t]
            d += own[5 * k + 3] * history[k, t]
            e += own[5 * k + 4] * history[k, t]
        best = max(best, f32(a * a + b * b + f32(3) * (c * c + d * d + e * e)).view(i32))
    return i32(best).view(f32)


@compiled
def stress(unit: Array, load: Array, dst: Array) -> None:
    """The normal stresses are taken as two differences, and a node takes one root."""
    history, threads = np.ascontiguousarray(load.T), numba.get_num_threads()
    for thread in shared(threads):
        own = scratch(30, f32)
        for n in range(len(dst) * thread // threads, len(dst) * (thread + 1) // threads):
            for k in range(6):
                own[5 * k] = unit[n, k, 0] - (unit[n, k, 1] + unit[n, k, 2]) / 2
                own[5 * k + 1] = math.sqrt(0.75) * (unit[n, k, 1] - unit[n, k, 2])
                for c in range(3):
                    own[5 * k + 2 + c] = unit[n, k, 3 + c]
            dst[n] = np.sqrt(greatest_square(own, history))


DIAMETER, THRUST, GROWTH = 130.0, 8 / 9, 0.0324555


@helper
def shade(dx: Any, dy: Any, cosines: Array, sines: Array, own: Array, other: Array) -> None:
    for d in range(len(own)):
        along, across = dx * cosines[d] + dy * sines[d], dy * cosines[d] - dx * sines[d]
        sigma = f32(GROWTH) * abs(along) + f32(DIAMETER / math.sqrt(8))
        inverse = f32(1) / (sigma * sigma)
        depth = f32(1) - np.sqrt(f32(1) - f32(THRUST * DIAMETER**2 / 8) * inverse)
        square = depth * depth * exp(max(-across * across * inverse, f32(-60)))
        own[d] += square if along > 0 else f32(0)
        other[d] += square if along < 0 else f32(0)


@compiled
def wakes(east: Array, north: Array, frequency: Array, speed: Array, dst: Array) -> None:
    """Each pair is visited once, and its deficit goes to the turbine that is downwind."""
    turbines, directions = dst.shape[1], len(speed)
    cosines, sines = scratch(directions, f32), scratch(directions, f32)
    for d in range(directions):
        sines[d], cosines[d] = sincos(2 * math.pi * d / directions)
    for n in shared(len(dst)):
        squares = np.zeros((turbines, directions), f32)
        for i in range(turbines):
            for j in range(i):
                dx, dy = east[n, i] - east[n, j], north[n, i] - north[n, j]
                shade(dx, dy, cosines, sines, squares[i], squares[j])
        for i in range(turbines):
            total = f32(0)
            for d in range(directions):
                wind = speed[d] * (f32(1) - np.sqrt(squares[i, d]))
                part = min(max((wind - f32(4)) * f32(1 / 5.8), f32(0)), f32(1))
                total += frequency[d] * part * part * part
            dst[n, i] = 3.35 * total


def crc_tables() -> Array:
    """Row k is for a byte that k more follow."""
    rows, entry = [], np.arange(256, dtype=u32)
    for _ in range(64):
        entry = (entry >> 1) ^ (entry & 1) * u32(0xEDB88320)
        rows.append(entry)
    return np.stack(rows[7::8])


SLICES = crc_tables()


@helper
def absorb(crc: Any, word: Any) -> Any:
    mixed, result = crc ^ word, u64(0)
    for k in range(8):
        result ^= u64(SLICES[7 - k, (mixed >> u64(8 * k)) & u64(255)])
    return result


@compiled
def checksum(block: Array, dst: Array) -> None:
    """Another method than the formula's: eight tables take eight bytes at a step. Four blocks take
    turns."""
    words = block.view(u64)
    for four in shared(len(dst) // 4):
        rows, out = words[4 * four :], dst[4 * four :]
        a = b = c = d = u64(0xFFFFFFFF)
        for n in range(words.shape[1]):
            a, b = absorb(a, rows[0, n]), absorb(b, rows[1, n])
            c, d = absorb(c, rows[2, n]), absorb(d, rows[3, n])
        out[0], out[1], out[2], out[3] = ~a, ~b, ~c, ~d


@helper
def overlaps(two: Array, four: Array) -> Any:
    """The sums of minima, of each of two rows with each of four."""
    a = b = c = d = e = f = g = h = f32(0)
    for k in range(two.shape[1]):
        x, y = two[0, k], two[1, k]
        a += min(x, four[0, k])
        b += min(x, four[1, k])
        c += min(x, four[2, k])
        d += min(x, four[3, k])
        e += min(y, four[0, k])
        f += min(y, four[1, k])
        g += min(y, four[2, k])
        h += min(y, four[3, k])
    return a, b, c, d, e, f, g, h


@compiled
def species(abundance: Array, dst: Array) -> None:
    """Another method than the formula's: one sum of minima, and each site's total, give both sums.
    Only a triangle is computed."""
    sites = len(dst)
    totals, bands = np.empty(sites, f32), sites // 8
    for i in shared(sites):
        total = f32(0)
        for k in range(abundance.shape[1]):
            total += abundance[i, k]
        totals[i] = total
    for turn in shared(bands):
        half = i64(turn) // 2
        first = 8 * (bands - 1 - half if turn % 2 else half)  # long and short bands alternate
        for j in range(0, first + 8, 4):
            for i in range(first, first + 8, 2):
                sums = overlaps(abundance[i:], abundance[j:])
                for k in range(8):
                    y, x = i + k // 4, j + k % 4
                    dst[y, x] = dst[x, y] = f32(1) - f32(2) * sums[k] / (totals[y] + totals[x])


@helper
def dot(ink: Array, errors: Array, out: Array, row: int, x: int, left: Any) -> Any:
    """Gives the error. `errors` starts with the row above, and has zeros at each side."""
    at = u64(x)
    above = errors[row, at] + 5 * errors[row, at + u64(1)] + 3 * errors[row, at + u64(2)]
    wanted = ink[row, at] + ((7 * left + above) >> 4)
    dark = (127 - wanted) >> 63
    error = wanted - (dark & 255)
    out[row, at], errors[row + 1, at + u64(1)] = -dark, error
    return error


@compiled
def dither(ink: Array, dst: Array) -> None:
    """Four rows take turns, each behind the one above, so that no pixel waits for the last."""
    _, height, width = ink.shape
    for plane in shared(len(ink)):
        errors = np.zeros((5, width + 2), i32)
        for y in range(0, height, 4):
            rows, out = ink[plane, y:], dst[plane, y:]
            for r in range(4):
                for x in range(9 - 3 * r):
                    dot(rows, errors, out, r, x, errors[r + 1, x])
            a, b, c, d = i64(errors[1, 9]), i64(errors[2, 6]), i64(errors[3, 3]), 0
            for x in range(width - 9):
                a, b = dot(rows, errors, out, 0, x + 9, a), dot(rows, errors, out, 1, x + 6, b)
                c, d = dot(rows, errors, out, 2, x + 3, c), dot(rows, errors, out, 3, x, d)
            for r in range(4):
                for x in range(width - 3 * r, width):
                    dot(rows, errors, out, r, x, errors[r + 1, x])
            for x in range(width + 2):
                errors[0, x] = errors[4, x]


AGES, DRAWS, SEED = 16, 64, 1e-4  # The draws go side by side.


@helper
def meet(contacts: Array, sick: Array, force: Array) -> None:
    """Of two groups of ages."""
    for r in range(DRAWS):
        one = other = f32(0)
        for b in range(AGES):
            one += contacts[0, b] * sick[b * DRAWS + r]
            other += contacts[1, b] * sick[b * DRAWS + r]
        force[r], force[DRAWS + r] = one, other


@helper
def advance(state: Array, rates: Array, share: Any) -> None:
    """`state` has S, E, I and the force. The last row of `rates` gathers the output."""
    step = AGES * DRAWS
    for r in range(DRAWS):
        s, e, i = state[r], state[step + r], state[2 * step + r]
        infected, fallen = rates[r] * s * state[3 * step + r], rates[DRAWS + r] * e
        i += fallen - rates[2 * DRAWS + r] * i
        state[r], state[step + r], state[2 * step + r] = s - infected, e + infected - fallen, i
        rates[3 * DRAWS + r] += share * i


@compiled
def epidemic(
    contacts: Array, share: Array, transmission: Array, onset: Array, recovery: Array, dst: Array
) -> None:
    step = AGES * DRAWS
    for group in shared(len(dst) // DRAWS):
        first, state, rates = DRAWS * i64(group), scratch(4 * step, f32), scratch(4 * DRAWS, f32)
        for k in range(step):
            state[k], state[step + k], state[2 * step + k] = 1 - SEED, 0, SEED
        for r in range(DRAWS):
            rates[r], rates[DRAWS + r] = transmission[first + r], onset[first + r]
            rates[2 * DRAWS + r], rates[3 * DRAWS + r] = recovery[first + r], 0
        for t in range(dst.shape[1]):
            for a in range(0, AGES, 2):
                meet(contacts[a:], state[2 * step :], state[3 * step + a * DRAWS :])
            for a in range(AGES):
                advance(state[a * DRAWS :], rates, share[a])
            for r in range(DRAWS):
                dst[u64(first + r), t], rates[3 * DRAWS + r] = rates[3 * DRAWS + r], 0


DATE = 10471


@compiled
def orders(
    flag: Array,
    status: Array,
    shipped: Array,
    quantity: Array,
    price: Array,
    discount: Array,
    tax: Array,
    dst: Array,
) -> None:
    """Each thread has its own sums, and late items go to a spare row, so that nothing branches."""
    threads, count = numba.get_num_threads(), len(flag)
    sums = np.empty((threads, 56), i64)
    for thread in shared(threads):
        own = np.zeros(56, i64)
        for n in range(u64(count * thread // threads), u64(count * (thread + 1) // threads)):
            group = 2 * min(flag[n], 2) + min(status[n], 1)
            at = 8 * max(group, 6 * (shipped[n] > DATE))
            cents, off = i64(price[n]), i64(discount[n])
            net = cents * (100 - off)
            terms = i64(quantity[n]), cents, net, net * (100 + i64(tax[n])), off, i64(1)
            for k in range(6):
                own[u64(at + k)] += terms[k]
        for k in range(56):
            sums[thread, k] = own[k]
    for g in range(6):
        for k in range(6):
            total = 0
            for t in range(threads):
                total += sums[t, 8 * g + k]
            dst[g // 2, g % 2, k] = total


SPACING = 0.03


@helper
def criterion(v: Array, zs: Any, ys: Any, xs: Any) -> Any:
    (back, z, front), (up, y, down), (left, x, right) = zs, ys, xs
    ux, vx, wx = (
        v[0, z, y, right] - v[0, z, y, left],
        v[1, z, y, right] - v[1, z, y, left],
        v[2, z, y, right] - v[2, z, y, left],
    )
    uy, vy, wy = (
        v[0, z, down, x] - v[0, z, up, x],
        v[1, z, down, x] - v[1, z, up, x],
        v[2, z, down, x] - v[2, z, up, x],
    )
    uz, vz, wz = (
        v[0, front, y, x] - v[0, back, y, x],
        v[1, front, y, x] - v[1, back, y, x],
        v[2, front, y, x] - v[2, back, y, x],
    )
    trace = ux * ux + vy * vy + wz * wz + f32(2) * (uy * vx + uz * wx + vz * wy)
    return trace * f32(-1 / (8 * SPACING**2))


@helper
def around(at: Any, count: int) -> Any:
    return u64((i64(at) + count - 1) % count), u64(at), u64((i64(at) + 1) % count)


@compiled
def vortices(velocity: Array, dst: Array) -> None:
    """The squares cancel to the trace of the gradient's square. A row's ends are done apart."""
    depth, height, width = dst.shape
    for z in shared(depth):
        zs = around(z, depth)
        for y in range(height):
            ys, out = around(y, height), dst[z, y]
            for x in range(width - 2):
                out[x + 1] = criterion(velocity, zs, ys, (u64(x), u64(x + 1), u64(x + 2)))
            out[0] = criterion(velocity, zs, ys, around(0, width))
            out[width - 1] = criterion(velocity, zs, ys, around(width - 1, width))
