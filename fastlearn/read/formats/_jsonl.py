"""JSON Lines. pyarrow parses a block whose values keep their types; any other block is parsed a line at a time."""

import contextlib
import functools
import io
import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlearn._data import Batch, Texts, starts_of
from fastlearn.errors import DataError
from fastlearn.read._layout import Feature, Layout, ReadContext
from fastlearn.read._options import COLUMN_OPTIONS
from fastlearn.read.detect import as_name, as_spelled, fold, table_layout
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.formats._columns import add_columns
from fastlearn.read.formats._labels import LabelCells, add_labels
from fastlearn.read.stream import LineBlock

_SAMPLE_ROWS = 1000
_MAX_KEYS, _MAX_DEPTH = 1000, 8
_AN_OBJECT_A_ROW = (
    "Write an object for each row: in pandas with `to_json(orient='records')`, or with `jq -c .`, or from a list "
    "under a key with `jq -c '.KEY[]'`."
)

#: The keys that lead to a value.
KeyPath = tuple[str, ...]


def _record(line: bytes) -> dict[str, Any] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = json.loads(line.decode(errors="replace").lstrip("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        return f"this is not valid JSON ({problem}). JSON Lines has one whole object on each line."
    except (ValueError, RecursionError):
        return "this JSON is nested too deeply, or has a number that is too long."
    return record if isinstance(record, dict) else "this is JSON, but not an object in { }."


def _first_records(data: bytes, count: int) -> list[dict[str, Any]]:
    records = map(_record, itertools.islice(filter(bytes.strip, io.BytesIO(data)), count))
    return [record for record in records if isinstance(record, dict)]


def detect_keys(context: ReadContext, head: bytes) -> Layout:
    start = head.lstrip()
    location = f"{context.name}:{head[: len(head) - len(start)].count(10) + 1}"
    records = _first_records(head, _SAMPLE_ROWS)
    if not records and start.split(b"\n", 1)[0].strip() == b"{":
        raise DataError(f"{location}: this JSON object spans lines. {_AN_OBJECT_A_ROW}")
    if not records:
        raise DataError(f"{location}: {_record(start[: start.find(10)])} If this is another format, pass --format.")
    names = list(dict.fromkeys(key for record in records for key in record))[:_MAX_KEYS]
    names += _later_keys(context, head, names)
    if len(records) == 1 and context.labelled:
        _refuse_table_in_one_object(location, records[0])
    inner = (path for record in records for path in _nested_paths(record, ()))
    paths = {name: (name,) for name in names} | {
        ".".join(p): p for p in dict.fromkeys(inner) if ".".join(p) not in names
    }
    kept: list[KeyPath] = list(paths.values())[: len(names) + _MAX_KEYS]
    columns = [[_value(record, path) for record in records] for path in kept]
    nested = range(len(names), len(kept))
    first = functools.cache(lambda count: records[:count] if count <= _SAMPLE_ROWS else _first_records(head, count))

    def more(column: int, count: int) -> list[Any]:
        return [_value(record, kept[column]) for record in first(count)]

    return table_layout(
        context, "jsonl", list(paths)[: len(kept)], columns, nested=nested, more=more, paths=tuple(kept)
    )


def _refuse_table_in_one_object(location: str, record: dict[str, Any]) -> None:
    """A file of one object may hold a table by columns, as pandas writes by default, or a list of rows."""
    sizes = {len(value) if isinstance(value, list | dict) else 0 for value in record.values()}
    by_columns = len(record) > 1 and len(sizes) == 1 and min(sizes) > 3
    has_rows = any(isinstance(v, list) and len(v) > 3 and isinstance(v[0], list | dict) for v in record.values())
    if by_columns or (has_rows and not any(isinstance(v, str) and " " in v for v in record.values())):
        raise DataError(f"{location}: this is one JSON object that holds a whole table. {_AN_OBJECT_A_ROW}")


def _nested_paths(record: dict[str, Any], above: KeyPath) -> Iterator[KeyPath]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) < _MAX_DEPTH:
            yield from _nested_paths(value, (*above, key))
        elif above:
            yield (*above, key)


def _value(record: Any, path: KeyPath) -> Any:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _later_keys(context: ReadContext, head: bytes, names: list[str]) -> list[str]:
    """The keys that the options or the training file ask for, but that the first records happen to lack."""
    schema, known = context.schema, set(map(fold, names))
    given = [
        column for option in COLUMN_OPTIONS for column in context.options.columns(option) if isinstance(column, str)
    ]
    given += [feature.column.name for feature in schema.features]
    keys = [key for column in given for key in column.split(",") if json.dumps(key).encode() + b":" in head]
    trained = [schema.names[column] for column in schema.text] if schema.names and schema.format == "jsonl" else []
    if known.intersection(map(fold, trained)):
        keys += [key for key in trained if "." not in key]
    return [key for key in dict.fromkeys(keys) if fold(key) not in known]


def parse(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    data = block.array
    ends = np.flatnonzero(data == 10)
    starts = np.append(0, ends[:-1] + 1)
    starts = starts[ends - starts > (data[starts] == 13)]
    # pyarrow gives no line numbers, and takes objects that share or span lines. So it gets only the plain case.
    if starts.size and not block.invalid_at and (data[starts] == ord("{")).all():
        parsed = _parse_with_arrow(block, layout, labelled, starts)
        if parsed is not None and not parsed.bad_rows:
            return parsed
    return _parse_lines(block, layout, labelled)


def _parse_with_arrow(block: LineBlock, layout: Layout, labelled: bool, starts: Any) -> ParsedBatch | None:
    """The rows that start at `starts`, or None if pyarrow cannot read exactly those."""
    import pyarrow as pa  # only now, since it is slow to import
    import pyarrow.json

    from fastlearn.read.formats._arrow import parse_columns

    def fields(kinds: dict[KeyPath, Any]) -> Iterator[tuple[str, Any]]:
        for key in dict.fromkeys(path[0] for path in kinds):
            inner = {path[1:]: kind for path, kind in kinds.items() if path[0] == key}
            yield key, inner[()] if () in inner else pa.struct(list(fields(inner)))

    kinds = {layout.paths[column]: pa.string() for column in layout.text}
    typed = [*(layout.label_columns if labelled else ()), *(c for c in layout.inputs if c not in layout.text)]
    measured = [f.position for f in (*layout.features, layout.weight) if f and f.column.size]
    records = _first_records(block.data, 20) if typed else []
    for column, path in ((column, layout.paths[column]) for column in typed):
        values = [_value(record, path) for record in records]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        types = {bool: pa.bool_(), int: pa.float64() if column in measured else pa.int64(), float: pa.float64()}
        kind = types.get(next((type(item) for item in items if item is not None), str), pa.string())
        kinds[path] = pa.list_(kind) if any(isinstance(value, list) for value in values) else kind
    with contextlib.suppress(pa.ArrowException, UnicodeError, KeyError):
        table = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(fields(kinds)), unexpected_field_behavior="ignore"),
        )
        if table.num_rows == starts.size:
            return parse_columns(table, layout, labelled, starts, block)
    return None


