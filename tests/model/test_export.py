"""An exported file against the compact model that it was made from."""

import io
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastlearn as fl
from fastlearn.cli._commands import app
from fastlearn.errors import DataWarning, ParameterError

ODD = ["", None, "unseen words only", "ham1 " + "unseen " * 3 + " ".join(map(str, range(99))), "免费 Ｈam1 \ud800 👍"]


@pytest.fixture
def export(tmp_path):
    def run(model):
        model.export(tmp_path / "exported.py")
        return runpy.run_path(tmp_path / "exported.py")

    return run


def check(exported, model, inputs):
    assert exported["classes"] == model.classes_.tolist()
    np.testing.assert_allclose(exported["predict_proba"](inputs), model.predict_proba(inputs), atol=1e-5)
    assert exported["predict"](inputs) == model.predict(inputs).tolist()


@pytest.mark.parametrize("classes", [("ham", "spam"), ("ham", "spam", "eggs")])
@pytest.mark.parametrize("learner", ["svm", "logistic", "pegasos", "nb", "nbsvm", fl.ComplementNB(), fl.BernoulliNB()])
def test_each_linear_model_gives_its_compact_probabilities(export, topics, learner, classes):
    model = fl.Model(learner, bits=16).fit(*topics(300, classes))
    check(export(model), model.compact(), [*topics(20, classes, seed=1)[0], *ODD])


@pytest.mark.filterwarnings("ignore:The model's threshold")
@pytest.mark.parametrize(
    "name",
    [
        "v1/compact",
        "v1/forest",
        "v3/boost-table",
        "v1/multi-label",
        "v2/compact-sparse",
        "v2/sparse",
        "v3/every-bucket",
    ],
)
def test_models_of_earlier_releases(export, name):
    path = Path(__file__).parent / f"formats/{name}.fl"
    model, expected = fl.load(path), json.loads(path.with_name("expected.json").read_text("utf-8"))
    inputs = expected[expected["files"][path.name]["inputs"]]
    check(export(model), model.compact(), inputs if "table" in name else [*inputs, *ODD])


@pytest.mark.parametrize("learner", ["svm", "nb"])
def test_sparse_weights_of_many_classes(export, topics, learner):
    classes = [f"c{k}x" for k in range(600)]
    model = fl.Model(learner, char_ngrams=0, words=False).fit(*topics(3000, classes)).compact()
    assert "lists" in model._state.learner.dump()
    check(export(model), model, [*topics(20, classes, seed=1)[0], *ODD])


@pytest.mark.filterwarnings("ignore:This cut-off")
def test_thresholds_and_abstention(export, topics):
    classes = ("ham", "spam", "eggs")
    model, rows = fl.Model(bits=16).fit(*topics(300, classes)).compact(), topics(100, classes, seed=1)
    usual = model.predict(rows[0]).tolist()
    for goal in ({"target": "eggs", "min_recall": 1.0}, {"abstain": True, "min_coverage": 0.5}):
        model.threshold(*rows, **goal)
        assert model.predict(rows[0]).tolist() != usual
        check(export(model), model, rows[0])


@pytest.mark.parametrize("least", [0, 1])
def test_several_labels(export, least):
    random = np.random.default_rng(0)
    labels = [[f"t{k}" for k in random.choice(8, least + n % 3, replace=False)] for n in range(600)]
    texts = [" ".join([f"w{n}", *(label for label in row if random.random() < 0.8)]) for n, row in enumerate(labels)]
    model = fl.Model(bits=16).fit(texts[:500], labels[:500]).compact()
    model.threshold(texts[500:], labels[500:], target="t3", min_recall=0.95)
    check(export(model), model, [*texts[500:], *ODD])


@pytest.mark.parametrize("learner", ["logistic", fl.GaussianNB(variance="shared"), fl.BernoulliNB(binarize=0.3)])
def test_numeric_rows(export, learner):
    X = np.random.default_rng(0).random((200, 6)) * [1, 1, 0, 1, 1, 1]
    model = fl.Model(learner).fit(X, X[:, :3].argmax(axis=1) + (X[:, 3] > 0.5))
    check(exported := export(model), model.compact(), X)
    sparse = exported["predict_proba"]([{**dict(enumerate(X[0])), 99: 1.0}])
    assert sparse == pytest.approx(model.predict_proba(X[:1]), abs=1e-5)
    with pytest.raises(ValueError, match="Row 0"):
        exported["predict"]([[np.nan]])


