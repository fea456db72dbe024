"""The training matrix with each non-zero replaced by the number of its histogram bin.

A feature's positive and negative values are binned as two separate groups, each ordered from its most extreme value
towards zero. So the far side of any split (the side without zero) is the first few bins of one group.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, I32, I64, U32, U64, inlined, kernel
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


class Bins(NamedTuple):
    """Bin `b` holds the sorted entries `firsts[b]:stops[b]`, and ends, towards zero, at `thresholds[b]`."""

    features: I32
    thresholds: F32
    firsts: I64
    stops: I64


class Binned(NamedTuple):
    """Row `i` is in the bins `bin_ids[starts[i]:starts[i + 1]]`."""

    starts: I64
    bin_ids: U32
    #: 0 for the first bin of a group, and 1 for a bin that continues the group.
    continues: F32
    features: I32
    thresholds: F32
    columns: SortedColumns


def bin_columns(columns: SortedColumns, n_rows: int, max_bins: int, min_leaf: int) -> Binned:
    """Bin every group that has at least `min_leaf` entries. A smaller one cannot make a split."""
    parts, lengths = [], np.zeros(n_rows, np.int64)
    for first, stop in column_spans(columns) or [(0, 0)]:
        capacity = columns.starts[stop] - columns.starts[first]
        part = Bins._make(np.empty(capacity, kind) for kind in (np.int32, np.float32, np.int64, np.int64))
        count = _cut_columns(columns, first, stop, -(-n_rows // max_bins), max_bins, min_leaf, part)
        parts.append(Bins._make(array[:count].copy() for array in part))
        _scatter(columns.entries, parts[-1], 0, lengths, np.empty(0, np.uint32))
    starts = starts_of(lengths)
    cursors, bin_ids = starts[:-1].copy(), np.empty(starts[-1], np.uint32)
    for part, number in zip(parts, starts_of(np.array([part.features.size for part in parts])), strict=False):
        _scatter(columns.entries, part, number, cursors, bin_ids)
    features = np.concatenate([part.features for part in parts])
    thresholds = np.concatenate([part.thresholds for part in parts])
    continues = np.diff(2 * features.astype(np.int64) + (thresholds < 0), prepend=-1) == 0
    return Binned(starts, bin_ids, continues.astype(np.float32), features, thresholds, columns)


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
def _scatter(entries: U64, bins: Bins, first_number: int, cursors: I64, bin_ids: U32) -> None:
    """Append each bin's number to its rows, at their `cursors`. If `bin_ids` is empty, only advance the cursors."""
    for b in range(bins.features.size):
        for entry in entries[bins.firsts[b] : bins.stops[b]]:
            if bin_ids.size:
                bin_ids[cursors[row_of(entry)]] = first_number + b
            cursors[row_of(entry)] += 1
