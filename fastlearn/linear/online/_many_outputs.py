"""Scoring and learning a row with several outputs. A vector's lanes are sixteen classes of one feature."""

import numpy as np

from fastlearn._compile import F32, LANES, Float, Int, Vector, any_lane, inlined, load, prefetch, splat, store, total
from fastlearn._data import Examples, Rows, entries
from fastlearn.linear.online._losses import fill_slopes
from fastlearn.linear.online._rules import ADAGRAD, Moment, Rule, read, write
from fastlearn.linear.online._table import AHEAD, CACHED, Table, finite, step_intercept

_FETCHED = 64  # the most numbers asked for of one slot


@inlined
def _lanes(table: Table, k: Int) -> tuple[Int, Int]:
    """The first output and the count of the vector for outputs from `k` on. The last one overlaps, to be full."""
    return max(min(k, table.outputs - LANES), 0), min(table.outputs, LANES)


@inlined
def class_cells(table: Table, j: Int, k: Int, count: Int) -> tuple[Vector, Vector, Vector]:
    """Slot `j`'s cells and units, for `count` outputs from `k` on."""
    start = 2 * table.outputs * j + k
    if table.scales_per_slot > 1:
        feature_scale = load(table.scales, table.outputs * j + k, count)
    else:
        feature_scale = splat(table.scales[np.uint64(j)] if table.scales_per_slot else np.float32(1))
    return load(table.cells, start, count), load(table.cells, start + table.outputs, count), feature_scale


@inlined
def _fetch_classes(table: Table, j: Int, numbers: Int) -> None:
    """Start to bring slot `j`'s units, and so many `numbers` of its cells, into the cache."""
    if table.scales_per_slot:
        prefetch(table.scales, table.scales_per_slot * j)
    for k in range(0, _FETCHED, LANES):
        if k < numbers - 1:
            prefetch(table.cells, 2 * table.outputs * j + k)
    prefetch(table.cells, 2 * table.outputs * j + min(numbers, _FETCHED) - 1)


@inlined
def score_many(table: Table, now: Moment, rows: Rows, i: Int, following: Int, learning: bool, scores: F32) -> None:
    """Fill `scores` for row `i`. A large table's cells are fetched ahead, on into the `following` row."""
    large, stop = table.cells.size > CACHED, rows.starts[i + 1]
    beyond, last = rows.starts[following] - stop, rows.starts[following + 1]
    numbers = table.outputs * (2 if learning or now.kind != ADAGRAD else 1)
    for vector in range(0, table.outputs, LANES):
        k, count = _lanes(table, vector)
        sums = load(table.bias, k, count)
        for entry in entries(rows, i):
            if large and not vector:
                near = np.int64(entry) + AHEAD // 4
                if near < stop or near + beyond < last:
                    _fetch_classes(table, np.int64(rows.columns[np.uint64(near + beyond * (near >= stop))]), numbers)
            first, second, feature_scale = class_cells(table, np.int64(rows.columns[entry]), k, count)
            sums += read(now, first, second, feature_scale) * (feature_scale * rows.values[entry])
        store(scores, k, count, sums)
    for k in range(table.outputs):
        scores[k] = finite(scores[k])


@inlined
def slopes_many(table: Table, rule: Rule, examples: Examples, i: Int, weight: Float, scores: F32, slopes: F32) -> None:
    """Fill `slopes` for row `i`, and move the intercepts."""
    fill_slopes(rule.loss, scores, examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]], slopes)
    for k in range(table.outputs):
        slopes[k] = step_intercept(table, rule, k, weight, slopes[k])


@inlined
def step_classes(table: Table, now: Moment, j: Int, k: Int, count: Int, gradient: Vector) -> Vector:
    """Move slot `j`'s weights from output `k` on. Return how much the squares of their first numbers grew."""
    old, second, feature_scale = class_cells(table, j, k, count)
    first, second = write(now, old, second, feature_scale, gradient)
    store(table.cells, 2 * table.outputs * j + k, count, first)
    store(table.cells, 2 * table.outputs * j + k + table.outputs, count, second)
    return (first - old) * (first + old)


@inlined
def step_many(table: Table, now: Moment, rows: Rows, i: int, slopes: F32) -> float:
    """Move the weights of row `i`'s features against its `slopes`, using them up. Return the squared norm's growth."""
    growth = splat(0)
    for vector in range(0, table.outputs, LANES):
        k, count = _lanes(table, vector)
        some = load(slopes, k, count)
        store(slopes, k, count, 0)  # so that a vector which overlaps this one moves nothing twice
        if any_lane(some):
            for entry in entries(rows, i):
                j = np.int64(rows.columns[entry])
                growth += step_classes(table, now, j, k, count, some * rows.values[entry])
    return total(growth)
