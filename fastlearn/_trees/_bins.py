"""The training matrix with each non-zero replaced by the number of its histogram bin.

A feature's positive and negative values are binned as two separate groups, each ordered from its most extreme value
towards zero. So the far side of any split (the side without zero) is the first few bins of one group.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, I32, I64, U32, U64, U64Matrix, inlined, kernel
from fastlearn._data import starts_of
from fastlearn._trees._sorted import (
    ZERO_KEY,
    SortedColumns,
    column_spans,
    count_below,
    key_of,
    row_of,
    threshold_between,
)

PACK = 4
_DENSE = 2  # a feature is dense if at least one row in this many has it
_MOST_PACKED_BINS = (1 << 16) // PACK - 1


class Bins(NamedTuple):
    """Bin `b` holds the sorted entries `firsts[b]:stops[b]`, and ends, towards zero, at `thresholds[b]`."""

    features: I32
    thresholds: F32
    firsts: I64
    stops: I64


class Packs(NamedTuple):
    """The dense features, four to a *pack*, whose histogram fits the fastest cache.

    A pack numbers its own *cells*: first one for each feature's rows that are in no bin, and then its bins.
    """

    #: For each pack and row, the four features' cells in 16 bits each.
    cells: U64Matrix
    #: Pack `p` has the bins `bins[starts[p]:starts[p + 1]]`.
    starts: I64
    bins: I64
    #: For each bin, its feature's place among the dense ones or -1, and its cell.
    places: I32
    own_cells: I32


class Binned(NamedTuple):
    """Beside those in `packs`, row `i` is in the bins `bin_ids[starts[i]:starts[i + 1]]`."""

    starts: I64
    bin_ids: U32
    packs: Packs
    #: 0 for the first bin of a group, and 1 for a bin that continues the group.
    continues: F32
    features: I32
    thresholds: F32
    columns: SortedColumns


def bin_columns(columns: SortedColumns, n_rows: int, max_bins: int, min_leaf: int) -> Binned:
    """Bin every group that has at least `min_leaf` entries. A smaller one cannot make a split."""
    parts = []
    for first, stop in column_spans(columns) or [(0, 0)]:
        capacity = columns.starts[stop] - columns.starts[first]
        part = Bins._make(np.empty(capacity, kind) for kind in (np.int32, np.float32, np.int64, np.int64))
        count = _cut_columns(columns, first, stop, -(-n_rows // max_bins), max_bins, min_leaf, part)
        parts.append(Bins._make(array[:count].copy() for array in part))
    bins = Bins._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    packs, spans = _empty_packs(bins, columns, n_rows), list(pairwise(starts_of(np.array([len(p[0]) for p in parts]))))
    lengths = np.zeros(n_rows, np.int64)
    for first, stop in spans:
        _scatter(columns.entries, bins, first, stop, packs, lengths, np.empty(0, np.uint32))
    starts = starts_of(lengths)
    cursors, bin_ids = starts[:-1].copy(), np.empty(starts[-1], np.uint32)
    for first, stop in spans if bin_ids.size else ():
        _scatter(columns.entries, bins, first, stop, packs, cursors, bin_ids)
    continues = np.diff(2 * bins.features.astype(np.int64) + (bins.thresholds < 0), prepend=-1) == 0
    return Binned(starts, bin_ids, packs, continues.astype(np.float32), bins.features, bins.thresholds, columns)


def _empty_packs(bins: Bins, columns: SortedColumns, n_rows: int) -> Packs:
    """Packs in which no row is in a bin yet."""
    counts = np.bincount(bins.features, minlength=columns.starts.size - 1)
    is_dense = (np.diff(columns.starts) * _DENSE >= n_rows) & (counts > 0) & (counts <= _MOST_PACKED_BINS)
    places = np.where(is_dense, is_dense.cumsum() - 1, -1).astype(np.int32)[bins.features]
    packed, own_cells = np.flatnonzero(places >= 0), np.zeros(places.size, np.int32)
    starts = starts_of(np.bincount(places[packed] // PACK))
    own_cells[packed] = PACK + np.arange(packed.size) - starts[places[packed] // PACK]
    in_no_bin = sum(lane << 16 * lane for lane in range(PACK))
    return Packs(np.full((starts.size - 1, n_rows), in_no_bin, np.uint64), starts, packed, places, own_cells)


@inlined
def _count_values(column: U64) -> int:
    count = 1
    for k in range(1, column.size):
        count += key_of(column[k]) != key_of(column[k - 1])
    return count


@kernel
def _cut_columns(
    columns: SortedColumns, first: int, stop: int, quantile: int, max_bins: int, min_leaf: int, bins: Bins
) -> int:
    """Fill `bins` for the features `first:stop`, and return their number.

    A column with a few repeated values gets a bin for each. Otherwise a bin holds at least `quantile` entries.
    """
    count = 0
    for feature in range(first, stop):
        offset = columns.starts[feature]
        column = columns.entries[offset : columns.starts[feature + 1]]
        min_size = 1 if _count_values(column) <= min(max_bins, column.size // 4) else quantile
        negatives = count_below(column, ZERO_KEY)
        for start, length, step in ((column.size - 1, column.size - negatives, -1), (0, negatives, 1)):
            binned = 0
            for moved in range(min_leaf, length + 1):
                last, opening = start + (moved - 1) * step, start + binned * step
                key, next_key = key_of(column[last]), key_of(column[last + step]) if moved < length else ZERO_KEY
                if key != next_key and (moved - binned >= min_size or moved == length):
                    bins.features[count], bins.thresholds[count] = feature, threshold_between(key, next_key)
                    bins.firsts[count], bins.stops[count] = offset + min(opening, last), offset + max(opening, last) + 1
                    count, binned = count + 1, moved
    return count


@kernel
def _scatter(entries: U64, bins: Bins, first: int, stop: int, packs: Packs, cursors: I64, bin_ids: U32) -> None:
    """Append the sparse ones of the bins `first:stop` to their rows, at their `cursors`.

    If `bin_ids` is empty, only advance the cursors, and put the dense bins in their packs.
    """
    for b in range(first, stop):
        place, own = packs.places[b], entries[bins.firsts[b] : bins.stops[b]]
        if place < 0:
            for entry in own:
                if bin_ids.size:
                    bin_ids[cursors[row_of(entry)]] = b
                cursors[row_of(entry)] += 1
        elif not bin_ids.size:
            for entry in own:
                packs.cells[place // PACK, row_of(entry)] += np.uint64(
                    packs.own_cells[b] - place % PACK << 16 * (place % PACK)
                )
