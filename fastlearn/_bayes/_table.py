"""The table of statistics for each slot and class: how it grows, and how it is stored."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._bayes._count_kernel import add_examples
from fastlearn._data import Examples
from fastlearn._learning import keep_rows
from fastlearn._system import require_memory

Floats = NDArray[np.float64]
Slots = NDArray[np.integer] | slice

_COPIES = 3  # prediction derives a second table of the same size, by way of a third
_AT_ONCE = 1 << 21  # cells


class Table:
    """A dense table, with slots to spare, so that a stream which brings new features in every batch is rarely copied.

    For counts, `CountLists` can take its place.
    """

    key = "statistics"
    dropped = 0.0

    def __init__(self, cells: Floats, slots: int) -> None:
        self.cells, self.slots = cells, slots

    def dense(self) -> Floats:
        """A row for each slot and a column for each class."""
        return self.cells[: self.slots]

    def grown(self, slots: int, n_classes: int, positions: NDArray[np.integer]) -> "Table":
        """Former class `k` becomes `positions[k]`."""
        cells = self.cells
        if slots > len(cells) or n_classes > cells.shape[1]:
            capacity = max(slots, len(cells) * 3 // 2) if slots > len(cells) else len(cells)
            cells = allocate((capacity, n_classes, *cells.shape[2:]))
            cells[: self.slots, positions if n_classes > len(positions) else slice(None)] = self.dense()
        return Table(cells, slots)

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Drop all but these rising slots."""
        keep_rows(self.cells, slots, self.slots)
        self.slots = len(slots)

    def mixed(self, mixture: Any) -> "Table":
        """A copy with our classes times a sparse matrix."""
        cells, shares = allocate((self.slots, mixture.shape[1], *self.cells.shape[2:])), mixture.tocoo()
        for former, new, share in zip(shares.row, shares.col, shares.data, strict=True):
            cells[:, new] += share * self.dense()[:, former]
        return Table(cells, self.slots)

    def add_examples(self, examples: Examples, threshold: np.float32, checked: bool) -> tuple[Floats, float]:
        """Returns the sum that each class got, and the weighted number of non-zeros."""
        return add_examples(examples, self.cells, threshold, checked)

    def add_table(self, table: "Table", slots: NDArray[np.integer], classes: NDArray[np.integer]) -> None:
        """Add a table whose slot `j` is our `slots[j]`, and whose class `k` our `classes[k]`."""
        self.cells[np.ix_(slots, classes)] += table.dense()

    def parts(self) -> Iterator[tuple[Any, Any, Floats]]:
        """The slots, classes and amounts of the counts above 0, a bounded number at a time."""
        step = _AT_ONCE // max(self.cells.shape[1], 1) + 1
        for first in range(0, self.slots, step):
            slots, classes = self.dense()[first : first + step].nonzero()
            yield first + slots, classes, self.cells[first + slots, classes]

    def amounts(self) -> list[Floats]:
        return [self.dense()]

    def is_seen(self, slots: Slots = slice(None)) -> NDArray[np.bool_]:
        return self.dense()[slots] @ np.ones(self.cells.shape[1]) > 0

    def dump(self) -> dict[str, Any]:
        return dump_table(self.dense())

    def __getstate__(self) -> tuple[Floats]:
        return (self.dense(),)

    def __setstate__(self, state: tuple[Floats]) -> None:
        self.cells, self.slots = np.require(state[0], requirements="W"), len(state[0])  # joblib may map it read-only


def allocate(shape: tuple[int, ...]) -> Floats:
    """Zeros for `shape[0]` slots and `shape[1]` classes, if they fit in memory."""
    require_memory(
        8.0 * _COPIES * math.prod(shape),
        f"Naive Bayes tables for {shape[0]:,} features and {shape[1]:,} classes",
        "Use fewer features (for text, lower ngrams), or check that the labels are the right column.",
    )
    return np.zeros(shape)


def dump_table(table: Floats) -> dict[str, Any]:
    """The non-zero elements and the gaps between their positions, in the narrowest types that lose nothing."""
    places = np.flatnonzero(table != 0)
    return {"gaps": narrowed(np.diff(places, prepend=-1)), "values": narrowed(table.reshape(-1)[places])}


def restore_table(state: Section, shape: tuple[int, ...], low: float | None = 0) -> Floats:
    """The table that `dump_table` described."""
    size = math.prod(shape)
    gaps = state.array("gaps", state.value("gaps", np.ndarray).dtype, (None,), low=1, high=size)
    values = state.array("values", state.value("values", np.ndarray).dtype, gaps.shape, low=low)
    if gaps.sum(dtype=float) > size:
        state.refuse("has cells beyond the table's end")
    table = allocate(shape)
    table.reshape(-1)[np.cumsum(gaps, dtype=np.int64) - 1] = values
    return table


def narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    """The numbers in the narrowest type that loses nothing. The first few rule most types out."""
    for kind in (np.uint8, np.uint16, np.uint32, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            if all(np.array_equal(part.astype(kind), part) for part in (numbers[:1000], numbers)):
                return numbers.astype(kind)
    return numbers
