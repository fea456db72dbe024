"""DataFrames of any library, and rows as dicts, as Arrow tables."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlearn._data._texts import is_missing
from fastlearn.errors import DataError


def is_frame(data: Any) -> bool:
    """Whether this is a pandas or polars DataFrame, or an Arrow table."""
    kind = type(data)
    return (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "iloc")) and len(getattr(data, "shape", ())) == 2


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
        names = list(dict.fromkeys(name for row in rows for name in row))
        columns = [[row.get(name) for row in rows] for name in names]
    elif hasattr(type(data), "iloc"):
        names, columns = list(data.columns), [data.iloc[:, k] for k in range(data.shape[1])]
    else:
        return data.to_arrow() if hasattr(type(data), "to_arrow") else pa.table(data)
    return pa.Table.from_arrays(list(map(_array, columns)), names=[str(name).strip() for name in names])


def _array(column: Any) -> Any:
    """A column of mixed or unknown types becomes the strings that a CSV file would have."""
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
        array = pa.array(column, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(kind, pa.BaseExtensionType):  # such as pandas' periods and intervals
            return array
    cells = (value.tolist() if isinstance(value, np.ndarray) else value for value in column)
    return pa.array([None if is_missing(c) else str(c).encode(errors="replace") for c in cells], pa.large_string())
