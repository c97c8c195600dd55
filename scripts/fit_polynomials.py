#!/usr/bin/env python3
"""Derives the polynomials of src/ir/math, and their tables. It needs mpmath.

    scripts/fit_polynomials.py [NAME ...]

A polynomial is a minimax fit by Remez's exchange, weighted for the relative error of its function.
Coefficients are rounded one at a time, lowest first, and the rest are fitted again after each.
"""

import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from mpmath import mp

mp.prec = 200
PRECISION = {"f32": 24, "f64": 53}
NODES = 400
EXCHANGES = 30

Real = Any  # mpmath has no type hints


class Fit(NamedTuple):
    """`terms` coefficients for `target` on [lo, hi]. An error in it counts `weight` times."""

    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    lo: float
    hi: float
    terms: int


def odd_series(function: Callable[[Real], Real], limit: float, terms: int) -> Fit:
    """(f(x) - x) / x^3, in x^2."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        limit**2,
        terms,
    )


def exp_series(terms: int) -> Fit:
    """(e^r - 1 - r) / r^2, for the relative error of e^r - 1."""
    return Fit(
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r**2 / mp.expm1(r)), -0.347, 0.347, terms
    )


def exp2_series(terms: int) -> Fit:
    """(2^f - 1) / f."""
    return Fit(lambda f: (2**f - 1) / f, lambda f: abs(f) / 2**f, -0.5, 0.5, terms)


def cosh_series(terms: int) -> Fit:
    """(cosh(r) - 1) / r^2, in r^2."""
    return Fit(lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z, lambda z: 2 * z, 0, 0.347**2, terms)


def cos_series(terms: int) -> Fit:
    """(cos(r) - 1) / r^2, in r^2."""
    return Fit(
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), 0, 0.786**2, terms
    )


def atanh_tail(terms: int) -> Fit:
    """(atanh(s) - s - s^3 / 3 - s^5 / 5) / s^7, in s^2."""
    return Fit(
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3 - z**2 / 5) / z**3,
        lambda z: z**3,
        0,
        0.2**2,
        terms,
    )


FITS = {
    "exp_f32": exp_series(6),
    "exp_f64": exp_series(11),
    "exp2_f32": exp2_series(6),
    "exp2_f64": exp2_series(11),
    "sinh_f32": odd_series(mp.sinh, 0.347, 3),
    "sinh_f64": odd_series(mp.sinh, 0.347, 5),
    "cosh_f32": cosh_series(3),
    "cosh_f64": cosh_series(5),
    "tanh_f64": odd_series(mp.tanh, 11 / 16, 12),
    "atanh_f64": odd_series(mp.atanh, 0.2, 7),
    "atanh_tail_f64": atanh_tail(7),
    "sin_f64": odd_series(mp.sin, 0.786, 6),
    "cos_f64": cos_series(7),
    "tan_f32": odd_series(mp.tan, 0.83, 7),
    "tan_f64": odd_series(mp.tan, 0.786, 14),
    "asin_f32": odd_series(mp.asin, 0.5, 5),
    "asin_f64": odd_series(mp.asin, 0.5, 12),
    "atan_f32": odd_series(mp.atan, 0.5, 5),
    "atan_f64": odd_series(mp.atan, 0.5, 12),
}


class Node(NamedTuple):
    """What is left of the target at one point."""

    x: Real
    wanted: Real
    weight: Real


def peaks_of(errors: list[Real], count: int) -> list[int]:
    """The positions of the largest errors, `count` at most, whose signs alternate."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        sizes = [abs(errors[at]) for at in peaks]
        least = sizes.index(min(sizes))
        if len(peaks) == count + 1 or least in (0, len(peaks) - 1):
            del peaks[0 if sizes[0] < sizes[-1] else -1]
        else:  # an inner peak takes its smaller neighbour along, so that signs still alternate
            first = least - 1 if sizes[least - 1] < sizes[least + 1] else least
            del peaks[first : first + 2]
    return peaks


def remez(nodes: list[Node], terms: int) -> list[Real]:
    """The coefficients, lowest first, with the least weighted error at the nodes."""
    chosen = [int((i + 0.7) * len(nodes) / (terms + 1)) for i in range(terms + 1)]
    tried = []
    for _ in range(EXCHANGES):
        rows = [
            [nodes[at].x ** k for k in range(terms)] + [(-1) ** i / nodes[at].weight]
            for i, at in enumerate(chosen)
        ]
        coefficients = list(mp.lu_solve(rows, [nodes[at].wanted for at in chosen]))[:terms]
        errors = [(mp.polyval(coefficients[::-1], n.x) - n.wanted) * n.weight for n in nodes]
        tried.append((max(map(abs, errors)), coefficients))
        peaks = peaks_of(errors, terms + 1)
        if peaks == chosen or len(peaks) <= terms:
            break
        chosen = peaks
    return min(tried)[1]


def rounded_fit(fit: Fit, precision: int) -> tuple[list[float], float]:
    """The rounded coefficients, and their largest weighted error at the nodes."""
    middle, radius = mp.mpf(fit.lo + fit.hi) / 2, mp.mpf(fit.hi - fit.lo) / 2
    points = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    nodes = [Node(x, fit.target(x), fit.weight(x)) for x in points]
    coefficients = []
    for terms in range(fit.terms, 0, -1):
        lowest = mp.fadd(remez(nodes, terms)[0], 0, prec=precision)
        coefficients.append(float(lowest))
        nodes = [Node(n.x, (n.wanted - lowest) / n.x, n.weight * abs(n.x)) for n in nodes]
    return coefficients, float(max(abs(n.wanted) * n.weight for n in nodes))


def literal(value: float) -> str:
    """A C literal with no trailing zeros."""
    digits, exponent = value.hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def two_over_pi(pieces: int = 23, bits: int = 52) -> list[str]:
    """The binary digits of 2 / pi, `bits` at a time."""
    with mp.workprec((pieces + 1) * bits):
        leading = [int(mp.ldexp(2 / mp.pi, bits * (i + 1))) for i in range(pieces)]
    return [f"0x{digits % 2**bits:013x}p-{bits}" for digits in leading]


def erf_nodes(count: int = 381, per_unit: int = 64) -> list[str]:
    """The encodings of erf and of its slope at each node."""
    nodes = [mp.mpf(i) / per_unit for i in range(count)]
    values = [y for x in nodes for y in (mp.erf(x), 2 * mp.exp(-(x**2)) / mp.sqrt(mp.pi))]
    return ["0x" + struct.pack(">d", mp.fadd(value, 0, prec=53)).hex() for value in values]


TABLES: dict[str, Callable[[], list[str]]] = {"two_over_pi": two_over_pi, "erf_nodes": erf_nodes}


def main() -> None:
    """Prints the tables that the arguments name, or all of them."""
    for name in sys.argv[1:] or [*FITS, *TABLES]:
        if name in TABLES:
            print(f"{name}: {', '.join(TABLES[name]())}")
            continue
        coefficients, error = rounded_fit(FITS[name], PRECISION[name[-3:]])
        print(f"{name}: {error:.1e}: {', '.join(map(literal, coefficients))}", flush=True)


if __name__ == "__main__":
    main()
