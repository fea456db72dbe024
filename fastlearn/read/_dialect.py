"""The layout of a CSV or TSV file, from its head: delimiter, quoting, title, header and columns."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from fastlearn.errors import DataError
from fastlearn.read._cells import Cells, split
from fastlearn.read._columns import Sample, Table, expected_names, fold, is_number
from fastlearn.read._layout import Layout, Request
from fastlearn.read._parsed import spell
from fastlearn.read._scan import QUOTE

_SAMPLE_ROWS = 1000
_TITLE_ROWS = 20
_EXCEL_HINT = re.compile(rb'"?sep=([\t,;|])"?[\t,;|]*\r?\n')


def detect_table(request: Request, head: bytes) -> Layout:
    options = request.options
    if hint := _EXCEL_HINT.match(head):
        head = b"\n" + head[hint.end() :]
    delimiter = options.delimiter or (hint[1].decode() if hint else _choose_delimiter(request, head))
    quotes = _quotes_for(request, head, delimiter)
    cells = split(head, delimiter, bool(quotes))
    sound = np.flatnonzero(cells.flaws == 0)[:_SAMPLE_ROWS].tolist()
    rows = [cells.strings(row) for row in sound]
    header = _find_header(request, rows)
    names = tuple(map(spell, rows[header])) if header is not None else ()
    body = rows if header is None else rows[header + 1 :]
    width = len(names) or _commonest([len(row) for row in body]) or 1 + request.labelled
    if width < 2 and request.labelled:
        raise DataError(
            f"{request.name}: no labels found: it is not JSON Lines, svmlight, fastText or Vowpal Wabbit, and has "
            "one column, where a table needs a label and a text. Pass --delimiter or --format if that is wrong."
        )
    body = [row for row in body if len(row) == width] or body
    columns = [[row[c] if c < len(row) else "" for row in body] for c in range(width)]
    label, text = Table(request, names, columns).choose()
    layout = request.layout(
        "tsv" if delimiter == "\t" else "csv",
        names=names,
        width=width,
        label=label,
        text=text,
        spill=_spill(names, columns, label, text),
        delimiter=delimiter,
        quotes=quotes,
        padded=width > 1 and _is_padded(head, cells),
    )
    if header is None:
        return replace(layout, first_line=2 if hint else 1)
    start, stop = cells.places[sound[header]], cells.stops[cells.rows[sound[header] + 1] - 1]
    title_lines = sum(1 for line in head[:start].split(b"\n") if line.strip(b' \t\r"' + delimiter.encode()))
    return replace(layout, title_lines=title_lines, first_line=head.count(b"\n", 0, stop) + 2)


def _commonest(widths: list[int]) -> int:
    """The width of most rows; of two as common, the one that comes first."""
    return Counter(widths).most_common(1)[0][0] if widths else 0


def _choose_delimiter(request: Request, head: bytes) -> str:
    """The delimiter that reveals known column names, or else that gives most rows one width."""
    if request.options.format == "tsv":
        return "\t"
    expected = expected_names(request)
    head = head[: head.find(b"\n", 1 << 18) + 1 or len(head)]

    def merit(delimiter: str) -> tuple[int, float, bool]:
        cells = split(head, delimiter, bool(_quotes_for(request, head, delimiter)))
        top = [cells.strings(row) for row in range(min(_TITLE_ROWS, cells.flaws.size))]
        known = max((len(expected.intersection(map(fold, row))) for row in top), default=0)
        widths = cells.widths[:_SAMPLE_ROWS].tolist()
        width = _commonest(widths)
        share = widths.count(width) / len(widths) if width > 1 else 0
        # Prose has commas and semicolons, each before a space, but no tabs.
        if delimiter == "\t" and sum(w > 1 for w in widths) * 2 >= len(widths) > 0:
            share += 1
        has_labels = any(Sample([row[c] for row in top if len(row) == width]).repeats for c in (0, -1))
        return known * (known > 1), round(share, 1), has_labels and width > 1

    usual = "\t" if request.extension == "tsv" else ","
    candidates = [d for d in dict.fromkeys([request.like.delimiter, *"\t|;,"]) if d and d.encode() in head]
    merits = {delimiter: merit(delimiter) for delimiter in candidates}
    best = max(candidates, key=lambda d: (*merits[d], (d + " ").encode() not in head, d == usual), default=usual)
    return best if any(merits.get(best, ())) else usual


def _quotes_for(request: Request, head: bytes, delimiter: str) -> bool | None:
    if request.options.quotes is not None:
        return bool(request.options.quotes)
    like = request.like
    if delimiter == like.delimiter and like.quotes is not None:
        return (
            like.quotes
            if like.quotes and not split(head, delimiter, True).flaws.any()
            else choose_quotes(head, delimiter)
        )
    return choose_quotes(head, delimiter) if delimiter == "\t" else True


def choose_quotes(data: bytes, delimiter: str) -> bool | None:
    """Whether quotes are syntax, in a dialect in which they are usually text. None if the data does not say.

    A writer that quotes leaves no quote in a bare cell, and quotes a cell only for a reason, or else in every row.
    """
    array = np.frombuffer(data, np.uint8)
    plain = split(data, delimiter, False, padded=True)
    if not (array[plain.starts] == QUOTE).any():
        return None
    quoted = split(data, delimiter, True, padded=True)
    opens = array[quoted.starts] == QUOTE
    if not opens.size:
        return None
    misfits = _misfits(quoted)
    in_every_row = np.logical_or.reduceat(opens, quoted.rows[:-1]).mean() > 0.9 and misfits <= quoted.flaws.size // 10
    if misfits < _misfits(plain) or (in_every_row and quoted.flaws.size > 1):
        return True
    owners = np.searchsorted(quoted.starts, np.flatnonzero(array == QUOTE), side="right") - 1
    if quoted.flaws.any() or not opens[owners].all():
        return False
    if np.bincount(owners).max() > 2:  # a doubled quote
        return True
    return None if quoted.flaws.size == plain.flaws.size else False


def _misfits(cells: Cells) -> int:
    widths = cells.widths
    return int(np.count_nonzero((widths != _commonest(widths[:_SAMPLE_ROWS].tolist())) | (cells.flaws != 0)))


def _find_header(request: Request, rows: list[list[str]]) -> int | None:
    """Which row is the header. Any above it are a title."""
    if request.options.header is False or not rows:
        return None
    expected = expected_names(request)
    width = _commonest([len(row) for row in rows])
    scores = [len(expected.intersection(map(fold, row))) * (len(row) > 1 or width == 1) for row in rows[:_TITLE_ROWS]]
    best = scores.index(max(scores))
    if scores[best] > 1 and (best == 0 or not _recurs(rows, 0)):
        return best
    # With few known names or none, the header is the first row that fills the table's width.
    full = min(2, width)
    first = next(
        (i for i, row in enumerate(rows[:_TITLE_ROWS]) if len(row) >= width and sum(map(bool, row)) >= full), 0
    )
    if rows[0][:1] == [""] and len(rows[0]) == width:  # pandas leaves its index unnamed
        first = 0
    if request.options.header or _looks_like_header(request, rows, first, scores[first] > 0):
        return first
    # The body's rows may be ragged, or a title as wide as the table.
    if (
        scores[best]
        and not any(_recurs(rows, i) for i in range(best))
        and _looks_like_header(request, rows, best, True)
    ):
        return best
    return None


def _recurs(rows: list[list[str]], i: int) -> bool:
    """Whether one of a row's cells comes again below it, as a label does and a column's name does not."""
    cells = [(c, cell.strip()) for c, cell in enumerate(rows[i]) if cell.strip()]
    below = [row for row in rows[i + 1 :] if row != rows[i] and len(row) == len(rows[i])]
    return any(row[c].strip() == cell for row in below for c, cell in cells)


def _looks_like_header(request: Request, rows: list[list[str]], i: int, has_known_name: bool) -> bool:
    row = [cell.strip() for cell in rows[i]]
    below = [other for other in rows[i + 1 :] if len(other) == len(row)]
    samples = [Sample([other[c] for other in below]) for c in range(len(row))]
    if [cell for cell in row if cell] == [str(c) for c in range(sum(map(bool, row)))] and len(row) > 1:
        return any(cell and sample.filled and not sample.numeric for cell, sample in zip(row, samples, strict=True))
    if any(is_number(cell) or len(cell) > 40 or len(cell.split()) > 4 for cell in row):
        return False
    if _recurs(rows, i) or request.like.some_labels.intersection(row):
        return False
    if has_known_name or any(cell and sample.numeric for cell, sample in zip(row, samples, strict=True)):
        return True
    # What is left is a row with a label that no other row has. It is a header if its text is unlike the others too.
    prose = max(range(len(row)), key=lambda c: samples[c].length)
    terse = samples[prose].length >= 2 * len(row[prose].encode()) or (
        " " not in row[prose] and samples[prose].words >= 2
    )
    return terse and any(s.repeats and (s.distinct > 1 or len(below) >= 20) for s in samples)


def _spill(
    names: tuple[str, ...], columns: list[list[str]], label: int | None, text: tuple[int, ...]
) -> tuple[int, ...]:
    """The last columns, if they follow the text, have no names and are mostly empty."""
    after = range(max(text) + 1, len(columns))
    sparse = all(2 * len(Sample(columns[c]).filled) <= len(columns[c]) for c in after)
    return tuple(after) if sparse and label not in after and not any(names[after.start :]) else ()


def _is_padded(head: bytes, cells: Cells) -> bool:
    """Whether a space follows every delimiter."""
    later = np.ones(cells.starts.size, bool)
    later[cells.rows[:-1]] = False
    starts, data = cells.starts[later], np.frombuffer(head, np.uint8)
    return bool(starts.size and ((data[starts] == 32) | (data[starts - 1] == 32)).all())
