"""Rewriting text beyond ASCII so that the tokeniser can treat every script alike. Part of the model format.

Case, width and style are folded, and accents become separate marks. A symbol gets a space on each side. So does a
letter of a script without spaces, a *glyph*, but with `GLYPH_MARKER` as the space before it.
"""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, U8, I64In, Int, U8In, U32In, inlined, kernel
from fastlearn._data import Texts
from fastlearn._features._bytes import copy_ascii

LETTER, SPACE, DROPPED, SYMBOL, GLYPH, MARK, REPLACED = range(7)
GLYPH_MARKER = 1
_SPARE = 256  # more than one step writes: 64 bytes of ASCII, or the longest replacement


@functools.cache
def character_table() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """For each code point `kind | length << 3 | start << 8`, and the replacements that the last two point into."""
    with np.load(Path(__file__).with_name("unicode.npz")) as table:
        return table["entries"], table["replacements"]


def normalise(texts: Texts) -> Texts:
    """The documents in the tokeniser's form. ASCII is in that form already."""
    data, offsets = texts.data, texts.offsets
    if data.tobytes().isascii() if data.size < 1 << 14 else data[offsets[0] : offsets[-1]].max(initial=0) < 0x80:
        return texts
    offsets = np.zeros(len(texts) + 1, np.int64)
    capacity = 2 * texts.n_bytes + 2 * _SPARE
    table = character_table()
    while not _normalise(texts.data, texts.offsets, *table, data := np.empty(capacity, np.uint8), offsets):
        capacity *= 3
    return Texts(data, offsets)


@inlined
def _decode(data: U8In, position: int, stop: int) -> tuple[Int, Int]:
    """The character that starts with a byte above ASCII, and its length. A stray byte reads as a space."""
    lead: Int = np.int64(data[position])
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or position + length > stop:
        return 0x20, 1
    code = lead & (0x7F >> length)
    for k in range(1, length):
        if data[position + k] & 0xC0 != 0x80:
            return 0x20, 1
        code = code << 6 | (data[position + k] & 0x3F)
    return min(code, 0x10FFFF), length


@inlined
def _emit(code: Int, kind: Int, out: U8, size: int, alone: bool) -> tuple[int, bool]:
    """Append a character. `alone` says that the token being written takes nothing more but marks."""
    if kind == DROPPED:
        return size, alone
    if kind in (SYMBOL, GLYPH) or (alone and kind == LETTER):
        out[size] = GLYPH_MARKER if kind == GLYPH else 0x20
        size += 1
    if kind == SPACE:
        code = 0x20
    length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    out[size] = code if length == 1 else (0xF00 >> length) & 0xFF | code >> 6 * (length - 1)
    for k in range(1, length):
        out[size + k] = 0x80 | (code >> 6 * (length - 1 - k)) & 0x3F
    return size + length, kind in (SYMBOL, GLYPH) or (alone and kind == MARK)


@kernel
def _normalise(data: U8In, offsets: I64In, entries: U32In, replacements: U32In, out: U8, new_offsets: I64) -> bool:
    """Fill `out` and `new_offsets`, unless `out` is too short."""
    size = 0
    for document in range(offsets.size - 1):
        position, stop, alone = offsets[document], offsets[document + 1], False
        while position < stop:
            if size + _SPARE > out.size:
                return False
            if data[position] < 0x80:
                out[size] = 0x20
                size += alone
                length = copy_ascii(data, position, stop - position, out, size)
                position, size, alone = position + length, size + length, False
                if out[size - 1] == GLYPH_MARKER:
                    out[size - 1] = 0x20
                continue
            code, length = _decode(data, position, stop)
            position += length
            entry = np.int64(entries[code])
            replaced = entry & 7 == REPLACED
            for k in range(entry >> 3 & 31 if replaced else 1):
                part = np.int64(replacements[(entry >> 8) + k]) if replaced else code
                size, alone = _emit(part, np.int64(entries[part] & 7), out, size, alone)
        new_offsets[document + 1] = size
    return True
