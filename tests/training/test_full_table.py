"""A model whose table is full evicts its least useful features, and goes on learning."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlearn as fl
from data_gen import titles
from fastlearn._labels import as_inputs
from fastlearn._learning import _plan
from fastlearn._system import Budget
from fastlearn.errors import DataWarning

MOST = 1500
OLD, OLD_TEST = titles(1200, 12), titles(200, 12, seed=1)
NEW, NEW_TEST = titles(400, 8, prefix="new"), titles(200, 8, seed=1, prefix="new")


class Notes(fl.Monitor):
    def __init__(self):
        self.full = []

    def notify(self, line):
        self.full += [line] * ("table is full" in line)


@pytest.fixture(autouse=True)
def _small_table(monkeypatch):
    monkeypatch.setattr(Budget, "most_features", lambda *_: MOST)


@pytest.fixture(params=["svm", "pegasos", "nbsvm", "nb", "logistic lists", "nb lists"])
def full(request, monkeypatch):
    name, *lists = request.param.split()
    if lists:
        usual = _plan._storage
        monkeypatch.setattr(_plan, "_storage", lambda *arguments: usual(*arguments) | {"lists": True})
    model = fl.Model(name, char_ngrams=0, bits=18, passes=None if name == "nb" else 2).fit(*OLD)
    assert model.info()["features"] == MOST
    return model


def write(path, texts, labels):
    path.write_text("".join(f"{y}\t{x}\n" for x, y in zip(["text", *texts], ["label", *labels], strict=True)))
    return path


def test_an_update_learns_new_classes_and_keeps_the_old(full, tmp_path):
    with Notes() as notes:
        full.update(write(tmp_path / "new.tsv", *NEW), replay=write(tmp_path / "old.tsv", *OLD))
    assert len(notes.full) == 1 and full.info()["features"] == MOST
    assert full.score(*NEW_TEST) > 0.95 and full.score(*OLD_TEST) > 0.95


def test_a_stream_is_told_once_and_a_saved_model_goes_on_alike(full, tmp_path):
    with Notes() as notes:
        for first in range(0, 350, 50):
            full.partial_fit(*(part[first : first + 50] for part in NEW))
    assert len(notes.full) == 1 and full.info()["features"] <= MOST
    full.save(tmp_path / "model.fl")
    loaded = fl.load(tmp_path / "model.fl")
    for model in (full, loaded):
        model.partial_fit(*titles(200, 8, seed=2, prefix="new"))
    assert_allclose(loaded.predict_proba(NEW_TEST[0]), full.predict_proba(NEW_TEST[0]), atol=1e-5)
    assert full.score(*NEW_TEST) > 0.9


def test_the_features_that_stay_keep_their_weights(full):
    before, after, kept = full._state, copy.deepcopy(full._state), np.arange(1, MOST, 3)
    after.learner.evict(kept)
    after.features.keep(kept)
    assert_array_equal(after.features.ids, before.features.ids[kept])
    table = "feature_count_" if full.model == "nb" else "coef_"
    assert_array_equal(getattr(after.learner.estimator, table), getattr(before.learner.estimator, table)[:, kept])


def test_a_rare_word_that_decides_a_class_outlasts_commoner_noise():
    noise = [" ".join(f"n{(7 * row + k) % MOST}" for k in range(7)) for row in range(900)]
    model = fl.Model(ngrams=1, char_ngrams=0, bits=20)
    model.partial_fit(["zebra"] * 2 + noise[:100], ["rare"] * 2 + ["a", "b"] * 50)
    model.partial_fit(noise, ["a", "b"] * 450)
    zebra = model._state.features.extract(as_inputs(["zebra"])).columns[0]
    model.partial_fit(*NEW)
    assert zebra in model._state.features.ids and model.score(*NEW_TEST) > 0.9


def test_a_model_with_a_slot_for_every_bucket_can_shrink():
    model = fl.Model("pegasos", char_ngrams=0, bits=12).partial_fit(["a", "b"], ["c0", "c1"])
    model._state.features._vocabulary._take_all(model._state.features.frequencies.table)
    model._state.learner.columns.widen(1 << 12)
    model._state.learner.grow(np.arange(2))
    assert model.partial_fit(*NEW).info()["features"] <= MOST and model.score(*NEW_TEST) > 0.8


def test_a_learner_that_cannot_evict_warns():
    model = fl.Model(fl.BernoulliNB(), char_ngrams=0).fit(*OLD)
    with pytest.warns(DataWarning, match=r"table is full, so [\d,]+ features are not learned"):
        model.partial_fit(*NEW)
