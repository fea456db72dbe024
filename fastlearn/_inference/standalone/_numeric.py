"""The features of a numeric row: its values, as they are."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import Row, Slots, items_of
from fastlearn._inference.standalone._records import cells_by_name


class NumericFeatures:
    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.slots, self.names = Slots(arrays["steps"]), settings["names"]

    def read(self, matrix: Any) -> Iterator[tuple[Any, Any]]:
        """Each row is a list of numbers, or a dict from a column's number to its value. Named columns go by name."""
        is_table = hasattr(matrix, "columns")
        rows = matrix if is_table else list(items_of(matrix, "rows"))
        is_named = is_table or any(isinstance(row, Mapping) and isinstance(next(iter(row), 0), str) for row in rows)
        if self.names and is_named:
            rows = cells_by_name(rows, self.names)
        elif is_named and not is_table:
            raise TypeError("The model's columns have no names. Number them from 0.")
        for number, row in enumerate(np.asarray(rows) if hasattr(rows, "columns") else rows):
            values = np.asarray(list(row.values()) if isinstance(row, Mapping) else row, np.float32)
            if values.ndim != 1 or not np.isfinite(values).all():
                raise ValueError(f"Row {number} is not a list or a dict of finite numbers.")
            yield np.fromiter(row, np.int64) if isinstance(row, Mapping) else np.arange(len(values)), values

    def row(self, entries: tuple[Any, Any]) -> Row:
        slots, found = self.slots.find(entries[0])
        return Row(slots, entries[1][found].astype(np.float64))
