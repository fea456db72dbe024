"""Loops over rows: scoring them, and learning from them by any rule."""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F32,
    LANES,
    U32,
    F32Matrix,
    I64In,
    Int,
    inlined,
    kernel,
    load,
    prefetch,
    splat,
    store,
    total,
)
from fastlearn._data import Examples, Rows, entries
from fastlearn.linear.online._many_outputs import class_cells, score_many, slopes_many, step_classes, step_many
from fastlearn.linear.online._one_output import score_one, slope_one, step_one
from fastlearn.linear.online._rules import ADAGRAD, SGD, Moment, Rule, advance, conclude, moment, read
from fastlearn.linear.online._table import Table, Work


@inlined
def _score(table: Table, now: Moment, rows: Rows, i: Int, following: Int, learning: bool, scores: F32) -> None:
    if table.outputs == 1:
        scores[0] = score_one(table, now, rows, i, following, scores[:0])
    else:
        score_many(table, now, rows, i, following, learning, scores)


@inlined
def _look_ahead(examples: Examples, order: I64In, position: int) -> None:
    """Ask for the rows that come soon, so that a shuffled pass waits for memory no more than one in order."""
    rows, far, near = examples.rows, order[min(position + 8, order.size - 1)], order[min(position + 3, order.size - 1)]
    prefetch(rows.starts, far)
    prefetch(examples.label_starts, far)
    prefetch(examples.labels, far)
    prefetch(examples.weights, far)
    start = rows.starts[np.uint64(near)]
    for k in range(0, 128, 16):  # the processor follows a longer row by itself
        prefetch(rows.columns, start + k)
        prefetch(rows.values, start + k)


@inlined
def _learn_rows(work: Work, kind: Int, many: bool) -> int:
    table, rule, examples, order, mean_weight, scores, slopes, kept = work
    for position in range(order.size):
        i, following = max(order[position], 0), max(order[min(position + 1, order.size - 1)], 0)  # spares tests for < 0
        _look_ahead(examples, order, position)
        before, weight = moment(rule, kind, table.clock, 0.0), examples.weights[i] / mean_weight
        if many:
            score_many(table, before, examples.rows, i, following, True, scores)
            slopes_many(table, rule, examples, i, weight, scores, slopes)
        else:
            score = score_one(table, before, examples.rows, i, following, kept)
            slopes[0] = slope_one(table, rule, examples, i, weight, score)
        step = advance(rule, kind, table.clock, 1)
        now = moment(rule, kind, table.clock, step) if kind >= SGD else before
        if many:
            growth = step_many(table, now, examples.rows, i, slopes)
        else:
            growth = step_one(table, now, examples.rows, i, slopes[0], kept)
        if kind >= SGD and not conclude(rule, table.clock, growth):
            return position + 1
    return order.size


def learn_rows(work: Work) -> int:
    """Take a step for each row in `order`, and return how many were done before the cells needed rescaling.

    With several outputs AdaGrad has a kernel of its own, which takes a quarter less time without AVX-512.
    """
    if work.table.outputs == 1:
        return _one_by_any_rule(work)
    return (_many_by_adagrad if work.rule.kind == ADAGRAD else _many_by_any_rule)(work)


@kernel
def _one_by_any_rule(work: Work) -> int:
    return _learn_rows(work, work.rule.kind, False)


@kernel
def _many_by_adagrad(work: Work) -> int:
    return _learn_rows(work, ADAGRAD, True)


@kernel
def _many_by_any_rule(work: Work) -> int:
    return _learn_rows(work, work.rule.kind, True)


class Gradient(NamedTuple):
    """Room for a mini-batch's gradient."""

    #: For each slot, 1 plus its place in `slots` and `sums`, or 0.
    places: U32
    slots: U32
    sums: F32Matrix


@kernel
def learn_batches(work: Work, batch_size: int, gradient: Gradient) -> int:
    """As `learn_rows`, with one step for each `batch_size` rows."""
    table, rule, examples, order, mean_weight, scores, slopes, _ = work
    rows = examples.rows
    for first in range(0, order.size, batch_size):
        batch, used = order[first : first + batch_size], 0
        before = moment(rule, rule.kind, table.clock, 0.0)
        for i in batch:
            _score(table, before, rows, i, i, True, scores)
            if table.outputs == 1:
                slopes[0] = slope_one(table, rule, examples, i, examples.weights[i] / mean_weight, scores[0])
            else:
                slopes_many(table, rule, examples, i, examples.weights[i] / mean_weight, scores, slopes)
            for entry in entries(rows, i):
                j = rows.columns[entry]
                if not gradient.places[j]:
                    gradient.slots[used], gradient.places[j] = j, used + 1
                    used += 1
                sums = gradient.sums[gradient.places[j] - 1]
                for k in range(table.outputs):
                    sums[k] += slopes[k] * rows.values[entry]
        step, growth = advance(rule, rule.kind, table.clock, batch.size), splat(0)
        now = moment(rule, rule.kind, table.clock, step) if step else before
        for place in range(used):
            sums, j = gradient.sums[place], gradient.slots[place]
            gradient.places[j] = 0
            for k in range(0, table.outputs, LANES):
                count = table.outputs - k
                growth += step_classes(table, now, np.int64(j), k, count, load(sums, k, count))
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
            first, second, feature_scale = class_cells(table, j, k, table.outputs - k)
            store(weights[j], k, table.outputs - k, read(now, first, second, feature_scale) * feature_scale)
