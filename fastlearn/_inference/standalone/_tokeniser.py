"""From a document to its tokens, and from those to the hash buckets of their n-grams."""

import bisect
import functools
import itertools
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

# Every character is of one kind: a Letter or digit, a Mark such as an accent, a Glyph (a letter of a script without
# spaces), a Symbol such as an emoji, Punctuation that counts, a space, or one that is Dropped or Replaced by others.
KINDS = "L DSGMR"
TOKEN = re.compile("[LM]+|[GS]M*|P")
MASK = 2**64 - 1


class Tokeniser:
    """The character table is runs of code points, which start `gaps` apart and each have one of the `entries`.

    An entry is `kind | length << 3 | start << 8`, where the last two point into `replacements`.
    """

    def __init__(self, gaps: list[int], entries: list[int], replacements: list[int]) -> None:
        self.firsts, self.entries, self.replacements = list(itertools.accumulate(gaps)), entries, replacements
        self.folded = functools.lru_cache(1 << 15)(self.fold)
        self.hash_short_word = functools.lru_cache(1 << 12)(hash_characters)

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> "Tokeniser":
        return cls(*(arrays[name].tolist() for name in ("gaps", "entries", "replacements")))

    def entry(self, character: str) -> int:
        return self.entries[bisect.bisect(self.firsts, ord(character)) - 1]

    def kind(self, character: str) -> str:
        return KINDS[self.entry(character) & 7]

    def fold(self, character: str) -> tuple[str, str]:
        """The character without case, width or style, and with its accents apart; and the kind of each part."""
        entry, parts = self.entry(character), character
        if self.kind(character) == "R":
            parts = "".join(map(chr, self.replacements[entry >> 8 : (entry >> 8) + (entry >> 3 & 31)]))
        text = kinds = ""
        for part in parts:
            if part.isascii():
                text, kinds = text + part.lower(), kinds + ("L" if part.isalnum() else "P" if part in "!#$%+?" else " ")
            elif self.kind(part) != "D":
                text, kinds = text + part, kinds + self.kind(part)
        return text, kinds

    def tokens(self, document: str) -> list[tuple[str, bool]]:
        """Each token, and whether it is a glyph."""
        folded = list(map(self.folded, document.encode(errors="replace").decode()))
        text, kinds = "".join([part[0] for part in folded]), "".join([part[1] for part in folded])
        return [(text[token.start() : token.end()], token[0][0] == "G") for token in TOKEN.finditer(kinds)]

    def hashes(self, document: str, ngrams: int, shortest: int, longest: int) -> list[int]:
        """The hash of each n-gram of up to `ngrams` tokens, and of `shortest` to `longest` characters."""
        tokens, hashes = self.tokens(document), []
        words = [hash_word(token.encode()) for token, _ in tokens]
        for first in range(len(tokens)):
            run, state = tokens[first : first + ngrams + 1], 0
            length = ngrams + 1 if all(is_glyph for _, is_glyph in run) else ngrams  # a glyph says less than a word
            for word in words[first : first + length]:
                state = (state * 0xC2B2AE3D27D4EB4F + word) & MASK
                hashes.append(state)
        if shortest < longest:  # or the many character n-grams would drown the words
            hashes *= 3
        for token, is_glyph in tokens:
            if longest and not is_glyph and len(token.encode()) > 1:
                hash_runs = self.hash_short_word if len(token) < 16 else hash_characters
                hashes += hash_runs(f" {token} ", shortest, longest)
        return hashes

    def count(self, document: str, ngrams: int, char_ngrams: int, bits: int, shorter_char_ngrams: int) -> Counter[int]:
        """How often each of the `2**bits` buckets occurs."""
        hashes = self.hashes(document, ngrams, char_ngrams - shorter_char_ngrams, char_ngrams)
        return Counter([bucket_of(state, bits) for state in hashes])


def absorb(state: int, number: int) -> int:
    state = (state ^ number) * 0x9E3779B97F4A7C15 & MASK
    return state ^ state >> 32


def bucket_of(state: int, bits: int) -> int:
    return (state * 0xD6E8FEB86659FD93 & MASK) >> (64 - bits)


def hash_word(word: bytes, state: int = 0x9E3779B97F4A7C15) -> int:
    """Eight bytes at a time, padded with zeros to at least 16."""
    for start in range(0, max(len(word), 16), 8):
        state = absorb(state, int.from_bytes(word[start : start + 8], "little"))
    return state


def hash_characters(word: str, shortest: int, longest: int) -> list[int]:
    """Each run of so many characters, a byte at a time."""
    characters, hashes = [character.encode() for character in word], []
    for first in range(len(word) - shortest + 1):
        state = 0x165667B19E3779F9
        for length, character in enumerate(characters[first : first + longest], 1):
            for byte in character:
                state = absorb(state, byte)
            if length >= shortest:
                hashes.append(state)
    return hashes
