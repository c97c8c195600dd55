"""examples/gpt against llama.cpp and PyTorch eager, and without its schedules or its KV cache.

Every side computes the logits of the last token only.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

import llama_cpp_rows
from harness import MODELS, Row, Setup, against_goal, check_close, compare, wait_until_idle
from native import Floats, Gpt
from torch_gpt import LOGIT_TOLERANCE, TorchGpt

PREFILL_TOKENS = 128
DECODE_STEPS = 24
CACHED_TOKENS = 256
START_UP_GOAL_MS = 1000.0


def weight_counts(peer: TorchGpt) -> tuple[int, int]:
    """Of the matrices in the layers, and of the output matrix."""
    width = peer.config.n_embd
    inner = peer.config.n_inner or 4 * width
    return peer.config.n_layer * width * (4 * width + 2 * inner), peer.config.vocab_size * width


def prefill_row(ours: Gpt, peer: TorchGpt, ids: list[int]) -> Row:
    name = "gpt2/prefill-torch/f32"
    mine, theirs = (partial(side.predict, ids[:PREFILL_TOKENS], 0) for side in (ours, peer))
    check_close(name, mine(), theirs(), LOGIT_TOLERANCE)
    layers, output = weight_counts(peer)
    flops = 2 * (PREFILL_TOKENS * layers + output)
    return Row(name, peer.describe(), compare(mine, theirs, rounds=11), flops=flops, in_mean=False)


def decode_row(ours: Gpt, peer: TorchGpt, ids: list[int]) -> Row:
    def decode(side: Gpt | TorchGpt) -> list[Floats]:
        positions = range(PREFILL_TOKENS, PREFILL_TOKENS + DECODE_STEPS)
        return [side.predict([ids[position]], position) for position in positions]

    name = "gpt2/decode-torch/f32"
    ours.predict(ids[:PREFILL_TOKENS], 0)
    peer.predict(ids[:PREFILL_TOKENS], 0)
    check_close(name, decode(ours), decode(peer), LOGIT_TOLERANCE)
    timing = compare(partial(decode, ours), partial(decode, peer), rounds=9, units=DECODE_STEPS)
    return Row(
        name, peer.describe(), timing, bytes_read=4 * sum(weight_counts(peer)), in_mean=False
    )


def kv_cache_row(ours: Gpt, ids: list[int]) -> Row:
    name = "gpt2/kv-cache/f32"
    uncached = partial(ours.predict, ids[: CACHED_TOKENS + 1], 0)
    cached = partial(ours.predict, [ids[CACHED_TOKENS]], CACHED_TOKENS)
    wanted = uncached()
    check_close(name, cached(), wanted, LOGIT_TOLERANCE)
    return Row(name, "gpt --no-kv-cache", compare(cached, uncached, rounds=7), in_mean=False)


def schedules_row(ours: Gpt, unscheduled: Gpt, ids: list[int]) -> Row:
    name = "gpt2/schedules/f32"
    prompt = ids[:PREFILL_TOKENS]
    results: list[Floats] = []
    # Without schedules a prefill is so slow that one round, with a short warm-up, has to do.
    unscheduled.predict(prompt[:2], 0)
    timing = compare(
        lambda: results.append(ours.predict(prompt, 0)),
        lambda: results.append(unscheduled.predict(prompt, 0)),
        rounds=1,
    )
    check_close(name, results[0], results[1], LOGIT_TOLERANCE)
    return Row(name, "gpt --unscheduled", timing, in_mean=False)


def automatic_rows(setup: Setup, threads: int, weights: str, ids: list[int]) -> Iterator[Row]:
    def decode(side: Gpt) -> None:
        for position in range(PREFILL_TOKENS, PREFILL_TOKENS + DECODE_STEPS):
            side.predict([ids[position]], position)

    load = partial(Gpt, setup.library, setup.model(), threads, weights)
    with closing(load(scheduling="auto")) as ours, closing(load()) as peer:
        mine, theirs = (partial(side.predict, ids[:PREFILL_TOKENS], 0) for side in (ours, peer))
        # A rounding can move a quantized activation by a whole level.
        check_close(
            f"gpt --auto, {weights}", mine(), theirs(), LOGIT_TOLERANCE if weights == "f32" else 1
        )
        timings = {
            "prefill": compare(mine, theirs, rounds=7),
            "decode": compare(
                partial(decode, ours), partial(decode, peer), rounds=7, units=DECODE_STEPS
            ),
        }
    for phase, timing in timings.items():
        yield Row(
            f"gpt2/auto/{weights}/{phase}", "libsched with hand schedules", timing, in_mean=False
        )


def first_token_ms(setup: Setup, threads: int) -> float:
    command = [str(setup.build / "bin" / "gpt"), "--model", str(setup.model())]
    command += ["--prompt", "The meaning of life is", "--temperature", "0", "--tokens", "1"]
    command += ["--threads", str(threads)]
    environment = os.environ | {"SCHED_CACHE_DIR": ""}  # every kernel is compiled
    wait_until_idle()
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout
        first_byte = process.stdout.read(1)
        elapsed = time.perf_counter() - start
        _, messages = process.communicate()
    if process.returncode != 0 or not first_byte:
        raise RuntimeError(f"gpt gave no token: {messages.decode()}")
    return 1e3 * elapsed


def first_token_row(setup: Setup, threads: int) -> Row:
    timing = against_goal([first_token_ms(setup, threads) for _ in range(7)], START_UP_GOAL_MS)
    return Row("gpt2/first-token/f32", "the goal of 1 s", timing, in_mean=False)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    for model in MODELS:
        yield from llama_cpp_rows.run(setup, threads, model, setup.model(model))
    peer = TorchGpt(setup.model())
    peer.set_threads(threads)
    random = np.random.default_rng(0)
    ids: list[int] = random.integers(peer.config.vocab_size, size=CACHED_TOKENS + 1).tolist()
    with closing(Gpt(setup.library, setup.model(), threads)) as ours:
        if setup.wants("gpt2/prefill-torch/f32"):
            yield prefill_row(ours, peer, ids)
        if setup.wants("gpt2/decode-torch/f32"):
            yield decode_row(ours, peer, ids)
        if setup.wants("gpt2/kv-cache/f32"):
            yield kv_cache_row(ours, ids)
        if setup.wants("gpt2/schedules/f32"):
            with closing(
                Gpt(setup.library, setup.model(), threads, scheduling="none")
            ) as unscheduled:
                yield schedules_row(ours, unscheduled, ids)
    for weights in ("f32", "q4"):
        if setup.wants(f"gpt2/auto/{weights}"):
            yield from automatic_rows(setup, threads, weights, ids)
    if setup.wants("gpt2/first-token/f32"):
        yield first_token_row(setup, threads)
