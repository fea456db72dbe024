"""Features from text and from tables."""

from fastlearn._features._extractors import FeatureExtractor, FeatureSettings
from fastlearn._features._joined import JoinedFeatures
from fastlearn._features._keys import category_keys, number_names, table_numbers
from fastlearn._features._names import FeatureNames
from fastlearn._features._naming import LEAST_ROWS, first_of_each, text_fingerprints
from fastlearn._features._normalise import character_table
from fastlearn._features._numeric_features import NumericFeatures
from fastlearn._features._scikit_learn import CountVectorizer, HashingVectorizer, TfidfVectorizer
from fastlearn._features._tables import TableFeatures
from fastlearn._features._text_features import TextFeatures
from fastlearn._features._tokens import Rules
from fastlearn._features._vectorizer import TextVectorizer
from fastlearn._features._weighting import BINARY, NO_NORM, RAW, Weighting

#: The extractor for each kind of input.
EXTRACTORS: dict[str, type[FeatureExtractor]] = {
    kind.kind: kind for kind in (TextFeatures, NumericFeatures, TableFeatures)
}

__all__ = ["CountVectorizer", "HashingVectorizer", "TextVectorizer", "TfidfVectorizer"]
