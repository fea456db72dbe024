"""What svmlight and Vowpal Wabbit share: parsing numbers in kernels, and making a batch of a kernel's output."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlearn._compile import F64, I32, I64, U8, U32, U8In, inlined
from fastlearn._data import Batch, Labels, Rows, any_in_row
from fastlearn._read._layout import Layout
from fastlearn._read.formats._base import ParsedBatch, make_labels
from fastlearn._read.stream import NEWLINE, LineBlock, byte_at, is_blank, skip_blanks
from fastlearn._read.values import read_number
from fastlearn._system import printable

OK, BAD_LABEL, BAD_FEATURE, BAD_ID, BAD_VALUE, BAD_IMPORTANCE, NO_BAR = range(7)
HASH, _COMMA, COLON, BAR, APOSTROPHE = b"#,:|'"
_MAX_LABEL = float(1 << 53)  # beyond it, distinct whole numbers can be the same float
_IF_NOT = "If this file is not {format}, pass --format."
# For each error code: the cause under which skipped rows are counted, and the message.
_ERRORS = {
    BAD_LABEL: ("a bad label", "the label '{token}' is not a number or a comma list of numbers. " + _IF_NOT),
    BAD_FEATURE: ("a bad feature", "'{token}' is not id:value, with an id of 0 or more. " + _IF_NOT),
    BAD_ID: ("a feature id that is too large", "the id in '{token}' is over 2,147,483,647, which is the limit."),
    BAD_VALUE: ("a bad value", "the value in '{token}' is not a finite number."),
    BAD_IMPORTANCE: (
        "a bad importance",
        "'{token}' does not fit `label [importance [initial]] ['tag]|`, with an importance of 0 or more. " + _IF_NOT,
    ),
    NO_BAR: ("no bar", "this line has no | before its features. " + _IF_NOT),
}


class RowBuffers(NamedTuple):
    """The arrays that a kernel fills with a block's rows. A bad row keeps what was read before its error."""

    starts: I64
    columns: U32
    values: F64
    label_starts: I64
    labels: F64
    weights: F64
    #: Each row's offset in the block, or that of the token with its error.
    locations: I32
    errors: U8


def parse_rows(
    parse: Callable[[U8In, bool, RowBuffers], tuple[int, bool]],
    block: LineBlock,
    layout: Layout,
    labelled: bool,
    entry_marks: bytes,
    width: int | None = None,
    dtype: Any = np.float32,
) -> tuple[ParsedBatch, RowBuffers]:
    """Run the kernel `parse`. Returns the rows, with no labels yet, and the kernel's output, which has the labels.

    Each feature comes with one of the bytes `entry_marks`. With no `width`, the largest id decides it.
    """
    lines = block.ending_rows_at(rb"\r(?!\n)")
    out = _allocate(lines, entry_marks)
    count, canonical = parse(lines.array, labelled, out)
    starts, label_starts, errors = out.starts[: count + 1], out.label_starts[: count + 1], out.errors[:count]
    columns = out.columns[: starts[-1]]
    with np.errstate(over="ignore"):
        values = out.values[: starts[-1]].astype(dtype, copy=False)
    rows = Rows(starts, columns, values, width or int(columns.max(initial=0)) + 1)
    if not canonical or (dtype != np.float64 and not rows.values.all()):  # a tiny value may have become zero
        rows = _canonical(rows)
    parsed = ParsedBatch(Batch(rows), out.locations[:count], block)

    def explain(row: int) -> str:
        start = out.locations[row]
        token = re.split(rb"[ \t\r\n]", block.data[start : start + 200])[0].decode(errors="replace")
        return _ERRORS[errors[row]][1].format(token=printable(token, 40), format=layout.title)

    for error in np.unique(errors[errors != OK]).tolist():
        parsed.flag(errors == error, _ERRORS[error][0], explain)
    message = f"a value is too large for {np.dtype(dtype).name}. Scale the features."
    parsed.flag(any_in_row(~np.isfinite(rows.values), rows.starts), "a bad value", message)
    return parsed, out._replace(label_starts=label_starts, labels=out.labels[: label_starts[-1]])


def labels_of(out: RowBuffers) -> Labels:
    values = np.unique(out.labels)
    return make_labels(values.tolist(), np.searchsorted(values, out.labels), out.label_starts)


def _allocate(block: LineBlock, entry_marks: bytes) -> RowBuffers:
    """Arrays that are sure to be long enough, and not much longer: fresh pages cost as much as parsing does."""
    lines, entries = block.count_bytes(b"\n"), block.count_bytes(entry_marks)
    return RowBuffers(
        starts=np.zeros(lines + 1, np.int64),
        columns=np.empty(entries, np.uint32),
        values=np.empty(entries),
        label_starts=np.zeros(lines + 1, np.int64),
        labels=np.empty(lines + block.count_bytes(b",")),
        weights=np.empty(lines),
        locations=np.empty(lines, np.int32),
        errors=np.empty(lines, np.uint8),
    )


def _canonical(rows: Rows) -> Rows:
    """The rows with their columns in order, repeats added up and zeros dropped."""
    matrix = rows.to_scipy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data, rows.width)


@inlined
def ends_token(byte: int, terminator: int) -> bool:
    return is_blank(byte) | (byte == NEWLINE) | (byte == terminator)


@inlined
def read_labels(data: U8In, at: int, labels: F64, count: int) -> tuple[int, int]:
    """Append a comma list of numbers to `labels`. Returns their new count and the list's end, or -1 for a bad list."""
    while True:
        value, end = read_number(data, at)
        if end == at or not abs(value) <= _MAX_LABEL:
            return count, -1
        labels[count] = value
        count += 1
        if byte_at(data, end) != _COMMA:
            return count, end if ends_token(byte_at(data, end), HASH) else -1
        at = skip_blanks(data, end + 1)
