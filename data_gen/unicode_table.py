"""Writes the tokeniser's character table, `fastlearn/_features/unicode.npz`.

The table is shipped, not derived at run time, because saved models depend on it and each Python has its own version
of Unicode. It was made from Unicode 15.1 (Python 3.13). Changing it changes the model format.
"""

import sys
import unicodedata

import numpy as np

# These mirror fastlearn/_features/_normalise.py.
LETTER, SPACE, DROPPED, SYMBOL, GLYPH, MARK, REPLACED = range(7)

# Scripts whose words are not set apart by spaces, or (Korean) carry many endings: each letter is a token.
_GLYPHS = [
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x115F),  # Hangul leading consonants, which start a syllable
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1AAF),  # Tai Le, New Tai Lue, Buginese, Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x2E80, 0xA4CF),  # Han, kana, Bopomofo, Yi
    (0xA960, 0xA9FF),  # more Hangul and Myanmar, Javanese
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # compatibility ideographs
    (0x17000, 0x1B2FF),  # Tangut, more kana, Nushu
    (0x20000, 0x3FFFF),  # more Han
]
_HANGUL_TAILS = [(0x1160, 0x11FF), (0xD7B0, 0xD7FF)]
# Optional in writing: Hebrew points, Arabic vowel signs and stretching, variation selectors, skin tones.
_OPTIONAL = [
    (0x034F, 0x034F),
    (0x0591, 0x05BD),
    (0x05BF, 0x05BF),
    (0x05C1, 0x05C2),
    (0x0640, 0x0640),
    (0x064B, 0x0652),
    (0xFE00, 0xFE0F),
    (0x1F3FB, 0x1F3FF),
    (0xE0100, 0xE01EF),
]
_ALIKE = {"'": "‘’‛ʼ´", '"': "“”„‟«»「」『』", ".": "。।۔", ",": "、،", "?": "¿؟", "!": "¡", "i": "İı", "-": "−"}
_PLAIN = {char: plain for plain, chars in _ALIKE.items() for char in chars}


def _within(char: str, ranges: list[tuple[int, int]]) -> bool:
    return any(low <= ord(char) <= high for low, high in ranges)


def _fold(char: str) -> str:
    """The character without case, width or style, with accents as separate marks and digits as ASCII."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", _PLAIN.get(char, char)).casefold())
    if unicodedata.category(char) == "So" and len(folded) > 1:  # ™ and ℃ must not join the word beside them
        folded = f" {folded} "
    return "".join(_simplify(part) for part in folded)


def _simplify(char: str) -> str:
    category = unicodedata.category(char)
    return str(unicodedata.digit(char)) if category == "Nd" else "-" if category == "Pd" else _PLAIN.get(char, char)


def _kind(char: str) -> int:
    category = unicodedata.category(char)
    if category == "Cf" or _within(char, _OPTIONAL):
        return DROPPED
    if category[0] == "M" or _within(char, _HANGUL_TAILS):
        return MARK
    if category[0] in "ZP" or category in ("Cc", "Cs") or char == "\ufffd":
        return SPACE
    if category[0] == "S" or category == "Co" or _within(char, [(0x1F000, 0x1FAFF)]):
        return SYMBOL
    return GLYPH if _within(char, _GLYPHS) else LETTER


def write_table(path: str) -> None:
    """`entries[code]` is `kind | length << 3 | start << 8`, where the last two point into `replacements`."""
    entries, replacements = np.zeros(sys.maxunicode + 1, np.uint32), list[int]()
    for code in range(0x80, entries.size):
        folded = _fold(chr(code))
        if folded == chr(code):
            entries[code] = _kind(folded)
        else:
            entries[code] = REPLACED | len(folded) << 3 | len(replacements) << 8
            replacements += map(ord, folded)
    np.savez_compressed(path, entries=entries, replacements=np.array(replacements, np.uint32))


if __name__ == "__main__":
    write_table(sys.argv[1])
