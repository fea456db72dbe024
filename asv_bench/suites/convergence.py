"""How far one pass over a matrix gets."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import fastlearn as fl

from ._inputs import Split, generated_matrix

#: The penalty of Pegasos, and of its peers. scikit-learn's own default of 1e-4 is up to a point less accurate here.
L2 = 1e-5
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "adagrad": ("LogisticRegression", {"solver": "adagrad"}),
    "sgd": ("LogisticRegression", {"solver": "sgd"}),
    "svm": ("LinearSVM", {}),
    "pegasos": ("PegasosSVM", {"l2": L2}),
}
PERCENTS = (1, 2, 5, 10, 20, 50, 100)


class Point(NamedTuple):
    """A model's held-out figures, and the time that it has spent learning."""

    log_loss: float
    hinge_loss: float
    error_rate: float
    seconds: float


Curves = dict[str, dict[int, Point]]


def one_pass(learner: str) -> Any:
    name, settings = LEARNERS[learner]
    return getattr(fl, name)(passes=1, random_state=0, **settings)


def log_loss(model: Any, data: Split) -> float:
    return -np.log(model.predict_proba(data.X_test)[np.arange(len(data.y_test)), data.y_test]).mean().item()


def hinge_loss(model: Any, data: Split) -> float:
    return np.maximum(0, 1 - (2 * data.y_test - 1) * model.decision_function(data.X_test)).mean().item()


def curve(learner: str, data: Split, percents: tuple[int, ...] = PERCENTS) -> Iterator[tuple[int, Point]]:
    """Feed one pass through `partial_fit`, and yield the figures after each percentage of it."""
    model, first, seconds = one_pass(learner), 0, 0.0
    for percent in percents:
        stop = len(data.y) * percent // 100
        X, y, start = data.X[first:stop], data.y[first:stop], time.perf_counter()
        model.partial_fit(X, y)
        first, seconds = stop, seconds + time.perf_counter() - start
        yield (
            percent,
            Point(log_loss(model, data), hinge_loss(model, data), 1 - model.score(data.X_test, data.y_test), seconds),
        )


class _SinglePass:
    params = (tuple(LEARNERS), PERCENTS)
    param_names = ("learner", "percent of one pass")

    def setup_cache(self) -> Curves:
        data = generated_matrix()
        return {learner: dict(curve(learner, data)) for learner in LEARNERS}


class LogLoss(_SinglePass):
    unit = "log loss"

    def track_log_loss(self, curves: Curves, learner: str, percent: int) -> float:
        return curves[learner][percent].log_loss


class HingeLoss(_SinglePass):
    params = (("svm", "pegasos"), PERCENTS)  # type: ignore[assignment]
    unit = "hinge loss"

    def track_hinge_loss(self, curves: Curves, learner: str, percent: int) -> float:
        return curves[learner][percent].hinge_loss


class Errors(_SinglePass):
    unit = "error rate"

    def track_error_rate(self, curves: Curves, learner: str, percent: int) -> float:
        return curves[learner][percent].error_rate
