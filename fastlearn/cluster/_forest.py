"""Forests: each lane grows some of the trees, on all the rows if they fit in its memory."""

import copy
from typing import Any

import numpy as np

from fastlearn._core import draw_seed
from fastlearn._data import KEY_RANGES
from fastlearn.cluster._cache import desk
from fastlearn.cluster._exchange import Block, exchange, received_rows, split
from fastlearn.cluster._partitions import Job, Outline, Space
from fastlearn.cluster._pool import Future, WorkerPool
from fastlearn.cluster._shards import Share
from fastlearn.trees import RandomForestClassifier, bytes_per_entry

_BYTES_A_ROW = 80
_BLOCK_BYTES = 8  # for an entry, at most


def deal(whole: Share, lanes: int) -> list[Share]:
    return whole.interleaved(lanes)


def learn(pool: WorkerPool, job: Job, space: Future, outline: Outline) -> Future:
    forest: Any = job.trainer.new_learner()
    lanes = min(pool.lanes, forest.n_estimators)
    size = (bytes_per_entry(pool.threads) + _BLOCK_BYTES) * outline.nnz + _BYTES_A_ROW * outline.n_rows
    length = min(max((job.trainer.budget.stated or pool.memory // 2) * KEY_RANGES // size, 1), KEY_RANGES)
    if length < KEY_RANGES:
        pool.monitor.notify(
            f"To bound memory, each worker grows its trees on a random {length / KEY_RANGES:.1%} of rows."
        )
    firsts = [(KEY_RANGES - length) * lane // max(lanes - 1, 1) for lane in range(lanes)]
    blocks = exchange(pool, space, len(job.shares), [range(first, first + length) for first in firsts])
    seeds = np.random.SeedSequence(draw_seed(forest.random_state)).generate_state(lanes).tolist()
    sizes = map(len, split(range(forest.n_estimators), lanes))
    grown = pool.each(_grow, [(space, n, seed, *own) for n, seed, own in zip(sizes, seeds, blocks, strict=True)])
    return pool.run(0, _as_asked, space, pool.reduce(_merge, grown))


def _grow(space: Space, trees: int, seed: int, *blocks: Block) -> Any:
    forest = space.job.trainer.new_learner()
    forest.set_params(n_estimators=trees, random_state=seed, n_jobs=desk().threads)
    forest._train(received_rows(space, blocks), space.classes)
    return forest


def _merge(one: RandomForestClassifier, other: RandomForestClassifier) -> RandomForestClassifier:
    return copy.copy(one).merge(other)


def _as_asked(space: Space, grown: RandomForestClassifier) -> RandomForestClassifier:
    forest = copy.copy(grown).set_params(**space.job.trainer.new_learner().get_params())
    forest._class_totals = space.class_totals.copy()
    return forest
