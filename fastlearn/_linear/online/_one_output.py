"""Scoring and learning a row with one output. The SIMD lanes hold sixteen of the row's features."""

import numpy as np

from fastlearn._compile import F32, LANES, Float, Int, Vector, inlined, prefetch, simd
from fastlearn._data import Examples, Rows
from fastlearn._linear.online._losses import loss_derivative
from fastlearn._linear.online._rules import AVERAGED, Rule, StepParams, apply_gradient, weights_of
from fastlearn._linear.online._table import AHEAD, CACHED, WeightTable, finite, step_intercept

_NUMBERS_AN_ENTRY_AHEAD = 1 << 13  # a smaller table lies in a nearer cache, and gains from a shorter prefetch


@inlined
def _feature_state(table: WeightTable, rows: Rows, k: Int, stop: Int) -> tuple[Vector, Vector, Vector, Vector]:
    """The two state numbers, feature scales and values of the entries from `k` on.

    Lanes past `stop` hold the next rows' state with values of 0, since a test for the row's end is often mispredicted.
    """
    count = rows.starts[-1] - k
    value = simd.keep_first(simd.load(rows.values, k, count), stop - k)
    feature_scale = simd.gather(table.scales, rows.columns, k, count) if table.scales_per_slot else simd.splat(1)
    first, second = simd.gather_pairs(table.state, rows.columns, k, count)
    return first, second, feature_scale, value


@inlined
def _prefetch_features(table: WeightTable, rows: Rows, first: Int) -> None:
    """Prefetch the state and feature scales of one vector of entries."""
    first = min(first, rows.columns.size - LANES)
    simd.prefetch_rows(table.state, 2, rows.columns, first)
    if table.scales_per_slot:
        simd.prefetch_rows(table.scales, 1, rows.columns, first)


@inlined
def score_one(
    table: WeightTable,
    params: StepParams,
    shown: StepParams,
    rows: Rows,
    i: Int,
    following: Int,
    later: Int,
    gathered: F32,
) -> tuple[Float, Float]:
    """Row `i`'s score by `params`, and by `shown`, which are the same or else averaged.

    The vectors that were read are saved in `gathered` for `step_one`, if they fit.
    A large table is prefetched, on into the `following` row, and further if the rows are taken as they lie. The
    entries from `later` on are prefetched at the pace that the row's are read, since a burst would stall.
    """
    start, stop, sums, averaged = rows.starts[i], rows.starts[i + 1], simd.splat(0), simd.splat(0)
    size = (stop - start + LANES - 1) & -LANES
    large, in_order = table.state.size > CACHED and rows.columns.size >= LANES, following == i + 1
    reach = min(table.state.size // _NUMBERS_AN_ENTRY_AHEAD & -LANES, AHEAD)
    ahead, beyond = (reach, start) if in_order else (min(size, reach), rows.starts[following] - size)
    for k in range(0, size, LANES):
        prefetch(rows.columns, later + k)
        prefetch(rows.values, later + k)
        if large:
            _prefetch_features(table, rows, k + ahead + (start if k + ahead < size else beyond))
        first, second, feature_scale, value = _feature_state(table, rows, start + k, stop)
        sums += weights_of(params, first, second, feature_scale) * (feature_scale * value)
        if shown.kind == AVERAGED:
            averaged += weights_of(shown, first, second, feature_scale) * (feature_scale * value)
        if 4 * size <= gathered.size:
            simd.store(gathered, 4 * k, LANES, first)
            simd.store(gathered, 4 * k + LANES, LANES, second)
            simd.store(gathered, 4 * k + 2 * LANES, LANES, value)
            if table.scales_per_slot:
                simd.store(gathered, 4 * k + 3 * LANES, LANES, feature_scale)
    score = finite(simd.total(sums) + table.bias[0])
    return score, finite(simd.total(averaged) + table.bias[0]) if shown.kind == AVERAGED else score


@inlined
def _gathered_state(
    table: WeightTable, rows: Rows, start: Int, k: Int, stop: Int, size: Int, gathered: F32
) -> tuple[Vector, Vector, Vector, Vector]:
    """As `_feature_state`, from what `score_one` has saved, if it fitted."""
    if 4 * size > gathered.size:
        return _feature_state(table, rows, start + k, stop)
    first, second = simd.load(gathered, 4 * k, LANES), simd.load(gathered, 4 * k + LANES, LANES)
    feature_scale = simd.load(gathered, 4 * k + 3 * LANES, LANES) if table.scales_per_slot else simd.splat(1)
    return first, second, feature_scale, simd.load(gathered, 4 * k + 2 * LANES, LANES)


@inlined
def derivative_one(table: WeightTable, rule: Rule, examples: Examples, i: Int, weight: Float, score: Float) -> Float:
    sign = np.float32(2 * examples.labels[np.uint64(examples.label_starts[i])] - 1)
    slope = sign * loss_derivative(rule.loss, sign * score)
    return step_intercept(table, rule, 0, weight, slope) if slope else slope


@inlined
def step_one(table: WeightTable, params: StepParams, rows: Rows, i: Int, derivative: Float, gathered: F32) -> Float:
    """Update the weights of row `i`'s features, given the loss's `derivative`. Return the growth in the squared norm.

    It goes backwards, so that the next rows' state, which is written back unchanged, undoes none of this row's update.
    """
    start, stop, growth = rows.starts[i], rows.starts[i + 1], simd.splat(0)
    size = (stop - start + LANES - 1) & -LANES if derivative != 0 else 0
    for k in range(size - LANES, -1, -LANES):
        old, second, feature_scale, value = _gathered_state(table, rows, start, k, stop, size, gathered)
        first, second = apply_gradient(params, old, second, feature_scale, derivative * value)
        simd.scatter_pairs(table.state, rows.columns, start + k, rows.starts[-1] - start - k, first, second)
        growth += (first - old) * (first + old)
    return simd.total(growth)
