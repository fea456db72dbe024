"""What a stream teaches does not depend on its batches, and a batch is learned whole or not at all."""

import io
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import normalize

import fastlearn as fl
from fastlearn._compile import Kernel
from fastlearn.errors import DataError, ParameterError

MODELS = [
    fl.LogisticRegression(),
    fl.LogisticRegression(solver="sgd"),
    fl.LogisticRegression(C=1.0, class_weight="balanced"),
    fl.LinearSVM(),
    fl.LinearSVM(l1=1e-5),
    fl.PegasosSVM(),
    fl.PegasosSVM(C=1.0, projection=True),
    fl.SGDClassifier(),
]


def stream(classes, rows=1500, width=400, spread=1):
    X = normalize(sparse.random(rows, width, 10 / width, "csr", random_state=np.random.default_rng(0)))
    y = (X @ np.random.default_rng(1).normal(size=(width, classes))).argmax(axis=1)
    return sparse.csr_matrix((X.data, X.indices * spread, X.indptr), (rows, width * spread)), y


def taught(model, X, y, cuts, weights=None):
    model = clone(model)
    for first, stop in itertools.pairwise([*cuts, len(y)]):
        model.partial_fit(X[first:stop], y[first:stop], sample_weight=None if weights is None else weights[first:stop])
    return model


def saved(model):
    model.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(("classes", "spread", "weighted"), [(2, 1, False), (5, 1, True), (3, 2500, False)])
def test_the_cuts_change_neither_weights_nor_probabilities(model, classes, spread, weighted):
    X, y = stream(classes, spread=spread)
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y)) if weighted else None
    whole = taught(model, X, y, [0], weights)
    for cuts in ([*range(40), 41, 700], range(0, len(y), 256)):
        cut = taught(model, X, y, cuts, weights)
        exact = not (weighted and getattr(model, "C", None)) and not getattr(model, "projection", False)
        assert_allclose(cut.predict_proba(X), whole.predict_proba(X), atol=1e-9 if exact else 0.02)
        assert_allclose(cut.decision_function(X), whole.decision_function(X), atol=1e-9 if exact else 0.2)


def test_nor_do_they_in_a_stream_so_long_that_its_steps_fall():
    X, y = stream(2, 130_000)
    whole, cut = (taught(fl.LogisticRegression(), X, y, range(0, len(y), size)) for size in (len(y), 777))
    assert_array_equal(cut.coef_, whole.coef_)


def test_one_pass_of_fit_in_order_is_the_same_stream():
    X, y = stream(4)
    fitted = fl.LogisticRegression(passes=1, shuffle=False).fit(X, y)
    streamed = fl.LogisticRegression().partial_fit(X[:9], y[:9], classes=range(4)).partial_fit(X[9:], y[9:])
    assert_array_equal(streamed.coef_, fitted.coef_)


def test_a_batch_that_is_sorted_by_label_is_learned_as_well_as_a_shuffled_one():
    X, y = stream(4, 6000)
    order = np.argsort(y[:4000])
    scores = [fl.LinearSVM().partial_fit(X[rows], y[rows]).score(X[4000:], y[4000:]) for rows in (order, slice(4000))]
    assert scores[0] > scores[1] - 0.02


@pytest.mark.parametrize("model", [fl.LogisticRegression(), fl.PegasosSVM(), fl.MultinomialNB()], ids=repr)
def test_a_failed_batch_changes_nothing(model):
    X, y = stream(3, spread=2500)
    model = taught(model, X[:20], y[:20] % 2, [0])
    before, broken = saved(model), X[20:].copy()
    broken.data[-1] = np.nan
    for batch in (
        (broken, y[20:]),
        (X[20:], y[21:]),
        (X[20:], y[20:].astype(str)),
        (X[20:], y[20:], None, -np.ones(len(y) - 20)),
    ):
        with pytest.raises(DataError):
            model.partial_fit(*batch)
        assert saved(model) == before


def test_nor_does_one_that_a_changed_setting_or_the_memory_rules_out(monkeypatch):
    X, y = stream(3, spread=2500)
    model = taught(fl.LinearSVM(), X[:20], y[:20] % 2, [0])
    before = saved(model)
    with pytest.raises(ParameterError, match="cannot change"):
        model.set_params(l2=1e-3).partial_fit(X, y)
    assert saved(model.set_params(l2=None)) == before

    def refuse(*_):
        raise DataError("too large")

    monkeypatch.setattr("fastlearn._linear.online._weights.require_memory", refuse)
    with pytest.raises(DataError, match="too large"):
        model.partial_fit(X, y)
    assert saved(model) == before


def test_kernels_that_trust_their_arguments_give_the_same_model_from_any_layout(monkeypatch):
    X, y = stream(3, 300)
    wanted = taught(fl.PegasosSVM(), X, y, range(0, 300, 7))
    monkeypatch.setattr(Kernel, "may_trust", True)
    for kernel in Kernel.all:
        monkeypatch.setattr(kernel, "__class__", Kernel)  # puts it back afterwards
    strided = sparse.csr_matrix(X)
    strided.data, strided.indices = X.data.repeat(2)[::2], X.indices.astype(np.int64).repeat(2)[::2]
    for layout in (X, strided, X.tocsc(), np.asfortranarray(X.toarray())):
        model = taught(fl.PegasosSVM(), layout, y.repeat(2)[::2], range(0, 300, 7), np.ones(600, np.float32)[::2])
        assert_array_equal(model.predict_proba(layout), wanted.predict_proba(X))


def test_info_shows_the_plan_and_the_file_keeps_it(topics, tsv, command, tmp_path):
    plan = fl.train(tsv(*topics(800)), output=tmp_path / "m.fl").info()["plan"]
    assert (plan["passes"], plan["validation"], plan["validation_rows"], plan["stream"]) == (38, "held out", 100, False)
    loaded = fl.load(tmp_path / "m.fl")
    assert loaded.info()["plan"] == plan and "passes=38" in command("info", tmp_path / "m.fl").stdout
    assert loaded.partial_fit(*topics(5)).info()["plan"]["stream"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model", [fl.LinearSVM(), fl.LinearSVM(batch_size=4), fl.SGDClassifier(random_state=0)], ids=repr
)
def test_centring_a_few_rows_at_a_time_changes_nothing(model, classes, monkeypatch):
    X = np.random.default_rng(0).normal([9, 0, -9, 0], size=(300, 4))
    y, found = (X - X.mean(axis=0))[:, :classes].argmax(axis=1), []
    for entries in (1 << 19, 50):
        monkeypatch.setattr("fastlearn._linear.online._scaling._MOST_CENTRED", entries)
        fitted = clone(model).fit(X, y).partial_fit(X, y)
        found.append((fitted.decision_function(X).tolist(), fitted.progressive_))
    assert found[0] == found[1] and fitted.score(X, y) > 0.9
