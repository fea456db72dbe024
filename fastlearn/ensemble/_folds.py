"""Cutting the rows into folds, for out-of-fold predictions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_integer
from fastlearn._data import Examples
from fastlearn._labels import deal
from fastlearn.errors import DataError, ParameterError


class Fold(NamedTuple):
    train: NDArray[np.int64]
    test: NDArray[np.int64]


def check_cv(cv: Any) -> None:
    if not isinstance(cv, list | tuple) and not hasattr(cv, "get_n_splits"):
        check_integer("cv", cv, 2)


def make_folds(cv: Any, examples: Examples) -> list[Fold]:
    """The folds that `cv` gives; or so many of the rows that have weight, as scikit-learn's `StratifiedKFold`."""
    labels = examples.labels
    if hasattr(cv, "get_n_splits"):
        return _checked(list(cv.split(examples.rows.to_scipy(), labels)), labels.size)
    if isinstance(cv, list | tuple):
        return _checked(cv, labels.size)
    rows = np.flatnonzero(examples.weights)
    if rows.size < 2:
        raise DataError("Stacking needs at least two rows that have weight; there is 1 sample.")
    _, firsts, classes = np.unique(labels[rows], return_index=True, return_inverse=True)
    strata = np.argsort(np.argsort(firsts))[classes]
    # Dealing decides how many rows of each class a fold gets. It then gets a run of that many, in the rows' order.
    folds = deal(np.arange(rows.size), strata, cv, None)
    folds[np.argsort(strata, kind="stable")] = folds[np.lexsort((folds, strata))]
    tests = (rows[folds == fold] for fold in range(min(cv, rows.size)))
    return [Fold(np.setdiff1d(rows, test, assume_unique=True), test) for test in tests]


def _checked(pairs: Any, n_rows: int) -> list[Fold]:
    try:
        folds = [Fold(np.asarray(train), np.asarray(test)) for train, test in pairs]
    except (TypeError, ValueError):
        folds = []
    if not folds:
        raise ParameterError("cv must be a number of folds, or give pairs of training rows and test rows.")
    for number, fold in enumerate(folds):
        for rows in fold:
            if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
                raise ParameterError(f"Fold {number} of cv must be two lists of rows from 0 to {n_rows - 1}.")
        if np.isin(fold.test, fold.train).any():
            raise ParameterError(f"Fold {number} of cv tests rows that it also trains on.")
    return folds
