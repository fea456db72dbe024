"""The parts of scikit-learn's forests and boosting that programs rely on."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.datasets import make_classification

import fastlearn as fl


def problem(n_classes=2, **settings):
    return make_classification(300, 8, n_informative=5, n_classes=n_classes, random_state=0, **settings)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boostings_training_loss_is_on_their_scale(n_classes):
    ours, theirs = (
        module.GradientBoostingClassifier(n_estimators=5, random_state=0).fit(*problem(n_classes)).train_score_
        for module in (fl.ensemble, ensemble)
    )
    assert_allclose(ours, theirs, rtol=0.02)


@pytest.mark.parametrize("kind", [fl.GradientBoostingClassifier, fl.AdaBoostClassifier])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_stage_is_the_model_of_that_many_rounds(kind, n_classes):
    X, y = problem(n_classes)
    *shorter, model = (kind(n_estimators=rounds, random_state=0).fit(X, y) for rounds in (1, 2, 3))
    for name, inputs in (("predict", [X]), ("predict_proba", [X]), ("decision_function", [X]), ("score", [X, y])):
        wanted = [getattr(each, name)(*inputs) for each in (*shorter, model)]
        assert_allclose(list(getattr(model, f"staged_{name}")(*inputs)), wanted, atol=1e-12)


def test_boosting_draws_max_features_afresh_at_each_node():
    X, y = problem()
    X[:, 0] += 10 * y  # the best split whenever it is a candidate
    model = fl.GradientBoostingClassifier(n_estimators=400, max_depth=1, learning_rate=1e-6, max_features=2)
    roots = model.set_params(random_state=0).fit(X, y)._learner.trees.nodes.features[::3]
    assert (roots == 0).mean() == pytest.approx(2 / 8, abs=0.06)
    deep = model.set_params(n_estimators=1, max_depth=5, max_features=1).fit(*problem())._learner.trees.nodes.features
    assert len(set(deep[deep >= 0])) > 3


def test_max_features_gives_the_same_model_on_any_number_of_threads():
    X, y = problem(3)
    one, two = (fl.GradientBoostingClassifier(n_estimators=5, max_features=2, n_jobs=n, random_state=0) for n in (1, 2))
    assert_array_equal(one.fit(X, y).decision_function(X), two.fit(X, y).decision_function(X))


def test_without_max_leaf_nodes_only_the_depth_limits_a_tree():
    X, y = problem(flip_y=1)
    settings = {"n_estimators": 1, "min_samples_leaf": 1, "l2_regularization": 0, "max_leaf_nodes": None}
    deep, shallow = (
        fl.GradientBoostingClassifier(**settings, max_depth=d).fit(X, y)._learner.trees.nodes for d in (None, 2)
    )
    assert (deep.features < 0).sum() > 31
    assert (shallow.features < 0).sum() == 4


def test_balanced_subsample_gives_the_classes_equal_weight_in_each_tree():
    X, y = problem(3, weights=[0.7, 0.2, 0.1])
    stumps = fl.RandomForestClassifier(5, min_samples_split=1000, class_weight="balanced_subsample").fit(X, y)
    assert_allclose([tree.predict_proba(X[:1]) for tree in stumps.estimators_], 1 / 3)
    whole = {"n_estimators": 3, "bootstrap": False, "max_depth": 3, "min_impurity_decrease": 0.02, "random_state": 0}
    one, same = (
        fl.RandomForestClassifier(**whole, class_weight=w).fit(X, y) for w in ("balanced", "balanced_subsample")
    )
    assert_allclose(one.predict_proba(X), same.predict_proba(X))
