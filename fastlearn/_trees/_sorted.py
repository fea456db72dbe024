"""The training matrix by columns, each sorted by value once, so that no node of a tree sorts again.

An entry is a uint64. Its high 32 bits are a key that sorts in the same order as the value, and the rest are the row.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastlearn._compile import I64, U64, I64In, inlined, kernel
from fastlearn._data import Rows, entries, starts_of
from fastlearn._system import map_ahead
from fastlearn.errors import DataError

ZERO_KEY = 1 << 31
ENTRIES_PER_CALL = 1 << 22  # bounded, because Ctrl-C waits for a running kernel
_MAX_ROWS, _MAX_ENTRIES = 1 << 29, 1 << 31
_SHORT = 24  # up to this many entries, insertion sort beats radix sort


class SortedColumns(NamedTuple):
    """Column `j` is `entries[starts[j]:starts[j + 1]]`, from its lowest value to its highest. Zeros are left out."""

    starts: I64
    entries: U64


def sort_columns(rows: Rows, threads: int) -> SortedColumns:
    if rows.n_rows >= _MAX_ROWS or rows.nnz >= _MAX_ENTRIES:
        raise DataError(
            f"Trees take under {_MAX_ROWS:,} rows and {_MAX_ENTRIES:,} non-zeros; there are {rows.n_rows:,} and "
            f"{rows.nnz:,}. Train on a sample, or use a linear model, which streams."
        )
    lengths = np.zeros(rows.width, np.int64)
    for first, stop in rows.cuts(ENTRIES_PER_CALL):
        _count(rows, first, stop, lengths)
    columns = SortedColumns(starts_of(lengths), np.empty(rows.nnz, np.uint64))
    cursors = columns.starts[:-1].copy()
    for first, stop in rows.cuts(ENTRIES_PER_CALL):
        _transpose(rows, first, stop, cursors, columns.entries)

    def sort(span: tuple[int, int]) -> None:
        spare = np.empty(lengths[span[0] : span[1]].max(), np.uint64)
        _sort_each(columns.starts[span[0] : span[1] + 1], columns.entries, spare, np.empty(256, np.int64))

    list(map_ahead(sort, column_spans(columns), threads))
    return columns


def column_spans(columns: SortedColumns) -> list[tuple[int, int]]:
    """Ranges of columns, each with a bounded number of entries."""
    edges = np.searchsorted(columns.starts, np.arange(0, columns.entries.size, ENTRIES_PER_CALL // 8))
    return list(pairwise(np.unique([*edges, columns.starts.size - 1]).tolist()))


@inlined
def make_entry(value: float, row: int) -> np.uint64:
    bits = np.int64(np.float32(value).view(np.uint32))
    key = bits ^ 0xFFFFFFFF if bits > ZERO_KEY else bits | ZERO_KEY  # minus zero is zero
    return np.uint64(key << 32 | np.int64(row))


@inlined
def row_of(entry: np.uint64) -> np.uint32:
    return np.uint32(entry)


@inlined
def with_row(entry: np.uint64, row: int) -> np.uint64:
    return entry >> np.uint64(32) << np.uint64(32) | np.uint64(row)


@inlined
def key_of(entry: np.uint64) -> int:
    return np.int64(entry >> np.uint64(32))  # type: ignore[return-value]


@inlined
def value_of(key: int) -> np.float32:
    return np.uint32(key ^ (ZERO_KEY if key >= ZERO_KEY else 0xFFFFFFFF)).view(np.float32)


@inlined
def threshold_between(one_key: int, other_key: int) -> np.float32:
    """Halfway between two values; or the lower one, if no float32 lies between them."""
    low, high = value_of(min(one_key, other_key)), value_of(max(one_key, other_key))
    middle = np.float32((np.float64(low) + np.float64(high)) / 2)
    return middle if middle < high else low


@inlined
def count_below(column: U64, key: int) -> int:
    """How many of a sorted column's entries have a key below `key`."""
    low, high = 0, column.size
    if high == 0 or key_of(column[0]) >= key:
        return 0
    while low < high:
        middle = (low + high) >> 1
        if key_of(column[middle]) < key:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def far_side(column: U64, threshold: float) -> tuple[int, int]:
    """The range of a sorted column's entries that the threshold parts from zero."""
    cut = count_below(column, key_of(make_entry(threshold, 0)) + 1)
    return (cut, column.size) if threshold >= 0 else (0, cut)


@inlined
def sort_column(column: U64, spare: U64, counts: I64) -> None:
    """Sort entries by key, in place. `spare` is as long, and `counts` has 256 elements."""
    if column.size > _SHORT:
        _radix_sort(column, spare, counts)
        return
    for k in range(1, column.size):
        entry, place = column[k], k
        while place and key_of(column[place - 1]) > key_of(entry):
            column[place] = column[place - 1]
            place -= 1
        column[place] = entry


@kernel
def _radix_sort(column: U64, spare: U64, counts: I64) -> None:
    """Sort by each byte in which the keys differ: none for present/absent features, and two for counts."""
    differing = np.uint64(0)
    for k in range(column.size):
        differing |= column[k] ^ column[0]
    byte = np.uint64(255)
    for position in range(4, 8):
        shift = np.uint64(8 * position)
        if not differing >> shift & byte:
            continue
        for digit in range(256):
            counts[digit] = 0
        for k in range(column.size):
            spare[k] = column[k]
            counts[column[k] >> shift & byte] += 1
        total = 0
        for digit in range(256):
            counts[digit], total = total, total + counts[digit]
        for k in range(column.size):
            bucket = spare[k] >> shift & byte
            column[np.uint64(counts[bucket])] = spare[k]
            counts[bucket] += 1


@kernel
def _sort_each(starts: I64In, all_entries: U64, spare: U64, counts: I64) -> None:
    for j in range(starts.size - 1):
        sort_column(all_entries[starts[j] : starts[j + 1]], spare, counts)


@kernel
def _count(rows: Rows, first: int, stop: int, lengths: I64) -> None:
    """Add the entries of rows `first:stop` to their columns' lengths."""
    for k in range(np.uint64(rows.starts[first]), np.uint64(rows.starts[stop])):
        lengths[rows.columns[k]] += 1


@kernel
def _transpose(rows: Rows, first: int, stop: int, cursors: I64, all_entries: U64) -> None:
    """Write the entries of rows `first:stop` at their columns' cursors, which advance."""
    for i in range(first, stop):
        for k in entries(rows, i):
            j = rows.columns[k]
            all_entries[np.uint64(cursors[j])] = make_entry(rows.values[k], i)
            cursors[j] += 1
