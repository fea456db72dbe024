import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import tree as theirs

from fastlearn import DecisionTreeClassifier, NotFittedError, ParameterError, RandomForestClassifier, export_text


def impurity(y, weights, criterion):
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    return -(shares * np.log2(shares)).sum() if criterion == "entropy" else 1 - (shares**2).sum()


def gain(above, y, weights, criterion):
    after = sum(weights[side].sum() * impurity(y[side], weights[side], criterion) for side in (above, ~above))
    return impurity(y, weights, criterion) - after / weights.sum()


def best_gain(X, y, weights, criterion, min_leaf):
    """By trying every threshold of every column."""
    sides = (column > low for column in X.T for low, _ in pairwise(np.unique(column)))
    allowed = (above for above in sides if min_leaf <= above.sum() <= len(y) - min_leaf)
    return max((gain(above, y, weights, criterion) for above in allowed), default=None)


def nodes_with_rows(tree, X):
    """Each node, with the rows that reach it."""
    nodes, pending = tree._learner.trees.nodes, [(0, np.arange(len(X)))]
    while pending:
        node, rows = pending.pop()
        yield node, rows
        if nodes.features[node] >= 0:
            far = (X[rows, nodes.features[node]] > nodes.thresholds[node]) != (nodes.thresholds[node] < 0)
            pending += [(node + 1, rows[~far]), (node + nodes.jumps[node], rows[far])]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    ("classes", "min_leaf", "weighted"), [(2, 1, False), (2, 3, True), (4, 1, True), (3, 7, False)]
)
def test_every_split_is_as_good_as_a_brute_force_search_finds(mixed, criterion, classes, min_leaf, weighted):
    X, y = mixed(classes, classes=classes)
    weights = np.random.default_rng(1).lognormal(size=len(y)) if weighted else np.ones(len(y))
    tree = DecisionTreeClassifier(criterion=criterion, min_samples_leaf=min_leaf).fit(X, y, weights)
    nodes, leaves, shares = tree._learner.trees.nodes, tree.apply(X), tree.predict_proba(X)
    assert tree.get_n_leaves() > 10
    for node, rows in nodes_with_rows(tree, X):
        best = best_gain(X[rows], y[rows], weights[rows], criterion, min_leaf) if len(set(y[rows])) > 1 else None
        if nodes.features[node] < 0:
            assert best is None
            assert (leaves[rows] == node).all()
            assert np.allclose(shares[rows], np.bincount(y[rows], weights[rows], classes) / weights[rows].sum())
        else:
            above = X[rows, nodes.features[node]] > nodes.thresholds[node]
            assert gain(above, y[rows], weights[rows], criterion) == pytest.approx(best, abs=1e-9)
            assert nodes.gains[node] == pytest.approx(best * weights[rows].sum() / weights.sum(), abs=1e-7)


def test_splits_among_thousands_of_rows_are_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 4)).astype(np.float32)
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(size=9000) > 0
    settings = {"max_depth": 6, "min_samples_leaf": 20}
    weights = random.random(9000)
    ours = DecisionTreeClassifier(**settings).fit(X, y, weights)
    peer = theirs.DecisionTreeClassifier(**settings).fit(X, y, weights)
    assert np.allclose(ours.predict_proba(X), peer.predict_proba(X))
    assert np.allclose(ours.feature_importances_, peer.feature_importances_, atol=1e-6)
    assert (ours.get_depth(), ours.get_n_leaves()) == (peer.get_depth(), peer.get_n_leaves())


TEXTBOOK = np.array(list("aabcaabc"))  # class shares 1/2, 1/4, 1/4


def bits_gained(column):
    return DecisionTreeClassifier(criterion="entropy").fit(np.c_[column], TEXTBOOK)._learner.trees.nodes.gains.tolist()


def test_shares_of_a_half_and_two_quarters_hold_one_and_a_half_bits():
    assert sum(bits_gained([0, 0, 1, 2, 0, 0, 1, 2])) == pytest.approx(1.5)  # the leaves are pure


def test_a_split_that_keeps_the_shares_gains_nothing():
    assert bits_gained([0, 0, 0, 0, 1, 1, 1, 1]) == pytest.approx([0, 0, 0])


