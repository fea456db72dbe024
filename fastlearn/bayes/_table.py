"""The table of statistics for each slot and class: how it grows, and how it is stored."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section
from fastlearn._system import require_memory

Floats = NDArray[np.float64]
Slots = NDArray[np.integer] | slice

_COPIES = 3  # prediction derives a second table of the same size, by way of a third


def allocate(shape: tuple[int, ...]) -> Floats:
    """Zeros for `shape[0]` slots and `shape[1]` classes, if they fit in memory."""
    require_memory(
        8.0 * _COPIES * math.prod(shape),
        f"Naive Bayes tables for {shape[0]:,} features and {shape[1]:,} classes",
        "Use fewer features (for text, lower ngrams), or check that the labels are the right column.",
    )
    return np.zeros(shape)


def enlarge(table: Floats, slots: int, classes: int, positions: NDArray[np.integer]) -> Floats:
    """A table with room for `slots` and `classes`, in which former class `k` is at `positions[k]`.

    It keeps slots to spare, so that a stream which brings new features in every batch is rarely copied.
    """
    if slots <= len(table) and classes == table.shape[1]:
        return table
    capacity = max(slots, len(table) * 3 // 2) if slots > len(table) else len(table)
    larger = allocate((capacity, classes, *table.shape[2:]))
    larger[: len(table), positions if classes > table.shape[1] else slice(None)] = table
    return larger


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
