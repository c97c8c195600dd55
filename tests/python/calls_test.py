"""Compiling, calling, and the parts of the language that a call has to serve."""

import ctypes
import gc
import pickle
import tempfile
import unittest
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import libsched
from libsched import _native

DOUBLE = "input a: f32[N]\nb(x) = 2 * a(x)\noutput b[N]"


def floats(*values):
    return np.array(values, np.float32)


class CompilingTest(unittest.TestCase):
    def refusal(self, *texts, **options):
        with self.assertRaises(libsched.Error) as caught:
            libsched.compile(*texts, **options)
        return caught.exception

    def test_an_error_has_its_caret_and_its_place(self):
        error = self.refusal("input a: f32[N]\nb(x) = 2 * c(x)\noutput b[N]", name="mine")
        self.assertRegex(str(error), r"^mine:2:12: .*'c'.*\n( *)b\(x\) = 2 \* c\(x\)\n\1 {11}\^")
        for each in error, pickle.loads(pickle.dumps(error)):
            parts = each.kind, each.file, each.line, each.column, str(each)
            self.assertEqual(parts, ("algorithm", "mine", 2, 12, str(error)))
        error = self.refusal(DOUBLE, "\nb.vectorize(y, 4)")
        self.assertEqual((error.kind, error.file, error.line), ("schedule", "schedule", 2))

    def test_wrong_options_are_refused_at_once(self):
        for schedule in None, "":
            for options, cause in [
                ({"target": "z80"}, "z80"),
                ({"math": "loose"}, "loose"),
                ({"threads": 0}, "threads is 0"),
                ({"settings": {"Q": 1}}, "'Q'"),
                ({"constants": {"a": floats(1)}}, "`constants` cannot name 'a'"),
                ({"functions": {"f": None}}, "`functions` cannot name 'f'"),
            ]:
                error = self.refusal(DOUBLE, schedule, **options)
                self.assertIn(cause, str(error))
                self.assertEqual(error.kind, "options")

    def test_a_path_is_a_file_and_a_string_is_text(self):
        with tempfile.TemporaryDirectory() as folder:
            algorithm, schedule = Path(folder, "é.algo"), Path(folder, "é.sched")
            algorithm.write_text(DOUBLE, encoding="utf-8-sig", newline="\r\n")
            schedule.write_text("b.unroll(x, 2)")
            assert_array_equal(libsched.compile(algorithm, schedule)(a=floats(1, 2, 3)), [2, 4, 6])
            self.assertIn("pathlib.Path", str(self.refusal(str(algorithm))))
            schedule.write_text("b.unroll(z, 2)")
            self.assertEqual(self.refusal(algorithm, schedule).file, str(schedule))
            self.assertEqual(self.refusal(Path(folder, "none.algo")).kind, "file")

    def test_a_schedule_is_chosen_again_only_when_sizes_differ_greatly(self):
        kernel, schedules = libsched.compile(DOUBLE, threads=4), {}
        with mock.patch.object(_native, "compile", wraps=_native.compile) as compiles:
            for size, expected_compiles in (100, 1), (30, 1), (399, 1), (1 << 22, 2), (101, 2):
                a = np.arange(size, dtype=np.float32)
                assert_array_equal(kernel(a=a), 2 * a)
                self.assertEqual(compiles.call_count, expected_compiles)
                schedules[size] = kernel.schedule
        self.assertIn("parallel", schedules[1 << 22])
        self.assertNotIn("parallel", schedules[101])

    def test_auto_completes_a_schedule(self):
        text = "input a: f32[N]\nb(x) = a(x) + 1\nc(x) = a(x) * 2\noutput b[N]\noutput c[N]"
        schedule = libsched.compile(text, "b.unroll(x, 2)", auto=True).schedule
        self.assertIn("b.unroll(x, 2)", schedule)
        self.assertRegex(schedule, r"c\..*vectorize")

    def test_what_a_kernel_tells(self):
        kernel = libsched.compile(DOUBLE, "knob w in {8, 4}\nb.vectorize(x, w)")
        self.assertEqual(kernel.knobs, {"w": (8, 4)})
        self.assertEqual(kernel.algorithm, DOUBLE + "\n")
        expected = [("a", "input", "f32", 1, False), ("b", "output", "f32", 1, False)]
        self.assertEqual(list(kernel.arguments), expected)


