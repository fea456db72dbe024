"""Parsing numbers in kernels: as programs write them, and as people type them."""

import numpy as np

from fastlearn._compile import U8, U8In, inlined
from fastlearn.read.stream import SPACE, byte_at, scan

_PLUS, _MINUS, _POINT, _ZERO, _E, _APOSTROPHE, _PERCENT, _DOLLAR, _OPEN, _CLOSE = scan.byte_values(b"+-.0e'%$()")
_POWERS = 10.0 ** np.arange(309)
_WIDE_SPACES = tuple(int.from_bytes(char.encode(), "big") for char in "\u00a0\u2009\u202f")
_CURRENCIES = tuple(int.from_bytes(char.encode(), "big") for char in "€£¥₹₩₽")
_WIDE_MINUS, _WIDE_APOSTROPHE = (int.from_bytes(char.encode(), "big") for char in "\u2212\u2019")
#: The room that `typed_number` needs.
LONGEST_NUMBER = 400


@inlined
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inlined
def read_integer(data: U8In, at: int) -> tuple[int, int]:
    """A run of digits as a number, which stops growing beyond 2**40, and its end."""
    value = 0
    while is_digit(byte_at(data, at)):
        value, at = min(value * 10 + byte_at(data, at) - _ZERO, 1 << 40), at + 1
    return value, at


@inlined
def _eight_digits(word: np.uint64) -> int:
    """The value of eight digits, by adding neighbours in three steps, or -1 if some byte is no digit."""
    digits = np.int64(word ^ np.uint64(0x3030303030303030))
    if ((digits + 0x0606060606060606) | digits) & ~0x0F0F0F0F0F0F0F0F:
        return -1
    pairs = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    fours = (pairs * 100 + (pairs >> 16)) & 0x0000FFFF0000FFFF
    return int((fours & 0xFFFF) * 10000 + (fours >> 32))


@inlined
def read_number(data: U8In, start: int) -> tuple[float, int]:
    """A decimal number and its end, which is `start` if there is none.

    It is exact for up to 15 digits and exponents up to 22, and otherwise off by a few units in the last place.
    """
    sign = byte_at(data, start)
    at = first = start + ((sign == _MINUS) | (sign == _PLUS))
    digits = exponent = 0
    while is_digit(byte_at(data, at)):
        if digits < 10**17:
            digits = digits * 10 + byte_at(data, at) - _ZERO
        else:
            exponent += 1
        at += 1
    if byte_at(data, at) == _POINT:
        at, first = at + 1, first + 1
        while digits < 10**10 and at + 8 <= data.size:
            eight = _eight_digits(scan.word_at(data, at))
            if eight < 0:
                break
            digits, exponent, at = digits * 10**8 + eight, exponent - 8, at + 8
        while is_digit(byte_at(data, at)):
            if digits < 10**17:
                digits, exponent = digits * 10 + byte_at(data, at) - _ZERO, exponent - 1
            at += 1
    if at == first:
        return 0.0, start
    if byte_at(data, at) | 32 == _E:
        mark = byte_at(data, at + 1)
        first = at + 1 + ((mark == _MINUS) | (mark == _PLUS))
        power, at = read_integer(data, first)
        if at == first:
            return 0.0, start
        exponent += -power if mark == _MINUS else power
    value = float(digits)
    while exponent < -308 and value > 0:
        value, exponent = value / 1e22, exponent + 22
    if exponent < 0:
        value /= _POWERS[min(-exponent, 308)]
    elif exponent > 0 and digits:
        value = value * _POWERS[exponent] if exponent <= 308 else np.inf
    return -value if sign == _MINUS else value, at


@inlined
def _character(data: U8In, at: int, stop: int) -> tuple[int, int]:
    """The ASCII character that the one at `at` stands for in a number, or 0, and where it ends."""
    code = byte_at(data, at)
    if code < 0x80:
        return code, at + 1
    end = min(at + 2 + (code >= 0xE0), stop)
    for k in range(at + 1, end):
        code = code << 8 | byte_at(data, k)
    plain = SPACE * (code in _WIDE_SPACES) + _DOLLAR * (code in _CURRENCIES)
    return plain + _MINUS * (code == _WIDE_MINUS) + _APOSTROPHE * (code == _WIDE_APOSTROPHE), end


@inlined
def _digits_from(data: U8In, at: int, stop: int) -> int:
    end = at
    while end < stop and is_digit(byte_at(data, end)):
        end += 1
    return end - at


@inlined
def typed_number(data: U8In, at: int, stop: int, decimal: int, thousands: int, plain: U8) -> float:
    """The value of a number such as `-1,234.50`, `$ 5`, `(12)` or `12%`, or infinity. `plain` is overwritten.

    Spaces and apostrophes also separate thousands. Groups have three digits, or as in India two before the last.
    """
    size = signs = brackets = grouped = 0
    factor, ended, whole = 1.0, False, True
    if stop - at >= LONGEST_NUMBER:
        return np.inf
    while at < stop:
        char, at = _character(data, at, stop)
        inside = size > 0 and not ended
        digits = _digits_from(data, at, stop) if char in (thousands, SPACE, _APOSTROPHE) and inside and whole else 0
        if 2 <= digits <= 3 and plain[0] != _ZERO:
            is_last = at + digits == stop or byte_at(data, at + digits) != char
            if (size > 3 and not grouped) or (digits == 2 and is_last):
                return np.inf
            grouped += 1
        elif not ended and (is_digit(char) or char == decimal or (inside and char | 32 == _E)):
            plain[size], size, whole = _POINT if char == decimal else char, size + 1, whole and is_digit(char)
        elif char in (_MINUS, _PLUS) and inside and plain[size - 1] | 32 == _E:
            plain[size], size = char, size + 1
        elif char in (_MINUS, _PLUS, _OPEN) and not size:
            factor, signs, brackets = factor if char == _PLUS else -factor, signs + 1, brackets + (char == _OPEN)
        elif char in (SPACE, _DOLLAR) or (size and (char == _CLOSE or (char == _PERCENT and abs(factor) == 1))):
            factor, ended, brackets = (
                factor / 100 if char == _PERCENT else factor,
                size > 0,
                brackets - (char == _CLOSE),
            )
        else:
            return np.inf
    plain[size] = 0
    value, end = read_number(plain[: size + 1], 0)
    return value * factor if end == size > 0 and signs < 2 and not brackets else np.inf
