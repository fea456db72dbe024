"""The distribution that documents are drawn from."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, I64, U32, U64, I64In, U32In, U64In, inlined, kernel
from fastlearn._data import starts_of
from fastlearn._system import require_memory
from fastlearn.errors import ParameterError

BLOCK_ROWS = 4096
LONGEST_WORD = 16
LENGTH_SPREAD = 0.65  # the standard deviation of a document's log length
STOP_WORDS = 50  # about this many of the commonest words say little about the class
# Of 256 words, how many repeat an earlier word of the document, and how many complete a set phrase.
REPEATS, PHRASES = 26, 38

_SPELLING, _LEANING, _PHRASING, _NUMBERING, _TRAIN, _TEST = range(6)  # independent random streams


class Block(NamedTuple):
    """Some documents. Document `i` has class `labels[i]` and the word ranks `words[starts[i]:starts[i + 1]]`."""

    labels: NDArray[np.int64]
    starts: NDArray[np.int64]
    words: NDArray[np.uint32]

    def head(self, rows: int) -> "Block":
        starts = self.starts[: rows + 1]
        return Block(self.labels[:rows], starts, self.words[: starts[-1]])


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """A made-up language, and classes that each lean towards some of its words.

    The word of rank r has a frequency proportional to (r + 2) ** -exponent. Each class multiplies each word's
    frequency by a heavy-tailed random factor, whose logarithm has the scale `signal`. Documents have log-normal
    lengths with a mean of `length` words; they repeat their own words and use set phrases. A share `noise` of them
    get another class's label, so no classifier can score above 1 - noise.

    >>> block = next(Corpus(vocabulary=1000, classes=3).blocks(rows=100))
    >>> len(block.labels), sorted(set(block.labels.tolist()))
    (100, [0, 1, 2])
    """

    vocabulary: int = 200_000
    exponent: float = 1.1
    classes: int = 2
    length: float = 150
    signal: float = 0.4
    noise: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        limits = {
            "vocabulary": (1, 2**31),
            "exponent": (0, 10),
            "classes": (2, 100_000),
            "length": (1, 10_000),
            "signal": (0, 10),
            "noise": (0, 1),
            "seed": (0, 2**63),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise ParameterError(f"{name} must be from {low} to {high:,}; got {getattr(self, name)}.")
        require_memory(self.vocabulary * (8 * self.classes + 300), "The word tables", "Lower vocabulary or classes.")

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        """Each word's share of the language, commonest first."""
        weights = (np.arange(self.vocabulary) + 3.0) ** -self.exponent
        return weights / weights.sum()

    @cached_property
    def spellings(self) -> NDArray[np.bytes_]:
        """Each word's letters. No two are alike, and rarer words are longer, as in English."""
        random = self._random(_SPELLING)
        typical = 1.9 + 0.5 * np.log1p(np.arange(self.vocabulary))
        lengths = np.rint(typical * random.lognormal(0, 0.22, self.vocabulary)).clip(2, LONGEST_WORD)
        spellings = np.empty(self.vocabulary, f"S{LONGEST_WORD}")
        unspelled = np.arange(self.vocabulary)
        while unspelled.size:
            spellings[unspelled] = _spell(lengths[unspelled], random)
            unspelled = np.delete(np.arange(self.vocabulary), np.unique(spellings, return_index=True)[1])
            lengths[unspelled] += 1
        return spellings

    @cached_property
    def columns(self) -> NDArray[np.int32]:
        """Each word's column in a matrix. An order by frequency would suit the processor's cache unrealistically."""
        return self._random(_NUMBERING).permutation(self.vocabulary).astype(np.int32)

    @cached_property
    def _alias_tables(self) -> NDArray[np.uint64]:
        ranks = np.arange(self.vocabulary)
        scale = self.signal * ranks / (ranks + STOP_WORDS)
        tables = np.empty((self.classes, self.vocabulary), np.uint64)
        for label, table in enumerate(tables):
            weights = self.frequencies * np.exp(scale * self._random(_LEANING, label).laplace(size=self.vocabulary))
            _fill_alias_table(weights / weights.mean(), np.empty(self.vocabulary, np.int64), table)
        return tables.ravel()

    @cached_property
    def _followers(self) -> NDArray[np.uint32]:
        """The word that completes each word's set phrase: one of nearly the same rank, which keeps the power law."""
        ranks = np.arange(self.vocabulary)
        return np.argsort((ranks + 10) * self._random(_PHRASING).uniform(1, 2, self.vocabulary)).astype(np.uint32)

    def blocks(self, rows: int | None = None, *, test: bool = False) -> Iterator[Block]:
        """The first `rows` documents of the endless training set, or of the independent test set."""
        for first in itertools.count(0, BLOCK_ROWS) if rows is None else range(0, rows, BLOCK_ROWS):
            block = self._draw(self._random(_TEST if test else _TRAIN, first))
            yield block if rows is None else block.head(rows - first)

    def _draw(self, random: np.random.Generator) -> Block:
        topics = random.integers(self.classes, size=BLOCK_ROWS)
        lengths = random.lognormal(np.log(self.length) - LENGTH_SPREAD**2 / 2, LENGTH_SPREAD, BLOCK_ROWS)
        starts = starts_of(np.rint(lengths).astype(np.int64).clip(1))
        words = np.empty(starts[-1], np.uint32)
        bits = random.bit_generator.random_raw(words.size)
        _draw_words(self._alias_tables, self._followers, topics, starts, bits, words)
        mistakes = (random.random(BLOCK_ROWS) < self.noise) * random.integers(1, self.classes, BLOCK_ROWS)
        return Block((topics + mistakes) % self.classes, starts, words)


