"""Columns of cells as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, I64, U8, F64Matrix, I32In, I64In, I64Matrix, Int, U8In, inlined, kernel
from fastlearn._data import MISSING, Texts, span_of, starts_of
from fastlearn.read.stream import SPACE, byte_at, scan
from fastlearn.read.values._dates import typed_date
from fastlearn.read.values._numbers import LONGEST_NUMBER, is_digit, typed_number

#: How cells are written. "plain" numbers have a decimal point and no commas. A "date" needs no order to be told.
NOTATIONS = ("date", "day first", "month first", "plain", "point", "comma", "vector")
_PLAIN, _WITH_POINT, _WITH_COMMA, _VECTOR = range(3, 7)
_NO_NUMBER = {*(word.casefold() for word in MISSING), "?", "-", "--", ".", "\u2013", "\u2014", "n.a.", "missing", "[]"}
_POINT, _COMMA, _ZERO, _OPEN, _CLOSE, _OPEN_SET, _CLOSE_SET = scan.byte_values(b".,0[]{}")
_LARGEST = float(np.finfo(np.float32).max)


class Grid(NamedTuple):
    """Row `i` has the cells `rows[i]:rows[i + 1]`, and cell `c` is `data[starts[c]:stops[c]]`."""

    data: U8In
    starts: I32In
    stops: I32In
    rows: I32In

    @classmethod
    def of(cls, columns: Sequence[Texts], n_rows: int) -> "Grid":
        bounds = np.zeros((n_rows + 1, len(columns)), np.int32)
        firsts = starts_of(np.array([column.n_bytes for column in columns], np.int64))
        for k, column in enumerate(columns):
            bounds[:, k] = column.offsets + (firsts[k] - column.offsets[0])
        data = np.concatenate([np.zeros(0, np.uint8), *(c.data[c.offsets[0] : c.offsets[-1]] for c in columns)])
        return cls(data, bounds[:-1].ravel(), bounds[1:].ravel(), np.arange(n_rows + 1, dtype=np.int32) * len(columns))

    def cell(self, row: int, column: int) -> str:
        at = self.rows[row] + column
        return self.data[self.starts[at] : self.stops[at]].tobytes().decode(errors="replace").strip()

    def spans(self, columns: Sequence[int]) -> NDArray[np.int64]:
        """Where these columns' cells are, as a `Table` keeps it."""
        spans = np.empty((self.rows.size - 1, len(columns)), np.int64)
        _find_spans(self, np.array(columns, np.int64), spans)
        return spans


def read_values(
    grid: Grid, columns: Sequence[int], notations: Sequence[str], sizes: Sequence[int]
) -> NDArray[np.float64]:
    """So many numbers from each of these columns. NaN is missing. A bad cell starts with infinity."""
    places, at = starts_of(np.array(sizes, np.int64)), np.array(columns, np.int64)
    values, kinds = (
        np.empty((grid.rows.size - 1, places[-1])),
        np.array(list(map(NOTATIONS.index, notations)), np.int64),
    )
    if _read(grid, at, kinds, places, values, np.empty(LONGEST_NUMBER, np.uint8), np.empty(6, np.int64)):
        rows, own = np.nonzero(np.isinf(values[:, places[:-1]]))
        cells = grid.rows[rows] + at[own]
        words, codes = scan.distinct_spans(grid.data.tobytes(), grid.starts[cells], grid.stops[cells])
        missing = np.array([word.strip().casefold() in _NO_NUMBER for word in words])[codes]
        values[rows[missing], places[own[missing]]] = np.nan
    return values


def parse_strings(cells: Sequence[str], notation: str, size: int = 1) -> NDArray[np.float64]:
    """What `read_values` gives for one column's cells; of a vector, only the first number."""
    grid = Grid.of([Texts.from_bytes([cell.encode(errors="replace") for cell in cells])], len(cells))
    return read_values(grid, [0], [notation], [size])[:, 0]


@kernel
def _find_spans(grid: Grid, columns: I64In, spans: I64Matrix) -> None:
    """Fill `spans`. A row that is too short has empty cells."""
    for i in range(spans.shape[0]):
        for k in range(columns.size):
            cell, spans[i, k] = np.uint64(grid.rows[i] + columns[k]), 0
            if cell < np.uint64(grid.rows[i + 1]):
                spans[i, k] = span_of(grid.starts[cell], grid.stops[cell])


@inlined
def _whole_number(data: U8In, start: int, stop: int) -> int:
    """The value of a short cell of digits alone, or -1."""
    value, fits = 0, stop - start < 16
    for at in range(start, stop if fits else start):
        value, fits = value * 10 + byte_at(data, at) - _ZERO, fits & is_digit(byte_at(data, at))
    return value if fits else -1


@inlined
def _vector(data: U8In, at: int, stop: int, values: F64, plain: U8) -> bool:
    """Fill `values` from a list in brackets, unless it is none or has another length."""
    if byte_at(data, at) not in (_OPEN, _OPEN_SET) or byte_at(data, stop - 1) not in (_CLOSE, _CLOSE_SET):
        return False
    count, start = 0, at + 1
    for end in range(at + 1, stop):
        if end == stop - 1 or byte_at(data, end) <= SPACE or byte_at(data, end) == _COMMA:
            if start < end:
                value = typed_number(data, start, end, _POINT, -1, plain)
                if count == values.size or not abs(value) <= _LARGEST:
                    return False
                values[count], count = value, count + 1
            start = end + 1
    return count == values.size


@kernel
def _read(grid: Grid, columns: I64In, kinds: I64In, places: I64In, values: F64Matrix, plain: U8, fields: I64) -> int:
    """Fill `values`, and return how many cells are bad."""
    data, bad = grid.data, 0
    for i in range(values.shape[0]):
        row = values[i]
        for k in range(columns.size):
            cell, kind = np.uint64(grid.rows[i] + columns[k]), kinds[k]
            start: Int = 0
            stop: Int = 0
            if cell < np.uint64(grid.rows[i + 1]):
                start, stop = np.int64(grid.starts[cell]), np.int64(grid.stops[cell])
            whole = _whole_number(data, start, stop) if start < stop and _PLAIN <= kind < _VECTOR else -1
            if whole >= 0:
                row[np.uint64(places[k])] = whole
                continue
            while start < stop and byte_at(data, start) <= SPACE:
                start += 1
            while start < stop and byte_at(data, stop - 1) <= SPACE:
                stop -= 1
            own = row[places[k] : places[k + 1]]
            if start == stop:
                value = np.nan
            elif kind < _PLAIN:
                value = typed_date(data, start, stop, kind, fields)
            elif kind < _VECTOR:
                decimal, thousands = (_COMMA, _POINT) if kind == _WITH_COMMA else (_POINT, _COMMA)
                value = typed_number(data, start, stop, decimal, -1 if kind == _PLAIN else thousands, plain)
            elif _vector(data, start, stop, own, plain):
                continue
            else:
                value = np.inf
            for place in range(own.size):
                own[place] = np.nan
            own[0] = np.inf if abs(value) > _LARGEST else value
            bad += abs(value) > _LARGEST
    return bad
