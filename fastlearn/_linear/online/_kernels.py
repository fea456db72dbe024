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
    I64In,
    Int,
    inlined,
    kernel,
    prefetch,
    simd,
)
from fastlearn._data import Examples, Rows, entries
from fastlearn._linear.online._many_outputs import class_state, derivatives_many, score_many, step_classes, step_many
from fastlearn._linear.online._one_output import derivative_one, score_one, step_one
from fastlearn._linear.online._rules import (
    ADAGRAD,
    AVERAGED,
    PEGASOS,
    PROXIMAL,
    SGD,
    Rule,
    StepParams,
    begin_step,
    end_step,
    step_params,
    weights_of,
)
from fastlearn._linear.online._table import AHEAD, LearningTask, WeightTable, finite


@inlined
def _prefetch_examples(examples: Examples, order: I64In, position: int) -> Int:
    """Prefetch for the upcoming rows, so that a shuffled pass waits for memory no longer than a sequential one.

    Returns where the entries start that are next to be prefetched.
    """
    rows, far, near = examples.rows, order[min(position + 8, order.size - 1)], order[min(position + 3, order.size - 1)]
    prefetch(rows.starts, far)
    prefetch(examples.label_starts, far)
    prefetch(examples.labels, far)
    prefetch(examples.weights, far)
    return rows.starts[np.uint64(near)]


@inlined
def _record_many(task: LearningTask, shown: StepParams, i: Int) -> None:
    """Note the scores that row `i` has just got, or those by `shown` if that averages."""
    own = task.recorded[i * task.table.outputs : (i + 1) * task.table.outputs]
    if shown.kind == AVERAGED:
        score_many(task.table, shown, task.examples.rows, i, i, True, own)
    else:
        for k in range(own.size):
            own[k] = task.scores[k]


@inlined
def _learn_rows(task: LearningTask, kind: Int, scores: F32 | None) -> int:
    """One output needs no `scores`. Numba then leaves the code for several out before it compiles."""
    table, rule, examples, order, mean_weight, recorded, _, derivatives, gathered = task
    is_averaged = kind == PEGASOS and rule.average and recorded.size > 0  # what is recorded is what would be predicted
    for position in range(order.size):
        i, following = max(order[position], 0), max(order[min(position + 1, order.size - 1)], 0)  # spares tests for < 0
        later = _prefetch_examples(examples, order, position)
        before, weight = step_params(rule, kind, table.scalars, 0.0), examples.weights[i] / mean_weight
        shown = step_params(rule, AVERAGED, table.scalars, 0.0) if is_averaged else before
        if scores is not None:
            for k in range(later, later + 128, LANES):  # the processor follows a longer row by itself
                prefetch(examples.rows.columns, k)
                prefetch(examples.rows.values, k)
            score_many(table, before, examples.rows, i, following, True, scores)
            if recorded.size:
                _record_many(task, shown, i)
            derivatives_many(table, rule, examples, i, weight, scores, derivatives)
        else:
            score, predicted = score_one(table, before, shown, examples.rows, i, following, later, gathered)
            if recorded.size:
                recorded[i] = predicted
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

    The usual cases have kernels of their own: with the rule as a constant, they take up to a quarter less time.
    """
    table, kind = task.table, task.rule.kind
    if table.outputs > 1:
        return (_many_by_adagrad if kind == ADAGRAD else _many_by_any_rule)(task)
    if kind in (PROXIMAL, PEGASOS) and not table.scales_per_slot:
        return (_unscaled_by_proximal if kind == PROXIMAL else _unscaled_by_pegasos)(task)
    return (_one_by_adagrad if kind == ADAGRAD else _one_by_any_rule)(task)


@inlined
def _unscaled(task: LearningTask, gathered: F32) -> LearningTask:
    """The task of a model with one output and no feature scales, with those two facts as constants."""
    state, bias, scales, scalars, _, _ = task.table
    return LearningTask(WeightTable(state, bias, scales, scalars, 1, 0), *task[1:-1], gathered)


@kernel(trusts=True)
def _unscaled_by_proximal(task: LearningTask) -> int:
    return _learn_rows(_unscaled(task, task.gathered), PROXIMAL, None)


@kernel(trusts=True)
def _unscaled_by_pegasos(task: LearningTask) -> int:
    """Few rows take a step, so gathering their state again takes less time than saving that of all."""
    return _learn_rows(_unscaled(task, task.gathered[:0]), PEGASOS, None)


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
                score = score_one(table, before, before, rows, i, i, 0, scores[:0])[0]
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
        following, later = min(i + 1, last), rows.starts[i] + 2 * AHEAD
        scores[i, 0] = score_one(table, params, params, rows, i, following, later, scores[i][:0])[0]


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
