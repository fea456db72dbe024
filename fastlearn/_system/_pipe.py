"""Reading a pipe in a way that a signal can end without the loss of a line."""

import contextlib
import select
import time
from collections.abc import Callable
from typing import Any

from fastlearn._system._interrupts import HeldSignals, Stopped

_TICK_SECONDS = 0.05  # between looks at the signals, while the writer is silent
_QUIET_SECONDS = 0.001  # a writer that is silent for this long has paused
_PATIENCE_SECONDS = 0.2  # how long one read gathers from a writer that does not pause
_LAST_LINE_SECONDS = 1.0  # after a signal, for the writer to finish its line


class Pipe(contextlib.ExitStack):
    """A binary file that is opened when it is first read, and calls `while_idle` as it waits.

    After a signal it gives what has been written so far, up to the end of a line, and then raises `Stopped`. The next
    reader of the pipe thus starts with a whole line. The first read waits for a `head` of so many lines or seconds.
    """

    def __init__(
        self, opener: Callable[[], Any], signals: HeldSignals, while_idle: Callable[[], None], head: tuple[int, float]
    ) -> None:
        super().__init__()
        self._opener, self._signals, self._while_idle, self._head = opener, signals, while_idle, head
        self._file: Any = None
        self._ends_line, self._has_stopped = True, False
        #: Whether it has been opened, and has not come to its end.
        self.is_open = False

    def read(self, size: int) -> bytes:
        if self._has_stopped:
            raise Stopped
        if self._file is None:
            with self._signals.blocking():  # a named pipe waits for its writer
                self._file, self.is_open = self.enter_context(self._opener()), True
        try:
            self._has_more(0)
        except (OSError, ValueError, TypeError):  # not every file, on every system, can be asked
            with self._signals.blocking():
                return self._take(size)
        data = self._wait_for_some(size)
        if self._signals.received:
            data, self._has_stopped = data + self._rest(size), True
            if not data:  # no end of the file, which would make a row of half a line
                raise Stopped
        return data

    def _wait_for_some(self, size: int) -> bytes:
        (lines, seconds), self._head = self._head, (0, 0.0)
        data, deadline = b"", time.monotonic() + seconds
        while self.is_open and not self._signals.received:
            if self._has_more(_TICK_SECONDS):
                data += self._gather(size - len(data))
            else:
                self._while_idle()
            has_head = data.count(b"\n") >= lines or b"\0" in data  # compressed bytes do not show their lines
            if data and (has_head or len(data) >= size or time.monotonic() > deadline):
                break
        return data

    def _has_more(self, seconds: float) -> bool:
        return bool(select.select([self._file], [], [], seconds)[0])

    def _take(self, size: int) -> bytes:
        # `read1` leaves Python's buffer empty, so that `select` tells the truth.
        if data := getattr(self._file, "read1", self._file.read)(size):
            self._ends_line = data.endswith((b"\n", b"\r"))
        self.is_open = bool(data)
        return data

    def _gather(self, size: int) -> bytes:
        chunks, deadline = [self._take(size)], time.monotonic() + _PATIENCE_SECONDS
        size -= len(chunks[0])
        while chunks[-1] and size and time.monotonic() < deadline and self._has_more(_QUIET_SECONDS):
            chunks.append(self._take(size))
            size -= len(chunks[-1])
        return b"".join(chunks)

    def _rest(self, size: int) -> bytes:
        chunks, deadline = [self._take(size) if self._has_more(0) else b""], time.monotonic() + _LAST_LINE_SECONDS
        while self.is_open and not self._ends_line and (left := deadline - time.monotonic()) > 0:
            if self._has_more(left):
                chunks.append(self._take(1))
        return b"".join(chunks)
