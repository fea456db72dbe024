"""Examples kept for shuffled passes: in memory up to a budget, and in a temporary file beyond it.

Each row gets a random key from the seed and its number, and the rows come back in order of their keys. That order is
a true shuffle, and it does not depend on the budget, the threads or how the input was cut into batches. To get it
without sorting the file, each stored *run* is grouped into *pieces* by the top bits of the key, and a *draw* takes
the same few pieces from every run.
"""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U32, I64In, U32In, kernel
from fastlearn._data._dataset import Dataset, Examples, MemoryDataset, stack_examples
from fastlearn._data._matrix import MAX_WIDTH, Rows, cut_spans, starts_of
from fastlearn._data._records import decode, encode
from fastlearn._system import format_size, map_ahead, require_memory, return_free_memory
from fastlearn.errors import DataError

_PIECE_BITS = 12
KEY_RANGES = 1 << _PIECE_BITS
_DRAW_WORDS = 1 << 20
_STORES_A_TRIM = 4


class Run(NamedTuple):
    """Records grouped by piece."""

    #: The records, or where in the file they start.
    words: NDArray[np.uint32] | int
    #: Where each piece starts, in words and in rows.
    word_starts: NDArray[Any]
    row_starts: NDArray[Any]
    nnz: int


class _Draw(NamedTuple):
    first: int
    stop: int
    #: Which of the runs: all, unless a single piece is too large for a draw.
    runs: slice


def row_keys(first_row: int, n_rows: int, seed: int) -> NDArray[np.uint32]:
    """A random number for each row, by SplitMix64."""
    state = (
        np.arange(n_rows, dtype=np.uint64) + np.uint64((first_row + 1 + seed * 0xD1342543DE82EF95) % 2**64)
    ) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(32)).astype(np.uint32)


def make_run(examples: Examples, keys: NDArray[np.uint32]) -> Run:
    pieces = (keys >> (32 - _PIECE_BITS)).astype(np.uint16)
    words, starts = encode(examples, keys, np.argsort(pieces, kind="stable"))
    row_starts = starts_of(np.bincount(pieces, minlength=KEY_RANGES))
    return Run(words, starts[row_starts], row_starts, examples.rows.nnz)


def _joined(runs: list[Run], starts: NDArray[np.int64], first: int, stop: int) -> NDArray[np.uint32]:
    """Some pieces of all the runs, piece by piece. `starts` is the sum of the runs' `word_starts`."""
    words, places = np.empty(starts[stop] - starts[first], np.uint32), starts[first:stop] - starts[first]
    for run in runs:
        assert not isinstance(run.words, int)
        _deal(run.words, run.word_starts[first : stop + 1], places, words)
        places = places + np.diff(run.word_starts[first : stop + 1])
    return words


