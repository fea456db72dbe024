"""What a program passes to a `Model`, as the batches that a file would give."""

import os
from numbers import Real
from typing import Any

import numpy as np

from fastlearn._data import (
    Batch,
    Inputs,
    Labels,
    Rows,
    Table,
    Texts,
    as_texts,
    check_matrix,
    is_sparse,
    starts_of,
)
from fastlearn._labels._grades import Grades, as_grades
from fastlearn._labels._label_forms import are_printed_lists, as_bit, indicated_labels, parse_list, vector_length
from fastlearn._labels._labels import AS_GRADES, check_not_measured, check_weights, encode_labels
from fastlearn.errors import DataError

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def as_inputs(inputs: Any) -> Inputs:
    """Documents, or a sparse or dense matrix."""
    if type(inputs) in (Texts, Table, Rows):
        return inputs
    if isinstance(inputs, os.PathLike):
        raise DataError("Expected documents or a matrix, got a path. Read it with fastlearn.read_batches.")
    if isinstance(inputs, list | tuple):
        numeric = bool(inputs) and isinstance(inputs[0], _SEVERAL) and all(isinstance(x, Real) for x in inputs[0])
    else:
        numeric = is_sparse(inputs) or len(getattr(inputs, "shape", ())) == 2
    return check_matrix(inputs) if numeric else as_texts(inputs)


def as_labels(labels: Any, n_rows: int, printed_lists: bool = True) -> Labels:
    """For each row a label, a collection of labels or a 0/1 vector; or a table with a 0/1 column for each label."""
    if isinstance(labels, str | bytes):
        raise DataError(f"Expected a list of labels, got {labels!r:.60}.")
    if len(getattr(labels, "shape", "1")) != 1:
        return _from_table(labels, n_rows)
    if not isinstance(labels, np.ndarray) or labels.dtype.kind == "O":
        convert = getattr(labels, "to_pylist", None) or getattr(labels, "to_list", None)
        labels = convert() if convert else labels if labels is None else list(labels)
    if not isinstance(labels, list) or not any(issubclass(kind, _SEVERAL) for kind in set(map(type, labels))):
        classes, codes = encode_labels(labels, n_rows, fractions=True)
        names = classes.tolist()
        if classes.dtype.kind == "f":
            _check_fractions(classes)
        if not (printed_lists and classes.dtype.kind in "UO" and are_printed_lists(names)):
            return Labels(names, codes, np.arange(n_rows + 1))
        lists = [[name] if (items := parse_list(name)) is None else items for name in names]
        labels = [lists[code] for code in codes.tolist()]
    _check_length(len(labels), n_rows)
    if length := _vector_length(labels):
        bits = {item: as_bit(item) for row in labels for item in row}
        for row in (row for row, vector in enumerate(labels) if len(vector) != length):
            raise DataError(f"The labels are 0/1 vectors of length {length}, but row {row} has {len(labels[row])}.")
        return indicated_labels(range(length), np.array([[bits[item] for item in row] for row in labels], bool))
    sets = [dict.fromkeys(row) if isinstance(row, _SEVERAL) else (row,) for row in labels]
    flat = [label for row in sets for label in row]
    classes, codes = encode_labels(flat, len(flat))
    return Labels(classes.tolist(), codes, starts_of(np.fromiter(map(len, sets), np.int64, n_rows)))


def _check_fractions(classes: Any) -> None:
    """Half and quarter stars are classes. Other fractions are refused at once, as a stream may bring few."""
    if (odd := classes[4 * classes % 1 != 0]).size:
        advice = "If each of these is a class, pass them as strings."
        raise DataError(f"The labels are continuous measurements such as {odd[0]}, not classes. {AS_GRADES} {advice}")
    if (classes % 1).any():
        check_not_measured(classes.tolist())


def _check_length(n_labels: int, n_rows: int) -> None:
    if n_labels != n_rows:
        raise DataError(f"Found inconsistent numbers of samples: {n_rows:,} rows and {n_labels:,} labels.")


def _vector_length(labels: list[Any]) -> int:
    ordered = all(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, labels)))
    return vector_length(labels) if ordered else 0


def _from_table(table: Any, n_rows: int) -> Labels:
    """From an array, a sparse matrix or a frame. The labels are its columns' names, or else their positions."""
    advice = "For several labels a row, pass a list of lists, or a 0/1 column for each label."
    if len(table.shape) != 2:
        raise DataError(f"Expected one column of labels, got shape {table.shape}. {advice}")
    _check_length(table.shape[0], n_rows)
    names = list(getattr(table, "column_names", getattr(table, "columns", range(table.shape[1]))))
    if is_sparse(table):
        matrix = table.tocsr(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values, columns, starts = matrix.data, matrix.indices, matrix.indptr.astype(np.int64)
    else:
        values = np.asarray(table)
        if len(names) == 1:
            return as_labels(values[:, 0], n_rows)
    for value in set(values.ravel().tolist()) if values.dtype.kind not in "biuf" else np.unique(values).tolist():
        if not isinstance(value, Real) or value not in (0, 1):
            raise DataError(f"Expected one column of labels, or columns of 0 and 1, but found {value!r:.40}. {advice}")
    classes, positions = encode_labels(names, len(names))
    if len(classes) < len(names):
        raise DataError("Two label columns have the same name.")
    names = classes[positions].tolist()
    return Labels.of(names, columns, starts) if is_sparse(table) else indicated_labels(names, values.astype(bool))


def as_batch(
    inputs: Any, labels: Any, sample_weight: Any = None, *, printed_lists: bool = True, grades: Grades | None = None
) -> Batch:
    """All the rows as one checked batch. Without `printed_lists`, a string such as "['a', 'b']" is one class."""
    inputs = as_inputs(inputs)
    n_rows = inputs.n_rows
    if not n_rows:
        raise DataError("There are no rows.")
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    if grades:
        return grades.classed(Batch(inputs, None, weights, grades=as_grades(labels, n_rows)))
    return Batch(inputs, as_labels(labels, n_rows, printed_lists), weights)
