"""The online linear estimators, as their users see them."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn import datasets, linear_model, metrics, model_selection, pipeline, preprocessing, svm

import fastlearn as fl
from fastlearn._linear.online._class_counts import emphases, log_count_ratios

LEARNERS = [fl.LogisticRegression(), fl.LogisticRegression(solver="sgd"), fl.LinearSVM(), fl.PegasosSVM()]
each_learner = pytest.mark.parametrize("learner", LEARNERS, ids=repr)


def fresh(learner, **params):
    return type(learner)(**{**learner.get_params(), **params})


def sparse_problem(rows=6000, classes=2, seed=0):
    """Unit rows whose labels follow a logistic model on the first 30 of 300 features."""
    truth = np.zeros((300, classes))
    truth[:30] = np.random.default_rng(99).normal(size=(30, classes)) * 12
    random = np.random.default_rng(seed)
    X = preprocessing.normalize(sp.csr_matrix(random.random((rows, 300)) * (random.random((rows, 300)) < 0.1)))
    return X, (X @ truth + random.gumbel(size=(rows, classes))).argmax(axis=1)


@each_learner
@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits])
def test_defaults_work_on_unscaled_measurements(learner, load):
    X, y = load(return_X_y=True)
    folds = model_selection.StratifiedKFold(3, shuffle=True, random_state=0)
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    ours, theirs = (model_selection.cross_val_score(m, X, y, cv=folds).mean() for m in (learner, scaled))
    assert ours > theirs - 0.025


@each_learner
def test_defaults_work_on_raw_counts(learner, corpus):
    (texts, labels), (test_texts, test_labels) = corpus("sms_spam", "train"), corpus("sms_spam", "test")
    counts = fl.TextVectorizer(ngrams=1, use_idf=False, sublinear_tf=False, norm=None)
    assert fresh(learner).fit(counts.transform(texts), labels).score(counts.transform(test_texts), test_labels) > 0.975


@each_learner
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_size_of_the_values_does_not_matter(learner, factor):
    X, y = sparse_problem(2000)
    plain, scaled = fresh(learner).fit(X, y), fresh(learner).fit(X * factor, y)
    assert np.mean(plain.predict(X) == scaled.predict(X * factor)) > 0.98


@each_learner
@pytest.mark.parametrize("classes", [2, 5])
def test_probabilities_are_about_as_good_as_a_converged_model(learner, classes):
    (X, y), (X_test, y_test) = sparse_problem(20_000, classes), sparse_problem(4000, classes, seed=1)
    converged = linear_model.LogisticRegression(C=10, max_iter=300).fit(X, y)
    ours, theirs = (metrics.log_loss(y_test, m.predict_proba(X_test)) for m in (fresh(learner).fit(X, y), converged))
    assert ours < 1.15 * theirs


@each_learner
def test_scores_follow_from_the_public_weights(learner):
    X, y = datasets.load_wine(return_X_y=True)
    model = fresh(learner).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=2e-3)


def test_logistic_probabilities_are_the_sigmoid_of_the_score():
    X, y = sparse_problem()
    model = fl.LogisticRegression().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


@pytest.mark.parametrize("solver", ["adagrad", "sgd"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 1e-3), (1e-3, 0), (1e-3, 1e-3)])
def test_many_passes_reach_the_penalised_optimum(solver, l1, l2):
    X, y = sparse_problem(3000)
    peer = linear_model.LogisticRegression(solver="saga", C=1 / ((l1 + l2) * 3000), l1_ratio=l1 / (l1 + l2), tol=1e-3)
    ours, theirs = fl.LogisticRegression(solver=solver, l1=l1, l2=l2, passes=60).fit(X, y), peer.fit(X, y)

    def objective(model):
        return (
            metrics.log_loss(y, model.predict_proba(X))
            + l1 * np.abs(model.coef_).sum()
            + l2 / 2 * (model.coef_**2).sum()
        )

    assert objective(ours) < 1.005 * objective(theirs)
    if l1:
        assert np.mean(ours.coef_[0, 30:] == 0) > 0.9


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (fl.LogisticRegression(C=0.5, passes=100), linear_model.LogisticRegression),
        (fl.LinearSVM(C=0.05, passes=100), svm.LinearSVC),
        (fl.PegasosSVM(C=0.5, passes=100), lambda C: svm.SVC(C=C, kernel="linear")),
    ],
    ids=["logistic", "svm", "pegasos"],
)
def test_c_means_what_it_does_in_scikit_learn(ours, peer):
    X, y = sparse_problem(2000)
    found = ours.fit(X, y).coef_
    peers = [sp.csr_matrix(peer(C=ours.C * factor).fit(X, y).coef_).toarray() for factor in (0.8, 1, 1.25)]
    assert np.argmin([np.linalg.norm(found - wanted) for wanted in peers]) == 1


@each_learner
def test_rows_of_weight_zero_teach_nothing(learner):
    X, y = sparse_problem()
    wrong = np.arange(len(y)) % 3 > 0
    model = fresh(learner).fit(X, np.where(wrong, 1 - y, y), sample_weight=~wrong)
    assert model.score(X, y) > fresh(learner).fit(X[~wrong], y[~wrong]).score(X, y) - 0.02


@each_learner
def test_a_heavier_class_is_predicted_more(learner):
    X, y = sparse_problem()
    assert (
        fresh(learner, class_weight={1: 8}).fit(X, y).predict(X).mean()
        > fresh(learner).fit(X, y).predict(X).mean() + 0.05
    )


@each_learner
def test_mini_batches_learn_as_well_as_single_rows(learner):
    X, y = sparse_problem()
    assert fresh(learner, batch_size=16).fit(X, y).score(X, y) > fresh(learner).fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("learner", [*LEARNERS, fl.LogisticRegression(l1=1e-5), fl.NBSVM()], ids=repr)
@pytest.mark.parametrize("first", [[0], [1], [0, 2], [1, 2]])
def test_a_stream_may_start_with_few_classes(learner, first):
    X, y = sparse_problem(12_000, classes=3)
    early, model = np.flatnonzero(np.isin(y[:600], first)), fresh(learner)
    model.partial_fit(X[early], y[early])
    for start in range(600, 12_000, 600):
        model.partial_fit(X[start : start + 600], y[start : start + 600])
    assert model.score(X, y) > fresh(learner, passes=1).fit(X, y).score(X, y) - 0.04


@functools.cache
def merged_accuracies(learner):
    """Of the worse half's model, of the mean of both halves' scores, and of the merged model."""
    (X, y), (X_test, y_test) = sparse_problem(classes=3), sparse_problem(40_000, classes=3, seed=1)
    left, right = fresh(learner).fit(X[:3000], y[:3000]), fresh(learner).fit(X[3000:], y[3000:])
    worse = min(left.score(X_test, y_test), right.score(X_test, y_test))
    mean = np.mean((left.decision_function(X_test) + right.decision_function(X_test)).argmax(axis=1) == y_test)
    return worse, mean, left.merge(right).score(X_test, y_test)


MERGING = [*LEARNERS, fl.LogisticRegression(l2=1e-5), fl.NBSVM()]


@pytest.mark.parametrize("learner", MERGING, ids=repr)
def test_merged_halves_are_as_good_as_either(learner):
    worse, _, merged = merged_accuracies(learner)
    assert merged >= worse


@pytest.mark.parametrize("learner", MERGING, ids=repr)
def test_merged_halves_are_as_good_as_their_plain_mean(learner):
    # Both halves have seen every feature about equally, so their plain mean is the right merge: it halves the variance
    # of the weights, which gains one or two points. The slack is a standard error, √(0.74 × 0.26 / 40,000).
    _, mean, merged = merged_accuracies(learner)
    assert merged > mean - 0.0022


def test_a_model_that_never_saw_a_feature_does_not_dilute_it():
    left = fl.LinearSVM().fit([[1, 0, 0], [0, 1, 0]], [0, 1])
    before = left.coef_.copy()
    left.merge(fl.LinearSVM().fit([[1, 0, 0], [0, 0, 1]], [0, 1]))
    assert left.coef_[0, 1] == pytest.approx(before[0, 1])


@each_learner
def test_extreme_values_and_steps_leave_finite_weights(learner):
    X, y = sparse_problem(3000)
    X.data[[5000, 40_000, 80_000]] = 3e38, -3e38, 1e-40
    step = {"l2": 1e-12} if isinstance(learner, fl.PegasosSVM) else {"learning_rate": 1e6}
    for model in (fresh(learner), fresh(learner, **step)):
        assert np.isfinite(model.fit(X, y).coef_).all()
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_small_input_gets_more_passes_than_a_large_one():
    assert fl.LinearSVM().fit(*sparse_problem(3000)).n_iter_ == 10
    assert fl.LinearSVM().fit(*sparse_problem(30_000)).n_iter_ == 1


def test_an_exact_model_can_go_on_online():
    X, y = sparse_problem(classes=3)
    model = fl.LogisticRegression(solver="newton", C=10).fit(X[y < 2], y[y < 2])
    two = model.score(X, y)
    assert model.partial_fit(X, y).score(X, y) > two + 0.1


@pytest.mark.parametrize(
    "params", [{"l2": -1}, {"l2": 1, "C": 1}, {"passes": 0}, {"solver": "adam"}, {"learning_rate": 1e30}]
)
def test_a_bad_setting_is_named(params):
    with pytest.raises(fl.ParameterError, match=next(iter(params))):
        fl.LogisticRegression(**params).fit([[0], [1]], [0, 1])


def test_log_count_ratios_are_those_of_the_paper():
    counts = np.array([[3, 0], [1, 5], [2, 2]], np.float32)
    q, p = (counts + 1).T
    found = log_count_ratios(counts, (counts + 1.0).sum(axis=0), alpha=1.0)
    np.testing.assert_allclose(found[:, 0], np.log((p / p.sum()) / (q / q.sum())), atol=1e-3)


def test_emphasis_is_a_power_of_the_divergence_from_the_usual_classes():
    counts, energy = np.array([[9, 0, 0], [4, 4, 4], [0, 1, 6], [0, 0, 0]], np.float32), np.ones(4, np.float32)
    usual = counts.sum(axis=0) / counts.sum()
    mix = (counts + 2 * usual) / (counts.sum(axis=1, keepdims=True) + 2)
    wanted = ((mix * np.log(mix / usual)).sum(axis=1) / -(usual @ np.log(usual)) + 0.003) ** 0.3
    np.testing.assert_allclose(emphases(counts, energy, 0.3), wanted / np.sqrt(np.mean(wanted**2)), rtol=1e-3)
