"""Labels that are numbers: their classes, the answers, and every command that takes them."""

import gzip
import io
import json
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import fastlearn as fl
from fastlearn._data import all_keys
from fastlearn._labels import GradeCounts
from fastlearn._training import _corpus
from fastlearn.metrics import GradeEvaluation

SVM = {"model": "svm", "char_ngrams": 0, "bits": 16, "grades": True}


def graded(rows, seed=0):
    """Texts whose grade is the mean of their words' numbers, with some noise. They are sorted by it."""
    random = np.random.default_rng(seed)
    words = random.integers(0, 30, (rows, 5))
    grades = np.round(words.mean(axis=1) / 3 - 2 + random.normal(0, 0.2, rows), 3)
    order = np.argsort(grades)
    return [" ".join(f"w{word}" for word in row) for row in words[order]], grades[order]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grades")
    for name, (texts, grades) in {"train": graded(1500), "test": graded(400, 1)}.items():
        rows = {"id": range(len(texts)), "text": texts, "score": grades}
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(files):
    fl.train(files / "train.csv", output=files / "m.fl", **SVM)
    return fl.load(files / "m.fl")


def cut(grades, are_texts=True):
    return (
        GradeCounts(np.zeros(0), np.zeros(0), 0, are_texts)
        .merged(GradeCounts(np.array(grades, float), np.ones(len(grades)), len(grades), are_texts))
        .cut()
    )


def test_classes_are_quantiles_named_by_their_means():
    assert cut(range(100))[:2] == ((19.5, 39.5, 59.5, 79.5), (9.5, 29.5, 49.5, 69.5, 89.5))
    assert cut([0] * 990 + [1] * 10).values == (0, 1)
    assert len(cut(range(1000), are_texts=False).values) > 5


def test_a_long_tail_gets_classes_of_its_own():
    grades = np.random.default_rng(0).lognormal(0, 1, 10_000)
    found = cut(grades)
    classed = np.array(found.values)[np.searchsorted(found.edges, grades)]
    assert np.mean((classed - grades) ** 2) < 0.12 * grades.var()


@pytest.mark.parametrize("stray", [-999, 450])
def test_a_grade_far_from_all_others_is_pointed_out(stray):
    with pytest.warns(fl.errors.DataWarning, match=f"grade {stray} is far .* from 1 to 5"):
        cut([1, 2, 3, 4, 5] * 30 + [stray])


def test_scores_are_scipys_and_the_answers_are_not_shrunk(model, files):
    texts, grades = graded(400, 1)
    predicted, scores = model.predict(texts), model.evaluate(files / "test.csv")
    assert scores == model.evaluate(texts, grades) == json.loads(json.dumps(scores))
    assert scores["spearman"] == pytest.approx(spearmanr(predicted, grades)[0]) and scores["spearman"] > 0.93
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((predicted - grades) ** 2)))
    assert scores["mae"] == pytest.approx(np.abs(predicted - grades).mean())
    assert model.score(texts, grades) == pytest.approx(1 - scores["rmse"] ** 2 / grades.var())
    assert np.polyfit(predicted, grades, 1)[0] == pytest.approx(1, abs=0.12)
    assert spearmanr(predicted, model.predict_proba(texts) @ model.classes_)[0] == pytest.approx(1)
    assert model.predict([""]) == pytest.approx([graded(1500)[1].mean()], abs=1e-4)


def test_an_evaluation_weighs_merges_and_thins_its_rows(monkeypatch):
    predicted, grades, weights = np.random.default_rng(0).integers(0, 4, (3, 600)).astype(float)
    grades += predicted
    (whole := GradeEvaluation()).add(predicted, grades, weights)
    repeated = (np.repeat(own, weights.astype(int)) for own in (predicted, grades))
    assert whole.summary()["spearman"] == pytest.approx(spearmanr(*repeated)[0])
    monkeypatch.setattr("fastlearn.metrics._grades._MOST_ROWS", 200)
    parts = [GradeEvaluation(), GradeEvaluation()]
    for first in range(0, 600, 75):
        parts[first > 100].add(*(own[first : first + 75] for own in (predicted, grades, weights)))
    merged = parts[0].merge(parts[1])
    assert merged.sample.shape[1] <= 200 and merged.summary()["rmse"] == pytest.approx(whole.summary()["rmse"])
    assert merged.summary()["spearman"] == pytest.approx(whole.summary()["spearman"], abs=0.1)


