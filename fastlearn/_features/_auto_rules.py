"""Choosing the token rules that the user has left to the data."""

from collections.abc import Iterator

from fastlearn._data import Texts
from fastlearn._features._tokens import Rules
from fastlearn._learning import plan


def with_char_ngrams(rules: Rules, inputs: Iterator[Texts]) -> Rules:
    """The rules, without their character n-grams unless they suit the input. Of a large one, the start is read."""
    size = documents = 0
    for texts in inputs:
        size, documents = size + texts.n_bytes + len(texts), documents + len(texts)
        if size >= plan.SMALL_TEXT:
            break
    suit = size < min(plan.SMALL_TEXT, plan.SHORT_DOCUMENT * documents)
    return rules if suit else rules._replace(char_ngrams=0, shorter_char_ngrams=0)
