"""Showing, profiling, tuning and exporting."""

import ctypes
import html
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_array_equal

import libsched

# With a width of 1, this does over a hundred times the work.
WIDE = (
    "input a: i32[N]\ng(x) = a(x) / (a(x) + 1) + a(x)\nf(x) = g(x) + g(x + 256)\noutput f[N - 256]"
)
WIDTHS = "knob width in {1, 512} # mine\nf.split(x, x, xi, width)\ng.compute_at(f, x)\n"
A = np.arange(1234, dtype=np.int32)
F = A[:-256] + A[256:]

PROGRAM = """
#include "wide.h"
#include <stdio.h>
int main(void) {
    int32_t a[257] = {[0] = 3, [256] = 4}, f[1];
    SchCall *call = sch_call_new(wide_kernel());
    sch_bind_dense(call, "a", a, SCH_I32, 257);
    sch_bind_dense(call, "f", f, SCH_I32, 1);
    return sch_run(call) != SCH_OK || printf("%d", f[0]) < 0;
}
"""


class ToolsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_show(self):
        kernel = libsched.compile(WIDE, WIDTHS, settings={"width": 512})
        self.assertRegex(kernel.show(), r"for xi .*512")
        self.assertIn("define ", kernel.show("llvm"))
        self.assertNotEqual(kernel.show(after="tree"), kernel.show("ir"))
        self.assertRaisesRegex(libsched.Error, "one of: loops", kernel.show, "pretty")
        self.assertRaisesRegex(libsched.Error, "bounds", kernel.show, after="lunch")

    def test_a_notebook_gets_the_page_in_a_frame(self):
        kernel = libsched.compile(WIDE)
        kernel(a=A)
        self.assertRegex(kernel.html(), "1,?234")
        source = kernel._repr_html_().split('srcdoc="')[1].split('"')[0]
        self.assertEqual(html.unescape(source), kernel.html())

    def test_profile(self):
        profile = libsched.compile(WIDE, WIDTHS).profile({"a": A}, seconds=0.05)
        self.assertEqual([func.name for func in profile.funcs], ["g", "f"])
        self.assertEqual(profile.funcs[0].peak_bytes, 257 * 4)
        self.assertGreater(profile.runs * profile.seconds, 0)
        self.assertRegex(str(profile), r"(?m)^ *g ")
        shown = []
        profile._repr_pretty_(SimpleNamespace(text=shown.append), False)
        self.assertEqual(shown, [str(profile)])

    def test_tuning_searches_the_knobs_and_keeps_a_log(self):
        events, f, log = [], np.zeros_like(F), self.folder / "trials.jsonl"
        kernel = libsched.compile(WIDE, WIDTHS, threads=1)
        tuned = kernel.tune({"a": A, "f": f}, trials=4, log=log, progress=events.append)
        self.assertEqual((kernel.knobs["width"], tuned.knobs["width"]), ((1, 512), (512, 1)))
        self.assertEqual(events[-1].event, "finished")
        self.assertIn("width", log.read_text())
        self.assertFalse(f.any())
        assert_array_equal(tuned(a=A), F)

    def test_tuning_takes_the_c_functions(self):
        text = "extern cbrt(f64): f64\ninput a: f64[N]\nf(x) = cbrt(a(x))\noutput f[N]"
        kernel = libsched.compile(text, functions={"cbrt": ctypes.CDLL("libm.so.6").cbrt})
        eights = np.full(64, 8.0)
        assert_array_equal(kernel.tune({"a": eights}, trials=1)(a=eights), eights / 4)

    def test_progress_may_end_a_search(self):
        kernel = libsched.compile(WIDE.replace("input", "const input"), constants={"a": A})
        tuned = kernel.tune({}, seconds=1000, progress=lambda step: step.event != "started")
        assert_array_equal(tuned(), F)
        self.assertRaises(ZeroDivisionError, kernel.tune, {}, progress=lambda _: 1 / 0)
        self.assertRaisesRegex(libsched.Error, "the arguments of at least one call", kernel.tune)

    def test_an_exported_object_links_with_what_the_package_has(self):
        libsched.compile(WIDE, estimates={"N": 5000}).export(self.folder / "wide", "wide")
        (self.folder / "main.c").write_text(PROGRAM)
        runtime = [f"-I{libsched.PREFIX}/include", f"{libsched.PREFIX}/lib/libsched_runtime.a"]
        command = [os.environ.get("CC", "cc"), "main.c", "wide.o", *runtime, "-lm", "-pthread"]
        subprocess.run(command, cwd=self.folder, check=True)
        self.assertEqual(subprocess.check_output([self.folder / "a.out"]), b"7")

    def test_schedc_is_of_the_same_version(self):
        version = subprocess.check_output([libsched.SCHEDC, "--version"], text=True)
        self.assertIn(libsched.__version__, version)


if __name__ == "__main__":
    unittest.main()
