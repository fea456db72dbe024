"""Finding a node's best split: pick the node's entries out of each candidate column, and try every threshold.

Zeros are never visited. A split moves the rows beyond its threshold to the *far* child. The *near* child, on the side
that contains zero, is what remains of the node.
"""

from math import log2
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, I32, U32, U64, I32In, U32Matrix, U64Matrix, inlined, kernel, prefetch, simd
from fastlearn._trees._bits import ONE, mix, random_below
from fastlearn._trees._sorted import (
    ZERO_KEY,
    SortedColumns,
    count_below,
    far_side,
    key_of,
    row_of,
    threshold_between,
    with_row,
)

# The fields of a candidate column: its feature, the range of its entries, and 1 + its column in `Ranks.table` (or 0).
FEATURE, FIRST, STOP, RANKED = range(4)
LOOK_UP_COST = 6  # finding a row's entry by rank takes as long as scanning this many entries
_FEW = 32  # up to this many ranks are sorted by comparing all pairs
_RUNS = 32  # more candidates are drawn in this many runs of neighbours, whose entries share cache lines
_AHEAD = 12  # a column is prefetched this many candidates before its turn
_TIE = 1e-12  # purities this close, for each unit of weight, differ only by rounding
_LIGHTEST = 1e-9  # a side with less of the node's weight than this is lost in the rounding of the other


class Ranks(NamedTuple):
    """For dense columns: where each row's entry is in the sorted column, so that a small node need not scan it."""

    #: Each feature's column in `table`, or -1.
    places: I32
    #: For each row, its entries with the rank in place of the row, or 0 where it has none.
    table: U64Matrix
    #: Each feature's rank among those that occur, which empty columns do not change.
    ordinals: U32


class Limits(NamedTuple):
    entropy: bool
    max_depth: int
    min_split: int
    min_leaf: int
    #: This and `min_gain` are fractions of the root's weight.
    min_leaf_weight: float
    min_gain: float
    #: The fraction of the columns that are candidates at a node.
    share: float


class TreeSample(NamedTuple):
    """A tree's rows. A node's rows are consecutive in `order`, and row `i` is at `order[places[i]]`."""

    order: U32
    places: U32
    weights: F64


class Node(NamedTuple):
    """The rows `order[first:stop]`. Their candidate columns are `candidates[first_candidate:stop_candidate]`."""

    first: int
    stop: int
    first_candidate: int
    stop_candidate: int
    weight: float
    #: The sum over classes of `term` of the class's weight.
    terms: float
    min_leaf_weight: float


class SplitBuffers(NamedTuple):
    """One thread's buffers for finding splits. `far`, `bitmap` and `summary` are all zero between uses."""

    candidates: U32Matrix
    #: The entries of the columns that were cut down to one subtree's rows.
    narrowed: U64
    found: U64
    totals: F64
    far: F64
    far_classes: U32
    unsorted: U64
    ranks: U32
    bitmap: U64
    bits_before: U32
    summary: U64
    random: U64


@inlined
def term(weight: float, entropy: bool) -> float:
    """One class's term in the impurity: w log₂ w for entropy, and w² for Gini."""
    if entropy:
        return weight * log2(weight) if weight > 0 else 0.0
    return weight * weight


@inlined
def purity(terms: float, weight: float, entropy: bool) -> float:
    """Minus the impurity times the weight, up to a part that is the same before and after a split."""
    return terms - term(weight, True) if entropy else terms / weight


