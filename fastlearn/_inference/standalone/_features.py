"""From an input to a sparse row: the *slots* of its features in the table of weights, and their values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Row(NamedTuple):
    slots: Any
    values: Any
    #: The share of the input that the model has features for.
    known: float = 1.0


class Slots:
    """The features that the model has. `steps` are the differences between their rising ids."""

    def __init__(self, steps: Any) -> None:
        self.ids = np.append(steps.cumsum(dtype=np.int64), np.iinfo(np.int64).max)

    def find(self, ids: Any) -> tuple[Any, Any]:
        """The slots of the ids that have one, and which ids those are."""
        slots = self.ids.searchsorted(ids)
        found = self.ids[slots] == ids
        return slots[found], found


def items_of(inputs: Any, what: str) -> Any:
    """The items of a list, an array, or a pandas, polars or Arrow column."""
    if hasattr(inputs, "to_pylist"):
        return inputs.to_pylist()
    if isinstance(inputs, str | bytes | Mapping) or not hasattr(inputs, "__iter__"):
        raise TypeError(f"Expected a list of {what}, got one {type(inputs).__name__}. Put it in a list.")
    return inputs
