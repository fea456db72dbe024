"""Counts for many classes, of which only those that occur are stored.

Each slot has a list of classes, in rising order, with their counts. All lists lie in one pair of arrays. A list that
outgrows its room moves to their end, and when they are full the lists are copied to new ones, without the gaps.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Pieces, Section, current_monitor
from fastlearn._bayes._table import Floats, Slots, Table, allocate, narrowed
from fastlearn._compile import F32, F64, I64, U32, F32In, F64In, I32In, I64In, Int, U32In, inlined, kernel
from fastlearn._data import Examples, Rows, cut_spans, starts_of
from fastlearn._learning import keep_rows
from fastlearn._scores import dump_pattern, restore_pattern
from fastlearn._system import require_memory

BYTES_A_SLOT = 32  # 16 here, and the rest in the weights that prediction derives
_BYTES_A_COUNT = 36  # 12, as much again in spare room and gaps, and a copy of it or the weight derived from it
_EVICTED = 0.25  # the share of a full table that goes at once
_FREQUENCY_POWER = 0.25  # more of it loses the rare words that tell many classes apart
_AT_ONCE = 1 << 18  # counts


class Lists(NamedTuple):
    """Slot `j` has `lengths[j]` classes and counts from `starts[j]` on, and room for `rooms[j]`."""

    starts: I64
    lengths: U32
    rooms: U32
    classes: U32
    counts: F64


class Cells(NamedTuple):
    """Amounts to add to some counts."""

    slots: U32In
    classes: I32In
    amounts: F64In


class CountLists:
    """A table of counts by slot and class. Where they pass `most_bytes`, the least useful are dropped."""

    key = "lists"

    def __init__(self, slots: int, n_classes: int) -> None:
        self.slots, self.n_classes = slots, n_classes
        self.most_bytes: int | None = None
        #: The sum of the counts that were dropped.
        self.dropped = 0.0
        self._set(np.zeros(slots, np.uint32), np.zeros(0, np.uint32), np.zeros(0))

    def _set(self, lengths: NDArray[np.uint32], classes: NDArray[np.uint32], counts: Floats) -> None:
        """Take lists that follow each other with no room to spare."""
        self.lists = Lists(starts_of(lengths)[:-1], lengths, lengths.copy(), classes, counts)
        self.stored = self._used = len(counts)

    def grown(self, slots: int, n_classes: int, positions: NDArray[np.integer]) -> "CountLists":
        """Former class `k` becomes `positions[k]`. There are slots to spare, so that small batches stay cheap."""
        if slots > len(self.lists.starts):
            more = 0, max(slots, self.slots * 5 // 4) - len(self.lists.starts)
            starts, lengths, rooms, classes, counts = self.lists
            self.lists = Lists(np.pad(starts, more), np.pad(lengths, more), np.pad(rooms, more), classes, counts)
        if n_classes > self.n_classes:
            for first in range(0, self._used, _AT_ONCE):
                part = self.lists.classes[first : min(first + _AT_ONCE, self._used)]
                part[:] = positions[part]
        self.slots, self.n_classes = slots, n_classes
        return self

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Drop all but these rising slots. Their lists become gaps."""
        before = self._total()
        for table in self.lists[:3]:
            keep_rows(table, slots, self.slots)
        self.slots, self.stored = len(slots), int(self.lists.lengths.sum(dtype=np.int64))
        self.dropped += max(before - self._total(), 0.0)

    def mixed(self, mixture: Any) -> "CountLists | Table":
        """As `Table`'s. Two classes get a table."""
        from scipy.sparse import csr_matrix

        new = CountLists(self.slots, mixture.shape[1])
        new.dropped, new.most_bytes = self.dropped, self.most_bytes
        for slots, classes, amounts in self.parts():
            own = (csr_matrix((amounts, (slots, classes)), (self.slots, self.n_classes)) @ mixture).tocoo()
            new._add(Cells(own.row.astype(np.uint32), own.col.astype(np.int32), own.data))
        return new if new.n_classes > 2 else Table(new.dense(), new.slots)

    def _total(self) -> float:
        return sum(float(part.sum()) for part in self.amounts())

    def add_examples(self, examples: Examples, threshold: np.float32, checked: bool) -> tuple[Floats, float]:
        """As `Table`'s, for checked values that count as they are."""
        assert checked and threshold < 0
        lengths = np.zeros(self.n_classes)
        for first, stop in examples.rows.cuts(_AT_ONCE):
            rows = examples.rows.slice(first, stop).trimmed()
            sizes = rows.starts[1:] - rows.starts[:-1]
            labels, weights = examples.labels[first:stop].repeat(sizes), examples.weights[first:stop].repeat(sizes)
            cells = Cells(rows.columns, labels, weights * rows.values)
            self._add(cells)
            lengths += np.bincount(labels, cells.amounts, len(lengths))
        return lengths, float(examples.weights @ np.diff(examples.rows.starts))

    def add_table(self, table: "CountLists | Table", slots: NDArray[np.integer], classes: NDArray[np.integer]) -> None:
        """Add a table whose slot `j` is our `slots[j]`, and whose class `k` our `classes[k]`."""
        for own_slots, own_classes, counts in table.parts():
            self._add(Cells(slots[own_slots].astype(np.uint32), classes[own_classes].astype(np.int32), counts))
        self.dropped += table.dropped

    def _add(self, cells: Cells) -> None:
        most = self._most_counts
        while len(cells.slots):
            done, self._used, self.stored = _add(self.lists, cells, self.n_classes, self._used, self.stored, most)
            cells = Cells(cells.slots[done:], cells.classes[done:], cells.amounts[done:])
            if self.stored > most:
                self._evict(int((1 - _EVICTED) * most))
            elif len(cells.slots):
                self._repack()

    @property
    def _most_counts(self) -> int:
        if self.most_bytes is None:
            return 1 << 62
        return max(self.most_bytes - BYTES_A_SLOT * self.slots, self.most_bytes // 2) // _BYTES_A_COUNT

    def _evict(self, kept: int) -> None:
        """Keep about so many counts. One is worth more the larger it is, and the more often its feature comes."""
        if not self.dropped:
            current_monitor().warn("To bound memory, the least useful counts are dropped. Raise --memory to keep them.")
        factors, step = np.zeros(self.slots, np.float32), self.stored // _AT_ONCE + 1
        _fill_totals(self.lists, factors)
        factors **= np.float32(_FREQUENCY_POWER)
        sample = np.sort(np.concatenate([counts[::step] * factors[slots[::step]] for slots, _, counts in self.parts()]))
        place = len(sample) * (self.stored - kept) // self.stored
        least = sample[place]
        first, stop = sample.searchsorted(least), sample.searchsorted(least, "right")
        self.dropped += _drop(self.lists, factors, least, (place + 1 - first) / (stop - first))
        self.stored = int(self.lists.lengths.sum(dtype=np.int64))
        self._repack()

    def _repack(self) -> None:
        stored = self.stored
        size = stored * 7 // 4 + self.slots // 4 + self.n_classes
        require_memory(
            float(_BYTES_A_COUNT * stored),
            f"The {stored:,} counts of {self.slots:,} features in {self.n_classes:,} classes",
            "Use fewer features, or a Model, which keeps to its memory setting.",
        )
        lengths = self.lists.lengths
        rooms = lengths + lengths // 8
        starts = starts_of(rooms)
        new = Lists(starts[:-1], lengths, rooms, np.zeros(size, np.uint32), np.zeros(size))
        _copy(self.lists, np.arange(self.slots), new.starts, new.classes, new.counts)
        self.lists, self._used = new, int(starts[-1])

    def _packed(self, slots: Slots) -> tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]:
        """These slots' lengths, classes and counts, without gaps."""
        slots = self._numbered(slots)
        starts = starts_of(lengths := self.lists.lengths[slots])
        classes, counts = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
        _copy(self.lists, slots, starts, classes, counts)
        return lengths, classes, counts

    def _numbered(self, slots: Slots) -> NDArray[np.int64]:
        return np.arange(*slots.indices(self.slots)) if isinstance(slots, slice) else slots.astype(np.int64)

    def parts(self) -> Iterator[Cells]:
        """All the counts, in order, a bounded number at a time."""
        for first, stop in cut_spans(starts_of(self.lists.lengths[: self.slots]), _AT_ONCE):
            lengths, classes, counts = self._packed(slice(first, stop))
            yield Cells(np.arange(first, stop, dtype=np.uint32).repeat(lengths), classes.view(np.int32), counts)

    def amounts(self) -> Iterator[Floats]:
        return (part.amounts for part in self.parts())

    def is_seen(self, slots: Slots = slice(None)) -> NDArray[np.bool_]:
        return self.lists.lengths[: self.slots][slots] > 0

    def dense(self) -> Floats:
        table = allocate((self.slots, self.n_classes))
        for slots, classes, counts in self.parts():
            table[slots, classes] = counts
        return table

    def log_gains(self, slots: Slots, factors: Floats, alpha: float, scale: float) -> Rows:
        """`scale` × log((count × the class's factor + α) / α), with a row for each of these slots."""
        slots = self._numbered(slots)
        starts = starts_of(self.lists.lengths[slots])
        classes, gains = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
        _fill_gains(self.lists, slots, factors, alpha, scale, classes, gains)
        return Rows(starts, classes, gains, self.n_classes)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "lists": self._packed(slice(None))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._set(*(np.require(part, requirements="W") for part in state["lists"]))  # joblib may map them read-only

    def dump(self) -> dict[str, Any]:
        kind = np.result_type(np.uint8, *{narrowed(part).dtype for part in self.amounts()})
        pattern = dump_pattern(
            self.lists.lengths[: self.slots], (part.classes for part in self.parts()), self.n_classes
        )
        counts = Pieces(kind, self.stored, self.amounts())
        return {**pattern, "counts": counts, "dropped": self.dropped}

    @classmethod
    def restore(cls, state: Section, slots: int, n_classes: int) -> "CountLists":
        starts, classes = restore_pattern(state, slots, n_classes)
        counts = state.array("counts", state.value("counts", np.ndarray).dtype, classes.shape, low=0)
        if not np.isin(np.flatnonzero(classes[1:] <= classes[:-1]) + 1, starts).all():
            state.refuse("lists a feature's classes out of order")
        self = cls(0, n_classes)
        self.slots, self.dropped = slots, state.number("dropped", 0)
        self._set(np.diff(starts).astype(np.uint32), np.require(classes, None, "W"), np.require(counts, float, "W"))
        return self


