"""Reading `y_true` and `y_pred`: one label a row, a collection of labels a row, or a table of 0 and 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import is_sparse, starts_of
from fastlearn._labels import encode_labels, unite_classes
from fastlearn._system import listed
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._inputs import check_rows, check_sample_weight, check_scores
from fastlearn.metrics._ratios import Floats

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Target(NamedTuple):
    """Row `i` has the labels `classes[codes[starts[i]:starts[i + 1]]]`. Without `starts`, each row has one."""

    classes: NDArray[Any]
    codes: NDArray[np.integer]
    starts: NDArray[np.integer] | None = None
    #: Whether it came as a table, whose classes are its column numbers.
    is_table: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.codes) if self.starts is None else len(self.starts) - 1

    @property
    def owners(self) -> NDArray[np.integer]:
        """The row of each of `codes`."""
        rows = np.arange(self.n_rows)
        return rows if self.starts is None else np.repeat(rows, np.diff(self.starts))

    def among(self, classes: NDArray[Any]) -> "Target":
        """The same labels, as positions in sorted `classes` that include its own."""
        return self._replace(classes=classes, codes=np.searchsorted(classes, self.classes)[self.codes])


def read_target(y: Any, name: str, *, as_sets: bool = False) -> Target:
    if as_sets or _holds_sets(y):
        return _read_sets(y, name)
    if not hasattr(y, "shape") and (isinstance(y, str) or not hasattr(y, "__len__")):
        raise DataError(f"{name} must hold the labels of each row, but is of type {type(y).__name__}.")
    shape = y.shape if hasattr(y, "shape") else (len(y), *np.shape(next(iter(y), 0)))
    if not shape or not shape[0]:
        raise DataError("There are no rows to score.")
    if len(shape) == 2 and (shape[1] > 1 or is_sparse(y)):
        return _read_table(y, name)
    return Target(*_encode(np.ravel(y) if shape[1:] == (1,) else y, name))


def read_pair(y_true: Any, y_pred: Any) -> tuple[Target, Target]:
    """Both, as positions in the same classes."""
    as_sets = _holds_sets(y_true) or _holds_sets(y_pred)
    true, predicted = read_target(y_true, "y_true", as_sets=as_sets), read_target(y_pred, "y_pred", as_sets=as_sets)
    check_rows(true.n_rows, predicted.n_rows, "y_pred")
    if true.is_table != predicted.is_table or (true.is_table and len(true.classes) != len(predicted.classes)):
        raise DataError("y_true and y_pred must both hold labels, or both be tables of 0 and 1 with the same columns.")
    classes = unite_classes(true.classes, predicted.classes) if len(predicted.classes) else true.classes
    return true.among(classes), predicted.among(classes)


def read_labels(labels: Any, classes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted union of `labels` and `classes`, and the position in it of each of `labels`."""
    wanted, codes = _encode(list(labels), "labels")
    if not len(codes) or len(wanted) != len(codes):
        raise ParameterError("labels must name at least one class, and none twice.")
    united = unite_classes(classes, wanted)
    return united, np.searchsorted(united, wanted)[codes].astype(np.int32)


def name_columns(true: Target, n_columns: int, labels: Any) -> Target:
    """`true` as positions among the columns of a table of scores. They stand for `labels`, or else for its classes."""
    if labels is not None and not true.is_table:
        classes, positions = read_labels(labels, true.classes)
        if len(classes) > len(positions):
            raise DataError(f"y_true holds {np.delete(classes, positions).tolist()[0]!r}, which is not among labels.")
        if (np.diff(positions) < 0).any():
            raise ParameterError("labels must be sorted, like an estimator's classes_ and the columns of its scores.")
        true = true.among(classes)
    if len(true.classes) != n_columns:
        advice = "" if labels is not None or true.is_table else " If some are absent from y_true, pass labels=classes_."
        raise DataError(f"There are {len(true.classes):,} classes, but the scores have {n_columns:,} columns.{advice}")
    return true


def as_table(true: Target) -> NDArray[np.bool_]:
    table = np.zeros((true.n_rows, len(true.classes)), bool)
    table[true.owners, true.codes] = True
    return table


