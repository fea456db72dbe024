"""Multinomial naive Bayes."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_flag, check_number
from fastlearn._bayes._base import derived
from fastlearn._bayes._count_lists import BYTES_A_SLOT, CountLists
from fastlearn._bayes._counting import CountingLearner, CountingNB
from fastlearn._bayes._discrete import contrasted
from fastlearn._bayes._leave_one_out import EvidenceScale, left_out_likelihoods
from fastlearn._bayes._quick_scores import log_likelihoods
from fastlearn._bayes._smoothing import Mixture, Smoothing, shrink
from fastlearn._bayes._table import Floats
from fastlearn._compile import F64In, F64Matrix, F64MatrixIn, U32In, kernel
from fastlearn._data import Examples, Rows, Visit
from fastlearn._learning import LEFT_OUT, Needs, Sample, rows_to_leave_out
from fastlearn._scores import Backoff, Calibration, LinearForm, SparseForm, contrast

_LEAST_KEPT = 0.1  # its square is the least share of a class's counts that outlasts a drift
_CALL_COST = 200  # what a call costs, in entries
_FEW_ROWS, _MANY_SLOTS = 256, 4096  # such a batch for such a table does not pay for a pass over it
# The smoothing is learned again when the rows' weight has grown by a factor: that of the model, and that of its scale.
_STALE, _STALE_TO_CALIBRATE = 1 + 1 / 32, 1.25


class MultinomialLearner(CountingLearner):
    """Its `table` may be `CountLists`. One that has become so stays so."""

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.scale: EvidenceScale | None = None
        self.rows_seen = 0
        #: The smoothing that was learned before the latest small batches, and the rows' weight at that time.
        self._kept: tuple[Smoothing, float] | None = None

    @property
    def calibration(self) -> Calibration | None:  # type: ignore[override]
        return self.scale.calibration if self.scale and self.settings.calibrate else None

    @property
    def factor(self) -> float:
        return self.scale.factor if self.scale and self.settings.calibrate else 1.0

    @property
    def has_lists(self) -> bool:
        return isinstance(self.table, CountLists)

    @property
    def shrinks(self) -> bool:
        return bool(self.settings.shrinkage) and self.settings.alpha == "auto" and len(self.classes) == 2

    def needs(self, settings: Any) -> Needs:
        return Needs(
            validation=LEFT_OUT if settings.calibrate else None,
            shifts=settings.fit_prior and settings.class_prior is None,  # a shift would undo a prior that is given
            list_bytes=2 * BYTES_A_SLOT * self.has_checked_rows,
            tables=2,  # the counts, and the weights
            rows_learned=self.rows_seen,
            entries_learned=self.n_entries,
            has_lists=self.has_lists,
        )

    def change(self, name: str, value: Any) -> None:
        super().change(name, value)
        self._kept = None

    def grow(self, positions: NDArray[np.integer]) -> None:
        if self.plan.lists and not self.has_lists:
            lists = CountLists(self.table.slots, len(positions))
            lists.add_table(self.table, np.arange(lists.slots), np.arange(lists.n_classes))
            self.table = lists
        super().grow(positions)
        if self.has_lists:
            self.table.most_bytes = self.plan.table_bytes if self.plan.bounded else None
        if self.scale and len(positions) < len(self.classes):
            self.scale.calibration.take_in()
            self.scale = self.scale if self.scale.calibration.shifts is None else None

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        super().step(examples, order)
        self.rows_seen, self._kept = self.rows_seen + len(order), None

    def rows_to_score(self) -> int:
        """Rows can be scored by their own entries."""
        return 0

    def quick_scores(self, rows: Rows) -> NDArray[np.floating]:
        if self.has_lists:
            return self.scores(rows)
        is_learned = self.scale and self.scale.weight and self.settings.alpha == "auto"
        smoothing = self.scale.smoothing if self.scale and is_learned else self.smoothing()
        likelihoods = log_likelihoods(rows, self.table.dense(), self.mixture(), smoothing, self.scores_unseen)
        return self.factor * likelihoods + contrast(self._bias())

    def _bias(self) -> Floats:
        return self.scale.bias(self.log_priors()) if self.scale and self.settings.calibrate else self.log_priors()

    def learn_part(self, examples: Examples) -> None:
        n_rows, kept = len(examples.weights), None
        if self.settings.alpha == "auto" and n_rows <= _FEW_ROWS and self.columns.size >= _MANY_SLOTS:
            weight = float(self.class_totals.sum())
            if 0 < weight + examples.weights.sum() <= _STALE * (self._kept[1] if self._kept else weight):
                kept = self._kept or (self.smoothing(), weight)
        super().learn_part(examples)
        self._kept = kept
        if not self.settings.calibrate:
            return
        if n_rows > _FEW_ROWS:  # at random, since the rows may be sorted by label
            most = rows_to_leave_out(n_rows, examples.rows.nnz, len(self.classes))
            examples = examples.take(np.random.default_rng(0).permutation(n_rows)[:most])
        mean_weight = float(self.class_counts().sum()) / self.rows_seen or 1.0
        calibration, scores, examples = self._left_out(examples, examples.weights / mean_weight)
        calibration.record(np.maximum(scores, -1e30).astype(np.float32), examples)

    def validate(self, sample: Sample | None) -> list[Visit]:
        if sample is None:
            return []
        rare, examples = self.plan.rare, sample.keyed.examples
        shifts = rare is not None and rare.any()
        if rare is not None and self.scale and (shifts or self.scale.calibration.shifts is not None):
            self.scale = None
        with_copies = examples._replace(weights=examples.weights * sample.copies)
        calibration, scores, examples = self._left_out(with_copies, sample.weights)
        if shifts:
            calibration.shift(scores, examples, rare)
        else:
            calibration.validate(lambda _, part: scores[part], len(self.classes), examples)
        self.derived = {"smoothing": self.smoothing()} if "smoothing" in self.derived else {}
        return []

    def _left_out(self, examples: Examples, weights: Floats) -> tuple[Calibration, Floats, Examples]:
        """The calibration, the scores of rows that were counted, and those rows with `weights` and class weights."""
        self.scale = scale = self.scale or EvidenceScale()
        weight, priors = float(self.class_totals.sum()), self.priors()
        if is_stale := weight > _STALE_TO_CALIBRATE * scale.weight:
            scale.smoothing, scale.weight = self.smoothing(), weight
        likelihoods = left_out_likelihoods(examples, self.table, self.lengths, self.mixture(), scale.smoothing)
        factors = self.class_factors() * (priors > 0) * (np.count_nonzero(priors) > 1)
        examples = Examples(*examples[:3], weights * factors[examples.labels])
        if is_stale:
            scale.estimate(likelihoods, priors, examples)
        return scale.calibration, scale.scores(likelihoods, priors), examples

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super().merge(other, positions, slots)
        self.rows_seen, self._kept = self.rows_seen + other.rows_seen, None
        if other.scale:
            self.scale = self.scale or EvidenceScale()
            self.scale.calibration.merge(other.scale.calibration)

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin.scale = copy.copy(self.scale)
        if self.scale:
            twin.scale.calibration = self.scale.calibration.mixed(mixture)
        return twin

    def challenger(self, mixture: Any) -> Any:
        """Counts never cancel out, so a class keeps as few of them as it is unclear whose they should be."""
        largest = mixture.max(axis=0).toarray()
        twin = self.mixed(mixture.multiply(np.maximum(2 * largest - 1, _LEAST_KEPT) ** 2).tocsr())
        twin.scale = twin._kept = None
        return twin

    @property
    def evicts(self) -> bool:
        return True

    def keep(self, slots: NDArray[np.integer]) -> None:
        """The classes' lengths still count what is dropped."""
        self.table.keep(slots)
        self._n_seen, self.derived = None, {}

    def learn_smoothing(self) -> Smoothing:
        return self._kept[0] if self._kept else self.smoothing_for(self.table.amounts(), self.lengths)

    def mixture(self) -> Mixture:
        if self.shrinks:
            return shrink(self.lengths, self.settings.shrinkage)
        factors = self.class_factors()
        return Mixture(factors, np.zeros(len(factors)), self.lengths * factors)

    def log_probabilities(self) -> Floats:
        return self._log_shares(self.table.dense(), np.arange(self.columns.size, dtype=np.uint32), 1.0)

    def _log_shares(self, counts: Floats, slots: NDArray[np.uint32], factor: float) -> Floats:
        (alpha, beta), mixture, shares = self.smoothing(), self.mixture(), np.empty((len(slots), len(self.classes)))
        _fill_shares(counts, slots, mixture, np.log(mixture.totals + beta), alpha, factor, self.scores_unseen, shares)
        return shares

    def _joint_form_of(self, slots: NDArray[np.uint32]) -> LinearForm | SparseForm:
        self.check_settings()
        factor, bias = self.factor, self._bias()
        if not self.has_lists:
            return LinearForm(self._log_shares(self.table.cells, slots, factor), bias)
        (alpha, beta), mixture = self.smoothing(), self.mixture()
        backoff = Backoff(
            factor * (np.log(alpha) - np.log(mixture.totals + beta)), self.is_active(slots).view(np.uint8)
        )
        return SparseForm(self.table.log_gains(slots, mixture.own, alpha, factor), bias, backoff)

    @derived
    def joint_form(self) -> LinearForm | SparseForm:
        return self._joint_form_of(np.arange(self.columns.size, dtype=np.uint32))

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        """Rows get the weights of their own entries, until so many have come that it pays to derive them all."""
        scored = self.derived["entries_scored"] = self.derived.get("entries_scored", 0) + rows.nnz + _CALL_COST
        if 4 * scored > self.columns.size or "form" in self.derived:
            return self.form().scores(rows)
        starts, slots, values, _ = rows.trimmed()
        own = Rows(starts, np.arange(len(slots), dtype=np.uint32), values, len(slots))
        return contrasted(self._joint_form_of(slots)).scores(own)

    def dump(self) -> dict[str, Any]:
        kept = self._kept and {**self._kept[0]._asdict(), "weight": self._kept[1]}
        scale = self.scale and self.scale.dump()
        return {**super().dump(), "scale": scale, "smoothing": kept, "rows_seen": self.rows_seen}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.rows_seen = state.integer("rows_seen") if "rows_seen" in state else math.ceil(self.class_totals.sum())
        if "scale" in state:
            self.scale = EvidenceScale.restore(state.section("scale"), len(self.classes))
        if "smoothing" in state:
            kept = state.section("smoothing")
            self._kept = Smoothing.restore(kept), kept.number("weight", 0)

    def restore_table(self, state: Section) -> Any:
        if CountLists.key in state:
            return CountLists.restore(state.section(CountLists.key), self.columns.size, len(self.classes))
        return super().restore_table(state)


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
    follow_drift : let `partial_fit` give up the counts of classes whose rows have changed.

    >>> model = MultinomialNB().fit([[3, 0], [1, 2]], ["ham", "spam"])
    >>> np.exp(model.feature_log_prob_).round(2).tolist()
    [[0.8, 0.2], [0.4, 0.6]]
    >>> model.predict([[0, 2]]).tolist()
    ['spam']
    """

    _learner_type = MultinomialLearner

    calibrate: bool = False
    shrinkage: float = 0.0
    follow_drift: bool = False

    @property
    def scale_(self) -> float:
        """What the log likelihood is multiplied by: 1 unless the model was trained with `calibrate`."""
        return self._learner.factor

    def to_logistic(self) -> Any:
        """The `LogisticRegression` that gives the same probabilities. Its training can go on from there."""
        form = self._learner.form()
        return self._learner.as_logistic(LinearForm(form.dense(), form.bias))

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("calibrate", self.calibrate)
        check_flag("follow_drift", self.follow_drift)
        check_number("shrinkage", self.shrinkage, 0, 1e100)

    def _idle_settings(self) -> dict[str, str]:
        applies = self._learner.shrinks if self.__sklearn_is_fitted__() else self.alpha == "auto"
        return {} if applies else {"shrinkage": "has an effect only with alpha='auto' and two classes."}


@kernel(trusts=True)
def _fill_shares(
    counts: F64MatrixIn,
    slots: U32In,
    mixture: Mixture,
    log_totals: F64In,
    alpha: float,
    factor: float,
    scores_unseen: bool,
    shares: F64Matrix,
) -> None:
    """Fill in `factor` × log((count + α) / (total + β)) for these slots, or 0 for one that is ignored."""
    log_alpha = math.log(alpha)
    for j in range(slots.size):
        cells, pooled = counts[slots[j]], 0.0
        for c in range(cells.size):
            pooled += cells[c]
        for c in range(cells.size):
            count = mixture.own[c] * cells[c] + mixture.borrowed[c] * pooled
            share = (math.log(count + alpha) if count > 0 else log_alpha) - log_totals[c]
            shares[j, c] = factor * share if pooled > 0 or scores_unseen else 0.0
