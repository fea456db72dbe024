"""Document frequencies of hashed features, and the weighting of counts by them."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._jit import F32, I64, U8, U32, F32Matrix, U8In, U32In, inlined, kernel
from fastlearn._matrix import Rows
from fastlearn._model_file import Section
from fastlearn._vectors import prefetch

RAW, LOGARITHMIC, BINARY = range(3)
NO_NORM, L1, L2 = range(3)
_AHEAD = 32  # entries between asking for a bucket's cell and using it
_WORTH_BYTES = 100_000  # entries; fewer are counted sooner than a table of bytes is added up
_MOST_DOCUMENTS = np.uint32(0x7FFFFFFF)


class Weighting(NamedTuple):
    """How counts become values."""

    counts: int = LOGARITHMIC
    idf: bool = True
    norm: int = L2


class Frequencies:
    """For each bucket, how many documents have it and, if a learner has weights for it, its slot.

    The two lie side by side, so that weighing an entry waits for memory once.
    """

    def __init__(self, bits: int) -> None:
        self._table = np.zeros((1 << bits, 2), np.uint32)  # documents, and slot plus 1
        #: Documents not yet in the table. A byte for each bucket stays in the cache, which makes counting 3x faster.
        self._recent: NDArray[np.uint8] | None = None
        self._lock = threading.Lock()
        self.documents = 0
        #: The bucket that each slot stands for.
        self.buckets = np.zeros(0, np.uint32)

    @property
    def _cells(self) -> NDArray[np.uint32]:
        if self._recent is not None:
            with self._lock:
                if self._recent is not None:
                    _add_recent(self._recent, self._table.ravel())
                    self._recent = None
        return self._table

    def of(self, buckets: NDArray[np.integer] | slice) -> NDArray[np.uint32]:
        return self._cells[buckets, 0]

    def idf(self, buckets: NDArray[np.integer] | slice) -> NDArray[np.float64]:
        return np.log((1 + self.documents) / (1.0 + self.of(buckets))) + 1

    def count(self, rows: Rows) -> None:
        buckets = rows.columns[rows.starts[0] : rows.starts[-1]]
        if self._recent is None and buckets.size < _WORTH_BYTES:
            self.add(*np.unique(buckets, return_counts=True), documents=0)
        else:
            self._recent = np.zeros(len(self._table), np.uint8) if self._recent is None else self._recent
            _count(buckets, self._recent, self._table.ravel())
        self.documents += rows.n_rows

    def count_unseen(self, rows: Rows) -> None:
        """For rows that were probably counted before: make sure that each of their buckets has a document."""
        buckets = rows.trimmed().columns
        self._cells[buckets[self.of(buckets) == 0], 0] = 1

    def seen(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The buckets that any document has, and how many do."""
        buckets = np.flatnonzero(self._cells[:, 0] != 0).astype(np.uint32)
        return buckets, self.of(buckets)

    def add(self, buckets: NDArray[np.uint32], frequencies: NDArray[np.integer], documents: int) -> None:
        """Count documents that were summed up elsewhere, as `seen` gives them."""
        self._cells[buckets, 0] = np.minimum(self.of(buckets) + frequencies, _MOST_DOCUMENTS)
        self.documents += documents

    def admit(self, among: Rows | None = None, most: int | None = None, least_documents: int = 1) -> int:
        """Give slots to the buckets seen so far, or those `among` some rows, up to `most` slots in all.

        Only those in `least_documents` count, and the most frequent come first. Returns how many are left without.
        """
        if among is None:
            cells = self._cells.view("<u8").ravel()  # a cell with documents and no slot is a small number
            new = np.flatnonzero(cells - np.uint64(1) < _MOST_DOCUMENTS)
        else:
            buckets = among.trimmed().columns
            new = np.unique(buckets[self._cells[buckets, 1] == 0])
        new = new[self.of(new) >= least_documents] if least_documents > 1 else new
        left_out = 0 if most is None else min(max(self.buckets.size + new.size - most, 0), new.size)
        if left_out == new.size:
            return left_out
        if left_out:
            ranks = self.of(new).astype(np.uint64) << np.uint64(32) | new.astype(np.uint64)
            new = new[ranks >= np.partition(ranks, left_out)[left_out]]
        self.give_slots(new)
        return left_out

    def give_slots(self, buckets: NDArray[np.integer]) -> None:
        first = self.buckets.size + 1
        self._cells[buckets, 1] = np.arange(first, first + buckets.size, dtype=np.uint32)
        self.buckets = np.concatenate([self.buckets, buckets.astype(np.uint32)])

    def weigh(self, rows: Rows, weighting: Weighting, to_slots: bool) -> tuple[Rows, NDArray[np.float32]]:
        """Turn counts into values, in the rows' own arrays. Also returns the share of each row that has slots.

        With `to_slots`, columns become slots and the rest is dropped. It still counts in the row's length, just as it
        did in the training rows before it was learned.
        """
        starts, known = rows.starts.copy(), np.empty(rows.n_rows, np.float32)
        longest = rows.nnz if rows.n_rows == 1 else int(np.diff(starts).max(initial=0))
        _weigh(
            starts,
            rows.columns,
            rows.values,
            self._cells.ravel(),
            self.documents,
            weighting,
            to_slots,
            known,
            np.empty((2, longest), np.float32),
        )
        return Rows(starts, rows.columns, rows.values, self.buckets.size if to_slots else rows.width), known

    def dump(self) -> dict[str, Any]:
        """Slots' buckets as differences, which compress well, then the buckets that have none."""
        others = np.flatnonzero(self._cells.view("<u8").ravel() - np.uint64(1) < _MOST_DOCUMENTS).astype(np.uint32)
        buckets = np.concatenate([self.buckets, others])
        return {
            "documents": self.documents,
            "slots": self.buckets.size,
            "steps": np.diff(buckets, prepend=np.uint32(0)),
            "frequencies": self.of(buckets),
        }

    @classmethod
    def restore(cls, state: Section, bits: int) -> "Frequencies":
        self, buckets = cls(bits), np.cumsum(state.array("steps", np.uint32, (None,)), dtype=np.uint32)
        if buckets.max(initial=0) >> bits:
            state.refuse("has a bucket out of range")
        self.documents, self.buckets = state.integer("documents"), buckets[: state.integer("slots", 0, buckets.size)]
        frequencies = state.array(
            "frequencies", np.uint32, buckets.shape, high=min(self.documents, int(_MOST_DOCUMENTS))
        )
        cells = np.zeros((buckets.size, 2), np.uint32)
        cells[:, 0], cells[: self.buckets.size, 1] = frequencies, np.arange(1, self.buckets.size + 1, dtype=np.uint32)
        self._cells.view(np.uint64).ravel()[buckets] = cells.view(np.uint64).ravel()
        return self

    def __reduce__(self) -> Any:
        return _unpickle, (self.dump(), len(self._cells).bit_length() - 1)


