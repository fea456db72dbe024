"""The features that speak most for each class."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32Matrix, F32MatrixIn, Float, I64Matrix, Int, U8In, inlined, kernel
from fastlearn._data import Rows, entries
from fastlearn._features import FeatureExtractor
from fastlearn._learning import Learner
from fastlearn._scores import SparseForm, offer

# Over all classes: the features that are usually named, and the most that are if each class is to have 40.
_MOST_NAMED, _MOST_KEPT = 40_000, 200_000


def top_features(
    learner: Learner, features: FeatureExtractor, least_rows: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each class, the slots that speak most for it, or -1, and their weights. Importances make one row for all.

    A feature in fewer than `least_rows` rows is left out: its weight is mostly chance, and it can have no name.
    """
    forms = learner.form_pieces()
    form = next(forms, None)
    importances = learner.importances() if form is None else None
    if form is None and importances is None:
        return np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32)
    tables: Any = (piece.weights for piece in chain([form], forms)) if form else [np.asarray(importances)[:, None]]
    outputs = len(form.bias) if form else 1
    values = features.usual_values() if form else None
    two_sided = form is not None and outputs == 1 and not learner.multi_label
    most = min(max(_MOST_NAMED // outputs, min(_MOST_KEPT // outputs, 40), 5), 400)
    slots, weights = np.full((outputs + two_sided, most), -1), np.zeros((outputs + two_sided, most), np.float32)
    wanted, first = features.well_attested(least_rows).view(np.uint8), 0
    # Adding one number to every class's weight changes no probability, so only the excess over their mean counts.
    centre = outputs > 1 and not learner.multi_label
    for table in tables:
        table = table if values is None else _scaled(table, values[first:])
        if isinstance(table, Rows):
            _keep_largest_sparse(table, first, wanted, centre, slots, weights)
        else:
            _keep_largest(np.ascontiguousarray(table, np.float32), first, wanted, centre, slots, weights)
        first += table.n_rows if isinstance(table, Rows) else len(table)
    if isinstance(form, SparseForm) and form.backoff:
        weights += (form.backoff.weights - form.backoff.weights.mean())[:, None]
        slots[weights <= 0] = -1
        weights[slots < 0] = 0
    return slots, weights * np.float32(learner.link().scale)


def _scaled(table: Any, factors: NDArray[Any]) -> Any:
    """Each slot's weights times its factor."""
    if not isinstance(table, Rows):
        return table * factors[: len(table), None]
    table = table.trimmed()
    return table._replace(values=table.values * np.repeat(factors[: table.n_rows], np.diff(table.starts)))


@inlined
def _offer(slots: I64Matrix, weights: F32Matrix, k: Int, j: Int, value: Float) -> None:
    """Put slot `j` among the falling weights of row `k`, if its value is large enough."""
    if value > weights[k, -1]:
        offer(weights[k], slots[k], 0, weights.shape[1] - 1, value, j)


@kernel
def _keep_largest(
    table: F32MatrixIn, first: int, wanted: U8In, centre: bool, slots: I64Matrix, weights: F32Matrix
) -> None:
    """Fill each row of `weights` and of `slots` with a column's largest wanted values above 0, in order.

    The `table` starts at slot `first`. Two rows for one column are for its negative and its positive values.
    """
    outputs = table.shape[1]
    for j in range(table.shape[0]):
        if not wanted[first + j]:
            continue
        mean = np.float32(0)
        for k in range(outputs if centre else 0):
            mean += table[j, k]
        mean /= outputs
        for k in range(weights.shape[0]):
            value = table[j, k] - mean if outputs == weights.shape[0] else table[j, 0] * np.float32(2 * k - 1)
            _offer(slots, weights, k, first + j, value)


@kernel
def _keep_largest_sparse(
    table: Rows, first: int, wanted: U8In, centre: bool, slots: I64Matrix, weights: F32Matrix
) -> None:
    for j in range(table.starts.size - 1):
        if wanted[first + j]:
            mean = np.float32(0)
            for n in entries(table, j):
                mean += table.values[n] * centre / table.width
            for n in entries(table, j):
                if table.values[n] > 0:
                    _offer(slots, weights, np.int64(table.columns[n]), first + j, table.values[n] - mean)
