"""Calls on PyTorch's GPU tensors. A stand-in for it has its memory and streams on the simulator,
which does no work until something waits for it."""

import sys
import unittest
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
import onnx
from numpy.testing import assert_array_equal

import libsched
import libsched.onnx
from lender import SCH_ON_DEVICE, Lender, driver

NON_BLOCKING = 1
TWO = 0x40000000  # as f32


def check(result):
    assert result == 0, f"CUDA error {result}"


class Stream:
    def __init__(self):
        self.handle = c_void_p()
        check(driver.cuStreamCreate(byref(self.handle), NON_BLOCKING))
        self.cuda_stream = self.handle.value

    def synchronize(self):
        check(driver.cuStreamSynchronize(self.handle))


class Tensor(Lender):
    is_cpu, is_cuda, dtype, device = False, True, "torch.float32", "cuda:0"

    def __init__(self, shape, **_options):
        self.shape, self.address, like = tuple(shape), c_uint64(), np.zeros(shape, np.float32)
        check(driver.cuMemAlloc_v2(byref(self.address), c_size_t(like.nbytes)))
        check(driver.cuMemcpyHtoD_v2(self.address, like.ctypes, c_size_t(like.nbytes)))
        super().__init__(self.address.value, like, SCH_ON_DEVICE)

    def is_neg(self):
        return False

    def detach(self):
        return self

    def fill_with_twos(self):
        count = c_size_t(int(np.prod(self.shape)))
        check(driver.cuMemsetD32Async(self.address, c_uint(TWO), count, torch.stream.handle))
        return self

    def peek(self):
        """What it holds now, whatever is still queued on the streams."""
        values = np.empty(self.shape, np.float32)
        check(driver.cuMemcpyDtoH_v2(values.ctypes, self.address, c_size_t(values.nbytes)))
        return values


torch = SimpleNamespace(Tensor=Tensor, empty=Tensor, float32=None)
torch.cuda = SimpleNamespace(current_stream=lambda: torch.stream)


class StreamsTest(unittest.TestCase):
    def setUp(self):
        context = c_void_p()
        check(driver.cuInit(0))
        check(driver.cuDevicePrimaryCtxRetain(byref(context), 0))
        check(driver.cuCtxSetCurrent(context))
        torch.stream = Stream()
        sys.modules["torch"] = torch
        self.addCleanup(sys.modules.pop, "torch")
        text = "input a: f32[N]\ninput b: f32[N]\nc(x) = a(x) * b(x) + 1\noutput c[N]"
        self.kernel = libsched.compile(text, "c.gpu_tile(x, xi, 32)", target="cuda")

    def expect_later(self, tensor, wanted):
        assert_array_equal(tensor.peek(), 0)
        torch.stream.synchronize()
        assert_array_equal(tensor.peek(), wanted)

    def test_a_call_joins_the_current_stream_and_does_not_wait(self):
        for _ in range(2):
            torch.stream = Stream()
            a = Tensor([40]).fill_with_twos()
            self.expect_later(self.kernel(a=a, b=self.kernel(a=a, b=a)), 11)

    def test_a_call_with_other_arrays_waits_before_and_after(self):
        a, b = Tensor([40]).fill_with_twos(), Tensor([40]).fill_with_twos()
        other = Lender(b.address.value, np.empty(40, np.float32), SCH_ON_DEVICE)
        assert_array_equal(self.kernel(a=a, b=other).peek(), 5)
        on_host = np.full(40, 3, np.float32)
        assert_array_equal(self.kernel(a=Tensor([40]).fill_with_twos(), b=on_host).peek(), 7)

    def test_a_model_keeps_its_weights_and_tensors_on_the_device(self):
        model = libsched.onnx.prepare(
            onnx.parser.parse_model("""
                <ir_version: 10, opset_import: ["" : 21]>
                layer (float[N, 2] x) => (float[N, 3] y) <float[2, 3] w = {1, 2, 3, 4, -5, 6}> {
                    p = MatMul(x, w)
                    y = Relu(p)
                }"""),
            "CUDA",
        )
        wanted = np.tile([10, 0, 18], (300, 1))
        # The first run waits for its copy of the weights.
        assert_array_equal(model.run([Tensor([300, 2]).fill_with_twos()])["y"].peek(), wanted)
        self.expect_later(model.run([Tensor([300, 2]).fill_with_twos()])["y"], wanted)
        assert_array_equal(model.run([np.full((300, 2), 2, np.float32)])["y"], wanted)


if __name__ == "__main__":
    unittest.main()