def test_every_road_gives_one_model(model, files):
    texts, grades = graded(1500)
    frame, expected = pd.read_csv(files / "train.csv"), model.predict(texts[::50]).tolist()
    pipe = gzip.open(io.BytesIO(gzip.compress(frame.to_csv(sep=";", decimal=",").encode())))  # noqa: SIM115
    lines = io.BytesIO("".join(f"__label__{g} {text}\n" for text, g in zip(texts, grades, strict=True)).encode())
    for other in (fl.Model(**SVM).fit(texts, grades), *(fl.train(own, **SVM) for own in (frame, pipe, lines))):
        assert other.predict(texts[::50]).tolist() == expected


def test_a_large_file_is_graded_where_it_lies(model, files, monkeypatch):
    monkeypatch.setattr("fastlearn._training._indexed.LARGE_INPUT", 1000)
    monkeypatch.setattr("fastlearn._data._extents._EXTENT_BYTES", 64)
    monkeypatch.setattr("fastlearn._training._corpus.Corpus.read", None)  # it would spool the rows
    large = fl.train(files / "train.csv", holdout=0.2, **SVM)
    assert large.holdout_["rmse"] == pytest.approx(model.evaluate(files / "test.csv")["rmse"], rel=0.2)


def test_held_out_rows_keep_their_grades_and_their_times_when_random_keys_are_equal(files, monkeypatch):
    """Among millions of rows some are."""
    monkeypatch.setattr(
        _corpus, "all_keys", lambda *given: all_keys(*given) & np.uint32([15 << 28, 2**32 - 1, 2**32 - 1])
    )
    rows = len(pd.read_csv(files / "train.csv"))
    held_out = fl.train(files / "train.csv", holdout=0.25, order_by=np.arange(rows) % 4, **SVM).holdout_
    assert held_out["rows"] == rows // 4 and held_out["spearman"] > 0.9


@pytest.mark.parametrize("name", ["nb", "boost", "tree", "svm"])
def test_a_table_is_graded_explained_and_exported(name, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.uniform(0, 9, 400), "kind": random.choice(["a", "b"], 400)})
    grades = 1000 * (frame["size"] + 4 * (frame["kind"] == "a") + random.normal(0, 1, 400))
    settings = {"n_estimators": 20, "learning_rate": 0.2} if name == "boost" else {}
    model = fl.Model(name, grades=True, params=settings).fit(frame[:300], grades[:300])
    assert model.evaluate(frame[300:], grades[300:])["spearman"] > 0.75
    why = model.explain(row := {"size": 4.5, "kind": "a"})
    assert why["grade"] == model.predict([row])[0] == pytest.approx(why["score"], rel=0.001)
    model.export(tmp_path / "graded.py")
    exported = runpy.run_path(tmp_path / "graded.py")["predict"](frame[300:].to_dict("records"))
    assert exported == pytest.approx(model.predict(frame[300:]), abs=0.03 * grades.std())  # an export is compact


def test_words_are_explained_by_what_they_do_to_the_grade(model):
    tops = {side: int(words[0]["word"][1:3]) for side, words in model.explain()["classes"].items()}
    assert tops["higher grades"] >= 26 and tops["lower grades"] <= 3
    why = model.explain("w28 w2 w20 w13")
    shares = {word["word"]: word["share"] for word in why["words"]}
    assert shares["w28"] > shares["w20"] > 0 > shares["w2"]
    assert sum(shares.values()) + why["bias"] == pytest.approx(why["grade"], abs=1e-4)


def test_compact_and_exported_models_give_the_same_grades(model, tmp_path):
    texts = [*graded(100, 2)[0], "", "w29 w29 w28"]
    model.export(tmp_path / "graded.py")
    model.compact(output=tmp_path / "small.fl")
    for predict in (runpy.run_path(tmp_path / "graded.py")["predict"], fl.load(tmp_path / "small.fl").predict):
        assert predict(texts) == pytest.approx(model.predict(texts), abs=0.03)


def test_predict_and_filter_give_the_number(model, files, tmp_path):
    expected = model.predict(graded(400, 1)[0])
    assert list(map(float, "".join(model.predict_lines(files / "test.csv")).splitlines())) == pytest.approx(
        expected, abs=1e-5
    )
    for name, read in (("out.parquet", pd.read_parquet), ("out.csv.gz", pd.read_csv)):
        model.predict_file(files / "test.csv", tmp_path / name, keep="text")
        assert read(tmp_path / name).to_dict("list") == {
            "text": graded(400, 1)[0],
            "prediction": pytest.approx(expected, abs=1e-5),
        }
    model.filter(files / "test.csv", tmp_path / "kept", min_score=3.5, score_column="grade")
    assert pd.read_csv(tmp_path / "kept/test.csv")["grade"].tolist() == pytest.approx(expected[expected >= 3.5])


