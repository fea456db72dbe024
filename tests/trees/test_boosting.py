import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from fastlearn import DataError, GradientBoostingClassifier, ParameterError, ensemble

pytestmark = pytest.mark.kernels


def test_one_stump_takes_the_newton_step_from_the_prior():
    X, y = np.c_[[0, 0, 0, 0, 2, 2, 2, 2]], [0, 0, 0, 0, 0, 1, 1, 0]
    model = GradientBoostingClassifier(n_estimators=1, learning_rate=0.5, l2_regularization=2).fit(X, y)
    step = 0.5 * 1 / (4 * 0.25 * 0.75 + 2)  # at p = 1/4, each side's gradients sum to ±1
    assert model.decision_function([[0.9], [1.1]]) == pytest.approx(np.log(1 / 3) + np.array([-step, step]))


@pytest.mark.parametrize("shape", [{"max_leaf_nodes": 8}, {"max_leaf_nodes": 31, "max_depth": 3}])
def test_with_a_bin_for_each_value_the_model_is_scikit_learns(mixed, shape):
    X, y = mixed(rows=1000, classes=2)
    X, weights = np.round(2 * X), np.random.default_rng(0).uniform(0.5, 2, 1000)
    settings = {"min_samples_leaf": 10, "l2_regularization": 0.5, "learning_rate": 0.2, **shape}
    ours = GradientBoostingClassifier(n_estimators=15, **settings).fit(X, y, weights)
    peer = HistGradientBoostingClassifier(max_iter=15, **settings).fit(X, y, weights / weights.mean())
    assert np.allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-4)


def test_dense_and_sparse_features_are_split_alike(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 9)) * (random.random((1500, 9)) < np.linspace(0.2, 1, 9))
    y, weights, scores = X @ random.normal(size=9) > 0.3, random.integers(3, size=1500), []
    for one_in in (0, 2, 100):  # none, some and all are dense
        monkeypatch.setattr("fastlearn._trees._bins._DENSE", one_in)
        scores.append(GradientBoostingClassifier(n_estimators=5).fit(X, y, weights).decision_function(X))
    assert np.allclose(scores, scores[0])


def test_many_classes_and_coarse_bins_are_as_accurate_as_scikit_learn(mixed):
    X, y = mixed(rows=4000, classes=4)
    ours = GradientBoostingClassifier(n_estimators=40, max_bins=32).fit(X[:2000], y[:2000])
    peer = HistGradientBoostingClassifier(max_iter=40, max_bins=32).fit(X[:2000], y[:2000])
    assert ours.score(X[2000:], y[2000:]) > peer.score(X[2000:], y[2000:]) - 0.02
    nodes = ours._learner.trees.nodes
    assert 16 < np.unique(nodes.thresholds[nodes.features == 0]).size <= 34


@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_the_reported_training_loss_is_that_of_the_models_predictions(words, subsample):
    X, y, *_ = words
    model = GradientBoostingClassifier(n_estimators=10, subsample=subsample, random_state=0).fit(X, y)
    assert model.train_score_[-1] == pytest.approx(log_loss(y, model.predict_proba(X)))
    assert (np.diff(model.train_score_) < 0).all()


def test_a_seed_gives_the_same_model_on_any_number_of_threads(words):
    X, y, X_test, _ = words
    one, two, other = (
        GradientBoostingClassifier(n_estimators=5, subsample=0.5, n_jobs=n_jobs, random_state=seed)
        .fit(X, y)
        .predict_proba(X_test)
        for n_jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert np.array_equal(one, two)
    assert not np.allclose(one, other)


def test_early_stopping_ends_before_the_model_overfits():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5))
    y = X[:, 0] + 2 * random.normal(size=3000) > 0
    full, stopped = (
        GradientBoostingClassifier(n_estimators=200, n_iter_no_change=patience, random_state=0).fit(X[:1500], y[:1500])
        for patience in (None, 5)
    )
    assert stopped.n_estimators_ == stopped.train_score_.size < 50 < full.n_estimators_
    assert log_loss(y[1500:], stopped.predict_proba(X[1500:])) < log_loss(y[1500:], full.predict_proba(X[1500:])) - 0.05


def test_early_stopping_needs_rows_to_hold_out():
    with pytest.raises(DataError, match="validation_fraction"):
        GradientBoostingClassifier(n_iter_no_change=2).fit([[0], [1]], [0, 1])


def test_without_features_the_model_is_the_prior():
    model = GradientBoostingClassifier().fit(sparse.csr_matrix((4, 2)), ["a", "b", "c", "c"])
    assert np.allclose(model.predict_proba([[1, 1]]), [[0.25, 0.25, 0.5]])


@pytest.mark.parametrize("weight", [1e-300, 1, 1e300])
def test_extreme_steps_and_weights_give_finite_scores(mixed, weight):
    X, y = mixed()
    model = GradientBoostingClassifier(n_estimators=20, learning_rate=50, l2_regularization=0)
    assert np.isfinite(model.fit(X, y, weight * (y != 1)).decision_function(X)).all()


@pytest.mark.parametrize(
    "settings",
    [{"max_depth": 1}, {"max_depth": 3}, {"subsample": 0.3}, {"learning_rate": 1000, "max_depth": 1}],
    ids=str,
)
def test_large_steps_do_not_diverge(settings):
    X, y = load_digits(return_X_y=True)
    model = ensemble.GradientBoostingClassifier(**{"learning_rate": 1.0, **settings}, n_estimators=40, random_state=0)
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.87  # scikit-learn's, with stumps
    assert (np.diff(model.train_score_) <= 1e-12).all()
    assert model.train_score_[-1] == pytest.approx(log_loss(y[::2], model.predict_proba(X[::2])), abs=1e-6)


def test_a_hundred_skewed_classes_do_not_diverge():
    random, shares = np.random.default_rng(0), 1 / np.arange(1, 101)
    y = random.choice(100, 3000, p=shares / shares.sum())
    X = 1.5 * random.normal(size=(100, 10))[y] + random.normal(size=(3000, 10))
    model = ensemble.GradientBoostingClassifier(n_estimators=20).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.6
    assert (np.diff(model.train_score_) < 0).all()


def test_importances_point_at_the_telling_feature():
    X = np.random.default_rng(0).normal(size=(500, 6))
    importances = GradientBoostingClassifier(n_estimators=10).fit(X, X[:, 4] < -0.5).feature_importances_
    assert importances[4] > 0.95
    assert importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("setting", [{"learning_rate": 0}, {"subsample": 1.5}, {"max_leaf_nodes": 1}, {"max_bins": 1}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ParameterError, match=next(iter(setting))):
        GradientBoostingClassifier(**setting).fit([[0], [1]], [0, 1])
