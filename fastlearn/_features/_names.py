"""Names for the hashed features that matter most.

Naming every feature would slow the tokeniser and swell the file. A few megabytes of the training rows are kept
instead, and searched afterwards for the features with the largest weights. Only those names are saved.
"""

from __future__ import annotations

import copy
import re
import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import RowSample, Texts, starts_of
from fastlearn._features._naming import LEAST_ROWS, first_of_each, text_fingerprints
from fastlearn._system import block_size

if TYPE_CHECKING:
    from typing_extensions import Self

_SAMPLE_BLOCKS, _BLOCK_BYTES = 6, 1_000_000
_LONGEST_DOCUMENT = 1 << 15  # bytes; all are cut at one length, so that copies stay copies
_MOST_WAITING = 1 << 17  # bytes
_BYTES_A_ROW = 12  # beside its text: its offset and its key
_TWO_OFFSETS = struct.Struct("=2q")
_DIGITS = re.compile(r"\d\d")


class FeatureNames:
    """The sample of rows stays in memory. What is saved or pickled with a model is `without_rows`."""

    def __init__(self, names: dict[int, str] | None = None, least_rows: int = LEAST_ROWS) -> None:
        #: Each named bucket's word or phrase.
        self.names = names or {}
        #: How many different rows each is known to be in. Files of formats 1 to 3 have names from a single one.
        self.least_rows = least_rows
        #: Whether rows have come since the names were found.
        self.is_stale = False
        self._sample = RowSample(sample_bytes(), text_bytes)
        self._waiting: list[tuple[bytes, bytes]] = []
        self._waiting_bytes = 0

    def sample(self, texts: Texts) -> None:
        """Offer documents to the sample. Small batches wait for more, so that a stream pays only for a copy."""
        data = texts.data[texts.offsets.item(0) : texts.offsets.item(-1)]
        self.is_stale = True
        if data.size > _MOST_WAITING:
            self._admit_waiting()
            for first, stop in texts.cuts(sample_bytes()):
                self._sample.add(cropped(texts[first:stop]))
            return
        self._wait(data.tobytes(), texts.offsets.tobytes())

    def sample_message(self, data: bytes) -> None:
        self.is_stale = True
        self._wait(data, _TWO_OFFSETS.pack(0, len(data)))

    def _wait(self, data: bytes, offsets: bytes) -> None:
        self._waiting.append((data, offsets))
        self._waiting_bytes += len(data) + len(offsets)
        if self._waiting_bytes > _MOST_WAITING:
            self._admit_waiting()

    def _admit_waiting(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            data, offsets = zip(*waiting, strict=True)
            ends = np.cumsum(np.fromiter(map(len, offsets), np.int64)) // 8
            joined: NDArray[np.int64] = np.frombuffer(b"".join(offsets), np.int64)
            lengths = np.delete(joined[1:] - joined[:-1], ends[:-1] - 1)  # without the step from one batch to the next
            self._sample.add(cropped(Texts(np.frombuffer(b"".join(data), np.uint8), starts_of(lengths))))

    def rows(self) -> Any:
        """The sample, or None if it is empty."""
        self._admit_waiting()
        return self._sample.rows if self._sample else None

    def different_rows(self) -> Any:
        """The sample with one of each row's copies, or None if it is empty."""
        return None if (rows := self.rows()) is None else rows.take(first_of_each(self._fingerprints(rows)))

    def _fingerprints(self, rows: Any) -> NDArray[np.uint64]:
        return text_fingerprints(rows)

    def __copy__(self) -> Self:
        twin = type(self)()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def without_rows(self) -> Self:
        return type(self)(self.names, self.least_rows)

    def merge(self, other: Self) -> None:
        other._admit_waiting()
        self.names, self.is_stale = self.names | other.names, self.is_stale or other.is_stale
        self._sample.merge(other._sample)

    def renew(self, wanted: NDArray[np.uint32], found: dict[int, str]) -> None:
        """Keep the names of the `wanted` buckets alone: those known, and those `found` in `different_rows`."""
        buckets = np.fromiter(self.names, np.uint32)
        known = {bucket: self.names[bucket] for bucket in buckets[np.isin(buckets, wanted)].tolist()}
        if self.least_rows < LEAST_ROWS:  # with the rows gone, any number may be a part of a long one
            known = {bucket: name for bucket, name in known.items() if not _DIGITS.search(name)}
        self.names, self.least_rows, self.is_stale = dict(sorted((found | known).items())), LEAST_ROWS, False

    def dump(self) -> dict[str, Any]:
        buckets = np.array(list(self.names), np.uint32)
        return {"buckets": buckets, "names": list(self.names.values()), "least_rows": self.least_rows}

    @classmethod
    def restore(cls, state: Section) -> Self:
        names = state.value("names", list)
        buckets = state.array("buckets", np.uint32, (len(names),)).tolist()
        least_rows = state.integer("least_rows", 1, LEAST_ROWS) if "least_rows" in state else 1
        return cls(dict(zip(buckets, map(str, names), strict=True)), least_rows)


def sample_bytes() -> int:
    return _SAMPLE_BLOCKS * block_size(_BLOCK_BYTES)


def text_bytes(texts: Texts) -> NDArray[np.int64]:
    return np.diff(texts.offsets) + _BYTES_A_ROW


def cropped(texts: Texts, longest: int = _LONGEST_DOCUMENT) -> Texts:
    if texts.n_bytes <= longest or np.diff(texts.offsets).max() <= longest:
        return texts
    starts = texts.offsets[:-1]
    return Texts.from_spans(texts.data, starts, np.minimum(texts.offsets[1:], starts + longest))
