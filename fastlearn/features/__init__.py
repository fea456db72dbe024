"""Features from text."""

from fastlearn.features._extractors import Features, NumericFeatures, TextFeatures, restore_features
from fastlearn.features._frequencies import MOST_DOCUMENTS
from fastlearn.features._spans import find_spans
from fastlearn.features._tokens import Rules
from fastlearn.features._vectorizer import TextVectorizer
from fastlearn.features._weighting import BINARY, NO_NORM, RAW, Weighting

__all__ = ["TextVectorizer"]
