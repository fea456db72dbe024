"""Smoothing, given and learned, and calibration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse import csr_matrix, hstack

import fastlearn as fl
from fastlearn._bayes._leave_one_out import left_out_likelihoods
from fastlearn._bayes._smoothing import Mixture, Smoothing
from fastlearn._bayes._table import Table
from fastlearn._data import Examples, check_matrix


@pytest.mark.parametrize(("kind", "count", "total"), [(fl.MultinomialNB, [3, 1], 4), (fl.BernoulliNB, [2, 1], 2)])
def test_probabilities_are_count_plus_alpha_over_total_plus_beta(kind, count, total):
    model = kind(alpha=0.5, beta=7).fit([[1, 0], [2, 1], [0, 1]], [0, 0, 1])
    assert_allclose(np.exp(model.feature_log_prob_[0]), (np.array(count) + 0.5) / (total + 7))


@pytest.mark.parametrize("kind", [fl.MultinomialNB, fl.BernoulliNB, fl.ComplementNB])
def test_no_smoothing_still_gives_probabilities_for_an_impossible_row(kind):
    assert_allclose(kind(alpha=0).fit([[1, 0], [0, 1]], [0, 1]).predict_proba([[1, 1]]), [[0.5, 0.5]])


@pytest.mark.parametrize("kind", [fl.MultinomialNB, fl.BernoulliNB, fl.ComplementNB])
def test_empty_buckets_of_a_wide_matrix_change_nothing(counts, kind):
    X, y = counts()
    wide, seen = hstack([csr_matrix((300, 100_000)), X], format="csr"), X[:, X.getnnz(axis=0) > 0]
    assert_allclose(kind().fit(wide, y).predict_proba(wide), kind().fit(seen, y).predict_proba(seen), atol=1e-12)
    assert kind(features="all").fit(wide, y).beta_ == (2 if kind is fl.BernoulliNB else 100_040)


def test_learned_alpha_maximises_the_leave_one_out_likelihood(counts):
    X, y = counts()
    model = fl.MultinomialNB(alpha="auto").fit(X.sign(), y)
    n = model.feature_count_
    rest, totals = np.maximum(n - 1, 0), n.sum(axis=1, keepdims=True) - 1
    best = minimize_scalar(lambda a: -(n * np.log((rest + a) / (totals + 40 * a))).sum(), bounds=(0.01, 100))
    assert model.alpha_ == pytest.approx(best.x, rel=0.02)


def test_learned_alpha_and_beta_maximise_the_leave_one_out_likelihood(counts):
    model = fl.BernoulliNB(alpha="auto").fit(*counts())
    ones, rows = model.feature_count_, model.class_count_[:, None]

    def loss(logs):
        pairs = zip((ones, rows - ones), np.exp(logs), strict=True)
        return -sum((n * np.log((np.maximum(n - 1, 0) + a) / (rows - 1 + np.exp(logs).sum()))).sum() for n, a in pairs)

    alpha, rest = np.exp(minimize(loss, [0, 0]).x)
    assert (model.alpha_, model.beta_) == pytest.approx((alpha, alpha + rest), rel=0.03)


def test_learned_alpha_is_that_of_the_dirichlet_which_made_the_classes():
    generator = np.random.default_rng(0)
    y = np.arange(4000) % 10
    X = generator.multinomial(1, generator.dirichlet(np.full(500, 0.2), 10)[y])
    assert fl.MultinomialNB(alpha="auto").fit(X, y).alpha_ == pytest.approx(0.2, rel=0.15)


def test_learned_alpha_follows_the_scale_of_the_values(counts):
    X, y = counts()
    small, plain = (fl.MultinomialNB(alpha="auto").fit(X * scale, y).alpha_ for scale in (1 / 64, 1))
    assert small == pytest.approx(plain / 64)


def test_left_out_scores_equal_those_of_a_model_fitted_without_the_row(counts):
    X, y = counts(n_rows=30)
    weights, factors = np.linspace(0.5, 2, 30), np.array([2.0, 1.0, 0.5])
    settings = {"alpha": 0.3, "beta": 9.0, "features": "seen", "class_weight": dict(enumerate(factors))}
    model = fl.MultinomialNB(**settings).fit(X, y, weights)
    examples, learner = Examples.of(check_matrix(X), y, weights), model._learner
    scores = left_out_likelihoods(examples, learner.table, learner.lengths, learner.mixture(), learner.smoothing())
    for row in range(30):
        without = fl.MultinomialNB(**settings).fit(X, y, weights * (np.arange(30) != row))
        assert_allclose(scores[row], without.predict_joint_log_proba(X[row])[0] - without.class_log_prior_)


@pytest.fixture
def repeated(counts):
    """Each word counts five times, so the right factor is a fifth."""
    X, y = counts(n_rows=3000, width=20)
    return 5 * X, y


def test_calibration_undoes_repeated_evidence_however_the_rows_arrive(repeated):
    X, y = repeated
    order = np.argsort(y)
    streamed = fl.MultinomialNB(calibrate=True).partial_fit(X[:1], y[:1], classes=[0, 1, 2, 3])
    for first in range(1, 3000, 100):
        streamed.partial_fit(X[first : first + 100], y[first : first + 100])
    halves = [fl.MultinomialNB(calibrate=True).fit(X[start::2], y[start::2]) for start in (0, 1)]
    for model in (fl.MultinomialNB(calibrate=True).fit(X[order], y[order]), streamed, halves[0].merge(halves[1])):
        assert model.scale_ == pytest.approx(0.2, rel=0.15)


def test_a_calibrated_model_gives_an_empty_row_the_class_shares(repeated):
    model = fl.MultinomialNB(calibrate=True).fit(*repeated)
    assert_allclose(model.predict_proba(np.zeros((1, 20)))[0], np.bincount(repeated[1]) / 3000)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_gets_its_rate_as_its_mean_probability(seed):
    generator = np.random.default_rng(seed)
    y = generator.random(400_000) < 0.001
    words = np.where(y[:, None] & (generator.random((len(y), 4)) < 0.3), 50, 5000) * generator.random((len(y), 4))
    X = csr_matrix((np.full(words.size, 3.0), (np.arange(len(y)).repeat(4), words.astype(int).ravel())))
    model = fl.MultinomialNB(alpha="auto", calibrate=True, shrinkage=2).fit(X[:300_000], y[:300_000])
    assert 0.8 < model.predict_proba(X[300_000:])[:, 1].mean() / y[:300_000].mean() < 1.25


def test_copies_of_a_row_are_left_out_together(counts):
    X, y = counts(n_rows=200, width=2000)
    y, thrice = np.random.default_rng(0).permutation(y), np.arange(600) % 200
    assert fl.MultinomialNB(calibrate=True).fit(X[thrice], y[thrice]).scale_ < 0.02


def test_calibration_goes_on_from_a_file_bit_for_bit(repeated, tmp_path):
    X, y = repeated
    model = fl.MultinomialNB(alpha="auto", calibrate=True).partial_fit(X[:2000], y[:2000])
    model.save(tmp_path / "m.fl")
    first, second = (each.partial_fit(X[2000:2100], y[2000:2100]) for each in (model, fl.load(tmp_path / "m.fl")))
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_small_class_borrows_counts_and_is_scaled_to_the_largest():
    model = fl.MultinomialNB(alpha="auto", shrinkage=1).fit([[30, 10], [0, 4]], ["large", "small"])
    filled = 5 * (np.array([0, 4]) + 4 * np.array([30, 14]) / 44)
    wanted = (np.array([[30, 10], filled]) + model.alpha_) / (40 + model.beta_)
    assert_allclose(np.exp(model.feature_log_prob_), wanted)


def test_a_row_that_is_left_out_is_not_borrowed_either(counts):
    X, y = counts(n_rows=30)
    dense, own, borrowed = check_matrix(X).to_scipy().toarray(), np.array([1, 2, 3.0]), np.array([0, 0.5, 0.2])
    table = dense.T @ np.eye(3)[y]
    examples, mixture = Examples.of(check_matrix(X), y), Mixture(own, borrowed, np.zeros(3))
    scores = left_out_likelihoods(examples, Table(table, 40), table.sum(0), mixture, Smoothing(0.3, 9.0))
    for row in range(30):
        rest = table - np.outer(dense[row], np.eye(3)[y[row]])
        mixed = rest * own + rest.sum(axis=1, keepdims=True) * borrowed
        assert_allclose(scores[row], dense[row] * rest.any(axis=1) @ np.log((mixed + 0.3) / (mixed.sum(0) + 9)))
