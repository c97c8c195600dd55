"""The automatic scheduler and the tuner, through schedc, as a user has them.

For each pipeline the rows are:
    NAME/choose   the time that `schedc show --auto` takes, process and all, against a goal
    NAME/auto     its schedule against ours
    NAME/adams    its schedule against Halide's Adams2019
    NAME/tuned    with --tune SECONDS, the result of `schedc tune` from no schedule against ours
"""

import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from auto_cases import Case, all_cases
from harness import Row, Setup, against_goal, note
from native import Array, Pipeline, Schedule
from race import Candidate, race, run_afresh

CHOOSING_GOAL_MS, CHOOSING_ROUNDS = 200, 5


def schedc(setup: Setup, threads: int, case: Case, command: str, *flags: str) -> str:
    sizes = [f"{name}={size}" for name, size in case.shape.items()]
    shape = [f"--set={size}" for size in sizes] if case.is_fixed else [f"--shape={','.join(sizes)}"]
    line = [
        str(setup.build / "bin" / "schedc"),
        command,
        str(case.algorithm),
        f"--threads={threads}",
    ]
    result = subprocess.run([*line, *shape, *flags], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"schedc {command}: {result.stderr}")
    return result.stdout


def tune(setup: Setup, threads: int, case: Case, result: Path) -> None:
    inputs = []
    for name, array in list(case.arrays.items())[:-1]:
        np.save(path := result.with_name(f"{name}.npy"), array)
        inputs.append(f"--in={name}={path}")
    note(
        schedc(
            setup,
            threads,
            case,
            "tune",
            f"--seconds={setup.tune}",
            "-o",
            str(result),
            "--json",
            *inputs,
        ).strip()
    )


def check(row: str, case: Case, candidate: Candidate, expected: Array) -> None:
    run_afresh(candidate, case.output)
    is_close = np.abs(case.output.astype(np.float64) - expected) <= case.tolerance
    if (share := 1 - np.mean(is_close)) > case.ties:
        raise RuntimeError(f"{row}: {share:.2g} of the output of {candidate.name} is wrong")


def case_rows(setup: Setup, threads: int, name: str, case: Case, stack: ExitStack) -> Iterator[Row]:
    def load(label: str, schedule: Path) -> Candidate:
        fixed = case.shape if case.is_fixed else {}
        pipeline = Pipeline(Schedule.load(setup.library, case.algorithm, schedule), threads, fixed)
        stack.enter_context(closing(pipeline)).bind(**case.arrays)
        return Candidate(label, pipeline.run)

    by_hand = load("libsched with our own schedule", case.by_hand)
    run_afresh(by_hand, case.output)
    expected = case.output.copy()
    chosen = Path(stack.enter_context(tempfile.TemporaryDirectory()), "chosen.sched")

    times = []
    for _ in range(CHOOSING_ROUNDS):
        start = time.perf_counter()
        chosen.write_text(schedc(setup, threads, case, "show", "--auto", "--as=schedule"))
        times.append(1e3 * (time.perf_counter() - start))
    yield Row(
        f"{name}/choose",
        f"the goal of {CHOOSING_GOAL_MS} ms",
        against_goal(times, CHOOSING_GOAL_MS),
        in_mean=False,
    )

    automatic = load("the automatic schedule", chosen)
    check(name, case, automatic, expected)
    yield Row(f"{name}/auto", *race(name, automatic, [by_hand]), in_mean=False)
    if peers := case.adams():
        for peer in peers:
            check(name, case, peer, expected)
        yield Row(f"{name}/adams", *race(name, automatic, peers), in_mean=False)
    if setup.tune:
        tune(setup, threads, case, chosen)
        tuned = load("the tuned schedule", chosen)
        check(name, case, tuned, expected)
        yield Row(f"{name}/tuned", *race(name, tuned, [by_hand]), in_mean=False)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    ratios: dict[str, list[float]] = defaultdict(list)
    for name, make in all_cases():
        if not setup.wants(name):
            continue
        with ExitStack() as stack:
            for row in case_rows(setup, threads, name, make(setup, threads, name), stack):
                kind = row.name.rpartition("/")[2]
                ratios[f"unseen {kind}" if name.startswith("unseen/") else kind].append(
                    row.timing.ratio
                )
                yield row
    for kind, each in ratios.items():
        mean = statistics.geometric_mean(each)
        note(f"{kind}: geometric mean {mean:.2f} of {len(each)}, lowest {min(each):.2f}")
