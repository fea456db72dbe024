"""fastText rows: every `__label__x` token on a line is a label, and the rest is the document."""

import numpy as np

from fastlearn._compile import I32, I64, U8, Int, U8In, inlined, kernel
from fastlearn._data import Batch, Texts, any_in_row
from fastlearn._read._layout import Layout
from fastlearn._read.formats._base import ParsedBatch, make_labels
from fastlearn._read.stream import NEWLINE, LineBlock, byte_at, is_blank, scan, skip_blanks

_PREFIX = np.frombuffer(b"__label__", np.uint8).copy()
_UNDERSCORE: Int = np.int64(_PREFIX[0])


def parse(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    rows = block.ending_rows_at(rb"\r(?=__label__)")
    data, lines, room = rows.array, rows.count_bytes(b"\n"), len(block.data) // _PREFIX.size + 1
    text, offsets = np.empty(data.size, np.uint8), np.zeros(lines + 1, np.int64)
    locations = np.empty(lines, np.int32)
    label_starts, starts, stops = np.zeros(lines + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int32)
    count = _split(data, text, offsets, locations, label_starts, starts, stops)
    texts, labels = Texts(text[: offsets[count]], offsets[: count + 1]), None
    if labelled:
        names, codes = scan.distinct_spans(block.data, starts[: label_starts[count]], stops[: label_starts[count]])
        labels = make_labels([name.rstrip(layout.label_trim) for name in names], codes, label_starts[: count + 1])
    parsed = ParsedBatch(Batch(texts, labels), locations[:count], block)
    if labels is not None:
        message = "this line has no __label__ token. A document must be on one line, with its labels."
        advice = "If a row may have no label, pass --multi-label."
        parsed.flag((np.diff(labels.starts) == 0) & (not layout.multi_label), "no label", f"{message} {advice}")
        run_on = np.array(["__label__" in name or len(name.split()) > 4 for name in labels.names], bool)
        message = "a label runs on into what follows it. Put an ordinary space after each label."
        parsed.flag(any_in_row(run_on[labels.codes], labels.starts), "a label that runs on", message)
    return parsed


@inlined
def _separates(byte: int) -> bool:
    """As in fastText: a space, a control character from the tab to the carriage return, or NUL."""
    return (byte == 32) | (9 <= byte <= 13) | (byte == 0)


@inlined
def _is_label(data: U8In, at: int, line_start: int) -> bool:
    matched = 0
    while matched < _PREFIX.size and byte_at(data, at + matched) == _PREFIX[matched]:
        matched += 1
    return matched == _PREFIX.size and (at == line_start or _separates(byte_at(data, at - 1)))


@kernel
def _split(data: U8In, text: U8, offsets: I64, locations: I32, label_starts: I64, starts: I32, stops: I32) -> int:
    """Fill the arrays with each line's document and the spans of its labels. Returns the number of rows."""
    row = size = n_labels = at = 0
    while at < data.size:
        line_start = copied = at = skip_blanks(data, at)
        while True:
            at = scan.find(data, at, data.size, _UNDERSCORE, NEWLINE)
            ends = byte_at(data, at) == NEWLINE
            if not ends and not _is_label(data, at, line_start):
                at += 1
                continue
            size = scan.append(text, size, data, copied, at)
            if ends:
                break
            starts[n_labels] = at + _PREFIX.size
            while not _separates(byte_at(data, at)):
                at += 1
            stops[n_labels] = at
            while _separates(byte_at(data, at)) and byte_at(data, at) != NEWLINE:
                at += 1
            n_labels, copied = n_labels + 1, at
        if at > line_start:
            while size > offsets[row] and is_blank(byte_at(text, size - 1)):
                size -= 1
            locations[row] = line_start
            row += 1
            offsets[row], label_starts[row] = size, n_labels
        at += 1
    return row
