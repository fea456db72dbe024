"""The Bayes classifiers against scikit-learn's, and Newton's method against LIBLINEAR."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import cached, matrix
from asv_bench._measure import Run, Trial, call, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import Split, corpus, data_file, sized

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


def _fit_both(ours: Any, theirs: Any, data: Split, their_data: Split) -> tuple[Run, Run]:
    def fit(model: Any, data: Split) -> Trial:
        first = data.X[:1]
        return call(lambda: model.fit(data.X, data.y).predict(first))

    one, other = in_turns(fit(ours, data), fit(theirs, their_data), warm=True)
    return one.scored(ours.score(*data[2:])), other.scored(theirs.score(*their_data[2:]))


@race("Naive Bayes", NOTE)
def fit() -> Rows:
    from sklearn import naive_bayes

    generated, kinds = matrix(), ("MultinomialNB", "BernoulliNB", "ComplementNB")
    counts = {f"{name} word counts": _vectorised(name, "CountVectorizer") for name in ("imdb", "20news")}
    for name, data in {"generated matrix": generated, **counts}.items():
        for kind in kinds[1:] if data is generated else kinds:
            runs = _fit_both(getattr(fl, kind)(), getattr(naive_bayes, kind)(), data, data)
            yield Row(f"`{kind}`, {name}", SAME, *runs)
    few = Split(*(part[: sized(quick=50, full=2000)] for part in generated))
    dense = few._replace(X=few.X.toarray(), X_test=few.X_test.toarray())
    runs = _fit_both(fl.GaussianNB(), naive_bayes.GaussianNB(), few, dense)
    yield Row("`GaussianNB`, 2,000 rows of the generated matrix", SAME, *runs)
    runs = _fit_both(fl.TreeAugmentedNB(), fl.BernoulliNB(), generated, generated)
    yield Row("`TreeAugmentedNB`, generated matrix", "`BernoulliNB`", *runs, rival=False)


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


def _solve(make: Any, data: Split, optimum: float) -> Trial:
    """A fit with the loosest tolerance that comes within `GAP` of the optimum."""
    for tol in 10.0 ** np.arange(-2, -9, -0.5):
        model = make(tol=tol).fit(data.X, data.y)
        if _objective(model, data) <= optimum * (1 + GAP):
            break
    return call(model.fit, data.X, data.y)


@race(
    "Exact logistic regression",
    "C = 1 with no intercept, since LIBLINEAR would penalise it; one thread unless stated. Each side has the "
    "loosest `tol`, in steps of √10, that brings it within 1e-6 of the objective that LIBLINEAR converges to.",
)
def newton() -> Rows:
    for name, load in _PROBLEMS.items():
        data = load()
        optimum = _objective(_liblinear(tol=1e-7).fit(data.X, data.y), data)
        runs = in_turns(_solve(_newton, data, optimum), _solve(_liblinear, data, optimum), tries=3)
        ours, theirs = (run.scored(_objective(run.result, data)) for run in runs)
        yield Row(f'`solver="newton"`, {name}', "LIBLINEAR", ours, theirs, "objective", lower_is_better=True)
    two, one = in_turns(*(call(_newton(n_jobs=n).fit, data.X, data.y) for n in (2, 1)), tries=3)
    yield Row(f'`solver="newton"`, {name}: `n_jobs=2`', "`n_jobs=1`", two, one, rival=False)
