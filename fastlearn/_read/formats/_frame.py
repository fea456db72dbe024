"""A DataFrame or an Arrow table, a few megabytes at a time."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fastlearn._data import Batch
from fastlearn._read._layout import ReadContext
from fastlearn._read.formats._arrow import flattened, is_list, parse_columns, plain
from fastlearn._read.formats._arrow_layout import arrow_layout
from fastlearn._read.formats._base import Input, ParsedBatch
from fastlearn._read.stream import BLOCK_BYTES, Source
from fastlearn._system import printable
from fastlearn.errors import DataError


class FrameInput(Input):
    def __init__(self, source: Source, context: ReadContext) -> None:
        self._source, self._table, self._labelled = source, source.frame, context.labelled
        self._rows = range(self._table.num_rows) if source.span is None else source.span
        if not self._table.num_columns:
            raise DataError(f"{source.name}: it has no columns.")
        self.layout = source.layout
        if self._rows and not self.layout:
            with self._reporting():
                self.layout = arrow_layout(context, self._table, container="table in memory")

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise DataError(f"{self._source.name}: a column cannot be read: {printable(error, 200)}") from None

    def with_own_labels(self, batch: Batch) -> Batch:
        layout, labels = self.layout, batch.labels
        if not (layout and labels) or len(layout.label_columns) != 1 or layout.class_names:
            return batch
        kind = plain(flattened(self._table.slice(0, 1))[layout.names[layout.label_columns[0]]]).type
        kind = pa.int64() if layout.vector_length else kind.value_type if is_list(kind) else kind
        if pa.types.is_boolean(kind):
            return replace(batch, labels=replace(labels, names=[name == "true" for name in labels.names]))
        own = int if pa.types.is_integer(kind) else float if pa.types.is_floating(kind) else str
        return replace(batch, labels=replace(labels, names=list(map(own, labels.names))))

    def _parts(self, size: int) -> Iterator[range]:
        step = max(size * len(self._rows) // max(self._source.size or 0, 8 * len(self._rows)), 1)
        return (self._rows[first : first + step] for first in range(0, len(self._rows), step))

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        assert self.layout is not None
        for rows in self._parts(BLOCK_BYTES):
            table, numbers = self._table.slice(rows.start, len(rows)), np.arange(rows.start, rows.stop)
            with self._reporting():
                parsed = parse_columns(table, self.layout, self._labelled, numbers, None)
            self.consumed = (self._source.size or 0) * (rows.stop - self._rows.start) // len(self._rows)
            yield parsed

    def locate(self, parsed: ParsedBatch, row: int) -> str:
        return f"{self._source.name}, position {parsed.locations[row]}"

    def cut(self, source: Source, target: int) -> list[Source]:
        size = source.size or 0
        return [replace(source, span=rows, size=size * len(rows) // len(self._rows)) for rows in self._parts(target)]
