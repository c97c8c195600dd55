"""Schedules for planar images, in the manner of the apps that come with Halide.

Those keep each colour in a plane of its own, vectorize along x, and mostly slide down parallel
strips of rows. Each function here schedules the algorithm of halide_filters that it is listed for.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import halide as hl

from halide_algorithm import VEC, Algorithm, c, k, v, x, y, z
from halide_filters import LEVELS
from halide_schedules import make_grid, prefetch_rows, strip, xi, yi

pair, parity = hl.vars("pair parity")
BYTES = 4 * VEC  # in a vector
SHORTS = 2 * VEC


def with_planes(algorithm: Callable[[], Algorithm]) -> Algorithm:
    """Replaces the promise that colours are interleaved by one that rows are dense."""
    f = algorithm()
    for image in (f.src, f.dst.output_buffer()):
        if image.dimensions() == 3:
            image.dim(0).set_stride(1)
            image.dim(2).set_stride(hl.Expr())
    return f


def slide(f: Algorithm, *funcs: Any, lanes: int = VEC) -> None:
    for func in funcs:
        func.store_at(f.dst, y).compute_at(f.dst, yi).vectorize(x, lanes)


def strips(f: Algorithm, rows: int, lanes: int = BYTES) -> None:
    f.dst.split(y, y, yi, rows).split(x, x, xi, lanes).reorder(xi, c, x, yi, y)
    f.dst.vectorize(xi).unroll(c).parallel(y)


def blur(f: Algorithm, lanes: int) -> None:
    f.weight.compute_root()
    f.dst.split(y, y, yi, 128).reorder(x, yi, c, y).vectorize(x, lanes).parallel(y)
    f.plane.store_at(f.dst, c).compute_at(f.dst, yi).vectorize(x, lanes)
    f.down.compute_at(f.dst, yi).vectorize(x, lanes)
    f.down.update(0).split(x, x, xi, lanes).reorder(xi, f.i, x).vectorize(xi).unroll(f.i)
    f.across.compute_at(f.dst, x).vectorize(x)
    f.across.update(0).reorder(x, f.i).vectorize(x).unroll(f.i)


def blur_in_bands(f: Algorithm, rows: int) -> None:
    """The sum down the columns takes several rows at once, which share their loads."""
    f.weight.compute_root()
    f.dst.tile(x, y, xi, yi, 2 * BYTES, rows).reorder(xi, x, yi, y, c).vectorize(xi)
    f.dst.split(y, strip, y, 32).parallel(strip)
    f.plane.store_at(f.dst, strip).compute_at(f.dst, y).align_storage(x, VEC).vectorize(x, BYTES)
    band = f.down.in_()
    band.compute_at(f.dst, y).align_storage(x, VEC).split(x, x, xi, SHORTS).reorder(xi, y, x)
    band.vectorize(xi).unroll(y)
    f.down.compute_at(band, x).vectorize(x).unroll(y)
    f.down.update(0).reorder(x, y, f.i).vectorize(x).unroll(y).unroll(f.i)
    f.across.compute_at(f.dst, x).vectorize(x)
    f.across.update(0).reorder(x, f.i).vectorize(x).unroll(f.i)


def unsharp(f: Algorithm, lanes: int, prefetches: bool = False) -> None:
    strips(f, 32, lanes)
    slide(f, f.luma, f.down)
    if prefetches:
        prefetch_rows(f, 3, lanes)


def harris(f: Algorithm, rows: int) -> None:
    strips(f, rows)
    slide(f, f.luma, f.gx, f.gy, f.response)
    slide(f, f.corner, lanes=BYTES)
    f.gx.compute_with(f.gy, x)


def bilateral_grid(f: Algorithm) -> None:
    f.luma.compute_root().vectorize(x, BYTES).parallel(y, 16)
    f.grid.compute_at(f.blur_z, y).reorder_storage(x, z, c, y).reorder(x, z, c).vectorize(x, VEC)
    f.grid.update(0).reorder(c, f.i, f.j, x, y).unroll(c)
    for func in (f.blur_z, f.blur_x, f.blur_y):
        func.compute_root().reorder_storage(x, y, z, c).reorder(c, x, z, y)
        func.vectorize(x, VEC).unroll(c).parallel(y)
    strips(f, 16, VEC)


def bilateral_grid_by_rows(f: Algorithm) -> None:
    """Cells are vectors of four channels, and the output is transposed from them."""
    make_grid(f, VEC)
    strips(f, 16, VEC)
    f.slice.compute_at(f.dst, x).vectorize(c, 4)


def local_laplacian(f: Algorithm) -> None:
    f.curve.compute_root()
    f.luma.compute_root().parallel(y, 32).vectorize(x, BYTES)
    strips(f, 64, VEC)
    for level in range(1, LEVELS):
        image, remapped, result = (f[f"{stem}{level}"] for stem in ("image", "remapped", "result"))
        image.compute_root().parallel(y, 32).vectorize(x, VEC)
        remapped.compute_root().reorder_storage(x, k, y).reorder(x, k, y)
        remapped.parallel(y, 8).vectorize(x, VEC)
        f[f"remapped_rows{level}"].compute_at(remapped, k).vectorize(x, VEC)
        slide(f, result)
    f.result0.compute_at(f.dst, yi).vectorize(x, VEC)


def iir_blur(f: Algorithm) -> None:
    """Each pass scans a strip of one plane, with the vectors across it, and transposes it."""
    turned, back = f.columns.in_(), f.rows.in_()
    turned.compute_root().reorder_storage(y, x, c).tile(x, y, xi, yi, BYTES, VEC)
    turned.reorder(yi, xi, y, x, c).vectorize(yi).parallel(x)
    f.columns.compute_at(turned, x).vectorize(x)
    block = f.columns.in_(turned)
    block.compute_at(turned, y).reorder_storage(y, x, c).split(x, x, xi, VEC)
    block.reorder(xi, y, x).vectorize(xi).unroll(y)

    f.dst.tile(x, y, xi, yi, VEC, BYTES).reorder(xi, yi, x, y, c).vectorize(xi).parallel(y)
    f.rows.compute_at(f.dst, y).reorder_storage(y, x, c).reorder(y, x, c).vectorize(y)
    back.compute_at(f.dst, x).split(y, y, yi, VEC).reorder(yi, x, y).vectorize(yi).unroll(x)
    for scan in (0, 1):
        f.columns.update(scan).reorder(x, f.r_columns).vectorize(x)
        f.rows.update(scan).reorder(y, f.r_rows).vectorize(y)


def nl_means(f: Algorithm, columns: int, rows: int) -> None:
    """The search runs outside a tile's pixels."""
    f.dst.tile(x, y, xi, yi, columns, rows).reorder(c, xi, yi, x, y)
    f.dst.vectorize(xi, VEC).unroll(c).parallel(y)
    f.plane.compute_at(f.dst, x).reorder(c, x, y).vectorize(x, VEC).unroll(c)
    f.total.compute_at(f.dst, x).reorder(c, x, y).bound(c, 0, 4).unroll(c).vectorize(x, VEC)
    f.total.update(0).reorder(c, x, y, f.i, f.j).unroll(c).vectorize(x, VEC)
    f.gap.compute_at(f.total, f.i).vectorize(x, VEC)
    f.down.compute_at(f.total, y).vectorize(x, VEC)


