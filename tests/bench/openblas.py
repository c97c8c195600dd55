"""OpenBLAS, through ctypes."""

import ctypes
import os
from ctypes import byref, c_float, c_int, c_void_p
from functools import partial

import numpy as np

from harness import Setup
from native import Array, Floats
from race import Candidate

ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112


class OpenBlas:
    def __init__(self, setup: Setup, threads: int) -> None:
        # These would override its own choice of kernels and block sizes.
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.pop("OPENBLAS_L2_SIZE", None)
        self._library = library = ctypes.CDLL(str(setup.cache / "blas/lib/libopenblas.so.0"))
        library.openblas_set_num_threads(threads)
        library.openblas_get_config.restype = ctypes.c_char_p
        library.openblas_get_corename.restype = ctypes.c_char_p
        version = library.openblas_get_config().decode().split()[1]
        self._name = f"OpenBLAS {version} ({library.openblas_get_corename().decode()})"

    def multiply(self, a: Floats, b: Floats, c: Floats) -> Candidate:
        """c = a b, by sgemv if `a` is one row."""
        (m, k), n = a.shape, b.shape[1]
        pa, pb, pc = (c_void_p(matrix.ctypes.data) for matrix in (a, b, c))
        one, zero = c_float(1), c_float(0)
        if m == 1:
            sgemv = partial(self._library.cblas_sgemv, ROW_MAJOR, TRANSPOSED, k, n)
            return Candidate(f"{self._name}, sgemv", partial(sgemv, one, pb, n, pa, 1, zero, pc, 1))
        sgemm = partial(self._library.cblas_sgemm, ROW_MAJOR, AS_IS, AS_IS, m, n, k)
        return Candidate(f"{self._name}, sgemm", partial(sgemm, one, pa, k, pb, n, zero, pc, n))

    def factor(self, routine: str, symmetric: Array, out: Array) -> Candidate:
        """Factors a copy of the matrix in `out`, by dpotrf or dgetrf, in Fortran's order."""
        n, status = byref(c_int(len(symmetric))), byref(c_int())
        pivots, matrix = np.zeros(len(symmetric), np.int32), c_void_p(out.ctypes.data)

        def run() -> None:
            np.copyto(out, symmetric)
            if routine == "dpotrf":
                self._library.dpotrf_(b"U", n, matrix, n, status)
            else:
                self._library.dgetrf_(n, n, matrix, n, c_void_p(pivots.ctypes.data), status)

        return Candidate(f"{self._name}, {routine}", run)
