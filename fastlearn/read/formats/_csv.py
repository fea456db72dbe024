"""CSV and TSV rows, once the layout is known."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch
from fastlearn._system import printable
from fastlearn.read._layout import Layout
from fastlearn.read.detect._dialect import choose_quotes
from fastlearn.read.formats._parsed import Parsed, make_labels, spell
from fastlearn.read.stream._blocks import MAX_ROW_BYTES, Block
from fastlearn.read.stream._cells import NEVER_CLOSES, TEXT_AFTER_QUOTE, Cells, split
from fastlearn.read.stream._scan import QUOTE, distinct_spans

_IF_PLAIN = 'If " is plain text in this file, pass --no-quotes.'


def parse_blocks(blocks: Iterator[Block], layout: Layout, labelled: bool) -> Iterator[Parsed]:
    """A quoted cell may run on into the next block, so unlike other formats these blocks are parsed in turn."""
    delimiter, rest = layout.delimiter or ",", None
    # Each row gets a prediction, an empty one too. A blank line is a row only where a table has one column.
    empty_rows = {} if labelled else {"empty_width": min(layout.width, 2)}
    cut = functools.partial(split, delimiter=delimiter, padded=layout.padded, **empty_rows)
    for block in blocks:
        block = rest.followed_by(block) if rest else block
        final = len(block.data) > MAX_ROW_BYTES
        cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        if layout.quotes is None and (block.array[cells.starts] == QUOTE).any():
            layout = replace(layout, quotes=choose_quotes(block.data, delimiter))
            cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        rest = block.tail(cells.consumed) if cells.consumed < len(block.data) else None
        block = block._replace(damage=tuple(at for at in block.damage if at < cells.consumed))
        yield _parse(block, cells, layout, labelled)
    if rest:
        yield _parse(rest, cut(rest.data, quotes=True), layout, labelled)


def _parse(block: Block, cells: Cells, layout: Layout, labelled: bool) -> Parsed:
    columns, joints = [], b""
    for column in layout.text:
        spill = layout.spill if layout.spill[:1] == (column + 1,) else ()
        columns += [column, *spill]
        joints += b"\n" + (layout.delimiter or ",").encode() * len(spill)
    labels = None
    if labelled and layout.label is not None:
        values, codes = distinct_spans(block.data, *cells.column(layout.label))
        separator = layout.label_separator if layout.multi_label else None
        labels = make_labels([cells.unquote(value) for value in values], codes, None, separator)
    parsed = Parsed(Batch(cells.texts(tuple(columns), joints), labels), cells.places, block)
    _flag_quotes(parsed, cells)
    if layout.names:
        parsed.flag(_repeats_header(cells, layout), "a repeat of the header", None)
    _flag_widths(parsed, cells, layout, labelled)
    if labels is not None and layout.label is not None and not layout.multi_label:
        parsed.flag(np.diff(labels.starts) == 0, "no label", f"the label, {layout.column(layout.label)}, is empty.")
    return parsed


def _flag_quotes(parsed: Parsed, cells: Cells) -> None:
    flawed = np.flatnonzero(cells.flaws)
    parsed.places[flawed] = cells.starts[cells.rows[flawed + 1] - 1]
    parsed.flag(cells.flaws == NEVER_CLOSES, "an unclosed quote", f"a quote opens here and never closes. {_IF_PLAIN}")
    parsed.flag(
        cells.flaws == TEXT_AFTER_QUOTE,
        "an unclosed quote",
        "a quote opens here and never closes at the end of a cell: text follows the next quote. Inside quotes, "
        f'write " as "". {_IF_PLAIN}',
    )


def _flag_widths(parsed: Parsed, cells: Cells, layout: Layout, labelled: bool) -> None:
    """Cells may be missing, or extra and empty, only after the last column that is named or used."""
    widths = cells.widths
    named = [column for column, name in enumerate(layout.names) if name] or range(layout.width - len(layout.spill))
    bad = widths <= max(*named, *layout.text, layout.label or 0)
    if (widths > layout.width).any():
        filled = np.append(0, np.cumsum(cells.stops - cells.starts > 2 * (cells.quotes & _opens_quote(cells))))
        bad |= filled[cells.rows[1:]] > filled[np.minimum(cells.rows[:-1] + layout.width, cells.rows[1:])]

    if not labelled:  # an empty row may have any width
        bad[bad] = [any(map(str.strip, cells.strings(row))) for row in np.flatnonzero(bad)]

    def explain(row: int) -> str:
        culprit = "a line break" if widths[row] < layout.width else f"the delimiter {layout.delimiter!r}"
        return (
            f"this row, which starts '{printable(cells.strings(row)[0], 20)}', has {widths[row]} column(s), not "
            f"{layout.width}. A cell that holds {culprit} must be in quotes{'' if cells.quotes else ' (--quotes)'}. "
            "For another layout, pass --delimiter or --format."
        )

    parsed.flag(bad, "the wrong number of columns", explain)


def _opens_quote(cells: Cells) -> NDArray[np.bool_]:
    return np.frombuffer(cells.data, np.uint8)[cells.starts] == QUOTE


def _repeats_header(cells: Cells, layout: Layout) -> NDArray[np.bool_]:
    """The rows that are the header again, as in files joined by `cat`."""
    repeats = np.zeros(cells.flaws.size, bool)
    if layout.width < 2:  # a document may well be the word "text"
        return repeats
    column = layout.text[0] or max(layout.label or 1, 1)  # not the first cell, which may follow a byte-order mark
    starts, stops = cells.column(column)
    name, data = layout.names[column].encode(), np.frombuffer(cells.data, np.uint8)
    quoted = cells.quotes & (data[starts] == QUOTE)
    starts, rows = starts + quoted, np.flatnonzero(stops - starts - 2 * quoted == len(name))
    for k, byte in enumerate(name):
        rows = rows[data[starts[rows] + k] == byte]
    for row in rows.tolist():
        repeats[row] = tuple(spell(cell).strip('"') for cell in cells.strings(row)) == layout.names
    return repeats
