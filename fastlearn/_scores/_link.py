"""The link from scores to probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._scores._shortlist import Shortlist


class Link(NamedTuple):
    """Log-odds are `scale * scores + offset`, but a gap `g` below the best class counts as log(1 + bend g) / bend.

    With several labels a row, an excess `x` over the log-odds `knee` counts as x / (1 + bend x) instead: the first
    evidence for a label says much, but no amount of it makes sure that someone chose that label.
    """

    scale: float = 1.0
    offset: float = 0.0
    bend: float = 0.0
    knee: float = 0.0

    @classmethod
    def restore(cls, state: Section, scale: float = 1.0, offset: float = 0.0) -> "Link":
        return cls(scale, offset, state.number("bend", 0), state.number("knee") if "knee" in state else 0.0)

    def unscaled(self) -> "Link":
        """The link for scores that have been scaled and offset already."""
        return self._replace(scale=1.0, offset=0.0)

    def probabilities(self, scores: NDArray[np.floating], multi_label: bool) -> NDArray[np.float64]:
        logits = np.multiply(scores, self.scale, dtype=np.float64)
        if multi_label:
            logits += self.offset
            return sigmoid(damped_scores(logits, self.bend, self.knee) if self.bend else logits)
        return softmax(bent_scores(logits - logits.max(axis=1, keepdims=True), self.bend) if self.bend else logits)

    def shortlisted(self, scores: Shortlist, multi_label: bool) -> Shortlist:
        """As `probabilities`, for a shortlist of several classes."""
        table = self.probabilities(np.hstack([scores.values, scores.rest]), multi_label)
        values, rest = np.hsplit(table, scores.values.shape[1:])
        if not multi_label:
            table /= (values.sum(axis=1) + (rest * scores.counts).sum(axis=1))[:, None]
        return scores._replace(values=values, rest=rest)


def sigmoid(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    odds = np.negative(scores, dtype=np.float64)
    return 1 / (1 + np.exp(np.minimum(odds, 709.0)))


def softmax(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    """Probabilities from a column of log-odds for two classes, or from a score for each class."""
    if scores.shape[1] == 1:
        return np.exp(-np.logaddexp(0.0, scores * _SIDES))
    odds = np.exp(np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float64))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


_SIDES = np.array([1.0, -1.0])


def bent_scores(scores: NDArray[np.float64], bend: float) -> NDArray[np.float64]:
    """Scores of at most 0, with the lowest drawn up the most."""
    return np.log1p(-bend * scores) / -bend


def damped_scores(scores: NDArray[np.float64], bend: float, knee: float) -> NDArray[np.float64]:
    """The same array, with the scores above the knee drawn down."""
    excess = np.maximum(scores - knee, 0)
    np.minimum(scores, knee, out=scores)
    excess /= 1 + bend * excess
    scores += excess
    return scores
