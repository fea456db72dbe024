"""A support vector machine on features scaled by naive Bayes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Schedule, Section, check_number
from fastlearn._data import Dataset
from fastlearn.linear._penalty import LARGEST_SETTING
from fastlearn.linear._svm import hinge_rule
from fastlearn.linear.online import OnlineLinear, Rule, add_counts, check_room, log_count_ratios, with_rows


class NBSVM(OnlineLinear):
    """Wang and Manning's NBSVM (ACL 2012): a squared-hinge SVM on features times their NB log-count ratios.

    Each class has its own ratios, against the rest, from the rows in which a feature is positive, plus `alpha`.
    It works best on binary word and bigram features. In `partial_fit`, the ratios follow running counts.
    See docs/linear.md for the other settings.

    >>> X, y = [[0, 1, 1], [1, 0, 1], [0, 1, 0], [1, 0, 0]], ["ham", "spam", "ham", "spam"]
    >>> NBSVM().fit(X, y).predict([[1, 0, 1]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        passes: int | None = None,
        learning_rate: float | None = None,
        fit_intercept: bool = True,
        shuffle: bool = True,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.passes = passes
        self.learning_rate = learning_rate
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_number("alpha", self.alpha, 1e-10, LARGEST_SETTING)
        check_number("learning_rate", self.learning_rate, 1e-12, LARGEST_SETTING, optional=True)

    def _rule(self, data: Dataset | None, planned_rows: int) -> Rule:
        return hinge_rule("squared_hinge", self.learning_rate, self._outputs(), self._caution(planned_rows))

    def _start(self) -> None:
        check_room(2 * self._columns.size, len(self.classes_))
        super()._start()
        self._counts = np.zeros((self._columns.size, len(self.classes_)), np.float32)

    def _choose_scales(self, schedule: Schedule, whole: bool) -> None:
        # Ratios that had counted the probe would make its scores too good. A stream counts each batch afterwards.
        first = self._scaled_rms is None
        if whole or first:
            self._count(schedule.head() if whole else schedule.data.shuffled(0))
        self._set_scales(schedule.data if first else None)
        self._counted = whole or first

    def _learn(self, data: Dataset, whole: bool) -> None:
        super()._learn(data, whole)
        if not self.__dict__.pop("_counted"):
            self._count(data.shuffled(0))

    def _count(self, visits: Any) -> None:
        for examples, order in visits:
            add_counts(examples, order, self._counts, np.zeros(0, np.float32))

    def _set_scales(self, first_data: Dataset | None = None) -> None:
        """Make the units the ratios, times one factor that gives the first data's rows a typical length of 1."""
        counts, weights = self._counts, self._weights
        totals = counts.sum(axis=0, dtype=np.float64) + self.alpha * (np.count_nonzero(counts.any(axis=1)) or 1)
        if self._multi_label and counts.shape[1] <= 2:
            ratios = np.ones((len(counts), 1), np.float32)  # with so few classes there is no rest to compare with
        else:
            ratios = log_count_ratios(counts, totals, self.alpha)
        if first_data is not None:
            sample = next(first_data.batches()).rows
            sample = sample.slice(0, min(sample.n_rows, 500)).trimmed()
            energy = np.square(ratios[sample.columns]).mean(axis=1) @ np.square(sample.values, dtype=np.float64)
            self._scaled_rms = float(np.sqrt(sample.n_rows / energy)) if energy > 0 else 1.0
        ratios *= np.float32(self._scaled_rms or 1.0)
        weights.scales = with_rows(ratios, len(weights.cells)) if len(weights.cells) > len(ratios) else ratios

    def _grow(self, positions: NDArray[np.integer]) -> None:
        check_room(2 * self._columns.size, len(self.classes_))
        super()._grow(positions)
        if self._counts.shape != (self._columns.size, len(self.classes_)):
            counts = np.zeros((self._columns.size, len(self.classes_)), np.float32)
            counts[: len(self._counts), positions] = self._counts
            self._counts = counts

    def _laid_out(self, weights: Any, positions: NDArray[np.integer]) -> Any:
        # The ratios change sign with the classes' roles, so the cells must not.
        new = super()._laid_out(weights, positions)
        if new is not weights and weights.outputs == 1:
            flipped = positions[0] if new.outputs > 1 else 0
            if new.outputs > 1 or positions[0]:
                new.scales = np.repeat(new.scales, new.outputs, axis=1) if new.scales.size else new.scales
                new.cells[:, 0, flipped] *= -1
                new.scales[:, flipped : flipped + 1] *= -1
        return new

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super()._merge(other, positions, slots)
        self._counts[np.ix_(slots, positions)] += other._counts

    def _dump(self) -> dict[str, Any]:
        places = np.flatnonzero(self._counts)
        return {**super()._dump(), "count_places": places, "counts": self._counts.ravel()[places]}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._counts = np.zeros((self._columns.size, len(self.classes_)), np.float32)
        places = state.array("count_places", np.int64, (None,), 0, self._counts.size - 1)
        self._counts.ravel()[places] = state.array("counts", np.float32, places.shape, low=0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on dense measurements, which are not counts
        return tags
