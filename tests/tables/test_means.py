"""A mean of several models of one table is a model like any other."""

import pickle
import runpy

import numpy as np
import pytest
from scipy.special import expit

import fastlearn as fl
from fastlearn._inference import mean_of
from fastlearn.errors import ParameterError

RARE = "zanzibar"
RECIPES = {"svm": {"pairs": True}, "boost": {"n_estimators": 40, "learning_rate": 0.2}, "forest": {"n_estimators": 40}}


def mean(models):
    return fl.Model("svm")._become(mean_of([model._state for model in models]))


@pytest.fixture(scope="module")
def members(orders, train):
    frame = orders(600)
    frame.loc[:1, ["note", "Department"]] = RARE
    return [train(frame, model=name, char_ngrams=0, **settings) for name, settings in RECIPES.items()]


def test_a_mean_gives_the_mean_of_the_probabilities_however_it_is_stored(members, orders, tmp_path):
    model, test = mean(members), orders(100, seed=1)
    wanted = np.mean([member.predict_proba(test) for member in members], axis=0)
    model._state.learner.plan = members[1]._state.learner.plan
    model.save(tmp_path / "mean.fl")
    model.compact(output=tmp_path / "small.fl")
    for twin in (
        model,
        fl.load(tmp_path / "mean.fl"),
        fl.load(tmp_path / "small.fl"),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_allclose(twin.predict_proba(test), wanted, atol=1e-12)
        assert twin.info()["plan"] == members[1].info()["plan"]
        assert twin.explain() == model.explain()
    assert model.evaluate(test, report=tmp_path / "report.html")["accuracy"] > 0.7
    with pytest.raises(ParameterError, match="again on all the data"):
        model.update(test)


def test_a_mean_names_what_matters_once_and_keeps_no_rows(members):
    model = mean(members)
    found = model.explain(top=1000)
    words = [item["word"] for item in found["importances"]]
    assert len(set(words)) == len(words)
    assert {"Age", "note: lovely", "Department = Dresses"} <= set(words)
    assert "Age" in [item["column"] for item in found["columns"][:3]]
    assert RARE.encode() not in pickle.dumps(model)


def test_an_exported_mean_gives_its_probabilities(members, orders, tmp_path):
    model, test = mean(members), orders(100, seed=1)
    model.export(tmp_path / "exported.py")
    found = runpy.run_path(tmp_path / "exported.py")["predict_proba"](iter(test.to_dict("records")))
    np.testing.assert_allclose(found, model.predict_proba(test), atol=1e-6)


@pytest.mark.parametrize("chosen", [[1], [2], [0, 1, 2]])
def test_a_row_is_explained_by_column_and_by_word(members, orders, chosen):
    model, row = mean([members[k] for k in chosen]), orders(1, seed=3).to_dict("records")[0]
    row |= {"note": "a lovely thing", "Age": 40, "Department": "Dresses"}
    found = model.explain(row)
    shares, total = {item["word"]: item["share"] for item in found["words"]}, found["score"]
    assert sum(shares.values()) + found["bias"] == pytest.approx(total)
    assert found["probability"] == pytest.approx(total if found["score_meaning"] == "probability" else expit(total))
    assert {name.partition(" ")[0].rstrip(":") for name in shares} <= set(row)
    for part in ("Age", "Department = Dresses", "lovely"):  # each speaks for "yes"
        assert (sum(share for name, share in shares.items() if part in name) > 0) == (found["label"] == "yes")


def test_models_of_a_matrix_have_a_mean_too():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 5)) * (random.random((300, 5)) < 0.7)
    models = [fl.Model(name).fit(X, X[:, :3].argmax(axis=1)) for name in ("svm", "tree", "boost")]
    np.testing.assert_allclose(mean(models).predict_proba(X), np.mean([m.predict_proba(X) for m in models], axis=0))
    found = mean(models).explain(X[:1])
    assert found["bias"] + sum(item["share"] for item in found["words"]) == pytest.approx(found["probability"])
    assert {item["word"] for item in mean(models).explain(top=3)["importances"]} == {f"feature {j}" for j in range(3)}
