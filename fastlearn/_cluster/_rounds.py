"""Passes in rounds: every worker learns some rows from the same model, and the results are averaged."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlearn._cluster import _steps as steps
from fastlearn._cluster._exchange import ALL_BINS, Parcel, exchange, own_rows, received_rows, split
from fastlearn._cluster._partitions import Shared, Summary
from fastlearn._cluster._pool import Future, WorkerPool
from fastlearn._data import KEY_BINS, DataStats, Progress, Split
from fastlearn._learning import Learner, Plan
from fastlearn._system import Budget

_FEWEST_ROUNDS = 2  # for workers that learn too little to be averaged only once...
_LITTLE = 16  # ...which is fewer entries than this for each feature
_MOST_ROUNDS = 16  # in a pass
_ENTRIES_A_FEATURE = 128  # a worker learns this many in a round, so that averaging costs little beside it
_EXCHANGED_ENTRIES = 1 << 25  # the most that a worker receives for one task
_SAMPLE_ENTRIES = 1 << 22
_MOST_SKEW, _MOST_IMBALANCE = 0.05, 1.5


class ClusterRunner:
    """The `Runner` of a learner whose rows are on the workers."""

    def __init__(
        self, pool: WorkerPool, shared: Future, data: DataStats, plan: Plan, summaries: list[Summary], budget: Budget
    ) -> None:
        self._exchanged = min(_EXCHANGED_ENTRIES, budget.spool // 8) if budget.limit else _EXCHANGED_ENTRIES
        self._pool, self._shared, self._data, self._plan, self._readers = pool, shared, data, plan, len(summaries)
        self._bin_starts = np.sum([summary.bin_starts for summary in summaries], axis=0)
        self._mixes = _is_uneven(summaries, pool.partitions)
        self._passes, self._done = plan.passes, 0
        self.learner = pool.run(0, Shared.start, shared)
        self._sample = plan.split and steps.find_sample(pool, shared, self.learner, self._readers)

    def _step(self, step: Callable[..., Any], parcels: list[Future], *arguments: Any) -> Future:
        return self._pool.run(0, _on_parcels, step, self.learner, self._shared, parcels, *arguments)

    def _on_each(self, step: Callable[..., Any], bins: range, *arguments: Any) -> list[Future]:
        tasks = [(step, self.learner, self._shared, k, bins, *arguments) for k in range(self._readers)]
        return self._pool.each(_on_own_rows, tasks)

    def prepare(self) -> None:
        bins = ALL_BINS[: math.ceil(KEY_BINS * _SAMPLE_ENTRIES / (self._data.nnz + 1))]
        sample = exchange(self._pool, self._shared, self._readers, [bins])[0]
        self.learner, counts = self._step(steps.measure, sample), []
        if self._plan.counts_features:
            bins = ALL_BINS[: math.ceil(KEY_BINS * self._plan.counted_share)]
            counts = self._pool.reduce(_add, self._on_each(steps.count_features, bins))
        self.learner = self._step(steps.prepare, sample, counts)

    def learn(self, number: int, all_rows: bool) -> None:
        rounds, without = split(ALL_BINS, self._rounds()), self._plan.reserved if all_rows else self._plan.split
        for k in np.random.default_rng([self._plan.needs.seed, number]).permutation(len(rounds)):
            bins = rounds[k]
            self._average(
                self._learn_mixed(bins, number, without)
                if self._mixes
                else self._on_each(steps.learn, bins, number, without)
            )
            self._done += int(self._bin_starts[bins.stop] - self._bin_starts[bins.start])
            self._pool.monitor.learning(Progress(self._done / (self._passes * self._data.n_rows), self._done))

    def _average(self, copies: list[Future]) -> None:
        """A worker keeps a learner for as long as its future is held, so the old one goes first."""
        del self.learner
        self.learner = self._pool.reduce(steps.merged, copies)

    def _rounds(self) -> int:
        if self._pool.partitions == 1:
            return 1
        entries = self._data.nnz // (self._pool.partitions * max(self._data.width, 1))
        fewest = math.ceil(_FEWEST_ROUNDS / self._passes) if entries < _LITTLE else 1
        return max(min(entries // _ENTRIES_A_FEATURE, _MOST_ROUNDS), fewest)

    def _learn_mixed(self, bins: range, number: int, without: Split | None) -> list[Future]:
        """Each worker learns its share of the bins from all partitions."""
        workers = self._pool.partitions
        copies, turn = [self.learner] * workers, number % workers
        for step in split(bins, math.ceil(self._data.nnz * len(bins) / (KEY_BINS * workers * self._exchanged))):
            shares = split(step, workers)
            parcels = exchange(self._pool, self._shared, self._readers, shares[turn:] + shares[:turn], without)
            tasks = [(steps.learn, c, self._shared, p, number, None) for c, p in zip(copies, parcels, strict=True)]
            copies = self._pool.each(_on_parcels, tasks)
        return copies

    def validation_loss(self) -> float:
        return self._pool.result(self._pool.submit(0, steps.validation_loss, self.learner, self._sample))

    def restart(self, passes: int) -> None:
        self.learner = self._pool.run(0, steps.changed, self.learner, "restart", passes)
        self._passes, self._done = passes, 0

    def validate(self) -> None:
        self.learner = self._pool.run(0, steps.validate, self.learner, self._sample)

    def finish(self) -> None:
        self.learner = self._pool.run(0, steps.changed, self.learner, "finish", self._sample)


def _is_uneven(summaries: list[Summary], workers: int) -> bool:
    """Whether some partition is no fair sample of the classes, or no fair share of the rows."""
    totals, sizes = np.array([s.class_totals for s in summaries]), np.array([s.bin_starts[-1] for s in summaries])
    mixes = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
    skew = np.abs(mixes - totals.sum(axis=0) / totals.sum()).sum(axis=1).max() / 2
    return bool(skew > _MOST_SKEW or sizes.max() * workers > _MOST_IMBALANCE * sizes.sum())


def _on_own_rows(step: Any, learner: Learner, shared: Shared, partition: int, bins: range, *more: Any) -> Any:
    learner.weigh_classes(data := own_rows(shared, partition, bins))
    return step(learner, shared, data, *more)


def _on_parcels(step: Any, learner: Learner, shared: Shared, parcels: list[Parcel], *more: Any) -> Any:
    learner.weigh_classes(data := received_rows(shared, parcels))
    return step(learner, shared, data, *more)


def _add(tables: list[Any], others: list[Any]) -> list[Any]:
    return list(map(np.add, tables, others))
