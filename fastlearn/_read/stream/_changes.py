"""Noticing that a file is written to while it is in use."""

import contextlib
import os
from collections.abc import Iterable

from fastlearn._data import changed_while_read
from fastlearn._read.stream._sources import Source
from fastlearn.errors import DataError


class Unchanged(contextlib.AbstractContextManager["Unchanged"]):
    """A block that fails if one of these files changes between now and its end.

    A change may first show as a bad row, so it also takes the place of any `DataError` in the block.
    """

    def __init__(self, sources: Iterable[Source]) -> None:
        files = {s.path: s.name for s in sources if s.path and s.size is not None and s.documents is None}
        self._stamps = [(path, name, _stamp(path)) for path, name in files.items()]

    def check(self) -> None:
        for path, name, stamp in self._stamps:
            if _stamp(path) != stamp:
                raise changed_while_read([name]) from None

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, DataError | OSError):
            self.check()


def _stamp(path: str) -> tuple[int, int, int] | None:
    """A copying tool can put the time of modification back, but not that of the last change of status."""
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
