import pickle
import signal
import threading

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble as theirs
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier as TheirTree

import fastlearn as fl
from fastlearn._base import dump_estimator
from fastlearn._base._model_file import write_model_file
from fastlearn._data import Examples, MemoryDataset, check_matrix
from fastlearn._learning import new_learner


def counts(classes=3, rows=600):
    """Noisy word counts, with named classes."""
    random = np.random.default_rng(0)
    y = random.integers(0, classes, rows)
    return random.poisson(random.lognormal(-1, 0.5, (classes, 30))[y]).astype(np.float32), np.array(list("abcd"))[y]


def widened(X):
    X = sparse.csr_matrix(X)
    return sparse.csr_matrix((X.data, X.indices * 100_000, X.indptr), shape=(X.shape[0], 1 << 22))


MEMBERS = {
    "nb": lambda: fl.MultinomialNB(),
    "gaussian": lambda: fl.GaussianNB(),
    "svm": lambda: fl.LinearSVM(),
    "logistic": lambda: fl.LogisticRegression(),
    "forest": lambda: fl.RandomForestClassifier(10, max_depth=4),
    "boost": lambda: fl.GradientBoostingClassifier(n_estimators=5, max_depth=3),
    "nested": lambda: fl.BaggingClassifier(fl.MultinomialNB(), 2),
}
ENSEMBLES = {
    "bagging": lambda member, **more: fl.BaggingClassifier(member, 4, random_state=0, **more),
    "adaboost": lambda member: fl.AdaBoostClassifier(member, n_estimators=4, random_state=0),
    "stacking": lambda member, **more: fl.StackingClassifier(
        [("given", member), ("tree", fl.DecisionTreeClassifier())], cv=3, random_state=0, **more
    ),
}


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_any_learner_is_a_member_and_the_ensemble_is_saved_whole(ensemble, member, tmp_path):
    X, y = counts()
    X, template = widened(X), MEMBERS[member]()
    model = ENSEMBLES[ensemble](template).fit(X[:400], y[:400])
    assert not template.__sklearn_is_fitted__()
    assert model.score(X[400:], y[400:]) > clone(template).fit(X[:400], y[:400]).score(X[400:], y[400:]) - 0.12
    model.save(tmp_path / "model.fl")
    for again in (
        fl.load(tmp_path / "model.fl"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(X[:400], y[:400]),
    ):
        assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
        assert np.array_equal(again.estimators_[0].predict_proba(X), model.estimators_[0].predict_proba(X))


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("ensemble", ["bagging", "stacking"])
def test_a_class_of_one_row_may_be_missing_from_a_sample(ensemble, member):
    X, y = counts(2, rows=100)
    y[0] = "c"
    probabilities = ENSEMBLES[ensemble](MEMBERS[member]()).fit(X, y).predict_proba(X)
    assert probabilities.shape == (100, 3)
    assert np.allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("ensemble", ["bagging", "stacking"])
def test_a_seed_gives_the_same_ensemble_on_any_number_of_threads(ensemble):
    X, y = counts()
    one, two = (ENSEMBLES[ensemble](MEMBERS["forest"](), n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_a_member_from_another_library_is_refused_by_name(ensemble):
    with pytest.raises(fl.ParameterError, match="sklearn's DecisionTreeClassifier"):
        ENSEMBLES[ensemble](TheirTree()).fit(*counts())


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_negative_values_are_refused_if_a_member_needs_counts(ensemble):
    X, y = counts()
    with pytest.raises(fl.DataError, match="Negative values"):
        ENSEMBLES[ensemble](fl.MultinomialNB()).fit(-X, y)


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_a_saved_member_of_another_shape_is_refused(ensemble, tmp_path):
    X, y = counts()
    content = dump_estimator(ENSEMBLES[ensemble](fl.MultinomialNB()).fit(X, y))
    content["state"]["members"][0] = dump_estimator(fl.MultinomialNB().fit(X[:, :5], y))
    write_model_file(tmp_path / "model.fl", content)
    with pytest.raises(fl.ModelFileError, match="the ensemble's classes and features"):
        fl.load(tmp_path / "model.fl")


def test_ctrl_c_stops_members_on_other_threads():
    X, y = counts()
    data = MemoryDataset(Examples.of(check_matrix(X), np.unique(y, return_inverse=True)[1]), 3)
    data.listener = lambda _: signal.raise_signal(signal.SIGINT)
    threads = threading.active_count()
    model = fl.BaggingClassifier(fl.GradientBoostingClassifier(n_estimators=10**6), n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        new_learner(model).train(data, np.arange(3))
    assert threading.active_count() == threads


def test_bagging_averages_its_members_which_take_the_users_own_matrix():
    X, y = counts()
    model = fl.BaggingClassifier(random_state=0).fit(widened(X), y)
    each = [member.predict_proba(widened(X)) for member in model.estimators_]
    assert np.allclose(model.predict_proba(widened(X)), np.mean(each, axis=0))


def test_bagged_trees_beat_one_tree_and_their_out_of_bag_score_tells_by_how_much():
    X, y = counts(rows=3000)
    model = fl.BaggingClassifier(n_estimators=40, oob_score=True, random_state=0).fit(X[:1500], y[:1500])
    accuracy = model.score(X[1500:], y[1500:])
    assert accuracy > fl.DecisionTreeClassifier().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) + 0.05
    assert model.oob_score_ == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize(("max_samples", "bootstrap", "draws"), [(None, True, 600), (0.5, False, 300), (70, True, 70)])
def test_bagging_draws_as_many_rows_as_asked(max_samples, bootstrap, draws):
    model = fl.BaggingClassifier(fl.MultinomialNB(), max_samples=max_samples, bootstrap=bootstrap).fit(*counts())
    assert {member.class_count_.sum() for member in model.estimators_} == {draws}


@pytest.mark.parametrize("classes", [2, 4])
def test_adaboost_is_scikit_learns(classes):
    X, y = counts(classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, peer = (
        kind(n_estimators=20, learning_rate=0.7).fit(X, y, weights)
        for kind in (fl.AdaBoostClassifier, theirs.AdaBoostClassifier)
    )
    assert np.allclose(ours.estimator_weights_, peer.estimator_weights_)
    assert np.allclose(ours.estimator_errors_, peer.estimator_errors_)
    assert np.allclose(ours.decision_function(X), peer.decision_function(X))
    assert np.allclose(ours.predict_proba(X), peer.predict_proba(X))
    assert np.allclose(ours.feature_importances_, peer.feature_importances_)


def test_adaboost_gives_its_members_weights_that_sum_to_one():
    X, y = counts(2)
    ours = fl.AdaBoostClassifier(fl.MultinomialNB(alpha=0.01), n_estimators=8).fit(X, y)
    peer = theirs.AdaBoostClassifier(MultinomialNB(alpha=0.01), n_estimators=8).fit(X, y)
    assert np.allclose(ours.predict_proba(X), peer.predict_proba(X))
    assert np.allclose(ours.estimators_[0].feature_log_prob_, peer.estimators_[0].feature_log_prob_)


def test_adaboost_stops_at_a_perfect_member_and_refuses_a_useless_one():
    assert len(fl.AdaBoostClassifier().fit([[0], [1]], [0, 1]).estimators_) == 1
    with pytest.raises(fl.DataError, match="no better than chance"):
        fl.AdaBoostClassifier().fit([[1], [1]], [0, 1])


@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "predict"])
def test_stacking_is_not_fooled_by_a_member_that_memorises_its_rows(method):
    X, y = counts(2, rows=2000)
    members = [("tree", fl.DecisionTreeClassifier()), ("nb", fl.MultinomialNB())]
    model = fl.StackingClassifier(members, stack_method=method, random_state=0).fit(X[:1000], y[:1000])
    tree, nb = model.named_estimators_["tree"], model.named_estimators_["nb"]
    assert tree.score(X[:1000], y[:1000]) == 1
    assert model.score(X[1000:], y[1000:]) > nb.score(X[1000:], y[1000:]) - 0.02 > tree.score(X[1000:], y[1000:])


def test_stacking_combines_members_that_each_see_part_of_the_truth():
    X = np.random.default_rng(0).normal(size=(3000, 12))
    y = X[:, :10].sum(axis=1) + 8 * (np.abs(X[:, 10]) > 0.7) > 4
    members = [("linear", fl.LogisticRegression()), ("tree", fl.DecisionTreeClassifier(max_depth=2))]
    model = fl.StackingClassifier(members, random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > max(m.score(X[2000:], y[2000:]) for m in model.estimators_) + 0.03


def test_the_default_stack_is_bayes_an_svm_and_a_forest():
    model = fl.StackingClassifier().fit(*counts())
    assert list(map(type, model.estimators_)) == [fl.MultinomialNB, fl.LinearSVM, fl.RandomForestClassifier]


def test_a_stacks_members_are_reached_by_name():
    model = fl.StackingClassifier([("a", fl.MultinomialNB()), ("b", fl.LinearSVM())])
    model.set_params(a__alpha=0.25, b=fl.DecisionTreeClassifier(), b__max_depth=2, cv=3)
    params = clone(model).get_params()
    assert (params["a__alpha"], params["b__max_depth"], params["cv"]) == (0.25, 2, 3)


@pytest.mark.parametrize("names", [[], ["a", "a"], ["cv"], ["a__b"]])
def test_a_stacks_members_need_usable_names(names):
    with pytest.raises(fl.ParameterError, match="name"):
        fl.StackingClassifier([(name, fl.MultinomialNB()) for name in names]).fit(*counts())


@pytest.mark.parametrize("form", ["number", "splitter", "list"])
def test_with_the_same_cv_the_stack_is_scikit_learns(form):
    X, y = counts()
    cv = {"number": 7, "splitter": StratifiedKFold(4), "list": list(StratifiedKFold(4).split(X, y))}[form]
    ours = fl.StackingClassifier(
        [("nb", fl.MultinomialNB(alpha=1))], fl.LogisticRegression(solver="newton", C=1), cv=cv
    )
    peer = theirs.StackingClassifier([("nb", MultinomialNB())], LogisticRegression(tol=1e-8), cv=cv)
    assert np.allclose(ours.fit(X, y).predict_proba(X), peer.fit(X.astype(float), y).predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("cv", [1, "five", [], [([0, 1], [600])], [([0, 1], [1, 2])], [([0.5], [1])], [(0, 1, 2)]])
def test_folds_that_are_wild_or_leak_are_refused(cv):
    with pytest.raises(fl.ParameterError, match="cv"):
        fl.StackingClassifier(cv=cv).fit(*counts())
