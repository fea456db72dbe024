"""Rewriting text beyond ASCII so that the tokeniser can treat every script alike. Part of the model format.

Case, width and style are folded, and accents become separate marks. A symbol gets a space on each side. So does a
letter of a script without spaces, a *glyph*, but with `GLYPH_MARKER` as the space before it.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, U8, I64In, Int, U8In, U32In, inlined, kernel, simd
from fastlearn._data import Texts
from fastlearn._features._bytes import BLOCK, copy_block, copy_short, copy_without, find_characters

LETTER, SPACE, DROPPED, SYMBOL, GLYPH, MARK, REPLACED = range(7)
GLYPH_MARKER = 1
_SPARE = 2048  # more than a block of the longest replacements makes
_ONE, _TWO = np.uint64(1), np.uint64(2)
_STEP = BLOCK - 4  # a character that starts in so many bytes of a block ends within it

# A token is *closed* if it takes nothing more but marks. A step's flags say whether a space must part it from a closed
# token, whether it closes its own, whether it leaves that as it was, and whether the character itself follows its text.
_PARTS, _CLOSES, _KEEPS, _STAYS = 1, 2, 4, 8
_PLAIN_STEPS = {
    LETTER: (b"", _PARTS | _STAYS),
    SPACE: (b" ", 0),
    DROPPED: (b"", _KEEPS),
    SYMBOL: (b" ", _CLOSES | _STAYS),
    GLYPH: (bytes([GLYPH_MARKER]), _CLOSES | _STAYS),
    MARK: (b"", _KEEPS | _STAYS),
}


class _Steps(NamedTuple):
    """What to write for a character, worked out ahead.

    Its entry's kind plus its entry's start is its place in `steps`, which are `flags | length << 4 | start << 10`. The
    last two point into `text`.
    """

    entries: U32In
    steps: U32In
    text: U8In


@functools.cache
def character_table() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """For each code point `kind | length << 3 | start << 8`, and the replacements that the last two point into."""
    with np.load(Path(__file__).with_name("unicode.npz")) as table:
        return table["entries"], table["replacements"]


@functools.cache
def _steps() -> _Steps:
    entries, parts = character_table()
    firsts = (entries[entries > REPLACED] >> 8).astype(np.intp)
    text, lengths, flags = _replacing(parts, entries[parts] & 7, np.diff(firsts, append=parts.size))
    plain_texts, plain_flags = zip(*_PLAIN_STEPS.values(), strict=True)
    lengths, flags = np.append(list(map(len, plain_texts)), lengths), np.append(plain_flags, flags)
    steps = np.zeros(REPLACED + firsts[-1] + 1, np.uint32)
    steps[np.append(list(_PLAIN_STEPS), REPLACED + firsts)] = flags | lengths << 4 | lengths.cumsum() - lengths << 10
    return _Steps(entries, steps, np.frombuffer(b"".join(plain_texts) + text + bytes(BLOCK), np.uint8))


def _replacing(
    parts: NDArray[np.uint32], kinds: NDArray[np.integer], sizes: NDArray[np.intp]
) -> tuple[bytes, NDArray[np.int64], NDArray[np.int64]]:
    """For replacements of so many characters each: the text of all, and each one's bytes in it and its flags."""
    owners = np.repeat(np.arange(sizes.size), sizes)[kinds != DROPPED]
    parts, kinds = parts[kinds != DROPPED], kinds[kinds != DROPPED]
    is_first, closes = np.diff(owners, prepend=-1) > 0, np.isin(kinds, (SYMBOL, GLYPH))
    is_last = np.roll(is_first, -1)
    is_closed = closes[np.maximum.accumulate(np.where((kinds != MARK) | is_first, np.arange(parts.size), 0))]
    is_parted = closes | (np.roll(is_closed, 1) & ~is_first & (kinds == LETTER))
    gaps, parts = np.where(kinds == GLYPH, GLYPH_MARKER, 0x20) * is_parted, np.where(kinds == SPACE, 0x20, parts)
    lengths = np.bincount(owners, np.digitize(parts, (0, 0x80, 0x800, 0x10000)) + is_parted, sizes.size)
    flags = _KEEPS * (np.bincount(owners, kinds != MARK, sizes.size) == 0)
    flags[owners[is_first]] |= _PARTS * (kinds[is_first] == LETTER)
    flags[owners[is_last]] |= _CLOSES * is_closed[is_last]
    codes = np.stack([gaps, parts], axis=1).astype("<u4")
    return codes[codes > 0].tobytes().decode("utf-32-le").encode(), lengths.astype(np.int64), flags


