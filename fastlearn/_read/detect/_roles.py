"""What a column holds, from its name and a sample of its cells: text, a category, a number, a date or a vector."""

import datetime
import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._read.detect._columns import HEADING_NAMES, TEXT_NAMES, ColumnSample, as_cell
from fastlearn._read.detect._sample import SAMPLE_ROWS
from fastlearn._read.values import parse_strings
from fastlearn._values import EPOCHS, MISSING, NO_VALUE, PACKED, SERIAL, fold, notation_of_numbers, spelling

_MORE_ROWS = 10_000  # for a column that is nearly empty, or to see whether ids recur
_TOO_FEW, _FEW_ROWS, _FEW_VALUES = 5, 30, 12
_NEARLY_ALL = 0.9
_RECURRING = 0.003  # the share of the cells that repeat an earlier one
_SPIKY = 8  # among ids, equal values are this many times as common as neighbouring ones
_SPREAD_OF_IDS = 3  # serial numbers span at most so many times their count, if some were split off or dropped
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
    *("minutes", "months", "seconds", "tenure", "term", "weeks"),
}
_TIME_WORDS = {"at", "created", "date", "datetime", "day", "dt", "epoch", "modified", "month", "on", "period", "stamp"}
_TIME_WORDS |= {"time", "timestamp", "ts", "unix", "unixtime", "updated", "utc", "when", "yyyymm"}
_WHOLE, _FRACTION = re.compile(r"-?\d+([.,]0)?"), re.compile(r"[.,]\d*[1-9]")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6})\.?")

#: Gives up to so many of a column's values, from all over it.
Values = Callable[[int], Sequence[Any]]


class Role(NamedTuple):
    """A role, or "" and the reason why the column is left out."""

    name: str
    reason: str = ""


