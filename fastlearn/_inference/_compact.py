"""A linear model for serving only: no optimiser's state, no weights that hardly matter, and the rest rounded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Dataset, Rows, starts_of, take_spans
from fastlearn._features import FeatureExtractor
from fastlearn._learning import ColumnIndex, Learner
from fastlearn._scores import Backoff, LinearForm, Link, SparseForm, SparseProduct, dump_pattern, restore_pattern
from fastlearn.errors import ParameterError

# The share of the scores' variance, over the training rows, that pruning may remove. Where a score is only noise, an
# error of this share turns its sign in sqrt(share) / pi of the rows, which is 0.2%.
LOST_VARIANCE = 5e-5
COARSENING = 8  # so many levels become one where a level must fit a byte
_LEVELS = 127 * COARSENING
_BLOCK = 1 << 22  # weights handled at a time
_MOST_FILLED = 0.125  # an emptier table is kept as a sparse matrix

#: A sparse matrix's starts and columns.
Pattern = tuple[NDArray[np.int64], NDArray[np.uint32]]


class CompactLinear(Learner):
    """Log-odds that are linear in the features. A whole-number level `q` stands for the weight `q |q| unit`.

    The square keeps small weights apart, which most are. Numeric features keep float32 weights, since their values
    may be large enough to blow up any rounding.
    """

    name = "CompactLinear"

    def _set(
        self, levels: NDArray[Any], pattern: Pattern | None, unit: float, bias: Any, link: Link, backoff: Backoff | None
    ) -> None:
        """`levels` is a table, or the entries of a sparse `pattern`."""
        if pattern is None and levels.shape[1] > 2 and np.count_nonzero(levels) < _MOST_FILLED * levels.size:
            slots, outputs = levels.nonzero()
            pattern = starts_of(np.bincount(slots, minlength=len(levels))), outputs.astype(np.uint32)
            levels = levels[slots, outputs]
        self._levels, self._unit, self._bend = levels, unit, link.unscaled()
        weights: NDArray[Any] = levels.astype(np.float32 if pattern else np.float64)
        bias = np.ascontiguousarray(bias, np.float64)
        if unit:
            weights *= np.abs(levels)
            weights *= unit
        self._form = (
            SparseForm(Rows(*pattern, weights, len(bias)), bias, backoff) if pattern else LinearForm(weights, bias)
        )

    @classmethod
    def like(
        cls,
        learner: Learner,
        levels: NDArray[Any],
        pattern: Pattern | None,
        unit: float,
        bias: Any,
        backoff: Backoff | None = None,
    ) -> "CompactLinear":
        self, width = cls(None), len(pattern[0]) - 1 if pattern else len(levels)
        self.classes, self.class_totals, self.multi_label = (
            learner.classes,
            learner.class_totals.copy(),
            learner.multi_label,
        )
        self.columns, self.width = ColumnIndex.first(width), width
        self._set(levels, pattern, unit, bias, learner.link(), backoff)
        return self

    def fit(self, data: Dataset) -> None:
        raise ParameterError("A compact model is for serving only.")

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return self._form.scores(rows)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self._bend.probabilities(self.scores(rows), self.multi_label)

    @property
    def has_product(self) -> bool:
        return isinstance(self._form, SparseForm) and not self._form.backoff

    def product(self, rows: Rows) -> SparseProduct:
        assert isinstance(self._form, SparseForm)
        return self._form.product(rows)

    def link(self) -> Link:
        return self._bend

    def linear_form(self) -> LinearForm | SparseForm:
        return self._form

    def dump(self) -> dict[str, Any]:
        own = {
            "levels": self._levels,
            "unit": self._unit,
            "bias": self._form.bias,
            "bend": self._bend.bend,
            "knee": self._bend.knee,
        }
        if isinstance(self._form, SparseForm):
            weights = self._form.weights
            own["lists"] = dump_pattern(np.diff(weights.starts), [weights.columns], weights.width)
            own["backoff"] = self._form.backoff and self._form.backoff._asdict()
        return super().dump() | own

    def restore(self, state: Section) -> None:
        super().restore(state)
        outputs = len(self.classes) if self.multi_label or len(self.classes) > 2 else 1
        unit = state.number("unit", 0)
        pattern = restore_pattern(state.section("lists"), self.columns.size, outputs) if "lists" in state else None
        shape = pattern[1].shape if pattern else (self.columns.size, outputs)
        whole = np.int8 if state.value("levels", np.ndarray).itemsize == 1 else np.int16
        levels = state.array("levels", whole if unit else np.float32, shape)
        backoff = Backoff.restore(state.section("backoff"), self.columns.size, outputs) if "backoff" in state else None
        self._set(levels, pattern, unit, state.array("bias", np.float64, (outputs,)), Link.restore(state), backoff)


def compact(features: FeatureExtractor, learner: Learner) -> tuple[FeatureExtractor, Learner]:
    """Smaller features and learner that predict nearly the same. A learner that is not linear stays as it is."""
    form = None if isinstance(learner, CompactLinear) else learner.linear_form()
    if form is None:
        return features, learner
    scale, offset = learner.link()[:2]
    if isinstance(form, SparseForm):
        return _compact_sparse(features, learner, form.scaled(scale, offset))
    weights = np.multiply(form.weights, scale, dtype=np.float32)
    if weights.shape[1] > 1 and not learner.multi_label and weights.all():
        weights -= weights.mean(axis=1, keepdims=True)  # it changes no probability, and leaves less to round
    if guide := features.pruning_guide():
        squares, needed = (column[: len(weights)] for column in guide)
        levels, unit = _quantised(weights, squares)
        slots = np.flatnonzero(levels.any(axis=1) | needed)
    else:
        levels, unit, slots = weights, 0.0, np.flatnonzero(weights.any(axis=1))
    slots = slots[np.argsort(features.ids[slots])]
    return features.subset(slots), CompactLinear.like(learner, levels[slots], None, unit, form.bias * scale + offset)


def unrounded(
    features: FeatureExtractor, learner: Learner, form: LinearForm | SparseForm
) -> tuple[FeatureExtractor, Learner]:
    """A form of log-odds as a compact model that has all its features, and float32 weights."""
    if isinstance(form, SparseForm):
        slots = np.argsort(features.ids[: form.weights.n_rows])
        lists, backoff = (
            form.weights.take(slots),
            form.backoff and form.backoff._replace(marks=form.backoff.marks[slots]),
        )
        return features.subset(slots), CompactLinear.like(learner, lists.values, lists[:2], 0.0, form.bias, backoff)
    slots = np.argsort(features.ids[: len(form.weights)])
    weights = form.weights[slots].astype(np.float32)
    return features.subset(slots), CompactLinear.like(learner, weights, None, 0.0, form.bias)


def _compact_sparse(features: FeatureExtractor, learner: Learner, form: SparseForm) -> tuple[FeatureExtractor, Learner]:
    weights = form.weights
    owners = np.repeat(np.arange(weights.n_rows, dtype=np.uint32), np.diff(weights.starts))
    levels: NDArray[Any] = weights.values
    unit, needed = 0.0, np.zeros(weights.n_rows, bool)
    if guide := features.pruning_guide():
        column, unit = _quantised(weights.values[:, None], guide[0].astype(np.float32)[owners])
        levels, needed = column[:, 0], guide[1][: weights.n_rows]
    kept = levels != 0
    lengths = np.bincount(owners[kept], minlength=weights.n_rows)
    slots = np.flatnonzero((lengths > 0) | needed | (form.backoff.marks > 0 if form.backoff else False))
    slots = slots[np.argsort(features.ids[slots])]
    order, starts = take_spans(starts_of(lengths), np.flatnonzero(kept), slots)
    backoff = form.backoff and form.backoff._replace(marks=form.backoff.marks[slots])
    small = CompactLinear.like(learner, levels[order], (starts, weights.columns[order]), unit, form.bias, backoff)
    return features.subset(slots), small


def _quantised(weights: NDArray[np.float32], squares: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """What a weight adds to the variance of a score is its square times its feature's `squares`."""
    stride = weights.size // _BLOCK + 1
    sample = np.sort((weights[::stride] ** 2 * squares[::stride, None]).ravel())
    lost = np.cumsum(sample)
    least = sample[np.searchsorted(lost, LOST_VARIANCE * lost[-1])] if sample.size else 0
    unit = float(max(weights.max(initial=0), -weights.min(initial=0), 1e-30)) / _LEVELS**2
    levels, step = np.empty(weights.shape, np.int16), _BLOCK // weights.shape[1] + 1
    for part in (slice(start, start + step) for start in range(0, len(weights), step)):
        kept = weights[part] * (weights[part] ** 2 * squares[part, None] >= least)
        levels[part] = np.copysign(np.rint(np.sqrt(np.abs(kept) / unit)), kept)
    return levels, unit