def _parse_lines(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    lines = block.data.split(b"\n")
    locations = starts_of(np.fromiter(map(len, lines), np.int64) + 1)[:-1][[bool(line.strip()) for line in lines]]
    label_columns = layout.label_columns if labelled else ()
    records = [_record(line) for line in lines if line.strip()]
    rows = [_row(record, layout, label_columns) for record in records]
    documents = Texts.from_bytes([(text or "").encode(errors="replace") for text, _, _ in rows])
    missing = sum(text is None and not problem for text, _, problem in rows)
    parsed = ParsedBatch(Batch(documents), locations, block, missing_texts=0 if layout.features else missing)
    parsed.flag(np.array([bool(row[2]) for row in rows], bool), "JSON that does not fit", lambda row: rows[row][2])

    def cells(feature: Feature) -> Texts:
        values = (_value(record, layout.paths[feature.position]) for record in records)
        if feature.notation == "comma":  # only strings have it
            values = (repr(value).replace(".", ",") if isinstance(value, float) else value for value in values)
        return Texts.from_bytes([as_spelled(value).encode(errors="replace") for value in values])

    add_columns(parsed, layout, cells)
    if labelled:
        columns = [[labels[k] for _, labels, _ in rows] for k in range(len(label_columns))]
        add_labels(parsed, layout, [LabelCells(values, np.arange(len(rows))) for values in columns])
    return parsed


def _row(record: dict[str, Any] | str, layout: Layout, labels: tuple[int, ...]) -> tuple[str | None, list[Any], str]:
    """A record's document, or None if it is missing, its label cells, and what is wrong with it, if anything."""
    if isinstance(record, str):
        return None, [None] * len(labels), record
    values = {column: _value(record, layout.paths[column]) for column in (*layout.text, *labels)}
    items = {column: value if isinstance(value, list) else [value] for column, value in values.items()}
    for column, own in items.items():
        if any(isinstance(item, list | dict) for item in own):
            advice = "A field of a record has a dotted name, such as review.body."
            return (
                None,
                [None] * len(labels),
                f"{layout.column(column)} is nested, and so is no text or label. {advice}",
            )
    parts = [" ".join(v if isinstance(v, str) else as_name(v) for v in items[c] if v is not None) for c in layout.text]
    text = None if all(values[column] is None for column in layout.text) else "\n".join(filter(None, parts))
    return text, [values[column] for column in labels], ""
