"""Growing one tree, depth first and without recursion.

Splits on text are lopsided: a few rows have the word. A split costs only what those rows cost, since they are moved
aside and subtracted, and growth carries on with the rest. Once a subtree is so small that passing over whole columns
would be mostly waste, the columns are *narrowed* to its rows.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, F64, I32, I64, U32, U64, F64In, I32In, I64Matrix, inlined, kernel
from fastlearn._data import Rows, entries
from fastlearn.trees._bits import atomic_add, mix, random_below
from fastlearn.trees._sorted import SortedColumns, make_entry, sort_column
from fastlearn.trees._split import (
    FEATURE,
    FIRST,
    RANKED,
    STOP,
    Limits,
    Node,
    Ranks,
    Sample,
    Search,
    best_split,
    split_off,
    term,
)

ABSENT = 0xFFFFFFFF  # the place of a row that is not in the sample
NARROWING = 4  # columns are narrowed to no more than a quarter of their entries, which bounds the memory
# Costs, in units of passing over one entry of a column.
_CARD_COST = 32
_NARROWING_COST = 7


class Training(NamedTuple):
    """What all the trees of a forest share."""

    rows: Rows
    labels: I32In
    weights: F64In
    columns: SortedColumns
    ranks: Ranks
    #: The features that occur, with those that have ranks first.
    features: U32
    #: Each row's entries in columns without ranks.
    lengths: U32
    n_classes: int


class Nodes(NamedTuple):
    """Trees in preorder. A node's near child is the next node, and its far child is `jumps` nodes further on.

    A row goes far if its value lies on the other side of the threshold than zero does. A leaf has feature -1, and
    `sizes` pairs of a class and a value.
    """

    features: I32
    thresholds: F32
    jumps: I32
    gains: F32
    sizes: I32
    classes: I32
    values: F64


class Scope(NamedTuple):
    """The candidate columns of a subtree: its cards, the entries of its rows, and where its narrowed entries end."""

    first_card: int
    stop_card: int
    n_entries: int
    stop_entry: int


class Tally(NamedTuple):
    """The classes that a node had when it was last counted, and their rows and weights now."""

    classes: U32
    counts: I64
    totals: F64


class Room(NamedTuple):
    """The rest of one lane's working memory. `cursors` is all zero between uses."""

    pending: I64Matrix
    cursors: U32
    digits: I64


@kernel
def draw_sample(weights: F64In, draws: int, random: U64, sample: Sample) -> int:
    """Fill `sample` with `draws` of the rows that have weight, with replacement; or with all, if `draws` is 0.

    Returns the number of distinct rows.
    """
    size = 0
    for i in range(weights.size):
        sample.order[size], sample.places[i] = i, ABSENT
        sample.weights[i] = 0 if draws else weights[i]
        size += weights[i] > 0
    for _ in range(draws):
        row = sample.order[random_below(random, size)]
        sample.weights[row] += weights[row]
    size = 0
    for i in range(weights.size):
        if sample.weights[i] > 0:
            sample.order[size], sample.places[i] = i, size
            size += 1
    return size


@inlined
def _recount(data: Training, weights: F64, rows: U32, tally: Tally, n_present: int) -> tuple[int, int, float]:
    """Tally the rows afresh. Returns their number of classes, their entries and their weight."""
    for k in range(n_present):
        tally.counts[tally.classes[k]] = tally.totals[tally.classes[k]] = 0
    n_present, n_entries, weight = 0, 0, 0.0
    for k in range(rows.size):
        label = np.uint32(data.labels[rows[k]])
        tally.classes[n_present] = label
        n_present += tally.counts[label] == 0
        tally.counts[label] += 1
        tally.totals[label] += weights[rows[k]]
        weight += weights[rows[k]]
        n_entries += data.lengths[rows[k]]
    return n_present, n_entries, weight


@inlined
def _subtract(data: Training, weights: F64, rows: U32, tally: Tally) -> int:
    """Take the rows out of the tally. Returns their entries."""
    n_entries = 0
    for k in range(rows.size):
        label = np.uint32(data.labels[rows[k]])
        tally.counts[label] -= 1
        tally.totals[label] -= weights[rows[k]]
        n_entries += data.lengths[rows[k]]
    return n_entries


@inlined
def _summarise(tally: Tally, n_present: int, entropy: bool) -> tuple[float, float, int]:
    """The tally's weight, its sum of terms, and the rows of its commonest class."""
    weight, terms, most = 0.0, 0.0, 0
    for k in range(n_present):
        label = tally.classes[k]
        if tally.counts[label]:
            weight += tally.totals[label]
            terms += term(tally.totals[label], entropy)
            most = max(most, tally.counts[label])
    return weight, terms, most


@inlined
def _narrowing_pays(scope: Scope, n_entries: int, splits: float, share: float) -> bool:
    """Whether narrowing to `n_entries` costs less than it saves over so many splits."""
    passed = scope.n_entries + _CARD_COST * (scope.stop_card - scope.first_card)
    share = max(share, 1 / (n_entries + 1))  # a tiny node draws until it meets one of its few features
    return n_entries * NARROWING < scope.n_entries and splits * share * passed > _NARROWING_COST * n_entries


@inlined
def _write_whole(card: U32, feature: int, data: Training) -> None:
    """Make the card stand for a feature's whole column."""
    card[FEATURE], card[RANKED] = feature, data.ranks.places[feature] + 1
    card[FIRST], card[STOP] = data.columns.starts[feature], data.columns.starts[feature + 1]


