"""Teaching a model a whole input more."""

from collections.abc import Iterable

from fastlearn._base import current_monitor
from fastlearn._data import Batch
from fastlearn._inference import Predictor
from fastlearn._training._checks import check_nothing_is_forgotten
from fastlearn._training._corpus import prepare
from fastlearn._training._fit import fit
from fastlearn._training._recipes import Settings
from fastlearn._training._stream import streaming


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
