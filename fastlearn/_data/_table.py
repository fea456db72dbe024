"""Rows of named columns: texts, categories and numbers, with no Python object for a cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import Int, inlined
from fastlearn._data._matrix import cut_spans
from fastlearn._data._texts import Texts
from fastlearn._values import LARGEST

ROLES = ("text", "category", "number", "date", "vector")
#: A span is a cell's start, shifted left by this, plus its length.
_LENGTH_BITS = 20
_LONGEST_CATEGORY = (1 << _LENGTH_BITS) - 1
_PADDING = np.zeros(16, np.uint8)


@inlined
def span_of(start: Int, stop: Int) -> Int:
    return np.int64(start) << _LENGTH_BITS | min(stop - start, _LONGEST_CATEGORY)


@inlined
def bounds_of(span: Int) -> tuple[Int, Int]:
    return span >> _LENGTH_BITS, (span >> _LENGTH_BITS) + (span & _LONGEST_CATEGORY)


def spans_of(cells: Texts) -> NDArray[np.int64]:
    return cells.offsets[:-1] << _LENGTH_BITS | np.minimum(np.diff(cells.offsets), _LONGEST_CATEGORY)


class TableColumn(NamedTuple):
    name: str
    role: str
    #: How many of a table's `numbers` it has.
    size: int = 0


@dataclass(frozen=True)
class Table:
    """Each kind of column keeps the order that it has in `columns`."""

    columns: tuple[TableColumn, ...]
    texts: tuple[Texts, ...]
    #: Each row's numbers, dates as seconds since 1970, and vectors. NaN is missing, and ±`LARGEST` is infinite.
    numbers: NDArray[np.float64]
    #: For each row, where in `data` each of its categories is.
    spans: NDArray[np.int64]
    #: It ends in 16 spare bytes, so that kernels may read whole words.
    data: NDArray[np.uint8]

    @classmethod
    def of(
        cls,
        columns: tuple[TableColumn, ...],
        texts: Sequence[Texts],
        numbers: NDArray[np.float64],
        spans: NDArray[np.int64],
        data: NDArray[np.uint8],
    ) -> "Table":
        """From `data` that has no spare bytes."""
        return cls(columns, tuple(texts), numbers, spans, np.concatenate([data if spans.size else data[:0], _PADDING]))

    @property
    def kind(self) -> str:
        return "table"

    @property
    def documents(self) -> Sequence[str]:
        return _Descriptions(self)

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def n_bytes(self) -> int:
        return self.numbers.nbytes + 2 * self.spans.nbytes + sum(texts.n_bytes for texts in self.texts)

    def cuts(self, size: int) -> list[tuple[int, int]]:
        if self.n_bytes <= size:
            return [(0, self.n_rows)]
        cells = 8 * self.numbers.shape[1] + 16 * self.spans.shape[1]
        return cut_spans(sum((texts.offsets for texts in self.texts), np.arange(self.n_rows + 1) * cells), size)

    def slice(self, first: int, stop: int) -> "Table":
        texts = tuple(own[first:stop] for own in self.texts)
        return Table(self.columns, texts, self.numbers[first:stop], self.spans[first:stop], self.data)

    def take(self, order: NDArray[np.integer]) -> "Table":
        """A few rows get their own `data`, so that they do not keep that of all in memory."""
        texts, spans = tuple(own.take(order) for own in self.texts), self.spans.take(order, axis=0)
        taken = Table(self.columns, texts, self.numbers.take(order, axis=0), spans, self.data)
        return taken if 2 * len(order) > self.n_rows else _packed([taken], texts)

    def joined(self, later: Sequence["Table"]) -> "Table":
        if not later:
            return self
        texts = [own.joined([part.texts[k] for part in later]) for k, own in enumerate(self.texts)]
        return _packed([self, *later], texts)

    def place(self, column: int) -> Any:
        """Where a column is: its number among the texts or the categories, or its slice of the numbers."""
        own, before = self.columns[column], self.columns[:column]
        first = sum(other.size for other in before)
        return slice(first, first + own.size) if own.size else sum(other.role == own.role for other in before)

    def with_columns(self, wanted: Sequence[int]) -> "Table":
        """The table of these rising columns alone."""
        texts, spans = ([self.place(c) for c in wanted if self.columns[c].role == role] for role in ROLES[:2])
        numbers = [self.numbers[:, :0], *(self.numbers[:, self.place(c)] for c in wanted if self.columns[c].size)]
        columns, cells = tuple(self.columns[c] for c in wanted), np.ascontiguousarray(self.spans[:, spans])
        return Table(columns, tuple(self.texts[k] for k in texts), np.hstack(numbers), cells, self.data)

    def categories(self, spans: NDArray[np.int64]) -> Texts:
        """The cells that some of the `spans` stand for."""
        starts = spans.ravel() >> _LENGTH_BITS
        return Texts.from_spans(self.data, starts, starts + (spans.ravel() & _LONGEST_CATEGORY))

    def with_shuffled(self, column: int, order: NDArray[np.integer]) -> "Table":
        """The table with one column's cells in another order."""
        place, own = self.place(column), self.columns[column]
        if own.role == "text":
            return replace(self, texts=tuple(t.take(order) if k == place else t for k, t in enumerate(self.texts)))
        cells: Any = (self.numbers if own.size else self.spans).copy()
        cells[:, place] = cells[order, place]
        return replace(self, numbers=cells) if own.size else replace(self, spans=cells)

    def cell(self, row: int, column: int) -> str:
        """A cell as a person would write it."""
        role, place = self.columns[column].role, self.place(column)
        if role == "text":
            return str(self.texts[place][row])
        if role == "category":
            return self.categories(self.spans[row, place : place + 1])[0].strip()
        value = self.numbers[row, place][0]
        if np.isnan(value):
            return ""
        if abs(value) == LARGEST:
            return str(value * np.inf)
        if role == "date":
            return str(np.datetime64(int(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return f"{value:.12g}" if role == "number" else f"[{value:.3g}, ...]"

    def for_users(self) -> Any:
        """An Arrow table, whose types give each column its role again."""
        import pyarrow as pa

        def array(column: int) -> Any:
            role, place = self.columns[column].role, self.place(column)
            if role in ("text", "category"):
                cells = self.texts[place] if role == "text" else self.categories(self.spans[:, place])
                buffers = map(pa.py_buffer, (cells.offsets, cells.data))
                strings = pa.LargeStringArray.from_buffers(self.n_rows, *buffers)
                return strings if role == "text" else strings.dictionary_encode()
            values = self.numbers[:, place].ravel()
            if role == "date":
                return pa.array(values.astype("datetime64[s]"))
            values = np.where(np.abs(values) == LARGEST, np.copysign(np.inf, values), values)
            return pa.FixedSizeListArray.from_arrays(values, self.columns[column].size) if role == "vector" else values

        return pa.table({column.name: array(k) for k, column in enumerate(self.columns)})


def _packed(parts: Sequence[Table], texts: Sequence[Texts]) -> Table:
    """One table, whose `data` holds nothing but its cells."""
    first, *others = (part.categories(part.spans) for part in parts)
    cells, numbers = first.joined(others), np.concatenate([part.numbers for part in parts])
    spans = spans_of(cells).reshape(len(numbers), parts[0].spans.shape[1])
    return Table.of(parts[0].columns, texts, numbers, spans, cells.data)


class _Descriptions(Sequence[str]):
    """Each row as one line, which is made only when it is shown."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def __len__(self) -> int:
        return self._table.n_rows

    def __getitem__(self, row: Any) -> Any:
        cells = ((column.name, self._table.cell(row, k)) for k, column in enumerate(self._table.columns[:50]))
        return "; ".join(f"{name} = {cell}" for name, cell in cells if cell)
