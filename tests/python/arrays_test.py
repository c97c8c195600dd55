"""What may be passed as an array or a number, and what comes back."""

import array
import ctypes
import sys
import unittest

import ml_dtypes
import numpy as np
from numpy.testing import assert_array_equal

import libsched

TYPES = {
    "bool": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
}


def copier(element, **options):
    text = f"input a: {element}[H, W]\nb(y, x) = a(y, x)\noutput b[H, W]"
    return libsched.compile(text, "", **options)


class OnlyDlpack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


class OnlyOldDlpack(OnlyDlpack):
    def __dlpack__(self):
        return self.inner.__dlpack__()


class ArraysTest(unittest.TestCase):
    def assert_refused(self, message, kernel, **arguments):
        with self.assertRaises(libsched.Error) as caught:
            kernel(**arguments)
        self.assertEqual(str(caught.exception), message)

    def test_every_type_goes_in_and_comes_out(self):
        for element, dtype in TYPES.items():
            a, copy = (np.arange(6).reshape(2, 3) * 37).astype(dtype), copier(element)
            given = np.zeros_like(a)
            self.assertIs(copy(a=a, b=given), given)
            for b in given, copy(a=a):
                self.assertEqual((b.dtype, b.tobytes()), (a.dtype, a.tobytes()))

    def test_views_are_read_and_written_in_place(self):
        copy, whole = copier("i32"), np.arange(48, dtype=np.int32).reshape(6, 8)
        references = sys.getrefcount(whole)
        for wrap in (lambda x: x), OnlyDlpack, OnlyOldDlpack, memoryview:
            for a in whole[:3, 4:], whole[::-2, ::-2], whole.T[1:4, :4], whole[:0, :4]:
                frame = np.zeros((a.shape[0] + 2, 8), np.int32)
                expected = frame.copy()
                expected[1:-1, ::2] = a
                copy(a=wrap(a), b=wrap(frame[1:-1, ::2]))
                assert_array_equal(frame, expected)
        del a
        self.assertEqual(sys.getrefcount(whole), references)

    def test_odd_layouts(self):
        copy, values = copier("f32"), np.arange(6, dtype=np.float32).reshape(2, 3)
        records = np.zeros((2, 3), [("flag", "u1"), ("value", "f4")])
        records["value"] = values
        unaligned = np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1).reshape(2, 3)
        for a in records["value"], unaligned, np.broadcast_to(values[0], (2, 3)):
            assert_array_equal(copy(a=a), a)
        message = "the strides of 'b' are not whole elements, so it cannot be written"
        self.assert_refused(message, copy, a=values, b=records["value"])

    def test_buffers_of_the_standard_library(self):
        increment = libsched.compile("input a: u8[N]\nb(x) = a(x) + 1\noutput b[N]", "")
        for a in b"abc", array.array("B", b"abc"), (ctypes.c_uint8 * 3)(*b"abc"):
            b = increment(a=a, b=bytearray(3))
            b.extend(b"!")  # which an unreleased view would prevent
            self.assertEqual(b, b"bcd!")

    def test_large_outputs_start_on_a_cache_line(self):
        a = np.random.default_rng(0).random((200, 300))
        b = copier("f64")(a=a)
        assert_array_equal(a, b)
        self.assertEqual(b.ctypes.data % 64, 0)

    def test_rank_zero(self):
        kernel = libsched.compile("input a: f32[]\nb() = a() + 1\noutput b[]")
        for a in np.float32(2), np.array(2, np.float32):
            self.assertEqual((kernel(a=a).shape, kernel(a=a)), ((), 3))

    def test_arrays_start_at_their_declared_windows(self):
        text = "input a: i32[-1..N + 1]\nb(x) = a(x - 1) + a(x + 1) + i32(x)\noutput b[N]"
        a = np.array([1, 2, 4, 8], np.int32)
        assert_array_equal(libsched.compile(text)(a=a, b=np.zeros(2, np.int32)), [5, 11])
        text = "input a: i32[N]\nb(x) = a(x) + i32(x)\noutput b[2..N]"
        assert_array_equal(libsched.compile(text)(a=a), [6, 11])

    def test_a_window_gives_an_origin(self):
        kernel = libsched.compile("input a: i32[_]\nb(x) = a(x - 1) * i32(x)\noutput b[_]", "")
        a, b = np.array([1, 2, 4], np.int32), np.zeros(2, np.int32)
        kernel(a=libsched.Window(a, (9,)), b=libsched.Window(b, (10,)))
        assert_array_equal(b, [10, 22])
        kernel(a=libsched.Window(a, (9,)), b=libsched.Window(b, (11,)))
        assert_array_equal(b, [22, 48])
        message = "the array for 'a' has rank 1, but its origin is (0, 0)"
        self.assert_refused(message, kernel, a=libsched.Window(a, (0, 0)), b=b)

    def test_unusable_arrays_are_refused_by_name(self):
        copy, a = copier("f32"), np.ones((2, 2), np.float32)
        for wrong, message in [
            (a.astype(float), "'a' is f32, but its array is f64\n  help: convert it to float32"),
            (a[0], "'a' has rank 2, but its buffer has rank 1"),
            (a * 1j, "the array for 'a' holds complex64, which libsched has no type for"),
            (a.astype(object), "the array for 'a' holds object, which libsched has no type for"),
            (a.reshape([1] * 16 + [4]), "the array for 'a' has rank 17, and the limit is 16"),
            (
                a.astype(">f4"),
                "the array for 'a' is big-endian\n  help: convert it with .astype('float32')",
            ),
            (
                [[1.0]],
                "'a' must be an array, not list\n  help: give a NumPy array, a PyTorch tensor, "
                "or any object with DLPack or a buffer",
            ),
        ]:
            self.assert_refused(message, copy, a=wrong)
        assert_array_equal(copy(a=a), a)

    def test_what_is_written_must_be_writable_and_alone(self):
        copy, a = copier("f64"), np.ones((2, 2))
        fixed = np.broadcast_to(np.arange(2.0), (2, 2))
        self.assert_refused("'b' is written, but its array is read-only", copy, a=a, b=fixed)
        with self.assertRaisesRegex(libsched.Error, "'b'.*read-?only"):
            copy(a=a, b=OnlyDlpack(fixed))
        with self.assertRaisesRegex(libsched.Error, "overlaps"):
            copy(a=a, b=a)

    def test_parameters(self):
        params = "param n: i64\nparam p: f64\nparam on: bool\n"
        kernel = libsched.compile(params + "f() = select(on, f64(n) * p, 0)\noutput f[]")
        self.assertEqual(kernel(n=-3, p=np.float32(0.5), on=True), -1.5)
        self.assertEqual(kernel(n=np.uint8(200), p=2, on=np.True_), 400)
        self.assertEqual(kernel(n=1, p=2, on=False), 0)
        for n, message in [
            (2**64, "the value of 'n' does not fit in 64 bits"),
            (2**63, "the parameter 'n' is i64, and the value given is out of its range"),
            (1.5, "the parameter 'n' is i64, and the value given is a float"),
            (float("nan"), "the parameter 'n' is i64, and the value given is a float"),
            ("1", "'n' must be a number, not str"),
            (np.ones(2), "'n' must be a number, not ndarray"),
        ]:
            self.assert_refused(message, kernel, n=n, p=1, on=True)
        self.assertEqual(kernel(n=2, p=2, on=True), 4)


if __name__ == "__main__":
    unittest.main()
