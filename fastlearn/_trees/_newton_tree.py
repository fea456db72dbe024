"""One tree of gradient boosting: grown best leaf first from histograms, with a Newton step at each leaf.

Only the smaller child's histogram is computed from its non-zeros. The larger child's is the parent's minus that.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F64,
    I32,
    I64,
    U8,
    U32,
    U64,
    F64In,
    F64Matrix,
    I64Matrix,
    Int,
    inlined,
    kernel,
    prefetch,
)
from fastlearn._trees._bins import PACK, Binned
from fastlearn._trees._bits import ONE, add_and_count, atomic_add, move_cell, random_below
from fastlearn._trees._grow import Nodes
from fastlearn._trees._sorted import far_side, row_of

# A histogram has these three sums for each bin, side by side, and a fourth number that fills a vector.
GRADIENT, HESSIAN, COUNT = range(3)
GAIN = 3  # a node has the three sums too, and the gain of its best split
# The columns of `links`: a node's range in `order`, depth, histogram, best bin, near child (the far one is next),
# subtree size, and position in preorder.
FIRST, STOP, DEPTH, HISTOGRAM, BIN, CHILD, SIZE, PLACE = range(8)
_AHEAD, _AHEAD_IN_PACK = np.uint64(4), 16  # rows, for prefetching
_TRUSTED_STEP = 2.0  # in log-odds: Newton's step for a pure leaf at even odds
_TIE = 1 + 1e-9  # gains this close differ only by rounding, so the first one stands


class BoostingParams(NamedTuple):
    max_leaves: int
    max_depth: int
    min_leaf: int
    min_split: int
    #: How many features a node tries, or 0 for all.
    candidates: int
    min_hessian: float
    l2: float
    rate: float


class Loss(NamedTuple):
    """The log loss for one class. A row of weight 0 is routed to a leaf, but not counted."""

    #: Each row's probability of the class, less 1 if it has that class.
    errors: F64In
    weights: F64In
    #: A factor for the second derivatives.
    curvature: float


class Workspace(NamedTuple):
    #: Each node's rows are consecutive and rising here. `spare` has room for as many.
    order: U32
    spare: U32
    #: For the rows of the node that is being split: whether each goes to the far child.
    is_far: U8
    #: For the rows in `spare`: the loss's two derivatives.
    derivatives: F64Matrix
    #: A histogram for each leaf, and one for a pack, whose bins are 0 between uses.
    histograms: F64Matrix
    of_pack: F64
    links: I64Matrix
    sums: F64Matrix
    #: The features that have bins, in any order. A node's candidates are drawn to the front, and have `tried` set.
    features: I32
    tried: U8
    random: U64

    @classmethod
    def make(cls, binned: Binned, max_leaves: int, features: I32) -> "Workspace":
        n_rows = binned.starts.size - 1
        return cls(
            np.empty(n_rows, np.uint32),
            np.zeros(n_rows + _AHEAD_IN_PACK, np.uint32),
            np.zeros(n_rows, np.uint8),
            np.empty((n_rows, 2)),
            _cells(max_leaves * binned.features.size).reshape(max_leaves, -1),
            _cells(PACK + np.diff(binned.packs.starts).max(initial=0)),
            np.empty((2 * max_leaves, PLACE + 1), np.int64),
            np.empty((2 * max_leaves, GAIN + 1)),
            features.copy(),
            np.zeros(features.max(initial=0) + 1, np.uint8),
            np.zeros(1, np.uint64),
        )

    def leaf_counts(self, n_nodes: int) -> F64:
        """The rows in each leaf of the tree just grown, in preorder."""
        leaves = np.flatnonzero(self.links[:n_nodes, CHILD] == 0)
        return self.sums[leaves[self.links[leaves, PLACE].argsort()], COUNT]


def _cells(count: int) -> F64:
    """Four zeros each, which never straddle two cache lines."""
    room = np.zeros(4 * count + 3)
    return room[-room.ctypes.data // 8 % 4 :][: 4 * count]


@inlined
def _list_derivatives(loss: Loss, rows: U32, work: Workspace, sums: F64) -> Int:
    """Fill `spare` with the rows that have weight, their `derivatives`, and the `sums` of those. Returns how many."""
    count, gradients, hessians = np.uint64(0), 0.0, 0.0
    for row in rows:
        error, weight = loss.errors[row], loss.weights[row]
        gradient = weight * error
        hessian = loss.curvature * abs(gradient) * (1 - abs(error))
        work.spare[count], work.derivatives[count, GRADIENT], work.derivatives[count, HESSIAN] = row, gradient, hessian
        count, gradients, hessians = count + np.uint64(weight > 0), gradients + gradient, hessians + hessian
    sums[GRADIENT], sums[HESSIAN], sums[COUNT] = gradients, hessians, count
    return count


@kernel
def _fill_histogram(binned: Binned, loss: Loss, work: Workspace, node: int) -> None:
    """Sum the node's rows into its histogram by bin, and into its `sums` as a whole."""
    count = _list_derivatives(loss, work.order[work.links[node, FIRST] : work.links[node, STOP]], work, work.sums[node])
    histogram, rows, derivatives, packs = (
        work.histograms[work.links[node, HISTOGRAM]],
        work.spare,
        work.derivatives,
        binned.packs,
    )
    if binned.bin_ids.size:
        for at in range(histogram.size):
            histogram[at] = 0
        for k in range(count):
            _prefetch(binned, np.int64(rows[k + _AHEAD]), np.int64(rows[k + _AHEAD + _AHEAD]))
            gradient, hessian = derivatives[k, GRADIENT], derivatives[k, HESSIAN]
            for position in range(np.uint64(binned.starts[rows[k]]), np.uint64(binned.starts[rows[k] + ONE])):
                add_and_count(histogram, binned.bin_ids[position], gradient, hessian)
    for pack in range(len(packs.cells)):
        by_row = packs.cells[pack]
        for k in range(count):
            prefetch(by_row, rows[k + np.uint64(_AHEAD_IN_PACK)])
            cells, gradient, hessian = by_row[rows[k]], derivatives[k, GRADIENT], derivatives[k, HESSIAN]
            for lane in range(PACK):
                add_and_count(work.of_pack, np.uint16(cells >> np.uint64(16 * lane)), gradient, hessian)
        for cell, b in enumerate(packs.bins[packs.starts[pack] : packs.starts[pack + 1]], PACK):
            move_cell(work.of_pack, cell, histogram, b)


