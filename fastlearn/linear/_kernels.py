"""Scoring rows and learning from them, by any rule.

With one output, a vector's lanes are sixteen of the row's features. With several, they are sixteen classes of one
feature, which lie side by side.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._dataset import Examples
from fastlearn._jit import F32, F64, U32, F32In, F32Matrix, Float, I64In, Int, inlined, kernel
from fastlearn._matrix import Rows, entries
from fastlearn._vectors import (
    LANES,
    Vector,
    any_lane,
    gather,
    gather_pairs,
    load,
    prefetch,
    scatter_pairs,
    splat,
    store,
    total,
)
from fastlearn.linear._losses import fill_slopes, slope
from fastlearn.linear._rules import ADAGRAD, PEGASOS, SGD, Moment, Rule, advance, conclude, moment, read, write

_LARGEST = np.float32(1e30)
_CACHED = 1 << 19  # numbers in a table that stays in the cache by itself
_AHEAD = 64  # entries between asking for a cell and using it
_FETCHED = 64  # the most numbers asked for of one slot


class Table(NamedTuple):
    """A linear model's arrays, flat."""

    #: Shape (slots, 2, outputs).
    cells: F32
    #: Shape (2, outputs): each intercept, and its summed squared slopes.
    bias: F32
    #: What each feature is multiplied by: shape (slots, units_per_slot), with 0, 1 or `outputs` for each slot.
    units: F32In
    clock: F64
    outputs: int
    units_per_slot: int


@inlined
def _lanes(table: Table, k: Int) -> tuple[Int, Int]:
    """The first output and the count of the vector for outputs from `k` on. The last one overlaps, to be full."""
    return max(min(k, table.outputs - LANES), 0), min(table.outputs, LANES)


@inlined
def _class_cells(table: Table, j: Int, k: Int, count: Int) -> tuple[Vector, Vector, Vector]:
    """Slot `j`'s cells and units, for `count` outputs from `k` on."""
    start = 2 * table.outputs * j + k
    if table.units_per_slot > 1:
        unit = load(table.units, table.outputs * j + k, count)
    else:
        unit = splat(table.units[np.uint64(j)] if table.units_per_slot else np.float32(1))
    return load(table.cells, start, count), load(table.cells, start + table.outputs, count), unit


@inlined
def _feature_cells(table: Table, rows: Rows, k: int, count: int) -> tuple[Vector, Vector, Vector]:
    """The cells and units of the entries from `k` on."""
    first, second = gather_pairs(table.cells, rows.columns, k, count)
    return first, second, gather(table.units, rows.columns, k, count) if table.units_per_slot else splat(1)


@inlined
def _finite(score: Float) -> Float:
    return min(max(score, -_LARGEST), _LARGEST) if score == score else np.float32(0)


@inlined
def _fetch(table: Table, rows: Rows, first: Int, stop: Int, numbers: Int) -> None:
    """Start to bring the units, and so many `numbers` of the cells, of these entries' slots into the cache."""
    for entry in range(np.uint64(first), np.uint64(stop)):
        j = np.int64(rows.columns[entry])
        if table.units_per_slot:
            prefetch(table.units, table.units_per_slot * j)
        for k in range(0, _FETCHED, LANES):
            if k < numbers - 1:
                prefetch(table.cells, 2 * table.outputs * j + k)
        if numbers > 2:
            prefetch(table.cells, 2 * table.outputs * j + min(numbers, _FETCHED) - 1)


