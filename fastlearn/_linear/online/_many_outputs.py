"""Scoring and learning a row with several outputs. The SIMD lanes hold sixteen classes of one feature."""

import numpy as np

from fastlearn._compile import F32, LANES, Float, Int, Vector, inlined, prefetch, simd
from fastlearn._data import Examples, Rows, entries
from fastlearn._linear.online._losses import fill_derivatives
from fastlearn._linear.online._rules import ADAGRAD, Rule, StepParams, apply_gradient, weights_of
from fastlearn._linear.online._table import AHEAD, CACHED, WeightTable, finite, step_intercept

_FETCHED = 64  # at most this many numbers of one slot are prefetched


@inlined
def _lanes(table: WeightTable, k: Int) -> tuple[Int, Int]:
    """The start and lane count of the vector for outputs from `k` on. The last overlaps its neighbour, to be full."""
    return max(min(k, table.outputs - LANES), 0), min(table.outputs, LANES)


@inlined
def class_state(table: WeightTable, j: Int, k: Int, count: Int) -> tuple[Vector, Vector, Vector]:
    """Slot `j`'s two state numbers and feature scales, for `count` outputs from `k` on."""
    start = 2 * table.outputs * j + k
    if table.scales_per_slot > 1:
        feature_scale = simd.load(table.scales, table.outputs * j + k, count)
    else:
        feature_scale = simd.splat(table.scales[np.uint64(j)] if table.scales_per_slot else np.float32(1))
    return simd.load(table.state, start, count), simd.load(table.state, start + table.outputs, count), feature_scale


@inlined
def _prefetch_classes(table: WeightTable, j: Int, numbers: Int) -> None:
    """Prefetch slot `j`'s feature scales and the first `numbers` of its state."""
    if table.scales_per_slot:
        prefetch(table.scales, table.scales_per_slot * j)
    for k in range(0, _FETCHED, LANES):
        if k < numbers - 1:
            prefetch(table.state, 2 * table.outputs * j + k)
    prefetch(table.state, 2 * table.outputs * j + min(numbers, _FETCHED) - 1)


@inlined
def _term(table: WeightTable, params: StepParams, j: Int, k: Int, count: Int, value: Float) -> Vector:
    first, second, feature_scale = class_state(table, j, k, count)
    return weights_of(params, first, second, feature_scale) * (feature_scale * value)


@inlined
def score_many(
    table: WeightTable, params: StepParams, rows: Rows, i: Int, following: Int, learning: bool, scores: F32
) -> None:
    """Fill `scores` for row `i`. A large table is prefetched, on into the `following` row."""
    large, stop = table.state.size > CACHED, rows.starts[i + 1]
    beyond, last = rows.starts[following] - stop, rows.starts[following + 1]
    numbers = table.outputs * (2 if learning or params.kind != ADAGRAD else 1)
    for vector in range(0, table.outputs, 3 * LANES):  # three vectors share the work of finding each slot
        k, count = _lanes(table, vector)
        k2, k3 = _lanes(table, vector + LANES)[0], _lanes(table, vector + 2 * LANES)[0]
        sums = simd.load(table.bias, k, count)
        sums2, sums3 = simd.load(table.bias, k2, count), simd.load(table.bias, k3, count)
        for entry in entries(rows, i):
            if large and not vector:
                near = np.int64(entry) + AHEAD // 16
                if near < stop or near + beyond < last:
                    _prefetch_classes(table, np.int64(rows.columns[np.uint64(near + beyond * (near >= stop))]), numbers)
            j, value = np.int64(rows.columns[entry]), rows.values[entry]
            sums += _term(table, params, j, k, count, value)
            if k2 > k:
                sums2 += _term(table, params, j, k2, LANES, value)
            if k3 > k2:
                sums3 += _term(table, params, j, k3, LANES, value)
        simd.store(scores, k3, count, sums3)  # one that is not needed is then overwritten
        simd.store(scores, k2, count, sums2)
        simd.store(scores, k, count, sums)
    for k in range(table.outputs):
        scores[k] = finite(scores[k])


@inlined
def derivatives_many(
    table: WeightTable, rule: Rule, examples: Examples, i: Int, weight: Float, scores: F32, derivatives: F32
) -> None:
    """Fill `derivatives` for row `i`, and move the intercepts."""
    labels = examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]]
    fill_derivatives(rule.loss, scores, labels, derivatives)
    for k in range(table.outputs):
        derivatives[k] = step_intercept(table, rule, k, weight, derivatives[k])


@inlined
def step_classes(table: WeightTable, params: StepParams, j: Int, k: Int, count: Int, gradient: Vector) -> Vector:
    """Update slot `j`'s weights from output `k` on. Return the growth in the squares of their first state numbers."""
    old, second, feature_scale = class_state(table, j, k, count)
    first, second = apply_gradient(params, old, second, feature_scale, gradient)
    simd.store(table.state, 2 * table.outputs * j + k, count, first)
    simd.store(table.state, 2 * table.outputs * j + k + table.outputs, count, second)
    return (first - old) * (first + old)


@inlined
def step_many(table: WeightTable, params: StepParams, rows: Rows, i: int, derivatives: F32) -> float:
    """Update the weights of row `i`'s features, and zero `derivatives`. Return the growth in the squared norm."""
    growth = simd.splat(0)
    for vector in range(0, table.outputs, LANES):
        k, count = _lanes(table, vector)
        some = simd.load(derivatives, k, count)
        simd.store(derivatives, k, count, 0)  # so that a vector which overlaps this one moves nothing twice
        if simd.any_lane(some):
            for entry in entries(rows, i):
                j = np.int64(rows.columns[entry])
                growth += step_classes(table, params, j, k, count, some * rows.values[entry])
    return simd.total(growth)
