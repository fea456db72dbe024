"""The layout of a table of any format: its columns, and the form in which its labels are written."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fastlearn._core import are_printed_lists, parse_list, vector_length
from fastlearn.read._layout import Layout, ReadContext
from fastlearn.read.detect._columns import as_cell, is_number
from fastlearn.read.detect._features import FeatureChooser


def table_layout(
    context: ReadContext,
    format: str,
    names: Sequence[str],
    columns: Sequence[Sequence[Any]],
    *,
    nested: Collection[int] = (),
    class_names: Mapping[str, Sequence[str]] | None = None,
    more: Callable[[int, int], Sequence[Any]],
    categories: Collection[int] = (),
    **fields: Any,
) -> Layout:
    """From the first values of each column. `names` is empty if there is no header.

    The `nested` columns are fields of records. `class_names` has the names of the classes that a column numbers.
    `more(column, count)` gives up to so many of a column's first values. The `categories` are such by their type.
    """
    cells = [list(map(as_cell, values)) for values in columns]
    chosen = FeatureChooser(context, names, cells, nested, more, categories, fields.get("delimiter")).choose()
    labels: tuple[int, ...] = chosen["label_columns"]
    values = [value for value in columns[labels[0]] if value is not None] if len(labels) == 1 else []
    printed = _has_printed_lists(context, values)
    lists = printed or len(labels) > 1 or any(isinstance(value, list) for value in values)
    layout = context.layout(
        format, lists=lists, names=tuple(names), width=len(columns), printed_lists=printed, **chosen, **fields
    )
    own = tuple((class_names or {}).get(names[labels[0]], ())) if names and len(labels) == 1 else ()
    length = 0 if len(own) > 2 else _vector_length(context, layout, values)
    return replace(layout, vector_length=length, class_names=own, renamed=_renamed(context, own))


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


def _renamed(context: ReadContext, own: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """What this file's labels are called in the model, where one of the two numbers its classes. "" is no label."""
    schema = context.schema
    numbers = {name: str(number) for number, name in enumerate(schema.class_names)}
    truths = [name for name in sorted(schema.some_labels) if name.lower() in ("true", "false")]
    if not (own or numbers) and len(truths) == len({name.lower() for name in truths}):  # a typed column has "true"
        return tuple((other, name) for name in truths for other in (name.lower(), name.title(), name.upper()))
    if not own:
        return () if any(map(is_number, numbers)) else tuple(numbers.items())
    by_name = numbers or any(name in schema.some_labels and not is_number(name) for name in own)
    return (("-1", ""), *((str(number), numbers.get(name, name)) for number, name in enumerate(own) if by_name))
