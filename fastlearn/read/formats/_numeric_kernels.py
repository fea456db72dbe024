"""The compiled parsers of svmlight and Vowpal Wabbit text. Every line that they are given ends in a line feed."""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, I32, I64, U8, U32, U8In, inlined, kernel
from fastlearn.read.stream._scan import (
    FNV_PRIME,
    FNV_START,
    GOLDEN,
    NEWLINE,
    SPACE,
    byte_at,
    byte_values,
    find,
    is_blank,
    word_at,
)

#: A Vowpal Wabbit feature's column is the top bits of FNV-1a(namespace, "|", name) times the golden ratio.
#: Saved models depend on it.
VW_BITS = 22

SOUND, BAD_LABEL, BAD_FEATURE, BAD_ID, BAD_VALUE, BAD_IMPORTANCE, NO_BAR = range(7)
_HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _COLON, _BAR, _APOSTROPHE, _E, _Q, _I, _D = byte_values(b"#+,-.0:|'eqid")
_POWERS = 10.0 ** np.arange(309)
_MAX_ID = (1 << 31) - 1
_MAX_LABEL = float(1 << 53)  # beyond it, distinct whole numbers can be the same float


class Output(NamedTuple):
    """Room for a block's rows. A bad row keeps what was read before its flaw."""

    starts: I64
    columns: U32
    values: F64
    label_starts: I64
    labels: F64
    weights: F64
    #: Each row's offset in the block, or that of the token with its flaw.
    places: I32
    flaws: U8


@inlined
def _skip_blanks(data: U8In, at: int) -> int:
    while is_blank(byte_at(data, at)):
        at += 1
    return at


@inlined
def _ends_token(byte: int, terminator: int) -> bool:
    return is_blank(byte) | (byte == NEWLINE) | (byte == terminator)


@inlined
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inlined
def _whole(data: U8In, at: int) -> tuple[int, int]:
    """A run of digits as a number, which stops growing beyond 2**40, and its end."""
    value = 0
    while _is_digit(byte_at(data, at)):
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
def _number(data: U8In, start: int) -> tuple[float, int]:
    """A decimal number and its end, which is `start` if there is none.

    It is exact for up to 15 digits and exponents up to 22, and otherwise off by a few units in the last place.
    """
    sign = byte_at(data, start)
    at = first = start + ((sign == _MINUS) | (sign == _PLUS))
    digits = exponent = 0
    while _is_digit(byte_at(data, at)):
        if digits < 10**17:
            digits = digits * 10 + byte_at(data, at) - _ZERO
        else:
            exponent += 1
        at += 1
    if byte_at(data, at) == _POINT:
        at, first = at + 1, first + 1
        while digits < 10**10 and at + 8 <= data.size:
            eight = _eight_digits(word_at(data, at))
            if eight < 0:
                break
            digits, exponent, at = digits * 10**8 + eight, exponent - 8, at + 8
        while _is_digit(byte_at(data, at)):
            if digits < 10**17:
                digits, exponent = digits * 10 + byte_at(data, at) - _ZERO, exponent - 1
            at += 1
    if at == first:
        return 0.0, start
    if byte_at(data, at) | 32 == _E:
        mark = byte_at(data, at + 1)
        first = at + 1 + ((mark == _MINUS) | (mark == _PLUS))
        power, at = _whole(data, first)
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
def _labels(data: U8In, at: int, labels: F64, count: int) -> tuple[int, int]:
    """Append a comma list of numbers to `labels`. Returns their new count and the list's end, or -1 for a bad list."""
    while True:
        value, end = _number(data, at)
        if end == at or not abs(value) <= _MAX_LABEL:
            return count, -1
        labels[count] = value
        count, at = count + 1, end + 1
        if byte_at(data, end) != _COMMA:
            return count, end if _ends_token(byte_at(data, end), _HASH) else -1


@kernel
def parse_svmlight(data: U8In, labelled: bool, out: Output) -> tuple[int, bool]:
    """Fill `out`. Returns the number of rows, and whether each row's ids rise and no value is zero."""
    row = size = n_labels = at = 0
    tidy = True
    while at < data.size:
        token = at = _skip_blanks(data, at)
        if byte_at(data, at) != NEWLINE and byte_at(data, at) != _HASH:
            place, flaw, previous = at, SOUND, -1
            while not _ends_token(byte_at(data, at), _HASH) and byte_at(data, at) != _COLON:
                at += 1
            if byte_at(data, at) == _COLON:  # a row with no label
                at = token
            else:
                n_labels, end = _labels(data, token, out.labels, n_labels)
                if end < 0 and (labelled or at > token + 1 or byte_at(data, token) != ord("?")):
                    flaw = BAD_LABEL
            while flaw == SOUND:
                token = _skip_blanks(data, at)
                column, at = _whole(data, token)
                if at == token or byte_at(data, at) != _COLON:
                    if byte_at(data, token) == NEWLINE or byte_at(data, token) == _HASH:
                        break
                    at = _after_qid(data, token) if previous < 0 else token
                    flaw = SOUND if at > token else BAD_FEATURE
                    continue
                value, end = _number(data, at + 1)
                if column > _MAX_ID:
                    flaw = BAD_ID
                elif end == at + 1 or not _ends_token(byte_at(data, end), _HASH):
                    flaw = BAD_VALUE
                else:
                    out.columns[np.uint64(size)], out.values[np.uint64(size)] = column, value
                    tidy &= (column > previous) & (value != 0)
                    size, previous, at = size + 1, column, end
            out.places[row], out.flaws[row] = place if flaw == SOUND else token, flaw
            row += 1
            out.starts[row], out.label_starts[row] = size, n_labels
        at = find(data, token, data.size, NEWLINE, NEWLINE) + 1
    return row, tidy


