"""The schedule that a benchmark runs."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness import Setup
from native import Schedule


def load_schedule(
    setup: Setup, algorithm: Path, threads: int, sizes: Mapping[str, int]
) -> Schedule:
    """The hand schedule beside the algorithm; or with --auto, one chosen for these sizes."""
    if not setup.is_automatic:
        return Schedule.load(setup.library, algorithm, algorithm.with_suffix(".sched"))
    shape = ",".join(f"{name}={size}" for name, size in sizes.items())
    command = [str(setup.build / "bin" / "schedc"), "show", str(algorithm), "--auto"]
    command += ["--as=schedule", f"--threads={threads}", f"--shape={shape}"]
    with tempfile.NamedTemporaryFile(suffix=".sched") as chosen:
        subprocess.run(command, stdout=chosen, check=True)
        return Schedule.load(setup.library, algorithm, Path(chosen.name))
