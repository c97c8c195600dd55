"""Whole networks from ONNX files, with automatic schedules, against ONNX Runtime."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import network_sides
from harness import Row, Setup, note, summarize
from native import Array
from race import Candidate, race

HERE = Path(__file__).parent
NETWORKS = (
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "vit",
    "minilm",
    "whisper",
    "unet",
    "resnet18-int8",
)
WITH_3X3_FILTERS = ("resnet18", "resnet50", "unet")  # of floats, which the fast mode speeds up
UNSEEN = ("hrnet", "patchtst", "meshgraphnet")  # exported after the scheduler was last changed
TOLERANCE = 1e-4  # of an output's norm
PEER = f"ONNX Runtime {onnxruntime.__version__}"


def run_script(setup: Setup, script: str, *arguments: object) -> str:
    command = [sys.executable, str(HERE / script), *map(str, arguments)]
    places = {"PYTHONPATH": setup.build / "python", "HF_HUB_CACHE": setup.models / "hub"}
    environment = os.environ | {name: str(place) for name, place in places.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{script} failed:\n{done.stderr}")
    return done.stdout


def exported(setup: Setup, network: str) -> Path:
    folder = setup.cache / "networks" / network
    if not (folder / "inputs.npz").exists():  # which is written last
        note(f"exporting {network} to {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        run_script(setup, "networks.py", network, folder)
    return folder


def peer_models(folder: Path) -> dict[str, Path]:
    forms = {PEER: folder / "model.onnx", f"{PEER}, Attention": folder / "attention.onnx"}
    return {peer: path for peer, path in forms.items() if path.exists()}


def relative_error(outputs: Sequence[Array], expected: Sequence[Array]) -> float:
    if [x.shape for x in outputs] != [x.shape for x in expected]:
        return np.inf
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def speed_row(name: str, network: str, folder: Path, threads: int, math: str = "repro") -> Row:
    inputs = dict(np.load(folder / "inputs.npz"))
    ours = partial(network_sides.ours(folder / "model.onnx", threads, math=math), inputs)
    models = peer_models(folder)
    peers = {
        peer: partial(network_sides.peer(path, threads), inputs) for peer, path in models.items()
    }
    expected, tolerance = peers[PEER](), TOLERANCE
    if network.endswith("-int8"):  # Its rounding is how far quantizing has moved its outputs.
        tolerance = relative_error(network_sides.peer(folder / "float.onnx", 1)(inputs), expected)
    for side, run in {"libsched": ours, **peers}.items():
        if not (error := relative_error(run(), expected)) <= tolerance:
            raise RuntimeError(f"{name}: {side} is off by {error:.2g}, more than {tolerance:.2g}")
        if side == "libsched":
            note(f"{name}: the outputs differ by {error:.2g} of their norm; {tolerance:.2g} may")
    rivals = [Candidate(*pair) for pair in peers.items()]
    in_mean = network in NETWORKS and math == "repro"
    return Row(name, *race(name, Candidate("libsched", ours), rivals), in_mean=in_mean)


def tuned_row(setup: Setup, name: str, folder: Path, threads: int) -> Row:
    """With no disk cache, so that no earlier search helps."""
    import libsched.onnx

    inputs = dict(np.load(folder / "inputs.npz"))
    untuned = partial(network_sides.ours(folder / "model.onnx", threads), inputs)
    model = libsched.onnx.prepare(folder / "model.onnx", threads=threads, cache=False)
    model.tune(inputs, seconds=setup.tune)
    note(f"{name}: the outputs differ by {relative_error(model.run(inputs), untuned()):.2g}")
    tuned = Candidate("libsched, tuned", partial(model.run, inputs))
    return Row(name, *race(name, tuned, [Candidate("libsched, untuned", untuned)]), in_mean=False)


def first_result_row(setup: Setup, name: str, folder: Path, threads: int) -> Row:
    """One new process for each side, with nothing compiled before."""
    (ours_ms, ours_peak), (peer_ms, peer_peak) = (
        map(float, run_script(setup, "network_sides.py", side, folder, threads).split())
        for side in ("ours", "peer")
    )
    timing = summarize([ours_ms], [peer_ms])
    return Row(name, PEER, timing, in_mean=False, peak_megabytes=(ours_peak, peer_peak))


def run(setup: Setup, threads: int) -> Iterator[Row]:
    sys.path.insert(0, str(setup.build / "python"))
    for network in NETWORKS:
        if setup.wants(name := f"networks/{network}"):
            yield speed_row(name, network, exported(setup, network), threads)
        if network in WITH_3X3_FILTERS and setup.wants(name := f"fast/{network}"):
            yield speed_row(name, network, exported(setup, network), threads, "fast")
        if setup.wants(name := f"first/{network}"):
            yield first_result_row(setup, name, exported(setup, network), threads)
        if setup.tune and setup.wants(name := f"tuned/{network}"):
            yield tuned_row(setup, name, exported(setup, network), threads)
    for network in UNSEEN:
        if setup.wants(name := f"unseen/{network}"):
            yield speed_row(name, network, exported(setup, network), threads)
