"""Growing one tree, depth first and without recursion.

Splits on text are unbalanced, because few rows have any given word. Those rows are moved aside and subtracted from the
node's class counts, so a split costs time only for them. When a subtree is so small that scanning whole columns would
be mostly waste, the columns are *narrowed*: copied with only the entries of that subtree's rows.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, F64, I32, I64, U32, U64, F64In, I32In, I64Matrix, inlined, kernel
from fastlearn._data import Rows, entries
from fastlearn._trees._bits import atomic_add, mix, random_below, random_share
from fastlearn._trees._sorted import SortedColumns, make_entry, sort_column
from fastlearn._trees._split import (
    FEATURE,
    FIRST,
    RANKED,
    STOP,
    Limits,
    Node,
    Ranks,
    SplitBuffers,
    TreeSample,
    best_split,
    split_off,
    term,
)

ABSENT = 0xFFFFFFFF  # the place of a row that is not in the sample
NARROWING = 4  # columns are narrowed to no more than a quarter of their entries, which bounds the memory
# Costs, relative to scanning one entry of a column.
_CANDIDATE_COST = 32
_NARROWING_COST = 7


class TrainingData(NamedTuple):
    """What all the trees of a forest share."""

    rows: Rows
    labels: I32In
    weights: F64In
    running_shares: F64In
    columns: SortedColumns
    ranks: Ranks
    #: The features that occur, with those that have ranks first.
    features: U32
    #: Each row's number of entries in sparse columns, which have no ranks.
    lengths: U32
    n_classes: int


class Nodes(NamedTuple):
    """Trees in preorder. A node's *near* child is the next node, and its *far* child is `jumps` nodes further on.

    The near child takes the side of the threshold that contains zero, and so every row that lacks the feature. A leaf
    has feature -1, and owns the next `sizes[node]` (class, value) pairs of `classes` and `values`.
    """

    features: I32
    thresholds: F32
    jumps: I32
    gains: F32
    sizes: I32
    classes: I32
    values: F64


class CandidateRange(NamedTuple):
    """A subtree's part of `SplitBuffers.candidates`, their number of entries, and where they end in `narrowed`."""

    first: int
    stop: int
    n_entries: int
    stop_entry: int


class ClassStats(NamedTuple):
    """The classes that a node had when it was last counted, and each class's current row count and total weight."""

    classes: U32
    counts: I64
    totals: F64


class GrowBuffers(NamedTuple):
    """One thread's stack of pending nodes, and buffers for narrowing. `cursors` is all zero between uses."""

    pending: I64Matrix
    cursors: U32
    digits: I64


def running_shares(weights: F64In) -> F64In:
    """The share of the weight up to each row. Empty if the rows that have weight are alike, and need no search."""
    if not (weights * (weights != weights.max())).any():
        return np.zeros(0)
    sums = np.cumsum(weights)
    return sums / sums[-1]


@kernel
def draw_sample(weights: F64In, running: F64In, draws: int, random: U64, sample: TreeSample) -> int:
    """Fill `sample` with `draws` rows, drawn with replacement in proportion to their weights; or if 0, with all.

    `running` is the weights' `running_shares`. Returns the number of distinct rows.
    """
    size = 0
    for i in range(weights.size):
        sample.order[size], sample.places[i] = i, ABSENT
        sample.weights[i] = 0 if draws else weights[i]
        size += weights[i] > 0
    for _ in range(draws):
        if running.size:
            sample.weights[np.searchsorted(running, random_share(random))] += 1
        else:
            sample.weights[sample.order[random_below(random, size)]] += 1
    size = 0
    for i in range(weights.size):
        if sample.weights[i] > 0:
            sample.order[size], sample.places[i] = i, size
            size += 1
    return size


@inlined
def _recount(data: TrainingData, weights: F64, rows: U32, stats: ClassStats, n_present: int) -> tuple[int, int, float]:
    """Recompute `stats` from the rows. Returns their number of classes, number of entries and total weight."""
    for k in range(n_present):
        stats.counts[stats.classes[k]] = stats.totals[stats.classes[k]] = 0
    n_present, n_entries, weight = 0, 0, 0.0
    for k in range(rows.size):
        label = np.uint32(data.labels[rows[k]])
        stats.classes[n_present] = label
        n_present += stats.counts[label] == 0
        stats.counts[label] += 1
        stats.totals[label] += weights[rows[k]]
        weight += weights[rows[k]]
        n_entries += data.lengths[rows[k]]
    return n_present, n_entries, weight


