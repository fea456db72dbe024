"""Decision trees, random forests and gradient boosting, for sparse text and for dense tables."""

from fastlearn.trees._boosting import GradientBoostingClassifier
from fastlearn.trees._forest import RandomForestClassifier
from fastlearn.trees._out_of_bag import Bagged, OutOfBag
from fastlearn.trees._stages import Staged
from fastlearn.trees._tree import DecisionTreeClassifier, export_text

__all__ = ["DecisionTreeClassifier", "GradientBoostingClassifier", "RandomForestClassifier", "export_text"]
