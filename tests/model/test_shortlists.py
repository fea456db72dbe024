"""With many classes a model answers from shortlists, and says what it would say from whole tables."""

import copy
import io
import re

import numpy as np
import pytest

import fastlearn as fl
from data_gen import tagged_titles, titles
from fastlearn import _inference as inference
from fastlearn._labels import as_batch
from fastlearn._learning import Learner, _learner


def as_file(texts, labels):
    cells = [label if isinstance(label, str) else ",".join(label) for label in labels]
    return io.BytesIO("".join(["label\ttext\n", *map("{}\t{}\n".format, cells, texts)]).encode())


@pytest.fixture(scope="module", params=["one label", "logistic", "several", "compact"])
def case(request):
    make = titles if request.param in ("one label", "logistic") else tagged_titles
    (texts, labels), (test, truth) = make(12_000, 800), make(300, 800, seed=1)
    if request.param == "several":  # more labels to give than a shortlist usually has
        texts, labels = texts + ["all of them"] * 60, labels + [[f"c{k}" for k in range(40)]] * 60
    model = fl.train(
        as_file(texts, labels),
        multi_label=make is tagged_titles,
        model="logistic" if request.param == "logistic" else "svm",
    )
    strange = ["all of them", "?", "zzz qqq", test[0].split()[0] + " xq jv kz yy qj zx vv jj kq"]
    model = model.compact() if request.param == "compact" else model
    assert model._state.learner.shortlists
    return model, test + strange, truth + truth[:3] + ["new" if make is titles else ["new"]]


def both_ways(monkeypatch, answer):
    """What `answer` gives when no table may be made of known texts, and when there are no shortlists."""
    table = Learner.predict_proba

    def small_table(learner, rows):
        assert rows.n_rows <= 4
        return table(learner, rows)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "predict_proba", small_table)
        ours = answer()
    with monkeypatch.context() as patch:
        patch.setattr(_learner, "FEWEST_TO_SHORTLIST", 1 << 30)
        return ours, answer()


def assert_alike(ours, theirs):
    if isinstance(ours, dict):
        ours, theirs = list(ours.items()), list(theirs.items())
    if isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-5, abs=2e-6) if isinstance(ours, float) else theirs)


def answers(model, texts, labels):
    lines = ["".join(model.predict_lines(as_file(texts, labels), top_k=k)).split("\n") for k in (None, 3, 40)]
    lines = [[re.sub(r"\tc\d+\t0\.000000", "\ttied\t0.0", line) for line in part] for part in lines]  # but for rounding
    fields = [[[float(f) if f[1:2] == "." else f for f in line.split("\t")] for line in part] for part in lines]
    least_sure = [(row["row"], row["label"]) for row in model.least_sure(as_file(texts, labels), 5)]
    return model.predict(texts).tolist(), fields, least_sure, model.evaluate(texts, labels)


def test_predictions_and_scores_are_those_of_tables(case, monkeypatch):
    assert_alike(*both_ways(monkeypatch, lambda: answers(*case)))


@pytest.mark.filterwarnings("ignore:This cut-off replaces")
def test_so_are_thresholds_and_cutoffs(case, monkeypatch):
    model, texts, labels = case
    several = model.info()["multi_label"]
    goals = [{"target": labels[0][0] if several else labels[0], "min_recall": 1}]

    def answer():
        own = copy.deepcopy(model)
        abstaining = [] if several else [{"abstain": True, "min_coverage": 0.5}]
        return [(own.threshold(texts, labels, **goal), answers(own, texts, labels)) for goal in goals + abstaining]

    assert_alike(*both_ways(monkeypatch, answer))


def test_so_is_what_a_report_shows(case, monkeypatch):
    model, texts, labels = case
    ours, theirs = both_ways(monkeypatch, lambda: inference.evaluate(model._state, [as_batch(texts, labels)], True, 1))
    assert_alike(ours.mistakes, theirs.mistakes)
    histograms = [evaluation.histograms[0].as_rows() for evaluation in (ours, theirs)]
    for area in (fl.metrics.roc_auc_score, fl.metrics.average_precision_score):
        np.testing.assert_allclose(*(area(y, scores, sample_weight=w) for y, scores, w in histograms), atol=1e-3)


@pytest.mark.parametrize("make", [titles, tagged_titles])
def test_so_is_the_calibration(make, monkeypatch):
    assert_alike(*both_ways(monkeypatch, lambda: fl.Model(passes=1).fit(*make(12_000, 800)).validation_))
