"""Complement naive Bayes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import LinearForm, check_flag, read_only
from fastlearn.bayes._base import derived
from fastlearn.bayes._counting import CountingNB
from fastlearn.bayes._smoothing import Smoothing


@dataclass(eq=False, repr=False, kw_only=True)
class ComplementNB(CountingNB):
    """Picks the class whose *complement*, all the other classes together, explains a row worst.

    Complements are of similar size even when classes are not, so this suits skewed classes (Rennie, Shih, Teevan and
    Karger, 2003). A word's weight is -log((count outside the class + α) / (total outside the class + β)).

    The settings are `MultinomialNB`'s, and `norm` scales each class's weights to sum to 1. As in scikit-learn, priors
    take no part in the scores.

    >>> model = ComplementNB().fit([[3, 0, 0], [0, 2, 0], [0, 1, 4]], ["a", "b", "c"])
    >>> model.predict([[0, 0, 2], [1, 0, 0]]).tolist()
    ['c', 'a']
    """

    alpha: float | str = 1.0
    beta: float | None = None
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    class_weight: Any = None
    features: str = "auto"
    norm: bool = False

    @property
    @read_only
    def feature_all_(self) -> NDArray[np.float64]:
        """The weighted count of each column."""
        return self.feature_count_.sum(axis=0)

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("norm", self.norm)

    def _idle_settings(self) -> dict[str, str]:
        return dict.fromkeys(("fit_prior", "class_prior"), "has no effect on ComplementNB's scores. Use class_weight.")

    def _learn_smoothing(self) -> Smoothing:
        return self._smoothing_for([_outside(self._statistics)], _outside(self._lengths))

    def _log_probabilities(self) -> NDArray[np.float64]:
        """The weights, which is what scikit-learn's `feature_log_prob_` holds for this classifier."""
        totals = _outside(self._lengths * self._class_factors())
        logs = self._to_log_shares(_outside(self._weighted_counts()), totals, self._active())
        sums = logs.sum(axis=0) if self.norm else np.zeros(len(self.classes_))
        logs /= np.where(sums == 0, -1, sums)
        return logs

    @derived
    def _joint_form(self) -> LinearForm:
        return LinearForm(self._log_probabilities(), np.zeros(len(self.classes_)))

    def _linear_form(self) -> LinearForm:
        return self._form()


def _outside(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each class on the last axis, the sum over the others."""
    return counts.sum(axis=-1, keepdims=True) - counts
