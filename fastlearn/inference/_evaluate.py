"""Scoring a predictor on labelled rows, and choosing a threshold on them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastlearn._core import spelling
from fastlearn._data import Batch, Labels
from fastlearn._system import listed
from fastlearn.errors import DataError
from fastlearn.inference._predictor import Predictor
from fastlearn.metrics import Evaluation, choose_threshold


def spelled(labels: Labels | None) -> Labels:
    """The labels as a file spells them."""
    assert labels is not None
    return Labels([spelling(name) for name in labels.names], labels.codes, labels.starts)


def evaluate(predictor: Predictor, batches: Iterable[Batch], detailed: bool, threads: int) -> Evaluation:
    evaluation = Evaluation(predictor.names, multi_label=predictor.decision.multi_label, detailed=detailed)
    for batch, probabilities in predictor.assess(batches, threads):
        given = predictor.decision(probabilities)
        evaluation.add(probabilities, given, spelled(batch.labels), batch.inputs.documents, batch.weights)
    return evaluation


def class_position(predictor: Predictor, label: Any) -> int:
    names = predictor.names
    if spelling(label) not in names:
        raise DataError(f"The model has no class {label!r}. It has {listed(map(repr, names), 10)}.")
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
        parts.append((probabilities[:, position].copy(), positive > 0, batch.row_weights))
    scores, truth, weights = map(np.concatenate, zip(*parts, strict=True))
    return choose_threshold(scores, truth, weights=weights, **goal)
