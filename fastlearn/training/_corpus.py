"""Reading the training data once: features are extracted on all cores, counted, and kept for any number of fits."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import LabelIndex
from fastlearn._data import (
    Batch,
    Dataset,
    DataStats,
    Examples,
    MemoryDataset,
    Rows,
    Run,
    Spool,
    SpooledDataset,
    check_matrix,
    make_run,
    row_keys,
    stack_rows,
)
from fastlearn._system import map_ahead, require_memory, return_free_memory
from fastlearn.errors import DataError, ParameterError
from fastlearn.features import EXTRACTORS, FeatureExtractor
from fastlearn.inference import Predictor
from fastlearn.training._duplicates import DuplicateCounter, fingerprints
from fastlearn.training._leaks import LeakFinder
from fastlearn.training._recipes import Settings

_LARGE = 1 << 25  # non-zeros
_BYTES_A_NUMBERED_ROW = 80  # its key, its place, its fold and its fingerprint, while they are sorted
_GOLDEN = (5**0.5 - 1) / 2

Transform = Callable[[Examples], Examples]


@dataclass
class CorpusStats:
    """What has been counted in the training rows. Those of a cluster's workers merge into those of one machine."""

    features: FeatureExtractor
    labels: LabelIndex
    #: How the first file was read.
    layout: dict[str, Any] = field(default_factory=dict)
    duplicates: DuplicateCounter = field(default_factory=DuplicateCounter)
    n_rows: int = 0
    nnz: int = 0
    total_weight: float = 0.0
    has_negative: bool = False
    #: Rows that were read but kept out of training. They add only to the list of classes and to the duplicates.
    held_out: int = 0
    #: Whether the features of only a sample have been observed, and `nnz` is estimated.
    sampled: bool = False

    def add(self, examples: Examples, counted: bool = False) -> None:
        self.add_labels(examples)
        self.add_features(examples.rows, counted)

    def add_labels(self, examples: Examples) -> None:
        self.labels.count(examples.class_totals(0, multi_label=True))
        self.n_rows += examples.rows.n_rows
        self.total_weight += float(examples.weights.sum())

    def add_features(self, rows: Rows, counted: bool = False) -> None:
        self.features.observe(rows, counted)
        self.nnz += rows.nnz
        self.has_negative |= self.features.has_negative(rows)

    def merged(self, other: "CorpusStats") -> "CorpusStats":
        layout = self.layout or other.layout
        both = CorpusStats(self.features.fresh(observed=False), LabelIndex(), dict(layout))
        both.features.names = both.features.names and both.features.names_type()
        for part in (self, other):
            both.features.merge(part.features)
            both.labels.merge(part.labels)
            both.duplicates.merge(part.duplicates)
            both.n_rows, both.nnz = both.n_rows + part.n_rows, both.nnz + part.nnz
            both.total_weight += part.total_weight
            both.has_negative |= part.has_negative
            if part.layout.get("multi_label"):
                both.layout["multi_label"] = True
        return both

    def is_multi_label(self, asked: bool | None) -> bool:
        if asked is None:
            return self.labels.several or self.labels.none or bool(self.layout.get("multi_label"))
        return asked

    def check_labels(self, multi_label: bool) -> None:
        if (self.labels.several or self.labels.none) and not multi_label:
            raise DataError(
                f"Some rows have {'several labels' if self.labels.several else 'no label'}, but this model gives each "
                "row one. Train with --multi-label."
            )


