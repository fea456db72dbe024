"""The one writer of tabular output: cells as lines of CSV, TSV or JSON, with no Python object for a row."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, U8, I64In, Int, U8In, inlined, kernel
from fastlearn._data import Kept, Texts, starts_of
from fastlearn._system import printable

_TAB, _LINE_FEED, _RETURN, _SPACE, _QUOTE, _APOSTROPHE, _BACKSLASH, _COMMA = np.array(list(b"\t\n\r \"'\\,"), np.int64)
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8).copy()
#: What each letter means after a backslash in JSON. Any other character stands for itself.
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8).copy()

#: A cell that has none of the first bytes, and starts with none of the second, needs neither quotes nor a guard.
_SPECIAL = np.isin(np.arange(256), list(b'\t\n\r",')).view(np.uint8)
_SPECIAL_FIRST = np.isin(np.arange(256), [*range(33), *b"=+-@'"]).view(np.uint8)
_GUARDED = (
    "Some cells start with =, +, - or @, and a spreadsheet would run them as formulas, so they are written with a ' "
    "before them. To write them as they are, pass --verbatim."
)

Warn = Callable[[str], None]


class Grid(NamedTuple):
    """The numbers of each row's cells, which are `cells[starts[i]:starts[i + 1]]`. A cell may stand in many rows."""

    cells: NDArray[np.int64]
    starts: NDArray[np.int64]

    @classmethod
    def in_order(cls, widths: NDArray[np.int64]) -> "Grid":
        return cls(np.arange(widths.sum(), dtype=np.int64), starts_of(widths))


def delimited_lines(cells: Texts, grid: Grid, delimiter: str, verbatim: bool, warn: Warn) -> str:
    """Rows as CSV or TSV. Unless `verbatim`, a cell that a spreadsheet would run as a formula gets an apostrophe."""
    n_bytes = int(np.diff(cells.offsets).take(grid.cells).sum())
    out = np.empty(2 * n_bytes + 4 * len(grid.cells) + len(grid.starts), np.uint8)
    size, guarded = _write_delimited(cells.data, cells.offsets, *grid, ord(delimiter), not verbatim, out)
    if guarded:
        warn(_GUARDED)
    return str(out[:size].data, errors="replace")


def tsv_lines(rows: Sequence[Sequence[str]], verbatim: bool, warn: Warn) -> str:
    """`delimited_lines` of a few rows of strings, each on one line."""
    cells = Texts.from_bytes([printable(cell).encode() for row in rows for cell in row])
    return delimited_lines(cells, Grid.in_order(np.fromiter(map(len, rows), np.int64)), "\t", verbatim, warn)


def text_cells(table: Kept) -> Texts:
    """The cells, with each JSON string as what it stands for."""
    cells, is_json = table.cells, table.is_json.view(np.uint8).ravel()
    if is_json.any():
        cells = Texts(np.empty(cells.n_bytes, np.uint8), np.zeros(len(cells) + 1, np.int64))
        _unescape(table.cells.data, table.cells.offsets, is_json, cells.data, cells.offsets)
    return cells


def json_lines(table: Kept) -> str:
    """An object for each row. The names must be distinct."""
    cells, keys = table.cells, Texts.from_bytes([name + b":" for name in json_strings(table.names)])
    out = np.empty(6 * cells.n_bytes + 3 * len(cells) + len(table.is_json) * (keys.n_bytes + 3), np.uint8)
    size = _write_json(cells.data, cells.offsets, table.is_json.view(np.uint8).ravel(), keys.data, keys.offsets, out)
    return str(out[:size].data, errors="replace")


