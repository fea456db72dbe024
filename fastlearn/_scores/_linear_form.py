"""A sparse matrix times a dense table, in double precision."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._compile import F64In, F64Matrix, F64MatrixIn, kernel
from fastlearn._data import Rows, entries


class LinearForm(NamedTuple):
    """Scores as `x @ weights + bias`: a row for each slot, and a column for each class or one for two classes."""

    weights: NDArray[np.floating]
    bias: NDArray[np.floating]

    @classmethod
    def restore(cls, state: Section, n_slots: int, outputs: int) -> "LinearForm":
        """A form in double precision, from its `_asdict`."""
        return cls(state.array("weights", np.float64, (n_slots, outputs)), state.array("bias", np.float64, (outputs,)))

    def take(self, slots: NDArray[np.integer]) -> NDArray[np.floating]:
        return self.weights[slots]

    def dense(self) -> NDArray[np.floating]:
        return self.weights

    def scaled(self, scale: float, offset: float) -> "LinearForm":
        return LinearForm(self.weights * np.float32(scale), self.bias * scale + offset)

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        """`rows @ weights + bias`, for a form in contiguous float64."""
        assert rows.width <= len(self.weights)
        scores = np.empty((rows.n_rows, len(self.bias)))
        multiply(rows, np.asarray(self.weights, np.float64), np.asarray(self.bias, np.float64), scores)
        return scores


@kernel
def multiply(rows: Rows, weights: F64MatrixIn, bias: F64In, scores: F64Matrix) -> None:
    """Fill `scores` with `rows @ weights + bias`."""
    for i in range(scores.shape[0]):
        if weights.shape[1] == 1:  # a sum in a register is several times faster than one in memory
            total = 0.0
            for k in entries(rows, i):
                total += rows.values[k] * weights[rows.columns[k], 0]
            scores[i, 0] = total + bias[0]
            continue
        row = scores[i]
        for c in range(bias.size):
            row[c] = bias[c]
        for k in entries(rows, i):
            value, feature = rows.values[k], weights[rows.columns[k]]
            for c in range(bias.size):
                row[c] += value * feature[c]


def contrast(by_class: NDArray[Any]) -> NDArray[Any]:
    """For two classes on the last axis, the second less the first; for more, the array itself."""
    return by_class[..., 1:] - by_class[..., :1] if by_class.shape[-1] == 2 else by_class
