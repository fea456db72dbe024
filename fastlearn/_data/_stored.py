"""A dataset that is read a chunk at a time, from a spool or from the input files."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._dataset import Dataset, DataStats, Examples, MemoryDataset, Visit, stack_examples
from fastlearn._system import Budget, format_size, require_memory
from fastlearn.errors import DataError


class StoredDataset(Dataset):
    """Each chunk is a fair sample of the rows, and they lie in the order of `seed` already."""

    def __init__(self, stats: DataStats, n_chunks: int, seed: int, budget: Budget) -> None:
        vars(self).update(vars(stats))
        self._n_chunks, self._seed, self._budget = n_chunks, seed, budget
        self._factors: NDArray[np.float64] | None = None

    @abstractmethod
    def _read(self, chunks: list[int]) -> Iterator[Examples]:
        """The learner's examples of each of these chunks."""

    def _weighted(self, chunks: list[int]) -> Iterator[Examples]:
        return (
            examples if self._factors is None else examples.weighted(self._factors) for examples in self._read(chunks)
        )

    def batches(self) -> Iterator[Examples]:
        return self._weighted(list(range(self._n_chunks)))

    def shuffled(self, seed: int, which: slice = slice(None)) -> Iterator[Visit]:
        as_stored, count = seed == self._seed, self._n_chunks
        numbers = (np.arange(count) if as_stored else np.random.default_rng(seed).permutation(count))[which].tolist()
        for number, examples in zip(numbers, self._weighted(numbers), strict=True):
            if as_stored:
                yield examples, np.arange(examples.rows.n_rows)
            else:
                yield from MemoryDataset(examples, 0, self.multi_label).shuffled(seed + number)

    def last_shuffled(self, seed: int) -> Visit:
        return list(self.shuffled(seed, slice(-1, None)))[-1]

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
