"""The rows that a task learns: some bins of its own partition, or those bins of every partition, sent as parcels.

Rows have random keys, so any range of bins is a random sample of a partition, and over all partitions, of the input.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from fastlearn._data import KEY_BINS, Dataset, Examples, Run, Spool, SpooledDataset, make_run, row_keys
from fastlearn.cluster._partitions import Shared, first_row
from fastlearn.cluster._pool import Future, WorkerPool
from fastlearn.cluster._worker import worker_cache
from fastlearn.training import Transform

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


def received_rows(shared: Shared, parcels: Sequence[Parcel]) -> Dataset:
    spool = Spool(sys.maxsize)  # the parcels are in memory already
    for parcel in parcels:
        for run in parcel.runs:
            spool.append(run)
    return _dataset(shared, spool, shared.space.transform(), ALL_BINS)


def _dataset(shared: Shared, spool: Spool, transform: Transform, bins: range) -> Dataset:
    settings, cache = shared.job.worker_settings, worker_cache()

    def unless_given_up(examples: Examples) -> Examples:
        cache.check()
        return transform(examples)

    return SpooledDataset(spool, unless_given_up, shared.space.data, settings.seed, settings.budget, bins, keep=False)


def exchange(pool: WorkerPool, shared: Future, readers: int, wanted: Sequence[range]) -> list[list[Future]]:
    """For each range of bins, a parcel from each partition that has read."""
    made = {bins: pool.each(_pack, [(shared, k, bins) for k in range(readers)]) for bins in dict.fromkeys(wanted)}
    return [made[bins] for bins in wanted]


def _pack(shared: Shared, partition: int, bins: range) -> Parcel:
    corpus, _ = shared.job.corpus(partition)
    codes, runs = shared.space.labels.codes_of(corpus.stats.labels), []
    row = first_row(partition) + (bins.start << 28)
    for examples in map(corpus.spool.read, corpus.spool.chunks(bins)):
        worker_cache().check()
        keys = row_keys(row, examples.rows.n_rows, corpus.settings.seed + 1)  # new keys mix the partitions' rows
        runs.append(make_run(examples._replace(labels=codes[examples.labels]), keys))
        row += examples.rows.n_rows
    return Parcel(runs)


def split(bins: range, parts: int) -> list[range]:
    """So many ranges of nearly one length. Some are empty if there are too few bins."""
    return [bins[len(bins) * k // parts : len(bins) * (k + 1) // parts] for k in range(parts)]
