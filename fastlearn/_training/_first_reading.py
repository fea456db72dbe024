"""The first reading of a whole input, which draws the pilot's sample and leaves the rows ready to be read again."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from fastlearn._data import Batch
from fastlearn._labels import LabelIndex
from fastlearn._system import return_free_memory
from fastlearn._training._corpus import Corpus, choose_features, prepare
from fastlearn._training._indexed import IndexedCorpus, start_index
from fastlearn._training._pilot import is_open, settle
from fastlearn._training._recipes import Settings
from fastlearn._training._sample import FairSample
from fastlearn._training._stats import CorpusStats


class FirstReading(contextlib.ExitStack):
    """`data` is a reader of files, or else batches that are in memory. Entering it settles the `settings`.

    Large files are indexed. Smaller ones are held, or read again if they do not fit.
    """

    def __init__(self, data: Any, settings: Settings, streams: bool = False) -> None:
        """With `streams`, the pilot may choose only a model that learns batch by batch."""
        super().__init__()
        self._data, self.settings, self._streams = data, settings, streams
        self._indexed: IndexedCorpus | None = None
        self._batches: Iterable[Batch] = data

    def __enter__(self) -> "FirstReading":
        with contextlib.ExitStack() as stack:
            if not self._index(stack):
                self._hold()
            self.push(stack.pop_all())
        if self.settings.budget.limit:
            return_free_memory()
        return self

    def corpus(self) -> Corpus:
        """The extracted rows. It lasts as long as this reading."""
        if self._indexed:
            self._indexed.finish(self.settings)
            return self._indexed
        corpus = self.enter_context(prepare(self._batches, self.settings))
        corpus.stats.layout = getattr(self._data, "layout", {})
        return corpus

    def _index(self, stack: contextlib.ExitStack) -> bool:
        data, settings = self._data, self.settings
        if not (index := start_index(data, settings)):
            return False
        features, batches = choose_features(iter(data), settings)
        first, batches = _peek(batches)
        corpus = IndexedCorpus(settings, CorpusStats(features, LabelIndex()), index)
        with contextlib.ExitStack() as unless_kept:
            unless_kept.push(corpus.__exit__)
            has_pilot = is_open(settings, first.inputs)
            if corpus.scan(batches, has_pilot):
                stack.push(unless_kept.pop_all())
                self._indexed, corpus.stats.layout = corpus, data.layout
                if has_pilot:
                    self.settings = settle(settings, corpus.fair_sample(), corpus.stats.n_rows, self._streams)
                return True
        data.restart()
        return False

    def _hold(self) -> None:
        first, self._batches = _peek(self._data)
        if not is_open(self.settings, first.inputs):
            return
        sample, held, is_whole = FairSample(), deque[Batch](), True
        budget = self.settings.budget
        room = (0 if budget.limit else budget.spool) if hasattr(self._data, "restart") else float("inf")
        for batch in self._batches:
            sample.add(batch)
            held.append(batch)
            if not (is_whole := sample.n_bytes <= room):
                held.clear()
        self.settings = settle(self.settings, sample, sample.n_rows, self._streams)
        if not is_whole:
            self._data.restart()
        self._batches = _drained(held) if is_whole else self._data


def _peek(data: Iterable[Batch]) -> tuple[Batch, Iterator[Batch]]:
    batches = iter(data)
    return (first := next(batches)), itertools.chain(iter([first]), batches)


def _drained(held: deque[Batch]) -> Iterator[Batch]:
    while held:
        yield held.popleft()
