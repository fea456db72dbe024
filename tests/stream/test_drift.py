"""A stream follows a lasting change, and nothing else."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fastlearn as fl

MODELS = [
    fl.LinearSVM(),
    fl.LinearSVM(l2=1e-5),
    fl.LinearSVM(emphasis=0.3),
    fl.LogisticRegression(solver="sgd"),
    fl.PegasosSVM(),
    fl.NBSVM(),
    fl.MultinomialNB(follow_drift=True),
]


def swapped(y, first, stop=None, classes=2):
    """From row `first` on, the first few classes take each other's labels."""
    y = np.array(y)
    names, part = np.unique(y), y[first:stop]
    codes = names.searchsorted(part)
    part[:] = names[np.where(codes < classes, (codes + 1) % classes, codes)]
    return y


@pytest.mark.parametrize(("classes", "changed"), [(2, 2), (8, 3)])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_it_recovers_when_labels_change_places_and_says_so(model, classes, changed, matrix, stream, listen):
    X, y = matrix(7500, classes)
    model, y = clone(model).partial_fit(X[:5000], y[:5000]), swapped(y, 6000, classes=changed)
    with listen() as said:
        hits = stream(model, X[5000:], y[5000:], 125)
    assert hits[1750:].mean() > hits[:1000].mean() - 0.05
    assert 6000 <= model.drifts_[0] <= 6250 and f"Drift at about row {model.drifts_[0]:,}" in said.lines[0]


def test_a_false_alarm_does_not_delay_a_true_one(matrix, stream):
    X, y = matrix(7000)
    y = swapped(y ^ ((np.arange(7000) // 100 == 58) & (np.arange(7000) % 2 == 0)), 6000)
    model = fl.LinearSVM().partial_fit(X[:5800], y[:5800])
    assert stream(model, X[5800:], y[5800:], 50)[700:].mean() > 0.9 and 6000 <= model.drifts_[0] <= 6100


def test_sparse_weights_do_too(topics, stream, monkeypatch):
    monkeypatch.setattr("fastlearn._learning._plan.DENSE_BYTES", 0)
    texts, labels = topics(5500, tuple("abcdef"))
    texts, model = [f"{text} own{row}" for row, text in enumerate(texts)], fl.Model("svm", char_ngrams=0, bits=16)
    hits = stream(model, texts, swapped(labels, 4000, classes=3).tolist(), 125)
    assert model.info()["plan"]["lists"] and model.drifts_ and hits[4750:].mean() > hits[3000:4000].mean() - 0.05


def test_a_new_concept_is_learned_about_as_fast_as_by_a_new_model(matrix, stream):
    (X, y), (later, new) = matrix(20_000), matrix(3000, seed=1)
    model, later = fl.LinearSVM().partial_fit(X, y), later[:, ::-1]
    old, fresh = (stream(one, later, new, 100)[1000:].mean() for one in (model, fl.LinearSVM()))
    assert old > fresh - 0.02 and model.drifts_


def test_so_is_a_gradual_change(matrix, stream):
    X, y = matrix(26_000)
    y = np.where(np.random.default_rng(0).random(26_000) < (np.arange(26_000) - 20_000) / 4000, 1 - y, y)
    models = (fl.PegasosSVM(follow_drift=follows).partial_fit(X[:20_000], y[:20_000]) for follows in (True, False))
    following, steady = (stream(model, X[20_000:], y[20_000:], 100)[3000:].mean() for model in models)
    assert following > steady + 0.1


@pytest.mark.parametrize("trouble", ["none", "a burst", "noise", "runs"])
def test_nothing_else_changes_what_is_learned(trouble, matrix, stream):
    X, y = matrix(6000)
    if trouble == "runs":
        order = np.concatenate([first + np.argsort(y[first : first + 1500]) for first in range(0, 6000, 1500)])
        X, y = X[order], y[order]
    is_noise = (np.arange(6000) > 4000) & (np.random.default_rng(0).random(6000) < 0.3)
    y = {"a burst": swapped(y, 4000, 4300), "noise": y ^ is_noise}.get(trouble, y)
    following, steady = (fl.LinearSVM(follow_drift=follows, shuffle=False) for follows in (True, False))
    for model in (following, steady):
        stream(model.partial_fit(X[:2900], y[:2900]), X[2900:], y[2900:], predicts=False)
    assert_array_equal(following.coef_, steady.coef_)


def test_fit_never_follows_it_and_a_loaded_model_can_be_told_not_to(matrix, stream, reloaded):
    X, y = matrix(4000)
    y = swapped(y, 3000)
    following, steady = (fl.LinearSVM(follow_drift=f, shuffle=False, passes=1).fit(X, y) for f in (True, False))
    assert_array_equal(following.coef_, steady.coef_)
    model = reloaded(fl.Model("svm").partial_fit(X[:3000], y[:3000]))
    stream(told := reloaded(model).set_params(follow_drift=False), X[3000:], y[3000:])
    stream(model, X[3000:], y[3000:])
    assert model.drifts_ and not told.drifts_


@pytest.mark.parametrize("name", ["svm", "nb"])
def test_a_trial_outlasts_saving_new_classes_and_a_full_table(name, topics, stream, reloaded, monkeypatch):
    monkeypatch.setattr("fastlearn._system.Budget.most_features", lambda *_: 5000)
    texts, labels = topics(3000)
    texts, labels = [f"{text} own{row}" for row, text in enumerate(texts)], swapped(labels, 2000).tolist()
    labels[2250], straight = "other", fl.Model(name, char_ngrams=0, bits=16)
    stream(straight, texts[:2200], labels[:2200], 100, predicts=False)
    models = [straight, reloaded(straight), pickle.loads(pickle.dumps(straight))]
    for model in models:
        stream(model, texts[2200:], labels[2200:], 100, predicts=False)
        assert model.drifts_ == [2100] and model.progressive_ == straight.progressive_
        assert_array_equal(model.predict_proba(texts[:50]), straight.predict_proba(texts[:50]))


def test_what_a_model_remembers_of_its_stream_is_bounded(matrix, monkeypatch):
    monkeypatch.setattr("fastlearn._learning._drift._MOST_DRIFTS", 5)
    (X, y), model, sizes = matrix(1000), fl.LinearSVM(), []
    for turns in (20, 100):
        for turn in range(turns):
            model.partial_fit(X, y ^ (turn // 5 % 2))
        model.save(file := io.BytesIO())
        sizes.append(file.tell())
    assert len(model.drifts_) == 5 and sizes[1] < 1.02 * sizes[0]


def test_swapped_labels_and_a_burst_in_real_reviews(corpus, stream, reloaded):
    (texts, labels), model = corpus("zh_shopping", "train"), fl.Model("svm")
    stream(model, texts[:40_000], labels[:40_000], 4000, predicts=False)
    hits = stream(reloaded(model), texts[40_000:45_000], swapped(labels[40_000:45_000], 0).tolist())
    assert hits[500:1000].mean() > 0.8 and hits[2000:].mean() > 0.88
    stream(model, texts[40_000:48_000], labels[40_000:48_000], 4000, predicts=False)
    before = model.score(*corpus("zh_shopping", "test"))
    stream(model, texts[48_000:], swapped(labels[48_000:], 0, 300).tolist(), predicts=False)
    assert model.score(*corpus("zh_shopping", "test")) > before - 0.005 and not model.drifts_
