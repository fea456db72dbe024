"""The layout of a Parquet file or a DataFrame, from its Arrow schema and a sample of its rows."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import as_name, spread_runs, table_layout
from fastlearn._read.formats._arrow import as_floats, flattened, is_list, plain
from fastlearn.errors import DataError

_NO_METADATA = (ValueError, LookupError, TypeError, AttributeError)


def arrow_layout(context: ReadContext, rows: Any, whole: Callable[[str], Any] | None = None, **more: Any) -> Layout:
    """If the table `rows` is only the head of the input, `whole` gives more of a column that is constant there."""
    schema = rows.schema
    fields = flattened(rows.slice(0, 0))
    nested = [name for name in dict.fromkeys(fields.column_names) if name not in schema.names]
    names = [*schema.names, *nested]
    kinds = [plain(column).type for column in (*rows.slice(0, 1).columns, *(fields[name] for name in nested))]
    sample = functools.cache(lambda count: _spread(rows, count))

    def values(c: int, count: int) -> list[Any]:
        is_media = c >= len(schema) and kinds[c] in (pa.binary(), pa.large_binary())  # such as an image in a record
        if is_media or not _is_flat(kinds[c]):
            return [None] * sample(count).num_rows
        own = _values(sample(count).column(c) if c < len(schema) else flattened(sample(count))[names[c]])
        is_constant = whole and c < len(schema) and own.count(own[0]) == len(own)
        return _values(_spread(whole(names[c]), count).column(0)) if whole and is_constant else own

    marked = set(_categorical(schema))
    layout = table_layout(
        context,
        "parquet",
        names,
        len(names),
        values,
        nested=range(len(schema), len(names)),
        class_names=_class_names(schema),
        categories={c for c, field in enumerate(schema) if pa.types.is_dictionary(field.type) or field.name in marked},
        **more,
    )
    for column in used_columns(layout, context.labelled):
        if not _is_flat(kinds[column]) or names.count(names[column]) > 1:
            raise DataError(
                f"{context.name}: {layout.column(column)} is nested or has a twin of that name, and so is no text "
                "or label. Pass --label or --text with another column, or with a field such as review.body."
            )
    return layout


def used_columns(layout: Layout, labelled: bool) -> list[int]:
    return list(dict.fromkeys([*layout.kept, *layout.inputs, *(layout.label_columns if labelled else ())]))


def _spread(table: Any, count: int) -> Any:
    return pa.concat_tables(table[run] for run in spread_runs(table.num_rows, count))


def _is_flat(kind: Any) -> bool:
    return pa.types.is_union(kind) or not pa.types.is_nested(kind.value_type if is_list(kind) else kind)


def _values(column: Any) -> list[Any]:
    """Python's own types lack nanoseconds, and may lack the zones. For judging a column, these forms do as well."""
    column = plain(column)
    if pa.types.is_duration(column.type):
        return [f"PT{abs(seconds):f}S" if seconds == seconds else None for seconds in as_floats(column).tolist()]
    if getattr(column.type, "tz", None):  # pyarrow 18 cannot print a zone such as -05:00
        return [cell and f"{cell}Z" for cell in _values(column.cast(pa.timestamp(column.type.unit)))]
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        return column.cast(pa.string()).to_pylist()
    return column.to_pylist()


def _categorical(schema: Any) -> Iterator[str]:
    """Parquet keeps no dictionary type for numbers, but pandas notes which columns were `Categorical`."""
    with contextlib.suppress(*_NO_METADATA):
        columns = schema.pandas_metadata["columns"]
        yield from (own["field_name"] for own in columns if own["pandas_type"] == "categorical")


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names of the classes of each column that Hugging Face has marked as a `ClassLabel`, or a list of them."""
    found = {}
    with contextlib.suppress(*_NO_METADATA):
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                found[column] = [as_name(name) for name in feature["names"]]
    return found
