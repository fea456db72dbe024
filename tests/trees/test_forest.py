import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble as theirs

from fastlearn import DataError, ParameterError, RandomForestClassifier, ensemble
from fastlearn._trees import _grow_forest


def forest(trees=20, **settings):
    return RandomForestClassifier(trees, **{"random_state": 0, "n_jobs": 1, **settings})


def test_accuracy_on_word_counts_is_scikit_learns(words):
    X, y, X_test, y_test = words
    peer = theirs.RandomForestClassifier(100, random_state=0).fit(X, y).score(X_test, y_test)
    assert forest(100).fit(X, y).score(X_test, y_test) > peer - 0.02


def test_accuracy_on_a_table_is_scikit_learns(mixed):
    X, y = mixed(rows=3000)
    peer = theirs.RandomForestClassifier(50, random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert forest(50).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > peer - 0.02


@pytest.mark.parametrize("n_jobs", [2, -1, 1000])
def test_a_seed_gives_the_same_forest_on_any_number_of_threads(words, n_jobs):
    X, y, *_ = words
    one, many = forest(40).fit(X, y), forest(40, n_jobs=n_jobs).fit(X, y)
    assert all(map(np.array_equal, one._learner.trees.nodes, many._learner.trees.nodes))
    assert np.array_equal(one.predict_proba(X), many.predict_proba(X))


def test_another_seed_gives_another_forest(words):
    X, y, X_test, _ = words
    one, other = (forest(random_state=seed).fit(X, y).predict_proba(X_test) for seed in (0, 1))
    assert not np.allclose(one, other)


def test_the_forest_does_not_depend_on_how_many_trees_fit_in_the_buffer(words, monkeypatch):
    X, y, *_ = words
    roomy = forest().fit(X, y)
    monkeypatch.setattr(_grow_forest, "_SPARE_NODES", 0)
    assert all(map(np.array_equal, roomy._learner.trees.nodes, forest(n_jobs=2).fit(X, y)._learner.trees.nodes))


def test_without_bootstrap_every_tree_draws_candidates_until_its_leaves_are_pure(words):
    X, y, *_ = words
    assert (forest(5, bootstrap=False, max_features=1).fit(X, y).predict_proba(X)[np.arange(y.size), y] == 1).all()


@pytest.mark.parametrize(("max_features", "share"), [("sqrt", 1 / 4), (8, 1 / 2), (0.75, 3 / 4), (None, 1)])
def test_the_one_telling_feature_is_a_candidate_as_often_as_max_features_says(max_features, share):
    X = np.random.default_rng(0).normal(size=(60, 16))
    stumps = forest(1000, max_depth=1, max_features=max_features).fit(X, X[:, 5] > 0)
    assert stumps.feature_importances_[5] == pytest.approx(share, abs=0.05)


def test_every_column_of_a_wide_matrix_gets_its_turn():
    X = sparse.vstack([np.ones((1, 4099)), sparse.csr_matrix((1, 4099))])
    turns = forest(50_000, bootstrap=False).fit(X, [0, 1]).feature_importances_
    assert (turns > 0).all()


def test_soft_voting_averages_the_trees_and_hard_voting_counts_them(mixed):
    X, y = mixed()
    model = forest(max_depth=3).fit(X, y)
    trees = model.estimators_
    assert np.allclose(model.predict_proba(X), np.mean([tree.predict_proba(X) for tree in trees], axis=0))
    assert np.array_equal(model.apply(X), np.transpose([tree.apply(X) for tree in trees]))
    assert np.allclose(model.feature_importances_, np.mean([tree.feature_importances_ for tree in trees], axis=0))
    votes = np.mean([np.eye(3)[tree.predict(X)] for tree in trees], axis=0)
    assert np.allclose(model.set_params(voting="hard").predict_proba(X), votes)


@pytest.mark.parametrize(("max_samples", "left_out"), [(None, np.exp(-1)), (0.5, np.exp(-0.5)), (250, np.exp(-0.25))])
def test_a_bootstrap_sample_leaves_out_the_expected_share(words, max_samples, left_out):
    X, y, *_ = words
    model = forest(1, oob_score=True, max_samples=max_samples).fit(X, y)
    judged = ~np.isnan(model.oob_decision_function_[:, 0])
    assert judged.mean() == pytest.approx(left_out, abs=0.04)
    assert (model.predict(X)[~judged] == y[~judged]).all()
    assert model.oob_score_ == pytest.approx(model.score(X[judged], y[judged]))


def test_the_out_of_bag_score_estimates_held_out_accuracy(mixed):
    X, y = mixed(rows=4000)
    model = forest(100, oob_score=True).fit(X[:2000], y[:2000])
    assert model.oob_score_ == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.03)
    assert not hasattr(model.set_params(oob_score=False).fit(X[:99], y[:99]), "oob_score_")