class Corpus:
    """Extracted rows in a spool, with their `stats`. Close it to free the spool.

    If it continues a `previous` model, its rows have been counted in that model's own features.
    """

    #: The rows, where they are one batch of a stream, which is not spooled.
    batch: Examples | None = None

    def __init__(self, settings: Settings, stats: CorpusStats, previous: Predictor | None, holdout: float = 0) -> None:
        self.settings, self.stats, self.previous, self._holdout = settings, stats, previous, holdout
        budget = settings.budget
        self.leaks = LeakFinder()
        self.spool, self._held_out = Spool(budget.spool, budget.threads > 1), Spool(int(budget.spool * holdout))

    def __enter__(self) -> "Corpus":
        return self

    def __exit__(self, *exception: object) -> None:
        self.spool.close()
        self._held_out.close()
        self._return_memory()

    def _return_memory(self) -> None:
        """Keep what one stage has freed from adding to the peak of the next."""
        if self.stats.nnz > _LARGE or self.settings.budget.limit:
            return_free_memory()

    def read(self, batches: Iterable[Batch], counted: bool = False, first_row: int = 0) -> None:
        """Add rows, whose features may have been `counted` in earlier training."""
        stats = self.stats
        jobs = self._numbered(map(self._sampled, batches), first_row + stats.n_rows + stats.held_out)
        threads = self.settings.budget.threads
        for examples, hashes, runs in map_ahead(lambda job: self._spooled(*job), jobs, threads, helping=True):
            stats.add(examples, counted)
            stats.duplicates.add(hashes)
            for spool, run in zip((self.spool, self._held_out), runs, strict=False):
                spool.append(run)
            stats.held_out = self._held_out.n_rows
        self._return_memory()

    def _sampled(self, batch: Batch) -> Batch:
        self.stats.features.sample(batch.inputs)
        if not self.previous:
            self.leaks.add(batch)
        return batch

    def _numbered(self, batches: Iterable[Batch], row: int) -> Iterator[tuple[Batch, NDArray[np.int32], int]]:
        """Each batch with its labels' codes and the number of its first row."""
        for batch in batches:
            assert batch.labels is not None
            yield batch, self.stats.labels.encode(batch.labels), row
            row += batch.n_rows

    def _extract(self, batch: Batch, codes: NDArray[np.int32]) -> tuple[Examples, NDArray[np.uint64]]:
        """The batch's examples, and the fingerprints by which duplicates are counted."""
        features = self.stats.features
        examples = examples_of(batch, features.extract(batch.inputs), codes)
        return examples, fingerprints(examples.rows)[features.distinctive(examples.rows)]

    def _is_held_out(self, numbers: NDArray[np.integer]) -> NDArray[np.bool_]:
        # Multiples of the golden ratio take an even share of any stretch of rows, and of any repeating pattern.
        return (numbers + self.settings.seed % 1000) * _GOLDEN % 1 < self._holdout

    def _spooled(self, batch: Batch, codes: NDArray[np.int32], row: int) -> tuple[Examples, NDArray[Any], list[Run]]:
        examples, hashes = self._extract(batch, codes)
        keys = row_keys(row, batch.n_rows, self.settings.seed)
        if not self._holdout:
            return examples, hashes, [make_run(examples, keys)]
        apart = self._is_held_out(np.arange(row, row + batch.n_rows))
        kept, held_out = examples.take(np.flatnonzero(~apart)), examples.take(np.flatnonzero(apart))
        return kept, hashes, [make_run(kept, keys[~apart]), make_run(held_out, keys[apart])]

    def held_out(self) -> Iterator[Examples]:
        """The extracted rows that were kept out of training."""
        return map(self._held_out.read, self._held_out.chunks())

    def read_batch(self, batch: Batch) -> None:
        """Take one batch of a stream. A batch that the previous model cannot learn is refused before it changes."""
        assert batch.labels is not None
        features, parts = self.stats.features, [part.inputs for part in Batch(batch.inputs).parts()]
        codes = self.stats.labels.encode(batch.labels)
        rows = stack_rows(list(map_ahead(features.extract, parts, min(self.settings.budget.threads, len(parts)))))
        if self.previous:
            learner = self.previous.learner
            self.stats.check_labels(learner.multi_label)
            if learner.needs_counts and features.has_negative(rows):
                check_matrix(rows, learner.name)
        self.batch = examples_of(batch, rows, codes)
        self.stats.add(self.batch)
        features.sample(batch.inputs)

    def rows(self, kept: NDArray[np.bool_] | None = None) -> Iterator[tuple[NDArray[np.intp], Examples]]:
        """The extracted rows, or those where `kept` is true, shuffled. With them come their numbers in the input."""
        assert not self._holdout and not self.previous and (kept is None or len(kept) == self.spool.n_rows)
        numbers = self._order
        for examples in map(self.spool.read, self.spool.chunks(whole_bins=True)):
            own, numbers = np.split(numbers, [examples.rows.n_rows])
            if kept is None:
                yield own, examples
            elif (places := np.flatnonzero(kept[own])).size:
                yield own[places], examples.take(places)

    @functools.cached_property
    def _keys(self) -> NDArray[np.uint32]:
        rows = self.spool.n_rows
        require_memory(_BYTES_A_NUMBERED_ROW * rows, f"Keeping track of {rows:,} rows", "Use a sample of them.")
        return row_keys(0, rows, self.settings.seed)

    @functools.cached_property
    def _order(self) -> NDArray[np.intp]:
        """The rows' numbers, in the order in which the spool gives them."""
        return np.argsort(self._keys, kind="stable")

    def part(self, kept: NDArray[np.bool_], settings: Settings | None = None) -> "Corpus":
        """The corpus of the rows, in input order, where `kept` is true. Nothing is read or tokenised again.

        It may have other `settings`, as long as they ask for the same features and seed.
        """
        settings = settings or self.settings
        assert (settings.features, settings.seed) == (self.settings.features, self.settings.seed)
        labels = copy.deepcopy(self.stats.labels)
        labels.totals[:] = 0
        part = Corpus(settings, CorpusStats(self.stats.features.fresh(False), labels, self.stats.layout), None)
        try:
            for numbers, examples in self.rows(kept):
                part.stats.add(examples)
                part.spool.append(make_run(examples, self._keys[numbers]))
        except BaseException:
            part.__exit__()
            raise
        return part

    def copies(self) -> NDArray[np.intp]:
        """For each row, the number of the first row with the same features. An empty row is a copy of no other."""
        hashes, distinctive = np.zeros(self.spool.n_rows, np.uint64), np.zeros(self.spool.n_rows, bool)
        for numbers, examples in self.rows():
            hashes[numbers] = fingerprints(examples.rows)
            distinctive[numbers] = self.stats.features.distinctive(examples.rows)
        firsts, compared = np.arange(len(hashes)), np.flatnonzero(distinctive)
        _, first, same = np.unique(hashes[compared], return_index=True, return_inverse=True)
        firsts[compared] = compared[first[same]]
        return firsts

    def dataset(self, features: FeatureExtractor, positions: NDArray[np.int32], stats: DataStats) -> Dataset:
        """The rows as these `features` transform them, with the `positions` of their labels among the classes."""
        if features.learns_labels:
            return self._with_label_statistics(features, positions, stats)
        transform = transform_by(features, positions)
        if self.batch is None:
            return SpooledDataset(self.spool, transform, stats, self.settings.seed, self.settings.budget)
        data = MemoryDataset(transform(self.batch), len(stats.class_totals), stats.multi_label)
        data.normalised = stats.normalised
        return data

    def _with_label_statistics(
        self, features: FeatureExtractor, positions: NDArray[np.int32], stats: DataStats
    ) -> Dataset:
        """Only for trees, which hold all rows in memory anyway."""

        def relabel(examples: Examples) -> Examples:
            return examples._replace(labels=positions[examples.labels])

        examples = SpooledDataset(self.spool, relabel, stats, self.settings.seed, self.settings.budget).gather(32)
        return MemoryDataset(examples._replace(rows=features.learn_labels(examples)), len(stats.class_totals))


