"""The ways to train on one machine. Each is `prepare` and then `fit`."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from fastlearn._core import Learner, current_monitor
from fastlearn._data import Batch, Labels, rebatch
from fastlearn._system import listed
from fastlearn.errors import DataError, ParameterError
from fastlearn.inference import Predictor, spelled
from fastlearn.metrics import Evaluation
from fastlearn.training._corpus import Corpus, prepare
from fastlearn.training._fit import fit
from fastlearn.training._indexed import prepare_whole
from fastlearn.training._recipes import Settings


def train_afresh(
    batches: Iterable[Batch], settings: Settings, holdout: float = 0.0
) -> tuple[Predictor, dict[str, Any] | None]:
    """A new model, and its scores on the rows held out, if any are."""
    learner = settings.new_learner()
    read = prepare_whole if learner.streams else prepare
    with settings.budget.applied(), read(batches, settings, holdout=holdout) as corpus:
        predictor = fit(corpus, learner)
        return predictor, _evaluate_held_out(predictor, corpus) if holdout else None


def train_step(
    predictor: Predictor | None, batch: Batch, settings: Settings, layout: dict[str, Any] | None = None
) -> Predictor:
    """Learn one batch of a stream, with the IDF so far. A model that exists is changed in place."""
    learner = _streaming(predictor) if predictor else _require_streaming(settings.new_learner())
    corpus = prepare(batch, settings, predictor)
    corpus.stats.layout = layout or {}
    return fit(corpus, learner)


def train_more(
    predictor: Predictor, batches: Iterable[Batch], replay: Iterable[Batch] | None, settings: Settings
) -> None:
    """Teach the model these rows, mixed with some that it has learned before."""
    learner, monitor = _streaming(predictor), current_monitor()
    forgets = learner.merging == "average"
    if forgets and settings.passes is not None:
        learner.estimator.set_params(passes=settings.passes)
    with settings.budget.applied(), prepare(batches, settings, predictor) as corpus:
        if replay is not None and forgets:
            corpus.read(replay, counted=True)
        elif replay is not None:
            monitor.notify("This model keeps exact counts and forgets nothing, so the replay is not read.")
        absent = learner.classes[corpus.stats.labels.totals[: len(learner.classes)] == 0].tolist()
        if forgets and absent:
            advice = "Mix in old rows with --replay OLD_DATA." if replay is None else "Add them to the replay."
            monitor.warn(
                f"The new data has no rows of {len(absent):,} of the model's classes ({listed(map(repr, absent), 5)}), "
                f"which it may now forget. {advice}"
            )
        fit(corpus, learner)


def train_with_checkpoints(
    reader: Any, settings: Settings, every: int, save: Callable[[Predictor], object]
) -> Predictor:
    """Files are shuffled as ever, and give the model that they would without checkpoints.

    A pipe may never end, so its rows are learned as they come, shuffled between one checkpoint and the next.
    """
    learner, saved = _require_streaming(settings.new_learner()), 0

    def watch(predictor: Predictor, rows: int) -> None:
        nonlocal saved
        if rows // every > saved // every:
            saved, features = rows, copy.copy(predictor.features)
            features.names = copy.copy(features.names)  # finding names uses up the sample, which the end needs too
            save(replace(predictor, features=features, learner=predictor.learner.snapshot()))

    if reader.fraction is not None:
        with settings.budget.applied(), prepare_whole(reader, settings) as corpus:
            return fit(corpus, learner, watch)
    if settings.passes not in (None, 1):
        raise ParameterError("With checkpoints, a pipe is learned as it comes, and so in one pass.")
    predictor = None
    with settings.budget.applied():
        for batch in rebatch(iter(reader), every, settings.budget.spool // 4):
            predictor = train_step(predictor, batch, settings, reader.layout)
            watch(predictor, predictor.rows)
    assert predictor
    return predictor


def _streaming(predictor: Predictor) -> Learner:
    if predictor.is_compact:
        raise ParameterError("A compact model is for serving only. Go on from the model that it was made from.")
    return _require_streaming(predictor.learner)


def _require_streaming(learner: Learner) -> Learner:
    if not learner.streams:
        raise ParameterError(
            f"{learner.name} learns from all its rows at once, so it cannot go on learning or save as it goes. Train "
            "it again on all the data, or use svm, logistic or nb."
        )
    return learner


def _evaluate_held_out(predictor: Predictor, corpus: Corpus) -> dict[str, Any]:
    if not corpus.stats.held_out:
        raise DataError(f"The holdout takes none of the {corpus.stats.n_rows:,} rows. Make it larger.")
    evaluation = Evaluation(predictor.names, multi_label=predictor.decision.multi_label)
    for chunk in corpus.held_out():
        for first in range(0, chunk.rows.n_rows, predictor.most_rows):
            examples = chunk.slice(first, min(first + predictor.most_rows, chunk.rows.n_rows))
            truth = spelled(Labels.of(corpus.stats.labels.names, examples.labels, examples.label_starts))
            probabilities = predictor.shortlist_of(examples.rows, truth)
            evaluation.add(probabilities, predictor.decision(probabilities), truth, weights=examples.weights)
    return evaluation.summary()
