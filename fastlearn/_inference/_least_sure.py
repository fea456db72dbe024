"""The rows that a model is least sure of, which are the ones to label next."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastlearn._data import Batch
from fastlearn._inference._predictor import Predictor
from fastlearn.errors import DataError


class _Row(NamedTuple):
    sureness: float
    row: int
    position: int
    probability: float
    text: str | None


def least_sure(predictor: Predictor, batches: Iterable[Batch], count: int, threads: int) -> list[dict[str, Any]]:
    """The `count` least sure rows, the least sure first and of equals the earliest. At most 3 × `count` are held."""
    predictor.refuse_grades("label to be unsure of")
    kept: list[_Row] = []
    first, bar = 0, np.inf
    for batch, listed in predictor.assess(batches, threads):
        if not np.isfinite(listed.values.sum()):
            raise DataError("The model gives NaN or infinity as a probability. Are the feature values extreme?")
        positions, sureness = predictor.decision.weakest(listed)
        probabilities = listed.value_of(positions)
        texts, below = batch.inputs.documents, np.flatnonzero(sureness < bar)
        for i in below[np.argsort(sureness[below], kind="stable")[:count]].tolist():
            k, text = int(positions[i]), None if texts is None else texts[i]
            kept.append(_Row(float(sureness[i]), first + i, k, float(probabilities[i]), text))
        if len(kept) >= 2 * count:
            kept = sorted(kept)[:count]
            bar = kept[-1].sureness
        first += batch.n_rows
    labels = predictor.learner.classes.tolist()
    return [
        {"row": row, "label": labels[position], "probability": probability, "text": text}
        for _, row, position, probability, text in sorted(kept)[:count]
    ]
