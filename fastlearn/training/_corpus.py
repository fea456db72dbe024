"""Reading the training data once: features are extracted on all cores, counted, and spooled for the learner."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import LabelIndex
from fastlearn._data import Batch, Examples, Rows, Run, Spool, SpooledDataset, Texts, make_run, row_keys
from fastlearn._system import Budget, map_ahead, return_free_memory
from fastlearn.features import Features
from fastlearn.inference._words import Words
from fastlearn.training._duplicates import DuplicateCounter, fingerprints

_LARGE = 1 << 25  # entries
_GOLDEN = (5**0.5 - 1) / 2


class _Job(NamedTuple):
    batch: Batch
    codes: NDArray[np.int32]
    first_row: int


class _Done(NamedTuple):
    examples: Examples
    run: Run
    held_out: Run | None
    fingerprints: NDArray[np.uint64]


class Corpus:
    """The rows read so far. A share, `holdout`, is kept apart and counts towards nothing but the list of classes."""

    def __init__(
        self, features: Features, book: LabelIndex, words: Words | None, budget: Budget, seed: int, holdout: float = 0.0
    ) -> None:
        self.features, self.book, self.words = features, book, words
        self._budget, self._seed, self._holdout = budget, seed, holdout
        self.spool, self.held_out = Spool(budget.spool, budget.threads > 1), Spool(int(budget.spool * holdout))
        self.duplicates = DuplicateCounter()
        self.negative = False  # whether any value is
        self.rows, self.total_weight = 0, 0.0

    def __enter__(self) -> "Corpus":
        return self

    def __exit__(self, *exception: object) -> None:
        self.spool.close()
        self.held_out.close()
        self._tidy()

    def _tidy(self) -> None:
        """Keep what one stage has freed from adding to the peak of the next."""
        if self.spool.nnz > _LARGE:
            return_free_memory()

    def read(self, batches: Iterable[Batch], counted: bool = False) -> None:
        """Add rows, whose features may have been `counted` in earlier training."""
        for examples, run, held_out, hashes in map_ahead(self._extract, self._jobs(batches), self._budget.threads):
            self.duplicates.add(hashes)
            self.features.observe(examples.rows, counted)
            self.book.count(examples.class_totals(0, multi_label=True))
            if self.features.kind == "numeric":
                self.negative |= bool(examples.rows.trimmed().values.min(initial=0) < 0)
            self.total_weight += float(examples.weights.sum())
            self.spool.append(run)
            if held_out:
                self.held_out.append(held_out)
        self._tidy()

    def _jobs(self, batches: Iterable[Batch]) -> Iterator[_Job]:
        for batch in batches:
            assert batch.labels is not None
            if self.words and isinstance(batch.inputs, Texts):
                self.words.sample(batch.inputs)
            yield _Job(batch, self.book.encode(batch.labels), self.rows)
            self.rows += batch.n_rows

    def _extract(self, job: _Job) -> _Done:
        examples = examples_of(job.batch, self.features.extract(job.batch.inputs), job.codes)
        keys = row_keys(job.first_row, job.batch.n_rows, self._seed)
        hashes = fingerprints(examples.rows, self.features.kind == "numeric")
        if not self._holdout:
            return _Done(examples, make_run(examples, keys), None, hashes)
        # Multiples of the golden ratio take an even share of any stretch of rows, and of any repeating pattern.
        apart = (np.arange(job.batch.n_rows) + (job.first_row + self._seed % 1000)) * _GOLDEN % 1 < self._holdout
        kept = examples.take(np.flatnonzero(~apart))
        return _Done(
            kept, make_run(kept, keys[~apart]), make_run(examples.take(np.flatnonzero(apart)), keys[apart]), hashes
        )

    def dataset(self, multi_label: bool) -> tuple[NDArray[Any], SpooledDataset]:
        """The classes, and the rows for a learner. Features must have been admitted."""
        classes, positions, totals = self.book.sorted()
        return classes, SpooledDataset(
            self.spool,
            lambda rows: self.features.prepare(rows)[0],
            width=self.features.ids.size,
            positions=positions,
            class_totals=totals,
            multi_label=multi_label,
            normalised=self.features.normalised,
            seed=self._seed,
            threads=self._budget.threads,
            memory=self._budget.stated,
        )


def examples_of(batch: Batch, rows: Rows, codes: NDArray[np.int32]) -> Examples:
    assert batch.labels is not None
    return Examples(rows, codes, batch.labels.starts, np.ones(rows.n_rows) if batch.weights is None else batch.weights)
