"""The feature extractor of documents."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Inputs, Rows, Texts
from fastlearn._features._counting import count_features
from fastlearn._features._extractors import FeatureExtractor, FeatureSettings
from fastlearn._features._frequencies import Frequencies
from fastlearn._features._messages import count_message
from fastlearn._features._names import FeatureNames
from fastlearn._features._naming import phrase_names
from fastlearn._features._spans import find_spans
from fastlearn._features._tokens import Rules
from fastlearn._features._vocabulary import Vocabulary
from fastlearn._features._weighting import L2, Weighting
from fastlearn._learning import plan
from fastlearn.errors import DataError

_COMMON = 0.001  # the share of the documents that a common feature is in


class TextFeatures(FeatureExtractor):
    """Hashed n-grams, weighted by their document frequencies."""

    kind = "text"
    costly = True

    def __init__(self, rules: Rules, weighting: Weighting, vocabulary: Vocabulary, names: FeatureNames | None) -> None:
        self.rules, self._weighting, self._vocabulary, self.names = rules, weighting, vocabulary, names
        self.normalised = weighting.norm == L2

    @classmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Texts]) -> "TextFeatures":
        names = FeatureNames() if settings.keep_names else None
        return cls(settings.rules, settings.weighting, Vocabulary(Frequencies(settings.rules.bits)), names)

    @property
    def width(self) -> int:
        return self._vocabulary.size

    @property
    def ids(self) -> NDArray[np.uint32]:
        return self._vocabulary.buckets

    @property
    def bits(self) -> int:
        return self.rules.bits

    @property
    def frequencies(self) -> Frequencies:
        return self._vocabulary.frequencies

    def extract(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Texts):
            raise DataError(
                f"This model was trained on text, but was given a {'table' if inputs.kind == 'table' else 'matrix'}."
            )
        return count_features(inputs, self.rules)

    def observe(self, rows: Rows, counted: bool = False) -> None:
        if counted:
            self.frequencies.count_unseen(rows)
        else:
            self.frequencies.count(rows)

    def merge(self, other: "TextFeatures") -> None:
        self.frequencies.add(slice(None), other.frequencies.table, other.frequencies.documents)
        if self.names and other.names:
            self.names.merge(other.names)

    def fresh(self, observed: bool) -> "TextFeatures":
        frequencies = self.frequencies if observed else Frequencies(self.rules.bits)
        return TextFeatures(self.rules, self._weighting, Vocabulary(frequencies), copy.copy(self.names))

    def styled(self, settings: FeatureSettings) -> "TextFeatures":
        return TextFeatures(self.rules, settings.weighting, Vocabulary(self.frequencies), copy.copy(self.names))

    def wanted_width(self, among: Rows | None) -> int:
        return int(np.count_nonzero(self.frequencies.table)) if among is None else self.width + among.nnz // 2

    def select(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        few = self.frequencies.documents < plan.MANY_DOCUMENTS
        return self._vocabulary.admit(among, most, min(least_documents, 1) if few else least_documents)

    def newcomers(self, among: Rows | None) -> int:
        return self._vocabulary.newcomers(among)

    def keep(self, slots: NDArray[np.integer]) -> None:
        self._vocabulary.keep(slots)

    def fills(self, growth: float, most: int) -> bool:
        return plan.fills_buckets(1 << self.bits, self.wanted_width(None), growth, most)

    def select_all(self) -> None:
        self._vocabulary.admit_all()

    def transform(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        return self._vocabulary.weigh(rows, self._weighting)

    def of_message(self, text: str, most: int = 0) -> tuple[Rows, float] | None:
        if not (message := count_message(text, self.rules)):
            return None
        row, task = message
        if most:
            if not self._vocabulary.count_and_admit(row, most):
                return None
            if self.names:
                self.names.sample_message(text.encode("utf-8", "replace"))
        return self._vocabulary.weigh_one(row, task, self._weighting), task.known.item()

    def subset(self, slots: NDArray[np.integer]) -> "TextFeatures":
        names = self.names and self.names.without_rows()
        return TextFeatures(self.rules, self._weighting, self._vocabulary.keeping(slots), names)

    def well_attested(self, least_rows: int) -> NDArray[np.bool_]:
        return self._vocabulary.slot_frequencies >= least_rows

    def pruning_guide(self) -> tuple[NDArray[Any], NDArray[Any]]:
        counts = self._vocabulary.slot_frequencies
        squares = counts * self.frequencies.idf(self.ids) ** 2 if self._weighting.idf else counts
        # A dropped feature gets the IDF of an unseen one, so a common one must stay, or rows would seem longer.
        return squares, counts > 2 + _COMMON * self.frequencies.documents

    def stretch(self, slots: NDArray[np.integer]) -> float:
        """The dropped features get the IDF of unseen ones, which makes each row longer before it is normalised."""
        if not (self._weighting.idf and self.normalised and self.width):
            return 1.0
        counts, idf = self._vocabulary.slot_frequencies, self.frequencies.idf(self.ids)
        after = np.full(len(idf), 1 + np.log(1 + self.frequencies.documents))
        after[slots] = idf[slots]
        return float(np.sqrt(counts @ after**2 / max(counts @ idf**2, 1)))

    def find_names(self, slots: NDArray[np.integer], rows: Texts | None) -> None:
        if self.names:
            wanted = self._vocabulary.buckets_of(slots)
            self.names.renew(wanted, {} if rows is None else phrase_names(rows, wanted, self.rules, to_save=True))

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        return (
            None if self.names is None else list(map(self.names.names.get, self._vocabulary.buckets_of(slots).tolist()))
        )

    def attribute(self, inputs: Texts, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        buckets, sums = self._vocabulary.buckets_of(slots), defaultdict[str, float](float)
        by_bucket = dict(zip(buckets.tolist(), amounts.tolist(), strict=True))
        spans = find_spans(inputs, self.rules, buckets)
        occurrences = Counter(spans.buckets.tolist())
        for name, bucket in zip(spans.names(slice(None)), spans.buckets.tolist(), strict=True):
            sums[name] += by_bucket[bucket] / occurrences[bucket]
        return sums

    def info(self) -> dict[str, Any]:
        return self.rules.stated()

    def dump(self) -> dict[str, Any]:
        parts = {"rules": self.rules._asdict(), "weighting": self._weighting._asdict()}
        return {"kind": self.kind, **parts, "vocabulary": self._vocabulary.dump()}

    @classmethod
    def restore(cls, state: Section) -> "TextFeatures":
        rules, saved = Rules.restore(state.section("rules")), state.section("weighting")
        weighting = Weighting(saved.integer("counts", 0, 2), saved.value("idf", bool), saved.integer("norm", 0, 2))
        return cls(rules, weighting, Vocabulary.restore(state.section("vocabulary"), rules.bits), None)
