"""Loops over rows: scoring them, and learning from them by any rule."""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F32,
    F64,
    LANES,
    U32,
    F32In,
    F32Matrix,
    Float,
    I64In,
    Int,
    inlined,
    kernel,
    prefetch,
    simd,
)
from fastlearn._data import Examples, Rows, entries
from fastlearn._linear.online._many_outputs import class_state, derivatives_many, score_many, step_classes, step_many
from fastlearn._linear.online._one_output import derivative_one, score_again, score_one, step_one
from fastlearn._linear.online._rules import (
    ADAGRAD,
    AVERAGED,
    PEGASOS,
    SGD,
    Rule,
    begin_step,
    end_step,
    step_params,
    weights_of,
)
from fastlearn._linear.online._table import AHEAD, LearningTask, WeightTable, finite


@inlined
def _prefetch_examples(examples: Examples, order: I64In, position: int) -> None:
    """Prefetch the upcoming rows, so that a shuffled pass waits for memory no longer than a sequential one."""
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
def _record_one(task: LearningTask, kind: Int, i: Int, score: Float) -> None:
    """Note the score that row `i` has just got, or with averaging the one that a prediction would give it."""
    if kind == PEGASOS and task.rule.average:
        params = step_params(task.rule, AVERAGED, task.table.scalars, 0.0)
        score = score_again(task.table, params, task.examples.rows, i, task.gathered)
    task.recorded[i] = score


@inlined
def _record_many(task: LearningTask, kind: Int, i: Int) -> None:
    """As `_record_one`."""
    own = task.recorded[i * task.table.outputs : (i + 1) * task.table.outputs]
    if kind == PEGASOS and task.rule.average:
        params = step_params(task.rule, AVERAGED, task.table.scalars, 0.0)
        score_many(task.table, params, task.examples.rows, i, i, True, own)
    else:
        for k in range(own.size):
            own[k] = task.scores[k]


@inlined
def _learn_rows(task: LearningTask, kind: Int, scores: F32 | None) -> int:
    """One output needs no `scores`. Numba then leaves the code for several out before it compiles."""
    table, rule, examples, order, mean_weight, recorded, _, derivatives, gathered = task
    for position in range(order.size):
        i, following = max(order[position], 0), max(order[min(position + 1, order.size - 1)], 0)  # spares tests for < 0
        _prefetch_examples(examples, order, position)
        before, weight = step_params(rule, kind, table.scalars, 0.0), examples.weights[i] / mean_weight
        if scores is not None:
            score_many(table, before, examples.rows, i, following, True, scores)
            if recorded.size:
                _record_many(task, kind, i)
            derivatives_many(table, rule, examples, i, weight, scores, derivatives)
        else:
            score = score_one(table, before, examples.rows, i, following, gathered)
            if recorded.size:
                _record_one(task, kind, i, score)
            derivatives[0] = derivative_one(table, rule, examples, i, weight, score)
        step = begin_step(rule, kind, table.scalars, 1)
        params = step_params(rule, kind, table.scalars, step) if kind >= SGD else before
        if scores is not None:
            growth = step_many(table, params, examples.rows, i, derivatives)
        else:
            growth = step_one(table, params, examples.rows, i, derivatives[0], gathered)
        if kind >= SGD and not end_step(rule, table.scalars, growth):
            return position + 1
    return order.size


def learn_rows(task: LearningTask) -> int:
    """Take a step for each row in `order`, and return how many were done before the state needed rescaling.

    AdaGrad has kernels of its own: with the rule as a constant, they take up to a quarter less time.
    """
    if task.table.outputs == 1:
        return (_one_by_adagrad if task.rule.kind == ADAGRAD else _one_by_any_rule)(task)
    return (_many_by_adagrad if task.rule.kind == ADAGRAD else _many_by_any_rule)(task)


@kernel(trusts=True)
def _one_by_adagrad(task: LearningTask) -> int:
    return _learn_rows(task, ADAGRAD, None)


@kernel(trusts=True)
def _one_by_any_rule(task: LearningTask) -> int:
    return _learn_rows(task, task.rule.kind, None)


@kernel(trusts=True)
def _many_by_adagrad(task: LearningTask) -> int:
    return _learn_rows(task, ADAGRAD, task.scores)


@kernel(trusts=True)
def _many_by_any_rule(task: LearningTask) -> int:
    return _learn_rows(task, task.rule.kind, task.scores)


class BatchGradient(NamedTuple):
    """Buffers for a mini-batch's sparse gradient."""

    #: For each slot, 1 plus its place in `slots` and `sums`, or 0.
    places: U32
    slots: U32
    sums: F32Matrix


