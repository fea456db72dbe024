"""How well scores rank the positive rows first, as one number: areas under curves, and the scores of the top k."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_choice, check_integer, check_number
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._inputs import check_scores, warn_undefined
from fastlearn.metrics._ratios import Floats
from fastlearn.metrics._targets import as_table, read_ranking, read_scores
from fastlearn.metrics._threshold_counts import ThresholdCounts, threshold_counts

Area = Callable[[NDArray[np.bool_], Floats, Floats | None], float]

_AVERAGES = (None, "micro", "macro", "weighted", "samples")


def auc(x: Any, y: Any) -> float:
    """The area under any curve, by the trapezoidal rule. `x` must only rise or only fall.

    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    if np.size(x) < 2:
        raise DataError("An area needs at least two points.")
    steps, heights = np.diff(check_scores(x, np.size(x), "x", (1,))), check_scores(y, np.size(x), "y", (1,))
    if steps.min() < 0 < steps.max():
        raise DataError("x is neither increasing nor decreasing.")
    return float((np.abs(steps) * (heights[1:] + heights[:-1])).sum() / 2)


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "ovr",
    labels: Any = None,
) -> Any:
    """The chance that a positive row outscores a negative one, a tie counting half. It is NaN without both kinds.

    One score a row is for the greater of two classes. With a column for each of `labels`, each class stands against
    the rest ("ovr") or against each other one ("ovo"), and `average` is as in `precision_recall_fscore_support`.
    `max_fpr` gives the area up to that false positive rate, scaled so that chance is still 0.5 and the best is 1.

    >>> roc_auc_score(["ham", "ham", "spam", "spam"], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    check_choice("average", average, _AVERAGES)
    check_choice("multi_class", multi_class, ("ovr", "ovo", "raise"))
    check_number("max_fpr", max_fpr, 0, 1, above=True, optional=True)
    area = partial(roc_area, max_fpr=max_fpr)
    true, scores, weights = read_scores(y_true, y_score, sample_weight, labels)
    if scores.ndim == 1:
        if len(true.classes) > 2:
            raise DataError(f"y_true has {len(true.classes):,} classes, so y_score needs a column for each.")
        return area(true.codes == 1, scores, weights)
    if true.starts is None and scores.shape[1] == 2:
        return area(true.codes == 1, scores[:, 1], weights)
    if multi_class == "raise" and true.starts is None:
        raise ParameterError(f"y_true has {len(true.classes):,} classes, so multi_class must be 'ovr' or 'ovo'.")
    if multi_class == "ovo" and true.starts is None:
        return _average_pairs(area, true.codes, scores, weights, average)
    return _average_columns(area, as_table(true), scores, weights, average)


def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """The mean, over the positive rows, of the precision down to that row's score. It is 0 if there are none.

    One score a row is for `pos_label`: by default 1, or the greater of two classes of which neither is 1. With a
    column for each of more `labels`, each class stands against the rest, and `average` is as in
    `precision_recall_fscore_support`.

    >>> average_precision_score([1, 0, 0, 1], [4, 3, 2, 1])
    0.75
    """
    check_choice("average", average, _AVERAGES)
    true, scores, weights = read_scores(y_true, y_score, sample_weight, labels)
    if true.starts is None and (scores.ndim == 1 or scores.shape[1] == 2):
        names = true.classes.tolist() if labels is None else list(labels)
        lacks_one = pos_label == 1 and len(names) == 2 and 1 not in names
        return precision_area(*read_ranking(y_true, scores, None if lacks_one else pos_label, weights, labels))
    if pos_label not in (None, 1):
        raise ParameterError("With more than two classes or several labels a row, use average=None, and no pos_label.")
    return _average_columns(precision_area, as_table(true), scores, weights, average)


def precision_at_k(
    y_true: Any, y_score: Any, *, k: int, pos_label: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The fraction of the top `k` that are right.

    With one score a row, they are the top `k` rows, of which a row of weight 3 is three. With a column for each of
    `labels`, they are the top `k` classes of every row. Ties at the cut count as in a random order, on average.

    >>> precision_at_k([1, 0, 1, 0], [4, 3, 3, 1], k=2)
    0.75
    """
    hits, lists, _ = _top_k(y_true, y_score, k, pos_label, labels, sample_weight)
    return hits / (k * lists)