@inlined
def places(lists: Lists, slot: Int) -> range:
    """Where a slot's classes and counts are."""
    start = np.uint64(lists.starts[slot])
    return range(start, start + lists.lengths[slot])


@inlined
def _search(classes: U32, wanted: Int) -> Int:
    """How many of the rising `classes` are below the `wanted` one."""
    low, size = np.int64(0), classes.size
    while size > 1:
        half = size >> 1
        low += half * (classes[np.uint64(low + half - 1)] < wanted)
        size -= half
    return low + (size > 0 and classes[np.uint64(low)] < wanted)


@inlined
def _move(lists: Lists, source: Int, target: Int, length: Int) -> None:
    """Copy some classes and counts to a later place."""
    for n in range(length - 1, -1, -1):
        lists.classes[np.uint64(target + n)] = lists.classes[np.uint64(source + n)]
        lists.counts[np.uint64(target + n)] = lists.counts[np.uint64(source + n)]


@kernel
def _add(lists: Lists, cells: Cells, n_classes: int, used: int, stored: int, most: int) -> tuple[int, int, int]:
    """Add cells until the arrays are full or hold over `most`. Returns how many, and the new `used` and `stored`."""
    for k in range(cells.slots.size):
        if stored > most:
            return k, used, stored
        if not cells.amounts[k]:
            continue
        slot, wanted = cells.slots[k], cells.classes[k]
        start, length = lists.starts[slot], np.int64(lists.lengths[slot])
        place = _search(lists.classes[start : start + length], wanted)
        if place == length or lists.classes[start + place] != wanted:
            if length == lists.rooms[slot]:
                room: Int = min(length + length // 2 + 1, n_classes)
                if used + room > lists.counts.size:
                    return k, used, stored
                _move(lists, start, used, length)
                lists.starts[slot], lists.rooms[slot] = used, room
                start, used = used, used + room
            _move(lists, start + place, start + place + 1, length - place)
            lists.classes[start + place], lists.counts[start + place] = wanted, 0.0
            lists.lengths[slot] += 1
            stored += 1
        lists.counts[start + place] += cells.amounts[k]
    return cells.slots.size, used, stored


@kernel
def _fill_totals(lists: Lists, totals: F32) -> None:
    for slot in range(totals.size):
        total = 0.0
        for n in places(lists, slot):
            total += lists.counts[n]
        totals[slot] = min(max(total, 1e-30), 1e30)


@kernel
def _drop(lists: Lists, factors: F32In, least: float, share: float) -> float:
    """Drop the counts worth less than `least`, and this share of those worth just that. Returns their sum.

    A count is worth itself times its slot's factor.
    """
    dropped = due = 0.0
    for slot in range(factors.size):
        kept = lists.starts[slot]
        for n in places(lists, slot):
            count = lists.counts[n]
            due += share * (count * factors[slot] == least)
            if count * factors[slot] < least or due >= 1:
                dropped, due = dropped + count, due - (due >= 1)
            else:
                lists.classes[kept], lists.counts[kept] = lists.classes[n], count
                kept += 1
        lists.lengths[slot] = kept - lists.starts[slot]
    return dropped


@kernel
def _copy(lists: Lists, slots: I64In, starts: I64In, classes: U32, counts: F64) -> None:
    """Copy the list of `slots[j]` to `classes` and `counts`, from `starts[j]` on."""
    for j in range(slots.size):
        target = np.uint64(starts[j])
        for n in places(lists, slots[j]):
            classes[target], counts[target] = lists.classes[n], lists.counts[n]
            target += np.uint64(1)


@kernel
def _fill_gains(
    lists: Lists, slots: I64In, factors: F64In, alpha: float, scale: float, classes: U32, gains: F32
) -> None:
    size, log_alpha = 0, np.log(alpha)
    for slot in slots:
        for n in places(lists, slot):
            classes[size] = lists.classes[n]
            gains[size] = scale * (np.log(lists.counts[n] * factors[lists.classes[n]] + alpha) - log_alpha)
            size += 1
