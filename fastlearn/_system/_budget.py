"""How a job shares out its memory and threads."""

import re
from typing import NamedTuple

from fastlearn._system._machine import memory_size, thread_count
from fastlearn.errors import ParameterError

_USUAL = 1_000_000_000
_LEAST = 1_000_000
_BYTES_A_THREAD = 30_000_000  # the batches that a thread has in hand
_FEWEST_FEATURES = 200_000  # unless memory is limited on purpose, so many classes never leave fewer
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


class Budget(NamedTuple):
    #: The user's limit in bytes, if there is one.
    stated: int | None
    threads: int

    @classmethod
    def of(cls, memory: str | int | None, threads: int | None) -> "Budget":
        stated = None if memory is None else parse_size("memory", memory, "1MB", "500MB or 4GB")
        affordable = max(2, (stated or _default_size()) // 4 // _BYTES_A_THREAD)
        return cls(stated, min(thread_count(-1), affordable) if threads is None else thread_count(threads))

    @property
    def spool(self) -> int:
        """Bytes of rows to hold before they go to a temporary file."""
        return (self.stated or _default_size()) // 10

    @property
    def table(self) -> int:
        """Bytes for the learner's weights."""
        return max((self.stated or _default_size()) * 3 // 10, 16 * _LEAST)

    def most_features(self, bytes_each: int) -> int | None:
        """How many features the learner's table may have."""
        if not bytes_each:
            return None
        if self.stated:
            return self.table // bytes_each
        return max(self.table // bytes_each, min(_FEWEST_FEATURES, memory_size() // 5 // bytes_each))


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
