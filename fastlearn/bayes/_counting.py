"""What multinomial and complement naive Bayes share: the sum of each feature's values in each class."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section, check_integer
from fastlearn._data import Examples
from fastlearn.bayes._count_kernel import CountTable, add_examples
from fastlearn.bayes._discrete import DiscreteNB, require_memory_to_sample
from fastlearn.bayes._smoothing import Smoothing, learn_multinomial
from fastlearn.bayes._table import Floats


class CountingNB(DiscreteNB):
    _needs_counts = True

    #: The sum of each class's counts.
    _lengths: NDArray[np.float64]
    #: The weighted number of non-zeros. It tells the size of one observation when values are not whole counts.
    _n_entries: float

    def sample(self, n_samples: int = 1, *, length: int | None = None, random_state: Any = None) -> tuple[Any, Any]:
        """Draw a CSR matrix of counts, and its labels, from each class's smoothed word frequencies.

        Each row has `length` words, or without it a Poisson number whose mean is that of its class's rows.
        """
        check_integer("length", length, 0, optional=True)
        generator, labels = self._draw_classes(n_samples, random_state)
        usual = np.divide(self._lengths, self._class_totals, out=np.zeros_like(self._lengths), where=self._lengths > 0)
        means = usual[labels] if length is None else np.full(n_samples, float(length))
        require_memory_to_sample(means.sum())
        rows = np.repeat(np.arange(n_samples), generator.poisson(means) if length is None else length)
        slots, owners, counts = np.zeros(len(rows), np.int64), labels[rows], self._weighted_counts()
        for label in np.unique(owners):
            odds, own = (counts[:, label] + self.alpha_) * self._active(), owners == label
            slots[own] = generator.choice(len(odds), np.count_nonzero(own), p=odds / odds.sum())
        return self._as_matrix(rows, slots, n_samples), self.classes_[labels]

    def _start(self) -> None:
        super()._start()
        self._lengths, self._n_entries = np.zeros(len(self.classes_)), 0.0

    def _grow(self, positions: NDArray[np.integer]) -> None:
        super()._grow(positions)
        self._lengths = np.bincount(positions, self._lengths, len(self.classes_)).astype(np.float64)

    def _count(self, examples: Examples) -> None:
        self._n_entries += add_examples(examples, CountTable(self._table, self._lengths, np.float32(-1)), self._checked)

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super()._merge(other, positions, slots)
        self._lengths[positions] += other._lengths
        self._n_entries += other._n_entries

    def _implied_beta(self, alpha: float) -> float:
        seen = self._n_seen()
        return alpha * max(self._columns.size if self._counts_every_column(seen) else seen, 1)

    def _smoothing_for(self, counts: Iterable[Floats], totals: Floats, dropped: float = 0.0) -> Smoothing:
        increment = self._lengths.sum() / self._n_entries if self._n_entries else 1.0
        return learn_multinomial(counts, totals, self._implied_beta(1), increment, dropped)

    def _to_log_shares(self, counts: Floats, totals: Floats, active: NDArray[np.bool_]) -> Floats:
        """Turn `counts`, in place, into log((count + α) / (total + β)), or 0 for a slot that is not `active`."""
        alpha, beta = self._smoothing()
        counts += alpha
        np.log(counts, out=counts)
        counts -= np.log(totals + beta)
        counts[~active] = 0
        return counts

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "lengths": self._lengths, "entries": self._n_entries}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._lengths = state.array("lengths", np.float64, self.classes_.shape, low=0)
        self._n_entries = state.number("entries", 0)
