"""How well a model of two classes ranks rows, batch by batch: exactly for many rows, and from bins for more."""

import numpy as np
from numpy.typing import NDArray

from fastlearn.metrics._details import ScoreHistogram
from fastlearn.metrics._ranking import precision_area, roc_area
from fastlearn.metrics._ratios import Floats

MOST_HELD = 1_000_000  # rows


class TwoClassRanking:
    """Both classes are followed, since which of them is the rarer shows only at the end."""

    def __init__(self) -> None:
        #: For each batch: both probabilities, both truths, and the weights.
        self._held: list[tuple[Floats, NDArray[np.bool_], Floats]] = []
        self._rows = 0
        self._histograms: list[ScoreHistogram] = []

    def add(self, probabilities: Floats, actual: NDArray[np.bool_], weights: Floats) -> None:
        self._held.append((probabilities, actual, weights))
        self._rows += len(weights)
        self._bin()

    def merge(self, other: "TwoClassRanking") -> None:
        self._held, self._rows = self._held + other._held, self._rows + other._rows
        self._bin()
        for ours, theirs in zip(self._histograms, other._histograms, strict=False):
            ours.weights += theirs.weights

    def _bin(self) -> None:
        if self._rows > MOST_HELD:
            self._histograms = self._histograms or [ScoreHistogram(), ScoreHistogram()]
            for probabilities, actual, weights in self._held:
                for k, histogram in enumerate(self._histograms):
                    histogram.add(probabilities[:, k], actual[:, k], weights)
            self._held = []

    def _rows_of(self, k: int) -> tuple[NDArray[np.bool_], Floats, Floats]:
        if self._histograms:
            return self._histograms[k].as_rows()
        columns = zip(*((actual[:, k], scores[:, k], weights) for scores, actual, weights in self._held), strict=True)
        positive, scores, weights = map(np.concatenate, columns)
        return positive, scores, weights

    def scores(self, k: int) -> dict[str, float]:
        """With class `k` as the positive one. There must be rows of both kinds."""
        positive, scores, weights = self._rows_of(k)
        rows = positive, scores, None if (weights == 1).all() else weights
        return {"roc_auc": float(roc_area(*rows)), "average_precision": precision_area(*rows)}

    def influences(self, k: int) -> Floats | None:
        """Each row's part in the sampling error of the ROC AUC, as DeLong's test has it. None once rows are binned."""
        if self._histograms:
            return None
        positive, scores, weights = self._rows_of(k)
        influences = np.zeros(len(scores))
        for own, sign in ((positive, 1), (~positive, -1)):
            order = np.argsort(scores[~own])
            others, below = scores[~own][order], np.append(0.0, np.cumsum(weights[~own][order]))
            places = sum(below[others.searchsorted(scores[own], side)] for side in ("left", "right")) / (2 * below[-1])
            shares = weights[own] / weights[own].sum()
            influences[own] = sign * shares * (places - shares @ places)
        return influences
