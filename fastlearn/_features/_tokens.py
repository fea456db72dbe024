"""From documents to counts of hashed n-grams. The token rules and the hash are part of the model format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlearn._base import Section, check_integer
from fastlearn._compile import F32, I64, U8, U32, U64, I64In, Int, U8In, inlined, kernel
from fastlearn._data import Rows, Texts, stack_rows
from fastlearn._features._bytes import BLOCK, classify, list_bits, read_words
from fastlearn._features._normalise import GLYPH_MARKER, normalise
from fastlearn.errors import ParameterError

_MIX = np.uint64(0x9E3779B97F4A7C15)
_JOIN = np.uint64(0xC2B2AE3D27D4EB4F)
_SPREAD = np.uint64(0xD6E8FEB86659FD93)
_CHAR_NGRAM_SEED = np.uint64(0x165667B19E3779F9)
_RANGES = {"ngrams": (1, 8), "char_ngrams": (0, 8), "bits": (8, 24)}
_SPARSITY = 8  # the hash table of a document's features is this many times their number
# Character n-grams of several lengths would drown the words, so each word n-gram is then counted this many times.
_WORD_COUNT = 3
_ONE, _HALF = np.uint64(1), np.uint64(32)


class Rules(NamedTuple):
    """The tokeniser's settings: the longest word n-gram, the character n-grams, and the bits of the hash."""

    ngrams: int
    #: The length of the longest character n-grams taken from each word; 0 for none.
    char_ngrams: int
    bits: int
    #: How many shorter lengths are taken too.
    shorter_char_ngrams: int = 0
    #: Word n-grams up to this length are left out. Only a vectoriser's `ngram_range` sets it.
    skipped_ngrams: int = 0

    @classmethod
    def checked(cls, ngrams: int, char_ngrams: int | Sequence[int], bits: int) -> "Rules":
        """`char_ngrams` is one length, or the shortest and the longest."""
        shortest = longest = char_ngrams
        if isinstance(char_ngrams, list | tuple):
            if len(char_ngrams) != 2:
                raise ParameterError(
                    f"char_ngrams must be a length, or the shortest and the longest; got {char_ngrams}."
                )
            shortest, longest = char_ngrams
            check_integer("The shortest of char_ngrams", shortest, 1, _RANGES["char_ngrams"][1])
            check_integer("The longest of char_ngrams", longest, shortest, _RANGES["char_ngrams"][1])
        values: tuple[Any, ...] = ngrams, longest, bits, shortest
        for name, value in zip(_RANGES, values, strict=False):
            check_integer(name, value, *_RANGES[name])
        return cls(int(ngrams), int(values[1]), int(bits), int(values[1] - values[3]))

    @classmethod
    def restore(cls, state: Section, bits: tuple[int, int] = _RANGES["bits"]) -> "Rules":
        rules = cls(*(state.integer(name, *span) for name, span in (_RANGES | {"bits": bits}).items()))
        if "shorter_char_ngrams" not in state:
            return rules
        return rules._replace(
            shorter_char_ngrams=state.integer("shorter_char_ngrams", 0, max(rules.char_ngrams - 1, 0))
        )

    @property
    def char_lengths(self) -> int:
        """How many lengths of character n-grams there are."""
        return self.char_ngrams and 1 + self.shorter_char_ngrams

    def stated(self) -> dict[str, Any]:
        """The settings that give these rules."""
        lengths = [self.char_ngrams - self.shorter_char_ngrams, self.char_ngrams]
        chars = lengths if self.shorter_char_ngrams else self.char_ngrams
        return {"ngrams": self.ngrams, "char_ngrams": chars, "bits": self.bits}


class Scratch(NamedTuple):
    """Buffers for one document: its text in lower case, its tokens' spans and hashes, and its features' buckets."""

    text: U8
    begins: U32
    ends: U32
    words: U64
    grams: U64
    buckets: U32
    #: An open-addressing hash table of entries' positions plus 1. An element that points into an earlier row is free.
    table: U32

    @classmethod
    def for_documents(cls, texts: Texts, rules: Rules) -> "Scratch":
        return cls.of_size(int(np.diff(texts.offsets).max(initial=0)), rules, _SPARSITY)

    @classmethod
    def of_size(cls, longest: int, rules: Rules, sparsity: int) -> "Scratch":
        size = longest + 3 * BLOCK
        features = size * (
            (rules.ngrams + 1) * (_WORD_COUNT if rules.shorter_char_ngrams else 1) + 2 * rules.char_lengths
        )
        return cls(
            np.empty(size, np.uint8),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size, np.uint64),
            np.empty(size, np.uint64),
            np.empty(features, np.uint32),
            np.zeros(1 << min(rules.bits, (sparsity * features).bit_length()), np.uint32),
        )