TREES = {"tree": {"min_samples_leaf": 3}, "forest": {"n_estimators": 8}, "boost": {"n_estimators": 8}}


@pytest.mark.parametrize("classes", [("ham", "spam"), ("ham", "spam", "eggs")])
@pytest.mark.parametrize("learner", TREES)
def test_trees_of_text_give_their_probabilities(export, topics, learner, classes):
    model = fl.Model(learner, bits=16, **TREES[learner]).fit(*topics(300, classes))
    check(export(model), model, [*topics(20, classes, seed=1)[0], *ODD])


@pytest.mark.parametrize(
    "learner",
    [
        *TREES,
        fl.RandomForestClassifier(9, voting="hard", max_depth=2),
        fl.DecisionTreeClassifier(min_samples_split=999),
    ],
)
def test_trees_of_a_matrix_give_their_probabilities(export, learner):
    X = np.random.default_rng(0).normal(size=(1400, 6)).round(1) * [1, 1, 0, 1, 1, 1]
    model = fl.Model(learner).fit(X[:200], X[:200, :3].argmax(axis=1) + (X[:200, 3] > 0.5))
    check(export(model), model, np.vstack([X[200:700], (X[700:800] + X[800:900]) / 2]))  # some are on thresholds


def test_labels_stay_data(export, tmp_path):
    labels = ['"""\nraise SystemExit\n"""', "'\\", "{arrays} %s", "a\0\r\u202eb", "\ud800", "# coding: utf-7 " * 20]
    model = fl.Model(bits=12).fit([f"w{n}" for n in range(len(labels))], labels)
    check(export(model), model.compact(), ["w0", "w4"])
    assert (tmp_path / "exported.py").read_text("utf-8").replace("\n", "").isprintable()


def test_inputs_are_checked(export, topics):
    exported = export(fl.Model(bits=12).fit(*topics(50)))
    assert exported["predict"]([]) == [] and exported["predict_proba"]([]).shape == (0, 2)
    assert exported["predict"](pd.Series(["spam1", None])) == exported["predict"](iter([b"spam1", ""]))
    for wrong, message in (("a text", "in a list"), ([7], "Document 0"), (pd.DataFrame({"text": ["a"]}), "one column")):
        with pytest.raises(TypeError, match=message):
            exported["predict"](wrong)


def test_the_command_writes_a_file_that_runs_with_numpy_alone(topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fl.Model(bits=12).fit(*topics(50)).save("m.fl")
    CliRunner().invoke(app, ["export", "m.fl", "-o", "m.py"], catch_exceptions=False)
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        os.symlink(path, path.name)
    code = "import m; print(*m.predict(['spam1 spam2 spam3']))"
    assert subprocess.check_output([sys.executable, "-S", "-E", "-c", code], text=True) == "spam\n"


@pytest.mark.parametrize(("learner", "name"), [(fl.BaggingClassifier(), "Bagging"), (fl.GaussianNB(), "GaussianNB")])
def test_other_models_are_refused_by_name(tmp_path, topics, learner, name):
    with pytest.raises(ParameterError, match=name):
        fl.Model(learner, bits=8).fit(*topics(20)).export(tmp_path / "m.py")
    assert not list(tmp_path.iterdir())


def test_vowpal_wabbits_rows_and_a_name_that_is_no_module_are_refused(tmp_path):
    model = fl.train(io.BytesIO(b"1 | a\n-1 | b\n"))
    with pytest.raises(ParameterError, match="Vowpal Wabbit"):
        model.export(tmp_path / "m.py")
    with pytest.raises(ParameterError, match=r"end in \.py"):
        model.export(tmp_path / "m.fl")


def test_a_threshold_from_before_compacting_gets_a_warning(export, topics):
    model = fl.Model(bits=12).fit(*topics(50))
    model.threshold(*topics(50, seed=1), target="spam", f_beta=1)
    with pytest.warns(DataWarning, match="Choose it again"):
        export(model)
