"""PyTorch's side of the group gpu, for peers.c. Prints two times in milliseconds.

    torch_side.py attention HEADS TOKENS   causal, on bf16: by default, and by FlashAttention-2
    torch_side.py gpt2 GPT_PROGRAM         a step of decoding: PyTorch's, and then ours

GPT-2 has random weights here, so nothing is downloaded. With DEVICE=cpu, both sides use the CPU.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

DEVICE = os.environ.get("DEVICE", "cuda")
TOKENIZER = Path(__file__).parents[2] / "gpt/data/tiny/tokenizer.json"
STEPS = 128


def milliseconds(work: Callable[[], object], calls: int) -> float:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def attention(heads: int, tokens: int) -> None:
    q, k, v = torch.randn(3, 1, heads, tokens, 64, dtype=torch.bfloat16, device=DEVICE)
    attend = torch.nn.functional.scaled_dot_product_attention
    by_default = milliseconds(lambda: attend(q, k, v, is_causal=True), 30)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        print(by_default, milliseconds(lambda: attend(q, k, v, is_causal=True), 30))


def gpt2(program: str) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel  # attention can do without it

    model = GPT2LMHeadModel(GPT2Config(eos_token_id=None)).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        shutil.copy(TOKENIZER, folder)
        command = [program, "--model", folder, "--prompt=Z", f"--tokens={STEPS}", "--temperature=0"]
        command.append("--target=cuda" if DEVICE == "cuda" else "--target=host")
        environment = os.environ | {"GPT_CACHE_DIR": ""}
        ours = subprocess.run(command, capture_output=True, env=environment, check=True).stderr
    rate = float(re.findall(rb"decode: \d+ tokens, ([\d.]+) tokens/s", ours)[0])
    model.to(DEVICE)

    def decode() -> None:
        token, cache = torch.zeros(1, 1, dtype=torch.long, device=DEVICE), None
        for _ in range(STEPS):
            output = model(token, past_key_values=cache, use_cache=True)
            token, cache = output.logits[:, -1:].argmax(-1), output.past_key_values

    print(milliseconds(decode, 1) / STEPS, 1e3 / rate)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if sys.argv[1] == "attention":
        attention(int(sys.argv[2]), int(sys.argv[3]))
    else:
        gpt2(sys.argv[2])
