"""The compiled splitter of CSV and TSV.

pyarrow's reader loses rows after a quote that never closes, gives no line numbers and cannot take a very long row.
This one is strict: a cell that opens with a quote must end with one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I32, I64, U8, I32In, U8In, inlined, kernel
from fastlearn._data import Texts
from fastlearn.read.stream._scan import NEWLINE, QUOTE, RETURN, append, byte_at, find, is_blank

SOUND, NEVER_CLOSES, TEXT_AFTER_QUOTE = range(3)
_NEVER = 1 << 62


@dataclass(frozen=True)
class Cells:
    """The rows of a block. Cell `c` is `data[starts[c]:stops[c]]`, with its quotes."""

    data: bytes
    quotes: bool
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]
    #: Row `i` has the cells `rows[i]:rows[i + 1]`.
    rows: NDArray[np.int32]
    #: For each row, SOUND or what is wrong with the quote that opens its last cell.
    flaws: NDArray[np.uint8]
    #: The bytes that these rows take. Beyond is a row whose quote is still open.
    consumed: int

    @property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(self.rows)

    @property
    def places(self) -> NDArray[np.int32]:
        return self.starts[self.rows[:-1]]

    def column(self, position: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Where each row's cell starts and stops. It is empty if the row is too short."""
        cells = self.rows[:-1] + position
        present = cells < self.rows[1:]
        starts = self.starts.take(cells, mode="clip")
        return starts, np.where(present, self.stops.take(cells, mode="clip"), starts)

    def unquote(self, cell: str) -> str:
        return cell[1:-1].replace('""', '"') if self.quotes and cell.startswith('"') else cell

    def strings(self, row: int) -> list[str]:
        """One row's cells, for detection and messages: long ones are cut."""
        cells = slice(self.rows[row], self.rows[row + 1])
        spans = zip(self.starts[cells].tolist(), self.stops[cells].tolist(), strict=True)
        return [self.unquote(self.data[a : min(b, a + 1000)].decode(errors="replace")) for a, b in spans]

    def texts(self, columns: tuple[int, ...], joints: bytes) -> Texts:
        """Each row's cells in these columns as one document. `joints[k]` goes before the `k`th, unless it is first."""
        out, offsets = np.empty(len(self.data), np.uint8), np.zeros(self.rows.size, np.int64)
        data, order = np.frombuffer(self.data, np.uint8), np.array(columns, np.int32)
        _gather(
            data, self.starts, self.stops, self.rows, order, np.frombuffer(joints, np.uint8), self.quotes, out, offsets
        )
        return Texts(out[: offsets[-1]], offsets)


def split(
    data: bytes, delimiter: str, quotes: bool, *, padded: bool = False, final: bool = True, empty_width: int = _NEVER
) -> Cells:
    """Split lines, the last of which ends in a line feed. Unless they are `final`, an open quote may close later.

    A row whose cells are all blank is kept only if it has at least `empty_width` of them.
    """
    room = len(data) // 32 + 64
    while True:
        starts, stops, rows = (np.empty(room + 1, np.int32) for _ in range(3))
        flaws = np.empty(room, np.uint8)
        count, consumed = _split(
            np.frombuffer(data, np.uint8),
            ord(delimiter),
            quotes,
            padded,
            final,
            empty_width,
            starts,
            stops,
            rows,
            flaws,
        )
        if count >= 0:
            cells = rows[count]
            return Cells(data, quotes, starts[:cells], stops[:cells], rows[: count + 1], flaws[:count], consumed)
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
def _skip_blanks(data: U8In, at: int, delimiter: int) -> int:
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
    flaws: U8,
) -> tuple[int, int]:
    """Fill the arrays of `Cells`. Returns the number of rows, or -1 if the arrays are too short, and `consumed`."""
    count = cells = at = row_start = 0
    rows[0] = 0
    filled = False
    while at < data.size:
        if cells == flaws.size:
            return -1, 0
        first, flaw = _skip_blanks(data, at, delimiter), SOUND
        if quotes and byte_at(data, first) == QUOTE:
            start, stop = first, _after_closing_quote(data, first)
            if stop < 0 and not final:
                break
            end = _skip_blanks(data, stop, delimiter) if stop >= 0 else first
            if byte_at(data, end) != delimiter and byte_at(data, end) != NEWLINE:
                # The damage is held to the line on which the quote opens.
                flaw = NEVER_CLOSES if stop < 0 else TEXT_AFTER_QUOTE
                stop = end = find(data, first, data.size, NEWLINE, NEWLINE)
            # `""` alone on a line is how an empty document is written; among other empty cells it is a blank row.
            filled |= stop - start > 2 or flaw != SOUND or (at == row_start and byte_at(data, end) == NEWLINE)
        else:
            start = first if padded else at
            stop = end = find(data, first, data.size, delimiter, NEWLINE)
            while stop > start and byte_at(data, stop - 1) == RETURN:
                stop -= 1
            filled |= end > first
        starts[cells], stops[cells] = start, stop
        cells, at = cells + 1, end + 1
        if byte_at(data, end) == NEWLINE:
            if filled or cells - rows[count] >= empty_width:
                flaws[count] = flaw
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
    joints: U8In,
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
                out[size] = joints[k]
                size += 1
            while start < stop:
                end = min(find(data, start, stop, QUOTE, QUOTE) + 1, stop) if quoted else stop
                size, start = append(out, size, data, start, end), end + 1  # over the second of two quotes
        offsets[i + 1] = size
