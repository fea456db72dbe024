"""Gradient boosting as `sklearn.ensemble` sets it up."""

from dataclasses import dataclass

from fastlearn import _trees as trees
from fastlearn._base import takes_other_keywords


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingClassifier(trees.GradientBoostingClassifier):
    """`fastlearn.GradientBoostingClassifier` with scikit-learn's defaults: trees of depth 3, and no other limit."""

    _stands_in = "ensemble"

    max_leaf_nodes: int | None = None
    max_depth: int | None = 3
    min_samples_leaf: float | None = 1
    l2_regularization: float = 0.0
