"""The compiled splitter of CSV and TSV.

pyarrow's reader loses rows after a quote that never closes, gives no line numbers and cannot take a very long row.
This one is strict: a cell that opens with a quote must end with one.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I32, I64, U8, I32In, U8In, inlined, kernel
from fastlearn._data import Texts
from fastlearn._read.stream._scan import NEWLINE, RETURN, append, byte_at, distinct_spans, find, is_blank
from fastlearn._reading import Quoting

OK, NEVER_CLOSES, TEXT_AFTER_QUOTE = range(3)
_BACKSLASH, _NULL = b"\\N"
#: What databases write for a null.
NULL_MARKER = "\\N"
_STANDARD = Quoting()


@dataclass(frozen=True)
class Cells:
    """The rows of a block. Cell `c` is `data[starts[c]:stops[c]]`, with its quotes."""

    data: bytes
    delimiter: str
    quotes: bool
    quoting: Quoting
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
        return self.array[self.starts] == ord(self.quoting.char)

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

    @property
    def _escaped(self) -> dict[str, str]:
        """What each character stands for after a backslash. Before any other, a backslash is text."""
        if not self.quoting.escapes:
            return {}
        letters = {} if self.quotes else {"n": "\n", "r": "\r", "t": "\t"}
        return {char: char for char in f"\\\r\n\"'{self.delimiter}"} | letters

    def _unquote(self, cell: str) -> str:
        quote = self.quoting.char
        if quoted := self.quotes and cell.startswith(quote):
            cell = cell[1:-1]
        if not self.quoting.escapes:
            return cell.replace(2 * quote, quote) if quoted else cell
        escaped, pairs = self._escaped, rf"(?s)\\(.)|{quote}({quote})" if quoted else r"(?s)\\(.)"
        return re.sub(pairs, lambda pair: escaped.get(pair[0][1], pair[0]), cell)

    def strings(self, row: int) -> list[str]:
        """One row's cells, for detection and messages: long ones are cut, unless they may be lists of labels."""
        cells = slice(self.rows[row], self.rows[row + 1])
        return self._strings(self.starts[cells], self.stops[cells])

    def column_strings(self, position: int, rows: NDArray[np.intp]) -> list[str]:
        """Like `strings`, for some rows of a column."""
        return self._strings(*(edges[rows] for edges in self.column(position)))

    def _strings(self, starts: NDArray[np.int32], stops: NDArray[np.int32]) -> list[str]:
        spans = zip(starts.tolist(), stops.tolist(), strict=True)
        data, quote = self.data, self.quoting.char
        cut = [
            (a, b if b - a <= 1000 else min(b, a + (1 << 20 if b"[" in data[a : a + 2] else 1000))) for a, b in spans
        ]
        cells = [data[a:b].decode("utf-8", "replace") for a, b in cut]
        return list(map(self._unquote, cells)) if self.quoting.escapes or quote in "".join(cells) else cells

    def equal_to(self, names: tuple[str, ...]) -> NDArray[np.bool_]:
        """The rows that are the header again, as in files joined by `cat`."""
        equal = np.zeros(self.errors.size, bool)
        # A document may well be the word "text". The first cell may follow a byte-order mark.
        if (column := max(range(1, len(names)), key=lambda c: len(names[c]), default=None)) is None:
            return equal
        (starts, stops), name, data = self.column(column), names[column].encode(), self.array
        quoted = self.quotes & (data[starts] == ord(self.quoting.char))
        starts, rows = starts + quoted, np.flatnonzero(stops - starts - 2 * quoted == len(name))
        for k, byte in enumerate(name):
            rows = rows[data[starts[rows] + k] == byte]
        for row in rows.tolist():
            cells = [cell.lstrip("\ufeff").strip().strip('"') for cell in self.strings(row)]
            equal[row] = list(filter(None, cells)) == list(filter(None, names))
        return equal

    def with_extra_joined(self, width: int) -> "Cells":
        """The rows with the cells beyond `width` as part of the last one, unless one of those is in quotes."""
        long = np.flatnonzero(self.widths > width)
        first, stop = self.rows[long] + width - 1, self.rows[long + 1]
        quoted = np.append(0, np.cumsum(self.opens_quote & self.quotes))
        bare = quoted[first] == quoted[stop]
        first, stop, stops = first[bare], stop[bare], self.stops.copy()
        stops[first] = stops[stop - 1]
        change = np.zeros(stops.size + 1, np.int32)
        change[first + 1], change[stop] = 1, -1
        kept = np.cumsum(change[:-1]) == 0
        rows = np.append(0, np.cumsum(kept))[self.rows].astype(np.int32)
        return replace(self, starts=self.starts[kept], stops=stops[kept], rows=rows)

    def texts(self, columns: tuple[int, ...], separators: bytes) -> Texts:
        """Each row's cells in these columns as one document. `separators[k]` joins the `k`th to those before."""
        out, offsets = np.empty(len(self.data), np.uint8), np.zeros(self.rows.size, np.int64)
        order, between = np.array(columns, np.int32), np.frombuffer(separators, np.uint8)
        escaped = np.zeros(256 if self.quoting.escapes else 0, np.uint8)
        for char, meaning in self._escaped.items():
            escaped[ord(char)] = ord(meaning)
        quote = ord(self.quoting.char) if self.quotes else -1
        _gather(self.array, self.starts, self.stops, self.rows, order, between, quote, escaped, out, offsets)
        return Texts(out[: offsets[-1]], offsets)


