"""Checking an estimator's `y` and weights, and keeping its list of classes."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_number
from fastlearn._values import identity, is_missing, is_number, spelling
from fastlearn.errors import DataError, DataWarning, ParameterError

MAX_CLASSES = 1_000_000
# Half stars up to 10 have ten fractions, and quarter stars up to 5 have fifteen.
_MOST_FRACTIONS, _MOST_AMOUNTS = 20, 50
AS_GRADES = "To predict a number, pass --grades."


def encode_labels(y: Any, n_rows: int, fractions: bool = False) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted classes in `y`, and each row's position among them. Numbers must be whole, unless `fractions`."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, list) and len(y) == n_rows and set(map(type, y)) == {str}:
        return _distinct_strings(y)
    try:
        labels = np.asarray(y)
    except ValueError:
        raise DataError("y must hold one label for each row. For several, use Model(multi_label=True).") from None
    if labels.ndim == 2 and labels.shape[1] == 1:
        category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", DataWarning)
        warnings.warn("A column-vector y was passed when a 1d array was expected.", category, stacklevel=4)
        labels = labels.ravel()
    if labels.ndim != 1:
        raise DataError(f"y should be a 1d array, got shape {labels.shape}. For several labels a row, use Model.")
    if len(labels) != n_rows:
        raise DataError(f"Found inconsistent numbers of samples: {n_rows:,} rows and {len(labels):,} labels.")
    if labels.dtype.kind == "O" or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        # NumPy would quietly turn the numbers and NaN in a list of strings into strings.
        labels = _of_one_kind(
            labels.tolist() if labels is y or labels.dtype.kind == "O" else np.array(y, object).ravel().tolist()
        )
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise DataError(f"Input y contains NaN or infinity, first at row {np.argmin(np.isfinite(labels))}.")
        if (labels != np.floor(labels)).any():
            if fractions:
                classes, positions = np.unique(labels, return_inverse=True)
                return classes, positions.astype(np.int32)
            raise DataError("Unknown label type: continuous. y must hold classes, not measurements.")
    elif labels.dtype.kind not in "biuUO":
        raise DataError(f"Unknown label type: {labels.dtype}. Labels must be strings, whole numbers or booleans.")
    classes, codes = _distinct(labels)
    check_class_count(len(classes))
    return classes, codes.astype(np.int32, copy=False)


def _of_one_kind(labels: list[Any]) -> NDArray[Any]:
    kinds = set(map(type, labels))
    if all(issubclass(kind, str) for kind in kinds):
        return np.array(labels, object)
    for row, label in enumerate(labels):
        if is_missing(label):
            raise DataError(f"Input y contains NaN or None: row {row} has no label.")
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        return np.array(labels)
    names = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise DataError(f"Unknown label type: y holds {names}. Labels must be all strings or all numbers.")


def _distinct(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.integer]]:
    """`np.unique` with its inverse, without sorting every row where that can be avoided."""
    if labels.dtype.kind == "O":
        return _distinct_strings(labels.tolist())
    if labels.size == 1:
        return labels.copy(), np.zeros(1, np.int32)
    if labels.dtype.kind in "bif" and labels.size and -MAX_CLASSES < labels.min() <= labels.max() < MAX_CLASSES:
        least = int(labels.min())
        offsets = np.subtract(labels, least, dtype=np.int32, casting="unsafe")
        present = np.zeros(int(offsets.max()) + 1, bool)
        present[offsets if present.size > 2 else slice(None)] = True  # the least and the greatest are there
        codes = offsets if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[offsets]
        return (np.flatnonzero(present) + least).astype(labels.dtype), codes
    return np.unique(labels, return_inverse=True)


def _distinct_strings(labels: list[str]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    positions = {label: n for n, label in enumerate(sorted(set(labels)))}
    check_class_count(len(positions))
    return np.array(list(positions), object), np.fromiter(map(positions.__getitem__, labels), np.int32, len(labels))


def check_not_measured(classes: list[Any], start: str = "The", advice: str = "", are_amounts: bool = False) -> None:
    """Refuse classes that are many fractions, or many numbers that `are_amounts` by their column's name."""
    names = [spelling(label) for label in classes[:1000]]
    numbers = [name for name in names if is_number(name)]
    fractions = [name for name in numbers if "." in identity(name)]
    are_many = len(fractions) > _MOST_FRACTIONS or (are_amounts and len(numbers) > _MOST_AMOUNTS)
    if are_many and len(numbers) >= 0.9 * len(names):
        example = (fractions or numbers)[0]
        raise DataError(f"{start} labels are measurements such as {example}, not classes. {AS_GRADES}{advice}")


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(f"There are over {MAX_CLASSES:,} classes, which is the limit. Is this the right label column?")


def unite_classes(known: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """The sorted classes of both."""
    if not len(known):
        return new
    if (known.dtype.kind in "UO") != (new.dtype.kind in "UO"):
        raise DataError(
            f"Labels must be all strings or all numbers, but {new.tolist()[0]!r} follows {known.tolist()[0]!r}."
        )
    if (known.take(known.searchsorted(new), mode="clip") == new).all():
        return known
    united = np.union1d(known, new)
    check_class_count(len(united))
    return united


def check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """One finite, non-negative weight for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"sample_weight must hold numbers: {error}") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    if weights.shape != (n_rows,):
        raise DataError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = np.argmin(valid)
        raise DataError(f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}.")
    return weights


def check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            check_number(f"class_weight[{label!r}]", factor, 0)
    elif class_weight is not None and not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ParameterError(f"class_weight must be None, 'balanced' or a dict of label: weight; got {class_weight!r}.")


def class_factors(class_weight: Any, classes: NDArray[Any], totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """What `class_weight` multiplies each class's rows by, given the classes' summed weights so far."""
    if isinstance(class_weight, Mapping):
        return np.array([class_weight.get(label, 1.0) for label in classes.tolist()], np.float64)
    present = totals > 0
    return np.divide(totals.sum() / present.sum(), totals, out=np.ones(len(totals)), where=present)


def dump_classes(classes: NDArray[Any]) -> dict[str, Any]:
    return {"names": classes.tolist(), "dtype": "U" if classes.dtype.kind == "U" else classes.dtype.name}


def restore_classes(state: Section) -> NDArray[Any]:
    try:
        classes = np.array(state.value("names", list), state.value("dtype", str))
        if classes.ndim == 1 and classes.size and (classes[1:] > classes[:-1]).all():
            return classes
    except (TypeError, ValueError, OverflowError):
        pass
    state.refuse("is not a sorted list of classes")
