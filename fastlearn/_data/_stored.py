"""A dataset that is read a chunk at a time, from a spool or from the input files."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._dataset import Dataset, DataStats, KeyedVisit, shuffled_orders
from fastlearn._data._examples import Examples, stack_examples
from fastlearn._data._keys import Keyed
from fastlearn._system import Budget, format_size, require_memory
from fastlearn.errors import DataError


class StoredDataset(Dataset):
    """Each chunk is a fair sample of the rows, and they lie in the order of `seed` already."""

    def __init__(self, stats: DataStats, n_chunks: int, seed: int, budget: Budget) -> None:
        vars(self).update(vars(stats))
        self._n_chunks, self._seed, self._budget = n_chunks, seed, budget
        self._factors: NDArray[np.float64] | None = None

    @abstractmethod
    def _read(self, chunks: list[int]) -> Iterator[Keyed]:
        """The learner's examples of each of these chunks."""

    def batches(self) -> Iterator[Examples]:
        return (keyed.examples for keyed, _ in self.visits(None))

    def visits(self, seed: int | None) -> Iterator[KeyedVisit]:
        count, as_stored = self._n_chunks, seed in (None, self._seed)
        numbers = list(range(count)) if as_stored else np.random.default_rng(seed).permutation(count).tolist()
        for number, (examples, keys) in zip(numbers, self._read(numbers), strict=True):
            keyed = Keyed(examples if self._factors is None else examples.weighted(self._factors), keys)
            for order in [np.arange(len(keys))] if as_stored else shuffled_orders(examples.rows, (seed or 0) + number):
                yield keyed, order

    def gather(self, bytes_per_entry: float = 8) -> Examples:
        size, what = (
            max(bytes_per_entry, 16) * self.nnz + 50 * self.n_rows,
            f"Holding all {self.n_rows:,} rows in memory",
        )
        advice = "Use a model that streams (svm, logistic, nb), fewer rows, or --ngrams 1."
        if self._budget.stated and not self._budget.limit and size > self._budget.stated:
            raise DataError(f"{what} would take {format_size(size)}, which is more than --memory allows. {advice}")
        require_memory(size, what, advice)
        return stack_examples(list(self.batches()))

    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        self._factors = factors if self._factors is None else self._factors * factors
        self.class_totals = self.class_totals * factors
