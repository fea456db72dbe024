"""Ensembles of any fastlearn classifiers. The package also stands in for `sklearn.ensemble`."""

from fastlearn._elsewhere import refusal
from fastlearn._trees import RandomForestClassifier as RandomForestClassifier
from fastlearn.ensemble._adaboost import AdaBoostClassifier
from fastlearn.ensemble._bagging import BaggingClassifier
from fastlearn.ensemble._boosting import GradientBoostingClassifier as GradientBoostingClassifier
from fastlearn.ensemble._stacking import StackingClassifier

__all__ = ["AdaBoostClassifier", "BaggingClassifier", "StackingClassifier"]
__getattr__ = refusal(__name__)
