"""`blend`: adding naive Bayes' weights, from the counts of `emphasis`, to those that are learned."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._linear.online._class_counts import evidence
from fastlearn._linear.online._weights import Weights

_HEAD_START = np.float32(2)  # times the blend


@dataclass
class Blend:
    #: What is still to be added before validation, if anything.
    added: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, counts: NDArray[np.float32], share: float) -> "Blend":
        """It uses up the counts."""
        added = evidence(counts)
        added *= np.float32(share)
        return cls(added)

    def start(self, weights: Weights) -> None:
        """With more than two classes, such a start would keep rare features from being learned."""
        if self.added is not None and weights.outputs == 1:
            weights.add(_HEAD_START * self.added)

    def finish(self, weights: Weights) -> None:
        if self.added is not None:
            weights.add(self.added)
            self.added = None
