"""From counts to TF-IDF values, by a lookup table with one element for each hash bucket.

There are three kinds of table, because a smaller one causes fewer cache misses. An element holds:

- `FREQUENCIES`: the bucket's exact document frequency.
- `SLOTS`: its *level* (that frequency, quantised) in the low byte; above that, its slot plus 1, or 0 for none.
- `LEVELS`: only the level, for a model in which each bucket is its own slot.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, I64, LANES, U32, Int, U8In, U32In, Vector, inlined, kernel, operation, simd
from fastlearn._data import Rows

RAW, LOGARITHMIC, BINARY = range(3)
NO_NORM, L1, L2 = range(3)
FREQUENCIES, SLOTS, LEVELS = range(3)
LEVEL_BITS = 8
_DROPPED_BITS, _ONE_AS_LEVEL = 20, 127 << 3  # of a float32, whose exponent and 3 more bits make a level
_AHEAD = 256  # the prefetch distance, in entries


class Weighting(NamedTuple):
    """How counts become values."""

    counts: int = LOGARITHMIC
    idf: bool = True
    norm: int = L2


def levels(frequencies: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Each frequency plus 1, rounded to four significant bits, as a number below 256. Part of the model format."""
    bits = np.add(frequencies, 1, dtype=np.float32).view(np.uint32)
    bits += np.uint32((1 << _DROPPED_BITS - 1) - (_ONE_AS_LEVEL << _DROPPED_BITS) + (1 << 32))
    bits >>= _DROPPED_BITS
    return bits


@inlined
def level_of(frequency: Int) -> Int:
    """As `levels`."""
    bits = np.float32(np.float32(frequency) + np.float32(1)).view(np.uint32)
    return np.uint32((np.int64(bits) + (1 << _DROPPED_BITS - 1) >> _DROPPED_BITS) - _ONE_AS_LEVEL)


def weigh(
    rows: Rows, weighting: Weighting, documents: int, kind: int, table: NDArray[Any], width: int | None = None
) -> tuple[Rows, NDArray[np.float32]]:
    """Turn counts into values, in place. Also returns each row's known fraction (of its squared norm).

    With `SLOTS`, columns become slots, and a bucket with none is dropped. It still counts in the row's length, just as
    it did in the training rows before it was learned.
    """
    task = WeightingTask(rows.starts.copy(), rows.columns, rows.values, np.empty(rows.starts.size - 1, np.float32))
    WEIGHERS[kind](rows, task, table, documents, weighting)
    return Rows(task.starts, rows.columns, rows.values, rows.width if width is None else width), task.known


class WeightingTask(NamedTuple):
    """A CSR matrix to fill, and each row's known fraction. The columns and the values may be those of the counts."""

    starts: I64
    columns: U32
    values: F32
    known: F32


@inlined
def _look_up(kind: Int, table: Any, columns: U32In, k: Int, count: Int) -> tuple[Vector, Vector]:
    """For the entries from `k` on: their frequencies plus 1, and 1 for those that are known."""
    if columns.size >= LANES:
        simd.prefetch_rows(table, 1, columns, min(k + _AHEAD, columns.size - LANES))
    found = simd.gather_integers(table, columns, k, count)
    if kind == FREQUENCIES:
        return simd.as_numbers(found) + 1, simd.splat(1)
    known = simd.as_numbers(found) - (0xFF if kind == SLOTS else 0)
    return _unrounded(found), simd.clip(known, 0, 1)


@operation(simd.VECTOR, "vector")
def _unrounded(builder: Any, found: Any) -> Any:
    """The reverse of `levels`, for each lane's low byte."""
    level = builder.and_(builder.bitcast(found, simd.INTEGERS), simd.INTEGERS(0xFF))
    bits = builder.shl(builder.add(level, simd.INTEGERS(_ONE_AS_LEVEL)), simd.INTEGERS(_DROPPED_BITS))
    return builder.bitcast(bits, found.type)


@inlined
def _weigh(rows: Rows, task: WeightingTask, kind: Int, table: Any, documents: int, weighting: Weighting) -> None:
    starts, columns, values, known = task
    max_idf = 1 + math.log(1 + documents)  # the IDF of a feature that no document has
    for i in range(known.size):
        start, stop = rows.starts[i], rows.starts[i + 1]
        sums = squares = known_squares = simd.splat(0)
        for k in range(start, stop, LANES):
            value, is_known = simd.load(rows.values, k, stop - k), simd.splat(1)
            if weighting.counts == LOGARITHMIC:  # a masked lane stays 0
                value = simd.clip(value, 0, 1) + simd.log(simd.clip(value, 1, np.inf))
            elif weighting.counts == BINARY:
                value = simd.clip(value, 0, 1)
            if weighting.idf or kind != FREQUENCIES:
                frequency, is_known = _look_up(kind, table, rows.columns, k, stop - k)
                value *= max_idf - simd.log(frequency) if weighting.idf else simd.splat(1)
            simd.store(values, k, stop - k, value)
            sums += value
            squares += value * value
            known_squares += value * value * is_known
        known[i] = simd.total(known_squares) / simd.total(squares) if start < stop else 0
        length = simd.total(sums) if weighting.norm == L1 else np.sqrt(simd.total(squares))
        for k in range(start, stop if weighting.norm != NO_NORM else start, LANES):
            simd.store(values, k, stop - k, simd.load(values, k, stop - k) * (np.float32(1) / length))
        if kind == SLOTS:
            size = np.uint64(starts[i])
            for entry in range(np.uint64(start), np.uint64(stop)):
                slot = table[rows.columns[entry]] >> LEVEL_BITS
                columns[size], values[size] = slot - 1, values[entry]
                size += np.uint64(slot != 0)
            starts[i + 1] = size


@kernel(trusts=True)
def _by_frequencies(rows: Rows, task: WeightingTask, table: U32In, documents: int, weighting: Weighting) -> None:
    """Fill `task`. Only `SLOTS` change its starts and its columns, which must otherwise be those of the rows."""
    _weigh(rows, task, FREQUENCIES, table, documents, weighting)


@kernel(trusts=True)
def _by_slots(rows: Rows, task: WeightingTask, table: U32In, documents: int, weighting: Weighting) -> None:
    _weigh(rows, task, SLOTS, table, documents, weighting)


@kernel(trusts=True)
def _by_levels(rows: Rows, task: WeightingTask, table: U8In, documents: int, weighting: Weighting) -> None:
    _weigh(rows, task, LEVELS, table, documents, weighting)


#: By the kind of table.
WEIGHERS = _by_frequencies, _by_slots, _by_levels
