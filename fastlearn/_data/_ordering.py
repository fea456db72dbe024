"""Sorting each row of a CSR matrix by column. scikit-learn's vectorisers leave the rows unsorted."""

import math

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U32, U64, I64In, Int, U32In, U64Matrix, inlined, kernel, simd

_LONG_ROW = 96  # entries; from here on, a radix sort is faster than ranking
_MOST_DIGIT_BITS = 11  # so that the counts of a digit's values stay in the fastest cache


def in_order(
    starts: NDArray[np.int64], columns: NDArray[np.uint32], values: NDArray[np.float32], width: int
) -> tuple[NDArray[np.uint32], NDArray[np.float32]] | None:
    """New columns and values, with each row's columns rising. None if a row has a column twice."""
    new_columns, new_bits, longest = np.empty_like(columns), np.empty_like(columns), (starts[1:] - starts[:-1]).max()
    buffers = np.empty((2, longest), np.uint64), np.empty(1 << _MOST_DIGIT_BITS, np.uint32)
    if _sort_rows(starts, columns, values.view(np.uint32), width.bit_length(), *buffers, new_columns, new_bits):
        return new_columns, new_bits.view(np.float32)
    return None


@kernel(trusts=True)
def _sort_rows(
    starts: I64In,
    columns: U32In,
    values: U32In,
    column_bits: int,
    keys: U64Matrix,
    counts: U32,
    new_columns: U32,
    new_values: U32,
) -> bool:
    """Fill the new arrays, or return False if a column repeats. `keys` and `counts` are buffers."""
    for i in range(starts.size - 1):
        own = slice(starts[i], starts[i + 1])
        if own.stop - own.start < _LONG_ROW:
            differ = _rank(columns[own], values[own], new_columns[own], new_values[own])
        else:
            differ = _radix_sort(
                columns[own], values[own], column_bits, keys, counts, new_columns[own], new_values[own]
            )
        if not differ:
            return False
    return True


@inlined
def _rank(columns: U32In, values: U32In, new_columns: U32, new_values: U32) -> bool:
    """Put each entry in its place by counting the smaller columns, which is quadratic but has no branch to miss."""
    ranks = 0
    for k in range(columns.size):
        rank = simd.count_below(columns, columns.size, columns[k])
        new_columns[rank], new_values[rank] = columns[k], values[k]
        ranks += rank
    return ranks == columns.size * (columns.size - 1) // 2  # equal columns share a rank


@inlined
def _radix_sort(
    columns: U32In, values: U32In, bits: Int, buffers: U64Matrix, counts: U32, new_columns: U32, new_values: U32
) -> bool:
    """As `_rank`. An entry is one key, with its column in the low half."""
    size, half = columns.size, np.uint64(32)
    keys, moved = buffers[0, :size], buffers[1, :size]
    widest = min(int(math.log2(size)) + 3, _MOST_DIGIT_BITS)  # at most 8 counts for each entry
    passes = (bits + widest - 1) // widest
    digit_bits = (bits + passes - 1) // passes
    for k in range(size):
        keys[k] = np.uint64(values[k]) << half | np.uint64(columns[k])
    for low in range(0, bits, digit_bits):
        _sort_by_digit(keys, np.uint64(low), counts[: 1 << min(digit_bits, bits - low)], moved)
        keys, moved = moved, keys
    for k in range(size):
        new_columns[k], new_values[k] = np.uint32(keys[k]), np.uint32(keys[k] >> half)
    repeats = False
    for k in range(size - 1):
        repeats |= new_columns[k] == new_columns[k + 1]
    return not repeats


@inlined
def _sort_by_digit(keys: U64, shift: np.uint64, counts: U32, moved: U64) -> None:
    """A stable counting sort into `moved`. `counts` has an element for each value of the digit."""
    mask, total = np.uint64(counts.size - 1), 0
    for digit in range(counts.size):
        counts[digit] = 0
    for k in range(keys.size):
        counts[keys[k] >> shift & mask] += 1
    for digit in range(counts.size):
        counts[digit], total = total, total + counts[digit]
    for k in range(keys.size):
        key = keys[k]
        place = counts[key >> shift & mask]
        moved[place], counts[key >> shift & mask] = key, place + 1