def count_features(texts: Texts, rules: Rules) -> Rows:
    """A row for each document, with each bucket's count, in an order that depends on the document alone."""
    texts, width, parts = normalise(texts), 1 << rules.bits, []
    scratch = Scratch.for_documents(texts, rules)
    guess = texts.n_bytes * (rules.ngrams + 3 * rules.char_lengths) // 4
    capacity = min(guess, 1 << 30) + min(scratch.buckets.size, width + 1)
    while True:
        starts = np.empty(texts.offsets.size, np.int64)
        columns, counts = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
        done = count_rows(texts.data, texts.offsets, rules, scratch, starts, columns, counts)
        size = starts.item(done)
        parts.append(Rows(starts[: done + 1], columns[:size], counts[:size], width))
        if done == starts.size - 1:
            return stack_rows(parts)
        texts, scratch.table[:] = texts[done:], 0


@inlined
def split(data: U8In, start: int, stop: int, scratch: Scratch) -> int:
    """Fill the scratch's text, spans and word hashes for one document, and return how many tokens it has."""
    text = scratch.text
    text[0] = 0x20
    begun = ended = 0
    word_before = symbol_before = np.uint64(0)
    for base in range(0, stop - start + 1, BLOCK):
        words, symbols = classify(data, start + base, stop - start - base, text, base + 1)
        after_word = words << _ONE | word_before
        begun = list_bits(words & ~after_word | symbols, base + 1, scratch.begins, begun)
        ended = list_bits(after_word & ~words | symbols << _ONE | symbol_before, base + 1, scratch.ends, ended)
        word_before, symbol_before = words >> np.uint64(63), symbols >> np.uint64(63)
    _hash_words(scratch, begun)
    return begun


@inlined
def absorb(state: Int, word: Int) -> Int:
    state = (state ^ word) * _MIX
    return state ^ state >> _HALF


@inlined
def _hash_words(scratch: Scratch, tokens: int) -> None:
    """Absorb each word's bytes by 8, padded with zeros to at least 16. Most take no branch, and are vectorised."""
    text, begins, ends, words, rests = scratch.text, scratch.begins, scratch.ends, scratch.words, scratch.grams
    for t in range(np.uint64(tokens)):
        words[t], rests[t] = read_words(text, begins[t], ends[t] - begins[t])
    longest = np.uint32(0)
    for t in range(np.uint64(tokens)):
        words[t], longest = absorb(absorb(_MIX, words[t]), rests[t]), max(longest, np.uint32(ends[t] - begins[t]))
    for t in range(tokens if longest > 16 else 0):
        for begin in range(np.int64(begins[t]) + 16, np.int64(ends[t]), 8):
            words[t] = absorb(words[t], read_words(text, begin, ends[t] - begin)[0])


@inlined
def bucket_of(state: Int, bits: int) -> Int:
    return np.uint32(state * _SPREAD >> np.uint64(64 - bits))


@inlined
def _join(gram: Int, word: Int) -> Int:
    """The hash of an n-gram with one more token."""
    return gram * _JOIN + word


@inlined
def is_glyph(scratch: Scratch, t: int) -> bool:
    begin = scratch.begins[t]
    return scratch.text[begin] >= 0x80 and scratch.text[begin - 1] == GLYPH_MARKER


@inlined
def list_ngrams(scratch: Scratch, tokens: int, rules: Rules) -> int:
    """Fill the scratch's buckets with the document's n-grams, and return how many there are."""
    size = 0
    for t in range(tokens):
        scratch.grams[t] = 0
    for n in range(min(rules.ngrams, tokens)):
        words, buckets = scratch.words[n:], scratch.buckets[size:]
        for t in range(tokens - n):
            scratch.grams[t] = _join(scratch.grams[t], words[t])
            buckets[t] = bucket_of(scratch.grams[t], rules.bits)
        size += tokens - n if n >= rules.skipped_ngrams else 0
    return size


