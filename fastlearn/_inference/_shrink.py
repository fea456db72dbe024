"""Dropping a compact model's weakest weights until its file has a given size."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn._data import starts_of
from fastlearn._inference._compact import COARSENING, LOST_VARIANCE, CompactLinear, compact
from fastlearn._inference._predictor import Predictor
from fastlearn._scores import SparseForm
from fastlearn._system import format_size
from fastlearn.errors import DataError

_NEAR_ENOUGH = 0.98  # of the size
_MOST_TRIALS = 12
_FOR_WORDS = 0.05  # the share of the size that the names of the top words may take
# Without its IDF, a common word would swamp every row. So the commonest stay: so many, and a share of the other slots.
_FEWEST_WEIGHTLESS, _WEIGHTLESS = 50, 0.1


class _Ranked:
    """A compact model's weights, the strongest first, and rounded to a byte each.

    A weight adds its square times its feature's `squares` to the variance of a score. The ranking takes the root of
    the `squares`, since a large weight of a rare word settles more rows than a small one of a common word.
    """

    def __init__(self, full: Predictor, small: Predictor, squares: Any, needed: Any) -> None:
        self._full, self._small, self._state = full, small, small.learner.dump()
        self._form, levels = small.learner.linear_form(), self._state["levels"]
        if isinstance(self._form, SparseForm):
            lists = self._form.weights
            self._slots, self._outputs = np.repeat(np.arange(lists.n_rows), np.diff(lists.starts)), lists.columns
        else:
            self._slots, self._outputs = levels.nonzero()
            levels = levels[self._slots, self._outputs]
        squared, uses = levels.astype(np.float64) ** 4, squares[self._slots]
        step = 1 if levels.dtype == np.int8 else COARSENING
        self._levels, self._unit = np.rint(levels / step).astype(np.int8), self._state["unit"] * step**2
        order = np.argsort(-squared * np.sqrt(uses), kind="stable")
        self._order = order[self._levels[order] != 0]
        self.n_weights, variances = len(levels), squared * uses
        #: The share of the variance that each number of weights carries.
        self.shares = np.append(0, np.cumsum(variances[self._order])) / max(variances.sum(), 1e-300)
        self._needed = np.flatnonzero(needed)[np.argsort(-squares[needed], kind="stable")]
        by_id = np.argsort(full.features.ids)
        self._full_slots = by_id[np.searchsorted(full.features.ids, small.features.ids, sorter=by_id)]

    def best(self, count: int) -> Predictor:
        """The model of the `count` strongest weights."""
        kept = np.sort(self._order[:count])
        slots = np.unique(self._slots[kept])
        slots = np.union1d(slots, self._needed[: _FEWEST_WEIGHTLESS + int(_WEIGHTLESS * len(slots))])
        slots = np.union1d(slots, self._small.features.fixed_slots())
        owners = np.searchsorted(slots, self._slots[kept])
        levels, bias, pattern, backoff = self._levels[kept], self._state["bias"], None, None
        stretch = self._full.features.stretch(self._full_slots[slots])
        if isinstance(self._form, SparseForm):
            pattern = starts_of(np.bincount(owners, minlength=len(slots))), self._outputs[kept]
            if backoff := self._form.backoff:
                backoff = backoff._replace(weights=backoff.weights * stretch, marks=backoff.marks[slots])
        else:
            levels = np.zeros((len(slots), len(bias)), np.int8)
            levels[owners, self._outputs[kept]] = self._levels[kept]
        unit = self._unit * stretch
        learner = CompactLinear.like(self._small.learner, levels, pattern, unit, bias, backoff)
        return replace(self._small, features=self._small.features.subset(slots), learner=learner)


def compacted(
    full: Predictor, size: int | None, measure: Callable[[Predictor], int]
) -> tuple[Predictor, dict[str, Any]]:
    """The compact form of a model, which `measure`s at most any `size` in bytes; and what that size has cost."""
    full.find_names()
    features, learner = compact(full.features, full.learner)
    small = replace(full, features=features, learner=learner)
    if grades := full.grades:  # its validation rows are left behind
        small.layout = full.layout | grades._replace(stretch=full.stretch).dump()
    small, cost = _shrink(full, small, size, measure) if size else (small, {})
    if small.learner is not full.learner:
        full.decision.warn_of_change("compacting")
    return small, cost


def _shrink(
    full: Predictor, small: Predictor, size: int, measure: Callable[[Predictor], int]
) -> tuple[Predictor, dict[str, Any]]:
    """`small`, the compact form of `full`, with the most weights that `measure` at most `size` bytes; and the cost."""
    guide = small.features.pruning_guide() if small.is_compact else None
    if (most := measure(small)) <= size and not guide:
        return small, {}
    if not guide:
        raise DataError(
            f"This model takes {format_size(most)} when compact, and cannot be made smaller. Only a linear or naive "
            "Bayes model of text or of a table can lose weights. To train one, pass --model svm."
        )
    dropped_words = False
    if most > size and small.features.names:
        nameless = replace(small, features=copy.copy(small.features))
        nameless.features.names = None
        if dropped_words := most - (without := measure(nameless)) > _FOR_WORDS * size:
            small, most = nameless, without
    ranked = _Ranked(full, small, *guide)
    count, share = ranked.n_weights, 1.0
    if most > size:
        count = _most_that_fit(lambda count: measure(ranked.best(count)), len(ranked.shares) - 1, size)
        small, share = ranked.best(count), float(ranked.shares[count])
    share *= 1 if full.is_compact else 1 - LOST_VARIANCE
    return small, {"weights": count, "variance": share, "dropped_words": dropped_words}


def _most_that_fit(measure: Callable[[int], int], count: int, size: int) -> int:
    """How many of `count` weights fit. It interpolates, since the bytes are nearly linear in the weights."""
    low, high = (1, measure(1)), (count, measure(count))
    if high[1] <= size:  # the coarser rounding is enough
        return count
    if low[1] > size:
        raise DataError(
            f"This model needs {format_size(low[1])} for its classes, categories and settings alone. Allow more."
        )
    aim = size * (1 + _NEAR_ENOUGH) / 2
    for _ in range(_MOST_TRIALS):
        if low[1] >= _NEAR_ENOUGH * size or high[0] - low[0] < 2:
            break
        guess = low[0] + (high[0] - low[0]) * (aim - low[1]) / (high[1] - low[1])
        count = int(np.clip(guess, low[0] + 1, high[0] - 1))
        trial = count, measure(count)
        low, high = (trial, high) if trial[1] <= size else (low, trial)
    return low[0]
