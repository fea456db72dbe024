"""The warnings about a table's columns that are not what they were in training."""

from collections.abc import Iterator

import numpy as np

from fastlearn._data import Inputs, Table
from fastlearn._features._cells import CellFeatures
from fastlearn._features._frequencies import Frequencies
from fastlearn._features._recurring import with_categories
from fastlearn._features._usual import Usual, far_more
from fastlearn._system import printable

_ROWS_A_BATCH = 500
_ODD = {"number": "is far outside its usual range", "category": "has a value that training never saw"}


class ColumnWatch:
    """It is called with each batch of one input, and names each such column once."""

    def __init__(self, cells: CellFeatures, texts: list[Frequencies], usual: Usual, recurring: tuple[int, ...]) -> None:
        self._cells, self._texts, self._usual, self._recurring = cells, texts, usual, recurring
        self._columns = sorted(cells.columns, key=lambda column: (not column.size, column.role == "text"))
        self._rows, self._counts = 0, np.zeros((2, usual.odd.size), np.intp)
        self._has_text = np.zeros(len(texts), bool)
        self._told: set[str] = set()

    def __call__(self, table: Inputs) -> Iterator[str]:
        columns = self._cells.columns[: len(self._cells.columns) - len(self._recurring)]
        if not isinstance(table, Table) or table.columns != columns:  # `extract` refuses it
            return
        self._has_text |= np.array([texts.n_bytes > 0 for texts in table.texts], bool)
        if table.n_rows > _ROWS_A_BATCH:
            table = table.take(np.linspace(0, table.n_rows - 1, _ROWS_A_BATCH, dtype=np.intp))
        numbers, missing, frequencies = self._cells.familiarity(
            self._cells.extract(with_categories(table, self._recurring))
        )
        self._counts += self._usual.tally(numbers, missing, frequencies == 0)
        self._rows += table.n_rows
        for k, problem in self._findings():
            if (name := self._columns[k].name) not in self._told:
                self._told.add(name)
                yield (
                    f"The column '{printable(name, 40)}' {problem} in far more rows than expected, so the answers may "
                    "be poor. Is it still written as in training?"
                )

    def _findings(self) -> Iterator[tuple[int, str]]:
        own = self._usual.odd.size - len(self._recurring)  # a text with new values is still understood
        for k in far_more(self._counts[0, :own], self._rows, self._usual.missing[:own]):
            yield k, "is missing"
        for k in far_more(self._counts[1, :own], self._rows, self._usual.odd[:own]):
            if problem := _ODD.get(self._columns[k].role):  # dates move on
                yield k, problem
        for k in np.flatnonzero(~self._has_text).tolist():
            counted = self._texts[k]  # a text was there at least as often as its commonest word
            if far_more(np.array(self._rows), self._rows, 1 - counted.table.max() / max(counted.documents, 1)).size:
                yield self._usual.odd.size + k, "is empty"
