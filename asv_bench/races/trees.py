"""Forests and boosting beside their peers. As a program, this prints the accuracy table of docs/trees.md."""

import sys
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import cached
from asv_bench._measure import call, fits, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import Split, corpus, sized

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


def _forests(name: str, data: Split) -> Rows:
    from sklearn.ensemble import RandomForestClassifier

    sides = ((fl.RandomForestClassifier, 1), (RandomForestClassifier, 1), (fl.RandomForestClassifier, 2))
    forests = [kind(sized(quick=4, full=50), n_jobs=threads, random_state=0) for kind, threads in sides]
    ours, theirs, two_threads = fits(data, *forests, tries=3)
    yield Row(f"forest, {name}: fit", "scikit-learn's", ours, theirs)
    our_answers, their_answers = in_turns(*(call(forest.predict, data.X_test) for forest in forests[:2]))
    yield Row(f"forest, {name}: predict", "scikit-learn's", our_answers, their_answers)
    yield Row(f"forest, {name}: fit with `n_jobs=2`", "`n_jobs=1`", two_threads, ours, rival=False)


def _boosting(name: str, data: Split) -> Row:
    from lightgbm import LGBMClassifier

    same: dict[str, Any] = {"n_estimators": sized(quick=4, full=100), "n_jobs": 1}
    ours, theirs = fits(data, fl.GradientBoostingClassifier(**same), LGBMClassifier(**same, verbose=-1), tries=3)
    return Row(f"boosting, {name}: fit", "LightGBM", ours, theirs)


@race(SECTION, NOTE)
def text() -> Rows:
    for name in ("imdb", "20news"):
        yield from _forests(name, _word_counts(name))
    yield _boosting("imdb", _word_counts("imdb"))


@race(SECTION, NOTE)
def table() -> Rows:
    yield from _forests("dense 100,000 × 50", _table())
    yield _boosting("dense 100,000 × 50", _table())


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
