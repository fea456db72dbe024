"""Lowering a threshold through the scores: the counts behind every curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn.metrics._ratios import Floats


class Sweep(NamedTuple):
    """For each distinct score, from the highest: the weight of the positive and negative rows that reach it."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @property
    def precision(self) -> Floats:
        return self.hits / (self.hits + self.false_alarms)

    def hits_within(self, cuts: Any) -> Floats:
        """The positives among so many top rows. A cut through tied rows gets what a random order gives on average."""
        return np.interp(cuts, np.append(0.0, self.hits + self.false_alarms), np.append(0.0, self.hits))


def sweep(positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> Sweep:
    """Tied rows pass a threshold together, and rows without weight do not count."""
    if weights is None:
        return _sweep_counts(positive, scores)
    if not weights.all():
        kept = weights > 0
        positive, scores, weights = positive[kept], scores[kept], weights[kept]
    order = np.argsort(scores)[::-1]
    positive, scores, weights = positive[order], scores[order], weights[order]
    last = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
    return Sweep(scores[last], np.cumsum(weights * positive)[last], np.cumsum(weights * ~positive)[last])


def _sweep_counts(positive: NDArray[np.bool_], scores: Floats) -> Sweep:
    # Sorting values is several times faster than sorting their positions, and gathers nothing at random.
    rising, positives = np.sort(scores), np.sort(scores[positive])
    first = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    thresholds = rising[first]
    hits = np.cumsum(np.bincount(np.searchsorted(thresholds, positives), minlength=len(first))[::-1], dtype=np.float64)
    return Sweep(thresholds[::-1], hits, (len(scores) - first[::-1]) - hits)
