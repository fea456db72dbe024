"""The best split of one node: pick the node's entries out of each candidate column, and try every threshold.

Zeros are never visited. A split moves the rows beyond its threshold to the *far* side, and the *near* side, which
holds the zeros, is what remains of the node.
"""

from math import log2
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, I32, U32, U64, I32In, U32Matrix, U64Matrix, inlined, kernel, prefetch
from fastlearn.trees._bits import ONE, bit_count, lowest_bit, mix, random_below
from fastlearn.trees._sorted import (
    ZERO_KEY,
    SortedColumns,
    count_below,
    key_of,
    make_entry,
    row_of,
    threshold_between,
    with_row,
)

# A *card* names a candidate column, where its entries lie, and its column in the table of ranks, plus 1, or else 0.
FEATURE, FIRST, STOP, RANKED = range(4)
LOOK_UP_COST = 6  # finding a row's entry by rank takes as long as passing over this many entries
_FEW = 32  # up to this many ranks are sorted by comparing all pairs
_RUNS = 32  # more candidates are drawn in this many runs of neighbours, whose entries share cache lines
_AHEAD = 12  # a column is prefetched this many candidates before its turn
_TIE = 1e-12  # purities this close, for each unit of weight, differ only by rounding
_LIGHTEST = 1e-9  # a side with less of the node's weight than this is lost in the rounding of the other


class Ranks(NamedTuple):
    """For the columns that many rows have: where in the sorted column each row's entry is."""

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
    #: As shares of the root's weight.
    min_leaf_weight: float
    min_gain: float
    #: The share of the columns that are candidates at a node.
    share: float


class Sample(NamedTuple):
    """A tree's rows. A node's rows are consecutive in `order`, and row `i` is at `order[places[i]]`."""

    order: U32
    places: U32
    weights: F64


class Node(NamedTuple):
    """The rows `order[first:stop]`. Their candidate columns are `cards[first_card:stop_card]`."""

    first: int
    stop: int
    first_card: int
    stop_card: int
    weight: float
    #: The sum over classes of `term` of the class's weight.
    terms: float
    min_leaf_weight: float


class Search(NamedTuple):
    """Room to work in. `far`, `bitmap` and `summary` are all zero between uses."""

    cards: U32Matrix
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
def _look_up(length: int, table: U64Matrix, place: int, rows: U32, search: Search) -> int:
    """Write the rows' entries in a column of that `length` to `found`, each at the number of lower ranks."""
    count, ranks = np.uint64(0), search.ranks
    for k in range(rows.size):
        cell = table[rows[k], np.uint64(place)]
        ranks[count], search.unsorted[count] = row_of(cell), with_row(cell, rows[k])
        count += np.uint64(cell != 0)
    if count > _FEW:
        _place_by_bitmap(length, ranks[:count], search)
    else:
        for k in range(count):
            lower = np.uint32(0)
            for other in range(count):
                lower = np.uint32(lower + (ranks[other] < ranks[k]))
            search.found[lower] = search.unsorted[k]
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _place_by_bitmap(length: int, ranks: U32, search: Search) -> None:
    """Sort in linear time: set a bit for each rank, and count the bits below it. `summary` marks the words in use."""
    bitmap, summary, six, low = search.bitmap, search.summary, np.uint64(6), np.uint64(63)
    for k in range(ranks.size):
        word = ranks[k] >> six
        bitmap[word] |= ONE << (ranks[k] & low)
        summary[word >> six] |= ONE << (word & low)
    count = np.uint64(0)
    for group in range((length >> 12) + 1):
        words, summary[group] = summary[group], 0
        while words:
            word = np.uint64(group << 6) + lowest_bit(words)
            words &= words - ONE
            search.bits_before[word] = count
            count += bit_count(bitmap[word])
    for k in range(ranks.size):
        word = ranks[k] >> six
        lower = search.bits_before[word] + bit_count(bitmap[word] & (ONE << (ranks[k] & low)) - ONE)
        search.found[lower] = search.unsorted[k]
    for k in range(ranks.size):
        bitmap[ranks[k] >> six] = 0


@inlined
def _find_entries(columns: SortedColumns, ranks: Ranks, sample: Sample, node: Node, search: Search, card: int) -> int:
    """Fill `found` with the node's entries in a candidate column, in order of value, and return their number."""
    cards = search.cards
    place = cards[card, RANKED] - 1
    source = columns.entries if node.first_card == 0 or place >= 0 else search.narrowed
    column = source[cards[card, FIRST] : cards[card, STOP]]
    if place >= 0 and (node.stop - node.first) * LOOK_UP_COST < column.size:
        return _look_up(column.size, ranks.table, place, sample.order[node.first : node.stop], search)
    return _filter(column, sample.places, node, search.found)


@inlined
def _entropy_terms(node: Node, search: Search, n_far_classes: int) -> tuple[float, float]:
    far_terms, near_terms = 0.0, node.terms
    for k in range(n_far_classes):
        far, total = search.far[search.far_classes[k]], search.totals[search.far_classes[k]]
        far_terms += term(far, True)
        near_terms += term(total - far, True) - term(total, True)
    return far_terms, near_terms


