"""Columns of cells as numbers. A kernel reads the plain ones, and the grammar in `_values` the rest, shape by shape."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, I64, U8, F64Matrix, I32In, I64In, I64Matrix, Int, U8In, inlined, kernel
from fastlearn._data import TableColumn, Texts, span_of, starts_of
from fastlearn._read._layout import Feature
from fastlearn._read.stream import SPACE, byte_at, scan
from fastlearn._read.values._numbers import is_digit, read_number
from fastlearn._values import (
    AS_NUMBERS,
    LARGEST,
    LONGEST_NUMBER,
    date_format,
    number_format,
    seconds_by_format,
    seconds_by_number,
    values_in,
)

_WITH_POINT, _WITH_COMMA, _VECTOR, _DATE = range(4)
_KINDS = {"comma": _WITH_COMMA, "vector": _VECTOR, "date": _DATE, "day first": _DATE, "month first": _DATE}
_POINT, _COMMA, _ZERO, _OPEN, _CLOSE, _OPEN_SET, _CLOSE_SET = b".,0[]{}"
_LARGEST = LARGEST  # kernels take their constants from files that hold kernels
_MOST_RUNS = 9  # of digits, in a date with a fraction of a second and a zone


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


def read_values(grid: Grid, columns: Sequence[int], features: Sequence[Feature]) -> NDArray[np.float64]:
    """Each feature's numbers, from its column of the grid. NaN is missing. A bad cell starts with infinity."""
    places = starts_of(np.array([feature.column.size for feature in features], np.int64))
    kinds = np.array([_KINDS.get(feature.notation, _WITH_POINT) for feature in features], np.int64)
    values, unread = np.empty((grid.rows.size - 1, places[-1])), np.zeros(len(features), np.int64)
    _read_plain(grid, np.array(columns, np.int64), kinds, places, values, unread, np.empty(LONGEST_NUMBER, np.uint8))
    for k, feature in enumerate(features):
        own = values[:, places[k] : places[k + 1]]
        rows = np.flatnonzero(own[:, 0] == np.inf) if unread[k] else ()
        if feature.notation in AS_NUMBERS:
            own[:, 0] = seconds_by_number(own[:, 0], feature.notation)
        if len(rows):
            own[rows] = _by_shape(grid, np.asarray(rows), columns[k], feature)
    return values


def parse_strings(cells: Sequence[str], notation: str, size: int = 1, utc: bool = True) -> NDArray[np.float64]:
    """What `read_values` gives for one column's cells; of a vector, only the first number."""
    role = {_VECTOR: "vector", _DATE: "date"}.get(_KINDS.get(notation, _WITH_POINT), "number")
    grid = Grid.of([Texts.from_bytes([cell.encode(errors="replace") for cell in cells])], len(cells))
    return read_values(grid, [0], [Feature(0, TableColumn("", role, size), notation, utc)])[:, 0]


def read_cell(cell: Any, feature: Feature) -> list[float]:
    """What `read_values` gives, for one cell of any type."""
    try:
        return values_in(cell, feature.column.role, feature.column.size, feature.notation, bool(feature.utc))
    except (ValueError, TypeError, OverflowError):
        return [np.inf] * feature.column.size


def _by_shape(grid: Grid, rows: NDArray[np.intp], column: int, feature: Feature) -> NDArray[np.float64]:
    """Cells that differ only in their digits have one format, so the grammar looks at the first of each shape."""
    shapes, digits = np.empty(rows.size, np.int64), np.empty(rows.size)
    runs = np.empty((_MOST_RUNS, rows.size), np.int64)
    _find_shapes(grid, grid.rows[rows] + np.int32(column), shapes, digits, runs)
    groups: list[Any] = [slice(None)]
    if (shapes != shapes[0]).any():
        order = np.argsort(shapes)
        groups = np.split(order, np.flatnonzero(np.diff(shapes[order])) + 1)
    values, read = np.empty((rows.size, feature.column.size)), functools.cache(lambda cell: read_cell(cell, feature))
    for group in groups:
        first, role = grid.cell(rows[group][0], column), feature.column.role
        if role == "date" and (date := date_format(first, feature.notation)):
            values[group, 0] = seconds_by_format(date, runs[:, group], bool(feature.utc))
        elif role == "number" and (number := number_format(first, feature.notation)) and not number[2]:
            values[group, 0] = (digits[group] / number[0]).clip(-LARGEST, LARGEST)
        else:
            are_alike = not any(map(str.isdigit, first)) or (role == "number" and read(first) == [np.inf])
            values[group] = read(first) if are_alike else [read(grid.cell(row, column)) for row in rows[group]]
    return values


