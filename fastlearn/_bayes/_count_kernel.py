"""The counting kernel. It can also check a CSR matrix on the way, which saves a third of a fit."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from fastlearn._compile import F64, I32, LANES, F64Matrix, Float, Int, inlined, kernel, operation, prefetch, simd
from fastlearn._data import Examples, Rows, entries

_AHEAD, _CELLS_AHEAD = 1024, 48  # the prefetch distances, in entries: for the entries, and for their counts
_CACHED = 1 << 18  # counts in a table that stays in the cache by itself
_LARGEST = 0x7F7FFFFF  # the largest float32; negative numbers, infinity and NaN all have higher bit patterns


class IrregularError(Exception):
    """An unchecked matrix needs `check_matrix`, either to be tidied or to be refused."""


#: The threshold at which values count as they are. At one of 0 or more, those above it count as 1 and the others as 0.
AS_THEY_ARE = np.float32(-1)


class CountTable(NamedTuple):
    #: By slot and class.
    counts: F64Matrix
    threshold: np.float32


def add_examples(examples: Examples, counts: F64Matrix, threshold: np.float32, checked: bool) -> tuple[F64, float]:
    """Add the examples to the counts. Returns the sum that each class got, and the weighted number of non-zeros.

    Unless the rows are `checked`, only their `starts` are trusted.
    """
    rows, lengths = examples.rows, np.zeros((counts.shape[1], LANES))
    last_rows = np.zeros(0 if checked else rows.width, np.int32)
    n_entries = _add(examples, CountTable(counts, threshold), lengths, last_rows) if rows.nnz else 0.0
    if n_entries < 0:
        raise IrregularError
    return lengths.sum(axis=1), n_entries


@operation(types.none, "array", "int", "array", "int", "int", "float", "vector", "array")
def _add_vector(builder: Any, table: Any, width: Any, rows: Any, start: Any, count: Any, *amounts: Any) -> None:
    """`table[width * rows[start : start + count]] += weight * vector` in float64, and the same to the 16 `sums`."""
    weight, vector, sums = amounts
    kind = ir.VectorType(weight.type, LANES)
    added = builder.fmul(builder.fpext(vector, kind), simd.repeat(builder, weight))
    sums = builder.bitcast(sums, kind.as_pointer())
    builder.store(builder.fadd(builder.load(sums, align=8), added), sums, align=8)
    address = simd.addresses(builder, weight.type, table, rows, start, count)
    for lane in range(LANES):
        target = address(lane, width)
        builder.store(builder.fadd(builder.load(target), builder.extract_element(added, start.type(lane))), target)


@operation(types.UniTuple(types.boolean, 2), "array", "int", "int", "int", "int", "vector")
def _inspect(builder: Any, columns: Any, start: Any, count: Any, own: Any, width: Any, values: Any) -> Any:
    """Whether any of `count` entries has a column out of range, or a value that is not positive and finite; and
    whether any of the first `own` columns fails to rise to the next."""
    one, lane = start.type(1), simd.INTEGERS.element
    these = simd.masked_load(builder, builder.gep(columns, [start]), simd.INTEGERS, count)
    nexts = simd.masked_load(
        builder, builder.gep(columns, [builder.add(start, one)]), simd.INTEGERS, builder.sub(count, one)
    )
    bits = builder.sub(builder.bitcast(values, simd.INTEGERS), simd.INTEGERS(1))  # so a zero wraps to the highest
    faults = builder.or_(
        builder.icmp_unsigned(">=", these, simd.repeat(builder, builder.trunc(width, lane))),
        builder.icmp_unsigned(">=", bits, simd.INTEGERS(_LARGEST)),
    )
    falls = builder.icmp_unsigned("<=", nexts, these)
    return tuple(
        simd.any_set(builder, builder.and_(flags, simd.first_lanes(builder, n)))
        for flags, n in ((faults, count), (falls, own))
    )


@kernel(trusts=True)
def _add(examples: Examples, table: CountTable, lengths: F64Matrix, last_rows: I32) -> float:
    """Add to `table.counts`, and to `lengths`, which keeps a partial sum for each class and SIMD lane.

    If `last_rows` has an element for each column, check the entries on the way, and return -1 on a fault.
    """
    rows, labels, _, weights = examples
    n_entries, end = 0.0, rows.starts[-1]
    for i in range(labels.size):
        counts, length = table.counts[0, labels[i] :], lengths[labels[i]]
        weight, checks = weights[i], last_rows.size > 0
        if rows.starts[i + 1] + _CELLS_AHEAD + LANES < end:  # far from the end, the loop needs no masked loads
            faulty, unsorted = _add_row(rows, i, False, weight, table, counts, length, checks)
        else:
            faulty, unsorted = _add_row(rows, i, True, weight, table, counts, length, checks)
        if faulty:
            return -1.0
        if unsorted and _has_repeats(rows, i, last_rows):
            return -1.0
        n_entries += weight * (rows.starts[i + 1] - rows.starts[i])
    return n_entries


@inlined
def _add_row(
    rows: Rows, i: Int, near_end: bool, weight: Float, table: CountTable, counts: F64, length: F64, checks: bool
) -> tuple[bool, bool]:
    """Add to one class's `counts` and `length`. Returns whether the row is faulty, and whether it is unsorted."""
    stop, unsorted = rows.starts[i + 1], False
    for k in range(rows.starts[i], stop, LANES):
        prefetch(rows.columns, k + _AHEAD)
        prefetch(rows.values, k + _AHEAD)
        if not near_end and table.counts.size > _CACHED:
            simd.prefetch_rows(counts, table.counts.shape[1], rows.columns, k + _CELLS_AHEAD)
        count = rows.starts[-1] - k if near_end else LANES + 1
        values = simd.load(rows.values, k, count)
        if checks:
            faulty, falls = _inspect(rows.columns, k, count, stop - k - 1, rows.width, values)
            unsorted |= falls
            if faulty:
                return True, unsorted
        # The next rows' columns get 0, since a test for the row's end is often mispredicted.
        values = simd.keep_first(values if table.threshold < 0 else simd.above(values, table.threshold), stop - k)
        _add_vector(counts, table.counts.shape[1], rows.columns, k, count, weight, values, length)
    return False, unsorted


@inlined
def _has_repeats(rows: Rows, i: int, last_rows: I32) -> bool:
    repeats = False
    for k in entries(rows, i):
        repeats |= last_rows[rows.columns[k]] == i + 1
        last_rows[rows.columns[k]] = i + 1
    return repeats
