"""Memory that libsched's C functions offer by DLPack, from the host or from a simulated GPU."""

import ctypes
import os
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p

import libsched

driver = ctypes.CDLL(f"{os.environ['PTXSIM_DIR']}/libcuda.so.1")  # which libsched then finds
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
