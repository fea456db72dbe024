"""Bernoulli naive Bayes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_number
from fastlearn._bayes._base import derived
from fastlearn._bayes._discrete import DiscreteLearner, DiscreteNB, given_alpha, require_memory_to_sample
from fastlearn._bayes._smoothing import Smoothing, learn_bernoulli
from fastlearn._bayes._table import Floats
from fastlearn._data import Examples, Rows
from fastlearn._scores import LinearForm
from fastlearn.errors import ParameterError

Positions = NDArray[np.int64]


class PresenceLearner(DiscreteLearner):
    """Counts the rows in which each feature is present."""

    @property
    def threshold(self) -> np.float32:
        """Values are held in float32, so one that equals `binarize` must meet the same rounding."""
        return np.float32(min(self.settings.binarize or 0, 3e38))

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        self.count(examples, self.threshold)

    def check_merge(self, other: Any) -> None:
        if self.threshold != other.threshold:
            ours, theirs = self.settings.binarize, other.settings.binarize
            raise ParameterError(f"Counts with binarize={ours!r} and {theirs!r} cannot merge.")

    def implied_beta(self, alpha: float) -> float:
        return 2 * alpha

    def learn_smoothing(self) -> Smoothing:
        return learn_bernoulli(self.table.dense()[self.is_active()], self.class_totals)

    def _smoothed(self, present: Floats, totals: Floats) -> tuple[Floats, Floats]:
        """The log-odds of presence, and log P(absent), from the weight of the rows with a feature and of all rows.

        The tables are large, so the work is done in place, and the first result overwrites `present`.
        """
        alpha, beta = self.smoothing()
        absence = totals - present
        np.maximum(absence, 0, out=absence)
        absence += beta - alpha
        np.log(absence, out=absence)
        present += alpha
        odds = np.log(present, out=present)
        odds -= absence
        absence -= np.log(totals + beta)
        return odds, absence

    def _log_odds_and_absence(self) -> tuple[Floats, Floats]:
        """`_smoothed` for each slot and class, with zeros for the slots that are ignored."""
        odds, absence = self._smoothed(self.weighted_counts(), self.class_counts())
        ignored = ~self.is_active()
        odds[ignored] = absence[ignored] = 0
        return odds, absence

    def log_probabilities(self) -> Floats:
        return np.add(*self._log_odds_and_absence())

    @derived
    def joint_form(self) -> LinearForm:
        odds, absence = self._log_odds_and_absence()
        return LinearForm(odds, self.log_priors() + absence.sum(axis=0))

    def joint(self, rows: Rows) -> Floats:
        return super().joint(self._binarised(rows))

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        return super().scores(self._binarised(rows))

    def _binarised(self, rows: Rows) -> Rows:
        """Zeros stay as stored entries, which does not affect a product."""
        rows = rows.trimmed()
        return rows._replace(values=(rows.values > self.threshold).astype(np.float32))

    def presence_form(self) -> tuple[LinearForm, float] | None:
        return self.form(), float(self.threshold)

    def draw_features(self, labels: Positions, generator: np.random.Generator) -> tuple[Positions, Positions]:
        """The row and slot of each feature that is present, some more than once."""
        # A feature is present if a Poisson variable with this mean is not zero, so the work follows the non-zeros.
        rates = np.minimum(-self._log_odds_and_absence()[1], 40)
        require_memory_to_sample(rates.sum(axis=0)[labels].sum())
        rows, slots = [], []
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            slots.append(np.repeat(np.arange(len(rates)), generator.poisson(rates[:, label] * len(own))))
            rows.append(generator.choice(own, len(slots[-1])))
        return np.concatenate(rows), np.concatenate(slots)


@dataclass(eq=False, repr=False, kw_only=True)
class PresenceNB(DiscreteNB):
    binarize: float | None = 0.0

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> tuple[Any, Any]:
        """Draw a CSR matrix of zeros and ones, and its labels, from the model."""
        learner = self._learner
        generator, labels = learner.draw_classes(n_samples, random_state)
        return learner.as_matrix(*learner.draw_features(labels, generator), n_samples).sign(), self.classes_[labels]

    def _check_params(self) -> None:
        super()._check_params()
        check_number("binarize", self.binarize, 0, optional=True)
        if self.beta is not None and self.beta <= given_alpha(self):
            raise ParameterError(f"beta must be above alpha, or a probability would reach 1; got {self.beta!r}.")


@dataclass(eq=False, repr=False, kw_only=True)
class BernoulliNB(PresenceNB):
    """Naive Bayes for features that are present or absent: P(present | class) = (rows with it + α) / (rows + β).

    A feature is present if its value is above `binarize`, which is at least 0 (None is 0). β is 2α unless it is given;
    `alpha="auto"` learns both. The other settings are `MultinomialNB`'s.

    >>> model = BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["ham", "ham", "spam"])
    >>> np.exp(model.feature_log_prob_[0]).round(2).tolist()
    [0.75, 0.5]
    >>> model.predict([[0, 7]]).tolist()
    ['spam']
    """

    _learner_type = PresenceLearner

    def to_logistic(self) -> Any:
        """The `LogisticRegression` that gives the same probabilities for rows of zeros and ones.

        Its training can go on from there. It does not binarise, so give it `X > binarize`.
        """
        return self._learner.as_logistic(self._learner.form())
