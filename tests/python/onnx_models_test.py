"""Small whole models, against ONNX's reference implementation or NumPy."""

import itertools
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_array_equal

import libsched.onnx
from libsched.onnx import prepare
from onnx_support import RANDOM, assert_as_reference, assert_outputs, floats, parse

LINEAR = "(float[N, 4] x) => (float[N, 3] y) { p = MatMul(x, w)  y = Add(p, b) }"
W, B = floats(4, 3), floats(3)


class InterfaceTest(unittest.TestCase):
    def test_inputs_and_outputs_go_by_order_or_by_name(self):
        model = parse("(int32[2] a, int32[2] b) => (z, a, y) { y = Sub(a, b)  z = Mul(a, b) }")
        a, b, prepared = np.int32([5, 7]), np.int32([2, 3]), prepare(model)
        for outputs in prepared.run([a, b]), prepared.run({"b": b, "a": a}):
            assert_array_equal(outputs, [[10, 21], [5, 7], [3, 4]])
            assert_array_equal(outputs["y"], [3, 4])

    def test_the_rest_of_the_backend(self):
        x, model = floats(2, 4), parse(LINEAR, w=W, b=B)
        assert_outputs(libsched.onnx.run_model(model, [x]), [x @ W + B])
        assert_outputs(libsched.onnx.run_node(onnx.helper.make_node("Neg", "x", "y"), [x]), [-x])
        self.assertTrue(libsched.onnx.is_compatible(model))
        self.assertFalse(
            libsched.onnx.is_compatible(parse("(float[2, 2] x) => (y) { y = Det(x) }"))
        )
        self.assertEqual(list(map(libsched.onnx.supports_device, ["CPU", "CUDA"])), [True, False])

    def test_a_tuned_model_runs_and_its_schedule_can_be_kept(self):
        x, model, events = floats(50, 4), parse(LINEAR, w=W, b=B), []
        prepared = prepare(model)
        prepared.run([x])
        untuned = prepared.kernel
        prepared.tune({"x": x}, trials=2, progress=events.append)
        self.assertEqual(events[-1].event, "finished")
        assert_outputs(prepared.run([x]), [x @ W + B])
        self.assertIsNot(prepared.kernel, untuned)
        assert_outputs(prepare(model, schedule=prepared.kernel.schedule).run([x]), [x @ W + B])

    def test_threads_share_a_model(self):
        prepared, xs = prepare(parse(LINEAR, w=W, b=B)), [floats(n, 4) for n in (2, 3, 2, 5) * 4]
        with ThreadPoolExecutor(4) as pool:
            for x, outputs in zip(xs, pool.map(prepared.run, xs), strict=True):
                assert_outputs(outputs, [x @ W + B])

    def test_external_data(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "linear.onnx")
        onnx.save(parse(LINEAR, w=W, b=B), path, save_as_external_data=True, size_threshold=0)
        self.assertNotIn(W.tobytes(), path.read_bytes())
        x = floats(2, 4)
        assert_outputs(prepare(path).run([x]), [x @ W + B])


