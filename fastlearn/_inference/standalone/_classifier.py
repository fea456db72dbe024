"""From a row to scores, probabilities and labels."""

import base64
import io
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import Row


def unpack(packed: bytes) -> dict[str, Any]:
    """The arrays in the base64 of an .npz file."""
    with np.load(io.BytesIO(base64.b64decode(packed)), allow_pickle=False) as arrays:
        return dict(arrays)


class Classifier:
    """Nothing in it changes when it predicts, so threads may share it."""

    def __init__(self, classes: list[Any], features: Any, settings: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.classes, self.features, self.settings, self.arrays = classes, features, settings, arrays
        if "lengths" in arrays:  # sparse weights: each slot has a list of classes and their levels
            self.ends = arrays["lengths"].cumsum(dtype=np.int64)

    def predict(self, inputs: Any) -> list[Any]:
        """Each input's label, or None if the model abstains. A multi-label model gives lists, the likeliest first."""
        return [self.decide(self.probabilities(row)) for row in self.features.rows(inputs)]

    def predict_proba(self, inputs: Any) -> Any:
        """An array with a row for each input, and a column for each of `classes`."""
        return np.fromiter(map(self.probabilities, self.features.rows(inputs)), (np.float64, (len(self.classes),)))

    def weights(self, places: Any) -> Any:
        """A level `q` stands for the weight `q |q| unit`. With no unit, the levels are the weights."""
        levels, unit = self.arrays["levels"][places].astype(np.float64), self.settings["unit"]
        return levels * np.abs(levels) * unit if unit else levels

    def scores(self, row: Row) -> Any:
        """Log-odds: one for each class, or one for the second of two."""
        slots, values, arrays = row.slots, row.values, self.arrays
        if self.settings["binarize"] is not None:
            values = (values.astype(np.float32) > np.float32(self.settings["binarize"])).astype(np.float64)
        if "lengths" not in arrays:
            return arrays["bias"] + np.einsum("i,ij->j", values, self.weights(slots))
        lengths = arrays["lengths"][slots].astype(np.int64)
        places = np.repeat(self.ends[slots] - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        products = np.repeat(values, lengths) * self.weights(places)
        scores = arrays["bias"] + np.bincount(arrays["columns"][places], products, len(arrays["bias"]))
        if "backoff" in arrays:  # naive Bayes has a weight for the features that a class never had
            scores += arrays["backoff"] * (values * arrays["marks"][slots]).sum()
        return scores

    def probabilities(self, row: Row) -> Any:
        """The calibration may bend the far scores, and an input of which little is known leans towards the priors."""
        scores, bend, knee = self.scores(row), self.settings["bend"], self.settings["knee"]
        if self.settings["multi_label"]:
            excess = np.maximum(scores - knee, 0)
            chances = np.exp(-np.logaddexp(0, excess - scores - excess / (1 + bend * excess)))
        else:
            scores = np.append(0, scores) if len(scores) < len(self.classes) else scores
            gaps = scores.max() - scores
            odds = np.exp(-np.log1p(bend * gaps) / bend if bend else -gaps)
            chances = odds / odds.sum()
        trust = min(row.known / self.settings["enough_known"], 1)
        return trust * chances + (1 - trust) * self.arrays["priors"]

    def decide(self, chances: Any) -> Any:
        """A class with a threshold is given exactly when it reaches it."""
        ranks = chances.copy()
        for position, threshold in self.settings["thresholds"].items():
            ranks[position] += 2 if chances[position] >= threshold else -2
        best = ranks.argmax()
        if not self.settings["multi_label"]:
            return self.classes[best] if chances[best] >= (self.settings["abstain_below"] or 0) else None
        given = ranks >= 0.5
        given[best] |= self.settings["at_least_one"] and ranks[best] >= 0
        return [self.classes[k] for k in sorted(np.flatnonzero(given), key=lambda k: -ranks[k])]
