"""Rows with their classes and weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, F64In, I32In, I64In, kernel, read_only
from fastlearn._data._matrix import Rows, stack_rows, starts_of, take_spans

_FEW = 1 << 14
_COUNTING, _ONES = read_only(np.arange(_FEW)), read_only(np.ones(_FEW))


def counting(size: int) -> NDArray[np.int64]:
    """`np.arange(size)`, not to be written to. A short one costs next to nothing."""
    return _COUNTING[:size] if size <= _FEW else np.arange(size)


def ones(size: int) -> NDArray[np.float64]:
    """As `counting`."""
    return _ONES[:size] if size <= _FEW else np.ones(size)


class Examples(NamedTuple):
    """Rows with their classes and weights.

    Row `i` has the classes `labels[label_starts[i]:label_starts[i + 1]]`, as positions in `classes_`. Unless the
    data is multi-label, that is just `labels[i]`.
    """

    rows: Rows
    labels: I32In
    label_starts: I64In
    weights: F64In

    @classmethod
    def of(cls, rows: Rows, labels: NDArray[np.integer], weights: NDArray[np.floating] | None = None) -> "Examples":
        """Rows that have one class each."""
        return cls(
            rows,
            np.ascontiguousarray(labels, np.int32),
            counting(rows.n_rows + 1),
            ones(rows.n_rows) if weights is None else np.ascontiguousarray(weights, np.float64),
        )

    def slice(self, first: int, stop: int) -> "Examples":
        starts = self.label_starts[first : stop + 1]
        labels = self.labels[starts[0] : starts[-1]]
        return Examples(self.rows.slice(first, stop), labels, starts - starts[0], self.weights[first:stop])

    def take(self, order: NDArray[np.integer]) -> "Examples":
        """A copy of the examples at the positions in `order`."""
        labels, starts = take_spans(self.label_starts, self.labels, order)
        return Examples(self.rows.take(order), labels, starts, self.weights[order])

    def class_totals(self, n_classes: int, multi_label: bool = False) -> NDArray[np.float64]:
        """The summed weight of each class's rows."""
        weights = self.weights.repeat(self.label_starts[1:] - self.label_starts[:-1]) if multi_label else self.weights
        totals = np.zeros(max(n_classes, int(self.labels.max(initial=-1)) + 1))
        _add_weights(self.labels, weights, totals)
        return totals

    def weighted(self, class_factors: NDArray[np.float64]) -> "Examples":
        """Single-label examples, each with its weight multiplied by its class's factor."""
        return self._replace(weights=self.weights * class_factors[self.labels])


@kernel
def _add_weights(labels: I32In, weights: F64In, totals: F64) -> None:
    """`np.bincount` into `totals`, without its copy of the labels."""
    for i in range(labels.size):
        totals[labels[i]] += weights[i]


def stack_examples(parts: Sequence[Examples]) -> Examples:
    return Examples(
        stack_rows([part.rows for part in parts]),
        np.concatenate([part.labels for part in parts]),
        starts_of(np.concatenate([np.diff(part.label_starts) for part in parts])),
        np.concatenate([part.weights for part in parts]),
    )
