"""The PolyBench kernels that BLAS or LAPACK can do, through SciPy, which brings OpenBLAS.

Each takes the kernel's inputs and returns its outputs. BLAS is given the transposes of arrays in
C order, which it takes without a copy.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from native import Array


def gemm(a: Array, b: Array, c: Array) -> Array:
    out: Array = blas.dgemm(1.5, b.T, a.T, 1.2, c.T).T
    return out


def gemver(a: Array, u: Array, v: Array, y: Array, z: Array) -> list[Array]:
    b = blas.dgemm(1.0, v.T, u.T, 1.0, a.T, trans_b=True).T
    return [b, 1.5 * (b @ (z + 1.2 * (y @ b)))]


def covariance(data: Array) -> Array:
    """NumPy uses dsyrk for an array times its own transpose."""
    centred = data - data.mean(axis=0)
    products: Array = centred.T @ centred
    products /= len(data) - 1
    return products


def correlation(data: Array) -> Array:
    centred = data - data.mean(axis=0)
    centred /= np.sqrt(np.einsum("kj,kj->j", centred, centred))
    products: Array = centred.T @ centred
    return products


def trmm(a: Array, b: Array) -> Array:
    out: Array = blas.dtrmm(1.5, a.T, b.T, side=1, trans_a=True, diag=True).T
    return out


# The matrices that are factored are symmetric, and need no pivots.
KERNELS: dict[str, Callable[..., list[Array]]] = {
    "gemm": lambda a, b, c: [gemm(a, b, c)],
    "2mm": lambda a, b, c, d: [gemm(a @ b, c, d)],
    "3mm": lambda a, b, c, d: [(a @ b) @ (c @ d)],
    "atax": lambda a, x: [(a @ x) @ a],
    "bicg": lambda a, p, r: [a @ p, r @ a],
    "mvt": lambda a, x, y: [x + a @ y, y + x @ a],
    "gemver": gemver,
    "gesummv": lambda a, b, x: [1.5 * (a @ x) + 1.2 * (b @ x)],
    "symm": lambda a, b, c: [blas.dsymm(1.5, a.T, b.T, 1.2, c.T, side=1).T],
    "syrk": lambda a, c: [blas.dsyrk(1.5, a.T, 1.2, c.T, trans=True).T],
    "syr2k": lambda a, b, c: [blas.dsyr2k(1.5, a.T, b.T, 1.2, c.T, trans=True).T],
    "trmm": lambda a, b: [trmm(a, b)],
    "doitgen": lambda a, c: [(a.reshape(-1, len(c)) @ c).reshape(a.shape)],
    "covariance": lambda data: [covariance(data)],
    "correlation": lambda data: [correlation(data)],
    "cholesky": lambda a: [lapack.dpotrf(a.T)[0].T],
    "lu": lambda a: [lapack.dgetrf(a.T)[0]],
    "ludcmp": lambda a, b: [lapack.dgesv(a.T, b)[2]],
    "trisolv": lambda lower, b: [solve_triangular(lower, b, lower=True, check_finite=False)],
}
