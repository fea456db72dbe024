"""A call written for scikit-learn gets its optimum, and one written for fastlearn stays online."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.datasets import load_digits, make_classification

import fastlearn as fl
from fastlearn.errors import ConvergenceWarning


def problem(n_classes=2):
    shares = [0.7, 0.3] if n_classes == 2 else [0.5, 0.3, 0.2]
    X, y = make_classification(
        200, 12, n_informative=6, n_redundant=0, n_classes=n_classes, weights=shares, flip_y=0.1, random_state=0
    )
    X = (X / 3).astype(np.float32).astype(float)
    X[0] = 0
    return X, y, np.random.default_rng(0).integers(1, 4, 200).astype(float)


@pytest.mark.parametrize("C", [1, 100, 10_000])
def test_on_digits_probabilities_are_those_of_the_optimum_for_any_c(C):
    X, y = load_digits(n_class=5, return_X_y=True)
    theirs = linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X[:400], y[:400])
    for ours in (fl.LogisticRegression(C=C, solver="lbfgs"), fl.linear_model.LogisticRegression(C=C, tol=1e-4)):
        assert_allclose(ours.fit(X[:400], y[:400]).predict_proba(X), theirs.predict_proba(X), atol=2e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*(penalty|l1_ratio)")
@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (3, {"solver": "newton-cg", "class_weight": "balanced", "C": 0.1}),
        (3, {"C": np.inf}),
        (3, {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.7, "C": 0.2}),
        (2, {"penalty": None}),
        (2, {"solver": "saga", "penalty": "l1", "C": 0.1}),
        (2, {"solver": "liblinear", "C": 0.02, "intercept_scaling": 0.5}),
        (2, {"solver": "liblinear", "penalty": "l1", "C": 0.1}),
    ],
    ids=str,
)
def test_logistic_regression_has_their_weights(n_classes, settings, tmp_path):
    data = problem(n_classes)
    theirs = linear_model.LogisticRegression(**settings, tol=1e-8, max_iter=10_000).fit(*data)
    fl.linear_model.LogisticRegression(**settings).fit(*data).save(tmp_path / "m.fl")
    ours = fl.load(tmp_path / "m.fl")
    assert repr(ours) == repr(fl.linear_model.LogisticRegression(**settings))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=1e-3)


def test_l1_ratio_alone_says_what_penalty_would():
    kind = fl.linear_model.LogisticRegression
    one, other = (kind(C=0.1, **how).fit(*problem()) for how in ({"l1_ratio": 1}, {"penalty": "l1"}))
    assert_array_equal(one.coef_, other.coef_)


@pytest.mark.filterwarnings("ignore::fastlearn.errors.ParameterWarning")
@pytest.mark.parametrize("settings", [{}, {"C": 1000}, {"l1": 0.01}, {"passes": 2}])
def test_without_a_solver_it_learns_online(settings):
    wanted = fl.LogisticRegression(solver="adagrad", **settings).fit(*problem())
    assert_array_equal(fl.LogisticRegression(**settings).fit(*problem()).coef_, wanted.coef_)


UNFIT = [  # settings, what the error says to write, and what they meant in format 3
    ({"max_iter": 1000}, "solver='lbfgs'", {"solver": "lbfgs", "max_iter": 1000}),
    ({"tol": 1e-3}, "fastlearn.linear_model", {"solver": "lbfgs", "tol": 1e-3}),
    ({"penalty": "l1"}, "solver='lbfgs'", {"solver": "lbfgs", "penalty": "l1"}),
    ({"l1_ratio": 0.5}, "solver='adagrad'", {"solver": "lbfgs", "l1_ratio": 0.5}),
    ({"C": np.inf}, "solver='lbfgs'", {"solver": "lbfgs", "C": np.inf}),
    ({"passes": 2, "max_iter": 5}, "leave it out", {"solver": "adagrad", "passes": 2}),
    ({"solver": "sgd", "tol": 0.1}, "set passes", {"solver": "sgd"}),
    ({"solver": "sgd", "objective": "accuracy"}, "solver='newton'", {"solver": "newton", "objective": "accuracy"}),
    ({"solver": "newton", "emphasis": 0.3}, "solver='adagrad'", {"solver": "newton"}),
    ({"solver": "lbfgs", "learning_rate": 0.1}, "solver='adagrad'", {"solver": "lbfgs"}),
]


@pytest.mark.parametrize(("settings", "advice", "meant"), UNFIT, ids=str)
def test_a_setting_of_another_solver_is_refused_but_an_old_file_with_it_loads(settings, advice, meant, tmp_path):
    X, y, _ = problem()
    with pytest.raises(fl.ParameterError, match=advice):
        fl.LogisticRegression(**settings).fit(X, y)
    model = fl.LogisticRegression(**meant).fit(X, y)
    wanted = model.predict_proba(X)
    model.set_params(**fl.LogisticRegression(**settings).get_params()).save(tmp_path / "m.fl")
    loaded = fl.load(tmp_path / "m.fl")
    assert repr(loaded) == repr(fl.LogisticRegression(**meant))
    assert_array_equal(loaded.predict_proba(X), wanted)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"dual": True, "class_weight": "balanced"},
        {"dual": False, "class_weight": {1: 3.0}, "intercept_scaling": 0.2},
        {"loss": "hinge", "C": 0.3},
        {"loss": "hinge", "fit_intercept": False},
        {"penalty": "l1", "C": 0.05},
    ],
    ids=str,
)
def test_linear_svc_has_liblinears_weights(n_classes, settings):
    ours, theirs = (
        kind(**settings, tol=1e-7, max_iter=100_000, random_state=0).fit(*problem(n_classes))
        for kind in (fl.LinearSVC, svm.LinearSVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert not hasattr(ours, "predict_proba")


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "log_loss"])
def test_sgd_classifier_nears_the_optimum_of_their_objective(loss):
    X, y, _ = problem()
    exact = {"C": 1 / (0.05 * len(y)), "fit_intercept": False, "max_iter": 10_000}
    best = linear_model.LogisticRegression(**exact) if loss == "log_loss" else svm.LinearSVC(loss=loss, **exact)
    ours = fl.SGDClassifier(loss, alpha=0.05, fit_intercept=False, tol=None, max_iter=200, random_state=0).fit(X, y)
    assert_allclose(ours.coef_, best.fit(X, y).coef_, atol=0.03)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_l1_term_on_wide_data_reaches_the_optimum_of_all_columns(monkeypatch, classes):
    X = np.random.default_rng(0).normal(1, size=(120, 900))
    model = fl.linear_model.LogisticRegression(l1_ratio=1, solver="saga", C=0.2)
    by_parts = model.fit(X, X[:, :classes].argmax(axis=1)).predict_proba(X)
    assert 0 < np.count_nonzero(model.coef_) < 90
    monkeypatch.setattr("fastlearn._linear.exact._working_sets._FIRST_COLUMNS", 900)
    assert_allclose(by_parts, model.fit(X, X[:, :classes].argmax(axis=1)).predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("repeats", [0, 1])
def test_long_rows_in_any_order_give_the_same_weights(repeats):
    random = np.random.default_rng(0)
    columns = np.array([random.permutation(200)[:100] for _ in range(20)])
    columns[:, 50 : 50 + repeats] = columns[:, :repeats]
    X, y = (
        sparse.csr_matrix((random.integers(1, 9, 2000) / 32, columns.ravel(), np.arange(21) * 100)),
        np.arange(20) % 2,
    )
    assert np.array_equal(*(fl.LinearSVC(random_state=0).fit(rows, y).coef_ for rows in (X, X.toarray())))


def test_sgd_classifier_stops_by_tol_or_at_max_iter():
    X, y, _ = problem(3)
    loose, tight = (fl.SGDClassifier(tol=tol, random_state=0).fit(X, y).n_iter_ for tol in (0.1, 1e-4))
    assert loose < tight < 1000
    assert fl.SGDClassifier(tol=None, max_iter=7).fit(X, y).n_iter_ == 7


@pytest.mark.parametrize(
    "model",
    [
        fl.SGDClassifier(max_iter=2),
        fl.LogisticRegression(solver="lbfgs", max_iter=1),
        fl.LinearSVC(max_iter=1, dual=False),
        fl.LinearSVC(max_iter=1, dual=True),
    ],
    ids=repr,
)
def test_too_few_iterations_warn(model):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(*problem(3))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fl.LogisticRegression(solver="liblinear"), "needs two classes"),
        (fl.LogisticRegression(penalty="l1", l2=0.1), "Give l1 and l2, or else"),
        (fl.LogisticRegression(penalty="elasticnet"), "l1_ratio must be"),
        (fl.Model("logistic", tol=0.1), "tol=0.1 is for the exact solvers"),
        (fl.Model("logistic", solver="newton", passes=2), "passes=2 is for the online solvers"),
        (fl.LinearSVC("l1", "hinge"), "needs loss='squared_hinge'"),
        (fl.PegasosSVM(C=np.inf), "must be finite"),
        (fl.SGDClassifier("modified_huber"), "nearest is 'squared_hinge'"),
    ],
    ids=str,
)
def test_settings_at_odds_are_refused(model, message):
    with pytest.raises(fl.ParameterError, match=message):
        model.fit(*problem(3))
