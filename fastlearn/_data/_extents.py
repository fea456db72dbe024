"""Shuffling large files where they lie.

An *extent* is a few kilobytes of consecutive rows. The input is cut into as many equal stretches as a *window* has
extents, and each window takes one extent from every stretch, at random, and shuffles their rows. Every window is thus
an even sample of the whole input, however that is sorted. This is block and buffer shuffling, with stratified blocks.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._batch import Batch
from fastlearn._data._matrix import starts_of
from fastlearn._system import ScratchFile
from fastlearn.errors import DataError

_EXTENT_BYTES = 1 << 15
_WINDOW_EXTENTS = 96
_FEWEST_STRETCHES = 24
_BYTES_A_ROW = 24  # a row takes as much memory in a batch as so much more text would
_EXTENTS_A_CLASS = 64  # with fewer, a file that is sorted by label would show each class too seldom
_TOO_MANY = 1 << 22  # extents; skipped rows cut them short

#: A file's path, or the copy that compressed files are unpacked into.
Place = str | ScratchFile
#: Where some of a place's extents start and stop.
Ranges = tuple[Place, list[int], list[int]]


class ExtentParser(Protocol):
    """Equal for files that are parsed alike, whose extents can then be parsed together."""

    def read(self, ranges: Sequence[Ranges]) -> Batch | None:
        """The rows in these extents, or None if any is bad."""


class Extents(NamedTuple):
    """Some extents of one file. They start and stop at whatever their parser counts: bytes, or row groups."""

    parser: ExtentParser
    place: Place
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    rows: NDArray[np.int64]
    #: The bytes that each takes once it is read.
    sizes: NDArray[np.int64]


class ExtentIndex:
    """Where an input's rows lie. A reader fills it while it checks them. Close its `copy`."""

    def __init__(self, input_bytes: int, seed: int) -> None:
        self.extent_bytes, self.copy = _EXTENT_BYTES, ScratchFile()
        self._seed, self._most_classes = seed, input_bytes // self.extent_bytes // _EXTENTS_A_CLASS
        self._parsers: dict[ExtentParser, int] = {}
        self._files: dict[tuple[int, Place], int] = {}
        self._parts: list[NDArray[np.int64]] = []
        self._count, self._whole = 0, True

    def add(self, extents: Extents | None) -> None:
        """Note the next rows. None stands for rows that cannot be found again."""
        self._whole = self._whole and extents is not None and self._count < _TOO_MANY
        if self._whole and extents is not None:
            parser = self._parsers.setdefault(extents.parser, len(self._parsers))
            file = self._files.setdefault((parser, extents.place), len(self._files))
            self._parts.append(np.stack([np.full(extents.rows.size, file), *extents[2:]]))
            self._count += extents.rows.size

    def may_suit(self, n_classes: int) -> bool:
        """False as soon as it is clear that the input will need a spool."""
        return self._whole and n_classes <= self._most_classes

    def suits(self, n_classes: int, most_bytes: int) -> bool:
        """Once all is read: whether windows mix the rows well enough, and hold at most `most_bytes` each."""
        if not self.may_suit(n_classes) or self._count < _EXTENTS_A_CLASS * n_classes:
            return False
        sizes = (self._table[-1] + _BYTES_A_ROW * self._table[3])[self.windows].sum(axis=1)
        return bool(sizes.max() <= max(most_bytes, 2 * _WINDOW_EXTENTS * self.extent_bytes))

    @functools.cached_property
    def _table(self) -> NDArray[np.int64]:
        """Each extent's file, start, stop, rows and size, as a column. A last, empty extent fills up the windows."""
        parts, self._parts = self._parts, []
        return np.hstack([*parts, np.zeros((5, 1), np.int64)])

    @functools.cached_property
    def _first_rows(self) -> NDArray[np.int64]:
        return starts_of(self._table[3])

    @functools.cached_property
    def windows(self) -> NDArray[np.int64]:
        """Each window's extents, as a row."""
        wanted = -(-int(self._table[-1].sum()) // (_WINDOW_EXTENTS * self.extent_bytes))
        n_windows = max(min(wanted, self._count // _FEWEST_STRETCHES), 1)
        stretches = np.arange(-(-self._count // n_windows) * n_windows).clip(max=self._count).reshape(-1, n_windows)
        return np.random.default_rng(self._seed).permuted(stretches, axis=1).T

    def read(self, window: int) -> tuple[Batch, NDArray[np.int64]]:
        """A window's rows, shuffled, and their numbers in the input."""
        extents = self.windows[window][self.windows[window] < self._count]
        groups = list(self._by_parser(extents))
        first, *others = (self._parse(parser, own) for parser, own in groups)
        firsts, rows = (
            column[np.concatenate([own for _, own in groups])] for column in (self._first_rows, self._table[3])
        )
        numbers = np.repeat(firsts - starts_of(rows)[:-1], rows) + np.arange(rows.sum())
        order = np.random.default_rng([self._seed, window]).permutation(numbers.size)
        return first.joined(others).take(order), numbers[order]

    @functools.cached_property
    def _sources(self) -> tuple[NDArray[np.int64], list[Place]]:
        """Each file's parser, and its place."""
        return np.array([parser for parser, _ in self._files]), [place for _, place in self._files]

    def _by_parser(self, extents: NDArray[np.int64]) -> Iterator[tuple[ExtentParser, NDArray[np.int64]]]:
        parsers, used = list(self._parsers), self._sources[0][self._table[0, extents]]
        return ((parsers[parser], extents[used == parser]) for parser in sorted(set(used.tolist())))

    def _parse(self, parser: ExtentParser, extents: NDArray[np.int64]) -> Batch:
        files, starts, stops, rows, _ = self._table[:, extents]
        edges = itertools.pairwise([0, *(np.flatnonzero(np.diff(files)) + 1).tolist(), files.size])
        ranges = [(self._sources[1][files[a]], starts[a:b].tolist(), stops[a:b].tolist()) for a, b in edges]
        batch = parser.read(ranges)
        if batch is None or batch.n_rows != rows.sum():
            raise changed_while_read([place for place, _, _ in ranges if isinstance(place, str)])
        return batch


def changed_while_read(paths: Sequence[str] = ()) -> DataError:
    name = paths[0] if len(paths) == 1 else "An input file"
    return DataError(f"{name} changed while it was being read. Train on a copy, or once it has been written.")
