"""Arrow columns, as JSON Lines and Parquet give them, turned into documents, tables and labels."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from fastlearn._data import Batch, TableColumn, Texts, starts_of
from fastlearn.read._layout import Layout
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.formats._columns import add_columns, no_inputs
from fastlearn.read.formats._labels import LabelCells, add_labels
from fastlearn.read.stream import LineBlock


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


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
    add_columns(parsed, layout, lambda feature: _cells(table[layout.names[feature.position]], feature.column))
    if labelled:
        add_labels(parsed, layout, [_label_cells(table[layout.names[column]]) for column in layout.label_columns])
    return parsed


def _cells(column: Any, wanted: TableColumn) -> Any:
    """A matrix of the numbers or vectors that have such a type, and otherwise the cells as a CSV file has them."""
    column = _one_array(column)
    if wanted.role == "number" and _is_numeric(column.type):
        return _floats(column)[:, None]
    if wanted.role == "vector" and is_list(column.type) and _is_numeric(column.type.value_type):
        lengths = _integers(column.value_lengths().fill_null(0))
        vectors, fits = np.full((len(column), wanted.size), np.nan), lengths == wanted.size
        vectors[fits] = _floats(column.flatten())[np.repeat(fits, lengths)].reshape(-1, wanted.size)
        vectors[(lengths > 0) & ~fits] = np.inf
        return vectors
    if pa.types.is_floating(column.type):
        with contextlib.suppress(pa.ArrowInvalid):  # ids become floats where some are missing
            column = pa.array(_floats(column), from_pandas=True).cast(pa.int64())
    return Texts.from_arrow(_strings(column))


def _is_numeric(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_duration
    return any(check(kind) for check in checks)


def _floats(column: Any) -> Any:
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    column = column.cast(pa.float64(), safe=False)
    return np.from_dlpack(column.fill_null(np.nan) if column.null_count else column)


def _label_cells(column: Any) -> LabelCells:
    column, starts = _one_array(column), None
    if is_list(column.type):
        if column.null_count:
            return LabelCells(column.to_pylist(), np.arange(len(column)))
        starts, column = starts_of(_integers(column.value_lengths())), _one_array(column.flatten())
    encoded = column.dictionary_encode(null_encoding="encode")
    values = ["" if value is None and starts is not None else value for value in encoded.dictionary.to_pylist()]
    return LabelCells(values, _integers(encoded.indices), starts)


def _integers(array: Any) -> Any:
    return np.from_dlpack(array)  # `to_numpy` would import pandas


def _one_array(column: Any) -> Any:
    """The column as one array, not chunked and not dictionary-encoded."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _strings(column: Any) -> Any:
    column = _one_array(column)
    if is_list(column.type):  # a list of words
        import pyarrow.compute as pc

        return pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    column = column if column.type in (pa.string(), pa.large_string()) else column.cast(pa.large_string())
    column.validate(full=True)  # neither reader checks that its strings are UTF-8
    return column


def _joined(columns: list[Any]) -> Any:
    """Each row's texts that are not empty, with a line feed between them; null if all are null."""
    if len(columns) == 1:
        return columns[0]
    import pyarrow.compute as pc

    text, *others = (column.cast(pa.large_string()) for column in columns)
    for other in others:
        both = pc.binary_join_element_wise(text, other, pa.scalar("\n", pa.large_string()))
        has_text, has_other = (pc.binary_length(column).fill_null(0).cast(pa.bool_()) for column in (text, other))
        text = pc.if_else(has_text, pc.if_else(has_other, both, text), pc.coalesce(other, text))
    return text
