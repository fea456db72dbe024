"""The search space. Each point in it is reached from the default settings by some *moves*."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from fastlearn._inference import Predictor
from fastlearn._training import Settings

Changes = dict[str, Any]

_OF_FEATURES = ("ngrams", "char_ngrams", "pairs")
_PENALTIES = {"l1", "l2", "C"}
_RATES = {"LinearSVM": 0.35, "NBSVM": 0.35, "LogisticRegression": 1.0}  # about the default ones
_USUAL_ACCUMULATOR = 0.1
_MOST_PASSES = 100
_IMBALANCED = 1.5  # the largest class over the smallest


class Move(NamedTuple):
    """One direction for one setting. Each time that the move is made, the setting takes the next value."""

    setting: str
    #: For `passes`, `initial_accumulator` and `learning_rate`, these are factors for the default's value.
    values: tuple[Any, ...]


Point = tuple[Move, ...]

_LOGISTIC = Move("model", ("logistic",))
_BALANCED = Move("class_weight", ("balanced",))
_SMALLER_STEPS = Move("learning_rate", (0.6, 0.35, 0.2))
_FIRST_FOR = {"macro_f1": _BALANCED, "log_loss": _LOGISTIC}


class Space:
    """What can be changed in the `default` model. Whatever the user has `given` stays as it is."""

    def __init__(
        self, given: Mapping[str, Any], settings_with: Callable[[Changes], Settings], default: Predictor, metric: str
    ) -> None:
        self._settings_with, estimator = settings_with, default.learner.settings
        self._fixed = {name for name, value in {**given, **(given.get("params") or {})}.items() if value is not None}
        if not isinstance(given.get("model", ""), str):  # an estimator keeps the settings that it has
            self._fixed |= {name for name, value in given["model"].get_params().items() if value}
        if given.get("model") == "auto":
            self._fixed -= {"model"}
        if self._fixed & _PENALTIES:
            self._fixed |= _PENALTIES
        self._features, totals = default.features.info(), default.learner.class_totals
        self._multi_label = default.decision.multi_label
        self._imbalanced = not self._multi_label and totals.max() > _IMBALANCED * totals.min()
        self._passes = getattr(default.learner, "passes", 1) or 1
        self._accumulator = getattr(estimator, "initial_accumulator", None) or _USUAL_ACCUMULATOR
        self._has_trees = any(member.recipe.threaded for member in settings_with({}).members)
        self._is_pegasos = default.learner.name == "PegasosSVM"
        moves = (move for move in dict.fromkeys(self._moves()) if move.setting not in self._fixed)
        #: Those that gain most, and most often, come first, since time may run out.
        self.moves = sorted(moves, key=lambda move: move != _FIRST_FOR.get(metric))

    def _moves(self) -> Iterator[Move]:
        """A move may come twice, and then has the earlier place. Those that won on no public corpus are left out."""
        characters = self._features.get("char_ngrams")
        if self._has_trees:
            yield from (Move("n_estimators", (300, 600)), Move("max_leaf_nodes", (63, 127)))
            yield Move("min_samples_leaf", (5, 20))
        yield Move("passes", (2, 4, 8))
        if self._multi_label:
            yield _SMALLER_STEPS
        if isinstance(characters, list):
            yield Move("char_ngrams", ((1, 4), (1, 3)))
        elif not self._has_trees:
            yield Move("char_ngrams", ((3, 5), (2, 5)) if characters else (5, (3, 5), (2, 5)))
        if list(self._features.get("columns", {}).values()).count("category") > 1:
            yield Move("pairs", (not self._features["pairs"],))
        yield Move("initial_accumulator", (0.1, 0.01))
        yield Move("ngrams", (3, 4))
        yield Move("ngrams", (1,))
        yield Move("alpha", (0.1, 0.01, 0.001))
        if not self._has_trees:
            yield _LOGISTIC
        yield _SMALLER_STEPS
        yield Move("emphasis", (0.6, 1.0))
        yield Move("learning_rate", (1.7, 3, 5))
        yield Move("initial_accumulator", (10, 100))
        if self._imbalanced:
            yield _BALANCED
        if self._is_pegasos:  # which has no steps to set
            yield Move("C", (10.0, 3.0, 1.0, 0.3))

    def moved(self, point: Point, move: Move) -> Point | None:
        """The point one move on, if that can be made. Another model keeps only the features' settings."""
        if point.count(move) == len(move.values):
            return None
        if move.setting == "model":
            return (*(made for made in point if made.setting in _OF_FEATURES), move)
        if any(made.setting == move.setting and made != move for made in point):
            return None
        learners = (member.new_learner() for member in self._settings_with(self.changes(point)).members)
        if move.setting not in self._features and not all(move.setting in own.usable_settings() for own in learners):
            return None
        return (*point, move) if 0 < self.changes((*point, move)).get("passes", 1) <= _MOST_PASSES else None

    def changes(self, point: Point) -> Changes:
        """The point's settings, where they differ from the default ones."""
        values = {move.setting: move.values[times - 1] for move, times in Counter(point).items()}
        if "passes" in values:
            values["passes"] = int(self._passes * values["passes"])
        accumulator = _rounded(self._accumulator * values.get("initial_accumulator", 1))
        if "initial_accumulator" in values:
            values["initial_accumulator"] = accumulator
        if "learning_rate" in values:
            values |= self._steps(values.get("model"), values["learning_rate"], accumulator)
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def _steps(self, model: str | None, factor: float, accumulator: float) -> Changes:
        """A stated learning rate turns off the accumulator for short texts, so that is stated with it."""
        learner = self._settings_with({"model": model} if model else {}).new_learner().name
        rate = _RATES.get(learner, 0.1) * factor
        if learner != "LinearSVM" or accumulator == _USUAL_ACCUMULATOR:
            return {"learning_rate": _rounded(rate)}
        steps = {"learning_rate": _rounded(rate * (accumulator / _USUAL_ACCUMULATOR) ** (1 / 3))}
        return steps if "initial_accumulator" in self._fixed else {**steps, "initial_accumulator": accumulator}

    def effort(self, point: Point) -> float:
        """About how many times as long as the default's its training takes. Half of that goes on the passes."""
        return float(1 + self.changes(point).get("passes", self._passes) / max(self._passes, 1)) / 2


def outputs_of(predictor: Predictor) -> int:
    """The weights that a dense table has for each feature."""
    classes = len(predictor.learner.classes)
    return classes if classes > 2 or predictor.decision.multi_label else 1


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def assignment(name: str, value: Any) -> str:
    """A setting as `--set` takes it."""
    return f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"


def described(changes: Changes) -> str:
    return " ".join(assignment(name, value) for name, value in changes.items()) or "the default"
