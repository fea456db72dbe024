"""From labelled rows to a `Predictor`: `prepare` reads a `Corpus`, and `fit` trains a learner on it."""

from fastlearn.training._checks import warn_if_useless
from fastlearn.training._corpus import Corpus, CorpusStats, Transform, choose_features, prepare
from fastlearn.training._fit import FeatureSpace, fit, settle_space
from fastlearn.training._indexed import LARGE_INPUT
from fastlearn.training._jobs import train_afresh, train_more, train_with_checkpoints
from fastlearn.training._recipes import Settings, recipe_for
from fastlearn.training._stream import train_step
