"""Counts the tokens of each image algorithm, here and in Halide's Python, for docs/halide.md.

usage: lengths.py SCHEDC

It first checks that the filters that no benchmark compares give the same picture in both.
"""

import ast
import inspect
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import halide as hl
import numpy as np

import halide_filters
from group_image import FILTERS
from harness import EXAMPLES, check_close
from native import Array
from photo import make_photo, planes

IMAGE = EXAMPLES / "image"
# With the Funcs that Halide is to store.
UNTIMED = {
    "nl_means": ["plane"],
    "warp": ["taps", "corner"],
    "camera": ["light", "green", "curve", "toned"],
}
FUNCTIONS = {name for name, _ in inspect.getmembers(halide_filters, inspect.isfunction)}
# These declare Halide's buffers, mostly for speed, and are left out of its count.
DECLARATIONS = {"start_filter", "finish_filter"}
TOKEN = re.compile(
    r"\d[\d.]*(?:e-?\d+)?|%[sd]|\w+|\.\.|//|\*\*|<<|>>|&&|\|\||\+\+|--|[-+*=!<>]=|\S"
)


def our_source(name: str) -> str:
    """Without comments, and without `require`, which the Halide versions lack."""
    if not (IMAGE / f"{name}.c").exists():
        return re.sub(r"#.*|^require .*", "", (IMAGE / f"{name}.algo").read_text(), flags=re.M)
    text = (
        (IMAGE / f"{name}.c").read_text().split("static SchStage")[0]
    )  # where its schedule starts
    text = re.sub(r'//.*|#include.*|.*(sch_require|"tones").*', "", text)
    return re.sub(r'(\\n)?"\s+"', " ", text)  # adjacent strings are one


def halide_source(name: str, seen: set[str]) -> str:
    """The function and those that it calls, without comments, types, `hl.` or `f.`."""
    seen.add(name)
    tree = ast.parse(inspect.getsource(getattr(halide_filters, name)))
    helpers = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.Name) and node.id in FUNCTIONS - seen - DECLARATIONS:
            helpers.append(halide_source(node.id, seen))
    return "\n".join([re.sub(r"\b(hl|f)\.", "", ast.unparse(tree)), *helpers])


def run_ours(schedc: str, name: str, src: Array) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pixels.npy")
        np.save(path, src)
        files = [IMAGE / f"{name}.algo", IMAGE / f"{name}.sched"]
        options = ["--in", f"src={path}", "--out", f"dst={path}"]
        subprocess.run([schedc, "run", *files, *options], check=True)
        result: Array = np.load(path)
        return result


def run_halide(name: str, src: Array) -> Array:
    f = getattr(halide_filters, name)()
    for func in UNTIMED[name]:
        f[func].compute_root()
    dst = np.empty((*src.shape[:2], 3), np.uint8)
    for buffer in (f.src, f.dst.output_buffer()):
        buffer.set_host_alignment(buffer.type().bytes())
    f.src.set(hl.Buffer(planes(src) if src.ndim == 3 else src))
    f.dst.realize(hl.Buffer(planes(dst)))
    return dst


def main(schedc: str) -> None:
    photo = make_photo(96, 128)
    for name in UNTIMED:
        src = run_ours(schedc, "mosaic", photo) if name == "camera" else photo
        ours = run_ours(schedc, name, src).astype(np.int16)
        check_close(name, ours, run_halide(name, src), 0 if name == "camera" else 1)

    print("| Filter | libsched | Halide |\n|---|---|---|")
    for name in [*FILTERS, *UNTIMED]:
        sources = (our_source(name), halide_source(name, set()))
        print(f"| `{name}` |", *(f"{len(TOKEN.findall(source))} |" for source in sources))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
