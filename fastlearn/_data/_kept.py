"""Cells or whole rows that travel beside their rows, from the input to the output, and that no model looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._texts import Texts


@dataclass(frozen=True)
class Kept:
    """A table of cells, row after row.

    A cell is plain text or, where `is_json`, a JSON value as it was written. An empty JSON value is an absent key.
    """

    names: tuple[str, ...]
    cells: Texts
    #: A row for each row, and a column for each name.
    is_json: NDArray[np.bool_]

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Texts], is_json: NDArray[np.bool_]) -> "Kept":
        """From one or more columns."""
        order = np.arange(is_json.size).reshape(is_json.shape[::-1]).T.ravel()
        return cls(tuple(names), columns[0].joined(columns[1:]).take(order), is_json)

    def take(self, order: NDArray[np.integer]) -> "Kept":
        width = len(self.names)
        cells = self.cells.take((order[:, None] * width + np.arange(width)).ravel())
        return Kept(self.names, cells, self.is_json[order])

    def beside(self, other: "Kept") -> "Kept":
        """These columns, and then the other's."""
        ours, theirs = (np.arange(part.is_json.size).reshape(part.is_json.shape) for part in (self, other))
        cells = self.cells.joined([other.cells]).take(np.hstack([ours, theirs + ours.size]).ravel())
        return Kept(self.names + other.names, cells, np.hstack([self.is_json, other.is_json]))

    def arranged(self, names: Sequence[str]) -> "Kept":
        """The columns of these names. One that is missing is absent from every row."""
        rows = len(self.is_json)
        absent = Texts(np.empty(0, np.uint8), np.zeros(rows + 1, np.int64))
        wide = self.beside(Kept(("",), absent, np.ones((rows, 1), bool)))
        columns = np.array([self.names.index(name) if name in self.names else len(self.names) for name in names])
        cells = wide.cells.take((np.arange(rows)[:, None] * len(wide.names) + columns).ravel())
        return Kept(tuple(names), cells, wide.is_json[:, columns])


@dataclass(frozen=True)
class KeptTable:
    """Some rows of an Arrow table, which are copied only once they are written."""

    table: Any
    rows: NDArray[np.integer]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.table.column_names)

    def take(self, order: NDArray[np.integer]) -> "KeptTable":
        return KeptTable(self.table, self.rows[order])

    def to_arrow(self) -> Any:
        import pyarrow as pa

        try:
            return self.table.take(self.rows)
        except pa.ArrowNotImplementedError:  # as for `string_view`
            runs = np.split(self.rows, np.flatnonzero(np.diff(self.rows) != 1) + 1)
            return pa.concat_tables(self.table.slice(run[0] if run.size else 0, run.size) for run in runs)

    def arranged(self, names: Sequence[str]) -> "KeptTable":
        """The columns of these names. One that is missing is null."""
        import pyarrow as pa

        columns = [self.table[name] if name in self.names else pa.nulls(self.table.num_rows) for name in names]
        return KeptTable(pa.table(columns, names=list(names)), self.rows)


@dataclass(frozen=True)
class KeptLines:
    """Rows as their file has them: row `i` is `data[starts[i]:stops[i]]`, with its line end."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    #: Where a further cell would go, and how many delimiters must come before it.
    ends: NDArray[np.int64]
    gaps: NDArray[np.intp]

    def take(self, order: NDArray[np.integer]) -> "KeptLines":
        return KeptLines(self.data, self.starts[order], self.stops[order], self.ends[order], self.gaps[order])


Carried = Kept | KeptTable | KeptLines
