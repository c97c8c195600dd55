"""The command libsched-onnx, what it writes, and examples/classify."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import libsched
import libsched.onnx
from onnx_support import parse

SOURCE = Path(__file__).resolve().parents[2]
LINEAR = "(float[N, 2] x) => (float[N, 3] y) { p = MatMul(x, w)  y = Add(p, b) }"
WEIGHTS = {"w": np.float32([[1, 2, 3], [4, 5, 6]]), "b": np.float32([10, 20, 30])}
X, Y = np.float32([[1, 0], [1, 1]]), [[11, 22, 33], [15, 27, 39]]

PROGRAM = """
#include "net.h"
int main(int argc, char **argv) {
    float x[2][2] = {{1, 0}, {1, 1}}, y[2][3];
    void *weights;
    SchCall *call = sch_call_new(net_kernel());
    const char *error = net_load_weights(call, argv[argc - 1], &weights);
    if (error)
        return fputs(error, stderr), 1;
    sch_bind_dense(call, "x", x, SCH_F32, 2, 2);
    sch_bind_dense(call, "y", y, SCH_F32, 2, 3);
    return sch_run(call) != SCH_OK || printf("%g %g", y[0][0], y[1][2]) < 0;
}
"""
AWKWARD_NAMES = [
    *["input", "output", "sum", "max", "exp", "f32", "i0", "k0", "print", "random", "lerp", "_"],
    *["int", "NULL", "errno", "stdin", "call", "file", "self", "threads", "net", "SCH_OK"],
    *["a.b", "a/b", "a_b", "0", "名前", "x" * 300, "y\noutput z[1]", '"*/ #error %s{0}\\'],
]


def chain(names):
    """Each name is an input, and with a suffix a weight and an output. The last is the size."""
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [names[-1]]) for n in names]
    weights = [numpy_helper.from_array(np.float32([k, k]), f"{n}:") for k, n in enumerate(names)]
    nodes = [helper.make_node("Max", [n, f"{n}:"], [f"{n}?"], name=n) for n in names]
    outputs = [helper.make_tensor_value_info(f"{n}?", TensorProto.FLOAT, [2]) for n in names]
    return helper.make_model(helper.make_graph(nodes, names[-1], inputs, outputs, weights))


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        onnx.save(parse(LINEAR, **WEIGHTS), self.folder / "model.onnx")

    def run_program(self, *command, status=0):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def convert(self, *arguments, status=0):
        command = sys.executable, "-m", "libsched.onnx", "model.onnx"
        return self.run_program(*command, *arguments, status=status)

    def compile_c(self, *arguments):
        flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{libsched.PREFIX / 'include'}"]
        self.run_program(os.environ.get("CC", "cc"), *flags, *arguments)

    def test_an_algorithm_and_its_weights(self):
        self.convert("-o", "net")
        weights = dict(np.load(self.folder / "net.npz"))
        assert_array_equal(libsched.compile(self.folder / "net.algo", constants=weights)(x=X), Y)

    def test_an_object_needs_only_the_runtime(self):
        self.convert("--object", "--shape", "N=4", "-o", "net")
        (self.folder / "main.c").write_text(PROGRAM)
        runtime = libsched.PREFIX / "lib/libsched_runtime.a"
        self.compile_c("main.c", "net.o", runtime, "-lm", "-pthread", "-o", "main")
        self.assertEqual(self.run_program("./main", "net.weights"), "11 39")

        (self.folder / "short").write_bytes((self.folder / "net.weights").read_bytes()[:-1])
        self.convert("--object", "--set", "N=2", "-o", "other")
        for path, words in ("short", "incomplete"), ("other.weights", "another"), ("no", "No such"):
            self.assertIn(words, self.run_program("./main", path, status=1))

    def test_names_stay_text(self):
        model = chain(AWKWARD_NAMES)
        outputs = libsched.onnx.prepare(model).run({n: np.float32([-1, 99]) for n in AWKWARD_NAMES})
        for k, name in enumerate(AWKWARD_NAMES):
            assert_array_equal(outputs[f"{name}?"], [k, 99])

        onnx.save(model, self.folder / "model.onnx")
        size = f"{AWKWARD_NAMES[-1]}=2"
        self.convert("--shape", size, "-o", "net")
        kernel = libsched.compile(self.folder / "net.algo")
        self.assertEqual(sum(x.role == "output" for x in kernel.arguments), len(AWKWARD_NAMES))
        self.convert("--shape", size, "--object", "-o", "net")
        (self.folder / "main.c").write_text('#include <errno.h>\n#include "net.h"\n')
        self.compile_c("-fsyntax-only", "main.c")

    def test_a_refusal_changes_no_file(self):
        self.convert("-o", "net")
        (self.folder / "mine.algo").write_text("# mine")
        (self.folder / "wrong.sched").write_text("nothing.parallel(i0)")
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        for words, arguments in {
            "move it away": ["-o", "mine"],
            "no dimension 'M'": ["-o", "net", "--set", "M=1"],
            "no folder 'absent'": ["-o", "absent/net"],
            "wrong.sched:1": ["-o", "net", "--object", "--schedule", "wrong.sched"],
            "z80": ["-o", "net", "--object", "--target", "z80"],
        }.items():
            self.assertIn(words, self.convert(*arguments, status=1))
        self.assertIn("not only their folder", self.convert("-o", ".", status=2))
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_classify(self):
        """With a network whose first three classes are the mean of each colour."""
        network = parse(
            """(float[1, 3, 224, 224] image) => (float[1, 1000] logits) {
                means = ReduceMean<keepdims = 0>(image, axes)
                logits = MatMul(means, w)
            }""",
            axes=[2, 3],
            w=3 * np.eye(3, 1000, dtype=np.float32),
        )
        onnx.save(network, self.folder / "network.onnx")
        (self.folder / "labels").write_text("red\ngreen\nblue\n" + "other\n" * 997)
        build = Path(os.environ["PYTHONPATH"]).parent
        script = SOURCE / "examples/classify/build.sh"
        self.run_program("env", f"PYTHON={sys.executable}", script, build, self.folder)

        # Only the middle square is green.
        (self.folder / "flag.algo").write_text(
            "flag(y, x, c) = select(c == select(x >= 400 && x < 704, 1, 0), u8(255), u8(0))\n"
            "output flag[304, 1104, 3]"
        )
        self.run_program(build / "bin/schedc", "run", "flag.algo", "--out", "flag=flag.jpg")
        command = "./classify", "network.weights", "labels"
        share, label = self.run_program(*command, "flag.jpg").splitlines()[1].split()
        weight = np.exp(3 * (1 - 0.456) / 0.224)
        self.assertEqual(label, "green")
        self.assertAlmostEqual(float(share.rstrip("%")), 100 * weight / (weight + 997), delta=1)
        self.assertIn("flag.algo", self.run_program(*command, "flag.algo", status=1))
        self.assertNotRegex(self.run_program("ldd", "classify"), r"LLVM|libsched\.so")


if __name__ == "__main__":
    unittest.main()
