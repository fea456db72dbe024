"""A temporary file that threads share."""

import contextlib
import tempfile
import threading
from typing import IO


class ScratchFile:
    """It is made when it is first written to. It has no name, so it also goes away if the process is killed."""

    def __init__(self) -> None:
        self.size = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def append(self, data: memoryview) -> int:
        """Returns where the data starts."""
        with self._lock:
            try:
                self._file = self._file or tempfile.TemporaryFile(prefix="fastlearn-")  # noqa: SIM115
                self._file.seek(start := self.size)
                self.size += self._file.write(data)
                self._file.flush()
            except OSError as error:
                advice = "Set TMPDIR to a folder with free space of 1.5 times the uncompressed input."
                raise OSError(error.errno, f"{error.strerror} in {tempfile.gettempdir()}. {advice}") from None
        return start

    def read_into(self, room: memoryview, position: int) -> int:
        assert self._file
        with self._lock:
            self._file.seek(position)
            if self._file.readinto(room) != room.nbytes:  # type: ignore[attr-defined]
                raise OSError("The temporary file of training rows was cut short.")
        return room.nbytes

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # a full disk has been reported already
                self._file.close()
