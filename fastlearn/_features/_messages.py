"""Counting one short document. Making the buffers would take longer than that, so each thread keeps some."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Texts
from fastlearn._features._counting import count_rows
from fastlearn._features._normalise import normalise
from fastlearn._features._tokens import Rules, Scratch
from fastlearn._features._weighting import WeightingTask

_LONGEST = 1 << 12  # bytes
_NOTHING = None, None, 0


class _Buffers(NamedTuple):
    scratch: Scratch
    offsets: NDArray[np.int64]
    #: The row's buckets and its counts, as the two rows of a table; and the same for the caller to use up.
    counted: NDArray[np.uint32]
    given: NDArray[np.uint32]
    row: WeightingTask


class _Kept(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[tuple[int, Rules], _Buffers] = {}
        #: The latest document and its rules, its buffers and its entries. A stream learns what it has just predicted.
        self.latest: tuple[Any, ...] = _NOTHING


_kept = _Kept()


def count_message(data: bytes, rules: Rules) -> WeightingTask | None:
    """A row of counts, which lasts until this thread's next call. None if the document is long."""
    key, buffers, size = _kept.latest
    if key == (data, rules):
        buffers.given[:, :size], buffers.row.starts[1] = buffers.counted[:, :size], size
        return buffers.row
    text, size = np.frombuffer(data, np.uint8), len(data)
    if not data.isascii():
        normal = normalise(Texts(text, np.array((0, size), np.int64)))
        text, size = normal.data, normal.n_bytes
    if size >= _LONGEST:
        return None
    key = size.bit_length(), rules
    buffers = _kept.buffers.get(key) or _kept.buffers.setdefault(key, _new_buffers(1 << key[0], rules))
    scratch, offsets, counted, given, row = buffers
    offsets[1], _kept.latest = size, _NOTHING
    count_rows(text, offsets, rules, scratch, row.starts, row.columns, row.values)
    size = row.starts.item(1)
    counted[:, :size], _kept.latest = given[:, :size], ((data, rules), buffers, size)
    return row


def _new_buffers(size: int, rules: Rules) -> _Buffers:
    scratch, (offsets, starts) = Scratch.of_size(size, rules, 1), np.zeros((2, 2), np.int64)
    counted, given = np.zeros((2, 2, scratch.buckets.size + 1), np.uint32)
    row = WeightingTask(starts, given[0], given[1].view(np.float32), np.zeros(1, np.float32))
    return _Buffers(scratch, offsets, counted, given, row)
