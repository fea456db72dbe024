"""What each feature adds to one answer of a tree, a forest or a boosted model."""

import io

import numpy as np
import pytest

import fastlearn as fl


def shares_of(found):
    return {item["word"]: item["share"] for item in found["words"]}


def test_each_test_on_the_path_gets_its_change_to_the_class_share():
    X = [[0, 0]] * 4 + [[1, 0]] * 2 + [[1, 1]] * 2
    model = fl.Model("tree").fit(np.array([*X, [0, 1]] * 2), [*"aaaaabbb", "a"] * 2)
    found = model.explain(np.array([[1, 0]]))  # a has 6 of 9 rows, 1 of the 4 with feature 0, and 1 of the 2 without 1
    assert (found["label"], found["bias"]) == ("a", pytest.approx(6 / 9))
    assert shares_of(found) == pytest.approx({"feature 0": 1 / 4 - 6 / 9, "feature 1": 1 / 2 - 1 / 4})


def test_the_bias_of_boosting_is_the_mean_score_of_the_training_rows_also_once_saved():
    X = np.random.default_rng(0).normal(size=(300, 4))
    fl.Model("boost", n_estimators=10).fit(X, X[:, 0] + X[:, 1] > 1).save(file := io.BytesIO())
    model = fl.load(io.BytesIO(file.getvalue()))
    found, chances = model.explain(np.array([[3, 3, 0, 0]])), model.predict_proba(X)
    assert found["bias"] == pytest.approx(np.log(chances[:, 1] / chances[:, 0]).mean())


@pytest.mark.parametrize("learner", ["forest", "boost"])
def test_a_text_is_explained_by_its_own_words(topics, learner):
    model = fl.Model(learner, n_estimators=10, ngrams=1, bits=16).fit(*topics(300, ("ham", "spam", "eggs")))
    text = "spam1 spam2 spam3 spam4 ham1"
    found, chances = model.explain(text), model.predict_proba([text])[0]
    assert found["label"] == "spam" and set() < set(shares_of(found)) <= set(text.split())
    wanted = chances.max() if learner == "forest" else np.log(chances).max() - np.log(chances).mean()
    assert found["bias"] + sum(shares_of(found).values()) == pytest.approx(wanted)
