"""Fits the constants of src/auto/costs.c to timings of generated pipelines, and prints the table.

The scheduler only compares schedules of one pipeline, so an error that all of those share counts
for little. Each constant is also drawn towards its present value, which keeps those that the
timings say little about where they are. A third of the pipelines are held out, to report the error.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from harness import note
from native import Array
from pipelines import generate
from variants import Probe, Variant, measure

SHARED_ERROR_WEIGHT, PULL_TO_PRESENT, TYPICAL_ERROR = 0.3, 1.5, 0.15
HOPEFUL_ERROR_WEIGHT = 2  # A schedule that seems faster than it is may be chosen.
STEPS = (0.4, 0.4, 0.2, 0.2, 0.1, 0.1, 0.05)  # of a constant's logarithm, in each round
# Far slower than the best, a schedule is mostly one that the model has no term for.
SLOWEST_FITTED = 3


def errors(predicted: Array, variants: list[Variant]) -> Array:
    return np.log([predicted[v.plan] / v.measured_ms for v in variants])


def loss(predicted: Array, pipelines: list[list[Variant]]) -> float:
    """It grows as the square of a small error, and ever more slowly with a large one."""
    total = 0.0
    for variants in pipelines:
        own = errors(predicted, variants)
        shared = np.median(own)
        weights = np.where(own < shared, HOPEFUL_ERROR_WEIGHT, 1)
        total += (weights * np.log1p(((own - shared) / TYPICAL_ERROR) ** 2)).sum()
        total += SHARED_ERROR_WEIGHT * len(own) * np.log1p((shared / TYPICAL_ERROR) ** 2)
    return float(total)


def fit(probe: Probe, start: Array, pipelines: list[list[Variant]]) -> Array:
    def objective(costs: Array) -> float:
        pull = PULL_TO_PRESENT * np.sqrt(len(pipelines)) * (np.log(costs / start) ** 2).sum()
        return loss(np.array(probe.price(list(costs))), pipelines) + float(pull)

    costs, least = start, objective(start)
    for step in STEPS:
        for position in range(len(costs)):
            for sign in (1, -1):
                trial = costs.copy()
                trial[position] *= np.exp(sign * step)
                if (value := objective(trial)) < least:
                    costs, least = trial, value
                    break
    return costs


def describe(predicted: Array, pipelines: list[list[Variant]]) -> str:
    off = np.exp(np.abs(np.concatenate([errors(predicted, variants) for variants in pipelines])))
    picks = [
        min(v.measured_ms for v in variants)
        / min(variants, key=lambda v: predicted[v.plan]).measured_ms
        for variants in pipelines
    ]
    return (
        f"times are off by {np.median(off):.2f}x at the median and {np.quantile(off, 0.9):.2f}x at "
        f"the ninth decile; the cheapest predicted runs at {np.mean(picks):.3f} of the best"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--target", default="host")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--first", type=int, default=1, help="the first pipeline's seed")
    parser.add_argument("--pipelines", type=int, default=240)
    parser.add_argument("--variants", type=int, default=8, help="of each")
    arguments = parser.parse_args()
    with closing(Probe(arguments.build, arguments.target, arguments.threads)) as probe:
        pipelines = []
        for seed in range(arguments.first, arguments.first + arguments.pipelines):
            pipeline = generate(seed)
            if "recurrence" in pipeline.algorithm:
                continue
            variants = measure(probe, pipeline, arguments.variants, unscheduled=False)
            first, best = variants[0], min(v.measured_ms for v in variants)
            note(
                f"{seed} {pipeline.name}: {first.measured_ms:.3g} ms, predicted "
                f"{first.predicted_ms:.3g}; {best / first.measured_ms:.2f} of the best"
            )
            pipelines.append([v for v in variants if v.measured_ms < SLOWEST_FITTED * best])
        present = probe.costs()
        start, held_out = np.array(list(present.values())), pipelines[::3]
        fitted = fit(probe, start, [p for i, p in enumerate(pipelines) if i % 3])
        for label, costs in (("present", start), ("fitted", fitted)):
            summary = describe(np.array(probe.price(list(costs))), held_out)
            print(f"{len(held_out)} held out, {label} constants: {summary}", file=sys.stderr)
        for name, value in zip(present, fitted, strict=True):
            print(f"    .{name} = {value:.3g},")


if __name__ == "__main__":
    main()
