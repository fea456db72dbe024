"""Cells that travel beside their rows, from the input to the output, and that no model looks at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._texts import Texts


@dataclass(frozen=True)
class Kept:
    """A table of cells, row after row.

    A cell is plain text or, where `is_json`, a JSON value as it was written. An empty JSON value is an absent key.
    """

    names: tuple[str, ...]
    cells: Texts
    #: A row for each row, and a column for each name.
    is_json: NDArray[np.bool_]

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Texts], is_json: NDArray[np.bool_]) -> "Kept":
        """From one or more columns."""
        order = np.arange(is_json.size).reshape(is_json.shape[::-1]).T.ravel()
        return cls(tuple(names), columns[0].joined(columns[1:]).take(order), is_json)

    def take(self, order: NDArray[np.integer]) -> "Kept":
        width = len(self.names)
        cells = self.cells.take((order[:, None] * width + np.arange(width)).ravel())
        return Kept(self.names, cells, self.is_json[order])
