"""A random forest."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import (
    Section,
    check_choice,
    check_flag,
    check_integer,
    draw_seed,
    reads,
    takes_other_keywords,
    writes,
)
from fastlearn._data import Dataset, Examples, Rows
from fastlearn._labels import unite_classes
from fastlearn._learning import ColumnIndex, Needs, check_rows
from fastlearn._system import thread_count
from fastlearn._trees._form import TreeForm
from fastlearn._trees._greedy import GreedyClassifier, GreedyLearner, check_count_or_share, tree_seeds
from fastlearn._trees._grow import draw_sample, running_shares
from fastlearn._trees._grow_forest import bytes_per_entry, scale_weights
from fastlearn._trees._lacking import OF_FOREST
from fastlearn._trees._out_of_bag import Bagged, OutOfBag
from fastlearn._trees._split import TreeSample
from fastlearn._trees._threads import threads_for
from fastlearn._trees._tree import DecisionTreeClassifier, OneTreeLearner
from fastlearn._trees._trees import Trees
from fastlearn._trees._walk import add_leaves
from fastlearn.errors import ParameterError

_TREES_AT_ONCE = 32  # out-of-bag scoring holds a leaf for each row in this many trees


class ForestLearner(GreedyLearner):
    merging = "join"
    out_of_bag = OutOfBag()

    @property
    def class_weight(self) -> Any:
        return self.settings._class_weight()

    def check_scales_out(self) -> None:
        if self.settings.oob_score:
            raise ParameterError("A forest has no oob_score on a cluster, where no worker has all the trees.")

    def needs(self, settings: Any) -> Needs:
        seed, shared = draw_seed(settings.random_state), bytes_per_entry(0)
        return Needs(
            seed=seed,
            members=settings.n_estimators,
            bytes_per_entry=shared,
            bytes_per_thread=bytes_per_entry(1) - shared,
        )

    def fit(self, data: Dataset) -> None:
        self.fit_members(data, 0, 1, self.settings.n_jobs)

    def fit_members(self, data: Dataset, part: int, parts: int, n_jobs: int | None) -> None:
        """Grow one of so many parts of the trees."""
        seeds = np.array_split(tree_seeds(self.plan.needs.seed, self.settings.n_estimators), parts)[part]
        threads = threads_for(n_jobs, len(seeds))
        examples = scale_weights(data.gather(bytes_per_entry(threads)))[0]
        draws = self._draws(int(np.count_nonzero(examples.weights)))
        trees = self.grow_trees(data, examples, seeds, draws, threads, _balances_samples(self.settings))
        self.trees = Trees.of(trees).with_shares()
        if self.settings.oob_score:
            self._score_out_of_bag(examples, seeds, draws)

    def _draws(self, n_rows: int) -> int:
        wanted = self.settings.max_samples
        if not isinstance(wanted, Integral):
            return max(round((wanted or 1.0) * n_rows), 1) if self.settings.bootstrap else 0
        if int(wanted) > n_rows:
            raise ParameterError(f"max_samples is {wanted:,}, but only {n_rows:,} rows have weight.")
        return int(wanted)

    def _score_out_of_bag(self, examples: Examples, seeds: NDArray[np.uint64], draws: int) -> None:
        n_rows, trees, running = examples.rows.n_rows, self.trees, running_shares(examples.weights)
        sums = np.zeros((n_rows, len(self.classes)))
        sample = TreeSample(np.empty(n_rows + 1, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_rows))
        for first in range(0, len(trees), _TREES_AT_ONCE):
            some = slice(first, first + _TREES_AT_ONCE)
            reached = trees.reached(examples.rows, self.settings.n_jobs, some)
            for leaves, seed in zip(reached, seeds[some], strict=True):
                size = draw_sample(examples.weights, running, draws, np.array([seed]), sample)
                leaves[sample.order[:size]] = -1
            add_leaves(trees.bounds[:-1][some], trees.leaves(self.settings.voting == "hard"), reached, 0, n_rows, sums)
        self.out_of_bag = OutOfBag.of(sums, examples.labels)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        sums = self.trees.sums(rows, len(self.classes), self.settings.n_jobs, vote=self.settings.voting == "hard")
        return np.divide(sums, len(self.trees), out=sums)

    def tree_form(self) -> TreeForm:
        trees = self.trees.with_votes() if self.settings.voting == "hard" else self.trees
        return TreeForm(trees, np.zeros(len(self.classes)), len(trees))

    def merge_copy(self, other: "ForestLearner") -> None:
        """Take in trees that have the same classes and slots."""
        self.trees = Trees.joined([self.trees, other.trees])

    def absorb(self, other: "ForestLearner") -> None:
        """Take in trees whose classes and columns may differ."""
        names, other_names = self.feature_names, other.feature_names
        if names is not None and other_names is not None and list(names) != list(other_names):
            raise ParameterError("The forests were fitted on frames with different columns, so they cannot merge.")
        classes, columns = unite_classes(self.classes, other.classes), ColumnIndex(self.columns.columns)
        columns.add(other.columns.columns)
        totals, parts = np.zeros(len(classes)), []
        for forest in (self, other):
            positions = np.searchsorted(classes, forest.classes)
            totals[positions] += forest.class_totals
            parts.append(forest.trees.renumbered(columns.find(forest.columns.columns), positions))
        self.trees, self.out_of_bag = Trees.joined(parts), OutOfBag()
        self.classes, self.class_totals, self.columns = classes, totals, columns
        self.fixed_width &= other.fixed_width and other.width == self.width
        if other.width > self.width:
            self.width, self.feature_names = other.width, None

    def member(self, position: int, settings: DecisionTreeClassifier) -> DecisionTreeClassifier:
        """A copy of one tree."""
        learner = OneTreeLearner(settings)
        vars(learner).update(vars(self), settings=settings, trees=Trees.of([self.trees[position]]))
        return learner.estimator

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), **self.out_of_bag.dump()}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.out_of_bag = OutOfBag.restore(state)


@takes_other_keywords
@dataclass(eq=False, repr=False)
class RandomForestClassifier(Bagged, GreedyClassifier):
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

    _learner_type = ForestLearner
    _lacking: ClassVar = OF_FOREST

    n_estimators: int = 100
    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    voting: str = "soft"
    n_jobs: int | None = -1
    verbose: int = 0

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """A copy of each tree. Its leaves' weights are class shares."""
        settings = {name: getattr(self, name) for name in DecisionTreeClassifier._defaults()}
        if _balances_samples(self):
            settings["class_weight"] = "balanced"
        return [self._learner.member(k, DecisionTreeClassifier(**settings)) for k in range(len(self._learner.trees))]

    @reads
    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row ends in, with a column for each tree."""
        return self._learner.trees.reached(check_rows(X, self._learner), self.n_jobs).T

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
        self._learner.absorb(other._learner)
        self.n_estimators = len(self._learner.trees)
        return self

    def _class_weight(self) -> Any:
        return None if _balances_samples(self) else self.class_weight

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


def _balances_samples(forest: RandomForestClassifier) -> bool:
    return isinstance(forest.class_weight, str) and forest.class_weight == "balanced_subsample"
