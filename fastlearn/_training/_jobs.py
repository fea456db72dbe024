"""Training a new model on a whole input on one machine: a pilot, `prepare`, and then `fit`."""

from collections.abc import Iterable
from typing import Any

from fastlearn._data import Batch
from fastlearn._inference import Predictor, new_evaluation
from fastlearn._training._checks import warn_if_useless
from fastlearn._training._corpus import Corpus
from fastlearn._training._first_reading import FirstReading
from fastlearn._training._members import fit_model
from fastlearn._training._racing import predict_examples
from fastlearn._training._recipes import Settings
from fastlearn.errors import DataError


def train_afresh(
    batches: Iterable[Batch], settings: Settings, holdout: float = 0.0, later: Any = None
) -> tuple[Predictor, dict[str, Any] | None]:
    """A new model, and its scores on the rows held out, if any are: a fair share, or those that are `later`."""
    with settings.budget.applied(), FirstReading(batches, settings) as reading:
        corpus = reading.corpus()
        if holdout:
            corpus.hold_out(holdout, later)
        predictor = fit_model(corpus)
        scores = _evaluate_held_out(predictor, corpus) if holdout else None
    warn_if_useless(predictor, scores)
    return predictor, scores


def _evaluate_held_out(predictor: Predictor, corpus: Corpus) -> dict[str, Any]:
    if not corpus.stats.held_out:
        raise DataError(f"The holdout takes none of the {corpus.stats.n_rows:,} rows. Make it larger.")
    evaluation = new_evaluation(predictor)
    for chunk, grades in corpus.held_out():
        for part in predict_examples(predictor, chunk, corpus.stats.labels):
            part._replace(grades=None if grades is None else grades[part.numbers]).add_to(evaluation, predictor)
    return dict(evaluation.summary())
