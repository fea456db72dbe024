"""Naive Bayes: each lane counts its own rows, and the counts add up to those of one machine."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import KEY_RANGES, Examples, row_keys, stack_examples
from fastlearn.bayes import NaiveBayes, RowSampler
from fastlearn.cluster._exchange import own_rows
from fastlearn.cluster._partitions import Job, Outline, Space, first_row, lane_of
from fastlearn.cluster._pool import Future, WorkerPool
from fastlearn.cluster._shards import Share

_ROWS_AT_ONCE = 1 << 20
_BIN_BITS = 22

Positions = NDArray[np.int64]


def deal(whole: Share, lanes: int) -> list[Share]:
    """Lanes that follow each other can work out the number of each row in the whole input."""
    return whole.in_stretches(lanes)


def learn(pool: WorkerPool, job: Job, space: Future, outline: Outline) -> Future:
    lanes = range(len(job.shares))
    counted = pool.reduce(_merge, pool.each(_count, [(space, lane) for lane in lanes]))
    if not getattr(job.trainer.new_learner(), "calibrate", False):
        return counted
    chosen = pool.run(0, _choose_sample, space)
    return pool.run(0, _calibrate, counted, *pool.each(_sample, [(space, lane, chosen) for lane in lanes]))


def _count(space: Space, lane: int) -> NaiveBayes:
    learner: Any = space.job.trainer.new_learner()
    if hasattr(learner, "calibrate"):
        learner.calibrate = False  # that needs the counts of all lanes
    data = own_rows(space, lane, range(KEY_RANGES))
    totals = lane_of(space.job, lane).corpus.book.totals
    data.class_totals = np.bincount(space.positions[lane], totals, len(space.classes)).astype(float)
    learner._begin(space.classes, space.outline.multi_label)
    learner._continue(data, space.classes, whole=True)
    return learner


def _merge(one: NaiveBayes, other: NaiveBayes) -> NaiveBayes:
    return copy.deepcopy(one).merge(other)


def _choose_sample(space: Space) -> Positions:
    """The numbers, in the whole input, of the rows on which one machine would calibrate."""
    places = RowSampler(space.outline, len(space.classes))._chosen  # type: ignore[arg-type]
    return rows_at(places, space.outline.n_rows, space.job.trainer.seed)


def _sample(space: Space, lane: int, chosen: Positions) -> tuple[Positions, list[Examples]]:
    """The chosen rows that this lane has, and where in `chosen` each is. The lanes follow each other."""
    sizes = space.outline.lane_rows
    rows = chosen - sum(sizes[:lane])
    own = np.flatnonzero((rows >= 0) & (rows < sizes[lane]))
    places = places_of(rows[own], first_row(lane), sizes[lane], space.job.trainer.seed)
    own, places = own[np.argsort(places)], np.sort(places)
    spool, parts = lane_of(space.job, lane).corpus.spool, []
    for examples in map(spool.read, spool.draws()):
        taken = examples.take(places[(places >= 0) & (places < examples.rows.n_rows)])
        labels = space.positions[lane][taken.labels]
        parts.append(taken._replace(rows=space.features.prepare(taken.rows)[0], labels=labels))
        places = places - examples.rows.n_rows
    return own, parts


def _calibrate(counted: Any, *samples: tuple[Positions, list[Examples]]) -> NaiveBayes:
    learner = copy.copy(counted).set_params(calibrate=True)
    examples = stack_examples([part for _, parts in samples for part in parts])
    learner._calibrate(examples.take(np.argsort(np.concatenate([own for own, _ in samples]))))
    learner._forget()
    return learner


def _keys(first: int, n_rows: int, seed: int) -> Iterator[tuple[int, NDArray[np.uint32]]]:
    """The keys of so many rows, a part at a time, each with the offset of its first row."""
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        yield start, row_keys(first + start, min(_ROWS_AT_ONCE, n_rows - start), seed)


def rows_at(places: Positions, n_rows: int, seed: int) -> Positions:
    """Which rows come at these places when a spool gives back so many. Only rows with keys near theirs are sorted."""
    bits = min(n_rows.bit_length(), _BIN_BITS)
    sizes = sum(np.bincount(keys >> (32 - bits), minlength=1 << bits) for _, keys in _keys(0, n_rows, seed))
    bins, wanted = np.searchsorted(np.cumsum(sizes), places, side="right"), np.zeros(1 << bits, bool)
    wanted[bins] = True
    rows, near = [], []
    for start, keys in _keys(0, n_rows, seed):
        found = np.flatnonzero(wanted[keys >> (32 - bits)])
        rows.append(start + found)
        near.append(keys[found])
    passed_over = np.cumsum(sizes * ~wanted)[bins]
    return np.concatenate(rows)[np.argsort(np.concatenate(near), kind="stable")[places - passed_over]]


def places_of(rows: Positions, first: int, n_rows: int, seed: int) -> Positions:
    """At which places these rows come when a spool gives back so many, whose numbers start from `first`."""

    def ranked(keys: NDArray[np.uint32], offsets: Positions) -> NDArray[np.uint64]:
        return keys.astype(np.uint64) << np.uint64(32) | offsets.astype(np.uint64)

    wanted, places = np.zeros(len(rows), np.uint64), np.zeros(len(rows), np.int64)
    for start, keys in _keys(first, n_rows, seed):
        here = (rows >= start) & (rows < start + len(keys))
        wanted[here] = ranked(keys[rows[here] - start], rows[here])
    for start, keys in _keys(first, n_rows, seed):
        places += np.searchsorted(np.sort(ranked(keys, start + np.arange(len(keys)))), wanted)
    return places
