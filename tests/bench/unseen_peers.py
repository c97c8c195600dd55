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
    room: Array = np.empty(count + 64, dtype)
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


POWERS = fitted(np.exp2, 5, -0.5, 0.5)


@helper
def exp2(x: Any) -> Any:
    """Of an f32 within 126 of 0."""
    n = np.rint(x)
    return horner(x - n, POWERS) * i32((i32(n) + 127) << 23).view(f32)


SINES = fitted(lambda x: np.sin(np.sqrt(x)) / np.sqrt(x), 4, 0, math.pi**2)
COSINES = fitted(lambda x: np.cos(np.sqrt(x)), 5, 0, math.pi**2)


@helper
def cos_sin(angle: Any) -> Any:
    """Of an f32."""
    x = angle - f32(math.tau) * np.rint(angle * f32(1 / math.tau))
    return horner(x * x, COSINES), x * horner(x * x, SINES)


@helper
def split(triples: Array, planes: Array, pitch: int, count: int) -> None:
    for x in range(count):
        for c in range(3):
            planes[c * pitch + x] = triples[3 * x + c]


@helper
def triple(planes: Array, pitch: int, x: int) -> Any:
    return planes[x], planes[pitch + x], planes[2 * pitch + x]


def heading(degrees: float, size: float = 1) -> tuple[Any, Any]:
    return f32(size * math.cos(math.radians(degrees))), f32(size * math.sin(math.radians(degrees)))


PIXELS = 240  # which go through each step together
BLUE = heading(275)
HARMONICS = heading(30, -0.17), heading(0, 0.24), heading(-6, 0.32), heading(63, -0.2)
FALLOFF = fitted(lambda x: -((np.degrees(np.arccos(x)) / 25) ** 2) / math.log(2), 5, 0, 1)
TINY = f32(1e-30)


@helper
def vividness(chroma: Any) -> Any:
    cube = chroma * chroma * chroma
    power = cube * cube * chroma
    return np.sqrt(power / (power + f32(25**7)))


@helper
def hue_weight(cosine: Any, sine: Any) -> Any:
    """The formula's T."""
    total, c, s = f32(1), cosine, sine
    for k in range(4):
        total += HARMONICS[k][0] * c + HARMONICS[k][1] * s
        c, s = c * cosine - s * sine, s * cosine + c * sine
    return total


@helper
def compare(one: Array, other: Array, work: Array, out: Array) -> None:
    """As one loop, it would wait on a long chain of roots and quotients."""
    n, count = PIXELS, len(out)
    for x in range(count):
        (_, a1, b1), (_, a2, b2) = triple(one, n, x), triple(other, n, x)
        out[x] = f32(0.5) * (np.sqrt(a1 * a1 + b1 * b1) + np.sqrt(a2 * a2 + b2 * b2))
    for x in range(count):
        out[x] = f32(1.5) - f32(0.5) * vividness(out[x])
    for x in range(count):
        a1, b1 = out[x] * one[n + x], one[2 * n + x]
        a2, b2 = out[x] * other[n + x], other[2 * n + x]
        c1, c2 = np.sqrt(a1 * a1 + b1 * b1), np.sqrt(a2 * a2 + b2 * b2)
        work[x], work[n + x] = a1 * c2 + a2 * c1, b1 * c2 + b2 * c1  # toward the mean hue
        work[2 * n + x], work[3 * n + x] = f32(0.5) * (c1 + c2), c2 - c1
        work[4 * n + x] = f32(2) * (a1 * b2 - a2 * b1) * np.sqrt(c1 * c2)
    for x in range(count):
        scale = f32(1) / np.sqrt(work[x] * work[x] + work[n + x] * work[n + x] + TINY)
        work[x], work[n + x] = scale * work[x], scale * work[n + x]
        work[4 * n + x] *= scale
    for x in range(count):
        cosine, sine, chroma = triple(work, n, x)
        work[3 * n + x] /= f32(1) + f32(0.045) * chroma
        work[4 * n + x] /= f32(1) + f32(0.015) * chroma * hue_weight(cosine, sine)
    for x in range(count):
        out[x] = exp2(horner(max(BLUE[0] * work[x] + BLUE[1] * work[n + x], f32(0)), FALLOFF))
    for x in range(count):
        (chroma, dc, dh), angle = triple(work, n, 2 * n + x), f32(math.pi / 3) * out[x]
        rotation = f32(-2) * vividness(chroma) * angle * horner(angle * angle, SINES)
        out[x] = dc * dc + dh * dh + rotation * dc * dh
    for x in range(count):
        grey = f32(0.5) * (one[x] + other[x]) - f32(50)
        root = np.sqrt(f32(20) + grey * grey)
        dl = (other[x] - one[x]) * root / (root + f32(0.015) * grey * grey)
        out[x] = np.sqrt(out[x] + dl * dl)


