"""What a program passes to a `Model`. A DataFrame is read as a file is, so its columns go by name."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlearn._data import Batch, Inputs, Rows, as_arrow, as_texts, is_frame, is_records, is_sparse
from fastlearn._inference import Predictor
from fastlearn._labels import Grades, as_batch, as_inputs
from fastlearn._learning import wrong_width
from fastlearn._model._grading import graded_batch
from fastlearn._reading import FRAME_OPTIONS
from fastlearn.errors import DataError, ParameterError

if TYPE_CHECKING:
    from fastlearn._training import Settings

Layout = dict[str, Any]

#: With fewer, a stream cannot tell the roles of its columns.
FEW_ROWS = 32


def first_inputs(data: Any) -> tuple[Inputs, Layout]:
    """A stream's first inputs, and what it is to remember of their columns, all of which it learns from."""
    return _read(as_arrow(data), {"features": "auto"}) if is_frame(data) or is_records(data) else (as_inputs(data), {})


def first_batch(
    data: Any, labels: Any, weights: Any, reading: dict[str, Any], settings: "Settings", grades: bool
) -> tuple[Batch, Layout]:
    """A new model's rows, and what it is to remember of them. A frame's columns are chosen as a file's are."""
    for name in reading.keys() - FRAME_OPTIONS:
        raise ParameterError(f"fit has no option {name!r}. For a DataFrame it has {', '.join(FRAME_OPTIONS)}.")
    labels = list(labels) if isinstance(labels, Iterator) else labels

    def labelled(inputs: Inputs, layout: Layout) -> tuple[Batch, Layout]:
        lists = settings.multi_label is not False
        batch = as_batch(inputs, labels, weights, printed_lists=lists, grades=Grades() if grades else None)
        batch, classes = graded_batch(batch) if grades else (batch, {})
        return batch, layout | classes

    if not (is_frame(data) or is_records(data)):
        if reading:
            raise ParameterError(f"{min(reading)} is an option for the columns of a file or a DataFrame.")
        inputs = as_inputs(data)
        return labelled(inputs, {"matrix_width": inputs.width} if isinstance(inputs, Rows) else {})
    from fastlearn._read import Files
    from fastlearn._training import with_useful_columns

    if any(reading.get(role) is not None for role in ("text", "categorical", "numeric")):
        reading = {"features": "auto", **reading}  # a role is given to one column among those that were passed
    files = Files.of(as_arrow(data), reading, {"labels_apart": True}, labelled=False)
    files = with_useful_columns(files, settings, lambda batches: labelled(_joined(batches), {})[0].parts())
    return labelled(_joined(reader := files.open(threads=1)), reader.layout)


def later_inputs(predictor: Predictor, data: Any, any_width: bool = False) -> Inputs:
    """Inputs for a trained model. After a fit to a matrix, only a stream may have `any_width`."""
    kind, layout = predictor.features.kind, predictor.layout
    is_named = kind == "table" or "matrix_columns" in layout  # format 3 fitted a frame of numbers as a matrix
    if is_frame(data) or is_records(data):
        table = as_arrow(data) if kind != "numeric" or is_named else None
        if table is not None and (kind != "numeric" or not _is_numbered(table)):
            return _as_trained(predictor, _in_order(predictor, table) if _is_numbered(table) else table)
    elif kind == "table" and (table := _matrix_as_table(data)) is not None:
        return _read(_in_order(predictor, table), {}, predictor.schema)[0]
    inputs = as_inputs(data)
    if isinstance(inputs, Rows) and not any_width and inputs.width != layout.get("matrix_width", inputs.width):
        raise wrong_width(inputs.width, "Model", layout["matrix_width"])
    return inputs


def _as_trained(predictor: Predictor, table: Any) -> Inputs:
    """A stream of a few rows may have taken a column of codes for numbers. Until it knows, they count as missing."""
    import pyarrow as pa

    try:
        return _read(table, {}, predictor.schema)[0]
    except DataError:
        if predictor.rows >= FEW_ROWS or not predictor.learner.progressive or predictor.features.kind != "table":
            raise
    numeric = {name for name, role in predictor.features.info()["columns"].items() if role not in ("text", "category")}
    for c, field in enumerate(table.schema):
        if field.name in numeric and field.type in (pa.string(), pa.large_string()):
            table = table.set_column(c, field.name, pa.nulls(table.num_rows, field.type))
    return _read(table, {}, predictor.schema)[0]


def one_row(predictor: Predictor, row: Any) -> Inputs:
    """A document, or for a table's model a JSON object, may come as a string."""
    if not isinstance(row, str) or predictor.features.kind != "table":
        return later_inputs(predictor, [row] if isinstance(row, str) else row)
    with contextlib.suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(row), dict):
            return later_inputs(predictor, record)
    raise DataError("""This model was trained on a table. Give a row as JSON, such as '{"Age": 31, "City": "Oslo"}'.""")


def _is_numbered(table: Any) -> bool:
    """Whether the columns have no names but pandas' 0, 1, 2."""
    return table.column_names == list(map(str, range(table.num_columns)))


def _matrix_as_table(data: Any) -> Any:
    """An array, a sparse matrix or a list of rows as a table with numbered columns. None for anything else."""
    import pyarrow as pa

    is_listed = isinstance(data, list) and bool(data) and isinstance(data[0], list | tuple | np.ndarray)
    matrix = data.toarray() if is_sparse(data) else np.array(data, object) if is_listed else data
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        return None
    if matrix.dtype == object:
        return as_arrow([dict(enumerate(row)) for row in matrix])
    return pa.table({str(c): pa.array(column, from_pandas=True) for c, column in enumerate(matrix.T)})


def _in_order(predictor: Predictor, table: Any) -> Any:
    """Columns with no names are those of training, in its order, with or without the label."""
    layout = predictor.layout
    labels = layout.get("label_columns") or [layout.get("label")]
    names = layout.get("names") or []
    unlabelled = [name for c, name in enumerate(names, 1) if c not in labels]
    fitting = (own for own in (names, unlabelled) if len(own) == table.num_columns)
    return table.rename_columns(next(fitting, table.column_names)) if predictor.features.kind == "table" else table


def _read(table: Any, reading: dict[str, Any], like: Layout | None = None) -> tuple[Inputs, Layout]:
    from fastlearn._read import Files

    reader = Files.of(table, reading, like, labelled=False).open(threads=1)
    return _joined(reader), reader.layout


def _joined(batches: Iterable[Batch]) -> Inputs:
    parts = [batch.inputs for batch in batches]
    return parts[0].joined(parts[1:]) if parts else as_texts([])