def normalise(texts: Texts) -> Texts:
    """The documents in the tokeniser's form. ASCII is in that form already."""
    data, offsets = texts.data, texts.offsets
    if data.tobytes().isascii() if data.size < 1 << 14 else data[offsets[0] : offsets[-1]].max(initial=0) < 0x80:
        return texts
    offsets, spare = np.zeros(len(texts) + 1, np.int64), np.empty(texts.n_bytes + 3 * BLOCK, np.uint8)
    capacity = 2 * texts.n_bytes + 2 * _SPARE
    while not _normalise(texts.data, texts.offsets, _steps(), spare, data := np.empty(capacity, np.uint8), offsets):
        capacity *= 3
    return Texts(data, offsets)


@inlined
def _decode(text: U8, at: Int, later_bytes: Int) -> tuple[Int, Int]:
    """A character and its length, which is 0 if it is invalid. `later_bytes` has a bit for each byte after `at`."""
    lead, second, third = np.int64(text[at]), text[at + _ONE] & 0x3F, text[at + _TWO] & 0x3F
    if later_bytes & 3 == 1 and 0xC2 <= lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2
    if later_bytes & 7 == 3 and 0xE0 <= lead < 0xF0:
        return (lead & 0xF) << 12 | second << 6 | third, 3
    if later_bytes & 15 == 7 and 0xF0 <= lead <= 0xF4:
        return min((lead & 7) << 18 | second << 12 | third << 6 | text[at + _TWO + _ONE] & 0x3F, 0x10FFFF), 4
    return 0, 0


@inlined
def _write_block(
    text: U8, start: Int, stop: Int, steps: _Steps, out: U8, size: Int, closed: Int
) -> tuple[Int, Int, Int]:
    """Append the characters that start in `text[start:stop]`.

    Returns where the rest starts, the new size, and whether the last token is closed. A byte that is no part of a
    character is changed to a space in `text`, and is then among the rest.
    """
    starts, later_bytes = find_characters(text, start)
    starts, done = starts & (1 << _STEP) - 1, start
    while starts:
        offset = simd.lowest_bit(starts)
        at, starts = start + offset, starts & starts - 1
        code, length = _decode(text, np.uint64(at), later_bytes >> 1 >> offset)
        if not length:
            wanted = 2 + (text[at] >= 0xE0) + (text[at] >= 0xF0)
            text[at + wanted * (simd.lowest_bit(~(later_bytes >> 1 >> offset)) >= wanted)] = 0x20
            return done, size, closed
        entry, stop = steps.entries[np.uint64(code)], max(stop, at + length)
        if ((entry == LETTER) | (entry == MARK)) & (not closed):  # it is copied with the bytes around it
            continue
        if done < at:
            size, closed = _copy_plain(text, done, at, out, size, closed), 0
        step = np.int64(steps.steps[np.uint64((entry & 7) + (entry >> 8))])
        out[np.uint64(size)] = 0x20
        size += closed & step & _PARTS
        copy_short(steps.text, step >> 10, out, size)
        if step >> 4 & 63 > 16:
            copy_block(steps.text, step >> 10, out, size)
        size += step >> 4 & 63
        copy_short(text, at, out, size)
        size += length * (step & _STAYS > 0)
        done, closed = at + length, (step & _CLOSES > 0) | closed & (step & _KEEPS > 0)
    return (stop, _copy_plain(text, done, stop, out, size, closed), 0) if done < stop else (done, size, closed)


@inlined
def _copy_plain(text: U8, start: Int, stop: Int, out: U8, size: Int, closed: Int) -> Int:
    """Append up to a block of bytes that stay as they are, and return the new size."""
    out[np.uint64(size)] = 0x20
    copy_block(text, start, out, size + closed)
    return size + closed + stop - start


@kernel(trusts=True)
def _normalise(data: U8In, offsets: I64In, steps: _Steps, text: U8, out: U8, new_offsets: I64) -> bool:
    """Fill `out` and `new_offsets`, unless `out` is too short. Each document is first copied to `text`."""
    size = 0
    for document in range(offsets.size - 1):
        first, length = offsets[document], offsets[document + 1] - offsets[document]
        for start in range(0, length + BLOCK, BLOCK):
            copy_without(data, first + start, max(length - start, 0), GLYPH_MARKER, text, start)
        start = closed = 0
        while start < length:
            if size + _SPARE > out.size:
                return False
            start, size, closed = _write_block(text, start, min(start + _STEP, length), steps, out, size, closed)
        new_offsets[document + 1] = size
    return True
