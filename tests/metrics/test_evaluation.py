import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics as peer

from fastlearn import metrics
from fastlearn._data import Labels
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics import Evaluation, _details

CLASSES = list("abcde")


def labels_of(rows):
    names = list(dict.fromkeys(label for row in rows for label in row))
    codes = np.array([names.index(label) for row in rows for label in row], np.int32)
    return Labels(names, codes, np.cumsum([0, *map(len, rows)]))


def evaluate(classes, probabilities, rows, weights=None, *, multi_label=False, texts=None, size=37):
    evaluation = Evaluation(classes, multi_label=multi_label, detailed=True)
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        chunk = np.array(probabilities[part])
        predicted = chunk >= 0.5 if multi_label else chunk.argmax(axis=1)
        evaluation.add(
            chunk, predicted, labels_of(rows[part]), *(None if c is None else c[part] for c in (texts, weights))
        )
    return evaluation


def sample(n_rows=300, n_classes=5):
    random = np.random.default_rng(3)
    probabilities = random.dirichlet(np.full(n_classes, 0.4), n_rows)
    return probabilities, np.array([random.choice(CLASSES[:n_classes], p=row) for row in probabilities])


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).random(300)])
def test_batches_give_scikit_learns_scores(weights):
    probabilities, true = sample()
    summary = evaluate(CLASSES, probabilities, true[:, None].tolist(), weights).summary()
    predicted, options = np.array(CLASSES)[probabilities.argmax(axis=1)], {"sample_weight": weights}
    expected = {
        "rows": 300,
        "accuracy": peer.accuracy_score(true, predicted, **options),
        "precision_at_1": peer.accuracy_score(true, predicted, **options),
        "macro_f1": peer.f1_score(true, predicted, average="macro", **options),
        "micro_f1": peer.f1_score(true, predicted, average="micro", **options),
        "log_loss": peer.log_loss(true, probabilities, **options),
        "calibration_error": metrics.calibration_error(true, probabilities, **options),
    }
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    table = [list(summary["classes"][name].values()) for name in CLASSES]
    np.testing.assert_allclose(np.transpose(table), peer.precision_recall_fscore_support(true, predicted, **options))


def test_the_baseline_scores_like_a_model_that_knows_only_the_class_shares():
    probabilities, true = sample()
    shares = np.tile([np.mean(true == name) for name in CLASSES], (300, 1))
    baseline = evaluate(CLASSES, probabilities, true[:, None].tolist()).summary()["baseline"]
    constant = evaluate(CLASSES, shares, true[:, None].tolist()).summary()
    assert baseline.pop("label") == CLASSES[shares[0].argmax()]
    assert baseline == pytest.approx({key: constant[key] for key in baseline})


def test_several_labels_a_row_give_scikit_learns_scores():
    random = np.random.default_rng(4)
    probabilities = random.random((200, 5)) ** 2
    table = random.random((200, 5)) < probabilities
    summary = evaluate(
        CLASSES, probabilities, [np.array(CLASSES)[row].tolist() for row in table], multi_label=True
    ).summary()
    always = np.tile(np.arange(5) == table.sum(axis=0).argmax(), (200, 1))
    for scores, predicted, given in (
        (summary, probabilities >= 0.5, probabilities),
        (summary["baseline"], always, np.tile(table.mean(axis=0), (200, 1))),
    ):
        expected = {
            "accuracy": peer.accuracy_score(table, predicted),
            "macro_f1": peer.f1_score(table, predicted, average="macro"),
            "micro_f1": peer.f1_score(table, predicted, average="micro"),
            "precision_at_1": table[np.arange(200), given.argmax(axis=1)].mean(),
            "log_loss": sum(peer.log_loss(table[:, k], given[:, k]) for k in range(5)),
        }
        assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("n_classes", [2, 8, 40])