@inlined
def _score(table: Table, now: Moment, rows: Rows, i: Int, following: Int, learning: bool, scores: F32) -> None:
    """Fill `scores` for row `i`. A large table's cells are fetched ahead, on into the `following` row."""
    large, start, stop = table.cells.size > _CACHED, rows.starts[i], rows.starts[i + 1]
    near: Int
    beyond, last = rows.starts[following] - stop, rows.starts[following + 1]
    if table.outputs == 1:
        sums = splat(0)
        for k in range(start, stop, LANES):
            if large:
                near, far = k + _AHEAD, min(k + LANES, stop) + _AHEAD
                _fetch(table, rows, near, min(far, stop), 2)
                _fetch(table, rows, max(near, stop) + beyond, min(far + beyond, last), 2)
            first, second, unit = _feature_cells(table, rows, k, stop - k)
            sums += read(now, first, second, unit) * (unit * load(rows.values, k, stop - k))
        scores[0] = _finite(total(sums) + table.bias[0])
        return
    numbers = table.outputs * (2 if learning or now.kind != ADAGRAD else 1)
    for vector in range(0, table.outputs, LANES):
        k, count = _lanes(table, vector)
        sums = load(table.bias, k, count)
        for entry in entries(rows, i):
            if large and not vector:
                near = np.int64(entry) + _AHEAD // 4
                if near < stop or near + beyond < last:
                    near += beyond * (near >= stop)
                    _fetch(table, rows, near, near + 1, numbers)
            first, second, unit = _class_cells(table, np.int64(rows.columns[entry]), k, count)
            sums += read(now, first, second, unit) * (unit * rows.values[entry])
        store(scores, k, count, sums)
    for k in range(table.outputs):
        scores[k] = _finite(scores[k])


@inlined
def _slopes(table: Table, rule: Rule, examples: Examples, i: int, weight: float, scores: F32, slopes: F32) -> None:
    """Fill `slopes` for row `i`, and move the intercepts, which every rule does by AdaGrad and without penalty."""
    labels = examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]]
    if table.outputs == 1:
        sign = np.float32(2 * labels[0] - 1)
        slopes[0] = sign * slope(rule.loss, sign * scores[0])
    else:
        fill_slopes(rule.loss, scores, labels, slopes)
    intercepts, squares = table.bias, table.bias[table.outputs :]
    for k in range(table.outputs):
        gradient = min(max(np.float32(weight) * slopes[k], np.float32(-1e15)), np.float32(1e15))
        squares[k] += gradient * gradient
        intercepts[k] -= np.float32(rule.bias_rate) * gradient / np.sqrt(squares[k] + np.float32(rule.floor))
        slopes[k] = gradient if abs(slopes[k]) > np.float32(rule.negligible) else np.float32(0)


@inlined
def _step_classes(table: Table, now: Moment, j: Int, k: Int, count: Int, gradient: Vector) -> Vector:
    """Move slot `j`'s weights from output `k` on. Return how much the squares of their first numbers grew."""
    old, second, unit = _class_cells(table, j, k, count)
    first, second = write(now, old, second, unit, gradient)
    store(table.cells, 2 * table.outputs * j + k, count, first)
    store(table.cells, 2 * table.outputs * j + k + table.outputs, count, second)
    return (first - old) * (first + old)


@inlined
def _step(table: Table, now: Moment, rows: Rows, i: int, slopes: F32) -> float:
    """Move the weights of row `i`'s features against its `slopes`, using them up. Return the squared norm's growth."""
    growth = splat(0)
    if table.outputs == 1:
        stop = rows.starts[i + 1] if slopes[0] != 0 else 0
        for k in range(rows.starts[i], stop, LANES):
            old, second, unit = _feature_cells(table, rows, k, stop - k)
            first, second = write(now, old, second, unit, slopes[0] * load(rows.values, k, stop - k))
            scatter_pairs(table.cells, rows.columns, k, stop - k, first, second)
            growth += (first - old) * (first + old)
        return total(growth)
    for vector in range(0, table.outputs, LANES):
        k, count = _lanes(table, vector)
        some = load(slopes, k, count)
        store(slopes, k, count, 0)  # so that a vector which overlaps this one moves nothing twice
        if any_lane(some):
            for entry in entries(rows, i):
                j = np.int64(rows.columns[entry])
                growth += _step_classes(table, now, j, k, count, some * rows.values[entry])
    return total(growth)


@inlined
def _look_ahead(examples: Examples, order: I64In, position: int) -> None:
    """Ask for the rows that come soon, so that a shuffled pass waits for memory no more than one in order."""
    rows, far, near = examples.rows, order[min(position + 8, order.size - 1)], order[min(position + 3, order.size - 1)]
    prefetch(rows.starts, far)
    prefetch(examples.label_starts, far)
    prefetch(examples.labels, far)
    prefetch(examples.weights, far)
    for k in range(rows.starts[near], min(rows.starts[near + 1] + 15, rows.starts[near] + 256), 16):
        prefetch(rows.columns, k)
        prefetch(rows.values, k)


