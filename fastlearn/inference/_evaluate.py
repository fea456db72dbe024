"""Holding a trained model against labelled rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastlearn._core import spelling
from fastlearn._data import Batch, Texts
from fastlearn._system import map_ahead
from fastlearn.errors import DataError
from fastlearn.inference._predictor import Predictor, spelled
from fastlearn.metrics import Evaluation, choose_threshold


def evaluate(models: list[Predictor], batches: Iterable[Batch], detailed: bool, threads: int) -> list[Evaluation]:
    """Each model's evaluation, from one reading of the rows."""
    evaluations = [Evaluation(m.names, multi_label=m.decision.multi_label, detailed=detailed) for m in models]
    parts = max(models, key=lambda model: len(model.names)).parts(batches)
    for part, results in map_ahead(lambda part: (part, [m.probabilities(part.inputs) for m in models]), parts, threads):
        texts = part.inputs if isinstance(part.inputs, Texts) else None
        for model, evaluation, probabilities in zip(models, evaluations, results, strict=True):
            evaluation.add(probabilities, model.decision(probabilities), spelled(part.labels), texts, part.weights)
    return evaluations


def class_position(predictor: Predictor, label: Any) -> int:
    names = predictor.names
    if spelling(label) not in names:
        listed = ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
        raise DataError(f"The model has no class {label!r}. It has {listed}.")
    return names.index(spelling(label))


def find_threshold(
    predictor: Predictor, batches: Iterable[Batch], position: int, goal: dict[str, Any], threads: int
) -> Any:
    """The threshold on one class's probability that meets the goal on these rows, with its precision and recall."""
    name, parts = predictor.names[position], []
    for batch, probabilities in predictor.assess(batches, threads):
        labels = spelled(batch.labels)
        owners = np.repeat(np.arange(batch.n_rows), np.diff(labels.starts))
        positive = np.bincount(owners[(np.array(labels.names, object) == name)[labels.codes]], minlength=batch.n_rows)
        weights = np.ones(batch.n_rows) if batch.weights is None else batch.weights
        parts.append((probabilities[:, position].copy(), positive > 0, weights))
    scores, truth, all_weights = map(np.concatenate, zip(*parts, strict=True))
    return choose_threshold(scores, truth, weights=all_weights, **goal)