@kernel
def _find_shapes(grid: Grid, cells: I32In, shapes: I64, digits: F64, runs: I64Matrix) -> None:
    """Fill in a hash of each cell's shape and of whether it starts with 0, all its digits as a number, and each run."""
    for i in range(cells.size):
        digest, number, run, count = scan.FNV_START, 0.0, 0, 0
        was_digit = False
        for at in range(grid.starts[cells[i]], grid.stops[cells[i]]):
            byte = byte_at(grid.data, at)
            if is_digit(byte):
                run, count = run * 10 * was_digit + byte - _ZERO, count + (not was_digit)
                number, runs[min(count, _MOST_RUNS) - 1, i] = number * 10 + (byte - _ZERO), run
                byte = _ZERO + (number > 0)
            digest, was_digit = (digest ^ np.uint64(byte)) * scan.FNV_PRIME, is_digit(byte)
        shapes[i], digits[i] = digest, number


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
def _plain_number(data: U8In, start: int, stop: int, point: int, room: U8) -> float:
    """A number with no more than a sign, a decimal mark and an exponent; or infinity. `room` is overwritten."""
    size = min(stop - start, room.size - 1)
    for k in range(size):
        byte = byte_at(data, start + k)
        room[k] = _POINT if byte == point else 0 if byte == _POINT else byte
    room[size] = 0
    value, end = read_number(room[: size + 1], 0)
    return value if end == stop - start and abs(value) <= _LARGEST else np.inf


@inlined
def _vector(data: U8In, at: int, stop: int, values: F64, room: U8) -> bool:
    """Fill `values` from a list of plain numbers in brackets, unless it is none or has another length."""
    if byte_at(data, at) not in (_OPEN, _OPEN_SET) or byte_at(data, stop - 1) not in (_CLOSE, _CLOSE_SET):
        return False
    count, start = 0, at + 1
    for end in range(at + 1, stop):
        if end == stop - 1 or byte_at(data, end) <= SPACE or byte_at(data, end) == _COMMA:
            if start < end:
                value = _plain_number(data, start, end, _POINT, room)
                if count == values.size or value == np.inf:
                    return False
                values[count], count = value, count + 1
            start = end + 1
    return count == values.size


@kernel
def _read_plain(
    grid: Grid, columns: I64In, kinds: I64In, places: I64In, values: F64Matrix, unread: I64, room: U8
) -> None:
    """Fill `values`, with infinity for each cell that is not plain, and count those of each column in `unread`."""
    data = grid.data
    for i in range(values.shape[0]):
        row = values[i]
        for k in range(columns.size):
            cell, kind = np.uint64(grid.rows[i] + columns[k]), kinds[k]
            start: Int = 0
            stop: Int = 0
            if cell < np.uint64(grid.rows[i + 1]):
                start, stop = np.int64(grid.starts[cell]), np.int64(grid.stops[cell])
            whole = _whole_number(data, start, stop) if start < stop and kind < _VECTOR else -1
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
            elif kind < _VECTOR:
                value = _plain_number(data, start, stop, _COMMA if kind == _WITH_COMMA else _POINT, room)
            elif kind == _VECTOR and _vector(data, start, stop, own, room):
                continue
            else:
                value = np.inf
            for place in range(own.size):
                own[place] = value
            unread[k] += value == np.inf
