"""What a report needs beyond the scores, each kept in bounded memory."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn.metrics._ratios import Floats

MAX_MISTAKES = 25
MAX_TEXT = 500
MAX_PAIRS = 250_000

_BINS = 1 << 14
_MAX_LOG_ODDS = 40.0  # the log-odds at which a float64 probability has become 1


class ScoreHistogram:
    """The weight of negative and of positive rows by probability, in bins that are even in log-odds."""

    def __init__(self) -> None:
        self.weights = np.zeros((2, _BINS))

    def add(self, probabilities: Floats, positive: NDArray[np.bool_], weights: Floats) -> None:
        with np.errstate(divide="ignore"):
            log_odds = np.log(probabilities / (1 - np.minimum(probabilities, 1)))
        bins = np.clip((log_odds + _MAX_LOG_ODDS) * (_BINS / (2 * _MAX_LOG_ODDS)), 0, _BINS - 1).astype(np.intp)
        bins = bins + _BINS * positive
        sums = np.bincount(bins.ravel(), np.broadcast_to(weights, bins.shape).ravel(), 2 * _BINS)
        self.weights += sums.reshape(2, -1)

    def as_rows(self) -> tuple[NDArray[np.bool_], Floats, Floats]:
        """Labels, log-odds and weights of a few rows that have the same curves as all the rows added."""
        positive, bins = np.nonzero(self.weights)
        return positive == 1, (bins + 0.5) * (2 * _MAX_LOG_ODDS / _BINS) - _MAX_LOG_ODDS, self.weights[positive, bins]


class Confusions:
    """The weight of each pair of a true and a wrongly predicted class. Past `MAX_PAIRS`, the rarest are forgotten."""

    def __init__(self) -> None:
        self._keys, self._weights = np.empty(0, np.int64), np.empty(0)
        #: Pairs that are not summed yet, since that sorts all the others again.
        self._waiting: list[tuple[NDArray[np.int64], Floats]] = []
        self._n_waiting = 0

    def add(self, true: NDArray[np.integer], predicted: NDArray[np.integer], weights: Floats) -> None:
        if len(weights):
            self._waiting.append((true.astype(np.int64) << 32 | predicted.astype(np.int64), weights))
            self._n_waiting += len(weights)
        if self._n_waiting > len(self._keys) // 8:
            self._sum()

    def _sum(self) -> None:
        keys, weights = map(np.concatenate, zip((self._keys, self._weights), *self._waiting, strict=True))
        self._waiting, self._n_waiting = [], 0
        self._keys, places = np.unique(keys, return_inverse=True)
        self._weights = np.bincount(places, weights).astype(np.float64)
        if len(self._keys) > MAX_PAIRS:
            kept = np.argpartition(self._weights, -MAX_PAIRS // 2)[-MAX_PAIRS // 2 :]
            self._keys, self._weights = self._keys[kept], self._weights[kept]

    def pairs(self) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        """True classes, predicted classes and weights, the heaviest first."""
        self._sum()
        order = np.argsort(-self._weights, kind="stable")
        return self._keys[order] >> 32, self._keys[order] & 0xFFFFFFFF, self._weights[order]


class Mistake(NamedTuple):
    """A row that the model got wrong."""

    #: The probability of the wrong answer; with several labels a row, of the worst one given or withheld.
    confidence: float
    #: Its place among the rows evaluated, from 1.
    row: int
    true: list[str]
    predicted: list[str]
    text: str | None


def worst(mistakes: list[Mistake]) -> list[Mistake]:
    return sorted(mistakes, key=lambda mistake: (-mistake.confidence, mistake.row))[:MAX_MISTAKES]


def excerpt(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"
