"""The features that speak most for each class."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I64, F32Matrix, F32MatrixIn, U8In, kernel
from fastlearn._core import Learner
from fastlearn.features import FeatureExtractor

_MOST_NAMED = 40_000  # over all classes


def top_features(learner: Learner, features: FeatureExtractor) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each class, the slots that speak most for it, or -1, and their weights. Importances make one row for all."""
    form = learner.linear_form()
    importances = learner.importances() if form is None else None
    if form is None and importances is None:
        return np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32)
    table = np.ascontiguousarray(form.weights if form else np.asarray(importances)[:, None], np.float32)
    two_sided = form is not None and table.shape[1] == 1 and not learner.multi_label
    most = min(max(_MOST_NAMED // table.shape[1], 40), 400)
    slots, weights = (
        np.full((table.shape[1] + two_sided, most), -1),
        np.zeros((table.shape[1] + two_sided, most), np.float32),
    )
    wanted = features.well_attested(len(learner.classes))[: len(table)]
    # Adding one number to every class's weight changes no probability, so only the excess over their mean counts.
    _keep_largest(table, wanted.view(np.uint8), table.shape[1] > 1 and not learner.multi_label, slots.ravel(), weights)
    return slots, weights * np.float32(learner.link().scale)


@kernel
def _keep_largest(table: F32MatrixIn, wanted: U8In, centre: bool, slots: I64, weights: F32Matrix) -> None:
    """Fill each row of `weights`, and of the flat `slots`, with a column's largest wanted values above 0, in order.

    Two rows for one column are for its negative and its positive values.
    """
    outputs, most = table.shape[1], weights.shape[1]
    for j in range(table.shape[0]):
        if not wanted[j]:
            continue
        mean = np.float32(0)
        for k in range(outputs if centre else 0):
            mean += table[j, k]
        mean /= outputs
        for k in range(weights.shape[0]):
            value = table[j, k] - mean if outputs == weights.shape[0] else table[j, 0] * np.float32(2 * k - 1)
            if value > weights[k, most - 1]:
                place = most - 1
                while place and weights[k, place - 1] < value:
                    weights[k, place], slots[k * most + place] = weights[k, place - 1], slots[k * most + place - 1]
                    place -= 1
                weights[k, place], slots[k * most + place] = value, j
