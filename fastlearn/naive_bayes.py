"""What stands in for `sklearn.naive_bayes`."""

from fastlearn._bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from fastlearn._elsewhere import refusal

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
__getattr__ = refusal(__name__)