@inlined
def _learn_rows(
    table: Table, rule: Rule, kind: Int, examples: Examples, order: I64In, unit_weight: float, room: F32Matrix
) -> int:
    scores, slopes = room[0], room[1]
    for position in range(order.size):
        i, following = order[position], order[min(position + 1, order.size - 1)]
        _look_ahead(examples, order, position)
        before = moment(rule, kind, table.clock, 0.0)
        _score(table, before, examples.rows, i, following, True, scores)
        _slopes(table, rule, examples, i, examples.weights[i] / unit_weight, scores, slopes)
        step = advance(rule, table.clock, 1)
        now = moment(rule, kind, table.clock, step) if kind >= SGD else before
        growth = _step(table, now, examples.rows, i, slopes)
        if not conclude(rule, table.clock, growth if kind == PEGASOS else 0.0):
            return position + 1
    return order.size


@kernel
def learn_rows(table: Table, rule: Rule, examples: Examples, order: I64In, unit_weight: float, room: F32Matrix) -> int:
    """Take a step for each row in `order`, and return how many were done before the cells needed rescaling."""
    return _learn_rows(table, rule, rule.kind, examples, order, unit_weight, room)


@kernel
def learn_rows_by_adagrad(
    table: Table, rule: Rule, examples: Examples, order: I64In, unit_weight: float, room: F32Matrix
) -> int:
    """`learn_rows`, compiled for the default rule alone, which leaves the registers to it."""
    return _learn_rows(table, rule, ADAGRAD, examples, order, unit_weight, room)


class Gradient(NamedTuple):
    """Room for a mini-batch's gradient."""

    #: For each slot, 1 plus its place in `slots` and `sums`, or 0.
    places: U32
    slots: U32
    sums: F32Matrix


@kernel
def learn_batches(
    table: Table,
    rule: Rule,
    examples: Examples,
    order: I64In,
    unit_weight: float,
    room: F32Matrix,
    batch_size: int,
    gradient: Gradient,
) -> int:
    """As `learn_rows`, with one step for each `batch_size` rows."""
    rows, scores, slopes = examples.rows, room[0], room[1]
    for first in range(0, order.size, batch_size):
        batch, used = order[first : first + batch_size], 0
        before = moment(rule, rule.kind, table.clock, 0.0)
        for i in batch:
            _score(table, before, rows, i, i, True, scores)
            _slopes(table, rule, examples, i, examples.weights[i] / unit_weight, scores, slopes)
            for entry in entries(rows, i):
                j = rows.columns[entry]
                if not gradient.places[j]:
                    gradient.slots[used], gradient.places[j] = j, used + 1
                    used += 1
                sums = gradient.sums[gradient.places[j] - 1]
                for k in range(table.outputs):
                    sums[k] += slopes[k] * rows.values[entry]
        step, growth = advance(rule, table.clock, batch.size), splat(0)
        now = moment(rule, rule.kind, table.clock, step) if step else before
        for place in range(used):
            sums, j = gradient.sums[place], gradient.slots[place]
            gradient.places[j] = 0
            for k in range(0, table.outputs, LANES):
                count = table.outputs - k
                growth += _step_classes(table, now, np.int64(j), k, count, load(sums, k, count))
                store(sums, k, count, 0)
        if not conclude(rule, table.clock, total(growth)):
            return first + batch.size
    return order.size


@kernel
def score_rows(table: Table, rule: Rule, kind: int, rows: Rows, scores: F32Matrix) -> None:
    """Fill `scores`, reading the cells as `kind` says."""
    for i in range(scores.shape[0]):
        following = min(i + 1, scores.shape[0] - 1)
        if kind == ADAGRAD:  # as a constant, it removes the other rules from the loop
            _score(table, moment(rule, ADAGRAD, table.clock, 0.0), rows, i, following, False, scores[i])
        else:
            _score(table, moment(rule, kind, table.clock, 0.0), rows, i, following, False, scores[i])


@kernel
def read_weights(table: Table, rule: Rule, kind: int, weights: F32Matrix) -> None:
    """Fill `weights` with what each slot's feature is multiplied by in each score."""
    now = moment(rule, kind, table.clock, 0.0)
    for j in range(weights.shape[0]):
        for k in range(0, table.outputs, LANES):
            first, second, unit = _class_cells(table, j, k, table.outputs - k)
            store(weights[j], k, table.outputs - k, read(now, first, second, unit) * unit)
