"""Finding the leaf that each row reaches in each tree.

A row of text passes about a hundred nodes whose word it lacks. So sparse rows go down in blocks of 64, with a bitmap
for each column: one AND finds the rows at a node that have its word, and only those are compared with the threshold.
Dense rows go down one level at a time, without a branch, which is several times faster for them.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from fastlearn._compile import (
    F32,
    I64,
    U32,
    U64,
    F32In,
    F32Matrix,
    F64In,
    F64Matrix,
    I32In,
    I32Matrix,
    I64In,
    Int,
    inlined,
    kernel,
    prefetch,
    simd,
)
from fastlearn._data import Rows, entries
from fastlearn._trees._bits import ONE

BLOCK = 64
_DENSE = 4  # rows are dense if they have one column in this many
_TABLE = 1 << 17  # values of dense rows that go down a tree together


class Splits(NamedTuple):
    """The inner nodes of some trees, as in `Nodes`, with features numbered as the walked rows' columns are."""

    roots: I64In
    features: I32In
    thresholds: F32In
    jumps: I32In


class Leaves(NamedTuple):
    """Node `i` has the pairs `starts[i]:starts[i + 1]`. If `vote`, it gives 1 to the class with the highest value."""

    starts: I64In
    classes: I32In
    values: F64In
    vote: bool


class BitmapBlock(NamedTuple):
    """Up to 64 rows, by column. `present[j]` marks those with column `j`, whose values start at `firsts[j]`."""

    present: U64
    firsts: U32
    values: F32
    columns: U32


@inlined
def _load(rows: Rows, first: int, stop: int, block: BitmapBlock) -> int:
    """Fill an empty block with rows `first:stop`. Returns how many columns they have."""
    n_columns = np.uint64(0)
    for i in range(first, stop):
        for k in entries(rows, i):
            j = block.columns[n_columns] = rows.columns[k]
            n_columns += np.uint64(block.present[j] == 0)
            block.present[j] |= ONE << np.uint64(i - first)
    size = np.uint64(0)
    for k in range(n_columns):
        size += np.uint64(simd.count_bits(block.present[block.columns[k]]))
        block.firsts[block.columns[k]] = size
    for i in range(stop - 1, first - 1, -1):
        for k in entries(rows, i):
            block.firsts[rows.columns[k]] -= 1
            block.values[block.firsts[rows.columns[k]]] = rows.values[k]
    return np.int64(n_columns)  # type: ignore[return-value]


@inlined
def _going_far(block: BitmapBlock, feature: np.uint32, threshold: float, having: np.uint64) -> np.uint64:
    """The bitmap of the rows, among those `having` the feature, that go to the far child."""
    present, first, above, left = block.present[feature], block.firsts[feature], np.uint64(0), having
    while left:
        bit = np.uint64(simd.lowest_bit(left))
        left &= left - ONE
        place = first + np.uint64(simd.count_bits(present & (ONE << bit) - ONE))
        above |= np.uint64(block.values[place] > threshold) << bit
    return above if threshold >= 0 else having ^ above


@inlined
def _prefetch(splits: Splits, node: Int) -> None:
    prefetch(splits.features, node)
    prefetch(splits.thresholds, node)
    prefetch(splits.jumps, node)


@inlined
def _descend(splits: Splits, root: int, block: BitmapBlock, n_rows: int, nodes: U64, masks: U64, leaves: I32In) -> None:
    """Fill `leaves` with the node, counted from the root, that each row of the block ends in."""
    nodes[0], masks[0], n_pending = root, ~np.uint64(0) >> np.uint64(BLOCK - n_rows), 1
    while n_pending:
        n_pending -= 1
        node, here = nodes[n_pending], masks[n_pending]
        while splits.features[node] >= 0:
            feature = np.uint32(splits.features[node])
            having = here & block.present[feature]
            if having:
                far_node = node + np.uint64(splits.jumps[node])
                _prefetch(splits, far_node)
                far = _going_far(block, feature, splits.thresholds[node], having)
                nodes[n_pending], masks[n_pending] = far_node, far
                n_pending += (far != 0) & (far != here)
                node, here = (far_node, far) if far == here else (node + ONE, here ^ far)
            else:
                node += ONE
        while here:
            leaves[np.uint64(simd.lowest_bit(here))] = node - np.uint64(root)
            here &= here - ONE


