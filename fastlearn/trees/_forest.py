"""A random forest."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    ColumnIndex,
    OutOfBag,
    Plan,
    check_choice,
    check_flag,
    check_integer,
    draw_seed,
    reads,
    takes_other_keywords,
    unite_classes,
    writes,
)
from fastlearn._data import Dataset, DataStats, Examples, Rows
from fastlearn._system import thread_count
from fastlearn.errors import ParameterError
from fastlearn.trees._greedy import GreedyClassifier, check_count_or_share, tree_seeds
from fastlearn.trees._grow import draw_sample, running_shares
from fastlearn.trees._grow_forest import bytes_per_entry, scale_weights
from fastlearn.trees._lacking import OF_FOREST
from fastlearn.trees._split import TreeSample
from fastlearn.trees._threads import threads_for
from fastlearn.trees._tree import DecisionTreeClassifier
from fastlearn.trees._trees import Trees, join_nodes
from fastlearn.trees._walk import add_leaves

_TREES_AT_ONCE = 32  # out-of-bag scoring holds a leaf for each row in this many trees


@takes_other_keywords
@dataclass(eq=False, repr=False)
class RandomForestClassifier(OutOfBag, GreedyClassifier):
    """Decision trees, each grown on a bootstrap sample and with a few random candidate features at a node.

    The same `random_state` gives the same forest on any number of threads. The settings not listed here are those of
    `DecisionTreeClassifier`.

    Args:
        n_estimators: The number of trees.
        bootstrap: Whether each tree draws its rows, with replacement and by their weights, or gets them all.
        max_samples: The draws for a tree: a number, a share of the rows, or None for as many as there are rows.
        oob_score: Whether to predict each training row by the trees that did not draw it, for `oob_score_` (accuracy)
            and `oob_decision_function_` (probabilities; NaN for a row that every tree drew).
        voting: "soft" averages the leaves' class shares; "hard" gives each tree one vote.
        class_weight: As for a tree, or "balanced_subsample" to balance the classes in each tree's own sample.
        n_jobs: Threads for fitting and predicting; -1 is every core.

    >>> X, y = [[0, 1], [0, 2], [1, 1], [4, 7], [5, 9], [6, 8]], ["a", "a", "a", "b", "b", "b"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[5, 8]]).tolist()
    ['b']
    """

    _lacking: ClassVar = OF_FOREST
    _merging = "join"

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = "sqrt"
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    voting: str = "soft"
    class_weight: Any = None
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: int = 0

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """A copy of each tree. Its leaves' weights are class shares."""
        self._require_fitted()
        settings = {name: getattr(self, name) for name in DecisionTreeClassifier._defaults()}
        if self._balances_samples():
            settings["class_weight"] = "balanced"
        shared = ("classes_", "n_features_in_", "feature_names_in_", "_columns", "_class_totals", "_multi_label")
        state = {name: self.__dict__[name] for name in shared if name in self.__dict__}
        members = [DecisionTreeClassifier(**settings) for _ in range(len(self._trees))]
        for position, member in enumerate(members):
            member.__dict__.update(state, _trees=Trees.of([self._trees[position]]), _fitted=True)
            member._fixed_width = self._fixed_width
        return members

    @reads
    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row ends in, with a column for each tree."""
        rows = self._check_rows(X)
        return self._trees.reached(rows, self.n_jobs).T

    @writes
    def merge(self, other: "RandomForestClassifier") -> "RandomForestClassifier":
        """Take in the trees of `other`, whose classes and columns may differ. Out-of-bag scores are dropped.

        >>> one = RandomForestClassifier(10, random_state=0).fit([[0], [1]], ["a", "b"])
        >>> other = RandomForestClassifier(5, random_state=1).fit([[0, 1], [0, 2]], ["b", "c"])
        >>> one.merge(other).n_estimators, one.classes_.tolist()
        (15, ['a', 'b', 'c'])
        """
        if not isinstance(other, RandomForestClassifier):
            raise ParameterError(f"A {type(self).__name__} cannot merge with a {type(other).__name__}.")
        self._require_fitted()
        other._require_fitted()
        names, other_names = (list(forest.__dict__.get("feature_names_in_", ())) for forest in (self, other))
        if names and other_names and names != other_names:
            raise ParameterError("The forests were fitted on frames with different columns, so they cannot merge.")
        classes = unite_classes(self.classes_, other.classes_)
        columns = ColumnIndex(self._columns.columns)
        columns.add(other._columns.columns)
        totals, parts, sizes = np.zeros(len(classes)), [], []
        for forest in (self, other):
            positions = np.searchsorted(classes, forest.classes_)
            totals[positions] += forest._class_totals
            parts.append(forest._trees.renumbered(columns.find(forest._columns.columns), positions))
            sizes.append(np.diff(forest._trees.bounds))
        self._trees = Trees(join_nodes(parts), np.concatenate(sizes))
        self.classes_, self._class_totals, self._columns = classes, totals, columns
        self._fixed_width &= other._fixed_width and other.n_features_in_ == self.n_features_in_
        if other.n_features_in_ > self.n_features_in_:
            self.n_features_in_ = other.n_features_in_
            self.__dict__.pop("feature_names_in_", None)
        self.n_estimators = len(self._trees)
        self._forget_out_of_bag()
        return self

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_estimators", self.n_estimators, 1, 1_000_000)
        check_flag("bootstrap", self.bootstrap)
        check_flag("oob_score", self.oob_score)
        check_choice("voting", self.voting, ("soft", "hard"))
        thread_count(self.n_jobs)
        if self.max_samples is not None:
            check_count_or_share("max_samples", self.max_samples, 1)
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ParameterError("oob_score and max_samples need bootstrap=True.")

    def _balances_samples(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"

    def _class_weight(self) -> Any:
        return None if self._balances_samples() else self.class_weight

    def _check_scales_out(self) -> None:
        if self.oob_score:
            raise ParameterError("A forest has no oob_score on a cluster, where no worker has all the trees.")

    def _plan(self, data: DataStats, whole: bool) -> Plan:
        seed, shared = draw_seed(self.random_state), bytes_per_entry(0)
        return Plan(
            seed=seed, members=self.n_estimators, bytes_per_entry=shared, bytes_per_thread=bytes_per_entry(1) - shared
        )

    def _fit(self, data: Dataset) -> None:
        self._fit_members(data, self._plan(data, True), 0, 1, self.n_jobs)

    def _merge_copy(self, other: "RandomForestClassifier") -> None:
        totals = self._class_totals
        self.merge(other)._class_totals = totals

    def _fit_members(self, data: Dataset, plan: Plan, part: int, parts: int, n_jobs: int | None) -> None:
        """Grow one of so many parts of the trees."""
        seeds = np.array_split(tree_seeds(plan.seed, self.n_estimators), parts)[part]
        threads = threads_for(n_jobs, len(seeds))
        examples = scale_weights(data.gather(bytes_per_entry(threads)))[0]
        draws = self._draws(int(np.count_nonzero(examples.weights)))
        trees = self._grow(data, examples, seeds, draws, threads, self._balances_samples())
        for tree in trees:
            sizes = tree.sizes[tree.sizes > 0]
            tree.values[:] /= np.repeat(np.add.reduceat(tree.values, np.cumsum(sizes) - sizes), sizes)
        self._trees = Trees.of(trees)
        self._forget_out_of_bag()
        if self.oob_score:
            self._score_out_of_bag(examples, seeds, draws)

    def _draws(self, n_rows: int) -> int:
        if not isinstance(self.max_samples, Integral):
            return max(round((self.max_samples or 1.0) * n_rows), 1) if self.bootstrap else 0
        if int(self.max_samples) > n_rows:
            raise ParameterError(f"max_samples is {self.max_samples:,}, but only {n_rows:,} rows have weight.")
        return int(self.max_samples)

    def _score_out_of_bag(self, examples: Examples, seeds: NDArray[np.uint64], draws: int) -> None:
        n_rows, trees, running = examples.rows.n_rows, self._trees, running_shares(examples.weights)
        sums = np.zeros((n_rows, len(self.classes_)))
        sample = TreeSample(np.empty(n_rows + 1, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_rows))
        for first in range(0, len(trees), _TREES_AT_ONCE):
            some = slice(first, first + _TREES_AT_ONCE)
            reached = trees.reached(examples.rows, self.n_jobs, some)
            for leaves, seed in zip(reached, seeds[some], strict=True):
                size = draw_sample(examples.weights, running, draws, np.array([seed]), sample)
                leaves[sample.order[:size]] = -1
            add_leaves(trees.bounds[:-1][some], trees.leaves(self.voting == "hard"), reached, 0, n_rows, sums)
        self._set_out_of_bag(sums, examples.labels)

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        sums = self._trees.sums(rows, len(self.classes_), self.n_jobs, vote=self.voting == "hard")
        return np.divide(sums, len(self._trees), out=sums)
