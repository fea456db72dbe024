"""How a CSV or TSV file quotes: whether it does, with which character, and whether a backslash escapes."""

import re

import numpy as np
from numpy.typing import NDArray

from fastlearn._read._layout import ReadContext
from fastlearn._read.detect._header import most_common
from fastlearn._read.detect._sample import SAMPLE_ROWS
from fastlearn._read.stream import QUOTE, Cells, split_cells
from fastlearn._reading import Quoting


def detect_quoting(context: ReadContext, head: bytes, delimiter: str) -> tuple[bool | None, Quoting]:
    """Whether quotes are syntax, and their style. Another than the standard one must make more rows fit."""
    options = context.options
    usual = Quoting(options.quote_char or '"')
    quotes = options.quotes is not False if options.quote_char else _quotes_for(context, head, delimiter)
    if options.escapes is not False and (options.escapes or _has_null_marker(head, delimiter)):
        styles = [usual._replace(escapes=where) for where in (("quoted", "all") if quotes else ("all",))]
    else:
        styles = [usual]
    best = (quotes, styles[0])
    if not (others := _alternatives(context, head, delimiter, bool(quotes), usual)):
        return best
    cells = split_cells(head, delimiter, bool(quotes), styles[0])
    for other in others:
        tried = split_cells(head, delimiter, *other)
        if _fits_better(tried, cells, context):
            best, cells = other, tried
    return best


def _has_null_marker(head: bytes, delimiter: str) -> bool:
    """Whether a cell is `\\N`, which only a database that escapes with backslashes writes."""
    edge = re.escape(delimiter).encode()
    return b"\\" in head and bool(re.search(rb"\\N(?<![^\n%b]\\N)[\r\n%b]" % (edge, edge), head))


def _alternatives(
    context: ReadContext, head: bytes, delimiter: str, quotes: bool, usual: Quoting
) -> list[tuple[bool, Quoting]]:
    options, characters = context.options, [usual.char]
    if options.quote_char is None and (head.startswith(b"'") or f"{delimiter}'".encode() in head or b"\n'" in head):
        characters.append("'")
    escapes = [] if options.escapes else [""]
    if options.escapes is not False and b"\\" in head:
        escapes += ["quoted", "all"]
    styles = [(True, Quoting(char, where)) for char in characters for where in escapes if options.quotes is not False]
    styles = [style for style in styles if style[1] != usual]
    return [(False, Quoting(usual.char, "all")), *styles] if "all" in escapes and not quotes else styles


def _fits_better(tried: Cells, cells: Cells, context: ReadContext) -> bool:
    widths = tried.widths
    if most_common(widths[:SAMPLE_ROWS].tolist()) < min(2, most_common(cells.widths[:SAMPLE_ROWS].tolist())):
        return False
    bad, bad_before = _count_bad_rows(tried), _count_bad_rows(cells)
    if bad < bad_before:
        return 2 * bad < bad_before or bool(np.count_nonzero(tried.errors) < np.count_nonzero(cells.errors))
    if bad > bad_before or tried.errors.any() or not tried.quotes:
        return False
    if tried.quoting.char == cells.quoting.char:
        return not cells.quotes and b'\\"' in tried.data and _quotes_only_in_quoted_cells(tried)
    # Single quotes are also syntax if they hold a delimiter in every row, or enclose the labels as well as the text.
    learned_with_quotes = any(label.startswith("'") for label in context.schema.some_labels)
    everywhere = np.count_nonzero(tried.opens_quote) >= 2 * widths.size and not learned_with_quotes
    return everywhere or cells.starts.size - tried.starts.size >= widths.size


def _quotes_for(context: ReadContext, head: bytes, delimiter: str) -> bool | None:
    """Whether quotes are syntax. They are by default, except with tabs or if the model was trained without them."""
    if context.options.quotes is not None:
        return bool(context.options.quotes)
    schema = context.schema
    trained = schema.quotes if delimiter == schema.delimiter else None
    if trained and not split_cells(head, delimiter, True).errors.any():
        return True
    return choose_quotes(head, delimiter) if delimiter == "\t" or trained is False else True


def choose_quotes(data: bytes, delimiter: str) -> bool | None:
    """Whether quotes are syntax, in a dialect in which they are usually text. None if the data does not say.

    A writer that quotes leaves no quote in a bare cell, and quotes a cell only for a reason, or else in every row.
    """
    plain = split_cells(data, delimiter, False, padded=True)
    if not plain.opens_quote.any():
        return None
    quoted = split_cells(data, delimiter, True, padded=True)
    opens = quoted.opens_quote
    if not opens.size:
        return None
    n_bad = _count_bad_rows(quoted)
    in_every_row = np.logical_or.reduceat(opens, quoted.rows[:-1]).mean() > 0.9 and n_bad <= quoted.errors.size // 10
    if n_bad < _count_bad_rows(plain) or (in_every_row and quoted.errors.size > 1):
        return True
    if quoted.errors.any() or not _quotes_only_in_quoted_cells(quoted):
        return False
    if np.bincount(_cells_of_quotes(quoted)).max() > 2:  # a doubled quote
        return True
    return None if quoted.errors.size == plain.errors.size else False


def _cells_of_quotes(cells: Cells) -> NDArray[np.intp]:
    return np.searchsorted(cells.starts, np.flatnonzero(cells.array == QUOTE), side="right") - 1


def _quotes_only_in_quoted_cells(cells: Cells) -> bool:
    return bool(cells.starts.size and cells.opens_quote[_cells_of_quotes(cells)].all())


def _count_bad_rows(cells: Cells) -> int:
    widths = cells.widths
    return int(np.count_nonzero((widths != most_common(widths[:SAMPLE_ROWS].tolist())) | (cells.errors != 0)))
