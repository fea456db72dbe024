"""Where a long job's messages and progress go."""

import sys
import time
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from fastlearn._compile import compile_listeners
from fastlearn._data import Progress
from fastlearn.errors import DataWarning, with_keywords

MonitorT = TypeVar("MonitorT", bound="Monitor")


class Monitor:
    """Is told of the work that this thread does inside a `with` block. Override the methods that you need.

    >>> import fastlearn as fl
    >>> class Printer(fl.Monitor):
    ...     def notify(self, line):
    ...         print(line)
    >>> with Printer():
    ...     model = fl.Model(char_ngrams=0).fit(["good", "bad"], ["pos", "neg"])
    2 rows, 2 classes, 2 features
    """

    def __enter__(self: MonitorT) -> MonitorT:
        _entered.set((*_entered.get(), self))
        compile_listeners.append(self.compiling)
        return self

    def __exit__(self, *exception: object) -> None:
        compile_listeners.remove(self.compiling)
        _entered.set(_entered.get()[:-1])

    def notify(self, line: str) -> None:
        """Something was detected or decided."""

    def warn(self, line: str) -> None:
        """The result is probably not what was meant. By default this is a `DataWarning`."""
        warnings.warn(with_keywords(line), DataWarning, stacklevel=2)

    def reading(self, rows: int, fraction: float | None) -> None:
        """So many rows, and this share of the input if its size is known, have been read."""

    def learning(self, progress: Progress) -> None:
        """The learner has come this far."""

    def compiling(self) -> None:
        """A kernel is about to be compiled, on any thread, which takes up to a few seconds."""


class Silence(Monitor):
    """For work that would only repeat what the user has been told, or that is no part of the result."""

    def warn(self, line: str) -> None:
        pass


_entered: ContextVar[tuple[Monitor, ...]] = ContextVar("monitors", default=(Monitor(),))


def current_monitor() -> Monitor:
    return _entered.get()[-1]


def printing(name: str, listener: Callable[[Progress], None] | None) -> Callable[[Progress], None]:
    """For `verbose`: a listener that also prints a line for each tenth of the work."""
    started, tenths = time.monotonic(), 0

    def listen(progress: Progress) -> None:
        nonlocal tenths
        if int(10 * progress.fraction) > tenths:
            tenths = int(10 * progress.fraction)
            print(f"{name}: {progress.fraction:.0%} done after {time.monotonic() - started:.1f} s", file=sys.stderr)
        if listener:
            listener(progress)

    return listen
