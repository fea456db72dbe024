"""Finding the names of hashed features in a sample of the rows, and the rules that keep one row's secrets out."""

import re

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U64, I64In, U8In, kernel
from fastlearn._data import Texts
from fastlearn._features._normalise import normalise
from fastlearn._features._spans import Spans, find_spans
from fastlearn._features._tokens import Rules, absorb

#: A name is saved only if so many different rows have it.
LEAST_ROWS = 3
# Seven digits make a telephone number. They may be typed in groups, each of which is then a word.
_LONG_NUMBER = re.compile(r"\d(?:[\W_]{0,5}\d){6,}")
_DIGIT = re.compile(r"\d")
_CONTEXT = 64  # bytes on each side of a phrase, which hold the rest of such a number


def masked(text: str) -> str:
    """The text with # for each digit of a long number."""
    return _LONG_NUMBER.sub(lambda number: _DIGIT.sub("#", number[0]), text)


def text_fingerprints(texts: Texts) -> NDArray[np.uint64]:
    """Equal for documents that differ only in case, spacing and punctuation."""
    texts = normalise(texts)
    return _fingerprints(texts.data, texts.offsets[:-1], texts.offsets[1:])


def first_of_each(fingerprints: NDArray[np.uint64]) -> NDArray[np.intp]:
    return np.unique(fingerprints, return_index=True)[1]


def phrase_names(texts: Texts, wanted: NDArray[np.uint32], rules: Rules, to_save: bool) -> dict[int, str]:
    """The word or phrase of each `wanted` bucket that the documents have.

    Names that are `to_save` must be in `LEAST_ROWS` of the documents, and have their long numbers masked.
    """
    spans = find_spans(texts, rules._replace(char_ngrams=0, shorter_char_ngrams=0), wanted)
    rows = spans.offsets.searchsorted(spans.begins, "right") - 1
    phrases = _fingerprints(spans.data, spans.begins, spans.ends)
    firsts, counts = commonest(spans.buckets, phrases, rows, LEAST_ROWS if to_save else 1)
    if rules.char_ngrams:  # these get no name: the word that one happens to be found in would mislead
        buckets = spans.buckets[firsts]
        rivals = find_spans(texts, rules._replace(ngrams=0), buckets)
        places = buckets.searchsorted(rivals.buckets[rivals.is_char_ngram > 0])
        firsts = firsts[counts >= np.bincount(places, minlength=len(buckets))]
    names = spans.names(firsts)
    for k, first in enumerate(firsts.tolist() if to_save else ()):
        if _DIGIT.search(names[k]) and _touches_long_number(spans, first, rows[first]):
            names[k] = _DIGIT.sub("#", names[k])
    return dict(zip(spans.buckets[firsts].tolist(), names, strict=True))


def _touches_long_number(spans: Spans, occurrence: int, row: int) -> bool:
    begin, end = int(spans.begins[occurrence]), int(spans.ends[occurrence])
    start, stop = max(begin - _CONTEXT, spans.offsets[row]), min(end + _CONTEXT, spans.offsets[row + 1])
    before, phrase, after = (
        spans.data[a:b].tobytes().decode(errors="ignore") for a, b in ((start, begin), (begin, end), (end, stop))
    )
    return not masked(before + phrase + after).startswith(phrase, len(before))


def commonest(
    buckets: NDArray[np.integer], values: NDArray[np.uint64], rows: NDArray[np.integer], least_rows: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each bucket, in rising order: the first occurrence of its commonest value, and that value's count.

    Several values may share a bucket, and the commonest is the one that made its weight. Only those in `least_rows`
    rows compete. The high bits of `values` tell them apart, and each one's occurrences come in the order of their rows.
    """
    # With the position in a key's low bits, a plain sort does the work of a slow stable one.
    shift = np.uint64(len(buckets).bit_length())
    keys = (values ^ buckets.astype(np.uint64) << np.uint64(32)) >> shift
    packed = np.sort(keys << shift | np.arange(len(keys), dtype=np.uint64))
    sorted_keys, places = (part.astype(np.intp) for part in np.divmod(packed, np.uint64(1) << shift))
    is_first = np.diff(sorted_keys, prepend=-1) != 0
    groups = np.cumsum(is_first) - 1
    is_enough = np.bincount(groups[is_first | (np.diff(rows[places], prepend=-1) != 0)]) >= least_rows
    firsts, counts = places[is_first][is_enough], np.bincount(groups)[is_enough]
    order = np.lexsort((-firsts, counts, buckets[firsts]))
    best = order[np.diff(buckets[firsts[order]].astype(np.int64), append=-1) != 0]
    return firsts[best], counts[best]


def _fingerprints(data: NDArray[np.uint8], begins: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    _hash_letters(data, np.ascontiguousarray(begins), np.ascontiguousarray(ends), out := np.empty(len(ends), np.uint64))
    return out


@kernel
def _hash_letters(data: U8In, begins: I64In, ends: I64In, out: U64) -> None:
    """Fill `out` with a hash of each span's letters and digits, in lower case."""
    for i in range(begins.size):
        state = np.uint64(1)
        for byte in data[begins[i] : ends[i]]:
            is_kept = (byte >= 0x80) | (np.uint8((byte | 32) - ord("a")) < 26) | (np.uint8(byte - ord("0")) < 10)
            state = absorb(state, np.uint64(byte | 32 * (byte < 0x80))) if is_kept else state
        out[i] = state
