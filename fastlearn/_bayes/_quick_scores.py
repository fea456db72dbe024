"""Scoring a stream's batch straight from the counts, in single precision. Deriving weights would take far longer."""

import numpy as np

from fastlearn._bayes._smoothing import Mixture, Smoothing
from fastlearn._bayes._table import Floats
from fastlearn._compile import F32, LANES, F32In, F32Matrix, F64In, F64MatrixIn, U32In, kernel, prefetch, simd
from fastlearn._data import Rows, entries
from fastlearn._scores import contrast

_LARGEST = 1e30  # and its inverse bound a probability, so that float32 holds it
_AHEAD = 16  # slots


def log_likelihoods(rows: Rows, counts: Floats, mixture: Mixture, smoothing: Smoothing, scores_unseen: bool) -> Floats:
    """log P(row | class), or for two classes the second less the first, to about six digits."""
    if rows.nnz > len(counts):
        slots = np.arange(len(counts), dtype=np.uint32)
    else:  # it takes less time to give each entry weights of its own
        starts, slots, values, _ = rows.trimmed()
        rows = Rows(starts, np.arange(len(slots), dtype=np.uint32), values, len(slots))
    inverses, classes = 1 / (mixture.totals + smoothing.beta), counts.shape[1]
    logs, scores = np.empty(len(slots) * classes + LANES, np.float32), np.empty((rows.n_rows, classes), np.float32)
    _fill_logs(counts, slots, mixture, inverses, smoothing.alpha, scores_unseen, logs)
    _multiply(rows, logs, scores)
    return contrast(scores.astype(np.float64))


@kernel(trusts=True)
def _fill_logs(
    counts: F64MatrixIn, slots: U32In, mixture: Mixture, inverses: F64In, alpha: float, scores_unseen: bool, logs: F32
) -> None:
    """Fill in log P(slot | class) by slot and class, or 0 for a slot that is ignored, and then a vector of zeros."""
    classes = inverses.size
    for j in range(slots.size):
        prefetch(counts, slots[min(j + _AHEAD, slots.size - 1)] * classes)
        cells, shares, pooled = counts[slots[j]], logs[j * classes :], 0.0
        for c in range(classes):
            pooled += cells[c]
        for c in range(classes):
            share = (mixture.own[c] * cells[c] + mixture.borrowed[c] * pooled + alpha) * inverses[c]
            shares[c] = share if pooled > 0 or scores_unseen else 1.0
    simd.store(logs, logs.size - LANES, LANES, 1)
    for k in range(0, logs.size, LANES):
        held = simd.clip(simd.load(logs, k, logs.size - k), 1 / _LARGEST, _LARGEST)
        simd.store(logs, k, logs.size - k, simd.log(held))


@kernel(trusts=True)
def _multiply(rows: Rows, logs: F32In, scores: F32Matrix) -> None:
    """Fill in `rows @ logs`. A vector's lanes are classes, and those beyond the last class read the next slot's."""
    classes = scores.shape[1]
    for i in range(scores.shape[0]):
        for c in range(0, classes, LANES):
            sums = simd.splat(0)
            for k in entries(rows, i):
                sums += rows.values[k] * simd.load(logs, rows.columns[k] * classes + c, LANES)
            simd.store(scores[i], c, classes - c, simd.clip(sums, -_LARGEST, _LARGEST))
