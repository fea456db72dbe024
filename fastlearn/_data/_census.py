"""Choosing rows to validate on: fairly from each class, over the whole input, and with copies on one side.

A row is chosen if its key is under its class's *bar*. A `Census` has each class's smallest keys, so it can set the bars
for any share. It is a bottom-k sketch, which gives the same result however the rows are ordered, cut or spread out.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, I64, U8, I32In, I64In, Int, U32In, inlined, kernel
from fastlearn._data._examples import Examples
from fastlearn._data._keys import BY_CONTENT, BY_NUMBER, Keyed, remixed

_KEYS = 1 << 32
_KEPT_KEYS, _FEWEST_KEPT = 1 << 13, 16  # in all, and for each class
_SHORT_ROW = 20  # non-zeros; longer rows are not equal by chance
_SHORT_SAMPLE = 2000  # rows
_AGREEING = 0.15  # the share of chance's disagreement on the label that sets of copies stay under
_RECURRING = 10  # times that a typical text comes, if texts are values and not documents

Floats = NDArray[np.float64]


def strata_of(examples: Examples) -> NDArray[np.int64]:
    """1 plus each row's first label, or 0 for a row with none."""
    starts, labels = examples.label_starts, np.append(examples.labels, 0)
    return (labels[starts[:-1]] + 1) * (starts[:-1] < starts[1:])


