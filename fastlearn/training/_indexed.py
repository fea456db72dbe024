"""Large files as their own spool. A first reading checks the rows and notes where they lie, for learning to find."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import LabelIndex
from fastlearn._data import Batch, Dataset, DataStats, Examples, ExtentIndex, Rows, StoredDataset, changed_while_read
from fastlearn._system import map_ahead
from fastlearn.features import FeatureExtractor
from fastlearn.training._corpus import (
    Corpus,
    CorpusStats,
    Transform,
    choose_features,
    examples_of,
    prepare,
    transform_by,
)
from fastlearn.training._recipes import Settings

LARGE_INPUT = 128_000_000  # bytes; the spool of a smaller one stays in memory, or nearly so
_SAMPLED_WINDOWS = 4  # for the names of features
_COUNTED_WINDOWS = 8  # document frequencies from more change no accuracy, and counting all takes a tenth of the time


def prepare_whole(data: Any, settings: Settings, holdout: float = 0.0) -> Corpus:
    """As `prepare`, for a new model that streams. Large files are indexed, and not spooled."""
    if index := hasattr(data, "start_index") and data.start_index(LARGE_INPUT, settings.seed):
        features, batches = choose_features(iter(data), settings)
        corpus = IndexedCorpus(settings, CorpusStats(features, LabelIndex(), data.layout), index, holdout)
        with contextlib.ExitStack() as unless_kept:
            unless_kept.push(corpus.__exit__)
            if corpus.scan(batches):
                unless_kept.pop_all()
                return corpus
        data.restart()
    return prepare(data, settings, holdout=holdout)


class IndexedCorpus(Corpus):
    """Its rows stay in their files.

    Where every possible feature can have a slot, the features of only a random sample are observed, and the other rows
    are first tokenised when they are learned.
    """

    def __init__(self, settings: Settings, stats: CorpusStats, index: ExtentIndex, holdout: float) -> None:
        super().__init__(settings, stats, None, holdout)
        self._index = index
        #: The windows whose features have not been observed.
        self.unobserved: set[int] = set()

    def __exit__(self, *exception: object) -> None:
        self._index.copy.close()
        super().__exit__()

    def scan(self, batches: Iterable[Batch]) -> bool:
        """Count the rows, while the reader checks and indexes them. False if they turn out to need a spool."""
        stats, index = self.stats, self._index
        later = stats.features.costly and not self.settings.recipe.least_documents

        def extract(job: tuple[Batch, NDArray[np.int32], int]) -> tuple[int, Examples, NDArray[np.uint64]]:
            batch, codes, row = job
            examples, hashes = (_labels_of(batch, codes), _NO_HASHES) if later else self._extract(batch, codes)
            return batch.n_rows, self._kept(examples, np.arange(row, row + batch.n_rows)), hashes

        threads = 1 if later else self.settings.budget.threads
        for n_rows, examples, hashes in map_ahead(extract, self._numbered(batches, 0), threads):
            if not index.may_suit(len(stats.labels.names)):
                return False
            stats.add_labels(examples)
            stats.held_out += n_rows - examples.rows.n_rows
            if not later:
                stats.add_features(examples.rows)
                stats.duplicates.add(hashes)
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
        rows = self._observe(windows[:_COUNTED_WINDOWS])
        growth, n_classes = stats.n_rows / max(rows, 1), len(stats.labels.names)
        outputs = n_classes if n_classes > 2 or stats.is_multi_label(self.settings.multi_label) else 1
        if stats.features.fills(growth, self.settings.budget.table // (self.settings.recipe.weight_bytes * outputs)):
            self.unobserved, stats.nnz = set(windows[_COUNTED_WINDOWS:]), round(stats.nnz * growth)
            stats.sampled = bool(self.unobserved)
        else:
            self._observe(windows[_COUNTED_WINDOWS:])

    def _observe(self, windows: list[int]) -> int:
        """Returns how many rows they have."""
        rows = 0
        for examples, hashes in self.extracted(windows):
            self.stats.add_features(examples.rows)
            self.stats.duplicates.add(hashes)
            rows += examples.rows.n_rows
        return rows

    def _kept(self, examples: Examples, numbers: NDArray[np.integer]) -> Examples:
        return examples.take(np.flatnonzero(~self._is_held_out(numbers))) if self._holdout else examples

    def _extract_again(self, batch: Batch) -> tuple[Examples, NDArray[np.uint64]]:
        assert batch.labels is not None
        if (codes := self.stats.labels.find(batch.labels)) is None:
            raise changed_while_read()
        return self._extract(batch, codes)

    def extracted(
        self, windows: list[int], transform: Transform = lambda examples: examples
    ) -> Iterator[tuple[Examples, NDArray[np.uint64]]]:
        """Each window's training rows, and the fingerprints of all its rows."""

        def extract(window: int) -> tuple[Examples, NDArray[np.uint64]]:
            batch, numbers = self._index.read(window)
            examples, hashes = self._extract_again(batch)
            return transform(self._kept(examples, numbers)), hashes

        return map_ahead(extract, windows, min(self.settings.budget.threads, len(windows)), helping=True)

    def held_out(self) -> Iterator[Examples]:
        def extract(window: int) -> Examples:
            batch, numbers = self._index.read(window)
            return self._extract_again(batch.take(np.flatnonzero(self._is_held_out(numbers))))[0]

        return map_ahead(extract, range(len(self._index.windows)), self.settings.budget.threads)

    def dataset(self, features: FeatureExtractor, positions: NDArray[np.int32], stats: DataStats) -> Dataset:
        return _IndexedDataset(self, len(self._index.windows), transform_by(features, positions), stats)


class _IndexedDataset(StoredDataset):
    """A chunk is a window."""

    def __init__(self, corpus: IndexedCorpus, windows: int, transform: Transform, stats: DataStats) -> None:
        super().__init__(stats, windows, corpus.settings.seed, corpus.settings.budget)
        self._corpus, self._transform = corpus, transform

    def _read(self, chunks: list[int]) -> Iterator[Examples]:
        corpus = self._corpus
        for window, (examples, hashes) in zip(chunks, corpus.extracted(chunks, self._transform), strict=True):
            if window in corpus.unobserved:
                corpus.unobserved.remove(window)
                corpus.stats.duplicates.add(hashes)
            yield examples


_NO_HASHES = np.zeros(0, np.uint64)


def _labels_of(batch: Batch, codes: NDArray[np.int32]) -> Examples:
    """The batch's examples, with no features."""
    empty = Rows(np.zeros(batch.n_rows + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32), 0)
    return examples_of(batch, empty, codes)
