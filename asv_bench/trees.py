"""Forests and boosting beside their peers. `python -m asv_bench.trees` prints the accuracy table of docs/trees.md."""

import sys
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import Split, cached, corpus
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure
from asv_bench._profile import sized

SECTION = "Trees"
NOTE = (
    "Word counts from scikit-learn's `CountVectorizer`, as float32 CSR, scored on the test files. The dense table is "
    "`make_classification` with 20 informative and 10 redundant columns, scored on 20,000 other rows. Both sides have "
    "50 trees or 100 rounds, their other defaults, and one thread unless stated."
)
CORPORA = ("imdb", "20news", "banking77", "sms_spam", "zh_shopping")


def _word_counts(name: str) -> Split:
    def make() -> Split:
        from sklearn.feature_extraction.text import CountVectorizer

        texts, y, test_texts, y_test = corpus(name)
        words = CountVectorizer(dtype=np.float32)
        return Split(
            words.fit_transform(texts).sorted_indices(), np.array(y), words.transform(test_texts), np.array(y_test)
        )

    return cached(f"word-counts-{name}", make)


def _table() -> Split:
    from sklearn.datasets import make_classification

    rows = sized(quick=1000, full=100_000)
    X, y = make_classification(rows + rows // 5, 50, n_informative=20, n_redundant=10, random_state=0)
    X = X.astype(np.float32)
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def _fit(model: Any, data: Split, repeat: int = 1) -> Run:
    model.fit(data.X[:300], data.y[:300])  # loads the kernels
    run, _ = measure(lambda: model.fit(data.X, data.y), repeat=repeat)
    return run.scored(model.score(data.X_test, data.y_test))


def _predict(model: Any, data: Split) -> Run:
    return measure(lambda: model.predict(data.X_test), repeat=3)[0]


def _compare_forests(data: Split) -> Comparisons:
    from sklearn.ensemble import RandomForestClassifier

    trees = sized(quick=4, full=50)
    ours, theirs = (
        kind(trees, n_jobs=1, random_state=0) for kind in (fl.RandomForestClassifier, RandomForestClassifier)
    )
    one_thread = _fit(ours, data, repeat=2)
    yield one_thread, _fit(theirs, data)
    yield _predict(ours, data), _predict(theirs, data)
    yield _fit(ours.set_params(n_jobs=2), data, repeat=2), one_thread


def _forest_rows(name: str) -> list[Row]:
    return [
        Row(f"forest, {name}: fit", "scikit-learn's"),
        Row(f"forest, {name}: predict", "scikit-learn's"),
        Row(f"forest, {name}: fit with `n_jobs=2`", "`n_jobs=1`", rival=False),
    ]


@benchmark(SECTION, *_forest_rows("imdb"), *_forest_rows("20news"), Row("boosting, imdb: fit", "LightGBM"), note=NOTE)
def track_text() -> Comparisons:
    from lightgbm import LGBMClassifier

    imdb = _word_counts("imdb")
    yield from _compare_forests(imdb)
    yield from _compare_forests(_word_counts("20news"))
    rounds = sized(quick=4, full=100)
    ours = fl.GradientBoostingClassifier(n_estimators=rounds, n_jobs=1)
    yield _fit(ours, imdb, repeat=2), _fit(LGBMClassifier(n_estimators=rounds, n_jobs=1, verbose=-1), imdb)


@benchmark(
    SECTION, *_forest_rows("dense 100,000 × 50"), Row("boosting, dense 100,000 × 50: fit", "LightGBM"), note=NOTE
)
def track_table() -> Comparisons:
    from lightgbm import LGBMClassifier

    data, rounds = _table(), sized(quick=4, full=100)
    yield from _compare_forests(data)
    ours = fl.GradientBoostingClassifier(n_estimators=rounds, n_jobs=1)
    yield _fit(ours, data), _fit(LGBMClassifier(n_estimators=rounds, n_jobs=1, verbose=-1), data)


def print_stacking(names: list[str]) -> None:
    """For each corpus, the test accuracy of a stack of NB, an SVM and a forest, and of each of them alone."""
    print("| corpus | NB | SVM | forest | stack | stack − best |\n|---|--:|--:|--:|--:|--:|")
    for name in names:
        texts, y, test_texts, y_test = corpus(name)
        features = fl.TextVectorizer()
        X, X_test = features.fit_transform(texts), features.transform(test_texts)
        members = [
            ("nb", fl.MultinomialNB(alpha="auto")),
            ("svm", fl.LinearSVM()),
            ("forest", fl.RandomForestClassifier()),
        ]
        stack = fl.StackingClassifier(members, random_state=0).fit(X, y)
        scores = [100 * model.score(X_test, y_test) for model in (*stack.estimators_, stack)]
        cells = [name, *(f"{score:.1f}" for score in scores), f"{scores[-1] - max(scores[:-1]):+.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_stacking(sys.argv[1:] or list(CORPORA))
