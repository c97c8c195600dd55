#!/usr/bin/env python3
"""Tunes a schedule's knobs with Optuna, and plots the progress.

Workers that are given the same --storage, files and options share a study, if their CPUs are of
one model. Each other model has a study of its own there. Whatever follows `--` goes to schedc:

    optuna_tune.py f.algo f.sched --trials 50 -o best.sched --plot f.png -- --shape H=900,W=1600
"""

import argparse
import hashlib
import io
import json
import os
import platform
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import optuna
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

import libsched

KNOB = re.compile(r"^knob (\w+) in \{(.*)\}$", re.MULTILINE)
LEADERS = 3  # that are timed again at the end
ROUNDS = 3
MOST_REPEATS = 50  # suggestions in a row that are known already, before the worker gives up

Values = dict[str, int]


class TuningError(Exception):
    """Its message is for the user."""


class Pipeline:
    """Each trial is a `schedc bench` of its own, so that one may crash or hang without harm."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.command = [arguments.schedc, "bench", arguments.algo, arguments.sched, "--json"]
        self.options: list[str] = arguments.options
        self.timeout: float = arguments.timeout
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("--set", action="append", default=[])
        settings = (text.partition("=") for text in parser.parse_known_args(self.options)[0].set)
        self.fixed_values: dict[str, str] = {name: value for name, _, value in settings}
        # The interpreter reads any schedule, whatever target and settings it needs.
        self.kernel = libsched.compile(Path(arguments.algo), Path(arguments.sched), target="interp")

    def bench(self, values: Values) -> dict[str, float]:
        settings = [f"--set={name}={value}" for name, value in values.items()]
        line = [*self.command, "--no-cache", *self.options, *settings]
        try:
            done = subprocess.run(line, capture_output=True, text=True, timeout=self.timeout)
        except subprocess.TimeoutExpired:
            raise TuningError(f"it took more than {self.timeout:g} s") from None
        except OSError as error:
            raise TuningError(f"cannot run {line[0]}: {error.strerror}") from None
        if done.returncode != 0:
            raise TuningError(done.stderr.strip() or f"it ended with status {done.returncode}")
        timings: dict[str, float] = json.loads(done.stdout)
        return timings


def with_defaults(schedule: str, values: Values) -> str:
    def reorder(knob: re.Match[str]) -> str:
        choices = knob[2].split(", ")
        first = str(values.get(knob[1], choices[0]))
        return f"knob {knob[1]} in {{{', '.join(dict.fromkeys([first, *choices]))}}}"

    return KNOB.sub(reorder, schedule)


def write_whole(path: Path, contents: bytes) -> None:
    """A failure leaves the old file as it was. A device or a pipe is written directly."""
    if path.exists() and not path.is_file():
        path.write_bytes(contents)
        return
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        temporary = Path(folder, target.name)
        temporary.write_bytes(contents)
        temporary.replace(target)


def describe(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def cpu_model() -> str:
    """Its name, and the numbers that tell apart generations to which a cloud gives one name."""
    first_cpu = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", first_cpu, re.MULTILINE))
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = "/".join(facts[key] for key in keys if key in facts)
    return f"{facts.get('model name', platform.machine())} ({numbers})"


def open_study(url: str, name: str) -> optuna.Study:
    url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
    # Workers that start together on a new database race to create its tables.
    for attempts_left in reversed(range(4)):
        try:
            # With the liar, a worker keeps away from what the others are trying.
            sampler = optuna.samplers.TPESampler(constant_liar=True)
            return optuna.create_study(
                storage=url, study_name=name, sampler=sampler, load_if_exists=True
            )
        except (SQLAlchemyError, AssertionError, ImportError, RuntimeError) as error:
            reason = error.orig if isinstance(error, DBAPIError) else error
            time.sleep(0.5 if attempts_left else 0)
    raise TuningError(f"cannot open the storage: {reason}")


def measured(study: optuna.Study) -> list[FrozenTrial]:
    """The finished trials, refused or not, without those that repeat another."""
    trials = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
    return [trial for trial in trials if "values" in trial.user_attrs]


def suggest(trial: optuna.Trial, knobs: dict[str, list[int]]) -> Values:
    # By rank, so that the sampler knows which values are neighbours.
    return {
        name: sorted(choices)[trial.suggest_int(name, 0, len(choices) - 1)]
        for name, choices in knobs.items()
    }


def run_trial(study: optuna.Study, pipeline: Pipeline, knobs: dict[str, list[int]]) -> bool:
    """Returns whether the suggestion was new."""
    trial = study.ask()
    values = suggest(trial, knobs)
    for earlier in measured(study):
        if earlier.user_attrs["values"] == values:
            study.tell(trial, earlier.value, earlier.state)
            return False
    trial.set_user_attr("values", values)
    trial.set_user_attr("worker", f"{platform.node()}:{os.getpid()}")
    try:
        milliseconds = pipeline.bench(values)["median_ms"]
    except TuningError as error:
        # Unlike a failed trial, a pruned one teaches the sampler to look elsewhere.
        trial.set_user_attr("refusal", str(error))
        study.tell(trial, state=TrialState.PRUNED)
        print(f"{describe(values)}: {str(error).splitlines()[0]}", flush=True)
    except KeyboardInterrupt:
        study.tell(trial, state=TrialState.FAIL)
        raise
    else:
        study.tell(trial, milliseconds)
        print(f"{describe(values)}: {milliseconds:.4g} ms", flush=True)
    return True


def search(
    study: optuna.Study, pipeline: Pipeline, knobs: dict[str, list[int]], trials: int
) -> None:
    defaults = {name: sorted(choices).index(choices[0]) for name, choices in knobs.items()}
    study.enqueue_trial(defaults, skip_if_exists=True)
    guided, blind = study.sampler, optuna.samplers.RandomSampler()
    repeats = 0
    while trials > 0 and repeats < MOST_REPEATS:
        # Once it has a favourite, the sampler suggests little else.
        study.sampler = guided if repeats < 3 else blind
        repeats = 0 if run_trial(study, pipeline, knobs) else repeats + 1
        trials -= repeats == 0


def choose_best(study: optuna.Study, pipeline: Pipeline, defaults: Values) -> Values:
    """The fastest of many noisy trials was also lucky, so the leaders take turns again."""
    timed = sorted((t for t in measured(study) if t.value), key=lambda trial: trial.value or 0)
    leaders = [trial.user_attrs["values"] for trial in timed[:LEADERS]]
    field = [defaults, *(values for values in leaders if values != defaults)]
    rounds = [[pipeline.bench(values)["median_ms"] for values in field] for _ in range(ROUNDS)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    best: Values = field[times.index(min(times))]
    print(f"best: {describe(best)}: {min(times):.4g} ms; the defaults take {times[0]:.4g} ms")
    return best


def plot(study: optuna.Study, path: Path, title: str) -> None:
    trials = list(enumerate(measured(study), start=1))
    timed = [(number, trial.value) for number, trial in trials if trial.value]
    refused = [number for number, trial in trials if not trial.value]
    numbers, times = [number for number, _ in timed], [value for _, value in timed]
    lows = [min(times[: i + 1]) for i in range(len(times))]

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(numbers, times, "o", alpha=0.5, label="trial")
    axes.step([*numbers, len(trials)], [*lows, *lows[-1:]], where="post", label="best so far")
    if refused:
        top = axes.get_xaxis_transform()
        axes.plot(refused, [0.98] * len(refused), "x", transform=top, color="gray", label="refused")
    axes.set(title=title, xlabel="trial", ylabel="median time of a run (ms)")
    axes.margins(y=0.1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_yscale("log" if max(times) > 10 * min(times) else "linear")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:] or "png")
    write_whole(path, image.getvalue())


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("algo")
    parser.add_argument("sched")
    parser.add_argument("--trials", type=int, default=40, help="for this worker (default: 40)")
    parser.add_argument(
        "--storage",
        default="sqlite:///autotune.db",
        help="a database's URL, such as postgresql://USER@HOST/NAME (default: %(default)s)",
    )
    parser.add_argument("-o", "--output", type=Path, help="where to write the best schedule")
    parser.add_argument("--plot", type=Path, default="autotune.png", help="(default: %(default)s)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one trial")
    parser.add_argument("--cpu", default=cpu_model(), help="(default: %(default)s)")
    schedc = os.environ.get("SCHEDC", libsched.SCHEDC)
    parser.add_argument("--schedc", default=schedc, help="the program (default: the package's)")
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(options=words[end + 1 :]))


def check_paths(arguments: argparse.Namespace) -> None:
    """The result has none of the schedule's comments, so it may not replace even that."""
    taken = {Path(arguments.algo).resolve(): "the algorithm"}
    taken[Path(arguments.sched).resolve()] = "the schedule"
    for option, path in ("--plot", arguments.plot), ("-o", arguments.output):
        if path and taken.setdefault(path.resolve(), option) != option:
            raise TuningError(f"{option} names {path}, which is also {taken[path.resolve()]}")