@inlined
def _subtract(data: TrainingData, weights: F64, rows: U32, stats: ClassStats) -> int:
    """Subtract the rows from `stats`. Returns their number of entries."""
    n_entries = 0
    for k in range(rows.size):
        label = np.uint32(data.labels[rows[k]])
        stats.counts[label] -= 1
        stats.totals[label] -= weights[rows[k]]
        n_entries += data.lengths[rows[k]]
    return n_entries


@inlined
def _summarise(stats: ClassStats, n_present: int, entropy: bool) -> tuple[float, float, int]:
    """The total weight, the sum of `term` over the classes, and the row count of the majority class."""
    weight, terms, majority = 0.0, 0.0, 0
    for k in range(n_present):
        label = stats.classes[k]
        if stats.counts[label]:
            weight += stats.totals[label]
            terms += term(stats.totals[label], entropy)
            majority = max(majority, stats.counts[label])
    return weight, terms, majority


@inlined
def _narrowing_pays(active: CandidateRange, n_entries: int, splits: float, share: float) -> bool:
    """Whether narrowing to `n_entries` costs less than it saves over the expected number of `splits`."""
    passed = active.n_entries + _CANDIDATE_COST * (active.stop - active.first)
    share = max(share, 1 / (n_entries + 1))  # a tiny node draws until it meets one of its few features
    return n_entries * NARROWING < active.n_entries and splits * share * passed > _NARROWING_COST * n_entries


@inlined
def _set_whole_column(candidate: U32, feature: int, data: TrainingData) -> None:
    """Point the candidate at the feature's whole column."""
    candidate[FEATURE], candidate[RANKED] = feature, data.ranks.places[feature] + 1
    candidate[FIRST], candidate[STOP] = data.columns.starts[feature], data.columns.starts[feature + 1]


@kernel
def _narrow(
    data: TrainingData, rows: U32, outer: CandidateRange, scratch: SplitBuffers, buffers: GrowBuffers
) -> CandidateRange:
    """Append candidates and sorted entries for just these rows, after those of the `outer` range."""
    candidates, cursors, matrix, places = scratch.candidates, buffers.cursors, data.rows, data.ranks.places
    candidate = outer.stop
    for feature in data.features[: data.ranks.table.shape[1]]:
        _set_whole_column(candidates[candidate], feature, data)
        candidate += 1
    first_narrowed = candidate
    for row in rows:
        for k in entries(matrix, row):
            feature = candidates[np.uint64(candidate), FEATURE] = matrix.columns[k]
            is_narrowed = places[feature] < 0
            candidate += is_narrowed & (cursors[feature] == 0)
            cursors[feature] += is_narrowed
    stop = outer.stop_entry
    for new in range(first_narrowed, candidate):
        feature = candidates[new, FEATURE]
        candidates[new, FIRST], candidates[new, STOP], candidates[new, RANKED] = stop, stop + cursors[feature], 0
        cursors[feature], stop = stop, stop + cursors[feature]
    for row in rows:
        for k in entries(matrix, row):
            feature = matrix.columns[k]
            scratch.narrowed[cursors[feature]] = make_entry(matrix.values[k], row)  # dense ones go to unused index 0
            cursors[feature] += places[feature] < 0
    for new in range(first_narrowed, candidate):
        cursors[candidates[new, FEATURE]] = 0
        sort_column(scratch.narrowed[candidates[new, FIRST] : candidates[new, STOP]], scratch.found, buffers.digits)
    return CandidateRange(outer.stop, candidate, stop - outer.stop_entry, stop)


@inlined
def _list_candidates(data: TrainingData, scratch: SplitBuffers) -> CandidateRange:
    """Make every column a candidate, rotated by a random offset so that each tree draws different runs of them."""
    n_entries, count = 0, data.features.size
    cut = np.int64(random_below(scratch.random, count))
    for position, feature in enumerate(data.features):
        candidate = position + cut - count * (position + cut >= count)
        _set_whole_column(scratch.candidates[candidate], feature, data)
        if not scratch.candidates[candidate, RANKED]:
            n_entries += data.columns.starts[feature + 1] - data.columns.starts[feature]
    return CandidateRange(0, data.features.size, n_entries, 1)


