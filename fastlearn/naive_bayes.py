"""What stands in for `sklearn.naive_bayes`."""

from fastlearn._elsewhere import refusal
from fastlearn.bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
__getattr__ = refusal(__name__)
