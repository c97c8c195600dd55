"""Our schedules, written in Halide: one function for each, named as its algorithm is.

Halide's `reorder` lists loops innermost first, and its `tile` takes x before y. Tails are left to
Halide's defaults, which are its fastest, wherever those stay inside the buffers.
"""

import halide as hl

from halide_algorithm import VEC, Algorithm, c, co, i, j, k, n, v, x, y, z
from halide_filters import LEVELS

ii, ji, lane, strip, tile, xi, yi, zi = hl.vars("ii ji lane strip tile xi yi zi")
GUARD = hl.TailStrategy.GuardWithIf

# examples/image. Each is tried with several values of `vec`.


def blur(f: Algorithm, vec: int) -> None:
    f.weight.compute_root()
    f.dst.tile(x, y, xi, yi, 4 * vec, 4).reorder(c, xi, x, yi, y).vectorize(xi).vectorize(c)
    f.dst.split(y, strip, y, 32).parallel(strip)
    rows = f.down.in_()
    for func in (f.plane, f.down, rows, f.across):
        func.bound(c, 0, 3).reorder_storage(c, x, y).reorder(c, x, y).vectorize(c)
    rows.compute_at(f.dst, y).split(x, x, xi, vec).reorder(xi, y, x).vectorize(xi).unroll(y)
    # In each block, as ours is, Halide would keep its boundary clamps.
    f.plane.store_at(f.dst, strip).compute_at(f.dst, y).vectorize(x, vec)
    f.down.compute_at(rows, x).vectorize(x).unroll(y)
    f.down.update(0).reorder(c, x, y, f.i).vectorize(x).vectorize(c).unroll(y).unroll(f.i)
    f.across.compute_at(f.dst, x).vectorize(x)
    f.across.update(0).reorder(c, x, f.i).vectorize(x).vectorize(c)


def blur_by_planes(f: Algorithm, vec: int) -> None:
    """For Halide, whose nested vectors are often slow."""
    f.weight.compute_root()
    f.dst.tile(x, y, xi, yi, 256, 64).split(xi, xi, lane, 4 * vec).reorder(lane, c, xi, yi, x, y)
    f.dst.vectorize(lane).unroll(c).parallel(y)
    f.plane.compute_at(f.dst, x).reorder(c, x, y).vectorize(x, 4 * vec).unroll(c)
    f.down.compute_at(f.dst, yi).vectorize(x, 4 * vec)
    f.down.update(0).split(x, x, xi, 4 * vec).reorder(xi, f.i).vectorize(xi).unroll(f.i)
    f.across.compute_at(f.dst, xi).vectorize(x).unroll(c)
    f.across.update(0).reorder(x, c, f.i).vectorize(x).unroll(c)


def prefetch_rows(f: Algorithm, rows: int, lanes: int) -> None:
    """If any argument needed converting, Halide would take `src` for a Func and drop this."""
    loop, distance = hl.VarOrRVar(x), rows * f.src.width() // lanes
    f.dst.prefetch(f.src, loop, loop, distance, hl.PrefetchBoundStrategy.NonFaulting)


def unsharp(f: Algorithm, vec: int) -> None:
    f.dst.split(y, y, yi, 64).split(x, tile, x, 640).split(x, x, xi, 4 * vec)
    f.dst.reorder(xi, c, x, yi, tile, y).vectorize(xi).unroll(c).parallel(y)
    prefetch_rows(f, 3, 4 * vec)
    f.luma.store_at(f.dst, tile)
    for func in (f.luma, f.down):
        func.compute_at(f.dst, yi).align_storage(x, vec).vectorize(x, 4 * vec)
    f.detail.compute_at(f.dst, yi).vectorize(x, 2 * vec)


def harris(f: Algorithm, vec: int) -> None:
    f.dst.split(y, y, yi, 96).split(x, x, xi, 4 * vec, GUARD).reorder(xi, c, x, yi, y)
    f.dst.vectorize(xi).unroll(c).parallel(y)
    prefetch_rows(f, 6, 4 * vec)
    widths = ((f.luma, 4), (f.gx, 1), (f.gy, 1), (f.response, 2), (f.row_peak, 2), (f.corner, 4))
    for func, vectors in widths:
        func.store_at(f.dst, y).compute_at(f.dst, yi).align_storage(x, vec)
        func.vectorize(x, vectors * vec)
    f.gy.compute_with(f.gx, x)
    f.marked.compute_at(f.dst, x).vectorize(x)


def make_grid(f: Algorithm, vec: int) -> None:
    f.luma.compute_root().vectorize(x, 4 * vec).parallel(y, 16)
    for func in (f.blur_x, f.blur_y):
        func.compute_root().parallel(y)
    for func in (f.blur_z, f.grid):
        func.compute_at(f.blur_x, y)
    for func in (f.grid, f.blur_z, f.blur_x, f.blur_y):
        func.vectorize(c, 4).vectorize(z, 2)
    f.grid.update(0).split(x, x, xi, 4).reorder(c, xi, f.i, x, f.j).vectorize(c, 4).unroll(xi)
    f.nearest.compute_at(f.grid, f.j).vectorize(x, 4 * vec)


