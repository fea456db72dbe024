"""One pass of each linear learner, and of multinomial naive Bayes, over the generated matrix."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import Split, matrix
from asv_bench._declare import Comparisons, Figures, Row, benchmark, figures
from asv_bench._measure import Run, measure, measure_in_turns
from asv_bench._plot import LOSSES, MARGIN, MOST_PASSES, PERCENTS

SECTION = "Linear learners"
#: The penalty of Pegasos and of scikit-learn's SGD, whose own default of 1e-4 is up to a point less accurate here.
L2 = 1e-5
FLOOR = "one sparse matrix-vector product"
NOTE = (
    "A whole one-pass `fit`, with its checks and shuffling, on a generated 400,000 × 47,236 float32 TF-IDF matrix with "
    "85 non-zeros a row; one thread; scored on 100,000 other rows. `SGDClassifier` runs one epoch with "
    "`alpha=1e-5`, which is more accurate here than its default, and Pegasos has the same penalty. scipy's sparse "
    "matrix-vector product over the same matrix is the floor for any pass."
)

#: Each learner's name in the table, how to make it, and the `SGDClassifier` loss that it is compared with.
LEARNERS: dict[str, tuple[Callable[..., Any], str]] = {
    "`LogisticRegression`, AdaGrad": (lambda **more: fl.LogisticRegression(solver="adagrad", **more), "log_loss"),
    "`LogisticRegression`, SGD": (lambda **more: fl.LogisticRegression(solver="sgd", **more), "log_loss"),
    "`LinearSVM`": (lambda **more: fl.LinearSVM(**more), "hinge"),
    "`PegasosSVM`": (lambda **more: fl.PegasosSVM(l2=L2, **more), "hinge"),
}
NB = "`MultinomialNB`"


def _one_pass(name: str) -> Any:
    return LEARNERS[name][0](passes=1, random_state=0)


def _one_epoch(loss: str) -> Any:
    from sklearn.linear_model import SGDClassifier

    return SGDClassifier(loss=loss, alpha=L2, max_iter=1, tol=None, random_state=0)


def _fit(model: Any, data: Split, repeat: int) -> Run:
    run, _ = measure(lambda: model.fit(data.X, data.y), repeat=repeat)
    return run.scored(model.score(data.X_test, data.y_test))


@benchmark(
    SECTION,
    *(Row(name, f'`SGDClassifier(loss="{loss}")`') for name, (_, loss) in LEARNERS.items()),
    Row(NB, "scikit-learn's"),
    *(Row(f"{name}: against the floor", FLOOR, rival=False) for name in [*LEARNERS, NB, "`decision_function`"]),
    note=NOTE,
)
def track_two_classes() -> Comparisons:
    from sklearn.naive_bayes import MultinomialNB

    data = matrix()
    ours = {name: _one_pass(name) for name in LEARNERS} | {NB: fl.MultinomialNB()}
    theirs = {"log_loss": _one_epoch("log_loss"), "hinge": _one_epoch("hinge"), "nb": MultinomialNB()}
    models = ours | theirs
    weights = np.ones(data.X.shape[1], np.float32)
    works = {name: functools.partial(model.fit, data.X, data.y) for name, model in models.items()}
    others = {"scoring": lambda: ours["`LinearSVM`"].decision_function(data.X), FLOOR: lambda: data.X @ weights}
    runs = measure_in_turns(works | others, rounds=6)
    runs |= {name: runs[name].scored(model.score(data.X_test, data.y_test)) for name, model in models.items()}
    yield from ((runs[name], runs[loss]) for name, (_, loss) in LEARNERS.items())
    yield runs[NB], runs["nb"]
    yield from ((Run(runs[name].seconds), Run(runs[FLOOR].seconds)) for name in [*ours, "scoring"])


@benchmark(
    SECTION,
    Row("`LogisticRegression`, AdaGrad, 20 classes", '`SGDClassifier(loss="log_loss")`'),
    Row("`LinearSVM`, 20 classes", '`SGDClassifier(loss="hinge")`'),
    note=NOTE,
)
def track_twenty_classes() -> Comparisons:
    data = matrix(classes=20)
    for name in ("`LogisticRegression`, AdaGrad", "`LinearSVM`"):
        yield _fit(_one_pass(name), data, repeat=2), _fit(_one_epoch(LEARNERS[name][1]), data, repeat=1)


def _held_out_loss(model: Any, loss: str, data: Split) -> float:
    if loss == "log loss":
        return -np.log(model.predict_proba(data.X_test)[np.arange(len(data.y_test)), data.y_test]).mean()
    return np.maximum(0, 1 - (2 * data.y_test - 1) * model.decision_function(data.X_test)).mean()


def _learn_in_steps(model: Any, data: Split) -> Iterator[tuple[int, float]]:
    """Teach `model` ever more rows. Yields the percentage of a pass, and the seconds, that it has had so far."""
    edges = [len(data.y) * percent // 100 for percent in (0, *PERCENTS)]
    seconds = 0.0
    for done, step in itertools.product(range(MOST_PASSES), range(len(PERCENTS))):
        X, y = data.X[edges[step] : edges[step + 1]], data.y[edges[step] : edges[step + 1]]
        start = time.perf_counter()
        model.partial_fit(X, y)
        seconds += time.perf_counter() - start
        yield 100 * done + PERCENTS[step], seconds


@figures(
    list(LOSSES),
    [*(f"{percent}%" for percent in PERCENTS), "fit", "seconds to margin", "converged loss", "converged seconds"],
)
def track_convergence() -> Figures:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    data = matrix()
    exact = {
        "log loss": LogisticRegression(solver="liblinear", random_state=0),
        "hinge loss": LinearSVC(loss="hinge", C=1 / (L2 * len(data.y)), random_state=0),
    }
    solving = {loss: measure(functools.partial(model.fit, data.X, data.y))[0] for loss, model in exact.items()}
    for learner, loss in LOSSES.items():
        name = next(name for name in LEARNERS if learner in name)
        converged = _held_out_loss(exact[loss], loss, data)
        yield (learner, "converged loss"), converged
        yield (learner, "converged seconds"), solving[loss].seconds
        yield (learner, "fit"), _held_out_loss(_one_pass(name).fit(data.X, data.y), loss, data)
        model, reached = _one_pass(name), False
        for percent, seconds in _learn_in_steps(model, data):
            held_out = _held_out_loss(model, loss, data)
            if percent <= 100:
                yield (learner, f"{percent}%"), held_out
            if not reached and held_out <= converged * (1 + MARGIN):
                reached = True
                yield (learner, "seconds to margin"), seconds
            if reached and percent >= 100:
                break
