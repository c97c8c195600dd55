"""usage: network_sides.py SIDE FOLDER THREADS

The two sides of the group `networks`. As a program, it takes one side from a model's file to its
first result, and prints the milliseconds that took and the process's peak memory in megabytes.
"""

import importlib
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[dict[str, Any]], Any]


def ours(model: Path, threads: int, cache: bool = True, math: str = "repro") -> Run:
    import libsched.onnx

    return libsched.onnx.prepare(model, threads=threads, cache=cache, math=math).run


def open_session(model: Path, threads: int) -> Any:
    """With all its graph optimizations. Its threads spin during a run, and not after it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def peer(model: Path, threads: int) -> Run:
    return partial(open_session(model, threads).run, None)


def main() -> None:
    side, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    inputs = dict(np.load(folder / "inputs.npz"))
    importlib.import_module("libsched.onnx" if side == "ours" else "onnxruntime")
    prepare = partial(ours, cache=False) if side == "ours" else peer
    start = time.perf_counter()
    prepare(folder / "model.onnx", threads)(inputs)
    elapsed = time.perf_counter() - start
    # getrusage would count the parent's memory too, which a child has until it calls exec.
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(1e3 * elapsed, int(kilobytes) * 1024 / 1e6)


if __name__ == "__main__":
    main()
