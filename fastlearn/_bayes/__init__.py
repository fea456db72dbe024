"""Naive Bayes classifiers: learned by counting, so they stream and merge exactly."""

from fastlearn._bayes._bernoulli import BernoulliNB
from fastlearn._bayes._complement import ComplementNB
from fastlearn._bayes._gaussian import GaussianNB
from fastlearn._bayes._multinomial import MultinomialNB
from fastlearn._bayes._tree_augmented import TreeAugmentedNB

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "TreeAugmentedNB"]
