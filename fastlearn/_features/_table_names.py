"""What `explain` needs of a table: names for the top words and categories, and how much each column matters."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import RowSample, Table
from fastlearn._features._keys import category_keys
from fastlearn._features._names import FeatureNames, cropped, sample_bytes, text_bytes
from fastlearn._features._naming import LEAST_ROWS, text_fingerprints

if TYPE_CHECKING:
    from typing_extensions import Self

_SAMPLED_TEXTS = 3  # each of so many text columns adds a text's sample to that of the cells
_SHUFFLED_ROWS, _FEWEST_SHUFFLED = 500, 20
_SHUFFLED_ENTRIES = 5_000_000  # over all the columns
_LONGEST_TEXT = 5000  # bytes
_MIX = np.uint64(0x9E3779B97F4A7C15)


class TableNames(FeatureNames):
    """`names` are those of the categories' buckets. A sampled row has one hash in place of all its numbers."""

    def __init__(self, names: dict[int, str] | None = None, least_rows: int = LEAST_ROWS) -> None:
        super().__init__(names, least_rows)
        #: Those of each text column.
        self.words: defaultdict[int, FeatureNames] = defaultdict(FeatureNames)
        #: Each column's share in the model's decisions.
        self.importances: list[float] = []
        self._whole_rows = RowSample(0)

    def sample_table(self, table: Table, entries: int) -> None:
        """Keep some rows, each of which makes about so many `entries`."""
        if not self._sample:
            shuffled = _SHUFFLED_ENTRIES // (len(table.columns) * (entries + 1))
            self._sample = RowSample(sample_bytes() * (1 + min(len(table.texts), _SAMPLED_TEXTS)), _row_bytes)
            self._whole_rows = RowSample(min(max(shuffled, _FEWEST_SHUFFLED), _SHUFFLED_ROWS))
        table, self.is_stale = replace(table, texts=tuple(map(cropped, table.texts))), True
        self._sample.add(replace(table, numbers=_mixed(table.numbers.view(np.uint64))[:, None].view(np.float64)))
        self._whole_rows.add(table)

    def _fingerprints(self, rows: Table) -> NDArray[np.uint64]:
        numbers = rows.numbers.view(np.uint64)
        return _mixed(np.column_stack([numbers, category_keys(rows), *map(text_fingerprints, rows.texts)]))

    def __copy__(self) -> Self:
        twin = super().__copy__()
        twin.words.update((column, copy.copy(names)) for column, names in self.words.items())
        return twin

    def without_rows(self) -> Self:
        twin = super().without_rows()
        twin.words.update((column, names.without_rows()) for column, names in self.words.items())
        twin.importances = self.importances
        return twin

    def merge(self, other: Self) -> None:
        if self._sample:
            super().merge(other)
            self._whole_rows.merge(other._whole_rows)
        else:
            vars(self).update(vars(copy.copy(other)))

    def unite(self, others: Iterable[Any]) -> None:
        """Add the names that other models of the same table have found."""
        for other in others:
            self.names = self.names | other.names
            for column, words in other.words.items():
                self.words[column].names = self.words[column].names | words.names

    def weigh_columns(self, probabilities: Callable[[Table], NDArray[np.float64]], most_rows: int) -> None:
        """Note how far the probabilities move when each column's cells go to other rows."""
        table = self._whole_rows.rows
        table = table.slice(0, min(table.n_rows, most_rows))
        table = replace(table, texts=tuple(cropped(texts, _LONGEST_TEXT) for texts in table.texts))
        usual, order = probabilities(table), np.roll(np.arange(table.n_rows), 1)
        shuffled = (table.with_shuffled(column, order) for column in range(len(table.columns)))
        changes = np.array([np.abs(probabilities(other) - usual).sum() for other in shuffled])
        self.importances = np.nan_to_num(changes / (changes.sum() or 1)).tolist()

    def dump(self) -> dict[str, Any]:
        words = [self.words[column].dump() for column in range(max(self.words, default=-1) + 1)]
        return super().dump() | {"texts": words, "importances": np.array(self.importances, np.float64)}

    @classmethod
    def restore(cls, state: Section) -> Self:
        self = super().restore(state)
        self.words.update(enumerate(map(FeatureNames.restore, state.sections("texts"))))
        self.importances = state.array("importances", np.float64, (None,), 0).tolist()
        return self


def _row_bytes(table: Table) -> NDArray[np.int64]:
    return sum(map(text_bytes, table.texts), np.full(table.n_rows, 12 + 24 * table.spans.shape[1]))


def _mixed(cells: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A hash of each row."""
    words = ((cells ^ cells >> np.uint64(32)) + np.arange(cells.shape[1], dtype=np.uint64) * _MIX) * _MIX
    return (words ^ words >> np.uint64(29)).sum(axis=1)
