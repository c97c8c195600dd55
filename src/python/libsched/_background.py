"""Long work in C, which Ctrl-C does not have to wait for.

Python acts on a signal only in its main thread, and only between calls of C functions. So the main
thread hands such work to another and waits. If the wait is interrupted, the work goes on unseen.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_compiles: set[Future[Any]] = set()  # that are under way, on any thread
_gate = threading.Lock()  # is held to start one


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _start(future: Future[T], work: Callable[[], T]) -> None:
    main = threading.main_thread()
    # While Python exits, the main thread counts as ended, and no other can be started.
    if threading.current_thread() is main and main.is_alive():
        threading.Thread(target=_fulfil, args=(future, work), name="libsched", daemon=True).start()
    else:
        _fulfil(future, work)


def run_interruptibly(work: Callable[[], T]) -> T:
    future: Future[T] = Future()
    _start(future, work)
    return future.result()


def compile_interruptibly(work: Callable[[], T]) -> T:
    """The same for work that may be inside LLVM, which a fork or an exit has to wait for."""

    def announced_work() -> T:
        finished: Future[None] = Future()
        with _gate:
            _compiles.add(finished)
        try:
            return work()
        finally:
            _compiles.discard(finished)
            finished.set_result(None)

    return run_interruptibly(announced_work)


def _hold_compiles() -> None:
    """A child would inherit LLVM's locks, but not the threads that hold them."""
    _gate.acquire()
    wait(_compiles.copy())


def _finish_compiles() -> None:
    """An ordinary exit destroys LLVM's globals. One by Ctrl-C does not, and need not wait."""
    is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    if not is_interrupted or hasattr(sys, "ps1"):
        wait(_compiles.copy())


os.register_at_fork(
    before=_hold_compiles, after_in_parent=_gate.release, after_in_child=_gate.release
)
atexit.register(_finish_compiles)
