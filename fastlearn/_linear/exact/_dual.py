"""Dual coordinate descent for one linear SVM, with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

The weights are the sum of the rows, each times its sign and its dual variable. A step moves one variable to its best,
and a little beyond.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, I64, F64In, kernel, prefetch
from fastlearn._data import Rows, entries
from fastlearn._linear.exact._design import Floats

_AHEAD = 2  # rows
_RELAXATION = 1.3  # any factor below 2 converges. Rows share columns, so this one saves a fifth of the sweeps


class _Dual(NamedTuple):
    """For each row: ±1, its variable's upper bound, and what the squared hinge adds to its curvature."""

    signs: F64In
    bounds: F64In
    ridges: F64In
    #: Each row's squared length.
    lengths: F64In
    alphas: F64
    weights: F64
    #: The least and the greatest projected gradient of the last sweep.
    extremes: F64


def squared_lengths(rows: Rows) -> Floats:
    _add_squares(rows, lengths := np.zeros(rows.n_rows))
    return lengths


@kernel
def _add_squares(rows: Rows, lengths: F64) -> None:
    for i in range(lengths.size):
        total = 0.0
        for k in entries(rows, i):
            total += np.float64(rows.values[k]) ** 2
        lengths[i] += total


def descend_dual(
    rows: Rows, lengths: Floats, signs: Floats, costs: Floats, *, squared: bool, max_iter: int, tol: float, seed: int
) -> tuple[Floats, int, bool]:
    """The weights with the least ½|w|² + Σ cost × loss, the number of sweeps, and whether they converged."""
    counted, random = np.flatnonzero((costs > 0) & (lengths > 0)), np.random.default_rng(seed)
    bounds = np.full(costs.size, np.inf) if squared else costs
    ridges = np.divide(0.5 * squared, costs, out=np.zeros(costs.size), where=costs > 0)
    dual = _Dual(signs, bounds, ridges, lengths, np.zeros(costs.size), np.zeros(rows.width), np.empty(2))
    active, low, high = counted.copy(), -math.inf, math.inf
    for sweeps in range(1, max_iter + 1):
        random.shuffle(active)
        active = active[: _sweep(rows, dual, active, low, high)]
        low, high = dual.extremes.tolist()
        if high - low <= tol:
            if active.size == counted.size:
                return dual.weights, sweeps, True
            active, low, high = counted.copy(), 0.0, 0.0  # the rows set aside must be checked again
        low, high = low or -math.inf, high or math.inf
    return dual.weights, max_iter, False


@kernel
def _sweep(rows: Rows, dual: _Dual, active: I64, low: float, high: float) -> int:
    """Step once for each `active` row. Those that stay active are moved to the front, and their number is returned.

    A row is set aside when its variable is at a bound, and its gradient beyond the last sweep's `low` or `high`.
    """
    kept, least, most = 0, 0.0, 0.0
    for place in range(active.size):
        if place + _AHEAD < active.size:
            soon = active[place + _AHEAD]
            for position in range(rows.starts[soon], rows.starts[soon + 1], 16):
                prefetch(rows.columns, position)
                prefetch(rows.values, position)
        i, score = active[place], 0.0
        for k in entries(rows, i):
            score += dual.weights[rows.columns[k]] * rows.values[k]
        alpha = dual.alphas[i]
        gradient = dual.signs[i] * score - 1 + dual.ridges[i] * alpha
        at_zero, at_bound = alpha == 0, alpha == dual.bounds[i]
        if (at_zero and gradient > high) or (at_bound and gradient < low):
            continue
        active[kept] = i
        kept += 1
        if (at_zero and gradient >= 0) or (at_bound and gradient <= 0):
            continue
        least, most = min(least, gradient), max(most, gradient)
        dual.alphas[i] = min(
            max(alpha - _RELAXATION * gradient / (dual.lengths[i] + dual.ridges[i]), 0.0), dual.bounds[i]
        )
        step = (dual.alphas[i] - alpha) * dual.signs[i]
        for k in entries(rows, i):
            dual.weights[rows.columns[k]] += step * rows.values[k]
    dual.extremes[0], dual.extremes[1] = least, most
    return kept
