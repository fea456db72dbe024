"""Rows that are put together from parts, each of which has its own features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Rows, stack_rows
from fastlearn._learning import Growing


def side_by_side(parts: Sequence[Rows], width: int) -> Rows:
    """Each row has the entries that it has in each part, in that order."""
    if len(parts) == 1:
        return parts[0]._replace(width=width)
    rows = stack_rows(parts).take(np.arange(len(parts) * parts[0].n_rows).reshape(len(parts), -1).T.ravel())
    return Rows(rows.starts[:: len(parts)].copy(), rows.columns, rows.values, width)


def apart(rows: Rows, lengths: NDArray[np.int64]) -> list[Rows]:
    """The reverse of `side_by_side`. `lengths` has a row of each row's parts' lengths."""
    starts = np.append(rows.starts[0], rows.starts[0] + np.cumsum(lengths))
    pieces = Rows(starts, rows.columns, rows.values, rows.width)
    return [pieces.take(np.arange(part, lengths.size, lengths.shape[1])) for part in range(lengths.shape[1])]


class SharedSlots:
    """Numbers the slots of all the parts together. A slot keeps its number when a part grows."""

    def __init__(self, parts: int) -> None:
        self.size, self._widths = 0, [0] * parts
        #: For each part and each *run* of its slots: the first of them, and its number among all.
        self._runs = [(Growing(np.zeros(0, np.int64)), Growing(np.zeros(0, np.int64))) for _ in range(parts)]
        self._latest = -1

    def grow(self, part: int, width: int) -> None:
        if width <= self._widths[part]:
            return
        if part != self._latest:
            for listing, first in zip(self._runs[part], (self._widths[part], self.size), strict=True):
                listing.extend(np.array([first]))
        self.size, self._widths[part], self._latest = self.size + width - self._widths[part], width, part

    def shared(self, part: int, slots: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The numbers of a part's slots."""
        own, shared = (listing.items for listing in self._runs[part])
        if own.size <= 1:
            return slots + np.uint32(shared[0]) if shared.any() else slots
        runs = np.searchsorted(own, slots, side="right") - 1
        return (slots + shared[runs] - own[runs]).astype(np.uint32)

    def gathered(self, by_part: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """One array over all the slots, from one for each part."""
        whole = np.empty(self.size, np.result_type(*by_part))
        for part, values in enumerate(by_part):
            whole[self.shared(part, np.arange(len(values), dtype=np.uint32))] = values
        return whole

    def of_part(self, part: int, slots: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Which of these slots are the part's, and what it calls them."""
        own, shared = (listing.items for listing in self._runs[part])
        if not own.size:
            return np.zeros(0, np.intp), own
        runs = (np.searchsorted(shared, slots, side="right") - 1).clip(0)
        local = slots - shared[runs] + own[runs]
        places = np.flatnonzero((local >= own[runs]) & (local < np.append(own[1:], self._widths[part])[runs]))
        return places, local[places]

    def dump(self) -> NDArray[np.int64]:
        """The runs in order, each as its part and that part's width after it."""
        runs = [
            np.stack([shared.items, np.full(own.items.size, part), np.append(own.items, width)[1:]], axis=1)
            for part, ((own, shared), width) in enumerate(zip(self._runs, self._widths, strict=True))
        ]
        return (table := np.concatenate(runs))[np.argsort(table[:, 0]), 1:]

    @classmethod
    def restore(cls, state: Section, widths: list[int]) -> "SharedSlots":
        self = cls(len(widths))
        for part, width in state.array("runs", np.int64, (None, 2), 0, 1 << 31).tolist():
            self.grow(min(part, len(widths) - 1), width)
        if self._widths != widths:
            state.refuse("has runs of slots that do not fit")
        return self
