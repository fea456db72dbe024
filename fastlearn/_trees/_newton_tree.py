"""One tree of gradient boosting: grown best leaf first from histograms, with a Newton step at each leaf.

Only the smaller child's histogram is computed from its non-zeros. The larger child's is the parent's minus that.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, I32, I64, U8, U32, U64, F64In, F64Matrix, I64Matrix, inlined, kernel, prefetch
from fastlearn._trees._bins import Binned
from fastlearn._trees._bits import atomic_add, random_below
from fastlearn._trees._grow import Nodes
from fastlearn._trees._split import split_off

# A histogram has these three sums for each bin, side by side.
GRADIENT, HESSIAN, COUNT = range(3)
GAIN = 3  # a node has the three sums too, and the gain of its best split
# The columns of `links`: a node's range in `order`, depth, histogram, best bin, near child (the far one is next),
# subtree size, and position in preorder.
FIRST, STOP, DEPTH, HISTOGRAM, BIN, CHILD, SIZE, PLACE = range(8)
_AHEAD = 4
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


class LossDerivatives(NamedTuple):
    """The loss's unweighted derivatives for one class. A row of weight 0 is routed to a leaf, but not counted."""

    gradients: F64In
    hessians: F64In
    weights: F64In


class Workspace(NamedTuple):
    order: U32
    places: U32
    histograms: F64Matrix
    links: I64Matrix
    sums: F64Matrix
    #: The features that have bins, in any order. A node's candidates are drawn to the front, and have `tried` set.
    features: I32
    tried: U8
    random: U64

    @classmethod
    def make(cls, n_rows: int, n_bins: int, max_leaves: int, features: I32) -> "Workspace":
        return cls(
            np.empty(n_rows, np.uint32),
            np.empty(n_rows, np.uint32),
            np.empty((max_leaves, 3 * n_bins)),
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


@kernel
def _fill_histogram(starts: I64, bin_ids: U32, loss: LossDerivatives, rows: U32, histogram: F64, sums: F64) -> None:
    """Sum the rows into `histogram` by bin, and into `sums` as a whole."""
    for k in range(histogram.size):
        histogram[k] = 0
    sums[GRADIENT] = sums[HESSIAN] = sums[COUNT] = 0
    for k, row in enumerate(rows):
        if k + 2 * _AHEAD < rows.size:
            _prefetch(starts, bin_ids, loss, np.int64(rows[k + _AHEAD]), np.int64(rows[k + 2 * _AHEAD]))
        weight = loss.weights[row]
        if weight > 0:
            gradient, hessian = weight * loss.gradients[row], weight * loss.hessians[row]
            _add(sums, np.uint64(0), gradient, hessian)
            for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                _add(histogram, np.uint64(3) * bin_ids[position], gradient, hessian)


@inlined
def _prefetch(starts: I64, bin_ids: U32, loss: LossDerivatives, soon: np.int64, later: np.int64) -> None:
    """Prefetch one row's bins, and the other data of a later row, because a node's rows are scattered in memory."""
    prefetch(starts, later)
    prefetch(loss.weights, later)
    prefetch(loss.gradients, later)
    prefetch(loss.hessians, later)
    for position in range(starts[soon], starts[soon + 1] + 15, 16):
        prefetch(bin_ids, position)


@inlined
def _add(sums: F64, at: np.uint64, gradient: float, hessian: float) -> None:
    sums[at + np.uint64(GRADIENT)] += gradient
    sums[at + np.uint64(HESSIAN)] += hessian
    sums[at + np.uint64(COUNT)] += 1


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
        at = np.uint64(3) * b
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
def _split(
    binned: Binned, loss: LossDerivatives, params: BoostingParams, work: Workspace, node: int, near: int
) -> None:
    """Give the node the children `near` and `near + 1`, with their histograms and best splits."""
    links, sums, link, columns = work.links, work.sums, work.links[node], binned.columns
    feature, first, stop = binned.features[link[BIN]], link[FIRST], link[STOP]
    column = columns.entries[columns.starts[feature] : columns.starts[feature + 1]]
    middle = split_off(column, binned.thresholds[link[BIN]], work.order, work.places, first, stop)
    small, large = (near, near + 1) if middle - first < stop - middle else (near + 1, near)
    link[CHILD] = near
    _init_node(near, first, middle, link[DEPTH] + 1, link[HISTOGRAM], links)
    _init_node(near + 1, middle, stop, link[DEPTH] + 1, link[HISTOGRAM], links)
    links[small, HISTOGRAM] = (near + 1) // 2
    part, whole = work.histograms[links[small, HISTOGRAM]], work.histograms[link[HISTOGRAM]]
    rows = work.order[links[small, FIRST] : links[small, STOP]]
    _fill_histogram(binned.starts, binned.bin_ids, loss, rows, part, sums[small])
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
    binned: Binned, loss: LossDerivatives, params: BoostingParams, work: Workspace, out: Nodes, scores: F64, halt: I64
) -> int:
    """Write a tree to `out`, with a value at each leaf's own position; add it to `scores`; return its size."""
    for row in range(work.order.size):
        work.order[row] = work.places[row] = row
    _init_node(0, 0, work.order.size, 0, 0, work.links)
    _fill_histogram(binned.starts, binned.bin_ids, loss, work.order, work.histograms[0], work.sums[0])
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
