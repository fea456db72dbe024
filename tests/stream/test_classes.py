"""Renaming and dropping classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastlearn as fl

ESTIMATORS = [
    *(kind() for kind in (fl.LinearSVM, fl.LogisticRegression, fl.PegasosSVM, fl.NBSVM, fl.GaussianNB)),
    *(kind() for kind in (fl.BernoulliNB, fl.ComplementNB, fl.TreeAugmentedNB)),
    fl.LinearSVM(l1=1e-5, class_weight={"a": 2.0}),
    fl.LogisticRegression(solver="newton"),
    fl.MultinomialNB(alpha="auto", calibrate=True),
]


def named(matrix, classes, seed=0):
    X, y = matrix(400, classes, seed, width=40)
    return X, np.array(list("abcd"))[y]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_a_renamed_class_keeps_its_probabilities_and_goes_on_learning(model, classes, matrix, reloaded):
    (X, y), (more, later) = named(matrix, classes), named(matrix, classes, 1)
    model = clone(model).fit(X, y)
    renamed = reloaded(reloaded(model).rename_classes({"a": "zebra"}))
    assert renamed.classes_.tolist() == [*"bcd"[: classes - 1], "zebra"]
    assert_allclose(np.roll(renamed.predict_proba(X), 1, axis=1), model.predict_proba(X), atol=1e-4)
    if getattr(model, "solver", "") != "newton":
        renamed.partial_fit(more, np.where(later == "a", "zebra", later))
        wanted = model.partial_fit(more, later).predict_proba(X)
        assert_allclose(np.roll(renamed.predict_proba(X), 1, axis=1), wanted, atol=0.02)


@pytest.mark.parametrize("dropped", [["b"], ["a", "c"]], ids=["three left", "two left"])
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_after_a_drop_the_other_classes_keep_their_order(model, dropped, matrix, reloaded):
    X, y = named(matrix, 4)
    model, kept = clone(model).fit(X, y), ~np.isin(y, dropped)
    left = ~np.isin(model.classes_, dropped)
    wanted = model.classes_[left][model.predict_proba(X[kept])[:, left].argmax(axis=1)]
    model = reloaded(model.drop_classes(dropped))
    assert np.mean(model.predict(X[kept]) == wanted) > 0.9
    if getattr(model, "solver", "") != "newton":
        assert model.partial_fit(X[kept], y[kept]).score(X[kept], y[kept]) > 0.75


@pytest.mark.parametrize("name", ["svm", "nb"])
def test_lists_lose_classes_down_to_two(name, topics, reloaded, monkeypatch):
    monkeypatch.setattr("fastlearn._learning._plan.DENSE_BYTES", 0)
    texts, labels = topics(600, tuple("abcdef"))
    texts = [f"{text} own{row} more{row}" for row, text in enumerate(texts)]
    model = fl.Model(name, char_ngrams=0, bits=16).partial_fit(texts, labels)
    assert model.info()["plan"]["lists"]
    before = model.predict_proba(texts)
    for dropped, left in (("a", [1, 2, 3, 4, 5]), (["c", "d", "f"], [1, 4])):
        model = reloaded(model.drop_classes(dropped))
        agrees = model.predict_proba(texts).argmax(axis=1) == before[:, left].argmax(axis=1)
        assert agrees[np.isin(labels, model.classes_)].mean() > 0.95
    assert model.partial_fit(["b1 b2", "e1 e2"], ["b", "e"]).predict(["e1 e2 e3"]).tolist() == ["e"]


def test_a_threshold_follows_its_class_and_several_labels_a_row_do_too(topics):
    texts, labels = topics(300, ("a", "b", "c"))
    model = fl.Model("svm", bits=16).fit(texts, [[label, "all"] if label != "c" else [label] for label in labels])
    model.threshold(texts, [[label] for label in labels], target="b", min_recall=0.9)
    before, threshold = model.predict(texts), model.info()["thresholds"]["b"]
    with pytest.warns(fl.errors.DataWarning, match="dropping classes"):
        model.rename_classes({"b": "z"}).drop_classes("all")
    assert model.info()["thresholds"] == {"z": threshold}
    assert ["z" in own for own in model.predict(texts)] == ["b" in own for own in before]


def test_update_reads_old_rows_by_the_new_names_and_needs_no_data(topics, tsv, command, tmp_path):
    path = tsv(*topics(300, ("ham", "spam", "x=y", "old")))
    model = fl.train(path, model="svm", bits=16, output=tmp_path / "m.fl")
    rows = model.info()["class_rows"]
    model.update(path, rename_class={"spam": "junk"}, drop_class="old")
    assert model.info()["class_rows"] == {"ham": 2 * rows["ham"], "junk": 2 * rows["spam"], "x=y": 2 * rows["x=y"]}
    changes = "--rename-class", "x=y=z=", "--rename-class", "ham=spam", "--drop-class", "spam"
    command("update", tmp_path / "m.fl", "-o", tmp_path / "new.fl", *changes)
    assert fl.describe(tmp_path / "new.fl")["class_rows"] == {
        "old": rows["old"],
        "spam": rows["ham"],
        "z=": rows["x=y"],
    }


def test_numbers_stay_numbers_unless_a_name_is_a_word(matrix):
    model = fl.LinearSVM().fit(*matrix(100, 3))
    assert model.rename_classes({"0": "7"}).classes_.tolist() == [1, 2, 7]
    assert model.rename_classes({1: "one"}).classes_.tolist() == ["2", "7", "one"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rename_class": {"nope": "x"}}, "no class 'nope'"),
        ({"rename_class": {"ham": "spam"}}, "Two classes would be named 'spam'"),
        ({"rename_class": {"ham": ""}}, "empty name"),
        ({"rename_class": {"ham": "x"}, "drop_class": "ham"}, "named twice"),
        ({"drop_class": "ham"}, "at least two"),
        ({}, "no data to learn"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(change, message, topics):
    model = fl.Model("svm", bits=16).partial_fit(*topics(20))
    with pytest.raises(fl.errors.FastlearnError, match=message):
        model.update(in_place=True, **change)
    assert model.classes_.tolist() == ["ham", "spam"]
