"""CSV and TSV rows, once the layout is known."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlearn._data import Batch
from fastlearn._read._layout import Layout
from fastlearn._read.detect import choose_quotes
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._columns import add_columns, no_inputs
from fastlearn._read.formats._labels import LabelCells, add_labels
from fastlearn._read.stream import (
    MAX_ROW_BYTES,
    NEVER_CLOSES,
    NULL_MARKER,
    TEXT_AFTER_QUOTE,
    Cells,
    LineBlock,
    split_cells,
)
from fastlearn._read.values import Grid
from fastlearn._system import map_ahead, printable


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool, threads: int) -> Iterator[ParsedBatch]:
    """Only a whole table has so many cells to read that threads pay."""
    splits = _split_blocks(blocks, layout, labelled)
    return map_ahead(
        lambda split: _parse(*split, labelled), splits, min(threads, 2) if layout.features else 1, helping=True
    )


def _split_blocks(
    blocks: Iterator[LineBlock], layout: Layout, labelled: bool
) -> Iterator[tuple[LineBlock, Cells, Layout]]:
    """A quoted cell may run on into the next block, so unlike other formats these blocks are split in turn."""
    delimiter, rest = layout.delimiter or ",", None
    # Each row gets a prediction, an empty one too. A blank line is a row only where a table has one column.
    empty_width = 0 if labelled else min(layout.width, 2)
    cut = functools.partial(
        split_cells, delimiter=delimiter, quoting=layout.quoting, padded=layout.padded, empty_width=empty_width
    )
    for block in blocks:
        block = rest.followed_by(block) if rest else block
        final = len(block.data) > MAX_ROW_BYTES
        cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        if layout.quotes is None and not layout.quoting.escapes and b'"' in block.data and cells.opens_quote.any():
            layout = replace(layout, quotes=choose_quotes(block.data, delimiter))
            cells = cut(block.data, quotes=bool(layout.quotes), final=final)
        rest = block.tail(cells.consumed) if cells.consumed < len(block.data) else None
        block = block._replace(invalid_at=tuple(at for at in block.invalid_at if at < cells.consumed))
        yield block, cells, layout
    if rest:
        yield rest, cut(rest.data, quotes=bool(layout.quotes)), layout


def _parse(block: LineBlock, cells: Cells, layout: Layout, labelled: bool) -> ParsedBatch:
    if layout.join_extra:
        cells = cells.with_extra_joined(layout.width)
    columns, separators = [], b""
    for column in layout.text:
        overflow = layout.overflow if layout.overflow[:1] == (column + 1,) else ()
        columns += [column, *overflow]
        separators += b"\n" + (layout.delimiter or ",").encode() * len(overflow)
    if cells.errors.any():  # where such a row starts and ends depends on what follows it
        block = block._replace(position=None)
    texts = no_inputs(cells.errors.size) if layout.features else cells.texts(tuple(columns), separators)
    settled = replace(layout, quotes=cells.quotes)
    parsed = ParsedBatch(Batch(texts), cells.locations, block, layout=settled, end=cells.consumed, cells=cells)
    if layout.quoting.escapes and not layout.features:
        starts, stops = cells.column(layout.text[0])
        nulls = (stops - starts == 2) & (cells.array[starts] == ord("\\")) & (cells.array[stops - 1] == ord("N"))
        parsed.missing_texts = int(np.count_nonzero(nulls))
    _flag_quotes(parsed, cells)
    parsed.flag(cells.equal_to(layout.names), "a repeat of the header", None)
    _flag_widths(parsed, cells, layout, labelled)
    is_bare = not (layout.quoting.escapes or (cells.quotes and cells.quoting.char.encode() in cells.data))
    grid = Grid(cells.array, cells.starts, cells.stops, cells.rows) if is_bare else None
    add_columns(parsed, layout, lambda feature: cells.texts((feature.position,), b"\n"), grid)
    if labelled:
        add_labels(parsed, layout, [_label_cells(cells, column) for column in layout.label_columns])
    return parsed


def _label_cells(cells: Cells, column: int) -> LabelCells:
    values, codes = cells.distinct(column)
    return LabelCells([None if value == NULL_MARKER else value for value in values], codes)


def _flag_quotes(parsed: ParsedBatch, cells: Cells) -> None:
    broken, quote = np.flatnonzero(cells.errors), cells.quoting.char
    parsed.locations[broken] = cells.starts[cells.rows[broken + 1] - 1]
    if_plain = f"If {quote} is plain text in this file, pass --no-quotes."
    parsed.flag(cells.errors == NEVER_CLOSES, "an unclosed quote", f"a quote opens here and never closes. {if_plain}")

    def explain(row: int) -> str:
        problem = "a quote opens here and never closes at the end of a cell: text follows the next quote."
        if f"\\{quote}" in cells.strings(row)[-1] and not cells.quoting.escapes:
            return f"{problem} If this file writes a quote as \\{quote}, pass --escapes."
        return f"{problem} Inside quotes, write {quote} as {2 * quote}. {if_plain}"

    parsed.flag(cells.errors == TEXT_AFTER_QUOTE, "an unclosed quote", explain)


def _flag_widths(parsed: ParsedBatch, cells: Cells, layout: Layout, labelled: bool) -> None:
    """Cells may be missing, or extra and empty, only after the last column that is named or used."""
    widths = cells.widths
    named = [column for column, name in enumerate(layout.names) if name] or range(layout.width - len(layout.overflow))
    bad = widths <= max(*named, *layout.inputs, *layout.label_columns)
    if (widths > layout.width).any():
        filled = np.append(0, np.cumsum(cells.stops - cells.starts > 2 * (cells.quotes & cells.opens_quote)))
        bad |= filled[cells.rows[1:]] > filled[np.minimum(cells.rows[:-1] + layout.width, cells.rows[1:])]

    if not labelled:  # an empty row may have any width
        bad[bad] = [any(map(str.strip, cells.strings(row))) for row in np.flatnonzero(bad).tolist()]

    def explain(row: int) -> str:
        strings, extra = cells.strings(row), widths[row] > layout.width
        culprit = f"the delimiter {layout.delimiter!r}" if extra else "a line break"
        # With no header, the width is that of most rows, and it may be those that have the delimiter in their text.
        fits = widths[row] > 1 if not layout.names else extra and layout.width - 1 in layout.text
        may_run_on = fits and max(layout.text, default=0) > (layout.label or 0)
        advice = "For another layout, pass --delimiter or --format."
        if extra and any(cell.startswith("'") for cell in strings) and any(cell.endswith("'") for cell in strings):
            advice = "If ' quotes the cells of this file, pass --quote-char \"'\"."
        elif may_run_on and not layout.join_extra:
            advice = "If the text is the last column and runs to the end of the line, pass --join-extra."
        has_quotes = not cells.quotes and any(cell.startswith('"') for cell in strings)
        flag = " (--quotes)" if has_quotes else ""
        return (
            f"this row, which starts '{printable(strings[0], 20)}', has {widths[row]} column(s), not "
            f"{layout.width}. A cell that holds {culprit} must be in quotes{flag}. {advice}"
        )

    parsed.flag(bad, "the wrong number of columns", explain)
