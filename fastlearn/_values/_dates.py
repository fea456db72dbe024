"""The grammar of dates and times.

A cell's *shape* is its text with 0 for each digit. The grammar finds a shape's format once, and NumPy's calendar then
reads all the cells of that shape. An export holds this file's code, so it imports no other library.
"""

import datetime
import functools
import re
from typing import Any, NamedTuple

import numpy as np

from fastlearn._values._identity import BLANKS, plainly
from fastlearn._values._numbers import NO_VALUE, number_in, vector_in

#: The notations of dates that are numbers: how many make a second since 1970, or how many digits they have.
EPOCHS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
PACKED = {"yyyymm": 6, "yyyymmdd": 8, "yyyymmddhhmmss": 14}
SERIAL = "a spreadsheet's days"
AS_NUMBERS = (*EPOCHS, *PACKED, SERIAL)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAY = re.compile(r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b")
#: Hours ahead of UTC. The American names are those of RFC 5322.
ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
ZONES |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
CLOCK = re.compile(
    r"(?<![0:])(?P<hour>00?)(?::(?P<minute>00)(?::(?P<second>00)(?:[.,]0+)?)?|(?= ?[ap]\.? ?m\b))(?![0:])"
    r"(?: *(?P<half>[ap])(?:\.? ?m)?\b\.?)?"
    rf"(?: *(?P<zone>{'|'.join(ZONES)})\b)?"
    r"(?: *(?P<sign>[-+])(?:(?P<zone_hhmm>0000)|(?P<zone_hour>00?)(?::(?P<zone_minute>00))?)(?!0))?"
    r"(?: *(?:\[[a-z_/]+\]|\([a-z ]+\))$)?"
)
LONGEST_DATE = 100
SHAPE = str.maketrans("123456789\u00a0\u202f", "000000000  ")


class DateFormat(NamedTuple):
    """How the cells of one shape are read."""

    #: For each part, such as "hour", which of a cell's runs of digits it is; and the parts that the shape itself gives.
    runs: dict[str, int]
    fixed: dict[str, int]
    short_year: bool = False
    #: Whether nothing tells the day from the month.
    ambiguous: bool = False
    #: "a" or "p", on a clock of 12 hours.
    half: str | None = None
    #: With a zone, 1 if its offset is ahead of UTC and -1 if it is behind. Otherwise 0.
    zone_sign: int = 0


def date_format(cell: str, notation: str) -> DateFormat | None:
    """For `2024-01-31T10:00+01:00`, `31.01.24`, `3:04 p.m., Jan 31, 2024`, `10:30` and the like."""
    return format_of_shape(cell.translate(SHAPE).lower(), notation) if len(cell) < LONGEST_DATE else None


@functools.lru_cache(4096)
def format_of_shape(shape: str, notation: str) -> DateFormat | None:
    run_at = {found.start(): k for k, found in enumerate(re.finditer("0+", shape))}
    if not (clock := CLOCK.search(shape)):
        return format_of_day(shape, len(shape), run_at, notation)
    runs = {part: run_at[clock.start(part)] for part, text in clock.groupdict().items() if text and text[0] == "0"}
    rest = shape[: clock.start()] + " " * len(clock[0]) + shape[clock.end() :]
    if "0" not in rest and not rest[: clock.start()].strip(" t") and len(rest.split()) < 3:
        return DateFormat(runs, {"year": 1970, "month": 1, "day": 1}, half=clock["half"])
    if not (day := format_of_day(rest, clock.start(), run_at, notation)):
        return None
    sign = -1 if clock["sign"] == "-" else int(bool(clock["sign"] or clock["zone"]))
    fixed = day.fixed if clock["sign"] else {"zone_hour": ZONES.get(clock["zone"], 0), **day.fixed}
    return day._replace(runs=day.runs | runs, fixed=fixed, half=clock["half"], zone_sign=sign)


def format_of_day(shape: str, clock_at: int, run_at: dict[int, int], notation: str) -> DateFormat | None:
    """The shape has blanks in place of its clock. Words before that need a month's name among them."""
    numbers = [(run_at[found.start()], len(found[0])) for found in re.finditer("0+", shape)]
    months = [MONTHS.index(word[:3]) + 1 for word in re.findall("[a-z]+", shape) if word[:3] in MONTHS]
    words = re.findall(r"[a-z]{2,}|[a-su-z]", WEEKDAY.sub("", shape[:clock_at]))
    if re.search("[^0a-z .,/-]", shape) or len(months) > 1 or len(words) > 4 * len(months) or not numbers:
        return None
    year_first = numbers[0][1] == 4
    year, year_digits = numbers.pop(0 if year_first else -1)
    parts = ["day"] if months else ["month", "day"] if year_first or notation == "month first" else ["day", "month"]
    if year_first and len(numbers) == len(parts) - 1 and (months or numbers[0][1] == 2):
        parts.remove("day")
    if year_digits not in (2, 4) or len(numbers) != len(parts) or any(digits > 2 for _, digits in numbers):
        return None
    runs = {"year": year} | {part: run for part, (run, _) in zip(parts, numbers, strict=True)}
    ambiguous = not (months or year_first or notation in ("day first", "month first"))
    return DateFormat(runs, {"month": months[0] if months else 1, "day": 1}, year_digits == 2, ambiguous)


def seconds_by_format(format: DateFormat, runs: Any, utc: bool) -> Any:
    """Each cell's seconds since 1970, or infinity. `runs[k]` has every cell's `k`th run of digits, as a number."""

    def part(name: str) -> Any:
        return runs[format.runs[name]] if name in format.runs else format.fixed.get(name, 0)

    year, month, day, hour = map(part, ("year", "month", "day", "hour"))
    if format.short_year:
        year = year + np.where(year >= 69, 1900, 2000)
    if format.half:
        hour = np.where(hour <= 12, hour % 12 + 12 * (format.half == "p"), hour)
    seconds = seconds_by_calendar(year, month, day, hour, part("minute"), part("second"))
    if format.zone_sign and utc:
        hours, minutes = part("zone_hour") + part("zone_hhmm") // 100, part("zone_minute") + part("zone_hhmm") % 100
        seconds = seconds - format.zone_sign * (3600 * hours + 60 * minutes)
    return np.where(day == month, seconds, np.inf) if format.ambiguous else seconds


def seconds_by_calendar(year: Any, month: Any, day: Any, hour: Any, minute: Any, second: Any) -> Any:
    """Seconds since 1970, or infinity where there is no such day or time."""
    months = np.atleast_1d(12 * (year - 1970) + month - 1)
    starts = np.arange(months.min(), months.max() + 2).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    months = months - months.min()
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= np.diff(starts)[months])
    exists = exists & (hour <= 24) & (minute <= 60) & (second <= 60)
    return np.where(exists, 86400 * (starts[months] + day - 1) + (3600 * hour + 60 * minute + second), np.inf)


