"""A model's way from its inputs to the learner's rows: for text, and for rows that are numbers already.

`extract` is the costly step that needs nothing learned. `observe` and `admit` learn which features there are.
`prepare` gives extracted rows their final columns and values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import ColumnIndex, Section
from fastlearn._data import Rows, Texts
from fastlearn.errors import DataError
from fastlearn.features._frequencies import Frequencies
from fastlearn.features._tokens import Rules, count_features
from fastlearn.features._vocabulary import Vocabulary
from fastlearn.features._weighting import L2, Weighting

_MANY_DOCUMENTS = 1000


class TextFeatures:
    kind = "text"

    def __init__(self, rules: Rules, weighting: Weighting, vocabulary: Vocabulary | None = None) -> None:
        self.rules, self.weighting = rules, weighting
        self._vocabulary = vocabulary or Vocabulary(Frequencies(rules.bits))
        self.normalised = weighting.norm == L2

    @property
    def frequencies(self) -> Frequencies:
        return self._vocabulary.frequencies

    @property
    def ids(self) -> NDArray[np.uint32]:
        """The bucket or column that each slot stands for."""
        return self._vocabulary.buckets

    def extract(self, inputs: Texts | Rows) -> Rows:
        if not isinstance(inputs, Texts):
            raise DataError("This model was trained on text, but was given a matrix.")
        return count_features(inputs, self.rules)

    def observe(self, rows: Rows, counted: bool = False) -> None:
        """Note some training rows. They may have been `counted` in earlier training."""
        if counted:
            self.frequencies.count_unseen(rows)
        else:
            self.frequencies.count(rows)

    def admit(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        """Give slots to the features observed, up to `most`, and return how many are left without."""
        few = self.frequencies.documents < _MANY_DOCUMENTS
        return self._vocabulary.admit(among, most, min(least_documents, 1) if few else least_documents)

    def prepare(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        """The learner's rows, which use up the extracted ones, and the share of each that the model knows."""
        return self._vocabulary.weigh(rows, self.weighting)

    def keeping(self, slots: NDArray[np.integer]) -> "TextFeatures":
        """A copy that knows only these slots."""
        return TextFeatures(self.rules, self.weighting, self._vocabulary.keeping(slots))

    def dump(self) -> dict[str, Any]:
        parts = {"rules": self.rules._asdict(), "weighting": self.weighting._asdict()}
        return {"kind": self.kind, **parts, "vocabulary": self._vocabulary.dump()}


class NumericFeatures:
    kind = "numeric"
    normalised = False

    def __init__(self, columns: ColumnIndex | None = None) -> None:
        self.columns = columns or ColumnIndex()

    @property
    def ids(self) -> NDArray[np.uint32]:
        return self.columns.columns

    def extract(self, inputs: Texts | Rows) -> Rows:
        if isinstance(inputs, Texts):
            raise DataError("This model was trained on numeric rows, but was given text.")
        return inputs

    def observe(self, rows: Rows, counted: bool = False) -> None:
        self.columns.add(rows.trimmed().columns)

    def admit(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        return 0

    def prepare(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        return self.columns.translate(rows), None

    def keeping(self, slots: NDArray[np.integer]) -> "NumericFeatures":
        return NumericFeatures(ColumnIndex(self.ids[slots]))

    def dump(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self.columns.dump()}


Features = TextFeatures | NumericFeatures


def restore_features(state: Section) -> Features:
    if state.value("kind", str) == "numeric":
        return NumericFeatures(ColumnIndex.restore(state.section("columns")))
    rules, saved = Rules.restore(state.section("rules")), state.section("weighting")
    weighting = Weighting(saved.integer("counts", 0, 2), saved.value("idf", bool), saved.integer("norm", 0, 2))
    return TextFeatures(rules, weighting, Vocabulary.restore(state.section("vocabulary"), rules.bits))
