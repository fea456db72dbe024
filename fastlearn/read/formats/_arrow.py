"""Arrow columns, as JSON Lines and Parquet give them, turned into documents and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastlearn._data import Batch, Texts, starts_of
from fastlearn.read._layout import Layout
from fastlearn.read.formats._parsed import Parsed, make_labels, spell
from fastlearn.read.stream._blocks import Block


def as_cell(value: Any) -> str:
    """A JSON or Parquet value as a CSV cell would hold it, for choosing columns. A nested record counts as empty."""
    if isinstance(value, list):
        return ", ".join(spell(item) for item in value[:100] if not isinstance(item, list | dict))
    return "" if value is None or isinstance(value, dict) else spell(value[:1000] if isinstance(value, str) else value)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def parse_columns(label: Any, texts: Sequence[Any], layout: Layout, places: Any, block: Block | None) -> Parsed:
    """Rows from a column of labels, or None, and columns of text. Raises Arrow's errors for types that do not fit."""
    text = _joined([_strings(column) for column in texts])
    parsed = Parsed(Batch(Texts.from_arrow(text)), places, block, missing_texts=text.null_count)
    if label is None or layout.label is None:
        return parsed
    label, starts = _whole(label), None
    nulls = label.is_null().to_numpy(zero_copy_only=False) if label.null_count else np.zeros(len(label), bool)
    if lists := is_list(label.type):
        starts, label = starts_of(label.value_lengths().fill_null(0).to_numpy()), _whole(label.flatten())
    encoded = label.dictionary_encode(null_encoding="encode")
    values = ["" if value is None else value for value in encoded.dictionary.to_pylist()]
    separator = layout.label_separator if layout.multi_label and not lists else None
    codes: Any = np.from_dlpack(encoded.indices)  # `to_numpy` would import pandas
    labels = make_labels(values, codes, starts, separator)
    parsed.batch = Batch(parsed.batch.inputs, labels)
    flag_missing_labels(parsed, layout, nulls if lists or layout.multi_label else np.diff(labels.starts) == 0)
    return parsed


def flag_missing_labels(parsed: Parsed, layout: Layout, missing: Any) -> None:
    parsed.flag(missing, "no label", f"the label, {layout.column(layout.label or 0)}, is missing, null or empty.")


def _whole(column: Any) -> Any:
    """One array, with no dictionary."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _strings(column: Any) -> Any:
    column = _whole(column)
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
