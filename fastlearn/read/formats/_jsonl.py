"""JSON Lines. pyarrow parses a block whose values keep their types; any other block is parsed a line at a time."""

import contextlib
import io
import itertools
import json
from typing import Any

import numpy as np

from fastlearn._data import Batch, Texts, starts_of
from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, ReadContext
from fastlearn.read.detect import ColumnChooser, as_cell, as_name, fold
from fastlearn.read.formats._base import ParsedBatch, make_labels
from fastlearn.read.stream import LineBlock

_SAMPLE_ROWS = 1000
_MAX_KEYS = 1000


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
    if start.startswith(b"[") and start[1:100].lstrip().startswith(b"{"):
        raise DataError(
            f"{location}: this is one JSON array, not JSON Lines. Write an object a line, with `jq -c '.[]'`."
        )
    records = _first_records(head, _SAMPLE_ROWS)
    if not records:
        raise DataError(f"{location}: {_record(start[: start.find(10)])} If this is another format, pass --format.")
    names = list(dict.fromkeys(key for record in records for key in record))[:_MAX_KEYS]
    names += _later_keys(context, head, names)
    label, text = ColumnChooser(context, names, [[as_cell(r.get(name)) for r in records] for name in names]).choose()
    lists = label is not None and any(isinstance(record.get(names[label]), list) for record in records)
    return context.layout("jsonl", lists=lists, names=tuple(names), width=len(names), label=label, text=text)


def _later_keys(context: ReadContext, head: bytes, names: list[str]) -> list[str]:
    """The keys that the options or the training file ask for, but that the first records happen to lack."""
    schema, known = context.schema, set(map(fold, names))
    given = [column for column in (context.options.label, *context.options.text_columns) if isinstance(column, str)]
    keys = [key for column in given for key in column.split(",") if json.dumps(key).encode() + b":" in head]
    trained = [schema.names[column] for column in schema.text] if schema.names and schema.format == "jsonl" else []
    if known.intersection(map(fold, trained)):
        keys += trained
    return [key for key in dict.fromkeys(keys) if fold(key) not in known]


def parse(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    label = layout.names[layout.label] if labelled and layout.label is not None else None
    texts = [layout.names[column] for column in layout.text]
    data = block.array
    ends = np.flatnonzero(data == 10)
    starts = np.append(0, ends[:-1] + 1)
    starts = starts[ends - starts > (data[starts] == 13)]
    # pyarrow gives no line numbers, and takes objects that share or span lines. So it gets only the plain case.
    if starts.size and not block.invalid_at and (data[starts] == ord("{")).all():
        parsed = _parse_with_arrow(block, layout, label, texts, starts)
        if parsed is not None and not parsed.bad_rows:
            return parsed
    return _parse_lines(block, layout, label, texts)


def _parse_with_arrow(
    block: LineBlock, layout: Layout, label: str | None, texts: list[str], starts: Any
) -> ParsedBatch | None:
    """The rows that start at `starts`, or None if pyarrow cannot read exactly those."""
    import pyarrow as pa  # only now, since it is slow to import
    import pyarrow.json

    from fastlearn.read.formats._arrow import parse_columns

    fields = [(key, pa.string()) for key in texts]
    if label is not None:
        values = [record.get(label) for record in _first_records(block.data, 20)]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
        kind = types.get(next((type(item) for item in items if item is not None), str), pa.string())
        fields.append((label, pa.list_(kind) if any(isinstance(value, list) for value in values) else kind))
    with contextlib.suppress(pa.ArrowException, UnicodeError):
        table = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(fields), unexpected_field_behavior="ignore"),
        )
        if table.num_rows == starts.size:
            labels = None if label is None else table[label]
            return parse_columns(labels, [table[key] for key in texts], layout, starts, block)
    return None


def _parse_lines(block: LineBlock, layout: Layout, label: str | None, texts: list[str]) -> ParsedBatch:
    lines = block.data.split(b"\n")
    locations = starts_of(np.fromiter(map(len, lines), np.int64) + 1)[:-1][[bool(line.strip()) for line in lines]]
    rows = [_row(_record(line), layout, label, texts) for line in lines if line.strip()]
    documents = Texts.from_bytes([(text or "").encode(errors="replace") for text, _, _ in rows])
    labels = None
    if label is not None:
        names = [name for _, own, _ in rows for name in own or ()]
        starts = starts_of(np.array([len(own or ()) for _, own, _ in rows], np.int64))
        labels = make_labels(names, np.arange(len(names)), starts)
    missing = sum(text is None and not problem for text, _, problem in rows)
    parsed = ParsedBatch(Batch(documents, labels), locations, block, missing_texts=missing)
    parsed.flag(np.array([bool(row[2]) for row in rows], bool), "JSON that does not fit", lambda row: rows[row][2])
    if label is not None:
        parsed.flag_missing_labels(layout, np.array([own is None for _, own, _ in rows], bool))
    return parsed


def _row(
    record: dict[str, Any] | str, layout: Layout, label: str | None, texts: list[str]
) -> tuple[str | None, list[Any] | None, str]:
    """A record's document and labels, each None if missing, and what is wrong with it, if anything."""
    if isinstance(record, str):
        return None, None, record
    values: dict[str, Any] = {key: record.get(key) for key in (*texts, label) if key is not None}
    items = {key: value if isinstance(value, list) else [value] for key, value in values.items()}
    for key, own in items.items():
        if any(isinstance(item, list | dict) for item in own):
            return None, None, f"{layout.column(layout.names.index(key))} is nested, and so is no text or label."
    parts = [" ".join(v if isinstance(v, str) else as_name(v) for v in items[key] if v is not None) for key in texts]
    text = None if all(values[key] is None for key in texts) else "\n".join(filter(None, parts))
    if label is None or values[label] is None:
        return text, None, ""
    if layout.multi_label and isinstance(values[label], str):
        return text, values[label].split(layout.label_separator), ""
    names = [item for item in items[label] if item is not None and as_name(item)]
    return text, names if names or isinstance(values[label], list) else None, ""
