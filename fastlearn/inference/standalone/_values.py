"""From a cell to a number, a date or a vector. A string must be in the notation that the column had in training."""

import datetime
import re
from typing import Any

import numpy as np

BLANKS = "".join(map(chr, range(33)))
NO_NUMBER = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat", "\\n", "?", "-", "--", ".", "n.a."}
NO_NUMBER |= {"\u2013", "\u2014", "missing", "[]"}
PLAINER = str.maketrans("\u00a0\u2009\u202f€£¥₹₩₽\u2212\u2019", "   $$$$$$-'")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
ZONE = r"(?: ?(?:z|utc|gmt|[a-z]{1,2}[sde]t))?(?: ?[-+]\d+(?::\d+)?)?"
CLOCK = re.compile(rf"(?:^|[ t])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([ap]m)\b)?{ZONE}( \d{{4}})?$", re.ASCII)


def numbers_in(cell: Any, role: str, size: int, notation: str) -> list[float]:
    """A number; a vector; or a date's days since 1970, month, day, weekday and hour. NaN is missing."""
    if isinstance(cell, str):
        cell = None if cell.strip(BLANKS).strip().lower() in NO_NUMBER else cell.strip(BLANKS)
    if cell is None or (role == "vector" and not len(cell)):
        return [np.nan] * (5 if role == "date" else size)
    if role == "date":
        moment = date_in(cell, notation)
        seconds = (moment - datetime.datetime(1970, 1, 1)) // datetime.timedelta(seconds=1)
        return [seconds / 86400, moment.month, moment.day, moment.isoweekday(), moment.hour]
    if role == "vector" and isinstance(cell, str) and cell[0] in "[{" and cell[-1] in "]}":
        values = [number_in(item, "plain") for item in re.findall(r"[^\0- ,]+", cell[1:-1])]
    elif role == "vector" and not isinstance(cell, str):
        values = [np.nan if item is None else float(item) for item in cell]
    elif isinstance(cell, datetime.timedelta):
        values = [float(int(cell.total_seconds()))]
    else:
        values = [number_in(cell, notation) if isinstance(cell, str) else float(cell)]
    if len(values) != size or any(abs(value) > float(np.finfo(np.float32).max) for value in values):
        raise ValueError("it has the wrong length, or is too large")
    return values


def number_in(cell: str, notation: str) -> float:
    """Such as `-1,234.50`, `$ 5`, `(12)` or `12%`. Groups have three digits, or as in India two before the last."""
    decimal, thousands = {"comma": (",", "."), "point": (".", ",")}.get(notation, (".", ""))
    whole = rf"[1-9]\d{{0,2}}(?P<gap>[ '{thousands}])(?:\d{{2,3}}(?P=gap))*\d{{3}}|\d*"
    number = rf"(?P<whole>{whole})(?P<rest>(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?)"
    pattern = rf"[$ ]{{0,3}}(?P<sign>[-+(]?)[$ ]{{0,3}}{number}[$ ]{{0,3}}(?P<percent>%?)(?P<close>\)?)"
    parts = re.fullmatch(pattern, cell.translate(PLAINER), re.ASCII) if len(cell) < 400 else None
    if not parts or (parts["sign"] == "(") != bool(parts["close"]):
        raise ValueError("it is not in the column's notation")
    value = float(re.sub(r"\D", "", parts["whole"]) + parts["rest"].replace(",", "."))
    return value * (-1 if parts["sign"] in ("-", "(") else 1) * (0.01 if parts["percent"] else 1)


def date_in(cell: Any, notation: str) -> datetime.datetime:
    """Such as `2024-01-31T10:00+01:00`, `31.01.24` or `Jan 31, 2024 3:04 PM`. The zone is left out, not applied."""
    if isinstance(cell, datetime.datetime):
        return cell.replace(tzinfo=None)
    if not isinstance(cell, str | np.datetime64 | datetime.date | datetime.time):
        raise ValueError("a date is a string, or of a date's type")
    text, seconds = str(cell).lower(), 0
    if clock := CLOCK.search(text):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if hour > 24 or max(minute, second) > 60:
            raise ValueError("there is no such time")
        hour = hour % 12 + 12 * (clock[4] == "pm") if clock[4] and 1 <= hour <= 12 else hour
        text, seconds = text[: clock.start()] + (clock[5] or ""), 3600 * hour + 60 * minute + second
    return (day_in(text, notation) if text else datetime.datetime(1970, 1, 1)) + datetime.timedelta(seconds=seconds)


def day_in(text: str, notation: str) -> datetime.datetime:
    numbers, words = re.findall("[0-9]+", text), re.findall("[a-z]+", text)
    months = [MONTHS.index(word[:3]) + 1 for word in words if word[:3] in MONTHS]
    if re.search("[^0-9a-z .,/-]", text) or len(words) > 4 * len(months) or len(months) > 1 or len(numbers) > 3:
        raise ValueError("it is no date")
    year_first = bool(numbers) and len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1) if numbers else ""
    rest = [*months, *map(int, numbers)]
    if len(rest) == 1 and year_first and (months or len(numbers[0]) == 2):
        rest.append(1)
    if len(year) not in (2, 4) or len(rest) != 2 or any(len(number) > 2 for number in numbers):
        raise ValueError("it lacks a part, or has too many")
    if not (year_first or months or notation == "month first"):
        if notation != "day first" and rest[0] != rest[1]:
            raise ValueError("training did not show whether the day comes first")
        rest.reverse()
    return datetime.datetime(int(year) + (0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000), rest[0], rest[1])
