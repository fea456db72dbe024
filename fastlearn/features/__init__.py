"""Features from text and from tables."""

from fastlearn.features._extractors import FeatureExtractor, FeatureSettings
from fastlearn.features._keys import category_keys, number_names, table_numbers
from fastlearn.features._names import FeatureNames
from fastlearn.features._naming import LEAST_ROWS
from fastlearn.features._normalise import character_table
from fastlearn.features._numeric_features import NumericFeatures
from fastlearn.features._scikit_learn import CountVectorizer, HashingVectorizer, TfidfVectorizer
from fastlearn.features._tables import TableFeatures
from fastlearn.features._text_features import TextFeatures
from fastlearn.features._tokens import Rules
from fastlearn.features._vectorizer import TextVectorizer
from fastlearn.features._weighting import BINARY, NO_NORM, RAW, Weighting

#: The extractor for each kind of input.
EXTRACTORS: dict[str, type[FeatureExtractor]] = {
    kind.kind: kind for kind in (TextFeatures, NumericFeatures, TableFeatures)
}

__all__ = ["CountVectorizer", "HashingVectorizer", "TextVectorizer", "TfidfVectorizer"]
