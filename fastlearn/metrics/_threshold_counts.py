"""The true and false positives at every threshold: the counts behind every curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn.metrics._ratios import Floats


class ThresholdCounts(NamedTuple):
    """For each distinct score, from the highest: the weight of the true (`tps`) and false positives (`fps`)."""

    thresholds: Floats
    tps: Floats
    fps: Floats

    @property
    def precision(self) -> Floats:
        return self.tps / (self.tps + self.fps)

    def tps_in_top(self, cuts: Any) -> Floats:
        """The positives among the top `cuts` rows. A cut through tied rows gets the mean over their orders."""
        return np.interp(cuts, np.append(0.0, self.tps + self.fps), np.append(0.0, self.tps))


def threshold_counts(positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> ThresholdCounts:
    """Tied rows pass a threshold together, and rows without weight do not count."""
    if weights is None:
        return _unweighted_counts(positive, scores)
    if not weights.all():
        kept = weights > 0
        positive, scores, weights = positive[kept], scores[kept], weights[kept]
    order = np.argsort(scores)[::-1]
    positive, scores, weights = positive[order], scores[order], weights[order]
    last = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
    return ThresholdCounts(scores[last], np.cumsum(weights * positive)[last], np.cumsum(weights * ~positive)[last])


def _unweighted_counts(positive: NDArray[np.bool_], scores: Floats) -> ThresholdCounts:
    # Sorting values is several times faster than sorting their positions, and gathers nothing at random.
    rising, positives = np.sort(scores), np.sort(scores[positive])
    first = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    thresholds = rising[first]
    tps = np.cumsum(np.bincount(np.searchsorted(thresholds, positives), minlength=len(first))[::-1], dtype=np.float64)
    return ThresholdCounts(thresholds[::-1], tps, (len(scores) - first[::-1]) - tps)
