"""Whether probabilities mean what they say: log loss and calibration."""

from typing import Any

import numpy as np

from fastlearn._base import check_choice, check_integer
from fastlearn.errors import ParameterError
from fastlearn.metrics._inputs import check_probabilities, check_sample_weight, warn_undefined
from fastlearn.metrics._ratios import EPSILON, Floats, calibration_gap, calibration_sums, negative_log
from fastlearn.metrics._targets import Target, as_table, name_columns, read_ranking, read_target


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> float:
    """The mean, or without `normalize` the sum, of minus the natural logarithm of the true label's probability.

    `y_proba` has a column for each of `labels`, or is the probability of the greater of two classes. It is kept one
    machine epsilon away from 0 and 1. With several labels a row, the losses of a row's true labels add up.
    `y_pred` is scikit-learn's other name for `y_proba`.

    >>> round(log_loss(["ham", "spam"], [0.5, 0.5]), 4)
    0.6931
    """
    if (y_proba is None) == (y_pred is None):
        raise ParameterError("log_loss needs the probabilities once, as y_proba or as y_pred.")
    y_proba = y_pred if y_proba is None else y_proba
    true, probabilities, weights = _read(y_true, y_proba, labels, sample_weight)
    kind = getattr(y_proba, "dtype", None)
    epsilon = float(np.finfo(kind).eps) if isinstance(kind, np.dtype) and kind.kind == "f" else EPSILON
    if true.starts is None and not np.allclose(probabilities.sum(axis=1), 1, rtol=epsilon**0.5):
        warn_undefined("The rows of y_proba do not sum to 1. Pass probabilities.")
    owners = true.owners
    loss = float((weights[owners] * negative_log(probabilities[owners, true.codes], epsilon)).sum())
    return loss / float(weights.sum()) if normalize else loss


def calibration_curve(
    y_true: Any,
    y_prob: Any,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: str = "uniform",
    sample_weight: Any = None,
) -> tuple[Floats, Floats]:
    """The share of positive rows, and the mean probability, in each bin that has any.

    The bins are of equal width ("uniform") or hold equal numbers of rows, whatever their weights ("quantile").

    >>> [part.tolist() for part in calibration_curve([0, 0, 1, 1], [0.25, 0.75, 0.75, 0.75], n_bins=2)]
    [[0.0, 0.6666666666666666], [0.25, 0.75]]
    """
    check_choice("strategy", strategy, ("uniform", "quantile"))
    sums = one_class_bins(y_true, y_prob, n_bins, pos_label, None, sample_weight, quantiles=strategy == "quantile")
    weight, confidence, right = sums[:, sums[0] > 0]
    return right / weight, confidence / weight


def calibration_error(
    y_true: Any, y_proba: Any, *, n_bins: int = 10, labels: Any = None, sample_weight: Any = None
) -> float:
    """The expected calibration error of each row's likeliest class.

    Rows fall into bins of equal width by that class's probability. The error is the gap between a bin's accuracy and
    its mean probability, averaged over the rows. `y_proba` is as in `log_loss`.

    >>> calibration_error([1, 1, 0, 0], [0.75, 0.75, 0.75, 0.75])
    0.25
    """
    return calibration_gap(top_class_bins(y_true, y_proba, n_bins, labels, sample_weight))


def top_class_bins(y_true: Any, y_proba: Any, n_bins: int, labels: Any, sample_weight: Any) -> Floats:
    """The `calibration_sums` of each row's likeliest class."""
    true, probabilities, weights = _read(y_true, y_proba, labels, sample_weight)
    top = np.arange(true.n_rows), probabilities.argmax(axis=1)
    return calibration_sums(probabilities[top], as_table(true)[top], weights, _even_edges(n_bins))


def one_class_bins(
    y_true: Any, y_proba: Any, n_bins: int, pos_label: Any, labels: Any, sample_weight: Any, quantiles: bool = False
) -> Floats:
    """The `calibration_sums` of the positive class."""
    positive, scores, weights = read_ranking(y_true, y_proba, pos_label, sample_weight, labels)
    probabilities = check_probabilities(scores, len(scores), "The probabilities")
    edges = np.percentile(probabilities, 100 * _even_edges(n_bins)) if quantiles else _even_edges(n_bins)
    return calibration_sums(probabilities, positive, np.ones(len(scores)) if weights is None else weights, edges)


def _even_edges(n_bins: int) -> Floats:
    check_integer("n_bins", n_bins, 1, 10**7)
    return np.linspace(0, 1, n_bins + 1)


def _read(y_true: Any, y_proba: Any, labels: Any, sample_weight: Any) -> tuple[Target, Floats, Floats]:
    true = read_target(y_true, "y_true")
    probabilities = check_probabilities(y_proba, true.n_rows, "y_proba", (1, 2) if true.starts is None else (2,))
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    weights = check_sample_weight(sample_weight, true.n_rows)
    true = name_columns(true, probabilities.shape[1], labels)
    return true, probabilities, np.ones(true.n_rows) if weights is None else weights
