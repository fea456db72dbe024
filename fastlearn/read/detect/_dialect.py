"""The layout of a CSV or TSV file, from its head: delimiter, quoting, title, header and columns."""

import re
from dataclasses import replace

import numpy as np

from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, Request
from fastlearn.read.detect._columns import Sample, Table, count_known_names
from fastlearn.read.detect._header import TITLE_ROWS, commonest, find_header
from fastlearn.read.formats._parsed import spell
from fastlearn.read.stream._cells import Cells, split
from fastlearn.read.stream._scan import QUOTE

_SAMPLE_ROWS = 1000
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
    header = find_header(request, rows)
    names = tuple(map(spell, rows[header])) if header is not None else ()
    body = rows if header is None else rows[header + 1 :]
    width = len(names) or commonest([len(row) for row in body]) or 1 + request.labelled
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


def _choose_delimiter(request: Request, head: bytes) -> str:
    if request.options.format == "tsv":
        return "\t"
    head = head[: head.find(b"\n", 1 << 18) + 1 or len(head)]
    usual = "\t" if request.extension == "tsv" else ","
    candidates = dict.fromkeys([request.like.delimiter or usual, usual, *"\t,;|"])
    merits = {delimiter: _merit(request, head, delimiter) for delimiter in candidates if delimiter.encode() in head}
    return max((d for d in merits if any(merits[d][:2])), key=merits.__getitem__, default=usual)


def _merit(request: Request, head: bytes, delimiter: str) -> tuple[float, ...]:
    """How well a delimiter fits, with the weightiest evidence first."""
    cells = split(head, delimiter, bool(_quotes_for(request, head, delimiter)))
    top = [cells.strings(row) for row in range(min(TITLE_ROWS, cells.flaws.size))]
    known_names = max((count_known_names(request, row) for row in top), default=0)
    widths = cells.widths[:_SAMPLE_ROWS].tolist()
    width = commonest(widths)
    agreement = round(widths.count(width) / len(widths), 1) if width > 1 else 0
    # Prose has commas and semicolons, mostly before a space, but no tabs.
    has_tabs = delimiter == "\t" and 2 * sum(w > 1 for w in widths) >= len(widths) > 0
    has_labels = any(Sample([row[c] for row in top if len(row) == width]).repeats for c in (0, -1))
    has_quoted_cell = f'{delimiter}"'.encode() in head and not cells.flaws.any()
    spaced = f"{delimiter} ".encode() in head
    return known_names * (known_names > 1), agreement + has_tabs, has_labels, has_quoted_cell, not spaced, -width


def _quotes_for(request: Request, head: bytes, delimiter: str) -> bool | None:
    if request.options.quotes is not None:
        return bool(request.options.quotes)
    like = request.like
    trained = like.quotes if delimiter == like.delimiter else None
    if trained and not split(head, delimiter, True).flaws.any():
        return True
    return choose_quotes(head, delimiter) if delimiter == "\t" or trained is False else True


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
    return int(np.count_nonzero((widths != commonest(widths[:_SAMPLE_ROWS].tolist())) | (cells.flaws != 0)))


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
