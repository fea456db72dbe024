"""Learning from the past and scoring the future, and scikit-learn's splitters."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection

import fastlearn as fl

QUICK = {"model": "svm", "char_ngrams": 0, "bits": 16, "passes": 2}


@pytest.fixture(scope="module")
def news():
    """Each 10 days have their own words for the classes, and there is nothing else to learn. The rows are shuffled."""
    random = np.random.default_rng(0)
    days, labels = np.arange(600) // 10, random.choice(["up", "down"], 600)
    texts = [
        f"{label}{day // 10} story {row} of the day" for row, (day, label) in enumerate(zip(days, labels, strict=True))
    ]
    frame = pd.DataFrame(
        {"when": pd.Timestamp("2023-12-01") + pd.to_timedelta(days, "D"), "label": labels, "text": texts}
    )
    return frame.iloc[random.permutation(600)].reset_index(drop=True)


WRITERS = {
    "iso.csv": lambda frame, path: frame.to_csv(path, index=False),
    "day-first.csv": lambda frame, path: frame.to_csv(path, index=False, date_format="%d/%m/%Y"),
    "numbers.tsv": lambda frame, path: frame.assign(when=frame["when"].rank() - 50).to_csv(path, sep="\t", index=False),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_holdout_is_the_latest_rows(name, news, tmp_path):
    WRITERS[name](news, tmp_path / name)
    model = fl.train(tmp_path / name, holdout=0.17, order_by="when", text="text", **QUICK)
    latest = news[news["when"] >= "2024-01-20"]
    assert (model.info()["rows"], model.holdout_["rows"]) == (500, 100)
    assert model.holdout_["accuracy"] == model.score(latest["text"].tolist(), latest["label"]) < 0.7


def test_each_fold_learns_only_from_earlier_rows(news, command, tmp_path):
    news.to_csv(tmp_path / "news.csv", index=False)
    flags = "--order-by", "when", "--text", "text", "--model", "svm", "--set", "char_ngrams=0", "--json"
    scores = json.loads(command("cv", tmp_path / "news.csv", *flags).stdout)
    assert [fold["rows"] for fold in scores["folds"]] == [100] * 5 and scores["accuracy"] < 0.6
    assert fl.cross_validate(tmp_path / "news.csv", text="text", **QUICK)["accuracy"] > 0.95


def test_rows_in_memory_take_values_or_a_column_and_agree_with_a_time_series_split(news):
    frame, labels, options = news[["when", "text"]], news["label"], {"text": "text", **QUICK}
    by_values, by_column = (fl.cross_validate(frame, labels, order_by=by, **options) for by in (news["when"], "when"))
    theirs = fl.cross_validate(frame, labels, order_by="when", cv=model_selection.TimeSeriesSplit(5), **options)
    assert by_values["folds"] == by_column["folds"] == theirs["folds"]


def test_tune_scores_the_future_too(news):
    model = fl.tune(news["text"].tolist(), news["label"], order_by=news["when"], trials=2, **QUICK)
    assert model.tuning_["trials"][0]["score"] < 0.6 and model.info()["rows"] == 600


@pytest.mark.parametrize(
    "splitter",
    [model_selection.StratifiedShuffleSplit(1, test_size=0.3, random_state=0), model_selection.GroupKFold(3)],
    ids=repr,
)
def test_a_splitter_gives_the_folds_that_it_gives_scikit_learn(splitter, topics, monkeypatch):
    (texts, labels), scored = topics(200, ("a", "b", "c"), shares=(0.5, 0.2, 0.3)), []
    groups = np.arange(200) ** 2 % 17 if "Group" in repr(splitter) else None
    predict = fl._selection._out_of_fold.predict_rows
    monkeypatch.setattr(fl._selection._out_of_fold, "predict_rows", lambda *a: scored.append(a[2]) or predict(*a))
    scores = fl.cross_validate(texts, labels, folds=splitter, group=groups, threads=1, **QUICK)
    wanted = list(splitter.split(texts, labels, groups))
    assert [np.flatnonzero(rows).tolist() for rows in scored] == [sorted(rows) for _, rows in wanted]
    assert fl.cross_validate(texts, labels, cv=wanted, **QUICK)["folds"] == scores["folds"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order_by": "date"}, "order_by.*date"),
        ({"order_by": "text"}, "needs numbers or dates: in row 1,"),
        ({"order_by": [None, *range(599)]}, "row 1 has none"),
        ({"order_by": range(7)}, "7 values, but there are 600 rows"),
        ({"order_by": [1, 2] * 300}, "6 different times, and there are 2"),
        ({"order_by": "when", "group": "label"}, "cannot go with"),
        ({"cv": [([0, 1], [1, 2])]}, "Fold 1 must have"),
        ({"cv": [([0, 1], [900])]}, "Fold 1 is no pair"),
    ],
)
def test_an_order_or_folds_that_make_no_sense_are_refused(options, message, news):
    with pytest.raises(fl.errors.FastlearnError, match=message):
        fl.cross_validate(news, text="text", **options, **QUICK)


def test_train_needs_a_holdout_for_it(news):
    with pytest.raises(fl.ParameterError, match="holdout"):
        fl.train(news, order_by="when")
