"""Making sure that Ctrl-C stops the program.

Python raises a signal's exception wherever the main thread happens to be. In a finaliser or a callback from C it is
printed and dropped, and an extension module that is being imported may turn it into an `ImportError`. Loading Numba
and its kernels is full of such places.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

_raised: list[BaseException] = []
_depth = 0


@contextlib.contextmanager
def keep_interrupts(defer: bool = False) -> Iterator[None]:
    """If a handler of SIGINT or SIGTERM raises in the block, end the block with that exception, even if it was lost.

    With `defer`, the block runs to its end first.
    """
    global _depth
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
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
