"""Scoring a stream's batch straight from the counts, in single precision. Deriving weights would take far longer."""

import numpy as np

from fastlearn._bayes._smoothing import Mixture, Smoothing
from fastlearn._bayes._table import Floats
from fastlearn._compile import F32, LANES, F64In, F64Matrix, F64MatrixIn, kernel, simd
from fastlearn._data import Rows
from fastlearn._scores import LinearForm, contrast

_LARGEST = 1e30  # and its inverse bound a smoothed count, so that float32 holds it


def log_likelihoods(rows: Rows, counts: Floats, mixture: Mixture, smoothing: Smoothing, scores_unseen: bool) -> Floats:
    """log P(row | class), or for two classes the second less the first, to about six digits."""
    log_totals, classes = np.log(mixture.totals + smoothing.beta), counts.shape[1]
    if classes == 2 and rows.nnz > len(counts):  # one weight for each slot then takes less time
        by_class = np.minimum(counts, _LARGEST).T.astype(np.float32, order="C")
        pooled = by_class.sum(axis=0)
        own, borrowed, totals = (
            part.astype(np.float32)[:, None] for part in (mixture.own, mixture.borrowed, log_totals)
        )
        by_class *= own
        by_class += borrowed * pooled + np.float32(max(min(smoothing.alpha, _LARGEST), 1 / _LARGEST))
        np.log(by_class, out=by_class)
        by_class -= totals
        by_class *= (pooled > 0) | scores_unseen
        return LinearForm((by_class[1] - by_class[0])[:, None].astype(np.float64), np.zeros(1)).scores(rows)
    scores, buffer = np.zeros((rows.n_rows, classes)), np.ones(LANES * (classes + 1), np.float32)
    _add(rows, counts, mixture, log_totals, smoothing.alpha, scores_unseen, buffer, scores)
    return contrast(scores)


@kernel(trusts=True)
def _add(
    rows: Rows,
    counts: F64MatrixIn,
    mixture: Mixture,
    log_totals: F64In,
    alpha: float,
    scores_unseen: bool,
    buffer: F32,
    scores: F64Matrix,
) -> None:
    """Add to `scores`. The `buffer` takes a vector of entries' smoothed counts for each class, and their values."""
    classes = log_totals.size
    for i in range(scores.shape[0]):
        length = 0.0
        for first in range(rows.starts[i], rows.starts[i + 1], LANES):
            size = min(rows.starts[i + 1] - first, LANES)
            for k in range(size):
                cells, pooled = counts[rows.columns[first + k]], 0.0
                for c in range(classes):
                    pooled += cells[c]
                for c in range(classes):
                    buffer[LANES * c + k] = mixture.own[c] * cells[c] + mixture.borrowed[c] * pooled + alpha
                buffer[LANES * classes + k] = rows.values[first + k] * (pooled > 0 or scores_unseen)
            values = simd.load(buffer, LANES * classes, size)
            length += simd.total(values)
            for c in range(classes):
                scores[i, c] += simd.total(
                    values * simd.log(simd.clip(simd.load(buffer, LANES * c, LANES), 1 / _LARGEST, _LARGEST))
                )
        for c in range(classes):
            scores[i, c] -= length * log_totals[c]
