"""`partial_fit` on batches of each ordinary size: its time, and how far one pass gets."""

import itertools
from typing import Any

import fastlearn as fl

from ._inputs import Split, generated_matrix, sized
from .convergence import LEARNERS, hinge_loss, log_loss, one_pass

SIZES = sized(quick=(32,), full=(1, 32, 256, 2048))
_ROWS = sized(quick=256, full=20_480)


def batches(data: Split, size: int, rows: int) -> list[tuple[Any, Any]]:
    """The first so many rows, cut beforehand, since slicing a matrix takes longer than learning a row."""
    return [
        (data.X[first : first + size], data.y[first : first + size]) for first in range(0, min(rows, len(data.y)), size)
    ]


def learner(name: str) -> Any:
    return fl.MultinomialNB() if name == "nb" else one_pass(name)


class Call:
    params = ((*LEARNERS, "nb"), SIZES, (2, 20))
    param_names = ("learner", "rows a call", "classes")
    number, repeat = 20, 5

    def setup(self, name: str, size: int, classes: int) -> None:
        data = generated_matrix(classes)
        self.model = learner(name).partial_fit(data.X[:1000], data.y[:1000], classes=range(classes))
        self.batches = itertools.cycle(batches(data, size, 100 * size))

    def time_partial_fit(self, name: str, size: int, classes: int) -> None:
        self.model.partial_fit(*next(self.batches))


class OnePass:
    """Held-out figures after one pass over 20,480 rows."""

    params = (tuple(LEARNERS), SIZES)
    param_names = ("learner", "rows a call")

    def setup_cache(self) -> dict[tuple[str, int], tuple[float, float, float]]:
        data, figures = generated_matrix(), {}
        for size in SIZES:
            cut = batches(data, size, _ROWS)
            for name in LEARNERS:
                model = learner(name)
                for X, y in cut:
                    model.partial_fit(X, y)
                figures[name, size] = (
                    log_loss(model, data),
                    hinge_loss(model, data),
                    1 - model.score(data.X_test, data.y_test),
                )
        return figures

    def track_log_loss(self, figures: Any, name: str, size: int) -> float:
        return figures[name, size][0]

    def track_hinge_loss(self, figures: Any, name: str, size: int) -> float:
        return figures[name, size][1]

    def track_error_rate(self, figures: Any, name: str, size: int) -> float:
        return figures[name, size][2]

    track_log_loss.unit = "log loss"  # type: ignore[attr-defined]
    track_hinge_loss.unit = "hinge loss"  # type: ignore[attr-defined]
    track_error_rate.unit = "error rate"  # type: ignore[attr-defined]
