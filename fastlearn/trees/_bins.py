"""The training matrix with a bin's number in place of each entry, for histograms. Zeros stay implicit.

A feature's positive values form one *ray* of bins and its negative values another, each from the outermost value
towards zero. So the far side of any split is the first few bins of a ray.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, I32, I64, U32, U64, inlined, kernel
from fastlearn._data import starts_of
from fastlearn.trees._sorted import (
    ZERO_KEY,
    SortedColumns,
    column_spans,
    count_below,
    key_of,
    row_of,
    threshold_between,
)


class Bins(NamedTuple):
    """Bin `b` holds the sorted entries `firsts[b]:stops[b]`, and ends, towards zero, at `thresholds[b]`."""

    features: I32
    thresholds: F32
    firsts: I64
    stops: I64


class Binned(NamedTuple):
    """Row `i` is in the bins `cells[starts[i]:starts[i + 1]]`."""

    starts: I64
    cells: U32
    #: 0 for the first bin of a ray, else 1.
    follows: F32
    features: I32
    thresholds: F32
    columns: SortedColumns


def bin_columns(columns: SortedColumns, n_rows: int, max_bins: int, min_leaf: int) -> Binned:
    """Bin every ray with at least `min_leaf` entries; the others can make no split."""
    parts, lengths = [], np.zeros(n_rows, np.int64)
    for first, stop in column_spans(columns) or [(0, 0)]:
        room = columns.starts[stop] - columns.starts[first]
        part = Bins._make(np.empty(room, kind) for kind in (np.int32, np.float32, np.int64, np.int64))
        count = _cut_columns(columns, first, stop, -(-n_rows // max_bins), max_bins, min_leaf, part)
        parts.append(Bins._make(array[:count].copy() for array in part))
        _scatter(columns.entries, parts[-1], 0, lengths, np.empty(0, np.uint32))
    starts = starts_of(lengths)
    cursors, cells = starts[:-1].copy(), np.empty(starts[-1], np.uint32)
    for part, number in zip(parts, starts_of(np.array([part.features.size for part in parts])), strict=False):
        _scatter(columns.entries, part, number, cursors, cells)
    features = np.concatenate([part.features for part in parts])
    thresholds = np.concatenate([part.thresholds for part in parts])
    follows = np.diff(2 * features.astype(np.int64) + (thresholds < 0), prepend=-1) == 0
    return Binned(starts, cells, follows.astype(np.float32), features, thresholds, columns)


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
        least = 1 if _count_values(column) <= min(max_bins, column.size // 4) else quantile
        negatives = count_below(column, ZERO_KEY)
        for start, length, step in ((column.size - 1, column.size - negatives, -1), (0, negatives, 1)):
            binned = 0
            for moved in range(min_leaf, length + 1):
                last, opening = start + (moved - 1) * step, start + binned * step
                key, next_key = key_of(column[last]), key_of(column[last + step]) if moved < length else ZERO_KEY
                if key != next_key and (moved - binned >= least or moved == length):
                    bins.features[count], bins.thresholds[count] = feature, threshold_between(key, next_key)
                    bins.firsts[count], bins.stops[count] = offset + min(opening, last), offset + max(opening, last) + 1
                    count, binned = count + 1, moved
    return count


@kernel
def _scatter(entries: U64, bins: Bins, first_number: int, cursors: I64, cells: U32) -> None:
    """Advance each row's cursor for each of its bins, after writing the bin's number there unless `cells` is empty."""
    for b in range(bins.features.size):
        for entry in entries[bins.firsts[b] : bins.stops[b]]:
            if cells.size:
                cells[cursors[row_of(entry)]] = first_number + b
            cursors[row_of(entry)] += 1
