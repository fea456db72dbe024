"""From a table, or a list of dicts, to each row's cells in the order of the model's columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import items_of
from fastlearn._values import columns_named, columns_of, is_missing


def cells_by_name(table: Any, names: Sequence[str], order: Sequence[str] = ()) -> Iterator[list[Any]]:
    """A key that a row lacks is a missing value, which is None. A column that every row lacks is an error.

    A row that is a list has a cell for each name in `order`.
    """
    if hasattr(type(table), "collect"):
        table = table.collect()
    if hasattr(type(table), "to_dicts"):
        table = table.to_dicts()
    elif hasattr(table, "iloc") and table.ndim == 2:
        table = table.to_dict("records")
    columns = columns_of([flattened(record, number, order) for number, record in enumerate(items_of(table, "rows"))])
    cells, wanted = list(columns.values()), []
    for name in names if columns else ():
        if not (found := columns_named(columns, name)):
            raise ValueError(f"The model was trained with the column {name!r} too.")
        wanted.append(cells[found[0]])
    return ([None if is_missing(cell) else cell for cell in row] for row in zip(*wanted, strict=True))


def flattened(record: Any, number: int, order: Sequence[str] = ()) -> dict[str, Any]:
    """A field of an inner dict gets a dotted name."""
    if isinstance(record, list | tuple | np.ndarray) and len(record) == len(order):
        return dict(zip(order, record, strict=True))
    if not isinstance(record, Mapping):
        raise TypeError(f"Row {number} is a {type(record).__name__}, not a dict from each column's name to its cell.")
    cells = {}
    for key, cell in record.items():
        inner = flattened(cell, number) if isinstance(cell, Mapping) else {}
        cells.update({f"{key}.{name}": value for name, value in inner.items()} or {str(key): cell})
    return cells or {"": None}
