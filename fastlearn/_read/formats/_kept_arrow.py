"""Kept cells that pyarrow makes: from the typed columns of a table, and from the fields of lines."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastlearn._data import Kept, Texts
from fastlearn._read.formats._arrow import flattened, plain


def named_columns(table: Any, names: Sequence[str]) -> Any:
    """A table of these columns, which may be fields of records."""
    columns = [(table if name in table.column_names else flattened(table))[name] for name in names]
    return pa.table(columns, names=list(names))


def from_table(table: Any) -> Kept:
    cells, is_json = zip(*(_cells(plain(column)) for column in table.columns), strict=True)
    return Kept.of(table.column_names, cells, np.stack(is_json, axis=1))


def _cells(column: Any) -> tuple[Texts, NDArray[np.bool_]]:
    """A column's cells, and which are JSON. Dates are text, as are NaN and infinity, which JSON lacks."""
    kind = column.type
    with contextlib.suppress(pa.ArrowException):
        if not pa.types.is_nested(kind):
            cells, is_json = column.cast(pa.large_string()), column.is_null()
            if pa.types.is_floating(kind):
                is_json = pc.is_finite(column).fill_null(True)
            elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
                is_json = pc.true_unless_null(column).fill_null(True)
            return Texts.from_arrow(cells.fill_null("null")), np.from_dlpack(is_json.cast(pa.uint8())).astype(bool)
    values = [json.dumps(value, ensure_ascii=False, default=_spelled).encode() for value in column.to_pylist()]
    return Texts.from_bytes(values), np.ones(len(column), bool)


def _spelled(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def split_lines(lines: Texts, pattern: str, groups: Sequence[str]) -> list[Texts]:
    """What each of the pattern's named groups matches in each line. A label loses the blanks after it."""
    strings = pa.LargeStringArray.from_buffers(len(lines), pa.py_buffer(lines.offsets), pa.py_buffer(lines.data))
    fields = pc.extract_regex(strings, pattern)
    columns = (pc.struct_field(fields, group) for group in groups)
    return [
        Texts.from_arrow(pc.ascii_rtrim_whitespace(column) if group == "label" else column)
        for group, column in zip(groups, columns, strict=True)
    ]
