"""The grammar of numbers, as programs write them and as people type them.

An export holds this file's code, so it imports no library but NumPy.
"""

import datetime
import functools
import re
from typing import Any

import numpy as np

from fastlearn._values._identity import BLANKS, MISSING, TRUTHS

#: What infinity is kept as, and any number that float32 cannot hold.
LARGEST = float(np.finfo(np.float32).max)
#: Words, in lower case, for a missing number or date.
NO_VALUE = {"", *map(str.lower, MISSING), "?", "-", "--", ".", "\u2013", "\u2014", "n.a.", "missing", "[]"}
#: Each notation's decimal mark, and its mark between thousands besides the space and the apostrophe.
MARKS = {"plain": (".", ""), "point": (".", ","), "comma": (",", ".")}
LONGEST_NUMBER = 400
PLAINER = str.maketrans("\u00a0\u2009\u202f€£¥₹₩₽\u2212\u2019", "   $$$$$$-'")
INFINITY = re.compile(r"([-+]?)(inf|infinity|∞)", re.IGNORECASE)
# A duration as pandas and Python print it, and in ISO 8601.
DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d):(\d\d(?:\.\d+)?))?", re.ASCII)
ISO_DURATION = re.compile(r"(-?)P(?=.*\d)(?:(-?\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.ASCII)


@functools.cache
def number_pattern(notation: str) -> re.Pattern[str]:
    """Groups have three digits, or as in India two before the last."""
    point, comma = MARKS[notation]
    whole = rf"[1-9]\d{{0,2}}(?P<gap>[ '{comma}])(?:\d{{2,3}}(?P=gap))*\d{{3}}|\d*"
    number = rf"(?=[{point}]?\d)(?P<whole>{whole})(?:[{point}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
    after = r"[$ ]*(?P<percent>%[$ ]*)?(?:(?P<close>[-)])[$ ]*)?"
    return re.compile(rf"[$ ]*(?:(?P<sign>[-+(])[$ ]*)?{number}{after}", re.ASCII)


def is_number(cell: str) -> bool:
    """Whether the cell is a number in any notation."""
    cell = cell.strip() if cell.isascii() else cell.strip().translate(PLAINER)
    if cell.isdecimal() or len(cell) >= LONGEST_NUMBER:
        return cell.isdecimal()
    return bool(number_pattern("point").fullmatch(cell) or number_pattern("comma").fullmatch(cell))


def number_format(cell: str, notation: str) -> tuple[float, str, str] | None:
    """For a number such as `-1,234.50`, `$ 5`, `(12)`, `3-` or `12%`: its divisor, its digits, and its exponent.

    >>> number_format("(1.234,50 €)", "comma")
    (-100.0, '123450', '')
    """
    found = number_pattern(notation).fullmatch(cell.translate(PLAINER)) if len(cell) < LONGEST_NUMBER else None
    if not found or (signs := (found["sign"] or "") + (found["close"] or "")) not in ("", "+", "-", "()"):
        return None
    fraction = found["fraction"] or ""
    divisor = float(f"1e{len(fraction) + 2 * bool(found['percent'])}") * (-1 if signs in ("-", "()") else 1)
    return divisor, re.sub(r"\D", "", found["whole"]) + fraction, found["exponent"] or ""


def number_in(cell: Any, notation: str) -> float:
    """A number, a truth as 1 or 0, or a duration in seconds. NaN is missing. Only a string is parsed."""
    if isinstance(cell, str):
        number = written_number(cell.strip(BLANKS), notation)
    elif isinstance(cell, np.timedelta64):
        number = float(cell / np.timedelta64(1, "s"))
    else:
        number = cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)
    return min(max(number, -LARGEST), LARGEST)


def written_number(cell: str, notation: str) -> float:
    if format := number_format(cell, notation):
        return float(format[1] + format[2]) / format[0]
    if cell.strip().lower() in NO_VALUE:
        return np.nan
    if cell in TRUTHS:
        return float(TRUTHS[cell])
    if found := INFINITY.fullmatch(cell):
        return float(f"{found[1]}inf")
    if found := DURATION.fullmatch(cell) or ISO_DURATION.fullmatch(cell):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[-4:])
        return (86400 * days + 3600 * hours + 60 * minutes + seconds) * (-1 if found[1] == "-" else 1)
    raise ValueError("it is not in the column's notation")


def vector_in(cell: Any, size: int) -> list[float]:
    """A list of so many numbers, which may be printed in brackets. An empty one is missing."""
    if isinstance(cell, str):
        cell = cell.strip(BLANKS)
        if cell.lower() not in NO_VALUE and not (cell[0] in "[{" and cell[-1] in "]}"):
            raise ValueError("it is not in brackets")
        cell = [] if cell.lower() in NO_VALUE else re.findall(r"[^\0- ,]+", cell[1:-1])
    if len(cell) not in (0, size):
        raise ValueError("it has the wrong length")
    return [np.nan if item is None else number_in(item, "plain") for item in cell] or [np.nan] * size
