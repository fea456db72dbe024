"""One decision tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_integer, draw_seed, takes_other_keywords
from fastlearn._data import Dataset, Rows
from fastlearn._learning import check_rows
from fastlearn._trees._export import draw_tree
from fastlearn._trees._form import TreeForm
from fastlearn._trees._greedy import GreedyClassifier, GreedyLearner, tree_seeds
from fastlearn._trees._grow_forest import bytes_per_entry, scale_weights
from fastlearn._trees._lacking import OF_TREE
from fastlearn._trees._trees import Trees, node_depths
from fastlearn.errors import ParameterError


class OneTreeLearner(GreedyLearner):
    def fit(self, data: Dataset) -> None:
        seeds = tree_seeds(draw_seed(self.settings.random_state), 1)
        examples, exponent = scale_weights(data.gather(bytes_per_entry(1)))
        (tree,) = self.grow_trees(data, examples, seeds)
        self.trees = Trees.of([tree._replace(values=np.ldexp(tree.values, exponent))])

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        weights = self.trees.sums(rows, len(self.classes), 1)
        return np.divide(weights, weights.sum(axis=1, keepdims=True), out=weights)

    def tree_form(self) -> TreeForm:
        return TreeForm(self.trees.with_shares(), np.zeros(len(self.classes)))

    def restore(self, state: Section) -> None:
        super().restore(state)
        if len(self.trees) != 1:
            state.refuse("holds more than one tree")


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(GreedyClassifier):
    """A tree of `feature <= threshold` tests, each chosen to lower the impurity of the classes the most.

    Thresholds lie halfway between neighbouring values, so a test of a word's count against 0.5 asks whether the word
    is present. A leaf predicts the class frequencies of its training rows.

    Args:
        criterion: "gini", or "entropy" (also called "log_loss") for the information gain in bits.
        max_depth: The maximum depth of the tree.
        min_samples_split: The minimum number of rows needed to split a node; a float is a fraction of all rows.
        min_samples_leaf: The minimum number of rows in a leaf; a float is a fraction of all rows.
        min_weight_fraction_leaf: The minimum fraction of the total sample weight in a leaf.
        max_features: How many features to try at a node: a number, a fraction, "sqrt", "log2", or None for all.
            Columns that are all zero do not count.
        min_impurity_decrease: Split a node only if its decrease in impurity, times its fraction of the total sample
            weight, is at least this.
        class_weight: None, "balanced", or a dict of label: weight.
        random_state: Seeds the choice of features to try, and breaks ties between equally good splits.

    >>> tree = DecisionTreeClassifier().fit([[0, 1], [0, 3], [2, 1], [4, 3]], ["ham", "ham", "spam", "spam"])
    >>> tree.predict([[3, 0]]).tolist()
    ['spam']
    """

    _learner_type = OneTreeLearner
    _lacking: ClassVar = OF_TREE

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row ends in."""
        return self._learner.trees.reached(check_rows(X, self._learner), 1)[0]

    def get_depth(self) -> int:
        """The number of splits on the longest path from the root to a leaf."""
        return max(node_depths(self._learner.trees.nodes))

    def get_n_leaves(self) -> int:
        """How many leaves the tree has."""
        return int(np.count_nonzero(self._learner.trees.nodes.features < 0))

    def export_text(self, **options: Any) -> str:
        """The tree's rules as text; the options are those of `fastlearn.export_text`."""
        return export_text(self, **options)


def export_text(
    decision_tree: DecisionTreeClassifier,
    *,
    feature_names: Sequence[str] | NDArray[Any] | None = None,
    class_names: Sequence[str] | NDArray[Any] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """A fitted tree's rules, laid out as scikit-learn does.

    Args:
        decision_tree: The tree.
        feature_names: A name for each column. The default is the training frame's names, or else `feature_0`...
        class_names: A name for each class in `classes_`.
        max_depth: Branches below this depth are summed up in a line. None shows all.
        spacing: The width of a level's indent.
        decimals: Digits after the point.
        show_weights: Whether a leaf also shows the weight of each class.

    >>> tree = DecisionTreeClassifier().fit([[0], [0], [1], [2]], ["ham", "ham", "spam", "spam"])
    >>> print(export_text(tree, feature_names=["prize"]), end="")
    |--- prize <= 0.50
    |   |--- class: ham
    |--- prize >  0.50
    |   |--- class: spam
    """
    tree = decision_tree
    if not isinstance(tree, DecisionTreeClassifier):
        raise ParameterError(
            f"export_text takes a fastlearn DecisionTreeClassifier, such as a forest's estimators_[0]; got a "
            f"{type(tree).__name__}."
        )
    tree._require_fitted()
    check_integer("max_depth", max_depth, 0, optional=True)
    check_integer("spacing", spacing, 1)
    check_integer("decimals", decimals, 0)
    names = getattr(tree, "feature_names_in_", None) if feature_names is None else feature_names
    classes = tree.classes_ if class_names is None else class_names
    for what, given, size in (("feature", names, tree.n_features_in_), ("class", classes, len(tree.classes_))):
        if given is not None and (isinstance(given, str) or len(given) != size):
            raise ParameterError(f"{what}_names must be a list of {size:,} names; got {len(given):,}.")

    def name(slot: int) -> str:
        column = int(tree._learner.columns.columns[slot])
        return f"feature_{column}" if names is None else str(names[column])

    return draw_tree(tree._learner.trees, name, list(map(str, classes)), max_depth, spacing, decimals, show_weights)
