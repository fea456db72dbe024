"""Large files as their own spool. A first reading checks the rows and notes where they lie, for learning to find."""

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
from fastlearn._learning import plan
from fastlearn._system import map_ahead
from fastlearn._training._corpus import (
    Corpus,
    Transform,
    choose_features,
    examples_of,
)
from fastlearn._training._recipes import RECIPES, Settings
from fastlearn._training._sample import FairSample
from fastlearn._training._stats import CorpusStats

LARGE_INPUT = 128_000_000  # bytes; the spool of a smaller one stays in memory, or nearly so
_SAMPLED_WINDOWS = 4  # for the names of features
_MOST_PILOTED_WINDOWS = 24


def start_index(data: Any, settings: Settings) -> ExtentIndex | None:
    """If the data is large files, and the model streams: an index that is filled while they are read."""
    may_index = hasattr(data, "start_index") and settings.new_learner().streams
    return data.start_index(LARGE_INPUT, settings.seed) if may_index else None


class IndexedCorpus(Corpus):
    """Its rows stay in their files.

    Where every possible feature can have a slot, the features of only a random sample are observed, and the other rows
    are first tokenised when they are learned.
    """

    def __init__(self, settings: Settings, stats: CorpusStats, index: ExtentIndex) -> None:
        super().__init__(settings, stats, None)
        self._index, self._is_observed = index, False

    def __exit__(self, *exception: object) -> None:
        self._index.copy.close()
        super().__exit__()

    def scan(self, batches: Iterable[Batch], has_pilot: bool) -> bool:
        """Count the rows, while the reader checks and indexes them. False if they turn out to need a spool."""
        stats, index = self.stats, self._index
        later = has_pilot or (stats.features.costly and not self.settings.recipe.least_documents)
        self._is_observed = not later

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
        # A window of short cells may have too many pairs, and a spool's chunks have fewer rows.
        return 8 * stats.features.added_entries * stats.n_rows <= self.settings.budget.spool * len(index.windows)

    def fair_sample(self) -> FairSample:
        """Each window is one, so a few will do, unless a class is rare."""
        sample = FairSample()
        for window in range(min(len(self._index.windows), _MOST_PILOTED_WINDOWS)):
            sample.add(self._index.read(window)[0])
            if sample.n_bytes >= sample.size and not sample.lacks_rare_rows:
                break
        return sample

    def finish(self, settings: Settings) -> None:
        """After `scan`, with the settings that a pilot may have changed."""
        for window in range(min(_SAMPLED_WINDOWS, len(self._index.windows))):
            batch = self._index.read(window)[0]
            if not (window or self._is_observed):
                self.settings, self.stats.features = settings, choose_features(iter([batch]), settings)[0]
            self._sampled(batch)
        self.leaks.warn()
        if not self._is_observed:
            self._observe_enough()
        self._return_memory()

    def _observe_enough(self) -> None:
        """Observe the features of a sample, and of all rows unless the learner's table can hold all that may come."""
        stats, windows = self.stats, list(range(len(self._index.windows)))
        rows = self._observe(windows[: plan.COUNTED_WINDOWS])
        growth, n_classes = stats.n_rows / max(rows, 1), len(stats.labels.names)
        outputs = n_classes if n_classes > 2 or stats.is_multi_label(self.settings.multi_label) else 1
        linear = self.settings.recipe if self.settings.recipe.weight_bytes else RECIPES["svm"]  # which races trees
        most = 0 if linear.least_documents else self.settings.budget.table // (linear.weight_bytes * outputs)
        if stats.features.fills(growth, most):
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
