"""Numbers for the columns that occur, so that a learner's tables follow the data and not the matrix's width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._compile import F32, I32, I64, U32, Int, U32In, inlined, kernel
from fastlearn._data import MAX_WIDTH, Rows, entries
from fastlearn._learning._growing import Growing
from fastlearn._system import require_memory

_ALWAYS_NARROW = 1 << 16  # up to this width, numbering the columns would save too little
_WIDEST_TABLE = 1 << 25  # beyond this width, columns are hashed
_SCANNED_A_COLUMN = 512  # so many flags take less time to scan than `np.unique` takes for a column
_MOST_UNLISTED = 1 << 26  # a file may declare this many columns, and one more for each bit that it holds


class _Listing:
    """Columns in the order of their slots, and a table of each one's slot plus 1, which is made when first needed.

    A narrow table has a cell for each column, and a last one for all later columns. A wide one is a hash table.
    """

    def __init__(self, columns: NDArray[np.uint32]) -> None:
        self.columns = Growing(columns)
        self.width = int(columns.max()) + 1 if columns.size else 0
        self._table: NDArray[np.uint32] | None = None

    @property
    def is_wide(self) -> bool:
        return self.width > _WIDEST_TABLE

    @property
    def table(self) -> NDArray[np.uint32]:
        if self._table is None:
            table = np.zeros(self._table_size(), np.uint32)
            self._enter(table, 0)
            self._table = table
        return self._table

    def extend(self, rising: NDArray[np.uint32]) -> None:
        first, was_wide, table = self.columns.items.size, self.is_wide, self._table
        self._table, self.width = None, max(self.width, int(rising[-1]) + 1)
        self.columns.extend(rising)
        if table is not None and (table.size, was_wide) == (self._table_size(), self.is_wide):
            self._enter(table, first)
            self._table = table

    def find(self, columns: NDArray[np.uint32]) -> NDArray[np.int32]:
        if not self.is_wide:
            return self.table.take(columns, mode="clip").view(np.int32) - 1
        slots = np.empty(columns.size, np.int32)
        _find_hashed(self.table, self.columns.items, np.ascontiguousarray(columns, np.uint32), slots)
        return slots

    def _table_size(self) -> int:
        """It doubles, so a stream rebuilds the table rarely."""
        return 2 << self.columns.items.size.bit_length() if self.is_wide else (1 << (self.width - 1).bit_length()) + 1

    def _enter(self, table: NDArray[np.uint32], first: int) -> None:
        columns = self.columns.items
        if self.is_wide:
            _enter_hashed(table, columns, first)
        else:
            table[columns[first:]] = np.arange(first + 1, columns.size + 1, dtype=np.uint32)

    def __reduce__(self) -> Any:
        return _Listing, (self.columns.items,)


class ColumnIndex:
    """Gives each column a *slot*: 0, 1, 2... A column keeps its slot for good.

    While the matrices are narrow, column `j` has slot `j` and nothing is copied.
    """

    def __init__(self, columns: NDArray[np.integer] | None = None) -> None:
        listed = np.ascontiguousarray([] if columns is None else columns, np.uint32)
        self.size = listed.size
        self._plain = bool(np.array_equal(listed, np.arange(self.size, dtype=np.uint32)))
        self._shared: _Listing | None = _Listing(listed)

    @classmethod
    def first(cls, width: int) -> "ColumnIndex":
        """The index of columns 0 to `width - 1`, which takes no memory."""
        self = cls()
        self.widen(width)
        return self

    @property
    def columns(self) -> NDArray[np.uint32]:
        """The column that each slot stands for."""
        return self._listing.columns.items

    @property
    def _listing(self) -> _Listing:
        """A shallow copy shares the listing until the other adds to it."""
        if self._shared is None:
            self._shared = _Listing(np.arange(self.size, dtype=np.uint32))
        elif self._shared.columns.items.size != self.size:
            self._shared = _Listing(self._shared.columns.items[: self.size])
        return self._shared

    @property
    def width(self) -> int:
        """One more than the largest column."""
        return self.size if self._plain else self._listing.width

    def widen(self, width: int) -> None:
        """Give a slot to every column below `width`."""
        if not self._plain:
            self.add(np.arange(width, dtype=np.uint32))
        elif width > self.size:
            self.size, self._shared = width, None

    def widened(self, width: int) -> "ColumnIndex":
        """A copy that has a slot for every column below `width`."""
        twin = self.__copy__()
        twin.widen(width)
        return twin

    def has_all(self, width: int) -> bool:
        """Whether every column below `width` is its own slot."""
        return self._plain and width <= self.size

    def add(self, columns: NDArray[np.uint32]) -> None:
        """Give slots, in rising order of column, to those of `columns` that have none."""
        new = columns[self.find(columns) < 0] if self.size else columns
        if not new.size:
            return
        if new.max() < min(_SCANNED_A_COLUMN * new.size, _WIDEST_TABLE):
            present = np.zeros(int(new.max()) + 1, bool)
            present[new] = True
            new = np.flatnonzero(present).astype(np.uint32)
        else:
            new = np.unique(new)
        self._listing.extend(new)
        self._plain = self._plain and int(new[-1]) == self.size + new.size - 1
        self.size += new.size

    def admit(self, rows: Rows) -> Rows:
        """Give slots to the matrix's columns, and return it with slots for columns."""
        if self._plain and rows.width <= max(_ALWAYS_NARROW, self.size + rows.nnz // 16):
            self.widen(rows.width)
        else:
            self.add(rows.trimmed().columns)
        return self.translate(rows)

    def find(self, columns: NDArray[np.uint32]) -> NDArray[np.int32]:
        """The slot of each column, or -1."""
        return self._listing.find(columns)

    def translate(self, rows: Rows) -> Rows:
        """The matrix with slots for columns. Columns that have no slot are left out."""
        if self.has_all(rows.width):
            return Rows(rows.starts, rows.columns, rows.values, self.size)
        if self._listing.is_wide:
            rows = rows.trimmed()
            slots = self.find(rows.columns)
            known = np.flatnonzero(slots >= 0)
            starts = rows.starts if known.size == slots.size else np.searchsorted(known, rows.starts)
            return Rows(starts, slots[known].view(np.uint32), rows.values[known], self.size)
        starts = np.empty(rows.n_rows + 1, np.int64)
        columns, values = np.empty(rows.nnz + 1, np.uint32), np.empty(rows.nnz + 1, np.float32)
        _translate(rows, self._listing.table, starts, columns, values)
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

    def __copy__(self) -> "ColumnIndex":
        twin = object.__new__(ColumnIndex)
        twin.__dict__.update(self.__dict__)
        return twin

    def dump(self) -> dict[str, Any]:
        return {"size": self.size} if self._plain and self.size <= _MOST_UNLISTED else {"columns": self.columns}

    @classmethod
    def restore(cls, state: Section, width: int = MAX_WIDTH) -> "ColumnIndex":
        if "size" in state:
            return cls.first(state.integer("size", 0, min(width, _MOST_UNLISTED + 8 * state.file.n_bytes)))
        return cls(state.array("columns", np.uint32, (None,), high=width - 1))


@inlined
def _cell_for(table: U32In, listed: U32In, column: Int) -> Int:
    """The cell of a hash table that holds the column, or else the empty one where it belongs."""
    mask = np.uint64(table.size - 1)
    mixed = np.uint64(column) * np.uint64(0x9E3779B97F4A7C15)
    cell = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32) & mask
    while table[cell] and listed[np.int64(table[cell]) - 1] != column:
        cell = (cell + np.uint64(1)) & mask
    return cell


@kernel
def _enter_hashed(table: U32, listed: U32In, first: int) -> None:
    """Put the slots from `first` on in the table."""
    for slot in range(first, listed.size):
        table[_cell_for(table, listed, listed[slot])] = slot + 1


@kernel
def _find_hashed(table: U32In, listed: U32In, columns: U32In, slots: I32) -> None:
    """Fill in each column's slot, or -1."""
    for k in range(columns.size):
        slots[k] = np.int64(table[_cell_for(table, listed, columns[k])]) - 1


@kernel(trusts=True)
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
