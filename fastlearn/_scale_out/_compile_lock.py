"""Lets one worker at a time compile on a machine. The others wait, and then find the kernel in the cache."""

import contextlib
import functools
import os
import threading
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.registry import cpu_target

_STARTING = threading.Lock()


class _FolderLock(event.Listener):
    """Follows Numba's own lock, which is held from the look into the cache until the kernel has been saved there.

    What is locked is a folder, so nothing need be writable, and the system frees the lock if its holder is killed.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._depth, self._turn = folder, 0, threading.RLock()
        self._held = contextlib.ExitStack()

    def on_start(self, _: Any) -> None:
        self._turn.acquire()
        self._depth += 1
        if self._depth == 1:
            # Where there are no such locks, workers repeat each other's work. Numba replaces its files atomically.
            with contextlib.suppress(ImportError, OSError):
                import fcntl

                descriptor = os.open(self._folder, os.O_RDONLY)
                self._held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._held.close()
        self._turn.release()


def compile_in_turns() -> None:
    """From now on, in this process."""
    with _STARTING:
        _start()


@functools.cache
def _start() -> None:
    cpu_target.target_context.refresh()  # Numba's own start is slow, and needs no turn
    folder = Path(numba.config.CACHE_DIR or Path(__file__).parents[1])
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    event.register("numba:compiler_lock", _FolderLock(folder))
