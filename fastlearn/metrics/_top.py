"""Each row's likeliest classes, and the running scores of that ranking."""

import numpy as np
from numpy.typing import NDArray

from fastlearn.metrics._ratios import Floats, ratio

CUTS = (1, 3, 5)

_MOST_SWEEPS = 100  # a sweep for the greatest score takes under a hundredth of the time of a sort
_DISCOUNTS = 1 / np.log2(np.arange(max(CUTS)) + 2)


def top_columns(scores: Floats, count: int) -> NDArray[np.intp]:
    """The columns of each row's `count` greatest finite scores, the greatest first and of equals the earliest."""
    if count == 1:
        return scores.argmax(axis=1)[:, None]
    if count > min(_MOST_SWEEPS, scores.shape[1] // 4):
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    left, rows, order = scores.copy(), np.arange(len(scores)), np.empty((len(scores), count), np.intp)
    for place in range(count):
        order[:, place] = left.argmax(axis=1)
        left[rows, order[:, place]] = -np.inf
    return order


def ranking_sums(
    probabilities: Floats, actual: NDArray[np.bool_], n_labels: NDArray[np.integer], weights: Floats
) -> Floats:
    """For each of `CUTS`, two rows: the weight of the true labels ranked that high, and the summed nDCG.

    `n_labels` counts a row's unknown labels too, so that they are in its ideal ranking.
    """
    hits = np.take_along_axis(actual, top_columns(probabilities, max(CUTS)), axis=1)
    gains, ideal = hits * _DISCOUNTS[: hits.shape[1]], np.append(0.0, _DISCOUNTS.cumsum())
    found = [hits[:, :k].sum(axis=1) for k in CUTS]
    ndcg = [ratio(gains[:, :k].sum(axis=1), ideal[np.minimum(n_labels, k)]) for k in CUTS]
    return (np.array([found, ndcg]) * weights).sum(axis=2)


def ranking_scores(sums: Floats, row_weight: float, label_weight: float) -> dict[str, float]:
    """Precision, recall and nDCG at each of `CUTS`, from `ranking_sums` and the weights of all rows and true labels."""
    scores = {
        "precision": sums[0] / row_weight / CUTS,
        "recall": ratio(sums[0], label_weight),
        "ndcg": sums[1] / row_weight,
    }
    return {
        f"{name}_at_{k}": min(float(value), 1.0)
        for name, values in scores.items()
        for k, value in zip(CUTS, values, strict=True)
    }