def prepare(
    data: Batch | Iterable[Batch],
    settings: Settings,
    previous: Predictor | None = None,
    *,
    holdout: float = 0.0,
    features: FeatureExtractor | None = None,
    first_row: int = 0,
) -> Corpus:
    """Read a whole training set, or one `Batch` of a stream, for a new model or to continue a `previous` one.

    A share of the rows, `holdout`, is kept apart. A worker that reads a part of an input gives the `features` that were
    chosen for all of it, and a number for its `first_row`.
    """
    batches = iter([data] if isinstance(data, Batch) else data)
    if previous:
        features = previous.features
    elif features is None:
        features, batches = choose_features(
            batches, replace(settings, auto_char_ngrams=False) if isinstance(data, Batch) else settings
        )
    stats = CorpusStats(features, LabelIndex(previous.learner.classes if previous else None))
    corpus = Corpus(settings, stats, previous, holdout)
    try:
        if isinstance(data, Batch):
            corpus.read_batch(data)
        else:
            corpus.read(batches, first_row=first_row)
            corpus.leaks.warn()
    except BaseException:
        corpus.__exit__()
        raise
    stats.layout = getattr(data, "layout", {})  # a reader has one
    return corpus


def choose_features(batches: Iterator[Batch], settings: Settings) -> tuple[FeatureExtractor, Iterator[Batch]]:
    """An extractor that suits the start of the input, and all of the input again."""
    seen = [next(batches)]

    def inputs() -> Iterator[Any]:
        yield seen[0].inputs
        for batch in batches:
            seen.append(batch)
            yield batch.inputs

    if settings.multi_label is None and seen[0].labels and not seen[0].labels.one_each:
        settings = replace(settings, multi_label=True)
    if settings.pairs and seen[0].inputs.kind != "table":
        raise ParameterError(
            "--pairs crosses the categories of a table. To use a table's other columns, pass --features auto."
        )
    features = EXTRACTORS[seen[0].inputs.kind].start(settings.features, inputs())
    return features, itertools.chain((seen.pop(0) for _ in range(len(seen))), batches)


def examples_of(batch: Batch, rows: Rows, codes: NDArray[np.int32]) -> Examples:
    assert batch.labels is not None
    return Examples(rows, codes, batch.labels.starts, batch.row_weights)


def transform_by(features: FeatureExtractor, positions: NDArray[np.int32]) -> Transform:
    """What turns extracted examples into the learner's."""
    return lambda examples: Examples(
        features.transform_observed(examples.rows), positions[examples.labels], *examples[2:]
    )
