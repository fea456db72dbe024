"""What a reader hands on: documents or numeric rows, with their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._examples import counting, ones
from fastlearn._data._kept import Carried
from fastlearn._data._matrix import starts_of, take_spans

_PART_SIZE = 1 << 21  # bytes of text, or non-zeros


class Inputs(Protocol):
    """What `Texts`, `Rows` and `Table` have in common. Only the feature extractor for their `kind` looks further."""

    @property
    def kind(self) -> str: ...
    @property
    def documents(self) -> Sequence[str] | None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_bytes(self) -> int: ...
    def cuts(self, size: int, /) -> list[tuple[int, int]]: ...
    def slice(self, first: int, stop: int) -> "Inputs": ...
    def take(self, order: NDArray[np.integer]) -> "Inputs": ...
    def joined(self, later: Sequence[Any]) -> "Inputs": ...
    def for_users(self) -> Any: ...


@dataclass(frozen=True)
class Labels:
    """Row `i` has the labels `names[code]` for each distinct code in `codes[starts[i]:starts[i + 1]]`.

    `names` are distinct, and each is used by some row. `starts[0]` is 0.
    """

    names: list[Any]
    codes: NDArray[np.int32]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, names: Sequence[Any], codes: NDArray[np.integer], starts: NDArray[np.int64]) -> "Labels":
        """The labels, without the names that no row has."""
        used = np.bincount(codes, minlength=len(names)) > 0
        if not used.all():
            names, codes = [names[code] for code in np.flatnonzero(used).tolist()], (np.cumsum(used) - 1)[codes]
        return cls(list(names), codes.astype(np.int32, copy=False), starts)

    @property
    def one_each(self) -> bool:
        """Whether every row has exactly one label."""
        return self.starts.tobytes() == counting(self.starts.size).tobytes()

    def take(self, order: NDArray[np.integer]) -> "Labels":
        return Labels.of(self.names, *take_spans(self.starts, self.codes, order))

    def joined(self, later: Sequence[Any]) -> "Labels":
        numbers: dict[Any, int] = {}
        codes = [
            np.array([numbers.setdefault(name, len(numbers)) for name in part.names], np.int32)[part.codes]
            for part in (self, *later)
        ]
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in (self, *later)]))
        return Labels(list(numbers), np.concatenate(codes), starts)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of an input."""

    inputs: Inputs
    labels: Labels | None = None
    #: Each row's weight, where the format has one.
    weights: NDArray[np.float64] | None = None
    #: What is written out with each row's answer.
    kept: Carried | None = None
    #: Each row's own number, where the labels are the classes that such numbers are cut into.
    grades: NDArray[np.float64] | None = None

    @property
    def n_rows(self) -> int:
        return self.inputs.n_rows

    @property
    def n_bytes(self) -> int:
        """About how much memory the inputs take."""
        return 8 * self.n_rows + self.inputs.n_bytes

    @property
    def row_weights(self) -> NDArray[np.float64]:
        return ones(self.n_rows) if self.weights is None else self.weights

    def slice(self, first: int, stop: int) -> "Batch":
        if stop - first == self.n_rows:
            return self
        return self._with(self.inputs.slice(first, stop), np.arange(first, stop))

    def take(self, order: NDArray[np.integer]) -> "Batch":
        """A copy of the rows at the positions in `order`."""
        return self._with(self.inputs.take(order), order)

    def _with(self, inputs: Inputs, order: NDArray[np.integer]) -> "Batch":
        weights, grades = (None if own is None else own[order] for own in (self.weights, self.grades))
        labels, kept = self.labels and self.labels.take(order), self.kept and self.kept.take(order)
        return Batch(inputs, labels, weights, kept, grades)

    def parts(self, most_rows: int = _PART_SIZE) -> Iterator["Batch"]:
        """The batch in parts of a size that suits a thread."""
        for first, stop in self.inputs.cuts(_PART_SIZE):
            for start in range(first, stop, most_rows):
                yield self.slice(start, min(start + most_rows, stop))

    def joined(self, later: Sequence["Batch"]) -> "Batch":
        if not later:
            return self
        return Batch(
            self.inputs.joined([batch.inputs for batch in later]),
            self.labels and self.labels.joined([batch.labels for batch in later]),
            np.concatenate([batch.row_weights for batch in (self, *later)]),
            grades=None if self.grades is None else np.concatenate([batch.grades for batch in (self, *later)]),
        )


def rebatch(batches: Iterator[Batch], size: int, most_bytes: float = np.inf) -> Iterator[Batch]:
    """The rows again, in batches that end at each multiple of `size` rows, or earlier once they pass `most_bytes`."""
    held: list[Batch] = []
    rows = n_bytes = 0
    for batch in batches:
        first = 0
        while first < batch.n_rows:
            held.append(batch.slice(first, min(first + size - rows % size, batch.n_rows)))
            first, rows, n_bytes = first + held[-1].n_rows, rows + held[-1].n_rows, n_bytes + held[-1].n_bytes
            if not rows % size or n_bytes > most_bytes:
                yield held[0].joined(held[1:])
                held, n_bytes = [], 0
    if held:
        yield held[0].joined(held[1:])