def test_ranking_scores_count_unknown_labels_as_missed_and_merge(n_classes):
    random, names = np.random.default_rng(6), np.array([f"{k:02}" for k in range(n_classes + 3)])
    probabilities, weights = random.random((200, n_classes)), random.integers(0, 4, 200).astype(float)
    table = random.random((200, len(names))) < random.random((200, 1)) ** 3
    rows = [names[row].tolist() for row in table]
    first, second = (
        evaluate(names[:n_classes], probabilities[part], rows[part], weights[part], multi_label=True)
        for part in (slice(80), slice(80, 200))
    )
    summary = first.merge(second).summary()
    # Five false labels rank between the known and the unknown ones, which are so never reached.
    table = np.hstack([table, np.zeros((200, 5), bool)])
    scores = np.hstack([probabilities, np.full((200, 3), -2), np.full((200, 5), -1)])
    for name, score in (
        ("ndcg", peer.ndcg_score),
        ("precision", metrics.precision_at_k),
        ("recall", metrics.recall_at_k),
    ):
        for k in (1, 3, 5):
            assert summary[f"{name}_at_{k}"] == pytest.approx(score(table, scores, k=k, sample_weight=weights))


@pytest.mark.parametrize("count", [1, 2, 5, 100, 101, 600])
def test_the_top_columns_are_those_of_a_stable_sort(count):
    scores = np.random.default_rng(7).integers(0, 50, (30, 500)) / 50
    np.testing.assert_equal(metrics.top_columns(scores, count), np.argsort(-scores, axis=1, kind="stable")[:, :count])


def test_only_the_commonest_unknown_labels_are_named_but_all_count():
    true = ["a"] * 5 + [f"new{k:03}" for k in range(300, 0, -1)] + ["z", "z"]
    summary = evaluate(["a", "b"], [[0.9, 0.1]] * len(true), [[label] for label in true]).summary()
    assert summary["unknown_label_count"] == 301
    assert summary["unknown_labels"] == [*(f"new{k:03}" for k in range(1, 100)), "z"]
    assert list(summary["classes"]) == ["a", *summary["unknown_labels"]]
    assert summary["macro_f1"] == pytest.approx(peer.f1_score(true, ["a"] * len(true), average="macro"))
    assert len(summary["confusions"]) == 10
    assert summary["confusions"][:2] == [{"true": t, "predicted": "a", "rows": n} for t, n in (("z", 2), ("new001", 1))]


def test_a_threshold_changes_accuracy_but_not_precision_at_1():
    evaluation = Evaluation(["0", "1"], multi_label=False)
    evaluation.add(np.array([[0.4, 0.6], [0.1, 0.9]]), np.array([0, 1]), labels_of([[1], [1]]))
    summary = evaluation.summary()
    assert (summary["accuracy"], summary["precision_at_1"], summary["unknown_labels"]) == (0.5, 1, [])


@pytest.mark.parametrize("multi_label", [False, True])
def test_an_unknown_label_is_an_error_with_its_own_row_and_a_finite_loss(multi_label):
    rows = [["a"], ["new", "a"] if multi_label else ["new"]]
    evaluation = evaluate(["a", "unused"], [[1.0, 0.0]] * 2, rows, multi_label=multi_label)
    summary = json.loads(json.dumps(evaluation.summary(), allow_nan=False))
    assert (summary["accuracy"], summary["unknown_labels"], list(summary["classes"])) == (0.5, ["new"], ["a", "new"])
    assert summary["classes"]["new"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}
    assert summary["log_loss"] == pytest.approx(-np.log(2.0**-52) / 2)
    assert [mistake.row for mistake in evaluation.mistakes] == [2]


def test_rows_without_any_label_can_be_summarised():
    summary = evaluate(["a"], [[0.1], [0.2]], [[], []], multi_label=True).summary()
    assert (summary["accuracy"], summary["classes"], summary["baseline"]["label"]) == (1, {}, None)


