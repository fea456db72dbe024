"""From a document to its hashed n-grams. The token rules and the hash are part of the model format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlearn._base import Section, check_integer
from fastlearn._compile import U8, U32, U64, Int, U8In, inlined
from fastlearn._data import Texts
from fastlearn._features._bytes import BLOCK, classify, copy_block, copy_half_block, copy_short, list_bits, read_words
from fastlearn._features._normalise import GLYPH_MARKER
from fastlearn.errors import ParameterError

_MIX = np.uint64(0x9E3779B97F4A7C15)
_JOIN = np.uint64(0xC2B2AE3D27D4EB4F)
_SPREAD = np.uint64(0xD6E8FEB86659FD93)
CHAR_NGRAM_SEED = np.uint64(0x165667B19E3779F9)
_RANGES = {"ngrams": (1, 8), "char_ngrams": (0, 8), "bits": (8, 24)}
SPARSITY = 8  # the hash table of a document's features is this many times their number
# Character n-grams of several lengths would drown the words, so each word n-gram is then counted this many times.
WORD_COUNT = 3
_ONE, _EIGHT, _HALF, _BYTE = np.uint64(1), np.uint64(8), np.uint64(32), np.uint64(0xFF)
_LAST_LANE = np.uint64(15)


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
    #: For character n-grams: the words with a space between them, and the longest n-gram that starts at each place.
    joined: U8
    reach: U8
    buckets: U32
    #: For counting: what each of the `buckets` has `found` in a hash `table`, and two lists of positions among them.
    found: U32
    copies: U32
    waiting: U32
    table: U32

    @classmethod
    def for_documents(cls, texts: Texts, rules: Rules) -> "Scratch":
        return cls.of_size(int(np.diff(texts.offsets).max(initial=0)), rules, SPARSITY)

    @classmethod
    def of_size(cls, longest: int, rules: Rules, sparsity: int) -> "Scratch":
        size = longest + 3 * BLOCK
        features = size * (rules.ngrams + 1 + 2 * rules.char_lengths)
        repeats = size * (rules.ngrams + 1) * (WORD_COUNT - 1) if rules.shorter_char_ngrams else 0
        joined, reach = np.empty((2, size), np.uint8)
        buckets, found, copies, waiting = np.empty((4, features), np.uint32)
        return cls(
            np.empty(size, np.uint8),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size, np.uint64),
            np.empty(size, np.uint64),
            joined,
            reach,
            buckets,
            found,
            copies,
            waiting,
            np.empty(1 << min(rules.bits, (sparsity * (features + repeats)).bit_length()), np.uint32),
        )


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
    # In many scripts most words are longer. They take 8 more bytes in rounds, since a loop for each ends unpredictably.
    unfinished, count, done = scratch.buckets, np.uint64(0), 16
    for t in range(np.uint64(tokens if longest > 16 else 0)):
        unfinished[count] = t
        count += np.uint64(ends[t] - begins[t] > 16)
    while count:
        listed, count = count, np.uint64(0)
        for k in range(listed):
            own = unfinished[count] = unfinished[k]
            begin = np.int64(begins[own]) + done
            words[own] = absorb(words[own], read_words(text, begin, ends[own] - begin)[0])
            count += np.uint64(ends[own] - begin > 8)
        done += 8


@inlined
def bucket_of(state: Int, bits: int) -> Int:
    return np.uint32(state * _SPREAD >> np.uint64(64 - bits))


@inlined
def _join(gram: Int, word: Int) -> Int:
    """The hash of an n-gram with one more token."""
    return gram * _JOIN + word


@inlined
def is_glyph(scratch: Scratch, t: int) -> bool:
    begin = np.uint64(scratch.begins[np.uint64(t)])
    return (scratch.text[begin] >= 0x80) & (scratch.text[begin - _ONE] == GLYPH_MARKER)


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
        run = (run + 1) * is_glyph(scratch, t)
        if run > rules.ngrams:
            scratch.buckets[np.uint64(size)] = glyph_run_bucket(scratch, t, rules)
            size += 1
    return size


@inlined
def _join_words(scratch: Scratch, tokens: int) -> tuple[Int, Int]:
    """Fill `joined` with those of the tokens that have character n-grams, each between spaces. Count them, and it."""
    joined = scratch.joined
    words: Int = 0
    size: Int = 1
    joined[0] = 0x20
    for t in range(np.uint64(tokens)):
        begin, length = np.int64(scratch.begins[t]), np.int64(scratch.ends[t] - scratch.begins[t])
        copy_short(scratch.text, begin, joined, size)
        for done in range(16, length, BLOCK):
            copy_block(scratch.text, begin + done, joined, size + done)
        joined[np.uint64(size + length)] = 0x20
        is_kept = (length > 1) & ~is_glyph(scratch, t)
        words, size = words + is_kept, size + (length + 1) * is_kept
    return words, size


@inlined
def _part_bytes(text: U8, later_bytes: U64) -> tuple[Int, Int]:
    """Keep each character's first byte in `text`, and list the others as `byte | character << 8`. Count both."""
    highest = np.uint8(0)
    for k in range(text.size):
        highest = np.uint8(highest | text[k])
    if highest < 0x80:
        return np.uint64(text.size), np.uint64(0)
    count = np.uint64(0)
    for k in range(np.uint64(text.size)):
        byte = text[count] = text[k]
        later_bytes[k - count] = np.uint64(byte) | count - _ONE << _EIGHT
        count += np.uint64(np.int8(byte) >= -0x40)
    return count, np.uint64(text.size) - count


