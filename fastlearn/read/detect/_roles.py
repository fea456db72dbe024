"""What a column holds, from its name and its first cells: text, a category, a number, a date or a vector."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import MISSING
from fastlearn.read.detect._columns import HEADING_NAMES, TEXT_NAMES, ColumnSample, as_name, fold
from fastlearn.read.values import parse_strings

#: Every format gives this many rows, so all choose the same roles. More are read only to see whether values recur.
_ROWS, MORE_ROWS = 900, 10_000
_TOO_FEW, _FEW_ROWS, _FEW_VALUES = 5, 30, 12
_NEARLY_ALL = 0.9
_RECURRING = 0.003  # the share of the cells that repeat an earlier one
_SPIKY = 8  # among ids, equal values are this many times as common as neighbouring ones
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "sku", "hash", "phone"}
_ID_NAMES = re.compile(
    r"|unnamed:?\d+|index|idx|row(no|num|number)?|no\.?|#|indexlevel\d+"
    r"|(account|ad|client|customer|device|item|member|movie|order|product|record|row|session|shop|store|user)id"
)
_AMOUNT_WORDS = {
    *("age", "amount", "amt", "balance", "cost", "count", "days", "duration", "gain", "height", "hours", "income"),
    *("length", "loss", "price", "qty", "quantity", "rate", "revenue", "salary", "score", "size", "sum", "time"),
    *("timestamp", "total", "ts", "weight", "width", "year", "years", "date"),
}
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6})\.?")

#: Gives up to so many of a column's first values.
Values = Callable[[int], Sequence[Any]]


class Role(NamedTuple):
    """A role, or "" and the reason why the column is left out."""

    name: str
    reason: str = ""


def as_spelled(value: Any) -> str:
    """A JSON or Arrow value as a CSV file would have it. A list of words is one text, and a record is empty."""
    if isinstance(value, list):
        if value and all(type(item) in (int, float) for item in value):
            return "" if all(item != item for item in value) else str(value)
        return " ".join(as_spelled(item) for item in value if not isinstance(item, list))
    return value if isinstance(value, str) else "" if value is None or isinstance(value, dict) else as_name(value)


def role_of(name: str, values: Values) -> str:
    """The role that a column gets, or "" if it is left out."""
    return ColumnContent(name, values).role.name


class ColumnContent:
    """A column's first cells that are not missing."""

    def __init__(self, name: str, values: Values) -> None:
        self._name, self._values = name, values
        self._words = [word.lower() for word in _WORD.findall(name)]
        self._parsed: dict[str, NDArray[np.float64]] = {}

    def _filled(self, rows: int) -> list[str]:
        cells = (as_spelled(value).strip() for value in self._values(rows))
        return [cell for cell in cells if cell and cell not in MISSING]

    @cached_property
    def _more(self) -> list[str]:
        return self._filled(MORE_ROWS)

    @cached_property
    def cells(self) -> list[str]:
        cells = self._filled(_ROWS)
        return cells if len(cells) >= _FEW_ROWS and len(set(cells)) > 1 else self._more

    def parsed(self, notation: str) -> NDArray[np.float64]:
        """The cells' values, with infinity for each that is not in this notation."""
        if notation not in self._parsed:
            size = self.vector_size if notation == "vector" else 1
            self._parsed[notation] = parse_strings(self.cells, notation, size)
        return self._parsed[notation]

    def _fits(self, *notations: str) -> float:
        """The share of the cells that are in any of these notations."""
        values = np.array([self.parsed(notation) for notation in notations])
        return float(np.isfinite(values).any(axis=0).sum() / max(np.count_nonzero(~np.isnan(values[0])), 1))

    @cached_property
    def vector_size(self) -> int:
        sizes = Counter(len(cell[1:-1].replace(",", " ").split()) for cell in self.cells[:50] if cell[0] in "[{")
        return max(sizes.most_common(1)[0][0], 1) if sizes else 1

    @cached_property
    def numeric_role(self) -> str | None:
        """Whether nearly all cells are numbers, dates or vectors. The others are then errors."""
        if self._fits("point", "comma") >= _NEARLY_ALL:
            return "number"
        if self._fits("day first", "month first") >= _NEARLY_ALL:
            return "date"
        return "vector" if self.vector_size > 1 and self._fits("vector") >= _NEARLY_ALL else None

    @cached_property
    def unit(self) -> str | None:
        """What follows each number, if the cells are many different measurements such as `12 kg`."""
        found = [_WITH_UNIT.fullmatch(cell) for cell in self.cells]
        units = {match[1] for match in found if match}
        return min(units) if all(found) and 0 < len(units) <= 3 and len(set(self.cells)) > _FEW_ROWS else None

    @cached_property
    def role(self) -> Role:
        if not self.cells:
            return Role("", "nothing usable in the first rows")
        if self.numeric_role == "number":
            return self._number_role()
        return Role(self.numeric_role) if self.numeric_role else self._string_role()

    @property
    def may_be_text(self) -> bool:
        """Too few different words cannot be told from a category."""
        is_open = len(self.cells) < min(_FEW_ROWS, 2 * len(set(self.cells))) and not self._is_named_as_id
        return self.role.name == "text" or (is_open and self.role.name == "category")

    @property
    def _is_named_as_id(self) -> bool:
        name = fold(self._name)
        return bool(_ID_WORDS.intersection(self._words[-1:]) or self._words[:1] == ["id"] or _ID_NAMES.fullmatch(name))

    def _recurs(self) -> bool:
        def recurs(cells: list[str]) -> bool:
            return len(cells) - len(set(cells)) > _RECURRING * len(cells)

        return recurs(self.cells) or recurs(self._more)

    def _id_role(self) -> Role:
        return Role("category") if len(self.cells) < _TOO_FEW or self._recurs() else Role("", "an id")

    def _number_role(self) -> Role:
        cells = self.cells
        if self._fits("point", "comma") < 1 and len(set(cells)) <= _FEW_VALUES:  # such as 0, 1, 2 and 3+
            return Role("category")
        whole = [cell for cell in cells if re.fullmatch(r"-?\d+(\.0)?", cell)]
        if len(whole) < _NEARLY_ALL * np.count_nonzero(~np.isnan(self.parsed("plain"))):
            return Role("number")
        if any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells):
            return Role("number")
        has_zeros = 10 * sum(cell[0] == "0" and cell[1:2].isdigit() for cell in whole) > len(whole)
        if self._is_named_as_id or has_zeros:
            return self._id_role()
        values = self.parsed("plain")[np.isfinite(self.parsed("plain"))]
        is_count = len(self._words) > 1 and self._words[0] in ("n", "num")
        if is_count or _AMOUNT_WORDS.intersection(self._words) or values.size < _FEW_ROWS:
            return Role("number")
        if (np.diff(values) > 0).all() and np.median(np.diff(values)) == 1:
            return Role("", "a row number")
        return self._id_role() if values.min() >= 1e14 or _are_codes(values) else Role("number")

    def _string_role(self) -> Role:
        sample = ColumnSample([cell[:1000] for cell in self.cells])
        distinct = sample.distinct / len(self.cells)
        if self._is_named_as_id:
            return self._id_role()
        is_named_as_text = fold(self._name) in (*TEXT_NAMES, *HEADING_NAMES) and sample.distinct > _FEW_VALUES
        if sample.words >= 3 or (sample.words >= 1.5 and (distinct > 0.5 or (is_named_as_text and distinct > 0.2))):
            return Role("text") if sample.distinct > _FEW_VALUES or distinct > 0.5 else Role("category")
        if distinct <= 0.5 or len(self.cells) < _FEW_ROWS:
            return Role("category")
        # Single words and addresses, mostly different, have parts that recur. Codes have none.
        codes = sum(bool(re.fullmatch(r"[\w=+/#.:-]+", cell) and re.search(r"\d", cell)) for cell in self.cells)
        is_address = 2 * sum(cell.count("/") > 1 for cell in self.cells) > len(self.cells)
        return self._id_role() if 2 * codes > len(self.cells) and not (is_address or is_named_as_text) else Role("text")


def _are_codes(values: NDArray[np.float64]) -> bool:
    """Whether integers recur in a way that no quantity does: often, and with no regard to their neighbours.

    An amount may also recur where it is round, or be mostly 0.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if distinct.size <= _FEW_VALUES or np.mean(values <= 0) > 0.3:
        return False
    commonest = counts.argmax()  # it may be a cap, or stand for "unknown"
    distinct, counts = np.delete(distinct, commonest), np.delete(counts, commonest)
    endings = distinct[counts > 1] % 10
    if not endings.size or np.isin(endings, (0, 5, 9)).mean() > 0.7:
        return False
    steps = np.diff(distinct)
    same, near = (
        (counts * (counts - 1)).sum(),
        (counts[1:] * counts[:-1])[steps <= np.gcd.reduce(steps.astype(np.int64))],
    )
    return bool(same > _SPIKY * (near.sum() + 5) and counts[counts > 1].sum() > 0.1 * values.size)
