"""Const inputs are kept, prepared once, and never stale."""

import pickle
import tracemalloc
import unittest

import ml_dtypes
import numpy as np
from numpy.testing import assert_array_equal

import libsched

TEXT = """
const input w: f32[N]
input a: f32[M]
packed(k) = print(w(k))
b(x, k) = a(x) * packed(k)
output b[M, N]
"""
ONE = np.ones(1, np.float32)


class ConstantsTest(unittest.TestCase):
    def compile(self, **constants):
        self.prepared = []  # the elements of w that have been packed
        return libsched.compile(
            TEXT,
            "packed.compute_ahead()",
            constants=constants,
            trace=lambda event: self.prepared.append(event.value),
        )

    def test_they_are_kept_and_prepared_once(self):
        w = np.array([1, 2], np.float32)
        kernel = self.compile(w=w)
        w[:] = 0
        del w
        for size in 1, 1, 5:
            assert_array_equal(kernel(a=np.ones(size, np.float32)), [[1, 2]] * size)
        self.assertEqual(self.prepared, [1, 2])

    def test_the_same_contents_are_not_prepared_again(self):
        kernel, w = self.compile(), np.array([1, np.nan], np.float32)
        self.assertRaisesRegex(libsched.Error, "no value for 'w'", kernel, a=ONE)
        for given in {"w": w}, {"w": w}, {"w": w.copy()}, {"w": w.repeat(2)[::2]}, {}:
            assert_array_equal(kernel(a=ONE, **given), [w])
        self.assertEqual(len(self.prepared), 2)

    def test_other_contents_are_always_seen(self):
        large = pickle.loads(pickle.dumps(np.zeros(1000, np.float32), 4))  # writable, in a bytes
        read_only = large.view()
        read_only.flags.writeable = False
        for w in large, read_only, large[:3]:
            kernel = self.compile(w=w)
            for value in 0.0, -0.0, 5.0:
                large[0] = value
                self.assertEqual(kernel(a=ONE, w=w).tobytes(), w.tobytes())
                self.assertEqual(kernel(a=ONE).tobytes(), w.tobytes())

    def test_a_refused_call_changes_none(self):
        kernel = self.compile(w=ONE)
        self.assertRaises(libsched.Error, kernel, w=ONE * 2)
        self.assertRaises(libsched.Error, kernel, a=ONE, w=np.ones((1, 1), np.float32))
        assert_array_equal(kernel(a=ONE), [[1]])

    def test_an_array_that_cannot_change_is_not_copied(self):
        w = np.frombuffer(bytes(1 << 22), np.float32)
        tracemalloc.start()
        self.compile(w=w)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self.assertLess(peak, w.nbytes / 2)

    def test_other_types_and_shapes(self):
        text = "const input w: bf16[N]\nconst input s: f32[]\nb(k) = f32(w(k)) * s()\noutput b[N]"
        kernel = libsched.compile(text, constants={"s": np.float32(2)})
        for values in [1.5, 3], [], [4]:
            w = np.array(values, ml_dtypes.bfloat16)
            assert_array_equal(kernel(w=w), [2 * value for value in values])
        assert_array_equal(kernel(s=np.float32(3)), [12])


if __name__ == "__main__":
    unittest.main()