def slice_in_tiles(f: Algorithm, vec: int) -> None:
    make_grid(f, vec)
    f.dst.tile(x, y, xi, yi, 64, 8).split(xi, xi, lane, min(64, 4 * vec))
    f.dst.reorder(lane, c, xi, yi, x, y).vectorize(lane).unroll(c).parallel(y)
    f.along_x.compute_at(f.dst, x).vectorize(c, 4).vectorize(z, 2)


def bilateral_grid(f: Algorithm, vec: int) -> None:
    slice_in_tiles(f, vec)
    f.slice.compute_at(f.dst, xi).reorder_storage(x, c, y).split(x, x, xi, vec)
    f.slice.reorder(xi, c, x, y).vectorize(xi).unroll(c)


def bilateral_grid_by_pixels(f: Algorithm, vec: int) -> None:
    """For Halide, which gathers where we transpose."""
    slice_in_tiles(f, vec)
    f.slice.compute_at(f.dst, xi).vectorize(c, 4).unroll(x, 4)
    for func in (f.below, f.rise):
        func.compute_at(f.dst, xi).vectorize(x)


def local_laplacian(f: Algorithm, vec: int) -> None:
    round_up = hl.TailStrategy.RoundUp
    f.curve.compute_root().reorder_storage(k, v)
    f.luma.compute_root().parallel(y, 16).vectorize(x, 4 * vec)
    for level in range(1, LEVELS):
        image, remapped, result = (f[f"{stem}{level}"] for stem in ("image", "remapped", "result"))
        remapped.compute_root().reorder_storage(k, x, y).reorder(k, x, y).vectorize(k, 8)
        if level < 3:
            remapped.parallel(y, 8)
        for func in (image, result) if level > 1 else (image,):
            func.compute_root()
            if level < 3:
                func.parallel(y, 8).vectorize(x, vec, round_up)
    f.remapped_rows1.compute_at(f.remapped1, y).reorder_storage(k, x, y).reorder(k, x, y)
    f.remapped_rows1.vectorize(k, 8)

    f.dst.split(y, strip, y, 64).tile(x, y, xi, yi, 256, 2).split(xi, xi, lane, 4 * vec)
    f.dst.reorder(lane, c, xi, yi, x, y, strip).vectorize(lane).unroll(c).parallel(strip)
    f.result0.compute_at(f.dst, x).vectorize(x, vec, round_up)
    f.result1.store_at(f.dst, strip).compute_at(f.dst, y).vectorize(x, vec, round_up)
    for func in (f.result0, f.result1, f.result2):
        func.align_bounds(x, 2)  # so that upsampling loads whole vectors
    for bands, consumer in ((f.bands0, f.dst), (f.bands1, f.result1), (f.bands2, f.result2)):
        bands.compute_at(consumer, x).reorder_storage(k, x, y).reorder(k, x, y).vectorize(k, 8)
        bands.align_bounds(x, 2).unroll(x, 2 if bands is f.bands2 else 4)
    f.bands0.reorder(y, x).unroll(y)


def equalize(f: Algorithm, vec: int) -> None:
    f.luma.compute_root().vectorize(x, 4 * vec).parallel(y, 64)
    outer, inner = hl.RVar("y"), hl.RVar("yi")
    f.histogram.compute_root().update(0).split(f.y, outer, inner, 64)
    partial = f.histogram.update(0).rfactor(outer, strip)
    partial.compute_root().vectorize(v, vec).update(0).parallel(strip)
    for func in (f.rank, f.darkest, f.change):
        func.compute_root()
    f.dst.split(x, x, xi, 2 * vec).reorder(xi, c, x, y).vectorize(xi).unroll(c).parallel(y, 64)


def iir_blur(f: Algorithm, vec: int) -> None:
    copy, back = f.columns.in_(), f.rows.in_()
    copy.compute_root().split(x, x, xi, 64).reorder(xi, c, y, x).parallel(x).unroll(c).vectorize(xi)
    f.columns.compute_at(copy, x).reorder_storage(x, c, y).reorder(x, c, y).unroll(c).vectorize(x)

    f.dst.split(y, y, yi, vec).split(x, x, xi, 4 * vec).reorder(xi, c, yi, x, y)
    f.dst.unroll(c).vectorize(xi).parallel(y)
    f.rows.compute_at(f.dst, y).reorder_storage(y, c, x).split(x, x, xi, 4).reorder(y, xi, x, c)
    f.rows.unroll(xi).vectorize(y)
    for scan in (0, 1):
        f.columns.update(scan).reorder(x, c, f.r_columns).unroll(c).vectorize(x)
        f.rows.update(scan).reorder(y, c, f.r_rows).unroll(c).vectorize(y)
    back.compute_at(f.dst, x).split(x, x, xi, vec).reorder(xi, y, x, c).unroll(y).vectorize(xi)


