"""Names for the hashed features that matter most.

Naming every feature would slow the tokeniser and swell the file. A few megabytes of the training text are kept
instead, and searched afterwards for the features with the largest weights. Only those names are saved.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, F32Matrix, F32MatrixIn, U8In, kernel
from fastlearn._core import Classifier, Section
from fastlearn._data import Texts, stack_texts
from fastlearn.features import Features, TextFeatures, find_spans

_SAMPLE_BYTES = 6_000_000
_EXCERPTS_A_BATCH = 16
_MOST_EXCERPTS = 4096
_MOST_NAMED = 40_000  # over all classes
_ENOUGH_DOCUMENTS = 3  # a rarer feature's weight is mostly chance, unless classes are small


class Words:
    def __init__(self, names: dict[int, str] | None = None) -> None:
        #: Each named bucket's word or phrase.
        self.names = names or {}
        self._excerpts: list[Texts] = []
        self._share = _SAMPLE_BYTES
        self._stride, self._offered, self._size = 1, 0, 0

    def sample(self, texts: Texts) -> None:
        """Keep excerpts from all over the batch. As more comes, all excerpts get shorter, and then fewer."""
        step = max(-(-len(texts) // _EXCERPTS_A_BATCH), 64 if texts.n_bytes < 1 << 18 else 1)
        for first in range(0, len(texts), step):
            if not self._offered % self._stride:
                self._excerpts.append(_cropped(texts[first : first + step], self._share))
                self._size += self._excerpts[-1].n_bytes
            self._offered += 1
        while self._size > _SAMPLE_BYTES or len(self._excerpts) > _MOST_EXCERPTS:
            if len(self._excerpts) > _MOST_EXCERPTS:
                self._excerpts, self._stride = self._excerpts[::2], 2 * self._stride
            else:
                self._share = _SAMPLE_BYTES * 3 // 4 // len(self._excerpts)
                self._excerpts = [_cropped(excerpt, self._share) for excerpt in self._excerpts]
            self._size = sum(excerpt.n_bytes for excerpt in self._excerpts)

    def copy(self) -> "Words":
        twin = copy.copy(self)
        twin.names, twin._excerpts = dict(self.names), list(self._excerpts)
        return twin

    def merge(self, other: "Words") -> None:
        self.names.update(other.names)
        for excerpt in other._excerpts:
            self.sample(excerpt)

    def settle(self, features: TextFeatures, learner: Classifier) -> None:
        """Name the strongest features, and let go of the text."""
        if not self._excerpts:
            return
        slots, _ = strongest(learner, features)
        wanted = np.unique(features.ids[slots[slots >= 0]])
        spans = find_spans(stack_texts(self._excerpts), features.rules, wanted)
        # Several phrases may share a bucket. The commonest, told apart by length, is the one that made its weight.
        lengths = np.where(spans.pieces, 0, spans.ends - spans.begins)
        keys, firsts, counts = np.unique(spans.buckets << 32 | lengths, return_index=True, return_counts=True)
        order = np.lexsort((counts, keys >> 32))
        best = dict(zip((keys >> 32)[order].tolist(), firsts[order].tolist(), strict=True))
        # A piece gets no name: the word that it happens to be found in would mislead.
        found = {bucket: spans.name(place) for bucket, place in best.items() if not spans.pieces[place]}
        known = {bucket: self.names[bucket] for bucket in wanted.tolist() if bucket in self.names}
        self.__init__(found | known)  # type: ignore[misc]

    def dump(self) -> dict[str, Any]:
        return {"buckets": np.array(list(self.names), np.uint32), "names": list(self.names.values())}

    @classmethod
    def restore(cls, state: Section) -> "Words":
        names = state.value("names", list)
        return cls(dict(zip(state.array("buckets", np.uint32, (len(names),)).tolist(), map(str, names), strict=True)))


def _cropped(texts: Texts, size: int) -> Texts:
    """A copy of the first `size` bytes, without the word that they end in."""
    first = texts.offsets[0]
    data = texts.data[first : min(first + size, texts.offsets[-1])].tobytes()
    if texts.n_bytes > size and (space := data.rfind(b" ", max(size - 40, 0))) >= 0:
        data = data[:space]
    starts = texts.offsets[: np.searchsorted(texts.offsets, first + len(data))] - first
    return Texts(np.frombuffer(data, np.uint8), np.append(starts, len(data)))


def strongest(learner: Classifier, features: Features) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each class, the slots that speak most for it, or -1, and their weights. Importances make one row for all."""
    form = learner._linear_form()
    importances = learner._importances() if form is None else None
    if form is None and importances is None:
        return np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32)
    table = np.ascontiguousarray(form.weights if form else np.asarray(importances)[:, None], np.float32)
    two_sided = form is not None and table.shape[1] == 1 and not learner._multi_label
    most = min(max(_MOST_NAMED // table.shape[1], 40), 400)
    slots, weights = (
        np.full((table.shape[1] + two_sided, most), -1),
        np.zeros((table.shape[1] + two_sided, most), np.float32),
    )
    wanted = np.ones(len(table), bool)
    if isinstance(features, TextFeatures):
        least = min(_ENOUGH_DOCUMENTS, 1 + features.frequencies.documents // len(learner.classes_) // 25)
        wanted = features.frequencies.table[features.ids[: len(table)]] >= least
    # Adding one number to every class's weight changes no probability, so only the excess over their mean counts.
    _keep_largest(table, wanted.view(np.uint8), table.shape[1] > 1 and not learner._multi_label, slots.ravel(), weights)
    return slots, weights * np.float32(learner._link().scale)


@kernel
def _keep_largest(table: F32MatrixIn, wanted: U8In, centre: bool, slots: I64, weights: F32Matrix) -> None:
    """Fill each row of `weights`, and of the flat `slots`, with a column's largest wanted values above 0, in order.

    Two rows for one column are for its negative and its positive values.
    """
    outputs, most = table.shape[1], weights.shape[1]
    for j in range(table.shape[0]):
        if not wanted[j]:
            continue
        mean = np.float32(0)
        for k in range(outputs if centre else 0):
            mean += table[j, k]
        mean /= outputs
        for k in range(weights.shape[0]):
            value = table[j, k] - mean if outputs == weights.shape[0] else table[j, 0] * np.float32(2 * k - 1)
            if value > weights[k, most - 1]:
                place = most - 1
                while place and weights[k, place - 1] < value:
                    weights[k, place], slots[k * most + place] = weights[k, place - 1], slots[k * most + place - 1]
                    place -= 1
                weights[k, place], slots[k * most + place] = value, j
