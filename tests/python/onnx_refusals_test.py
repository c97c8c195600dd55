"""Models and inputs that are refused, with a reason and before anything is compiled."""

import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

import libsched
from libsched.onnx import ModelError, UnsupportedError, prepare
from onnx_support import RANDOM, floats, parse


def linear():
    return parse("(float[2, 4] x) => (float[2, 3] y) { y = MatMul(x, w) }", w=floats(4, 3))


class RefusalsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.onnx"

    def assert_refused(self, kind, words, source):
        with mock.patch("libsched.compile") as compile, self.assertRaises(kind) as caught:
            prepare(source)
        compile.assert_not_called()
        self.assertIn(words, str(caught.exception))

    def test_what_is_unsupported_is_named(self):
        for words, text in {
            "'Det' is not supported\nthe operator 'NonZero'": "{ d = Det(x)  y = NonZero(d) }",
            "the operator 'local.Mine'": "{ y = local.Mine(x) }",
            "the type STRING": "{ y = Cast<to = 8>(x) }",
            "'training_mode'": "{ y, m, v = BatchNormalization<training_mode = 1>(x, s, s, s, s) }",
            "the value 'mirror' of 'mode'": '{ y = Pad<mode = "mirror">(x, pads) }',
            "negative padding": "{ y = MaxPool<kernel_shape = [1], strides = [3], "
            'auto_pad = "SAME_UPPER">(row) }',
            "depends on data": "{ n = ArgMax<keepdims = 0>(big)  y = Expand(x, n) }",
        }.items():
            inputs = "(float[2, 2] x, float[99, 2] big, float[1, 1, 6] row)"
            model = parse(f"{inputs} => (y) {text}", s=floats(2), pads=[1] * 4)
            self.assert_refused(UnsupportedError, words, model)
        for words, type in ("COMPLEX64", "complex64[2]"), ("sequence", "seq(float[2])"):
            model = parse(f"({type} x) => (y) {{ y = Identity(x) }}")
            self.assert_refused(UnsupportedError, f"the input 'x': the type {words}", model)
        model = parse("(float[2] x) => (y) { y = Abs(x) }", opset=999)
        self.assert_refused(UnsupportedError, "opset 999", model)

    def test_invalid_models(self):
        for words, text in {
            "missing": "{ y = Add(x, missing) }",
            "MatMul 'y'": "{ y = MatMul(x, x) }",
            "Reshape 'y'": "{ y = Reshape(x, five) }",
            "Gather 'y': the index 5": "{ y = Gather(x, five) }",
            "colour": "{ y = Relu<colour = 1>(x) }",
        }.items():
            self.assert_refused(
                ModelError, words, parse(f"(float[2, 3] x) => (y) {text}", five=[5])
            )

    def test_damaged_files(self):
        self.assert_refused(ModelError, "No such file", self.path)
        self.assert_refused(ModelError, "Is a directory", self.folder)
        short = linear()
        short.graph.initializer[0].raw_data = bytes(8)
        for words, contents in {
            "not an ONNX model": b"",
            "is damaged, or is not": b"version https://git-lfs.github.com/spec/v1\n",
            "is damaged, or": linear().SerializeToString()[:-30],
            "the tensor 'w' is damaged": short.SerializeToString(),
        }.items():
            self.path.write_bytes(contents)
            self.assert_refused(ModelError, words, self.path)

    def test_any_changed_byte_is_taken_or_refused(self):
        model = parse(
            """(float[1, 2, 4, 4] x) => (y) {
                c = Conv<pads = [1, 1, 1, 1], strides = [2, 2], auto_pad = "NOTSET">(x, w)
                r = Reshape(c, shape)
                y = Softmax<axis = 0>(r)
            }""",
            w=floats(1, 2, 1, 1),
            shape=[3, -1],
        )
        whole, refusals = model.SerializeToString(), 0
        for place in range(len(whole)):
            for byte in 0, 255, whole[place] ^ 1, RANDOM.integers(256):
                self.path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
                try:
                    prepare(self.path)
                except ModelError:
                    refusals += 1
        self.assertGreater(refusals, len(whole))

    def test_external_data_must_be_whole_and_in_the_folder(self):
        inner, weights = self.folder / "inner", floats(4, 3).tobytes()
        inner.mkdir()
        (self.folder / "outside").write_bytes(weights)
        (inner / "inside").write_bytes(weights)
        (inner / "short").write_bytes(weights[:-4])
        (inner / "link").symlink_to("../outside")
        (inner / "up").symlink_to("..")

        def saved(location):
            model = linear()
            onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
            model.graph.initializer[0].ClearField("raw_data")
            (inner / "model.onnx").write_bytes(model.SerializeToString())
            return inner / "model.onnx"

        prepare(saved("inside"))
        for location in "../outside", str(self.folder / "outside"), "link", "up/outside", "absent":
            self.assert_refused(ModelError, "cannot read the data of", saved(location))
        self.assert_refused(ModelError, "the tensor 'w' is damaged", saved("short"))
        unloaded = onnx.load(saved("inside"), load_external_data=False)
        self.assert_refused(ModelError, "pass the file's path", unloaded)

    def test_inputs_that_do_not_fit(self):
        model = parse("(float[N, 2] a, float[N, 2] b) => (y) { y = Add(a, b) }")
        prepared, a = prepare(model), floats(3, 2)
        for words, inputs in {
            "but 1 were given": [a],
            "but ['a', 'c'] were given": {"a": a, "c": a},
            "'b' must hold float32, not float64": [a, np.zeros((3, 2))],
            "'b' must have the shape ['N', 2], which is [3, 2], not [4, 2]": [a, floats(4, 2)],
            "not [3]": [floats(3), a],
        }.items():
            with self.assertRaises(ModelError) as caught:
                prepared.run(inputs)
            self.assertIn(words, str(caught.exception))
        np.testing.assert_array_equal(prepared.run([a, a]), [2 * a])
        self.assertRaisesRegex(ModelError, "no dimension 'M'", prepare, model, sizes={"M": 1})
        self.assertRaisesRegex(libsched.Error, "'CUDA'", prepare, model, "CUDA")


if __name__ == "__main__":
    unittest.main()
