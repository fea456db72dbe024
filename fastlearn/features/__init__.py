"""Features from text."""

from fastlearn.features._extractors import EXTRACTORS, FeatureExtractor, FeatureSettings, NumericFeatures
from fastlearn.features._names import FeatureNames
from fastlearn.features._normalise import character_table
from fastlearn.features._tokens import Rules
from fastlearn.features._vectorizer import TextVectorizer
from fastlearn.features._weighting import BINARY, NO_NORM, RAW, Weighting

__all__ = ["TextVectorizer"]
