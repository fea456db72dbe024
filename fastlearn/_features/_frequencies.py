"""How many documents have each hashed feature."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import ModelFile, Section
from fastlearn._compile import U8, U32, U8In, U32In, kernel, prefetch
from fastlearn._data import Rows

MOST_DOCUMENTS = np.uint32(0x7FFFFFFF)
_AHEAD = 64  # entries between asking for a bucket's byte and using it
_PIECE = 1 << 16
_WORTH_BYTES = 100_000  # entries; fewer are counted sooner than a table of bytes is added up

Buckets = NDArray[np.integer] | slice


def pieces(size: int) -> list[slice]:
    """A table's buckets in runs that stay in the cache for their few steps, and need no large temporary arrays."""
    return [slice(first, first + _PIECE) for first in range(0, size, _PIECE)]


class Frequencies:
    """Document frequencies of `2**bits` buckets."""

    def __init__(self, bits: int) -> None:
        self.bits, self.documents = bits, 0
        self._table = np.zeros(1 << bits, np.uint32)
        #: Counts that are not yet in the table: a byte for each bucket, which stays in the cache...
        self._recent: NDArray[np.uint8] | None = None
        #: ...and those of a loaded model, which prediction never needs.
        self._loaded: tuple[NDArray[np.uint32], NDArray[np.uint32]] | None = None
        self._lock = threading.Lock()

    @property
    def table(self) -> NDArray[np.uint32]:
        """Each bucket's documents."""
        if self._loaded is None and self._recent is None:
            return self._table
        with self._lock:
            if self._loaded is not None:
                self._table[self._loaded[0]] += self._loaded[1]
            if self._recent is not None:
                _add_recent(self._recent, self._table)
            self._loaded = self._recent = None
        return self._table

    def idf(self, buckets: Buckets) -> NDArray[np.float64]:
        return inverse_document_frequency(self.table[buckets], self.documents)

    def count(self, rows: Rows) -> None:
        buckets = rows.columns[rows.starts.item(0) : rows.starts.item(-1)]
        if self._recent is None and buckets.size < _WORTH_BYTES:
            _count_few(buckets, self.table)
        else:
            self._recent = np.zeros(self.table.size, np.uint8) if self._recent is None else self._recent
            _count(buckets, self._recent, self._table)
        self.documents += rows.n_rows

    def count_unseen(self, rows: Rows) -> None:
        """For rows that were probably counted before: make sure that each of their buckets has a document."""
        buckets, table = rows.trimmed().columns, self.table
        table[buckets[table[buckets] == 0]] = 1

    def add(self, buckets: Buckets, frequencies: NDArray[np.integer] | np.integer, documents: int) -> None:
        """Count documents that were summed up elsewhere. No bucket may be given twice."""
        table = self.table
        table[buckets] = np.minimum(table[buckets] + frequencies, MOST_DOCUMENTS)
        self.documents += documents

    def seen(self) -> NDArray[np.uint32]:
        """The buckets that any document has."""
        table = self.table
        return np.concatenate([(np.flatnonzero(table[p] != 0) + p.start).astype(np.uint32) for p in pieces(table.size)])

    def dump(self, buckets: NDArray[np.uint32] | None) -> dict[str, Any]:
        """These buckets, or all in order. They are kept as differences, which compress well."""
        if buckets is None:
            return {"documents": self.documents, "frequencies": self.table}
        steps = np.diff(buckets, prepend=np.uint32(0))
        return {"documents": self.documents, "steps": steps, "frequencies": self.table[buckets]}

    @classmethod
    def restore(cls, state: Section, bits: int) -> "tuple[Frequencies, NDArray[np.uint32] | None, NDArray[np.uint32]]":
        """Also returns the buckets as they were given to `dump`, and their frequencies."""
        self = cls(bits)
        self.documents = state.integer("documents")
        most = int(MOST_DOCUMENTS)  # two of a table's fields may share a bucket, which one row then counts twice
        if "steps" not in state:
            self._table = state.array("frequencies", np.uint32, (1 << bits,), high=most)
            return self, None, self._table
        buckets = np.cumsum(state.array("steps", np.uint32, (None,)), dtype=np.uint32)
        if buckets.max(initial=0) >> bits:
            state.refuse("has a bucket out of range")
        self._loaded = buckets, state.array("frequencies", np.uint32, buckets.shape, high=most)
        return self, *self._loaded

    def __reduce__(self) -> Any:
        return _unpickle, (self.dump(self.seen()), self.bits)


def inverse_document_frequency(frequencies: NDArray[np.uint32], documents: int) -> NDArray[np.float64]:
    return np.log((1 + documents) / (1.0 + frequencies)) + 1


def _unpickle(state: dict[str, Any], bits: int) -> Frequencies:
    return Frequencies.restore(Section(state, ModelFile("pickle")), bits)[0]


@kernel(trusts=True)
def _count_few(buckets: U32In, table: U32) -> None:
    """Add 1 to each bucket's documents."""
    for bucket in buckets:
        table[bucket] = min(np.uint32(table[bucket] + 1), MOST_DOCUMENTS)


@kernel
def _count(buckets: U32In, recent: U8, table: U32) -> None:
    """Add 1 to each bucket's byte, and carry into the table."""
    coming = buckets[_AHEAD:]
    for k in range(buckets.size):
        if k < coming.size:
            prefetch(recent, coming[k])
        bucket = buckets[k]
        recent[bucket] = count = np.uint8(recent[bucket] + 1)
        if not count:
            table[bucket] = min(np.uint32(table[bucket] + 256), MOST_DOCUMENTS)


@kernel
def _add_recent(recent: U8In, table: U32) -> None:
    """Add each bucket's byte to its documents."""
    for j in range(recent.size):
        table[j] = min(np.uint32(table[j] + recent[j]), MOST_DOCUMENTS)
