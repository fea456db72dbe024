"""Whole rows as their file has them, which `filter` carries to its output."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import KeptLines, KeptTable
from fastlearn._read._layout import Layout
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.stream import Cells
from fastlearn.errors import DataError


class RowKeeper:
    """Like a `Keeper` of all columns."""

    def __init__(self, layout: Layout, name: str) -> None:
        if layout.sheet is not None:
            raise DataError(f"{name}: a workbook cannot be written. Save the sheet as CSV.")
        self._layout, self.names = layout, layout.names
        self.columns = tuple(range(layout.width))

    def __call__(self, parsed: ParsedBatch) -> KeptLines | KeptTable:
        """The rows that are not bad."""
        if parsed.block is None:
            return KeptTable(parsed.cells, parsed.good_rows)
        data, places = parsed.block.array, np.asarray(parsed.locations, np.int64)
        cells = parsed.cells if isinstance(parsed.cells, Cells) else None
        lines = np.append(0, parsed.line_feeds + 1)
        starts = lines[np.searchsorted(lines, places, side="right") - 1]
        stops = lines[np.searchsorted(lines, cells.stops[cells.rows[1:] - 1] if cells else places, side="right")]
        shared = np.flatnonzero(starts[1:] == starts[:-1])  # a lone carriage return ends these rows
        stops[shared] = starts[shared + 1] = places[shared + 1]
        ends, gaps = stops, np.zeros(places.size, np.intp)
        if cells:
            widths = np.minimum(cells.widths, self._layout.width)
            ends, gaps = cells.stops[cells.rows[:-1] + widths - 1].astype(np.int64), self._layout.width - widths + 1
        rows = KeptLines(data, starts, stops, ends, gaps).take(parsed.good_rows)
        if self._layout.format != "jsonl":
            return rows
        ends = _before_blanks(data, _before_blanks(data, rows.stops) - 1)  # the last value's, before the brace
        return KeptLines(data, rows.starts, rows.stops, ends, (data[ends - 1] != ord("{")).astype(np.intp))


def _before_blanks(data: NDArray[np.uint8], places: NDArray[np.int64]) -> NDArray[np.int64]:
    places, rows = places.copy(), np.arange(places.size)
    while (rows := rows[data[places[rows] - 1] <= ord(" ")]).size:
        places[rows] -= 1
    return places
