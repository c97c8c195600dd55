"""How compile time grows with a pipeline's length. These are rows of the compile group.

The peer of each is a goal: a multiple of the time for a shorter pipeline, in the same run.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from string import Template

from harness import Row, Setup, milliseconds, summarize
from native import Schedule

OWN = Path(__file__).parent / "compile"
Texts = tuple[str, str]  # an algorithm and its schedule


def transformer(layers: int) -> Texts:
    def repeated(name: str) -> str:
        layer = Template((OWN / name).read_text(encoding="utf-8"))
        return "".join(layer.substitute(n=n, previous=n - 1) for n in range(1, layers + 1))

    algorithm = f"let D = 256\ninput x0: f32[T, D]\n{repeated('layer.algo.in')}"
    return f"{algorithm}output x{layers}[T, D]\n", repeated("layer.sched.in")


def chain(stages: int) -> Texts:
    """No two of its stages are equal."""
    numbers = range(1, stages + 1)
    definitions = "".join(f"s{n}(y, x) = s{n - 1}(y, x) * 0.5 + {n}\n" for n in numbers)
    schedule = "".join(f"s{n}.compute_root().vectorize(x, vec)\n" for n in numbers)
    return f"input s0: f32[H, W]\n{definitions}output s{stages}[H, W]\n", schedule


def compile_ms(setup: Setup, texts: Texts) -> float:
    kernels: list[int] = []
    with tempfile.TemporaryDirectory() as folder:
        files = (Path(folder, "long.algo"), Path(folder, "long.sched"))
        for file, text in zip(files, texts, strict=True):
            file.write_text(text, encoding="utf-8")
        with closing(Schedule.load(setup.library, *files)) as schedule:
            elapsed = milliseconds(lambda: kernels.append(schedule.compile({})))
    setup.library.sch_kernel_free(kernels[0])
    return elapsed


# A name, a pipeline, two lengths, how many times as long the first may take, and the rounds.
ROWS: list[tuple[str, Callable[[int], Texts], int, int, int, int]] = [
    ("compile/12-layers", transformer, 12, 1, 2, 7),
    ("compile/6000-stages", chain, 6000, 750, 8, 1),
]


def run(setup: Setup) -> Iterator[Row]:
    for name, pipeline, long, short, multiple, rounds in ROWS:
        if not setup.wants(name):
            continue
        ours, goal = [], []
        for _ in range(rounds):
            goal.append(multiple * compile_ms(setup, pipeline(short)))
            ours.append(compile_ms(setup, pipeline(long)))
        peer = f"the goal of {multiple} times a length of {short}"
        yield Row(name, peer, summarize(ours, goal), in_mean=False)
