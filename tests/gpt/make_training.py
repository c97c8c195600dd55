"""Writes data/expected_training.json: how PyTorch trains the two tiny models.

Run make_llama.py first. `./dev bench reference` runs both.
"""

import json
import math
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, get_scheduler

from make_reference import DATA

TEXT = (
    "The meaning of a pipeline is what it computes, and its schedule says how.\n"
    "A gradient is one more pipeline: it runs from the loss back to every weight.\n\n"
    "The optimizer then moves each weight a little, and the loss of the text goes down.\n"
    "What is held out shows whether the model has learnt the language, or only the text.\n"
)
STEPS, WARMUP, SEQUENCES, CONTEXT = 6, 2, 6, 11
LEARNING_RATE, WEIGHT_DECAY, VALIDATION = 0.01, 0.5, 0.25
# With these, some steps are clipped and some are not.
CLIPS = {"tiny": 2.3, "llama": 4.0}
DECAYS = {"tiny": "cosine", "llama": "linear"}


def cut(ids: list[int], length: int) -> list[list[int]]:
    """Each piece also has the first token of the next, as its last target."""
    return [ids[first : first + length + 1] for first in range(0, len(ids) - 1, length)]


def whole_sequences(ids: list[int]) -> Any:
    return torch.tensor([piece for piece in cut(ids, CONTEXT) if len(piece) > CONTEXT])


def mean_loss(model: Any, sequences: Any) -> Any:
    logits = model(sequences[:, :-1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), sequences[:, 1:].flatten())


def perplexity(model: Any, ids: list[int]) -> float:
    pieces = cut(ids, model.config.max_position_embeddings)
    total = sum(mean_loss(model, torch.tensor([each])).item() * (len(each) - 1) for each in pieces)
    return math.exp(total / (len(ids) - 1))


def make_schedule(optimizer: Any, decay: str) -> Any:
    """transformers' decays, after a warm-up that does not begin with a rate of 0."""
    warmup = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / WARMUP, total_iters=WARMUP - 1)
    name, floor = {
        "cosine": ("cosine_with_min_lr", {"min_lr_rate": 0.1}),
        "linear": ("polynomial", {"lr_end": LEARNING_RATE / 10}),
    }[decay]
    falling = get_scheduler(name, optimizer, 0, STEPS - WARMUP, floor)
    return torch.optim.lr_scheduler.SequentialLR(optimizer, [warmup, falling], [WARMUP])


def train(name: str, ids: list[int]) -> dict[str, Any]:
    model = AutoModelForCausalLM.from_pretrained(DATA / name, dtype=torch.float32).eval()
    groups = [
        {"params": [each for each in model.parameters() if each.dim() > 1]},
        {"params": [each for each in model.parameters() if each.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = make_schedule(optimizer, DECAYS[name])
    boundary = len(ids) - int(len(ids) * VALIDATION)
    training, held_out = whole_sequences(ids[:boundary]), whole_sequences(ids[boundary:])

    # The columns of loss.csv, after the step's number.
    rows: list[list[float | None]] = [[None, mean_loss(model, held_out).item(), None, None]]
    for step in range(STEPS):
        chosen = torch.arange(step * SEQUENCES, (step + 1) * SEQUENCES) % len(training)
        loss, rate = mean_loss(model, training[chosen]), schedule.get_last_lr()[0]
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), CLIPS[name])
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        validation = mean_loss(model, held_out).item() if step == STEPS - 1 else None
        rows.append([loss.item(), validation, rate, norm.item()])
    flags = [f"--clip={CLIPS[name]}", f"--decay={DECAYS[name]}"]
    return {"flags": flags, "rows": rows, "perplexity": perplexity(model, ids)}


def main() -> None:
    ids = Tokenizer.from_file(str(DATA / "tiny" / "tokenizer.json")).encode(TEXT).ids
    expected = {"text": TEXT} | {name: train(name, ids) for name in CLIPS}
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    (DATA / "expected_training.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
