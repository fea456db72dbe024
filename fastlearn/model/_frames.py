"""What a program passes to a `Model`. A DataFrame is read as a file is, so its columns go by name."""

import contextlib
import json
from typing import Any

import numpy as np

from fastlearn._core import as_inputs, wrong_width
from fastlearn._data import Inputs, Rows, as_arrow, as_texts, is_frame, is_records
from fastlearn._system import listed, printable
from fastlearn.errors import DataError, ParameterError
from fastlearn.inference import Predictor

#: The reading options that `Model.fit` takes.
FRAME_OPTIONS = ("features", "text", "categorical", "numeric", "ignore", "decimal", "day_first")

Layout = dict[str, Any]


def first_inputs(data: Any, reading: dict[str, Any]) -> tuple[Inputs, Layout]:
    """A new model's inputs, and what it is to remember of their columns.

    A frame of quantities with none missing is a matrix, unless an option is given.
    """
    for name in reading.keys() - FRAME_OPTIONS:
        raise ParameterError(f"fit has no option {name!r}. For a DataFrame it has {', '.join(FRAME_OPTIONS)}.")
    if not (is_frame(data) or is_records(data)):
        if reading:
            raise ParameterError(f"{min(reading)} is an option for the columns of a file or a DataFrame.")
        return as_inputs(data), {}
    table = as_arrow(data)
    may_be_matrix = is_frame(data) and not reading and _is_numeric(table)
    if may_be_matrix and not all(isinstance(name, str) for name in _names(data)):
        return as_inputs(data), {}
    if may_be_matrix and not _has_ids(table):
        return as_inputs(data), {"matrix_columns": _names(data)}
    return _read(table, {"features": "auto", **reading}, None)


def later_inputs(predictor: Predictor, data: Any, any_width: bool = False) -> Inputs:
    """Inputs for a trained model. After a fit to a matrix, only a stream may have `any_width`."""
    kind, layout = predictor.features.kind, predictor.layout
    if kind == "table" and isinstance(data, np.ndarray) and data.shape[1:] == (len(layout.get("names", ())),):
        import pyarrow as pa

        data = pa.Table.from_arrays([pa.array(column, from_pandas=True) for column in data.T], layout["names"])
    if kind != "numeric" and (is_frame(data) or is_records(data)):
        return _read(as_arrow(data), {}, predictor.schema)[0]
    names = layout.get("matrix_columns")
    if isinstance(names, list) and (is_frame(data) or is_records(data)):
        data = data if is_frame(data) else as_arrow(data)
        if _names(data) != names and all(isinstance(name, str) for name in _names(data)):
            if missing := [f"'{printable(name, 40)}'" for name in names if name not in _names(data)]:
                raise DataError(f"The model was trained with columns that are missing here: {listed(missing, 8)}.")
            data = data[names] if hasattr(type(data), "iloc") else data.select(names)
    inputs = as_inputs(data)
    if isinstance(inputs, Rows) and not any_width and inputs.width != layout.get("matrix_width", inputs.width):
        raise wrong_width(inputs.width, "Model", layout["matrix_width"])
    return inputs


def one_row(predictor: Predictor, row: Any) -> Inputs:
    """A document, or for a table's model a JSON object, may come as a string."""
    if not isinstance(row, str) or predictor.features.kind != "table":
        return later_inputs(predictor, [row] if isinstance(row, str) else row)
    with contextlib.suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(row), dict):
            return later_inputs(predictor, record)
    raise DataError("""This model was trained on a table. Give a row as JSON, such as '{"Age": 31, "City": "Oslo"}'.""")


def _names(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def _is_numeric(table: Any) -> bool:
    import pyarrow as pa

    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    return all(
        any(check(column.type) for check in checks) and not np.isnan(np.asarray(column, float)).any()
        for column in table.columns
    )


def _has_ids(table: Any) -> bool:
    """Whether some integers stand for categories, so that their size means nothing."""
    import pyarrow as pa

    from fastlearn.read import role_of

    def is_id(name: str, column: Any) -> bool:
        return pa.types.is_integer(column.type) and role_of(name, lambda rows: column[:rows].to_pylist()) == "category"

    return any(map(is_id, table.column_names, table.columns))


def _read(table: Any, reading: dict[str, Any], like: Layout | None) -> tuple[Inputs, Layout]:
    from fastlearn.read import Files

    reader = Files.of(table, reading, like, labelled=False).open(threads=1)
    parts = [batch.inputs for batch in reader]
    return parts[0].joined(parts[1:]) if parts else as_texts([]), reader.layout
