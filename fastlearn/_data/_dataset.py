"""What a learner trains on, whether it lies in memory or streams from disk."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._census import Census
from fastlearn._data._examples import Examples
from fastlearn._data._keys import Keyed, all_keys, has_few_copies, row_keys
from fastlearn._data._matrix import Rows

_RUN_ENTRIES = 1500
_BATCH_ENTRIES = 1 << 22  # Ctrl-C waits for the running kernel, so one call gets no more than this


class Progress(NamedTuple):
    """How far a learner has come. Log loss and accuracy, where given, are those of rows that it has not yet learned."""

    fraction: float
    rows: int = 0
    loss: float | None = None
    accuracy: float | None = None


#: Examples, and the positions of those to learn, in order.
Visit = tuple[Examples, NDArray[np.int64]]
KeyedVisit = tuple[Keyed, NDArray[np.int64]]


@dataclass(eq=False)
class DataStats:
    """What a learner knows of its training rows before it sees any."""

    n_rows: int
    nnz: int
    width: int
    #: The summed weight of each class's rows.
    class_totals: NDArray[np.float64]
    multi_label: bool = False
    #: Whether the rows are known to have a length of at most 1, with each feature weighted on purpose.
    normalised: bool = False
    #: Whether they are a table's categories and numbers, few of which are in a row, so that each is learned slowly.
    tabular: bool = False
    #: For choosing validation rows. Rows in memory make theirs when it is first needed.
    census: Census | None = None

    def take_census(self, seed: int) -> Census:
        assert self.census
        return self.census


class Dataset(DataStats, ABC):
    """Examples that can be gone through any number of times. Their columns are the learner's slots."""

    listener: Callable[[Progress], None] | None = None

    @abstractmethod
    def batches(self) -> Iterator[Examples]:
        """Every row once, in batches of bounded size."""

    @abstractmethod
    def visits(self, seed: int | None) -> Iterator[KeyedVisit]:
        """Every row once, in visits of bounded size: at random, or without a `seed` as `batches` has them."""

    @abstractmethod
    def gather(self, bytes_per_entry: float = 8) -> Examples:
        """All rows at once; refused if the learner's `bytes_per_entry` for each non-zero would not fit in memory."""

    @abstractmethod
    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        """From now on, multiply each row's weight, and `class_totals`, by the class's factor."""

    def report(self, progress: Progress) -> None:
        if self.listener:
            self.listener(progress)


class MemoryDataset(Dataset):
    """Examples that are all at hand."""

    def __init__(self, examples: Examples, n_classes: int, multi_label: bool = False) -> None:
        self._examples, rows = examples, examples.rows
        self._keys = np.zeros((0, 1), np.uint32)  # until there is a census
        super().__init__(rows.n_rows, rows.nnz, rows.width, examples.class_totals(n_classes, multi_label), multi_label)

    def batches(self) -> Iterator[Examples]:
        for first, stop in self._examples.rows.cuts(_BATCH_ENTRIES):
            yield self._examples.slice(first, stop)

    def take_census(self, seed: int) -> Census:
        if self.census is None:
            rows, n_rows = self._examples.rows, self.n_rows  # hashing all rows takes half as long as learning them
            self._keys = (
                row_keys(0, n_rows, seed)[:, None] if has_few_copies(rows) else all_keys(rows, np.arange(n_rows), seed)
            )
            self.census = Census.of(Keyed(self._examples, self._keys))
        return self.census

    def visits(self, seed: int | None) -> Iterator[KeyedVisit]:
        rows = self._examples.rows
        if seed is not None:
            return ((Keyed(self._examples, self._keys), order) for order in shuffled_orders(rows, seed))
        cuts = rows.cuts(_BATCH_ENTRIES)
        return ((Keyed(self._examples.slice(a, b), self._keys[a:b]), np.arange(b - a)) for a, b in cuts)

    def gather(self, bytes_per_entry: float = 8) -> Examples:
        return self._examples

    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        self._examples = self._examples.weighted(factors)
        self.class_totals = self.class_totals * factors


def shuffled_orders(rows: Rows, seed: int) -> list[NDArray[np.int64]]:
    """The rows' positions at random, in parts of bounded size."""
    count = rows.n_rows
    if count == 1:  # seeding a generator takes longer than learning the row
        return [np.zeros(1, np.int64)]
    # A jump to a random row of a large matrix costs more than learning the row, so those go a few together.
    together = max(1, min(count >> 14, _RUN_ENTRIES * count // (rows.nnz + 1), 16))
    order = np.random.default_rng(seed).permutation(-(-count // together))
    if together > 1:
        order = (order[:, None] * together + np.arange(together)).ravel()
        order = order[order < count] if count % together else order
    return np.array_split(order, 1 + (rows.nnz + count) // _BATCH_ENTRIES)