def exact_numbers(numbers: NDArray[np.float64]) -> Texts:
    """Each in the fewest digits that read back as the same number, and never like an integer."""
    import pyarrow as pa

    column = pa.Array.from_buffers(pa.float64(), numbers.size, [None, pa.py_buffer(numbers)])
    cells = Texts.from_arrow(column.cast(pa.string()))
    if not (whole := np.flatnonzero(numbers == np.floor(numbers))).size:
        return cells
    values, codes = np.unique(numbers[whole], return_inverse=True)
    order = np.arange(numbers.size)
    order[whole] = numbers.size + codes
    return cells.joined([Texts.from_bytes([repr(value).encode() for value in values.tolist()])]).take(order)


def json_strings(texts: Sequence[str]) -> list[bytes]:
    return [json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace") for text in texts]


@inlined
def _put(out: U8, size: int, byte: Int) -> int:
    out[np.uint64(size)] = byte
    return size + 1


@inlined
def _is_formula(cell: U8In) -> bool:
    """Whether `=`, `+`, `-` or `@` opens more than a number. Apostrophes may come first, so a guard can be undone."""
    at = 0
    while at < cell.size and cell[at] == _APOSTROPHE:
        at += 1
    quoted = at > 0
    while at < cell.size and cell[at] <= _SPACE:
        at += 1
    if at == cell.size or not (cell[at] == ord("=") or cell[at] == ord("@") or _is_sign(cell[at])):
        return False
    plain = not quoted and (_is_sign(cell[at]) or at + 1 == cell.size)
    for k in range(at + 1, cell.size if plain else 0):
        digit = ord("0") <= cell[k] <= ord("9") or cell[k] == ord(".") or cell[k] == _COMMA or cell[k] == ord("%")
        exponent = cell[k] | 32 == ord("e") and ord("0") <= cell[k - 1] <= ord("9")
        plain &= digit or exponent or (_is_sign(cell[k]) and cell[k - 1] | 32 == ord("e"))
    return not plain


@inlined
def _is_sign(byte: Int) -> bool:
    return (byte == ord("+")) | (byte == ord("-"))


@inlined
def _needs_quotes(cell: U8In, delimiter: int) -> bool:
    """Most readers of TSV take a quote for text, so there only one that opens the cell needs them."""
    special, other = False, _QUOTE if delimiter == _COMMA else delimiter
    for byte in cell:
        special |= (byte == delimiter) | (byte == _LINE_FEED) | (byte == _RETURN) | (byte == other)
    at = 0
    while at < cell.size and cell[at] == _SPACE:
        at += 1
    return special or (at < cell.size and cell[at] == _QUOTE)


@inlined
def _put_special(out: U8, size: int, cell: U8In, quoted: bool, guarded: bool) -> int:
    if quoted:
        size = _put(out, size, _QUOTE)
    if guarded:
        size = _put(out, size, _APOSTROPHE)
    for byte in cell:
        out[np.uint64(size)] = out[np.uint64(size + 1)] = byte
        size += 1 + (quoted & (byte == _QUOTE))
    return _put(out, size, _QUOTE) if quoted else size


@kernel
def _write_delimited(
    data: U8In, offsets: I64In, cells: I64In, row_starts: I64In, delimiter: int, guard: bool, out: U8
) -> tuple[int, int]:
    """Fill `out`. Returns its size, and the number of cells that were guarded."""
    size = n_guarded = 0
    for i in range(row_starts.size - 1):
        for c in range(row_starts[i], row_starts[i + 1]):
            start, stop = offsets[np.uint64(cells[c])], offsets[np.uint64(cells[c] + 1)]
            special = _SPECIAL_FIRST[data[np.uint64(start)]] if start < stop else np.uint8(0)
            for k in range(stop - start):
                out[np.uint64(size + k)] = byte = data[np.uint64(start + k)]
                special |= _SPECIAL[byte]
            if special:
                cell = data[start:stop]
                guarded = guard and _is_formula(cell)
                size, n_guarded = (
                    _put_special(out, size, cell, _needs_quotes(cell, delimiter), guarded),
                    n_guarded + guarded,
                )
            else:
                size += stop - start
            size = _put(out, size, delimiter)
        size += row_starts[i] == row_starts[i + 1]
        out[size - 1] = _LINE_FEED
    return size, n_guarded


@kernel
def _write_json(data: U8In, offsets: I64In, is_json: U8In, keys: U8In, key_offsets: I64In, out: U8) -> int:
    """Fill `out`, and return its size. The readers let control characters into JSON strings, so those are escaped."""
    size, width = 0, key_offsets.size - 1
    for first in range(0, offsets.size - 1, width):
        out[size] = ord("{")
        size += 1
        for c in range(first, first + width):
            cell, is_text = data[offsets[c] : offsets[c + 1]], not is_json[c]
            if not (is_text or cell.size):
                continue
            for byte in keys[key_offsets[c - first] : key_offsets[c - first + 1]]:
                out[size] = byte
                size += 1
            out[size], in_string, escaped = _QUOTE, is_text, False
            size += is_text
            for byte in cell:
                if byte < _SPACE and in_string:
                    out[size], out[size + 1], out[size + 2], out[size + 3] = _BACKSLASH, ord("u"), ord("0"), ord("0")
                    out[size + 4], out[size + 5] = _HEX[byte >> 4], _HEX[byte & 15]
                    if (byte == _LINE_FEED) | (byte == _TAB):
                        out[size + 1] = ord("n") if byte == _LINE_FEED else ord("t")
                        size -= 4
                    size += 6
                    continue
                if is_text and (byte == _QUOTE) | (byte == _BACKSLASH):
                    size = _put(out, size, _BACKSLASH)
                elif not is_text:
                    in_string ^= byte == _QUOTE and not escaped
                    escaped = byte == _BACKSLASH and not escaped
                out[np.uint64(size)] = byte if byte >= _SPACE else _SPACE
                size += 1
            out[size] = _QUOTE
            size = _put(out, size + is_text, _COMMA)
        size -= out[size - 1] == _COMMA
        out[size], out[size + 1] = ord("}"), _LINE_FEED
        size += 2
    return size


@inlined
def _code_unit(cell: U8In, at: Int) -> int:
    r"""The number in a `\uXXXX` at this place, or -1 if there is none."""
    if at + 6 > cell.size or cell[at] != _BACKSLASH or cell[at + 1] != ord("u"):
        return -1
    code = 0
    for byte in cell[at + 2 : at + 6]:
        code = code << 4 | ((np.int64(byte) & 15) + 9 * (byte > ord("9"))) & 15
    return code


@kernel
def _unescape(data: U8In, offsets: I64In, is_json: U8In, out: U8, new_offsets: I64) -> None:
    """Fill `out` and `new_offsets` with the cells as text: a JSON string is what it stands for, and null is nothing.

    Half a surrogate pair has no UTF-8, and stays an escape.
    """
    size = 0
    for c in range(offsets.size - 1):
        cell = data[offsets[c] : offsets[c + 1]]
        is_string = is_json[c] != 0 and cell.size > 1 and cell[0] == _QUOTE
        is_null = is_json[c] != 0 and cell.size == 4 and cell[0] == ord("n")
        at, stop = np.int64(is_string), 0 if is_null else cell.size - is_string
        while at < stop:
            byte, step = cell[at], 1
            if is_string and byte == _BACKSLASH:
                code, low = _code_unit(cell, at), _code_unit(cell, at + 6)
                if code >> 10 == 0xD800 >> 10 and low >> 10 == 0xDC00 >> 10:
                    code, at = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), at + 6
                if code < 0:
                    byte, step = _UNESCAPED[cell[at + 1]], 2
                elif code >> 11 != 0xD800 >> 11:
                    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
                    out[size] = (0xF00 >> more + 1) & 0xFF | code >> 6 * more if more else code
                    for k in range(more):
                        out[size + more - k] = 0x80 | code >> 6 * k & 0x3F
                    size, at = size + more + 1, at + 6
                    continue
            out[np.uint64(size)] = byte
            size, at = size + 1, at + step
        new_offsets[c + 1] = size
