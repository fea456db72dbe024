"""CSV and TSV rows, once the layout is known."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch
from fastlearn._system import printable
from fastlearn.read._layout import Layout
from fastlearn.read.detect import as_name, choose_quotes
from fastlearn.read.formats._base import ParsedBatch, make_labels
from fastlearn.read.stream import MAX_ROW_BYTES, NEVER_CLOSES, QUOTE, TEXT_AFTER_QUOTE, Cells, LineBlock, split_cells

_IF_PLAIN = 'If " is plain text in this file, pass --no-quotes.'


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool) -> Iterator[ParsedBatch]:
    """A quoted cell may run on into the next block, so unlike other formats these blocks are parsed in turn."""
    delimiter, rest = layout.delimiter or ",", None
    # Each row gets a prediction, an empty one too. A blank line is a row only where a table has one column.
    empty_width = 0 if labelled else min(layout.width, 2)
    cut = functools.partial(split_cells, delimiter=delimiter, padded=layout.padded, empty_width=empty_width)
    for block in blocks:
        block = rest.followed_by(block) if rest else block
        final = len(block.data) > MAX_ROW_BYTES
        cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        if layout.quotes is None and cells.opens_quote.any():
            layout = replace(layout, quotes=choose_quotes(block.data, delimiter))
            cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        rest = block.tail(cells.consumed) if cells.consumed < len(block.data) else None
        block = block._replace(invalid_at=tuple(at for at in block.invalid_at if at < cells.consumed))
        yield _parse(block, cells, layout, labelled)
    if rest:
        yield _parse(rest, cut(rest.data, quotes=True), layout, labelled)


def _parse(block: LineBlock, cells: Cells, layout: Layout, labelled: bool) -> ParsedBatch:
    columns, separators = [], b""
    for column in layout.text:
        overflow = layout.overflow if layout.overflow[:1] == (column + 1,) else ()
        columns += [column, *overflow]
        separators += b"\n" + (layout.delimiter or ",").encode() * len(overflow)
    labels = None
    if labelled and layout.label is not None:
        labels = make_labels(*cells.distinct(layout.label), None, layout.split_labels_at)
    parsed = ParsedBatch(Batch(cells.texts(tuple(columns), separators), labels), cells.locations, block)
    _flag_quotes(parsed, cells)
    if layout.names:
        parsed.flag(_repeats_header(cells, layout), "a repeat of the header", None)
    _flag_widths(parsed, cells, layout, labelled)
    if labels is not None and layout.label is not None and not layout.multi_label:
        parsed.flag(np.diff(labels.starts) == 0, "no label", f"the label, {layout.column(layout.label)}, is empty.")
    return parsed


def _flag_quotes(parsed: ParsedBatch, cells: Cells) -> None:
    broken = np.flatnonzero(cells.errors)
    parsed.locations[broken] = cells.starts[cells.rows[broken + 1] - 1]
    parsed.flag(cells.errors == NEVER_CLOSES, "an unclosed quote", f"a quote opens here and never closes. {_IF_PLAIN}")
    problem = "a quote opens here and never closes at the end of a cell: text follows the next quote."
    advice = f'Inside quotes, write " as "". {_IF_PLAIN}'
    parsed.flag(cells.errors == TEXT_AFTER_QUOTE, "an unclosed quote", f"{problem} {advice}")


def _flag_widths(parsed: ParsedBatch, cells: Cells, layout: Layout, labelled: bool) -> None:
    """Cells may be missing, or extra and empty, only after the last column that is named or used."""
    widths = cells.widths
    named = [column for column, name in enumerate(layout.names) if name] or range(layout.width - len(layout.overflow))
    bad = widths <= max(*named, *layout.text, layout.label or 0)
    if (widths > layout.width).any():
        filled = np.append(0, np.cumsum(cells.stops - cells.starts > 2 * (cells.quotes & cells.opens_quote)))
        bad |= filled[cells.rows[1:]] > filled[np.minimum(cells.rows[:-1] + layout.width, cells.rows[1:])]

    if not labelled:  # an empty row may have any width
        bad[bad] = [any(map(str.strip, cells.strings(row))) for row in np.flatnonzero(bad).tolist()]

    def explain(row: int) -> str:
        culprit = "a line break" if widths[row] < layout.width else f"the delimiter {layout.delimiter!r}"
        return (
            f"this row, which starts '{printable(cells.strings(row)[0], 20)}', has {widths[row]} column(s), not "
            f"{layout.width}. A cell that holds {culprit} must be in quotes{'' if cells.quotes else ' (--quotes)'}. "
            "For another layout, pass --delimiter or --format."
        )

    parsed.flag(bad, "the wrong number of columns", explain)


def _repeats_header(cells: Cells, layout: Layout) -> NDArray[np.bool_]:
    """The rows that are the header again, as in files joined by `cat`."""
    repeats = np.zeros(cells.errors.size, bool)
    if layout.width < 2:  # a document may well be the word "text"
        return repeats
    column = layout.text[0] or max(layout.label or 1, 1)  # not the first cell, which may follow a byte-order mark
    starts, stops = cells.column(column)
    name, data = layout.names[column].encode(), cells.array
    quoted = cells.quotes & (data[starts] == QUOTE)
    starts, rows = starts + quoted, np.flatnonzero(stops - starts - 2 * quoted == len(name))
    for k, byte in enumerate(name):
        rows = rows[data[starts[rows] + k] == byte]
    for row in rows.tolist():
        repeats[row] = tuple(as_name(cell).strip('"') for cell in cells.strings(row)) == layout.names
    return repeats
