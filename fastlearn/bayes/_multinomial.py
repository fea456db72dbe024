"""Multinomial naive Bayes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import SAMPLE_ROWS, LinearForm, Plan, Section, check_flag, check_number
from fastlearn._data import DataStats, Examples, Visit, stack_examples
from fastlearn.bayes._base import derived
from fastlearn.bayes._counting import CountingNB
from fastlearn.bayes._leave_one_out import EvidenceScale, choose_sample, left_out_likelihoods
from fastlearn.bayes._smoothing import Smoothing, shrink

_RARE_SHARE = 0.02  # a random sample has too few rows of a smaller class to calibrate on
_RARE_ROWS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class MultinomialNB(CountingNB):
    """Naive Bayes for counts or TF-IDF values: P(word | class) = (count + α) / (the class's total + β).

    Parameters
    ----------
    alpha : α, or "auto" to learn it from the counts by leave-one-out likelihood.
    beta : β. None is α times the number of features, so that the probabilities sum to 1.
    force_alpha : False raises an α below 1e-10 to that.
    fit_prior : False makes all classes equally likely beforehand.
    class_prior : the classes' probabilities, in place of their shares of the rows.
    class_weight : a dict of label: weight, or "balanced".
    features : "seen" ignores the columns that were empty in training, as hashed text needs. "all" smooths them too,
        as scikit-learn does. "auto" is "seen" if there are over 4,096 columns and most are empty, else "all".
    calibrate : scale the log likelihood so that probabilities are not overconfident. The factor, `scale_`, is fitted
        on a sample of the training rows, each scored with its own counts taken out.
    shrinkage : with `alpha="auto"` and two classes, the smaller borrows up to this many times its own total from the
        counts of both, and is smoothed as if it were as large as the other. That lets a rare class be found.

    >>> model = MultinomialNB().fit([[3, 0], [1, 2]], ["ham", "spam"])
    >>> np.exp(model.feature_log_prob_).round(2).tolist()
    [[0.8, 0.2], [0.4, 0.6]]
    >>> model.predict([[0, 2]]).tolist()
    ['spam']
    """

    alpha: float | str = 1.0
    beta: float | None = None
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    class_weight: Any = None
    features: str = "auto"
    calibrate: bool = False
    shrinkage: float = 0.0

    @property
    def scale_(self) -> float:
        """What the log likelihood is multiplied by: 1 unless the model was trained with `calibrate`."""
        self._require_fitted()
        return self._scale.factor if self.calibrate and self._scale else 1.0

    def to_logistic(self) -> Any:
        """The `LogisticRegression` that gives the same probabilities. Its training can go on from there."""
        return self._as_logistic(self._form())

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("calibrate", self.calibrate)
        check_number("shrinkage", self.shrinkage, 0, 1e100)

    @property
    def _shrinks(self) -> bool:
        return bool(self.shrinkage) and self.alpha == "auto" and len(self.classes_) == 2

    def _validates(self) -> bool:
        return bool(self.calibrate)

    def _start(self) -> None:
        super()._start()
        self._scale: EvidenceScale | None = None
        #: Rows of a rare class, from when they are counted until they are calibrated on.
        self._rare_rows: list[Examples] = []

    def _plan(self, data: DataStats, whole: bool) -> Plan:
        return Plan(whole, sampled=choose_sample(data, len(self.classes_)) if self.calibrate and data.n_rows else None)

    def _count(self, examples: Examples) -> None:
        super()._count(examples)
        totals = self._class_totals
        if self.calibrate and self._shrinks and totals.min() < _RARE_SHARE * totals.sum():
            room = _RARE_ROWS - sum(part.rows.n_rows for part in self._rare_rows)
            rare = np.flatnonzero((examples.labels == totals.argmin()) & (examples.weights > 0))[:room]
            if rare.size:
                self._rare_rows.append(examples.take(rare))

    def _with_rare_rows(self, sample: Examples) -> tuple[Examples, NDArray[np.float64]]:
        """The sample with all the rare rows that were kept, and the priors that hold in it."""
        kept, self._rare_rows = self._rare_rows, []
        if not kept or not sample.weights[sample.labels != kept[0].labels[0]].any():
            return sample, self._priors()
        sample = stack_examples([*kept, sample.take(np.flatnonzero(sample.labels != kept[0].labels[0]))])
        sample = sample.take(np.random.default_rng(0).permutation(sample.rows.n_rows)[:SAMPLE_ROWS])
        priors = self._priors() * sample.class_totals(2) / self._class_totals
        return sample, priors / priors.sum()

    def _calibrate(self, visits: Iterable[Visit]) -> None:
        for examples, order in visits:
            self._fitted = True  # the smoothing is a `derived` value
            self._add_to_scale(*self._with_rare_rows(examples.take(order)))

    def _add_to_scale(self, examples: Examples, priors: NDArray[np.float64]) -> None:
        self._scale = self._scale or EvidenceScale()
        smoothing, renewed = self._scale.smoothing(float(self._class_totals.sum()), self._smoothing)
        factors = self._class_factors()
        own, borrowed = shrink(self._lengths, self.shrinkage) if self._shrinks else (factors, None)
        likelihoods = left_out_likelihoods(examples, self._statistics, self._lengths, own, smoothing, borrowed)
        self._scale.add(likelihoods, priors, examples.weighted(factors), refit=renewed)

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super()._merge(other, positions, slots)
        if other._scale:
            self._scale = self._scale or EvidenceScale()
            self._scale.merge(other._scale)

    def _learn_smoothing(self) -> Smoothing:
        return self._smoothing_for(self._statistics, self._lengths)

    def _log_probabilities(self) -> NDArray[np.float64]:
        if not self._shrinks:
            return self._to_log_shares(self._weighted_counts(), self._lengths * self._class_factors())
        own, borrowed = shrink(self._lengths, self.shrinkage)
        counts = self._statistics * own + self._statistics.sum(axis=1, keepdims=True) * borrowed
        return self._to_log_shares(counts, np.full(len(own), self._lengths.max()))

    @derived
    def _joint_form(self) -> LinearForm:
        weights = self._log_probabilities()
        weights *= self.scale_
        return LinearForm(weights, self.class_log_prior_)

    def _linear_form(self) -> LinearForm:
        return self._form()

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "scale": self._scale.dump() if self._scale else None}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._rare_rows = []
        self._scale = EvidenceScale.restore(state.section("scale")) if "scale" in state else None
