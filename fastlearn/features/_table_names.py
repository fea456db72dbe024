"""What `explain` needs of a table: names for the top words and categories, and how much each column matters."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section
from fastlearn._data import RowSample, Table, Texts
from fastlearn.features._names import FeatureNames

_NAMING_ROWS, _NAMING_FIELDS = 20_000, 2_000_000
_SHUFFLED_ROWS, _FEWEST_SHUFFLED = 500, 20
_SHUFFLED_ENTRIES = 5_000_000  # over all the columns
_LONGEST_TEXT = 5000  # bytes


class TableNames(FeatureNames):
    """`names` are those of the categories' buckets. Some rows are kept until `find_names`, and never saved."""

    def __init__(self, names: dict[int, str] | None = None) -> None:
        super().__init__(names)
        #: Those of each text column.
        self.words: defaultdict[int, FeatureNames] = defaultdict(FeatureNames)
        #: Each column's share in the model's decisions.
        self.importances: list[float] = []
        self._samples: tuple[RowSample, ...] = ()

    def sample_table(self, table: Table, entries: int) -> None:
        """Keep some rows, each of which makes about so many `entries`."""
        if not self._samples:
            shuffled = _SHUFFLED_ENTRIES // (len(table.columns) * (entries + 1))
            self._samples = (
                RowSample(min(_NAMING_ROWS, _NAMING_FIELDS // (entries + 1) + 1)),
                RowSample(min(max(shuffled, _FEWEST_SHUFFLED), _SHUFFLED_ROWS)),
            )
        self._samples[0].add(replace(table, texts=(), numbers=table.numbers[:, :0]))
        self._samples[1].add(table)
        for column, texts in enumerate(table.texts):
            self.words[column].sample(texts)

    def __copy__(self) -> "TableNames":
        twin = TableNames(dict(self.names))
        twin.words.update((column, copy.copy(names)) for column, names in self.words.items())
        twin.importances, twin._samples = self.importances, tuple(map(copy.copy, self._samples))
        return twin

    def merge(self, other: Any) -> None:
        for column, names in other.words.items():
            self.words[column].merge(names)
        for mine, theirs in zip(self._samples, other._samples, strict=False):
            mine.merge(theirs)
        self._samples = self._samples or tuple(map(copy.copy, other._samples))

    @property
    def has_excerpts(self) -> bool:
        return bool(self._samples)

    def name_buckets(self, wanted: NDArray[np.uint32], find: Callable[[Table, Any], dict[int, str]]) -> None:
        """Name the `wanted` buckets, and let go of the rows."""
        known = {bucket: self.names[bucket] for bucket in wanted.tolist() if bucket in self.names}
        self.names, self._samples = find(self._samples[0].rows, wanted) | known, ()

    def weigh_columns(self, probabilities: Callable[[Table], NDArray[np.float64]], most_rows: int) -> None:
        """Note how far the probabilities move when each column's cells go to other rows."""
        table = self._samples[1].rows
        table = table.slice(0, min(table.n_rows, most_rows))
        table = replace(table, texts=tuple(map(_cropped, table.texts)))
        usual, order = probabilities(table), np.roll(np.arange(table.n_rows), 1)
        shuffled = (table.with_shuffled(column, order) for column in range(len(table.columns)))
        changes = np.array([np.abs(probabilities(other) - usual).sum() for other in shuffled])
        self.importances = np.nan_to_num(changes / (changes.sum() or 1)).tolist()

    def dump(self) -> dict[str, Any]:
        words = [self.words[column].dump() for column in range(max(self.words, default=-1) + 1)]
        return super().dump() | {"texts": words, "importances": np.array(self.importances, np.float64)}

    @classmethod
    def restore(cls, state: Section) -> "TableNames":
        self = cls(FeatureNames.restore(state).names)
        self.words.update(enumerate(map(FeatureNames.restore, state.sections("texts"))))
        self.importances = state.array("importances", np.float64, (None,), 0).tolist()
        return self


def _cropped(texts: Texts) -> Texts:
    starts = texts.offsets[:-1]
    return Texts.from_spans(texts.data, starts, np.minimum(texts.offsets[1:], starts + _LONGEST_TEXT))
