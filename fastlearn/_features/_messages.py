"""Counting one short document. Making the buffers would take longer than that, so each thread keeps some."""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Texts
from fastlearn._features._normalise import normalise
from fastlearn._features._tokens import Rules, Scratch, count_rows
from fastlearn._features._weighting import WeightingTask

_LONGEST = 1 << 12  # bytes


class _Buffers(NamedTuple):
    scratch: Scratch
    offsets: NDArray[np.int64]
    row: WeightingTask


class _Kept(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[tuple[int, Rules], _Buffers] = {}


_kept = _Kept()


def count_message(data: bytes, rules: Rules) -> WeightingTask | None:
    """A row of counts, which lasts until this thread's next call. None if the document is long."""
    text, size = np.frombuffer(data, np.uint8), len(data)
    if not data.isascii():
        normal = normalise(Texts(text, np.array((0, size), np.int64)))
        text, size = normal.data, normal.n_bytes
    if size >= _LONGEST:
        return None
    key = size.bit_length(), rules
    scratch, offsets, row = _kept.buffers.get(key) or _kept.buffers.setdefault(key, _new_buffers(1 << key[0], rules))
    offsets[1] = size
    count_rows(text, offsets, rules, scratch, row.starts, row.columns, row.values)
    return row


def _new_buffers(size: int, rules: Rules) -> _Buffers:
    scratch, (offsets, starts) = Scratch.of_size(size, rules, 1), np.zeros((2, 2), np.int64)
    columns, values = np.zeros(scratch.buckets.size + 1, np.uint32), np.zeros(scratch.buckets.size + 1, np.float32)
    return _Buffers(scratch, offsets, WeightingTask(starts, columns, values, np.zeros(1, np.float32)))
