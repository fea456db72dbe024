"""`blend`: adding naive Bayes' weights, from the counts of `emphasis`, to those that are learned."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._linear.online._class_counts import column_totals
from fastlearn._linear.online._weights import Weights

_HEAD_START = 2  # times the blend, for two classes of one size
_PRIOR_ROWS = 2  # shared equally among the classes
_PIECE = 1 << 16  # counts


@dataclass
class Blend:
    #: What is still to be added before validation, if anything.
    added: NDArray[np.float32] | None = None
    #: How many times that the learning starts from.
    head_start: float = 0.0

    @classmethod
    def of(cls, counts: NDArray[np.float32], share: float) -> "Blend":
        """It uses up the counts.

        The rows are in their own counts, so a head start makes those of a small class seem learned already. With more
        than two classes, it would keep rare features from being learned.
        """
        totals = column_totals(counts) + 1
        added = _evidence(counts, (totals / totals.sum()).astype(np.float32))
        added *= np.float32(share)
        return cls(added, _HEAD_START * totals.min() / totals.max() if len(totals) == 2 else 0)

    def start(self, weights: Weights) -> None:
        if self.added is not None and self.head_start:
            weights.add(np.float32(self.head_start) * self.added)

    def finish(self, weights: Weights) -> None:
        if self.added is not None:
            weights.add(self.added)
            self.added = None


def _evidence(counts: NDArray[np.float32], shares: NDArray[np.float32]) -> NDArray[np.float32]:
    """Naive Bayes' weights, as a linear model has them: the logarithm of each count over the one that chance gives.

    Both are smoothed alike, so a feature's absence from a class too small to have met it says nothing.
    """
    prior = np.float32(_PRIOR_ROWS / len(shares))
    for part in np.array_split(counts, counts.size // _PIECE + 1):
        expected = np.einsum("j,k->jk", np.einsum("jk->j", part), shares)
        np.log((part + prior) / (expected + prior), out=part)
    if counts.shape[1] == 2:
        return counts[:, 1:] - counts[:, :1]
    counts -= np.einsum("jk,k->j", counts, shares)[:, None]
    return counts
