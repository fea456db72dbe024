"""From counts to TF-IDF values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._jit import F32, I64, U32, F32Matrix, Float, U32In, inlined, kernel
from fastlearn._matrix import Rows
from fastlearn._vectors import prefetch

RAW, LOGARITHMIC, BINARY = range(3)
NO_NORM, L1, L2 = range(3)
LEVEL_BITS = 8
_DROPPED_BITS, _ONE_AS_LEVEL = 20, 127 << 3  # of a float32, whose exponent and 3 more bits make a level
_AHEAD = 96  # entries between asking for a bucket's cell and using it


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


def weigh(
    rows: Rows, weighting: Weighting, documents: int, cells: NDArray[np.uint32], slots: int | None = None
) -> tuple[Rows, NDArray[np.float32]]:
    """Turn counts into values, in the rows' own arrays. A bucket's cell is its document frequency.

    Given a number of `slots`, a cell is instead `slot + 1 << LEVEL_BITS | level`. Columns then become slots, and a
    bucket with none is dropped. It still counts in the row's length, just as it did in the training rows before it
    was learned. Also returns the share of each row that has slots.
    """
    starts, known = rows.starts.copy(), np.empty(rows.n_rows, np.float32)
    room = np.empty((2, rows.nnz if rows.n_rows == 1 else int(np.diff(starts).max(initial=0))), np.float32)
    _weigh(starts, rows.columns, rows.values, cells, documents, weighting, slots is not None, known, room)
    return Rows(starts, rows.columns, rows.values, rows.width if slots is None else slots), known


@inlined
def _log(x: Float) -> Float:
    """The natural logarithm of a positive float32, in arithmetic that LLVM can vectorise."""
    single = np.float32
    exponent = np.int32(np.int32(single(x).view(np.int32) - 0x3F3504F3) >> 23)  # so the rest is within √2 of 1
    rest = np.int32(single(x).view(np.int32) - (exponent << 23)).view(np.float32)
    s = (rest - single(1)) / (rest + single(1))
    series = single(2) + s * s * (single(2 / 3) + s * s * (single(2 / 5) + s * s * single(2 / 7)))
    return single(exponent) * single(0.6931471805599453) + s * series


@kernel
def _weigh(
    starts: I64,
    columns: U32,
    values: F32,
    cells: U32In,
    documents: int,
    weighting: Weighting,
    to_slots: bool,
    known: F32,
    room: F32Matrix,
) -> None:
    """Rewrite a CSR matrix of counts in place, and fill `known`."""
    one, rarest = np.float32(1), np.float32(1 + np.log(1.0 + documents))
    frequencies, found = room[0], room[1].view(np.uint32)
    start, size, last = starts[0], np.uint64(starts[0]), max(starts[-1] - 1, 0)
    for i in range(known.size):
        buckets, row = columns[start : starts[i + 1]], values[start : starts[i + 1]]
        for k in range(row.size if weighting.idf or to_slots else 0):
            prefetch(cells, columns[np.uint64(min(start + k + _AHEAD, last))])
            found[k] = cells[buckets[k]]
        if weighting.counts != RAW:
            for k in range(row.size):
                row[k] = one + _log(row[k]) if weighting.counts == LOGARITHMIC else one
        if weighting.idf:
            for k in range(row.size):
                rounded = np.uint32((found[k] & 0xFF) + _ONE_AS_LEVEL << _DROPPED_BITS).view(np.float32)
                frequencies[k] = rounded if to_slots else one + np.float32(np.int32(found[k]))
            for k in range(row.size):
                row[k] *= rarest - _log(frequencies[k])
        total = squares = known_squares = np.float32(0)
        for k in range(row.size):
            total += row[k]
            squares += row[k] * row[k]
            known_squares += row[k] * row[k] if found[k] > 0xFF else np.float32(0)
        known[i] = known_squares / squares if row.size else 0
        factor = one if weighting.norm == NO_NORM else one / (total if weighting.norm == L1 else np.sqrt(squares))
        start = starts[i + 1]
        for k in range(row.size):
            row[k] *= factor
        if to_slots:
            for k in range(row.size):
                columns[size], values[size] = (found[k] >> LEVEL_BITS) - 1, row[k]
                size += np.uint64(found[k] > 0xFF)
            starts[i + 1] = size
