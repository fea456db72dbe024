"""Choosing the token rules that the user has left to the data."""

from collections.abc import Iterator

from fastlearn._data import Texts
from fastlearn.features._tokens import Rules

# Character n-grams double the work. They pay where words alone are too few: in a small input of short documents.
_CHAR_NGRAMS, _SMALL_INPUT, _SHORT_DOCUMENT = 4, 16_000_000, 1000


def with_char_ngrams(rules: Rules, inputs: Iterator[Texts]) -> Rules:
    """The rules, with character n-grams if they suit the input. Only the start of a large one is looked at."""
    size = documents = 0
    for texts in inputs:
        size, documents = size + texts.n_bytes + len(texts), documents + len(texts)
        if size >= _SMALL_INPUT:
            return rules
    return rules._replace(char_ngrams=_CHAR_NGRAMS) if size < _SHORT_DOCUMENT * documents else rules
