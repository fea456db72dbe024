"""A support vector machine on features scaled by naive Bayes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_number
from fastlearn._data import Dataset, Examples, Rows, Visit, counting
from fastlearn._learning import Needs, keep_rows
from fastlearn._linear._penalty import LARGEST_SETTING
from fastlearn._linear._svm import hinge_rule
from fastlearn._linear.online import (
    LinearLearner,
    OnlineLinear,
    Rule,
    Run,
    add_counts,
    log_count_ratios,
    mixed_counts,
    require_weight_memory,
    with_rows,
)

_STALE = 1 + 1 / 32  # all ratios are worked out again when a stream's rows have grown by this factor


class _RatioLearner(LinearLearner):
    """Its feature scales are the log-count ratios."""

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self._counts = np.zeros((0, 0), np.float32)  # it may get spare rows
        #: Each class's smoothed sum of counts when all ratios were last set, and the rows that were counted by then.
        self._totals, self._totalled_rows = np.zeros(0), 0

    def needs(self, settings: Any) -> Needs:
        # Ratios that had counted the validation rows would make their scores too good.
        return super().needs(settings)._replace(counts=True, list_bytes=0)

    def choose_scales(self, data: Dataset) -> None:
        """Those of a whole training set come from `use_counts`."""

    def count_features(self, visits: Iterable[Visit]) -> list[NDArray[Any]]:
        for examples, order in visits:
            add_counts(examples, order, self._counts, np.zeros(0, np.float32))
        return [self._counts[: self.columns.size]]

    def use_counts(self, counts: list[NDArray[Any]], sample: Dataset) -> None:
        self._counts, self._totalled_rows = counts[0], self.rows_seen
        self._set_scales(next(sample.batches()).rows)

    def stream(self, examples: Examples) -> None:
        """But for the first, a batch is counted after it is learned, so that its scores are those of new rows."""
        n_rows, is_first = len(examples.weights), self.scaling.rms is None
        visits = [(examples._replace(weights=examples.weights.copy()), counting(n_rows))]
        if is_first:
            self.count_features(visits)
        if self._ratios_last(self.rows_seen + n_rows):
            self._rescale_features_of(examples.rows)
        else:
            self._totalled_rows = self.rows_seen + is_first * n_rows
            self._set_scales(examples.rows)
        super().stream(examples)
        if not is_first:
            self.count_features(visits)
            if self._ratios_last(self.rows_seen):
                self._rescale_features_of(examples.rows)

    def _ratios_last(self, rows: int) -> bool:
        """Whether a batch may leave the features that it lacks as they are, and so spare a pass over the table."""
        return rows <= _STALE * self._totalled_rows and len(self._totals) == len(self.classes)

    def _ratios(self, counts: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.multi_label and counts.shape[1] <= 2:
            return np.ones((len(counts), 1), np.float32)  # with so few classes there is no rest to compare with
        return log_count_ratios(counts, self._totals, self.settings.alpha)

    def _rescale_features_of(self, rows: Rows) -> None:
        slots = rows.trimmed().columns if rows.n_rows == 1 else np.unique(rows.trimmed().columns)
        self.weights.scales[slots] = self._ratios(self._counts[slots]) * np.float32(self.scaling.rms or 1.0)

    def _set_scales(self, sample: Rows) -> None:
        """Scale each feature by its ratio, and all by one factor that gives the first rows a typical length of 1."""
        counts, weights = self._counts[: self.columns.size], self.weights
        self._totals = counts.sum(axis=0, dtype=np.float64) + self.settings.alpha * (
            np.count_nonzero(counts.any(axis=1)) or 1
        )
        ratios = self._ratios(counts)
        if self.scaling.rms is None:
            sample = sample.slice(0, min(sample.n_rows, 500)).trimmed()
            energy = np.square(ratios[sample.columns]).mean(axis=1) @ np.square(sample.values, dtype=np.float64)
            self.scaling.rms = float(np.sqrt(sample.n_rows / energy)) if energy > 0 else 1.0
        ratios *= np.float32(self.scaling.rms or 1.0)
        weights.scales = with_rows(ratios, len(weights.state)) if len(weights.state) > len(ratios) else ratios

    def grow(self, positions: NDArray[np.integer]) -> None:
        require_weight_memory(2 * self.columns.size, len(self.classes))
        super().grow(positions)
        if len(self._counts) < self.columns.size or self._counts.shape[1] < len(self.classes):
            counts = np.zeros((self.weights.capacity, len(self.classes)), np.float32)
            former = self._counts[: self.columns.size]
            counts[: len(former), positions if len(positions) < len(self.classes) else slice(None)] = former
            self._counts = counts

    def keep(self, slots: NDArray[np.integer]) -> None:
        super().keep(slots)
        keep_rows(self._counts, slots, self.columns.size)
        self._totalled_rows = 0

    def mixed(self, mixture: Any) -> Any:
        """Each class takes the ratios of the class that has the most share in it."""
        twin, slots = super().mixed(mixture), self.weights.slots
        twin._counts, weights = mixed_counts(self._counts[:slots], mixture), twin.weights
        twin._totals = mixed_counts(self._totals[None], mixture)[0] if self._totals.size else self._totals
        sources = np.asarray(mixture.argmax(axis=0)).ravel()
        if weights.outputs > 1 and weights.scales.shape[1] > 1:
            weights.scales = mixed_counts(weights.scales, mixture)
        elif weights.scales.shape[1] > 1:  # two classes are left, and have one ratio between them
            weights.state[:, 0, 0] = self.weights.state[:slots, 0, sources].mean(axis=1)
            weights.scales = twin._ratios(twin._counts) * np.float32(self.scaling.rms or 1.0)
        elif weights.outputs == 1 and sources[0] > sources[-1]:  # the ratios change sign, so the weights must not
            weights.state[:, 0] *= -1
            weights.scales *= -1
        return twin

    def laid_out(self, weights: Any, positions: NDArray[np.integer], own: bool = False) -> Any:
        # The ratios change sign with the classes' roles, so the weights must not.
        new = super().laid_out(weights, positions)
        if new is not weights and weights.outputs == 1:
            flipped = positions[0] if new.outputs > 1 else 0
            if new.outputs > 1 or positions[0]:
                new.scales = np.repeat(new.scales, new.outputs, axis=1) if new.scales.size else new.scales
                new.state[: new.slots, 0, flipped] *= -1
                new.scales[:, flipped : flipped + 1] *= -1
        return new

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super().merge(other, positions, slots)
        self._counts[np.ix_(slots, positions)] += other._counts[: len(slots)]
        self._totalled_rows = 0

    def dump(self) -> dict[str, Any]:
        places = np.flatnonzero(self._counts)
        return {
            **super().dump(),
            "count_places": places,
            "counts": self._counts.ravel()[places],
            "totals": {"counts": self._totals, "rows": self._totalled_rows}
            if self._ratios_last(self.rows_seen)
            else None,
        }

    def restore(self, state: Section) -> None:
        super().restore(state)
        self._counts = np.zeros((self.columns.size, len(self.classes)), np.float32)
        places = state.array("count_places", np.int64, (None,), 0, self._counts.size - 1)
        self._counts.ravel()[places] = state.array("counts", np.float32, places.shape, low=0)
        self._totals, self._totalled_rows = np.zeros(0), 0
        if "totals" in state:
            self._totals = state.section("totals").array("counts", np.float64, self.classes.shape, low=1e-10)
            self._totalled_rows = state.section("totals").integer("rows")


@dataclass(eq=False, repr=False, kw_only=True)
class NBSVM(OnlineLinear):
    """Wang and Manning's NBSVM (ACL 2012): a squared-hinge SVM on features times their NB log-count ratios.

    Each class has its own ratios, against the rest, from the rows in which a feature is positive, plus `alpha`.
    It works best on binary word and bigram features. In `partial_fit`, the ratios follow running counts.
    See docs/linear.md for the other settings.

    >>> X, y = [[0, 1, 1], [1, 0, 1], [0, 1, 0], [1, 0, 0]], ["ham", "spam", "ham", "spam"]
    >>> NBSVM().fit(X, y).predict([[1, 0, 1]]).tolist()
    ['spam']
    """

    _learner_type = _RatioLearner

    alpha: float = 1.0
    passes: int | None = None
    learning_rate: float | None = None
    fit_intercept: bool = True
    shuffle: bool = True
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    follow_drift: bool = True

    def _check_params(self) -> None:
        super()._check_params()
        check_number("alpha", self.alpha, 1e-10, LARGEST_SETTING)
        check_number("learning_rate", self.learning_rate, 1e-12, LARGEST_SETTING, optional=True)

    def _rule(self, run: Run) -> Rule:
        return hinge_rule("squared_hinge", self.learning_rate, run.outputs, run.step_factor)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on dense measurements, which are not counts
        return tags
