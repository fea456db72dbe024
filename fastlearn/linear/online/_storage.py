"""Choosing between a dense table of weights and sparse lists."""

from typing import NamedTuple

from fastlearn._core import SMALL_TABLE, suits_lists
from fastlearn._data import DataStats
from fastlearn.linear.online._rules import Rule
from fastlearn.linear.online._sparse_weights import BYTES_A_SLOT, SparseWeights
from fastlearn.linear.online._weights import Weights

_MOST_DRAFTED = 32  # classes; with more, lists learn as fast as a dense table


class Storage(NamedTuple):
    sparse: bool = False
    table_bytes: int = 0

    @classmethod
    def choose(cls, data: DataStats, n_classes: int, table_bytes: int, present: Weights | None) -> "Storage":
        """Sparse if the dense table would be large, and a typical feature is in too few rows to fill much of it.

        A dense table that is large already stays, until it has no more room.
        """
        was_large = present is not None and 8 * present.slots * present.outputs > SMALL_TABLE
        dense_bytes = table_bytes if was_large else min(SMALL_TABLE, table_bytes)
        return cls(suits_lists(data, n_classes, dense_bytes), table_bytes)

    def empty(self, slots: int, outputs: int, rule: Rule) -> Weights | SparseWeights:
        return SparseWeights(slots, outputs, rule, self.table_bytes) if self.sparse else Weights(slots, outputs, rule)

    def drafts(self, data: DataStats) -> bool:
        """Whether sparse weights are learned faster in a dense table, and there is room for both."""
        classes = len(data.class_totals)
        size = (8 * classes + BYTES_A_SLOT) * data.width + 12 * data.nnz  # about one weight is kept for each non-zero
        return not data.multi_label and classes <= _MOST_DRAFTED and size <= self.table_bytes

    def holds_counts(self, data: DataStats) -> bool:
        """Whether there is room for a dense table of counts, before any weights are learned."""
        return 4 * data.width * len(data.class_totals) <= self.table_bytes
