"""Passes over the data: how many, in which order, and which rows are scored before they are learned."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._calibration import SAMPLE_ROWS
from fastlearn._data import Dataset, Examples

Visit = tuple[Examples, NDArray[np.int64]]

_ENOUGH_ROWS = 30_000  # by default, a smaller input is repeated until the learner has seen this many rows...
_ENOUGH_ENTRIES = 1 << 25  # ...or this many entries
_MOST_PASSES = 50
_PROBE_STEPS = 8


def default_passes(data: Dataset) -> int:
    # Rare labels are soon fitted too closely to be ranked against each other, so multi-label data gets fewer.
    enough = _ENOUGH_ROWS / (3 if data.multi_label else 1)
    return max(1, min(math.ceil(enough / data.n_rows), _ENOUGH_ENTRIES // (data.nnz + 1), _MOST_PASSES))


def head_passes(passes: int) -> int:
    """How many of the passes come before the probe."""
    return max(1, passes - max(1, passes // 4))


@dataclass(frozen=True)
class Schedule:
    """The rows are put in one random order, whose last ones are the *probe*.

    Most passes leave the probe out. It is then scored, by a model close to the final one that has never seen it, and
    learned. The remaining passes take in every row.
    """

    data: Dataset
    passes: int
    seed: int
    shuffle: bool
    batch_size: int
    probe_rows: int

    @classmethod
    def plan(cls, data: Dataset, passes: int, seed: int, shuffle: bool, batch_size: int, whole: bool) -> "Schedule":
        probe = min(data.n_rows // 8, SAMPLE_ROWS) if whole else min(data.n_rows, SAMPLE_ROWS // 4)
        head = -((probe - data.n_rows) // batch_size) * batch_size
        return cls(data, passes, seed, shuffle, batch_size, max(data.n_rows - head, 0))

    def probe(self) -> Iterator[Visit]:
        return (visit for visit, probing in self._split(0) if probing)

    def head(self) -> Iterator[Visit]:
        """Each row but the probe's, once."""
        return (visit for visit, probing in self._split(0) if not probing)

    def probe_sample(self, most: int) -> Examples | None:
        """Some of the probe, ahead of its turn."""
        if not self.probe_rows or not self.shuffle:
            return None
        examples, order = self.data.last_shuffled(self.seed)
        return examples.take(order[-min(most, self.probe_rows) :])

    def __iter__(self) -> Iterator[tuple[Visit, bool]]:
        """Every visit of every pass, with whether it is to be scored first."""
        before = head_passes(self.passes)
        for number in range(before):
            yield from (step for step in self._split(number) if not step[1] or number == before - 1)
        for number in range(before, self.passes):
            yield from ((visit, False) for visit in self._visits(self.seed + number))

    def _visits(self, seed: int) -> Iterator[Visit]:
        if self.shuffle:
            return self.data.shuffled(seed)
        return ((batch, np.arange(batch.rows.n_rows)) for batch in self.data.batches())

    def _split(self, number: int) -> Iterator[tuple[Visit, bool]]:
        left = self.data.n_rows - self.probe_rows
        # The probe is scored in a few steps, so that the model that scores it keeps up with the one that learns it.
        step = -(-max(self.probe_rows // _PROBE_STEPS, 16) // self.batch_size) * self.batch_size
        for examples, order in self._visits(self.seed):
            head, probe = order[:left], order[left:]
            left -= len(head)
            if len(head):
                again = number and self.shuffle
                yield (
                    (examples, np.random.default_rng([self.seed, number, left]).permutation(head) if again else head),
                    False,
                )
            for start in range(0, len(probe), step):
                yield (examples, probe[start : start + step]), True