def recall_at_k(
    y_true: Any, y_score: Any, *, k: int, pos_label: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The fraction of all positives, or of all true labels, that are in the top `k` as `precision_at_k` defines it.

    >>> recall_at_k(["a", "b", "c", "c"], [[3, 2, 1], [3, 2, 1], [3, 2, 1], [1, 2, 3]], k=2)
    0.75
    """
    hits, _, positives = _top_k(y_true, y_score, k, pos_label, labels, sample_weight)
    if not positives:
        warn_undefined("No row is positive, so recall counts as 0.")
    return hits / positives if positives else 0.0


def roc_area(
    positive: NDArray[np.bool_], scores: Floats, weights: Floats | None, max_fpr: float | None = None
) -> float:
    n_positive, n_negative = (kind.sum() if weights is None else weights[kind].sum() for kind in (positive, ~positive))
    if not n_positive or not n_negative:
        warn_undefined("Only one class is present in y_true, so the ROC AUC is NaN.")
        return np.nan
    if weights is None and max_fpr is None:
        pairs = _pairs_in_order(np.sort(scores[positive]), np.sort(scores[~positive]))
        return pairs / int(n_positive) / int(n_negative)
    return _partial_area(threshold_counts(positive, scores, weights), max_fpr or 1.0)


def precision_area(positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> float:
    counts = threshold_counts(positive, scores, weights)
    if not counts.tps[-1]:
        warn_undefined("No row is positive, so the average precision counts as 0.")
        return 0.0
    return float((np.diff(counts.tps, prepend=0.0) * counts.precision).sum() / counts.tps[-1])


def _pairs_in_order(positives: Floats, negatives: Floats) -> float:
    """Mann and Whitney's U of two sorted samples. Sorted keys keep the binary searches in the cache."""
    below, not_above = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return (int(below.sum()) + int(not_above.sum())) / 2


def _partial_area(counts: ThresholdCounts, max_fpr: float) -> float:
    """The area up to `max_fpr`, with McClish's scaling, which changes nothing at 1."""
    x, y = np.append(0.0, counts.fps) / counts.fps[-1], np.append(0.0, counts.tps) / counts.tps[-1]
    stop = int(np.searchsorted(x, max_fpr))
    end = np.interp(max_fpr, x[stop - 1 : stop + 1], y[stop - 1 : stop + 1])
    area, chance = auc(np.append(x[:stop], max_fpr), np.append(y[:stop], end)), max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def _average_columns(area: Area, table: NDArray[np.bool_], scores: Floats, weights: Floats | None, average: Any) -> Any:
    if average == "micro":
        return area(table.ravel(), scores.ravel(), None if weights is None else np.repeat(weights, table.shape[1]))
    shares = None
    if average == "weighted":
        shares = table.sum(axis=0) if weights is None else weights @ table
    elif average == "samples":
        table, scores, shares, weights = table.T, scores.T, weights, None
    counted = np.arange(table.shape[1]) if shares is None else np.flatnonzero(shares)
    areas = np.array([area(table[:, k], scores[:, k], weights) for k in counted])
    if average is None:
        return areas
    return float(np.average(areas, weights=None if shares is None else shares[counted])) if len(areas) else 0.0


def _average_pairs(area: Area, codes: NDArray[Any], scores: Floats, weights: Floats | None, average: Any) -> float:
    """Hand and Till's mean over the pairs of classes that are present; "weighted" is by each pair's rows."""
    if average not in ("macro", "weighted"):
        raise ParameterError(f"With multi_class='ovo', average must be 'macro' or 'weighted'; got {average!r}.")
    support = np.bincount(codes, weights)
    members = {k: np.flatnonzero(codes == k) for k in np.flatnonzero(support)}
    if len(members) < 2:
        return area(np.ones(len(codes), bool), scores[:, 0], weights)
    areas, shares = [], []
    for pair in combinations(members, 2):
        rows = np.concatenate([members[k] for k in pair])
        pair_weights = None if weights is None else weights[rows]
        areas.append(sum(area(codes[rows] == k, scores[rows, k], pair_weights) for k in pair) / 2)
        shares.append(support[list(pair)].sum())
    return float(np.average(areas, weights=shares if average == "weighted" else None))


def _top_k(y_true: Any, y_score: Any, k: int, pos_label: Any, labels: Any, sample_weight: Any) -> tuple[float, ...]:
    """The hits in the top `k` of every ranked list, the number of those lists, and all their positives."""
    check_integer("k", k, 1)
    true, scores, weights = read_scores(y_true, y_score, sample_weight, labels)
    if scores.ndim == 1 or pos_label is not None:
        counts = threshold_counts(*read_ranking(y_true, scores, pos_label, weights, labels))
        return float(counts.tps_in_top(k)), 1.0, float(counts.tps[-1])
    table, k = as_table(true), min(k, scores.shape[1])
    weights = np.ones(len(table)) if weights is None else weights
    cut = np.partition(scores, -k, axis=1)[:, -k, None]
    above, tied = scores > cut, scores == cut
    hits = (table & above).sum(axis=1) + (table & tied).sum(axis=1) * (k - above.sum(axis=1)) / tied.sum(axis=1)
    return float(weights @ hits), float(weights.sum()), float(weights @ table.sum(axis=1))
