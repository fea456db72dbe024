"""Standard output and standard error, which behave alike on every system and when they are closed or full."""

import contextlib
import errno
import io
import os
import sys
from typing import Any, TextIO


class _Stream:
    """Passes everything on to a text stream. After a failed write, output is dropped."""

    def __init__(self, stream: TextIO, name: str | None) -> None:
        self._stream, self._name, self._failed = stream, name, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, action: Any, *arguments: str) -> None:
        try:
            if not self._failed:
                action(*arguments)
        except OSError as error:
            self._failed = True
            if self._name:
                # Windows reports a pipe that its reader has closed as an invalid argument.
                number = errno.EPIPE if error.errno == errno.EINVAL else error.errno
                raise OSError(number, error.strerror, self._name) from None


class _Closed(io.StringIO):
    def write(self, text: str) -> int:
        if text != "":
            raise OSError(errno.EBADF, "it is closed, so the results cannot be printed")
        return 0


def set_up_streams() -> None:
    """Write UTF-8 whatever the locale. Results that cannot be written raise, and messages that cannot are dropped."""
    # A closed standard descriptor would go to the next file opened, and a library's stray output into that file.
    with contextlib.suppress(OSError):
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(descriptor, True)
        os.close(descriptor)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stdout = _Stream(sys.stdout or _Closed(), "stdout")
    sys.stderr = _Stream(sys.stderr or _Closed(), None)
