"""Predicting rows with a model that has seen nothing of them: not their labels, and not their words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Labels, Progress
from fastlearn._inference import Predictor, spelled
from fastlearn._scores import Shortlist
from fastlearn._selection._input import Silence
from fastlearn._system import map_ahead
from fastlearn._training import Corpus, Settings, fit
from fastlearn.metrics import Evaluation

Result = TypeVar("Result")

_SMALL_CORPUS, _SMALL_TABLE = 1 << 25, 1 << 24  # non-zeros, and weights


class Predicted(NamedTuple):
    """Some rows, by their numbers in the input, with their own labels and a model's probabilities."""

    numbers: NDArray[np.intp]
    truth: Labels
    weights: NDArray[np.float64]
    probabilities: Shortlist

    def take(self, places: NDArray[np.intp]) -> "Predicted":
        numbers, truth, weights, probabilities = self
        return Predicted(numbers[places], truth.take(places), weights[places], probabilities.take(places))

    def add_to(self, evaluation: Evaluation, predictor: Predictor) -> None:
        evaluation.add(self.probabilities, predictor.decision(self.probabilities), self.truth, weights=self.weights)


def fit_on(corpus: Corpus, kept: NDArray[np.bool_], settings: Settings) -> Predictor:
    """The model of the `kept` rows alone. It knows all the corpus's classes, so every fold has the same columns."""
    with corpus.part(kept, replace(settings, keep_names=False)) as part:
        return fit(part, settings.new_learner())


def predict_rows(predictor: Predictor, corpus: Corpus, wanted: NDArray[np.bool_]) -> Iterator[Predicted]:
    for numbers, (chunk, _) in corpus.rows(wanted):
        for first in range(0, len(numbers), predictor.most_rows):
            stop = min(first + predictor.most_rows, len(numbers))
            examples = chunk.slice(first, stop)
            truth = spelled(Labels.of(corpus.stats.labels.names, examples.labels, examples.label_starts))
            yield Predicted(numbers[first:stop], truth, examples.weights, predictor.shortlist_of(examples.rows, truth))


def for_each_fold(
    corpus: Corpus, folds: NDArray[np.intp], use: Callable[[Predictor, Iterator[Predicted]], Result]
) -> Iterator[Result]:
    """What `use` makes of each fold's model and its predictions. Small models are trained side by side."""
    settings, count, monitor = corpus.settings, int(folds.max()) + 1, current_monitor()
    together = min(settings.budget.threads, count) if _is_small(corpus) else 1
    if together > 1:
        settings = replace(settings, budget=settings.budget._replace(threads=settings.budget.threads // together))
    if together > 1 and settings.threads is None:  # five folds on two cores go three and then two, so neither idles
        together = math.ceil(count / (count // together))

    def report(done: float) -> None:
        monitor.learning(Progress(done / count, round(done / count * (count - 1) * len(folds))))

    def run(fold: int) -> Result:
        with Silence() if together > 1 else _FoldProgress(lambda fraction: report(fold + fraction)):
            predictor = fit_on(corpus, folds != fold, settings)
        return use(predictor, predict_rows(predictor, corpus, folds == fold))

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
    is_linear = bool(settings.recipe.weight_bytes)
    return is_linear and not settings.budget.stated and nnz <= _SMALL_CORPUS and weights <= _SMALL_TABLE
