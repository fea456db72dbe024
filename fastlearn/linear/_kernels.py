"""Scoring rows and learning from them, by any rule.

With one output, a vector's lanes are sixteen of the row's features. With several, they are sixteen classes of one
feature, which lie side by side.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._dataset import Examples
from fastlearn._jit import F32, F64, U32, F32In, F32Matrix, I64In, inlined, kernel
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
from fastlearn.linear._rules import Moment, Rule, advance, conclude, moment, read, write

_LARGEST = np.float32(1e30)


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
def _class_cells(table: Table, j: int, k: int) -> tuple[Vector, Vector, Vector]:
    """Slot `j`'s cells and units, from output `k` on."""
    start, count = 2 * table.outputs * j + k, table.outputs - k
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
def _finite(score: float) -> float:
    return min(max(score, -_LARGEST), _LARGEST) if score == score else np.float32(0)


@inlined
def _score(table: Table, now: Moment, rows: Rows, i: int, scores: F32) -> None:
    """Fill `scores` for row `i`."""
    if table.outputs == 1:
        sums, stop = splat(0), rows.starts[i + 1]
        for k in range(rows.starts[i], stop, LANES):
            first, second, unit = _feature_cells(table, rows, k, stop - k)
            sums += read(now, first, second, unit) * (unit * load(rows.values, k, stop - k))
        scores[0] = _finite(total(sums) + table.bias[0])
        return
    for k in range(0, table.outputs, LANES):
        sums = load(table.bias, k, table.outputs - k)
        for entry in entries(rows, i):
            first, second, unit = _class_cells(table, np.int64(rows.columns[entry]), k)
            sums += read(now, first, second, unit) * (unit * rows.values[entry])
        store(scores, k, table.outputs - k, sums)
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
def _step_classes(table: Table, now: Moment, j: int, k: int, gradient: Vector) -> Vector:
    """Move slot `j`'s weights from output `k` on. Return how much the squares of their first numbers grew."""
    old, second, unit = _class_cells(table, j, k)
    first, second = write(now, old, second, unit, gradient)
    store(table.cells, 2 * table.outputs * j + k, table.outputs - k, first)
    store(table.cells, 2 * table.outputs * j + k + table.outputs, table.outputs - k, second)
    return (first - old) * (first + old)


@inlined
def _step(table: Table, now: Moment, rows: Rows, i: int, slopes: F32) -> float:
    """Move the weights of row `i`'s features against its gradient. Return the growth in squared norm."""
    growth = splat(0)
    if table.outputs == 1:
        stop = rows.starts[i + 1] if slopes[0] != 0 else 0
        for k in range(rows.starts[i], stop, LANES):
            old, second, unit = _feature_cells(table, rows, k, stop - k)
            first, second = write(now, old, second, unit, slopes[0] * load(rows.values, k, stop - k))
            scatter_pairs(table.cells, rows.columns, k, stop - k, first, second)
            growth += (first - old) * (first + old)
        return total(growth)
    for k in range(0, table.outputs, LANES):
        some = load(slopes, k, table.outputs - k)
        if any_lane(some):
            for entry in entries(rows, i):
                growth += _step_classes(table, now, np.int64(rows.columns[entry]), k, some * rows.values[entry])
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


@kernel
def learn_rows(table: Table, rule: Rule, examples: Examples, order: I64In, unit_weight: float, room: F32Matrix) -> int:
    """Take a step for each row in `order`, and return how many were done before the cells needed rescaling."""
    scores, slopes = room[0], room[1]
    for position in range(order.size):
        i = order[position]
        _look_ahead(examples, order, position)
        _score(table, moment(rule, rule.kind, table.clock, 0.0), examples.rows, i, scores)
        _slopes(table, rule, examples, i, examples.weights[i] / unit_weight, scores, slopes)
        before = moment(rule, rule.kind, table.clock, 0.0)
        step = advance(rule, table.clock, 1)
        now = moment(rule, rule.kind, table.clock, step) if step else before
        if not conclude(rule, table.clock, _step(table, now, examples.rows, i, slopes)):
            return position + 1
    return order.size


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
            _score(table, before, rows, i, scores)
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
                growth += _step_classes(table, now, np.int64(j), k, load(sums, k, table.outputs - k))
                store(sums, k, table.outputs - k, 0)
        if not conclude(rule, table.clock, total(growth)):
            return first + batch.size
    return order.size


@kernel
def score_rows(table: Table, rule: Rule, kind: int, rows: Rows, scores: F32Matrix) -> None:
    """Fill `scores`, reading the cells as `kind` says."""
    now = moment(rule, kind, table.clock, 0.0)
    for i in range(scores.shape[0]):
        _score(table, now, rows, i, scores[i])


@kernel
def read_weights(table: Table, rule: Rule, kind: int, weights: F32Matrix) -> None:
    """Fill `weights` with what each slot's feature is multiplied by in each score."""
    now = moment(rule, kind, table.clock, 0.0)
    for j in range(weights.shape[0]):
        for k in range(0, table.outputs, LANES):
            first, second, unit = _class_cells(table, j, k)
            store(weights[j], k, table.outputs - k, read(now, first, second, unit) * unit)
