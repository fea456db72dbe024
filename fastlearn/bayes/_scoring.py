"""Scores that are linear in a row's values, in double precision."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import LinearForm
from fastlearn._jit import F64In, F64Matrix, F64MatrixIn, kernel
from fastlearn._matrix import Rows, entries


def contrast(by_class: NDArray[np.floating]) -> NDArray[np.floating]:
    """For two classes on the last axis, the second less the first; for more, the array itself."""
    return by_class[..., 1:] - by_class[..., :1] if by_class.shape[-1] == 2 else by_class


def linear_scores(rows: Rows, form: LinearForm) -> NDArray[np.float64]:
    """`rows @ weights + bias`."""
    assert rows.width <= len(form.weights)
    scores = np.empty((rows.n_rows, len(form.bias)))
    _multiply(rows, *form, scores)
    return scores


@kernel
def _multiply(rows: Rows, weights: F64MatrixIn, bias: F64In, scores: F64Matrix) -> None:
    """Fill `scores`."""
    for i in range(scores.shape[0]):
        if bias.size == 1:  # a sum in a register is several times faster than one in memory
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