@inlined
def glyph_run_bucket(scratch: Scratch, t: int, rules: Rules) -> int:
    """The bucket of the `ngrams + 1` tokens that end with token `t`, after `list_ngrams`."""
    return bucket_of(_join(scratch.grams[t - rules.ngrams], scratch.words[t]), rules.bits)


@inlined
def _list_glyph_runs(scratch: Scratch, tokens: int, rules: Rules, size: int) -> int:
    """Append each run of `ngrams + 1` glyphs (such as Chinese characters), since a glyph says less than a word."""
    run = 0
    for t in range(tokens):
        run = run + 1 if is_glyph(scratch, t) else 0
        if run > rules.ngrams:
            scratch.buckets[size] = glyph_run_bucket(scratch, t, rules)
            size += 1
    return size


@inlined
def list_char_ngrams(scratch: Scratch, t: int, rules: Rules, size: int) -> int:
    """Append the character n-grams of a word that has a space added at each end."""
    text, before, after = scratch.text, np.int64(scratch.begins[t]) - 1, np.int64(scratch.ends[t])
    if after - before <= 2 or is_glyph(scratch, t):
        return size
    for first in range(before, after + 1):
        if first > before and text[first] & 0xC0 == 0x80:
            continue
        state, characters = _CHAR_NGRAM_SEED, 0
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
def _count_buckets(buckets: U32, table: U32, columns: U32, counts: F32, start: int) -> Int:
    """Append each distinct bucket and its count from entry `start` on, and return the new end. Overwrites `buckets`.

    A first, branch-free pass handles the buckets whose place in the table is free. A second probes for the others.
    """
    table_size = 64
    while table_size < min(_SPARSITY * buckets.size, table.size):
        table_size *= 2
    mask, first, size, left = np.uint64(table_size - 1), np.uint64(start), np.uint64(start), np.uint64(0)
    for k in range(buckets.size):
        bucket = buckets[k]
        known = np.uint64(table[bucket & mask])
        table[bucket & mask] = min(known - _ONE - first, size - first) + first + _ONE  # wraps round if it is free
        columns[size] = buckets[left] = bucket
        size += np.uint64(known <= first)
        left += np.uint64(known > first)
    ones = counts[start : np.int64(size)]
    for k in range(ones.size):
        ones[k] = 1
    for bucket in buckets[: np.int64(left)]:
        index = bucket & mask
        while table[index] > first and columns[table[index] - _ONE] != bucket:
            index = (index + _ONE) & mask
        if table[index] > first:
            counts[table[index] - _ONE] += np.float32(1)
        else:
            columns[size], counts[size], table[index] = bucket, 1, size + _ONE
            size += _ONE
    return np.int64(size)


@kernel(trusts=True)
def count_rows(
    data: U8In, offsets: I64In, rules: Rules, scratch: Scratch, starts: I64, columns: U32, counts: F32
) -> int:
    """Fill a CSR matrix with as many documents as it has room for, and return how many that is."""
    starts[0] = 0
    for i in range(offsets.size - 1):
        tokens = split(data, offsets[i], offsets[i + 1], scratch)
        size = list_ngrams(scratch, tokens, rules)
        highest = np.uint8(0)
        for k in range(offsets[i + 1] - offsets[i]):
            highest = np.uint8(highest | scratch.text[k])
        if highest >= 0x80:
            size = _list_glyph_runs(scratch, tokens, rules, size)
        if rules.shorter_char_ngrams:
            for k in range(size, _WORD_COUNT * size):
                scratch.buckets[k] = scratch.buckets[k - size]
            size *= _WORD_COUNT
        for t in range(tokens if rules.char_ngrams else 0):
            size = list_char_ngrams(scratch, t, rules, size)
        if starts[i] + min(size, 1 << rules.bits) >= columns.size:
            return i
        starts[i + 1] = _count_buckets(scratch.buckets[:size], scratch.table, columns, counts, starts[i])
    return offsets.size - 1
