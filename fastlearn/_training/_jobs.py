"""The ways to train on a whole input on one machine. Each is `prepare` and then `fit`."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from fastlearn._base import current_monitor
from fastlearn._data import Batch, Labels, rebatch
from fastlearn._inference import Predictor, spelled
from fastlearn._training._checks import check_nothing_is_forgotten, warn_if_useless
from fastlearn._training._corpus import Corpus, prepare
from fastlearn._training._fit import fit
from fastlearn._training._indexed import prepare_whole
from fastlearn._training._recipes import Settings
from fastlearn._training._stream import require_streaming, streaming, train_step
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics import Evaluation


def train_afresh(
    batches: Iterable[Batch], settings: Settings, holdout: float = 0.0
) -> tuple[Predictor, dict[str, Any] | None]:
    """A new model, and its scores on the rows held out, if any are."""
    learner = settings.new_learner()
    read = prepare_whole if learner.streams else prepare
    with settings.budget.applied(), read(batches, settings) as corpus:
        if holdout:
            corpus.hold_out(holdout)
        predictor = fit(corpus, learner)
        scores = _evaluate_held_out(predictor, corpus) if holdout else None
    warn_if_useless(predictor, scores)
    return predictor, scores


def train_more(
    predictor: Predictor, batches: Iterable[Batch], replay: Iterable[Batch] | None, settings: Settings, insists: bool
) -> None:
    """Teach the model these rows, mixed with some that it has learned before.

    Unless the user `insists`, it refuses rows that would make it forget.
    """
    learner, monitor = streaming(predictor), current_monitor()
    forgets = learner.merging == "average"
    if forgets and settings.passes is not None:
        learner.change("passes", settings.passes)
    with settings.budget.applied(), prepare(batches, settings, predictor) as corpus:
        if replay is not None and forgets:
            corpus.read(replay, counted=True)
        elif replay is not None:
            monitor.notify("This model keeps exact counts and forgets nothing, so the replay is not read.")
        if forgets and not insists:
            check_nothing_is_forgotten(learner, corpus.stats.labels.totals, corpus.stats.n_rows, replay is not None)
        fit(corpus, learner)
    if replay is not None and forgets:
        predictor.has_replayed, predictor.curve = True, []


def train_with_checkpoints(
    reader: Any, settings: Settings, every: int, save: Callable[[Predictor], object]
) -> Predictor:
    """Files are shuffled as ever, and give the model that they would without checkpoints.

    A pipe may never end, so its rows are learned as they come, shuffled between one checkpoint and the next.
    """
    learner, saved = require_streaming(settings.new_learner()), 0

    def watch(predictor: Predictor, rows: int) -> None:
        nonlocal saved
        if rows // every > saved // every:
            saved, features = rows, copy.copy(predictor.features)
            features.names = copy.copy(features.names)  # the finished model has other top features
            save(replace(predictor, features=features))

    if reader.fraction is not None:
        with settings.budget.applied(), prepare_whole(reader, settings) as corpus:
            trained = fit(corpus, learner, watch)
        warn_if_useless(trained)
        return trained
    if settings.passes not in (None, 1):
        raise ParameterError("With checkpoints, a pipe is learned as it comes, and so in one pass.")
    predictor = None
    with settings.budget.applied():
        for batch in rebatch(iter(reader), every, settings.budget.spool // 4):
            predictor = train_step(predictor, batch, settings, reader.layout)
            watch(predictor, predictor.rows)
    assert predictor
    warn_if_useless(predictor)
    return predictor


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
