"""Scoring a predictor on labelled rows."""

from collections.abc import Iterable

from fastlearn._data import Batch, Labels
from fastlearn._inference._predictor import Predictor
from fastlearn._labels import spelling
from fastlearn.metrics import Evaluation


def spelled(labels: Labels | None) -> Labels:
    """The labels as a file spells them."""
    assert labels is not None
    return Labels([spelling(name) for name in labels.names], labels.codes, labels.starts)


def evaluate(predictor: Predictor, batches: Iterable[Batch], detailed: bool, threads: int) -> Evaluation:
    decision = predictor.decision
    evaluation = Evaluation(
        predictor.names, multi_label=decision.multi_label, detailed=detailed, cutoff=decision.cutoff
    )
    for batch, probabilities in predictor.assess(batches, threads):
        given = decision(probabilities)
        answered = decision.answered(probabilities, given)
        evaluation.add(probabilities, given, spelled(batch.labels), batch.inputs.documents, batch.weights, answered)
    return evaluation
