"""A linear model with few weights for each feature."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Pieces, Section
from fastlearn._compile import F64In, F64Matrix, U8In, kernel
from fastlearn._data import Rows, entries, starts_of
from fastlearn._scores._sparse_product import SparseProduct
from fastlearn._system import require_memory


class Backoff(NamedTuple):
    """A weight for each class, which the slots marked 1 have on top of their own."""

    weights: F64In
    marks: U8In

    @classmethod
    def restore(cls, state: Section, slots: int, outputs: int) -> "Backoff":
        return cls(state.array("weights", np.float64, (outputs,)), state.array("marks", np.uint8, (slots,), high=1))


class SparseForm(NamedTuple):
    """A `LinearForm` whose weights are a sparse matrix: a row for each slot, and a column for each class."""

    weights: Rows
    bias: NDArray[np.floating]
    #: Naive Bayes gives each class a weight for the features that it never had.
    backoff: Backoff | None = None

    def take(self, slots: NDArray[np.integer]) -> NDArray[np.float32]:
        """These slots' weights, as a dense table."""
        require_memory(
            4.0 * len(slots) * self.weights.width,
            f"A dense array of {len(slots):,} features and {self.weights.width:,} classes",
            "The model itself stores only the weights that it learned.",
        )
        rows, table = self.weights.take(slots), np.zeros((len(slots), self.weights.width), np.float32)
        table[np.repeat(np.arange(len(slots)), np.diff(rows.starts)), rows.columns] = rows.values
        if self.backoff:
            np.add(table, self.backoff.weights, out=table, where=self.backoff.marks[slots, None] > 0)
        return table

    def dense(self) -> NDArray[np.float32]:
        return self.take(np.arange(self.weights.n_rows))

    def scaled(self, scale: float, offset: float) -> "SparseForm":
        values = self.weights.values * np.float32(scale)
        backoff = self.backoff and self.backoff._replace(weights=self.backoff.weights * scale)
        return SparseForm(self.weights._replace(values=values), self.bias * scale + offset, backoff)

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        assert rows.width <= self.weights.n_rows
        scores = np.empty((rows.n_rows, len(self.bias)))
        _multiply(rows, self.weights, np.asarray(self.bias, np.float64), scores)
        if self.backoff:
            _add_backoff(rows, self.backoff, scores)
        return scores

    def product(self, rows: Rows) -> SparseProduct:
        assert not self.backoff
        rows, lists = rows.trimmed(), self.weights
        starts = lists.starts[rows.columns]
        spans = lists.starts[1:][rows.columns] - starts, starts, starts
        values, bias = rows.values.astype(np.float64), np.asarray(self.bias, np.float64)
        return SparseProduct(rows.starts, values, *spans, lists.columns, lists.values, bias)


@kernel
def _multiply(rows: Rows, weights: Rows, bias: F64In, scores: F64Matrix) -> None:
    for i in range(scores.shape[0]):
        row = scores[i]
        for c in range(bias.size):
            row[c] = bias[c]
        for k in entries(rows, i):
            value = np.float64(rows.values[k])
            for n in entries(weights, rows.columns[k]):
                row[weights.columns[n]] += value * weights.values[n]


@kernel
def _add_backoff(rows: Rows, backoff: Backoff, scores: F64Matrix) -> None:
    for i in range(scores.shape[0]):
        row, total = scores[i], 0.0
        for k in entries(rows, i):
            total += np.float64(rows.values[k]) * backoff.marks[rows.columns[k]]
        for c in range(row.size):
            row[c] += total * backoff.weights[c]


def dump_pattern(lengths: NDArray[np.integer], columns: Iterable[NDArray[np.integer]], width: int) -> dict[str, Any]:
    """Where a sparse matrix has entries, in the narrowest integers that can say so. `columns` come in pieces."""
    narrow, size = np.min_scalar_type(width), int(lengths.sum(dtype=np.int64))
    return {"lengths": lengths.astype(narrow, copy=False), "columns": Pieces(narrow, size, columns)}


def restore_pattern(state: Section, n_rows: int, width: int) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """The starts and columns of what `dump_pattern` gave."""
    narrow = np.min_scalar_type(width)
    starts = starts_of(state.array("lengths", narrow, (n_rows,), high=width))
    return starts, state.array("columns", narrow, (int(starts[-1]),), high=width - 1).astype(np.uint32, copy=False)
