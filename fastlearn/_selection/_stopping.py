"""Running trials side by side, and ending them in the middle: at a deadline, or on Ctrl-C."""

import contextlib
import itertools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from fastlearn._base import Silence
from fastlearn._data import Progress

Item = TypeVar("Item")

_TICK = 0.2  # seconds


class Stopped(Exception):
    """The search is over."""


class Stopwatch(Silence):
    """Raises `Stopped` from the reading or training that it monitors. Until then it calls `tick` as they go on.

    `tick` is called only on the thread that made the stopwatch.
    """

    def __init__(self, tick: Callable[[], None]) -> None:
        #: In `time.monotonic`'s seconds.
        self.deadline = math.inf
        self.interrupted, self._tick = False, tick
        self._thread = threading.current_thread()

    @property
    def is_over(self) -> bool:
        return self.interrupted or time.monotonic() > self.deadline

    def check(self) -> None:
        if self.is_over:
            raise Stopped
        if threading.current_thread() is self._thread:
            self._tick()

    def reading(self, rows: int, fraction: float | None) -> None:
        self.check()

    def learning(self, progress: Progress) -> None:
        self.check()

    def run_each(
        self,
        items: Iterator[Item],
        work: Callable[[Item], None],
        at_once: int,
        ended: Callable[[Item], None] = lambda _: None,
    ) -> None:
        """While `running`, `work` on items side by side. This thread takes each in its turn, and calls `ended`."""

        def run(item: Item) -> Item:
            with contextlib.suppress(Stopped):
                work(item)
            return item

        running: set[Future[Item]] = set()
        with ThreadPoolExecutor(at_once, thread_name_prefix="fastlearn") as pool:
            try:
                while True:
                    for item in itertools.islice(items, at_once - len(running)):
                        running.add(pool.submit(copy_context().run, run, item))  # with this monitor and memory limit
                    if not running:
                        return
                    done, running = wait(running, _TICK, FIRST_COMPLETED)
                    for future in done:
                        ended(future.result())
                    self._tick()
            except BaseException:
                self.interrupted = True  # or the pool would wait for the others to end
                raise

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Run a block until it ends or is stopped. The first Ctrl-C only stops it, and a second acts as usual."""
        usual = signal.getsignal(signal.SIGINT)
        may_handle = callable(usual) and threading.current_thread() is threading.main_thread()

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, usual)

        if may_handle:
            signal.signal(signal.SIGINT, interrupt)
        try:
            with self, contextlib.suppress(Stopped):
                yield
        finally:
            if may_handle:
                signal.signal(signal.SIGINT, usual)
