"""Calibrating multinomial naive Bayes: taking a row's counts back out scores it as if it had never been learned."""

import math
from typing import Any

import numpy as np

from fastlearn._base import Section
from fastlearn._bayes._count_lists import CountLists, Lists, places
from fastlearn._bayes._smoothing import Mixture, Smoothing
from fastlearn._bayes._table import Floats, Table
from fastlearn._compile import F64In, F64Matrix, F64MatrixIn, inlined, kernel
from fastlearn._data import Examples, entries
from fastlearn._scores import Calibration, fit_link

_FEWEST_FITTED, _MOST_FITTED = 64, 1 << 16  # rows, and scores
_LEAST_PRIOR = 1e-12  # stands for 0, whose logarithm would swamp the other scores


class EvidenceScale:
    """The factor `s` with which `s × log likelihood + log prior` gives the best probabilities.

    The prior is left as it is, so a row with no known word gets the classes' shares, unless a rare class is shifted.
    A `Calibration` scales whole scores, so the prior goes into them divided by an earlier estimate of the factor.
    """

    def __init__(self) -> None:
        self.calibration = Calibration()
        # Learning the smoothing takes a pass over the table, and the estimate one over the sample. A batch of a stream
        # pays for neither: it is scored with their last values, from when the rows had this `weight`.
        self.smoothing, self._estimate, self.weight = Smoothing(1.0, 1.0), 1.0, 0.0

    @property
    def factor(self) -> float:
        return self.calibration.link.scale

    def bias(self, log_priors: Floats) -> Floats:
        shifts = self.calibration.shifts
        return log_priors if shifts is None else self.factor * (log_priors / self._estimate + shifts)

    def estimate(self, likelihoods: Floats, priors: Floats, examples: Examples) -> None:
        """Renew the estimate from these rows, if they are enough and no shifts rest on it."""
        if len(likelihoods) < _FEWEST_FITTED or self.calibration.shifts is not None:
            return
        some = slice(None, None, likelihoods.size // _MOST_FITTED + 1)
        scores, weights = likelihoods[some], examples.weights[some]
        truth = examples.labels[some, None] == np.arange(len(priors))
        # A cell that stands for more classes has that much more probability, which is just what a prior does.
        cells = np.array(np.broadcast_arrays(scores - scores.max(axis=1, keepdims=True), truth, priors + _LEAST_PRIOR))
        self._estimate = fit_link(cells, weights / (weights.mean() or 1), 1.0, False, False).scale

    def scores(self, likelihoods: Floats, priors: Floats) -> Floats:
        """What the calibration is to be given. It takes the likelihoods' place."""
        likelihoods += np.log(priors + _LEAST_PRIOR) / self._estimate
        return likelihoods

    def dump(self) -> dict[str, Any]:
        last = {"factor": self._estimate, "weight": self.weight, **self.smoothing._asdict()}
        return {"calibration": self.calibration.dump(), **last}

    @classmethod
    def restore(cls, state: Section, n_classes: int) -> "EvidenceScale":
        self = cls()
        self.calibration = Calibration.restore(state.section("calibration"), n_classes)
        self.smoothing = Smoothing.restore(state)
        self._estimate, self.weight = state.number("factor", 1e-300), state.number("weight", 0)
        return self


def left_out_likelihoods(
    examples: Examples, table: Table | CountLists, lengths: Floats, mixture: Mixture, smoothing: Smoothing
) -> Floats:
    """log P(row | class) for examples that are in the counts, each as if it were not."""
    scores = np.zeros((examples.rows.n_rows, len(lengths)))
    if isinstance(table, CountLists):  # only two classes borrow
        _left_out_of_lists(examples, table.lists, lengths, mixture.own, *smoothing, scores)
    else:
        _left_out(examples, table.cells, lengths, mixture, smoothing, scores)
    return scores


@inlined
def _without(count: float, own: float) -> float:
    """What is left of a count, or 0 if that is only rounding."""
    return (count - own) * (count - own > 1e-12 * count)


@kernel(trusts=True)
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


@kernel(trusts=True)
def _left_out(
    examples: Examples, counts: F64MatrixIn, lengths: F64In, mixture: Mixture, smoothing: Smoothing, scores: F64Matrix
) -> None:
    """Add to `scores`. A word that no other row has is ignored, as it would be in a new row."""
    (rows, labels, _, weights), (factors, borrowed, _), (alpha, beta) = examples, mixture, smoothing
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
