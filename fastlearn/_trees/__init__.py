"""Decision trees, random forests and gradient boosting, for sparse text and for dense tables."""

from fastlearn._trees._boosting import GradientBoostingClassifier
from fastlearn._trees._forest import RandomForestClassifier
from fastlearn._trees._out_of_bag import Bagged, OutOfBag
from fastlearn._trees._stages import Staged
from fastlearn._trees._tree import DecisionTreeClassifier, export_text

__all__ = ["DecisionTreeClassifier", "GradientBoostingClassifier", "RandomForestClassifier", "export_text"]
