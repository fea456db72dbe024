"""Large files as their own spool. A first reading checks the rows and notes where they lie, for learning to find."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import (
    Batch,
    Dataset,
    DataStats,
    ExtentIndex,
    Keyed,
    Rows,
    StoredDataset,
    changed_while_read,
)
from fastlearn._labels import LabelIndex
from fastlearn._learning import plan
from fastlearn._system import map_ahead
from fastlearn._training._corpus import (
    Corpus,
    CorpusStats,
    Transform,
    choose_features,
    examples_of,
    prepare,
)
from fastlearn._training._recipes import Settings

LARGE_INPUT = 128_000_000  # bytes; the spool of a smaller one stays in memory, or nearly so
_SAMPLED_WINDOWS = 4  # for the names of features


def prepare_whole(data: Any, settings: Settings) -> Corpus:
    """As `prepare`, for a new model that streams. Large files are indexed, and not spooled."""
    if index := hasattr(data, "start_index") and data.start_index(LARGE_INPUT, settings.seed):
        features, batches = choose_features(iter(data), settings)
        corpus = IndexedCorpus(settings, CorpusStats(features, LabelIndex(), data.layout), index)
        with contextlib.ExitStack() as unless_kept:
            unless_kept.push(corpus.__exit__)
            if corpus.scan(batches):
                unless_kept.pop_all()
                return corpus
        data.restart()
    return prepare(data, settings)


class IndexedCorpus(Corpus):
    """Its rows stay in their files.

    Where every possible feature can have a slot, the features of only a random sample are observed, and the other rows
    are first tokenised when they are learned.
    """

    def __init__(self, settings: Settings, stats: CorpusStats, index: ExtentIndex) -> None:
        super().__init__(settings, stats, None)
        self._index = index

    def __exit__(self, *exception: object) -> None:
        self._index.copy.close()
        super().__exit__()

    def scan(self, batches: Iterable[Batch]) -> bool:
        """Count the rows, while the reader checks and indexes them. False if they turn out to need a spool."""
        stats, index = self.stats, self._index
        later = stats.features.costly and not self.settings.recipe.least_documents

        def extract(job: tuple[Batch, NDArray[np.int32], NDArray[np.int64]]) -> Keyed:
            return _labels_of(*job[:2]) if later else self._extract(*job)

        for keyed in map_ahead(extract, self._numbered(batches, 0), 1 if later else self.settings.budget.threads):
            if not index.may_suit(len(stats.labels.names)):
                return False
            stats.add_labels(keyed.examples)
            if not later:
                stats.observe(keyed)
        if not index.suits(len(stats.labels.names), self.settings.budget.spool // 3):
            return False
        if 8 * stats.features.added_entries * stats.n_rows > self.settings.budget.spool * len(index.windows):
            return False  # a window of short cells has too many pairs, and a spool's chunks have fewer rows
        for window in range(min(_SAMPLED_WINDOWS, len(index.windows))):
            self._sampled(index.read(window)[0])
        self.leaks.warn()
        if later:
            self._observe_enough()
        return True

    def _observe_enough(self) -> None:
        """Observe the features of a sample, and of all rows unless the learner's table can hold all that may come."""
        stats, windows = self.stats, list(range(len(self._index.windows)))
        rows = self._observe(windows[: plan.COUNTED_WINDOWS])
        growth, n_classes = stats.n_rows / max(rows, 1), len(stats.labels.names)
        outputs = n_classes if n_classes > 2 or stats.is_multi_label(self.settings.multi_label) else 1
        if stats.features.fills(growth, self.settings.budget.table // (self.settings.recipe.weight_bytes * outputs)):
            stats.sampled, stats.nnz = len(windows) > plan.COUNTED_WINDOWS, round(stats.nnz * growth)
        else:
            self._observe(windows[plan.COUNTED_WINDOWS :])

    def _observe(self, windows: list[int]) -> int:
        """Returns how many rows they have."""
        rows = 0
        for keyed in self.extracted(windows):
            self.stats.observe(keyed)
            rows += len(keyed.keys)
        return rows

    def extracted(self, windows: list[int], transform: Transform = lambda keyed: keyed) -> Iterator[Keyed]:
        def extract(window: int) -> Keyed:
            batch, numbers = self._index.read(window)
            assert batch.labels is not None
            if (codes := self.stats.labels.find(batch.labels)) is None:
                raise changed_while_read()
            return transform(self._extract(batch, codes, numbers))

        return map_ahead(extract, windows, min(self.settings.budget.threads, len(windows)), helping=True)

    def _chunks(self, transform: Transform) -> Iterator[Keyed]:
        return self.extracted(list(range(len(self._index.windows))), transform)

    def _stored(self, transform: Transform, stats: DataStats) -> Dataset:
        windows = len(self._index.windows)
        return _IndexedDataset(self, windows, lambda keyed: transform(self._training_side(keyed)), stats)


class _IndexedDataset(StoredDataset):
    """A chunk is a window."""

    def __init__(self, corpus: IndexedCorpus, windows: int, transform: Transform, stats: DataStats) -> None:
        super().__init__(stats, windows, corpus.settings.seed, corpus.settings.budget)
        self._corpus, self._transform = corpus, transform

    def _read(self, chunks: list[int]) -> Iterator[Keyed]:
        return self._corpus.extracted(chunks, self._transform)


def _labels_of(batch: Batch, codes: NDArray[np.int32]) -> Keyed:
    """The batch's examples, with no features and no keys."""
    empty = Rows(np.zeros(batch.n_rows + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32), 0)
    return Keyed(examples_of(batch, empty, codes), np.zeros((0, 2), np.uint32))
