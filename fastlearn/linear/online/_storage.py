"""Choosing between a dense table of weights and sparse lists."""

from typing import NamedTuple

from fastlearn._data import DataStats
from fastlearn.linear.online._rules import Rule
from fastlearn.linear.online._sparse_weights import SparseWeights
from fastlearn.linear.online._weights import Weights

_SMALL = 1 << 26  # bytes; a dense table is faster for a few classes, and up to this size it costs little
_SPARSE_ROWS = 20  # a row has at most one in so many of the features
_FEWEST_CLASSES = 5  # with fewer, a list of one weight is as large as a dense row


class Storage(NamedTuple):
    sparse: bool = False
    table_bytes: int = 0

    @classmethod
    def choose(cls, data: DataStats, n_classes: int, table_bytes: int, present: Weights | None) -> "Storage":
        """Sparse if the dense table would be large, and a typical feature is in too few rows to fill much of it.

        A dense table that is large already stays, until it has no more room.
        """
        size = 8 * data.width * n_classes
        was_large = present is not None and present.state.nbytes > _SMALL
        large = size > (table_bytes if was_large else min(_SMALL, table_bytes))
        unfilled = 2 * data.nnz < data.width * n_classes and _SPARSE_ROWS * data.nnz < data.width * data.n_rows
        return cls(n_classes >= _FEWEST_CLASSES and large and unfilled, table_bytes)

    def empty(self, slots: int, outputs: int, rule: Rule) -> Weights | SparseWeights:
        return SparseWeights(slots, outputs, rule, self.table_bytes) if self.sparse else Weights(slots, outputs, rule)

    def holds_counts(self, data: DataStats) -> bool:
        """Whether there is room for a dense table of counts, before any weights are learned."""
        return 4 * data.width * len(data.class_totals) <= self.table_bytes
