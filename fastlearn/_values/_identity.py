"""When two values, or two names of columns, are the same.

An export holds this file's code, so it imports no library but NumPy. The rules are part of the model format.
"""

import decimal
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

BLANKS = "".join(map(chr, range(33)))
#: Cells that stand for a missing value in any column but a text. They are those that pandas takes so, and `\\N`.
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "NaT", "\\N")
TRUTHS = {"true": "1", "True": "1", "TRUE": "1", "false": "0", "False": "0", "FALSE": "0"}
#: A number with an exponent or a decimal comma. `1,234` is left out, since its comma may separate thousands.
OTHER_NOTATION = re.compile(r"-?(\d+([.,]\d+)?[eE][-+]\d\d?|0,\d+|\d+,(\d\d?|\d{4,}))", re.ASCII)


def is_missing(value: Any) -> bool:
    """Whether the value is None, NaN, or pandas' NA or NaT."""
    is_nan = isinstance(value, float | np.floating) and value != value
    return bool(value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"))


def spelling(value: Any) -> str:
    """A value as a file has it. A whole number has no point, and a list of words is one text.

    >>> [spelling(value) for value in (1.0, True, float(np.float32(0.1)), None, ["a", 2])]
    ['1', 'true', '0.1', '', 'a 2']
    """
    if isinstance(value, str):
        return value
    if type(value) is int or (type(value) is float and value.is_integer()):  # a stream spells such labels often
        return str(int(value))
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer():
            return str(int(number))
        was_float32 = len(repr(number)) > 15 and float(np.float32(number)) == number
        return np.format_float_positional(np.float32(number) if was_float32 else number)
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(spelling(item) for item in value if item is not None)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def plainly(cell: str) -> str:
    """The cell with a decimal point and no exponent, if it is a number."""
    return format(decimal.Decimal(cell.replace(",", ".")), "f") if OTHER_NOTATION.fullmatch(cell) else cell


def without_zeros(cell: str) -> str:
    """The cell without padding and with its accents composed; and if it is a number, without needless zeros."""
    cell = unicodedata.normalize("NFC", cell).strip(BLANKS)
    if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", cell):
        cell = cell.rstrip("0").removesuffix(".") if "." in cell else cell
        return re.sub(r"^0+(?=[0-9])", "", cell)
    return cell


def identity(value: Any) -> str:
    """What all the ways to write or to store one value have in common.

    >>> {identity(value) for value in (1, 1.0, True, "TRUE", " 01", "1.00", "1,0", "1e+00")}
    {'1'}
    """
    cell = without_zeros(plainly(spelling(value).strip(BLANKS)))
    return TRUTHS.get(cell, cell)


@functools.lru_cache(4096)
def fold(name: str) -> str:
    """A column's name for comparing: case-folded, and without spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def columns_named(names: Iterable[str], wanted: str) -> list[int]:
    """The positions of the columns with exactly this name, or else of those that have it once folded."""
    names, folded = list(names), fold(wanted)
    exact = [c for c, name in enumerate(names) if name == wanted]
    return exact or [c for c, name in enumerate(names) if name and fold(name) == folded]


def columns_of(records: list[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Each key's value in every record, or None. Keys that fold alike are one column, unless a record has both."""
    columns: dict[Any, list[Any]] = {}
    firsts: dict[str, Any] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        first = firsts.setdefault(fold(str(key)), key)
        if first is key or any(first in record and key in record for record in records):
            columns[key] = [record.get(key) for record in records]
        else:
            columns[first] = [record.get(key, cell) for record, cell in zip(records, columns[first], strict=True)]
    return columns
