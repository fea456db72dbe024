"""The layout of a CSV or TSV file, from its head: delimiter, quoting, title, header and columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, ReadContext
from fastlearn.read.detect._columns import ColumnSample, as_name, count_known_names, fold, text_names
from fastlearn.read.detect._header import SAMPLE_ROWS, TITLE_ROWS, find_header, most_common
from fastlearn.read.detect._quoting import detect_quoting
from fastlearn.read.detect._table import table_layout
from fastlearn.read.stream import Cells, split_cells

_R_HEADER = re.compile(rb'"[^"\n]+"( "[^"\n]+")+\r?\n')
_EXCEL_HINT = re.compile(rb'"?sep=([\t,;|])"?[\t,;|]*\r?\n')


def detect_table(context: ReadContext, head: bytes) -> Layout:
    options = context.options
    if hint := _EXCEL_HINT.match(head):
        head = b"\n" + head[hint.end() :]
    delimiter = options.delimiter or (hint[1].decode() if hint else DelimiterSniffer(context).choose(head))
    quotes, quoting = detect_quoting(context, head, delimiter)
    cells = split_cells(head, delimiter, bool(quotes), quoting)
    valid = np.flatnonzero(cells.errors == 0)[:SAMPLE_ROWS].tolist()
    rows = _name_the_row_names(context, [cells.strings(row) for row in valid])
    header = find_header(context, rows)
    names = tuple(map(as_name, rows[header])) if header is not None else ()
    body = rows if header is None else rows[header + 1 :]
    width = len(names) or most_common([len(row) for row in body]) or (2 if context.labelled else 1)
    schema = context.schema
    join_extra = (
        schema.join_extra and delimiter == schema.delimiter if options.join_extra is None else options.join_extra
    )
    if join_extra:
        least = min((len(row) for row in body if len(row) > 1), default=width)
        width = len(names) or (min(least, schema.width) if schema.join_extra else least)
        body = [[*row[: width - 1], delimiter.join(row[width - 1 :])] if len(row) > width else row for row in body]
    if width < 2 and context.labelled and not context.partition:
        raise DataError(
            f"{context.name}: no labels found: it is not JSON Lines, svmlight, fastText or Vowpal Wabbit, and has "
            "one column, where a table needs a label and a text. Pass --delimiter or --format if that is wrong."
        )
    body = [row for row in body if len(row) == width] or body
    columns = [[row[c] if c < len(row) else "" for row in body] for c in range(width)]
    format = "tsv" if delimiter == "\t" else "csv"

    def more(column: int, count: int) -> list[str]:
        if count <= len(body) or len(valid) < SAMPLE_ROWS:
            return columns[column][:count]
        values, codes = cells.distinct(column)
        return [values[code] for code in codes[0 if header is None else valid[header] + 1 :][:count].tolist()]

    dialect: dict[str, Any] = {"delimiter": delimiter, "quotes": quotes, "quoting": quoting}
    layout = table_layout(context, format, names, columns, more=more, **dialect)
    layout = replace(
        layout,
        overflow=() if layout.features else _overflow(names, columns, layout.label, layout.text),
        padded=width > 1 and _is_padded(cells),
        join_extra=bool(join_extra) and width - 1 in layout.text,
    )
    if header is None:
        return replace(layout, first_line=2 if hint else 1)
    start, stop = cells.locations[valid[header]], cells.stops[cells.rows[valid[header] + 1] - 1]
    title_lines = sum(1 for line in head[:start].split(b"\n") if line.strip(b' \t\r"' + delimiter.encode()))
    first_line, warnings = head.count(b"\n", 0, stop) + 2, layout.warnings
    full = [row for row in rows[:header] if len(row) == width > 1 and all(row)]
    if any(not layout.text or ColumnSample([row[layout.text[0]]]).prose for row in full):
        problem = f"line {first_line - 1} is taken as the header, and the {title_lines} line(s) above it are left out."
        warnings += (f"{problem} If they are rows, move the header to the top.",)
    return replace(layout, title_lines=title_lines, first_line=first_line, warnings=warnings)


class DelimiterSniffer:
    """Tries each likely delimiter on the head of a file.

    `finds_header` and `finds_table` tell whether it is a table at all. Plain text passes through them, so they ignore
    quoting, which takes a kernel. `choose` then picks a table's delimiter, with quoting.
    """

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._default = "\t" if context.extension == "tsv" else ","
        self._candidates = dict.fromkeys([context.schema.delimiter or self._default, self._default, *"\t,;|"])

    def finds_header(self, lines: list[str]) -> bool:
        """Whether one of the first lines holds two known column names."""
        short = [line for line in lines[:TITLE_ROWS] if len(line) < 1000]
        rows = (_cells(line, delimiter) for line in short for delimiter in self._candidates)
        return any(count_known_names(self._context, row) > 1 for row in rows)

    def finds_table(self, lines: list[str]) -> bool:
        """Whether lines that may be plain text are clearly a table."""
        return any(self._is_table(lines, delimiter) for delimiter in self._candidates)

    def choose(self, head: bytes) -> str:
        if self._context.options.format == "tsv":
            return "\t"
        if _R_HEADER.match(head):
            return " "
        head = head[: head.find(b"\n", 1 << 18) + 1 or len(head)]
        scores = {d: self._score(head, d) for d in self._candidates if d.encode() in head}
        return max((d for d in scores if any(scores[d][:2])), key=scores.__getitem__, default=self._default)

    def _score(self, head: bytes, delimiter: str) -> tuple[float, ...]:
        """How well a delimiter fits, as a sort key with the strongest evidence first."""
        quotes, quoting = detect_quoting(self._context, head, delimiter)
        cells = split_cells(head, delimiter, bool(quotes), quoting)
        top = [cells.strings(row) for row in range(min(TITLE_ROWS, cells.errors.size))]
        known_names = max((count_known_names(self._context, row) for row in top), default=0)
        widths = cells.widths[:SAMPLE_ROWS].tolist()
        width = most_common(widths)
        agreement = round(widths.count(width) / len(widths), 1) if width > 1 else 0
        # Prose has commas and semicolons, mostly before a space, but no tabs.
        has_tabs = delimiter == "\t" and 2 * sum(w > 1 for w in widths) >= len(widths) > 0
        has_labels = any(ColumnSample([row[c] for row in top if len(row) == width]).repeats for c in (0, -1))
        has_quoted_cell = f"{delimiter}{quoting.char}".encode() in head and not cells.errors.any()
        spaced = f"{delimiter} ".encode() in head
        header_names = known_names if known_names > 1 else 0
        return header_names, agreement + has_tabs, has_labels, has_quoted_cell, not spaced, -width

    def _is_table(self, lines: list[str], delimiter: str) -> bool:
        """Whether the lines have a header, a column of labels, or the training file's number of columns."""
        schema = self._context.schema
        rows = [_cells(line, delimiter) for line in lines]
        wide = [row for row in rows if len(row) > 1]
        # "Text, call or write" is a document: prose puts a space after its commas, and tables seldom do.
        spaced = [line.partition(delimiter)[2][:1] == line.rpartition(delimiter)[2][:1] == " " for line in lines]
        is_prose = delimiter != "\t" and 2 * sum(spaced) > len(wide)
        if self._names_the_text(rows, is_prose):
            return True
        if len(wide) < 0.8 * len(rows) or (is_prose and len(rows) < 10):
            return False
        for column in {0, -1, schema.label or 0}:
            cells = ColumnSample([row[column] for row in wide if column < len(row)])
            if 2 * sum(cell in schema.some_labels for cell in cells.values) > len(rows):
                return True
            # A model knows only the labels at the head of its training file, which may have been sorted.
            usual = delimiter in ("\t", schema.delimiter) or not schema.some_labels
            recurring = cells.repeats and cells.words < 2 and cells.distinct < len(set(lines))
            if usual and recurring and len(rows) >= 10 and not is_prose:
                return True
        # The training file's columns, with or without its label.
        widths = {len(row) for row in wide}
        tabs_as_in_training = delimiter == schema.delimiter == "\t" and schema.width > 2
        return tabs_as_in_training and widths in ({schema.width}, {schema.width - 1})

    def _names_the_text(self, rows: list[list[str]], is_prose: bool) -> bool:
        """Whether one of the first rows is a header with a text column."""
        for i, row in enumerate(rows[:TITLE_ROWS]):
            known, below = count_known_names(self._context, row), rows[i + 1 :]
            if len(row) < 2 or not known or not text_names(self._context).intersection(map(fold, row)):
                continue
            if i == 0 and not is_prose and (known > 1 or 2 * sum(len(other) > 1 for other in below) >= len(below) > 0):
                return True
            if known > 1 and 2 * sum(len(other) == len(row) for other in below) > len(below):
                return True
        return False


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(delimiter)]


