"""Scoring some settings on one fold. Settings that ask for the same features share one tokenised corpus."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlearn._data import Batch
from fastlearn.features import FeatureSettings
from fastlearn.inference import Predictor, spelled
from fastlearn.model import settings_for
from fastlearn.selection._folds import deal_folds
from fastlearn.selection._input import Input
from fastlearn.selection._out_of_fold import Predicted, fit_on, predict_rows
from fastlearn.selection._scoring import BLOCKS, FoldScore, score_fold
from fastlearn.selection._space import Changes, Space
from fastlearn.training import Corpus, Settings

_FOLDS = 5
_ENOUGH_ROWS = 30_000  # to validate on


class Validator:
    """Scores on folds of the training rows, or on `validation` rows as the only fold. Close it to free the corpora."""

    #: Known once the default settings have been scored.
    space: Space

    def __init__(self, source: Input, metric: str, group: object, validation: list[Batch] | None) -> None:
        self._source, self.metric, self._group, self._validation = source, metric, group, validation
        self._corpora: dict[FeatureSettings, tuple[Corpus, float]] = {}
        self._blocks = np.arange(sum(batch.n_rows for batch in validation or ())) % BLOCKS
        self._folds = np.zeros(0, np.intp)
        #: How many of the folds are used.
        self.n_folds = 1
        #: What the latest call of `score` took to fit and predict, and what reading its corpus had taken.
        self.fold_seconds = self.reading_seconds = 0.0
        #: What the latest model chose for itself, and might choose otherwise on more rows.
        self.chosen: Changes = {}

    def close(self, *spared: FeatureSettings) -> None:
        for features in self._corpora.keys() - spared:
            self._corpora.pop(features)[0].__exit__()

    def score(self, changes: Changes, fold: int, best: Changes) -> FoldScore:
        """The corpus of the `best` settings is kept for later trials."""
        settings = self._settings(changes)
        self.close(settings.features, self._settings(best).features)
        corpus = self._corpus(settings)
        if not self._folds.size:
            self._deal(corpus)
        started = time.monotonic()
        predictor = fit_on(corpus, self._folds != fold, settings)
        estimator = predictor.learner.estimator
        chose_passes = predictor.learner.validates and estimator.get_params().get("passes", 1) is None
        self.chosen = {"passes": int(estimator.n_iter_)} if chose_passes else {}
        if not changes and not fold:
            self.space = Space(self._source.given, predictor)
        parts = (
            self._predict_validation(predictor)
            if self._validation
            else predict_rows(predictor, corpus, self._folds == fold)
        )
        score = score_fold(self.metric, predictor, parts, self._blocks)
        self.fold_seconds = max(time.monotonic() - started, 1e-3)
        return score

    def _settings(self, changes: Changes) -> Settings:
        return replace(settings_for({**self._source.given, **changes}), keep_names=False)

    def _corpus(self, settings: Settings) -> Corpus:
        if settings.features not in self._corpora:
            started = time.monotonic()
            self._corpora[settings.features] = self._source.prepare(settings), time.monotonic() - started
        corpus, self.reading_seconds = self._corpora[settings.features]
        return corpus

    def _deal(self, corpus: Corpus) -> None:
        if self._validation:
            self._folds = np.full(corpus.stats.n_rows, -1)
        else:
            self._blocks, self._folds = np.divmod(deal_folds(self._source, corpus, _FOLDS, self._group, BLOCKS), _FOLDS)
            self.n_folds = min(math.ceil(_ENOUGH_ROWS * _FOLDS / corpus.stats.n_rows), _FOLDS)

    def _predict_validation(self, predictor: Predictor) -> Iterator[Predicted]:
        first = 0
        for batch, probabilities in predictor.assess(self._validation or (), self._source.settings.budget.threads):
            yield Predicted(first + np.arange(batch.n_rows), spelled(batch.labels), batch.row_weights, probabilities)
            first += batch.n_rows
