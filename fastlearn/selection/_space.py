"""The search space. A setting's values lie on *paths*, each of which leads away from its default."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fastlearn.inference import Predictor
from fastlearn.model import settings_for

Changes = dict[str, Any]

#: Those that gain most often come first, since time may run out.
SEARCHED = (
    *("passes", "initial_accumulator", "emphasis", "model", "learning_rate", "ngrams", "char_ngrams"),
    *("class_weight", "loss", "C", "alpha"),
)
_OF_FEATURES = ("ngrams", "char_ngrams")
_PENALTIES = {"l1", "l2", "C"}
_RATES = {"LinearSVM": 0.35, "NBSVM": 0.35, "LogisticRegression": 1.0}  # about the default ones
_USUAL_ACCUMULATOR = 0.1
_MOST_PASSES = 100
_IMBALANCED = 1.5  # the largest class over the smallest


class Space:
    """What can be changed in the `default` model. Whatever the user has `given` stays as it is."""

    def __init__(self, given: Mapping[str, Any], default: Predictor) -> None:
        self._given, estimator = given, default.learner.estimator
        self._fixed = {name for name, value in {**given, **(given.get("params") or {})}.items() if value is not None}
        if not isinstance(given.get("model", ""), str):  # an estimator keeps the settings that it has
            self._fixed |= {name for name, value in given["model"].get_params().items() if value}
        if self._fixed & _PENALTIES:
            self._fixed |= _PENALTIES
        self._features, totals = default.features.info(), default.learner.class_totals
        self._multi_label = default.decision.multi_label
        self._imbalanced = not self._multi_label and totals.max() > _IMBALANCED * totals.min()
        self._passes = getattr(estimator, "n_iter_", 1)
        self._accumulator = getattr(estimator, "initial_accumulator", None) or _USUAL_ACCUMULATOR

    def paths(self, name: str, start: Changes) -> list[list[Changes]]:
        """The settings to try, in order, that differ from `start` in this one."""
        learner = settings_for({**self._given, **start}).new_learner()
        if name in self._fixed or name not in {"model", *self._features, *learner.estimator.get_params()}:
            return []
        values = self._values(name, learner.name, start)
        if name == "model":  # another model starts from its own defaults
            start = {key: start[key] for key in _OF_FEATURES if key in start}
        if name == "learning_rate" and learner.name == "LinearSVM" and "initial_accumulator" not in self._fixed:
            start = (
                {"initial_accumulator": self._accumulator, **start}
                if self._accumulator != _USUAL_ACCUMULATOR
                else start
            )
        return [[{**start, name: value} for value in path] for path in values]

    def _values(self, name: str, learner: str, start: Changes) -> Sequence[Sequence[Any]]:
        if name == "model":
            counting = ("nbsvm", "nb") if self._features and not self._multi_label else ()
            return [[model] for model in ("logistic", *counting) if model != start.get("model")]
        if name == "passes":
            more, fewer = ([int(self._passes * factor) for factor in path] for path in ((2, 4, 8), (0.5, 0.25)))
            return [[n for n in more if n <= _MOST_PASSES], [n for n in fewer if n]]
        if name == "learning_rate":
            accumulator = start.get("initial_accumulator", self._accumulator) if learner == "LinearSVM" else 0.1
            return _around(_RATES.get(learner, 0.1) * (accumulator / _USUAL_ACCUMULATOR) ** (1 / 3), 1.7)
        if name == "initial_accumulator":
            return [path[:2] for path in _around(self._accumulator, 10)]
        if name == "char_ngrams":
            now = self._features["char_ngrams"]
            paths: list[list[Any]] = [[[1, 4], [1, 3]], [[2, 6]], [0]] if now else [[[3, 5]], [5]]
            return [[value for value in path if value != now] for path in paths]
        usual: dict[str, list[list[Any]]] = {
            "emphasis": [[0.5, 0.7, 1.0], [0.15, 0.0]],
            "ngrams": [[3, 4], [1]],
            "class_weight": [["balanced"]] if self._imbalanced else [],
            "loss": [["hinge"]] if learner == "LinearSVM" else [],
            "C": [[10.0, 3.0, 1.0, 0.3]],
            "alpha": [[0.3, 0.1, 0.03], [3.0]],
        }
        return usual[name]


def _around(value: float, factor: float) -> list[list[float]]:
    """A path down and a path up, in round numbers."""
    return [[float(f"{value * factor ** (sign * step):.2g}") for step in (1, 2, 3)] for sign in (-1, 1)]


def assignment(name: str, value: Any) -> str:
    """A setting as `--set` takes it."""
    return f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"


def described(changes: Changes) -> str:
    return " ".join(assignment(name, value) for name, value in changes.items()) or "the default"
