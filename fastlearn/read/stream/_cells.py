"""The compiled splitter of CSV and TSV.

pyarrow's reader loses rows after a quote that never closes, gives no line numbers and cannot take a very long row.
This one is strict: a cell that opens with a quote must end with one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I32, I64, U8, I32In, U8In, inlined, kernel
from fastlearn._data import Texts
from fastlearn.read.stream._scan import NEWLINE, QUOTE, RETURN, append, byte_at, distinct_spans, find, is_blank

OK, NEVER_CLOSES, TEXT_AFTER_QUOTE = range(3)


@dataclass(frozen=True)
class Cells:
    """The rows of a block. Cell `c` is `data[starts[c]:stops[c]]`, with its quotes."""

    data: bytes
    quotes: bool
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]
    #: Row `i` has the cells `rows[i]:rows[i + 1]`.
    rows: NDArray[np.int32]
    #: For each row, OK or what is wrong with the quote that opens its last cell.
    errors: NDArray[np.uint8]
    #: The bytes that these rows take. After them comes a row whose quote is still open.
    consumed: int

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @property
    def opens_quote(self) -> NDArray[np.bool_]:
        """For each cell, whether its first character is a quote."""
        return self.array[self.starts] == QUOTE

    @property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(self.rows)

    @property
    def locations(self) -> NDArray[np.int32]:
        return self.starts[self.rows[:-1]]

    def column(self, position: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Where each row's cell starts and stops. It is empty if the row is too short."""
        cells = self.rows[:-1] + position
        present = cells < self.rows[1:]
        starts = self.starts.take(cells, mode="clip")
        return starts, np.where(present, self.stops.take(cells, mode="clip"), starts)

    def distinct(self, position: int) -> tuple[list[str], NDArray[np.int32]]:
        """A column's distinct values, and which of them each row has."""
        values, codes = distinct_spans(self.data, *self.column(position))
        return [self._unquote(value) for value in values], codes

    def _unquote(self, cell: str) -> str:
        return cell[1:-1].replace('""', '"') if self.quotes and cell.startswith('"') else cell

    def strings(self, row: int) -> list[str]:
        """One row's cells, for detection and messages: long ones are cut."""
        cells = slice(self.rows[row], self.rows[row + 1])
        spans = zip(self.starts[cells].tolist(), self.stops[cells].tolist(), strict=True)
        return [self._unquote(self.data[a : min(b, a + 1000)].decode(errors="replace")) for a, b in spans]

    def texts(self, columns: tuple[int, ...], separators: bytes) -> Texts:
        """Each row's cells in these columns as one document. `separators[k]` joins the `k`th to those before."""
        out, offsets = np.empty(len(self.data), np.uint8), np.zeros(self.rows.size, np.int64)
        order, between = np.array(columns, np.int32), np.frombuffer(separators, np.uint8)
        _gather(self.array, self.starts, self.stops, self.rows, order, between, self.quotes, out, offsets)
        return Texts(out[: offsets[-1]], offsets)


def split_cells(
    data: bytes, delimiter: str, quotes: bool, *, padded: bool = False, final: bool = True, empty_width: int = 0
) -> Cells:
    """Split lines, the last of which ends in a line feed. Unless they are `final`, an open quote may close later.

    A row whose cells are all blank is kept only if `empty_width` is set and it has at least that many.
    """
    array, room = np.frombuffer(data, np.uint8), len(data) // 32 + 64
    while True:
        starts, stops, rows = (np.empty(room + 1, np.int32) for _ in range(3))
        errors = np.empty(room, np.uint8)
        count, consumed = _split(array, ord(delimiter), quotes, padded, final, empty_width, starts, stops, rows, errors)
        if count >= 0:
            cells = rows[count]
            return Cells(data, quotes, starts[:cells], stops[:cells], rows[: count + 1], errors[:count], consumed)
        room = min(8 * room, len(data) + 1)


@inlined
def _after_closing_quote(data: U8In, at: int) -> int:
    """The position after the quote that closes the one at `at`, or -1."""
    while True:
        at = find(data, at + 1, data.size, QUOTE, QUOTE) + 1
        if at >= data.size:
            return -1
        if byte_at(data, at) != QUOTE:
            return at


@inlined
def _skip_padding(data: U8In, at: int, delimiter: int) -> int:
    while is_blank(byte_at(data, at)) and byte_at(data, at) != delimiter:
        at += 1
    return at


@kernel
def _split(
    data: U8In,
    delimiter: int,
    quotes: bool,
    padded: bool,
    final: bool,
    empty_width: int,
    starts: I32,
    stops: I32,
    rows: I32,
    errors: U8,
) -> tuple[int, int]:
    """Fill the arrays of `Cells`. Returns the number of rows, or -1 if the arrays are too short, and `consumed`."""
    count = cells = at = row_start = 0
    rows[0] = 0
    filled = False
    while at < data.size:
        if cells == errors.size:
            return -1, 0
        first, error = _skip_padding(data, at, delimiter), OK
        if quotes and byte_at(data, first) == QUOTE:
            start, stop = first, _after_closing_quote(data, first)
            if stop < 0 and not final:
                break
            end = _skip_padding(data, stop, delimiter) if stop >= 0 else first
            if byte_at(data, end) != delimiter and byte_at(data, end) != NEWLINE:
                # Only the line on which the quote opens is lost: the next line starts a new row.
                error = NEVER_CLOSES if stop < 0 else TEXT_AFTER_QUOTE
                stop = end = find(data, first, data.size, NEWLINE, NEWLINE)
            # `""` alone on a line is how an empty document is written; among other empty cells it is a blank row.
            filled |= stop - start > 2 or error != OK or (at == row_start and byte_at(data, end) == NEWLINE)
        else:
            start = first if padded else at
            stop = end = find(data, first, data.size, delimiter, NEWLINE)
            while stop > start and byte_at(data, stop - 1) == RETURN:
                stop -= 1
            filled |= end > first
        starts[cells], stops[cells] = start, stop
        cells, at = cells + 1, end + 1
        if byte_at(data, end) == NEWLINE:
            if filled or 0 < empty_width <= cells - rows[count]:
                errors[count] = error
                count += 1
                rows[count] = cells
            cells, row_start, filled = rows[count], at, False
    return count, row_start


@kernel
def _gather(
    data: U8In,
    starts: I32In,
    stops: I32In,
    rows: I32In,
    columns: I32In,
    separators: U8In,
    quotes: bool,
    out: U8,
    offsets: I64,
) -> None:
    """Fill `out` and `offsets` with each row's cells in the distinct `columns`, unquoted and joined."""
    size = 0
    for i in range(rows.size - 1):
        for k in range(columns.size):
            cell = rows[i] + columns[k]
            if cell >= rows[i + 1]:
                continue
            start, stop = starts[cell], stops[cell]
            quoted = quotes and stop > start and byte_at(data, start) == QUOTE
            start, stop = start + quoted, stop - quoted
            if start < stop and size > offsets[i]:
                out[size] = separators[k]
                size += 1
            while start < stop:
                end = min(find(data, start, stop, QUOTE, QUOTE) + 1, stop) if quoted else stop
                size, start = append(out, size, data, start, end), end + 1  # over the second of two quotes
        offsets[i + 1] = size
