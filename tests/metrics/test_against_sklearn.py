"""Every metric that scikit-learn has gives its result, on cases full of ties, zero weights and absent classes."""

import inspect

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import calibration
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression

from fastlearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore")

few = settings(max_examples=60)
LABEL_SETS = [[0, 1, 2, 3, 4], [-1, 1, 7, 300_000, 400_000], ["a", "b", "c", "免费", "🙂"]]


class Case:
    def __init__(self, seed, n_rows, n_classes, names, weighting, levels):
        random = np.random.default_rng(seed)
        self.classes = np.array(names[:n_classes])
        self.true, self.predicted = random.choice(self.classes, (2, n_rows), p=random.dirichlet(np.ones(n_classes)))
        self.scores = random.integers(levels, size=(n_rows, n_classes)) / (levels - 1)
        odds = self.scores + (self.scores.sum(axis=1, keepdims=True) == 0)
        self.probabilities = odds / odds.sum(axis=1, keepdims=True)
        self.table, self.predicted_table = random.random((2, n_rows, n_classes)) < random.random(n_classes)
        self.labels = random.permutation(self.classes)[: random.integers(1, n_classes + 1)]
        self.columns = random.permutation(n_classes)[: random.integers(1, n_classes + 1)]
        whole = np.append(1, random.integers(3, size=n_rows - 1))
        self.weights = {"none": None, "whole": whole, "real": random.random(n_rows) * 3}[weighting]


def cases(fewest=2, most=5):
    return st.builds(
        Case,
        st.integers(0, 2**32),
        st.integers(2, 60),
        st.integers(fewest, most),
        st.sampled_from(LABEL_SETS),
        st.sampled_from(["none", "whole", "real"]),
        st.sampled_from([2, 5, 10**9]),
    )


def assert_same(name, *arguments, **options):
    ours = getattr(metrics, name)(*arguments, **options)
    theirs = getattr(calibration if name == "calibration_curve" else peer, name)(*arguments, **options)
    for got, expected in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        if expected is None:
            assert got is None
        else:
            assert np.shape(got) == np.shape(expected)
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-9)


ZERO_DIVISION = st.sampled_from(["warn", 0, 1, np.nan])
BETA = st.sampled_from([0, 0.5, 1, 2, np.inf])


@few
@given(cases(), st.booleans())
def test_accuracy(case, normalize):
    options = {"normalize": normalize, "sample_weight": case.weights}
    assert_same("accuracy_score", case.true, case.predicted, **options)
    assert_same("accuracy_score", case.table, case.predicted_table, **options)


@few
@given(cases(), st.sampled_from([None, "true", "pred", "all"]), st.booleans())
def test_confusion_matrix(case, normalize, choose):
    assume(np.isin(case.labels, case.true).any())
    options = {"labels": case.labels if choose else None, "normalize": normalize, "sample_weight": case.weights}
    assert_same("confusion_matrix", case.true, case.predicted, **options)


@few
@given(cases(), st.sampled_from([None, "micro", "macro", "weighted"]), BETA, ZERO_DIVISION, st.booleans())
def test_precision_recall_and_f_of_many_classes(case, average, beta, zero_division, choose):
    options = {"average": average, "zero_division": zero_division, "sample_weight": case.weights}
    options["labels"] = case.labels if choose else None
    assert_same("precision_recall_fscore_support", case.true, case.predicted, beta=beta, **options)
    assert_same("fbeta_score", case.true, case.predicted, beta=beta, **options)
    for name in ("precision_score", "recall_score", "f1_score"):
        assert_same(name, case.true, case.predicted, **options)


@few
@given(cases(2, 2), ZERO_DIVISION)
def test_precision_recall_and_f_of_one_class(case, zero_division):
    options = {"pos_label": case.labels[0].item(), "zero_division": zero_division, "sample_weight": case.weights}
    for name in ("precision_score", "recall_score", "f1_score"):
        assert_same(name, case.true, case.predicted, **options)


@few
@given(cases(), st.sampled_from([None, "micro", "macro", "weighted", "samples"]), BETA, st.booleans(), st.booleans())
def test_precision_recall_and_f_of_several_labels_a_row(case, average, beta, choose, sparse):
    form = scipy.sparse.csr_matrix if sparse else np.asarray
    options = {"average": average, "beta": beta, "labels": case.columns if choose else None}
    assert_same(
        "precision_recall_fscore_support",
        form(case.table),
        form(case.predicted_table),
        sample_weight=case.weights,
        **options,
    )


@few
@given(cases(), st.booleans())
def test_log_loss(case, normalize):
    options = {"normalize": normalize, "sample_weight": case.weights}
    assert_same("log_loss", case.true, case.probabilities, labels=case.classes, **options)
    assert_same("log_loss", case.table, case.scores, **options)
    assert_same("log_loss", case.table[:, 0], case.scores[:, 0], labels=[False, True], **options)


@few
@given(cases(), st.booleans())
def test_curves(case, drop):
    options = {"pos_label": case.true[0].item(), "sample_weight": case.weights, "drop_intermediate": drop}
    assert_same("roc_curve", case.true, case.scores[:, 0], **options)
    assert_same("precision_recall_curve", case.true == case.true[0], case.scores[:, 0], **{**options, "pos_label": 1})
    for name in ("roc_curve", "precision_recall_curve"):
        assert_same(name, case.table[:, 0], case.scores[:, 0], sample_weight=case.weights)