def split_cells(
    data: bytes,
    delimiter: str,
    quotes: bool,
    quoting: Quoting = _STANDARD,
    *,
    padded: bool = False,
    final: bool = True,
    empty_width: int = 0,
) -> Cells:
    """Split lines, the last of which ends in a line feed. Unless they are `final`, an open quote may close later.

    A row whose cells are all blank is kept only if `empty_width` is set and it has at least that many.
    """
    array, room = np.frombuffer(data, np.uint8), len(data) // 32 + 64
    quote = ord(quoting.char) if quotes else -1
    syntax = ord(delimiter), quote, bool(quoting.escapes), quoting.escapes == "all", padded
    while True:
        starts, stops, rows = (np.empty(room + 1, np.int32) for _ in range(3))
        errors = np.empty(room, np.uint8)
        count, consumed = _split(array, *syntax, final, empty_width, starts, stops, rows, errors)
        if count >= 0:
            cells = rows[count]
            arrays = starts[:cells], stops[:cells], rows[: count + 1], errors[:count]
            return Cells(data, delimiter, quotes, quoting, *arrays, consumed)
        room = min(8 * room, len(data) + 1)


@inlined
def _after_closing_quote(data: U8In, at: int, quote: int, escapes: bool) -> int:
    """The position after the quote that closes the one at `at`, or -1."""
    while True:
        at = find(data, at + 1, data.size, quote, _BACKSLASH if escapes else quote) + 1
        if at >= data.size:
            return -1
        if byte_at(data, at) != quote and byte_at(data, at - 1) == quote:
            return at


@inlined
def _is_escaped(data: U8In, start: int, at: int) -> bool:
    """Whether an odd number of backslashes, from `start` on, come just before `at`."""
    first = at
    while first > start and byte_at(data, first - 1) == _BACKSLASH:
        first -= 1
    return (at - first) % 2 == 1


@inlined
def _skip_padding(data: U8In, at: int, delimiter: int) -> int:
    while is_blank(byte_at(data, at)) and byte_at(data, at) != delimiter:
        at += 1
    return at


@kernel
def _split(
    data: U8In,
    delimiter: int,
    quote: int,
    escapes: bool,
    bare_escapes: bool,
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
        if byte_at(data, first) == quote:
            start, stop = first, _after_closing_quote(data, first, quote, escapes)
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
            end = find(data, first, data.size, delimiter, NEWLINE)
            if bare_escapes:
                while end + 1 < data.size and _is_escaped(data, first, end):
                    end = find(data, end + 1, data.size, delimiter, NEWLINE)
                if not final and _is_escaped(data, first, end):
                    break
            stop = end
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


@inlined
def _append_unescaped(out: U8, size: int, data: U8In, start: int, stop: int, quote: int, escaped: U8In) -> int:
    """Like `append`, with one byte for a doubled `quote`, and for a backslash and a byte that `escaped` lists."""
    while start < stop:
        byte = byte_at(data, start)
        if byte == _BACKSLASH and start + 1 < stop and escaped[byte_at(data, start + 1)]:
            byte, start = byte_at(escaped, byte_at(data, start + 1)), start + 1
        elif byte == quote:
            start += 1
        out[size] = byte
        size, start = size + 1, start + 1
    return size


@kernel
def _gather(
    data: U8In,
    starts: I32In,
    stops: I32In,
    rows: I32In,
    columns: I32In,
    separators: U8In,
    quote: int,
    escaped: U8In,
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
            if escaped.size and stop - start == 2 and data[start] == _BACKSLASH and data[start + 1] == _NULL:
                continue
            quoted = stop > start and byte_at(data, start) == quote
            start, stop = start + quoted, stop - quoted
            if start < stop and size > offsets[i]:
                out[size] = separators[k]
                size += 1
            if escaped.size:
                size = _append_unescaped(out, size, data, start, stop, quote if quoted else -1, escaped)
                continue
            while start < stop:
                end = min(find(data, start, stop, quote, quote) + 1, stop) if quoted else stop
                size, start = append(out, size, data, start, end), end + 1  # over the second of two quotes
        offsets[i + 1] = size
