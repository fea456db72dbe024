"""JSON Lines. pyarrow parses a block whose values keep their types; any other block is parsed a line at a time."""

import contextlib
import functools
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn._data import Batch, starts_of
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import SAMPLE_BYTES, SAMPLE_ROWS, spread, table_layout
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._columns import add_values, no_inputs
from fastlearn._read.stream import LineBlock
from fastlearn._values import columns_named, columns_of, fold
from fastlearn.errors import DataError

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


def _records(lines: Iterable[bytes]) -> list[dict[str, Any]]:
    return [record for record in map(_record, lines) if isinstance(record, dict)]


def detect_keys(context: ReadContext, head: bytes) -> Layout:
    start = head.lstrip()
    location = f"{context.name}:{head[: len(head) - len(start)].count(10) + 1}"
    lines = b"".join(context.windows) or head[: head.find(b"\n", SAMPLE_BYTES) + 1 or None]
    sample = functools.cache(lambda count: _records(spread(list(filter(bytes.strip, io.BytesIO(lines))), count)))
    records = _records([start[: start.find(10)]] if context.windows else []) + sample(SAMPLE_ROWS)
    if not records and start.split(b"\n", 1)[0].strip() == b"{":
        raise DataError(f"{location}: this JSON object spans lines. {_AN_OBJECT_A_ROW}")
    if not records:
        raise DataError(f"{location}: {_record(start[: start.find(10)])} If this is another format, pass --format.")
    keys = set(itertools.islice(dict.fromkeys(key for record in records for key in record), _MAX_KEYS))
    names = list(columns_of([{key: None for key in record if key in keys} for record in records]))
    names += _later_keys(context, head, names)
    if len(records) == 1 and context.labelled:
        _refuse_table_in_one_object(location, records[0])
    inner = (path for record in records for path in _nested_paths(record, ()))
    paths: dict[str, KeyPath] = {name: (name,) for name in names}
    paths |= {".".join(path): path for path in dict.fromkeys(inner) if ".".join(path) not in names}
    kept = tuple(paths.values())[: len(names) + _MAX_KEYS]

    def values(column: int, count: int) -> list[Any]:
        return _column(sample(count), kept, column)

    nested = range(len(names), len(kept))
    return table_layout(context, "jsonl", list(paths)[: len(kept)], len(kept), values, nested=nested, paths=kept)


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


def _column(records: list[Any], paths: tuple[KeyPath, ...], column: int) -> list[Any]:
    """A record that lacks the key may have it in another letter case, unless that is another column's."""
    first, *inner = paths[column]
    keys = list({key for record in records if isinstance(record, dict) and first not in record for key in record})
    others = [keys[k] for k in columns_named(keys, first) if (keys[k],) not in paths]
    spellings = (next((key for key in others if key in record), first) for record in records)
    return [_value(record, (key, *inner)) for record, key in zip(records, spellings, strict=True)]


def _later_keys(context: ReadContext, head: bytes, names: list[str]) -> list[str]:
    """The keys that the options or the training file ask for, but that the first records happen to lack."""
    schema, known = context.schema, set(map(fold, names))
    given = [*context.options.names, *(feature.column.name for feature in schema.features)]
    keys = [key for key in given if json.dumps(key).encode() + b":" in head]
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
            return replace(parsed, line_ends=ends)
    return _parse_lines(block, layout, labelled)


def _parse_with_arrow(block: LineBlock, layout: Layout, labelled: bool, starts: Any) -> ParsedBatch | None:
    """The rows that start at `starts`, or None if pyarrow cannot read exactly those."""
    import pyarrow as pa  # only now, since it is slow to import
    import pyarrow.json

    from fastlearn._read.formats._arrow import parse_columns

    def fields(kinds: dict[KeyPath, Any]) -> Iterator[tuple[str, Any]]:
        for key in dict.fromkeys(path[0] for path in kinds):
            inner = {path[1:]: kind for path, kind in kinds.items() if path[0] == key}
            yield key, inner[()] if () in inner else pa.struct(list(fields(inner)))

    kinds = {layout.paths[column]: pa.string() for column in layout.text}
    typed = [*(layout.label_columns if labelled else ()), *(c for c in layout.inputs if c not in layout.text)]
    measured = [f.position for f in (*layout.features, layout.weight) if f and f.column.size]
    records = _records(itertools.islice(io.BytesIO(block.data), 20)) if typed else []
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
        if table.num_rows == starts.size and not any(_has_twin(block.data, table, key) for key in table.column_names):
            return parse_columns(table, layout, labelled, starts, block)
    return None


def _has_twin(data: bytes, table: Any, key: str) -> bool:
    """Whether rows that lack this key may have it in another letter case."""
    if not table[key].null_count or data.count(quoted := f'"{key}"'.encode()) >= table.num_rows:
        return False
    return data.lower().translate(None, b" _-").count(quoted.lower().translate(None, b" _-")) > data.count(quoted)


def _parse_lines(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    lines = block.data.split(b"\n")
    locations = starts_of(np.fromiter(map(len, lines), np.int64) + 1)[:-1][[bool(line.strip()) for line in lines]]
    found = [_record(line) for line in lines if line.strip()]
    parsed = ParsedBatch(Batch(no_inputs(len(found))), locations, block)
    broken = np.array([isinstance(record, str) for record in found], bool)
    parsed.flag(broken, "JSON that does not fit", lambda row: str(found[row]))
    records = [record if isinstance(record, dict) else {} for record in found]

    def column(position: int) -> list[Any]:
        values = _column(records, layout.paths, position)
        items = (value if isinstance(value, list) else [value] for value in values)
        nested = np.array([any(isinstance(item, list | dict) for item in own) for own in items], bool)
        advice = "A field of a record has a dotted name, such as review.body."
        message = f"{layout.column(position)} is nested, and so is no text or label. {advice}"
        parsed.flag(nested, "JSON that does not fit", message)
        return ["" if is_bad else value for value, is_bad in zip(values, (nested | broken).tolist(), strict=True)]

    add_values(parsed, layout, labelled, column)
    return parsed
