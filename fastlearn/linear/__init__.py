"""Linear classifiers."""

from fastlearn.linear._linear_svc import LinearSVC
from fastlearn.linear._logistic import LogisticRegression, logistic_from_form
from fastlearn.linear._nbsvm import NBSVM
from fastlearn.linear._sgd_classifier import SGDClassifier
from fastlearn.linear._svm import LinearSVM, PegasosSVM

__all__ = ["NBSVM", "LinearSVC", "LinearSVM", "LogisticRegression", "PegasosSVM", "SGDClassifier"]
