"""Linear classifiers."""

from fastlearn.linear._logistic import LogisticRegression
from fastlearn.linear._nbsvm import NBSVM
from fastlearn.linear._svm import LinearSVM, PegasosSVM
from fastlearn.linear.online import _MOST_TO_EMPHASISE, OnlineLinear

__all__ = ["NBSVM", "LinearSVM", "LogisticRegression", "PegasosSVM"]