class ShapesTest(unittest.TestCase):
    def test_weights_are_const_inputs_and_dimensions_are_sizes(self):
        model = parse(LINEAR, w=W, b=B)
        prepared, kernels = prepare(model), set()
        for rows in 3, 1, 0, 5:
            assert_as_reference(prepared, model, x=floats(rows, 4))
            kernels.add(prepared.kernel)
        [kernel] = kernels
        self.assertIn("input x: f32[N, 4]", kernel.algorithm)
        self.assertIn("const input w: f32[4, 3]", kernel.algorithm)
        self.assertIn("input x: f32[7, 4]", prepare(model, sizes={"N": 7}).kernel.algorithm)

    def test_arithmetic_on_shapes_leaves_nothing(self):
        model = parse(
            """(float[B, T, 6] x) => (y) {
                shape = Shape(x)
                outer = Slice(shape, zero, two)
                width = Gather(shape, two)
                half = Div(width, two)
                heads = Concat<axis = 0>(outer, two, half)
                split = Reshape(x, heads)
                y = Transpose<perm = [0, 2, 1, 3]>(split)
            }""",
            zero=[0],
            two=[2],
        )
        prepared, kernels = prepare(model), set()
        for shape in (2, 5, 6), (1, 3, 6):
            assert_as_reference(prepared, model, x=floats(*shape))
            kernels.add(prepared.kernel)
        [kernel] = kernels
        self.assertIn("output y[B, 2, T, 3]", kernel.algorithm)
        self.assertNotRegex(kernel.algorithm, "i64|const|require")

    def test_sizes_that_break_an_assumption_are_imported_again(self):
        text = "(float[N] x) => (y) { y = Slice(x, first, end) }"
        model = parse(text, first=[0], end=[4])
        prepared = prepare(model)
        for length in 6, 2, 9, 4:
            assert_as_reference(prepared, model, x=floats(length))

    def test_a_flip_of_any_length(self):
        text = "(float[N] x) => (y) { y = Slice(x, back, start, back, back) }"
        prepared = prepare(parse(text, back=[-1], start=[-(2**63)]))
        for x in floats(5), floats(3):
            assert_outputs(prepared.run([x]), [x[::-1]])

    def test_a_small_input_may_give_a_shape(self):
        model = parse("(float[12] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
        prepared = prepare(model)
        for shape in [3, 4], [-1, 2], [3, 4]:
            assert_as_reference(prepared, model, x=floats(12), shape=np.int64(shape))

    def test_a_branch_on_a_shape(self):
        model = parse(
            """(float[N] x) => (y) {
                count = Size(x)
                is_long = Greater(count, three)
                y = If(is_long) <
                    then_branch = long () => (float[N] a) { a = Neg(x) },
                    else_branch = short () => (float[N] b) { b = Abs(x) }>
            }""",
            three=3,
        )
        prepared = prepare(model)
        for length in 5, 2:
            assert_as_reference(prepared, model, x=floats(length))


class LayersTest(unittest.TestCase):
    def test_convolutions_of_any_image(self):
        model = parse(
            """(float[N, 2, H, W] x) => (y) {
                c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w, b)
                r = Relu(c)
                u = ConvTranspose<strides = [2, 2]>(r, v)
                y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(u)
            }""",
            w=floats(4, 2, 3, 3),
            b=floats(4),
            v=floats(4, 3, 2, 2),
        )
        prepared = prepare(model)
        for shape in (1, 2, 8, 9), (2, 2, 7, 12):
            assert_as_reference(prepared, model, x=floats(*shape))

    def test_a_pool_skips_the_taps_beyond_the_image(self):
        node = "y = AveragePool<kernel_shape = [90, 90], strides = [90, 90], ceil_mode = 1>(x)"
        prepared, x = (
            prepare(parse(f"(float[1, 2, 3, 4] x) => (y) {{ {node} }}")),
            floats(1, 2, 3, 4),
        )
        assert_outputs(prepared.run([x]), [x.mean((2, 3), keepdims=True)])
        self.assertIn("k0 in 0..3, k1 in 0..4", prepared.kernel.algorithm)

    def test_a_transposed_convolution_reads_no_tap_past_the_last(self):
        node = "y = ConvTranspose<strides = [3, 3], dilations = [2, 1]>(x, w)"
        model = parse(f"(float[1, 2, H, W] x) => (y) {{ {node} }}", w=floats(2, 3, 4, 3))
        assert_as_reference(prepare(model), model, x=floats(1, 2, 4, 3))

    def test_recurrent_operators_are_recurrences_of_any_length(self):
        for operator, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
            node = f"y, h = {operator}<hidden_size = 4>(x, w, r, b)"
            model = parse(
                f"(float[T, 2, 3] x) => (y, h) {{ {node} }}",
                w=floats(1, 4 * gates, 3),
                r=floats(1, 4 * gates, 4) / 2,
                b=floats(1, 8 * gates),
            )
            prepared = prepare(model)
            for steps in 5, 2:
                assert_as_reference(prepared, model, x=floats(steps, 2, 3))
            self.assertRegex(prepared.kernel.algorithm, r"recurrence \w+\(i0 in 0\.\.T")

    def test_quantized_in_both_forms(self):
        qdq = """
            xf = DequantizeLinear(x, sx, zx)
            wf = DequantizeLinear<axis = 0>(w, sw, zw)
            yf = Conv<pads = [1, 1, 1, 1]>(xf, wf)
            y = QuantizeLinear(yf, sy, zy)"""
        integer = "y = QLinearConv<pads = [1, 1, 1, 1]>(x, sx, zx, w, sw, zw, sy, zy)"
        # The scales are powers of two, so that every order of the sums gives the same answer.
        weights = {
            "w": RANDOM.integers(-128, 128, (3, 2, 3, 3), np.int8),
            "sw": np.float32([2**-7, 2**-8, 2**-6]),
            "zw": np.zeros(3, np.int8),
            "sx": np.float32(2**-4),
            "zx": np.uint8(100),
            "sy": np.float32(2**-2),
            "zy": np.uint8(128),
        }
        x = RANDOM.integers(0, 256, (1, 2, 5, 6), np.uint8)
        models = [
            parse(f"(uint8[1, 2, 5, 6] x) => (y) {{ {body} }}", **weights)
            for body in (qdq, integer)
        ]
        for model in models:
            assert_as_reference(prepare(model), models[0], x=x)

    def test_dequantized_products_sum_in_integers(self):
        forms = {
            "Gemm<transB = 1>(xf, wf, bias)": ((5, 8), 0),
            "Gemm(xf, wf, bias)": ((8, 5), 1),
            "MatMul(xf, wf)": ((8, 5), -1),
        }
        for (product, (shape, axis)), zero in itertools.product(forms.items(), (0, 3)):
            model = parse(
                f"""(uint8[4, 8] x) => (y) {{
                    xf = DequantizeLinear(x, sx, zx)
                    wf = DequantizeLinear<axis = {axis}>(w, sw, zw)
                    y = {product} }}""",
                w=RANDOM.integers(-128, 128, shape, np.int8),
                sw=np.float32([2**-7, 2**-8, 2**-6, 2**-5, 2**-7]),
                zw=np.int8([zero, 0, -zero, 0, zero]),
                sx=np.float32(2**-4),
                zx=np.uint8(100),
                bias=floats(5),
            )
            x = RANDOM.integers(0, 256, (4, 8), np.uint8)
            prepared = prepare(model)
            assert_as_reference(prepared, model, x=x)
            self.assertIn("sum(i32(x(", prepared.kernel.algorithm)

    def test_a_reshape_may_split_a_cropped_image(self):
        model = parse(
            "(float[1, 8, H, W] x) => (y) { c = Slice(x, b, e, a)  y = Reshape(c, s) }",
            b=np.int64([1, 1]),
            e=np.int64([-1, -1]),
            a=np.int64([2, 3]),
            s=np.int64([0, 2, -1]),
        )
        assert_as_reference(prepare(model), model, x=floats(1, 8, 20, 24))

    def test_an_einsum_takes_its_operands_in_pairs(self):
        model = parse(
            """(float[2, 3] a, float[3, 4] b, float[4, 5] c, float[3] d) => (y) {
                y = Einsum<equation = "ij,jk,kl,j->li">(a, b, c, d) }"""
        )
        prepared = prepare(model)
        inputs = {"a": floats(2, 3), "b": floats(3, 4), "c": floats(4, 5), "d": floats(3)}
        assert_as_reference(prepared, model, **inputs)
        self.assertEqual(max(line.count("*") for line in prepared.kernel.algorithm.splitlines()), 1)

    def test_a_models_own_functions(self):
        model = parse(
            """(float[3] x) => (y) { y = local.Twice(x) }
            <domain: "local", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }"""
        )
        assert_array_equal(prepare(model).run(np.float32([1, 2, 3])), [[2, 4, 6]])

    def test_an_index_out_of_range_fails_the_run(self):
        prepared = prepare(parse("(int64[2] ids) => (y) { y = Gather(w, ids) }", w=W))
        for wrong in 4, -5, 2**32:
            self.assertRaisesRegex(libsched.Error, "checked", prepared.run, np.int64([0, wrong]))
        assert_array_equal(prepared.run(np.int64([3, -4])), [W[[3, 0]]])


if __name__ == "__main__":
    unittest.main()
