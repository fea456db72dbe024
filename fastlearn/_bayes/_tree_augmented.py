"""Tree-augmented naive Bayes."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_integer
from fastlearn._bayes._base import derived
from fastlearn._bayes._bernoulli import Positions, PresenceLearner, PresenceNB
from fastlearn._bayes._chow_liu import class_information, pair_information, spanning_tree
from fastlearn._bayes._table import Floats, Table, allocate, dump_table, restore_table
from fastlearn._compile import I64, F64In, F64Matrix, F64MatrixIn, I32In, I64In, kernel
from fastlearn._data import MAX_WIDTH, Dataset, DataStats, Examples, Rows, entries
from fastlearn._learning import ColumnIndex
from fastlearn._scores import LinearForm, contrast
from fastlearn.errors import ParameterError

_MOST_NODES = 4096


class _Tree(NamedTuple):
    """Edges between nodes, each parent before its children. Tables are by the parent's state, edge and class."""

    children: Positions
    parents: Positions
    log_odds: Floats
    log_absence: Floats


class TreeAugmentedLearner(PresenceLearner):
    """It goes through its rows twice: to count the features and choose the tree's nodes, and to count their pairs."""

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        #: The slot of each of the tree's nodes.
        self.nodes = ColumnIndex()
        #: By node, class and later node: the weight of the rows that have both.
        self.pairs: Floats = np.zeros((0, 0, 0))

    def grow(self, positions: NDArray[np.integer]) -> None:
        super().grow(positions)
        if len(self.classes) > self.pairs.shape[1]:
            former, self.pairs = self.pairs, allocate((self.nodes.size, len(self.classes), self.nodes.size))
            self.pairs[:, positions] = former

    def measure(self, data: DataStats, sample: Dataset) -> None:
        unseen = np.flatnonzero(~self.table.is_seen()).astype(np.uint32)
        for examples in sample.batches():
            self.count(examples, self.threshold)
        self._choose_nodes(np.append(self.nodes.columns, unseen), self.class_totals)

    def stream(self, examples: Examples) -> None:
        slots = np.unique(examples.rows.trimmed().columns)
        unseen = slots[~self.table.is_seen(slots)]
        self.count(examples, self.threshold)
        self._choose_nodes(np.append(self.nodes.columns, unseen), self.class_totals)
        super().stream(examples)

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        if size := self.nodes.size:
            rows, flat = self.nodes.translate(examples.rows), self.pairs.reshape(size, -1)
            _add_pairs(rows, examples.labels, examples.weights, self.threshold, np.empty(size + 1, np.int64), flat)
        self.derived = {}

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        mine, theirs = self.nodes.columns, slots[other.nodes.columns].astype(np.uint32)
        new_to_us = theirs[~self.table.is_seen(theirs)]
        new_to_them = np.setdiff1d(mine, slots[other.table.is_seen()])
        their_pairs, totals = other.pairs, self.class_totals.copy()
        totals[positions] += other.class_totals
        super().merge(other, positions, slots)
        self._choose_nodes(np.concatenate([np.intersect1d(mine, theirs), new_to_us, new_to_them]), totals)
        self._take_pairs(their_pairs, theirs, positions)

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin.pairs = Table(self.pairs, len(self.pairs)).mixed(mixture).cells
        return twin

    def _choose_nodes(self, candidates: NDArray[np.uint32], totals: Floats) -> None:
        """Keep the best of the slots whose pairs can be counted in full, in order of column."""
        candidates = np.unique(candidates)
        candidates = candidates[self.table.is_seen(candidates)]
        columns = self.columns.columns[candidates]
        if isinstance(self.settings.tree_features, Integral):
            present = self.table.cells[candidates]
            # While a stream has shown one class, nothing is informative, and the commonest features are the best bet.
            information = class_information(present, totals) * (np.count_nonzero(totals) > 1)
            kept = np.lexsort((columns, -present.sum(axis=1), -information))[: int(self.settings.tree_features)]
        else:
            kept = np.flatnonzero(np.isin(columns, self.settings.tree_features))
        slots = candidates[kept[np.argsort(columns[kept])]]
        if not np.array_equal(slots, self.nodes.columns):
            pairs, former = self.pairs, self.nodes.columns
            self.nodes, self.pairs = ColumnIndex(slots), allocate((len(slots), len(totals), len(slots)))
            self._take_pairs(pairs, former, np.arange(len(totals)))

    def _take_pairs(self, pairs: Floats, slots: NDArray[np.uint32], positions: NDArray[np.integer]) -> None:
        """Add the pairs among those of `slots` that are nodes. Both are in order of column, so later stays later."""
        nodes = self.nodes.find(slots)
        kept = np.flatnonzero(nodes >= 0)
        self.pairs[np.ix_(nodes[kept], positions, nodes[kept])] += pairs[kept][:, :, kept]

    @derived
    def tree(self) -> _Tree:
        factors, totals = self.class_factors(), self.class_counts()
        present, gains = self.table.cells[self.nodes.columns] * factors, np.zeros((self.nodes.size, self.nodes.size))
        for label, pairs in enumerate(self.pairs.swapaxes(0, 1)):
            gains += pair_information((pairs + pairs.T) * factors[label], present[:, label], totals[label])
        children, parents = spanning_tree(gains)
        both = self.pairs[np.minimum(children, parents), :, np.maximum(children, parents)] * factors
        with_child = np.maximum([present[children] - both, both], 0)
        tables = self._smoothed(with_child, np.maximum([totals - present[parents], present[parents]], 0))
        return _Tree(children, parents, *tables)

    @derived
    def joint_form(self) -> LinearForm:
        """All of the score but the terms for a child and its parent being present together."""
        tree, slots = self.tree(), self.nodes.columns
        odds, absence = self._log_odds_and_absence()
        odds[slots[tree.children]], absence[slots[tree.children]] = tree.log_odds[0], tree.log_absence[0]
        np.add.at(odds, slots[tree.parents], tree.log_absence[1] - tree.log_absence[0])
        return LinearForm(odds, self.log_priors() + absence.sum(axis=0))

    @derived
    def _links(self) -> tuple[Positions, Floats]:
        """Each node's parent, and what it adds to each class's score when both are present. The root adds nothing."""
        tree = self.tree()
        parents, links = np.zeros(self.nodes.size, np.int64), np.zeros((self.nodes.size, len(self.classes)))
        parents[tree.children], links[tree.children] = tree.parents, tree.log_odds[1] - tree.log_odds[0]
        return parents, links

    def joint(self, rows: Rows) -> Floats:
        return super().joint(rows) + self._link_scores(rows)

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        return super().scores(rows) + contrast(self._link_scores(rows))

    def presence_form(self) -> None:
        return None

    def _link_scores(self, rows: Rows) -> Floats:
        scores, last_rows = np.zeros((rows.n_rows, len(self.classes))), np.full(self.nodes.size, -1)
        _add_links(self.nodes.translate(rows), self.threshold, *self._links(), last_rows, scores)
        return scores

    def draw_features(self, labels: Positions, generator: np.random.Generator) -> tuple[Positions, Positions]:
        tree, nodes = self.tree(), self.nodes.columns
        rows, slots = super().draw_features(labels, generator)
        states, found = np.zeros((len(nodes), len(labels)), np.int8), self.nodes.find(slots.astype(np.uint32))
        states[found[found == 0], rows[found == 0]] = 1  # the root depends on the class alone
        chances = np.exp(tree.log_odds + tree.log_absence)
        for edge, (child, parent) in enumerate(zip(tree.children, tree.parents, strict=True)):
            states[child] = generator.random(len(labels)) < chances[states[parent], edge, labels]
        drawn_nodes, drawn_rows = np.nonzero(states)
        return np.append(rows[found < 0], drawn_rows), np.append(slots[found < 0], nodes[drawn_nodes])

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "nodes": self.nodes.columns, "pairs": dump_table(self.pairs)}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.nodes = ColumnIndex(state.array("nodes", np.uint32, (None,), high=self.columns.size - 1))
        shape = (self.nodes.size, len(self.classes), self.nodes.size)
        self.pairs = restore_table(state.section("pairs"), shape)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeAugmentedNB(PresenceNB):
    """Bernoulli naive Bayes in which a feature may depend on one other, so that related ones do not count twice.

    The dependencies form the Chow-Liu tree: the one with most mutual information given the class (Friedman, Geiger
    and Goldszmidt, 1997). It spans `tree_features`: that many of the most informative features, or a list of columns.
    The rest stay independent. The other settings are `BernoulliNB`'s.

    Pairs are counted for the tree's features only, so a feature can join only if it was counted in every row that
    has it. `partial_fit` and `merge` therefore equal one `fit` when `tree_features` is a list or covers all features;
    otherwise their counts are as exact, but their tree spans the best of the features that can still join.

    >>> X = [[1, 1, 0], [1, 1, 1], [0, 0, 1], [0, 0, 0], [1, 1, 1], [0, 0, 1]]
    >>> model = TreeAugmentedNB().fit(X, [1, 1, 1, 0, 0, 0])
    >>> model.edges_[0].tolist()  # column 1 copies column 0
    [0, 1]
    """

    _learner_type = TreeAugmentedLearner

    tree_features: Any = 256

    @property
    def edges_(self) -> Positions:
        """A row for each dependency: the parent's column, and the child's."""
        learner, tree = self._learner, self._learner.tree()
        return learner.columns.columns[learner.nodes.columns][np.stack([tree.parents, tree.children], 1)].astype(
            np.int64
        )

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.tree_features, Integral) or not isinstance(self.tree_features, list | tuple | np.ndarray):
            return check_integer("tree_features", self.tree_features, 0, _MOST_NODES)
        if len(self.tree_features) > _MOST_NODES:
            raise ParameterError(
                f"tree_features lists {len(self.tree_features):,} columns; the limit is {_MOST_NODES}."
            )
        for column in self.tree_features:
            check_integer("A column in tree_features", column, 0, MAX_WIDTH - 1)


