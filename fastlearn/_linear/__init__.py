"""Linear classifiers."""

from fastlearn._linear._linear_svc import LinearSVC
from fastlearn._linear._logistic import LogisticRegression, logistic_from_form
from fastlearn._linear._nbsvm import NBSVM
from fastlearn._linear._sgd_classifier import SGDClassifier
from fastlearn._linear._svm import LinearSVM, PegasosSVM

__all__ = ["NBSVM", "LinearSVC", "LinearSVM", "LogisticRegression", "PegasosSVM", "SGDClassifier"]
