"""Automatic schedules of generated pipelines, against the best of some others that are measured.

The others take one to three of the scheduler's decisions another way, and one of them is no
schedule at all. The seeds are not those to which fit_costs.py fits the constants.
"""

from collections.abc import Iterator
from contextlib import closing

from harness import Row, Setup, Timing, note
from pipelines import generate
from variants import Probe, measure

FIRST_SEED, PIPELINES, OTHERS = 1_000_000, 1000, 6
NEAR_THE_BEST, NO_CLIFF = 0.8, 0.9


def run(setup: Setup, threads: int) -> Iterator[Row]:
    count = near = cliffs = 0
    for seed in range(FIRST_SEED, FIRST_SEED + PIPELINES):
        pipeline = generate(seed)
        if not setup.wants(name := f"{seed} {pipeline.name}"):
            continue
        with closing(Probe(setup.build, "host", threads)) as probe:
            variants = measure(probe, pipeline, OTHERS, unscheduled=True)
        ours, best = variants[0].measured_ms, min(v.measured_ms for v in variants)
        count, near = count + 1, near + (best >= NEAR_THE_BEST * ours)
        cliffs += any(not v.schedule and v.measured_ms < NO_CLIFF * ours for v in variants)
        yield Row(name, "libsched at its best", Timing(ours, best, best / ours))
    note(f"of {count}, {near} reach {NEAR_THE_BEST} of the best measured")
    note(f"of {count}, {cliffs} are under {NO_CLIFF} of no schedule at all")