def nl_means(f: Algorithm, vec: int) -> None:
    f.dst.tile(x, y, xi, yi, 128, 32).split(yi, strip, yi, 4).split(xi, xi, lane, min(128, 4 * vec))
    f.dst.reorder(lane, c, xi, yi, strip, x, y).vectorize(lane).unroll(c).parallel(y)
    f.plane.compute_at(f.dst, x).reorder_storage(x, c, y).align_storage(x, vec)
    f.plane.reorder(c, x, y).vectorize(x, vec).unroll(c)
    f.total.compute_at(f.dst, strip).reorder_storage(x, c, y).bound(c, 0, 4).vectorize(x, vec)
    f.total.update(0).split(x, x, xi, 2 * vec).reorder(xi, c, f.i, x, y, f.j)
    f.total.update(0).vectorize(xi).unroll(c).unroll(f.i)
    f.down.compute_at(f.total, f.j).align_storage(x, vec).split(x, x, xi, vec)
    f.down.reorder(xi, y, i, x).vectorize(xi).unroll(y)
    f.gap.compute_at(f.down, i).vectorize(x).unroll(y)


def camera(f: Algorithm, vec: int) -> None:
    f.curve.compute_root().vectorize(v, vec)
    f.mended.compute_root().vectorize(x, 2 * vec).parallel(y, 64)
    f.dst.split(y, y, yi, 64).split(x, x, xi, 4 * vec).reorder(xi, c, x, yi, y)
    f.dst.vectorize(xi).unroll(c).parallel(y)
    for func in (f.light, f.green, f.wide, f.toned):
        func.store_at(f.dst, y).compute_at(f.dst, yi)
    for func in (f.light, f.green, f.excess.compute_at(f.wide, y), f.down.compute_at(f.dst, yi)):
        func.vectorize(x, 2 * vec)
    f.wide.align_bounds(x, 2).unroll(k).vectorize(x, 2 * vec, hl.TailStrategy.RoundUp)
    f.toned.reorder(x, c, y).unroll(x, 8)
    f.linear.compute_at(f.toned, y).split(x, x, xi, 2 * vec).reorder(xi, c, x, y)
    f.linear.vectorize(xi).unroll(c)


# Further schedules, where ours suits Halide badly.
ALTERNATIVES = {"blur": blur_by_planes, "bilateral_grid": bilateral_grid_by_pixels}


# examples/fields and examples/conv


def heat(f: Algorithm, steps: int) -> None:
    f.later.tile(y, z, yi, zi, 32, 64).fuse(y, z, tile).parallel(tile).vectorize(x, VEC)
    for step in range(1, steps):
        f[f"step{step}"].store_at(f.later, tile).compute_at(f.later, zi).vectorize(x, VEC)


def convolution(
    f: Algorithm, channels: int, pixels: int, unrolled: int = 1, by_rows: bool = False
) -> None:
    """Sums a tile of `pixels` by `channels` in registers, `unrolled` input channels at a time.

    It finishes a row at a time if `by_rows`, and otherwise one tile's channels at a time.
    """
    outer_loops = (co, y, n) if by_rows else (y, n, co)
    f.dst.tile(co, x, lane, xi, channels, pixels).reorder(lane, xi, x, *outer_loops)
    f.dst.vectorize(lane, VEC).unroll(lane).unroll(xi).parallel(y)
    f.conv.compute_at(f.dst, x).vectorize(co, VEC).unroll(co).unroll(x)
    update = f.conv.update(0).reorder(co, x, f.ci, f.i, f.j).vectorize(co, VEC).unroll(co).unroll(x)
    if unrolled > 1:
        update.unroll(f.ci, unrolled)


# The schedules in compile/. The fourth is `convolution`, above.


def pointwise(f: Algorithm) -> None:
    f.dst.vectorize(x, VEC).parallel(y)


def box_blur(f: Algorithm) -> None:
    f.by.tile(x, y, xi, yi, 256, 32).vectorize(xi, 2 * VEC).parallel(y)
    f.bx.compute_at(f.by, x).vectorize(x, 2 * VEC)


def matmul(f: Algorithm) -> None:
    f.C.tile(j, i, ji, ii, 2 * VEC, 6).reorder(i, j).unroll(ii).vectorize(ji).parallel(j)
    f.tile.compute_at(f.C, i).unroll(i).vectorize(j)
    f.tile.update(0).reorder(j, i, f.k).unroll(i).vectorize(j)
    f.panel.compute_at(f.C, j).vectorize(j)