@inlined
def _prefetch(binned: Binned, soon: np.int64, later: np.int64) -> None:
    """Prefetch one row's bins, and the start of a later row's, because a node's rows are scattered in memory."""
    prefetch(binned.starts, later)
    for position in range(binned.starts[soon], binned.starts[soon + 1] + 15, 16):
        prefetch(binned.bin_ids, position)


@inlined
def _mark_far_rows(binned: Binned, best: int, work: Workspace, rows: U32) -> None:
    """Set `is_far` for each of the rows: whether it is in the `best` bin, or in an earlier one of that group."""
    packs, columns, place, first = binned.packs, binned.columns, binned.packs.places[best], best
    if place >= 0:
        while binned.continues[first]:
            first -= 1
        by_row, shift = packs.cells[place // PACK], np.uint64(16 * (place % PACK))
        lowest, span = np.uint16(packs.own_cells[first]), np.uint16(best - first)
        for row in rows:
            work.is_far[row] = np.uint16(np.uint16(by_row[row] >> shift) - lowest) <= span
        return
    for row in rows:
        work.is_far[row] = 0
    column = columns.entries[columns.starts[binned.features[best]] : columns.starts[binned.features[best] + 1]]
    low, high = far_side(column, binned.thresholds[best])
    for entry in column[low:high]:
        work.is_far[row_of(entry)] = 1


@inlined
def _partition(work: Workspace, rows: U32) -> Int:
    """Put the far rows last, and return how many the others are. Both keep their order."""
    near = np.uint64(0)
    for k in range(np.uint64(rows.size)):
        row = rows[near] = work.spare[k - near] = rows[k]
        near += ONE - work.is_far[row]
    for k in range(np.uint64(rows.size) - near):
        rows[near + k] = work.spare[k]
    return np.int64(near)


@inlined
def _draw_candidates(work: Workspace, count: int) -> None:
    for k in range(count):
        work.tried[work.features[k]] = 0
    for k in range(count):
        other = k + np.int64(random_below(work.random, work.features.size - k))
        work.features[k], work.features[other] = work.features[other], work.features[k]
        work.tried[work.features[k]] = 1


@kernel
def _best_bin(binned: Binned, work: Workspace, histogram: F64, sums: F64, params: BoostingParams) -> int:
    """The bin at whose threshold G² / (H + l2), summed over both sides, is highest, or -1. Sets `sums[GAIN]`."""
    continues, gradient, hessian, count = binned.continues, sums[GRADIENT], sums[HESSIAN], sums[COUNT]
    if count < params.min_split:
        return -1
    _draw_candidates(work, params.candidates)
    unsplit = gradient * gradient / (hessian + params.l2)
    best, best_bin = unsplit * _TIE + 1e-12 * hessian, -1
    far_gradient = far_hessian = far_count = 0.0
    # The running sums restart at each group of bins. Multiplying by 0 does that without a branch to mispredict.
    for b in range(np.uint64(continues.size)):
        at = np.uint64(4) * b
        far_gradient = far_gradient * continues[b] + histogram[at + np.uint64(GRADIENT)]
        far_hessian = far_hessian * continues[b] + histogram[at + np.uint64(HESSIAN)]
        far_count = far_count * continues[b] + histogram[at + np.uint64(COUNT)]
        far, near = far_hessian + params.l2, hessian - far_hessian + params.l2
        score = far_gradient**2 * near + (gradient - far_gradient) ** 2 * far
        if (
            score > best * far * near
            and min(far_count, count - far_count) >= params.min_leaf
            and min(far_hessian, hessian - far_hessian) >= params.min_hessian
            and (not params.candidates or work.tried[binned.features[b]])
        ):
            best, best_bin = score / (far * near) * _TIE, np.int64(b)  # type: ignore[assignment]
    sums[GAIN] = best / _TIE - unsplit if best_bin >= 0 else 0
    return best_bin


@inlined
def _init_node(node: int, first: int, stop: int, depth: int, histogram: int, links: I64Matrix) -> None:
    link = links[node]
    link[FIRST], link[STOP], link[DEPTH], link[HISTOGRAM], link[BIN], link[CHILD] = first, stop, depth, histogram, -1, 0


@inlined
def _split(binned: Binned, loss: Loss, params: BoostingParams, work: Workspace, node: int, near: int) -> None:
    """Give the node the children `near` and `near + 1`, with their histograms and best splits."""
    links, sums, link = work.links, work.sums, work.links[node]
    first, stop = link[FIRST], link[STOP]
    _mark_far_rows(binned, link[BIN], work, work.order[first:stop])
    middle = first + _partition(work, work.order[first:stop])
    small, large = (near, near + 1) if middle - first < stop - middle else (near + 1, near)
    link[CHILD] = near
    _init_node(near, first, middle, link[DEPTH] + 1, link[HISTOGRAM], links)
    _init_node(near + 1, middle, stop, link[DEPTH] + 1, link[HISTOGRAM], links)
    links[small, HISTOGRAM] = (near + 1) // 2
    _fill_histogram(binned, loss, work, small)
    part, whole = work.histograms[links[small, HISTOGRAM]], work.histograms[link[HISTOGRAM]]
    for k in range(whole.size):
        whole[k] -= part[k]
    for k in range(GAIN):
        sums[large, k] = sums[node, k] - sums[small, k]
    for child in range(near, near + 2):
        if link[DEPTH] + 1 < params.max_depth:
            histogram = work.histograms[links[child, HISTOGRAM]]
            links[child, BIN] = _best_bin(binned, work, histogram, sums[child], params)


@inlined
def _best_leaf(work: Workspace, n_nodes: int) -> int:
    best, best_gain = -1, 0.0
    for node in range(n_nodes):
        if work.links[node, BIN] >= 0 and not work.links[node, CHILD] and work.sums[node, GAIN] > best_gain:
            best, best_gain = node, work.sums[node, GAIN] * _TIE
    return best


@inlined
def _number_in_preorder(links: I64Matrix, n_nodes: int) -> None:
    """Set each node's place. Children come after their parent, so sizes go backwards and places forwards."""
    for node in range(n_nodes - 1, -1, -1):
        near = links[node, CHILD]
        links[node, SIZE] = 1 + links[near, SIZE] + links[near + 1, SIZE] if near else 1
    links[0, PLACE] = 0
    for node in range(n_nodes):
        near = links[node, CHILD]
        if near:
            links[near, PLACE] = links[node, PLACE] + 1
            links[near + 1, PLACE] = links[near, PLACE] + links[near, SIZE]


@inlined
def _write(binned: Binned, params: BoostingParams, work: Workspace, n_nodes: int, out: Nodes, scores: F64) -> None:
    for node in range(n_nodes):
        link, sums = work.links[node], work.sums[node]
        at = link[PLACE]
        if link[CHILD]:
            out.features[at], out.thresholds[at] = binned.features[link[BIN]], binned.thresholds[link[BIN]]
            out.jumps[at], out.gains[at], out.sizes[at] = work.links[link[CHILD] + 1, PLACE] - at, sums[GAIN], 0
            continue
        out.features[at], out.thresholds[at], out.jumps[at], out.gains[at], out.sizes[at] = -1, 0, 0, 0, 1
        newton = -sums[GRADIENT] / max(sums[HESSIAN] + params.l2, params.min_hessian)
        # The curvature can grow by e to the step, so the loss is sure to fall only up to log(1 + newton).
        most = max(math.log1p(abs(newton)), _TRUSTED_STEP)
        step = out.values[at] = min(max(params.rate * newton, -most), most)
        for row in work.order[link[FIRST] : link[STOP]]:
            scores[row] += step


@kernel
def grow_newton_tree(
    binned: Binned, loss: Loss, params: BoostingParams, work: Workspace, out: Nodes, scores: F64, halt: I64
) -> int:
    """Write a tree to `out`, with a value at each leaf's own position; add it to `scores`; return its size."""
    for row in range(work.order.size):
        work.order[row] = row
    _init_node(0, 0, work.order.size, 0, 0, work.links)
    _fill_histogram(binned, loss, work, 0)
    work.links[0, BIN] = _best_bin(binned, work, work.histograms[0], work.sums[0], params)
    n_nodes = 1
    while n_nodes < 2 * params.max_leaves - 1 and not atomic_add(halt, 0):
        node = _best_leaf(work, n_nodes)
        if node < 0:
            break
        _split(binned, loss, params, work, node, n_nodes)
        n_nodes += 2
    _number_in_preorder(work.links, n_nodes)
    _write(binned, params, work, n_nodes, out, scores)
    return n_nodes
