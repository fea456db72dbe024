"""Taking stop words out of documents before their features are counted, so that n-grams run across the gaps."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from fastlearn._compile import U8, I64In, U8In, U64In, kernel
from fastlearn._data import Texts, as_texts
from fastlearn._features._normalise import normalise
from fastlearn._features._tokens import Rules, Scratch, split
from fastlearn._system import listed
from fastlearn.errors import ParameterError, ParameterWarning

_WORDS_ALONE = Rules(1, 0, 8)


class StopWords:
    """Some words and, with `short`, every token of one character below U+0800, which leaves glyphs and emoji."""

    def __init__(self, words: list[str], short: bool) -> None:
        self.words, self._short = words, short
        #: Those that are several tokens, and so match nothing.
        self.phrases: list[str] = []
        self._table = np.zeros(16 << len(words).bit_length(), np.uint64)  # the words' hashes, by open addressing
        texts, mask = normalise(as_texts(words)), self._table.size - 1
        scratch = Scratch.for_documents(texts, _WORDS_ALONE)
        for word, start, stop in zip(words, texts.offsets.tolist(), texts.offsets[1:].tolist(), strict=False):
            if (tokens := _split(texts.data, start, stop, scratch)) > 1:
                self.phrases.append(word)
            elif tokens:
                place = int(scratch.words[0]) & mask
                while self._table[place] and self._table[place] != scratch.words[0]:
                    place = (place + 1) & mask
                self._table[place] = scratch.words[0]

    @classmethod
    def stated(cls, stop_words: Any, short: bool) -> "StopWords":
        """From the setting: None, "english", or a collection of words."""
        self = cls(
            sorted(_english() if isinstance(stop_words, str) else () if stop_words is None else stop_words), short
        )
        if self.phrases:
            message = f"Stop words of several tokens have no effect: {listed(map(repr, self.phrases), 5)}."
            warnings.warn(message, ParameterWarning, stacklevel=2)
        return self

    def remove(self, texts: Texts) -> Texts:
        """The documents with spaces in place of the stop words."""
        if not self.words and not self._short:
            return texts
        texts = normalise(texts).copy()
        _blank(texts.data, texts.offsets, Scratch.for_documents(texts, _WORDS_ALONE), self._table, self._short)
        return texts


def check_stop_words(stop_words: Any) -> None:
    if isinstance(stop_words, str) and stop_words == "english":
        return
    is_list = isinstance(stop_words, Collection) and not isinstance(stop_words, str)
    if stop_words is not None and not (is_list and all(isinstance(word, str) for word in stop_words)):
        raise ParameterError(f"stop_words must be None, 'english' or a list of words; got {stop_words!r:.60}.")


def _english() -> Collection[str]:
    try:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
    except ImportError:
        raise ParameterError(
            "stop_words='english' is scikit-learn's list. Install scikit-learn, or pass a list of words."
        ) from None
    return ENGLISH_STOP_WORDS


@kernel
def _split(data: U8In, start: int, stop: int, scratch: Scratch) -> int:
    return split(data, start, stop, scratch)


@kernel
def _blank(data: U8, offsets: I64In, scratch: Scratch, table: U64In, short: bool) -> None:
    """Overwrite in `data` each token whose hash is in the table, and with `short` each of one character."""
    mask = np.uint64(table.size - 1)
    for i in range(offsets.size - 1):
        for t in range(_split(data, offsets[i], offsets[i + 1], scratch)):
            begin, end, word = np.int64(scratch.begins[t]), np.int64(scratch.ends[t]), scratch.words[t]
            place = word & mask
            while table[place] and table[place] != word:
                place = (place + np.uint64(1)) & mask
            if table[place] or (short and end - begin <= 1 + (scratch.text[begin] >= 0xC0)):
                for position in range(offsets[i] - 1 + begin, offsets[i] - 1 + end):
                    data[position] = 0x20
