"""Examples as self-contained records of 32-bit words, which can be cut apart and joined by plain copies.

A record is a header, the row's labels, and its entries. An entry whose value is a small count shares a word with its
column; otherwise the row's columns come first and then its values.
"""

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, F64, I32, I64, U32, I64In, U32In, U32MatrixIn, kernel
from fastlearn._data._examples import Examples
from fastlearn._data._keys import BY_CONTENT, BY_NUMBER, NUMBER, Keyed
from fastlearn._data._matrix import Rows, starts_of

# `_SHAPE` is twice the number of labels, plus 1 if the values have words of their own.
_KEY, _CONTENT_KEY, _NUMBER, _ENTRIES, _SHAPE, _WEIGHT, _HEADER = range(7)


def encode(keyed: Keyed, order: NDArray[np.int64]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The records of the rows in `order`, and where each starts."""
    (examples, keys), rows = keyed, keyed.examples.rows
    room = _HEADER * len(order) + examples.labels.size + rows.nnz
    starts, words = np.empty(len(order) + 1, np.int64), np.empty(room + 4096, np.uint32)
    if not _encode(examples, keys, order, starts, words):
        words = np.empty(room + rows.nnz, np.uint32)
        _encode(examples, keys, order, starts, words)
    return words[: starts[-1]], starts


def decode(words: NDArray[np.uint32], n_rows: int, width: int) -> Keyed:
    """The examples in `n_rows` records, in order of their keys, and otherwise in the order that they lie in."""
    places = np.empty(n_rows, np.int64)
    _find_records(words, places)
    places = (
        np.sort(words[places].astype(np.uint64) << np.uint64(32) | places.astype(np.uint64))
        .astype(np.uint32)
        .astype(np.int64)
    )
    starts, label_starts = starts_of(words[places + _ENTRIES]), starts_of(words[places + _SHAPE] >> 1)
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    labels, weights = np.empty(label_starts[-1], np.int32), np.empty(n_rows)
    _decode(words, places, columns, values, labels, weights)
    keys = words[places[:, None] + (_KEY, _CONTENT_KEY, _NUMBER)]
    return Keyed(Examples(Rows(starts, columns, values, width), labels, label_starts, weights), keys)


@kernel
def _encode(examples: Examples, keys: U32MatrixIn, order: I64In, starts: I64, words: U32) -> bool:
    """Fill `starts` and `words`, unless that is too short."""
    rows = examples.rows
    starts[0] = 0
    for position in range(order.size):
        i = order[position]
        labels = examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]]
        columns, values = (
            rows.columns[rows.starts[i] : rows.starts[i + 1]],
            rows.values[rows.starts[i] : rows.starts[i + 1]],
        )
        record = words[starts[position] :]
        body = record[_HEADER + labels.size :]
        if _HEADER + labels.size + columns.size > record.size:
            return False
        size, misfits = columns.size, np.uint32(0)
        for k in range(columns.size):
            count = np.uint32(np.int32(min(max(values[k], np.float32(0)), np.float32(255))))
            body[k] = columns[k] << 8 | count
            misfits = np.uint32(misfits | (np.float32(np.int32(count)) != values[k]) | columns[k] >> 24)
        if misfits:
            size, rest = 2 * size, body[size:]
            if size > body.size:
                return False
            for k in range(columns.size):
                body[k], rest[k] = columns[k], np.float32(values[k]).view(np.uint32)
        record[_KEY], record[_CONTENT_KEY], record[_NUMBER] = keys[i, BY_NUMBER], keys[i, BY_CONTENT], keys[i, NUMBER]
        record[_ENTRIES], record[_SHAPE] = columns.size, 2 * labels.size + (misfits != 0)
        record[_WEIGHT] = np.float32(examples.weights[i]).view(np.uint32)
        for k in range(labels.size):
            record[_HEADER + k] = labels[k]
        starts[position + 1] = starts[position] + _HEADER + labels.size + size
    return True


@kernel
def _find_records(words: U32In, places: I64) -> None:
    """Fill in where each record starts."""
    place = np.int64(0)
    for i in range(places.size):
        places[i] = place
        shape = np.int64(words[place + _SHAPE])
        place += _HEADER + (shape >> 1) + (np.int64(words[place + _ENTRIES]) << (shape & 1))


@kernel
def _decode(words: U32In, places: I64In, all_columns: U32, all_values: F32, labels: I32, weights: F64) -> None:
    """Fill the last four arrays from the records at `places`."""
    entry = label = np.int64(0)
    for i in range(places.size):
        record = words[places[i] :]
        size, n_labels = np.int64(record[_ENTRIES]), np.int64(record[_SHAPE] >> 1)
        weights[i] = np.uint32(record[_WEIGHT]).view(np.float32)
        for k in range(n_labels):
            labels[label + k] = record[_HEADER + k]
        body, columns, values = record[_HEADER + n_labels :], all_columns[entry:], all_values[entry:]
        if not record[_SHAPE] & 1:
            for k in range(size):
                columns[k], values[k] = body[k] >> 8, np.int32(body[k] & 0xFF)
        else:
            rest = body[size:]
            for k in range(size):
                columns[k], values[k] = body[k], np.uint32(rest[k]).view(np.float32)
        entry, label = entry + size, label + n_labels
