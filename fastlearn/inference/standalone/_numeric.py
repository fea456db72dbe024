"""The features of a numeric row: its values, as they are."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastlearn.inference.standalone._features import Row, Slots, items_of


class NumericFeatures:
    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.slots = Slots(arrays["steps"])

    def rows(self, matrix: Any) -> Iterator[Row]:
        """Each row is a list of numbers, or a dict from a column's number to its value."""
        for number, row in enumerate(np.asarray(matrix) if hasattr(matrix, "__array__") else items_of(matrix, "rows")):
            values = np.asarray(list(row.values()) if isinstance(row, Mapping) else row, np.float32)
            if values.ndim != 1 or not np.isfinite(values).all():
                raise ValueError(f"Row {number} is not a list or a dict of finite numbers.")
            columns = np.fromiter(row, np.int64) if isinstance(row, Mapping) else np.arange(len(values))
            slots, found = self.slots.find(columns)
            yield Row(slots, values[found].astype(np.float64))