def _unpickle(state: dict[str, Any], bits: int) -> Frequencies:
    return Frequencies.restore(Section(state, "pickle"), bits)


@kernel
def _count(buckets: U32In, recent: U8, cells: U32) -> None:
    """Add 1 to each bucket's byte, and carry into its cell."""
    for k in range(buckets.size):
        prefetch(recent, buckets[np.uint64(min(k + _AHEAD, buckets.size - 1))])
        recent[buckets[k]] += 1
        if not recent[buckets[k]]:
            place = np.uint64(2) * buckets[k]
            cells[place] = min(np.uint32(cells[place] + 256), _MOST_DOCUMENTS)


@kernel
def _add_recent(recent: U8In, cells: U32) -> None:
    """Add each bucket's byte to its documents."""
    for j in range(recent.size):
        cells[2 * j] = min(np.uint32(cells[2 * j] + recent[j]), _MOST_DOCUMENTS)


@inlined
def _log(x: float) -> float:
    """The natural logarithm of a positive float32, in arithmetic that LLVM can vectorise."""
    single = np.float32
    exponent = np.int32(np.int32(single(x).view(np.int32) - 0x3F3504F3) >> 23)  # so the rest is within √2 of 1
    rest = np.int32(single(x).view(np.int32) - (exponent << 23)).view(np.float32)
    s = (rest - single(1)) / (rest + single(1))
    series = single(2) + s * s * (single(2 / 3) + s * s * (single(2 / 5) + s * s * single(2 / 7)))
    return single(exponent) * single(0.6931471805599453) + s * series


@kernel
def _weigh(
    starts: I64,
    columns: U32,
    values: F32,
    cells: U32In,
    documents: int,
    weighting: Weighting,
    to_slots: bool,
    known: F32,
    room: F32Matrix,
) -> None:
    """Rewrite a CSR matrix of counts in place, and fill `known`."""
    one, rarest = np.float32(1), np.float32(1 + np.log(1.0 + documents))
    frequencies, slots = room[0], room[1].view(np.uint32)
    start, size, last = starts[0], np.uint64(starts[0]), max(starts[-1] - 1, 0)
    for i in range(known.size):
        buckets, row = columns[start : starts[i + 1]], values[start : starts[i + 1]]
        for k in range(row.size if weighting.idf or to_slots else 0):
            prefetch(cells, 2 * np.int64(columns[np.uint64(min(start + k + _AHEAD, last))]))
            place = np.uint64(2) * buckets[k]
            frequencies[k], slots[k] = np.int32(cells[place]), cells[place + np.uint64(1)]
        if weighting.counts != RAW:
            for k in range(row.size):
                row[k] = one + _log(row[k]) if weighting.counts == LOGARITHMIC else one
        if weighting.idf:
            for k in range(row.size):
                row[k] *= rarest - _log(one + frequencies[k])
        total = squares = known_squares = np.float32(0)
        for k in range(row.size):
            total += row[k]
            squares += row[k] * row[k]
            known_squares += row[k] * row[k] if slots[k] else np.float32(0)
        known[i] = known_squares / squares if row.size else 0
        factor = one if weighting.norm == NO_NORM else one / (total if weighting.norm == L1 else np.sqrt(squares))
        start = starts[i + 1]
        if to_slots:
            for k in range(row.size):
                columns[size], values[size] = slots[k] - 1, row[k] * factor
                size += np.uint64(slots[k] != 0)
            starts[i + 1] = size
        else:
            for k in range(row.size):
                row[k] *= factor
