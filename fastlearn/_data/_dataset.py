"""What a learner trains on, whether it lies in memory or streams from disk."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, F64In, I32In, I64In, kernel
from fastlearn._data._matrix import Rows, stack_rows, starts_of, take_spans

_RUN_ENTRIES = 1500
_BATCH_ENTRIES = 1 << 22  # Ctrl-C waits for the running kernel, so one call gets no more than this


class Examples(NamedTuple):
    """Rows with their classes and weights.

    Row `i` has the classes `labels[label_starts[i]:label_starts[i + 1]]`, as positions in `classes_`. Unless the
    data is multi-label, that is just `labels[i]`.
    """

    rows: Rows
    labels: I32In
    label_starts: I64In
    weights: F64In

    @classmethod
    def of(cls, rows: Rows, labels: NDArray[np.integer], weights: NDArray[np.floating] | None = None) -> "Examples":
        """Rows that have one class each."""
        return cls(
            rows,
            np.ascontiguousarray(labels, np.int32),
            np.arange(rows.n_rows + 1),
            np.ones(rows.n_rows) if weights is None else np.ascontiguousarray(weights, np.float64),
        )

    def slice(self, first: int, stop: int) -> "Examples":
        starts = self.label_starts[first : stop + 1]
        labels = self.labels[starts[0] : starts[-1]]
        return Examples(self.rows.slice(first, stop), labels, starts - starts[0], self.weights[first:stop])

    def take(self, order: NDArray[np.integer]) -> "Examples":
        """A copy of the examples at the positions in `order`."""
        labels, starts = take_spans(self.label_starts, self.labels, order)
        return Examples(self.rows.take(order), labels, starts, self.weights[order])

    def class_totals(self, n_classes: int, multi_label: bool = False) -> NDArray[np.float64]:
        """The summed weight of each class's rows."""
        weights = self.weights.repeat(self.label_starts[1:] - self.label_starts[:-1]) if multi_label else self.weights
        totals = np.zeros(max(n_classes, int(self.labels.max(initial=-1)) + 1))
        _add_weights(self.labels, weights, totals)
        return totals

    def weighted(self, class_factors: NDArray[np.float64]) -> "Examples":
        """Single-label examples, each with its weight multiplied by its class's factor."""
        return self._replace(weights=self.weights * class_factors[self.labels])


@kernel
def _add_weights(labels: I32In, weights: F64In, totals: F64) -> None:
    """`np.bincount` into `totals`, without its copy of the labels."""
    for i in range(labels.size):
        totals[labels[i]] += weights[i]


def stack_examples(parts: Sequence[Examples]) -> Examples:
    return Examples(
        stack_rows([part.rows for part in parts]),
        np.concatenate([part.labels for part in parts]),
        starts_of(np.concatenate([np.diff(part.label_starts) for part in parts])),
        np.concatenate([part.weights for part in parts]),
    )


class Progress(NamedTuple):
    """How far a learner has come. Log loss and accuracy, where given, are those of rows that it has not yet learned."""

    fraction: float
    rows: int = 0
    loss: float | None = None
    accuracy: float | None = None


#: Examples, and the positions of those to learn, in order.
Visit = tuple[Examples, NDArray[np.int64]]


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


class Dataset(DataStats, ABC):
    """Examples that can be gone through any number of times. Their columns are the learner's slots."""

    listener: Callable[[Progress], None] | None = None

    @abstractmethod
    def batches(self) -> Iterator[Examples]:
        """Every row once, in batches of bounded size."""

    @abstractmethod
    def shuffled(self, seed: int) -> Iterator[Visit]:
        """Every row once, at random, in visits of bounded size."""

    @abstractmethod
    def gather(self, bytes_per_entry: float = 8) -> Examples:
        """All rows at once; refused if the learner's `bytes_per_entry` for each non-zero would not fit in memory."""

    @abstractmethod
    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        """From now on, multiply each row's weight, and `class_totals`, by the class's factor."""

    def last_shuffled(self, seed: int) -> Visit:
        """What `shuffled` yields last."""
        return deque(self.shuffled(seed), 1)[0]

    def report(self, progress: Progress) -> None:
        if self.listener:
            self.listener(progress)


class MemoryDataset(Dataset):
    """Examples that are all at hand."""

    def __init__(self, examples: Examples, n_classes: int, multi_label: bool = False) -> None:
        self._examples = examples
        rows = examples.rows
        super().__init__(rows.n_rows, rows.nnz, rows.width, examples.class_totals(n_classes, multi_label), multi_label)

    def batches(self) -> Iterator[Examples]:
        for first, stop in self._examples.rows.cuts(_BATCH_ENTRIES):
            yield self._examples.slice(first, stop)

    def shuffled(self, seed: int) -> Iterator[Visit]:
        if self.n_rows == 1:  # seeding a generator takes longer than learning the row
            yield self._examples, np.zeros(1, np.int64)
            return
        # A jump to a random row of a large matrix costs more than learning the row, so those go a few together.
        together = max(1, min(self.n_rows >> 14, _RUN_ENTRIES * self.n_rows // (self.nnz + 1), 16))
        order = np.random.default_rng(seed).permutation(-(-self.n_rows // together))
        if together > 1:
            order = (order[:, None] * together + np.arange(together)).ravel()
            order = order[order < self.n_rows] if self.n_rows % together else order
        for part in np.array_split(order, 1 + (self.nnz + self.n_rows) // _BATCH_ENTRIES):
            yield self._examples, part

    def gather(self, bytes_per_entry: float = 8) -> Examples:
        return self._examples

    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        self._examples = self._examples.weighted(factors)
        self.class_totals = self.class_totals * factors
