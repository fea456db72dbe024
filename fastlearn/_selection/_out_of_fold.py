"""Predicting rows with a model that has seen nothing of them: not their labels, and not their words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Silence, current_monitor
from fastlearn._data import Progress
from fastlearn._inference import Predictor
from fastlearn._selection._folds import Fold
from fastlearn._system import map_ahead
from fastlearn._training import Corpus, Predicted, Settings, fit_model, predict_rows

Result = TypeVar("Result")

_SMALL_CORPUS, _SMALL_TABLE = 1 << 25, 1 << 24  # non-zeros, and weights


def fit_on(corpus: Corpus, kept: NDArray[np.bool_], settings: Settings) -> Predictor:
    """The model of the `kept` rows alone. It knows all the corpus's classes, so every fold has the same columns."""
    with corpus.part(kept, replace(settings, keep_names=False)) as part:
        return fit_model(part)


def for_each_fold(
    corpus: Corpus, folds: list[Fold], use: Callable[[Predictor, Iterator[Predicted]], Result]
) -> Iterator[Result]:
    """What `use` makes of each fold's model and its predictions. Small models are trained side by side."""
    settings, count, monitor = corpus.settings, len(folds), current_monitor()
    together = min(settings.budget.threads, count) if _is_small(corpus) else 1
    if together > 1:
        settings = replace(settings, budget=settings.budget._replace(threads=settings.budget.threads // together))
    if together > 1 and settings.threads is None:  # five folds on two cores go three and then two, so neither idles
        together = math.ceil(count / (count // together))

    rows = sum(np.count_nonzero(fold.learned) for fold in folds)

    def report(done: float) -> None:
        monitor.learning(Progress(done / count, round(done / count * rows)))

    def run(fold: int) -> Result:
        with Silence() if together > 1 else _FoldProgress(lambda fraction: report(fold + fraction)):
            predictor = fit_on(corpus, folds[fold].learned, settings)
        return use(predictor, predict_rows(predictor, corpus, folds[fold].scored))

    for done, result in enumerate(map_ahead(run, range(count), together), 1):
        report(done)
        yield result


class _FoldProgress(Silence):
    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report

    def learning(self, progress: Progress) -> None:
        self._report(progress.fraction)


def _is_small(corpus: Corpus) -> bool:
    """Whether several models at once take little memory, and so little time that Ctrl-C can wait for them."""
    settings, nnz, classes = corpus.settings, corpus.stats.nnz, len(corpus.stats.labels.names)
    weights = min(nnz, 1 << settings.rules.bits) * classes
    is_linear = all(member.recipe.weight_bytes for member in settings.members)
    return is_linear and not settings.budget.stated and nnz <= _SMALL_CORPUS and weights <= _SMALL_TABLE
