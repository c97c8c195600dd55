"""usage: gpt_training.py SIDE BUILD MODEL TEXT THREADS

The group `train`'s row for gpt --train: steps of GPT-2 against PyTorch, from the same weights and
on the same tokens. As a program, it trains one side and prints its peak memory in megabytes.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from ctypes import byref, c_float, c_void_p
from pathlib import Path

from harness import Row, Setup, check_close, compare, largest_difference, note
from native import load_library, raise_if
from prose import public_domain_text

NAME = "gpt2/step/4x64"
STEPS, BATCH, CONTEXT = 10, 4, 64
LEARNING_RATE = 1e-4
WEIGHT_DECAY, CLIP = 0.1, 1.0  # the defaults of gpt --train
LOSS_TOLERANCE = 1e-3
STEPS_FOR_MEMORY = 2  # the second is the first that begins with AdamW's state


class Ours:
    def __init__(self, library: ctypes.CDLL, model: Path, text: Path, threads: int) -> None:
        self._library, self._training = library, c_void_p()
        self.losses: list[float] = []
        paths, sizes = (bytes(model), bytes(text)), (STEPS, BATCH, CONTEXT)
        error = library.training_open(byref(self._training), *paths, *sizes, LEARNING_RATE, threads)
        if error is not None:
            self.close()
        raise_if(error)

    def step(self) -> None:
        loss = c_float()
        raise_if(self._library.training_step(self._training, byref(loss)))
        self.losses.append(loss.value)

    def close(self) -> None:
        self._library.training_close(self._training)


class Peer:
    """transformers in eager mode, with fused attention and a fused AdamW, and without dropout."""

    def __init__(self, model: Path, text: Path, threads: int) -> None:
        import tokenizers
        import torch
        import transformers

        torch.set_num_threads(threads)
        transformers.logging.disable_progress_bar()
        # PyTorch's one operator for the same function is faster than gelu_new's several.
        self._model = transformers.GPT2LMHeadModel.from_pretrained(
            model, activation_function="gelu_pytorch_tanh", attn_implementation="sdpa"
        ).eval()
        weights = list(self._model.parameters())
        for weight in weights:
            weight.data = weight.data.clone()  # aligned, and not mapped from the file
        groups = [
            {"params": [each for each in weights if each.dim() > 1], "weight_decay": WEIGHT_DECAY},
            {"params": [each for each in weights if each.dim() == 1], "weight_decay": 0},
        ]
        self._optimizer = torch.optim.AdamW(groups, lr=LEARNING_RATE, fused=True)
        tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
        self._ids = torch.tensor(tokenizer.encode(text.read_text(encoding="utf-8")).ids)
        self.losses: list[float] = []
        self.name = f"PyTorch {torch.__version__}, transformers {transformers.__version__}"

    def step(self) -> None:
        import torch

        first = len(self.losses) * BATCH * CONTEXT
        ids = self._ids[first : first + BATCH * CONTEXT + 1]
        logits = self._model(ids[:-1].view(BATCH, CONTEXT), use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:])
        del logits
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), CLIP, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.losses.append(loss.item())


def peak_megabytes(setup: Setup, side: str, text: Path, threads: int) -> float:
    arguments = [__file__, side, setup.build, setup.model(), text, threads]
    command = [sys.executable, *map(str, arguments)]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    if not setup.wants(NAME):
        return
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "book.txt"
        text.write_text(public_domain_text(setup), encoding="utf-8")
        our_peak, peer_peak = (peak_megabytes(setup, s, text, threads) for s in ("ours", "peer"))
        peer = Peer(setup.model(), text, threads)
        with closing(Ours(setup.library, setup.model(), text, threads)) as ours:
            # The first step is each side's warm-up.
            ours.step()
            peer.step()
            timing = compare(ours.step, peer.step, rounds=STEPS - 1)
    check_close(NAME, ours.losses, peer.losses, LOSS_TOLERANCE)
    difference = largest_difference(ours.losses, peer.losses)
    note(f"{NAME}: the losses of {STEPS} steps differ by at most {difference:.1e}")
    yield Row(NAME, peer.name, timing, in_mean=False, peak_megabytes=(our_peak, peer_peak))


def main() -> None:
    build, model, text = map(Path, sys.argv[2:5])
    threads = int(sys.argv[5])
    side = (
        Ours(load_library(build), model, text, threads)
        if sys.argv[1] == "ours"
        else Peer(model, text, threads)
    )
    for _ in range(STEPS_FOR_MEMORY):
        side.step()
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(int(kilobytes) * 1024 / 1e6)


if __name__ == "__main__":
    main()
