"""Examples kept for shuffled passes: in memory up to a budget, and in a temporary file beyond it.

Each row gets a random key from the seed and its number, and the rows come back in order of their keys. That order is
a true shuffle, and it does not depend on the budget, the threads or how the input was cut into batches. To get it
without sorting the file, each stored *run* is grouped into *bins* by the top bits of the key, and a *chunk* takes
the same few bins from every run.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U32, I64In, U32In, kernel
from fastlearn._data._dataset import DataStats
from fastlearn._data._examples import Examples
from fastlearn._data._keys import BY_NUMBER, Keyed
from fastlearn._data._matrix import MAX_WIDTH, cut_spans, starts_of
from fastlearn._data._records import decode, encode
from fastlearn._data._stored import StoredDataset
from fastlearn._system import Budget, ScratchFile, map_ahead, return_free_memory

_BIN_BITS = 12
KEY_BINS = 1 << _BIN_BITS
_CHUNK_WORDS = 1 << 20
_STORES_A_TRIM = 4


class Run(NamedTuple):
    """Records grouped by bin."""

    #: The records, or where in the file they start.
    words: NDArray[np.uint32] | int
    #: Where each bin starts, in words and in rows.
    word_starts: NDArray[Any]
    row_starts: NDArray[Any]
    nnz: int


class _Chunk(NamedTuple):
    first: int
    stop: int
    #: Which of the runs: all, unless a single bin is too large for a chunk.
    runs: slice


def make_run(keyed: Keyed) -> Run:
    bins = (keyed.keys[:, BY_NUMBER] >> (32 - _BIN_BITS)).astype(np.uint16)
    words, starts = encode(keyed, np.argsort(bins, kind="stable"))
    row_starts = starts_of(np.bincount(bins, minlength=KEY_BINS))
    return Run(words, starts[row_starts], row_starts, keyed.examples.rows.nnz)


def _joined(runs: list[Run], starts: NDArray[np.int64], first: int, stop: int) -> NDArray[np.uint32]:
    """Some bins of all the runs, bin by bin. `starts` is the sum of the runs' `word_starts`."""
    words, places = np.empty(starts[stop] - starts[first], np.uint32), starts[first:stop] - starts[first]
    for run in runs:
        assert not isinstance(run.words, int)
        _deal(run.words, run.word_starts[first : stop + 1], places, words)
        places = places + np.diff(run.word_starts[first : stop + 1])
    return words