@compiled
def colours(proof: Array, sample: Array, dst: Array) -> None:
    """Another method than the formula's: a hue is a vector, so no angle is found."""
    for y in shared(len(dst)):
        one, other = scratch(3 * PIXELS, f32), scratch(3 * PIXELS, f32)
        work = scratch(5 * PIXELS, f32)
        for first in range(0, dst.shape[1], PIXELS):
            out = dst[y, first : first + PIXELS]
            split(proof[y, first:].reshape(-1), one, PIXELS, len(out))
            split(sample[y, first:].reshape(-1), other, PIXELS, len(out))
            compare(one, other, work, out)


EXCHANGE, INTERFACE, ANISOTROPY, GAMMA, DAMPING = 12.9, 2.6, 2.0, 176.0, 0.3
FILM = 2048  # cells wide
PITCH, BAND = FILM + 16, 64  # a row with its halo, and the rows that a thread takes


@helper
def pad_spins(spin: Array, y: int, planes: Array) -> None:
    split(spin[min(max(y, 0), len(spin) - 1)].reshape(-1), planes[1:], PITCH, FILM)
    for c in range(3):
        row = planes[c * PITCH :]
        row[0], row[FILM + 1] = row[1], row[FILM]


@helper
def cross(a: Any, b: Any) -> Any:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def precess(above: Array, row: Array, below: Array, applied: Array, out: Array) -> None:
    """A spin's own part of the exchange exerts no torque."""
    (bx, by, bz), stiff, twist = triple(applied, 1, 0), f32(EXCHANGE), f32(INTERFACE / 2)
    for x in range(FILM):
        w, m, e = triple(row, PITCH, x), triple(row, PITCH, x + 1), triple(row, PITCH, x + 2)
        n, s = triple(above, PITCH, x + 1), triple(below, PITCH, x + 1)
        hx = bx + stiff * (w[0] + e[0] + n[0] + s[0]) + twist * (e[2] - w[2])
        hy = by + stiff * (w[1] + e[1] + n[1] + s[1]) + twist * (s[2] - n[2])
        hz = bz + stiff * (w[2] + e[2] + n[2] + s[2]) - twist * (e[0] - w[0] + s[1] - n[1])
        torque = cross(m, (hx, hy, hz + f32(ANISOTROPY) * m[2]))
        drag = cross(m, torque)
        for c in range(3):
            out[3 * x + c] = f32(-GAMMA / (1 + DAMPING**2)) * (torque[c] + f32(DAMPING) * drag[c])