@inlined
def _filter(column: U64, places: U32, node: Node, found: U64) -> int:
    """Copy the node's entries from the column to `found`, without a branch to mispredict."""
    count, first, size = np.uint64(0), np.uint32(node.first), np.uint32(node.stop - node.first)
    for k in range(column.size):
        entry = found[count] = column[k]
        count += np.uint64(np.uint32(places[row_of(entry)] - first) < size)
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _look_up(length: int, table: U64Matrix, place: int, rows: U32, scratch: SplitBuffers) -> int:
    """Write the rows' entries in a dense column of `length` entries to `found`, sorted by rank."""
    count, ranks = np.uint64(0), scratch.ranks
    for k in range(rows.size):
        entry = table[rows[k], np.uint64(place)]
        ranks[count], scratch.unsorted[count] = row_of(entry), with_row(entry, rows[k])
        count += np.uint64(entry != 0)
    if count > _FEW:
        _place_by_bitmap(length, ranks[:count], scratch)
    else:
        for k in range(count):
            lower = np.uint32(0)
            for other in range(count):
                lower = np.uint32(lower + (ranks[other] < ranks[k]))
            scratch.found[lower] = scratch.unsorted[k]
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _place_by_bitmap(length: int, ranks: U32, scratch: SplitBuffers) -> None:
    """Sort in linear time: set a bit for each rank, and count the bits below it. `summary` marks the words in use."""
    bitmap, summary, six, low = scratch.bitmap, scratch.summary, np.uint64(6), np.uint64(63)
    for k in range(ranks.size):
        word = ranks[k] >> six
        bitmap[word] |= ONE << (ranks[k] & low)
        summary[word >> six] |= ONE << (word & low)
    count = np.uint64(0)
    for group in range((length >> 12) + 1):
        words, summary[group] = summary[group], 0
        while words:
            word = np.uint64(group << 6) + np.uint64(simd.lowest_bit(words))
            words &= words - ONE
            scratch.bits_before[word] = count
            count += np.uint64(simd.count_bits(bitmap[word]))
    for k in range(ranks.size):
        word = ranks[k] >> six
        lower = scratch.bits_before[word] + np.uint64(simd.count_bits(bitmap[word] & (ONE << (ranks[k] & low)) - ONE))
        scratch.found[lower] = scratch.unsorted[k]
    for k in range(ranks.size):
        bitmap[ranks[k] >> six] = 0


@inlined
def _find_entries(
    columns: SortedColumns, ranks: Ranks, sample: TreeSample, node: Node, scratch: SplitBuffers, candidate: int
) -> int:
    """Fill `found` with the node's entries in a candidate column, in order of value, and return their number."""
    candidates = scratch.candidates
    place = candidates[candidate, RANKED] - 1
    source = columns.entries if node.first_candidate == 0 or place >= 0 else scratch.narrowed
    column = source[candidates[candidate, FIRST] : candidates[candidate, STOP]]
    if place >= 0 and (node.stop - node.first) * LOOK_UP_COST < column.size:
        return _look_up(column.size, ranks.table, place, sample.order[node.first : node.stop], scratch)
    return _filter(column, sample.places, node, scratch.found)


@inlined
def _entropy_terms(node: Node, scratch: SplitBuffers, n_far_classes: int) -> tuple[float, float]:
    far_terms, near_terms = 0.0, node.terms
    for k in range(n_far_classes):
        far, total = scratch.far[scratch.far_classes[k]], scratch.totals[scratch.far_classes[k]]
        far_terms += term(far, True)
        near_terms += term(total - far, True) - term(total, True)
    return far_terms, near_terms


@inlined
def _best_threshold(
    found: U64, length: int, step: int, labels: I32In, weights: F64, node: Node, limits: Limits, scratch: SplitBuffers
) -> tuple[float, int, int]:
    """Move `length` entries to the far side, from one end of `found` towards zero, trying each change of value.

    Returns the highest purity, and the keys on both sides of that threshold.
    """
    size, far, totals = node.stop - node.first, scratch.far, scratch.totals
    start = 0 if step > 0 else found.size - 1
    last_key = key_of(found[start + length * step]) if length < found.size == size else ZERO_KEY
    lightest = max(node.min_leaf_weight, _LIGHTEST * node.weight)
    far_weight, far_terms, near_terms, n_far_classes = 0.0, 0.0, node.terms, np.uint64(0)
    two_classes, far_second, total_first, total_second = far.size == 2 and not limits.entropy, 0.0, totals[0], totals[1]
    best, best_moved = -np.inf, 0
    for moved in range(1, min(length, size - limits.min_leaf) + 1):
        entry = found[np.uint64(start + (moved - 1) * step)]
        label, weight = np.uint32(labels[row_of(entry)]), weights[row_of(entry)]
        far_weight += weight
        if two_classes:  # the sums stay in registers
            far_second += weight * label
            far_terms = (far_weight - far_second) ** 2 + far_second**2
            near_terms = (total_first - far_weight + far_second) ** 2 + (total_second - far_second) ** 2
        else:
            before = far[label]
            scratch.far_classes[n_far_classes] = label
            n_far_classes += np.uint64(before == 0)
            far[label] = before + weight
            far_terms += weight * (2 * before + weight)
            near_terms -= weight * (2 * (totals[label] - before) - weight)
        next_key = key_of(found[np.uint64(start + moved * step)]) if moved < length else last_key
        near_weight = node.weight - far_weight
        if next_key == key_of(entry) or moved < limits.min_leaf or min(far_weight, near_weight) < lightest:
            continue
        if limits.entropy:
            far_sum, near_sum = _entropy_terms(node, scratch, np.int64(n_far_classes))  # type: ignore[arg-type]
            score = purity(far_sum, far_weight, True) + purity(near_sum, near_weight, True)
        else:
            score = (far_terms * near_weight + near_terms * far_weight) / (far_weight * near_weight)
        best_moved += (moved - best_moved) * (score > best + _TIE * node.weight)
        best = max(best, score)
    for k in range(n_far_classes):
        far[scratch.far_classes[k]] = 0
    next_key = key_of(found[start + best_moved * step]) if best_moved < length else last_key
    return best, key_of(found[start + max(best_moved - 1, 0) * step]), next_key