def by_parity(func: Any, lanes: int) -> None:
    """Unrolls pairs of rows and of columns, so that the tests of a pixel's colour vanish."""
    func.align_bounds(x, 2).align_bounds(y, 2)
    func.tile(x, y, xi, yi, 2 * lanes, 2, hl.TailStrategy.RoundUp).split(xi, xi, parity, 2)
    func.reorder(xi, parity, yi, x, y).vectorize(xi).unroll(parity).unroll(yi)


def camera(f: Algorithm, rows: int, unrolls_parity: bool) -> None:
    """Slides down each strip by pairs of rows, with every step in a ring."""
    f.curve.compute_root().vectorize(v, VEC)
    f.mended.compute_root().vectorize(x, SHORTS).parallel(y, 32)
    f.dst.split(y, y, yi, rows).split(yi, yi, pair, 2).split(x, x, xi, BYTES)
    f.dst.reorder(xi, c, x, pair, yi, y).vectorize(xi).unroll(c).parallel(y)
    for func in (f.light, f.green, f.wide, f.toned):
        func.store_at(f.dst, y).compute_at(f.dst, yi)
    f.excess.compute_at(f.wide, y).vectorize(x, SHORTS)
    f.down.compute_at(f.dst, pair).vectorize(x, SHORTS)
    f.light.vectorize(x, SHORTS)
    f.wide.align_bounds(x, 2).unroll(k).vectorize(x, SHORTS, hl.TailStrategy.RoundUp)
    f.toned.split(x, x, xi, SHORTS).reorder(xi, c, x, y).vectorize(xi).unroll(c)
    if unrolls_parity:
        by_parity(f.green, SHORTS)
    else:
        f.green.vectorize(x, SHORTS)


SCHEDULES: dict[str, dict[str, "partial[None]"]] = {
    "blur": {
        "strips": partial(blur, lanes=BYTES),
        **{f"bands of {n}": partial(blur_in_bands, rows=n) for n in (4, 8)},
    },
    "unsharp": {
        **{f"strips, {n} lanes": partial(unsharp, lanes=n) for n in (VEC, BYTES)},
        "strips, prefetched": partial(unsharp, lanes=BYTES, prefetches=True),
    },
    "harris": {f"strips of {n}": partial(harris, rows=n) for n in (32, 128)},
    "bilateral_grid": {
        "a planar grid": partial(bilateral_grid),
        "a grid of vectors": partial(bilateral_grid_by_rows),
    },
    "local_laplacian": {"strips": partial(local_laplacian)},
    "iir_blur": {"two transposes": partial(iir_blur)},
    "nl_means": {
        f"tiles of {columns} x {rows}": partial(nl_means, columns=columns, rows=rows)
        for columns, rows in ((4 * VEC, 16), (16 * VEC, 32))
    },
    "camera": {
        "strips": partial(camera, rows=64, unrolls_parity=False),
        "strips, unrolled by parity": partial(camera, rows=64, unrolls_parity=True),
    },
}
