"""What multinomial and complement naive Bayes share: the sum of each feature's values in each class."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_integer
from fastlearn._bayes._discrete import DiscreteLearner, DiscreteNB, require_memory_to_sample
from fastlearn._bayes._smoothing import Smoothing, learn_multinomial
from fastlearn._bayes._table import Floats
from fastlearn._data import Examples
from fastlearn._scores import LinearForm, SparseForm


class CountingLearner(DiscreteLearner):
    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        #: The sum of each class's counts.
        self.lengths: Floats = np.zeros(0)
        #: The weighted number of non-zeros. It tells the size of one observation when values are not whole counts.
        self.n_entries = 0.0

    def grow(self, positions: NDArray[np.integer]) -> None:
        super().grow(positions)
        self.lengths = np.bincount(positions, self.lengths, len(self.classes)).astype(np.float64)

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        """The plan neither shuffles nor holds rows out, so the `order` has all of them."""
        lengths, n_entries = self.count(examples)
        self.lengths, self.n_entries = self.lengths + lengths, self.n_entries + n_entries

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        super().merge(other, positions, slots)
        self.lengths[positions] += other.lengths
        self.n_entries += other.n_entries

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin.lengths = self.lengths @ mixture
        twin.n_entries *= twin.lengths.sum() / (self.lengths.sum() or 1)
        return twin

    def implied_beta(self, alpha: float) -> float:
        return alpha * max(self.columns.size if self.scores_unseen else self.n_seen(), 1)

    def smoothing_for(self, counts: Iterable[Floats], totals: Floats) -> Smoothing:
        increment = self.lengths.sum() / self.n_entries if self.n_entries else 1.0
        n_features = max(int(np.count_nonzero(self.is_active())), 1)
        return learn_multinomial(counts, totals, n_features, increment, self.table.dropped)

    def linear_form(self) -> LinearForm | SparseForm:
        return self.form()

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "lengths": self.lengths, "entries": self.n_entries}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.lengths = state.array("lengths", np.float64, self.classes.shape, low=0)
        self.n_entries = state.number("entries", 0)


class CountingNB(DiscreteNB):
    _needs_counts = True

    def sample(self, n_samples: int = 1, *, length: int | None = None, random_state: Any = None) -> tuple[Any, Any]:
        """Draw a CSR matrix of counts, and its labels, from each class's smoothed word frequencies.

        Each row has `length` words, or without it a Poisson number whose mean is that of its class's rows.
        """
        check_integer("length", length, 0, optional=True)
        learner, lengths = self._learner, self._learner.lengths
        generator, labels = learner.draw_classes(n_samples, random_state)
        usual = np.divide(lengths, learner.class_totals, out=np.zeros_like(lengths), where=lengths > 0)
        means = usual[labels] if length is None else np.full(n_samples, float(length))
        require_memory_to_sample(means.sum())
        rows = np.repeat(np.arange(n_samples), generator.poisson(means) if length is None else length)
        slots, owners, counts = np.zeros(len(rows), np.int64), labels[rows], learner.weighted_counts()
        active = learner.is_active()
        for label in np.unique(owners):
            odds, own = (counts[:, label] + self.alpha_) * active, owners == label
            slots[own] = generator.choice(len(odds), np.count_nonzero(own), p=odds / odds.sum())
        return learner.as_matrix(rows, slots, n_samples), self.classes_[labels]
