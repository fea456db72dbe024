"""Arrow columns, as JSON Lines and Parquet give them, turned into documents, tables and labels."""

import functools
import importlib
import uuid
from typing import Any

import numpy as np
import pyarrow as pa

from fastlearn._data import Batch, Texts, starts_of
from fastlearn._read._layout import Feature, Layout
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._columns import add_columns, no_inputs
from fastlearn._read.formats._labels import LabelCells, add_labels
from fastlearn._read.stream import LineBlock
from fastlearn._values import AS_NUMBERS, EPOCHS, LARGEST, seconds_by_number, spelling

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_PLAINER = {
    pa.null(): pa.string(),
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}
_IN_A_SECOND = dict(zip(("s", "ms", "us", "ns"), EPOCHS.values(), strict=True))
_compute = functools.partial(importlib.import_module, "pyarrow.compute")  # it is slow to import, and seldom needed


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS)


def plain(column: Any) -> Any:
    """The column as one array, of a type that every release of Arrow computes with. A tensor becomes a flat list."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return plain(column.storage)
    if pa.types.is_dictionary(kind):
        return plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(kind):
        return plain(_compute().run_end_decode(column))
    if kind == pa.binary(16):
        return pa.array([value and str(uuid.UUID(bytes=value)) for value in column.to_pylist()], pa.string())
    if is_list(kind):
        lengths, items = _integers(column.value_lengths().fill_null(0)), column.flatten()
        while pa.types.is_fixed_size_list(items.type) and not items.null_count:
            lengths, items = lengths * items.type.list_size, items.flatten()
        starts = pa.Array.from_buffers(pa.int64(), len(column) + 1, [None, pa.py_buffer(starts_of(lengths))])
        return pa.LargeListArray.from_arrays(starts, plain(items), mask=column.is_null())
    return column.cast(_PLAINER[kind]) if kind in _PLAINER else column


def flattened(table: Any) -> Any:
    """The table with each field of a record as a column, such as `review.body`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def parse_columns(table: Any, layout: Layout, labelled: bool, locations: Any, block: LineBlock | None) -> ParsedBatch:
    """Rows from a table that has the layout's columns. Raises Arrow's errors for types that do not fit."""
    whole, table = table, flattened(table)
    parsed = ParsedBatch(Batch(no_inputs(table.num_rows)), locations, block, cells=whole)
    if not layout.features:
        text = _joined([_strings(table[layout.names[column]]) for column in layout.text])
        parsed.batch, parsed.missing_texts = Batch(Texts.from_arrow(text)), text.null_count
    add_columns(parsed, layout, lambda feature: _cells(table[layout.names[feature.position]], feature))
    if labelled:
        add_labels(parsed, layout, [_label_cells(table[layout.names[column]]) for column in layout.label_columns])
    return parsed


def _cells(column: Any, feature: Feature) -> Any:
    """A matrix of the numbers, dates or vectors that have such a type; values of several types; or else strings."""
    column, (_, role, size) = plain(column), feature.column
    kind = column.type
    if size and pa.types.is_union(kind):
        return column.to_pylist()
    if role == "number" and _is_numeric(kind):
        return as_floats(column).clip(-LARGEST, LARGEST)[:, None]
    if role == "date" and _is_numeric(kind) and feature.notation in AS_NUMBERS:
        return seconds_by_number(as_floats(column), feature.notation)[:, None]
    if role == "date" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        if getattr(kind, "tz", None) and not feature.utc:
            column = _compute().local_timestamp(column)
        return np.floor(as_floats(column.cast(pa.timestamp("s")) if pa.types.is_date(kind) else column))[:, None]
    if role == "vector" and is_list(kind) and _is_numeric(kind.value_type):
        lengths = _integers(column.value_lengths().fill_null(0))
        vectors, fits = np.full((len(column), size), np.nan), lengths == size
        vectors[fits] = as_floats(column.flatten())[np.repeat(fits, lengths)].reshape(-1, size).clip(-LARGEST, LARGEST)
        vectors[(lengths > 0) & ~fits] = np.inf
        return vectors
    as_printed = feature.notation == "as Arrow prints" and pa.types.is_floating(kind)
    try:
        return Texts.from_arrow(_strings(column.cast(pa.string()) if as_printed else column))
    except pa.ArrowException as error:
        raise type(error)(f"'{feature.column.name}' holds {kind}, which is no {role} ({error})") from None


def _is_numeric(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_duration
    return any(check(kind) for check in checks)


def as_floats(column: Any) -> Any:
    """A duration or a timestamp is in seconds. A null is NaN."""
    unit = getattr(column.type, "unit", None)
    column = (column.cast(pa.int64()) if unit else column).cast(pa.float64(), safe=False)
    values: Any = np.from_dlpack(column.fill_null(np.nan) if column.null_count else column)
    return values / _IN_A_SECOND[unit] if unit else values


def _label_cells(column: Any) -> LabelCells:
    column, starts = plain(column), None
    if pa.types.is_union(column.type) or (is_list(column.type) and column.null_count):
        return LabelCells(column.to_pylist(), np.arange(len(column)))
    if is_list(column.type):
        starts, column = starts_of(_integers(column.value_lengths())), column.flatten()
    encoded = column.dictionary_encode(null_encoding="encode")
    values = ["" if value is None and starts is not None else value for value in encoded.dictionary.to_pylist()]
    return LabelCells(values, _integers(encoded.indices), starts)


def _integers(array: Any) -> Any:
    return np.from_dlpack(array)  # `to_numpy` would import pandas


def _strings(column: Any) -> Any:
    column = plain(column)
    if pa.types.is_union(column.type):
        return pa.array([None if value is None else spelling(value) for value in column.to_pylist()], pa.large_string())
    if pa.types.is_floating(column.type):
        encoded = column.dictionary_encode()
        return pa.array(list(map(spelling, encoded.dictionary.to_pylist())), pa.large_string()).take(encoded.indices)
    if is_list(column.type):  # a list of words
        return _compute().binary_join(column.cast(pa.list_(pa.string())), " ")
    column = column if column.type in (pa.string(), pa.large_string()) else column.cast(pa.large_string())
    column.validate(full=True)  # neither reader checks that its strings are UTF-8
    return column


def _joined(columns: list[Any]) -> Any:
    """Each row's texts that are not empty, with a line feed between them; null if all are null."""
    if len(columns) == 1:
        return columns[0]
    pc = _compute()
    text, *others = (column.cast(pa.large_string()) for column in columns)
    for other in others:
        both = pc.binary_join_element_wise(text, other, pa.scalar("\n", pa.large_string()))
        has_text, has_other = (pc.binary_length(column).fill_null(0).cast(pa.bool_()) for column in (text, other))
        text = pc.if_else(has_text, pc.if_else(has_other, both, text), pc.coalesce(other, text))
    return text
