"""Numbers for the columns that occur, so that a learner's tables follow the data and not the matrix's width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, I64, U32, U32In, kernel
from fastlearn._core._model_file import Section
from fastlearn._data import MAX_WIDTH, Rows, entries
from fastlearn._system import require_memory

_ALWAYS_NARROW = 1 << 16  # up to this width, numbering the columns would save too little
_WIDEST_TABLE = 1 << 25  # beyond this width, columns are searched for, not looked up
_MOST_UNLISTED = 1 << 26  # a file may declare this many columns, and one more for each bit that it holds


class ColumnIndex:
    """Gives each column a *slot*: 0, 1, 2... A column keeps its slot for good.

    While the matrices are narrow, column `j` has slot `j` and nothing is copied.
    """

    def __init__(self, columns: NDArray[np.integer] | None = None) -> None:
        listed = np.ascontiguousarray([] if columns is None else columns, np.uint32)
        self.size = listed.size
        self._plain = bool(np.array_equal(listed, np.arange(self.size, dtype=np.uint32)))
        self._listed: NDArray[np.uint32] | None = listed
        self._table: NDArray[np.uint32] | None = None

    @classmethod
    def first(cls, width: int) -> "ColumnIndex":
        """The index of columns 0 to `width - 1`, which takes no memory."""
        self = cls()
        self.widen(width)
        return self

    @property
    def columns(self) -> NDArray[np.uint32]:
        """The column that each slot stands for."""
        if self._listed is None:
            self._listed = np.arange(self.size, dtype=np.uint32)
        return self._listed

    @property
    def width(self) -> int:
        """One more than the largest column."""
        return self.size if self._plain else int(self.columns.max()) + 1

    def widen(self, width: int) -> None:
        """Give a slot to every column below `width`."""
        if not self._plain:
            self.add(np.arange(width, dtype=np.uint32))
        elif width > self.size:
            self.size, self._listed, self._table = width, None, None

    def add(self, columns: NDArray[np.uint32]) -> None:
        """Give slots, in rising order of column, to those of `columns` that have none."""
        new = columns[self.find(columns) < 0] if self.size else columns
        if not new.size:
            return
        if new.size > 1 << 16 and new.max() < _WIDEST_TABLE:
            present = np.zeros(int(new.max()) + 1, bool)
            present[new] = True
            new = np.flatnonzero(present).astype(np.uint32)
        else:
            new = np.unique(new)
        self._plain = self._plain and int(new[-1]) == self.size + new.size - 1
        if self._table is not None and new[-1] < self._table.size - 1:
            self._table[new] = np.arange(self.size + 1, self.size + new.size + 1)
        else:
            self._table = None
        self._listed, self.size = np.concatenate([self.columns, new]), self.size + new.size

    def admit(self, rows: Rows) -> Rows:
        """Give slots to the matrix's columns, and return it with slots for columns."""
        if self._plain and rows.width <= max(_ALWAYS_NARROW, self.size + rows.nnz // 16):
            self.widen(rows.width)
        else:
            self.add(rows.trimmed().columns)
        return self.translate(rows)

    def find(self, columns: NDArray[np.uint32]) -> NDArray[np.int32]:
        """The slot of each column, or -1."""
        table = self._lookup_table()
        if table is not None:
            return table.take(columns, mode="clip").view(np.int32) - 1
        order = np.argsort(self.columns)
        slots = order.take(np.searchsorted(self.columns[order], columns), mode="clip")
        return np.where(self.columns[slots] == columns, slots, -1).astype(np.int32)

    def translate(self, rows: Rows) -> Rows:
        """The matrix with slots for columns. Columns that have no slot are left out."""
        if self._plain and rows.width <= self.size:
            return Rows(rows.starts, rows.columns, rows.values, self.size)
        table = self._lookup_table()
        if table is None:
            rows = rows.trimmed()
            rows = rows._replace(columns=self.find(rows.columns).view(np.uint32))
            table = np.append(np.arange(1, self.size + 1), 0).astype(np.uint32)
        starts = np.empty(rows.n_rows + 1, np.int64)
        columns, values = np.empty(rows.nnz + 1, np.uint32), np.empty(rows.nnz + 1, np.float32)
        _translate(rows, table, starts, columns, values)
        return Rows(starts, columns[: starts[-1]], values[: starts[-1]], self.size)

    def expand(self, by_slot: NDArray[Any], width: int, fill: Any = 0) -> NDArray[Any]:
        """An array whose last axis runs over slots, as one whose last axis runs over `width` columns."""
        shape = (*by_slot.shape[:-1], width)
        require_memory(
            float(np.prod(shape, dtype=float)) * by_slot.itemsize,
            f"A dense array over all {width:,} columns",
            "The model itself holds only the columns that occur; renumber the columns to see this attribute.",
        )
        full = np.zeros(shape, by_slot.dtype)
        if np.any(fill):
            full[...] = fill
        full[..., self.columns] = by_slot
        return full

    def _lookup_table(self) -> NDArray[np.uint32] | None:
        """Each column's slot plus 1, or 0; its last cell stands for all later columns. None if too wide."""
        if self._table is None:
            width = int(self.columns.max(initial=0)) + 1
            if width > _WIDEST_TABLE:
                return None
            table = np.zeros((1 << (width - 1).bit_length()) + 1, np.uint32)
            table[self.columns] = np.arange(1, self.size + 1, dtype=np.uint32)
            self._table = table
        return self._table

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_table": None}

    def dump(self) -> dict[str, Any]:
        return {"size": self.size} if self._plain and self.size <= _MOST_UNLISTED else {"columns": self.columns}

    @classmethod
    def restore(cls, state: Section, width: int = MAX_WIDTH) -> "ColumnIndex":
        if "size" in state:
            return cls.first(state.integer("size", 0, min(width, _MOST_UNLISTED + 8 * state.file.n_bytes)))
        return cls(state.array("columns", np.uint32, (None,), high=width - 1))


@kernel
def _translate(rows: Rows, table: U32In, starts: I64, columns: U32, values: F32) -> None:
    """Fill a CSR matrix, which has one entry to spare, with the entries whose columns the table knows."""
    size = starts[0] = 0
    last = np.uint32(table.size - 1)
    for i in range(rows.starts.size - 1):
        for k in entries(rows, i):
            slot = table[min(rows.columns[k], last)]
            columns[np.uint64(size)], values[np.uint64(size)] = slot - 1, rows.values[k]
            size += slot != 0
        starts[i + 1] = size
