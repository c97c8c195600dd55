"""Sharpens one colour of part of a picture, in NumPy's own memory, and checks the result.

It needs the package: see docs/python.md.
"""

import sys

import numpy as np

import libsched

ALGORITHM = """
input src: f32[H + 2, W + 2]
param amount: f32
around(y, x) = src(y, x + 1) + src(y + 2, x + 1) + src(y + 1, x) + src(y + 1, x + 2)
dst(y, x) = src(y + 1, x + 1) + amount * (src(y + 1, x + 1) - around(y, x) / 4)
output dst[H, W]
"""
SCHEDULE = "dst.parallel(y, 16).vectorize(x, vec)"


def main() -> int:
    sharpen = libsched.compile(ALGORITHM, SCHEDULE)

    picture = np.random.default_rng(1).random((3, 480, 640), dtype=np.float32)
    result = picture.copy()
    # Both are views, whose strides say where the rows are.
    src, dst = picture[1, 99:301, 199:501], result[1, 100:300, 200:500]
    sharpen(src=src, dst=dst, amount=1.5)

    expected = picture.copy()
    around = src[:-2, 1:-1] + src[2:, 1:-1] + src[1:-1, :-2] + src[1:-1, 2:]
    expected[1, 100:300, 200:500] += 1.5 * (src[1:-1, 1:-1] - around / 4)
    error = float(np.abs(result - expected).max())
    print(
        f"sharpened {dst.shape[0]} x {dst.shape[1]} pixels; they differ from NumPy's by {error:.1e}"
    )
    return 0 if error < 1e-5 else 1


if __name__ == "__main__":
    sys.exit(main())
