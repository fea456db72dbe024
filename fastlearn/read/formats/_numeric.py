"""svmlight and Vowpal Wabbit rows."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Rows
from fastlearn._system import printable
from fastlearn.read._layout import Layout
from fastlearn.read.formats import _numeric_kernels as kernels
from fastlearn.read.formats._numeric_kernels import Output
from fastlearn.read.formats._parsed import Parsed, any_in_row, make_labels
from fastlearn.read.stream._blocks import Block, count_byte

_IF_NOT = "If this file is not {format}, pass --format."
_FLAWS = {
    kernels.BAD_LABEL: ("a bad label", "the label '{token}' is not a number or a comma list of numbers. " + _IF_NOT),
    kernels.BAD_FEATURE: ("a bad feature", "'{token}' is not id:value, with an id of 0 or more. " + _IF_NOT),
    kernels.BAD_ID: (
        "a feature id that is too large",
        "the id in '{token}' is over 2,147,483,647, which is the limit.",
    ),
    kernels.BAD_VALUE: ("a bad value", "the value in '{token}' is not a finite number."),
    kernels.BAD_IMPORTANCE: (
        "a bad importance",
        "'{token}' does not fit `label [importance [initial]] ['tag]|`, with an importance of 0 or more. " + _IF_NOT,
    ),
    kernels.NO_BAR: ("no bar", "this line has no | before its features. " + _IF_NOT),
}
_NO_LABEL = {
    "svmlight": "this row has no label. If a row may have none or several, pass --multi-label.",
    "vw": "this row has no label. A token that touches the bar is a tag: write `1 |`, not `1|`. For a table with | "
    "between its columns, pass --delimiter '|'.",
}


def scan(block: Block, layout: Layout, labelled: bool, dtype: Any = np.float32) -> tuple[Parsed, Output]:
    """The block's rows, with values of `dtype` and no `Labels` yet, and the kernel's output, which has those."""
    is_vw = layout.format == "vw"
    lines = block.ending_rows_at(rb"\r(?!\n)")
    out = _room_for(lines, is_vw)
    count, tidy = (kernels.parse_vw if is_vw else kernels.parse_svmlight)(lines.array, labelled, out)
    starts, label_starts = out.starts[: count + 1], out.label_starts[: count + 1]
    out = out._replace(label_starts=label_starts, labels=out.labels[: label_starts[-1]])
    columns = out.columns[: starts[-1]]
    width = 1 << kernels.VW_BITS if is_vw else int(columns.max(initial=0)) + 1
    with np.errstate(over="ignore"):
        rows = Rows(starts, columns, out.values[: starts[-1]].astype(dtype, copy=False), width)
    if not tidy or (dtype != np.float64 and not rows.values.all()):  # a tiny value may have become zero
        rows = _tidied(rows)
    weights = out.weights[:count] if is_vw and labelled and (out.weights[:count] != 1).any() else None
    parsed = Parsed(Batch(rows, None, weights), out.places[:count], block)
    for flaw in np.unique(out.flaws[:count][out.flaws[:count] != 0]).tolist():
        _flag(parsed, block, out.flaws[:count] == flaw, *_FLAWS[flaw], layout)
    message = f"a value is too large for {np.dtype(dtype).name}. Scale the features."
    parsed.flag(any_in_row(~np.isfinite(rows.values), rows.starts), "a bad value", message)
    if labelled and (is_vw or not layout.multi_label):
        parsed.flag(np.diff(label_starts) == 0, "no label", _NO_LABEL[layout.format])
    return parsed, out


def _room_for(block: Block, is_vw: bool) -> Output:
    """Arrays that are sure to be long enough, and not much longer: fresh pages cost as much as parsing does."""

    def count(marks: bytes) -> int:
        return sum(count_byte(block.array, bytes([mark])) for mark in marks if mark in block.data)

    lines, entries = count(b"\n"), count(b" \t\r" if is_vw else b":")
    return Output(
        starts=np.zeros(lines + 1, np.int64),
        columns=np.empty(entries, np.uint32),
        values=np.empty(entries),
        label_starts=np.zeros(lines + 1, np.int64),
        labels=np.empty(lines + count(b",")),
        weights=np.empty(lines),
        places=np.empty(lines, np.int32),
        flaws=np.empty(lines, np.uint8),
    )


def parse(block: Block, layout: Layout, labelled: bool) -> Parsed:
    parsed, out = scan(block, layout, labelled)
    if labelled:
        values = np.unique(out.labels)
        labels = make_labels(values.tolist(), np.searchsorted(values, out.labels), out.label_starts)
        parsed.batch = Batch(parsed.batch.inputs, labels, parsed.batch.weights)
    return parsed


def _tidied(rows: Rows) -> Rows:
    """The rows with their columns in order, repeats added up and zeros dropped."""
    matrix = rows.to_scipy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data, rows.width)


def _flag(parsed: Parsed, block: Block, bad: NDArray[np.bool_], cause: str, message: str, layout: Layout) -> None:
    def explain(row: int) -> str:
        start = parsed.places[row]
        token = re.split(rb"[ \t\r\n]", block.data[start : start + 200])[0].decode(errors="replace")
        return message.format(token=printable(token, 40), format=layout.title)

    parsed.flag(bad, cause, explain)
