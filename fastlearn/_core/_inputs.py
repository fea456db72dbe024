"""What a program passes to a `Model`, as the batches that a file would give."""

import os
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from fastlearn._core._label_index import LabelIndex
from fastlearn._core._labels import check_weights, encode_labels
from fastlearn._data import (
    Batch,
    Labels,
    Rows,
    Texts,
    as_texts,
    check_matrix,
    is_sparse,
    stack_rows,
    stack_texts,
    starts_of,
)
from fastlearn.errors import DataError

_BATCH_SIZE = 1 << 21  # bytes of text, or entries
_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def as_inputs(inputs: Any) -> Texts | Rows:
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
    n_rows = Batch(inputs).n_rows
    if not n_rows:
        raise DataError("There are no rows.")
    return Batch(
        inputs, as_labels(labels, n_rows), None if sample_weight is None else check_weights(sample_weight, n_rows)
    )


def slice_batch(batch: Batch, first: int, stop: int) -> Batch:
    labels = batch.labels
    if labels is not None:
        starts = labels.starts[first : stop + 1]
        used, codes = np.unique(labels.codes[starts[0] : starts[-1]], return_inverse=True)
        labels = Labels([labels.names[code] for code in used], codes.astype(np.int32), starts - starts[0])
    inputs = batch.inputs[first:stop] if isinstance(batch.inputs, Texts) else batch.inputs.slice(first, stop)
    return Batch(inputs, labels, None if batch.weights is None else batch.weights[first:stop])


def in_parts(batch: Batch, most_rows: int = _BATCH_SIZE) -> Iterator[Batch]:
    """The batch in parts of a size that suits a thread."""
    inputs, first = batch.inputs, 0
    if isinstance(inputs, Texts):
        sizes = [len(part) for part in inputs.parts(_BATCH_SIZE)]
    else:
        sizes = [stop - start for start, stop in inputs.cuts(_BATCH_SIZE)]
    if len(sizes) == 1 and sizes[0] <= most_rows:
        yield batch
        return
    for size in sizes:
        for start in range(first, first + size, most_rows):
            yield slice_batch(batch, start, min(start + most_rows, first + size))
        first += size


def join_batches(batches: list[Batch]) -> Batch:
    """Labelled batches of one kind, as one."""
    if len(batches) == 1:
        return batches[0]
    parts: list[Any] = [batch.inputs for batch in batches]
    labels: list[Any] = [batch.labels for batch in batches]
    book = LabelIndex()
    codes = np.concatenate([book.encode(some) for some in labels])
    starts = starts_of(np.concatenate([np.diff(some.starts) for some in labels]))
    weights = np.concatenate([np.ones(batch.n_rows) if batch.weights is None else batch.weights for batch in batches])
    inputs = stack_texts(parts) if isinstance(parts[0], Texts) else stack_rows(parts)
    return Batch(inputs, Labels(book.names, codes, starts), weights)
