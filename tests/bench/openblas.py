"""OpenBLAS, through ctypes."""

import ctypes
import os
from ctypes import c_float, c_void_p
from functools import partial

from harness import Setup
from native import Floats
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
        """c = a b, by sgemv if `a` is one row. `b` may be the transpose of a dense array."""
        (m, k), n, is_dense = a.shape, b.shape[1], b.flags.c_contiguous
        pa, pb, pc = (c_void_p(matrix.ctypes.data) for matrix in (a, b, c))
        one, zero, row = c_float(1), c_float(0), n if is_dense else k
        if m == 1:
            form = (TRANSPOSED, k, n) if is_dense else (AS_IS, n, k)
            sgemv = partial(self._library.cblas_sgemv, ROW_MAJOR, *form, one, pb, row)
            return Candidate(f"{self._name}, sgemv", partial(sgemv, pa, 1, zero, pc, 1))
        sgemm = partial(
            self._library.cblas_sgemm, ROW_MAJOR, AS_IS, AS_IS if is_dense else TRANSPOSED, m, n, k
        )
        return Candidate(f"{self._name}, sgemm", partial(sgemm, one, pa, k, pb, row, zero, pc, n))
