"""Teaching a model a whole input more."""

from typing import Any

from fastlearn._base import current_monitor
from fastlearn._inference import Predictor
from fastlearn._training._checkpoints import Checkpoints, Relabel, learn_stream
from fastlearn._training._checks import check_nothing_is_forgotten
from fastlearn._training._corpus import prepare
from fastlearn._training._fit import fit
from fastlearn._training._recipes import Settings
from fastlearn._training._stream import streaming, take_drift_setting
from fastlearn.errors import DataError, ParameterError


def train_more(
    predictor: Predictor,
    files: Any,
    replay: Any,
    settings: Settings,
    insists: bool,
    checkpoints: Checkpoints | None,
    relabel: Relabel = iter,
) -> None:
    """Teach the model the rows of some files, mixed with those of a `replay` that it has learned before.

    Unless the user `insists`, it refuses rows that would make it forget. With checkpoints, a pipe is a stream.
    """
    learner, monitor = streaming(predictor), current_monitor()
    predictor.layout.pop("matrix_width", None)
    if checkpoints and files.has_pipe:
        if replay:
            raise ParameterError("With checkpoints, a pipe is learned as it comes, so it takes no --replay.")
        take_drift_setting(predictor, settings)
        learn_stream(predictor, files, settings, checkpoints, relabel)
        return
    threads = settings.budget.threads
    forgets = learner.merging == "average"
    if forgets and settings.passes is not None:
        learner.change("passes", settings.passes)
    with settings.budget.applied(), prepare(relabel(files.open(threads)), settings, predictor) as corpus:
        if replay is not None and forgets:
            corpus.read(relabel(replay.open(threads)), counted=True)
        elif replay is not None:
            monitor.notify("This model keeps exact counts and forgets nothing, so the replay is not read.")
        if not corpus.stats.n_rows:
            raise DataError("Every row is of a class that is dropped, so there is nothing to learn.")
        if forgets and not insists:
            check_nothing_is_forgotten(learner, corpus.stats.labels.totals, corpus.stats.n_rows, replay is not None)
        fit(corpus, learner, checkpoints.watch if checkpoints else None)
    if replay is not None and forgets:
        predictor.has_replayed, predictor.curve = True, []
