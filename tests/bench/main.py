"""Runs the benchmarks. Start it with `./dev bench`, which installs the peers and builds first.

A group NAME is a module group_NAME.py with `run(setup, threads)`, which yields rows, and a list
requirements/NAME.txt of the packages that it needs. Modules are imported only when they are run,
since only then are their packages there. Each group runs in a process of its own, so that none
inherits another's thread pools, heap or environment.
"""

import argparse
import importlib
import json
import multiprocessing
import statistics
import sys
from dataclasses import asdict
from pathlib import Path

import machine
from harness import THREAD_COUNTS, Row, Setup, note
from memory import keep_freed_memory
from native import load_library

GROUPS = sorted(
    path.stem.removeprefix("group_") for path in Path(__file__).parent.glob("group_*.py")
)


def share_of_limit(row: Row, limits: machine.Limits) -> dict[str, float]:
    if row.flops:
        rate = row.flops / row.timing.ours_ms / 1e6
        return {"gflops": rate, "share_of_limit": rate / limits.gflops}
    if row.bytes_read:
        rate = row.bytes_read / row.timing.ours_ms / 1e6
        return {"gigabytes_per_second": rate, "share_of_limit": rate / limits.gigabytes_per_second}
    return {}


def show_row(group: str, threads: int, row: Row, limits: machine.Limits, as_json: bool) -> str:
    timing, rates = row.timing, share_of_limit(row, limits)
    if as_json:
        names = {"group": group, "name": row.name, "threads": threads, "peer": row.peer}
        peaks = dict(zip(("ours_peak_mb", "peer_peak_mb"), row.peak_megabytes or (), strict=False))
        return json.dumps(names | asdict(timing) | rates | peaks | {"in_mean": row.in_mean})
    share = f"{rates['share_of_limit']:.0%}" if rates else ""
    memory = (
        "; peak {:.0f} MB against {:.0f}".format(*row.peak_megabytes) if row.peak_megabytes else ""
    )
    return (
        f"{row.name:<26}{threads:>8}{timing.ours_ms:>11.4g}{timing.peer_ms:>11.4g}"
        f"{timing.ratio:>8.2f}{share:>10}  {row.peer}{memory}"
    )


def run_group(setup: Setup, group: str, limits: dict[int, machine.Limits], as_json: bool) -> None:
    keep_freed_memory()
    module = importlib.import_module(f"group_{group}")
    for threads, limit in limits.items():
        if len(limits) > 1 and threads not in getattr(module, "THREAD_COUNTS", THREAD_COUNTS):
            continue
        ratios: list[float] = []
        try:
            for row in module.run(setup, threads):
                print(show_row(group, threads, row, limit, as_json), flush=True)
                if row.in_mean:
                    ratios.append(row.timing.ratio)
        except RuntimeError as error:
            sys.exit(f"bench: {error}")
        if ratios:
            mean = f"geometric mean {statistics.geometric_mean(ratios):.2f} of {len(ratios)}"
            summary = f"{group} with threads = {threads}: {mean}, lowest {min(ratios):.2f}\n"
            print(summary, file=sys.stderr if as_json else sys.stdout, flush=True)


def run_groups(setup: Setup, groups: list[str], thread_counts: list[int], as_json: bool) -> None:
    notes = sys.stderr if as_json else sys.stdout
    print(machine.describe(setup.library), file=notes)
    limits = {threads: machine.measure_limits(setup.library, threads) for threads in thread_counts}
    for threads, limit in limits.items():
        rates = f"{limit.gflops:.0f} GFLOP/s, {limit.gigabytes_per_second:.1f} GB/s"
        print(f"limits with threads = {threads}: {rates}", file=notes)
    if max(thread_counts) > (cores := setup.library.sch_default_threads()):
        note(f"this process has {cores} of the {max(thread_counts)} cores that its threads need")
    if not as_json:
        print(f"\n{'name':<26} threads    ours ms    peer ms   ratio  of limit  peer")

    failed: list[str] = []
    for group in groups:
        arguments = (setup, group, limits, as_json)
        process = multiprocessing.get_context("fork").Process(target=run_group, args=arguments)
        process.start()
        process.join()
        if process.exitcode != 0:
            failed.append(f"{group} (status {process.exitcode})")
    if failed:
        raise RuntimeError(f"these groups failed: {', '.join(failed)}")


def run_accuracy(setup: Setup, as_json: bool) -> None:
    failures = 0
    for check in importlib.import_module("accuracy").run(setup):
        line = f"{'ok  ' if check.passed else 'FAIL'} {check.name}: {check.result}"
        print(json.dumps(asdict(check)) if as_json else line, flush=True)
        failures += not check.passed
    if failures:
        raise RuntimeError(f"{failures} checks failed")


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares libsched with its peers.")
    parser.add_argument("groups", nargs="+", choices=[*GROUPS, "accuracy"])
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--models", type=Path, required=True, help="the folder of the models")
    parser.add_argument("--cache", type=Path, required=True, help="the folder of the peers")
    parser.add_argument("--only", default="", help="run the rows whose names contain this")
    parser.add_argument("--threads", type=int, help="run with this many threads alone")
    parser.add_argument("--tune", type=float, default=0, help="seconds to tune each pipeline")
    parser.add_argument("--auto", action="store_true", help="for polybench and opencv")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    arguments = parser.parse_args()

    library = load_library(arguments.build)
    setup = Setup(
        library,
        arguments.build,
        arguments.models,
        arguments.cache,
        arguments.only,
        arguments.auto,
        arguments.tune,
    )
    thread_counts = [arguments.threads] if arguments.threads else list(THREAD_COUNTS)
    try:
        if "accuracy" in arguments.groups:
            run_accuracy(setup, arguments.json)
        else:
            run_groups(setup, arguments.groups, thread_counts, arguments.json)
    except RuntimeError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
