"""The features of a document: its hashed n-grams, weighted by TF-IDF."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import Row, Slots, items_of
from fastlearn._inference.standalone._tokeniser import Tokeniser
from fastlearn._values import is_missing


def rounded(counts: Any) -> Any:
    """To four significant bits, as a model keeps them."""
    fractions, exponents = np.frexp(counts.astype(np.float32))
    return np.ldexp(np.floor(16 * fractions.astype(np.float64) + 0.5) / 16, exponents)


class Vocabulary:
    """Weighs the counts of hash buckets. `frequencies` says how many training documents had each slot's."""

    def __init__(self, settings: Mapping[str, Any], steps: Any, frequencies: Any) -> None:
        self.settings, self.slots = settings, Slots(steps)
        self.unseen_idf = 1 + np.log(1 + settings["documents"])
        self.idf = self.unseen_idf - np.log(rounded(frequencies + 1))

    def weigh(self, counts: Mapping[int, int]) -> Row:
        """A bucket that has no slot still counts in the row's length."""
        slots, found = self.slots.find(np.fromiter(counts, np.int64, len(counts)))
        values = np.fromiter(counts.values(), np.float64, len(counts))
        if self.settings["counts"] != "raw":
            values = 1 + np.log(values) if self.settings["counts"] == "logarithmic" else np.sign(values)
        if self.settings["idf"]:
            idf = np.full(len(values), self.unseen_idf)
            idf[found] = self.idf[slots]
            values *= idf
        squares, kept = (values**2).sum() or 1.0, values[found]
        length = {"none": 1.0, "l1": values.sum() or 1.0, "l2": np.sqrt(squares)}[self.settings["norm"]]
        return Row(slots, kept / length, (kept**2).sum() / squares)


class TextFeatures:
    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.rules, self.tokeniser = settings["rules"], Tokeniser.of(arrays)
        self.vocabulary = Vocabulary(settings, arrays["steps"], arrays["frequencies"])

    def read(self, documents: Any) -> Iterator[Mapping[int, int]]:
        if len(getattr(documents, "shape", "1")) != 1:
            raise TypeError(f"Expected one column of documents, got a table of shape {documents.shape}.")
        for number, document in enumerate(items_of(documents, "documents")):
            text = document.decode() if isinstance(document, bytes) else "" if is_missing(document) else document
            if not isinstance(text, str):
                raise TypeError(f"Document {number} is of type {type(document).__name__}, not a string.")
            yield self.tokeniser.count(text, **self.rules)

    def row(self, counts: Mapping[int, int]) -> Row:
        return self.vocabulary.weigh(counts)