@inlined
def _list_char_ngrams(scratch: Scratch, tokens: int, rules: Rules, size: int) -> int:
    """Append the character n-grams of the words. Each has a space added at each end.

    All n-grams grow by a character at once, which takes no branch. A grid holds a row of buckets for each place.
    This overwrites the scratch's `words`, `grams` and `waiting`.
    """
    words, length = _join_words(scratch, tokens)
    if not words:
        return size
    joined, reach, later_bytes, grid = scratch.joined, scratch.reach, scratch.words, scratch.waiting
    count, later = _part_bytes(joined[:length], later_bytes)
    shortest, lengths = rules.char_ngrams - rules.shorter_char_ngrams, np.uint64(1 + rules.shorter_char_ngrams)
    padded = (count | _LAST_LANE) + _ONE  # spares a short text the loops over what does not fill a vector
    states = scratch.grams[8:]  # of the n-grams that start at each character
    for k in range(padded):
        states[k], reach[k] = CHAR_NGRAM_SEED, min(2, rules.char_ngrams)
    for n in range(1, rules.char_ngrams + 1):
        last, inner, by_last = joined[n - 1 :], joined[max(n - 2, 0) :], scratch.grams[9 - n :]
        for k in range(padded):
            states[k] = absorb(states[k], np.uint64(last[k]))
        for k in range(later):
            by_last[later_bytes[k] >> _EIGHT] = absorb(by_last[later_bytes[k] >> _EIGHT], later_bytes[k] & _BYTE)
        for k in range(padded if n > 2 else np.uint64(0)):
            reach[k] += (reach[k] == np.uint8(n - 1)) & (inner[k] != 0x20)
        for k in range(count if n >= shortest else np.uint64(0)):
            grid[k * lengths + np.uint64(n - shortest)] = bucket_of(states[k], rules.bits)
    end: Int = size
    for k in range(count - _ONE):
        copy_half_block(grid, k * lengths, scratch.buckets, end)
        end += max(reach[k] + 1 - shortest, 0)
    for _ in range(words if shortest == 1 else 0):  # each word's last space
        scratch.buckets[end] = grid[0]
        end += 1
    return end


@inlined
def list_features(data: U8In, start: int, stop: int, rules: Rules, scratch: Scratch) -> tuple[int, int]:
    """Fill the scratch's buckets with all of a document's features. Count those of words, which come first, and all."""
    tokens = split(data, start, stop, scratch)
    of_words, has_glyphs = list_ngrams(scratch, tokens, rules), np.uint8(0)
    for k in range(stop - start):
        has_glyphs = np.uint8(has_glyphs | (scratch.text[k] == GLYPH_MARKER))
    if has_glyphs:
        of_words = _list_glyph_runs(scratch, tokens, rules, of_words)
    return of_words, _list_char_ngrams(scratch, tokens, rules, of_words) if rules.char_ngrams else of_words