@kernel
def _narrow(data: Training, rows: U32, outer: Scope, search: Search, room: Room) -> Scope:
    """Add cards and sorted entries for the rows' columns, after those of the `outer` scope."""
    cards, cursors, matrix, places = search.cards, room.cursors, data.rows, data.ranks.places
    card = outer.stop_card
    for feature in data.features[: data.ranks.table.shape[1]]:
        _write_whole(cards[card], feature, data)
        card += 1
    first_narrowed = card
    for row in rows:
        for k in entries(matrix, row):
            feature = cards[np.uint64(card), FEATURE] = matrix.columns[k]
            is_narrowed = places[feature] < 0
            card += is_narrowed & (cursors[feature] == 0)
            cursors[feature] += is_narrowed
    stop = outer.stop_entry
    for new in range(first_narrowed, card):
        feature = cards[new, FEATURE]
        cards[new, FIRST], cards[new, STOP], cards[new, RANKED] = stop, stop + cursors[feature], 0
        cursors[feature], stop = stop, stop + cursors[feature]
    for row in rows:
        for k in entries(matrix, row):
            feature = matrix.columns[k]
            search.narrowed[cursors[feature]] = make_entry(matrix.values[k], row)  # with ranks: to the unused cell 0
            cursors[feature] += places[feature] < 0
    for new in range(first_narrowed, card):
        cursors[cards[new, FEATURE]] = 0
        sort_column(search.narrowed[cards[new, FIRST] : cards[new, STOP]], search.found, room.digits)
    return Scope(outer.stop_card, card, stop - outer.stop_entry, stop)


@inlined
def _deal(data: Training, search: Search) -> Scope:
    """Put a card for every column in place, from a random one on, so that each tree has other runs."""
    n_entries, count = 0, data.features.size
    cut = np.int64(random_below(search.random, count))
    for position, feature in enumerate(data.features):
        card = position + cut - count * (position + cut >= count)
        _write_whole(search.cards[card], feature, data)
        if not search.cards[card, RANKED]:
            n_entries += data.columns.starts[feature + 1] - data.columns.starts[feature]
    return Scope(0, data.features.size, n_entries, 1)


@inlined
def _push(pending: I64, first: int, stop: int, depth: int, parent: int, scope: Scope) -> None:
    pending[0], pending[1], pending[2], pending[3] = first, stop, depth, parent
    pending[4], pending[5], pending[6], pending[7] = scope


@inlined
def _write_leaf(out: Nodes, node: int, pair: int, tally: Tally, n_present: int) -> None:
    out.features[node], out.sizes[node] = -1, n_present
    out.thresholds[node] = out.jumps[node] = out.gains[node] = 0
    for k in range(n_present):
        out.classes[pair + k], out.values[pair + k] = tally.classes[k], tally.totals[tally.classes[k]]


@kernel
def grow_tree(
    data: Training,
    limits: Limits,
    sample: Sample,
    size: int,
    search: Search,
    tally: Tally,
    room: Room,
    out: Nodes,
    at: int,
    pair: int,
    halt: I64,
) -> tuple[int, int]:
    """Write a tree for `sample.order[:size]` at node `at` and at `pair` of `out`, and return where both end.

    Leaves hold their classes' weights, and gains are shares of the root's weight. Gives up if `halt[0]` is set.
    """
    order, weights, root, salt = sample.order, sample.weights, at, search.random[0]
    n_present, _, root_weight = _recount(data, weights, order[:size], tally, 0)
    _push(room.pending[0], 0, size, 0, -1, _deal(data, search))
    n_pending = 1
    while n_pending:
        n_pending -= 1
        item = room.pending[n_pending]
        first, stop, depth, parent = item[0], item[1], item[2], item[3]
        scope = Scope(item[4], item[5], item[6], item[7])
        if parent >= 0:
            out.jumps[parent] = at - parent
        n_present, n_entries, counted = _recount(data, weights, order[first:stop], tally, n_present)
        while depth < limits.max_depth and stop - first >= limits.min_split and not atomic_add(halt, 0):
            weight, terms, most = _summarise(tally, n_present, limits.entropy)
            if weight < counted / 2:  # rounding errors of the heavy rows that have left would swamp the light ones
                n_present, n_entries, counted = _recount(data, weights, order[first:stop], tally, n_present)
                weight, terms, most = _summarise(tally, n_present, limits.entropy)
            if most == stop - first:
                break
            splits = min((stop - first - most + 1) // 2, 1 << min(limits.max_depth - depth, 40))
            needed = scope.stop_card + min(scope.stop_card - scope.first_card, n_entries + data.ranks.table.shape[1])
            if needed < len(search.cards) and _narrowing_pays(scope, n_entries, splits / limits.min_leaf, limits.share):
                scope = _narrow(data, order[first:stop], scope, search, room)
            lightest = limits.min_leaf_weight * root_weight
            node = Node(first, stop, scope.first_card, scope.stop_card, weight, terms, lightest)
            luck = mix(salt + np.uint64(at - root))
            gain, threshold, feature, n_found = best_split(
                data.columns, data.ranks, data.labels, sample, node, limits, search, luck
            )
            if feature < 0 or gain / root_weight < limits.min_gain - 1e-12:
                break
            out.features[at], out.thresholds[at], out.gains[at] = feature, threshold, gain / root_weight
            out.sizes[at] = 0
            middle = split_off(search.found[:n_found], threshold, order, sample.places, first, stop)
            n_entries -= _subtract(data, weights, order[middle:stop], tally)
            _push(room.pending[n_pending], middle, stop, depth + 1, at, scope)
            n_pending, at, stop, depth = n_pending + 1, at + 1, middle, depth + 1
        n_present = _recount(data, weights, order[first:stop], tally, n_present)[0]
        _write_leaf(out, at, pair, tally, n_present)
        at, pair = at + 1, pair + n_present
    _recount(data, weights, order[:0], tally, n_present)
    return at, pair
