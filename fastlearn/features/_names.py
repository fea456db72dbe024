"""Names for the hashed features that matter most.

Naming every feature would slow the tokeniser and swell the file. A few megabytes of the training text are kept
instead, and searched afterwards for the features with the largest weights. Only those names are saved.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section
from fastlearn._data import Texts
from fastlearn._system import block_size
from fastlearn.features._spans import find_spans
from fastlearn.features._tokens import Rules

_SAMPLE_BLOCKS, _BLOCK_BYTES = 6, 1_000_000
_EXCERPTS_A_BATCH = 16
_MOST_EXCERPTS = 4096
_LENGTH_BITS, _LONG = 8, 255


class FeatureNames:
    def __init__(self, names: dict[int, str] | None = None) -> None:
        #: Each named bucket's word or phrase.
        self.names = names or {}
        self._excerpts: list[Texts] = []
        self._most = self._share = _SAMPLE_BLOCKS * block_size(_BLOCK_BYTES)
        self._stride, self._offered, self._size = 1, 0, 0

    def sample(self, texts: Texts) -> None:
        """Keep excerpts from all over the batch. As more comes, all excerpts get shorter, and then fewer."""
        step = max(-(-len(texts) // _EXCERPTS_A_BATCH), 64 if texts.n_bytes < 1 << 18 else 1)
        for first in range(0, len(texts), step):
            if not self._offered % self._stride:
                self._excerpts.append(_cropped(texts[first : first + step], self._share))
                self._size += self._excerpts[-1].n_bytes
            self._offered += 1
        while self._size > self._most or len(self._excerpts) > _MOST_EXCERPTS:
            if len(self._excerpts) > _MOST_EXCERPTS:
                self._excerpts, self._stride = self._excerpts[::2], 2 * self._stride
            else:
                self._share = self._most * 3 // 4 // len(self._excerpts)
                self._excerpts = [_cropped(excerpt, self._share) for excerpt in self._excerpts]
            self._size = sum(excerpt.n_bytes for excerpt in self._excerpts)

    def __copy__(self) -> "FeatureNames":
        twin = FeatureNames()
        vars(twin).update(vars(self), names=dict(self.names), _excerpts=list(self._excerpts))
        return twin

    def merge(self, other: "FeatureNames") -> None:
        self.names.update(other.names)
        for excerpt in other._excerpts:
            self.sample(excerpt)

    @property
    def has_excerpts(self) -> bool:
        return bool(self._excerpts)

    def find(self, wanted: NDArray[np.uint32], rules: Rules) -> None:
        """Name the `wanted` buckets, and let go of the text."""
        texts = self._excerpts[0].joined(self._excerpts[1:])
        spans = find_spans(texts, rules._replace(char_ngrams=0, shorter_char_ngrams=0), wanted)
        # Several phrases may share a bucket. The commonest, told apart by length, is the one that made its weight.
        keys, firsts, counts = _tally(spans.buckets << _LENGTH_BITS | (spans.ends - spans.begins).clip(0, _LONG))
        order = np.lexsort((counts, keys >> _LENGTH_BITS))
        best = order[np.diff(keys[order] >> _LENGTH_BITS, append=-1) != 0]
        buckets, firsts, counts = keys[best] >> _LENGTH_BITS, firsts[best], counts[best]
        if rules.char_ngrams:  # these get no name: the word that one happens to be found in would mislead
            rivals = find_spans(texts, rules._replace(ngrams=0), buckets)
            places = buckets.searchsorted(rivals.buckets[rivals.is_char_ngram > 0])
            firsts = firsts[counts >= np.bincount(places, minlength=len(buckets))]
        found = dict(zip(spans.buckets[firsts].tolist(), spans.names(firsts), strict=True))
        known = {bucket: self.names[bucket] for bucket in wanted.tolist() if bucket in self.names}
        self.__init__(found | known)  # type: ignore[misc]

    def dump(self) -> dict[str, Any]:
        return {"buckets": np.array(list(self.names), np.uint32), "names": list(self.names.values())}

    @classmethod
    def restore(cls, state: Section) -> "FeatureNames":
        names = state.value("names", list)
        return cls(dict(zip(state.array("buckets", np.uint32, (len(names),)).tolist(), map(str, names), strict=True)))


def _tally(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """The distinct 32-bit keys, where each first occurs, and how often. `np.unique` would take a slow stable sort."""
    packed = np.sort(keys << 31 | np.arange(len(keys)))
    starts = np.flatnonzero(np.diff(packed >> 31, prepend=-1))
    return packed[starts] >> 31, packed[starts] & (1 << 31) - 1, np.diff(starts, append=len(keys))


def _cropped(texts: Texts, size: int) -> Texts:
    """A copy of the first `size` bytes, without the word that they end in."""
    first = texts.offsets[0]
    data = texts.data[first : min(first + size, texts.offsets[-1])].tobytes()
    if texts.n_bytes > size and (space := data.rfind(b" ", max(size - 40, 0))) >= 0:
        data = data[:space]
    offsets = texts.offsets[: texts.offsets.searchsorted(first + len(data)) + 1] - first
    offsets[-1] = len(data)
    return Texts(np.frombuffer(data, np.uint8), offsets)
