"""Everyday jobs on 8-bit images at 1080p, against OpenCV."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from harness import Row, Setup, check_close
from memory import new_array
from native import Pipeline
from opencv_jobs import HEIGHT, WIDTH, Job, make_jobs
from race import Candidate, race, run_afresh
from schedules import load_schedule

PIPELINES = Path(__file__).parent / "opencv"


def job_row(setup: Setup, threads: int, name: str, job: Job) -> Row:
    theirs = job.output[job.margin :, job.margin :]
    dst = new_array(theirs.shape, theirs.dtype.type)
    algorithm, sizes = PIPELINES / f"{name}.algo", {"H": HEIGHT, "W": WIDTH}
    if "size ROWS" in algorithm.read_text():
        sizes |= {"ROWS": dst.shape[0], "COLUMNS": dst.shape[1]}
    with closing(Pipeline(load_schedule(setup, algorithm, threads, sizes), threads)) as pipeline:
        pipeline.bind(dst=dst, **job.inputs)
        ours = Candidate("libsched", pipeline.run)
        peer = Candidate(f"OpenCV {cv2.__version__}", partial(job.peer, job.output))
        run_afresh(ours, dst)
        run_afresh(peer, job.output)
        check_close(name, dst.astype(np.int64), theirs, job.tolerance)
        return Row(name, *race(name, ours, [peer]))


def run(setup: Setup, threads: int) -> Iterator[Row]:
    cv2.setNumThreads(threads)
    for name, job in make_jobs().items():
        if setup.wants(name):
            yield job_row(setup, threads, name, job)