@kernel
def learn_batches(task: LearningTask, batch_size: int, gradient: BatchGradient) -> int:
    """As `learn_rows`, with one step for each `batch_size` rows. It records no scores."""
    table, rule, examples, order, mean_weight, _, scores, derivatives, _ = task
    rows = examples.rows
    for first in range(0, order.size, batch_size):
        batch, used = order[first : first + batch_size], 0
        before = step_params(rule, rule.kind, table.scalars, 0.0)
        for i in batch:
            if table.outputs == 1:
                score = score_one(table, before, rows, i, i, scores[:0])
                derivatives[0] = derivative_one(table, rule, examples, i, examples.weights[i] / mean_weight, score)
            else:
                score_many(table, before, rows, i, i, True, scores)
                derivatives_many(table, rule, examples, i, examples.weights[i] / mean_weight, scores, derivatives)
            for entry in entries(rows, i):
                j = rows.columns[entry]
                if not gradient.places[j]:
                    gradient.slots[used], gradient.places[j] = j, used + 1
                    used += 1
                sums = gradient.sums[gradient.places[j] - 1]
                for k in range(table.outputs):
                    sums[k] += derivatives[k] * rows.values[entry]
        step, growth = begin_step(rule, rule.kind, table.scalars, batch.size), simd.splat(0)
        params = step_params(rule, rule.kind, table.scalars, step) if step else before
        for place in range(used):
            sums, j = gradient.sums[place], gradient.slots[place]
            gradient.places[j] = 0
            for k in range(0, table.outputs, LANES):
                count = table.outputs - k
                growth += step_classes(table, params, np.int64(j), k, count, simd.load(sums, k, count))
                simd.store(sums, k, count, 0)
        if not end_step(rule, table.scalars, simd.total(growth)):
            return first + batch.size
    return order.size


def score_rows(table: WeightTable, rule: Rule, kind: int, rows: Rows, scores: F32Matrix) -> None:
    """Fill `scores`, reading the weights by the rule `kind`."""
    (_score_one_output if table.outputs == 1 else _score_many_outputs)(table, rule, kind, rows, scores)


@kernel(trusts=True)
def _score_one_output(table: WeightTable, rule: Rule, kind: int, rows: Rows, scores: F32Matrix) -> None:
    params, last = step_params(rule, kind, table.scalars, 0.0), scores.shape[0] - 1
    for i in range(last + 1):
        scores[i, 0] = score_one(table, params, rows, i, min(i + 1, last), scores[i][:0])


@kernel(trusts=True)
def _score_many_outputs(table: WeightTable, rule: Rule, kind: int, rows: Rows, scores: F32Matrix) -> None:
    for i in range(scores.shape[0]):
        following = min(i + 1, scores.shape[0] - 1)
        if kind == ADAGRAD:  # as a constant, it removes the other rules from the loop
            score_many(table, step_params(rule, ADAGRAD, table.scalars, 0.0), rows, i, following, False, scores[i])
        else:
            score_many(table, step_params(rule, kind, table.scalars, 0.0), rows, i, following, False, scores[i])


@kernel
def score_by_weights(weights: F32In, bias: np.float32, rows: Rows, scores: F32) -> None:
    """Fill `scores` just as `score_rows` would for one output, from a table of the weights alone."""
    for i in range(scores.size):
        stop, sums = rows.starts[i + 1], simd.splat(0)
        for k in range(rows.starts[i], stop, LANES):
            if rows.columns.size >= LANES:
                simd.prefetch_rows(weights, 1, rows.columns, min(k + AHEAD, rows.columns.size - LANES))
            count = rows.starts[-1] - k
            sums += simd.gather(weights, rows.columns, k, count) * simd.keep_first(
                simd.load(rows.values, k, count), stop - k
            )
        scores[i] = finite(simd.total(sums) + bias)


@kernel
def read_weights(table: WeightTable, rule: Rule, kind: int, weights: F32Matrix) -> None:
    """Fill `weights` with what each slot's feature is multiplied by in each score."""
    params = step_params(rule, kind, table.scalars, 0.0)
    for j in range(weights.shape[0]):
        for k in range(0, table.outputs, LANES):
            first, second, feature_scale = class_state(table, j, k, table.outputs - k)
            simd.store(
                weights[j], k, table.outputs - k, weights_of(params, first, second, feature_scale) * feature_scale
            )


@kernel(trusts=True)
def divide_by_running_mean(weights: F64, rows: int, total: float) -> float:
    """Divide each weight by the mean so far, after so many `rows` of this `total`. Returns the new total."""
    for i in range(weights.size):
        total += weights[i]
        weights[i] = weights[i] * (rows + i + 1) / total if total > 0 else 0.0
    return total