class Spool:
    """Close it to free the space. The file has no name, so it also goes away if the process is killed.

    With `threaded`, once the budget has been filled, a thread writes one third of it while another fills.
    """

    def __init__(self, budget: int, threaded: bool = False) -> None:
        self.budget, self._threaded = budget, threaded
        self.n_rows = self.nnz = 0
        self._stored: list[Run] = []
        self._held: list[Run] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._writing: Future[None] | None = None
        self._lock = threading.Lock()

    @property
    def runs(self) -> list[Run]:
        """Every run, once all can be read."""
        if self._writing:
            self._writing.result()
        return self._stored + self._held

    def close(self) -> None:
        if self._writing:
            self._writing.exception()
        self._stored, self._held = [], []
        if self._file:
            with contextlib.suppress(OSError):  # a full disk has been reported already
                self._file.close()

    def append(self, run: Run) -> None:
        self._held.append(run)
        self.n_rows, self.nnz = self.n_rows + int(run.row_starts[-1]), self.nnz + run.nnz
        self._held_bytes += 4 * int(run.word_starts[-1]) + 16 * KEY_RANGES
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
        """Write the runs as one, so that a draw needs few reads however large the file grows."""
        starts = np.sum([run.word_starts for run in runs], axis=0)
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="fastlearn-")  # noqa: SIM115
            position = self._file.seek(0, 2)
            for first, stop in cut_spans(starts, _DRAW_WORDS):
                self._file.write(_joined(runs, starts, first, stop).data)
            self._file.flush()
        except OSError as error:
            advice = "Set TMPDIR to a folder with free space of 1.5 times the uncompressed input."
            raise OSError(error.errno, f"{error.strerror} in {tempfile.gettempdir()}. {advice}") from None
        kind = np.int32 if starts[-1] < 1 << 31 else np.int64  # these tables are all that grows with the input
        row_starts = np.sum([run.row_starts for run in runs], axis=0)
        self._stored.append(Run(position, starts.astype(kind), row_starts.astype(kind), 0))
        if not len(self._stored) % _STORES_A_TRIM:
            return_free_memory()

    def draws(self) -> list[_Draw]:
        """A plan to read every row once."""
        runs, draws = self.runs, []
        starts = sum((run.word_starts for run in runs), np.zeros(KEY_RANGES + 1, np.int64))
        for first, stop in cut_spans(starts, _DRAW_WORDS):
            parts = min(len(runs), max(1, (starts[stop] - starts[first]) // (2 * _DRAW_WORDS)))
            draws += [_Draw(first, stop, slice(part, None, parts)) for part in range(parts)]
        return [
            draw
            for draw in draws
            if any(run.row_starts[draw.first] < run.row_starts[draw.stop] for run in runs[draw.runs])
        ]

    def read(self, draw: _Draw) -> Examples:
        runs, ends = self.runs[draw.runs], [draw.first, draw.stop]
        spans = [run.word_starts[ends].tolist() for run in runs]
        words, size = np.empty(sum(stop - first for first, stop in spans), np.uint32), 0
        for run, (first, stop) in zip(runs, spans, strict=True):
            room, size = words[size : size + stop - first], size + stop - first
            if isinstance(run.words, int):
                self._read_into(room, run.words + 4 * first)
            else:
                room[:] = run.words[first:stop]
        return decode(
            words, sum(int(run.row_starts[draw.stop] - run.row_starts[draw.first]) for run in runs), MAX_WIDTH
        )

    def _read_into(self, room: NDArray[np.uint32], position: int) -> None:
        assert self._file
        with self._lock:
            self._file.seek(position)
            if self._file.readinto(room.data) != room.nbytes:  # type: ignore[attr-defined]
                raise OSError("The temporary file of training rows was cut short.")


class SpooledDataset(Dataset):
    """A spool as a learner sees it: `prepare` gives its rows their final columns and values, on `threads` threads.

    Label `code` is class `positions[code]`. The rows lie in the order of `seed` already. `memory` is a user's limit.
    """

    def __init__(
        self,
        spool: Spool,
        prepare: Callable[[Rows], Rows],
        *,
        width: int,
        positions: NDArray[np.integer],
        class_totals: NDArray[np.float64],
        multi_label: bool,
        normalised: bool,
        seed: int,
        threads: int,
        memory: int | None = None,
    ) -> None:
        self.n_rows, self.nnz, self.width = spool.n_rows, spool.nnz, width
        self.class_totals, self.multi_label, self.normalised = class_totals, multi_label, normalised
        self._spool, self._prepare, self._positions = spool, prepare, positions.astype(np.int32)
        self._seed, self._threads, self._memory = seed, threads, memory
        self._factors: NDArray[np.float64] | None = None
        self._draws = spool.draws()
        #: Prepared draws, if all fit beside the spool, so that further passes need not prepare them again.
        self._kept: dict[int, Examples] | None = {} if 8 * spool.nnz + 28 * spool.n_rows < 2 * spool.budget else None

    def _draw(self, number: int) -> Examples:
        examples = self._kept.get(number) if self._kept else None
        if examples is None:
            examples = self._spool.read(self._draws[number])
            examples = examples._replace(rows=self._prepare(examples.rows), labels=self._positions[examples.labels])
            if self._kept is not None:
                self._kept[number] = examples
        return examples if self._factors is None else examples.weighted(self._factors)

    def batches(self) -> Iterator[Examples]:
        return map_ahead(self._draw, range(len(self._draws)), min(self._threads, len(self._draws)))

    def shuffled(self, seed: int, which: slice = slice(None)) -> Iterator[tuple[Examples, NDArray[np.int64]]]:
        as_stored, count = seed == self._seed, len(self._draws)
        numbers = (np.arange(count) if as_stored else np.random.default_rng(seed).permutation(count))[which].tolist()
        drawn = map_ahead(self._draw, numbers, min(self._threads, len(numbers)))
        for number, examples in zip(numbers, drawn, strict=True):
            if as_stored:
                yield examples, np.arange(examples.rows.n_rows)
            else:
                yield from MemoryDataset(examples, 0, self.multi_label).shuffled(seed + number)

    def last_shuffled(self, seed: int) -> tuple[Examples, NDArray[np.int64]]:
        return list(self.shuffled(seed, slice(-1, None)))[-1]

    def gather(self, bytes_per_entry: float = 8) -> Examples:
        size, what = (
            max(bytes_per_entry, 16) * self.nnz + 50 * self.n_rows,
            f"Holding all {self.n_rows:,} rows in memory",
        )
        advice = "Use a model that streams (svm, logistic, nb), fewer rows, or --ngrams 1."
        if self._memory and size > self._memory:
            raise DataError(f"{what} would take {format_size(size)}, which is more than --memory allows. {advice}")
        require_memory(size, what, advice)
        self._kept = None
        return stack_examples(list(self.batches()))

    def weigh_classes(self, factors: NDArray[np.float64]) -> None:
        self._factors = factors if self._factors is None else self._factors * factors
        self.class_totals = self.class_totals * factors


@kernel
def _deal(source: U32In, starts: I64In, places: I64In, target: U32) -> None:
    """Copy each span of `source` to its place in `target`."""
    for piece in range(places.size):
        words, room = source[starts[piece] : starts[piece + 1]], target[places[piece] :]
        for k in range(words.size):
            room[k] = words[k]
