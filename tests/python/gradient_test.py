"""Kernel.gradient, on NumPy arrays."""

import unittest

import numpy as np
from numpy.testing import assert_allclose

import libsched

LINEAR = """
const input w: f64[K, N]
input x: f64[M, K]
param gain: f64
y(i, j) = gain * sum(x(i, k) * w(k, j) for k in 0..K)
output y[M, N]
"""


def interpreted(text, **options):
    return libsched.compile(text, target="interp", **options)


class GradientTest(unittest.TestCase):
    def test_a_products_gradients_are_products(self):
        random = np.random.default_rng(0)
        x, w, d_y = (random.standard_normal(shape) for shape in [(5, 3), (3, 4), (5, 4)])
        layer = libsched.compile(LINEAR, constants={"w": w}, settings={"gain": 2})
        d_gain, d_x, d_w = layer.gradient("gain", "x", "w")(x=x, d_y=d_y)
        assert_allclose(d_x, 2 * d_y @ w.T)
        assert_allclose(d_w, 2 * x.T @ d_y)
        assert_allclose(d_gain, np.sum(d_y * (x @ w)))

    def test_every_float_output_has_weights(self):
        kernel = interpreted(
            """
            input a: f32[1..max(N, 1) + 1]
            input d_a: i32[N]
            pair(x) = {a(x) * a(x), x}
            total() = sum(a(x) for x in 1..N + 1)
            output pair[1..N + 1]
            output total[]
            """
        )
        a, counts = np.float32([1, 2, 3]), np.zeros(3, np.int32)
        d_a = kernel.gradient("a")(a=a, d_a=counts, d_pair_0=a, d_total=np.float32(10))
        assert_allclose(d_a, 2 * a * a + 10)

    def test_mistakes_are_named(self):
        layer = interpreted(LINEAR)
        for by, cause in [((), "none is named"), (("y",), "none by 'y'"), (("x", "x"), "twice")]:
            self.assertRaisesRegex(libsched.Error, f"{cause}\n.*w, x, gain", layer.gradient, *by)
        changer = interpreted("input a: f32[N]\nstate s: f32[N]\ns(x) += a(x)")
        self.assertRaisesRegex(libsched.Error, "the state 's'", changer.gradient, "a")
        bits = interpreted("input a: f32[]\nb() = bitcast(f32, bitcast(i32, a()) >> 1)\noutput b[]")
        self.assertRaisesRegex(libsched.Error, "cannot differentiate a bitcast", bits.gradient, "a")


if __name__ == "__main__":
    unittest.main()
