"""Letting the scales and bins of a stream's numbers settle as its first rows come.

Each number gets the slots of all the bins that it may ever have. A bin keeps its slot when it is split, and its upper
part gets one that was never used, so the learner's weights stay true to their bins.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import starts_of
from fastlearn._features._scales import DEVIATIONS, LARGEST, MOST_BINS, Scales, bins_for

_MOST_ROWS, _MOST_CELLS = 1 << 12, 1 << 21


class EarlyNumbers:
    """The numbers of a stream's first rows. A file has each column's in rising order, and so none of the rows."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        self._parts, self._rows, self._measured = [values], len(values), 0

    @classmethod
    def of_first(cls, values: NDArray[np.float32]) -> "EarlyNumbers | None":
        """None if the first batch has enough rows by itself."""
        return None if (early := cls(values)).is_ripe else early

    @property
    def most_rows(self) -> int:
        return min(_MOST_ROWS, _MOST_CELLS // (self._parts[0].shape[1] + 1) + 1)

    @property
    def is_ripe(self) -> bool:
        return self._rows >= self.most_rows

    def add(self, values: NDArray[np.float32]) -> None:
        self._parts.append(values[: max(self.most_rows - self._rows, 0)])
        self._rows += len(self._parts[-1])

    @property
    def values(self) -> NDArray[np.float32]:
        return np.sort(np.concatenate(self._parts), axis=0)

    @property
    def is_due(self) -> bool:
        """Whether the rows have doubled since they were last measured, or are all there."""
        return self._rows.bit_length() > self._measured.bit_length() or self.is_ripe

    def measure(self, former: Scales) -> Scales:
        """Scales like the `former`, whose bins are split further."""
        values, is_binned = self.values, np.diff(former.bin_starts) > 0
        edges = former.edges.copy() if self._measured else np.full_like(former.edges, LARGEST)
        for number in np.flatnonzero(is_binned):
            _split(edges[number], values[~np.isnan(values[:, number]), number], bins_for(self._rows))
        scales = Scales.measure(values, self._rows, former.limits / DEVIATIONS, [False] * len(is_binned))
        self._measured = self._rows
        return scales._replace(edges=edges, bin_starts=starts_of(is_binned * (MOST_BINS + 1)))

    def dump(self) -> dict[str, Any]:
        values = self.values
        return {"values": np.nan_to_num(values), "missing": np.isnan(values), "measured": self._measured}

    @classmethod
    def restore(cls, state: Section, scales: Scales) -> "EarlyNumbers":
        values = state.array("values", np.float32, (None, scales.centres.size))
        if not np.isin(np.diff(scales.bin_starts), (0, MOST_BINS + 1)).all():
            state.refuse("has bins that cannot be split")
        self = cls(np.where(state.array("missing", bool, values.shape), np.float32(np.nan), values))
        self._measured = state.integer("measured", 1, len(values))
        return self


def _split(edges: NDArray[np.float32], values: NDArray[np.float32], bins: int) -> None:
    """Halve each bin that has too many of the sorted values, or a few different ones, while it has slots to spare.

    The bin in slot `k` ends at `edges[k]`. That edge is repeated for the unused slots after it.
    """
    few = np.unique(values).size <= min(MOST_BINS, values.size // 10)
    firsts = [0, *(np.flatnonzero(edges[1:] > edges[:-1]) + 1).tolist()]
    waiting = list(zip(firsts, [*firsts[1:], MOST_BINS], strict=True))
    while waiting:
        first, stop = waiting.pop()
        own = values[values.searchsorted(edges[first - 1]) if first else 0 : values.searchsorted(edges[first])]
        if stop - first > 1 and own.size and own[0] < own[-1] and (few or own.size * bins > 1.5 * values.size):
            middle = (first + stop) // 2
            edges[first:middle] = _round_edge(own)
            waiting += [(first, middle), (middle, stop)]


def _round_edge(values: NDArray[np.float32]) -> np.float32:
    """The roundest number near the median of some sorted values that has some below it, and some not."""
    lowest_above = values[values.searchsorted(values[0], "right")]
    low, high = (max(values[values.size * share // 8], lowest_above) for share in (3, 5))
    below, median = values[values.searchsorted(low) - 1], max(values[values.size // 2], lowest_above)
    rounded = (np.float32(float(f"{median:.{digits}e}")) for digits in range(7))
    with np.errstate(over="ignore"):
        return next((edge for edge in rounded if below < edge <= high), median)
