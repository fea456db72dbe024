"""Passes over the data: how many, in which order, and which rows are held out for calibration."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Dataset, Examples, Visit

_CALIBRATION_STEPS = 8


@dataclass(frozen=True)
class Plan:
    """How a learner wants to go through its rows. One machine and a cluster follow the same plan."""

    #: Whether the rows are a whole training set, as opposed to one batch of a stream.
    whole: bool = True
    passes: int = 1
    shuffle: bool = False
    seed: int = 0
    batch_size: int = 1
    #: Whether the learner wants to count features in its training rows before it learns them.
    counts_features: bool = False
    #: How many *calibration rows* the first passes leave out. They are then scored, and only then learned.
    held_out: int = 0
    early_stopping: bool = False
    #: Whether all the passes come before calibration, because the last one still moves the scores far.
    calibrates_last: bool = False
    #: For a learner that can score a row as if it had not learned it: the positions of its calibration rows.
    sampled: NDArray[np.int64] | None = None
    #: For an ensemble: how many members it has, each of which needs all rows in memory, at so many bytes a non-zero.
    members: int = 0
    bytes_per_entry: int = 0
    bytes_per_thread: int = 0

    @property
    def first_passes(self) -> int:
        """Those before calibration: most of them, so that the model that is calibrated is close to the final one."""
        return self.passes if self.calibrates_last else max(1, self.passes - max(1, self.passes // 4))


class Schedule:
    """A dataset's rows in the plan's order. Those held out are the last ones of the first pass's order."""

    def __init__(self, data: Dataset, plan: Plan) -> None:
        self._data, self._plan = data, plan
        self._held_out: list[Visit] | None = None

    def all_rows(self, number: int) -> Iterator[Visit]:
        """Every row, in the order of pass `number`."""
        if self._plan.shuffle:
            return self._data.shuffled(self._plan.seed + number)
        return ((batch, np.arange(batch.rows.n_rows)) for batch in self._data.batches())

    def training_rows(self, number: int = 0) -> Iterator[Visit]:
        """The rows that are not held out, in the order of pass `number`."""
        plan, left, held_out = self._plan, self._data.n_rows - self._plan.held_out, []
        for examples, order in self.all_rows(0):
            kept, apart = order[:left], order[left:]
            left -= len(kept)
            if len(apart):
                held_out.append((examples, apart))
            if len(kept) and number and plan.shuffle:
                yield examples, np.random.default_rng([plan.seed, number, left]).permutation(kept)
            elif len(kept):
                yield examples, kept
        self._held_out = held_out

    def held_out_rows(self) -> Iterator[Visit]:
        """In a few steps, so that the model that scores them keeps up with the one that learns them."""
        if self._held_out is None:
            for _ in self.training_rows():
                pass
        size = self._plan.batch_size
        step = -(-max(self._plan.held_out // _CALIBRATION_STEPS, 16) // size) * size
        for examples, order in self._held_out or ():
            for start in range(0, len(order), step):
                yield examples, order[start : start + step]

    def held_out_sample(self, most: int) -> Examples | None:
        """Some of the rows held out, without a pass to find them."""
        if not self._plan.held_out or not self._plan.shuffle:
            return None
        examples, order = self._data.last_shuffled(self._plan.seed)
        return examples.take(order[-min(most, self._plan.held_out) :])
