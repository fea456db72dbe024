"""One tree of gradient boosting: grown best leaf first from histograms, with a Newton step at each leaf.

A histogram visits only the non-zeros of the smaller child. The larger child's is the parent's minus that.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, F64, I64, U32, F64In, F64Matrix, I64Matrix, inlined, kernel, prefetch
from fastlearn.trees._bins import Binned
from fastlearn.trees._bits import atomic_add
from fastlearn.trees._grow import Nodes
from fastlearn.trees._split import split_off

# A histogram has these three sums for each bin, side by side.
GRADIENT, HESSIAN, COUNT = range(3)
GAIN = 3  # a node has the three sums too, and the gain of its best split
# A node's rows in `order`, depth, histogram, best bin, near child (the far one is next), and place in preorder.
FIRST, STOP, DEPTH, HISTOGRAM, BIN, CHILD, SIZE, PLACE = range(8)
_AHEAD = 4
_TIE = 1 + 1e-9  # gains this close differ only by rounding, so the first one stands


class Rules(NamedTuple):
    max_leaves: int
    max_depth: int
    min_leaf: int
    min_hessian: float
    l2: float
    rate: float


class Slopes(NamedTuple):
    """The loss's derivatives for one class, before the rows' weights. Rows of no weight are only sent along."""

    gradients: F64In
    hessians: F64In
    weights: F64In


class Workspace(NamedTuple):
    order: U32
    places: U32
    histograms: F64Matrix
    links: I64Matrix
    sums: F64Matrix

    @classmethod
    def make(cls, n_rows: int, n_bins: int, max_leaves: int) -> "Workspace":
        return cls(
            np.empty(n_rows, np.uint32),
            np.empty(n_rows, np.uint32),
            np.empty((max_leaves, 3 * n_bins)),
            np.empty((2 * max_leaves, PLACE + 1), np.int64),
            np.empty((2 * max_leaves, GAIN + 1)),
        )


@kernel
def _fill_histogram(starts: I64, cells: U32, slopes: Slopes, rows: U32, histogram: F64, sums: F64) -> None:
    """Sum the rows into `histogram` by bin, and into `sums` as a whole."""
    for k in range(histogram.size):
        histogram[k] = 0
    sums[GRADIENT] = sums[HESSIAN] = sums[COUNT] = 0
    for k, row in enumerate(rows):
        if k + 2 * _AHEAD < rows.size:
            _fetch(starts, cells, slopes, np.int64(rows[k + _AHEAD]), np.int64(rows[k + 2 * _AHEAD]))
        weight = slopes.weights[row]
        if weight > 0:
            gradient, hessian = weight * slopes.gradients[row], weight * slopes.hessians[row]
            _add(sums, np.uint64(0), gradient, hessian)
            for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                _add(histogram, np.uint64(3) * cells[position], gradient, hessian)


@inlined
def _fetch(starts: I64, cells: U32, slopes: Slopes, soon: np.int64, later: np.int64) -> None:
    """Prefetch a row's cells, and all else of a later row: a node's rows are scattered over memory."""
    prefetch(starts, later)
    prefetch(slopes.weights, later)
    prefetch(slopes.gradients, later)
    prefetch(slopes.hessians, later)
    for position in range(starts[soon], starts[soon + 1] + 15, 16):
        prefetch(cells, position)


@inlined
def _add(sums: F64, at: np.uint64, gradient: float, hessian: float) -> None:
    sums[at + np.uint64(GRADIENT)] += gradient
    sums[at + np.uint64(HESSIAN)] += hessian
    sums[at + np.uint64(COUNT)] += 1


@kernel
def _best_bin(follows: F32, histogram: F64, sums: F64, rules: Rules) -> int:
    """The bin at whose threshold G² / (H + l2), summed over both sides, is highest, or -1. Sets `sums[GAIN]`."""
    gradient, hessian, count = sums[GRADIENT], sums[HESSIAN], sums[COUNT]
    unsplit = gradient * gradient / (hessian + rules.l2)
    best, best_bin = unsplit * _TIE + 1e-12 * hessian, -1
    far_gradient = far_hessian = far_count = 0.0
    # The lengths of the rays cannot be predicted, so the sums start anew by a factor and not by a branch.
    for b in range(np.uint64(follows.size)):
        at = np.uint64(3) * b
        far_gradient = far_gradient * follows[b] + histogram[at + np.uint64(GRADIENT)]
        far_hessian = far_hessian * follows[b] + histogram[at + np.uint64(HESSIAN)]
        far_count = far_count * follows[b] + histogram[at + np.uint64(COUNT)]
        far, near = far_hessian + rules.l2, hessian - far_hessian + rules.l2
        score = far_gradient**2 * near + (gradient - far_gradient) ** 2 * far
        if (
            score > best * far * near
            and min(far_count, count - far_count) >= rules.min_leaf
            and min(far_hessian, hessian - far_hessian) >= rules.min_hessian
        ):
            best, best_bin = score / (far * near) * _TIE, np.int64(b)  # type: ignore[assignment]
    sums[GAIN] = best / _TIE - unsplit if best_bin >= 0 else 0
    return best_bin


@inlined
def _open(node: int, first: int, stop: int, depth: int, histogram: int, links: I64Matrix) -> None:
    link = links[node]
    link[FIRST], link[STOP], link[DEPTH], link[HISTOGRAM], link[BIN], link[CHILD] = first, stop, depth, histogram, -1, 0


@inlined
def _split(binned: Binned, slopes: Slopes, rules: Rules, work: Workspace, node: int, near: int) -> None:
    """Give the node the children `near` and `near + 1`, with their histograms and best splits."""
    links, sums, link, columns = work.links, work.sums, work.links[node], binned.columns
    feature, first, stop = binned.features[link[BIN]], link[FIRST], link[STOP]
    column = columns.entries[columns.starts[feature] : columns.starts[feature + 1]]
    middle = split_off(column, binned.thresholds[link[BIN]], work.order, work.places, first, stop)
    small, large = (near, near + 1) if middle - first < stop - middle else (near + 1, near)
    link[CHILD] = near
    _open(near, first, middle, link[DEPTH] + 1, link[HISTOGRAM], links)
    _open(near + 1, middle, stop, link[DEPTH] + 1, link[HISTOGRAM], links)
    links[small, HISTOGRAM] = (near + 1) // 2
    part, whole = work.histograms[links[small, HISTOGRAM]], work.histograms[link[HISTOGRAM]]
    rows = work.order[links[small, FIRST] : links[small, STOP]]
    _fill_histogram(binned.starts, binned.cells, slopes, rows, part, sums[small])
    for k in range(whole.size):
        whole[k] -= part[k]
    for k in range(GAIN):
        sums[large, k] = sums[node, k] - sums[small, k]
    for child in range(near, near + 2):
        if link[DEPTH] + 1 < rules.max_depth and sums[child, COUNT] >= 2 * rules.min_leaf:
            links[child, BIN] = _best_bin(binned.follows, work.histograms[links[child, HISTOGRAM]], sums[child], rules)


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
def _write(binned: Binned, rules: Rules, work: Workspace, n_nodes: int, out: Nodes, scores: F64) -> None:
    for node in range(n_nodes):
        link, sums = work.links[node], work.sums[node]
        at = link[PLACE]
        if link[CHILD]:
            out.features[at], out.thresholds[at] = binned.features[link[BIN]], binned.thresholds[link[BIN]]
            out.jumps[at], out.gains[at], out.sizes[at] = work.links[link[CHILD] + 1, PLACE] - at, sums[GAIN], 0
            continue
        out.features[at], out.thresholds[at], out.jumps[at], out.gains[at], out.sizes[at] = -1, 0, 0, 0, 1
        step = out.values[at] = -rules.rate * sums[GRADIENT] / max(sums[HESSIAN] + rules.l2, rules.min_hessian)
        for row in work.order[link[FIRST] : link[STOP]]:
            scores[row] += step


@kernel
def grow_newton_tree(
    binned: Binned, slopes: Slopes, rules: Rules, work: Workspace, out: Nodes, scores: F64, halt: I64
) -> int:
    """Write a tree to `out`, with a value at each leaf's own position; add it to `scores`; return its size."""
    for row in range(work.order.size):
        work.order[row] = work.places[row] = row
    _open(0, 0, work.order.size, 0, 0, work.links)
    _fill_histogram(binned.starts, binned.cells, slopes, work.order, work.histograms[0], work.sums[0])
    work.links[0, BIN] = _best_bin(binned.follows, work.histograms[0], work.sums[0], rules)
    n_nodes = 1
    while n_nodes < 2 * rules.max_leaves - 1 and not atomic_add(halt, 0):
        node = _best_leaf(work, n_nodes)
        if node < 0:
            break
        _split(binned, slopes, rules, work, node, n_nodes)
        n_nodes += 2
    _number_in_preorder(work.links, n_nodes)
    _write(binned, rules, work, n_nodes, out, scores)
    return n_nodes
