"""A model as a whole: features, a learner and label names."""

from fastlearn.model._entry import load, train
from fastlearn.model._model import Model

__all__ = ["Model", "load", "train"]
