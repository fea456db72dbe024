"""From buckets back to the words that were hashed into them."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, I64In, U8In, inlined, kernel
from fastlearn._data import Texts
from fastlearn._features._bytes import SYMBOLS
from fastlearn._features._normalise import GLYPH_MARKER, normalise
from fastlearn._features._tokens import (
    CHAR_NGRAM_SEED,
    Rules,
    Scratch,
    absorb,
    bucket_of,
    glyph_run_bucket,
    is_glyph,
    list_ngrams,
    split,
)

_GAP = re.compile(f"[^a-z0-9{re.escape(SYMBOLS.decode())}\x80-\U0010ffff]+")
_LONGEST_NAME = 100


class Spans(NamedTuple):
    """Each occurrence of some features: its bucket, and where its word or phrase lies in `data`."""

    data: NDArray[np.uint8]
    #: Where the documents start in `data`.
    offsets: NDArray[np.int64]
    buckets: NDArray[np.int64]
    begins: NDArray[np.int64]
    ends: NDArray[np.int64]
    #: 1 where the feature is a character n-gram of that word.
    is_char_ngram: NDArray[np.int64]

    def names(self, occurrences: NDArray[np.integer] | slice) -> list[str]:
        """The words or phrases as the tokeniser saw them."""
        data, begins = self.data.tobytes(), self.begins[occurrences]
        ends = np.minimum(self.ends[occurrences], begins + 4 * _LONGEST_NAME)
        return [_tidy(data[begin:end].lower()) for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]


def _tidy(phrase: bytes) -> str:
    text = phrase.decode(errors="ignore")
    if not phrase.replace(b" ", b"", 1).isalnum():  # most need nothing, and there may be 200,000
        text = unicodedata.normalize("NFC", _GAP.sub(_tidy_gap, text))
    return text[:_LONGEST_NAME]


def _tidy_gap(gap: re.Match[str]) -> str:
    return "" if gap[0] == chr(GLYPH_MARKER) else gap[0] if gap[0] in tuple("'-.,:/@&_") else " "


def find_spans(texts: Texts, rules: Rules, wanted: NDArray[np.integer] | None = None) -> Spans:
    """Where the `wanted` buckets, or all, occur. A character n-gram has the span of its whole word."""
    texts = normalise(texts)
    scratch, bitmap = Scratch.for_documents(texts, rules), np.empty(0, np.uint8)
    if wanted is not None:
        bitmap = np.zeros(1 << rules.bits - 3, np.uint8)
        np.bitwise_or.at(bitmap, wanted >> 3, (1 << (wanted & 7)).astype(np.uint8))
    size, found = texts.n_bytes // 2 + 1, np.empty(0, np.int64)  # pages that are not reached cost nothing
    while 4 * size > found.size:
        found = np.empty(4 * size, np.int64)
        size = _find(texts.data, texts.offsets, rules, scratch, bitmap, found)
    return Spans(texts.data, texts.offsets, *found[: 4 * size].reshape(-1, 4).T)


@inlined
def _list_char_ngrams_of(scratch: Scratch, t: int, rules: Rules) -> int:
    """Fill the buckets with the character n-grams of one word, and count them. `count_rows` does all words at once."""
    text, before, after = scratch.text, np.int64(scratch.begins[t]) - 1, np.int64(scratch.ends[t])
    size = 0
    if after - before <= 2 or is_glyph(scratch, t):
        return size
    for first in range(before, after + 1):
        if first > before and text[first] & 0xC0 == 0x80:
            continue
        state, characters = CHAR_NGRAM_SEED, 0
        for position in range(first, after + 1):
            state = absorb(state, np.uint64(text[position] if before < position < after else 0x20))
            if not before < position < after - 1 or text[position + 1] & 0xC0 != 0x80:
                characters += 1
                if characters >= rules.char_ngrams - rules.shorter_char_ngrams:
                    scratch.buckets[size] = bucket_of(state, rules.bits)
                    size += 1
                if characters == rules.char_ngrams:
                    break
    return size


@inlined
def _note(bucket: int, begin: int, end: int, partial: int, bitmap: U8In, found: I64, size: int) -> int:
    if bitmap.size and not bitmap[bucket >> 3] >> (bucket & 7) & 1:
        return size
    if 4 * size < found.size:
        found[4 * size], found[4 * size + 1], found[4 * size + 2], found[4 * size + 3] = bucket, begin, end, partial
    return size + 1


@kernel
def _find(data: U8In, offsets: I64In, rules: Rules, scratch: Scratch, bitmap: U8In, found: I64) -> int:
    """Fill `found` with the fields of `Spans`, as far as it has room, and return how many occurrences there are."""
    size, begins, ends = 0, scratch.begins, scratch.ends
    for i in range(offsets.size - 1):
        tokens, base = split(data, offsets[i], offsets[i + 1], scratch), offsets[i] - 1
        list_ngrams(scratch, tokens, rules)
        listed = run = 0
        for n in range(rules.skipped_ngrams, min(rules.ngrams, tokens)):
            for t in range(tokens - n):
                size = _note(scratch.buckets[listed + t], base + begins[t], base + ends[t + n], 0, bitmap, found, size)
            listed += tokens - n
        for t in range(tokens):
            run = run + 1 if is_glyph(scratch, t) else 0
            if run > rules.ngrams:
                bucket = glyph_run_bucket(scratch, t, rules)
                size = _note(bucket, base + begins[t - rules.ngrams], base + ends[t], 0, bitmap, found, size)
            for k in range(_list_char_ngrams_of(scratch, t, rules) if rules.char_ngrams else 0):
                size = _note(scratch.buckets[k], base + begins[t], base + ends[t], 1, bitmap, found, size)
    return size