@kernel
def _add_pairs(
    rows: Rows, labels: I32In, weights: F64In, threshold: np.float32, present: I64, pairs: F64Matrix
) -> None:
    """Add each row's weight to `pairs[a, class × nodes + b]` for all its nodes a < b. `present` is scratch space."""
    for i in range(labels.size):
        size, offset = 0, labels[i] * pairs.shape[0]
        for k in entries(rows, i):
            present[size] = rows.columns[k]
            size += rows.values[k] > threshold
        for first in range(size):
            for second in range(first + 1, size):
                a, b = present[np.uint64(first)], present[np.uint64(second)]
                pairs[np.uint64(min(a, b)), np.uint64(offset + max(a, b))] += weights[i]


@kernel
def _add_links(
    rows: Rows, threshold: np.float32, parents: I64In, links: F64MatrixIn, last_rows: I64, scores: F64Matrix
) -> None:
    """Add to `scores` the links whose ends are both present. `last_rows` notes where each node last was."""
    for i in range(scores.shape[0]):
        for k in entries(rows, i):
            if rows.values[k] > threshold:
                last_rows[rows.columns[k]] = i
        for k in entries(rows, i):
            node = rows.columns[k]
            if last_rows[node] == i and last_rows[parents[node]] == i:
                for c in range(scores.shape[1]):
                    scores[i, c] += links[node, c]
