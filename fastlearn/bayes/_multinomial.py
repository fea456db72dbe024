"""Multinomial naive Bayes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    SAMPLE_ROWS,
    Backoff,
    LinearForm,
    Plan,
    Section,
    SparseForm,
    check_flag,
    check_number,
    writes,
)
from fastlearn._data import Dataset, DataStats, Examples, Rows, Visit, stack_examples
from fastlearn.bayes._base import derived
from fastlearn.bayes._leave_one_out import EvidenceScale, choose_sample, left_out_likelihoods
from fastlearn.bayes._smoothing import Smoothing, shrink
from fastlearn.bayes._sparse_counting import SparseCountingNB
from fastlearn.bayes._table import Floats, Slots

_RARE_SHARE = 0.02  # a random sample has too few rows of a smaller class to calibrate on
_RARE_ROWS = 200
_CALL_COST = 200  # what a call costs, in entries
_FEW_ROWS, _MANY_SLOTS = 256, 4096  # such a batch for such a table does not pay for a pass over it
_STALE = 1 + 1 / 32  # the smoothing is learned again when the rows' weight has grown by this factor


@dataclass(eq=False, repr=False, kw_only=True)
class MultinomialNB(SparseCountingNB):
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

    #: The smoothing that was learned before the latest small batches, and the rows' weight at that time.
    _kept_smoothing = cast(tuple[Smoothing, float] | None, None)

    @property
    def scale_(self) -> float:
        """What the log likelihood is multiplied by: 1 unless the model was trained with `calibrate`."""
        self._require_fitted()
        return self._scale.factor if self.calibrate and self._scale else 1.0

    def to_logistic(self) -> Any:
        """The `LogisticRegression` that gives the same probabilities. Its training can go on from there."""
        return self._as_logistic(LinearForm(self._form().dense(), self._form().bias))

    @writes
    def set_params(self, **params: Any) -> "MultinomialNB":
        """Change settings. Smoothing, priors and class weights take effect at once, with no new fit."""
        self.__dict__.pop("_kept_smoothing", None)
        return super().set_params(**params)

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("calibrate", self.calibrate)
        check_number("shrinkage", self.shrinkage, 0, 1e100)

    def _idle_settings(self) -> dict[str, str]:
        applies = self._shrinks if self.__sklearn_is_fitted__() else self.alpha == "auto"
        return {} if applies else {"shrinkage": "has an effect only with alpha='auto' and two classes."}

    @property
    def _shrinks(self) -> bool:
        return bool(self.shrinkage) and self.alpha == "auto" and len(self.classes_) == 2

    def _validates(self) -> bool:
        return bool(self.calibrate)

    def _start(self) -> None:
        super()._start()
        self.__dict__.pop("_kept_smoothing", None)
        self._scale: EvidenceScale | None = None
        #: Rows of a rare class, from when they are counted until they are calibrated on.
        self._rare_rows: list[Examples] = []

    def _plan(self, data: DataStats, whole: bool) -> Plan:
        return Plan(whole, sampled=choose_sample(data, len(self.classes_)) if self.calibrate and data.n_rows else None)

    def _run(self, data: Dataset, whole: bool) -> None:
        weight = float(self._class_totals.sum())
        since = self._kept_smoothing[1] if self._kept_smoothing else weight - float(data.class_totals.sum())
        small = not whole and data.n_rows <= _FEW_ROWS and self._columns.size >= _MANY_SLOTS
        if small and self.alpha == "auto" and 0 < weight <= _STALE * since:
            self._kept_smoothing = self._learn_smoothing(), since
        else:
            self.__dict__.pop("_kept_smoothing", None)
        super()._run(data, whole)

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
        likelihoods = left_out_likelihoods(examples, self._table, self._lengths, own, smoothing, borrowed)
        self._scale.add(likelihoods, priors, examples.weighted(factors), refit=renewed)

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super()._merge(other, positions, slots)
        self.__dict__.pop("_kept_smoothing", None)
        if other._scale:
            self._scale = self._scale or EvidenceScale()
            self._scale.merge(other._scale)

    def _learn_smoothing(self) -> Smoothing:
        if self._kept_smoothing:
            return self._kept_smoothing[0]
        if lists := self._lists:
            return self._smoothing_for((part.amounts for part in lists.cells()), self._lengths, lists.dropped)
        return self._smoothing_for([self._statistics], self._lengths)

    def _log_probabilities(self, slots: Slots = slice(None)) -> Floats:
        counts, active = self._statistics[slots], self._is_active(slots)
        if not self._shrinks:
            factors = self._class_factors()
            return self._to_log_shares(counts * factors, self._lengths * factors, active)
        own, borrowed = shrink(self._lengths, self.shrinkage)
        counts = counts * own + (counts[:, :1] + counts[:, 1:]) * borrowed
        return self._to_log_shares(counts, np.full(len(own), self._lengths.max()), active)

    def _joint_form_of(self, slots: Slots) -> LinearForm | SparseForm:
        if lists := self._lists:
            (alpha, beta), factors = self._smoothing(), self._class_factors()
            unseen = self.scale_ * (np.log(alpha) - np.log(self._lengths * factors + beta))
            backoff = Backoff(unseen, self._is_active(slots).view(np.uint8))
            return SparseForm(lists.log_gains(slots, factors, alpha, self.scale_), self.class_log_prior_, backoff)
        weights = self._log_probabilities(slots)
        weights *= self.scale_
        return LinearForm(weights, self.class_log_prior_)

    @derived
    def _joint_form(self) -> LinearForm | SparseForm:
        return self._joint_form_of(slice(None))

    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        """Rows get the weights of their own features, until so many have come that it pays to derive them all."""
        scored = self._derived["entries_scored"] = self._derived.get("entries_scored", 0) + rows.nnz + _CALL_COST
        if 4 * scored > self._columns.size or "_form" in self._derived:
            return self._form().scores(rows)
        rows = rows.trimmed()
        slots, places = np.unique(rows.columns, return_inverse=True)
        own = Rows(rows.starts, places.astype(np.uint32), rows.values, len(slots))
        return self._contrasted(self._joint_form_of(slots)).scores(own)

    def _linear_form(self) -> LinearForm | SparseForm:
        return self._form()

    def _dump(self) -> dict[str, Any]:
        kept = self._kept_smoothing and {**self._kept_smoothing[0]._asdict(), "weight": self._kept_smoothing[1]}
        return {**super()._dump(), "scale": self._scale.dump() if self._scale else None, "smoothing": kept}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._rare_rows = []
        self._scale = EvidenceScale.restore(state.section("scale")) if "scale" in state else None
        if "smoothing" in state:
            kept = state.section("smoothing")
            self._kept_smoothing = Smoothing.restore(kept), kept.number("weight", 0)
