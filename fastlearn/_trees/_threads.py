"""Running a kernel on several threads: by Numba's `prange` where that is safe, and otherwise on Python's threads."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastlearn._system import core_count, thread_count

_PRANGE = threading.Lock()  # Numba's workqueue layer aborts if two threads enter parallel kernels at once
_IMPORTER = os.getpid()
_launcher: int | None = None  # the process in which this module started Numba's threads


def threads_for(n_jobs: int | None, tasks: int) -> int:
    return max(1, min(thread_count(n_jobs), core_count(), tasks))


@contextmanager
def on_threads(serial: Any, parallel: Any, threads: int) -> Iterator[Callable[..., object]]:
    """Yield a function `run(*arguments)` that calls the kernel `serial(thread, *arguments)` on all threads at once.

    `parallel(threads, *arguments)` must do the same by `prange`. Both compile on this thread, which receives Ctrl-C.
    """
    global _launcher
    serial.compile()
    if threads == 1:
        yield partial(serial, 0)
    elif _may_be_forked() or threads > numba.config.NUMBA_NUM_THREADS or not _PRANGE.acquire(blocking=False):
        with ThreadPoolExecutor(threads, thread_name_prefix="fastlearn") as pool:
            yield lambda *arguments: list(pool.map(lambda thread: serial(thread, *arguments), range(threads)))
    else:
        try:
            _launcher = os.getpid()
            parallel.compile()
            yield partial(_call_parallel, parallel, threads)
        finally:
            _PRANGE.release()


def _call_parallel(parallel: Callable[..., None], threads: int, *arguments: Any) -> None:
    before = numba.get_num_threads()
    numba.set_num_threads(threads)
    try:
        parallel(threads, *arguments)
    finally:
        numba.set_num_threads(before)


def _may_be_forked() -> bool:
    """Whether OpenMP may have been started in a parent process, in which case a parallel kernel kills or hangs us."""
    if os.getpid() != _IMPORTER or multiprocessing.parent_process() is not None:
        return True
    try:
        numba.threading_layer()
    except ValueError:  # no layer has been started
        return False
    return _launcher is None


def run_interruptibly(work: Callable[[], object], halt: NDArray[np.int64], tick: Callable[[], None]) -> None:
    """Do `work` on another thread, so that this one can receive Ctrl-C, and call `tick` meanwhile.

    On any exception `halt[0]` is set, which the work's kernels watch.
    """
    with ThreadPoolExecutor(1, thread_name_prefix="fastlearn") as pool:
        try:
            running = pool.submit(work)
            while wait([running], timeout=0.1).not_done:
                tick()
            running.result()
        except BaseException:
            halt[0] = 1
            raise
