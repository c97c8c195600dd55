"""Long work in C, which Ctrl-C does not have to wait for.

Python acts on a signal only in its main thread, and only between calls of C functions. So the main
thread hands such work to another and waits. If the wait is interrupted, the work goes on unseen.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_compiles: set[threading.Event] = set()  # the ends of those that are under way, on any thread
_gate = threading.Lock()  # is held to start one


def run_interruptibly(work: Callable[[], T]) -> T:
    main = threading.main_thread()
    # While Python exits, the main thread counts as ended, and no other can be started.
    if threading.current_thread() is not main or not main.is_alive():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []
    finished = threading.Event()

    def attempt() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        finally:
            finished.set()

    thread = threading.Thread(target=attempt, name="libsched", daemon=True)
    thread.start()
    finished.wait()  # an interrupted join would mark the thread as ended
    thread.join()
    if errors:
        raise errors.pop()
    return results.pop()


def compile_interruptibly(work: Callable[[], T]) -> T:
    """The same for work that may be inside LLVM, which a fork or an exit has to wait for."""

    def announced_work() -> T:
        finished = threading.Event()
        with _gate:
            _compiles.add(finished)
        try:
            return work()
        finally:
            _compiles.discard(finished)
            finished.set()

    return run_interruptibly(announced_work)


def _await_compiles() -> None:
    for finished in _compiles.copy():
        finished.wait()


def _hold_compiles() -> None:
    """A child would inherit LLVM's locks, but not the threads that hold them."""
    _gate.acquire()
    _await_compiles()


def _finish_compiles() -> None:
    """An ordinary exit destroys LLVM's globals. One by Ctrl-C does not, and need not wait."""
    is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    if not is_interrupted or hasattr(sys, "ps1"):
        _await_compiles()


os.register_at_fork(
    before=_hold_compiles, after_in_parent=_gate.release, after_in_child=_gate.release
)
atexit.register(_finish_compiles)