class CallingTest(unittest.TestCase):
    def test_a_call_never_inherits_an_argument(self):
        text = "input a: f32[N]\nparam g: f32\nparam h: f32\nb(x) = g * a(x) + h\noutput b[N]"
        kernel = libsched.compile(text, settings={"h": 100})
        assert_array_equal(kernel(a=floats(1), g=2, h=1), [3])
        assert_array_equal(kernel(a=floats(1), g=2), [102])
        with self.assertRaisesRegex(libsched.Error, "^the call has no value for 'a', 'g'$"):
            kernel()

    def test_wrong_names(self):
        kernel = libsched.compile(DOUBLE)
        with self.assertRaisesRegex(libsched.Error, "no argument named 'z'\n.*are: a, b$"):
            kernel(a=floats(1), z=1)
        with self.assertRaisesRegex(libsched.Error, r"by name, as in kernel\(a=..., b=...\)"):
            kernel(floats(1))

    def test_each_call_gets_outputs_of_its_own(self):
        kernel = libsched.compile(DOUBLE)
        first, second = kernel(a=floats(1)), kernel(a=floats(2))
        self.assertEqual((first[0], second[0]), (2, 4))

    def test_a_parameter_may_give_a_shape(self):
        kernel = libsched.compile("param n: i64\nf(x) = i32(x)\noutput f[n]", settings={"n": 2})
        for given, size in ({}, 2), ({"n": 5}, 5), ({"n": 0}, 0), ({}, 2):
            assert_array_equal(kernel(**given), np.arange(size))

    def test_a_size_that_no_input_gives(self):
        text = "f(x) = i32(x)\noutput f[N]"
        with self.assertRaisesRegex(libsched.Error, "depends on 'N'.*\n.*an array for 'f'"):
            libsched.compile(text)()
        assert_array_equal(libsched.compile(text)(f=np.empty(2, np.int32)), [0, 1])
        assert_array_equal(libsched.compile(text, settings={"N": 3})(), [0, 1, 2])

    def test_wrong_shapes_are_refused_before_any_compile(self):
        kernel = libsched.compile(
            "input a: f32[N]\ninput b: f32[N]\nc(x) = a(x) + b(x)\noutput c[N]"
        )
        with mock.patch.object(_native, "compile") as compiles:
            self.assertRaisesRegex(libsched.Error, "'b'", kernel, a=floats(1), b=floats(1, 2))
        compiles.assert_not_called()

    def test_a_failed_run_leaves_the_kernel_usable(self):
        text = "input a: i32[N]\nb(x) = a(checked(a(x), 0, N - 1))\noutput b[N]"
        kernel = libsched.compile(text)
        self.assertRaisesRegex(libsched.Error, "checked", kernel, a=np.array([0, 7], np.int32))
        assert_array_equal(kernel(a=np.array([1, 0], np.int32)), [0, 1])

    def test_several_outputs_and_tuples(self):
        text = "input a: f32[N]\nf(x) = {-a(x), i32(x)}\ng(x) = a(x)\noutput g[N]\noutput f[N]"
        kernel, a = libsched.compile(text), floats(5, 6)
        self.assertEqual([list(each) for each in kernel(a=a)], [[5, 6], [-5, -6], [0, 1]])
        f = np.empty(2, np.float32), np.empty(2, np.int32)
        self.assertIs(kernel(a=a, f=f)[2], f[1])
        self.assertIs(kernel(a=a, **{"f.0": f[0]})[1], f[0])
        self.assertRaisesRegex(libsched.Error, "a tuple of 2 arrays", kernel, a=a, f=f[0])

    def test_state_changes_in_place(self):
        text = "state total: f32[N]\ninput a: f32[N]\ntotal(r) += a(r) for r in 0..N"
        kernel, total = libsched.compile(text), floats(10, 20)
        for _ in range(3):
            self.assertIsNone(kernel(total=total, a=floats(1, 2)))
        assert_array_equal(total, [13, 26])
        self.assertRaisesRegex(libsched.Error, "no value for 'total'", kernel, a=floats(1, 2))

    def test_many_shapes(self):
        kernel = libsched.compile(DOUBLE, "")
        for size in [*range(1100), 3]:
            self.assertEqual(kernel(a=np.ones(size, np.float32)).sum(), 2 * size)