def test_a_split_into_halves_of_one_bit_each_gains_half_a_bit():
    column = [0, 0, 0, 1, 1, 1, 0, 1]  # aabb and aacc
    assert bits_gained(column) == pytest.approx([0.5, 0, 0])
    for least, leaves in ((0.5, 2), (0.501, 1)):
        tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=least).fit(np.c_[column], TEXTBOOK)
        assert tree.get_n_leaves() == leaves


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 2},
        {"min_samples_split": 80},
        {"min_samples_split": 0.3},
        {"min_samples_leaf": 0.1},
        {"min_weight_fraction_leaf": 0.08},
        {"min_impurity_decrease": 0.015},
        {"class_weight": "balanced", "max_depth": 2},
    ],
)
def test_limits_mean_what_they_do_in_scikit_learn(mixed, limit):
    X, y = mixed()
    weights = None if "class_weight" in limit else np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = DecisionTreeClassifier(**limit).fit(X, y, weights)
    assert np.allclose(
        ours.predict_proba(X), theirs.DecisionTreeClassifier(**limit).fit(X, y, weights).predict_proba(X)
    )


def test_a_split_of_no_gain_is_made_so_that_xor_is_learned():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


def test_whole_weights_equal_repeated_rows(mixed):
    X, y = mixed()
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = DecisionTreeClassifier(random_state=0).fit(X, y, counts)
    repeated = DecisionTreeClassifier(random_state=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.export_text(max_depth=None, show_weights=True) == repeated.export_text(
        max_depth=None, show_weights=True
    )


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**900])
def test_the_scale_of_the_weights_does_not_matter(mixed, scale):
    X, y = mixed()
    plain, scaled = (DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y, weight) for weight in (1, scale))
    assert np.array_equal(plain.predict_proba(X), scaled.predict_proba(X))


def test_light_rows_are_told_apart_once_the_heavy_ones_have_left():
    X, y = [[5], [9], [0], [1], [2]], [0, 1, 0, 1, 0]
    assert DecisionTreeClassifier().fit(X, y, [1e7, 1e7, 0.1, 0.2, 0.3]).predict(X).tolist() == y


def test_neighbouring_and_extreme_values_are_separated():
    tiny, huge = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
    values = np.float32([-huge, np.nextafter(-huge, 0), -1, -tiny, 0, tiny, 1, np.nextafter(np.float32(1), 2), huge])
    y = np.arange(values.size)
    assert np.array_equal(DecisionTreeClassifier().fit(np.c_[values], y).predict(np.c_[values]), y)


def test_rows_that_cannot_be_told_apart_get_the_majority_and_the_shares():
    tree = DecisionTreeClassifier().fit(sparse.csr_matrix((4, 3)), ["a", "b", "b", "b"])
    assert tree.predict([[1, 2, 3]]).tolist() == ["b"]
    assert tree.predict_proba([[0, 0, 0]]).tolist() == [[0.25, 0.75]]
    assert tree.export_text() == "|--- class: b\n"
    assert not tree.feature_importances_.any()


def test_a_tree_thousands_deep_is_grown_walked_drawn_and_pickled():
    X, y = sparse.identity(5000, format="csr"), np.arange(5000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 2500
    assert np.array_equal(tree.predict(X), y)
    assert tree.export_text(max_depth=None, spacing=1).count("\n") == 3 * 2500 + 1


@pytest.mark.parametrize("options", [{}, {"max_depth": 1}, {"show_weights": True, "decimals": 3, "spacing": 2}])
def test_the_text_is_scikit_learns(mixed, options):
    X, y = mixed()
    X, names = X[:, :2], {"feature_names": ["height", "width"], "class_names": ["a", "b", "c"]}
    ours, peer = (kind(max_depth=3).fit(X, y) for kind in (DecisionTreeClassifier, theirs.DecisionTreeClassifier))
    assert export_text(ours, **names, **options) == theirs.export_text(peer, **names, **options)


def test_the_text_names_a_frames_columns_and_spells_out_control_characters():
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"a\nb": [0, 1]}), ["\x1b[2J", "ok"])
    assert tree.export_text().splitlines()[:2] == [r"|--- a\nb <= 0.50", r"|   |--- class: \x1b[2J"]


def test_the_text_names_the_column_of_a_wide_matrix():
    X = sparse.csr_matrix(([1.0], [2_000_000_000], [0, 0, 1]), shape=(2, 2**31 - 1))
    assert "feature_2000000000 <= 0.50" in DecisionTreeClassifier().fit(X, [0, 1]).export_text()


def test_export_refuses_what_it_cannot_draw():
    with pytest.raises(ParameterError, match="feature_names must be a list of 2 names"):
        DecisionTreeClassifier().fit([[0, 1], [1, 0]], [0, 1]).export_text(feature_names=["one"])
    with pytest.raises(ParameterError, match="estimators_"):
        export_text(RandomForestClassifier())
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())


@pytest.mark.parametrize(
    "setting",
    [
        {"criterion": "mse"},
        {"max_depth": 0},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.5},
        {"max_features": "all"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ParameterError, match=next(iter(setting))):
        DecisionTreeClassifier(**setting).fit([[0], [1]], [0, 1])
