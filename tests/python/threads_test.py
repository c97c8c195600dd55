"""Threads, the GIL, fork and Ctrl-C."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from numpy.testing import assert_array_equal

import libsched
from libsched import _native

SCALE = "const input w: f32[]\ninput a: f32[N]\nb(x) = w() * a(x)\noutput b[N]"
CALLER = "extern f(i64): i32\nparam n: i64\nb() = f(n)\noutput b[]"


def slow_texts(copies):
    """An algorithm and a schedule that keep LLVM busy."""
    return "input a: f32[N]\nb(x) = sin(exp(a(x)))\noutput b[N]", f"b.unroll(x, {copies})"


def await_compile():
    while not libsched._background._compiles:
        time.sleep(0.001)


def interrupt_a_compile():
    """The body of a child process. Its compile would outlast the test's patience."""

    def interrupt():
        await_compile()
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    try:
        libsched.compile(*slow_texts(256))
    finally:
        print("still compiling:", bool(libsched._background._compiles), flush=True)


class ThreadsTest(unittest.TestCase):
    def test_threads_share_a_kernel_and_one_compile(self):
        kernel = libsched.compile(SCALE, threads=2)

        def work(seed):
            for step in range(200):
                a, w = np.full(100 + seed, step, np.float32), np.float32(seed % 2 + 2)
                assert_array_equal(kernel(a=a, w=w), a * w)

        with (
            mock.patch.object(_native, "compile", wraps=_native.compile) as compiles,
            ThreadPoolExecutor(4) as pool,
        ):
            list(pool.map(work, range(4)))
        self.assertEqual(compiles.call_count, 1)

    def test_runs_release_the_gil(self):
        """Each of two runs waits, in C, for the other."""
        libc, barrier = ctypes.CDLL(None), (ctypes.c_int64 * 8)()
        libc.pthread_barrier_init(barrier, None, 2)
        kernel = libsched.compile(CALLER, "", functions={"f": libc.pthread_barrier_wait})
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(lambda _: int(kernel(n=ctypes.addressof(barrier))), range(2))
            self.assertEqual(sorted(results), [-1, 0])  # exactly one is the serial thread

    def test_threads_limits_a_call(self):
        text, seen = "b(x) = print(x)\noutput b[2000]", set()
        trace = lambda _: seen.add(threading.get_native_id())  # noqa: E731
        libsched.compile(text, "b.parallel(x)", threads=1, trace=trace)()
        self.assertEqual(len(seen), 1)

    def test_a_child_of_fork_runs_and_compiles(self):
        constants, a = {"w": np.float32(3)}, np.arange(1000, dtype=np.float32)
        kernel = libsched.compile(SCALE, "b.parallel(x, 10)", threads=2, constants=constants)
        kernel(a=a)
        busy = threading.Thread(target=libsched.compile, args=slow_texts(16))
        busy.start()
        await_compile()
        with warnings.catch_warnings(action="ignore"):  # that there are threads
            child = os.fork()
        if child == 0:
            try:
                for each in kernel, libsched.compile(SCALE, constants=constants):
                    assert_array_equal(each(a=a), 3 * a)
                os._exit(0)
            finally:
                os._exit(1)
        busy.join()
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class CtrlCTest(unittest.TestCase):
    def setUp(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none

    def test_during_a_compile(self):
        command = [sys.executable, __file__, "interrupt_a_compile"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.stdout, "still compiling: True\n", done.stderr)
        self.assertEqual(done.returncode, -signal.SIGINT)

    def test_during_a_run(self):
        released, finished = threading.Event(), threading.Event()

        @ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)
        def stall(n):
            if n > 1:
                os.kill(os.getpid(), signal.SIGINT)
                released.wait(20)
                finished.set()
            return n

        kernel = libsched.compile(CALLER, "", functions={"f": stall})
        self.assertEqual(kernel(n=1), 1)
        self.assertRaises(KeyboardInterrupt, kernel, n=1000)
        self.assertEqual(kernel(n=0), 0)
        self.assertFalse(finished.is_set())
        released.set()
        finished.wait()

    def test_a_run_that_writes_the_callers_array_finishes_first(self):
        functions = {"f": ctypes.CDLL(None)["raise"]}
        kernel, b = libsched.compile(CALLER, "", functions=functions), np.array(7, np.int32)
        self.assertRaises(KeyboardInterrupt, kernel, n=signal.SIGINT, b=b)
        self.assertEqual(b, 0)

    def test_during_tuning(self):
        kernel = libsched.compile(SCALE, constants={"w": np.float32(3)})
        with self.assertRaises(KeyboardInterrupt):
            kernel.tune(
                {"a": np.ones(1000, np.float32)},
                seconds=1000,
                progress=lambda _: os.kill(os.getpid(), signal.SIGINT),
            )
        self.assertRaises(ChildProcessError, os.waitpid, -1, os.WNOHANG)  # the worker has gone


if __name__ == "__main__":
    if sys.argv[1:] == ["interrupt_a_compile"]:
        interrupt_a_compile()
    unittest.main()
