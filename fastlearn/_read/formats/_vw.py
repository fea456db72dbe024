"""Vowpal Wabbit rows: `label [importance [initial]] ['tag]|namespace name[:value] ...`, with hashed names."""

import numpy as np

from fastlearn._compile import U8In, inlined, kernel
from fastlearn._data import Batch
from fastlearn._read._layout import Layout
from fastlearn._read.formats import _numeric as numeric
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._numeric import BAR, COLON, OK, RowBuffers, ends_token, read_labels
from fastlearn._read.stream import NEWLINE, SPACE, LineBlock, byte_at, scan, skip_blanks
from fastlearn._read.values import read_number

#: A Vowpal Wabbit feature's column is the top bits of FNV-1a(namespace, "|", name) times the golden ratio.
#: Saved models depend on it.
VW_BITS = 22
_NAN, _INF, _INFINITY = (int.from_bytes(word, "big") for word in (b"nan", b"inf", b"infinity"))
_NO_LABEL = (
    "this row has no label. A token that touches the bar is a tag: write `1 |`, not `1|`. For a table with | "
    "between its columns, pass --delimiter '|'."
)


def parse(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    parsed, out = numeric.parse_rows(_parse_lines, block, layout, labelled, b" \t\r", width=1 << VW_BITS)
    if labelled:
        weights = out.weights[: parsed.batch.n_rows]
        parsed.batch = Batch(parsed.batch.inputs, numeric.labels_of(out), weights if (weights != 1).any() else None)
        parsed.flag(np.diff(out.label_starts) == 0, "no label", _NO_LABEL)
    return parsed


@inlined
def _is_not_finite(data: U8In, at: int, end: int) -> bool:
    """Whether a token is `nan`, `inf` or `infinity`, in any letter case and with any sign."""
    at += (byte_at(data, at) == ord("-")) | (byte_at(data, at) == ord("+"))
    word = 0
    for k in range(at, min(end, at + 8)):
        word = word << 8 | byte_at(data, k) | 32
    return end - at <= 8 and (word == _NAN) | (word == _INF) | (word == _INFINITY)


@inlined
def _hashed(data: U8In, at: int, digest: np.uint64, is_feature: bool) -> tuple[np.uint64, float, int]:
    """Read `name[:value]`. Returns the digest with the name added, the value, and the end, or -1 for a bad value.

    A feature's value may be a string. It is then part of the name, and the value is 1.
    """
    while not ends_token(byte_at(data, at), BAR) and byte_at(data, at) != COLON:
        digest, at = (digest ^ np.uint64(byte_at(data, at))) * scan.FNV_PRIME, at + 1
    if byte_at(data, at) != COLON:
        return digest, 1.0, at
    value, end = read_number(data, at + 1)
    if end > at + 1:
        return digest, value, end if ends_token(byte_at(data, end), BAR) else -1
    end = at
    while not ends_token(byte_at(data, end), BAR):
        digest, end = (digest ^ np.uint64(byte_at(data, end))) * scan.FNV_PRIME, end + 1
    return digest, 1.0, end if is_feature and end > at + 1 and not _is_not_finite(data, at + 1, end) else -1


@inlined
def _vw_header(data: U8In, at: int, bar: int, out: RowBuffers, row: int) -> tuple[int, int]:
    """Read `label [importance [initial]] ['tag]` into the row. Returns an error code, and the last token's offset."""
    for field in range(4):
        end = at
        while not ends_token(byte_at(data, end), BAR):
            end += 1
        # A tag, or nothing, ends the header.
        if end == bar or (byte_at(data, at) == numeric.APOSTROPHE and skip_blanks(data, end) == bar):
            break
        if field == 0:
            out.label_starts[row + 1], stop = read_labels(data, at, out.labels, out.label_starts[row])
            if stop != end:
                return numeric.BAD_LABEL, at
        else:
            value, stop = read_number(data, at)
            if stop != end or field == 3 or (field == 1 and not 0 <= value < 1e38):
                return numeric.BAD_IMPORTANCE, at
            if field == 1:
                out.weights[row] = value
        at = skip_blanks(data, end)
    return OK, at


@kernel
def _parse_lines(data: U8In, labelled: bool, out: RowBuffers) -> tuple[int, bool]:
    """Fill `out`. Returns the number of rows, and False, since hashed columns come in no order."""
    row = size = at = 0
    while at < data.size:
        location = token = skip_blanks(data, at)
        if byte_at(data, location) != NEWLINE:
            out.weights[row], out.label_starts[row + 1] = 1.0, out.label_starts[row]
            at = scan.find(data, location, data.size, BAR, NEWLINE)
            error = OK if byte_at(data, at) == BAR else numeric.NO_BAR
            if error == OK and labelled:
                error, token = _vw_header(data, location, at, out, row)
            space, scale, unnamed = scan.FNV_START, 1.0, 0
            while error == OK and byte_at(data, at) != NEWLINE:
                token, opens = at, byte_at(data, at) == BAR
                digest, value, end = _hashed(data, at + opens, scan.FNV_START if opens else space, not opens)
                if end < 0:
                    error = numeric.BAD_VALUE
                    break
                if opens:
                    space, scale, unnamed = (digest ^ np.uint64(BAR)) * scan.FNV_PRIME, value, 0
                else:
                    if byte_at(data, at) == COLON:  # a value with no name is known by its position
                        digest = ((digest ^ np.uint64(SPACE)) * scan.FNV_PRIME ^ np.uint64(unnamed)) * scan.FNV_PRIME
                        unnamed += 1
                    out.columns[np.uint64(size)] = (digest * scan.GOLDEN) >> np.uint64(64 - VW_BITS)
                    out.values[np.uint64(size)] = value * scale
                    size += 1
                at = skip_blanks(data, end)
            out.locations[row], out.errors[row] = location if error == OK else token, error
            row += 1
            out.starts[row] = size
        at = scan.find(data, token, data.size, NEWLINE, NEWLINE) + 1
    return row, False