@inlined
def _push(pending: I64, first: int, stop: int, depth: int, parent: int, active: CandidateRange) -> None:
    pending[0], pending[1], pending[2], pending[3] = first, stop, depth, parent
    pending[4], pending[5], pending[6], pending[7] = active


@inlined
def _write_leaf(out: Nodes, node: int, pair: int, stats: ClassStats, n_present: int) -> None:
    out.features[node], out.sizes[node] = -1, n_present
    out.thresholds[node] = out.jumps[node] = out.gains[node] = 0
    for k in range(n_present):
        out.classes[pair + k], out.values[pair + k] = stats.classes[k], stats.totals[stats.classes[k]]


@kernel
def grow_tree(
    data: TrainingData,
    limits: Limits,
    sample: TreeSample,
    size: int,
    scratch: SplitBuffers,
    stats: ClassStats,
    buffers: GrowBuffers,
    out: Nodes,
    at: int,
    pair: int,
    halt: I64,
) -> tuple[int, int]:
    """Write a tree for `sample.order[:size]` at node `at` and at `pair` of `out`, and return where both end.

    Leaves hold their classes' weights, and gains are divided by the root's weight. Stops early if `halt[0]` is set.
    """
    order, weights, root, salt = sample.order, sample.weights, at, scratch.random[0]
    n_present, _, root_weight = _recount(data, weights, order[:size], stats, 0)
    _push(buffers.pending[0], 0, size, 0, -1, _list_candidates(data, scratch))
    n_pending = 1
    while n_pending:
        n_pending -= 1
        item = buffers.pending[n_pending]
        first, stop, depth, parent = item[0], item[1], item[2], item[3]
        active = CandidateRange(item[4], item[5], item[6], item[7])
        if parent >= 0:
            out.jumps[parent] = at - parent
        n_present, n_entries, counted = _recount(data, weights, order[first:stop], stats, n_present)
        while depth < limits.max_depth and stop - first >= limits.min_split and not atomic_add(halt, 0):
            weight, terms, majority = _summarise(stats, n_present, limits.entropy)
            if weight < counted / 2:  # rounding errors of the heavy rows that have left would swamp the light ones
                n_present, n_entries, counted = _recount(data, weights, order[first:stop], stats, n_present)
                weight, terms, majority = _summarise(stats, n_present, limits.entropy)
            if majority == stop - first:
                break
            splits = min((stop - first - majority + 1) // 2, 1 << min(limits.max_depth - depth, 40))
            needed = active.stop + min(active.stop - active.first, n_entries + data.ranks.table.shape[1])
            fits = needed < len(scratch.candidates)
            if fits and _narrowing_pays(active, n_entries, splits / limits.min_leaf, limits.share):
                active = _narrow(data, order[first:stop], active, scratch, buffers)
            lightest = limits.min_leaf_weight * root_weight
            node = Node(first, stop, active.first, active.stop, weight, terms, lightest)
            priority = mix(salt + np.uint64(at - root))
            gain, threshold, feature, n_found = best_split(
                data.columns, data.ranks, data.labels, sample, node, limits, scratch, priority
            )
            if feature < 0 or gain / root_weight < limits.min_gain - 1e-12:
                break
            out.features[at], out.thresholds[at], out.gains[at] = feature, threshold, gain / root_weight
            out.sizes[at] = 0
            middle = split_off(scratch.found[:n_found], threshold, order, sample.places, first, stop)
            n_entries -= _subtract(data, weights, order[middle:stop], stats)
            _push(buffers.pending[n_pending], middle, stop, depth + 1, at, active)
            n_pending, at, stop, depth = n_pending + 1, at + 1, middle, depth + 1
        n_present = _recount(data, weights, order[first:stop], stats, n_present)[0]
        _write_leaf(out, at, pair, stats, n_present)
        at, pair = at + 1, pair + n_present
    _recount(data, weights, order[:0], stats, n_present)
    return at, pair
