"""The algorithms of the folder `unseen`, as loops for Numba, each in the order that suits it best.

Each takes the algorithm's inputs in order, and then its output.
"""

import math
from collections.abc import Callable

import numba
import numpy as np

from native import Array

LOOPS: dict[str, Callable[..., None]] = {}
shared = numba.prange  # among the threads


def compiled(function: Callable[..., None]) -> None:
    LOOPS[function.__name__] = numba.njit(parallel=True, fastmath=True, error_model="numpy")(
        function
    )


@compiled
def haversine(here: Array, there: Array, dst: Array) -> None:
    latitude, longitude = there[:, 0].copy(), there[:, 1].copy()
    cosine = np.cos(latitude)
    for i in shared(len(here)):
        own = math.cos(here[i, 0])
        for j in range(len(there)):
            north = math.sin((latitude[j] - here[i, 0]) * np.float32(0.5))
            east = math.sin((longitude[j] - here[i, 1]) * np.float32(0.5))
            half = min(north * north + own * cosine[j] * east * east, np.float32(1))
            dst[i, j] = np.float32(12742) * math.asin(math.sqrt(half))


@compiled
def skinning(vertex: Array, weight: Array, bone: Array, pose: Array, dst: Array) -> None:
    for i in shared(len(vertex)):
        x, y, z = vertex[i, 0], vertex[i, 1], vertex[i, 2]
        a = b = c = np.float32(0)
        for k in range(4):
            p, w = pose[np.uint32(bone[i, k])], weight[i, k]
            a += w * (p[0, 3] + p[0, 0] * x + p[0, 1] * y + p[0, 2] * z)
            b += w * (p[1, 3] + p[1, 0] * x + p[1, 1] * y + p[1, 2] * z)
            c += w * (p[2, 3] + p[2, 0] * x + p[2, 1] * y + p[2, 2] * z)
        dst[i, 0], dst[i, 1], dst[i, 2] = a, b, c


@compiled
def periodogram(time: Array, signal: Array, frequency: Array, dst: Array) -> None:
    for f in shared(len(frequency)):
        re = im = 0.0
        for n in range(len(time)):
            re += signal[n] * math.cos(frequency[f] * time[n])
            im += signal[n] * math.sin(frequency[f] * time[n])
        dst[f] = (re * re + im * im) / len(time)


@compiled
def alignment(reads: Array, genome: Array, dst: Array) -> None:
    """Thirty-two sequences go side by side."""
    length, zero, two = reads.shape[1], np.int32(0), np.int32(2)
    for group in shared(len(reads) // 32):
        letters = reads[32 * group : 32 * group + 32].T.copy()
        old, new = np.zeros((length + 1, 32), np.int32), np.zeros((length + 1, 32), np.int32)
        best = np.zeros(32, np.int32)
        for letter in genome:
            for i in range(length):
                for r in range(letters.shape[1]):
                    pair = np.int32(old[i, r] + (two if letters[i, r] == letter else np.int32(-1)))
                    score = max(pair, zero, np.int32(max(old[i + 1, r], new[i, r]) - two))
                    new[i + 1, r] = score
                    best[r] = max(best[r], score)
            old, new = new, old
        for r in range(32):
            dst[32 * group + r] = best[r]


@compiled
def reaction(food: Array, eater: Array, dst: Array) -> None:
    f32 = np.float32
    u, v, next_u, next_v = food.copy(), dst, food.copy(), eater.copy()
    v[:] = eater
    for _ in range(32):
        for y in shared(1, len(food) - 1):
            a, b, c, row_u = u[y - 1], u[y], u[y + 1], next_u[y, 1:]
            p, q, r, row_v = v[y - 1], v[y], v[y + 1], next_v[y, 1:]
            for x in range(food.shape[1] - 2):
                eaten = b[x + 1] * q[x + 1] * q[x + 1]
                around_u = a[x + 1] + c[x + 1] + b[x] + b[x + 2]
                around_v = p[x + 1] + r[x + 1] + q[x] + q[x + 2]
                row_u[x] = f32(0.32) * b[x + 1] + f32(0.16) * around_u - eaten + f32(0.04)
                row_v[x] = f32(0.58) * q[x + 1] + f32(0.08) * around_v + eaten
        u, v, next_u, next_v = next_u, next_v, u, v


@compiled
def drawdown(price: Array, dst: Array) -> None:
    width = len(dst) // 2
    for half in shared(2):
        peak, fall = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for t in range(len(price)):
            row = price[t, half * width :]
            for n in range(width):
                peak[n] = max(peak[n], row[n])
                fall[n] = max(fall[n], np.float32(1) - row[n] / peak[n])
        dst[half * width : (half + 1) * width] = fall


@compiled
def elements(field: Array, slope: Array, dst: Array) -> None:
    across = slope.T.copy()
    for e in shared(len(field)):
        a, b, c = field[e, 0], field[e, 1], field[e, 2]
        for z in range(8):
            for y in range(8):
                for x in range(dst.shape[3]):
                    total = 0.0
                    for k in range(8):
                        total += slope[z, k] * a[k, y, x] + slope[y, k] * b[z, k, x]
                        total += across[k, x] * c[z, y, k]
                    dst[e, z, y, x] = total


@compiled
def forest(sample: Array, feature: Array, threshold: Array, leaf: Array, dst: Array) -> None:
    for i in shared(len(sample)):
        total = np.float32(0)
        for t in range(len(leaf)):
            n = np.uint32(0)
            for _ in range(6):
                is_right = sample[i, np.uint32(feature[t, n])] > threshold[t, n]
                n = np.uint32(2 * n + 1 + is_right)
            total += leaf[t, np.uint32(n - 63)]
        dst[i] = total


@compiled
def beams(sound: Array, delay: Array, dst: Array) -> None:
    for b in shared(len(delay)):
        beam, total = np.zeros(sound.shape[1] - 64, np.float32), np.float32(0)
        for m in range(len(sound)):
            row = sound[m, delay[b, m] :]
            for t in range(len(beam)):
                beam[t] += row[t]
        for t in range(len(beam)):
            total += beam[t] * beam[t]
        dst[b] = total


@compiled
def kinship(genotype: Array, dst: Array) -> None:
    for i in shared(len(genotype)):
        for j in range(len(genotype)):
            a, b, total = genotype[i], genotype[j], np.int32(0)
            for s in range(len(a)):
                total = np.int32(total + np.uint8(max(a[s], b[s]) - min(a[s], b[s])))
            dst[i, j] = total
