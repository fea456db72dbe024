import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import log_loss, mutual_info_score

import fastlearn as fl


def chained(n_rows, seed=0):
    """Six features, each of which copies the one before it four times in five."""
    generator = np.random.default_rng(seed)
    y = generator.integers(3, size=n_rows)
    X = generator.random((n_rows, 6)) < np.array([0.2, 0.5, 0.7])[y, None]
    for column in range(1, 6):
        X[:, column] = np.where(generator.random(n_rows) < 0.8, X[:, column - 1], X[:, column])
    return X.astype(int), y


def obvious_joint(model, X, y, new):
    """Laplace-smoothed probabilities of each feature given its parent, counted from the rows."""
    parents = {child: parent for parent, child in model.edges_}
    joint = np.log(np.bincount(y) / len(y)) + np.zeros((len(new), 1))
    for (i, row), label, j in itertools.product(enumerate(new), range(y.max() + 1), range(X.shape[1])):
        alike = (y == label) & (X[:, parents[j]] == row[parents[j]] if j in parents else True)
        joint[i, label] += np.log(((X[alike, j] == row[j]).sum() + 1) / (alike.sum() + 2))
    return joint


def test_scores_are_those_of_the_obvious_model_and_sum_to_one():
    X, y = chained(200)
    model, every_row = fl.TreeAugmentedNB(tree_features=4).fit(X, y), list(itertools.product((0, 1), repeat=6))
    assert len(model.edges_) == 3
    assert_allclose(model.predict_joint_log_proba(every_row), obvious_joint(model, X, y, every_row))
    assert np.exp(model.predict_joint_log_proba(every_row)).sum() == pytest.approx(1)


def test_the_tree_has_the_most_mutual_information_given_the_class(counts):
    X, y = counts(width=12)
    X = np.delete(X.toarray(), 5, axis=1) > 0
    gains = np.zeros((11, 11))
    for (a, b), label in itertools.product(itertools.combinations(range(11), 2), range(3)):
        gains[a, b] += (y == label).mean() * mutual_info_score(X[y == label, a], X[y == label, b])
    edges = np.sort(fl.TreeAugmentedNB().fit(X, y).edges_)
    assert gains[tuple(edges.T)].sum() == pytest.approx(-minimum_spanning_tree(-gains).sum())


def test_the_tree_spans_the_most_informative_features(counts):
    X, y = counts()
    information = [mutual_info_score(column > 0, y) for column in X.toarray().T]
    assert set(fl.TreeAugmentedNB(tree_features=7).fit(X, y).edges_.flat) == set(np.argsort(information)[-7:])


def test_a_feature_repeated_ten_times_counts_once(counts):
    X, y = counts(2, n_rows=6000, width=10)
    X = X.toarray()
    best = np.argmax([mutual_info_score(column > 0, y) for column in X.T])
    repeated = np.hstack([X, X[:, [best] * 10]])

    def loss(model, X):
        return log_loss(y[3000:], model.fit(X[:3000], y[:3000]).predict_proba(X[3000:]))

    assert loss(fl.TreeAugmentedNB(), repeated) < 0.5 * loss(fl.BernoulliNB(), repeated)
    assert loss(fl.TreeAugmentedNB(), repeated) == pytest.approx(loss(fl.BernoulliNB(), X), abs=0.01)


def test_without_a_tree_it_is_bernoulli_naive_bayes(counts):
    X, y = counts()
    plain = fl.TreeAugmentedNB(tree_features=0).fit(X, y)
    assert_allclose(plain.predict_proba(X), fl.BernoulliNB().fit(X, y).predict_proba(X))


def test_a_small_tree_has_exact_counts_after_a_stream_or_a_merge(counts):
    X, y = counts()
    X = X.sign().toarray()
    X[:150, 30:] = 0
    first, second = (X[:150], y[:150]), (X[150:], y[150:])
    streamed = fl.TreeAugmentedNB(tree_features=12).fit(*first).partial_fit(*second)
    merged = fl.TreeAugmentedNB(tree_features=12).fit(*first).merge(fl.TreeAugmentedNB(tree_features=12).fit(*second))
    for model in (streamed, merged):
        assert model.edges_.max() >= 30
        assert_allclose(model.predict_joint_log_proba(X[-20:]), obvious_joint(model, X, y, X[-20:]))


def test_fitting_on_a_sample_recovers_the_tree_and_its_probabilities():
    X, y = chained(2000)
    model = fl.TreeAugmentedNB().fit(X, y)
    again = fl.TreeAugmentedNB().fit(*model.sample(50_000, random_state=0))
    assert model.edges_.tolist() == again.edges_.tolist() == [[j, j + 1] for j in range(5)]
    assert_allclose(np.exp(again.predict_joint_log_proba(X)), np.exp(model.predict_joint_log_proba(X)), atol=0.005)