@inlined
def _after_qid(data: U8In, at: int) -> int:
    """The end of a token `qid:n`, or `at` if this is none."""
    if (
        byte_at(data, at) == _Q
        and byte_at(data, at + 1) == _I
        and byte_at(data, at + 2) == _D
        and byte_at(data, at + 3) == _COLON
    ):
        end = _whole(data, at + 4)[1]
        if end > at + 4 and _ends_token(byte_at(data, end), _HASH):
            return end
    return at


@inlined
def _hashed(data: U8In, at: int, digest: np.uint64) -> tuple[np.uint64, float, int]:
    """Read `name[:value]`. Returns the digest with the name added, the value, and the end, or -1 for a bad value."""
    while not _ends_token(byte_at(data, at), _BAR) and byte_at(data, at) != _COLON:
        digest, at = (digest ^ np.uint64(byte_at(data, at))) * FNV_PRIME, at + 1
    if byte_at(data, at) != _COLON:
        return digest, 1.0, at
    value, end = _number(data, at + 1)
    return digest, value, end if end > at + 1 and _ends_token(byte_at(data, end), _BAR) else -1


@inlined
def _vw_header(data: U8In, at: int, bar: int, out: Output, row: int) -> tuple[int, int]:
    """Read `label [importance [initial]] ['tag]` into the row. Returns a flaw, and the last token's offset."""
    for field in range(4):
        end = at
        while not _ends_token(byte_at(data, end), _BAR):
            end += 1
        if end == bar or (byte_at(data, at) == _APOSTROPHE and _skip_blanks(data, end) == bar):  # a tag, or nothing
            break
        if field == 0:
            out.label_starts[row + 1], stop = _labels(data, at, out.labels, out.label_starts[row])
            if stop != end:
                return BAD_LABEL, at
        else:
            value, stop = _number(data, at)
            if stop != end or field == 3 or (field == 1 and not 0 <= value < 1e38):
                return BAD_IMPORTANCE, at
            if field == 1:
                out.weights[row] = value
        at = _skip_blanks(data, end)
    return SOUND, at


@kernel
def parse_vw(data: U8In, labelled: bool, out: Output) -> tuple[int, bool]:
    """Fill `out`, with hashed columns in no order. Returns what `parse_svmlight` does."""
    row = size = at = 0
    while at < data.size:
        place = token = _skip_blanks(data, at)
        if byte_at(data, place) != NEWLINE:
            out.weights[row], out.label_starts[row + 1] = 1.0, out.label_starts[row]
            at = find(data, place, data.size, _BAR, NEWLINE)
            flaw = SOUND if byte_at(data, at) == _BAR else NO_BAR
            if flaw == SOUND and labelled:
                flaw, token = _vw_header(data, place, at, out, row)
            space, scale, unnamed = FNV_START, 1.0, 0
            while flaw == SOUND and byte_at(data, at) != NEWLINE:
                token, opens = at, byte_at(data, at) == _BAR
                digest, value, end = _hashed(data, at + opens, FNV_START if opens else space)
                if end < 0:
                    flaw = BAD_VALUE
                    break
                if opens:
                    space, scale, unnamed = (digest ^ np.uint64(_BAR)) * FNV_PRIME, value, 0
                else:
                    if byte_at(data, at) == _COLON:  # a value with no name is known by its position
                        digest = ((digest ^ np.uint64(SPACE)) * FNV_PRIME ^ np.uint64(unnamed)) * FNV_PRIME
                        unnamed += 1
                    out.columns[np.uint64(size)] = (digest * GOLDEN) >> np.uint64(64 - VW_BITS)
                    out.values[np.uint64(size)] = value * scale
                    size += 1
                at = _skip_blanks(data, end)
            out.places[row], out.flaws[row] = place if flaw == SOUND else token, flaw
            row += 1
            out.starts[row] = size
        at = find(data, token, data.size, NEWLINE, NEWLINE) + 1
    return row, False
