"""Scoring predicted grades, batch by batch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlearn.errors import DataError
from fastlearn.metrics._details import MAX_MISTAKES, excerpt
from fastlearn.metrics._paired import normal_test, sign_test, verdict
from fastlearn.metrics._ratios import Floats

_MOST_ROWS = 1 << 20  # of more, every second is kept for the ranks, then every fourth, and so on
_GROUPS = 10


class Miss(NamedTuple):
    error: float
    #: From 1.
    row: int
    true: float
    predicted: float
    text: str | None


class GradeEvaluation:
    """As `Evaluation`, for a model whose answer is a number."""

    def __init__(self, detailed: bool = False) -> None:
        self.detailed, self.rows = detailed, 0
        self.mistakes: list[Miss] = []
        self._weight = self._squares = self._errors = 0.0
        #: The predictions, grades and weights of every `_step`th row.
        self._parts, self._step = [np.zeros((3, 0))], 1

    def add(self, predicted: Floats, grades: Floats, weights: Floats, texts: Sequence[str] | None = None) -> None:
        if not np.isfinite(predicted.sum()):
            raise DataError("The model gives NaN or infinity as a grade. Are the feature values extreme?")
        errors = np.abs(predicted - grades)
        self._weight += float(weights.sum())
        self._squares += float(weights @ errors**2)
        self._errors += float(weights @ errors)
        self._parts.append(np.stack([predicted, grades, weights])[:, -self.rows % self._step :: self._step].copy())
        for row in np.argsort(-errors, kind="stable")[: MAX_MISTAKES * self.detailed].tolist():
            text = None if texts is None else excerpt(texts[row])
            self.mistakes.append(Miss(errors[row], self.rows + row + 1, grades[row], predicted[row], text))
        self._grow(len(grades))

    def merge(self, other: "GradeEvaluation") -> "GradeEvaluation":
        """Take in the same model's evaluation on other rows, which are numbered after these."""
        step = max(self._step, other._step)
        self._parts, self._step = [own.sample[:, :: step // own._step] for own in (self, other)], step
        self._weight += other._weight
        self._squares += other._squares
        self._errors += other._errors
        self.mistakes += [miss._replace(row=miss.row + self.rows) for miss in other.mistakes]
        self._grow(other.rows)
        return self

    def _grow(self, rows: int) -> None:
        self.rows += rows
        self.mistakes = sorted(self.mistakes, key=lambda miss: -miss.error)[:MAX_MISTAKES]
        while self.rows > _MOST_ROWS * self._step:
            self._parts, self._step = [self.sample[:, ::2].copy()], 2 * self._step

    @property
    def sample(self) -> Floats:
        """A row of predictions, one of grades and one of weights."""
        return np.hstack(self._parts)

    def summary(self) -> dict[str, Any]:
        """The scores, ready for JSON. The baseline always answers with the mean of these grades."""
        predicted, grades, weights = self.sample
        if not weights.sum():
            raise DataError("Every row has a weight of 0." if self.rows else "There are no labelled rows to evaluate.")
        shares = weights / weights.sum()
        mean, ranks = float(shares @ grades), _ranks(predicted, shares)
        variance, squared = float(shares @ (grades - mean) ** 2), self._squares / self._weight
        groups = np.minimum(ranks * _GROUPS, _GROUPS - 1).astype(np.intp)
        sums = zip(*(np.bincount(groups, shares * own).tolist() for own in (1, predicted, grades)), strict=True)
        return {
            "rows": self.rows,
            "spearman": self._spearman()[0],
            "rmse": math.sqrt(squared),
            "mae": self._errors / self._weight,
            "r2": 1 - squared / variance if np.ptp(grades[shares > 0]) else 0.0,
            "baseline": {
                "grade": mean,
                "spearman": 0.0,
                "rmse": math.sqrt(variance),
                "mae": float(shares @ np.abs(grades - mean)),
                "r2": 0.0,
            },
            "tenths": [{"share": s, "predicted": ours / s, "true": true / s} for s, ours, true in sums if s],
        }

    def _spearman(self) -> tuple[float, Floats]:
        """The correlation, which is 0 if either side is constant, and each row's part in its error."""
        predicted, grades, weights = self.sample
        shares = weights / weights.sum()
        ours, true = (_ranks(numbers, shares) - 0.5 for numbers in (predicted, grades))
        if min(spreads := (shares @ ours**2, shares @ true**2)) < 1e-20:
            return 0.0, np.zeros(shares.size)
        ours, true = ours / math.sqrt(spreads[0]), true / math.sqrt(spreads[1])
        correlation = float(np.clip(shares @ (ours * true), -1, 1))
        return correlation, shares * (ours * true - correlation * (ours**2 + true**2) / 2)

    def supports(self) -> dict[str, float]:
        """What two models agree on if they have read the same grades."""
        _, grades, weights = self.sample
        return {"grades": float(grades @ weights)}

    def paired_test(self, other: "GradeEvaluation") -> dict[str, dict[str, Any]]:
        """For each score: this model's less that of another on the same rows, and its p-value."""
        (predicted, grades, weights), first, second = self.sample, self.summary(), other.summary()
        ours, theirs = np.abs(predicted - grades), np.abs(other.sample[0] - grades)
        gaps = {metric: first[metric] - second[metric] for metric in ("spearman", "rmse", "mae")}
        chances = {
            "spearman": normal_test(gaps["spearman"], self._spearman()[1] - other._spearman()[1]),
            "rmse": sign_test(weights * (ours**2 - theirs**2)),
            "mae": sign_test(weights * (ours - theirs)),
        }
        return {metric: verdict(metric, gap, chances[metric]) for metric, gap in gaps.items()}


def _ranks(numbers: Floats, shares: Floats) -> Floats:
    """The share of the rows that is below each, with half of those that equal it."""
    codes = np.unique(numbers, return_inverse=True)[1]
    totals = np.bincount(codes, shares)
    return (np.cumsum(totals) - totals / 2)[codes]
