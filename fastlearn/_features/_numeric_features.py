"""The feature extractor of a matrix."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Inputs, Rows, Table, check_matrix
from fastlearn._features._extractors import FeatureExtractor, FeatureSettings
from fastlearn._learning import ColumnIndex
from fastlearn.errors import DataError


class NumericFeatures(FeatureExtractor):
    """The columns of a matrix, as they are."""

    kind = extraction = "numeric"

    def __init__(self, columns: ColumnIndex) -> None:
        self._columns = columns

    @classmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Rows]) -> "NumericFeatures":
        return cls(ColumnIndex())

    @property
    def width(self) -> int:
        return self._columns.size

    @property
    def ids(self) -> NDArray[np.uint32]:
        return self._columns.columns

    def extract(self, inputs: Inputs) -> Rows:
        if isinstance(inputs, Table):  # the columns of a frame that a release of format 3 fitted as a matrix
            return check_matrix(np.where(np.abs(inputs.numbers) < np.finfo(np.float32).max, inputs.numbers, np.nan))
        if not isinstance(inputs, Rows):
            raise DataError("This model was trained on numeric rows, but was given text.")
        return inputs

    def observe(self, rows: Rows, counted: bool = False) -> None:
        self._columns.add(rows.trimmed().columns)

    def merge(self, other: "NumericFeatures") -> None:
        self._columns.add(other.ids)

    def fresh(self, observed: bool) -> "NumericFeatures":
        return NumericFeatures(copy.copy(self._columns) if observed else ColumnIndex())

    def transform(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        return self._columns.translate(rows), None

    def subset(self, slots: NDArray[np.integer]) -> "NumericFeatures":
        return NumericFeatures(ColumnIndex(self.ids[slots]))

    def are_numbers(self) -> NDArray[np.bool_]:
        return np.ones(self.width, bool)

    def has_negative(self, rows: Rows) -> bool:
        return bool(rows.trimmed().values.min(initial=0) < 0)

    def dump(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self._columns.dump()}

    @classmethod
    def restore(cls, state: Section) -> "NumericFeatures":
        return cls(ColumnIndex.restore(state.section("columns")))