def seconds_by_number(numbers: Any, notation: str) -> Any:
    """Seconds since 1970 of dates that are numbers, or infinity. NaN stays, and a packed date of 0 is missing too."""
    if notation not in PACKED:
        seconds = np.round((numbers - 25569) * 86400) if notation == SERIAL else np.floor(numbers / EPOCHS[notation])
        return np.where(np.abs(seconds) > 1e10, np.inf, seconds)
    digits = PACKED[notation]
    fits = (numbers >= 10 ** (digits - 1)) & (numbers < 10**digits) & (numbers == np.floor(numbers))
    packed = np.where(fits, numbers, 0).astype(np.int64) * 10 ** (14 - digits) + (digits == 6) * 10**6
    seconds = seconds_by_calendar(packed // 10**10, *(packed // 10**power % 100 for power in (8, 6, 4, 2, 0)))
    return np.where(np.isnan(numbers) | (numbers == 0), np.nan, seconds)


def notation_of_numbers(numbers: Any) -> str | None:
    """How these numbers are dates, if they can be: as packed digits from 1850 to 2100, or by their usual size."""
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    if not numbers.size:
        return None
    for notation in PACKED:
        seconds = seconds_by_number(numbers, notation)
        if ((seconds > -3.8e9) & (seconds < 4.2e9)).all():
            return notation
    if ((numbers > 10_000) & (numbers < 73_000)).all():  # from 1927 to 2099
        return SERIAL
    size = np.median(np.abs(numbers))
    return next((notation for notation, unit in EPOCHS.items() if 1e8 <= size / unit < 5e9), None)


def date_in(cell: Any, notation: str, utc: bool) -> float:
    """Seconds since 1970. NaN is missing. A time with a zone is taken to `utc`, or else as its clock shows it."""
    if isinstance(cell, datetime.datetime):
        offset = cell.utcoffset() if utc else None
        since = cell.replace(tzinfo=None) - datetime.datetime(1970, 1, 1) - (offset or datetime.timedelta())
        return float(since // datetime.timedelta(seconds=1))
    if isinstance(cell, np.datetime64):
        return np.nan if np.isnat(cell) else float(cell.astype("datetime64[s]").astype(np.int64))
    text = str(cell).strip(BLANKS) if isinstance(cell, str | datetime.date | datetime.time) else None
    if text is not None and text.strip().lower() in NO_VALUE:
        return np.nan
    if text is not None and (format := date_format(text, notation)):
        (seconds,) = seconds_by_format(format, [int(run[:9]) for run in re.findall("[0-9]+", text)], utc)
    else:
        number = np.array([number_in(cell if text is None else plainly(text), "point")])
        own = notation if notation in AS_NUMBERS else notation_of_numbers(number)
        (seconds,) = seconds_by_number(number, own) if own else (np.inf,)
    if seconds == np.inf:
        raise ValueError("there is no such date, or nothing has shown whether the day comes first")
    return float(seconds)


def values_in(cell: Any, role: str, size: int, notation: str, utc: bool) -> list[float]:
    """The number, the date or the vector in a cell of any type. Raises ValueError, TypeError or OverflowError."""
    if cell is None:
        return [np.nan] * size
    if role == "vector":
        return vector_in(cell, size)
    return [date_in(cell, notation, utc) if role == "date" else number_in(cell, notation)]
