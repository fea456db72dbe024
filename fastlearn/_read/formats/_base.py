"""What every format gives the reader: an opened `Input`, and batches that still hold their bad rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, ExtentIndex, Extents, Labels, starts_of
from fastlearn._read._layout import Layout
from fastlearn._read.detect import as_name
from fastlearn._read.stream import NEWLINE, LineBlock, Source


class BadRows(NamedTuple):
    """Rows that are bad for one cause."""

    #: A few words, by which skipped rows are counted.
    cause: str
    rows: NDArray[np.intp]
    #: What is wrong with a row and what to do, in whole sentences. With None, the rows are skipped without an error.
    explain: Callable[[int], str] | None


@dataclass
class ParsedBatch:
    batch: Batch
    #: Where each row is: its offset in `block`, or with no block its number in the file, or its own file's name.
    locations: Any
    block: LineBlock | None = None
    bad_rows: list[BadRows] = field(default_factory=list)
    #: Rows whose text is null or absent, and so is read as empty.
    missing_texts: int = 0
    #: The layout that the rows were parsed by, if it has been settled further since the file's head.
    layout: Layout | None = None
    #: Where in `block` the rows end, if another starts there.
    end: int | None = None
    #: The `Cells`, the Arrow table or the lists of values that the rows were taken from, for a `Keeper`.
    cells: Any = None
    #: Where the block's line feeds are, if the parser has found them all.
    line_ends: NDArray[np.intp] | None = None

    @property
    def line_feeds(self) -> NDArray[np.intp]:
        assert self.block is not None
        return np.flatnonzero(self.block.array == NEWLINE) if self.line_ends is None else self.line_ends

    @property
    def good_rows(self) -> NDArray[np.intp]:
        good = np.ones(self.batch.n_rows, bool)
        for bad in self.bad_rows:
            good[bad.rows] = False
        return np.flatnonzero(good)

    def flag(self, bad: NDArray[np.bool_], cause: str, explain: Callable[[int], str] | str | None) -> None:
        """Mark the rows where `bad` is true. A row that is marked twice is reported under its first cause."""
        if bad.any():
            explain_row = (lambda _: explain) if isinstance(explain, str) else explain
            self.bad_rows.append(BadRows(cause, np.flatnonzero(bad), explain_row))


class Packaging(NamedTuple):
    """How a file holds its rows, so that another can be written like it."""

    #: The innermost first.
    compressions: tuple[str, ...] = ()
    #: The name of the file inside a zip archive.
    member: str = ""
    #: A text's byte-order mark.
    mark: bytes = b""
    #: For Parquet: the compression of its pages, and its Arrow schema if that is known.
    parquet_codec: str | None = None
    schema: Any = None


class Input:
    """What the reader needs of a text file, a Parquet file or a folder."""

    _source: Source
    #: None if there are no rows.
    layout: Layout | None = None
    #: Bytes on disk that have been read.
    consumed = 0
    #: A text file's encoding, once a byte beyond ASCII has been seen.
    encoding: str | None = None
    #: The code page that was guessed for it, if one was.
    guessed_encoding: str | None = None
    #: How a text file is stored, such as "utf-8, gzip".
    storage: str | None = None
    packaging = Packaging()
    #: A text file's title and header, once its first rows have been read.
    heading = b""

    def as_stored(self, lines: bytes) -> bytes:
        """Some of the lines that were read, in the file's own encoding and with its line ends."""
        return lines

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        """The rows of an input that has a layout."""
        raise NotImplementedError

    def with_own_labels(self, batch: Batch) -> Batch:
        """A checked batch's labels are strings. Those of a frame get their column's type back."""
        return batch

    def locate(self, parsed: ParsedBatch, row: int) -> str:
        """Where a row is, such as `train.csv:812`, for the start of a message."""
        return f"{self._source.name}, row {parsed.locations[row]}"

    def cut(self, source: Source, target: int) -> list[Source]:
        """`source`, which is this input, as shards of about `target` bytes."""
        return [source]

    def extents(self, parsed: ParsedBatch, index: ExtentIndex) -> Extents | None:
        """Where the good rows lie, for the `index`. None if they cannot be read again by seeking."""
        return None


def make_labels(values: Sequence[object], codes: NDArray[np.integer], starts: NDArray[np.int64] | None) -> Labels:
    """Labels for rows that have `values[code]` for each of `codes[starts[i]:starts[i + 1]]`, or one code each.

    Empty names are left out. Only the distinct values are handled in Python.
    """
    starts = np.arange(codes.size + 1) if starts is None else starts
    numbers: dict[str, int] = {}
    known = [numbers.setdefault(name, len(numbers)) if name else -1 for name in map(as_name, values)]
    codes = np.array(known, np.int32)[codes]
    if -1 in known:
        codes, starts = codes[codes >= 0], starts_of(codes >= 0)[starts]
    counts = np.diff(starts)
    if counts.max(initial=0) > 1:  # a row may name a label twice
        rows = np.repeat(np.arange(counts.size), counts)
        first = np.sort(np.unique(rows * len(numbers) + codes, return_index=True)[1])
        codes, starts = codes[first], np.searchsorted(first, starts)
    return Labels.of(list(numbers), codes, starts)
