"""The word or phrase in each column of a vocabulary."""

import re

import numpy as np

from fastlearn._data import Texts
from fastlearn._features._spans import find_spans
from fastlearn._features._tokens import Rules
from fastlearn._learning import ColumnIndex

_JOINERS = re.compile("['.,:/@&_-]")


def find_terms(parts: list[Texts], vocabulary: ColumnIndex, rules: Rules) -> list[str]:
    """The term of each of the vocabulary's buckets, where it first occurs, with spaces between its words."""
    terms, unnamed = np.full(vocabulary.size, "", object), np.ones(vocabulary.size + 1, bool)
    unnamed[-1] = False  # for the buckets that are not in the vocabulary
    for texts in parts:
        spans = find_spans(texts, rules)
        columns = vocabulary.find(spans.buckets.astype(np.uint32))
        places = np.flatnonzero(unnamed[columns])
        columns, firsts = np.unique(columns[places], return_index=True)
        terms[columns] = [_JOINERS.sub(" ", name) for name in spans.names(places[firsts])]
        unnamed[columns] = False
    return terms.tolist()
