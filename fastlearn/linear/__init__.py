"""Linear classifiers."""

from fastlearn.linear._logistic import LogisticRegression, logistic_from_form
from fastlearn.linear._nbsvm import NBSVM
from fastlearn.linear._svm import LinearSVM, PegasosSVM

__all__ = ["NBSVM", "LinearSVM", "LogisticRegression", "PegasosSVM"]
