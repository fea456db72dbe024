"""What a program passes to a `Model`, as the batches that a file would give."""

import os
from numbers import Real
from typing import Any

import numpy as np

from fastlearn._core._labels import check_weights, encode_labels
from fastlearn._data import Batch, Inputs, Labels, as_texts, check_matrix, is_sparse, starts_of
from fastlearn.errors import DataError

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def as_inputs(inputs: Any) -> Inputs:
    """Documents, or a sparse or dense matrix."""
    if isinstance(inputs, os.PathLike):
        raise DataError("Expected documents or a matrix, got a path. Read it with fastlearn.read_batches.")
    if isinstance(inputs, list | tuple):
        numeric = bool(inputs) and isinstance(inputs[0], _SEVERAL) and all(isinstance(x, Real) for x in inputs[0])
    else:
        numeric = is_sparse(inputs) or len(getattr(inputs, "shape", ())) == 2
    return check_matrix(inputs) if numeric else as_texts(inputs)


def as_labels(labels: Any, n_rows: int) -> Labels:
    """A label for each row, or a collection of them."""
    if isinstance(labels, str | bytes):
        raise DataError(f"Expected a list of labels, got {labels!r:.60}.")
    if getattr(labels, "ndim", 1) != 1:
        raise DataError("Expected one column of labels. For several labels a row, pass a list of lists.")
    if not isinstance(labels, np.ndarray) or labels.dtype.kind == "O":
        convert = getattr(labels, "to_pylist", None) or getattr(labels, "to_list", None)
        labels = convert() if convert else labels if labels is None else list(labels)
    if not isinstance(labels, list) or not any(issubclass(kind, _SEVERAL) for kind in set(map(type, labels))):
        classes, codes = encode_labels(labels, n_rows)
        return Labels(classes.tolist(), codes, np.arange(n_rows + 1))
    if len(labels) != n_rows:
        raise DataError(f"Found inconsistent numbers of samples: {n_rows:,} rows and {len(labels):,} labels.")
    sets = [dict.fromkeys(row) if isinstance(row, _SEVERAL) else (row,) for row in labels]
    flat = [label for row in sets for label in row]
    classes, codes = encode_labels(flat, len(flat))
    return Labels(classes.tolist(), codes, starts_of(np.fromiter(map(len, sets), np.int64, n_rows)))


def as_batch(inputs: Any, labels: Any, sample_weight: Any = None) -> Batch:
    """All the rows as one checked batch."""
    inputs = as_inputs(inputs)
    n_rows = inputs.n_rows
    if not n_rows:
        raise DataError("There are no rows.")
    return Batch(
        inputs, as_labels(labels, n_rows), None if sample_weight is None else check_weights(sample_weight, n_rows)
    )
