"""Choosing the probability from which a class is given, or from which a row is answered at all."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlearn._base import check_number
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._inputs import check_probabilities, check_sample_weight
from fastlearn.metrics._ratios import f_score
from fastlearn.metrics._threshold_counts import ThresholdCounts, threshold_counts


class Choice(NamedTuple):
    """A threshold, and what it achieves on the rows that it was chosen on."""

    threshold: float
    precision: float
    recall: float


class Cutoff(NamedTuple):
    """A cut-off, the share of the answered rows that is right, and the share of all rows that is answered."""

    threshold: float
    precision: float
    coverage: float


def choose_threshold(
    probabilities: Any,
    is_positive: Any,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    f_beta: float | None = None,
    costs: tuple[float, float] | None = None,
    weights: Any = None,
) -> Choice:
    """The best threshold for the rule `probability >= threshold`, for exactly one goal.

    The goals are the most recall at `min_precision`, the most precision at `min_recall`, the best F-score with the
    beta `f_beta`, and the least total of `costs` (of a false negative, of a false positive). The threshold lies midway
    between two probabilities, so that rounding moves no row across it. Where the cheapest rule never gives the class,
    it lies above them all, which may be just above 1.

    >>> choose_threshold([0.9, 0.75, 0.25, 0.2], [True, True, False, True], min_precision=0.9)
    Choice(threshold=0.5, precision=1.0, recall=0.6666666666666666)
    """
    check_goal(min_precision=min_precision, min_recall=min_recall, f_beta=f_beta, costs=costs)
    counts = _counts(probabilities, is_positive, weights)
    total = counts.tps[-1]
    if not total:
        raise DataError("No row has this class, so no threshold can be chosen for it.")
    precision, recall = counts.precision, counts.tps / total
    if min_precision is not None:
        if precision.max() < min_precision:
            raise _out_of_reach(min_precision, *_choice(counts, _last_best(precision)), share_name="recall")
        return _choice(counts, int(np.argmax(np.where(precision >= min_precision, recall, -1))))
    if min_recall is not None:
        return _choice(counts, _last_best(np.where(recall >= min_recall, precision, -1)))
    if f_beta is not None:
        return _choice(counts, int(np.argmax(f_score(counts.tps, counts.tps + counts.fps, total, f_beta))))
    assert costs is not None
    savings = costs[0] * counts.tps - costs[1] * counts.fps  # against never giving the class
    if savings.max() < 0:
        highest = float(counts.thresholds[0])
        return Choice(max((highest + 1) / 2, math.nextafter(highest, 2)), 0.0, 0.0)
    return _choice(counts, int(np.argmax(savings)))


def check_goal(*, min_precision: Any = None, min_recall: Any = None, f_beta: Any = None, costs: Any = None) -> None:
    """Refuse a bad goal. It needs no data, so it can come before a long file is read."""
    if sum(goal is not None for goal in (min_precision, min_recall, f_beta, costs)) != 1:
        raise ParameterError("Give exactly one goal: a minimum precision, a minimum recall, an F-beta or the costs.")
    check_number("min_precision", min_precision, 0, 1, above=True, optional=True)
    check_number("min_recall", min_recall, 0, 1, above=True, optional=True)
    check_number("f_beta", f_beta, 0, 1e6, above=True, optional=True)
    if costs is not None:
        if not isinstance(costs, tuple | list | np.ndarray) or len(costs) != 2:
            raise ParameterError(
                f"costs must be two numbers, for a false negative and a false positive; got {costs!r}."
            )
        check_number("The cost of a false negative", costs[0], 0)
        check_number("The cost of a false positive", costs[1], 0)
        if not any(costs):
            raise ParameterError("At least one of the two costs must be above 0.")


def choose_cutoff(
    probabilities: Any,
    is_right: Any,
    *,
    min_precision: float | None = None,
    min_coverage: float | None = None,
    weights: Any = None,
) -> Cutoff:
    """The best cut-off for answering only where `probability >= cut-off`, for exactly one goal.

    The goals are the most coverage at `min_precision`, and the most precision at `min_coverage`.

    >>> choose_cutoff([0.9, 0.75, 0.25, 0.2], [True, True, False, True], min_precision=0.9)
    Cutoff(threshold=0.5, precision=1.0, coverage=0.5)
    """
    check_cutoff_goal(min_precision=min_precision, min_coverage=min_coverage)
    counts = _counts(probabilities, is_right, weights)
    if not counts.tps[-1]:
        raise DataError(
            "The model gets no row of this data right, so no cut-off can be chosen. Are the labels its own?"
        )
    precision, coverage = counts.precision, (counts.tps + counts.fps) / (counts.tps[-1] + counts.fps[-1])

    def at(position: int) -> Cutoff:
        return Cutoff(_choice(counts, position).threshold, float(precision[position]), float(coverage[position]))

    if min_precision is None:
        found = at(_last_best(np.where(coverage >= min_coverage, precision, -1)))
        return found._replace(threshold=0.0) if min_coverage == 1 else found
    if precision.max() < min_precision:
        raise _out_of_reach(min_precision, *at(_last_best(precision)), share_name="coverage")
    return at(_last_best(precision >= min_precision))


def check_cutoff_goal(*, min_precision: Any = None, min_coverage: Any = None) -> None:
    if (min_precision is None) == (min_coverage is None):
        raise ParameterError("Give exactly one goal for abstaining: a minimum precision or a minimum coverage.")
    check_number("min_precision", min_precision, 0, 1, above=True, optional=True)
    check_number("min_coverage", min_coverage, 0, 1, above=True, optional=True)


def _counts(probabilities: Any, is_positive: Any, weights: Any) -> ThresholdCounts:
    scores = check_probabilities(probabilities, len(is_positive), "probabilities", dimensions=(1,))
    return threshold_counts(np.asarray(is_positive, bool), scores, check_sample_weight(weights, len(scores)))


def _last_best(values: Any) -> int:
    """The position of the greatest value; among equals, the one with the most recall."""
    return len(values) - 1 - int(np.argmax(values[::-1]))


def _choice(counts: ThresholdCounts, position: int) -> Choice:
    threshold = float(counts.thresholds[position])
    if position + 1 < len(counts.thresholds):
        below = float(counts.thresholds[position + 1])
        threshold = max((threshold + below) / 2, math.nextafter(below, 2))
    tps = float(counts.tps[position])
    return Choice(threshold, tps / (tps + float(counts.fps[position])), tps / float(counts.tps[-1]))


def _out_of_reach(target: float, threshold: float, precision: float, share: float, share_name: str) -> DataError:
    reachable = math.floor(precision * 1e4) / 1e4  # rounded down, so that asking for it succeeds
    return DataError(
        f"No threshold reaches a precision of {target:g} on this data. The best is {reachable:g}, "
        f"with a {share_name} of {share:.4g}, at the threshold {threshold:.6g}."
    )