def find_positive(classes: NDArray[Any], pos_label: Any) -> int:
    """The position of the positive class, or -1 if no row has it. By default it is the greater of two, or else 1."""
    names = classes.tolist()
    if pos_label is None:
        if len(names) == 2:
            return 1
        if len(names) > 2 or names[0] not in (-1, 0, 1):
            raise ParameterError(f"The labels are {_listed(names)}, so pos_label must say which is positive.")
        pos_label = 1
    if pos_label in names:
        return names.index(pos_label)
    if len(names) == 2 or isinstance(pos_label, str) != isinstance(names[0], str):
        raise ParameterError(f"pos_label={pos_label!r} is not a valid label. It should be one of {_listed(names)}.")
    return -1


def read_scores(y_true: Any, y_score: Any, sample_weight: Any, labels: Any) -> tuple[Target, Floats, Floats | None]:
    true = read_target(y_true, "y_true")
    scores = check_scores(y_score, true.n_rows, dimensions=(1, 2) if true.starts is None else (2,))
    if scores.ndim == 2:
        true = name_columns(true, scores.shape[1], labels)
    return true, scores, check_sample_weight(sample_weight, true.n_rows)


def read_ranking(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any, labels: Any = None
) -> tuple[NDArray[np.bool_], Floats, Floats | None]:
    """Which rows are positive, their scores and their weights.

    A table of scores gives the column of `pos_label` or of the greater of two classes; otherwise all its cells pooled.
    """
    true, scores, weights = read_scores(y_true, y_score, sample_weight, labels)
    if scores.ndim == 1:
        classes = true.classes if labels is None else read_labels(labels, true.classes)[0]
        true = true if labels is None else true.among(classes)
        return true.codes == find_positive(classes, pos_label), scores, weights
    table = as_table(true)
    if pos_label is None and (scores.shape[1] != 2 or true.starts is not None):
        return table.ravel(), scores.ravel(), None if weights is None else np.repeat(weights, scores.shape[1])
    if (column := find_positive(true.classes, pos_label)) < 0:
        names = _listed(true.classes.tolist())
        raise ParameterError(f"pos_label={pos_label!r} has no column. It should be one of {names}.")
    return table[:, column], scores[:, column], weights


def _listed(names: list[Any]) -> str:
    return listed(map(repr, names), 6)


def _encode(y: Any, name: str) -> tuple[NDArray[Any], NDArray[np.int32]]:
    try:
        return encode_labels(y, len(y))
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def _holds_sets(y: Any) -> bool:
    """Whether the rows are collections of labels. Lists of numbers of one length are a table instead."""
    if len(getattr(y, "shape", "1")) != 1 or not hasattr(y, "__len__"):
        return False
    first = next(iter(y), None)
    if not isinstance(first, _COLLECTIONS):
        return False
    if isinstance(first, set | frozenset) or not len(first) or isinstance(next(iter(first)), str):
        return True
    return any(not isinstance(row, _COLLECTIONS) or len(row) != len(first) for row in y)


def _read_sets(y: Any, name: str) -> Target:
    if is_sparse(y) or not hasattr(y, "__len__") or not all(isinstance(row, _COLLECTIONS) for row in y):
        raise DataError(f"With several labels a row, every row of {name} must be a list or a set of labels.")
    rows = [set(row) for row in y]
    starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return Target(*_encode([label for row in rows for label in row], name), starts)


def _read_table(y: Any, name: str) -> Target:
    from scipy.sparse import csr_array

    try:
        table = csr_array(y if is_sparse(y) else np.asarray(y, np.float64), copy=True)
    except (TypeError, ValueError):
        raise DataError(f"{name} is a table, so it must hold only 0 and 1.") from None
    table.sum_duplicates()
    table.eliminate_zeros()
    if (table.data != 1).any():
        raise DataError(f"{name} is a table, so it must hold only 0 and 1; it holds {table.data[table.data != 1][0]}.")
    return Target(np.arange(table.shape[1]), table.indices, table.indptr, is_table=True)
