"""Counting one short document. Making the buffers would take longer than that, so each thread keeps some."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Rows, Texts
from fastlearn._features._counting import count_rows
from fastlearn._features._normalise import normalise
from fastlearn._features._tokens import Rules, Scratch
from fastlearn._features._weighting import WeightingTask

_LONGEST = 1 << 12  # bytes


class _Buffers(NamedTuple):
    scratch: Scratch
    offsets: NDArray[np.int64]
    #: The row of counts, and room for it once it is weighted.
    message: tuple[Rows, WeightingTask]


class _Kept(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[tuple[int, Rules], _Buffers] = {}
        #: The latest document, its rules and what it gave. A stream learns what it has just predicted.
        self.latest: tuple[Any, ...] = _NOTHING


_NOTHING = None, None, None
_kept = _Kept()


def count_message(text: str, rules: Rules) -> tuple[Rows, WeightingTask] | None:
    """A row of counts and room for its weights, which last until this thread's next call. None if the text is long."""
    latest, its_rules, message = _kept.latest
    if text == latest and rules is its_rules:
        return message
    data = np.frombuffer(text.encode("utf-8", "replace"), np.uint8)
    size = data.size
    if not text.isascii():
        normal = normalise(Texts(data, np.array((0, size), np.int64)))
        data, size = normal.data, normal.n_bytes
    if size >= _LONGEST:
        return None
    key = size.bit_length(), rules
    scratch, offsets, message = _kept.buffers.get(key) or _kept.buffers.setdefault(key, _new_buffers(*key))
    offsets[1], _kept.latest, (starts, columns, counts, _) = size, _NOTHING, message[0]
    count_rows(data, offsets, rules, scratch, starts, columns, counts)
    _kept.latest = text, rules, message
    return message


def _new_buffers(size_bits: int, rules: Rules) -> _Buffers:
    scratch, (offsets, *starts) = Scratch.of_size(1 << size_bits, rules, 1), np.zeros((3, 2), np.int64)
    columns, values = (np.zeros((2, scratch.buckets.size), kind) for kind in (np.uint32, np.float32))
    task = WeightingTask(starts[1], columns[1], values[1], np.zeros(1, np.float32))
    return _Buffers(scratch, offsets, (Rows(starts[0], columns[0], values[0], 1 << rules.bits), task))
