"""The classes of a stream of batches, each of which names its own."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Labels
from fastlearn._labels._labels import check_class_count, encode_labels
from fastlearn._system import listed, printable
from fastlearn._values import TRUTHS, identity, spelling
from fastlearn.errors import DataError

_ENOUGH_ROWS = 10  # the first few rows of a stream may well have the same labels
_PRINTED_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")


def class_key(name: str) -> str:
    """What one class has in common however a program prints it: `1`, `1.0`, `true` and `True` give `1`.

    Any other spelling may tell two classes apart, as `01` and `1` or `1.1` and `1.10` do among codes.
    """
    return name[:-2] if _PRINTED_FLOAT.fullmatch(name) else TRUTHS.get(name, name)


class LabelIndex:
    """Gives each label a code when it first comes. Labels with one `class_key` are one class.

    A number or a boolean has no spelling, so it is also the `known` class that has its `identity`, and the reverse.
    """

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
        codes = [self._find(name) for name in labels.names]
        return None if None in codes else np.array(codes, np.int32).take(labels.codes)

    def spelled_as(self, name: Any) -> int | None:
        return self._codes.get(spelling(name))

    def known(self, names: Sequence[Any]) -> list[int]:
        """The code of each label's value, or -1. Beside the class `1` itself, `01` is another."""
        codes = [self._codes.get(spelling(name)) for name in names]
        if None in codes:
            taken = set(codes)
            codes = [self._find(name, True, taken) for name in names]
        return [-1 if code is None else code for code in codes]

    def as_known(self, labels: Labels) -> Labels:
        """The labels, each spelled as its `known` class is."""
        pairs = zip(labels.names, self.known(labels.names), strict=True)
        names = [spelling(name if code < 0 else self.names[code]) for name, code in pairs]
        spelled = Labels(names, labels.codes, labels.starts)
        return spelled if len(set(names)) == len(names) else spelled.joined([])

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {class_key(name): code for name, code in reversed(self._codes.items())}

    @cached_property
    def _by_identity(self) -> dict[str, int | None]:
        """The known classes. An identity that several share tells none."""
        found: dict[str, int | None] = {}
        for code, value in enumerate(map(_identity, () if self._known is None else self._known.tolist())):
            found[value] = None if value in found else code
        return found

    def _find(self, name: Any, loosely: bool = False, taken: Collection[int | None] = ()) -> int | None:
        if (code := self._codes.get(spelled := spelling(name))) is not None:
            return code
        if (code := self._by_key.get(class_key(spelled))) is not None or not self.names:
            return code
        is_typed = not (isinstance(name, str) and isinstance(self.names[0], str))
        code = self._by_identity.get(_identity(name)) if loosely or is_typed else None
        return None if code in taken else code

    def code(self, name: Any) -> int:
        if (code := self._find(name)) is None:
            check_class_count(len(self.names) + 1)
            self.names.append(self._like_the_others(name))
            code = self._codes[spelling(name)] = self._by_key[class_key(spelling(name))] = len(self.names) - 1
        return code

    def _like_the_others(self, name: Any) -> Any:
        if not self.names or isinstance(name, str) == isinstance(self.names[0], str):
            return name
        if not isinstance(name, str):
            return spelling(name)
        kind, key = type(self.names[0]), class_key(name)
        if kind is float and re.fullmatch(r"-?\d+[.,]\d+", key):
            return float(key.replace(",", "."))
        if not key.removeprefix("-").isdecimal() or str(int(key)) != key:
            raise DataError(f"The new label {name!r} is not a whole number, as this model's other labels are.")
        return key == "1" if kind is bool and key in ("0", "1") else int(key)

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
        classes, positions = encode_labels(self.names, len(self.names), fractions=True)
        return classes, positions, np.bincount(positions[: len(self.totals)], self.totals, len(classes)).astype(float)


def _identity(label: Any) -> str:
    return identity(spelling(label).removeprefix("+"))