def test_a_model_goes_on_learning_with_its_own_classes(files):
    texts, grades = graded(1500)
    model = fl.Model(**SVM).fit(texts[::15], grades[::15])
    classes, before = model.classes_.tolist(), model.evaluate(files / "test.csv")["rmse"]
    model.partial_fit(texts[:1], [-50]).update(files / "train.csv")
    assert model.classes_.tolist() == classes and model.evaluate(files / "test.csv")["rmse"] < 0.8 * before
    with pytest.warns(fl.errors.DataWarning, match="another scale"):
        model.evaluate(pd.DataFrame({"text": texts, "score": 20 * grades}))


def test_cross_validation_and_tuning_go_by_the_exact_grades(model, files, tmp_path):
    pytest.importorskip("matplotlib")
    scores = fl.cross_validate(files / "train.csv", folds=3, report=tmp_path / "cv.html", **SVM)
    assert scores["rmse"] == pytest.approx(model.evaluate(files / "test.csv")["rmse"], rel=0.25)
    assert scores["baseline"]["rmse"] == pytest.approx(graded(1500)[1].std()) and scores["std"]["spearman"] < 0.05
    assert "Spearman" in (page := (tmp_path / "cv.html").read_text(encoding="utf-8")) and "<svg" in page
    tuned = fl.tune(*graded(300), trials=2, metric="rmse", validation=graded(100, 1), **SVM)
    assert tuned.tuning_["trials"][0]["score"] == pytest.approx(
        fl.Model(**SVM).fit(*graded(300)).evaluate(*graded(100, 1))["rmse"]
    )


def test_the_command_fails_for_a_worse_model(files, model, command):
    texts, grades = graded(1500)
    fl.Model(**SVM).fit(texts[::30], grades[::30]).save(files / "worse.fl")
    done = command("evaluate", "worse.fl", "test.csv", "--against", "m.fl", "--fail-if-worse", cwd=files, status=3)
    assert "RMSE" in done.stdout and "worse in spearman" in done.stderr


@pytest.mark.parametrize(
    ("cell", "message"),
    [("good", "'good' is not a number"), ("", "empty"), ("inf", "not a number"), ('"1,500"', "decimal")],
)
def test_a_label_that_is_no_number_is_a_bad_row(cell, message):
    data = f"text,score\na fine film,4\na dull film,1\nso so,{cell}\nquite good,3\n".encode()
    with pytest.raises(fl.DataError, match=f":4: .*{message}"):
        fl.train(io.BytesIO(data), **SVM)
    with pytest.warns(fl.errors.DataWarning, match="Skipped 1"):
        assert fl.train(io.BytesIO(data), skip_bad_rows=True, **SVM).classes_.tolist() == [1, 3, 4]


def test_what_grades_cannot_do_is_refused_with_the_cause(model, files, tmp_path):
    data, classes = files / "test.csv", fl.Model("svm").fit(["a", "b"], [0, 1])
    for call, message in [
        (lambda: fl.train(data, label="score"), "measurements .* grades=True"),
        (lambda: fl.Model().fit(*graded(50)), "measurements .* grades=True"),
        (lambda: fl.Model(**SVM).fit(["a", "b"], [2, 2]), "Every row has the grade 2"),
        (lambda: fl.Model(**SVM).fit(["a", "b"], [2, None]), "finite number"),
        (lambda: fl.Model(**SVM, multi_label=True).fit(["a", "b"], [1, 2]), "one number"),
        (lambda: fl.Model(**SVM).partial_fit(["a", "b"], [1, 2]), "a stream does not have them"),
        (lambda: model.threshold(data, target=1, f_beta=1), "no threshold"),
        (lambda: list(model.predict_lines(data, top_k=2)), "predicts a number"),
        (lambda: model.filter(data, tmp_path, target=1), "grade is the score"),
        (lambda: model.evaluate(data, against=classes), "cannot be compared"),
        (lambda: fl.tune(data, metric="accuracy", **SVM), "spearman"),
        (lambda: fl.audit(data, **SVM), "wrong classes"),
    ]:
        with pytest.raises(fl.FastlearnError, match=message):
            call()


@pytest.mark.parametrize(
    ("name", "spearman", "rmse"), [("film_snippets", 0.702, 1.40), ("emobank", 0.540, 0.291), ("naver", 0.564, 2.28)]
)
def test_grades_beat_ridge(data_file, name, spearman, rmse):
    """The figures are those of scikit-learn's Ridge on TF-IDF of words and bigrams, or for Korean of characters."""
    scores = fl.train(data_file(f"grades/{name}.train.tsv.gz"), grades=True).evaluate(
        data_file(f"grades/{name}.test.tsv.gz")
    )
    assert scores["spearman"] >= spearman + 0.03 and scores["rmse"] <= 1.01 * rmse
