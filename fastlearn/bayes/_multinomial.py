"""Multinomial naive Bayes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import LinearForm
from fastlearn._dataset import Examples
from fastlearn._jit import F64In, F64Matrix, I32In, kernel
from fastlearn._matrix import Rows, entries
from fastlearn._model_file import Section
from fastlearn.bayes._base import derived
from fastlearn.bayes._discrete import DiscreteNB
from fastlearn.bayes._smoothing import Smoothing, learn_multinomial


class MultinomialNB(DiscreteNB):
    """Naive Bayes for counts, such as of words: P(word | class) = (count + α) / (total + β)."""

    _needs_counts = True

    def __init__(
        self,
        *,
        alpha: float | str = 1.0,
        beta: float | None = None,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        features: str = "auto",
        calibrate: bool = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.class_weight = class_weight
        self.features = features
        self.calibrate = calibrate

    def _start(self) -> None:
        super()._start()
        self._n_entries = 0.0

    def _count(self, examples: Examples) -> None:
        _add_counts(examples.rows, examples.labels, examples.weights, self._table)
        self._n_entries += float((np.diff(examples.rows.starts) * examples.weights).sum())

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super()._merge(other, positions, slots)
        self._n_entries += other._n_entries

    def _implied_beta(self, alpha: float) -> float:
        return alpha * max(np.count_nonzero(self._active()), 1)

    def _learn_smoothing(self) -> Smoothing:
        unit = self._statistics.sum() / self._n_entries if self._n_entries else 1.0
        return learn_multinomial(self._statistics, int(self._implied_beta(1)), unit)

    def _log_probabilities(self) -> NDArray[np.float64]:
        alpha, beta = self._smoothing()
        table = self._weighted_counts()
        totals = table.sum(axis=0)
        table += alpha
        np.log(table, out=table)
        table -= np.log(totals + beta)
        return table

    @derived
    def _joint_form(self) -> LinearForm:
        weights = self._log_probabilities()
        weights[~self._active()] = 0
        return LinearForm(weights, self.class_log_prior_)

    def _linear_form(self) -> LinearForm:
        return self._form()

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "entries": self._n_entries}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._n_entries = state.number("entries", 0)


@kernel
def _add_counts(rows: Rows, labels: I32In, weights: F64In, counts: F64Matrix) -> None:
    """Add each row's weighted values to its class's column of `counts`."""
    for i in range(labels.size):
        label, weight = np.uint64(labels[i]), weights[i]
        for k in entries(rows, i):
            counts[rows.columns[k], label] += weight * rows.values[k]
