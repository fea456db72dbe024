"""Scores of predicted labels: accuracy, the confusion matrix, precision, recall, F-beta and the cost of errors."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_choice, check_number
from fastlearn._system import require_memory
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._inputs import check_sample_weight, warn_undefined
from fastlearn.metrics._ratios import Floats, f_score, ratio
from fastlearn.metrics._targets import Target, find_positive, read_labels, read_pair

_AVERAGES = (None, "binary", "micro", "macro", "weighted", "samples")


class LabelCounts(NamedTuple):
    """For each class or each row: the number of true positives, of predicted labels, and of true labels."""

    hits: NDArray[Any]
    predicted: NDArray[Any]
    support: NDArray[Any]


def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The fraction of rows that are right, or without `normalize` their number. A multi-label row must match exactly.

    >>> accuracy_score(["ham", "spam", "ham", "ham"], ["ham", "spam", "spam", "ham"])
    0.75
    """
    true, predicted = read_pair(y_true, y_pred)
    weights = check_sample_weight(sample_weight, true.n_rows)
    if true.starts is None:
        right = true.codes == predicted.codes
    else:
        counts = _by_row(true, predicted, np.arange(len(true.classes)))
        right = (counts.hits == counts.predicted) & (counts.hits == counts.support)
    if normalize:
        return float(np.average(right, weights=weights))
    return float(right.sum() if weights is None else weights[right].sum())


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> NDArray[Any]:
    """Cell `[i, j]` counts the rows of class `i` predicted as class `j`, in the order of `labels` or else sorted.

    `normalize` divides by the sum of each row ("true"), of each column ("pred") or of the table ("all").

    >>> confusion_matrix(["ham", "spam", "ham", "ham"], ["ham", "spam", "spam", "ham"]).tolist()
    [[2, 1], [0, 1]]
    """
    check_choice("normalize", normalize, (None, "true", "pred", "all"))
    true, predicted, chosen = _choose(*read_pair(y_true, y_pred), labels)
    if true.starts is not None:
        raise DataError("A confusion matrix needs one label a row.")
    weights, size = check_sample_weight(sample_weight, true.n_rows), len(chosen) + 1
    require_memory(16 * size**2, f"A confusion matrix of {len(chosen):,} classes", "Pick some of them with labels=.")
    places = np.full(len(true.classes), len(chosen))  # a last row and column collect the classes left out
    places[chosen] = np.arange(len(chosen))
    cells = places[true.codes] * size + places[predicted.codes]
    table = np.bincount(cells, weights, size**2).reshape(size, size)[:-1, :-1]
    if normalize is None:
        return table.copy()
    return ratio(table, table.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True))


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: float | str = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and support: arrays over `labels`, or with `average` three numbers and None.

    `average` is "binary" (the class `pos_label`), "micro" (pooled counts), "macro" (the mean of the classes),
    "weighted" (by support) or "samples" (the mean of the rows, for several labels a row). A ratio 0/0 counts as
    `zero_division`: 0, 1, NaN (which averages leave out), or "warn" for 0 with a warning if `warn_for` has it.

    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 1, 0, 0], average="binary")
    (1.0, 0.3333333333333333, 0.5, None)
    """
    scorer = _Scorer(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    betas = {"precision": 0, "recall": np.inf, "f-score": beta}
    precision, recall, f = (scorer.score(value, warn=name in warn_for) for name, value in betas.items())
    return precision, recall, f, scorer.counts.support if average is None else None


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: float | str = "warn",
) -> Any:
    """The precision, tp / (tp + fp). The settings are those of `precision_recall_fscore_support`.

    >>> precision_score(["ham", "spam", "ham"], ["ham", "spam", "spam"], pos_label="spam")
    0.5
    """
    return _Scorer(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division).score(0)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: float | str = "warn",
) -> Any:
    """The recall, tp / (tp + fn). The settings are those of `precision_recall_fscore_support`.

    >>> recall_score(["ham", "spam", "ham"], ["ham", "spam", "spam"], average=None).tolist()
    [0.5, 1.0]
    """
    return _Scorer(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division).score(np.inf)


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: float | str = "warn",
) -> Any:
    """The harmonic mean of precision and recall, in which recall counts `beta` times as much.

    >>> fbeta_score([1, 1, 0, 0, 0], [1, 1, 1, 1, 0], beta=2)
    0.8333333333333334
    """
    return _Scorer(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division).score(beta)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: float | str = "warn",
) -> Any:
    """The harmonic mean of precision and recall. The settings are those of `precision_recall_fscore_support`.

    >>> f1_score([["corn", "grain"], ["oil"]], [["grain"], ["oil"]], average="micro")
    0.8
    """
    return _Scorer(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division).score(1)


def weighted_loss(
    y_true: Any,
    y_pred: Any,
    *,
    fn_cost: float = 1.0,
    fp_cost: float = 1.0,
    pos_label: Any = None,
    normalize: bool = False,
    sample_weight: Any = None,
) -> float:
    """`fn_cost` times the false negatives plus `fp_cost` times the false positives; with `normalize`, for each row.

    The errors are those of the class `pos_label`, which by default is the greater of two. With several labels a row,
    the default is to count the errors of every label.

    >>> weighted_loss(["ham", "spam", "ham"], ["spam", "ham", "ham"], fn_cost=1, fp_cost=9, pos_label="spam")
    10.0
    """
    check_number("fn_cost", fn_cost, 0)
    check_number("fp_cost", fp_cost, 0)
    true, predicted = read_pair(y_true, y_pred)
    weights = check_sample_weight(sample_weight, true.n_rows)
    chosen = np.arange(len(true.classes))
    if len(chosen) and (true.starts is None or pos_label is not None):
        chosen = chosen[chosen == find_positive(true.classes, pos_label)]
    counts = _by_row(true, predicted, chosen)
    losses = fn_cost * (counts.support - counts.hits) + fp_cost * (counts.predicted - counts.hits)
    if normalize:
        return float(np.average(losses, weights=weights))
    return float(losses.sum() if weights is None else (losses * weights).sum())


class _Scorer:
    """The counts behind precision, recall and F-beta, and how their scores are averaged."""

    def __init__(
        self, y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: Any, weights: Any, zero_division: Any
    ) -> None:
        check_choice("average", average, _AVERAGES)
        if zero_division not in ("warn", 0, 1) and not (isinstance(zero_division, float) and np.isnan(zero_division)):
            raise ParameterError(f"zero_division must be 'warn', 0, 1 or NaN; got {zero_division!r}.")
        self.average, self.zero_division = average, zero_division
        true, predicted = read_pair(y_true, y_pred)
        weights = check_sample_weight(weights, true.n_rows)
        if average == "binary":
            if true.starts is not None or len(true.classes) > 2:
                raise ParameterError("average='binary' needs two classes. Choose 'micro', 'macro', 'weighted' or None.")
            position = find_positive(true.classes, pos_label)
            labels = [true.classes[position] if position >= 0 else 1 if pos_label is None else pos_label]
        true, predicted, chosen = _choose(true, predicted, labels)
        if average == "samples":
            if true.starts is None:
                raise ParameterError("average='samples' needs several labels a row. Use accuracy_score.")
            self.counts, self.shares = _by_row(true, predicted, chosen), weights
            return
        self.counts = count_by_class(true, predicted, chosen, weights)
        self.shares = self.counts.support if average == "weighted" else None
        if average == "micro":
            self.counts = LabelCounts(*(column.sum(keepdims=True) for column in self.counts))

    def score(self, beta: float, warn: bool = True) -> Any:
        """F-beta, which is the precision at 0 and the recall at infinity."""
        if beta != np.inf:
            check_number("beta", beta, 0, 1e100)
        scores = f_score(*self.counts, beta, otherwise=np.nan)
        undefined = np.isnan(scores)
        if warn and self.zero_division == "warn" and undefined.any():
            name = {0: "Precision", np.inf: "Recall"}.get(beta, "The F-score")
            warn_undefined(f"{name} is 0/0 in {undefined.sum():,} case(s), and counts as 0. See zero_division.")
        scores[undefined] = 0.0 if self.zero_division == "warn" else self.zero_division
        if self.average is None:
            return scores
        kept = ~np.isnan(scores)
        shares = self.shares[kept] if self.shares is not None and self.shares[kept].any() else None
        return float(np.average(scores[kept], weights=shares)) if kept.any() else np.nan


def _choose(true: Target, predicted: Target, labels: Any) -> tuple[Target, Target, NDArray[np.integer]]:
    """The targets, with classes that include `labels`, and the positions of those."""
    if labels is None:
        return true, predicted, np.arange(len(true.classes))
    classes, chosen = read_labels(labels, true.classes)
    if true.is_table and len(classes) > len(true.classes):
        raise ParameterError(f"For a table, labels must be column numbers from 0 to {len(true.classes) - 1}.")
    return true.among(classes), predicted.among(classes), chosen


def _found(true: Target, predicted: Target) -> NDArray[np.bool_]:
    """Which of the true labels are predicted."""
    if true.starts is None:
        return true.codes == predicted.codes
    ours, theirs = (target.owners.astype(np.int64) * len(true.classes) + target.codes for target in (true, predicted))
    return np.isin(ours, theirs, assume_unique=True)


def count_by_class(true: Target, predicted: Target, chosen: NDArray[np.integer], weights: Floats | None) -> LabelCounts:
    def count(target: Target, kept: Any = slice(None)) -> NDArray[Any]:
        terms = None if weights is None else weights[target.owners[kept]]
        return np.bincount(target.codes[kept], terms, len(true.classes))[chosen]

    return LabelCounts(count(true, _found(true, predicted)), count(predicted), count(true))


def _by_row(true: Target, predicted: Target, chosen: NDArray[np.integer]) -> LabelCounts:
    def count(target: Target, kept: Any = True) -> NDArray[Any]:
        return np.bincount(target.owners[np.isin(target.codes, chosen) & kept], minlength=true.n_rows)

    return LabelCounts(count(true, _found(true, predicted)), count(predicted), count(true))
