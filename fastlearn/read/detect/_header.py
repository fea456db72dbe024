"""Which of a table's first rows is its header, if any. The rows above a header are a title."""

import re
from collections import Counter

from fastlearn._data import MISSING
from fastlearn.read._layout import ReadContext
from fastlearn.read.detect._columns import (
    TEXT_NAMES,
    ColumnSample,
    as_cell,
    certain_names,
    expected_names,
    fold,
    is_number,
)

TITLE_ROWS, SAMPLE_ROWS = 20, 1000


def most_common(widths: list[int]) -> int:
    """The width of most rows; of two as common, the one that comes first."""
    return Counter(widths).most_common(1)[0][0] if widths else 0


def find_header(context: ReadContext, rows: list[list[str]]) -> int | None:
    if context.options.header is False or not rows:
        return None
    rows = [[as_cell(cell) if cell.startswith("[") else cell.strip() for cell in row] for row in rows]
    width, top = most_common([len(row) for row in rows]), rows[:TITLE_ROWS]
    expected = expected_names(context)
    known = [len(expected.intersection(map(fold, row))) if len(row) > 1 or width == 1 else 0 for row in top]
    best = known.index(max(known))
    if known[best] > 1 and (best == 0 or not _recurs(rows, 0)):
        return best
    numbered = [name for name in context.schema.names if name.isdigit()]
    if len(numbered) > 3 and set(numbered) <= set(rows[0]):
        return 0
    # A title seldom fills the table's width. pandas leaves the first cell of its header empty.
    full = (i for i, row in enumerate(top) if len(row) >= width and (width == 1 or any(row[1:])))
    first = next(full, 0)
    if context.options.header or _looks_like_header(context, rows, first):
        return first
    # It is still the header if the rows below it are ragged, or the title above it is as wide as the table.
    named = certain_names(context).intersection(map(fold, rows[best])) and known[best]
    if named and not any(_recurs(rows, i) for i in range(best)) and _looks_like_header(context, rows, best):
        return best
    return None


def _recurs(rows: list[list[str]], i: int) -> bool:
    """Whether one of a row's cells comes again below it, as a label does and a column's name does not."""
    below = [row for row in rows[i + 1 :] if row != rows[i] and len(row) == len(rows[i])]
    return any(cell and cell == other for row in below for cell, other in zip(rows[i], row, strict=True))


def _looks_like_header(context: ReadContext, rows: list[list[str]], i: int) -> bool:
    row = rows[i]
    below = [other for other in rows[i + 1 :] if len(other) == len(row)]
    named = [(cell, ColumnSample([other[c] for other in below])) for c, cell in enumerate(row) if cell]
    if len(named) > 1 and all(cell == str(c) for c, (cell, _) in enumerate(named)):  # pandas numbers its columns
        return any(sample.filled and not sample.numeric for _, sample in named)
    if _heads_a_wide_table(context, named):
        return True
    if not named or any(is_number(cell) or len(cell) > 40 or len(cell.split()) > 4 for cell in row):
        return False
    if _recurs(rows, i) or context.schema.some_labels.intersection(row):
        return False
    if certain_names(context).intersection(map(fold, row)) or any(sample.numeric for _, sample in named):
        return True
    if len(named) > 1 and re.fullmatch(r"([A-Za-z_ ]+)\d+(,\1\d+)+", ",".join(cell for cell, _ in named)):  # v1, v2
        return True
    if len(row) == 1:
        return fold(row[0]) in expected_names(context)
    return bool(below) and _stands_out(named)


def _heads_a_wide_table(context: ReadContext, named: list[tuple[str, ColumnSample]]) -> bool:
    """Whether a row heads numbers or categories, although its names may be numbers or whole questions."""
    if len(named) < 3:
        return False
    if sum(sample.numeric and not is_number(cell) and cell not in MISSING for cell, sample in named) > len(named) / 2:
        return True
    few = [(cell, sample) for cell, sample in named if 0 < 10 * sample.distinct <= len(sample.values)]
    if len(few) >= 3 and not any(cell in sample.values for cell, sample in few):
        return True
    numbered = [cell for cell, _ in named if is_number(cell)]
    is_counted = len(named) > len(numbered) > 3 and numbered == [str(number) for number in range(len(numbered))]
    asked = {fold(name) for name in context.options.label_columns if isinstance(name, str) and not is_number(name)}
    return is_counted or any(fold(cell) in asked and sample.values.count(cell) < 2 for cell, sample in named)


def _stands_out(named: list[tuple[str, ColumnSample]]) -> bool:
    """Whether a row with a label that no other row has is so unlike those rows that it must be the header."""
    name, text = max(named, key=lambda column: column[1].likeness_to_text)
    if fold(name) in TEXT_NAMES and (len(text.values) > 2 or text.words >= 2):
        return True
    classes = [s for _, s in named if s is not text and s.repeats and (s.distinct > 1 or len(s.values) >= 20)]
    terse = (text.length >= 3 * len(name.encode()) and len(name.split()) <= 2) or (" " not in name and text.words >= 2)
    if not (classes and terse):
        return False
    # The chance that it is data: the share of rows with a unique label, times the share with so short a text.
    singles = min(sum(count == 1 for count in Counter(sample.filled).values()) for sample in classes)
    as_short = sum(len(value) <= len(name) for value in text.filled)
    return (singles + 0.1) * (as_short + 1) < 0.02 * len(text.values) ** 2
