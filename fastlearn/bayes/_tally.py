"""The counting kernel. It can also check a CSR matrix on the way, which saves a third of a fit."""

from typing import NamedTuple

import numpy as np

from fastlearn._dataset import Examples
from fastlearn._jit import F64, I32, F64In, F64Matrix, I32In, U32In, inlined, kernel
from fastlearn._matrix import Rows, entries
from fastlearn._vectors import prefetch

_AHEAD = 1024  # entries: these are fetched from memory while earlier ones are counted
_BLOCK = 512  # entries checked at a time, from the cache
_LARGEST = np.finfo(np.float32).max.view(np.uint32)  # negative numbers, infinity and NaN all have higher bit patterns


class IrregularError(Exception):
    """An unchecked matrix needs `check_matrix`, either to be tidied or to be refused."""


class Tally(NamedTuple):
    #: By slot and class.
    counts: F64Matrix
    #: The sum of each class's counts.
    lengths: F64
    #: Values above this count as 1 and the others as 0. Below 0, values count as they are.
    threshold: np.float32


def add_examples(examples: Examples, tally: Tally, checked: bool) -> float:
    """Add the examples to the tally, and return the weighted number of their entries.

    Unless the rows are `checked`, only their `starts` are trusted.
    """
    rows = examples.rows
    last_rows = np.zeros(0 if checked else rows.width, np.int32)
    n_entries = _add(rows, rows.values.view(np.uint32), examples.labels, examples.weights, tally, last_rows)
    if n_entries < 0:
        raise IrregularError
    return n_entries


@kernel
def _add(rows: Rows, bits: U32In, labels: I32In, weights: F64In, tally: Tally, last_rows: I32) -> float:
    """Add to the tally. With a `last_rows` cell for each column, check the rows first, and return -1 on a fault."""
    n_entries, sound = 0.0, 0 if last_rows.size else labels.size
    for i in range(labels.size):
        if i == sound:
            sound = _sound_until(rows, bits, i, last_rows)
            if sound == i:
                return -1.0
        for ahead in range(rows.starts[i] + _AHEAD, rows.starts[i + 1] + _AHEAD, 16):
            prefetch(rows.columns, ahead)
            prefetch(rows.values, ahead)
        label, weight, length = np.uint64(labels[i]), weights[i], 0.0
        if tally.threshold < 0:
            for k in entries(rows, i):
                tally.counts[rows.columns[k], label] += weight * rows.values[k]
                length += rows.values[k]
        else:
            for k in entries(rows, i):
                tally.counts[rows.columns[k], label] += weight * (rows.values[k] > tally.threshold)
        tally.lengths[label] += weight * length
        n_entries += weight * (rows.starts[i + 1] - rows.starts[i])
    return n_entries


@inlined
def _sound_until(rows: Rows, bits: U32In, first: int, last_rows: I32) -> int:
    """The end of a block of rows from `first`, if its columns are in range and distinct and its values positive and
    finite; else `first`."""
    start, stop = rows.starts[first], first + 1
    while stop < rows.starts.size - 1 and rows.starts[stop] < start + _BLOCK:
        stop += 1
    columns, block = rows.columns[start : rows.starts[stop]], bits[start : rows.starts[stop]]
    if not columns.size:
        return stop
    widest, highest, falls = columns[0], np.uint32(block[0] - 1), np.uint32(0)  # less 1, a zero wraps to the highest
    later_columns, later_bits = columns[1:], block[1:]
    for k in range(later_columns.size):
        widest, highest = max(widest, later_columns[k]), max(highest, np.uint32(later_bits[k] - 1))
        falls = np.uint32(falls + (later_columns[k] <= columns[k]))
    if widest >= rows.width or highest >= _LARGEST:
        return first
    for i in range(first + 1, stop):  # a fall from one row to the next is no disorder
        if start < rows.starts[i] < rows.starts[i + 1]:
            falls = np.uint32(falls - (rows.columns[rows.starts[i]] <= rows.columns[rows.starts[i] - 1]))
    return first if falls and _has_repeats(rows, first, stop, last_rows) else stop


@inlined
def _has_repeats(rows: Rows, first: int, stop: int, last_rows: I32) -> bool:
    repeats = False
    for i in range(first, stop):
        for k in entries(rows, i):
            repeats |= last_rows[rows.columns[k]] == i + 1
            last_rows[rows.columns[k]] = i + 1
    return repeats
