"""Scores or probabilities without a table of rows by classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Shortlist(NamedTuple):
    """For each row, the values of some classes. A plain table is the shortlist that lists them all.

    The other classes of a row have no higher value than its best listed ones. They are pooled: a sum over them is one
    over the few values in `rest`, each taken `counts` times.
    """

    values: Floats
    #: The class of each value, rising along a row. None if a value's column is its class.
    classes: NDArray[np.int32] | None
    rest: Floats
    counts: Floats
    n_classes: int

    @classmethod
    def of(cls, table: "NDArray[Any] | Shortlist") -> "Shortlist":
        if isinstance(table, Shortlist):
            return table
        none = np.empty((len(table), 0))
        return cls(table, None, none, none, table.shape[-1])

    def take(self, rows: NDArray[np.integer]) -> "Shortlist":
        classes = None if self.classes is None else self.classes[rows]
        return Shortlist(self.values[rows], classes, self.rest[rows], self.counts[rows], self.n_classes)

    def put(self, rows: NDArray[np.integer], other: "Shortlist") -> None:
        """Replace some rows by those of a shortlist that lists as many classes, and has no more pools."""
        assert self.classes is not None and other.classes is not None
        pools = other.rest.shape[1]
        self.values[rows], self.classes[rows], self.rest[rows], self.counts[rows] = other.values, other.classes, 0, 0
        self.rest[rows, :pools], self.counts[rows, :pools] = other.rest, other.counts

    def classes_at(self, rows: Any, columns: Any) -> NDArray[Any]:
        """The classes of `values[rows, columns]`."""
        return columns if self.classes is None else self.classes[rows, columns]

    def columns_of(self, rows: Any, classes: Any) -> NDArray[Any]:
        """The reverse of `classes_at`, for classes that those rows list."""
        if self.classes is None:
            return classes
        rows, keys = np.asarray(rows, np.int64), self.classes + self.n_classes * np.arange(len(self.values))[:, None]
        wanted = rows * self.n_classes + classes
        places = np.searchsorted(keys.ravel(), wanted)
        assert (keys.take(places) == wanted).all(), "a class that is needed was not listed"
        return places - rows * keys.shape[1]

    def value_of(self, classes: Any) -> Floats:
        """Each row's value for one class, or for its own element of `classes`."""
        rows = np.arange(len(self.values))
        return self.values[rows, self.columns_of(rows, classes)]

    def best(self) -> tuple[NDArray[Any], Floats]:
        """Each row's class with the highest value, of equals the earliest, and that value."""
        cells = np.arange(len(self.values)), self.values.argmax(axis=1)
        return self.classes_at(*cells), self.values[cells]