def _spell(lengths: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.bytes_]:
    """Words of the given lengths, in which consonants and vowels take turns."""
    shape, places = (lengths.size, LONGEST_WORD), np.arange(LONGEST_WORD)
    consonants = random.choice(np.frombuffer(b"bcddfghhklllmnnnprrrssstttvw", np.uint8), shape)
    vowels = random.choice(np.frombuffer(b"aaeeeiioouy", np.uint8), shape)
    letters = np.where((places + (random.random((lengths.size, 1)) < 0.25)) % 2, vowels, consonants)
    return (letters * (places < lengths[:, None])).view(f"S{LONGEST_WORD}").ravel()


@kernel
def _fill_alias_table(weights: F64, pending: I64, table: U64) -> None:
    """Fill Walker's alias table, using up `weights`, whose mean is 1.

    A cell's low 32 bits are the chance, out of 2²⁴, that it stands for its own word; the rest is the other word.
    """
    light, heavy = 0, weights.size  # `pending` holds one stack from each end
    for word in range(weights.size):
        table[word] = word << 32
        if weights[word] < 1:
            pending[light] = word
            light += 1
        else:
            heavy -= 1
            pending[heavy] = word
    while light > 0 and heavy < weights.size:
        word, other = pending[light - 1], pending[heavy]
        table[word] = other << 32 | int(weights[word] * (1 << 24))
        weights[other] -= 1 - weights[word]
        if weights[other] < 1:
            pending[light - 1] = other
            heavy += 1
        else:
            light -= 1


@inlined
def _field(bits: np.uint64, low: int, width: int) -> int:
    return np.int64(bits) >> low & (1 << width) - 1  # type: ignore[return-value]


@kernel
def _draw_words(tables: U64In, followers: U32In, topics: I64In, starts: I64In, bits: U64In, words: U32) -> None:
    """Fill `words`, spending 64 random bits on each."""
    for i in range(topics.size):
        for k in range(starts[i], starts[i + 1]):
            own = _field(bits[k], 0, 32) * followers.size >> 32
            cell = tables[topics[i] * followers.size + own]
            words[k] = own if _field(bits[k], 32, 24) < _field(cell, 0, 32) else _field(cell, 32, 32)
        for k in range(starts[i] + 1, starts[i + 1]):
            habit = _field(bits[k], 56, 8)
            if habit < REPEATS:
                words[k] = words[starts[i] + (_field(bits[k], 0, 32) * (k - starts[i]) >> 32)]
            elif habit < REPEATS + PHRASES:
                words[k] = followers[words[k - 1]]
