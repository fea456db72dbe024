"""The layout of a table of any format: its columns, and the form in which its labels are written."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fastlearn._labels import are_printed_lists, parse_list, vector_length
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect._columns import ColumnSample, as_name
from fastlearn._read.detect._features import FeatureChooser
from fastlearn._read.detect._roles import ColumnContent
from fastlearn._read.detect._sample import SAMPLE_ROWS
from fastlearn._values import MISSING, TRUTHS, is_number

_NO_LABEL = {*MISSING, "?", "-", "."}
_NUMBERED = re.compile(r"[-+]?(0|[1-9]\d*)([.,]\d+)?")  # with a leading zero, it is a code as NA may be


def table_layout(
    context: ReadContext,
    format: str,
    names: Sequence[str],
    width: int,
    sample: Callable[[int, int], Sequence[Any]],
    *,
    nested: Collection[int] = (),
    class_names: Mapping[str, Sequence[str]] | None = None,
    categories: Collection[int] = (),
    **fields: Any,
) -> Layout:
    """`sample(column, count)` gives up to so many values from all over a column. `names` is empty with no header.

    The `nested` columns are fields of records. `class_names` has the names of the classes that a column numbers.
    The `categories` are such by their type.
    """
    titles = names or [f"column {c + 1}" for c in range(width)]
    contents = [ColumnContent(t, partial(sample, c), c in nested, c in categories) for c, t in enumerate(titles)]
    chosen = FeatureChooser(context, names, contents, fields.get("delimiter")).choose()
    if fields.get("delimiter") and "features" not in chosen:
        chosen["overflow"] = _overflow(names, contents, chosen["label_columns"], chosen["text"])
    labels: tuple[int, ...] = chosen["label_columns"]
    cells = contents[labels[0]].typed(SAMPLE_ROWS) if len(labels) == 1 else ()
    values = [value for value in cells if value is not None]
    printed = _has_printed_lists(context, values)
    lists = printed or len(labels) > 1 or any(isinstance(value, list) for value in values)
    layout = context.layout(
        format, lists=lists, names=tuple(names), width=width, printed_lists=printed, **chosen, **fields
    )
    if context.schema.grades:
        return replace(layout, grade_notation=_grade_notation(context, values))
    own = tuple((class_names or {}).get(names[labels[0]], ())) if names and len(labels) == 1 else ()
    length = 0 if len(own) > 2 else _vector_length(context, layout, values)
    return replace(layout, vector_length=length, class_names=own, renamed=_renamed(context, own, values))


def _grade_notation(context: ReadContext, values: list[Any]) -> str:
    """Commas are decimal ones if some cannot be between thousands. A typed number is spelled with a point."""
    cells = [value for value in values if isinstance(value, str) and "," in value]
    if context.options.decimal and all(isinstance(value, str) for value in values):
        return "comma" if context.options.decimal == "," else "point"
    if any(re.fullmatch(r"\s*[-+]?(0,\d+|\d*,(\d\d?|\d{4,}))\s*", cell) for cell in cells):
        return "comma"
    return context.schema.grade_notation if cells else "plain"


def _overflow(
    names: Sequence[str], columns: Sequence[ColumnSample], labels: tuple[int, ...], text: tuple[int, ...]
) -> tuple[int, ...]:
    """The columns after the text, if they are unnamed and mostly empty, as when unquoted text runs into them."""
    after = range(max(text) + 1, len(columns))
    is_free = not set(labels).intersection(after) and not any(names[after.start :])
    return tuple(after) if is_free and all(2 * len(columns[c].filled) <= len(columns[c].values) for c in after) else ()


def _has_printed_lists(context: ReadContext, values: list[Any]) -> bool:
    cells, schema = {value for value in values if isinstance(value, str)}, context.schema
    asked = context.options.multi_label
    if schema.printed_lists and any(parse_list(cell) is not None for cell in cells):
        return True
    # A model that has learned such cells as its classes goes on reading them so.
    if asked is False or any(parse_list(cell) is not None for cell in cells & schema.some_labels):
        return False
    return are_printed_lists(cells, bool(asked or schema.multi_label))


def _vector_length(context: ReadContext, layout: Layout, values: list[Any]) -> int:
    rows = [value for value in values if isinstance(value, list)]
    if layout.multi_label and not rows:
        cells = (value for value in values if isinstance(value, str) and value.strip())
        rows = [parse_list(cell) or cell.split(layout.label_separator) for cell in cells]
    if any(isinstance(item, list | dict) for row in rows for item in row):
        return 0
    trained = context.schema.vector_length
    found = vector_length(rows) or (vector_length([*rows, [0, 0]]) if trained == 2 and rows else 0)
    return found and (trained or found)  # vectors of another length than in training are bad rows


def _renamed(context: ReadContext, own: tuple[str, ...], values: list[Any]) -> tuple[tuple[str, str], ...]:
    """What this file's labels are called in the model, where one of the two numbers its classes.

    "" is no label, as `NA` is among numbers.
    """
    schema = context.schema
    numbers = {name: str(number) for number, name in enumerate(schema.class_names)}
    if not (own or numbers):
        classes = {*map(as_name, values), *schema.some_labels} - {"", *_NO_LABEL}
        are_numbers = len(classes) > 1 and all(name in TRUTHS or _NUMBERED.fullmatch(name) for name in classes)
        return tuple((word, "") for word in sorted(_NO_LABEL - schema.some_labels) if are_numbers)
    if not own:
        return () if any(map(is_number, numbers)) else tuple(numbers.items())
    by_name = numbers or any(name in schema.some_labels and not is_number(name) for name in own)
    return (("-1", ""), *((str(number), numbers.get(name, name)) for number, name in enumerate(own) if by_name))
