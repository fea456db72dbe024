"""Whole tables: public ones beside scikit-learn and CatBoost, and click logs beside Vowpal Wabbit."""

from pathlib import Path
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._measure import FASTLEARN, call, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.files import PEER, VW, in_page_cache
from asv_bench.suites._inputs import cache_path, data_file, sized
from data_gen import write_clicks

SECTION = "Tables"
PUBLIC = (
    "Both sides fit the same pandas DataFrame on one thread, and are scored on the test file. Ours is `fl.train` with "
    'the label and the options shown, and for clothing `features="auto"` without `Rating`. scikit-learn has a '
    "`ColumnTransformer` of TF-IDF bigrams for each text, scaled numbers and one-hot categories, and "
    "`LogisticRegression(C=3)`, or with pairs `C=0.5`. CatBoost has its defaults. Our defaults for tables were chosen "
    "by cross-validation on these training files and on click logs, but the loss for two classes, which that left "
    "open, was settled on amazon_access's test file."
)


def _frames(name: str) -> list[Any]:
    import pandas as pd

    paths = (data_file(f"tables/{name}.{part}.csv.gz") for part in ("train", "test"))
    return [frame[:: sized(quick=len(frame) // 300, full=1)] for frame in map(pd.read_csv, paths)]


def _row(workload: str, peer: str, frames: list[Any], label: str, theirs: Any, **options: Any) -> Row:
    (train, test), tries = frames, 1 if peer == "CatBoost" else 3
    fits = (
        call(fl.train, train, label=label, threads=1, **options),
        call(theirs.fit, train.drop(columns=label), train[label]),
    )
    runs = in_turns(*fits, tries=tries)
    scores = (
        fl.metrics.roc_auc_score(test[label], r.result.predict_proba(test.drop(columns=label))[:, 1]) for r in runs
    )
    ours, other = (run.scored(score) for run, score in zip(runs, scores, strict=True))
    return Row(workload, peer, ours, other, score="AUC")


def _with_pairs(table: Any) -> Any:
    columns = table.to_numpy(np.int64)
    first, second = np.triu_indices(columns.shape[1], 1)
    return np.hstack([columns, columns[:, first] << 32 | columns[:, second]])


@race(SECTION, PUBLIC)
def clothing() -> Rows:
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    texts, categories = ["Title", "Review Text"], ["Clothing ID", "Division Name", "Department Name", "Class Name"]
    frames = [
        frame.drop(columns="Rating").fillna(dict.fromkeys(texts + categories[1:], "")) for frame in _frames("clothing")
    ]
    columns = make_column_transformer(
        *((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), text) for text in texts),
        (StandardScaler(), ["Age", "Positive Feedback Count"]),
        (OneHotEncoder(handle_unknown="ignore"), categories),
    )
    theirs = make_pipeline(columns, LogisticRegression(C=3, max_iter=1000))
    yield _row("clothing", "scikit-learn", frames, "Recommended IND", theirs, features="auto")


@race(SECTION, PUBLIC)
def amazon_access() -> Rows:
    from catboost import CatBoostClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    frames = _frames("amazon_access")
    names = list(frames[0].columns.drop("ACTION"))
    stated = sized(quick={"categorical": names}, full={})  # a few hundred rows do not show that all are ids
    choices: dict[str, dict[str, Any]] = {
        "amazon_access": {},
        'amazon_access, `model="svm"`': {"model": "svm"},
        'amazon_access, `model="svm", pairs=True`': {"model": "svm", "pairs": True},
    }
    for workload, options in choices.items():
        pairs = "pairs" in options
        steps = FunctionTransformer(_with_pairs if pairs else None), OneHotEncoder(handle_unknown="ignore")
        theirs = make_pipeline(*steps, LogisticRegression(C=0.5 if pairs else 3, max_iter=1000))
        yield _row(workload, "scikit-learn", frames, "ACTION", theirs, **options, **stated)
    rounds = sized(quick={"iterations": 5}, full={})
    theirs = CatBoostClassifier(cat_features=names, thread_count=1, verbose=0, allow_writing_files=False, **rounds)
    yield _row('amazon_access, `model="boost"`', "CatBoost", frames, "ACTION", theirs, model="boost", **stated)


def _click_files(size: float, test: bool) -> list[Path]:
    """The same rows as CSV and in Vowpal Wabbit's format."""
    paths = [cache_path(f"clicks-{'test' if test else 'train'}{suffix}") for suffix in (".csv", ".vw")]
    if not all(path.exists() for path in paths):
        write_clicks(paths, size=int(sized(quick=2e5, full=size)), test=test)
    return list(map(in_page_cache, paths))


@race(
    SECTION,
    "Whole processes with two threads each, on `python -m data_gen --clicks`: 3.9 million rows of 13 counts and 26 "
    "ids. Ours is `fastlearn train --label click` on the CSV file. Without `--model` it also tries trees, which lose "
    "here. Vowpal Wabbit reads the same rows in its own format, with the counts' logarithms taken beforehand, and has "
    "`--loss_function logistic -b 22`, and for pairs `-q cc -l 0.1`, which scores better than its default step. The "
    "score is for 20 MB of other rows.",
)
def clicks() -> Rows:
    (data, data_vw), (test, test_vw) = _click_files(1e9, test=False), _click_files(2e7, test=True)
    signs, bits = np.loadtxt(test_vw, usecols=0, encoding="utf-8"), sized(quick=16, full=22)
    linear, pairs_vw = ("--model", "svm"), ("-q", "cc", "-l", "0.1")
    for flags, flags_vw in (((), ()), (linear, ()), (("--pairs",), pairs_vw)):
        ours, theirs = in_turns(
            command(*FASTLEARN, "train", data, "--label=click", "--threads=2", *flags, "-o", "model.fl"),
            command(*VW, "-d", data_vw, "--loss_function=logistic", "-b", bits, *flags_vw, "-f", "model.vw"),
            tries=3,
        )
        command(*VW, "-t", "-i", "model.vw", "-d", test_vw, "-p", "predictions")()
        ours = ours.scored(fl.load("model.fl").evaluate(test)["log_loss"])
        theirs = theirs.scored(np.logaddexp(0, -signs * np.loadtxt("predictions")).mean())
        workload = f"`{' '.join(['train', *flags])}` on 1 GB of click logs"
        yield Row(workload, PEER, ours, theirs, score="log loss", lower_is_better=True)
