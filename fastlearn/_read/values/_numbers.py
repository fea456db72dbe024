"""Parsing plain numbers in kernels."""

import numpy as np

from fastlearn._compile import U8In, inlined
from fastlearn._read.stream import byte_at, scan

_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
_POWERS = 10.0 ** np.arange(309)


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
