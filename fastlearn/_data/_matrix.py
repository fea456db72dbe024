"""The checked sparse matrix that kernels accept. Kernels check no bounds, so all input comes through here."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32, I64, U32, F32In, F32MatrixIn, I64In, U32In, inlined, kernel
from fastlearn._data._ordering import in_order
from fastlearn.errors import DataError

MAX_WIDTH = 1 << 31
_INFINITY = 0x7F800000  # as a float32's bits
_BLOCK = 512  # entries surveyed at a time, so that their rows' first ones are still in the cache


class Rows(NamedTuple):
    """A CSR matrix. Row `i` is entries `starts[i]:starts[i + 1]`; `starts[0]` need not be 0.

    Columns are below `width` and distinct within a row, in any order. Values are finite and not zero.
    """

    starts: I64In
    columns: U32In
    values: F32In
    width: int

    @property
    def kind(self) -> str:
        return "numeric"

    @property
    def documents(self) -> None:
        return None

    @property
    def n_rows(self) -> int:
        return self.starts.size - 1

    @property
    def n_bytes(self) -> int:
        return 8 * self.nnz

    @property
    def nnz(self) -> int:
        return self.starts.item(-1) - self.starts.item(0)

    def slice(self, first: int, stop: int) -> "Rows":
        """Rows `first:stop`, sharing this matrix's entries."""
        return Rows(self.starts[first : stop + 1], self.columns, self.values, self.width)

    def trimmed(self) -> "Rows":
        """The same rows, starting at entry 0, in arrays that hold nothing else."""
        first, stop = self.starts[0], self.starts[-1]
        return Rows(self.starts - first, self.columns[first:stop], self.values[first:stop], self.width)

    def take(self, order: NDArray[np.integer]) -> "Rows":
        """A copy of the rows at the positions in `order`."""
        order = np.ascontiguousarray(order, np.int64)
        starts = starts_of(self.starts[1:][order] - self.starts[:-1][order])
        columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
        _take(self, order % max(self.n_rows, 1), columns, values)
        return Rows(starts, columns, values, self.width)

    def cuts(self, entries: int) -> list[tuple[int, int]]:
        """Row ranges of at most about `entries` entries and as many rows, to bound the work of one kernel call."""
        return [(0, self.n_rows)] if self.nnz + self.n_rows <= entries else cut_spans(self.starts, entries)

    def joined(self, later: Sequence["Rows"]) -> "Rows":
        return stack_rows([self, *later])

    def for_users(self) -> Any:
        return self.to_scipy()

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_matrix` that shares this matrix's entries."""
        from scipy.sparse import csr_matrix

        rows = self.trimmed()
        return csr_matrix((rows.values, rows.columns.view(np.int32), rows.starts), shape=(self.n_rows, self.width))


@inlined
def entries(rows: Rows, i: int) -> range:
    """The positions of row `i`'s entries: unsigned, which spares each look-up a test for a negative index."""
    return range(np.uint64(rows.starts[i]), np.uint64(rows.starts[i + 1]))


def starts_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of some consecutive spans starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def any_in_row(marks: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each row, whether any of `marks[starts[i]:starts[i + 1]]` is true."""
    if not marks.any():
        return np.zeros(starts.size - 1, bool)
    return np.diff(np.searchsorted(np.flatnonzero(marks), starts)) > 0


def take_spans(starts: NDArray[np.int64], items: NDArray[Any], order: NDArray[np.integer]) -> tuple[Any, Any]:
    """The spans `items[starts[i]:starts[i + 1]]` for each `i` in `order`: their items, and their new starts."""
    lengths = starts[1:][order] - starts[:-1][order]
    new_starts = starts_of(lengths)
    return items[np.repeat(starts[:-1][order] - new_starts[:-1], lengths) + np.arange(new_starts[-1])], new_starts


def cut_spans(starts: NDArray[np.int64], size: int) -> list[tuple[int, int]]:
    """Ranges of consecutive spans that each hold about `size` items, and at most `size` spans."""
    by_items = np.searchsorted(starts, np.arange(starts[0], starts[-1], size)).tolist()
    return list(itertools.pairwise(sorted({*by_items, *range(0, starts.size, size), starts.size - 1})))


def stack_rows(parts: Sequence[Rows]) -> Rows:
    """One matrix of all the parts' rows, as wide as the widest."""
    if len(parts) == 1:
        return parts[0]
    parts = [part.trimmed() for part in parts]
    return Rows(
        starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values for part in parts]),
        max(part.width for part in parts),
    )


class RowsBuilder:
    """Copies rows into one growing matrix as they come, so that each block's memory can be reused for the next."""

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


def is_sparse(X: Any) -> bool:
    """Whether `X` is `Rows` or a scipy sparse matrix, without importing scipy to find out."""
    scipy_sparse = sys.modules.get("scipy.sparse")
    return isinstance(X, Rows) or (scipy_sparse is not None and scipy_sparse.issparse(X))


def check_matrix(X: Any, non_negative_for: str | None = None) -> Rows:
    """Any sparse or dense matrix as `Rows`, copied only where needed and never changed.

    `non_negative_for` names a learner that cannot take negative values.
    """
    if isinstance(X, Rows):
        rows = X
        lowest = rows.values[rows.starts[0] : rows.starts[-1]].min(initial=0) if non_negative_for else 0
    else:
        rows = from_sparse(X) if is_sparse(X) else _from_dense(X)
        rows, lowest = _check_entries(rows)
    if non_negative_for and lowest < 0:
        rows = rows.trimmed()
        place = _place(rows, int(np.argmax(rows.values < 0)))
        raise DataError(f"Negative values in data passed to {non_negative_for}, which needs counts: {place}.")
    return rows


def _place(rows: Rows, entry: int) -> str:
    row = np.searchsorted(rows.starts, entry, side="right") - 1
    return f"row {row}, column {rows.columns.view(np.int32)[entry]} is {rows.values[entry]:g}"


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            f"Expected a 2D matrix, got {len(shape)} dimension(s). Reshape your data: X.reshape(-1, 1) for a single "
            "feature, X.reshape(1, -1) for a single row."
        )
    if shape[1] == 0:
        raise DataError(f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if shape[1] > MAX_WIDTH:
        raise DataError(f"X has {shape[1]:,} columns; the limit is {MAX_WIDTH:,}. Hash or renumber the features.")


def _as_float32(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.float32:
        return np.ascontiguousarray(values)
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported.")
    try:
        with np.errstate(over="ignore"):  # the infinity is reported later, with its place
            return np.ascontiguousarray(values, np.float32)
    except ValueError as error:
        raise DataError(f"X must hold numbers ({error}). For text, use TextVectorizer or Model.") from None


def _from_dense(X: Any) -> Rows:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise DataError(f"X is not a matrix: {error}") from None
    values = _as_float32(array)
    _check_shape(array.shape)
    starts = np.empty(len(values) + 1, np.int64)
    room = np.count_nonzero(values != 0) + 1
    columns, kept = np.empty(room, np.uint32), np.empty(room, np.float32)
    _drop_zeros(values, starts, columns, kept)
    return Rows(starts, columns[:-1], kept[:-1], values.shape[1])


def _check_pointers(X: Any, spans: int) -> NDArray[np.int64]:
    starts = np.ascontiguousarray(X.indptr, np.int64)
    wrong = _first_wrong(starts, min(len(X.indices), len(X.data))) if starts.shape == (spans + 1,) else 0
    if wrong == 0:
        raise DataError("X is malformed: its indptr does not match its shape, indices and data.")
    if wrong > 0:
        raise DataError(f"X is malformed: its indptr falls at position {wrong}.")
    return starts


def _check_indices(indices: NDArray[np.integer], limit: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        entry = np.argmax((indices < 0) | (indices >= limit))
        raise DataError(f"X is malformed: entry {entry} has index {indices[entry]}, outside 0 to {limit - 1}.")


def from_sparse(X: Any) -> Rows:
    _check_shape(shape := X.shape)
    if X.format != "csr":
        X = _to_csr(X)
    starts = _check_pointers(X, shape[0])
    size = starts.item(-1)
    indices = X.indices[:size]
    if indices.dtype != np.int32:
        _check_indices(indices, shape[1])
    columns = np.ascontiguousarray(indices, np.int32).view(np.uint32)
    return Rows(starts, columns, _as_float32(X.data[:size]), shape[1])


def _to_csr(X: Any) -> Any:
    """scipy's conversions trust the indices as much as our kernels do."""
    if X.format == "csc":
        _check_indices(X.indices[: _check_pointers(X, X.shape[1])[-1]], X.shape[0])
    elif X.format == "coo":
        _check_indices(X.row, X.shape[0])
        _check_indices(X.col, X.shape[1])
    elif X.format == "bsr":
        _check_indices(X.indices[: _check_pointers(X, X.shape[0] // X.blocksize[0])[-1]], X.shape[1] // X.blocksize[1])
    return X.tocsr()


def _check_entries(rows: Rows) -> tuple[Rows, int]:
    """Check columns and values, and put them in order. Also returns -1 if any value is negative, else 0."""
    widest, largest, smallest, signs, disorder = _survey(rows.starts, rows.columns, rows.values.view(np.uint32))
    if widest >= rows.width:
        _check_indices(rows.columns.view(np.int32), rows.width)
    if largest >= _INFINITY:
        place = _place(rows, int(np.argmin(np.isfinite(rows.values))))
        raise DataError(f"Input X contains NaN, infinity or a value too large for float32: {place}.")
    # One order of summation makes every layout of the same matrix give the same model.
    if disorder and smallest and (ordered := in_order(*rows)):
        rows = Rows(rows.starts, *ordered, rows.width)
    elif disorder or not smallest:
        tidy = rows.to_scipy().copy()
        tidy.sum_duplicates()
        tidy.eliminate_zeros()
        return _check_entries(from_sparse(tidy))
    return rows, -(signs >> 31)


@kernel(trusts=True)
def _first_wrong(starts: I64In, entries: int) -> int:
    """0 if the starts are not from 0 to at most `entries`, or else the position of the first that falls, or -1."""
    if starts[0] != 0 or starts[-1] > entries:
        return 0
    for i in range(1, starts.size):
        if starts[i] < starts[i - 1]:
            return i
    return -1


@kernel(trusts=True)
def _survey(starts: I64In, columns: U32In, bits: U32In) -> tuple[int, int, int, int, int]:
    """In one vectorised pass: the largest column, the largest and smallest magnitudes as bit patterns, all the
    values' bits together, and how often a column fails to rise within a row."""
    widest = largest = signs = np.uint32(0)
    smallest = np.uint32(1)
    disorder = 0
    if columns.size:
        widest, signs = columns[0], bits[0]
        largest = smallest = np.uint32(bits[0] & 0x7FFFFFFF)
    i = 1
    for first in range(0, columns.size - 1, _BLOCK):
        stop, falls = first + _BLOCK + 1, np.uint32(0)
        earlier, later, later_bits = columns[first:], columns[first + 1 : stop], bits[first + 1 : stop]
        for k in range(later.size):
            magnitude = np.uint32(later_bits[k] & 0x7FFFFFFF)
            widest, signs = max(widest, later[k]), np.uint32(signs | later_bits[k])
            largest, smallest = max(largest, magnitude), min(smallest, magnitude)
            falls = np.uint32(falls + (later[k] <= earlier[k]))
        disorder += int(falls)
        while i < starts.size - 1 and starts[i] < stop:  # a fall from one row to the next is no disorder
            if 0 < starts[i] < starts[i + 1]:
                disorder -= columns[starts[i]] <= columns[starts[i] - 1]
            i += 1
    return int(widest), int(largest), int(smallest), int(signs), disorder


@kernel(trusts=True)
def _drop_zeros(dense: F32MatrixIn, starts: I64, columns: U32, values: F32) -> None:
    """Fill a CSR matrix, which has one entry to spare, from a dense one."""
    size = starts[0] = 0
    for i in range(dense.shape[0]):
        for j in range(dense.shape[1]):
            columns[size], values[size] = j, dense[i, j]
            size += dense[i, j] != 0
        starts[i + 1] = size


@kernel
def _take(rows: Rows, order: I64In, columns: U32, values: F32) -> None:
    """Fill `columns` and `values` with the entries of the rows in `order`."""
    size = np.uint64(0)
    for i in order:
        for k in entries(rows, i):
            columns[size], values[size] = rows.columns[k], rows.values[k]
            size += np.uint64(1)
