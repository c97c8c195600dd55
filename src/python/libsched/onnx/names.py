"""Turns a model's names, which may be any text, into distinct names of the language."""

import re

from .element_types import ONNX_CODES

LONGEST = 64

# The language's words and functions, which a Func of the same name would clash with or hide.
WORDS = """
    input state param let require output for in if else reversed argmin argmax inf nan true false
    size const def table recurrence extern old select clamp checked bitcast fma abs floor ceil round
    trunc sqrt rsqrt exp exp2 expm1 log log2 log1p pow erf sin cos tan asin acos atan atan2 sinh
    cosh tanh vec registers
"""
PATTERNS = [
    *WORDS.split(),
    f"(sat_)?({'|'.join(ONNX_CODES)})",
    "pad_(edge|mirror|mirror_interior|wrap|constant)",
    r"[dik]\d+",  # loop variables
    r"(.*_)?(sum|product|min|max)\d*",  # reductions, and the Funcs that are made for them
]
RESERVED = re.compile("|".join(PATTERNS))


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()

    def fresh(self, wish: str) -> str:
        """A name like `wish` that was not given before. The end of a long path says the most."""
        stem = re.sub("[^A-Za-z0-9]+", "_", wish)[-LONGEST:].strip("_")
        if not stem[:1].isalpha():
            stem = "t" + stem
        name, count = stem + "_" if RESERVED.fullmatch(stem) else stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name
