"""The layout of a CSV or TSV file, from its head: delimiter, quoting, title, header and columns."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect._columns import ColumnSample, count_known_names, text_names
from fastlearn._read.detect._header import TITLE_ROWS, Heading, most_common
from fastlearn._read.detect._quoting import detect_quoting
from fastlearn._read.detect._sample import SAMPLE_BYTES, SAMPLE_ROWS, spread
from fastlearn._read.detect._table import table_layout
from fastlearn._read.stream import Cells, split_cells
from fastlearn._system import sampled_rows
from fastlearn._values import fold, is_number
from fastlearn.errors import DataError

_R_HEADER = re.compile(rb'"[^"\n]+"( "[^"\n]+")+\r?\n')
_EXCEL_HINT = re.compile(rb'"?sep=([\t,;|])"?[\t,;|]*\r?\n')
_DELIMITERS = "\t,;|"
_FEWEST_ROWS = 50


def detect_table(context: ReadContext, head: bytes) -> Layout:
    if hint := _EXCEL_HINT.match(head):
        head = b"\n" + head[hint.end() :]
    delimiter = context.options.delimiter or (hint[1].decode() if hint else _choose_delimiter(context, head))
    quotes, quoting = detect_quoting(context, head, delimiter)
    cells = split_cells(head, delimiter, bool(quotes), quoting)
    valid = np.flatnonzero(cells.errors == 0)
    top = valid[: sampled_rows(SAMPLE_ROWS, int(cells.widths.max(initial=0)))]
    heading = Heading.of(context, [cells.strings(row) for row in top.tolist()])
    width, joins = _width(context, heading, cells.widths[valid[heading.n_rows : SAMPLE_ROWS]].tolist(), delimiter)
    layout = table_layout(
        context,
        "tsv" if delimiter == "\t" else "csv",
        heading.names,
        width,
        _sample(context, cells, valid[heading.n_rows :], heading, width if joins else None),
        delimiter=delimiter,
        quotes=quotes,
        quoting=quoting,
        padded=width > 1 and _is_padded(cells),
        first_line=2 if hint else 1,
    )
    layout = replace(layout, join_extra=joins and width - 1 in layout.text)
    if not heading.names:
        return layout
    header = valid[heading.n_rows - 1]
    start, stop = cells.locations[header], cells.stops[cells.rows[header + 1] - 1]
    title_lines = sum(1 for line in head[:start].split(b"\n") if line.strip(b' \t\r"' + delimiter.encode()))
    return heading.above(layout, title_lines, head.count(b"\n", 0, stop) + 2)


def _width(context: ReadContext, heading: Heading, widths: list[int], delimiter: str) -> tuple[int, bool]:
    """The number of columns, and whether cells beyond them are part of the last."""
    schema, asked = context.schema, context.options.join_extra
    joins = schema.join_extra and delimiter == schema.delimiter if asked is None else bool(asked)
    width = most_common(widths) or (2 if context.holds_labels else 1)
    if joins:
        width = min([*(own for own in widths if own > 1), schema.width if schema.join_extra else width])
    if (width := len(heading.names) or width) < 2 and context.holds_labels and not context.partition:
        raise DataError(
            f"{context.name}: no labels found: it is not JSON Lines, svmlight, fastText or Vowpal Wabbit, and has "
            "one column, where a table needs a label and a text. Pass --delimiter or --format if that is wrong."
            f"{context.offer.advice}"
        )
    return width, joins


def _sample(
    context: ReadContext, cells: Cells, body: NDArray[np.intp], heading: Heading, joined_at: int | None
) -> Callable[[int, int], list[str]]:
    """Rows of the usual width, from the windows or else from the `body` of the head."""
    cells = cells.with_extra_joined(joined_at) if joined_at else cells
    body = body[: max(np.count_nonzero(cells.locations[body] < SAMPLE_BYTES), _FEWEST_ROWS)]
    width = most_common(cells.widths[body[:SAMPLE_ROWS]].tolist())

    def split(data: bytes) -> Cells:
        own = split_cells(data, cells.delimiter, cells.quotes, cells.quoting)
        return own.with_extra_joined(joined_at) if joined_at else own

    def after_bad_rows(window: bytes) -> bytes:
        """A window may start inside a quoted cell, or end in one."""
        own = split_cells(window, cells.delimiter, cells.quotes, cells.quoting, final=False)
        bad = np.flatnonzero((own.errors != 0) | (own.widths < width) | ((own.widths > width) & (not joined_at)))
        return window[np.append(own.locations, own.consumed)[bad.max(initial=-1) + 1] : own.consumed]

    if context.windows and (spread_out := split(b"".join(map(after_bad_rows, context.windows)))).errors.size > 100:
        cells, body = spread_out, np.arange(spread_out.errors.size)
    rows = body[(cells.widths[body] == width) & ~cells.equal_to(heading.names)[body]]
    picked = functools.cache(lambda count: np.array(spread(rows, count), np.intp))
    usual = sampled_rows(SAMPLE_ROWS, width)  # a column that is nearly empty still asks for more
    return lambda column, count: cells.column_strings(column, picked(usual if count == SAMPLE_ROWS else count))


def _candidates(context: ReadContext) -> dict[str, None]:
    usual = "\t" if context.extension == "tsv" else ","
    return dict.fromkeys([context.schema.delimiter or usual, usual, *_DELIMITERS])


def finds_header(context: ReadContext, lines: list[str]) -> bool:
    """Whether one of the first lines holds two known column names. Like `finds_table`, it needs no kernel."""
    short = [line for line in lines[:TITLE_ROWS] if len(line) < 1000]
    rows = (_cells(line, delimiter) for line in short for delimiter in _candidates(context))
    return any(count_known_names(context, row) > 1 for row in rows)


def finds_table(context: ReadContext, lines: list[str]) -> bool:
    """Whether lines that may be plain text are clearly a table."""
    return any(_is_table(context, lines, delimiter) for delimiter in _candidates(context))


def splits_evenly(lines: list[str]) -> bool:
    """Whether some delimiter gives every line the same number of cells, and more than one."""
    return any(len(counts := {line.count(own) for line in lines}) == 1 and 0 not in counts for own in _DELIMITERS)


def _choose_delimiter(context: ReadContext, head: bytes) -> str:
    if context.options.format == "tsv":
        return "\t"
    if _R_HEADER.match(head):
        return " "
    head = head[: head.find(b"\n", 1 << 18) + 1 or len(head)]
    usual = "\t" if context.extension == "tsv" else ","
    scores = {d: _score(context, head, d) for d in _candidates(context) if d.encode() in head}
    return max((d for d in scores if any(scores[d][:2])), key=scores.__getitem__, default=usual)


def _score(context: ReadContext, head: bytes, delimiter: str) -> tuple[float, ...]:
    """How well a delimiter fits the whole sample and its header, as a sort key: the best evidence first."""
    quotes, quoting = detect_quoting(context, head, delimiter)
    cells = split_cells(head, delimiter, bool(quotes), quoting)
    top = [cells.strings(row) for row in range(min(TITLE_ROWS, cells.errors.size))]
    known_names = max((count_known_names(context, row) for row in top), default=0)
    widths = cells.widths[:SAMPLE_ROWS].tolist()
    width = most_common(widths)
    agreement = widths.count(width) / len(widths) if width > 1 else 0
    # Prose has commas and semicolons, mostly before a space, but no tabs.
    has_tabs = delimiter == "\t" and 2 * sum(w > 1 for w in widths) >= len(widths) > 0
    has_labels = any(ColumnSample([row[c] for row in top if len(row) == width]).repeats for c in (0, -1))
    has_quoted_cell = f"{delimiter}{quoting.char}".encode() in head and not cells.errors.any()
    spaced = f"{delimiter} ".encode() in head
    header_names = known_names if known_names > 1 else 0
    # The wrong delimiter leaves the right one inside the cells, as in `Lima;8` and `44;hi`.
    inside = re.compile(f"[{_DELIMITERS.replace(delimiter, '')}](?! )")
    whole = float(np.mean([not inside.search(cell) or is_number(cell) for row in top for cell in row] or [False]))
    fit = round(agreement, 1) + has_tabs, round(whole, 1), agreement
    return header_names, *fit, has_labels, has_quoted_cell, not spaced, -width


def _is_table(context: ReadContext, lines: list[str], delimiter: str) -> bool:
    """Whether the lines have a header, a column of labels, or the training file's number of columns."""
    schema = context.schema
    rows = [_cells(line, delimiter) for line in lines]
    wide = [row for row in rows if len(row) > 1]
    # "Text, call or write" is a document: prose puts a space after its commas, and tables seldom do.
    spaced = [line.partition(delimiter)[2][:1] == line.rpartition(delimiter)[2][:1] == " " for line in lines]
    is_prose = delimiter != "\t" and 2 * sum(spaced) > len(wide)
    if _names_the_text(context, rows, is_prose):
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


def _names_the_text(context: ReadContext, rows: list[list[str]], is_prose: bool) -> bool:
    """Whether one of the first rows is a header with a text column."""
    for i, row in enumerate(rows[:TITLE_ROWS]):
        known, below = count_known_names(context, row), rows[i + 1 :]
        if len(row) < 2 or not known or not text_names(context).intersection(map(fold, row)):
            continue
        if i == 0 and not is_prose and (known > 1 or 2 * sum(len(other) > 1 for other in below) >= len(below) > 0):
            return True
        if known > 1 and 2 * sum(len(other) == len(row) for other in below) > len(below):
            return True
    return False


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(delimiter)]


def _is_padded(cells: Cells) -> bool:
    """Whether a space follows every delimiter."""
    later = np.ones(cells.starts.size, bool)
    later[cells.rows[:-1]] = False
    starts, data = cells.starts[later], cells.array
    return bool(starts.size and ((data[starts] == 32) | (data[starts - 1] == 32)).all())
