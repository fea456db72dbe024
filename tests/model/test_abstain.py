"""A model that answers only when it is sure, and the rows that a model is least sure of."""

import copy
import io
import json
import pickle

import numpy as np
import pytest
from sklearn import metrics as peer

import fastlearn as fl
from fastlearn._inference import _predictor
from fastlearn._report import print_evaluation
from fastlearn._report._notebook import Scores
from fastlearn.errors import DataWarning
from fastlearn.metrics import choose_cutoff

TOPICS = ("art", "law", "sea")


@pytest.fixture(scope="module")
def plain(topics):
    return fl.Model().fit(*topics(600, TOPICS))


@pytest.fixture(scope="module")
def rows(topics):
    """A tenth of them have a label that the model does not know."""
    return topics(500, (*TOPICS, "new"), seed=1, shares=[0.3, 0.3, 0.3, 0.1])


@pytest.fixture
def model(plain, rows):
    model = copy.deepcopy(plain)
    model.threshold(*rows, abstain=True, min_precision=0.97)
    return model


@pytest.fixture(scope="module")
def tagger(topics):
    texts, labels = topics(300, TOPICS)
    return fl.Model().fit(
        texts, [[label, "long"] if len(t) > 48 else [label] for t, label in zip(texts, labels, strict=True)]
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_cutoff_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    scores, weights = random.integers(1, 30, 200) / 30, random.integers(0, 4, 200)
    right = random.random(200) < scores

    def achieved(cutoff):
        answered = weights * (scores >= cutoff)
        return answered[right].sum() / answered.sum(), answered.sum() / weights.sum()

    every = [achieved(cutoff) for cutoff in set(scores[weights > 0])]
    found = choose_cutoff(scores, right, min_precision=0.8, weights=weights)
    assert found[1:] == achieved(found.threshold) and found.coverage == max(c for p, c in every if p >= 0.8)
    found = choose_cutoff(scores, right, min_coverage=0.6, weights=weights)
    assert found[1:] == achieved(found.threshold) and found.precision == max(p for p, c in every if c >= 0.6)
    assert choose_cutoff(scores, right, min_coverage=1).threshold == 0


def test_a_goal_out_of_reach_names_the_best():
    with pytest.raises(fl.DataError, match=r"best is 0\.5, with a coverage of 1,"):
        choose_cutoff([0.9, 0.8], [False, True], min_precision=0.9)


@pytest.mark.parametrize("goal", [{"min_precision": 0.97}, {"min_coverage": 0.7}])
def test_every_way_of_predicting_and_scoring_agrees(plain, rows, tsv, goal):
    model, (texts, labels) = copy.deepcopy(plain), rows
    found = model.threshold(tsv(*rows), abstain=True, **goal)
    assert found["precision"] >= goal.get("min_precision", 0) and goal.get("min_coverage", 0) <= found["coverage"] < 1
    sure = plain.predict_proba(texts).max(axis=1) >= found["threshold"]
    given = np.where(sure, plain.predict(texts), "")
    assert model.predict(texts).tolist() == [label or None for label in given]
    assert model.predict([]).tolist() == []
    for top_k in (None, 2):
        ours, usual = (
            [line.split("\t") for line in "".join(m.predict_lines(tsv(*rows), top_k=top_k)).splitlines()]
            for m in (model, plain)
        )
        for row in np.flatnonzero(~sure):
            usual[row][::2] = [""] * (top_k or 1)
        assert ours == usual
    assert [model.explain(text)["answered"] for text in texts[:20]] == sure[:20].tolist()

    scores, before, right = model.evaluate(*rows), plain.evaluate(*rows), given == np.array(labels)
    assert scores["coverage"] == found["coverage"] == sure.mean()
    assert scores["answered_accuracy"] == found["precision"] == right[sure].mean()
    assert scores["accuracy"] == model.score(*rows) == right.mean()
    table = np.transpose([list(result.values())[:4] for result in scores["classes"].values()])
    expected = peer.precision_recall_fscore_support(labels, given, labels=list(scores["classes"]), zero_division=0)
    np.testing.assert_allclose(table, expected)
    assert all(scores[key] == before[key] for key in ("precision_at_1", "log_loss", "calibration_error", "baseline"))
    assert not {"coverage", "answered_accuracy", "abstain_below", "answered"} & {
        *before,
        *plain.info(),
        *plain.explain("a"),
    }


def test_labels_keep_their_type(topics):
    model, rows = fl.Model().fit(*topics(300, (0, 1))), topics(300, (0, 1), seed=1)
    model.threshold(*rows, abstain=True, min_coverage=0.5)
    assert {type(label) for label in model.predict([*rows[0], ""])} == {int, type(None)}


def test_the_cutoff_lasts(model, topics, tsv, tmp_path):
    cutoff, more = model.info()["abstain_below"], topics(100, ("a", *TOPICS), seed=2)
    model.save(tmp_path / "m.fl")
    with pytest.warns(DataWarning, match="Choose it again") as caught:
        later = [model.compact(), fl.load(tmp_path / "m.fl").update(tsv(*more)), model.partial_fit(*more)]
    assert sum("Choose it again" in str(warning.message) for warning in caught) == 3
    for other in (*later, fl.load(tmp_path / "m.fl"), pickle.loads(pickle.dumps(model))):
        assert other.info()["abstain_below"] == cutoff and other.predict([""]).tolist() == [None]
    assert "abstain_below" not in model.fit(*more).info()


def test_a_cutoff_and_a_threshold_replace_each_other(model, rows):
    with pytest.warns(DataWarning, match="no longer abstains"):
        model.threshold(*rows, target="art", f_beta=1)
    assert "abstain_below" not in model.info()
    with pytest.warns(DataWarning, match="replaces the threshold"):
        model.threshold(*rows, abstain=True, min_coverage=0.5)
    assert model.info()["thresholds"] == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"abstain": True}, "exactly one goal"),
        ({"abstain": True, "min_precision": 0.9, "min_coverage": 0.9}, "exactly one goal"),
        ({"abstain": True, "min_recall": 0.9}, "must be a minimum precision"),
        ({"abstain": True, "min_coverage": 90}, "min_coverage"),
        ({"abstain": True, "min_precision": 0.9, "target": "art"}, "no target="),
        ({"min_coverage": 0.9, "target": "art"}, "Add abstain=True"),
        ({"min_precision": 0.9}, "Name a class"),
        ({"abstain": True, "min_precision": 0.9}, "multi-label model cannot"),
    ],
)
def test_a_bad_request_is_refused_before_data_is_read(plain, tagger, options, message):
    data = io.BytesIO(b"label\ttext\nart\tart1\n")
    with pytest.raises(fl.ParameterError, match=message):
        (tagger if "multi" in message else plain).threshold(data, **options)
    assert data.tell() == 0


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["x", "y"], "no row of this data right"), ([["art", "law"], ["sea"]], "several"), ([], "no")],
)
def test_data_that_settles_nothing_is_refused(plain, labels, message):
    with pytest.raises(fl.DataError, match=message):
        plain.threshold(["art1", "law1"][: len(labels)], labels, abstain=True, min_coverage=0.5)


