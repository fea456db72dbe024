"""Scores and probabilities rest on rows that are fair to each class, and of which training has seen no copy."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl
from fastlearn._data import _extents
from fastlearn._training import _indexed
from fastlearn.errors import DataError, DataWarning

SEEDS = range(3)
WORDS = np.array([f"w{k}" for k in range(3000)], object)


def rare_labels(rows, rate, random):
    return random.permutation(np.arange(rows) < rows * rate)


def rare_texts(rows, rate, seed):
    """The positive rows draw a third of their words from a few."""
    random = np.random.default_rng(seed)
    y, words = rare_labels(rows, rate, random), random.integers(0, 3000, (rows, 8))
    words = np.where(y[:, None] & (random.random(words.shape) < 0.3), words % 60, words)
    return list(map(" ".join, WORDS[words].tolist())), y


def rare_table(rows, rate, seed):
    random = np.random.default_rng(seed)
    y = rare_labels(rows, rate, random)
    shops = np.where(y & (random.random(rows) < 0.4), 7, random.integers(0, 50, rows))
    numbers = {name: (random.normal(size=rows) + y).round(3) for name in ("amount", "age", "visits")}
    return pd.DataFrame({"shop": WORDS[shops], **numbers}), y


@pytest.mark.parametrize("make", [rare_texts, rare_table])
@pytest.mark.parametrize(("rate", "most"), [(1e-3, 1.25), (1e-4, 2)])
def test_the_mean_probability_of_a_rare_class_is_its_rate(make, rate, most):
    (inputs, y), (test, _) = make(300_000, rate, 0), make(200_000, rate, 1)
    for seed in SEEDS:
        model = fl.Model("svm", seed=seed, char_ngrams=0, words=False).fit(inputs, y)
        assert 1 / most < model.predict_proba(test)[:, 1].mean() / rate < most, seed


@pytest.mark.parametrize("model", ["logistic", "pegasos", "nbsvm", "nb"])
def test_so_it_is_for_the_other_models_and_among_several_classes(model):
    (texts, y), (test, _) = rare_texts(100_000, 0.003, 0), rare_texts(100_000, 0.003, 1)
    labels = np.where(y, "rare", np.where([int(text[-1]) % 2 for text in texts], "odd", "even"))
    for classes in (np.where(y, "rare", "common"), labels):
        fitted = fl.Model(model, char_ngrams=0, words=False).fit(texts, classes)
        assert 0.7 < fitted.predict_proba(test)[:, -1].mean() / 0.003 < 1.4


@pytest.fixture
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 0)
    monkeypatch.setattr(_extents, "_EXTENT_BYTES", 2048)
    monkeypatch.setattr(_extents, "_WINDOW_EXTENTS", 64)


@pytest.mark.usefixtures("every_file_is_large")
@pytest.mark.parametrize("make", [rare_texts, rare_table])
def test_large_files_sorted_by_label_give_the_probabilities_of_a_pipe(make, tmp_path):
    (inputs, y), (test, _) = make(80_000, 0.005, 0), make(80_000, 0.005, 1)
    frame = pd.DataFrame({"text": inputs} if make is rare_texts else inputs).assign(label=np.where(y, "spam", "ham"))
    files = [tmp_path / "ham.tsv", tmp_path / "spam.tsv"]
    for path, (_, part) in zip(files, frame.groupby("label"), strict=True):
        part.to_csv(path, sep="\t", index=False)
    for seed in SEEDS:
        model = fl.train(files, model="svm" if seed else "auto", seed=seed, char_ngrams=0, bits=18, words=False)
        assert 0.8 < model.predict_proba(test)[:, 1].mean() / 0.005 < 1.25, seed
        assert model.validation_["precision_at_1"] < 0.999


@pytest.mark.parametrize("model", ["boost", "forest", "svm"])
def test_copies_of_rows_with_random_labels_score_as_chance_does(model):
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: WORDS[random.integers(0, 30, 600)] for name in "abc"})
    table = table.assign(age=random.integers(18, 80, 600), label=random.choice(["yes", "no"], 600))
    data = io.BytesIO(pd.concat([table] * 3).to_csv(index=False).encode())
    assert fl.cross_validate(data, model=model, folds=3)["accuracy"] < 0.57


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["svm", "nb"])
def test_rows_given_twice_are_scored_as_new_rows_are(corpus, tsv, model):
    texts, labels = corpus("banking77", "train")
    order = np.random.default_rng(0).permutation(len(texts))
    texts, labels = [texts[k] for k in order], [labels[k] for k in order]
    path = tsv(texts[:3000] + [text.upper() for text in texts[:3000]], labels[:3000] * 2)
    trained = fl.train(path, model=model, holdout=0.2)
    truth = trained.score(texts[3000:], labels[3000:])
    assert trained.holdout_["accuracy"] == pytest.approx(truth, abs=0.04)
    assert trained.validation_["precision_at_1"] == pytest.approx(truth, abs=0.06)


def test_rows_that_are_equal_by_chance_are_not_taken_for_copies():
    """Were they, the validation rows would be a few of the 16 kinds of row, and their score anything."""
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (20_000, 4)) + 1
    y = (X[:, 0] == 2) ^ (random.random(len(X)) < 0.2)
    found = fl.Model().fit(X, y).validation_
    assert found["rows"] > 2000 and found["precision_at_1"] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"model": "nb"}, {"model": "forest", "holdout": 0.3}], ids=str)
def test_a_model_that_is_no_better_than_the_baseline_is_warned_of_by_its_label_column(topics, options):
    texts, labels = topics(2000)
    frame = pd.DataFrame(
        {"text": texts, "topic": labels, "shift": np.random.default_rng(1).choice(["a", "a", "b"], 2000)}
    )
    with pytest.warns(DataWarning, match="no better than the baseline.*column 'shift'"):
        fl.train(io.BytesIO(frame.to_csv(index=False).encode()), label="shift", text="text", **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fl.train(io.BytesIO(frame.to_csv(index=False).encode()), label="topic", text="text", **options)


def test_an_update_that_would_forget_other_classes_is_refused_unless_it_insists(topics, tsv, command, tmp_path):
    old, new = topics(3000, [f"old{k}x" for k in range(8)]), topics(700, ("alpha", "beta"))
    old_file, new_file, saved = tsv(*old, "old.tsv"), tsv(*new, "new.tsv"), tmp_path / "old.fl"
    model = fl.train(old_file, output=saved)
    before = model.predict_proba(old[0])
    with pytest.raises(DataError, match=r"8 of the model's classes.*replay.*replay"):
        model.update(new_file)
    np.testing.assert_array_equal(model.predict_proba(old[0]), before)
    assert "--replay" in command("update", saved, new_file, "-o", tmp_path / "new.fl", status=1).stderr
    assert not (tmp_path / "new.fl").exists()
    command("update", saved, new_file, "-o", tmp_path / "new.fl", "--no-replay")
    assert len(fl.load(tmp_path / "new.fl").classes_) == 10
    test = topics(2000, [f"old{k}x" for k in range(8)], seed=1)
    assert model.score(*test) - model.update(new_file, replay=old_file, output=saved).score(*test) < 0.03
    assert model.validation_ is None and fl.load(saved).validation_ is None  # it knew the replayed rows


@pytest.mark.parametrize("rows", [5, 40, 1000])
def test_a_fair_sample_of_any_size_is_not_refused(topics, tsv, rows):
    classes = [f"c{k}x" for k in range(30)]
    model = fl.Model(char_ngrams=0).fit(*topics(3000, classes))
    assert model.update(tsv(*topics(rows, classes, seed=2))).info()["rows"] == 3000 + rows