def _as_spelled(value: Any) -> str:
    """A typed value as a CSV file would have it, for judging its role. A record is empty."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list) and value and all(type(item) in (int, float) for item in value):
        return "" if all(item != item for item in value) else str(value)
    if isinstance(value, datetime.timedelta):
        return f"PT{abs(value.total_seconds()):f}S"
    return "" if isinstance(value, dict) else spelling(value).strip()


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_named_as_id(name: str) -> bool:
    words = _words_of(name)
    return bool(_ID_WORDS.intersection(words[-1:]) or words[:1] == ["id"] or _ID_NAMES.fullmatch(fold(name)))


def is_named_as_amount(name: str) -> bool:
    words = _words_of(name)
    return bool(_AMOUNT_WORDS.intersection(words)) or (len(words) > 1 and words[0] in ("n", "num"))


class ColumnContent(ColumnSample):
    """A column's sample, which is taken only once it is needed. A field of a record `is_nested`."""

    def __init__(self, name: str, typed: Values, is_nested: bool = False, is_categorical: bool = False) -> None:
        self.name, self.typed, self.is_nested = name, functools.cache(typed), is_nested
        self._is_categorical = is_categorical  # by its type
        self.parsed, self._filled = functools.cache(self._parse), functools.cache(self._not_missing)

    @cached_property
    def values(self) -> list[str]:  # type: ignore[override]
        return list(map(as_cell, self.typed(SAMPLE_ROWS)))

    def _not_missing(self, rows: int) -> list[str]:
        return [cell for cell in map(_as_spelled, self.typed(rows)) if cell and cell not in MISSING]

    @cached_property
    def _rows(self) -> int:
        cells = set(self._filled(SAMPLE_ROWS))
        return SAMPLE_ROWS if len(cells) > 1 and len(self._filled(SAMPLE_ROWS)) >= _FEW_ROWS else _MORE_ROWS

    @cached_property
    def cells(self) -> list[str]:
        """The cells that are not missing."""
        return self._filled(self._rows)

    @cached_property
    def written(self) -> list[str]:
        """The cells that are strings, and so have a notation."""
        return [value.strip() for value in self.typed(self._rows) if isinstance(value, str)]

    def _parse(self, notation: str, written: bool = False) -> NDArray[np.float64]:
        """The values of all cells or the `written` ones, with infinity for each that is not in this notation."""
        cells = self.written if written else self.cells
        return parse_strings(cells, notation, self.vector_size if notation == "vector" else 1) if cells else np.zeros(0)

    def _fits(self, *notations: str) -> float:
        """The share of the cells that are in any of these notations. A few cells are enough to rule them out."""
        few = self.cells[:: len(self.cells) // _FEW_VALUES + 1]
        if not any(re.search(r"\d", cell) for cell in few) and any(cell.lower() not in NO_VALUE for cell in few):
            return 0.0
        if notations != ("vector",) and all(np.isinf(parse_strings(few, own)).mean() > 0.6 for own in notations):
            return 0.0
        values = np.array([self.parsed(notation) for notation in notations])
        return float(np.isfinite(values).any(axis=0).sum() / max(np.count_nonzero(~np.isnan(values[0])), 1))

    @cached_property
    def vector_size(self) -> int:
        sizes = Counter(len(cell[1:-1].replace(",", " ").split()) for cell in self.cells[:50] if cell[0] in "[{")
        return max(sizes.most_common(1)[0][0], 1) if sizes else 1

    @cached_property
    def numeric_role(self) -> str | None:
        """Whether nearly all cells are numbers, dates or vectors. The others are then errors."""
        if not self.cells:
            return None
        is_number = self._fits("point", "comma") >= _NEARLY_ALL
        may_be_date = not is_number or ":" in self.cells[0]  # 10:30:00 is a time of day before it is a duration
        if may_be_date and self._fits("day first", "month first") >= _NEARLY_ALL:
            return "date"
        if is_number:
            return "number"
        return "vector" if self.vector_size > 1 and self._fits("vector") >= _NEARLY_ALL else None

    @cached_property
    def whole_dates(self) -> str | None:
        """The notation in which the cells, if they are numbers, are dates."""
        mark = next((mark for mark in ("point", "comma") if self.cells and self._fits(mark) >= _NEARLY_ALL), None)
        return notation_of_numbers(self.parsed(mark)) if mark else None

    @cached_property
    def unit(self) -> str | None:
        """What follows each number, if the cells are many different measurements such as `12 kg`."""
        found = [_WITH_UNIT.fullmatch(cell) for cell in self.cells]
        units = {match[1] for match in found if match}
        return min(units) if all(found) and 0 < len(units) <= 3 and len(set(self.cells)) > _FEW_ROWS else None

    @cached_property
    def role(self) -> Role:
        if not self.cells:
            return Role("", "nothing usable in the sample")
        if self._is_categorical and self.numeric_role in ("number", "date"):
            return Role("category")
        if self.numeric_role == "number":
            return self._number_role()
        return Role(self.numeric_role) if self.numeric_role else self._string_role()

    @property
    def may_be_text(self) -> bool:
        """Too few different words cannot be told from a category."""
        is_open = len(self.cells) < min(_FEW_ROWS, 2 * len(set(self.cells))) and not is_named_as_id(self.name)
        return self.role.name == "text" or (is_open and self.role.name == "category")

    def _recurs(self) -> bool:
        def recurs(cells: list[str]) -> bool:
            return len(cells) - len(set(cells)) > _RECURRING * len(cells)

        return recurs(self.cells) or recurs(self._filled(_MORE_ROWS))

    def _id_role(self) -> Role:
        return Role("category") if len(self.cells) < _TOO_FEW or self._recurs() else Role("", "an id")

    def _number_role(self) -> Role:
        cells = self.cells
        if self._fits("point", "comma") < 1 and len(set(cells)) <= _FEW_VALUES:  # such as 0, 1, 2 and 3+
            return Role("category")
        if self._are_dates():
            return Role("date")
        whole = list(filter(_WHOLE.fullmatch, cells))
        if len(whole) < _NEARLY_ALL * np.count_nonzero(~np.isnan(self.parsed("point"))):
            return Role("number")
        if len(whole) < len(cells) and any(map(_FRACTION.search, cells)):
            return Role("number")
        has_zeros = 10 * sum(cell[0] == "0" and cell[1:2].isdigit() for cell in whole) > len(whole)
        if is_named_as_id(self.name) or has_zeros:
            return self._id_role()
        values = np.array([float(cell.replace(",", ".")) for cell in whole])
        if is_named_as_amount(self.name) or values.size < _FEW_ROWS:
            return Role("number")
        if (np.diff(values) > 0).all() and np.median(np.diff(values)) == 1:
            return Role("", "a row number")
        may_be_serial = fold(self.name).endswith("id") and not self._recurs()  # PASSENGERID, or AMOUNTPAID
        if may_be_serial and np.ptp(values) < _SPREAD_OF_IDS * len(self._filled(_MORE_ROWS)):
            return Role("", "an id")
        return self._id_role() if values.min() >= 1e14 or _are_codes(values) else Role("number")

    def _are_dates(self) -> bool:
        """Packed digits tell by themselves, since few numbers are days. A count needs the name to tell."""
        if words := _TIME_WORDS.intersection(_words_of(self.name)):
            counts = () if is_named_as_id(self.name) else (*EPOCHS, SERIAL) if "date" in words else EPOCHS
            return self.whole_dates in (*PACKED, *counts)
        are_packed = len(self.cells[0]) >= 8 and PACKED.get(self.whole_dates or "", 0) >= 8
        return are_packed and not is_named_as_id(self.name) and len(set(self.cells)) > _FEW_VALUES

    def _string_role(self) -> Role:
        sample = ColumnSample([cell[:1000] for cell in self.cells])
        distinct = sample.distinct / len(self.cells)
        if is_named_as_id(self.name):
            return self._id_role()
        is_named_as_text = fold(self.name) in (*TEXT_NAMES, *HEADING_NAMES) and sample.distinct > _FEW_VALUES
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

    An amount may also recur where it is round or the rows are sorted by it, or be mostly 0.
    """
    distinct, counts = np.unique(values, return_counts=True)
    steps = np.diff(values)
    if distinct.size <= _FEW_VALUES or np.mean(values <= 0) > 0.3 or steps.min() >= 0 or steps.max() <= 0:
        return False
    commonest = counts.argmax()  # it may be a cap, or stand for "unknown"
    distinct, counts = np.delete(distinct, commonest), np.delete(counts, commonest)
    recurring = distinct[counts > 1]
    if not recurring.size or np.isin(recurring % 10, (0, 5, 9)).mean() > 0.7:
        return False
    for step in (2, 3, 5, 7):  # such as quarters and weeks: far more are multiples than by chance
        if np.mean(recurring % step == 0) > max(0.6, (1 + 3 * ((step - 1) / recurring.size) ** 0.5) / step):
            return False
    gaps = np.diff(distinct).astype(np.int64)
    same, near = (counts * (counts - 1)).sum(), (counts[1:] * counts[:-1])[gaps <= np.gcd.reduce(gaps)].sum()
    return bool(same > _SPIKY * (near + 5) and counts[counts > 1].sum() > 0.1 * values.size)
