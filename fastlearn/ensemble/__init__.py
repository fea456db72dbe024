"""Classifiers made of other fastlearn classifiers."""

from fastlearn.ensemble._adaboost import AdaBoostClassifier
from fastlearn.ensemble._bagging import BaggingClassifier
from fastlearn.ensemble._stacking import StackingClassifier

__all__ = ["AdaBoostClassifier", "BaggingClassifier", "StackingClassifier"]