def test_a_model_with_an_empty_label_cannot_abstain():
    rows = ["a b", "c d"], ["", "x"]
    with pytest.raises(fl.ParameterError, match="empty name"):
        fl.Model().fit(*rows).threshold(*rows, abstain=True, min_coverage=0.5)


def test_a_report_shows_coverage_even_if_nothing_is_answered(model, plain, rows, tmp_path):
    model.evaluate(*rows, report=tmp_path / "r.html", against=plain)
    assert (
        "answered accuracy" in (tmp_path / "r.html").read_text()
        and "Answered rows" in (tmp_path / "r.html").read_text()
    )
    scores = model.evaluate(["", ""], ["art", "law"], report=tmp_path / "r.html")
    assert (scores["coverage"], scores["answered_accuracy"], scores["accuracy"]) == (0, 0, 0)
    assert "every row is right" not in (tmp_path / "r.html").read_text()


def test_reports_lead_with_the_answers_and_show_the_cutoff_and_coverage_by_class(model, rows, tmp_path, capsys):
    scores = model.evaluate(*rows, report=tmp_path / "r.html")
    answered, labels = np.not_equal(model.predict(rows[0]), None), np.array(rows[1])
    coverage = {label: answered[labels == label].mean() for label in scores["classes"]}
    assert {label: found["coverage"] for label, found in scores["classes"].items()} == pytest.approx(coverage)
    print_evaluation({"model": scores})
    page = (tmp_path / "r.html").read_text().partition("<main>")[2]
    for report in (capsys.readouterr().out, page, Scores(scores)._repr_html_()):
        assert f"cut-off, a probability of {model.info()['abstain_below']:.6g}" in report
        assert all(f"{share:.2%}" in report for share in coverage.values())
        places = [report.index(f"{scores[key]:.2%}") for key in ("answered_accuracy", "coverage", "accuracy")]
        assert places == sorted(set(places))