def test_pickled_parts_merge_into_the_whole():
    probabilities, true = sample()
    rows = true[:, None].tolist()
    rows[5], rows[200], rows[250] = ["x"], ["y"], ["x"]
    whole = evaluate(CLASSES, probabilities, rows)
    parts = [
        pickle.loads(pickle.dumps(evaluate(CLASSES, probabilities[p], rows[p]))) for p in (slice(100), slice(100, 300))
    ]
    merged = Evaluation(CLASSES, multi_label=False, detailed=True).merge(parts[0]).merge(parts[1])
    rounded = [json.loads(json.dumps(e.summary()), parse_float=lambda x: round(float(x), 9)) for e in (merged, whole)]
    assert rounded[0] == rounded[1]
    assert merged.mistakes == whole.mistakes
    np.testing.assert_equal(merged.confusions.pairs(), whole.confusions.pairs())
    np.testing.assert_equal(merged.histograms[0].weights, whole.histograms[0].weights)
    with pytest.raises(ParameterError, match="same classes"):
        merged.merge(Evaluation(["a"], multi_label=False, detailed=True))


def test_the_most_confident_mistakes_are_kept_with_a_bounded_text():
    probabilities, true = sample()
    texts = [f"{row} " + "x" * 2000 for row in range(1, 301)]
    mistakes = evaluate(CLASSES, probabilities, true[:, None].tolist(), texts=texts).mistakes
    wrong = np.array(CLASSES)[probabilities.argmax(axis=1)] != true
    assert [m.row - 1 for m in mistakes] == np.argsort(-probabilities.max(axis=1) * wrong)[:25].tolist()
    assert all(m.text.startswith(f"{m.row} ") and len(m.text) == 500 and m.true == [true[m.row - 1]] for m in mistakes)


def test_binned_curves_have_the_exact_areas_to_three_decimals():
    probabilities, true = sample(5000, 2)
    positive, scores, weights = (
        evaluate(["a", "b"], probabilities, true[:, None].tolist(), size=2000).histograms[1].as_rows()
    )
    for area in (peer.roc_auc_score, peer.average_precision_score):
        exact = area(true == "b", probabilities[:, 1])
        assert area(positive, scores, sample_weight=weights) == pytest.approx(exact, abs=5e-4)


def test_a_hundred_thousand_classes_take_little_memory():
    classes, random = [str(k) for k in range(100_000)], np.random.default_rng(5)
    evaluation = evaluate(classes, random.dirichlet(np.ones(100_000), 10), [[str(k)] for k in range(10)])
    assert len(pickle.dumps(evaluation)) < 10_000_000
    assert sum(result["support"] for result in evaluation.summary()["classes"].values()) == 10


def test_only_the_rarest_confusions_are_forgotten(monkeypatch):
    monkeypatch.setattr(_details, "MAX_PAIRS", 20)
    confusions = _details.Confusions()
    for k in range(100):
        confusions.add(np.array([0, 0, k + 2]), np.array([1, 1, 0]), np.ones(3))
    assert len(confusions.pairs()[0]) <= 20
    assert [column[0] for column in confusions.pairs()] == [0, 1, 200]


@pytest.mark.parametrize(
    ("probabilities", "rows", "message"),
    [
        ([], [], "no labelled rows"),
        ([[0.5, 0.5]] * 2, [["a"], ["a", "b"]], "Row 2 has 2 labels"),
        ([[np.nan, 0.5]], [["a"]], "NaN"),
    ],
)
def test_what_cannot_be_scored_is_refused(probabilities, rows, message):
    with pytest.raises(DataError, match=message):
        evaluate(["a", "b"], probabilities, rows, size=1).summary()


def test_a_plain_evaluation_imports_nothing_heavy():
    code = "import sys, fastlearn.metrics._evaluation, fastlearn._report._table; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "fastlearn.metrics" in loaded
    assert not {"matplotlib", "scipy.sparse", "sklearn", "pyarrow"} & set(loaded)
