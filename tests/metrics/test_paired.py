"""Two-class ranking scores in an evaluation, and the paired test of two models."""

import functools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

import fastlearn as fl
from fastlearn._data import Labels
from fastlearn.cli._commands import app
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics import Evaluation, _paired, _two_classes


def sample(rows, share=0.3, seed=0, noises=(1, 1)):
    """Labels, and two models' probabilities of the second class, with ties."""
    random = np.random.default_rng(seed)
    truth = random.random(rows) < share
    shared = 2 * truth - 1 + random.normal(size=rows)
    return truth, *(1 / (1 + np.exp(-(shared + random.normal(0, noise, rows)).round(2))) for noise in noises)


def evaluation(truth, chances, weights=None, parts=1):
    found = []
    for rows in np.array_split(np.arange(len(truth)), parts):
        found.append(Evaluation(["a", "b"], multi_label=False))
        table = np.column_stack([1 - chances[rows], chances[rows]])
        labels = Labels.of(["a", "b"], truth[rows].astype(int), np.arange(len(rows) + 1))
        found[-1].add(table, table.argmax(axis=1), labels, weights=None if weights is None else weights[rows])
    return functools.reduce(Evaluation.merge, found)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("share", "positive"), [(0.3, "b"), (0.49, "b"), (0.51, "b"), (0.8, "a")])
def test_the_ranking_scores_are_scikit_learns_for_the_rarer_class(share, positive, weighted):
    truth, chances, _ = sample(20_000, share)
    weights = np.random.default_rng(1).integers(0, 4, len(truth)).astype(float) if weighted else None
    scores = evaluation(truth, chances, weights, parts=3).summary()
    rows = (truth, chances) if positive == "b" else (~truth, 1 - chances)
    assert scores["positive_class"] == positive
    assert scores["roc_auc"] == pytest.approx(roc_auc_score(*rows, sample_weight=weights))
    assert scores["average_precision"] == pytest.approx(average_precision_score(*rows, sample_weight=weights))


def test_more_rows_than_are_held_give_nearly_the_same(monkeypatch):
    truth, chances, _ = sample(20_000)
    chances = chances * np.random.default_rng(1).uniform(0.9, 1, len(truth))
    exact = evaluation(truth, chances).summary()
    monkeypatch.setattr(_two_classes, "MOST_HELD", 5000)
    for parts in (1, 3, 7):
        binned = evaluation(truth, chances, parts=parts)
        assert "roc_auc" not in binned.paired_test(binned)
        assert binned.summary()["roc_auc"] == pytest.approx(exact["roc_auc"], abs=1e-5)
        assert binned.summary()["average_precision"] == pytest.approx(exact["average_precision"], abs=5e-4)


def test_rows_of_one_class_have_no_ranking_scores():
    assert "roc_auc" not in evaluation(np.ones(3, bool), np.array([0.2, 0.6, 0.9])).summary()


def test_accuracy_gets_mcnemars_exact_test_and_auc_delongs():
    truth, first, second = sample(400, noises=(0.5, 1.2))
    tests = evaluation(truth, first, parts=3).paired_test(evaluation(truth, second, parts=2))
    right = [(chances > 0.5) == truth for chances in (first, second)]
    wins, losses = int((right[0] & ~right[1]).sum()), int((right[1] & ~right[0]).sum())
    assert tests["accuracy"]["difference"] == pytest.approx((wins - losses) / 400)
    assert tests["accuracy"]["p_value"] == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    pairs = np.subtract(*(np.sign(chances[truth, None] - chances[~truth]) / 2 for chances in (first, second)))
    variance = sum(pairs.mean(axis=axis).var() / pairs.shape[1 - axis] for axis in (0, 1))
    assert tests["roc_auc"]["p_value"] == pytest.approx(2 * stats.norm.sf(abs(pairs.mean()) / variance**0.5))
    assert tests["roc_auc"]["verdict"] == tests["log_loss"]["verdict"] == "better"


@pytest.mark.parametrize("groups", [1 << 15, 64])
def test_equally_good_models_differ_one_time_in_twenty(monkeypatch, groups):
    monkeypatch.setattr(_paired, "_GROUPS", groups)
    alarms = []
    for seed in range(200):
        truth, first, second = sample(500, seed=seed)
        weights = np.random.default_rng(seed).exponential(size=500)
        tests = evaluation(truth, first, weights, parts=2).paired_test(evaluation(truth, second, weights))
        alarms.append([test["verdict"] != "within chance" for test in tests.values()])
    assert (np.abs(np.mean(alarms, axis=0) - 0.05) < 3 * (0.05 * 0.95 / 200) ** 0.5).all()


def test_only_a_model_that_is_worse_beyond_chance_stops_a_script(topics, tsv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fl.train(tsv(*topics(400)), bits=14, output="good.fl")
    fl.train(tsv(topics(100)[0], topics(100, seed=2)[1]), bits=14, output="poor.fl")
    tsv(*topics(300, seed=1))

    def evaluate(line):
        return CliRunner().invoke(app, ["evaluate", *line.split(), "data.tsv"], catch_exceptions=False)

    shown = evaluate("poor.fl --against good.fl")
    assert shown.exit_code == 0 and "ROC AUC" in shown.stdout and "worse, beyond chance (p < 0.001)" in shown.stdout
    stopped = evaluate("poor.fl --against good.fl --json --fail-if-worse")
    assert stopped.exit_code == 3 and json.loads(stopped.stdout)["paired_test"]["accuracy"]["verdict"] == "worse"
    assert evaluate("poor.fl --against good.fl --fail-if-worse --metric log_loss").exit_code == 3
    assert evaluate("good.fl --against poor.fl --fail-if-worse --metric roc_auc").exit_code == 0
    assert evaluate("good.fl --against good.fl --fail-if-worse").exit_code == 0
    with pytest.raises(ParameterError, match="needs against="):
        evaluate("good.fl --fail-if-worse")
    tsv(["ham1", "ham2"], ["ham", "ham"])
    with pytest.raises(DataError, match="roc_auc is tested only"):
        evaluate("good.fl --against poor.fl --fail-if-worse --metric roc_auc")
