"""A dataset's rows in a plan's order, with or without the validation rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, I64In, U8In, kernel
from fastlearn._data import Dataset, Split, Visit
from fastlearn._learning._plan import HELD_OUT, Plan
from fastlearn._learning._validation import ValidationRows


class Schedule:
    def __init__(self, data: Dataset, plan: Plan, gathers: bool = False) -> None:
        self._data, self._plan = data, plan
        #: If it `gathers` them: the validation rows that have gone by.
        self.found = self._gathering = ValidationRows(plan.split) if gathers and plan.split else None

    def training_rows(self, number: int = 0) -> Iterator[Visit]:
        """The rows of a pass that comes before validation."""
        found, self._gathering = self._gathering, None
        yield from self._visits(number, self._plan.split, found)

    def all_rows(self, number: int) -> Iterator[Visit]:
        """The rows of a later pass."""
        return self._visits(number, self._plan.reserved, None)

    def _visits(self, number: int, split: Split | None, found: ValidationRows | None) -> Iterator[Visit]:
        plan, keys, taken = self._plan, None, np.zeros(0, bool)
        for keyed, order in self._data.visits(plan.needs.seed + number if plan.shuffle else None):
            if split and keyed.keys is not keys:  # rows in memory come in several visits
                keys, taken = keyed.keys, split.takes(keyed)
                if found:
                    found.add(keyed, np.flatnonzero(taken))
            order = _without(order, taken) if split and plan.validation == HELD_OUT else order
            if len(order):
                yield keyed.examples, order


def _without(order: NDArray[np.int64], taken: NDArray[np.bool_]) -> NDArray[np.int64]:
    kept = np.empty(order.size, np.int64)
    return kept[: _list_others(order, taken.view(np.uint8), kept)]


@kernel
def _list_others(order: I64In, taken: U8In, kept: I64) -> int:
    """Fill in the rows of `order` that are not taken, and return how many they are."""
    size = 0
    for i in order:
        kept[size] = i
        size += not taken[np.uint64(i)]
    return size
