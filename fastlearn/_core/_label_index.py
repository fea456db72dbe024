"""The classes of a stream of batches, each of which names its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._labels import check_class_count, encode_labels
from fastlearn._data import Labels
from fastlearn._system import listed, printable
from fastlearn.errors import DataError

_ENOUGH_ROWS = 10  # the first few rows of a stream may well have the same labels


class LabelIndex:
    """Gives each label a code when it first comes. A label from a file, "1", is the same as a program's 1."""

    def __init__(self, known: NDArray[Any] | None = None) -> None:
        self.names: list[Any] = [] if known is None else known.tolist()
        self._codes = dict(zip(map(spelling, self.names), range(len(self.names)), strict=True))
        self._known = known
        #: The summed weight of each code's rows.
        self.totals = np.zeros(len(self.names))
        self.several = self.none = False  # whether any row has had several labels, or none
        self._rows = self._given = 0  # rows, and their labels

    def encode(self, labels: Labels) -> NDArray[np.int32]:
        """The code of each of the batch's labels."""
        counts = labels.starts[1:] - labels.starts[:-1]
        labelled = np.count_nonzero(counts)
        self.several |= bool(labels.codes.size > labelled)
        self.none |= bool(labelled < counts.size)
        self._rows, self._given = self._rows + counts.size, self._given + labels.codes.size
        return self.codes_of(labels)[labels.codes]

    def find(self, labels: Labels) -> NDArray[np.int32] | None:
        """As `encode`, for rows that were encoded before. None if a label is new."""
        codes = [self._codes.get(spelling(name)) for name in labels.names]
        return None if None in codes else np.array(codes, np.int32)[labels.codes]

    def code(self, name: Any) -> int:
        if spelling(name) not in self._codes:
            check_class_count(len(self.names) + 1)
            self.names.append(self._like_the_others(name))
            self._codes[spelling(name)] = len(self.names) - 1
        return self._codes[spelling(name)]

    def _like_the_others(self, name: Any) -> Any:
        if not self.names or isinstance(name, str) == isinstance(self.names[0], str):
            return name
        if not isinstance(name, str):
            return spelling(name)
        if not name.removeprefix("-").isdecimal() or str(int(name)) != name:
            raise DataError(f"The new label {name!r} is not a whole number, as this model's other labels are.")
        return int(name)

    def count(self, totals: NDArray[np.float64]) -> None:
        """Add the summed weights of the first codes."""
        if len(self.totals) < len(self.names):
            self.totals = np.pad(self.totals, (0, len(self.names) - len(self.totals)))
        self.totals[: len(totals)] += totals

    def merge(self, other: "LabelIndex") -> None:
        self.count(np.bincount(self.codes_of(other), other.totals).astype(float))
        self.several, self.none = self.several or other.several, self.none or other.none
        self._rows, self._given = self._rows + other._rows, self._given + other._given

    def codes_of(self, other: "LabelIndex | Labels") -> NDArray[np.int32]:
        """Our code for each of the other's."""
        return np.array([self.code(name) for name in other.names], np.int32)

    def sorted(self) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.float64]]:
        """The classes in order, each code's position among them, and their summed weights."""
        if not self.names:
            raise DataError("No row has a label.")
        if self._known is not None and len(self._known) == len(self.names):
            return self._known, np.arange(len(self.names), dtype=np.int32), self.totals.copy()
        all_alike = len(self.names) > 1 and self._given == self._rows * len(self.names)
        if all_alike and self._rows >= _ENOUGH_ROWS and self._known is None:
            raise DataError(
                f"Every row has every label ({printable(listed(map(repr, self.names), 5))}), so there is nothing to "
                "learn. Are these the right labels?"
            )
        classes, positions = encode_labels(self.names, len(self.names))
        return classes, positions, np.bincount(positions[: len(self.totals)], self.totals, len(classes)).astype(float)


def spelling(label: Any) -> str:
    """A label as a file would have it."""
    if type(label) is str:
        return label
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if isinstance(label, float) else label)