def test_rows_of_no_weight_are_never_drawn(mixed):
    X, y = mixed()
    assert not forest().fit(X, y, y != 1).predict_proba(X)[:, 1].any()


def test_merged_forests_average_their_trees_across_classes_and_columns(words):
    X, y, X_test, _ = words
    wide = sparse.hstack([sparse.csr_matrix((1000, 100_000)), X], format="csr")
    X_test = sparse.hstack([X_test, sparse.csr_matrix((500, 96_000)), X_test], format="csr")
    names = np.array(["a", "b", "c"])[y]
    one, other = forest(10).fit(wide[y != 0], names[y != 0]), forest(30).fit(X[y != 2], names[y != 2])
    expected, others = np.zeros((500, 3)), other.predict_proba(X_test[:, :4000])
    expected[:, 1:] += one.predict_proba(X_test) / 4
    expected[:, :2] += others * 3 / 4
    assert np.allclose(one.merge(other).predict_proba(X_test), expected)
    assert (one.n_estimators, one.classes_.tolist()) == (40, ["a", "b", "c"])
    assert np.array_equal(other.predict_proba(X_test[:, :4000]), others)


def test_a_merge_that_is_refused_changes_nothing():
    model = forest().fit([[0], [1]], [0, 1])
    with pytest.raises(DataError, match="all strings or all numbers"):
        model.merge(forest().fit([[0], [1]], ["a", "b"]))
    with pytest.raises(ParameterError, match="cannot merge"):
        model.merge(model.estimators_[0])
    assert len(model.estimators_) == 20


def test_memory_follows_the_non_zeros_and_not_the_width(words):
    X, y, *_ = words
    wide = sparse.csr_matrix((X.data, X.indices * 500_000, X.indptr), shape=(1000, 2**31 - 1))
    narrow = forest().fit(X, y).predict_proba(X)
    tracemalloc.start()
    model = forest().fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert np.array_equal(model.predict_proba(wide), narrow)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"voting": "loud"},
        {"n_jobs": 0},
        {"max_samples": 3},
        {"oob_score": True, "bootstrap": False},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ParameterError, match=next(iter(setting)).replace("n_jobs", "threads")):
        RandomForestClassifier(**setting).fit([[0], [1]], [0, 1])


def test_rows_reach_the_same_leaves_among_dense_rows_and_among_sparse_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 30)) * (random.random((9000, 30)) < 0.7)
    forest = RandomForestClassifier(3, random_state=0, n_jobs=1).fit(X[:500], X[:500, :3].sum(axis=1) > 0)
    among_empty = np.vstack([X, np.zeros((30_000, 30))])
    np.testing.assert_array_equal(forest.apply(X), forest.apply(among_empty)[:9000])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "BaggingClassifier"])
def test_rows_are_drawn_in_proportion_to_their_weights(name):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2000, 4)), random.random(2000) < 0.5
    model = getattr(ensemble, name)(n_estimators=30, oob_score=True, random_state=0).fit(X, y, np.where(y, 1.0, 19.0))
    assert model.predict_proba(random.normal(size=(500, 4)))[:, 1].mean() < 0.15  # with equal chances it is a half
    assert np.nanmean(model.oob_decision_function_[y, 1]) < 0.15  # no row is judged by a member that drew it
