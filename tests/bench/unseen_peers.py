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
f32, i32, u8, u16, u32 = np.float32, np.int32, np.uint8, np.uint16, np.uint32


def compiled(function: Callable[..., None]) -> None:
    LOOPS[function.__name__] = numba.njit(parallel=True, fastmath=True, error_model="numpy")(
        function
    )


@compiled
def binomial(spot: Array, strike: Array, years: Array, volatility: Array, dst: Array) -> None:
    """The payoffs of even and odd steps are kept apart, so that each step reads adjacent ones."""
    steps = 256
    for n in shared(len(spot)):
        up = math.exp(volatility[n] * math.sqrt(years[n] / steps))
        growth = math.exp(0.03 * years[n] / steps)
        chance = (growth - 1 / up) / (up - 1 / up)
        rise, fall = chance / growth, (1 - chance) / growth
        payoff, price = np.empty((2, steps + 1)), spot[n] / up**steps
        for k in range(2 * steps + 1):
            payoff[k % 2, k // 2] = max(strike[n] - price, 0.0)
            price *= up
        value = payoff[0].copy()
        for back in range(1, steps + 1):
            now = payoff[back % 2, back // 2 :]
            for j in range(steps + 1 - back):
                value[j] = max(rise * value[j + 1] + fall * value[j], now[j])
        dst[n] = value[0]


@compiled
def forces(position: Array, neighbour: Array, dst: Array) -> None:
    side, per_side = f32(34), f32(1 / 34)
    for i in shared(len(position)):
        own_x, own_y, own_z = position[i, 0], position[i, 1], position[i, 2]
        a = b = c = f32(0)
        for k in range(neighbour.shape[1]):
            j = u32(neighbour[i, k])
            x, y, z = own_x - position[j, 0], own_y - position[j, 1], own_z - position[j, 2]
            x -= side * np.rint(x * per_side)
            y -= side * np.rint(y * per_side)
            z -= side * np.rint(z * per_side)
            r2 = x * x + y * y + z * z
            inverse = f32(1) / r2
            sixth = inverse * inverse * inverse
            push = sixth * (f32(48) * sixth - f32(24)) * inverse if r2 < f32(6.25) else f32(0)
            a += push * x
            b += push * y
            c += push * z
        dst[i, 0], dst[i, 1], dst[i, 2] = a, b, c


@compiled
def tomography(sinogram: Array, angle: Array, dst: Array) -> None:
    """Angles are innermost, since a loop that gathers is vectorized only if it stores nothing."""
    side, cells, flat = len(dst), sinogram.shape[1], sinogram.reshape(-1)
    cosine, sine = np.cos(angle), np.sin(angle)
    rows = (cells * np.arange(len(angle))).astype(i32)
    for y in shared(side):
        down = f32(y) - f32(side // 2)
        for x in range(side):
            across, total = f32(x - side // 2), f32(0)
            for a in range(len(angle)):
                place = across * cosine[a] + down * sine[a] + f32(cells // 2)
                cell = i32(min(max(place, f32(0)), f32(cells - 2)))
                low, high = flat[u32(rows[a] + cell)], flat[u32(rows[a] + cell + 1)]
                total += low + (high - low) * (place - f32(cell))
            dst[y, x] = total * f32(math.pi / len(angle))


@compiled
def semblance(trace: Array, dst: Array) -> None:
    length = trace.shape[2]
    for y in shared(len(dst)):
        power, energy = np.empty(length, f32), np.empty(length, f32)
        for x in range(dst.shape[1]):
            for t in range(length):
                stack = squares = f32(0)
                for i in range(3):
                    for j in range(3):
                        value = trace[y + i, x + j, t]
                        stack += value
                        squares += value * value
                power[t], energy[t] = stack * stack, squares
            for t in range(length - 8):
                above = below = f32(0)
                for k in range(9):
                    above += power[t + k]
                    below += energy[t + k]
                dst[y, x, t] = above / (f32(9) * below)


# The two soft bits that the encoder sends on the way from state s to state 2s.
SENT = np.array([[(2 * s & g).bit_count() % 2 * 255 for s in range(32)] for g in (0x6D, 0x4F)], i32)


@compiled
def viterbi(soft: Array, dst: Array) -> None:
    """Each frame's butterflies go side by side: states s and s + 32 lead to 2s and 2s + 1."""
    length = soft.shape[1]
    for f in shared(len(soft)):
        old, new = np.full(64, 1_000_000, i32), np.empty(64, i32)
        survivor = np.empty(64 * length, u8)
        old[0] = 0
        for t in range(length):
            a, b = soft[f, t, 0], soft[f, t, 1]
            for s in range(32):
                p = i32((a ^ SENT[0, s]) + (b ^ SENT[1, s]))
                low, high, q = old[s], old[s + 32], i32(510 - p)
                even, odd = (i32(low + p), i32(high + q)), (i32(low + q), i32(high + p))
                new[2 * s], new[2 * s + 1] = min(even), min(odd)
                survivor[64 * t + s], survivor[64 * t + 32 + s] = even[1] < even[0], odd[1] < odd[0]
            for s in range(64):
                old[s] = new[s]
        state = 0
        for t in range(length - 1, -1, -1):
            dst[f, t] = state & 1
            state = (state >> 1) + 32 * survivor[64 * t + 32 * (state & 1) + (state >> 1)]


@compiled
def mixture(sample: Array, weight: Array, mean: Array, root: Array, dst: Array) -> None:
    """Two hundred samples go side by side."""
    parts, depth, lanes = len(weight), 16, 200
    scale = np.log(weight) - depth / 2 * math.log(2 * math.pi)
    for k in range(parts):
        for i in range(depth):
            scale[k] += math.log(root[k, i, i])
    for group in shared(len(sample) // lanes):
        block = sample[lanes * group : lanes * (group + 1)].T.copy()
        centred, joint = np.empty((depth, lanes)), np.empty((parts, lanes))
        for k in range(parts):
            joint[k] = scale[k]
            for i in range(depth):
                for n in range(lanes):
                    centred[i, n] = block[i, n] - mean[k, i]
            for j in range(depth):
                for n in range(lanes):
                    white = 0.0
                    for i in range(depth):
                        white += centred[i, n] * root[k, i, j]
                    joint[k, n] -= white * white / 2
        for n in range(lanes):
            top, total = joint[0, n], 0.0
            for k in range(parts):
                top = max(top, joint[k, n])
            for k in range(parts):
                total += math.exp(joint[k, n] - top)
            dst[lanes * group + n] = top + math.log(total)


@compiled
def resample(sound: Array, taps: Array, dst: Array) -> None:
    phases = taps.reshape(32, 160)[::-1].T.copy()
    for c in shared(len(sound)):
        heard = np.zeros(31 + sound.shape[1], f32)
        for t in range(sound.shape[1]):
            heard[31 + t] = sound[c, t]
        for n in range(dst.shape[1]):
            start, phase, total = u32(147 * n // 160), u32(147 * n % 160), f32(0)
            for k in range(phases.shape[1]):
                total += phases[phase, k] * heard[u32(start) + np.uint64(k)]
            dst[c, n] = total


@compiled
def shading(
    position: Array,
    normal: Array,
    albedo: Array,
    roughness: Array,
    metal: Array,
    lamp: Array,
    dst: Array,
) -> None:
    """Rows are flat, so that the stride of 3 is a constant."""
    zero, one, pi = f32(0), f32(1), f32(math.pi)
    lamp_x, lamp_y, lamp_z = lamp[0], lamp[1], lamp[2]
    for y in shared(len(dst)):
        p, n = position[y].reshape(-1), normal[y].reshape(-1)
        colours, out = albedo[y].reshape(-1), dst[y].reshape(-1)
        for x in range(dst.shape[1]):
            px, py, pz = p[3 * x], p[3 * x + 1], p[3 * x + 2]
            nx, ny, nz = n[3 * x], n[3 * x + 1], n[3 * x + 2]
            lx, ly, lz = lamp_x - px, lamp_y - py, lamp_z - pz
            per_l = one / math.sqrt(lx * lx + ly * ly + lz * lz)
            per_v = -one / math.sqrt(px * px + py * py + pz * pz)
            hx, hy, hz = lx * per_l + px * per_v, ly * per_l + py * per_v, lz * per_l + pz * per_v
            per_h = one / math.sqrt(hx * hx + hy * hy + hz * hz)
            nl = max((nx * lx + ny * ly + nz * lz) * per_l, zero)
            nv = max((nx * px + ny * py + nz * pz) * per_v, zero)
            nh = max((nx * hx + ny * hy + nz * hz) * per_h, zero)
            slant = max(one - (hx * px + hy * py + hz * pz) * per_h * per_v, zero)
            r, m = roughness[y, x], metal[y, x]
            a2, k = r * r * r * r, (r + one) * (r + one) / f32(8)
            spread = nh * nh * (a2 - one) + one
            hidden = f32(4) * (nl * (one - k) + k) * (nv * (one - k) + k)
            specular, grazing = a2 / (pi * spread * spread * hidden), slant**5
            arriving = nl * f32(50) * per_l * per_l
            for c in range(3):
                colour = colours[3 * x + c]
                fresnel = (f32(0.04) * (one - m) + colour * m) * (one - grazing) + grazing
                diffuse = (one - fresnel) * (one - m) * colour / pi
                radiance = (diffuse + specular * fresnel) * arriving
                out[3 * x + c] = radiance / (one + radiance)


@compiled
def kmers(genome: Array, dst: Array) -> None:
    """Each thread rolls a word along its part, and has counts of its own."""
    parts, words = numba.get_num_threads(), len(genome) - 7
    counts = np.zeros((parts, len(dst)), i32)
    for part in shared(parts):
        bases, own = genome[words * part // parts : words * (part + 1) // parts + 7], counts[part]
        word = 0
        for i in range(7):
            word = 4 * word + bases[i]
        for i in range(len(bases) - 7):
            word = 4 * word + bases[i + 7]
            own[u16(word)] += 1
    dst[:] = 0
    for part in range(parts):
        dst += counts[part]


@compiled
def stereo(left: Array, right: Array, dst: Array) -> None:
    """The sums of columns run down each half of the image."""
    height, width = dst.shape
    for half in shared(2):
        first, end = height * half // 2, height * (half + 1) // 2
        columns = np.zeros((64, width + 8), u16)
        least, best = np.empty(width, u16), np.empty(width, u16)
        for y in range(first, end + 8):
            least[:] = 65535
            for d in range(64):
                column, a, b = columns[d], left[y, 63:], right[y, 63 - d :]
                for x in range(width + 8):
                    column[x] += u8(max(a[x], b[x]) - min(a[x], b[x]))
                if y < first + 8:
                    continue
                for x in range(width):
                    block = u16(0)
                    for j in range(9):
                        block = u16(block + column[x + j])
                    best[x] = u16(d) if block < least[x] else best[x]
                    least[x] = min(block, least[x])
                a, b = left[y - 8, 63:], right[y - 8, 63 - d :]
                for x in range(width + 8):
                    column[x] -= u8(max(a[x], b[x]) - min(a[x], b[x]))
            if y >= first + 8:
                for x in range(width):
                    dst[y - 8, x] = best[x]
