"""Everyday jobs on 8-bit images at 1080p, with hand schedules, against OpenCV."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from harness import Row, Setup, check_close
from memory import new_array
from native import Pipeline, Schedule
from opencv_jobs import Job, make_jobs
from race import Candidate, race, run_afresh

PIPELINES = Path(__file__).parent / "opencv"


def job_row(setup: Setup, threads: int, name: str, job: Job) -> Row:
    theirs = job.output[job.margin :, job.margin :]
    dst = new_array(theirs.shape, theirs.dtype.type)
    files = (PIPELINES / f"{name}.{kind}" for kind in ("algo", "sched"))
    with closing(Pipeline(Schedule.load(setup.library, *files), threads)) as pipeline:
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
