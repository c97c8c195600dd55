"""Kernel.autograd. It is skipped without PyTorch."""

import unittest

import numpy as np
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import libsched

ATTENTION = """
input q: f64[T, D]
input v: f64[T, D]
param scale: f64
score(t, j) = sum(q(t, d) * v(j, d) for d in 0..D) * scale
share(t, j) = exp(score(t, j) - max(score(t, k) for k in 0..t + 1))
out(t, d) = sum(share(t, j) * v(j, d) for j in 0..t + 1) / sum(share(t, j) for j in 0..t + 1)
output out[T, D]
"""
LOOKUP = """
const input table: f64[V, D]
input ids: i64[N]
input gain: f64[_]
rows(i, d) = table(checked(ids(i), 0, V - 1), d) * gain(d)
best() = {f64(-inf), i64(0)}
best() argmax= {rows(i, 0), i} for i in 0..N
output rows[N, D]
output best[]
"""


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


class AutogradTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_attention_passes_gradcheck(self):
        attend = libsched.compile(ATTENTION).autograd()
        self.assertTrue(issubclass(attend, torch.autograd.Function))
        self.assertTrue(gradcheck(attend.apply, (leaf(4, 3), leaf(4, 3), leaf())))

    def test_its_gradient_has_a_gradient(self):
        attend = libsched.compile(ATTENTION, target="interp").autograd()
        self.assertTrue(gradgradcheck(attend.apply, (leaf(3, 2), leaf(3, 2), leaf())))

    def test_it_agrees_with_pytorchs_attention(self):
        attend = libsched.compile(ATTENTION, target="interp").autograd("scale", "v", "q")
        q, v = leaf(6, 4), leaf(6, 4).detach()
        theirs = torch.nn.functional.scaled_dot_product_attention(q, v, v, is_causal=True)
        ours = attend.apply(0.5, v, q)
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(out.sum(), q)[0] for out in (ours, theirs)))

    def test_integers_tuples_and_constants(self):
        ids, table = torch.tensor([2, 0, 2]), leaf(4, 3)
        lookup = libsched.compile(LOOKUP, target="interp")
        self.assertTrue(gradcheck(lookup.autograd().apply, (table, ids, leaf(3))))
        fixed = libsched.compile(LOOKUP, target="interp", constants={"table": table})
        self.assertTrue(gradcheck(fixed.autograd().apply, (ids, leaf(3))))

    def test_an_unused_output_is_left_out(self):
        text = "input a: f64[N]\ny(i) = 2 * a(i)\nz(i) = sqrt(a(i))\noutput y[N]\noutput z[N]"
        a = torch.tensor([0, 1], dtype=torch.float64, requires_grad=True)
        y, z = libsched.compile(text, target="interp").autograd().apply(a)
        self.assertEqual(torch.autograd.grad(y.sum(), a, retain_graph=True)[0].tolist(), [2, 2])
        self.assertEqual(torch.autograd.grad((y + z).sum(), a)[0].tolist(), [float("inf"), 2.5])

    def test_a_later_change_to_an_array_does_not_count(self):
        text = "input x: f64[N]\ninput w: f64[N]\ny(i) = x(i) * w(i)\noutput y[N]"
        apply = libsched.compile(text, target="interp").autograd().apply
        for wrap in (np.asarray, memoryview, lambda x: libsched.Window(x, (0,))):
            x, w = np.ones(1), leaf(1)
            y = apply(wrap(x), w)
            x[0] = 7
            self.assertEqual(torch.autograd.grad(y.sum(), w)[0].tolist(), [1])

    def test_mistakes_are_named(self):
        kernel = libsched.compile(ATTENTION, target="interp")
        self.assertRaisesRegex(libsched.Error, "cannot take 'out'", kernel.autograd, "out")
        apply = kernel.autograd().apply
        self.assertRaisesRegex(libsched.Error, "takes q, v, scale, but got 1", apply, leaf(1, 1))
        with self.assertRaisesRegex(libsched.Error, "'scale' takes one number, but .* has 2"):
            apply(leaf(1, 1), leaf(1, 1), leaf(2))


if __name__ == "__main__":
    unittest.main()
