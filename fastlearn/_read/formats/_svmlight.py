"""svmlight (LIBSVM) rows: `label[,label] [qid:n] id:value ... # comment`."""

from typing import Any

import numpy as np

from fastlearn._compile import U8In, inlined, kernel
from fastlearn._data import Batch
from fastlearn._read._layout import Layout
from fastlearn._read.formats import _numeric as numeric
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._numeric import COLON, HASH, OK, RowBuffers, ends_token, read_labels
from fastlearn._read.stream import NEWLINE, LineBlock, byte_at, scan, skip_blanks
from fastlearn._read.values import read_integer, read_number

_QID = np.frombuffer(b"qid:", np.uint8).copy()
_MAX_ID = (1 << 31) - 1


def parse(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    parsed, out = parse_svmlight(block, layout, labelled, np.float32)
    if labelled:
        parsed.batch = Batch(parsed.batch.inputs, numeric.labels_of(out))
    return parsed


def parse_svmlight(block: LineBlock, layout: Layout, labelled: bool, dtype: Any) -> tuple[ParsedBatch, RowBuffers]:
    """The rows, with values of `dtype`, and the kernel's output, in which the labels are still numbers."""
    parsed, out = numeric.parse_rows(_parse_lines, block, layout, labelled, b":", dtype=dtype)
    if labelled and not layout.multi_label:
        message = "this row has no label. If a row may have none or several, pass --multi-label."
        parsed.flag(np.diff(out.label_starts) == 0, "no label", message)
    return parsed, out


@kernel
def _parse_lines(data: U8In, labelled: bool, out: RowBuffers) -> tuple[int, bool]:
    """Fill `out`. Returns the number of rows, and whether each row's ids rise and no value is zero."""
    row = size = n_labels = at = 0
    canonical = True
    while at < data.size:
        token = at = skip_blanks(data, at)
        if byte_at(data, at) != NEWLINE and byte_at(data, at) != HASH:
            location, error, previous = at, OK, -1
            while not ends_token(byte_at(data, at), HASH) and byte_at(data, at) != COLON:
                at += 1
            if byte_at(data, at) == COLON:  # a row with no label
                at = token
            else:
                n_labels, end = read_labels(data, token, out.labels, n_labels)
                if end < 0 and (labelled or at > token + 1 or byte_at(data, token) != ord("?")):
                    error = numeric.BAD_LABEL
                at = max(at, end)  # a space may follow each comma
            while error == OK:
                token = skip_blanks(data, at)
                column, at = read_integer(data, token)
                if at == token or byte_at(data, at) != COLON:
                    if byte_at(data, token) == NEWLINE or byte_at(data, token) == HASH:
                        break
                    at = _after_qid(data, token) if previous < 0 else token
                    error = OK if at > token else numeric.BAD_FEATURE
                    continue
                value, end = read_number(data, at + 1)
                if column > _MAX_ID:
                    error = numeric.BAD_ID
                elif end == at + 1 or not ends_token(byte_at(data, end), HASH):
                    error = numeric.BAD_VALUE
                else:
                    out.columns[np.uint64(size)], out.values[np.uint64(size)] = column, value
                    canonical &= (column > previous) & (value != 0)
                    size, previous, at = size + 1, column, end
            out.locations[row], out.errors[row] = location if error == OK else token, error
            row += 1
            out.starts[row], out.label_starts[row] = size, n_labels
        at = scan.find(data, token, data.size, NEWLINE, NEWLINE) + 1
    return row, canonical


@inlined
def _after_qid(data: U8In, at: int) -> int:
    """The end of a token `qid:n`, or `at` if this is none."""
    for k in range(_QID.size):
        if byte_at(data, at + k) != _QID[k]:
            return at
    end = read_integer(data, at + _QID.size)[1]
    return end if end > at + _QID.size and ends_token(byte_at(data, end), HASH) else at
