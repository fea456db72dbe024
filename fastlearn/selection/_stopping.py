"""Ending a search in the middle of a trial: at a deadline, or on Ctrl-C."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

from fastlearn._data import Progress
from fastlearn.selection._input import Silence


class Stopped(Exception):
    """The search is over."""


class Stopwatch(Silence):
    """Raises `Stopped` from the reading or training that it monitors. Until then it calls `tick` as they go on."""

    def __init__(self, tick: Callable[[], None]) -> None:
        #: In `time.monotonic`'s seconds.
        self.deadline = math.inf
        self.interrupted, self._tick = False, tick

    def check(self) -> None:
        if self.interrupted or time.monotonic() > self.deadline:
            raise Stopped
        self._tick()

    def reading(self, rows: int, fraction: float | None) -> None:
        self.check()

    def learning(self, progress: Progress) -> None:
        self.check()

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
