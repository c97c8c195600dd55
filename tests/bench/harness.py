"""How every group is timed.

Times on a shared machine drift by tens of percent, so a result is a ratio: the peer's time over
ours, in rounds that alternate between the two, of which the median is reported.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
THREAD_COUNTS = (1, 2)
MODELS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


@dataclass(frozen=True)
class Setup:
    library: ctypes.CDLL
    build: Path
    models: Path  # holds the folders of MODELS
    cache: Path  # holds the peers, and what they have compiled
    only: str
    is_automatic: bool = False  # for the groups that otherwise use hand schedules
    tune: float = 0  # seconds for each pipeline of the groups auto and networks

    def model(self, name: str = "gpt2") -> Path:
        return self.models / MODELS[name]

    def wants(self, row: str) -> bool:
        return self.only in row


@dataclass(frozen=True)
class Timing:
    ours_ms: float
    peer_ms: float
    ratio: float  # above 1, we are faster


@dataclass(frozen=True)
class Row:
    name: str
    peer: str
    timing: Timing
    # The work of one timed unit, where it is known, for the share of the machine's limits.
    flops: float | None = None
    bytes_read: float | None = None
    in_mean: bool = True  # whether it counts towards its group's geometric mean
    peak_megabytes: tuple[float, float] | None = None  # ours and the peer's


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    result: str


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def wait_until_idle() -> None:
    """Waits for thread pools, which spin for a while after their work, to go to sleep."""
    pause = 0.01
    for _ in range(500):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    raise RuntimeError("some thread never stops spinning, which would spoil the timings")


def milliseconds(work: Callable[[], object], calls: int = 1) -> float:
    wait_until_idle()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return 1e3 * (time.perf_counter() - start) / calls


def summarize(ours_ms: list[float], peer_ms: list[float]) -> Timing:
    """Takes each side's time in each round."""
    ratios = [theirs / mine for mine, theirs in zip(ours_ms, peer_ms, strict=True)]
    return Timing(statistics.median(ours_ms), statistics.median(peer_ms), statistics.median(ratios))


def against_goal(ours_ms: list[float], goal_ms: float) -> Timing:
    return summarize(ours_ms, [goal_ms] * len(ours_ms))


def compare(
    ours: Callable[[], object],
    peer: Callable[[], object],
    *,
    rounds: int,
    calls: int = 1,
    units: int = 1,
) -> Timing:
    """Times one unit of work, of which each call does `units`. Warm both sides up first."""
    ours_ms: list[float] = []
    peer_ms: list[float] = []
    sides = [(ours, ours_ms), (peer, peer_ms)]
    for _ in range(rounds):
        for work, times in sides:
            times.append(milliseconds(work, calls) / units)
        sides.reverse()
    return summarize(ours_ms, peer_ms)


def largest_difference(ours: ArrayLike, reference: ArrayLike) -> float:
    a, b = np.asarray(ours), np.asarray(reference)
    if a.shape != b.shape:
        raise RuntimeError(f"the output has shape {a.shape}, not {b.shape}")
    return float(np.max(np.abs(a - b)))


def check_close(name: str, ours: ArrayLike, reference: ArrayLike, tolerance: float) -> None:
    difference = largest_difference(ours, reference)
    if not difference <= tolerance:
        raise RuntimeError(f"{name}: outputs differ by {difference:.3g}, more than {tolerance}")
