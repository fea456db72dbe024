"""Parquet, a few megabytes of the chosen columns at a time."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastlearn._data import Batch, ExtentIndex, Extents, Ranges
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import SAMPLE_BYTES, SAMPLE_ROWS
from fastlearn._read.formats._arrow import parse_columns
from fastlearn._read.formats._arrow_layout import arrow_layout, used_columns
from fastlearn._read.formats._base import Input, Packaging, ParsedBatch
from fastlearn._read.formats._containers import seekable
from fastlearn._read.stream import BLOCK_BYTES, ByteStream, Source
from fastlearn._system import printable
from fastlearn.errors import DataError

_SAMPLED_GROUPS = 10
_CODECS = ("SNAPPY", "GZIP", "BROTLI", "ZSTD")


class ParquetInput(Input):
    def __init__(self, source: Source, stream: ByteStream, context: ReadContext, stack: contextlib.ExitStack) -> None:
        self._source, self._labelled, self._packed = source, context.labelled, stream.compressions
        with self._reporting():
            file = seekable(source, stream, stack)
            self._file = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
            metadata = self._file.metadata
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            #: The rows and the uncompressed bytes of each row group.
            self._groups = [(group.num_rows, group.total_byte_size) for group in groups]
            codec = metadata.row_group(0).column(0).compression if self._groups and metadata.num_columns else "NONE"
            codec = codec if codec in _CODECS else "LZ4" if codec.startswith("LZ4") else "NONE"
            self.packaging = Packaging(self._packed, context.member or "", b"", codec, self._file.schema_arrow)
            self.layout = source.layout or (self._detect(context) if metadata.num_rows else None)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowNotImplementedError as error:
            raise DataError(f"{self._source.name}: a column's type cannot be read: {printable(error, 200)}") from None
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DataError(
                f"{self._source.name}: cannot be read as Parquet, and may be truncated or damaged: "
                f"{printable(error, 200)}"
            ) from None

    def _detect(self, context: ReadContext) -> Layout:
        """From the heads of row groups all over the file, since a group can be entered only at its start."""
        filled = [group for group, (rows, _) in enumerate(self._groups) if rows]
        groups = sorted({filled[k] for k in np.linspace(0, len(filled) - 1, _SAMPLED_GROUPS, dtype=int).tolist()})
        groups, batches = groups[:1] if context.schema.kind else groups, []
        for group in groups:
            size = 0
            for batch in self._file.iter_batches(SAMPLE_ROWS // len(groups), [group], use_threads=False):
                batches.append(batch)
                if (size := size + batch.get_total_buffer_size()) > SAMPLE_BYTES // len(groups):
                    break
        if not batches:
            raise OSError("its rows are missing")
        rows, whole = pa.Table.from_batches(batches), functools.cache(lambda name: self._file.read([name]))
        is_head = rows.num_rows < self._file.metadata.num_rows and len(filled) < 4 and not context.schema.kind
        return arrow_layout(context, rows, whole if is_head else None)

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        if (layout := self.layout) is None:
            return
        names = [layout.names[column] for column in used_columns(layout, self._labelled)]
        span = range(len(self._groups)) if self._source.span is None else self._source.span
        first = row = sum(rows for rows, _ in self._groups[: span.start])
        total = sum(self._groups[group][0] for group in span)
        with self._reporting():
            for table in self._tables(span, names):
                yield parse_columns(table, layout, self._labelled, np.arange(row, row + table.num_rows) + 1, None)
                row += table.num_rows
                self.consumed = (self._source.size or 0) * (row - first) // max(total, 1)
            if row - first != total:
                raise OSError(f"it should hold {total:,} rows, but gave {row - first:,}")

    def _tables(self, groups: range, names: list[str]) -> Iterator[Any]:
        """The columns, in tables of about a block's size."""
        held, size = [], 0
        for group in groups:
            rows, stored = self._groups[group]
            # A dictionary makes repeated texts look small, so no more than 4,096 rows are decoded at once.
            step = max(1, min(4096, BLOCK_BYTES * rows // max(stored, 1)))
            for batch in self._file.iter_batches(step, [group], names, use_threads=False):
                held.append(batch)
                size += batch.get_total_buffer_size()
                if size >= 0.75 * BLOCK_BYTES:
                    yield pa.Table.from_batches(held)
                    held, size = [], 0
        if held:
            yield pa.Table.from_batches(held)

    def cut(self, source: Source, target: int) -> list[Source]:
        size, sizes = source.size or 0, [stored for _, stored in self._groups]
        edges = pairwise(_group_starts(sizes, target))
        return [replace(source, span=range(a, b), size=size * sum(sizes[a:b]) // max(sum(sizes), 1)) for a, b in edges]

    def extents(self, parsed: ParsedBatch, index: ExtentIndex) -> Extents | None:
        """The row groups that end among these rows. A group cannot be read in part."""
        if self._source.path is None or self._source.span or self._packed or parsed.bad_rows or self.layout is None:
            return None
        rows, batch = np.array([rows for rows, _ in self._groups]), parsed.batch
        groups = np.flatnonzero(np.isin(np.cumsum(rows), parsed.locations) & (rows > 0))
        sizes = rows[groups] * batch.n_bytes // max(batch.n_rows, 1)
        return Extents(_GroupParser(self.layout), self._source.path, groups, groups + 1, rows[groups], sizes)


class _GroupParser(NamedTuple):
    layout: Layout

    def read(self, ranges: Sequence[Ranges]) -> Batch | None:
        names, parts = [self.layout.names[column] for column in used_columns(self.layout, True)], []
        for path, groups, _ in ranges:
            try:
                with pq.ParquetFile(path, pre_buffer=False) as file:
                    table = file.read_row_groups(groups, names, use_threads=False)
                parts.append(parse_columns(table, self.layout, True, None, None))
            except (pa.ArrowException, LookupError):
                return None
        return None if any(part.bad_rows for part in parts) else parts[0].batch.joined([p.batch for p in parts[1:]])


def _group_starts(sizes: list[int], target: int) -> Iterator[int]:
    held = target
    for group, size in enumerate(sizes):
        if held >= target:
            held = 0
            yield group
        held += size
    yield len(sizes)
