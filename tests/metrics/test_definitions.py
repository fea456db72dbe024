"""The metrics that scikit-learn lacks, on cases worked out from their definitions; and what every metric refuses."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastlearn import metrics
from fastlearn.errors import DataError, DataWarning, ParameterError

# Ten rows in falling order of score, with positives at ranks 1, 3, 6 and 10.
RANKED = [1, 0, 1, 0, 0, 1, 0, 0, 0, 1]
SCORES = list(range(10, 0, -1))


def test_weighted_loss_prices_each_kind_of_error():
    true, predicted = [1, 1, 1, 0, 0], [0, 0, 1, 1, 0]  # two false negatives and one false positive
    assert metrics.weighted_loss(true, predicted, fn_cost=5, fp_cost=2) == 12
    assert metrics.weighted_loss(true, predicted, fn_cost=5, fp_cost=2, pos_label=0) == 9
    assert metrics.weighted_loss(true, predicted, fn_cost=5, fp_cost=2, normalize=True) == 12 / 5
    assert metrics.weighted_loss(true, predicted, fn_cost=5, fp_cost=2, sample_weight=[1, 0, 9, 3, 9]) == 11


def test_weighted_loss_of_one_class_among_many_and_of_label_sets():
    assert metrics.weighted_loss(list("abcc"), list("cabc"), fn_cost=10, pos_label="c") == 11
    assert metrics.weighted_loss([["a", "b"], []], [["a"], ["b", "c"]], fn_cost=10) == 12


def test_interpolated_precision_is_the_best_at_any_greater_recall():
    precision, recall = metrics.interpolated_precision([0, 1, 1, 0, 0, 1], [6, 5, 4, 3, 2, 1])
    assert recall == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert precision == pytest.approx([2 / 3, 2 / 3, 2 / 3, 1 / 2])


def test_the_eleven_point_summary():
    precision, levels = metrics.precision_at_recall_levels(RANKED, SCORES)
    assert levels == pytest.approx(np.arange(11) / 10)
    assert precision == pytest.approx([1] * 3 + [2 / 3] * 3 + [3 / 6] * 2 + [4 / 10] * 3)


def test_a_recall_that_rounds_just_below_a_level_reaches_it():
    true, scores = [1, 0] * 10, np.arange(20, 0, -1)
    precision, _ = metrics.precision_at_recall_levels(true, scores, sample_weight=np.full(20, 0.7))
    assert precision == pytest.approx([1] + [n / (2 * n - 1) for n in range(1, 11)])


def test_lift_is_the_top_rows_rate_over_the_overall_rate():
    fractions, lift = metrics.lift_curve(RANKED, SCORES, steps=5)
    assert fractions == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])
    assert lift == pytest.approx(np.array([1 / 2, 2 / 4, 3 / 6, 3 / 8, 4 / 10]) / 0.4)
    assert len(metrics.lift_curve(RANKED, SCORES)[0]) == 100
    assert metrics.lift_curve(RANKED, SCORES, steps=1000)[1][0] == pytest.approx(2.5)


def test_lift_against_another_classifier():
    _, lift = metrics.lift_curve(RANKED, SCORES, steps=5, against=SCORES[::-1])
    assert lift == pytest.approx([1 / 1, 2 / 1, 3 / 2, 3 / 3, 1])
    assert metrics.lift_curve([1, 0], [1, 0], steps=2, against=[0, 1])[1].tolist() == [np.inf, 1]
    assert metrics.lift_curve([1, 0], [0, 1], steps=2, against=[0, 1])[1].tolist() == [1, 1]


def test_equal_scores_have_no_lift_in_any_row_order():
    assert metrics.lift_curve(sorted(RANKED), np.zeros(10))[1] == pytest.approx(np.ones(100))


@pytest.mark.parametrize(("k", "hits"), [(1, 1), (2, 1), (3, 2), (6, 3), (10, 4), (20, 4)])
def test_the_top_k_rows(k, hits):
    assert metrics.precision_at_k(RANKED, SCORES, k=k) == hits / k
    assert metrics.recall_at_k(RANKED, SCORES, k=k) == hits / 4


@pytest.mark.parametrize("k", range(1, 6))
def test_ties_at_k_count_as_the_mean_over_every_order(k):
    true, scores = np.array([1, 0, 1, 1, 0]), np.array([2, 2, 1, 1, 1])
    orders = [sorted(order, key=lambda row: -scores[row]) for order in itertools.permutations(range(5))]
    expected = np.mean([true[order[:k]].mean() for order in orders])
    assert metrics.precision_at_k(true, scores, k=k) == pytest.approx(expected)
    assert metrics.precision_at_k([true], [scores], k=k) == pytest.approx(expected)


def test_the_top_k_labels_of_each_row():
    true, scores = [["a", "c"], ["b"], []], [[3, 2, 1], [1, 3, 2], [1, 2, 3]]
    assert metrics.precision_at_k(true, scores, k=2) == 2 / 6
    assert metrics.recall_at_k(true, scores, k=2) == 2 / 3
    assert metrics.precision_at_k(true, scores, k=2, sample_weight=[1, 2, 0]) == 3 / 6


def test_calibration_error_weighs_each_bins_gap():
    probabilities = [[0.95, 0.05, 0], [0.05, 0.95, 0], [0.2, 0.25, 0.55], [0.59, 0.41, 0], [0, 0, 1]]
    # The top bin has confidences 0.95, 0.95 and 1, two of them right; another has 0.55 and 0.59, both right.
    expected = (abs(2.9 - 2) + abs(1.14 - 2)) / 5
    assert metrics.calibration_error(list("aacac"), probabilities, labels=list("abc")) == pytest.approx(expected)


@pytest.mark.parametrize(
    "metric",
    [
        metrics.interpolated_precision,
        metrics.precision_at_recall_levels,
        metrics.lift_curve,
        metrics.calibration_curve,
        metrics.calibration_error,
        lambda *rows, **options: metrics.precision_at_k(*rows, k=7, **options),
        lambda *rows, **options: metrics.recall_at_k(*rows, k=7, **options),
    ],
)
def test_a_weight_counts_as_so_many_copies(metric):
    random = np.random.default_rng(1)
    true, scores, weights = random.integers(2, size=80), random.integers(12, size=80) / 11, random.integers(4, size=80)
    np.testing.assert_allclose(
        metric(true, scores, sample_weight=weights), metric(true.repeat(weights), scores.repeat(weights)), atol=1e-12
    )


def test_weights_are_copies_for_pairs_of_classes_too():
    random = np.random.default_rng(2)
    true, scores, weights = random.integers(3, size=50), random.random((50, 3)), random.integers(3, size=50)
    options = {"multi_class": "ovo", "average": "weighted"}
    expected = metrics.roc_auc_score(true.repeat(weights), scores.repeat(weights, axis=0), **options)
    assert metrics.roc_auc_score(true, scores, sample_weight=weights, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    "form", [list, tuple, np.array, pl.Series, lambda y: pd.Series(y, index=[7, 5, 3, 1]), pd.DataFrame]
)
def test_labels_may_come_in_any_column(form):
    true = form(["ham", "spam", "ham", "spam"])
    assert metrics.accuracy_score(true, form(["ham", "spam", "ham", "ham"])) == 0.75
    assert metrics.roc_auc_score(true, form([0.1, 0.9, 0.6, 0.5])) == 0.75


def test_lists_of_labels_score_like_their_table():
    true, predicted = [["a", "b"], [], ["c"]], [{"a"}, {"c"}, {"c"}]
    tables = [[1, 1, 0], [0, 0, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1], [0, 0, 1]]
    assert metrics.f1_score(true, predicted, average="macro") == metrics.f1_score(*tables, average="macro")
    assert metrics.accuracy_score(true, predicted) == 1 / 3
    assert metrics.recall_score(true, [[], [], []], average="micro") == 0


def test_both_columns_of_predict_proba_may_be_passed():
    true, probabilities = ["ham", "spam", "ham", "spam"], np.array([[0.9, 0.1], [0.1, 0.9], [0.4, 0.6], [0.5, 0.5]])
    assert metrics.roc_auc_score(true, probabilities) == 0.75
    assert metrics.average_precision_score(true, probabilities, pos_label="ham") == pytest.approx((1 + 2 / 3) / 2)
    np.testing.assert_equal(metrics.roc_curve(true, probabilities), metrics.roc_curve(true, probabilities[:, 1]))


def test_an_undefined_score_warns_at_the_callers_line():
    with pytest.warns(DataWarning, match="Only one class") as caught:
        assert np.isnan(metrics.roc_auc_score([1, 1], [0.2, 0.3]))
    assert caught[0].filename == __file__
    with pytest.warns(DataWarning, match="No row is positive"):
        assert np.isnan(metrics.lift_curve([0, 0], [0.2, 0.3])[1]).all()
    with pytest.warns(DataWarning, match="Precision is 0/0"):
        assert metrics.precision_score([1, 0], [0, 0]) == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: metrics.accuracy_score([], []), DataError, "no rows"),
        (lambda: metrics.accuracy_score(None, [1]), DataError, "y_true must hold"),
        (lambda: metrics.accuracy_score([1, 0], [1]), DataError, "inconsistent numbers"),
        (lambda: metrics.accuracy_score([1, 0], ["1", "0"]), DataError, "all strings or all numbers"),
        (lambda: metrics.accuracy_score([1, 0], [0.7, 0.2]), DataError, "y_pred: .*continuous"),
        (lambda: metrics.accuracy_score([1, 0], [[0, 1], [1, 0]]), DataError, "both be tables"),
        (lambda: metrics.accuracy_score([[0, 1]], [[0.3, 0.7]]), DataError, "only 0 and 1"),
        (lambda: metrics.accuracy_score([["a"], ["a", "b"]], ["a", "b"]), DataError, "every row of y_pred"),
        (lambda: metrics.accuracy_score([1], [1], sample_weight=[0]), DataError, "non-zero"),
        (lambda: metrics.accuracy_score([1], [1], sample_weight=[-1]), DataError, "not negative"),
        (lambda: metrics.confusion_matrix([1], [1], labels=[1, 1]), ParameterError, "none twice"),
        (lambda: metrics.confusion_matrix([[1, 0]], [[1, 0]]), DataError, "one label a row"),
        (lambda: metrics.f1_score([0, 1, 2], [0, 1, 2]), ParameterError, "needs two classes"),
        (lambda: metrics.f1_score(["a", "b"], ["a", "b"]), ParameterError, "pos_label=1"),
        (lambda: metrics.fbeta_score([0, 1], [0, 1], beta=-1), ParameterError, "beta"),
        (lambda: metrics.roc_auc_score([0, 1], [0.5, np.nan]), DataError, "NaN or infinity, first at row 1"),
        (lambda: metrics.roc_auc_score([0, 1, 2], [1, 2, 3]), DataError, "a column for each"),
        (lambda: metrics.roc_curve([0, 1, 2], [1, 2, 3]), ParameterError, "pos_label must say"),
        (lambda: metrics.log_loss([0, 1], [0.5, 1.5]), DataError, "from 0 to 1"),
        (lambda: metrics.log_loss([0, 0], [0.5, 0.5]), DataError, "pass labels"),
        (lambda: metrics.log_loss([0, 2], [0.5, 0.5], labels=[0, 1]), DataError, "holds 2"),
        (lambda: metrics.log_loss([0, 1], [0.5, 0.5], labels=[1, 0]), ParameterError, "sorted"),
        (lambda: metrics.precision_at_k([0, 1], [1, 2], k=0), ParameterError, "k must be"),
        (lambda: metrics.auc([0, 1, 0], [1, 1, 1]), DataError, "neither increasing nor decreasing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
