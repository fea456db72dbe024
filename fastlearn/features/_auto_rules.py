"""Choosing the token rules that the user has left to the data."""

from collections.abc import Iterator

from fastlearn._data import Texts
from fastlearn.features._tokens import Rules

# Character n-grams multiply the work. They pay where words alone are too few: in a small input of short documents.
_SMALL_INPUT, _SHORT_DOCUMENT = 16_000_000, 1000


def with_char_ngrams(rules: Rules, inputs: Iterator[Texts]) -> Rules:
    """The rules, without their character n-grams unless they suit the input. Of a large one, the start is read."""
    size = documents = 0
    for texts in inputs:
        size, documents = size + texts.n_bytes + len(texts), documents + len(texts)
        if size >= _SMALL_INPUT:
            break
    suit = size < min(_SMALL_INPUT, _SHORT_DOCUMENT * documents)
    return rules if suit else rules._replace(char_ngrams=0, shorter_char_ngrams=0)