def test_the_commands(plain, rows, tsv, tmp_path, command):
    old, new, data = tmp_path / "old.fl", tmp_path / "new.fl", tsv(*rows)
    plain.save(old)
    assert "coverage" in command("threshold", old, data, "--abstain", "--min-precision", 0.97, "-o", new).stdout
    lines = command("predict", new, stdin="art1 art2 art3\nzzz\n").stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["art", ""]
    assert json.loads(command("evaluate", new, data, "--json").stdout)["answered_accuracy"] >= 0.97
    assert "answered accuracy" in command("evaluate", old, data, "--against", new).stdout
    assert "abstain below" in command("info", new).stdout
    assert "gives no answer" in command("explain", new, "zzz").stdout
    row, label, _, text = command("predict", new, "--least-sure", 1, stdin="art1 art2\nzz\x1bz\n").stdout.split("\t")
    assert (row, text) == ("1", "zz\\x1bz\n") and label in TOPICS
    assert "--top-k" in command("predict", new, data, "--least-sure", 1, "--top-k", 2, status=2).stderr


@pytest.mark.parametrize("count", [1, 7, 60, 1000])
def test_the_least_sure_rows_are_found_across_batches(plain, tagger, rows, tsv, monkeypatch, count):
    monkeypatch.setattr(_predictor, "_MOST_PROBABILITIES", 100)
    texts, data = rows[0][:250] * 2, tsv(rows[0][:250] * 2, rows[1])
    for model in (plain, tagger):
        probabilities, classes = model.predict_proba(texts), model.classes_
        given = np.array([np.isin(classes, labels) for labels in model.predict(texts)])
        sureness = np.where(given, probabilities, 1 - probabilities if model is tagger else 2)
        order = np.argsort(sureness.min(axis=1), kind="stable")[:count]
        assert model.least_sure(data, count) == [
            {"row": i, "label": classes[k], "probability": pytest.approx(probabilities[i, k]), "text": texts[i]}
            for i, k in zip(order, sureness[order].argmin(axis=1), strict=True)
        ]


def left_out_trial(corpus, seed, goal=0.95):
    """Scores on the test rows of banking77's other classes, and on those of 10 that training never saw."""
    (texts, labels), (test_texts, test_labels) = (
        map(np.array, corpus("banking77", part)) for part in ("train", "test")
    )
    left_out = np.random.default_rng(seed).choice(np.unique(labels), 10, replace=False)
    texts, labels = (column[~np.isin(labels, left_out)] for column in (texts, labels))
    cut, unknown = len(texts) // 5, np.isin(test_labels, left_out)
    model = fl.Model().fit(texts[cut:], labels[cut:])
    model.threshold(texts[:cut], labels[:cut], abstain=True, min_precision=goal)
    return [model.evaluate(test_texts[part], test_labels[part]) for part in (~unknown, unknown)]


@pytest.mark.parametrize("seed", range(3))
def test_a_precision_holds_on_banking77_with_classes_left_out(corpus, seed):
    known, unknown = left_out_trial(corpus, seed)
    assert known["answered_accuracy"] == pytest.approx(0.95, abs=0.02)
    assert known["coverage"] > 0.85 and unknown["coverage"] < 0.75
