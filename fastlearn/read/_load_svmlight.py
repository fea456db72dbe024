"""A whole svmlight file as one matrix, with labels as numbers."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fastlearn._data import Rows
from fastlearn._system import core_count, map_ahead
from fastlearn.read._layout import Layout, Request, TrainingSchema
from fastlearn.read._options import ReadOptions
from fastlearn.read._row_checks import Audit
from fastlearn.read.formats._input import TextInput
from fastlearn.read.formats._numeric import scan
from fastlearn.read.formats._parsed import Parsed, any_in_row
from fastlearn.read.stream._blocks import Block
from fastlearn.read.stream._compression import ByteStream
from fastlearn.read.stream._sources import expand


def load(path: Any, n_features: int | None, multilabel: bool, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    options = ReadOptions(format="svmlight", multi_label=multilabel)
    layout, audit = Layout("svmlight", multilabel), Audit(options, can_skip=False)

    def parse(block: Block) -> tuple[Parsed, Any]:
        parsed, out = scan(block, layout, True, dtype)
        rows = parsed.batch.inputs
        assert isinstance(rows, Rows)
        if n_features is not None and rows.width > n_features:
            beyond = any_in_row(rows.columns >= n_features, rows.starts)
            parsed.flag(beyond, "", f"this row has a feature id of {n_features} or more, beyond n_features.")
        if multilabel:
            labels = out.labels.tolist()
            return parsed, [tuple(sorted(labels[a:b])) for a, b in pairwise(out.label_starts.tolist())]
        parsed.flag(np.diff(out.label_starts) > 1, "", "this row has several labels. Pass multilabel=True.")
        return parsed, out.labels.copy()

    pile, labels = _Pile(dtype), []
    for source in expand(path, False):
        with source.open() as file:
            stream, request = ByteStream(file, source.name), Request(source.name, options, TrainingSchema(), True)
            opened = TextInput(replace(source, layout=layout), stream, request, False)
            # An entry takes four bytes at least, and pages that are never written to cost nothing.
            pile.reserve(min((source.size or 0) // 4, 1 << 26))
            for parsed, y in map_ahead(parse, opened.blocks(), core_count()):
                audit.sound_rows(parsed, opened)
                pile.add(parsed.batch.inputs)
                labels.append(y)
    y = [row for part in labels for row in part] if multilabel else np.concatenate([np.empty(0), *labels])
    return pile.finish(n_features).to_scipy(), y


class _Pile:
    """Rows that are added to one matrix as they come, so that the memory of each block serves the next."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._columns, self._values = np.empty(0, np.uint32), np.empty(0, dtype)
        self._starts = [np.zeros(1, np.int64)]
        self._size, self._width = 0, 1

    def reserve(self, entries: int) -> None:
        if self._size + entries > self._columns.size:
            room, old = 2 * self._size + entries, (self._columns[: self._size], self._values[: self._size])
            self._columns, self._values = (np.empty(room, array.dtype) for array in old)
            self._columns[: self._size], self._values[: self._size] = old

    def add(self, rows: Any) -> None:
        self.reserve(rows.nnz)
        stop = self._size + rows.nnz
        self._columns[self._size : stop], self._values[self._size : stop] = rows.columns, rows.values
        self._starts.append(rows.starts[1:] + self._size)
        self._size, self._width = stop, max(self._width, rows.width)

    def finish(self, width: int | None) -> Rows:
        for array in (self._columns, self._values):
            array.resize(self._size, refcheck=False)  # in place; nothing else points into it
        return Rows(np.concatenate(self._starts), self._columns, self._values, width or self._width)
