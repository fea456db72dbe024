"""Arrow columns, as JSON Lines and Parquet give them, turned into documents and labels."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastlearn._data import Batch, Texts, starts_of
from fastlearn.read._layout import Layout
from fastlearn.read.formats._base import ParsedBatch, make_labels
from fastlearn.read.stream import LineBlock


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def parse_columns(label: Any, texts: list[Any], layout: Layout, locations: Any, block: LineBlock | None) -> ParsedBatch:
    """Rows from a column of labels, or None, and columns of text. Raises Arrow's errors for types that do not fit."""
    text = _joined([_strings(column) for column in texts])
    parsed = ParsedBatch(Batch(Texts.from_arrow(text)), locations, block, missing_texts=text.null_count)
    if label is None or layout.label is None:
        return parsed
    label, starts = _one_array(label), None
    nulls = label.is_null().to_numpy(zero_copy_only=False) if label.null_count else np.zeros(len(label), bool)
    if lists := is_list(label.type):
        starts, label = starts_of(label.value_lengths().fill_null(0).to_numpy()), _one_array(label.flatten())
    encoded = label.dictionary_encode(null_encoding="encode")
    values = ["" if value is None else value for value in encoded.dictionary.to_pylist()]
    codes: Any = np.from_dlpack(encoded.indices)  # `to_numpy` would import pandas
    labels = make_labels(values, codes, starts, None if lists else layout.split_labels_at)
    parsed.batch = Batch(parsed.batch.inputs, labels)
    parsed.flag_missing_labels(layout, nulls if lists or layout.multi_label else np.diff(labels.starts) == 0)
    return parsed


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
