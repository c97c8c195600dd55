"""What the tests of libsched.onnx share."""

import numpy as np
import onnx.parser
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def parse(text, opset=21, **weights):
    """A model from ONNX's own text form, with the weights as its initializers."""
    imports = f'"" : {opset}, "local" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> model {text}")
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def assert_outputs(outputs, expected, tolerance=1e-5):
    for output, right in zip(outputs, expected, strict=True):
        assert_allclose(output, right, rtol=tolerance, atol=tolerance, strict=True)


def assert_as_reference(prepared, model, **inputs):
    assert_outputs(prepared.run(inputs), ReferenceEvaluator(model).run(None, inputs))
