"""Times the automatic schedule of a generated pipeline, and others around it."""

import math
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import libsched
from memory import copy_array
from pipelines import Generated

INPUT = re.compile(r"^(const )?input (\w+): (\w+)\[(.*)\]$", re.MULTILINE)
ELEMENTS = {"u8": np.uint8, "i8": np.int8, "u16": np.uint16, "f32": np.float32, "f64": np.float64}
FEWEST_RUNS, SECONDS_TO_A_TIMING = 3, 0.02


class Probe:
    """The program auto_probe.c."""

    def __init__(self, build: Path, target: str, threads: int) -> None:
        self.target, self.threads = target, threads
        self.folder = tempfile.TemporaryDirectory()
        command = [str(build / "bin" / "auto_probe"), target, str(threads)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.plans = 0

    def ask(self, *words: object) -> list[str]:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(f"auto_probe died at: {words}")
        return answer.split()

    def costs(self) -> dict[str, float]:
        return {name: float(value) for name, value in (w.split("=") for w in self.ask("costs"))}

    def plan(self, pipeline: Generated, seed: int, changes: int) -> tuple[str, float]:
        """The schedule, and its predicted milliseconds."""
        algorithm, schedule = (Path(self.folder.name, name) for name in ("a.algo", "a.sched"))
        algorithm.write_text(pipeline.algorithm)
        schedule.write_text("")
        sizes = (f"{name}={size}" for name, size in pipeline.sizes.items())
        [predicted] = self.ask("plan", seed, changes, algorithm, schedule, *sizes)
        self.plans += 1
        return schedule.read_text(), float(predicted)

    def price(self, costs: Sequence[float]) -> list[float]:
        return [float(word) for word in self.ask("price", *costs)]

    def close(self) -> None:
        self.process.communicate()
        self.folder.cleanup()


def make_inputs(pipeline: Generated) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs of each call, and the const ones."""
    random = np.random.default_rng(0)
    inputs: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    for is_const, name, kind, dimensions in INPUT.findall(pipeline.algorithm):
        shape = [pipeline.sizes.get(d.strip()) or int(d) for d in dimensions.split(",")]
        values = random.random(shape, np.float32) * (1 if kind.startswith("f") else 127)
        (constants if is_const else inputs)[name] = copy_array(values.astype(ELEMENTS[kind]))
    return inputs, constants


def best_milliseconds(run: Callable[[], object]) -> float:
    best, began, runs = math.inf, time.perf_counter(), 0
    while runs < FEWEST_RUNS or time.perf_counter() - began < SECONDS_TO_A_TIMING:
        start = time.perf_counter()
        run()
        best, runs = min(best, time.perf_counter() - start), runs + 1
        if best > 10 * SECONDS_TO_A_TIMING:
            break
    return 1e3 * best


@dataclass
class Variant:
    schedule: str
    plan: int  # its position among the probe's plans; -1 if it has no schedule
    predicted_ms: float
    run: Callable[[], object] | None = None
    measured_ms: float = math.inf


def measure(probe: Probe, pipeline: Generated, others: int, unscheduled: bool) -> list[Variant]:
    """The automatic schedule comes first, and no schedule at all last, if that is wanted.

    Each is timed in two rounds, so that a slow moment of the machine seldom counts.
    """
    variants: dict[str, Variant] = {}
    for seed in range(others + 1):
        schedule, predicted = probe.plan(pipeline, seed, (1 + seed % 3) * (seed > 0))
        if schedule:
            variants.setdefault(schedule, Variant(schedule, probe.plans - 1, predicted))
    if unscheduled:
        variants[""] = Variant("", -1, 0)
    inputs, constants = make_inputs(pipeline)
    outputs: dict[str, Any] = {}
    [output] = re.findall(r"^output (\w+)", pipeline.algorithm, re.MULTILINE)
    options: dict[str, Any] = {"target": probe.target, "threads": probe.threads, "cache": False}
    for variant in variants.values():
        try:
            kernel = libsched.compile(
                pipeline.algorithm, variant.schedule, constants=constants, **options
            )
            result = kernel(**inputs)
        except libsched.Error:
            if not outputs:  # only the others may be refused
                raise
            continue
        if not np.allclose(result, outputs.setdefault("first", result), rtol=2e-3, atol=1e-3):
            raise RuntimeError(f"{pipeline.name}: this changes the answer:\n{variant.schedule}")
        outputs.setdefault("scratch", copy_array(result) if result.ndim else result.copy())
        variant.run = partial(kernel, **inputs, **{output: outputs["scratch"]})
    for _ in range(2):
        for variant in variants.values():
            if variant.run and not (
                20 * min(v.measured_ms for v in variants.values()) < variant.measured_ms < math.inf
            ):
                variant.measured_ms = min(variant.measured_ms, best_milliseconds(variant.run))
    for variant in variants.values():
        variant.run = None
    return [variant for variant in variants.values() if variant.measured_ms < math.inf]
