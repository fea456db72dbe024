"""Scoring a stream's batch straight from the counts, in single precision. Deriving weights would take far longer."""

import numpy as np

from fastlearn._bayes._smoothing import Mixture, Smoothing
from fastlearn._bayes._table import Floats
from fastlearn._compile import F32, LANES, F64In, F64Matrix, F64MatrixIn, kernel, simd
from fastlearn._data import Rows


def log_likelihoods(rows: Rows, counts: Floats, mixture: Mixture, smoothing: Smoothing, scores_unseen: bool) -> Floats:
    """log P(row | class), to about six digits."""
    scores, buffer = np.zeros((rows.n_rows, counts.shape[1])), np.ones(LANES * (counts.shape[1] + 1), np.float32)
    _add(rows, counts, mixture, np.log(mixture.totals + smoothing.beta), smoothing.alpha, scores_unseen, buffer, scores)
    return scores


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
                    values * simd.log(simd.clip(simd.load(buffer, LANES * c, LANES), 1e-37, 1e37))
                )
        for c in range(classes):
            scores[i, c] -= length * log_totals[c]
