"""What a decision tree and a forest share: their limits, and predicting from the class frequencies at the leaves."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_choice, check_integer, check_number, without
from fastlearn._data import Dataset, Examples, Progress, Rows
from fastlearn._learning import Classifier, Learner
from fastlearn._scores import contrast
from fastlearn._trees._grow import Nodes
from fastlearn._trees._grow_forest import grow_trees
from fastlearn._trees._split import Limits
from fastlearn._trees._trees import Trees

_NO_LIMIT = 1 << 30


class TreeLearner(Learner):
    trees: Trees

    def importances(self) -> NDArray[np.float64]:
        return self.trees.importances(self.columns.size, each_tree_alike=True)

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "trees": self.trees.dump()}


class GreedyLearner(TreeLearner):
    def grow_trees(
        self,
        data: Dataset,
        examples: Examples,
        seeds: NDArray[np.uint64],
        draws: int = 0,
        threads: int = 1,
        balanced: bool = False,
    ) -> list[Nodes]:
        settings = self.settings
        min_leaf = row_count(settings.min_samples_leaf, data.n_rows)

        def limits(n_columns: int) -> Limits:
            return Limits(
                entropy=settings.criterion != "gini",
                max_depth=min(settings.max_depth or _NO_LIMIT, _NO_LIMIT),
                min_split=max(row_count(settings.min_samples_split, data.n_rows), 2 * min_leaf),
                min_leaf=min_leaf,
                min_leaf_weight=settings.min_weight_fraction_leaf,
                min_gain=settings.min_impurity_decrease,
                share=candidate_count(settings.max_features, n_columns) / max(n_columns, 1),
            )

        return grow_trees(
            examples,
            len(self.classes),
            limits,
            seeds,
            draws,
            balanced,
            threads,
            lambda share: data.report(Progress(share)),
        )

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return contrast(self.probabilities(rows))

    def restore(self, state: Section) -> None:
        super().restore(state)
        lightest = float(np.finfo(np.float64).smallest_subnormal)
        self.trees = Trees.restore(state.section("trees"), self.columns.size, len(self.classes), lightest)


class TreeClassifier(Classifier):
    """A classifier that is made of trees."""

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's fraction of the total gain of all splits."""
        return self._learner.columns.expand(self._learner.importances(), self.n_features_in_)


@dataclass(eq=False, repr=False, kw_only=True)
class GreedyClassifier(TreeClassifier):
    """Trees in which each split is the one that lowers the impurity most."""

    decision_function = without(Classifier.decision_function, "Use predict_proba.")

    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    min_impurity_decrease: float = 0.0
    class_weight: Any = None
    random_state: Any = None

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("criterion", self.criterion, ("gini", "entropy", "log_loss"))
        check_integer("max_depth", self.max_depth, 1, optional=True)
        check_count_or_share("min_samples_split", self.min_samples_split, 2)
        check_count_or_share("min_samples_leaf", self.min_samples_leaf, 1)
        check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        check_max_features(self.max_features)


def check_count_or_share(name: str, value: Any, low: int) -> None:
    """Check that `value` is an integer of at least `low`, or a fraction in (0, 1]."""
    if isinstance(value, Integral):
        check_integer(name, value, low)
    else:
        check_number(name, value, 0, 1, above=True)


def check_max_features(max_features: Any) -> None:
    if isinstance(max_features, str):
        check_choice("max_features", max_features, ("sqrt", "log2"))
    elif max_features is not None:
        check_count_or_share("max_features", max_features, 1)


def candidate_count(max_features: float | str | None, n_columns: int) -> int:
    """How many of so many columns a node tries. It is at least 1."""
    n_columns = max(n_columns, 1)
    if isinstance(max_features, str):
        wanted = math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)
    else:
        wanted = int(max_features) if isinstance(max_features, Integral) else (max_features or 1.0) * n_columns
    return min(max(int(wanted), 1), n_columns)


def row_count(limit: float, n_rows: int) -> int:
    """A setting that is a number of rows, or a fraction of `n_rows`."""
    return min(int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows), _NO_LIMIT)


def tree_seeds(seed: int, count: int) -> NDArray[np.uint64]:
    return np.random.SeedSequence(seed).generate_state(count, np.uint64).astype(np.uint64)
