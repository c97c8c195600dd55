"""Tensors that libsched's C functions export: to NumPy, and from a simulated GPU to a kernel."""

import gc
import unittest
from ctypes import c_size_t, c_void_p

import numpy as np
from numpy.testing import assert_array_equal

import libsched
from lender import SCH_ON_DEVICE, Lender, library


class DlpackTest(unittest.TestCase):
    def test_numpy_takes_a_buffer_and_releases_it(self):
        original = np.arange(24, dtype=np.float32).reshape(4, 6)[::-1, 1::2]
        for is_versioned in False, True:
            lender = Lender(original.ctypes.data, original, is_versioned=is_versioned)
            view = np.from_dlpack(lender)
            self.assertEqual(view.ctypes.data, original.ctypes.data)
            self.assertEqual((view.dtype, view.strides), (original.dtype, original.strides))
            assert_array_equal(view, original)
            self.assertEqual(len(lender.releases), 0)
            del view
            gc.collect()
            self.assertEqual(len(lender.releases), 1)

    def test_arrays_on_the_host_and_on_a_gpu(self):
        text, a = "input a: f32[N]\nb(x) = 2 * a(x)\noutput b[N]", np.arange(100, dtype=np.float32)
        kernel = libsched.compile(text, "b.gpu_tile(x, xi, 32)", target="cuda")
        stream = c_void_p(library.sch_stream_new(0))
        memory = library.sch_device_allocate(stream, c_size_t(a.nbytes))
        on_gpu = Lender(memory, a, SCH_ON_DEVICE)
        kernel(a=a, b=on_gpu)
        assert_array_equal(kernel(a=on_gpu), 4 * a)
        self.assertRaisesRegex(libsched.Error, "'a'", libsched.compile(text), a=on_gpu)
        with self.assertRaisesRegex(libsched.Error, "the const input 'a' is in a GPU's memory"):
            libsched.compile("const " + text, target="cuda", constants={"a": on_gpu})


if __name__ == "__main__":
    unittest.main()
