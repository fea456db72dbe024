"""How well scores rank the positive rows first, as curves: precision-recall, ROC and lift.

`y_score` has a score for each row, or a column for each class. Of columns, `pos_label` picks one; without it, two
classes give the second, and more give every pair of a row and a class, pooled.
"""

from typing import Any

import numpy as np

from fastlearn._base import check_integer
from fastlearn.metrics._inputs import warn_undefined
from fastlearn.metrics._ratios import Floats, ratio
from fastlearn.metrics._targets import read_ranking
from fastlearn.metrics._threshold_counts import ThresholdCounts, threshold_counts


def precision_recall_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and rising thresholds, for the rule `score >= threshold`.

    A last point, with precision 1 and recall 0, has no threshold. `drop_intermediate` leaves out the points that
    change no plot.

    >>> [part.tolist() for part in precision_recall_curve([1, 0, 0, 1], [0.1, 0.4, 0.4, 0.8])]
    [[0.5, 0.3333333333333333, 1.0, 1.0], [1.0, 0.5, 0.5, 0.0], [0.1, 0.4, 0.8]]
    """
    counts = threshold_counts(*read_ranking(y_true, y_score, pos_label, sample_weight))
    if drop_intermediate and len(counts.tps) > 2:
        counts = _keep(counts, np.diff(counts.tps[:-1]), np.diff(counts.tps[1:]))
    return np.append(counts.precision[::-1], 1.0), np.append(_recall(counts)[::-1], 0.0), counts.thresholds[::-1]


def interpolated_precision(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Floats, Floats]:
    """The best precision at each recall or any greater one, and those recalls: each that a threshold gives, rising.

    >>> [part.tolist() for part in interpolated_precision([0, 1, 0, 1, 0], [5, 4, 3, 2, 1])]
    [[0.5, 0.5, 0.5], [0.0, 0.5, 1.0]]
    """
    counts = threshold_counts(*read_ranking(y_true, y_score, pos_label, sample_weight))
    best = np.maximum.accumulate(counts.precision[::-1])[::-1]
    first = np.append(True, np.diff(counts.tps) > 0)
    return best[first], _recall(counts)[first]


def precision_at_recall_levels(
    y_true: Any, y_score: Any, *, n_levels: int = 11, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Floats, Floats]:
    """TREC's summary: interpolated precision at evenly spaced recalls from 0 to 1, and those recalls.

    The mean of the default eleven is the 11-point average precision.

    >>> [part.tolist() for part in precision_at_recall_levels([1, 0, 0, 1], [4, 3, 2, 1], n_levels=3)]
    [[1.0, 1.0, 0.5], [0.0, 0.5, 1.0]]
    """
    check_integer("n_levels", n_levels, 2, 10**7)
    precision, recall = interpolated_precision(y_true, y_score, pos_label=pos_label, sample_weight=sample_weight)
    levels = np.arange(n_levels) / (n_levels - 1)
    return precision[np.searchsorted(recall, levels * (1 - 1e-12))], levels  # summed weights may round below a level


def roc_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = True
) -> tuple[Floats, Floats, Floats]:
    """False positive rate, true positive rate and falling thresholds, the first of which is infinity.

    `drop_intermediate` leaves out points on a straight stretch.

    >>> [part.tolist() for part in roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])]
    [[0.0, 0.0, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0], [inf, 0.8, 0.4, 0.1]]
    """
    counts = threshold_counts(*read_ranking(y_true, y_score, pos_label, sample_weight))
    if drop_intermediate and len(counts.tps) > 2:
        counts = _keep(counts, np.diff(counts.tps, 2), np.diff(counts.fps, 2))
    rates = []
    for kind, passed in (("negative", counts.fps), ("positive", counts.tps)):
        if not passed[-1]:
            warn_undefined(f"No row is {kind}, so the rate of {kind} rows that pass is NaN.")
        rates.append(ratio(np.append(0.0, passed), passed[-1], np.nan))
    return rates[0], rates[1], np.append(np.inf, counts.thresholds)


def lift_curve(
    y_true: Any,
    y_score: Any,
    *,
    steps: int = 100,
    against: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> tuple[Floats, Floats]:
    """The fractions `1/steps, 2/steps, ..., 1`, and the lift of that fraction of the rows with the highest scores.

    Lift is the positives among them, over the positives that chance finds, or the scores `against` of another
    classifier. It is infinite where only the other finds none, and 1 where neither finds any. A cut through a row, or
    through tied rows, takes its share of them.

    >>> [part.tolist() for part in lift_curve([1, 0, 1, 0], [4, 3, 2, 1], steps=4)]
    [[0.25, 0.5, 0.75, 1.0], [2.0, 1.0, 1.3333333333333333, 1.0]]
    """
    other = None if against is None else threshold_counts(*read_ranking(y_true, against, pos_label, sample_weight))
    counts = threshold_counts(*read_ranking(y_true, y_score, pos_label, sample_weight))
    check_integer("steps", steps, 1, 10**7)
    fractions = np.arange(1, steps + 1) / steps
    if not counts.tps[-1]:
        warn_undefined("No row is positive, so lift is NaN.")
        return fractions, np.full(steps, np.nan)
    cuts = np.arange(1, steps + 1) * (counts.tps[-1] + counts.fps[-1]) / steps
    found = counts.tps_in_top(cuts)
    expected = fractions * counts.tps[-1] if other is None else other.tps_in_top(cuts)
    return fractions, np.where(found + expected > 0, ratio(found, expected, np.inf), 1.0)


def _recall(counts: ThresholdCounts) -> Floats:
    if not counts.tps[-1]:
        warn_undefined("No row is positive, so recall counts as 1 at every threshold.")
    return ratio(counts.tps, counts.tps[-1], 1.0)


def _keep(counts: ThresholdCounts, one: Floats, other: Floats) -> ThresholdCounts:
    """Both ends, and the points between them at which either change is not 0."""
    kept = np.concatenate([[True], (one != 0) | (other != 0), [True]])
    return ThresholdCounts(*(column[kept] for column in counts))