@inlined
def _sweep(
    found: U64, length: int, step: int, labels: I32In, weights: F64, node: Node, limits: Limits, search: Search
) -> tuple[float, int, int]:
    """Move `length` entries to the far side, from one end of `found` towards zero, trying each change of value.

    Returns the highest purity, and the keys on both sides of that threshold.
    """
    size, far, totals = node.stop - node.first, search.far, search.totals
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
            search.far_classes[n_far_classes] = label
            n_far_classes += np.uint64(before == 0)
            far[label] = before + weight
            far_terms += weight * (2 * before + weight)
            near_terms -= weight * (2 * (totals[label] - before) - weight)
        next_key = key_of(found[np.uint64(start + moved * step)]) if moved < length else last_key
        near_weight = node.weight - far_weight
        if next_key == key_of(entry) or moved < limits.min_leaf or min(far_weight, near_weight) < lightest:
            continue
        if limits.entropy:
            far_sum, near_sum = _entropy_terms(node, search, np.int64(n_far_classes))  # type: ignore[arg-type]
            score = purity(far_sum, far_weight, True) + purity(near_sum, near_weight, True)
        else:
            score = (far_terms * near_weight + near_terms * far_weight) / (far_weight * near_weight)
        best_moved += (moved - best_moved) * (score > best + _TIE * node.weight)
        best = max(best, score)
    for k in range(n_far_classes):
        far[search.far_classes[k]] = 0
    next_key = key_of(found[start + best_moved * step]) if best_moved < length else last_key
    return best, key_of(found[start + max(best_moved - 1, 0) * step]), next_key


@inlined
def _draw_cards(search: Search, first: int, stop: int, run: int) -> int:
    """Swap a random run of `cards[first:stop]` to the front, and return where the cards not yet drawn begin."""
    if stop - first < 2 * run:
        return stop
    cards, other = search.cards, np.uint64(first) + random_below(search.random, (stop - first) // run) * np.uint64(run)
    for k in range(np.uint64(run)):
        one, two = np.uint64(first) + k, other + k
        for field in range(4):
            cards[one, field], cards[two, field] = cards[two, field], cards[one, field]
    return first + run


@kernel
def best_split(
    columns: SortedColumns,
    ranks: Ranks,
    labels: I32In,
    sample: Sample,
    node: Node,
    limits: Limits,
    search: Search,
    salt: np.uint64,
) -> tuple[float, float, int, int]:
    """The gain times the weight, the threshold, the feature, and the number of its entries, which are left in `found`.

    Candidates are drawn beyond their share until one can split the node; if none can, the feature is -1. Ties go by
    a hash of the feature and `salt`, which favours no column.
    """
    wanted = node.first_card + int(np.ceil(limits.share * (node.stop_card - node.first_card) - 1e-6))
    best, best_card, best_luck, threshold = -np.inf, -1, np.uint64(0), np.float32(0)
    run = max(1, (wanted - node.first_card) // _RUNS)
    drawn = node.first_card if limits.share < 1 else node.stop_card
    for card in range(node.first_card, node.stop_card):
        if card >= wanted and best_card >= 0:
            break
        needed = wanted if card < wanted else min(card + 1 + _AHEAD, node.stop_card)
        while drawn < needed:  # ahead of their use, so that they can be prefetched
            drawn = _draw_cards(search, drawn, node.stop_card, run)
        if card + _AHEAD < drawn:
            source = columns.entries if node.first_card == 0 else search.narrowed
            prefetch(source, np.int64(search.cards[card + _AHEAD, FIRST]))
            prefetch(source, np.int64(search.cards[card + _AHEAD, STOP]) - 1)
        found = search.found[: _find_entries(columns, ranks, sample, node, search, card)]
        if found.size < limits.min_leaf:
            continue
        negatives = count_below(found, ZERO_KEY)
        for length, step in ((found.size - negatives, -1), (negatives, 1)):
            if length == 0:
                continue
            score, key, next_key = _sweep(found, length, step, labels, sample.weights, node, limits, search)
            if score >= best - _TIE * node.weight and score > -np.inf:
                luck = mix(salt + np.uint64(ranks.ordinals[search.cards[card, FEATURE]]))
                if score > best + _TIE * node.weight or luck > best_luck:
                    best, best_card, best_luck, threshold = score, card, luck, threshold_between(key, next_key)
    if best_card < 0:
        return 0.0, 0.0, -1, 0
    n_found = _find_entries(columns, ranks, sample, node, search, best_card)
    gain = max(best - purity(node.terms, node.weight, limits.entropy), 0.0)
    return gain, np.float64(threshold), np.int64(search.cards[best_card, FEATURE]), n_found  # type: ignore[return-value]


@inlined
def split_off(column: U64, threshold: float, order: U32, places: U32, first: int, stop: int) -> int:
    """Move those rows of `order[first:stop]` that a sorted column sends far to its end. Returns where they begin."""
    cut = count_below(column, key_of(make_entry(threshold, 0)) + 1)
    far = column[cut:] if threshold >= 0 else column[:cut]
    middle = stop
    for k in range(far.size):
        row = row_of(far[k])
        place = places[row]
        if first <= place < middle:
            middle -= 1
            other = order[middle]
            order[place], places[other] = other, place
            order[middle], places[row] = row, middle
    return middle
