"""What a worker keeps for a job between its tasks.

It is only a cache. A task that finds nothing there, because its partition's worker has died, reads the files again.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from fastlearn._base import Monitor
from fastlearn.errors import FastlearnError

Result = TypeVar("Result")
#: Messages, each with the name of the `Monitor` method that is to show it.
Lines = list[tuple[str, str]]

_IDLE_SECONDS = 3600  # seconds for which a cache outlasts a client that vanished without a word


class WorkerCache:
    def __init__(self) -> None:
        self.threads = 1
        #: For each partition being read, its rows and bytes so far.
        self.progress: dict[int, tuple[int, float]] = {}
        self._cleared = False
        self.used = time.monotonic()
        self._kept: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def get(self, key: Any, make: Callable[[], Result]) -> Result:
        """What `make` gave the first time."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._kept:
                self.put(key, make())
            return self._kept[key]

    def take(self, key: Any) -> Any:
        """What was `put` there, or None."""
        return self._kept.pop(key, None)

    def put(self, key: Any, value: Any) -> None:
        self.check()
        self._kept[key] = value

    def clear(self) -> None:
        """Let go of the job's rows, whose files have no name and go with them, and refuse its late tasks."""
        self._cleared = True
        self._kept.clear()

    def check(self) -> None:
        """Stop a task whose job is over: Dask cannot."""
        self.used = time.monotonic()
        if self._cleared:
            raise FastlearnError("The job was given up.")


class Messages(Monitor):
    """Keeps messages for the client to show. If a partition is being read, it posts how far."""

    def __init__(self, partition: int = 0, size: int = 0) -> None:
        self.lines: Lines = []
        self._lane, self._size = partition, size

    def notify(self, line: str) -> None:
        self.lines.append(("notify", line))

    def warn(self, line: str) -> None:
        self.lines.append(("warn", line))

    def reading(self, rows: int, fraction: float | None) -> None:
        worker_cache().check()
        worker_cache().progress[self._lane] = rows, (fraction or 0) * self._size

    @property
    def warnings(self) -> Lines:
        return [line for line in self.lines if line[0] == "warn"]


_caches: dict[str, WorkerCache] = {}
_lock = threading.Lock()
_current: ContextVar[WorkerCache] = ContextVar("worker cache")
worker_cache = _current.get


def _cache_for(job: str) -> WorkerCache:
    with _lock:
        if job not in _caches:
            _caches[job] = WorkerCache()
            threading.Thread(target=_remove_when_idle, args=(job,), daemon=True).start()
        return _caches[job]


def _remove_when_idle(job: str) -> None:
    while (left := _caches[job].used + _IDLE_SECONDS - time.monotonic()) > 0:
        time.sleep(left)
    del _caches[job]


def run_task(job: str, threads: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call the function with the job's cache at hand."""
    found = _cache_for(job)
    found.check()
    found.threads, token = threads, _current.set(found)
    try:
        return function(*arguments)
    finally:
        _current.reset(token)


def progress(job: str) -> dict[int, tuple[int, float]]:
    return dict(_cache_for(job).progress)


def clear(job: str) -> None:
    _cache_for(job).clear()
