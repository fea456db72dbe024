"""From rows to probabilities, by a table of weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import Row


class Linear:
    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.settings, self.arrays = settings, arrays
        if "lengths" in arrays:  # sparse weights: each slot has a list of classes and their levels
            self.ends = arrays["lengths"].cumsum(dtype=np.int64)

    def probabilities(self, rows: list[Row]) -> Any:
        return np.array([self.calibrated(self.scores(row)) for row in rows])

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

    def calibrated(self, scores: Any) -> Any:
        """The calibration may bend the far scores."""
        bend, knee = self.settings["bend"], self.settings["knee"]
        if self.settings["multi_label"]:
            excess = np.maximum(scores - knee, 0)
            return np.exp(-np.logaddexp(0, excess - scores - excess / (1 + bend * excess)))
        scores = np.append(0, scores) if len(scores) < self.settings["classes"] else scores
        gaps = scores.max() - scores
        odds = np.exp(-np.log1p(bend * gaps) / bend if bend else -gaps)
        return odds / odds.sum()
