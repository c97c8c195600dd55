"""Everyday jobs on 8-bit images: the inputs of each pipeline in opencv/, and OpenCV's calls for it.

OpenCV writes into arrays that are made beforehand, as we do.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from memory import copy_array, new_array
from native import Array
from photo import make_photo

HEIGHT, WIDTH = 1080, 1920
EDGE = cv2.BORDER_REPLICATE


@dataclass(frozen=True)
class Job:
    inputs: dict[str, Array]
    output: Array
    peer: Callable[[Array], object]  # fills the output
    tolerance: int = 0  # in levels, where the two round differently
    margin: int = 0  # rows and columns of zeros that OpenCV's output has before ours begins


def like(image: Array, kind: type = np.uint8) -> Array:
    return new_array(image.shape, kind)


def colour_jobs(rgb: Array, gray: Array) -> dict[str, Job]:
    halved = cv2.cvtColor(rgb[::2, ::2], cv2.COLOR_RGB2YCrCb)
    chroma = copy_array(halved[..., 2:0:-1])
    levels, field = tone_curve(), copy_array(gray[::-1] // 2 + 128)
    return {
        "gray": Job(
            {"src": rgb}, like(gray), lambda dst: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY, dst)
        ),
        "ycrcb": Job(
            {"src": rgb}, like(rgb), lambda dst: cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb, dst)
        ),
        "nv12": Job(
            {"luma": gray, "chroma": chroma},
            like(rgb),
            lambda dst: cv2.cvtColorTwoPlane(gray, chroma, cv2.COLOR_YUV2RGB_NV12, dst),
        ),
        "lookup": Job(
            {"src": rgb, "levels": levels}, like(rgb), lambda dst: cv2.LUT(rgb, levels, dst)
        ),
        "divide": Job(
            {"src": gray, "field": field},
            like(gray),
            lambda dst: cv2.divide(gray, field, dst, 255),
            1,
        ),
    }


def filter_jobs(rgb: Array, gray: Array) -> dict[str, Job]:
    square = np.ones((5, 5), np.uint8)
    return {
        "gaussian": Job({"src": rgb}, like(rgb), lambda dst: cv2.GaussianBlur(rgb, (5, 5), 0, dst)),
        "box": Job({"src": gray}, like(gray), lambda dst: cv2.blur(gray, (5, 5), dst), 1),
        "median": Job({"src": gray}, like(gray), lambda dst: cv2.medianBlur(gray, 3, dst)),
        "sobel": Job(
            {"src": gray}, like(gray, np.int16), lambda dst: cv2.Sobel(gray, cv2.CV_16S, 1, 0, dst)
        ),
        "erode": Job({"src": gray}, like(gray), lambda dst: cv2.erode(gray, square, dst)),
        "integral": Job(
            {"src": gray},
            new_array((HEIGHT + 1, WIDTH + 1), np.int32),
            lambda dst: cv2.integral(gray, dst),
            margin=1,
        ),
    }


def geometry_jobs(rgb: Array, gray: Array) -> dict[str, Job]:
    """Each side rounds its places to a grid of its own, which moves a level at sharp edges."""
    turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 10, 0.9).astype(np.float32)
    inverse = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    places = np.indices(gray.shape, np.float32)
    y, x = places[0], places[1]
    lens = 1 - 1e-7 * ((y - HEIGHT / 2) ** 2 + (x - WIDTH / 2) ** 2)
    row = copy_array(HEIGHT / 2 + (y - HEIGHT / 2) * lens)
    column = copy_array(WIDTH / 2 + (x - WIDTH / 2) * lens)
    return {
        "resize": Job(
            {"src": rgb},
            new_array((768, 1366, 3), np.uint8),
            lambda dst: cv2.resize(rgb, (1366, 768), dst),
            2,
        ),
        "warp": Job(
            {"src": rgb, "matrix": turn},
            like(rgb),
            lambda dst: cv2.warpAffine(rgb, turn, (WIDTH, HEIGHT), dst, inverse, EDGE),
            5,
        ),
        "remap": Job(
            {"src": gray, "column": column, "row": row},
            like(gray),
            lambda dst: cv2.remap(gray, column, row, cv2.INTER_LINEAR, dst, EDGE),
            5,
        ),
    }


def tone_curve() -> Array:
    return copy_array(np.rint(255 * np.linspace(0, 1, 256) ** 0.8).astype(np.uint8))


def chain_jobs(rgb: Array, gray: Array) -> dict[str, Job]:
    first, second, blurred, levels = like(gray), like(gray), like(rgb), tone_curve()
    across, down = like(gray, np.int16), like(gray, np.int16)

    def edges(dst: Array) -> None:
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY, first)
        cv2.GaussianBlur(first, (3, 3), 0, second, borderType=EDGE)
        cv2.spatialGradient(second, across, down, borderType=EDGE)
        cv2.add(cv2.convertScaleAbs(across, first), cv2.convertScaleAbs(down, second), first)
        cv2.threshold(first, 60, 255, cv2.THRESH_BINARY, dst)

    def sharpen(dst: Array) -> None:
        cv2.GaussianBlur(rgb, (5, 5), 0, blurred)
        cv2.LUT(cv2.addWeighted(rgb, 2, blurred, -1, 0, blurred), levels, dst)

    return {
        "edges": Job({"src": rgb}, like(gray), edges),
        "sharpen": Job({"src": rgb, "levels": levels}, like(rgb), sharpen),
    }


def make_jobs() -> dict[str, Job]:
    rgb = make_photo(HEIGHT, WIDTH)
    gray = copy_array(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    families = (colour_jobs, filter_jobs, geometry_jobs, chain_jobs)
    return {name: job for family in families for name, job in family(rgb, gray).items()}
