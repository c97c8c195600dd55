"""The Python in the README, in the guides and in examples/numpy.

A page's blocks run in order, as one program. Each must print whatever a comment after a `print`
says. One that imports a package which is not installed is left out.
"""

import contextlib
import importlib.util
import io
import re
import runpy
import tempfile
import unittest
from pathlib import Path

import libsched  # noqa: F401 (without it, or without NumPy, the test must not pass)

SOURCE = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROMISED_OUTPUT = re.compile(r"^print\(.*\) +# (.*)", re.MULTILINE)
OPTIONAL_IMPORT = re.compile(r"^import (optuna|torch)$", re.MULTILINE)


class ManualTest(unittest.TestCase):
    def check_page(self, name, most_blocks=None):
        page, names = (SOURCE / name).read_text(encoding="utf-8"), {}
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        blocks = list(BLOCK.finditer(page))[:most_blocks]
        self.assertTrue(blocks)
        for block in blocks:
            if not all(map(importlib.util.find_spec, OPTIONAL_IMPORT.findall(block[1]))):
                continue
            at_its_line = "\n" * page.count("\n", 0, block.start(1)) + block[1]
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(at_its_line, SOURCE / name, "exec"), names)
            for promised in PROMISED_OUTPUT.findall(block[1]):
                self.assertIn(promised, output.getvalue())

    def test_readme(self):
        self.check_page("README.md", most_blocks=1)

    def test_guide(self):
        self.check_page("docs/python.md")

    def test_onnx_guide(self):
        self.check_page("docs/onnx.md")

    def test_example(self):
        self.assertEqual(runpy.run_path(SOURCE / "examples/numpy/sharpen.py")["main"](), 0)


if __name__ == "__main__":
    unittest.main()
