"""Scoring a predictor on labelled rows."""

from collections.abc import Iterable
from typing import Any

from fastlearn._data import Batch, Labels
from fastlearn._inference._predictor import Predictor
from fastlearn._labels import spelling
from fastlearn.metrics import Evaluation, GradeEvaluation


def spelled(labels: Labels | None) -> Labels:
    """The labels as a file spells them."""
    assert labels is not None
    return Labels([spelling(name) for name in labels.names], labels.codes, labels.starts)


def new_evaluation(predictor: Predictor, detailed: bool = False) -> Any:
    """An `Evaluation`, or for a graded model a `GradeEvaluation`."""
    if predictor.grades:
        return GradeEvaluation(detailed)
    decision = predictor.decision
    return Evaluation(predictor.names, multi_label=decision.multi_label, detailed=detailed, cutoff=decision.cutoff)


def evaluate(predictor: Predictor, batches: Iterable[Batch], detailed: bool, threads: int) -> Any:
    decision, evaluation = predictor.decision, new_evaluation(predictor, detailed)
    for batch, probabilities in predictor.assess(batches, threads):
        if batch.grades is not None:
            evaluation.add(
                predictor.expected(probabilities.values), batch.grades, batch.row_weights, batch.inputs.documents
            )
            continue
        given = decision(probabilities)
        answered = decision.answered(probabilities, given)
        evaluation.add(probabilities, given, spelled(batch.labels), batch.inputs.documents, batch.weights, answered)
    return evaluation
