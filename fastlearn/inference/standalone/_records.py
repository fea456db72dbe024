"""From a table, or a list of dicts, to each row's cells in the order of the model's columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastlearn.inference.standalone._features import is_missing, items_of


def cells_by_name(table: Any, names: Sequence[str]) -> Iterator[list[Any]]:
    """A key that a row lacks is a missing value, which is None. A column that every row lacks is an error."""
    if hasattr(table, "to_dicts"):
        table = table.to_dicts()
    elif hasattr(table, "iloc") and table.ndim == 2:
        table = table.to_dict("records")
    records = [flattened(record, number) for number, record in enumerate(items_of(table, "rows"))]
    keys = {key: key for record in records for key in record}
    alike = {folded_name(key): key for key in reversed(keys)}
    found: list[Any] = [keys.get(name, alike.get(folded_name(name))) for name in names]
    if records and None in found:
        raise ValueError(f"The model was trained with the column {names[found.index(None)]!r} too.")
    return ([None if is_missing(cell := record.get(key)) else cell for key in found] for record in records)


def flattened(record: Any, number: int) -> dict[str, Any]:
    """A field of an inner dict gets a dotted name."""
    if not isinstance(record, Mapping):
        raise TypeError(f"Row {number} is a {type(record).__name__}, not a dict from each column's name to its cell.")
    cells = {}
    for key, cell in record.items():
        inner = flattened(cell, number) if isinstance(cell, Mapping) else {}
        cells.update({f"{key}.{name}": value for name, value in inner.items()} or {str(key): cell})
    return cells


def folded_name(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()
