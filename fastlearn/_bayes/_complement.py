"""Complement naive Bayes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_flag, read_only
from fastlearn._bayes._base import derived
from fastlearn._bayes._counting import CountingLearner, CountingNB
from fastlearn._bayes._smoothing import Smoothing
from fastlearn._scores import LinearForm


class ComplementLearner(CountingLearner):
    def learn_smoothing(self) -> Smoothing:
        return self.smoothing_for([_outside(self.table.dense())], _outside(self.lengths))

    def log_probabilities(self) -> NDArray[np.float64]:
        """The weights, which is what scikit-learn's `feature_log_prob_` holds for this classifier."""
        (alpha, beta), logs = self.smoothing(), _outside(self.weighted_counts())
        logs += alpha
        np.log(logs, out=logs)
        logs -= np.log(_outside(self.lengths * self.class_factors()) + beta)
        logs[~self.is_active()] = 0
        sums = logs.sum(axis=0) if self.settings.norm else np.zeros(len(self.classes))
        logs /= np.where(sums == 0, -1, sums)
        return logs

    @derived
    def joint_form(self) -> LinearForm:
        return LinearForm(self.log_probabilities(), np.zeros(len(self.classes)))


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

    _learner_type = ComplementLearner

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


def _outside(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each class on the last axis, the sum over the others."""
    return counts.sum(axis=-1, keepdims=True) - counts