def tune(arguments: argparse.Namespace) -> None:
    check_paths(arguments)
    pipeline = Pipeline(arguments)
    schedule, fixed = pipeline.kernel.schedule, pipeline.fixed_values
    knobs = {name: list(dict.fromkeys(choices)) for name, choices in pipeline.kernel.knobs.items()}
    free = {name: choices for name, choices in knobs.items() if name not in fixed}
    if not free:
        raise TuningError(f"{arguments.sched} has no knob to tune")
    # A mistake in the options is reported here, and not as the refusal of every trial.
    threads = pipeline.bench({})["threads"]

    subject = pipeline.kernel.algorithm + schedule + shlex.join(pipeline.options)
    title = f"{Path(arguments.algo).stem} on {arguments.cpu}, threads={threads}"
    study = open_study(
        arguments.storage, f"{title}, {hashlib.sha256(subject.encode()).hexdigest()[:12]}"
    )
    print(f"study: {study.study_name}, with {len(measured(study))} trials so far", flush=True)
    try:
        search(study, pipeline, free, arguments.trials)
    except KeyboardInterrupt:
        print("interrupted; the finished trials are stored", file=sys.stderr)
    if any(trial.value for trial in measured(study)):
        plot(study, arguments.plot, title)
    if arguments.output:
        best = choose_best(study, pipeline, {name: choices[0] for name, choices in free.items()})
        pinned = {name: int(value, 0) for name, value in fixed.items() if name in knobs}
        write_whole(arguments.output, with_defaults(schedule, pinned | best).encode())


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        tune(parse_arguments(sys.argv[1:]))
    except (TuningError, libsched.Error, OSError, SQLAlchemyError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
