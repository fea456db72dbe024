"""The formulas that the public metrics and the streaming evaluation share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: Log loss keeps probabilities this far from 0 and 1, so one impossible row costs 36 and not infinity.
EPSILON = float(np.finfo(np.float64).eps)


def ratio(part: Any, whole: Any, otherwise: float = 0.0) -> Floats:
    """`part / whole`, and `otherwise` where `whole` is 0."""
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, otherwise), where=whole != 0)


def f_score(hits: Any, predicted: Any, support: Any, beta: float = 1.0, otherwise: float = 0.0) -> Floats:
    """F-beta from the numbers of true positives (`hits`), of predicted positives, and of actual positives."""
    if beta == np.inf:
        return ratio(hits, support, otherwise)
    return ratio((1 + beta**2) * hits, beta**2 * support + predicted, otherwise)


def negative_log(probabilities: Any, epsilon: float = EPSILON) -> Floats:
    """-log p, with p clipped away from 0 and 1: the log loss of an outcome that was given probability p."""
    return -np.log(np.clip(probabilities, epsilon, 1 - epsilon))


def calibration_sums(confidence: Floats, right: NDArray[np.bool_], weights: Floats, edges: Floats) -> Floats:
    """For each bin, three rows: its weight, its summed confidence, and the weight that was right.

    A bin includes its upper edge, and the first one its lower edge too.
    """
    bins = np.searchsorted(edges[1:-1], confidence)
    return np.array([np.bincount(bins, weights * term, len(edges) - 1) for term in (1.0, confidence, right)])


def calibration_gap(sums: Floats) -> float:
    """The expected calibration error of `calibration_sums`."""
    return float(ratio(np.abs(sums[1] - sums[2]).sum(), sums[0].sum()))
