"""A class from one of scikit-learn's import paths stays that class, and offers what its original offers."""

import pickle
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import ensemble, linear_model, naive_bayes
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_iris

import fastlearn as fl

METHODS = ("decision_function", "predict_proba", "predict_joint_log_proba", "partial_fit")
#: Each makes one classifier from a function that finds a class of either library.
CALLS = {
    **{
        path: lambda find, path=path: find(path)()
        for path in (
            *(f"naive_bayes.{kind}NB" for kind in ("Multinomial", "Complement", "Bernoulli", "Gaussian")),
            *(f"ensemble.{kind}Classifier" for kind in ("RandomForest", "GradientBoosting", "AdaBoost", "Bagging")),
            "linear_model.LogisticRegression",
            "linear_model.SGDClassifier",
            "svm.LinearSVC",
            "tree.DecisionTreeClassifier",
        )
    },
    "log loss": lambda find: find("linear_model.SGDClassifier")("log_loss"),
    "bagged margins": lambda find: find("ensemble.BaggingClassifier")(find("svm.LinearSVC")()),
    **{
        f"stacked under {final}": lambda find, final=final: find("ensemble.StackingClassifier")(
            [("linear", find("linear_model.LogisticRegression")())], find(final)()
        )
        for final in ("svm.LinearSVC", "naive_bayes.GaussianNB", "ensemble.GradientBoostingClassifier")
    },
}


def finder(library):
    def find(path):
        module, name = path.split(".")
        return getattr(import_module(f"{library}.{module}"), name)

    return find


def kinds(model):
    members = [*getattr(model, "estimators_", ()), getattr(model, "final_estimator", None)]
    return [type(model), *map(type, members)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("call", CALLS)
def test_it_has_the_methods_of_its_original(call):
    ours, theirs = (
        CALLS[call](finder(library)).fit(*load_iris(return_X_y=True)) for library in ("fastlearn", "sklearn")
    )
    assert [name for name in METHODS if hasattr(ours, name)] == [name for name in METHODS if hasattr(theirs, name)]


@pytest.mark.parametrize("call", CALLS)
def test_a_file_a_pickle_and_a_clone_are_of_the_same_class(call, tmp_path):
    X, y = load_iris(return_X_y=True)
    model = CALLS[call](finder("fastlearn")).fit(X, y)
    model.save(tmp_path / "m.fl")
    for copy in (fl.load(tmp_path / "m.fl"), pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        assert (kinds(copy), repr(copy)) == (kinds(model), repr(model))


@pytest.mark.parametrize("name", ["GaussianNB", "BernoulliNB"])
def test_calibrated_naive_bayes_answers_as_theirs_does(name):
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        CalibratedClassifierCV(getattr(module, name)()).fit(X[:1200], y[:1200]).predict(X[1200:])
        for module in (fl.naive_bayes, naive_bayes)
    )
    assert np.mean(ours == theirs) > 0.99


def test_a_bag_averages_its_members_margins():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        bags.BaggingClassifier(linear.LogisticRegression(tol=1e-8, max_iter=999), 2, bootstrap=False).fit(X, y)
        for bags, linear in ((fl.ensemble, fl.linear_model), (ensemble, linear_model))
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-2)


def test_comparing_leaves_the_columns_of_a_wide_matrix_as_they_were():
    y = np.arange(60) % 2
    X = sparse.csr_matrix((np.ones(60), 7 + 500_000 * y, np.arange(61)), (60, 1 << 20))
    models = {"svm": fl.LinearSVM().fit(X, y), "nb": fl.MultinomialNB().fit(X, y)}
    assert [scores["accuracy"] for scores in fl.compare(models, X, y).values()] == [1, 1]
    assert [(model.n_features_in_, model.score(X, y)) for model in models.values()] == [(1 << 20, 1)] * 2


def test_bare_classifiers_are_compared_and_left_as_they_were():
    X, y = load_iris(return_X_y=True)
    X = np.c_[np.zeros(len(y)), X]
    models = {"nb": fl.GaussianNB().fit(X, y), "svc": fl.LinearSVC().fit(X, y), "model": fl.Model().fit(X, y)}
    scores = fl.compare(models, X, y)
    assert [scores[name]["accuracy"] for name in models] == pytest.approx([m.score(X, y) for m in models.values()])
    assert models["model"].evaluate(X, y, against=models["nb"])["against"]["accuracy"] == scores["nb"]["accuracy"]
    for other, error in (
        (fl.GaussianNB().fit(X[:, :3], y), "expecting 3 features"),
        (fl.GaussianNB(), "not fitted"),
        (naive_bayes.GaussianNB().fit(X, y), "Only fastlearn's"),
    ):
        with pytest.raises(fl.FastlearnError, match=error):
            fl.compare({**models, "other": other}, X, y)
