"""usage: onnx_nodes_test.py [--all | PATTERN]

ONNX's own node tests, from the installed package. Each must pass at the standard's tolerance, or be
refused as unsupported. With no argument it runs a sample, which has every operator.
"""

import re
import sys
import warnings
from collections import Counter

import onnx
from numpy.testing import assert_raises
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import libsched.onnx
from libsched.onnx.operators import OPERATORS

FEWEST_PASSES, FEWEST_IN_SAMPLE = 900, 200
STRIDE = 16
# These expect the precision of opset 29's LogSoftmax from a graph that spells out an older one, and
# rounds 1 + x to 1. ONNX's reference implementation fails them, so they are held to its results.
INCONSISTENT = re.compile(r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?")


def as_arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def sample(cases):
    """The first case that has each operator alone, and one in STRIDE of them all."""
    firsts = {}
    for case in cases:
        operators = [node.op_type for node in case.model.graph.node]
        if len(operators) == 1 and operators[0] in OPERATORS:
            firsts.setdefault(operators[0], case)
    return {case.name: case for case in [*firsts.values(), *cases[::STRIDE]]}.values()


def check(case, expected, outputs):
    Runner.assert_similar_outputs(as_arrays(expected), outputs, case.rtol, case.atol)


def outcome(case):
    is_inconsistent = INCONSISTENT.fullmatch(case.name)
    try:
        model = libsched.onnx.prepare(case.model)
        for inputs, expected in case.data_sets:
            if is_inconsistent:
                reference = ReferenceEvaluator(case.model).run(None, {"x": inputs[0]})
                assert_raises(AssertionError, check, case, expected, reference)
                expected = reference
            check(case, expected, model.run(as_arrays(inputs)))
    except libsched.onnx.UnsupportedError as error:
        return "refused", error
    except AssertionError as error:
        return "wrong", error
    except libsched.Error as error:
        return "failed", error
    return ("inconsistent", "as ONNX's reference") if is_inconsistent else ("passed", "")


def main(choice=None):
    with warnings.catch_warnings(action="ignore"):  # Making the cases overflows on purpose.
        cases = load_model_tests(kind="node")
    if choice is None:
        cases, fewest = sample(cases), FEWEST_IN_SAMPLE
    elif choice == "--all":
        fewest = FEWEST_PASSES
    else:
        cases, fewest = [case for case in cases if re.search(choice, case.name)], 1
    counts = Counter(passed=0, refused=0, inconsistent=0, wrong=0, failed=0)
    for case in cases:
        result, reason = outcome(case)
        counts[result] += 1
        if result != "passed":
            print(f"{result} {case.name}: {reason}", flush=True)
    print(f"onnx {onnx.__version__}:", ", ".join(f"{n} {result}" for result, n in counts.items()))
    return counts["passed"] < fewest or counts["wrong"] > 0 or counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
