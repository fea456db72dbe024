"""Scoring and learning a row with one output. A vector's lanes are sixteen of the row's features."""

import numpy as np

from fastlearn._compile import (
    F32,
    LANES,
    Float,
    Int,
    Vector,
    gather,
    gather_pairs,
    inlined,
    keep_first,
    load,
    prefetch_rows,
    scatter_pairs,
    splat,
    store,
    total,
)
from fastlearn._data import Examples, Rows
from fastlearn.linear.online._losses import slope
from fastlearn.linear.online._rules import Moment, Rule, read, write
from fastlearn.linear.online._table import AHEAD, CACHED, Table, finite, step_intercept


@inlined
def _feature_cells(table: Table, rows: Rows, k: Int, stop: Int) -> tuple[Vector, Vector, Vector, Vector]:
    """The cells, units and values of the entries from `k` on.

    Past `stop` they are the next rows' cells, with values of 0, since a test for the row's end is often mispredicted.
    """
    count = rows.starts[-1] - k
    value = keep_first(load(rows.values, k, count), stop - k)
    feature_scale = gather(table.scales, rows.columns, k, count) if table.scales_per_slot else splat(1)
    first, second = gather_pairs(table.cells, rows.columns, k, count)
    return first, second, feature_scale, value


@inlined
def _fetch_features(table: Table, rows: Rows, first: Int) -> None:
    """Start to bring the cells and units of a vector of entries into the cache."""
    first = min(first, rows.columns.size - LANES)
    prefetch_rows(table.cells, 2, rows.columns, first)
    if table.scales_per_slot:
        prefetch_rows(table.scales, 1, rows.columns, first)


@inlined
def score_one(table: Table, now: Moment, rows: Rows, i: Int, following: Int, kept: F32) -> Float:
    """Row `i`'s score. What was gathered goes into `kept`, if it fits.

    A large table's cells are fetched ahead, on into the `following` row.
    """
    start, stop, sums = rows.starts[i], rows.starts[i + 1], splat(0)
    size = (stop - start + LANES - 1) & -LANES
    large, ahead = table.cells.size > CACHED and rows.columns.size >= LANES, min(size, AHEAD)
    for k in range(0, size, LANES):
        if large:
            _fetch_features(table, rows, k + ahead + (start if k + ahead < size else rows.starts[following] - size))
        first, second, feature_scale, value = _feature_cells(table, rows, start + k, stop)
        sums += read(now, first, second, feature_scale) * (feature_scale * value)
        if 4 * size <= kept.size:
            store(kept, 4 * k, LANES, first)
            store(kept, 4 * k + LANES, LANES, second)
            store(kept, 4 * k + 2 * LANES, LANES, feature_scale)
            store(kept, 4 * k + 3 * LANES, LANES, value)
    return finite(total(sums) + table.bias[0])


@inlined
def slope_one(table: Table, rule: Rule, examples: Examples, i: Int, weight: Float, score: Float) -> Float:
    sign = np.float32(2 * examples.labels[np.uint64(examples.label_starts[i])] - 1)
    return step_intercept(table, rule, 0, weight, sign * slope(rule.loss, sign * score))


@inlined
def step_one(table: Table, now: Moment, rows: Rows, i: Int, slope: Float, kept: F32) -> Float:
    """Move the weights of row `i`'s features against its `slope`. Return the squared norm's growth.

    It goes backwards, so that the next rows' cells, which are written back unchanged, undo none of this row's.
    """
    start, stop, growth = rows.starts[i], rows.starts[i + 1], splat(0)
    size = (stop - start + LANES - 1) & -LANES if slope != 0 else 0
    for k in range(size - LANES, -1, -LANES):
        if 4 * size <= kept.size:
            old, second = load(kept, 4 * k, LANES), load(kept, 4 * k + LANES, LANES)
            feature_scale, value = load(kept, 4 * k + 2 * LANES, LANES), load(kept, 4 * k + 3 * LANES, LANES)
        else:
            old, second, feature_scale, value = _feature_cells(table, rows, start + k, stop)
        first, second = write(now, old, second, feature_scale, slope * value)
        scatter_pairs(table.cells, rows.columns, start + k, rows.starts[-1] - start - k, first, second)
        growth += (first - old) * (first + old)
    return total(growth)
