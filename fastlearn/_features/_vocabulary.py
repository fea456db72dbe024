"""The hashed features that a learner has weights for."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import ModelFile, Section
from fastlearn._compile import U32, Int, U32In, kernel, prefetch
from fastlearn._data import Rows
from fastlearn._features._frequencies import MOST_DOCUMENTS, Buckets, Frequencies, pieces
from fastlearn._features._weighting import (
    LEVEL_BITS,
    LEVELS,
    SLOTS,
    WEIGHERS,
    Weighting,
    WeightingTask,
    level_of,
    levels,
    weigh,
)
from fastlearn._learning import Growing

_LEVEL = np.uint32((1 << LEVEL_BITS) - 1)
_MOST_SLOTS = (1 << 32 - LEVEL_BITS) - 1
_BEYOND_THE_CACHE = 1 << 19  # slots
_NEARLY_ALL = 0.9


class Vocabulary:
    """Gives buckets their *slots* in the learner's table.

    A bucket's slot shares one 32-bit cell with its rounded frequency, so weighing an entry waits for memory once, and
    on a table half the size of an exact one. If nearly all buckets need a slot, each is its own, and the table is a
    quarter of that size. `admit` brings the cells up to date with `frequencies`.
    """

    def __init__(self, frequencies: Frequencies) -> None:
        self.frequencies, self._kind = frequencies, SLOTS
        #: None where each bucket is its own slot.
        self._buckets: Growing | None = Growing(np.zeros(0, np.uint32))

    @functools.cached_property
    def _cells(self) -> NDArray[Any]:
        """Made when first needed, since a corpus's own vocabulary never has slots."""
        return np.zeros(1 << self.frequencies.bits, np.uint32)

    @property
    def size(self) -> int:
        return self._cells.size if self._buckets is None else self._buckets.items.size

    @property
    def buckets(self) -> NDArray[np.uint32]:
        """The bucket that each slot stands for."""
        return np.arange(self.size, dtype=np.uint32) if self._buckets is None else self._buckets.items

    def buckets_of(self, slots: NDArray[np.integer]) -> NDArray[np.uint32]:
        return slots.astype(np.uint32) if self._buckets is None else self._buckets.items[slots]

    @property
    def slot_frequencies(self) -> NDArray[np.uint32]:
        return self.frequencies.table[slice(None) if self._buckets is None else self._buckets.items]

    def slot_cells(self, even_if_own: bool) -> NDArray[np.uint32]:
        """The `SLOTS` table, for a kernel that does its own weighing. Empty where each bucket is its own slot."""
        if self._kind == SLOTS:
            return self._cells
        if not even_if_own:
            return np.zeros(0, np.uint32)
        return ((self.buckets + 1) << LEVEL_BITS | levels(self.frequencies.table)).astype(np.uint32)

    def admit(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        """Give slots to the buckets seen so far, or those `among` some rows, up to `most` slots in all.

        Only those in `least_documents` count, and the most frequent come first; with 0, unseen ones may get slots too.
        Returns how many are left without.
        """
        table, cells = self.frequencies.table, self._cells
        most = min(most or _MOST_SLOTS, _MOST_SLOTS)
        if among is not None and self._buckets and self.size + among.nnz <= most:
            self._admit_few(among.columns[among.starts[0] : among.starts[-1]], least_documents)
            return 0
        may_take_all = not self.size and not least_documents and _BEYOND_THE_CACHE < table.size <= most
        if may_take_all and np.count_nonzero(table) > _NEARLY_ALL * table.size:
            self._take_all(table)
            return 0
        if self._kind == LEVELS:
            changed = slice(None) if among is None else among.trimmed().columns
            cells[changed] = levels(table[changed])
            return 0
        seen = self.frequencies.seen() if among is None else among.trimmed().columns
        recent = self._recent(seen) if among is None and self.size else None
        self._note_levels(seen if seen.size < table.size // 4 else slice(None))
        if among is None and not self.size and least_documents <= 1:
            new = seen
        else:
            new = seen[(cells[seen] <= _LEVEL) & (table[seen] >= least_documents)]
            new = new if among is None else np.unique(new)
        left_out = min(max(self.size + new.size - most, 0), new.size)
        if left_out == new.size:
            return left_out
        if left_out:
            ranks = table[new]
            if recent is not None:  # the others were left out before, or evicted, and may not be in these rows at all
                ranks[np.isin(new, recent, assume_unique=True)] |= np.uint32(1 << 31)
            new = new[_all_but_least(ranks, left_out)]
        if new.size > _BEYOND_THE_CACHE:  # frequent features then share cache lines and pages in the learner's table
            new = new[np.argsort(~cells[new].astype(np.uint8) >> 4, kind="stable")]
        self._give_slots(new)
        return left_out

    def count_and_admit(self, row: Rows, most: int) -> bool:
        """Count one document's buckets and give them slots, if there is surely room."""
        buckets, size = self._buckets, row.starts.item(1)
        if not buckets or buckets.items.size + size > min(most, _MOST_SLOTS):
            return False
        self._admit_few(row.columns[:size], 1, True)
        self.frequencies.documents += 1
        return True

    def _admit_few(self, buckets: NDArray[np.uint32], least_documents: int, counts: bool = False) -> None:
        """`admit` for the buckets of a batch. If it `counts`, they are first counted as one document's."""
        own = self._buckets
        assert own
        room, size = own.with_room(buckets.size), own.items.size
        own.items = room[: _admit(buckets, self.frequencies.table, counts, least_documents, self._cells, room, size)]

    def _recent(self, buckets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Those of the buckets that have no slot, and whose level has risen since `admit`."""
        buckets = buckets[self._cells[buckets] <= _LEVEL]
        return buckets[self._cells[buckets] != levels(self.frequencies.table[buckets])]

    def newcomers(self, among: Rows | None) -> int:
        """How many buckets lack a slot, of those counted since `admit` or `among` some rows."""
        if self._kind != SLOTS:
            return 0
        if among is None:
            return self._recent(self.frequencies.seen()).size
        buckets = among.trimmed().columns
        return np.unique(buckets[self._cells[buckets] <= _LEVEL]).size

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Take the other slots away, and number these from 0."""
        kept = self.buckets_of(slots)
        if self._kind == SLOTS:
            former = self.buckets
            self._cells[former] = levels(self.frequencies.table[former])
        else:
            self._kind, self._cells = SLOTS, levels(self.frequencies.table)
        self._buckets = Growing(np.zeros(0, np.uint32))
        self._give_slots(kept)

    def admit_all(self) -> None:
        """Make each bucket its own slot, whether or not it has been seen."""
        self._take_all(self.frequencies.table)

    def _take_all(self, frequencies: NDArray[np.uint32]) -> None:
        cells = np.concatenate([levels(frequencies[piece]).astype(np.uint8) for piece in pieces(frequencies.size)])
        self._kind, self._cells, self._buckets = LEVELS, cells, None

    def _note_levels(self, buckets: Buckets) -> None:
        for piece in pieces(self._cells.size) if isinstance(buckets, slice) else [buckets]:
            self._cells[piece] = self._cells[piece] & ~_LEVEL | levels(self.frequencies.table[piece])

    def _give_slots(self, buckets: NDArray[np.uint32]) -> None:
        assert self._buckets is not None
        first = self.size + 1
        self._cells[buckets] |= np.arange(first, first + buckets.size, dtype=np.uint32) << LEVEL_BITS
        self._buckets.extend(buckets)

    def keeping(self, slots: NDArray[np.integer]) -> "Vocabulary":
        """A copy that knows only these slots."""
        kept, buckets = Vocabulary(Frequencies(self.frequencies.bits)), self.buckets_of(slots)
        kept.frequencies.add(buckets, self.frequencies.table[buckets], self.frequencies.documents)
        kept._note_levels(buckets)
        kept._give_slots(buckets)
        return kept

    def weigh(self, rows: Rows, weighting: Weighting) -> tuple[Rows, NDArray[np.float32]]:
        """The learner's rows, which use up these counts, and the share of each that has slots."""
        return weigh(rows, weighting, self.frequencies.documents, self._kind, self._cells, self.size)

    def weigh_one(self, row: Rows, task: WeightingTask, weighting: Weighting) -> Rows:
        """The learner's row, in the arrays of `task`. The counts stay as they are."""
        WEIGHERS[self._kind](row, task, self._cells, self.frequencies.documents, weighting)
        if self._buckets is None:
            return Rows(row.starts, row.columns, task.values, self._cells.size)
        return Rows(task.starts, task.columns, task.values, self._buckets.items.size)

    def dump(self) -> dict[str, Any]:
        """The slots' buckets, then those that have none."""
        listed = None
        if self._kind == SLOTS:
            seen = self.frequencies.seen()
            listed = np.concatenate([self.buckets, seen[self._cells[seen] <= _LEVEL]])
        return {"slots": self.size, **self.frequencies.dump(listed)}

    @classmethod
    def restore(cls, state: Section, bits: int) -> "Vocabulary":
        frequencies, buckets, counts = Frequencies.restore(state, bits)
        self = cls(frequencies)
        slots = state.integer("slots", 0, min(counts.size, _MOST_SLOTS))
        if buckets is None or (slots == buckets.size == 1 << bits and (buckets[1:] > buckets[:-1]).all()):
            self._take_all(counts)
            return self
        self._buckets = Growing(buckets[:slots])
        cells = levels(counts)
        cells[: self.size] |= np.arange(1, self.size + 1, dtype=np.uint32) << LEVEL_BITS
        self._cells[buckets] = cells
        return self

    def __reduce__(self) -> Any:
        return _unpickle, (self.dump(), self.frequencies.bits)


@kernel(trusts=True)
def _admit(buckets: U32In, frequencies: U32, counts: bool, least: int, cells: U32, by_slot: U32, slots: int) -> int:
    """Bring the cells of a batch's buckets up to date. New ones get the next `slots`, whose number is returned."""
    for bucket in buckets:
        prefetch(cells, bucket)
        frequencies[bucket] = min(np.uint32(frequencies[bucket] + counts), MOST_DOCUMENTS)
    for bucket in buckets:
        slot: Int = np.int64(cells[bucket] >> LEVEL_BITS)
        if not slot and frequencies[bucket] >= least:
            by_slot[slots] = bucket
            slot = slots = slots + 1
        cells[bucket] = slot << LEVEL_BITS | level_of(frequencies[bucket])
    return slots


def _all_but_least(frequencies: NDArray[np.uint32], count: int) -> NDArray[np.bool_]:
    """False for the `count` lowest. Of equal ones, the earlier go."""
    edge = np.partition(frequencies, count)[count]
    tied = frequencies == edge
    return (frequencies > edge) | tied & (tied.cumsum(dtype=np.int32) > count - np.count_nonzero(frequencies < edge))


def _unpickle(state: dict[str, Any], bits: int) -> Vocabulary:
    return Vocabulary.restore(Section(state, ModelFile("pickle")), bits)
