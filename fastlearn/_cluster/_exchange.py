"""The rows that a task learns: some bins of its own partition, or those bins of every partition, sent as parcels.

Rows have random keys, so any range of bins is a random sample of a partition, and over all partitions, of the input.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastlearn._cluster._partitions import Shared, first_row
from fastlearn._cluster._pool import Future, WorkerPool
from fastlearn._cluster._worker import worker_cache
from fastlearn._data import BY_NUMBER, KEY_BINS, Dataset, Keyed, Run, Split, Spool, SpooledDataset, make_run, row_keys
from fastlearn._learning import Learner, ValidationRows
from fastlearn._training import Transform

ALL_BINS = range(KEY_BINS)


@dataclass
class Parcel:
    """Rows on their way between workers, as compact as in a spool, with the label codes of the whole input."""

    runs: list[Run]

    def __sizeof__(self) -> int:
        return sum(4 * int(run.word_starts[-1]) for run in self.runs)


def own_rows(shared: Shared, partition: int, bins: range = ALL_BINS) -> Dataset:
    corpus, _ = shared.job.corpus(partition)
    return _dataset(shared, corpus.spool, shared.space.transform(corpus.stats.labels), bins)


def own_validation_rows(shared: Shared, partition: int, learner: Learner) -> ValidationRows:
    """Only the few rows whose keys are small enough are transformed."""
    corpus, split = shared.job.corpus(partition)[0], shared.space.plan.split
    assert split
    transform, found = shared.space.transform(corpus.stats.labels), ValidationRows(split)
    data = _dataset(shared, corpus.spool, lambda keyed: transform(keyed.where(split.may_take(keyed.keys))), ALL_BINS)
    learner.weigh_classes(data)
    for keyed, _ in data.visits(None):
        found.add(keyed, np.flatnonzero(split.takes(keyed)))
    return found


def received_rows(shared: Shared, parcels: Sequence[Parcel]) -> Dataset:
    spool = Spool(sys.maxsize)  # the parcels are in memory already
    for parcel in parcels:
        for run in parcel.runs:
            spool.append(run)
    return _dataset(shared, spool, shared.space.transform(), ALL_BINS)


def _dataset(shared: Shared, spool: Spool, transform: Transform, bins: range) -> Dataset:
    settings, cache = shared.job.worker_settings, worker_cache()

    def unless_given_up(keyed: Keyed) -> Keyed:
        cache.check()
        return transform(keyed)

    return SpooledDataset(spool, unless_given_up, shared.space.data, settings.seed, settings.budget, bins, keep=False)


def exchange(
    pool: WorkerPool, shared: Future, readers: int, wanted: Sequence[range], without: Split | None = None
) -> list[list[Future]]:
    """For each range of bins, a parcel from each partition that has read. It lacks the rows that `without` takes."""
    made = {own: pool.each(_pack, [(shared, k, own, without) for k in range(readers)]) for own in dict.fromkeys(wanted)}
    return [made[bins] for bins in wanted]


def _pack(shared: Shared, partition: int, bins: range, without: Split | None) -> Parcel:
    corpus, _ = shared.job.corpus(partition)
    codes, runs = shared.space.labels.codes_of(corpus.stats.labels), []
    row = first_row(partition) + (bins.start << 28)
    for examples, keys in map(corpus.spool.read, corpus.spool.chunks(bins)):
        worker_cache().check()
        keyed = Keyed(examples._replace(labels=codes[examples.labels]), keys)
        if without:
            keyed = keyed.where(
                ~without.takes(Keyed(examples._replace(labels=shared.space.positions[keyed.examples.labels]), keys))
            )
        keys = keyed.keys.copy()
        keys[:, BY_NUMBER] = row_keys(row, len(keys), corpus.settings.seed + 1)  # new keys mix the partitions' rows
        runs.append(make_run(keyed._replace(keys=keys)))
        row += len(keys)
    return Parcel(runs)


def split(bins: range, parts: int) -> list[range]:
    """So many ranges of nearly one length. Some are empty if there are too few bins."""
    return [bins[len(bins) * k // parts : len(bins) * (k + 1) // parts] for k in range(parts)]
