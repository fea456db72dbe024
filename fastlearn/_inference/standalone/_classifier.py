"""From inputs to probabilities and labels."""

import base64
import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

ROWS_AT_ONCE = 512
NEAR_THE_ENDS = 0.1


def unpack(packed: bytes) -> list[Any]:
    """The arrays in the base64 of an .npz file."""
    with np.load(io.BytesIO(base64.b64decode(packed)), allow_pickle=False) as arrays:
        return list(arrays.values())


def build(kind: Any, description: dict[str, Any], arrays: list[Any]) -> Any:
    """Features or a learner, from settings and the positions of named arrays."""
    return kind(description["settings"], {name: arrays[k] for name, k in description["arrays"].items()})


class Classifier:
    """The mean of one or more members, each a pair of features and a learner. All features `read` inputs alike.

    Nothing in it changes when it predicts, so threads may share it.
    """

    def __init__(
        self, classes: list[Any], members: list[tuple[Any, Any]], settings: dict[str, Any], priors: Any
    ) -> None:
        self.classes, self.members, self.settings, self.priors = classes, members, settings, priors

    def predict(self, inputs: Any) -> list[Any]:
        """Each input's label, or None if the model abstains. A multi-label model gives lists, the likeliest first."""
        return [self.decide(chances) for table in self.tables(inputs) for chances in table]

    def predict_proba(self, inputs: Any) -> Any:
        """An array with a row for each input, and a column for each of `classes`."""
        return np.vstack([np.zeros((0, len(self.classes))), *self.tables(inputs)])

    def tables(self, inputs: Any) -> Iterator[Any]:
        items = self.members[0][0].read(inputs)
        while some := list(itertools.islice(items, ROWS_AT_ONCE)):
            yield sum(self.probabilities(*member, some) for member in self.members) / len(self.members)

    def probabilities(self, features: Any, learner: Any, items: list[Any]) -> Any:
        """An input of which little is known leans towards the priors."""
        rows = list(map(features.row, items))
        trust = np.array([[min(row.known / self.settings["enough_known"], 1)] for row in rows])
        return trust * learner.probabilities(rows) + (1 - trust) * self.priors

    def grade(self, expected: float, grades: dict[str, Any]) -> float:
        """The expected value, stretched away from the mean but kept in range."""
        mean = float(self.priors @ self.classes)
        least = grades["lowest"] + NEAR_THE_ENDS * max(expected - grades["values"][0], 0)
        most = grades["highest"] - NEAR_THE_ENDS * max(grades["values"][-1] - expected, 0)
        return float(min(max(mean + grades["stretch"] * (expected - mean), least), most))

    def decide(self, chances: Any) -> Any:
        """A class with a threshold is given exactly when it reaches it."""
        if self.settings["grades"]:
            return self.grade(float(chances @ self.classes), self.settings["grades"])
        ranks = chances.copy()
        for position, threshold in self.settings["thresholds"].items():
            ranks[position] += 2 if chances[position] >= threshold else -2
        best = ranks.argmax()
        if not self.settings["multi_label"]:
            return self.classes[best] if chances[best] >= (self.settings["abstain_below"] or 0) else None
        given = ranks >= 0.5
        given[best] |= self.settings["at_least_one"] and ranks[best] >= 0
        return [self.classes[k] for k in sorted(np.flatnonzero(given), key=lambda k: -ranks[k])]
