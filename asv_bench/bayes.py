"""The Bayes classifiers against scikit-learn's, and Newton's method against LIBLINEAR."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import Split, cached, corpus, data_file, matrix
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure
from asv_bench._profile import sized

SAME = "scikit-learn's"
GAP = 1e-6
NOTE = (
    "A whole `fit` and one prediction, since fastlearn derives its log-probabilities only when they are first needed; "
    "one thread. The generated matrix is that of the linear learners, where `MultinomialNB` on it is listed. Word "
    "counts are `CountVectorizer`'s, as it gives them. scikit-learn's `GaussianNB` refuses sparse input, so it is "
    "handed a dense copy that was made beforehand."
)


def _vectorised(name: str, vectoriser: str, ngrams: int = 1) -> Split:
    """A public corpus as one of scikit-learn's vectorisers gives it, with labels as numbers."""
    from sklearn.feature_extraction import text

    def make() -> Split:
        texts, words = corpus(name), getattr(text, vectoriser)(ngram_range=(1, ngrams))
        labels = np.unique(texts.y + texts.y_test, return_inverse=True)[1]
        X = words.fit_transform(texts.X)
        return Split(X, labels[: len(texts.y)], words.transform(texts.X_test), labels[len(texts.y) :])

    return cached(f"{name}-{vectoriser}-{ngrams}", make)


def _fit(model: Any, data: Split, repeat: int = 5) -> Run:
    first = data.X[:1]
    run, _ = measure(lambda: model.fit(data.X, data.y).predict(first), repeat=repeat)
    return run.scored(model.score(data.X_test, data.y_test))


_CASES = [
    ("BernoulliNB", None),
    ("ComplementNB", None),
    *((kind, name) for name in ("imdb", "20news") for kind in ("MultinomialNB", "BernoulliNB", "ComplementNB")),
]


@benchmark(
    "Naive Bayes",
    *(Row(f"`{kind}`, {f'{name} word counts' if name else 'generated matrix'}", SAME) for kind, name in _CASES),
    Row("`GaussianNB`, 2,000 rows of the generated matrix", SAME),
    Row("`TreeAugmentedNB`, generated matrix", "`BernoulliNB`", rival=False),
    note=NOTE,
)
def track_fit() -> Comparisons:
    from sklearn import naive_bayes

    generated = matrix()
    for kind, name in _CASES:
        data = _vectorised(name, "CountVectorizer") if name else generated
        yield _fit(getattr(fl, kind)(), data), _fit(getattr(naive_bayes, kind)(), data)
    few = Split(*(part[: sized(quick=50, full=2000)] for part in generated))
    dense = few._replace(X=few.X.toarray(), X_test=few.X_test.toarray())
    yield _fit(fl.GaussianNB(), few), _fit(naive_bayes.GaussianNB(), dense, repeat=2)
    yield _fit(fl.TreeAugmentedNB(), generated, repeat=2), _fit(fl.BernoulliNB(), generated)


def _adult() -> Split:
    X, y = fl.load_svmlight(data_file("files/svmlight/a9a"))
    return Split(X.astype(np.float64), (y > 0).astype(int), None, None)


_PROBLEMS: dict[str, Callable[[], Split]] = {
    "a9a": _adult,
    "imdb TF-IDF": functools.partial(_vectorised, "imdb", "TfidfVectorizer"),
    "imdb TF-IDF with bigrams": functools.partial(_vectorised, "imdb", "TfidfVectorizer", 2),
}


def _objective(model: Any, data: Split) -> float:
    weights = model.coef_[0]
    return np.logaddexp(0, (1 - 2 * data.y) * (data.X @ weights)).sum() + weights @ weights / 2


def _newton(**settings: Any) -> Any:
    return fl.LogisticRegression(solver="newton", C=1, fit_intercept=False, **settings)


def _liblinear(**settings: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver="liblinear", C=1, fit_intercept=False, **settings)


def _solve(make: Any, data: Split, optimum: float) -> Run:
    """The time with the loosest tolerance that comes within `GAP` of the optimum."""
    for tol in 10.0 ** np.arange(-2, -9, -0.5):
        model = make(tol=tol).fit(data.X, data.y)
        if _objective(model, data) <= optimum * (1 + GAP):
            break
    return measure(lambda: model.fit(data.X, data.y), repeat=3)[0].scored(_objective(model, data))


@benchmark(
    "Exact logistic regression",
    *(Row(f'`solver="newton"`, {name}', "LIBLINEAR", "objective", lower_is_better=True) for name in _PROBLEMS),
    Row('`solver="newton"`, imdb TF-IDF with bigrams: `n_jobs=2`', "`n_jobs=1`", rival=False),
    note="C = 1 with no intercept, since LIBLINEAR would penalise it; one thread unless stated. Each side has the "
    "loosest `tol`, in steps of √10, that brings it within 1e-6 of the objective that LIBLINEAR converges to.",
)
def track_newton() -> Comparisons:
    for load in _PROBLEMS.values():
        data = load()
        optimum = _objective(_liblinear(tol=1e-7).fit(data.X, data.y), data)
        yield _solve(_newton, data, optimum), _solve(_liblinear, data, optimum)
    two, one = (measure(functools.partial(_newton(n_jobs=n).fit, data.X, data.y), repeat=2)[0] for n in (2, 1))
    yield two, one
