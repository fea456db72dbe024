"""The cells that `predict --keep` carries beside each row, as the file has them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Kept, KeptTable, Texts
from fastlearn._read._layout import Layout
from fastlearn._read._names import ColumnFinder
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._columns import as_texts
from fastlearn._read.formats._json_members import Members
from fastlearn._read.stream import RETURN, Cells
from fastlearn._reading import Column

#: The columns of the formats that name none. Vowpal Wabbit's tag touches the bar, or starts with an apostrophe.
_FIELDS = {
    "vw": r"^(?P<label>(?:[^\s|'][^\s|]*\s+)*)'?(?P<tag>[^|]*?)\s*(?P<features>\|.*)$",
    "svmlight": r"^(?P<label>(?:[^\s:#,]+, ?)*[^\s:#]+(?:\s|$))?\s*(?P<features>[^#]*?)\s*(?:#\s*(?P<comment>.*))?$",
    "fasttext": r"^(?P<label>(?:\s*__label__\S*)*)\s*(?P<text>.*)$",
}
_DOCUMENTS = {"text": ("text",), "folder": ("file", "text")}


class Keeper(ColumnFinder):
    """Picks the `wanted` columns, or "all", from the rows of the input called `name`.

    If they are to stay `typed`, an Arrow table's columns are not made into cells.
    """

    def __init__(self, wanted: Sequence[Column], layout: Layout, name: str, typed: bool = False) -> None:
        names = _DOCUMENTS.get(layout.format) or layout.names or [f"column_{c + 1}" for c in range(layout.width)]
        names = tuple(re.compile(_FIELDS[layout.format]).groupindex) if layout.format in _FIELDS else names
        super().__init__(name, names, len(names))
        self._layout, self._keeps_all, self._typed = layout, tuple(wanted) == ("all",), typed
        outermost = (c for c in self._all if not layout.paths or len(layout.paths[c]) == 1)  # a record has its fields
        #: The positions of the kept columns, from 0.
        self.columns = tuple(outermost) if self._keeps_all else self._given_as(wanted, "--keep")
        self.names = tuple(names[column] for column in self.columns)

    def _heading(self) -> tuple[str, Sequence[str]]:
        return f"This is read as {self._layout.title}, and the columns are", self._names

    def __call__(self, parsed: ParsedBatch) -> Kept | KeptTable:
        """The cells of the rows that are not bad."""
        rows = parsed.good_rows
        if isinstance(parsed.cells, Cells):
            return self._from_cells(parsed.cells, rows)
        if self._layout.format == "jsonl":
            return self._from_json(_lines(parsed, rows))
        if isinstance(parsed.cells, list):
            columns = [as_texts(parsed.cells[row][column] for row in rows) for column in self.columns]
        elif parsed.cells is not None:
            from fastlearn._read.formats._kept_arrow import from_table, named_columns

            table = parsed.cells if self._keeps_all else named_columns(parsed.cells, self.names)
            return KeptTable(table, rows) if self._typed else from_table(table).take(rows)
        elif self._layout.format in _FIELDS:
            from fastlearn._read.formats._kept_arrow import split_lines

            columns = split_lines(_lines(parsed, rows), _FIELDS[self._layout.format], self.names)
        else:
            files = (str(path).encode(errors="backslashreplace") for path in parsed.locations)
            own: Any = parsed.batch.inputs
            columns = [(Texts.from_bytes(list(files)) if name == "file" else own).take(rows) for name in self.names]
        return Kept.of(self.names, columns, np.zeros((rows.size, len(columns)), bool))

    def _from_cells(self, cells: Cells, rows: NDArray[np.intp]) -> Kept:
        """Each cell is unquoted as a row of its own."""
        spans = zip(*map(cells.column, self.columns), strict=True)
        starts, stops = (np.stack(edges, axis=1)[rows].ravel() for edges in spans)
        alone = replace(cells, starts=starts, stops=stops, rows=np.arange(starts.size + 1, dtype=np.int32))
        return Kept(self.names, alone.texts((0,), b"\n"), np.zeros((rows.size, len(self.names)), bool))

    def _from_json(self, lines: Texts) -> Kept:
        """With "all", the keys are those of these rows, since any row may bring a new one."""
        members, columns = Members(lines), []
        paths = [self._layout.paths[column] for column in self.columns]
        if self._keeps_all:
            paths = list(dict.fromkeys([*paths, *((key,) for key in members.keys)]))
        for first, *inner in paths:
            values = members.values(first)
            for key in inner:
                values = Members(values).values(key)
            columns.append(values)
        return Kept.of([".".join(path) for path in paths], columns, np.ones((len(lines), len(paths)), bool))


def _lines(parsed: ParsedBatch, rows: NDArray[np.intp]) -> Texts:
    """The lines of some rows, without their ends."""
    assert parsed.block is not None
    data, starts = parsed.block.array, np.asarray(parsed.locations, np.int64)
    ends = parsed.line_feeds
    stops = np.minimum(ends[np.searchsorted(ends, starts)], np.append(starts[1:] - 1, data.size))
    stops -= (stops > starts) & (data[stops - 1] == RETURN)
    return Texts.from_spans(data, starts[rows], stops[rows])
