"""The kernel that makes a learner's rows of a table's numbers and hashed categories. Pairs exist only here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, I64, U8, U32, F32In, F32MatrixIn, Int, U32In, U32MatrixIn, inlined, kernel, prefetch
from fastlearn._data import Rows
from fastlearn._features._keys import list_buckets
from fastlearn._features._scales import Scales, count_edges
from fastlearn._features._weighting import LEVEL_BITS

#: A field's *rarity* is log2(1 + the other training rows that have its value), rounded down, and below this.
RARITIES = 12
_EXACT_LEVELS = 32  # up to here, a vocabulary's levels are exact counts
_LEVEL_COUNTS = (1 + np.arange(256) % 8 / 8) * 2.0 ** (np.arange(256) // 8)  # 1 + the frequency of each level
_STAMPS = 1 << 15


class Encoding(NamedTuple):
    """The slots are those of the numbers, of their bins, of each field's rarities if any, and of the buckets."""

    scales: Scales
    bin_value: float
    #: The value of each field's bucket, and of its rarity. The latter is empty if there are no rarities.
    field_values: F32In
    rarity_values: F32In
    bits: int
    #: Whether the fields' values are multiplied by their IDFs, and then scaled back to the length that they had.
    idf: bool = False

    @property
    def fixed_slots(self) -> int:
        return int(self.scales.centres.size + self.scales.bin_starts[-1] + RARITIES * self.rarity_values.size)


def encode(
    encoding: Encoding,
    numbers: NDArray[np.float32],
    keys: NDArray[np.uint32],
    cells: NDArray[np.uint32],
    documents: int,
    counted: bool,
    width: int,
) -> Rows:
    """`cells` are a vocabulary's, or empty if each bucket is its own slot. Its `documents` include these rows
    if they are `counted`."""
    fields = encoding.field_values.size
    room = len(numbers) * (2 * numbers.shape[1] + fields + encoding.rarity_values.size) + 1
    out = _Output(np.empty(len(numbers) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32))
    scratch = np.empty(fields, np.uint32), encoding.field_values.copy(), np.zeros(_STAMPS, np.uint8)
    idfs = (1 + np.log(np.maximum((1 + documents) / _LEVEL_COUNTS, 1))).astype(np.float32)
    _encode(encoding, numbers, keys, cells, idfs, counted, encoding.fixed_slots, out, *scratch)
    return Rows(out.starts, out.columns[: out.starts[-1]], out.values[: out.starts[-1]], width)


class _Output(NamedTuple):
    starts: I64
    columns: U32
    values: F32


@inlined
def _add(out: _Output, size: Int, slot: Int, value: Int) -> Int:
    """Append an entry, unless its value is 0."""
    out.columns[size], out.values[size] = slot, value
    return size + np.uint64(value != 0)


@inlined
def _add_numbers(encoding: Encoding, numbers: F32In, out: _Output, size: Int) -> Int:
    scales = encoding.scales
    for j in range(numbers.size):
        x, limit, bins = numbers[j], scales.limits[j], scales.bin_starts[j + 1] - scales.bin_starts[j]
        value = min(max((np.float64(x) - scales.centres[j]) * scales.factors[j], -limit), limit)
        size = _add(out, size, j, np.float32(value if x == x else scales.missing))
        if bins:
            own = min(count_edges(scales.edges[j], x), bins - 2) if x == x else bins - 1
            size = _add(out, size, numbers.size + scales.bin_starts[j] + own, np.float32(encoding.bin_value))
    return size


@inlined
def _weigh_fields(usual: F32In, buckets: U32, cells: U32In, idfs: F32In, weights: F32) -> None:
    before = after = np.float32(0)
    for k in range(buckets.size):
        weights[k] = usual[k] * idfs[cells[buckets[k]] & (1 << LEVEL_BITS) - 1]
        before, after = before + usual[k] * usual[k], after + weights[k] * weights[k]
    for k in range(buckets.size):
        weights[k] *= np.sqrt(before / after)


@inlined
def _drop_repeats(out: _Output, first: Int, stop: Int, stamps: U8, stamp: Int) -> Int:
    """Keep the first of the entries that share a slot. Only a slot whose low bits have been stamped is searched for."""
    size = first
    for k in range(first, stop):
        slot, repeats = out.columns[k], False
        if stamps[slot & (_STAMPS - 1)] == stamp:
            for other in range(first, size):
                repeats |= out.columns[other] == slot
        stamps[slot & (_STAMPS - 1)] = stamp
        out.columns[size], out.values[size] = slot, out.values[k]
        size += np.uint64(not repeats)
    return size


@kernel
def _encode(
    encoding: Encoding,
    numbers: F32MatrixIn,
    keys: U32MatrixIn,
    cells: U32In,
    idfs: F32In,
    counted: bool,
    fixed: int,
    out: _Output,
    buckets: U32,
    weights: F32,
    stamps: U8,
) -> None:
    """Fill `out`, which has one entry to spare."""
    size, rarities = np.uint64(0), fixed - RARITIES * encoding.rarity_values.size
    out.starts[0] = 0
    for i in range(numbers.shape[0]):
        list_buckets(keys[i], encoding.bits, buckets)
        for k in range(buckets.size if cells.size else 0):
            prefetch(cells, buckets[k])
        size = _add_numbers(encoding, numbers[i], out, size)
        for k in range(encoding.rarity_values.size):
            level: Int = np.int64(cells[buckets[k]] & (1 << LEVEL_BITS) - 1)
            rarity = min((level - (counted & (0 < level <= _EXACT_LEVELS))) >> 3, RARITIES - 1)
            size = _add(out, size, rarities + RARITIES * k + rarity, encoding.rarity_values[k])
        first = size
        if encoding.idf:
            _weigh_fields(encoding.field_values, buckets, cells, idfs, weights)
        if cells.size:
            for k in range(buckets.size):
                slot = cells[buckets[k]] >> LEVEL_BITS
                size = _add(out, size, fixed + slot - 1, weights[k] if slot else np.float32(0))
        else:
            columns, values = out.columns[np.int64(size) :], out.values[np.int64(size) :]
            for k in range(buckets.size):
                columns[k], values[k] = fixed + buckets[k], weights[k]
            size += np.uint64(buckets.size)
        size = _drop_repeats(out, first, size, stamps, np.uint8(i))
        out.starts[i + 1] = size
