"""Tensors that libsched's C functions export: to NumPy, and from a simulated GPU to a kernel."""

import ctypes
import gc
import os
import unittest
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
from numpy.testing import assert_array_equal

import libsched

ctypes.CDLL(f"{os.environ['PTXSIM_DIR']}/libcuda.so.1")  # so that libsched finds it loaded
library = ctypes.CDLL(libsched._native.__file__)  # and the libsched that it links
library.sch_stream_new.restype = library.sch_device_allocate.restype = c_void_p
Release = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
SCH_F32, SCH_ON_DEVICE = 12, 1


class Buffer(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_int),
        ("dim", c_int64 * 3 * 16),
        ("flags", c_uint64),
    )


class Lender:
    """Offers f32 memory with the layout of `like`."""

    def __init__(self, address, like, flags=0, is_versioned=True):
        self.buffer = Buffer(ctypes.sizeof(Buffer), address, SCH_F32, like.ndim, flags=flags)
        for d in range(like.ndim):
            self.buffer.dim[d][1:] = like.shape[d], like.strides[d] // 4
        self.is_versioned, self.releases = is_versioned, []
        self.release = Release(self.releases.append)

    def __dlpack__(self, **_options):
        tensor = c_void_p()
        if self.is_versioned:
            export = library.sch_buffer_to_dlpack
            export(byref(self.buffer), 0, False, self.release, None, byref(tensor))
            return new_capsule(tensor, b"dltensor_versioned", None)
        library.sch_buffer_to_legacy_dlpack(
            byref(self.buffer), 0, self.release, None, byref(tensor)
        )
        return new_capsule(tensor, b"dltensor", None)

    def __dlpack_device__(self):
        return 1, 0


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
