"""Kept cells and predictions as typed Arrow columns, for Parquet."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastlearn._data import Kept, KeptTable, Texts, starts_of
from fastlearn._inference._table_text import text_cells

_NUMBER, _TRUTH = set(b"-0123456789"), set(b"tf")  # how these start in JSON


def kept_columns(kept: Kept | KeptTable) -> list[Any]:
    """Text stays text, and so does a nested JSON value. JSON's numbers and booleans keep their types."""
    if isinstance(kept, KeptTable):
        return list(kept.to_arrow().columns)
    cells, texts, width = kept.cells, text_cells(kept), len(kept.names)
    firsts = np.where(np.diff(cells.offsets) > 0, np.append(cells.data, 0)[cells.offsets[:-1]], ord("n"))
    columns = []
    for c in range(width):
        is_json, first = kept.is_json[:, c], firsts[c::width]
        is_null = is_json & (first == ord("n"))
        column = _strings(texts.take(np.arange(c, len(texts), width)), is_null)
        starts = set(np.unique(first[~is_null]).tolist()) if is_json.all() else {ord('"')}
        columns.append(_typed(column, starts))
    return columns


def _strings(texts: Texts, is_null: NDArray[np.bool_]) -> Any:
    buffers = map(pa.py_buffer, (texts.offsets, texts.data, np.packbits(~is_null, bitorder="little")))
    return pa.LargeStringArray.from_buffers(len(texts), *buffers).cast(pa.string())


def _typed(column: Any, starts: set[int]) -> Any:
    if not starts:
        return pa.nulls(len(column))
    if starts <= _TRUTH:
        return column.cast(pa.bool_())
    with contextlib.suppress(pa.ArrowException):
        if starts <= _NUMBER:
            # An id that is too long for an integer stays text, and is not rounded.
            has_fractions = pc.any(pc.match_substring_regex(column, "[.eE]")).as_py()
            return column.cast(pa.float64() if has_fractions else pa.int64())
    return column


def as_lists(items: Any, counts: NDArray[np.intp]) -> Any:
    return pa.ListArray.from_arrays(starts_of(counts).astype(np.int32), items)
