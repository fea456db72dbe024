"""DataFrames of any library, and rows as dicts, as Arrow tables."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlearn._values import columns_of, is_missing
from fastlearn.errors import DataError


def is_frame(data: Any) -> bool:
    """Whether this is a pandas or polars DataFrame, a polars LazyFrame, or an Arrow table."""
    kind = type(data)
    is_table = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "iloc")
    return len(getattr(data, "shape", ())) == 2 if is_table else kind.__name__ == "LazyFrame"


def is_records(data: Any) -> bool:
    """Whether this is one row as a dict, or a list of such rows."""
    is_dict = isinstance(data, Mapping) and not hasattr(data, "shape")  # one of scipy's matrices is a dict
    return is_dict or (isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping))


def as_arrow(data: Any) -> Any:
    """A frame or records as an Arrow table, which shares their memory where it can. An index is left out."""
    import pyarrow as pa

    if is_records(data):
        rows = [data] if isinstance(data, Mapping) else data
        if not all(isinstance(row, Mapping) for row in rows):
            raise DataError("Some of the rows are dicts, and some are not.")
        named = list(columns_of(rows).items())
    elif hasattr(type(data), "iloc"):
        named = list(data.items())
    else:
        data = data.collect() if type(data).__name__ == "LazyFrame" else data
        try:
            return data.to_arrow() if hasattr(type(data), "to_arrow") else pa.table(data)
        except pa.ArrowException as error:  # such as polars' Int128
            raise DataError(f"A column has a type that Arrow lacks ({error}). Cast it to another.") from None
    return pa.Table.from_arrays([_array(cells) for _, cells in named], names=[str(name).strip() for name, _ in named])


def _array(column: Any) -> Any:
    """A column of several types becomes a union, in which each value keeps its own."""
    import pyarrow as pa

    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if not isinstance(column, list) and column.dtype != object:
        return _of_one_type(column)
    values = list(column)
    if set(map(type, values)) <= {str, type(None)}:
        return _of_one_type(values)
    values = [None if is_missing(value) else _without_tensor(value) for value in values]
    types = dict.fromkeys(type(value) for value in values if value is not None)
    kinds = {kind: code for code, kind in enumerate(types)}
    if len(kinds) < 2:
        return _of_one_type(values)
    children = [_of_one_type([value if type(value) is kind else None for value in values]) for kind in kinds]
    return pa.UnionArray.from_sparse(pa.array([kinds.get(type(value), 0) for value in values], pa.int8()), children)


def _without_tensor(value: Any) -> Any:
    """An array or a tensor of any library and shape becomes a flat one of NumPy's."""
    if not hasattr(value, "__array__") or isinstance(value, np.generic):
        return value
    array = np.asarray(value.tolist() if hasattr(value, "tolist") and not isinstance(value, np.ndarray) else value)
    return array.ravel() if array.ndim else array.item()


def _of_one_type(column: Any) -> Any:
    """Values for which Arrow has no type become the strings that a CSV file would have."""
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
        array = pa.array(column, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not getattr(kind, "extension_name", "").startswith("pandas."):  # its periods and intervals
            return array
    cells = (value.tolist() if isinstance(value, np.ndarray) else value for value in column)
    return pa.array([None if is_missing(c) else str(c).encode(errors="replace") for c in cells], pa.large_string())