@kernel
def add_leaves(roots: I64In, leaves: Leaves, reached: I32Matrix, first: int, stop: int, sums: F64Matrix) -> None:
    """For rows `first:stop`, add to `sums` the leaf that each `reached` in each tree, except where that is -1."""
    for tree in range(roots.size):
        for i in range(first, stop):
            if reached[tree, i] < 0:
                continue
            node = np.uint64(roots[tree] + reached[tree, i])
            best = np.uint64(leaves.starts[node])
            for k in range(best, np.uint64(leaves.starts[node + ONE])):
                if not leaves.vote:
                    sums[i, np.uint32(leaves.classes[k])] += leaves.values[k]
                elif (leaves.values[k], leaves.classes[best]) > (leaves.values[best], leaves.classes[k]):
                    best = k  # type: ignore[assignment]
            if leaves.vote:
                sums[i, leaves.classes[best]] += 1


@kernel(allocates=True)
def _walk_sparse(splits: Splits, rows: Rows, first_row: int, stop_row: int, reached: I32Matrix) -> None:
    most = 0
    for first in range(first_row, stop_row, BLOCK):
        most = max(most, rows.starts[min(first + BLOCK, stop_row)] - rows.starts[first])
    block = BitmapBlock(
        np.zeros(rows.width, np.uint64),
        np.empty(rows.width, np.uint32),
        np.empty(most, np.float32),
        np.empty(most + 1, np.uint32),
    )
    nodes, masks = np.empty(BLOCK + 1, np.uint64), np.empty(BLOCK + 1, np.uint64)
    for first in range(first_row, stop_row, BLOCK):
        stop = min(first + BLOCK, stop_row)
        n_columns = _load(rows, first, stop, block)
        for tree in range(splits.roots.size):
            _descend(splits, splits.roots[tree], block, stop - first, nodes, masks, reached[tree, first:stop])
        for k in range(n_columns):
            block.present[block.columns[k]] = 0


@inlined
def _descend_by_levels(splits: Splits, root: int, table: F32Matrix, nodes: U32, rows: U32, leaves: I32In) -> None:
    """As `_descend`, for the rows of a table."""
    features, thresholds, jumps = splits.features[root:], splits.thresholds[root:], splits.jumps[root:]
    for i in range(leaves.size):
        nodes[i], rows[i] = 0, i
    going = np.uint64(leaves.size)
    while going:
        level, going = going, np.uint64(0)
        for k in range(level):
            node, i = nodes[k], rows[k]
            feature, threshold = features[node], thresholds[node]
            far = (table[i, np.uint32(max(feature, 0))] > threshold) == (threshold >= 0)
            leaves[i], nodes[going], rows[going] = node, node + 1 + (jumps[node] - 1 & -np.int64(far)), i
            going += np.uint64(feature >= 0)


@kernel(allocates=True)
def _walk_dense(splits: Splits, rows: Rows, first_row: int, stop_row: int, reached: I32Matrix) -> None:
    size = max(min(_TABLE // (rows.width + 2), stop_row - first_row), 1)
    nodes, going = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for first in range(first_row, stop_row, size):
        stop = min(first + size, stop_row)
        table = np.zeros((stop - first, rows.width), np.float32)
        for i in range(first, stop):
            for k in entries(rows, i):
                table[i - first, rows.columns[k]] = rows.values[k]
        for tree in range(splits.roots.size):
            _descend_by_levels(splits, splits.roots[tree], table, nodes, going, reached[tree, first:stop])


@kernel(allocates=True)
def walk_serial(
    thread: int, edges: I64, splits: Splits, leaves: Leaves, rows: Rows, reached: I32Matrix, sums: F64Matrix
) -> None:
    """For the rows `edges[thread]:edges[thread + 1]`, fill `reached`; and add to `sums`, unless that is empty."""
    first, stop = edges[thread], edges[thread + 1]
    if _DENSE * (rows.starts[stop] - rows.starts[first]) > (stop - first) * rows.width:
        _walk_dense(splits, rows, first, stop, reached)
    else:
        _walk_sparse(splits, rows, first, stop, reached)
    if sums.size:
        add_leaves(splits.roots, leaves, reached, first, stop, sums)


@kernel(parallel=True)
def walk_parallel(
    threads: int, edges: I64, splits: Splits, leaves: Leaves, rows: Rows, reached: I32Matrix, sums: F64Matrix
) -> None:
    boxed = [(edges, splits, leaves, rows, reached, sums)]  # prange cannot take in such tuples, but it can a list
    for thread in prange(threads):
        walk_serial(np.int64(thread), *boxed[0])  # type: ignore[arg-type]
