"""The cells that `predict --keep` carries beside each row, as the file has them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Kept, Texts
from fastlearn._system import listed, printable
from fastlearn.errors import DataError
from fastlearn.read._layout import Layout
from fastlearn.read._options import Column
from fastlearn.read.detect import fold
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.formats._json_members import Members
from fastlearn.read.stream import NEWLINE, RETURN, Cells

#: The columns of the formats that name none. Vowpal Wabbit's tag touches the bar, or starts with an apostrophe.
_FIELDS = {
    "vw": r"^(?P<label>(?:[^\s|'][^\s|]*\s+)*)'?(?P<tag>[^|]*?)\s*(?P<features>\|.*)$",
    "svmlight": r"^(?P<label>(?:[^\s:#,]+, ?)*[^\s:#]+(?:\s|$))?\s*(?P<features>[^#]*?)\s*(?:#\s*(?P<comment>.*))?$",
    "fasttext": r"^(?P<label>(?:\s*__label__\S*)*)\s*(?P<text>.*)$",
}
_DOCUMENTS = {"text": ("text",), "folder": ("file", "text")}


class Keeper:
    """Picks the `wanted` columns, by name or position from 1, or "all", from the rows of the input called `name`."""

    def __init__(self, wanted: Sequence[Column], layout: Layout, name: str) -> None:
        self._layout, self._name, self._all = layout, name, tuple(wanted) == ("all",)
        if layout.format in _FIELDS:
            self._names = tuple(re.compile(_FIELDS[layout.format]).groupindex)
        else:
            numbered = tuple(f"column_{position + 1}" for position in range(layout.width))
            self._names = _DOCUMENTS.get(layout.format) or layout.names or numbered
        lists = (c.split(",") if isinstance(c, str) and not self._named(c) else [c] for c in wanted)
        found = self._outermost() if self._all else (self._find(column) for columns in lists for column in columns)
        #: The positions of the kept columns, from 0.
        self.columns = tuple(dict.fromkeys(found))
        self.names = tuple(self._names[column] for column in self.columns)

    def _outermost(self) -> list[int]:
        """Every column but the fields of records, which are kept with their records."""
        if self._layout.paths:
            return [column for column, path in enumerate(self._layout.paths) if len(path) == 1]
        return list(range(len(self._names)))

    def _named(self, name: str) -> list[int]:
        exact = [c for c, own in enumerate(self._names) if own == name]
        return exact or [c for c, own in enumerate(self._names) if own and fold(own) == fold(name)]

    def _find(self, column: Column) -> int:
        found, shown = self._named(column) if isinstance(column, str) else [], printable(column, 40)
        if len(found) == 1:
            return found[0]
        if found:
            raise DataError(f"{self._name}: several columns are named '{shown}'. Pass --keep with a position.")
        if re.fullmatch(r"\d{1,9}", str(column).strip()) and 1 <= int(column) <= len(self._names):
            return int(column) - 1
        names = listed((f"{c + 1} '{printable(name, 30)}'" for c, name in enumerate(self._names)), 20)
        raise DataError(
            f"{self._name}: there is no column '{shown}', which --keep asks for. This is read as "
            f"{self._layout.title}, and the columns are: {names}."
        )

    def __call__(self, parsed: ParsedBatch) -> Kept:
        """The cells of the rows that are not bad."""
        good = np.ones(parsed.batch.n_rows, bool)
        for bad in parsed.bad_rows:
            good[bad.rows] = False
        rows = np.flatnonzero(good)
        if isinstance(parsed.cells, Cells):
            return self._from_cells(parsed.cells, rows)
        if self._layout.format == "jsonl":
            return self._from_json(_lines(parsed, rows))
        if parsed.cells is not None:
            from fastlearn.read.formats._kept_arrow import from_table

            return from_table(parsed.cells, None if self._all else self.names).take(rows)
        if self._layout.format in _FIELDS:
            from fastlearn.read.formats._kept_arrow import split_lines

            columns = split_lines(_lines(parsed, rows), _FIELDS[self._layout.format], self.names)
        else:
            columns = [_document_column(parsed, name).take(rows) for name in self.names]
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
        if self._all:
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
    ends = np.flatnonzero(data == NEWLINE)
    stops = np.minimum(ends[np.searchsorted(ends, starts)], np.append(starts[1:] - 1, data.size))
    stops -= (stops > starts) & (data[stops - 1] == RETURN)
    return Texts.from_spans(data, starts[rows], stops[rows])


def _document_column(parsed: ParsedBatch, name: str) -> Any:
    if name == "file":
        return Texts.from_bytes([path.encode(errors="backslashreplace") for path in parsed.locations])
    return parsed.batch.inputs.documents
