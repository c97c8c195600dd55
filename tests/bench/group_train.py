"""Forward and backward passes under automatic schedules, against PyTorch."""

from collections.abc import Iterator

import gpt_training
import training_operators
from harness import Row, Setup


def run(setup: Setup, threads: int) -> Iterator[Row]:
    yield from training_operators.run(setup, threads)
    yield from gpt_training.run(setup, threads)