class Spool:
    """Close it to free the space.

    With `threaded`, once the budget has been filled, a thread writes one third of it while another fills.
    """

    def __init__(self, budget: int, threaded: bool = False) -> None:
        self.budget, self._threaded = budget, threaded
        self.n_rows = self.nnz = 0
        self._stored: list[Run] = []
        self._held: list[Run] = []
        self._held_bytes = 0
        self._file = ScratchFile()
        self._writing: Future[None] | None = None

    @property
    def runs(self) -> list[Run]:
        """Every run, once all can be read."""
        if self._writing:
            self._writing.result()
        return self._stored + self._held

    @property
    def bin_starts(self) -> NDArray[np.int64]:
        """How many rows come before each bin."""
        return sum((run.row_starts for run in self.runs), np.zeros(KEY_BINS + 1, np.int64))

    def close(self) -> None:
        if self._writing:
            self._writing.exception()
        self._stored, self._held = [], []
        self._file.close()

    def append(self, run: Run) -> None:
        self._held.append(run)
        self.n_rows, self.nnz = self.n_rows + int(run.row_starts[-1]), self.nnz + run.nnz
        self._held_bytes += 4 * int(run.word_starts[-1]) + 16 * KEY_BINS
        if self._held_bytes <= (self.budget // 3 if self._writing else self.budget):
            return
        runs, self._held, self._held_bytes = self._held, [], 0
        if not self._threaded:
            self._store(runs)
            return
        if self._writing:
            self._writing.result()
        pool = ThreadPoolExecutor(1, thread_name_prefix="fastlearn")
        self._writing = pool.submit(self._store, runs)
        pool.shutdown(wait=False)

    def _store(self, runs: list[Run]) -> None:
        """Write the runs as one, so that a chunk needs few reads however large the file grows."""
        starts = np.sum([run.word_starts for run in runs], axis=0)
        position = self._file.size
        for first, stop in cut_spans(starts, _CHUNK_WORDS):
            self._file.append(_joined(runs, starts, first, stop).data)
        kind = np.int32 if starts[-1] < 1 << 31 else np.int64  # these tables are all that grows with the input
        row_starts = np.sum([run.row_starts for run in runs], axis=0)
        self._stored.append(Run(position, starts.astype(kind), row_starts.astype(kind), 0))
        if not len(self._stored) % _STORES_A_TRIM:
            return_free_memory()

    def chunks(self, bins: range = range(KEY_BINS)) -> list[_Chunk]:
        """A plan to read every row of these bins once."""
        runs, chunks = self.runs, []
        starts = sum((run.word_starts for run in runs), np.zeros(KEY_BINS + 1, np.int64))
        for first, stop in cut_spans(starts, _CHUNK_WORDS):
            parts = min(len(runs), max(1, (starts[stop] - starts[first]) // (2 * _CHUNK_WORDS)))
            first, stop = max(first, bins.start), min(stop, bins.stop)
            chunks += [_Chunk(first, stop, slice(part, None, parts)) for part in range(parts)]
        return [
            chunk
            for chunk in chunks
            if any(run.row_starts[chunk.first] < run.row_starts[chunk.stop] for run in runs[chunk.runs])
        ]

    def read(self, chunk: _Chunk) -> Keyed:
        runs, ends = self.runs[chunk.runs], [chunk.first, chunk.stop]
        spans = [run.word_starts[ends].tolist() for run in runs]
        words, size = np.empty(sum(stop - first for first, stop in spans), np.uint32), 0
        for run, (first, stop) in zip(runs, spans, strict=True):
            room, size = words[size : size + stop - first], size + stop - first
            if isinstance(run.words, int):
                self._file.read_into(room.data, run.words + 4 * first)
            else:
                room[:] = run.words[first:stop]
        return decode(
            words, sum(int(run.row_starts[chunk.stop] - run.row_starts[chunk.first]) for run in runs), MAX_WIDTH
        )


class SpooledDataset(StoredDataset):
    """A spool, or some of its `bins`, as a learner sees it. `transform` makes the learner's examples of stored ones.

    `stats` are those of all the training data.
    """

    def __init__(
        self,
        spool: Spool,
        transform: Callable[[Keyed], Keyed],
        stats: DataStats,
        seed: int,
        budget: Budget,
        bins: range = range(KEY_BINS),
        keep: bool = True,
    ) -> None:
        starts = spool.bin_starts
        n_rows = min(int(starts[bins.stop] - starts[bins.start]), stats.n_rows)  # less a holdout
        # `transform` may add entries, as for a table's pairs of categories.
        nnz = max(whole.nnz * n_rows // max(whole.n_rows, 1) for whole in (spool, stats))
        self._spool, self._transform, self._chunks = spool, transform, spool.chunks(bins)
        super().__init__(replace(stats, n_rows=n_rows, nnz=nnz), len(self._chunks), seed, budget)
        #: Transformed chunks, if all fit beside the spool, so that further passes need not transform them again.
        self._kept: dict[int, Keyed] | None = {} if keep and 8 * nnz + 36 * n_rows < budget.kept else None

    def _chunk(self, number: int) -> Keyed:
        keyed = self._kept.get(number) if self._kept else None
        if keyed is None:
            keyed = self._transform(self._spool.read(self._chunks[number]))
            if self._kept is not None:
                self._kept[number] = keyed
        return keyed

    def _read(self, chunks: list[int]) -> Iterator[Keyed]:
        return map_ahead(self._chunk, chunks, min(self._budget.threads, len(chunks)), helping=True)

    def gather(self, bytes_per_entry: float = 8) -> Examples:
        self._kept = None
        return super().gather(bytes_per_entry)


@kernel
def _deal(source: U32In, starts: I64In, places: I64In, target: U32) -> None:
    """Copy each span of `source` to its place in `target`."""
    for key_bin in range(places.size):
        words, room = source[starts[key_bin] : starts[key_bin + 1]], target[places[key_bin] :]
        for k in range(words.size):
            room[k] = words[k]
