"""Fetching the rows that one machine would have at given positions of its spool, from partitions in input order."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Examples, row_keys, stack_examples
from fastlearn.cluster._partitions import Shared, first_row
from fastlearn.cluster._pool import Future, WorkerPool

_ROWS_AT_ONCE = 1 << 20
_BIN_BITS = 22

Positions = NDArray[np.int64]


def fetch_sample(pool: WorkerPool, shared: Future, places: Positions, sizes: list[int], seed: int) -> Future:
    """The examples at these places, in that order. `sizes` are the partitions' rows."""
    rows = pool.run(0, rows_at, places, sum(sizes), seed)
    return pool.run(0, _in_order, *pool.each(_own_sample, [(shared, k, rows, sizes) for k in range(len(sizes))]))


def _own_sample(shared: Shared, partition: int, rows: Positions, sizes: list[int]) -> tuple[Positions, list[Examples]]:
    """Where in `rows` this partition's are, and their examples."""
    corpus, _ = shared.job.corpus(partition)
    rows = rows - sum(sizes[:partition])
    own = np.flatnonzero((rows >= 0) & (rows < sizes[partition]))
    places = places_of(rows[own], first_row(partition), sizes[partition], corpus.settings.seed)
    own, places = own[np.argsort(places)], np.sort(places)
    transform, parts = shared.space.transform(corpus.stats.labels), []
    for examples in map(corpus.spool.read, corpus.spool.chunks()):
        parts.append(transform(examples.take(places[(places >= 0) & (places < examples.rows.n_rows)])))
        places = places - examples.rows.n_rows
    return own, parts


def _in_order(*samples: tuple[Positions, list[Examples]]) -> Examples:
    examples = stack_examples([part for _, parts in samples for part in parts])
    return examples.take(np.argsort(np.concatenate([own for own, _ in samples])))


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