@inlined
def _draw_candidates(scratch: SplitBuffers, first: int, stop: int, run: int) -> int:
    """Swap a random run of `candidates[first:stop]` to the front, and return where the undrawn ones begin."""
    if stop - first < 2 * run:
        return stop
    candidates = scratch.candidates
    other = np.uint64(first) + random_below(scratch.random, (stop - first) // run) * np.uint64(run)
    for k in range(np.uint64(run)):
        one, two = np.uint64(first) + k, other + k
        for field in range(4):
            candidates[one, field], candidates[two, field] = candidates[two, field], candidates[one, field]
    return first + run


@kernel
def best_split(
    columns: SortedColumns,
    ranks: Ranks,
    labels: I32In,
    sample: TreeSample,
    node: Node,
    limits: Limits,
    scratch: SplitBuffers,
    salt: np.uint64,
) -> tuple[float, float, int, int]:
    """Return the weighted gain, the threshold, the feature, and the number of its entries, which are left in `found`.

    If none of the `limits.share` candidates can split the node, more are drawn. If none at all can, the feature is -1.
    Ties are broken by a hash of the feature and `salt`, which favours no column.
    """
    wanted = node.first_candidate + int(np.ceil(limits.share * (node.stop_candidate - node.first_candidate) - 1e-6))
    best, winner, top_priority, threshold = -np.inf, -1, np.uint64(0), np.float32(0)
    run = max(1, (wanted - node.first_candidate) // _RUNS)
    drawn = node.first_candidate if limits.share < 1 else node.stop_candidate
    for candidate in range(node.first_candidate, node.stop_candidate):
        if candidate >= wanted and winner >= 0:
            break
        needed = wanted if candidate < wanted else min(candidate + 1 + _AHEAD, node.stop_candidate)
        while drawn < needed:  # ahead of their use, so that they can be prefetched
            drawn = _draw_candidates(scratch, drawn, node.stop_candidate, run)
        if candidate + _AHEAD < drawn:
            source = columns.entries if node.first_candidate == 0 else scratch.narrowed
            prefetch(source, np.int64(scratch.candidates[candidate + _AHEAD, FIRST]))
            prefetch(source, np.int64(scratch.candidates[candidate + _AHEAD, STOP]) - 1)
        found = scratch.found[: _find_entries(columns, ranks, sample, node, scratch, candidate)]
        if found.size < limits.min_leaf:
            continue
        negatives = count_below(found, ZERO_KEY)
        for length, step in ((found.size - negatives, -1), (negatives, 1)):
            if length == 0:
                continue
            score, key, next_key = _best_threshold(found, length, step, labels, sample.weights, node, limits, scratch)
            if score >= best - _TIE * node.weight and score > -np.inf:
                priority = mix(salt + np.uint64(ranks.ordinals[scratch.candidates[candidate, FEATURE]]))
                if score > best + _TIE * node.weight or priority > top_priority:
                    best, winner, top_priority, threshold = score, candidate, priority, threshold_between(key, next_key)
    if winner < 0:
        return 0.0, 0.0, -1, 0
    n_found = _find_entries(columns, ranks, sample, node, scratch, winner)
    gain = max(best - purity(node.terms, node.weight, limits.entropy), 0.0)
    return gain, np.float64(threshold), np.int64(scratch.candidates[winner, FEATURE]), n_found  # type: ignore[return-value]


@inlined
def split_off(column: U64, threshold: float, order: U32, places: U32, first: int, stop: int) -> int:
    """Partition `order[first:stop]` by a sorted column, with the far child's rows last. Returns where those begin."""
    low, high = far_side(column, threshold)
    far, middle = column[low:high], stop
    for k in range(far.size):
        row = row_of(far[k])
        place = places[row]
        if first <= place < middle:
            middle -= 1
            other = order[middle]
            order[place], places[other] = other, place
            order[middle], places[row] = row, middle
    return middle
