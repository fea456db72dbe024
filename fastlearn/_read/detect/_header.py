"""Which of a table's first rows is its header, if any. The rows above a header are a title."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect._columns import TEXT_NAMES, ColumnSample, as_cell, as_name, certain_names, expected_names
from fastlearn._values import MISSING, fold, is_number

TITLE_ROWS = 20


class Heading(NamedTuple):
    """A table's title and header. Without a header, both are empty."""

    title: list[list[str]]
    names: tuple[str, ...]

    @classmethod
    def of(cls, context: ReadContext, rows: list[list[str]]) -> "Heading":
        """From the first rows. A delimiter at the end of the header alone, or of the rows alone, is no column."""
        width = most_common([len(row) for row in rows[1:] or rows])
        even = [row[:width] if not "".join(row[width:]).strip() else row for row in rows]
        if all(not row[-1].strip() for row in even if len(row) == width):
            even = [[*row, ""] if len(row) == width - 1 > 1 else row for row in even]
        elif _lacks_row_names(context, even, width):
            even[0] = ["", *even[0]]
        if (header := _find_header(context, even)) is None:
            return cls([], ())
        names = max(rows[header], even[header], key=len)
        return cls(rows[:header], tuple(map(as_name, names)))

    @property
    def n_rows(self) -> int:
        return len(self.title) + bool(self.names)

    def above(self, layout: Layout, title_lines: int, first_line: int) -> Layout:
        """The layout of rows that start on `first_line`, with a warning if the title looks like rows too."""
        full, warnings = [row for row in self.title if len(row) == layout.width > 1 and all(row)], layout.warnings
        if any(not layout.text or ColumnSample([row[layout.text[0]]]).prose for row in full):
            problem = f"line {first_line - 1} is taken as the header, and the {title_lines} line(s) above it"
            warnings += (f"{problem} are left out. If they are rows, move the header to the top.",)
        return replace(layout, title_lines=title_lines, first_line=first_line, warnings=warnings)


def _lacks_row_names(context: ReadContext, rows: list[list[str]], width: int) -> bool:
    """Whether the first row is a header with no cell for a first column of row names, as R writes it."""
    if len(rows) < 3 or len(rows[0]) != width - 1 or width < 3 or any(len(row) != width for row in rows[1:]):
        return False
    firsts = ColumnSample([row[0] for row in rows[1:]])
    are_names = len(set(firsts.values)) == len(rows) - 1 and firsts.words < 3
    return are_names and _find_header(context, [["", *rows[0]], *rows[1:]]) == 0


def most_common(widths: list[int]) -> int:
    """The width of most rows; of two as common, the one that comes first."""
    return Counter(widths).most_common(1)[0][0] if widths else 0


def _find_header(context: ReadContext, rows: list[list[str]]) -> int | None:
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
    if len(numbered) > 1 and set(numbered) <= set(rows[0]) and (len(numbered) > 3 or _is_apart(rows)):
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


def _is_apart(rows: list[list[str]]) -> bool:
    """Whether the first row has a number that is unlike those below it: whole among fractions, or beyond them all."""
    for cell, *below in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True):
        whole = [int(other) for other in below if other.isdecimal()]
        if cell.isdecimal() and len(below) > 1 and (10 * len(whole) < len(below) or int(cell) > max(whole)):
            return True
    return False


def _looks_like_header(context: ReadContext, rows: list[list[str]], i: int) -> bool:
    row = rows[i]
    below = [other for other in rows[i + 1 :] if len(other) == len(row)]
    named = [(cell, ColumnSample([other[c] for other in below])) for c, cell in enumerate(row) if cell]
    if len(named) > 1 and all(cell == str(c) for c, (cell, _) in enumerate(named)):  # pandas numbers its columns
        has_words = any(sample.filled and not sample.numeric for _, sample in named)
        return has_words or (len(named) > 2 and _is_apart(rows[i:]))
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
