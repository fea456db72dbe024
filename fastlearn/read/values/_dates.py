"""Parsing dates and times in kernels. The time is taken as it is written, whatever its zone."""

import numpy as np

from fastlearn._compile import I64, U8In, inlined
from fastlearn.read.stream import SPACE, byte_at, scan
from fastlearn.read.values._numbers import is_digit

#: How to read a date such as 01/02/2024. With `UNAMBIGUOUS` it is refused.
UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST = range(3)
_COLON, _POINT, _COMMA, _PLUS, _MINUS, _SLASH, _A, _Z, _T, _ZERO = scan.byte_values(b":.,+-/azt0")
_MONTH_NAMES = b"jan feb mar apr may jun jul aug sep oct nov dec"
_MONTHS = np.array([int.from_bytes(name, "big") for name in _MONTH_NAMES.split()])
_AM, _PM = (int.from_bytes(word, "big") for word in (b"am", b"pm"))
_DAYS = np.array([0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365])
_LEAP_DAYS_BEFORE_1970 = 477


@inlined
def _integer(data: U8In, at: int, stop: int) -> tuple[int, int]:
    value = 0
    while at < stop and is_digit(byte_at(data, at)):
        value, at = min(value * 10 + byte_at(data, at) - _ZERO, 1 << 40), at + 1
    return value, at


@inlined
def _clock(data: U8In, at: int, stop: int) -> tuple[int, int]:
    """The seconds in `h:mm[:ss[.fraction]]`, or -1, and its end."""
    seconds, unit = 0, 3600
    while True:
        value, end = _integer(data, at, stop)
        if not (unit < 3600) < end - at <= 2 or value > (24 if unit == 3600 else 60):
            return -1, end
        seconds += value * unit
        if unit == 1 and end < stop and byte_at(data, end) in (_POINT, _COMMA):
            end = _integer(data, end + 1, stop)[1]
        if unit == 1 or end == stop or byte_at(data, end) != _COLON:
            return seconds, end
        at, unit = end + 1, unit // 60


@inlined
def _days(year: int, month: int, day: int) -> float:
    """Days since 1970, or infinity if there is no such day."""
    if not 1 <= month <= 12 or not 1 <= year <= 9999:
        return np.inf
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _DAYS[month] - _DAYS[month - 1] + (is_leap and month == 2):
        return np.inf
    past = year - (month <= 2)
    leap_days = past // 4 - past // 100 + past // 400 - _LEAP_DAYS_BEFORE_1970
    return float(365 * (year - 1970) + leap_days + _DAYS[month - 1] + day - 1)


@inlined
def _day_of(fields: I64, count: int, month: int, order: int) -> float:
    """From up to three numbers, which `fields` has with their lengths, and any month that was named."""
    year_first = count > 0 and fields[1] == 4
    if not count or not (year_first or fields[2 * count - 1] in (2, 4)):
        return np.inf
    year = fields[0] if year_first else fields[2 * count - 2]
    year += 0 if year_first or fields[2 * count - 1] == 4 else 1900 if year >= 69 else 2000
    first, second = (fields[2], fields[4]) if year_first else (fields[0], fields[2])
    if month:
        return _days(year, month, first if count == 2 else 1) if count == 2 or (count == 1 and year_first) else np.inf
    if year_first:
        return _days(year, first, second if count == 3 else 1) if count == 3 or fields[3] == 2 else np.inf
    if count < 3 or (order == UNAMBIGUOUS and first != second):
        return np.inf
    return _days(year, second, first) if order == DAY_FIRST else _days(year, first, second)


@inlined
def typed_date(data: U8In, at: int, stop: int, order: int, fields: I64) -> float:
    """Seconds since 1970 of a date, a time or both, or infinity. `fields` has room for 6 numbers.

    It takes `2024-01-31`, `31.01.24`, `Jan 31, 2024`, `2024-01-31T10:00:00+01:00`, `1/31/2024 3:04 PM` and the like.
    """
    count = month = other_words = fields[3] = 0
    seconds = -1
    while at < stop:
        byte, start = byte_at(data, at), at
        if is_digit(byte):
            value, at = _integer(data, at, stop)
            if at < stop and byte_at(data, at) == _COLON and seconds < 0:
                seconds, at = _clock(data, start, stop)
                if seconds < 0:
                    return np.inf
            elif count == 3 or at - start not in (1, 2, 4):
                return np.inf
            else:
                fields[2 * count], fields[2 * count + 1], count = value, at - start, count + 1
        elif _A <= byte | 32 <= _Z:
            word = 0
            while at < stop and _A <= byte_at(data, at) | 32 <= _Z:
                word, at = word << 8 | byte_at(data, at) | 32 if at - start < 3 else word, at + 1
            for k in range(12):
                month = k + 1 if word == _MONTHS[k] else month
            if word in (_AM, _PM) and 3600 <= seconds < 13 * 3600:
                seconds = seconds % 43200 + 43200 * (word == _PM)
            other_words += seconds < 0 and word != _T
        elif byte in (_PLUS, _MINUS) and seconds >= 0:  # the zone
            at = _integer(data, at + 1, stop)[1]
            at = _integer(data, at + 1, stop)[1] if at < stop and byte_at(data, at) == _COLON else at
        elif byte in (SPACE, _POINT, _COMMA, _MINUS, _SLASH):
            at += 1
        else:
            return np.inf
    if other_words > 4 * (month > 0):
        return np.inf
    if seconds >= 0 and not (count or month):
        return float(seconds)
    return 86400 * _day_of(fields, count, month, order) + max(seconds, 0)