@few
@given(cases(2, 2), st.sampled_from([None, 0.1, 0.5, 1]))
def test_areas_of_two_classes(case, max_fpr):
    options = {"sample_weight": case.weights}
    assert_same("average_precision_score", case.true, case.scores[:, 0], pos_label=case.true[0].item(), **options)
    assume(case.weights is None or len(set(case.true[case.weights > 0])) == 2)
    assert_same("roc_auc_score", case.true, case.scores[:, 0], max_fpr=max_fpr, **options)


@few
@given(cases(3), st.sampled_from([None, "micro", "macro", "weighted"]))
def test_areas_of_each_class_against_the_rest(case, average):
    options = {"average": average, "sample_weight": case.weights}
    assert_same("roc_auc_score", case.true, case.probabilities, multi_class="ovr", labels=case.classes, **options)
    if len(set(case.true)) == len(case.classes):
        assert_same("average_precision_score", case.true, case.scores, **options)


@few
@given(cases(3), st.sampled_from(["macro", "weighted"]))
def test_roc_auc_of_each_pair_of_classes(case, average):
    assume(len(set(case.true)) > 1)
    assert_same("roc_auc_score", case.true, case.probabilities, multi_class="ovo", labels=case.classes, average=average)


@settings(max_examples=60)
@given(cases(), st.sampled_from([None, "micro", "macro", "weighted", "samples"]))
def test_areas_of_several_labels_a_row(case, average):
    for name in ("roc_auc_score", "average_precision_score"):
        assert_same(name, case.table, case.scores, average=average, sample_weight=case.weights)


@few
@given(cases(), st.booleans())
def test_area_under_any_curve(case, falling):
    assert_same("auc", np.sort(case.scores[:, 0])[:: -1 if falling else 1], case.scores[:, 1])


@few
@given(cases(2, 2), st.integers(1, 12), st.sampled_from(["uniform", "quantile"]))
def test_calibration_curve(case, n_bins, strategy):
    options = {"pos_label": case.true[0].item(), "n_bins": n_bins, "strategy": strategy}
    assert_same("calibration_curve", case.true, case.scores[:, 0], **options)


@few
@given(cases(3), st.integers(1, 4))
def test_recall_at_k_is_top_k_accuracy_without_ties(case, k):
    scores = case.scores + np.arange(len(case.classes)) * 1e-12
    options = {"k": k, "labels": case.classes, "sample_weight": case.weights}
    expected = peer.top_k_accuracy_score(case.true, scores, **options)
    assert metrics.recall_at_k(case.true, scores, **options) == pytest.approx(expected, abs=1e-9)


def test_a_million_scores_with_ties_agree_too():
    random = np.random.default_rng(0)
    true = random.random(1_000_000) < 0.3
    scores = (true + random.normal(size=true.size)).astype(np.float32).round(3)
    assert_same("roc_auc_score", true, scores)
    assert_same("average_precision_score", true, scores)


@pytest.mark.parametrize("seed", range(12))
def test_the_summaries_equal_theirs(seed):
    random = np.random.default_rng(seed)
    true, predicted = random.choice(["ham", "a rather long name", "spam", "x"][: 1 + seed % 4], (2, 9))
    weights = {"sample_weight": random.integers(1, 5, 9) / 2 if seed % 3 == 0 else None}
    for name, options in [
        ("matthews_corrcoef", {}),
        *(("balanced_accuracy_score", {"adjusted": a}) for a in (False, True)),
    ]:
        options = options | weights
        wanted = getattr(peer, name)(true, predicted, **options)
        assert getattr(metrics, name)(true, predicted, **options) == pytest.approx(wanted, nan_ok=True)
    tables = random.integers(0, 2, (2, 9, 3))
    for pair, options in [
        ((true, predicted), {"digits": 4, "zero_division": 1}),
        ((true, predicted), {"labels": ["spam", "ham"], "target_names": ["S", "H"]}),
        (tables, {"target_names": ["a", "b", "c"]}),
    ]:
        reports = [module.classification_report for module in (metrics, peer)]
        text, wanted = (report(*pair, **options, **weights) for report in reports)
        assert text == wanted
        found, wanted = (report(*pair, **options, **weights, output_dict=True) for report in reports)
        assert list(found) == list(wanted)
        assert all(found[key] == pytest.approx(wanted[key]) for key in wanted)


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if hasattr(peer, name)])
def test_their_parameters_have_their_places_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (metrics, peer))
    assert list(ours)[:2] == list(theirs)[:2] or name == "log_loss"  # whose second one they are renaming
    others = {"multi_class", "y_pred", "y_proba"}  # where their default is an error, or stands for no value
    assert theirs.keys() <= ours.keys()
    assert all(ours[key].default == theirs[key].default for key in theirs.keys() - others)


@pytest.mark.parametrize("classes", [(1, 2), (-1, 1), (1.0, 5.0), (False, True)])
def test_average_precision_takes_1_as_positive(classes):
    true, scores = np.array(classes)[[0, 0, 1, 0, 1, 0]], np.array([0.9, 0.2, 0.4, 0.7, 0.1, 0.3])
    assert_same("average_precision_score", true, scores)
    model = LogisticRegression().fit(scores[:, None], true)
    ours, theirs = (
        peer.make_scorer(module.average_precision_score, response_method="predict_proba")(model, scores[:, None], true)
        for module in (metrics, peer)
    )
    assert ours == pytest.approx(theirs)


def test_log_loss_takes_its_probabilities_under_either_name():
    assert metrics.log_loss([0, 1], y_pred=[0.5, 0.25]) == metrics.log_loss([0, 1], y_proba=[0.5, 0.25])
    assert metrics.log_loss([0, 1], y_pred=[0.5, 0.25]) == pytest.approx(np.log(8) / 2)
