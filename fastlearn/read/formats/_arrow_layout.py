"""The layout of a Parquet file or a DataFrame, from its Arrow schema and its first rows."""

import contextlib
import datetime
import functools
import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, ReadContext
from fastlearn.read.detect import as_name, table_layout
from fastlearn.read.formats._arrow import flattened, is_list

_SAMPLE_ROWS = 200


def arrow_layout(
    context: ReadContext, schema: Any, head: Callable[[int, list[str] | None], Any], **more: Any
) -> Layout:
    """`head(count, names)` gives a table of the first rows of some columns, or of all."""
    first = head(_SAMPLE_ROWS, None)
    fields = flattened(first)
    nested = [(name, fields[name]) for name in dict.fromkeys(fields.column_names) if name not in schema.names]
    names, columns = zip(*zip(schema.names, first.columns, strict=True), *nested, strict=True)

    @functools.cache
    def values(column: int, count: int) -> list[Any]:
        kind = columns[column].type
        if not _is_flat(kind) or _is_binary(kind) or names.count(names[column]) > 1:
            return _sample(columns[column], True)
        own = flattened(head(count, [names[column]]))[names[column]]
        if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
            own = own.cast(pa.string())
        return [v.total_seconds() if isinstance(v, datetime.timedelta) else v for v in own.to_pylist()]

    layout = table_layout(
        context,
        "parquet",
        names,
        [_sample(column, c >= len(schema)) for c, column in enumerate(columns)],
        nested=range(len(schema), len(names)),
        class_names=_class_names(schema),
        more=values,
        categories=[c for c, column in enumerate(columns) if pa.types.is_dictionary(column.type)],
        **more,
    )
    for column in used_columns(layout, context.labelled):
        if not _is_flat(columns[column].type) or names.count(names[column]) > 1:
            raise DataError(
                f"{context.name}: {layout.column(column)} is nested or has a twin of that name, and so is no text "
                "or label. Pass --label or --text with another column, or with a field such as review.body."
            )
    return layout


def used_columns(layout: Layout, labelled: bool) -> list[int]:
    return list(dict.fromkeys([*layout.kept, *layout.inputs, *(layout.label_columns if labelled else ())]))


def _is_binary(kind: Any) -> bool:
    return kind in (pa.binary(), pa.large_binary())


def _is_flat(kind: Any) -> bool:
    return not pa.types.is_nested(kind.value_type if is_list(kind) else kind)


def _sample(column: Any, nested: bool) -> list[Any]:
    """A column's values, for choosing columns. Dates, records and the bytes in a record, such as an image, are null."""
    kind = column.type.value_type if is_list(column.type) else column.type
    is_media = nested and _is_binary(kind)
    return (
        [None] * len(column)
        if is_media or pa.types.is_nested(kind) or pa.types.is_temporal(kind)
        else column.to_pylist()
    )


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names of the classes of each column that Hugging Face has marked as a `ClassLabel`, or a list of them."""
    found = {}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):  # no such metadata
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                found[column] = [as_name(name) for name in feature["names"]]
    return found