@compiled
def magnets(spin: Array, applied: Array, dst: Array) -> None:
    """Each thread keeps three rows, with a plane for each component."""
    for band in shared(len(dst) // BAND):
        rows, first = table(3, 3 * PITCH, f32), BAND * i64(band)
        for y in range(first - 2, first + BAND):
            pad_spins(spin, y + 1, rows[(y + 1) % 3])
            if y >= first:
                out = dst[y].reshape(-1)
                precess(rows[(y - 1) % 3], rows[y % 3], rows[(y + 1) % 3], applied, out)


@helper
def shifted(row: Array, x: int) -> Any:
    """The western neighbours, the pixels and the eastern neighbours of a word of 64."""
    word = row[x + 1]
    return word << u64(1) | row[x] >> u64(63), word, word >> u64(1) | row[x + 2] << u64(63)


@helper
def tally(found: Any, a: Any, b: Any, c: Any) -> Any:
    """Of three neighbours in turn: whether there is a rise, a second, two ones and two zeros."""
    (some, several, run, gap), rise = found, ~a & b | ~b & c
    return some | rise, several | some & rise, run | b & (a | c), gap | ~(b | a & c)


@helper
def peel(image: Array, pitch: int, is_first: bool, out: Array) -> None:
    """With one rise, the neighbours are one run. It and the gap must each be two or longer."""
    row, below, inner = image[pitch:], image[2 * pitch :], out[pitch + 1 :]
    for x in range(len(below) - 2):
        (nw, n, ne), (w, centre, e) = shifted(image, x), shifted(row, x)
        sw, s, se = shifted(below, x)
        found = tally(tally((u64(0), u64(0), u64(0), u64(0)), n, ne, e), e, se, s)
        _, several, run, gap = tally(tally(found, s, sw, w), w, nw, n)
        closed = e & s & (n | w) if is_first else n & w & (e | s)
        inner[x] = centre & ~(~several & run & gap & ~closed)


OCTETS = np.unpackbits(np.arange(256, dtype=u8), bitorder="little").view(u64)


@helper
def pack(fours: Array, packed: Array) -> None:
    """A product gathers the low bits of four bytes."""
    for x in range(len(packed)):
        both = u32(fours[2 * x] | fours[2 * x + 1] << 4)
        packed[x] = u32(both * 0x01020408) >> 24


@helper
def unpack(packed: Array, eights: Array) -> None:
    for x in range(len(packed)):
        eights[x] = OCTETS[packed[x]]


@compiled
def thinning(ridges: Array, dst: Array) -> None:
    """Another method than the formula's: a pixel is a bit, and the tests are logic on words."""
    height, words = dst.shape[1], dst.shape[2] // 64
    pitch = words + 1  # with a blank word between rows
    size = (height + 2) * pitch + 2
    for n in shared(len(dst)):
        whole, half = np.zeros(size, u64), np.zeros(size, u64)
        packed = scratch(8 * height * words, u8)
        out, bits = dst[n].reshape(-1), packed.view(u64)
        pack(ridges[n].reshape(-1).view(u32), packed)
        for y in range(height):
            for x in range(words):
                whole[u64((y + 1) * pitch + 1 + x)] = bits[u64(y * words + x)]
        peel(whole, pitch, True, half)
        peel(half, pitch, False, whole)
        for y in range(height):
            for x in range(words):
                bits[u64(y * words + x)] = whole[u64((y + 1) * pitch + 1 + x)]
        unpack(packed, out.view(u64))


@helper
def standardized(distances: Array) -> Array:
    """Its lower triangle has the mean 0 and the norm 1."""
    sites, total, squares = len(distances), 0.0, 0.0
    for i in range(sites):
        for value in distances[i, :i]:
            total, squares = total + value, squares + value * value
    mean = total / (sites * (sites - 1) // 2)
    return (distances - mean) / math.sqrt(squares - total * mean)


@compiled
def mantel(floral: Array, spatial: Array, shuffles: Array, dst: Array) -> None:
    """Four rows share each index that is read."""
    a, b = standardized(floral), np.tril(standardized(spatial), -1)
    for p in shared(len(dst)):
        sites, total = shuffles[p].view(u32), 0.0
        for i in range(0, len(a), 4):
            a0, a1, a2, a3 = a[sites[i]], a[sites[i + 1]], a[sites[i + 2]], a[sites[i + 3]]
            b0, b1, b2, b3 = b[i], b[i + 1], b[i + 2], b[i + 3]
            t0 = t1 = t2 = t3 = 0.0
            for j in range(i + 4):
                k = sites[j]
                t0, t1 = t0 + a0[k] * b0[j], t1 + a1[k] * b1[j]
                t2, t3 = t2 + a2[k] * b2[j], t3 + a3[k] * b3[j]
            total += t0 + t1 + t2 + t3
        dst[p] = total


POSES = 128  # which go side by side


@helper
def follow(frames: Array, turns: Array, link: Any) -> None:
    """Moves one row of each frame along a link."""
    offset, length, cos_twist, sin_twist = link
    for p in range(POSES):
        (x, y, z), cosine, sine = triple(frames, POSES, p), turns[p], turns[POSES + p]
        x, y = x * cosine + y * sine, y * cosine - x * sine
        frames[p], frames[POSES + p] = x, y * cos_twist + z * sin_twist
        frames[2 * POSES + p] = z * cos_twist - y * sin_twist
        frames[3 * POSES + p] += length * x + offset * z


@compiled
def kinematics(angle: Array, offset: Array, length: Array, twist: Array, dst: Array) -> None:
    """Another method than the formula's: a link is two rotations and a move, and not a matrix."""
    joints, cosines, sines = len(twist), np.cos(twist), np.sin(twist)
    for group in shared(len(dst) // (16 * POSES)):
        frames, turns = scratch(12 * POSES, f32), scratch(2 * POSES, f32)
        for part in range(16):
            first = (16 * i64(group) + part) * POSES
            angles, out = angle[first:], dst[first:].reshape(-1)
            for k in range(12):
                for p in range(POSES):
                    frames[k * POSES + p] = k % 5 == 0
            for j in range(joints):
                for p in range(POSES):
                    turns[p] = angles[p, j]
                for p in range(POSES):
                    turns[p], turns[POSES + p] = cos_sin(turns[p])
                for r in range(3):
                    link = offset[j], length[j], cosines[j], sines[j]
                    follow(frames[4 * r * POSES :], turns, link)
            for p in range(POSES):
                for k in range(12):
                    out[12 * p + k] = frames[k * POSES + p]


@compiled
def electrons(factor: Array, occupied: Array, virtual: Array, dst: Array) -> None:
    """Another method than the formula's: each pair is taken once. BLAS finds the integrals."""
    count, empty, fits = factor.shape
    integrals = table(count * empty, empty, f64)
    for i in range(count):
        np.dot(factor[: i + 1].reshape(-1, fits), factor[i].T, integrals[: (i + 1) * empty])
        for j in shared(i + 1):
            pair, total = integrals[j * empty :], 0.0
            for a in range(empty):
                gap = occupied[i] + occupied[j] - virtual[a]
                for b in range(a):
                    x, y = pair[a, b], pair[b, a]
                    total += 2 * (x * x + y * y - x * y) / (gap - virtual[b])
                total += pair[a, a] * pair[a, a] / (gap - virtual[a])
            dst[i, j] = dst[j, i] = total


VOCABULARY, SATURATION, BY_LENGTH = 8000, 1.2, 0.75
DOCUMENTS = 64  # whose counts are kept together


@helper
def word(w: Any) -> Any:
    return u32(min(max(w, 0), VOCABULARY - 1))


@compiled
def relevance(text: Array, length: Array, query: Array, dst: Array) -> None:
    """Another method than the formula's: only the words that some query has are counted."""
    slots, used = np.zeros(VOCABULARY, u32), 1  # the slot 0 takes all the other words
    for w in query.reshape(-1):
        if slots[word(w)] == 0:
            slots[word(w)], used = used, used + 1
    groups, average = len(text) // DOCUMENTS, length.mean()
    counts, found = table(groups, used * DOCUMENTS, u16), table(groups, used, i32)
    for group in shared(groups):
        block = counts[group]
        block[:] = 0
        for d in range(DOCUMENTS):
            row, column = text[DOCUMENTS * group + d], block[d:]
            for p in range(min(length[DOCUMENTS * group + d], len(row))):
                column[u32(slots[word(row[p])] * DOCUMENTS)] += 1
        for slot in range(used):
            times, total = block[slot * DOCUMENTS : (slot + 1) * DOCUMENTS], i32(0)
            for d in range(len(times)):
                total = i32(total + (times[d] > 0))
            found[group, slot] = total
    documents = found.sum(0)
    rarity = (np.log((len(text) + 1) / (documents + 0.5)) * (SATURATION + 1)).astype(f32)
    norms = (SATURATION * (1 - BY_LENGTH + BY_LENGTH / average * length)).astype(f32)
    for group in shared(groups):
        first, block, weights = DOCUMENTS * i64(group), counts[group], table(used, DOCUMENTS, f32)
        norm = norms[first : first + DOCUMENTS]
        for slot in range(used):
            times, scale = block[slot * DOCUMENTS :], rarity[slot]
            for d in range(len(norm)):
                weights[slot, d] = scale * f32(times[d]) / (f32(times[d]) + norm[d])
        for q in range(len(query)):
            out = dst[q, first:]
            for d in range(len(norm)):
                out[d] = 0
            for w in query[q]:
                weight = weights[slots[word(w)]]
                for d in range(len(norm)):
                    out[d] += weight[d]


COLUMNS, NEVER = 72, 1_000_000_000
TEXTS = 64  # which go side by side


@helper
def try_lines(before: Array, best: Array, i: int, j: int, is_last: bool) -> Any:
    """From the four words from i on, to the word j. Negative if no lane's longest fits."""
    starts, costs = before[i * TEXTS :], best[i * TEXTS :]
    ends, out, fits = before[j * TEXTS :], best[j * TEXTS :], i32(-1)
    for p in range(TEXTS):
        least, room = out[p], i32(COLUMNS + 1 - ends[p])
        for k in range(4):
            spare = i32(room + starts[k * TEXTS + p])
            cube = i32(0) if is_last else i32(spare * spare * spare)
            least = min(least, i32(NEVER) if spare < 0 else i32(costs[k * TEXTS + p] + cube))
        out[p], fits = least, i32(fits & i32(room + starts[p]))
    return fits


@compiled
def paragraphs(letters: Array, dst: Array) -> None:
    """Another method than the formula's: it stops trying longer lines once none of them fits."""
    words = letters.shape[1]
    for group in shared(len(dst) // TEXTS):
        texts, out = letters[TEXTS * group :], dst[TEXTS * group :]
        before, best = scratch((words + 4) * TEXTS, i32), scratch((words + 4) * TEXTS, i32)
        for n in range(4 * TEXTS):  # three more starts, which the first blocks reach
            before[n], best[n] = 0, 0
        for j in range(4, words + 4):
            last, now, costs = before[(j - 1) * TEXTS :], before[j * TEXTS :], best[j * TEXTS :]
            for p in range(TEXTS):
                now[p] = texts[p, j - 4]
            for p in range(TEXTS):
                now[p], costs[p] = now[p] + last[p] + 1, NEVER
            for i in range(j - 4, -1, -4):
                if try_lines(before, best, i, j, j == words + 3) < 0:
                    break
        for p in range(TEXTS):
            out[p] = best[(words + 3) * TEXTS + p]


CONSUMERS = 128  # who go side by side


@compiled
def shares(appeal: Array, feature: Array, taste: Array, spread: Array, dst: Array) -> None:
    """Each exponential is found once, and each consumer divides once."""
    products, (_, consumers, features) = dst.shape[1], taste.shape
    for m in shared(len(dst)):
        tastes, odds = table(features, CONSUMERS, f64), table(products, CONSUMERS, f64)
        total = scratch(CONSUMERS, f64)
        for j in range(products):
            dst[m, j] = 0
        for first in range(0, consumers, CONSUMERS):
            people = taste[m, first : first + CONSUMERS]
            count = len(people)
            for i in range(count):
                total[i] = 1
                for k in range(features):
                    tastes[k, i] = spread[k] * people[i, k]
            for j in range(products):
                row, mean = odds[j], appeal[m, j]
                for i in range(count):
                    row[i] = mean
                for k in range(0, features, 3):
                    (x, y, z), three = triple(feature[m, j], 1, k), tastes[k:]
                    for i in range(count):
                        row[i] += x * three[0, i] + y * three[1, i] + z * three[2, i]
                for i in range(count):
                    row[i] = exp(row[i])
                    total[i] += row[i]
            for i in range(count):
                total[i] = 1 / (consumers * total[i])
            for j in range(products):
                row, share = odds[j], 0.0
                for i in range(count):
                    share += row[i] * total[i]
                dst[m, j] += share


CHIPS, HALF_CHIP = 1023, 19  # the second is a count of bits
COSINE_DIGITS, SINE_DIGITS = 0x21FEEF12, 0x1221FEEF  # the formula's table, four bits an entry


@helper
def wave(digits: int, phase: Any) -> Any:
    return i32(i32(u32(digits) << u32(u32(phase >> 27) & 28)) >> 28)


@helper
def correlate(samples: Array, phase: Any, turn: Any, place: Any, step: Any, window: Any) -> Any:
    """Of samples whose chips are all in the window, in which a set bit is a negative half chip."""
    all_i = all_q = early_i = early_q = prompt_i = prompt_q = late_i = late_q = i32(0)
    for n in range(len(samples)):
        i = i32(samples[n] * wave(COSINE_DIGITS, phase))
        q = i32(samples[n] * wave(SINE_DIGITS, phase))
        signs = i32(window << (place >> HALF_CHIP & 31))
        phase, place = u32(phase + turn), u32(place + step)
        late, prompt, early = signs >> 31, i32(signs << 1) >> 31, i32(signs << 2) >> 31
        all_i, all_q = i32(all_i + i), i32(all_q + q)
        early_i, early_q = i32(early_i + (i & early)), i32(early_q + (q & early))
        prompt_i, prompt_q = i32(prompt_i + (i & prompt)), i32(prompt_q + (q & prompt))
        late_i, late_q = i32(late_i + (i & late)), i32(late_q + (q & late))
    return (all_i, all_q), (early_i, early_q, prompt_i, prompt_q, late_i, late_q)


@compiled
def correlators(signal: Array, code: Array, carrier: Array, delay: Array, dst: Array) -> None:
    """Another method than the formula's: the carrier and the code are bits of words."""
    for s in shared(len(dst)):
        windows, window = scratch(2 * CHIPS, u32), u32(0)
        for h in range(2 * CHIPS + 31, -1, -1):
            window = u32(window >> 1 | (code[s, h // 2 % CHIPS] < 0) << 31)
            windows[h % (2 * CHIPS)] = window
        for t in range(len(signal)):
            (phase, turn), (place, step) = carrier[s, t], delay[s, t]
            out, count = dst[s, t].reshape(-1), (29 << HALF_CHIP) // i64(step) // 32 * 32
            out[:] = 0
            for n in range(0, signal.shape[1], count):
                at = u32(place + n * step)
                window, rest = windows[(at >> HALF_CHIP) % (2 * CHIPS)], u32(at % (1 << HALF_CHIP))
                samples = signal[t, n : n + count]
                totals, negative = correlate(
                    samples, u32(phase + n * turn), turn, rest, step, window
                )
                for k in range(6):
                    out[k] += totals[k % 2] - 2 * negative[k]
