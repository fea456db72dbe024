"""Naive Bayes classifiers: learned by counting, so they stream and merge exactly."""

from fastlearn.bayes._multinomial import MultinomialNB

__all__ = ["MultinomialNB"]
