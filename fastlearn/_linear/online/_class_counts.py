"""Feature scales from class counts, which make a learner move faster on the features that tell classes apart."""

import math

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, F64, F32Matrix, F32MatrixIn, F64In, I64In, kernel, prefetch
from fastlearn._data import Examples, entries

_PRIOR_ROWS = 2.0  # each feature is taken to occur in this many more rows, with the overall class distribution
_LEAST_DIVERGENCE = 0.003


@kernel
def add_counts(examples: Examples, order: I64In, counts: F32Matrix, squares: F32) -> None:
    """For the rows in `order`, count each feature with a positive value in the row's classes.

    Also add each value's square to its feature's element of `squares`, unless that array is empty.
    """
    rows, classes = examples.rows, counts.shape[1]
    for i in order:
        weight = np.float32(examples.weights[i])
        for label in examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]]:
            for k in entries(rows, i):
                ahead = rows.columns[min(np.int64(k) + 16, np.int64(rows.columns.size - 1))]
                prefetch(counts, np.int64(ahead) * classes + label)
                counts[rows.columns[k], np.uint32(label)] += weight * (rows.values[k] > 0)
        if squares.size:
            for k in entries(rows, i):
                squares[rows.columns[k]] += rows.values[k] * rows.values[k]


def emphases(counts: NDArray[np.float32], squares: NDArray[np.float32], power: float) -> NDArray[np.float32]:
    """A scale for each feature: a `power` of the KL divergence of its class distribution from the overall one.

    The scales are normalised so that the rows' mean squared norm does not change.
    """
    totals = column_totals(counts)
    shares = (totals + 1e-9 * totals.sum() + 1e-30) / (totals.sum() + 1e-30 * len(totals))
    factors = np.empty(len(counts), np.float32)
    _fill_divergences(counts, shares, factors)
    factors *= np.float32(1 / max(-shares @ np.log(shares), 1e-6))
    factors.clip(0, 1, out=factors)  # in place, as there may be millions
    factors += np.float32(_LEAST_DIVERGENCE)
    factors **= np.float32(power)
    after = float(np.einsum("j,j,j->", squares, factors, factors, dtype=np.float64))
    factors *= np.float32(math.sqrt(squares.sum(dtype=np.float64) / after) if 0 < after < math.inf else 1)
    return factors


def column_totals(counts: NDArray[np.float32]) -> NDArray[np.float64]:
    """Several times faster than NumPy's sum, for few columns."""
    totals = np.zeros(counts.shape[1])
    _add_columns(counts, totals)
    return totals


@kernel
def _add_columns(counts: F32MatrixIn, totals: F64) -> None:
    for j in range(counts.shape[0]):
        for k in range(totals.size):
            totals[k] += counts[j, k]


@kernel
def _fill_divergences(counts: F32MatrixIn, shares: F64In, divergences: F32) -> None:
    """Fill in the Kullback-Leibler divergence from `shares` of each feature's smoothed class distribution."""
    for j in range(counts.shape[0]):
        total = _PRIOR_ROWS
        for k in range(shares.size):
            total += counts[j, k]
        # Were every count 0, each class's share would be `_PRIOR_ROWS / total` times the usual one.
        summed = total * math.log(np.float32(_PRIOR_ROWS / total))
        for k in range(shares.size):
            if counts[j, k]:
                prior = _PRIOR_ROWS * shares[k]
                summed += (counts[j, k] + prior) * math.log(np.float32(1 + counts[j, k] / prior))
        divergences[j] = summed / total


def log_count_ratios(counts: NDArray[np.float32], totals: NDArray[np.float64], alpha: float) -> NDArray[np.float32]:
    """NBSVM's log(P(feature | class) / P(feature | other classes)), with a single column for two classes.

    `totals` holds each class's smoothed sum over all features.
    """
    smoothed = counts + np.float32(alpha)
    if counts.shape[1] <= 2:
        return np.log(smoothed[:, -1:] / smoothed[:, :1] * np.float32(totals[0] / totals[-1]))
    rest = np.maximum(smoothed.sum(axis=1, keepdims=True) - smoothed, np.float32(alpha))
    smoothed *= ((totals.sum() - totals) / totals).astype(np.float32)
    return np.log(np.divide(smoothed, rest, out=smoothed), out=smoothed)