def _name_the_row_names(context: ReadContext, rows: list[list[str]]) -> list[list[str]]:
    """The rows, with an empty first cell added to a header that lacks one for the row names, as R writes it."""
    if len(rows) < 3 or {len(row) for row in rows[1:]} != {len(rows[0]) + 1} or len(rows[0]) < 2:
        return rows
    padded = [["", *rows[0]], *rows[1:]]
    are_names = len({row[0] for row in rows[1:]}) == len(rows) - 1 and ColumnSample([r[0] for r in rows[1:]]).words < 3
    return padded if are_names and find_header(context, padded) == 0 else rows


def _overflow(
    names: tuple[str, ...], columns: list[list[str]], label: int | None, text: tuple[int, ...]
) -> tuple[int, ...]:
    """The columns after the text, if they are unnamed and mostly empty, as when unquoted text runs into them."""
    after = range(max(text) + 1, len(columns))
    sparse = all(2 * len(ColumnSample(columns[c]).filled) <= len(columns[c]) for c in after)
    return tuple(after) if sparse and label not in after and not any(names[after.start :]) else ()


def _is_padded(cells: Cells) -> bool:
    """Whether a space follows every delimiter."""
    later = np.ones(cells.starts.size, bool)
    later[cells.rows[:-1]] = False
    starts, data = cells.starts[later], cells.array
    return bool(starts.size and ((data[starts] == 32) | (data[starts - 1] == 32)).all())
