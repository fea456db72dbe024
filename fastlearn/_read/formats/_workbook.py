"""A sheet of a workbook, whose cells keep their types. It is held in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn._data import Batch
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import SAMPLE_ROWS, TITLE_ROWS, Heading, count_known_names, spread, table_layout
from fastlearn._read.formats._base import Input, ParsedBatch
from fastlearn._read.formats._columns import add_values, no_inputs
from fastlearn._read.stream import Source
from fastlearn._system import listed, printable
from fastlearn._values import spelling
from fastlearn.errors import DataError

_CELLS_IN_A_BATCH = 200_000

#: The rows that have cells, by their numbers in the sheet.
Sheet = dict[int, list[Any]]


class WorkbookInput(Input):
    layout: Layout

    def __init__(self, source: Source, file: Any, context: ReadContext) -> None:
        self._source, self._labelled = source, context.labelled
        sheets = _read_sheets(source.name, file, source.layout.sheet if source.layout else context.options.sheet)
        likeness = {name: _likeness_to_table(context, sheet) for name, sheet in sheets.items()}
        name = max(sheets, key=likeness.__getitem__)
        self._sheet, self.storage = sheets[name], f"sheet '{printable(name)}'"
        others = listed((f"'{printable(other)}'" for other in sheets if other != name), 10)
        note = f"{self.storage} is read, not {others}. For another, pass --sheet."
        try:
            self.layout = source.layout or replace(self._detect(context), sheet=name)
        except DataError as error:
            raise DataError(f"{error.args[0]} Only {note}") if others else error from None
        if any(is_table for other, (_, is_table, _) in likeness.items() if other != name):
            self.layout = replace(self.layout, warnings=(f"only {note}", *self.layout.warnings))

    def _detect(self, context: ReadContext) -> Layout:
        numbers, rows = list(self._sheet), list(self._sheet.values())
        if len(rows[0]) < 2 and context.holds_labels and not context.partition:
            raise DataError(f"{context.name}: {self.storage} has one column, where a table needs a label and a text.")
        heading = Heading.of(context, [list(map(spelling, row)) for row in rows[:SAMPLE_ROWS]])
        header = rows[heading.n_rows - 1] if heading.names else None
        body = [row for row in rows[heading.n_rows :] if row != header]

        def sample(column: int, count: int) -> list[Any]:
            return [row[column] for row in spread(body, count)]

        layout = table_layout(context, "csv", heading.names, len(rows[0]), sample, delimiter=",", container="workbook")
        first_line = numbers[heading.n_rows - 1] + 1 if heading.names else numbers[0]
        return heading.above(layout, len(heading.title), first_line)

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        layout, last = self.layout, max(self._sheet)
        header = self._sheet[layout.first_line - 1] if layout.names and layout.width > 1 else None
        # Each row gets a prediction, an empty one too.
        numbers = [n for n in range(layout.first_line, last + 1) if n in self._sheet or not self._labelled]
        step = _CELLS_IN_A_BATCH // layout.width + 1
        for own in (numbers[first : first + step] for first in range(0, len(numbers), step)):
            rows = [self._sheet.get(number) or [""] * layout.width for number in own]
            parsed = ParsedBatch(Batch(no_inputs(len(rows))), own, cells=rows)
            parsed.flag(np.array([row == header for row in rows]), "a repeat of the header", None)
            add_values(parsed, layout, self._labelled, list(map(list, zip(*rows, strict=True))).__getitem__)
            self.consumed = (self._source.size or 0) * own[-1] // last
            yield parsed


def _likeness_to_table(context: ReadContext, sheet: Sheet) -> tuple[bool, bool, bool]:
    """A sort key: whether the sheet has a header that is expected, rows of several cells, and more than a few rows."""
    top = [list(filter(None, map(spelling, row))) for row in list(sheet.values())[: 2 * TITLE_ROWS]]
    full = sum(len(row) > 1 for row in top)
    return full > 1 and any(count_known_names(context, row) > 1 for row in top), full > 1, len(top) >= 10


def _read_sheets(name: str, file: Any, wanted: str | None) -> dict[str, Sheet]:
    """The `wanted` sheet, or else all the visible ones that have cells."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise DataError(
            f"{name}: this is a workbook. Install fastlearn with its `excel` extra, or save the sheet as CSV."
        ) from None
    error_type = getattr(calamine, "CellError", None)  # the releases for Python 3.10 give an error as an empty cell
    opening, reading = ({"load_merged_cells": False}, {"preserve_errors": True}) if error_type else ({}, {})
    sheets = {}
    try:
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        for title in visible if wanted is None else [s for s in book.sheet_names if s.casefold() == wanted.casefold()]:
            sheet: Any = book.get_sheet_by_name(title, **opening)
            rows = enumerate(sheet.to_python(**reading), (sheet.start or (0, 0))[0] + 1)
            filled = ((n, row) for n, row in rows if any(not isinstance(cell, str) or cell.strip() for cell in row))
            sheets[title] = {n: [cell.value if type(cell) is error_type else cell for cell in row] for n, row in filled}
    except calamine.CalamineError as error:
        raise DataError(f"{name}: this is no workbook that can be read ({error}). Save it as CSV.") from None
    if not any(sheets.values()):
        which = "" if wanted is None else f" '{printable(wanted)}'"
        raise DataError(f"{name}: no sheet{which} has cells. The sheets are: {listed(book.sheet_names, 10)}.")
    return {title: sheet for title, sheet in sheets.items() if sheet}
