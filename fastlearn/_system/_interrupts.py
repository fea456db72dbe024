"""Making sure that Ctrl-C stops the program.

Python raises a signal's exception wherever the main thread happens to be. In a finaliser or a callback from C it is
printed and dropped, and an extension module that is being imported may turn it into an `ImportError`. Loading Numba
and its kernels is full of such places.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

#: The signals that ask a program to stop. Windows has no SIGHUP.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

_raised: list[BaseException] = []
_depth = 0


@contextlib.contextmanager
def keep_interrupts(defer: bool = False) -> Iterator[None]:
    """If the handler of a signal to stop raises in the block, end the block with that exception, even if it was lost.

    With `defer`, the block runs to its end first.
    """
    global _depth
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in _STOPS}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as stop:
            _raised.append(stop)
            if not defer:
                raise

    _depth += 1
    try:
        for number in handlers:
            signal.signal(number, remember)
        yield
    finally:
        _depth -= 1
        for number, handler in handlers.items():
            signal.signal(number, handler)
        try:
            check_interrupts()
        finally:
            if not _depth:
                _raised.clear()


def check_interrupts() -> None:
    """Raise an interrupt that an enclosing `keep_interrupts` has seen."""
    if _raised:
        raise _raised[0]


def exit_on_signals() -> None:
    """Have the signals that would kill the process raise `SystemExit`, so that temporary files go."""
    for number in _STOPS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))


class Stopped(BaseException):
    """Ends the reading of a pipe."""


class HeldSignals:
    """In a `with` block on the main thread, a signal to stop is only noted. It takes its course when the block ends."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._handlers: dict[int, Any] = {}
        self._is_blocked = False

    def __enter__(self) -> "HeldSignals":
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.received and not kind:
            signal.raise_signal(self.received)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or signal.Signals(number)
        if self._is_blocked:
            self._is_blocked = False
            raise Stopped

    @contextlib.contextmanager
    def blocking(self) -> Iterator[None]:
        """For a call that may never return: a signal raises `Stopped`."""
        try:
            self._is_blocked = True
            if self.received:
                raise Stopped
            yield
        finally:
            self._is_blocked = False
