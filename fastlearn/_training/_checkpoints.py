"""Training that saves the model as it goes."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastlearn._data import rebatch
from fastlearn._inference import Predictor
from fastlearn._training._checks import warn_if_useless
from fastlearn._training._fit import fit
from fastlearn._training._indexed import prepare_whole
from fastlearn._training._recipes import Settings
from fastlearn._training._stream import require_streaming, train_step
from fastlearn.errors import ParameterError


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
