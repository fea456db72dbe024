"""The exact logistic solvers: their objective against numerical derivatives, and their optima against peers."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, log_softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

import fastlearn as fl
from fastlearn._data import check_matrix
from fastlearn._linear.exact._design import Design
from fastlearn._linear.exact._objective import Objective
from fastlearn.errors import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::fastlearn.errors.ConvergenceWarning")


def problem(n_classes=2, n_rows=200, width=8):
    generator = np.random.default_rng(0)
    X = generator.integers(-8, 17, (n_rows, width)) / 8 * (generator.random((n_rows, width)) < 0.6)
    scores = X @ generator.normal(size=(width, n_classes)) + generator.gumbel(size=(n_rows, n_classes))
    return X, scores.argmax(axis=1), generator.random(n_rows) + 0.5


def objective_of(X, y, coef, intercept, l1=0.0, l2=0.0, weights=None):
    scores = X @ coef.T + intercept
    scores = np.hstack([np.zeros_like(scores), scores]) if len(coef) == 1 else scores
    loss = -np.average(log_softmax(scores, axis=1)[np.arange(len(y)), y], weights=weights)
    return loss + l1 * np.abs(coef).sum() + l2 * (coef**2).sum() / 2


def plain_objective(X, y, weights, **settings):
    weights = weights / weights.sum()
    design = Design(check_matrix(X), weights, intercept=True, centre=settings.pop("centre"), pool=None, threads=1)
    return Objective(design, y.astype(np.int32), weights, l1=0.0, **settings)


@pytest.mark.parametrize("accuracy", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_gradient_and_hessian_match_numerical_derivatives(n_classes, accuracy):
    objective = plain_objective(*problem(n_classes), centre=True, l2=0.1, accuracy=accuracy)
    here, direction = np.random.default_rng(1).normal(size=(2, 9, 1 if n_classes == 2 else 3))
    numerical = approx_fprime(here.ravel(), lambda flat: objective.at(flat.reshape(here.shape)).value)
    assert_allclose(objective.gradient(objective.at(here)).ravel(), numerical, atol=1e-6)
    after, before = (objective.gradient(objective.at(here + step * direction)) for step in (1e-5, -1e-5))
    assert_allclose(objective.hessian(objective.at(here), convex=False)(direction), (after - before) / 2e-5, atol=1e-8)


def test_the_accuracy_objective_and_its_gradient_follow_their_formulas():
    X, y, _ = problem()
    objective = plain_objective(X, y, np.ones(200), centre=False, l2=0.0, accuracy=True)
    w = np.random.default_rng(1).normal(size=9)
    point, p = objective.at(w[:, None].copy()), expit(X @ w[:-1] + w[-1])
    assert 200 * (1 - point.value) == pytest.approx((y * p + (1 - y) * (1 - p)).sum())
    assert_allclose(-200 * objective.gradient(point)[:-1, 0], ((2 * y - 1) * p * (1 - p)) @ X)


@pytest.mark.parametrize("solver", ["gd", "newton"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_ridge_gives_scikit_learns_weights(solver, n_classes):
    X, y, weights = problem(n_classes)
    ours = fl.LogisticRegression(solver=solver, C=0.5, tol=1e-7).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(C=0.5, solver="newton-cg", tol=1e-10).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("settings", [{"solver": "gd"}, {"solver": "gd", "learning_rate": 1.0}, {"solver": "newton"}])
@pytest.mark.parametrize(("n_classes", "l2"), [(2, 0.0), (2, 0.05), (3, 0.05)])
def test_the_lasso_meets_its_optimality_conditions_with_exact_zeros(settings, n_classes, l2):
    X, y, _ = problem(n_classes)
    model = fl.LogisticRegression(l1=0.04, l2=l2, tol=1e-7, **settings).fit(X, y)
    errors = (model.predict_proba(X) - np.eye(n_classes)[y])[:, -len(model.coef_) :]
    slopes, zero = errors.T @ X / 200 + l2 * model.coef_, model.coef_ == 0
    assert 0 < zero.sum() < zero.size
    assert (np.abs(slopes[zero]) <= 0.04).all()
    assert_allclose(slopes[~zero], -0.04 * np.sign(model.coef_[~zero]), atol=1e-6)
    assert_allclose(errors.mean(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("name", ["a9a", "imdb"])
def test_newton_reaches_liblinears_objective(name, data_file, corpus):
    if name == "a9a":
        X, y = load_svmlight_file(data_file("files/svmlight/a9a"))
        X = sparse.csr_matrix(X.toarray())
    else:
        texts, y = corpus("imdb", "train")
        X, y = TfidfVectorizer().fit_transform(texts[:8000]), y[:8000]
    y = np.unique(y, return_inverse=True)[1]
    # LIBLINEAR penalises its intercept, so the objectives are the same only without one.
    ours = fl.LogisticRegression(solver="newton", C=1, fit_intercept=False).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="liblinear", fit_intercept=False, tol=1e-6).fit(X, y)
    reached, best = (objective_of(X, y, model.coef_, 0, l2=1 / len(y)) for model in (ours, theirs))
    assert reached == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize(("solver", "gap"), [("gd", 1e-2), ("newton", 1e-4)])
def test_unscaled_columns_need_no_preparation(solver, gap):
    X, y = load_breast_cancer(return_X_y=True)  # its columns run from 0.001 to 4,000
    ours = fl.LogisticRegression(solver=solver, C=1).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    reached, best = (objective_of(X, y, model.coef_, model.intercept_, l2=1 / len(y)) for model in (ours, theirs))
    assert reached == pytest.approx(best, rel=gap)


@pytest.mark.parametrize("settings", [{"solver": "gd"}, {"solver": "newton"}, {"solver": "newton", "l1": 1e-3}])
def test_extreme_constant_and_empty_columns_give_a_good_finite_model(settings):
    X, y, _ = problem()
    odd = np.column_stack([X * np.logspace(0, 30, 8), np.full(200, 1e9 / 3), np.zeros(200), X[:, 0] * 1e-30])
    plain, model = (fl.LogisticRegression(l2=1e-9, **settings).fit(matrix, y) for matrix in (X, odd))
    assert np.isfinite(model.coef_).all()
    assert model.score(odd, y) == pytest.approx(plain.score(X, y), abs=0.02)


def test_a_fixed_step_is_plain_gradient_descent():
    X, y, _ = problem()
    w, b = np.zeros(8), np.log(y.mean() / (1 - y.mean()))
    for _ in range(5):
        errors = expit(X @ w + b) - y
        w, b = w - 0.3 * (errors @ X / 200 + 0.1 * w), b - 0.3 * errors.mean()
    with pytest.warns(ConvergenceWarning, match="did not converge: after 5 iterations"):
        model = fl.LogisticRegression(solver="gd", learning_rate=0.3, l2=0.1, max_iter=5).fit(X, y)
    assert_allclose([*model.coef_[0], *model.intercept_], [*w, b], rtol=1e-12)


@pytest.mark.parametrize(("step", "l2", "word"), [(12, 0.01, "oscillates"), (100, 0.1, "diverges")])
def test_too_long_a_step_is_reported_and_the_best_point_kept(step, l2, word):
    X, y, _ = problem()
    with pytest.warns(ConvergenceWarning, match=f"{word} with a step of {step}"):
        model = fl.LogisticRegression(solver="gd", learning_rate=step, l2=l2).fit(X, y)
    assert objective_of(X, y, model.coef_, model.intercept_, l2=l2) <= np.log(2)


def test_newton_reports_stopping_early():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        fl.LogisticRegression(solver="newton", max_iter=1).fit(*problem())


def test_a_warm_start_at_the_optimum_takes_no_step():
    model = fl.LogisticRegression(solver="newton", warm_start=True).fit(*problem(3))
    assert model.n_iter_ > 0
    assert model.fit(*problem(3)).n_iter_ == 0


@pytest.mark.parametrize("settings", [{"solver": "gd"}, {"solver": "newton"}, {"solver": "newton", "l1": 1e-3}])
def test_threads_do_not_change_the_model(settings):
    X, y, _ = problem(3, n_rows=3000, width=60)
    one, three = (fl.LogisticRegression(l2=0.01, n_jobs=n, **settings).fit(X, y) for n in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("solver", ["gd", "newton"])
def test_the_accuracy_objective_ignores_far_outliers(solver):
    x = np.concatenate([np.linspace(-1, 1, 200), np.full(10, 30.0)])
    X, y = x[:, None], np.append(x[:200] > 0, np.zeros(10)).astype(int)
    assert fl.LogisticRegression(solver=solver, l2=1e-4).fit(X, y).score(X, y) < 0.6
    model = fl.LogisticRegression(solver=solver, l2=1e-4, objective="accuracy", restarts=8).fit(X, y)
    assert model.score(X, y) == 200 / 210
    best = minimize(lambda w: 1e-4 * w[0] ** 2 / 2 + expit((1 - 2 * y) * (w[0] * x + w[1])).mean(), [5, 0])
    assert model.coef_[0, 0] == pytest.approx(best.x[0], rel=0.01)


def test_restarts_are_repeatable_and_never_lose():
    X, y, _ = problem(3)

    def value(restarts):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = fl.LogisticRegression(objective="accuracy", l2=1e-4, restarts=restarts, random_state=3).fit(X, y)
        return model.predict_proba(X)[np.arange(200), y].mean() - 1e-4 * (model.coef_**2).sum() / 2

    assert value(0) <= value(5) == value(5)


def test_a_problem_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("fastlearn._system._budget.memory_size", lambda: 1 << 28)
    with pytest.raises(fl.DataError, match="solver='adagrad'"):
        fl.LogisticRegression(solver="newton").fit(sparse.eye(3000, format="csr"), np.arange(3000) % 1000)
