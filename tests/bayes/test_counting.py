"""What follows from learning by counts: streams, merges, samples, linear equivalents, small files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

import fastlearn as fl
from fastlearn._base import clone

pytestmark = pytest.mark.kernels

MODELS = [
    fl.MultinomialNB(alpha="auto"),
    fl.MultinomialNB(class_weight="balanced"),
    fl.ComplementNB(alpha="auto"),
    fl.BernoulliNB(alpha="auto"),
    fl.GaussianNB(),
    fl.GaussianNB(variance="shared", prior_rows=3, class_weight="balanced"),
    fl.TreeAugmentedNB(),
    fl.TreeAugmentedNB(tree_features=[1, 8, 30, 39], class_weight="balanced"),
]


def uneven_parts(X, y):
    """The rows in three parts: the first lacks a class and the last columns, and the second has one class."""
    X = X.tolil()
    groups = np.where((y == 0) & (np.arange(len(y)) % 2 == 0), 1, np.where(y == 2, np.arange(len(y)) % 2 * 2, 2))
    groups[(y == 1) & (np.arange(len(y)) < 150)] = 0
    X[groups == 0, 25:] = 0
    X = X.tocsr()
    return X, [(X[groups == g][:, : 40 if g else 25], y[groups == g]) for g in range(3)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_stream_and_a_merge_equal_one_fit(counts, model):
    X, y = counts()
    X, parts = uneven_parts(X, y)
    whole, streamed = clone(model).fit(X, y), clone(model)
    for part in parts:
        streamed.partial_fit(*part).predict(X)
    first, second, third = (clone(model).partial_fit(*part) for part in parts)
    for other in (streamed, first.merge(second.merge(third))):
        assert_allclose(other.predict_log_proba(X), whole.predict_log_proba(X), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    "model", [fl.MultinomialNB(), fl.BernoulliNB(), fl.GaussianNB(), fl.TreeAugmentedNB()], ids=repr
)
def test_class_weights_equal_sample_weights(counts, model):
    X, y = counts()
    by_class = clone(model).set_params(class_weight={0: 4, 2: 0.5}).fit(X, y)
    assert_allclose(by_class.predict_proba(X), model.fit(X, y, np.array([4, 1, 0.5])[y]).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_without_rows_is_never_predicted(counts, model):
    X, y = counts()
    model = clone(model).partial_fit(X, y, classes=[0, 1, 2, 7])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert isinstance(model, fl.ComplementNB) or not model.predict_proba(X)[:, 3].any()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_rows_with_no_features_give_the_class_shares(model):
    model = clone(model).set_params(class_weight=None).fit(csr_matrix((4, 100_000)), [0, 1, 1, 1])
    shares = [0.5, 0.5] if isinstance(model, fl.ComplementNB) else [0.25, 0.75]
    assert_allclose(model.predict_proba(csr_matrix(([1.0], ([0], [7])), (1, 100_000))), [shares])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [fl.MultinomialNB(), fl.BernoulliNB(), fl.GaussianNB(variance="shared")], ids=repr)
def test_to_logistic_gives_the_same_probabilities_and_trains_on(counts, model, n_classes):
    X, y = counts(n_classes)
    X = X.sign() if isinstance(model, fl.BernoulliNB) else X
    bayes = clone(model).fit(X, y)
    logistic = bayes.to_logistic()
    assert type(logistic) is fl.LogisticRegression
    assert_allclose(logistic.predict_proba(X), bayes.predict_proba(X), rtol=1e-11)
    before = bayes.predict_proba(X)
    assert logistic.partial_fit(X[:5], y[:5]).score(X, y) > bayes.score(X, y) - 0.1
    assert not np.array_equal(logistic.predict_proba(X), before)
    assert_array_equal(bayes.predict_proba(X), before)


def test_counts_above_different_thresholds_cannot_merge(counts):
    with pytest.raises(fl.ParameterError, match="binarize"):
        fl.BernoulliNB().fit(*counts()).merge(fl.BernoulliNB(binarize=1).fit(*counts()))


def test_a_gaussian_with_a_variance_for_each_class_has_no_logistic_twin(counts):
    with pytest.raises(fl.ParameterError, match="variance='shared'"):
        fl.GaussianNB().fit(*counts()).to_logistic()


@pytest.mark.parametrize("kind", [fl.MultinomialNB, fl.BernoulliNB, fl.ComplementNB])
def test_fitting_on_a_sample_recovers_the_probabilities(counts, kind):
    model = kind().fit(*counts())
    again = kind().fit(*model.sample(60_000, random_state=0))
    sign = -1 if kind is fl.ComplementNB else 1
    assert_allclose(
        np.exp(sign * again.feature_log_prob_), np.exp(sign * model.feature_log_prob_), rtol=0.05, atol=0.004
    )
    assert_allclose(again.class_log_prior_, model.class_log_prior_, atol=0.03)


def test_fitting_on_a_sample_recovers_the_means_and_variances(counts):
    model = fl.GaussianNB().fit(*counts())
    again = fl.GaussianNB().fit(*model.sample(30_000, random_state=0))
    assert (abs(again.theta_ - model.theta_) < 0.06 * np.sqrt(model.var_)).all()
    assert_allclose(again.var_, model.var_, rtol=0.08, atol=2 * model.epsilon_)


def test_a_sample_has_the_asked_length_the_original_columns_and_the_labels():
    X = csr_matrix(([2.0, 1.0], ([0, 1], [10, 900_000])), (2, 1 << 20))
    model = fl.MultinomialNB().fit(X, ["ham", "spam"])
    drawn, labels = model.sample(50, length=7, random_state=0)
    assert drawn.shape == (50, 1 << 20)
    assert (drawn.sum(axis=1) == 7).all()
    assert (set(drawn.indices), set(labels)) == ({10, 900_000}, {"ham", "spam"})
    assert (drawn != model.sample(50, length=7, random_state=0)[0]).nnz == 0


def test_a_file_is_about_as_large_as_its_non_zero_counts(tmp_path):
    X = csr_matrix((np.ones(20_000), (np.arange(20_000) % 200, np.arange(20_000))))
    model = fl.MultinomialNB().fit(X, np.arange(200))
    model.save(tmp_path / "m.fl")
    assert (tmp_path / "m.fl").stat().st_size < 8 * X.nnz
    assert_array_equal(fl.load(tmp_path / "m.fl").predict_proba(X), model.predict_proba(X))


def test_tables_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr("fastlearn._system._budget.memory_size", lambda: 1 << 30)
    X = csr_matrix((np.ones(60_000), (np.arange(60_000) % 5000, np.arange(60_000))))
    with pytest.raises(fl.DataError, match="60,000 features and 5,000 classes"):
        fl.ComplementNB().fit(X, np.arange(5000))
    with pytest.raises(fl.DataError, match="2,000,000,000 features"):
        fl.MultinomialNB(features="all").fit(csr_matrix(([1, 1], ([0, 1], [0, 9])), (2, 2 * 10**9)), [0, 1])


@pytest.mark.parametrize("kind", [fl.MultinomialNB, fl.ComplementNB])
def test_negative_counts_are_refused_with_their_place(kind):
    with pytest.raises(fl.DataError, match="row 1, column 0 is -2"):
        kind().fit([[1, 0], [-2, 1]], [0, 1])


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (fl.MultinomialNB(alpha=-1), "alpha"),
        (fl.MultinomialNB(alpha="best"), "alpha"),
        (fl.MultinomialNB(alpha="auto", beta=3), "beta"),
        (fl.MultinomialNB(class_prior=[0.5, 0.5]), "3 classes"),
        (fl.MultinomialNB(class_prior="even"), "class_prior"),
        (fl.BernoulliNB(alpha=2, beta=2), "beta"),
        (fl.BernoulliNB(binarize=-1), "binarize"),
        (fl.GaussianNB(priors=[0.5, 0.2, 0.2]), "sum of the priors"),
        (fl.GaussianNB(variance="full"), "variance"),
        (fl.TreeAugmentedNB(tree_features=[1, -2]), "tree_features"),
    ],
    ids=repr,
)
def test_bad_settings_are_refused_by_name(counts, model, named):
    with pytest.raises(fl.ParameterError, match=named):
        model.fit(*counts())


@pytest.mark.parametrize("kind", [fl.MultinomialNB, fl.BernoulliNB])
@pytest.mark.parametrize("row", [0, 41, 500, 999])
def test_a_repeat_or_a_zero_anywhere_in_a_csr_matrix_gives_the_dense_model(counts, kind, row):
    for repeat in (True, False):
        X, y = counts(n_rows=1000)
        last = X.indptr[row + 1] - 1
        X.indices[last], X.data[last] = (X.indices[X.indptr[row]], 2) if repeat else (X.indices[last], 0)
        sparse, dense = (kind(alpha="auto").fit(matrix, y) for matrix in (X, X.toarray()))
        assert_array_equal(sparse.predict_proba(X), dense.predict_proba(X))


@pytest.mark.parametrize("entry", [0, 511, 512, 5000, -1])
def test_a_fault_anywhere_in_a_csr_matrix_is_refused_and_leaves_the_model(counts, entry):
    model = fl.MultinomialNB().fit(*counts())
    before = model.feature_count_
    for array, value in [("indices", 40), ("indices", -1), ("data", np.nan), ("data", np.inf), ("data", -1)]:
        X, y = counts(n_rows=1000)
        getattr(X, array)[entry] = value
        with pytest.raises(fl.DataError):
            model.fit(X, y)
    assert_array_equal(model.feature_count_, before)
