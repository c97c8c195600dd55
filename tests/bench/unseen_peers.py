"""The algorithms of the folder `unseen`, as loops for Numba, each in the order that suits it best.

Each takes the algorithm's inputs in order, and then its output.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from native import Array

LOOPS: dict[str, Callable[..., None]] = {}
shared = numba.prange  # among the threads


def compiled(function: Callable[..., None]) -> None:
    LOOPS[function.__name__] = numba.njit(parallel=True, fastmath=True, error_model="numpy")(
        function
    )


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(*arguments)


@compiled
def gravity(place: Array, mass: Array, dst: Array) -> None:
    for i in shared(len(mass)):
        ax = ay = az = np.float32(0)
        for j in range(len(mass)):
            x, y, z = (
                place[0, j] - place[0, i],
                place[1, j] - place[1, i],
                place[2, j] - place[2, i],
            )
            square = x * x + y * y + z * z + np.float32(0.01)
            pull = mass[j] / (square * np.sqrt(square))
            ax, ay, az = ax + pull * x, ay + pull * y, az + pull * z
        dst[0, i], dst[1, i], dst[2, i] = ax, ay, az


@compiled
def nearest(point: Array, centre: Array, dst: Array) -> None:
    for i in shared(len(point)):
        least = np.float32(1e30)
        for c in range(len(centre)):
            total = np.float32(0)
            for d in range(point.shape[1]):
                total += (point[i, d] - centre[c, d]) * (point[i, d] - centre[c, d])
            least = min(least, total)
        dst[i] = least


@compiled
def options(spot: Array, strike: Array, years: Array, dst: Array) -> None:
    for i in shared(len(spot)):
        spread = 0.3 * math.sqrt(years[i])
        upper = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
        gained = 0.5 + 0.5 * math.erf(upper * math.sqrt(0.5))
        paid = 0.5 + 0.5 * math.erf((upper - spread) * math.sqrt(0.5))
        dst[i] = spot[i] * gained - strike[i] * math.exp(-0.02 * years[i]) * paid


@compiled
def life(start: Array, dst: Array) -> None:
    old, new = dst, start.copy()
    old[:] = start
    for _ in range(16):
        for y in shared(1, len(start) - 1):
            a, b, c, row = old[y - 1], old[y], old[y + 1], new[y, 1:]
            for x in range(start.shape[1] - 2):
                sides = a[x] + b[x] + c[x] + a[x + 2] + b[x + 2] + c[x + 2]
                around = np.uint8(sides + a[x + 1] + c[x + 1])
                row[x] = np.uint8(around | b[x + 1]) == 3
        old, new = new, old


@compiled
def decimate(signal: Array, tap: Array, dst: Array) -> None:
    for i in shared(len(dst)):
        window, total = signal[4 * i :], np.float32(0)
        for k in range(len(tap)):
            total += window[k] * tap[k]
        dst[i] = total


@compiled
def viterbi(move: Array, emit: Array, dst: Array) -> None:
    best = np.empty_like(dst)
    for s in range(len(dst)):
        dst[s] = 0
    for t in range(len(emit)):
        for s in range(len(dst)):
            best[s] = dst[0] + move[0, s]
        for r in range(1, len(dst)):
            before = dst[r]
            for s in range(len(dst)):
                best[s] = max(best[s], before + move[r, s])
        for s in range(len(dst)):
            dst[s] = best[s] + emit[t, s]


@compiled
def sparse(value: Array, column: Array, start: Array, dense: Array, dst: Array) -> None:
    for i in shared(len(dst)):
        for d in range(dst.shape[1]):
            dst[i, d] = 0
        for p in range(start[i], start[i + 1]):
            factor, row = value[p], dense[column[p]]
            for d in range(dst.shape[1]):
                dst[i, d] += factor * row[d]


@compiled
def tomography(sinogram: Array, direction: Array, dst: Array) -> None:
    n = sinogram.shape[1]
    for y in shared(len(dst)):
        total = np.zeros(len(dst), np.float32)
        for a in range(len(sinogram)):
            row, slope = sinogram[a], direction[a, 0]
            middle = direction[a, 1] * np.float32(y - n // 4) + np.float32(n // 2)
            for x in range(len(dst)):
                at = slope * np.float32(x - n // 4) + middle
                cell = np.uint32(min(max(math.floor(at), 0), n - 2))
                total[x] += row[cell] + (at - np.float32(cell)) * (
                    row[cell + np.uint32(1)] - row[cell]
                )
        dst[y] = total


@compiled
def hamming(left: Array, right: Array, dst: Array) -> None:
    words = right.T.copy()
    for i in shared(len(left)):
        a, b, c, d = left[i, 0], left[i, 1], left[i, 2], left[i, 3]
        for j in range(len(right)):
            low = popcount(a ^ words[0, j]) + popcount(b ^ words[1, j])
            dst[i, j] = low + popcount(c ^ words[2, j]) + popcount(d ^ words[3, j])


@compiled
def fractal(real: Array, imaginary: Array, dst: Array) -> None:
    for y in shared(len(imaginary)):
        a, b = real.copy(), np.full(len(real), imaginary[y], np.float32)
        count = np.zeros(len(real), np.int32)
        for _ in range(64):
            for x in range(len(real)):
                p, q = a[x], b[x]
                is_near = p * p + q * q < np.float32(4)
                a[x] = p * p - q * q - np.float32(0.5) if is_near else p
                b[x] = (p + p) * q + np.float32(0.25) if is_near else q
                count[x] += is_near
        dst[y] = count
