"""Naive Bayes classifiers: learned by counting, so they stream and merge exactly."""

from fastlearn.bayes._bernoulli import BernoulliNB
from fastlearn.bayes._complement import ComplementNB
from fastlearn.bayes._gaussian import GaussianNB
from fastlearn.bayes._multinomial import MultinomialNB
from fastlearn.bayes._tree_augmented import TreeAugmentedNB

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "TreeAugmentedNB"]