class Dim(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("min", "extent", "stride")]


class Buffer(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("data", ctypes.POINTER(ctypes.c_float)),
        ("type", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("first", Dim),
    )


class ExternCall(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("user", ctypes.POINTER(ctypes.c_float)),
        ("output", ctypes.POINTER(Buffer)),
        ("input", ctypes.POINTER(Buffer)),
    )


class CallbacksTest(unittest.TestCase):
    CUBE_ROOT = "extern root(f64): f64\ninput a: f64[N]\nb(x) = root(a(x))\noutput b[N]"
    PRINTING = "input a: f32[N]\nb(x) = print(a(x) * 2) + 1\noutput b[N]"

    def test_a_c_function(self):
        functions = {"root": ctypes.CDLL("libm.so.6").cbrt}
        kernel = libsched.compile(self.CUBE_ROOT, functions=functions)
        assert_allclose(kernel(a=np.array([8.0, -27])), [2, -3])
        with self.assertRaisesRegex(libsched.Error, "'root', which was not given"):
            libsched.compile(self.CUBE_ROOT)(a=np.ones(1))
        with self.assertRaisesRegex(libsched.Error, "must be a C function from ctypes"):
            libsched.compile(self.CUBE_ROOT, functions={"root": abs})

    def test_a_stage_gets_its_user_pointer(self):
        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ExternCall))
        def flip(call):
            source, result, scale = call[0].input[0], call[0].output[0], call[0].user[0]
            for x in range(result.first.extent):
                result.data[x] = scale * source.data[source.first.extent - 1 - x]
            return 0

        text = "input a: f32[N]\nextern b(x in 0..N): f32 = flip(a(0..N))\noutput b[N]"
        scale = ctypes.pointer(ctypes.c_float(10))
        kernel = libsched.compile(text, functions={"flip": (flip, scale)})
        assert_array_equal(kernel(a=floats(1, 2, 3)), [30, 20, 10])

    def test_print_and_trace_report_events(self):
        events = []
        libsched.compile(self.PRINTING, "b.trace()", trace=events.append)(a=floats(4))
        self.assertEqual(events[0], ("print", "b", (0,), 8, "a(x) * 2", 0, 0))
        self.assertEqual(events[1:], [("store", "b", (0,), 9, "", 0, 0)])

    def test_a_tracer_may_raise_on_any_thread(self):
        kernel = libsched.compile(
            self.PRINTING, "b.parallel(x)", threads=4, trace=lambda event: 1 / event.value
        )
        self.assertRaises(ZeroDivisionError, kernel, a=np.zeros(100, np.float32))
        assert_array_equal(kernel(a=floats(1, 2)), [3, 5])

    def test_a_kernel_whose_tracer_refers_to_it_is_collected(self):
        class Owner:
            def record(self, event):
                self.event = event

        owner = Owner()
        owner.kernel = libsched.compile(self.PRINTING, trace=owner.record)
        owner.kernel(a=floats(1))
        self.assertEqual(owner.event.value, 2)
        reference = weakref.ref(owner)
        del owner
        gc.collect()
        self.assertIsNone(reference())


if __name__ == "__main__":
    unittest.main()
