"""Calibrating multinomial naive Bayes: taking a row's counts back out scores it as if it had never been learned."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64In, F64Matrix, F64MatrixIn, I32In, inlined, kernel
from fastlearn._core import SAMPLE_ROWS, Calibration, Section
from fastlearn._data import DataStats, Examples, Rows, entries
from fastlearn.bayes._count_lists import CountLists, Lists, places
from fastlearn.bayes._smoothing import Smoothing

Floats = NDArray[np.float64]

_SAMPLE_ENTRIES = 1 << 19
_SAMPLE_SCORES = 1 << 22
_LOPSIDED = 2.5  # log-odds of a prior that so outweighs the evidence that the fixed point is neared too slowly
_STALE = 1.25  # what was derived from the whole table is derived anew when the rows have grown by this factor


def choose_sample(data: DataStats, n_classes: int) -> NDArray[np.int64]:
    """The positions of a bounded number of rows, in random order, since the data may be sorted by label."""
    most = min(SAMPLE_ROWS, _SAMPLE_SCORES // n_classes, 1 + data.n_rows * _SAMPLE_ENTRIES // max(data.nnz, 1))
    return np.random.default_rng(0).choice(data.n_rows, min(most, data.n_rows), replace=False)


class EvidenceScale:
    """The factor `s` with which `s × log likelihood + log prior` gives the best probabilities.

    The prior is left as it is, so a row with no known word gets the classes' shares.
    """

    def __init__(self) -> None:
        self._calibration = Calibration()
        # Learning the smoothing takes a pass over the table, and fitting the factor one over the sample. A batch
        # of a stream pays for neither: it is scored with their last values, from when the rows weighed `_weight`.
        self._smoothing, self._factor, self._weight = Smoothing(1.0, 1.0), 1.0, 0.0

    @property
    def factor(self) -> float:
        return self._calibration.link.scale

    def smoothing(self, weight: float, derive: Callable[[], Smoothing]) -> tuple[Smoothing, bool]:
        """The smoothing to score with now that the rows have this `weight`, and whether it has just been renewed."""
        stale = weight > _STALE * self._weight
        if stale:
            self._smoothing, self._weight = derive(), weight
        return self._smoothing, stale

    def add(self, likelihoods: Floats, priors: Floats, examples: Examples, refit: bool) -> None:
        """Note the log likelihoods of examples that were left out."""
        possible = priors > 0
        kept = np.flatnonzero(possible[examples.labels])
        if np.count_nonzero(possible) < 2 or not kept.size:
            return
        if not possible.all():
            examples = examples.take(kept)
            examples = examples._replace(labels=(np.cumsum(possible, dtype=np.int32) - 1)[examples.labels])
            likelihoods = likelihoods[np.ix_(kept, possible)]
        log_priors = np.log(priors[possible])
        # A `Calibration` scales whole scores, so the prior goes in divided by the factor: a fixed point to seek.
        if refit and len(log_priors) == 2 and np.ptp(log_priors) > _LOPSIDED:
            self._factor = _best_factor(likelihoods, log_priors, examples)
            refit = False
        for _ in range(4 if refit else 0):
            trial = Calibration()
            self._add_to(trial, likelihoods, log_priors, examples)
            former, self._factor = self._factor, trial.link.scale
            if math.isclose(former, self._factor, rel_tol=0.05) or np.ptp(log_priors) < 0.1:
                break
        self._add_to(self._calibration, likelihoods, log_priors, examples)

    def _add_to(self, calibration: Calibration, likelihoods: Floats, log_priors: Floats, examples: Examples) -> None:
        calibration.add(lambda _, part: likelihoods[part] + log_priors / self._factor, len(log_priors), examples)

    def merge(self, other: "EvidenceScale") -> None:
        self._calibration.merge(other._calibration)

    def dump(self) -> dict[str, Any]:
        last = {"factor": self._factor, "weight": self._weight, **self._smoothing._asdict()}
        return {"calibration": self._calibration.dump(), **last}

    @classmethod
    def restore(cls, state: Section) -> "EvidenceScale":
        self = cls()
        self._calibration = Calibration.restore(state.section("calibration"))
        self._smoothing = Smoothing.restore(state)
        self._factor, self._weight = state.number("factor", 1e-300), state.number("weight", 0)
        return self


def _best_factor(likelihoods: Floats, log_priors: Floats, examples: Examples) -> float:
    """For two classes, the factor with the least log loss, to 5%. As in a `Calibration`, 1 weighs about two rows."""
    factors, signs = np.geomspace(1e-3, 1e2, 121), 1 - 2 * examples.labels
    odds = factors[:, None] * np.diff(likelihoods)[:, 0] + np.diff(log_priors)
    losses = np.logaddexp(0, signs * odds) @ examples.weights / (examples.weights.mean() or 1)
    return float(factors[np.argmin(losses + 2 * (factors - np.log(factors)))])


def left_out_likelihoods(
    examples: Examples,
    counts: Floats | CountLists,
    lengths: Floats,
    factors: Floats,
    smoothing: Smoothing,
    borrowed: Floats | None = None,
) -> Floats:
    """log P(row | class) for examples that are in the counts, each as if it were not.

    A class has its own counts times its element of `factors`, and all classes' counts times that of `borrowed`.
    """
    scores = np.zeros((examples.rows.n_rows, len(lengths)))
    if isinstance(counts, CountLists):  # only two classes borrow
        _left_out_of_lists(examples, counts.lists, lengths, factors, *smoothing, scores)
        return scores
    borrowed = np.zeros(len(lengths)) if borrowed is None else borrowed
    _left_out(examples.rows, examples.labels, examples.weights, counts, lengths, factors, borrowed, *smoothing, scores)
    return scores


@inlined
def _without(count: float, own: float) -> float:
    """What is left of a count, or 0 if that is only rounding."""
    return (count - own) * (count - own > 1e-12 * count)


@kernel
def _left_out_of_lists(
    examples: Examples, lists: Lists, lengths: F64In, factors: F64In, alpha: float, beta: float, scores: F64Matrix
) -> None:
    """As `_left_out`, visiting only the counts that there are."""
    (rows, labels, _, weights), log_alpha = examples, math.log(alpha)
    for i in range(labels.size):
        length = known = 0.0
        for k in entries(rows, i):
            value, pooled = rows.values[k], 0.0
            for n in places(lists, rows.columns[k]):
                c = lists.classes[n]
                rest = _without(lists.counts[n], weights[i] * value * (c == labels[i]))
                scores[i, c] += value * (math.log(factors[c] * rest + alpha) - log_alpha)
                pooled += rest
            length += value
            known += value * (pooled > 0)
        for k in range(lengths.size):
            rest = max(lengths[k] - weights[i] * length * (k == labels[i]), 0.0)
            scores[i, k] += known * (log_alpha - math.log(factors[k] * rest + beta))


@kernel
def _left_out(
    rows: Rows,
    labels: I32In,
    weights: F64In,
    counts: F64MatrixIn,
    lengths: F64In,
    factors: F64In,
    borrowed: F64In,
    alpha: float,
    beta: float,
    scores: F64Matrix,
) -> None:
    """Add to `scores`. A word that no other row has is ignored, as it would be in a new row."""
    log_alpha, total_length = math.log(alpha), lengths.sum()
    for i in range(labels.size):
        length = known = 0.0
        for k in entries(rows, i):
            value = rows.values[k]
            pooled = 0.0
            for c in range(lengths.size):
                pooled += _without(counts[rows.columns[k], c], weights[i] * value * (c == labels[i]))
            for c in range(lengths.size):
                rest = _without(counts[rows.columns[k], c], weights[i] * value * (c == labels[i]))
                count = factors[c] * rest + borrowed[c] * pooled
                if count > 0:
                    scores[i, c] += value * (math.log(count + alpha) - log_alpha)
            length += value
            known += value * (pooled > 0)
        for c in range(lengths.size):
            rest = max(lengths[c] - weights[i] * length * (c == labels[i]), 0.0)
            total = factors[c] * rest + borrowed[c] * max(total_length - weights[i] * length, 0.0)
            scores[i, c] += known * (log_alpha - math.log(total + beta))
