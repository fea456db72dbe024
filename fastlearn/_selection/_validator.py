"""Scoring settings fold by fold, on any thread. Those with the features of the best share its tokenised corpus."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlearn._data import Batch
from fastlearn._features import FeatureSettings
from fastlearn._inference import Predictor, spelled
from fastlearn._selection._folds import Fold, deal_folds, make_folds, of_dealt
from fastlearn._selection._input import Input
from fastlearn._selection._out_of_fold import fit_on
from fastlearn._selection._scoring import BLOCKS, FoldScore, score_fold
from fastlearn._selection._space import Changes, Space, outputs_of
from fastlearn._system import return_free_memory
from fastlearn._training import Corpus, Predicted, Settings, predict_rows

_FOLDS = 5
_ENOUGH_ROWS = 30_000  # to validate on
_MOST_AT_ONCE = 4
_GROWTH = 2  # a trial with more n-grams has about so many times the default's features


class Scored(NamedTuple):
    score: FoldScore
    #: What the model chose for itself, and might choose otherwise on more rows.
    chosen: Changes
    #: What it took to fit and predict, and what reading its corpus had taken.
    seconds: float
    reading_seconds: float


class Validator:
    """Scores on folds of the training rows, or on `validation` rows as the only fold. Close it to free the corpus."""

    #: Known once the default settings have been scored, which must come first.
    space: Space

    def __init__(
        self, source: Input, metric: str, group: object, order_by: object, validation: list[Batch] | None
    ) -> None:
        self._order_by = order_by
        self._source, self.metric, self._group, self._validation = source, metric, group, validation
        self._blocks = np.arange(sum(batch.n_rows for batch in validation or ())) % BLOCKS
        self._folds: list[Fold] = []
        #: How many of the folds are worth scoring.
        self.n_folds = 1
        budget, is_linear = source.settings.budget, source.settings.recipe.weight_bytes
        #: How many settings may be scored side by side. The size of the default's model may lower it.
        self.at_once = min(budget.threads, _MOST_AT_ONCE) if is_linear and not budget.stated else 1
        self._kept_features: FeatureSettings | None = None
        self._kept: tuple[Corpus, float] | None = None
        self._reading = threading.Lock()

    def close(self) -> None:
        if self._kept:
            self._kept[0].__exit__()
        self._kept = None

    def keep(self, changes: Changes) -> None:
        """From now on, keep the corpus of these settings once it is read. Nothing may be being scored."""
        features = self._settings(changes).features
        if features != self._kept_features:
            self.close()
        self._kept_features = features

    @contextlib.contextmanager
    def scorer(self, changes: Changes) -> Iterator[Callable[[int], Scored]]:
        """What scores these settings on a fold."""
        settings = self._settings(changes)
        with contextlib.ExitStack() as stack:
            stack.callback(return_free_memory)
            if settings.features == self._kept_features:
                corpus, seconds = self._kept or self._read(settings)
            else:
                corpus, seconds = self._read(settings)
                stack.enter_context(corpus)
            if not self._folds:
                self._deal(corpus)
            yield functools.partial(self._score, settings, corpus, seconds)

    def _score(self, settings: Settings, corpus: Corpus, reading_seconds: float, fold: int) -> Scored:
        started, threads = time.monotonic(), max(settings.budget.threads // self.at_once, 1)
        settings = replace(settings, budget=settings.budget._replace(threads=threads))
        predictor = fit_on(corpus, self._folds[fold].learned, settings)
        chose_passes = predictor.learner.plan.needs.passes is None
        if not hasattr(self, "space"):
            self.space = Space(self._source.given, self._source.settings_with, predictor, self.metric)
            table = settings.recipe.weight_bytes * predictor.features.width * outputs_of(predictor)
            self.at_once = min(self.at_once, settings.budget.fits_at_once(_GROWTH * table, _GROWTH * corpus.stats.nnz))
        parts = (
            self._predict_validation(predictor, threads)
            if self._validation
            else predict_rows(predictor, corpus, self._folds[fold].scored)
        )
        score = score_fold(self.metric, predictor, parts, self._blocks)
        chosen = {"passes": predictor.learner.passes} if chose_passes else {}
        return Scored(score, chosen, max(time.monotonic() - started, 1e-3), reading_seconds)

    def _settings(self, changes: Changes) -> Settings:
        return replace(self._source.settings_with(changes), keep_names=False)

    def _read(self, settings: Settings) -> tuple[Corpus, float]:
        """A corpus, and the seconds that it took. One is read at a time, since that takes all the threads."""
        is_kept = settings.features == self._kept_features
        with self._reading:
            if is_kept and self._kept:
                return self._kept
            started = time.monotonic()
            read = self._source.prepare(settings), time.monotonic() - started
            if is_kept:
                self._kept = read
            return read

    def _deal(self, corpus: Corpus) -> None:
        n_rows = corpus.stats.n_rows
        if self._validation:
            self._folds = [Fold(np.ones(n_rows, bool), np.zeros(n_rows, bool))]
            return
        if self._order_by is None:
            self._blocks, dealt = np.divmod(deal_folds(self._source, corpus, _FOLDS, self._group, BLOCKS), _FOLDS)
            self._folds = of_dealt(dealt)
        else:  # the latest first: they are the most like what is to come, and not all may be scored
            self._folds = make_folds(self._source, corpus, _FOLDS, order_by=self._order_by)[::-1]
            self._blocks = np.arange(n_rows) % BLOCKS
        self.n_folds = min(math.ceil(_ENOUGH_ROWS * _FOLDS / n_rows), _FOLDS)

    def _predict_validation(self, predictor: Predictor, threads: int) -> Iterator[Predicted]:
        first = 0
        for batch, probabilities in predictor.assess(self._validation or (), threads):
            numbers = first + np.arange(batch.n_rows)
            yield Predicted(numbers, spelled(batch.labels), batch.row_weights, probabilities, batch.grades)
            first += batch.n_rows
