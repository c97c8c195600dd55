"""The filters of examples/image against Halide, with whichever schedule and layout suit it best.

Our images are always interleaved. Halide may have planes instead, and converting them is not timed.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

import halide_filters
import halide_planar
import halide_schedules
from halide_algorithm import VEC
from halide_build import AUTOSCHEDULERS, Recipe, autoschedule, load
from harness import EXAMPLES, Row, Setup, check_close
from memory import copy_array, new_array
from native import Array, Pipeline, Schedule
from photo import make_photo, planes
from race import Candidate, race, run_afresh

FILTERS = ["blur", "unsharp", "harris", "bilateral_grid", "local_laplacian", "equalize", "iir_blur"]
# Halide's autoschedulers take many minutes over these, so it has hand schedules alone.
LONG_FILTERS = ["camera", "nl_means"]
HEIGHT, WIDTH = 1920, 2560
# Adams2019's search costs its beam, which is 32 by default, times over ten seconds for these two.
NARROW_BEAMS = {"bilateral_grid": 4, "local_laplacian": 4}


def recipes(name: str, threads: int) -> Iterator[Recipe]:
    """For interleaved images: our schedule translated, and the autoschedulers."""
    algorithm = partial(getattr(halide_filters, name))
    for vec in (VEC, 2 * VEC):
        schedule = partial(getattr(halide_schedules, name), vec=vec)
        yield Recipe(f"our schedule at vec = {vec}", algorithm, schedule)
    if other := halide_schedules.ALTERNATIVES.get(name):
        yield Recipe(other.__name__, algorithm, partial(other, vec=VEC))
    for scheduler in () if name in LONG_FILTERS else AUTOSCHEDULERS:
        extents = (WIDTH, HEIGHT, 3)
        schedule = partial(autoschedule, name=scheduler, threads=threads, extents=extents)
        if scheduler == "Adams2019" and (beam := NARROW_BEAMS.get(name)):
            narrow = partial(schedule, beam_size=str(beam))
            yield Recipe(f"{scheduler} with a beam of {beam}", algorithm, narrow)
        else:
            yield Recipe(scheduler, algorithm, schedule)


def is_automatic(recipe: Recipe) -> bool:
    return recipe.schedule.func is autoschedule


def planar_recipes(name: str, others: list[Recipe]) -> Iterator[Recipe]:
    """The others again, and the schedules that are written for planes."""
    algorithm = partial(halide_planar.with_planes, partial(getattr(halide_filters, name)))
    written = halide_planar.SCHEDULES.get(name, {})
    for recipe in [*others, *(Recipe(title, algorithm, each) for title, each in written.items())]:
        yield replace(recipe, name=f"planar, {recipe.name}", algorithm=algorithm)


def check_same(name: str, peer: str, src: Array, ours: Array, theirs: Array) -> None:
    """Floats that are rounded differently move a byte by one, or decide a tie between corners."""
    label = f"{name} by {peer}"
    if name != "harris":
        check_close(
            label, ours.astype(np.int16), theirs, 0 if name in ("equalize", "camera") else 1
        )
        return
    marked, different = np.count_nonzero(ours != src), np.count_nonzero(ours != theirs)
    if different >= marked / 1000:
        raise RuntimeError(f"{label}: {different} bytes differ, and we mark {marked}")


def load_filter(setup: Setup, threads: int, name: str) -> Pipeline:
    files = (EXAMPLES / "image" / f"{name}.{kind}" for kind in ("algo", "sched"))
    return Pipeline(Schedule.load(setup.library, *files), threads)


def make_mosaic(setup: Setup, photo: Array) -> Array:
    mosaic = new_array(photo.shape[:2], np.uint16)
    with closing(load_filter(setup, 1, "mosaic")) as pipeline:
        pipeline.bind(src=photo, dst=mosaic)
        pipeline.run()
    return mosaic


def halide_peers(
    setup: Setup, threads: int, name: str, src: Array, dst: Array
) -> Iterator[tuple[Candidate, Array]]:
    """Each with its output, as an [H, W, 3] view of the memory of `dst`."""
    interleaved = list(recipes(name, threads))
    source = planes(src) if src.ndim == 3 else src
    # The autoschedulers cannot vectorize an interleaved image.
    for recipe in interleaved:
        if not is_automatic(recipe) and (compiled := load(setup, name, recipe, threads)):
            yield Candidate(compiled.name, compiled.bind(source, planes(dst))), dst

    planar_src = copy_array(source)
    planar_dst = dst.reshape(3, HEIGHT, WIDTH)
    for recipe in planar_recipes(name, interleaved):
        if name == "bilateral_grid" and threads > 1 and "Adams2019" in recipe.name:
            continue  # its scatter often writes out of bounds, which ends the process
        if compiled := load(setup, name, recipe, threads):
            peer = Candidate(compiled.name, compiled.bind(planar_src, planar_dst))
            yield peer, planar_dst.transpose(1, 2, 0)


def filter_row(setup: Setup, threads: int, name: str, src: Array) -> Row:
    dst = new_array((HEIGHT, WIDTH, 3), np.uint8)
    with closing(load_filter(setup, threads, name)) as pipeline:
        pipeline.bind(src=src, dst=dst)
        ours = Candidate("libsched", pipeline.run)
        run_afresh(ours, dst)
        expected = dst.copy()

        peers: list[Candidate] = []
        for peer, output in halide_peers(setup, threads, name, src, dst):
            run_afresh(peer, dst)
            check_same(name, peer.name, src, expected, output)
            peers.append(peer)
        return Row(name, *race(name, ours, peers))


def run(setup: Setup, threads: int) -> Iterator[Row]:
    photo = make_photo(HEIGHT, WIDTH)
    for name in filter(setup.wants, FILTERS + LONG_FILTERS):
        src = make_mosaic(setup, photo) if name == "camera" else photo
        yield filter_row(setup, threads, name, src)
