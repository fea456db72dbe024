"""Checking the scores and weights that a metric is given."""

import sys
import warnings
from typing import Any

import numpy as np

from fastlearn._labels import check_weights
from fastlearn.errors import DataError, DataWarning
from fastlearn.metrics._ratios import Floats


def check_rows(n_rows: int, other: int, name: str) -> None:
    if other != n_rows:
        raise DataError(f"Found inconsistent numbers of samples: {n_rows:,} labels, and {other:,} rows in {name}.")
    if not n_rows:
        raise DataError("There are no rows to score.")


def check_scores(values: Any, n_rows: int, name: str = "y_score", dimensions: tuple[int, ...] = (1, 2)) -> Floats:
    """Finite numbers: one for each row, or a column for each class. A single column counts as the former."""
    try:
        scores = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers: {error}") from None
    if scores.ndim == 2 and scores.shape[1] == 1 and 1 in dimensions:
        scores = scores[:, 0]
    if scores.ndim not in dimensions:
        wanted = " or ".join({1: "one number for each row", 2: "a column for each class"}[n] for n in dimensions)
        raise DataError(f"{name} must have {wanted}, but has shape {scores.shape}.")
    check_rows(n_rows, len(scores), name)
    finite = np.isfinite(scores)
    if not finite.all():
        raise DataError(f"{name} contains NaN or infinity, first at row {np.argwhere(~finite)[0, 0]}.")
    return scores


def check_probabilities(values: Any, n_rows: int, name: str, dimensions: tuple[int, ...] = (1, 2)) -> Floats:
    scores = check_scores(values, n_rows, name, dimensions)
    if scores.min() < 0 or scores.max() > 1:
        raise DataError(f"{name} must be from 0 to 1, but runs from {scores.min():g} to {scores.max():g}.")
    return scores


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = check_weights(sample_weight, n_rows)
    if not weights.any():
        raise DataError("Sample weights must contain at least one non-zero number.")
    return weights


def warn_undefined(message: str) -> None:
    """Warn at the line that called into fastlearn."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastlearn."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
