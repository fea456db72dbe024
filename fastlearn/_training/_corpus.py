"""Reading the training data once: features are extracted on all cores, counted, and kept for any number of fits."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import (
    Batch,
    Dataset,
    DataStats,
    Examples,
    Keyed,
    MemoryDataset,
    Rows,
    Run,
    Split,
    Spool,
    SpooledDataset,
    all_keys,
    fingerprints,
    make_run,
    remixed,
    stack_examples,
)
from fastlearn._features import EXTRACTORS, FeatureExtractor
from fastlearn._inference import Predictor
from fastlearn._labels import LabelIndex
from fastlearn._system import map_ahead, require_memory, return_free_memory
from fastlearn._training._leaks import LeakFinder
from fastlearn._training._recipes import Settings
from fastlearn._training._stats import CorpusStats
from fastlearn.errors import ParameterError

_LARGE = 1 << 25  # non-zeros
_BYTES_A_NUMBERED_ROW = 64  # its fold, its stratum and its fingerprint, while they are sorted

Transform = Callable[[Keyed], Keyed]


class _Chosen(NamedTuple):
    """Some rows, by their numbers."""

    rows: NDArray[np.bool_]

    def takes(self, keyed: Keyed) -> NDArray[np.bool_]:
        return self.rows[keyed.numbers]


class Corpus:
    """Extracted rows in a spool, with their `stats`. Close it to free the spool.

    If it continues a `previous` model, its rows have been counted in that model's own features.
    """

    #: Which rows are kept out of training.
    _holdout: Split | _Chosen | None = None
    #: The share of the other rows that no model learns, so that several can be compared on them.
    _spared = 0.0

    def __init__(self, settings: Settings, stats: CorpusStats, previous: Predictor | None) -> None:
        self.settings, self.stats, self.previous = settings, stats, previous
        self.leaks, self.finds_leaks = LeakFinder(), not previous
        self._grades: list[NDArray[np.float64]] = []
        self.spool = Spool(settings.budget.spool, settings.budget.threads > 1)

    def __enter__(self) -> "Corpus":
        return self

    def __exit__(self, *exception: object) -> None:
        self.spool.close()
        self._return_memory()

    def _return_memory(self) -> None:
        """Keep what one stage has freed from adding to the peak of the next."""
        if self.stats.nnz > _LARGE or self.settings.budget.limit:
            return_free_memory()

    def read(self, batches: Iterable[Batch], counted: bool = False, first_row: int = 0) -> None:
        """Add rows, whose features may have been `counted` in earlier training."""

        def spooled(job: tuple[Batch, NDArray[np.int32], NDArray[np.int64]]) -> tuple[Keyed, Run]:
            return (keyed := self._extract(*job)), make_run(keyed)

        jobs = self._numbered(map(self._sampled, batches), first_row + self.stats.n_rows)
        for keyed, run in map_ahead(spooled, jobs, self.settings.budget.threads, helping=True):
            self.stats.add(keyed, counted)
            self.spool.append(run)
        self._return_memory()

    def _sampled(self, batch: Batch) -> Batch:
        self.stats.features.sample(batch.inputs)
        if self.finds_leaks:
            self.leaks.add(batch)
        return batch

    def _numbered(
        self, batches: Iterable[Batch], row: int
    ) -> Iterator[tuple[Batch, NDArray[np.int32], NDArray[np.int64]]]:
        """Each batch with its labels' codes and its rows' numbers."""
        for batch in batches:
            assert batch.labels is not None
            if batch.grades is not None:
                self._grades.append(batch.grades)
            yield batch, self.stats.labels.encode(batch.labels), np.arange(row, row + batch.n_rows)
            row += batch.n_rows

    def _extract(self, batch: Batch, codes: NDArray[np.int32], numbers: NDArray[np.int64]) -> Keyed:
        rows = self.stats.features.extract(batch.inputs)
        return Keyed(examples_of(batch, rows, codes), all_keys(rows, numbers, self.settings.seed))

    def _chunks(self, transform: Transform) -> Iterator[Keyed]:
        """What `transform` makes of all the extracted rows, a chunk at a time."""
        chunks = self.spool.chunks()
        return map_ahead(lambda chunk: transform(self.spool.read(chunk)), chunks, self.settings.budget.threads)

    def hold_out(self, share: float, chosen: NDArray[np.bool_] | None = None) -> None:
        """Keep a share of the rows, or the `chosen` ones, out of training, and out of all that was counted."""
        if chosen is not None and len(chosen) != self.stats.n_rows:
            raise ParameterError(f"order_by has {len(chosen):,} values, but there are {self.stats.n_rows:,} rows.")
        self._holdout = self.stats.census.split(share) if chosen is None else _Chosen(chosen)
        stats = self.stats.emptied()
        for keyed in self._chunks(self._training_side):
            stats.add(keyed)
        stats.held_out, self.stats = self.stats.n_rows - stats.n_rows, stats

    def _training_side(self, keyed: Keyed) -> Keyed:
        if self._holdout:
            # The smallest keys go, and validation needs some.
            keyed = keyed.where(~self._holdout.takes(keyed)).remixed()
        return keyed.where(~self._among(self._spared, keyed)) if self._spared else keyed

    def _among(self, share: float, keyed: Keyed) -> NDArray[np.bool_]:
        """Which rows are in a random share, which has all of a row's copies or none."""
        return remixed(keyed.keys[:, int(self.stats.census.has_copies)]) < share * (1 << 32)

    def sparing(self, share: float, most: int) -> tuple["Corpus", Examples]:
        """The corpus without a share of its rows, which its statistics still count, and up to `most` of those."""
        rest, spared = copy.copy(self), self._chunks(lambda keyed: self._spared_side(share, keyed))
        rest._spared = share
        return rest, stack_examples([keyed.examples for keyed in _first(most, spared)])

    def _spared_side(self, share: float, keyed: Keyed) -> Keyed:
        keyed = self._training_side(keyed)
        return keyed.where(self._among(share, keyed))

    def for_model(self, settings: Settings) -> "Corpus":
        """The same rows for another model, whose token rules must be the same. Only this corpus need be closed."""
        assert settings.rules == self.settings.rules
        other = copy.copy(self)
        other.settings, other.stats = settings, copy.copy(self.stats)
        other.stats.features = self.stats.features.styled(settings.features)
        return other

    def sample(self, rows: int) -> "Corpus":
        """The corpus of so many of the training rows, drawn at random."""
        return self._of(_first(rows, self._chunks(self._training_side)), self.settings)

    def held_out(self) -> Iterator[tuple[Examples, NDArray[np.float64] | None]]:
        """The extracted rows that were kept out of training, with any grades."""
        holdout = self._holdout
        assert holdout
        for keyed in self._chunks(lambda keyed: keyed.where(holdout.takes(keyed))):
            yield keyed.examples, self.grades_of(keyed.numbers)

    def grades_of(self, numbers: NDArray[np.intp]) -> NDArray[np.float64] | None:
        """Those of the rows with these numbers in the input, if the labels are grades."""
        if len(self._grades) > 1:
            self._grades = [np.concatenate(self._grades)]
        return self._grades[0][numbers] if self._grades else None

    def rows(self, kept: NDArray[np.bool_] | None = None) -> Iterator[Keyed]:
        """The extracted rows, or those where `kept` is true, shuffled."""
        rows = self.spool.n_rows
        assert not self._holdout and not self.previous and (kept is None or len(kept) == rows)
        require_memory(_BYTES_A_NUMBERED_ROW * rows, f"Keeping track of {rows:,} rows", "Use a sample of them.")
        for keyed in map(self.spool.read, self.spool.chunks()):
            if kept is None:
                yield keyed
            elif (is_kept := kept[keyed.numbers]).any():
                yield keyed.where(is_kept)

    def part(self, kept: NDArray[np.bool_], settings: Settings | None = None) -> "Corpus":
        """The corpus of the rows, in input order, where `kept` is true. Nothing is read or tokenised again.

        It may have other `settings`, as long as they ask for the same features and seed.
        """
        settings = settings or self.settings
        assert (settings.features, settings.seed) == (self.settings.features, self.settings.seed)
        return self._of(self.rows(kept), settings)

    def _of(self, chunks: Iterable[Keyed], settings: Settings) -> "Corpus":
        part = Corpus(settings, self.stats.emptied(), None)
        try:
            for keyed in chunks:
                part.stats.add(keyed)
                part.spool.append(make_run(keyed))
        except BaseException:
            part.__exit__()
            raise
        return part

    def copies(self) -> NDArray[np.intp]:
        """For each row, the number of the first row with the same features. An empty row is a copy of no other."""
        firsts = np.arange(self.spool.n_rows)
        if not self.stats.census.has_copies:
            return firsts
        hashes, is_filled = np.zeros(len(firsts), np.uint64), np.zeros(len(firsts), bool)
        for keyed in self.rows():
            rows = keyed.examples.rows
            hashes[keyed.numbers], is_filled[keyed.numbers] = fingerprints(rows), np.diff(rows.starts) > 0
        compared = np.flatnonzero(is_filled)
        _, first, same = np.unique(hashes[compared], return_index=True, return_inverse=True)
        firsts[compared] = compared[first[same]]
        return firsts

    def strata(self) -> NDArray[np.intp]:
        """For each row, the rank of its rarest label by size. Rows with no label come last."""
        _, positions, totals = self.stats.labels.sorted()
        ranks = np.argsort(np.argsort(totals, kind="stable"))[positions]
        strata = np.full(self.stats.n_rows, len(ranks))
        for keyed in self.rows():
            _, labels, starts, _ = keyed.examples
            np.minimum.at(strata, np.repeat(keyed.numbers, np.diff(starts)), ranks[labels])
        return strata

    def dataset(self, features: FeatureExtractor, positions: NDArray[np.int32], stats: DataStats) -> Dataset:
        """The rows as these `features` transform them, with the `positions` of their labels among the classes."""
        if not features.learns_labels:
            return self._stored(transform_by(features, positions), stats)
        examples = self._stored(lambda keyed: keyed, stats).gather(32)  # trees hold all rows in memory anyway
        examples = examples._replace(labels=positions[examples.labels])
        return MemoryDataset(examples._replace(rows=features.learn_labels(examples)), len(stats.class_totals))

    def _stored(self, transform: Transform, stats: DataStats) -> Dataset:
        seed, budget = self.settings.seed, self.settings.budget
        return SpooledDataset(self.spool, lambda keyed: transform(self._training_side(keyed)), stats, seed, budget)


def _first(rows: int, chunks: Iterator[Keyed]) -> Iterator[Keyed]:
    for keyed in chunks:
        yield keyed.where(np.arange(len(keyed.keys)) < rows)
        if (rows := rows - len(keyed.keys)) <= 0:
            return


def prepare(
    data: Iterable[Batch],
    settings: Settings,
    previous: Predictor | None = None,
    *,
    features: FeatureExtractor | None = None,
    first_row: int = 0,
    finds_leaks: bool = True,
) -> Corpus:
    """Read a whole training set, for a new model or to continue a `previous` one.

    A worker that reads a part of an input gives the `features` that were chosen for all of it, and a number for its
    `first_row`.
    """
    batches = iter(data)
    if previous:
        features = previous.features
    elif features is None:
        features, batches = choose_features(batches, settings)
    stats = CorpusStats(features, LabelIndex(previous.learner.classes if previous else None))
    corpus = Corpus(settings, stats, previous)
    corpus.finds_leaks &= finds_leaks
    try:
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

    def transform(keyed: Keyed) -> Keyed:
        rows, labels, starts, weights = keyed.examples
        return Keyed(Examples(features.transform_observed(rows), positions[labels], starts, weights), keyed.keys)

    return transform