class Split(NamedTuple):
    """Which rows are chosen. The arrays are by stratum."""

    #: Which of a row's keys counts.
    column: int
    bars: NDArray[np.int64]
    #: The chosen keys that rows of several classes have.
    shared: NDArray[np.uint32]
    #: About how many different rows are chosen, and how many rows there are in all.
    chosen: Floats
    rows: Floats

    def takes(self, keyed: Keyed) -> NDArray[np.bool_]:
        keys, taken = np.ascontiguousarray(keyed.keys[:, self.column]), np.empty(len(keyed.keys), bool)
        _fill_taken(keyed.examples.labels, keyed.examples.label_starts, keys, self.bars, taken.view(np.uint8))
        return taken | np.isin(keys, self.shared) if self.shared.size else taken

    def may_take(self, keys: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """As `takes`, whatever the rows' classes."""
        return keys[:, self.column].astype(np.int64) < self.bars.max()

    def part(self, stratum: int, share: float) -> "Split":
        """A share of the chosen rows of one stratum."""
        shares = share * (np.arange(len(self.bars)) == stratum)
        bars = (self.bars * shares).astype(np.int64)
        return self._replace(bars=bars, shared=self.shared[:0], chosen=self.chosen * shares)


class _Sketch:
    """Each stratum's smallest keys, and how many rows have each. A *cell* is a stratum and a key in one number."""

    def __init__(self) -> None:
        self._cells, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._new: list[NDArray[np.int64]] = []
        self._n_new = 0
        #: A key above its stratum's last is of no more interest.
        self._lasts = np.zeros(0, np.int64)

    def add(self, examples: Examples, keys: NDArray[np.uint32], n_strata: int) -> None:
        self._lasts = np.append(self._lasts, np.full(n_strata - len(self._lasts), _KEYS))
        keys, done = np.ascontiguousarray(keys), 0
        while done < len(keys):
            cells = np.empty(min(len(keys) - done, 2 * _KEPT_KEYS), np.int64)
            done, size = _list_cells(examples.labels, examples.label_starts, keys, self._lasts, done, cells)
            self._new.append(cells[:size].copy())
            self._n_new += size
            if self._n_new >= 2 * max(self._cells.size, _KEPT_KEYS):
                self.tidy(n_strata)

    def merge(self, other: "_Sketch", places: NDArray[np.int64], n_strata: int) -> None:
        """The other's stratum `k` is our `places[k]`."""
        strata, keys, counts, _ = other.tidy(len(places))
        self._cells, self._counts = np.append(self._cells, places[strata] << 32 | keys), np.append(self._counts, counts)
        self._sort(n_strata)

    def tidy(self, n_strata: int) -> tuple[NDArray[np.int64], ...]:
        """The strata and keys in order, their counts, and each stratum's last key if it has more than are kept."""
        if self._new or len(self._lasts) != n_strata:
            self._sort(n_strata)
        return self._cells >> 32, self._cells & _KEYS - 1, self._counts, self._lasts

    def _sort(self, n_strata: int) -> None:
        new, counts = np.unique(np.concatenate([self._cells[:0], *self._new]), return_counts=True)
        cells, counts = np.append(self._cells, new), np.append(self._counts, counts)
        order = np.argsort(cells, kind="stable")
        firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        cells, counts = cells[order[firsts]], np.add.reduceat(counts[order], firsts) if cells.size else counts
        strata, most = cells >> 32, max(_KEPT_KEYS // n_strata, _FEWEST_KEPT)
        ranks = np.arange(cells.size) - np.searchsorted(strata, np.arange(n_strata))[strata]
        lasts = np.full(n_strata, _KEYS)
        lasts[strata[ranks == most - 1]] = cells[ranks == most - 1] % _KEYS
        self._cells, self._counts, self._lasts = cells[ranks < most], counts[ranks < most], lasts
        self._new, self._n_new = [], 0


class Census:
    """What choosing needs to know of an input. All its rows are counted, and the keys of all or a sample are added."""

    def __init__(self, has_texts: bool = False) -> None:
        self._has_texts = has_texts
        #: By stratum: the rows counted, and those added.
        self._rows, self._added = np.zeros(1), np.zeros(1)
        self._sketches = _Sketch(), _Sketch()
        #: A random sample of the short rows: a key for each, and then a hash of each entry.
        self._short = np.zeros((0, _SHORT_ROW), np.uint32)
        self._n_short = 0

    @classmethod
    def of(cls, keyed: Keyed) -> "Census":
        self = cls()
        self.add(keyed)
        self._rows = self._added.copy()
        return self

    def count(self, examples: Examples) -> None:
        self._widen(int(examples.labels.max(initial=-1)) + 2)
        _count_strata(examples.labels, examples.label_starts, self._rows)

    def add(self, keyed: Keyed) -> None:
        self._widen(int(keyed.examples.labels.max(initial=-1)) + 2)
        _count_strata(keyed.examples.labels, keyed.examples.label_starts, self._added)
        for column, sketch in enumerate(self._sketches[: keyed.keys.shape[1]]):
            sketch.add(keyed.examples, keyed.keys[:, column], len(self._rows))
        if not self._has_texts and keyed.keys.shape[1] > BY_CONTENT:
            self._sample_short_rows(keyed)

    def merge(self, other: "Census", codes: NDArray[np.integer]) -> None:
        """Take in the census of other rows, whose label `k` is our `codes[k]`."""
        places = np.append(0, codes.astype(np.int64) + 1)
        self._widen(int(places.max()) + 1)
        self._has_texts |= other._has_texts
        np.add.at(self._rows, places[: len(other._rows)], other._rows)
        np.add.at(self._added, places[: len(other._rows)], other._added)
        for mine, theirs in zip(self._sketches, other._sketches, strict=True):
            mine.merge(theirs, places, len(self._rows))
        self._keep_short(other._short, other._n_short)

    def _widen(self, n_strata: int) -> None:
        if (more := n_strata - len(self._rows)) > 0:
            self._rows, self._added = np.pad(self._rows, (0, more)), np.pad(self._added, (0, more))

    def _sample_short_rows(self, keyed: Keyed) -> None:
        rows, keys = keyed.examples.rows, keyed.keys[:, BY_NUMBER]
        short = np.flatnonzero(np.diff(rows.starts) < _SHORT_ROW)
        few = short[keys[short] <= self._short[-1, 0]] if len(self._short) == _SHORT_SAMPLE else short
        few = few[np.argpartition(keys[few], _SHORT_SAMPLE)[:_SHORT_SAMPLE]] if few.size > _SHORT_SAMPLE else few
        rows, sample = rows.take(few), np.zeros((few.size, _SHORT_ROW), np.uint32)
        is_entry = np.arange(_SHORT_ROW - 1) < np.diff(rows.starts)[:, None]
        sample[:, 0], sample[:, 1:][is_entry] = keys[few], remixed(rows.columns) + rows.values.view(np.uint32)
        self._keep_short(sample, short.size)

    def _keep_short(self, sample: NDArray[np.uint32], n_short: int) -> None:
        both = np.vstack([self._short, sample])
        self._short, self._n_short = (
            both[np.argsort(both[:, 0], kind="stable")[:_SHORT_SAMPLE]],
            self._n_short + n_short,
        )

    @functools.cached_property
    def has_copies(self) -> bool:
        """Whether equal rows are copies of one row, as opposed to observations that happen to be alike.

        They are not if a few values in a few columns make as many rows equal by chance. Nor are they if their labels
        often differ, unless they are documents or other long rows that come only a few times each.
        """
        _, keys, counts, lasts = self._sketches[BY_CONTENT].tidy(len(self._rows))
        whole = keys <= lasts.min()  # every class has kept these keys
        _, sets, labels = np.unique(keys[whole], return_inverse=True, return_counts=True)
        sizes = np.bincount(sets, counts[whole])
        if not (sizes > 1).any():
            return bool(keys.size)
        are_short, added = 2 * self._n_short > self._added.sum(), self._added.sum()
        if are_short and 2 * added * self._chance_of_a_pair() > sizes.mean() - 1:
            return False
        by_chance = (1 - np.square(self._added / added).sum() ** (sizes - 1)).sum()
        agree = np.count_nonzero(labels > 1) <= _AGREEING * by_chance
        return bool(agree or (not are_short and np.median(sizes) < _RECURRING))

    def _chance_of_a_pair(self) -> float:
        """That two short rows are equal, were their entries independent."""
        size = len(self._short)
        counts = (np.unique(entries, return_counts=True)[1] for entries in self._short[:, 1:].T)
        return float(np.prod([own @ (own - 1) / max(size * (size - 1), 1) for own in counts]))

    @property
    def _column(self) -> int:
        return BY_CONTENT if self.has_copies else BY_NUMBER

    @functools.cached_property
    def distinct(self) -> Floats:
        """About how many different rows each stratum has. Exact for a small one."""
        strata, _, _, lasts = self._sketches[self._column].tidy(len(self._rows))
        kept, added = np.bincount(strata, minlength=len(lasts)), self._added.clip(1)
        found = np.minimum(np.where(lasts < _KEYS, (kept - 1) * _KEYS / (lasts + 1), kept), added)
        unseen = 1 - self._added / self._rows.clip(1)
        # From a sample, by the first-order jackknife of Haas, Naughton, Seshadri and Stokes (1995).
        return np.where(self._added > 0, found / (1 - unseen * found / added), self._rows)

    def split(self, shares: Floats | float) -> Split:
        """The split that takes this share of each stratum's different rows: exactly, where the keys are known."""
        strata, keys, _, _ = self._sketches[self._column].tidy(len(self._rows))
        chosen, starts = self.distinct * shares, np.searchsorted(strata, np.arange(len(self._rows) + 1))
        order = np.argsort(np.append(keys, 0)[starts[:-1]], kind="stable")  # whatever the classes' codes
        counts = np.zeros(len(chosen), np.int64)
        counts[order] = np.diff(np.floor(np.cumsum(chosen[order]) + 1e-6), prepend=0)  # what is rounded off carries on
        known = (self._added == self._rows) & (counts <= np.diff(starts))
        exact = np.where(counts > 0, np.append(keys, 0).take(starts[:-1] + counts - 1, mode="clip") + 1, 0)
        bars = np.where(known, exact, np.multiply(shares, _KEYS)).astype(np.int64)
        values, classes = np.unique(keys, return_counts=True)
        shared = values[classes > 1]
        shared = shared[np.isin(shared, keys[keys < bars[strata]])]
        return Split(self._column, bars, shared.astype(np.uint32), chosen, self._rows)


@inlined
def _stratum(labels: I32In, starts: I64In, i: Int) -> Int:
    return np.uint64(labels[np.uint64(starts[i])] + 1 if starts[i] < starts[i + 1] else 0)


@kernel
def _count_strata(labels: I32In, starts: I64In, counts: F64) -> None:
    for i in range(starts.size - 1):
        counts[_stratum(labels, starts, i)] += 1


@kernel
def _fill_taken(labels: I32In, starts: I64In, keys: U32In, bars: I64In, taken: U8) -> None:
    for i in range(taken.size):
        taken[i] = keys[i] < bars[min(_stratum(labels, starts, i), np.uint64(bars.size - 1))]


@kernel
def _list_cells(labels: I32In, starts: I64In, keys: U32In, lasts: I64In, first: int, cells: I64) -> tuple[int, int]:
    """Fill in the cells of interest from row `first` on. Returns the row that it got to, and how many it found."""
    size = 0
    for i in range(first, keys.size):
        if size == cells.size:
            return i, size
        stratum = _stratum(labels, starts, i)
        cells[size] = np.int64(stratum) << 32 | keys[i]
        size += keys[i] <= lasts[stratum]
    return keys.size, size
