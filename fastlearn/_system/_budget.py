"""How a job shares out its memory and threads."""

import contextlib
import math
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from fastlearn._system._machine import format_size, memory_size, thread_count
from fastlearn.errors import DataError, ParameterError

#: The smallest limit that a process can keep to. A smaller one only shrinks the shares.
LEAST_LIMIT = 300_000_000
_PROCESS = 200_000_000  # Python, the libraries and the kernels
_HASH_TABLES = 35_000_000  # document frequencies and slots, with the usual bits
_WORKER = 200_000_000  # more: Dask, and the hash tables of its own rows, of all rows and of the model
_COPIES_IN_A_MERGE = 5  # of the weights on a worker, with two that Dask is slow to free; one machine has room for 2
_USUAL = 1_000_000_000
_LEAST = 1_000_000
_BYTES_A_THREAD = 30_000_000  # the batches that a thread has in hand
_BLOCKS = 400  # with tiny rows, the batches in hand take a quarter as many times a block of the file
_BYTES_A_SLOT = 24  # beside its weights: its bucket, its scale, and what counting and saving add
_BYTES_AN_ENTRY = 16  # in the spool of all the rows, in that of a fold, and as the learner keeps it
_BYTES_A_SAMPLED_CELL, _FEWEST_SAMPLED = 300, 100  # several samples are held at once, some as Python strings
_FEWEST_FEATURES = 200_000  # unless memory is limited on purpose, so many classes never leave fewer
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


class Budget(NamedTuple):
    #: The user's limit in bytes, if there is one.
    stated: int | None
    threads: int
    on_cluster: bool = False

    @classmethod
    def of(cls, memory: str | int | None, threads: int | None) -> "Budget":
        stated = None if memory is None else parse_size("memory", memory, "1MB", "500MB or 4GB")
        affordable = max(2, (stated or _default_size()) // 4 // _BYTES_A_THREAD)
        return cls(stated, min(thread_count(-1), affordable) if threads is None else thread_count(threads))

    def for_training(self) -> "Budget":
        """With no more threads than the limit has room for."""
        affordable = max(self._room // 4 // _BYTES_A_THREAD, 1)
        return self._replace(threads=min(self.threads, affordable)) if self.limit else self

    def for_cluster(self) -> "Budget":
        if self.limit and self.limit < LEAST_LIMIT + _WORKER:
            raise ParameterError(f"On a cluster, --memory must be at least {(LEAST_LIMIT + _WORKER) // _LEAST}MB.")
        return self._replace(on_cluster=True)

    @property
    def limit(self) -> int | None:
        """What the process must stay under."""
        return self.stated if self.stated and self.stated >= LEAST_LIMIT else None

    @property
    def _room(self) -> int:
        """What is left for the job."""
        return max(self.stated - _WORKER * self.on_cluster, LEAST_LIMIT) - _PROCESS if self.stated else 1 << 62

    @property
    def spool(self) -> int:
        """Bytes of rows to hold before they go to a temporary file."""
        return min((self.stated or _default_size()) // 10, self._room // 8)

    @property
    def kept(self) -> int:
        """Bytes of the learner's rows to keep from one pass to the next."""
        return self.spool // 2 if self.stated else 2 * self.spool

    @property
    def table(self) -> int:
        """Bytes for the learner's weights."""
        share = max(min((self.stated or _default_size()) * 3 // 10, (self._room - 10 * _LEAST) * 3 // 8), 16 * _LEAST)
        return share * 2 // _COPIES_IN_A_MERGE if self.limit and self.on_cluster else share

    @property
    def in_memory(self) -> int:
        """Bytes for a learner that holds all its rows."""
        return self._room - _HASH_TABLES - self.spool

    def most_features(self, bytes_each: int) -> int | None:
        """How many features the learner's table may have."""
        if not bytes_each:
            return None
        if self.stated:
            return self.table // (bytes_each + _BYTES_A_SLOT)
        return max(self.table // bytes_each, min(_FEWEST_FEATURES, memory_size() // 5 // bytes_each))

    def fits_at_once(self, table: int, entries: int) -> int:
        """How many fits have room beside a finished model, if each wants a `table` of so many bytes."""
        table, rows = min(table, self.table), min(_BYTES_AN_ENTRY * entries, 2 * self.spool + self.kept)
        room = 0 if self.stated else _default_size() - _PROCESS - table
        return max(room // (table + rows + 2 * _HASH_TABLES), 1)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Meanwhile, on this thread, `block_size`, `sampled_rows` and `require_memory` keep to this budget."""
        token = _applied.set(self)
        try:
            yield
        finally:
            _applied.reset(token)


_applied: ContextVar[Budget] = ContextVar("budget", default=Budget(None, 1))  # noqa: B039 (it is immutable)


def block_size(usual: int) -> int:
    """How many bytes of a file to work on at a time."""
    return min(usual, _applied.get()._room // _BLOCKS)


def sampled_rows(usual: int, width: int) -> int:
    """How many rows of so many cells a sample may have."""
    return min(usual, max(_applied.get()._room // _BYTES_A_SAMPLED_CELL // max(width, 1), _FEWEST_SAMPLED))


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse, before allocating, `size` bytes that would pass the limit or take over half of the machine's memory."""
    budget = _applied.get()
    if budget.limit and size > budget.in_memory:
        needed = budget.limit + (size - budget.in_memory) * 8 / 7
        raise DataError(
            f"{what} would take {format_size(size)}, which is more than --memory allows. {advice} Or raise --memory to "
            f"{math.ceil(needed / 1e7) * 10}MB."
        )
    if size > 1 << 26 and size > memory_size() / 2:
        raise DataError(
            f"{what} would take {format_size(size)}, and this machine has {format_size(memory_size())}. {advice}"
        )


def _default_size() -> int:
    """A small container must also hold Python, the libraries and the file's cached pages."""
    return min(_USUAL, memory_size() // 2)


def parse_size(name: str, given: object, least: str, example: str) -> int:
    """The bytes in the setting `name`: a number, or a string such as "2MB" or "1.5 GiB"."""
    if _bytes_in(given) < _bytes_in(least):
        raise ParameterError(f"{name} must be a size of at least {least}, such as {example}; got {given!r}.")
    return _bytes_in(given)


def _bytes_in(size: object) -> int:
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d\d?)?)\s*([kmgt]?)(i?)b?\s*", str(size).lower())
    if not match:
        return 0
    return int(float(match[1]) * (1024 ** list(_UNITS).index(match[2]) if match[3] else _UNITS[match[2]]))
