"""The target vulkan, from Python."""

import subprocess
import sys
import unittest

import numpy as np
from numpy.testing import assert_array_equal

import libsched

TEXT = "input a: i32[M, K]\ninput b: i32[K, N]\n"
TEXT += "c(i, j) = sum(a(i, k) * b(k, j) for k in 0..K)\noutput c[M, N]"


class Vulkan(unittest.TestCase):
    def test_an_automatic_schedule_runs(self) -> None:
        a = np.arange(40 * 33, dtype=np.int32).reshape(40, 33)
        assert_array_equal(libsched.compile(TEXT, target="vulkan")(a=a, b=a.T), a @ a.T)


if __name__ == "__main__":
    if "vulkan: none" in subprocess.check_output([libsched.SCHEDC, "devices"], text=True):
        print("skipped: there is no Vulkan device")
        sys.exit()
    unittest.main()
