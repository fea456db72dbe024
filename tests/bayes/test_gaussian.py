import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from scipy.special import softmax
from scipy.stats import norm

import fastlearn as fl


def obvious_probabilities(model, X):
    densities = norm.logpdf(X[:, None], model.theta_, np.sqrt(model.var_))
    return softmax((densities - densities[:, :1]).sum(axis=2) + np.log(model.class_prior_), axis=1)


def test_variances_are_the_same_sparse_or_dense_in_one_batch_or_two(counts):
    X, y = counts()
    dense = X.toarray()
    expected = np.array([dense[y == label].var(axis=0) for label in range(3)]) + 1e-9 * dense.var(axis=0).max()
    for matrix in (X, dense):
        assert_allclose(fl.GaussianNB().fit(matrix, y).var_, expected, rtol=1e-12)
        in_two = fl.GaussianNB().partial_fit(matrix[:70], y[:70]).partial_fit(matrix[70:], y[70:])
        assert_allclose(in_two.var_, expected, rtol=1e-12)


def test_a_shared_variance_is_the_pooled_one(counts):
    X, y = counts()
    X = X.toarray()
    model = fl.GaussianNB(variance="shared").fit(X, y)
    assert_allclose(model.var_[1], ((X - model.theta_[y]) ** 2).mean(axis=0) + model.epsilon_)
    assert_allclose(model.predict_proba(X), obvious_probabilities(model, X), atol=1e-12)


def test_map_estimates_add_rows_like_the_whole_data():
    # Over all rows the mean is 5 and the variance 17; class 0 has two rows, with mean 1 and variance 1.
    model = fl.GaussianNB(prior_rows=2, var_smoothing=0).fit([[0], [2], [8], [10]], [0, 0, 1, 1])
    assert_allclose(model.theta_, [[3], [7]])
    assert_allclose(model.var_, np.full((2, 1), (2 * 1 + 2 * 17 + 4**2) / 4))


def test_large_means_and_constant_columns_cost_no_precision():
    generator = np.random.default_rng(0)
    y = np.arange(400) % 2
    noise = generator.normal(size=(400, 2)) + y[:, None]
    X = np.column_stack([noise[:, 0] + 1e6, noise[:, 1], np.full(400, 123456.7)]).astype(np.float32).astype(float)
    model = fl.GaussianNB().fit(X, y, generator.random(400))
    X[0, 0] = 0
    assert_allclose(model.var_[:, 2], model.epsilon_, rtol=1e-6)
    assert_allclose(model.predict_proba(X)[1:], obvious_probabilities(model, X)[1:], atol=1e-9)
    expected = norm.logpdf(X[0, :2], model.theta_[:, :2], np.sqrt(model.var_[:, :2])).sum(axis=1)
    assert_allclose(model.predict_joint_log_proba(X[:1])[0], expected + np.log(model.class_prior_), rtol=1e-12)


def test_a_matrix_too_large_to_be_dense_is_learned():
    rows = np.arange(100_000)
    X = csr_matrix((np.ones(100_000), (rows, rows % 1000 * 1000)), (100_000, 1_000_000))
    assert fl.GaussianNB().fit(X, rows % 2).score(X, rows % 2) == 1
