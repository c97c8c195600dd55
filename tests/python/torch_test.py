"""PyTorch's tensors. It is skipped without PyTorch, which is too large to install for it."""

import unittest

import torch
from torch.testing import assert_close

import libsched

TYPES = {"bool": torch.bool, "i64": torch.int64, "u8": torch.uint8, "f16": torch.float16}
TYPES |= {"bf16": torch.bfloat16, "f32": torch.float32}


def copier(element, kind="input"):
    return libsched.compile(f"{kind} a: {element}[H, W]\nb(y, x) = a(y, x)\noutput b[H, W]", "")


class TorchTest(unittest.TestCase):
    def test_tensors_give_tensors(self):
        for element, dtype in TYPES.items():
            a, copy = torch.arange(24).reshape(4, 6).to(dtype).T[1::2], copier(element)
            assert_close(copy(a=a), a, rtol=0, atol=0)
            frame = torch.zeros(3, 8, dtype=dtype)
            copy(a=a, b=frame[:, ::2])
            assert_close(frame[:, ::2], a, rtol=0, atol=0)

    def test_one_kernel_serves_both_kinds(self):
        copy, a = copier("f32"), torch.ones(2, 2)
        for given in a, a.numpy(), a:
            self.assertIs(type(copy(a=given)), type(given))

    def test_a_models_weights_are_read_and_never_written(self):
        weight = torch.nn.Linear(2, 3).weight
        assert_close(copier("f32")(a=weight), weight.detach())
        with self.assertRaisesRegex(libsched.Error, "'b'.*gradient"):
            copier("f32")(a=torch.ones(3, 2), b=weight)

    def test_a_const_tensor_is_never_stale(self):
        copy, a = copier("bf16", "const input"), torch.ones(2, 2, dtype=torch.bfloat16)
        for _ in range(2):
            assert_close(copy(a=a.mul_(2), b=torch.empty_like(a)), a)

    def test_tensors_that_are_not_plain_memory_are_refused(self):
        copy, a = copier("f32"), torch.ones(2, 2)
        for wrong in a.to_sparse(), a.to("meta"), (a * 1j).conj().imag, a * 1j:
            self.assertRaisesRegex(libsched.Error, "'a'", copy, a=wrong)


if __name__ == "__main__":
    unittest.main()
