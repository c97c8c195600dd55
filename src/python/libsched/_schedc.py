"""The `schedc` command, which is a program inside the package."""

import os
import signal
import sys
from pathlib import Path

PREFIX = Path(__file__).parent  # has bin/schedc, include/sched and lib/libsched_runtime.a
SCHEDC = PREFIX / "bin" / "schedc"


def main() -> None:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(SCHEDC, [str(SCHEDC), *sys.argv[1:]])
