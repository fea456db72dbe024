"""Scoring and learning rows with a list of weights for each feature. A step costs the same for any number of classes.

Intercepts start so low that a class which a row's features do not touch has next to no loss. A row then updates only
its true classes and the few wrong ones that score highest, by AdaGrad.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, I32, I64, F32In, F32Matrix, Float, I64In, Int, inlined, kernel, prefetch
from fastlearn._data import Examples, Rows, entries
from fastlearn.linear.online._lists import HEADER, LONGEST, STORED, USED, Lists, insert, reserve, spans
from fastlearn.linear.online._losses import LOG, SOFTMAX, loss_derivative
from fastlearn.linear.online._rules import Rule, clip_gradient
from fastlearn.linear.online._table import finite

RIVALS = 12
_WORTH_A_WEIGHT = 0.45  # how far inside the margin a wrong class must be to get new weights
_WORTH_A_LOG_WEIGHT = 0.05  # for the log losses: its probability
_AHEAD = 4  # the prefetch distance, in entries


class Table(NamedTuple):
    lists: Lists
    #: Each intercept, and then each one's summed squared gradients.
    bias: F32
    #: A scale for each slot, or none.
    scales: F32In


class Scratch(NamedTuple):
    """Buffers. `sums` and `ranks` have a 0 for each output between rows."""

    sums: F32
    #: An output's place in `chosen`, plus 1.
    ranks: I32
    touched: I32
    #: The outputs that a row updates, with their scores and then their gradients.
    chosen: I32
    gradients: F32
    #: The last entry whose list had the chosen output, or `_ALWAYS` if it is to get no new weights.
    met: I64

    @classmethod
    def of(cls, outputs: int) -> "Scratch":
        floats, integers = np.zeros((2, outputs + RIVALS), np.float32), np.zeros((3, outputs + RIVALS), np.int32)
        return cls(floats[0], integers[0], integers[1], integers[2], floats[1], np.zeros(outputs + RIVALS, np.int64))


_ALWAYS = 1 << 62


@inlined
def _value(table: Table, rows: Rows, k: Int) -> Float:
    return rows.values[k] * table.scales[rows.columns[k]] if table.scales.size else rows.values[k]


@inlined
def _fetch(table: Table, rows: Rows, k: Int) -> None:
    if k + 2 * _AHEAD < rows.columns.size:
        prefetch(table.lists.places, np.int64(rows.columns[k + 2 * _AHEAD]))
        if rows.columns[k + _AHEAD] < table.lists.places.size:
            prefetch(table.lists.words, table.lists.places[rows.columns[k + _AHEAD]])


@inlined
def _add_weights(table: Table, rows: Rows, i: Int, sums: F32) -> None:
    words, numbers = table.lists.words, table.lists.numbers
    for k in entries(rows, i):
        (start, length, room), value = spans(table.lists, rows.columns[k]), _value(table, rows, k)
        for n in range(np.uint64(start), np.uint64(start + length)):
            sums[words[n]] += value * numbers[n + np.uint64(room)]


@kernel
def score_rows(table: Table, rows: Rows, scores: F32Matrix) -> None:
    for i in range(scores.shape[0]):
        row = scores[i]
        for output in range(row.size):
            row[output] = table.bias[output]
        for k in entries(rows, i):
            _fetch(table, rows, np.int64(k))
        _add_weights(table, rows, i, row)
        for output in range(row.size):
            row[output] = finite(row[output])


@inlined
def _add_up(table: Table, rows: Rows, i: Int, scratch: Scratch) -> Int:
    """Add row `i`'s weights to `sums`. Returns how many outputs are in `touched`, where one may be twice."""
    words, numbers, sums = table.lists.words, table.lists.numbers, scratch.sums
    outputs, count, work = np.uint64(table.bias.size // 2), np.uint64(0), np.int64(0)
    for k in entries(rows, i):
        _fetch(table, rows, np.int64(k))
        work += spans(table.lists, rows.columns[k])[1]
    if work > outputs:  # looking at every output is then cheaper than keeping track
        _add_weights(table, rows, i, sums)
        for output in range(outputs):
            scratch.touched[output] = output
        return np.int64(outputs)
    for k in entries(rows, i):
        (start, length, room), value = spans(table.lists, rows.columns[k]), _value(table, rows, k)
        for n in range(np.uint64(start), np.uint64(start + length)):
            output = words[n]
            before, scratch.touched[count] = sums[output], output
            sums[output] = before + value * numbers[n + np.uint64(room)]
            count += np.uint64(before == 0)
    return np.int64(count)


@inlined
def _choose(
    table: Table, loss: int, start_score: Float, scratch: Scratch, true: Int, touched: Int
) -> tuple[Int, Float]:
    """Put the best wrong outputs after the `true` ones, and clear `sums`.

    Returns how many are chosen in all and, for the softmax, the log of the summed odds.
    """
    chosen, scores, count = scratch.chosen, scratch.gradients, true
    top, odds, rest = np.float32(start_score), np.float32(0), table.bias.size // 2
    least = np.float32(start_score)
    for n in range(true + touched):
        output = np.uint64(chosen[n] if n < true else scratch.touched[n - true])
        if n >= true and scratch.sums[output] == 0:
            continue
        score, scratch.sums[output] = finite(scratch.sums[output] + table.bias[output]), 0
        if loss == SOFTMAX:
            if score > top:
                top, odds = score, odds * math.exp(top - score)
            odds, rest = odds + math.exp(score - top), rest - 1
        if n < true:
            scores[n] = score
        elif score > least:
            count = min(count + 1, true + RIVALS)
            place = count - 1
            while place > true and scores[place - 1] < score:
                chosen[place], scores[place] = chosen[place - 1], scores[place - 1]
                place -= 1
            chosen[place], scores[place] = output, score
            if count == true + RIVALS:
                least = scores[count - 1]
    return count, top + math.log(odds + rest * math.exp(start_score - top))


@inlined
def _gradients(
    table: Table, rule: Rule, scratch: Scratch, true: Int, count: Int, log_odds: Float, weight: Float
) -> Int:
    """Turn the chosen outputs' scores into gradients, move their intercepts, and keep those that matter."""
    kept, outputs = 0, table.bias.size // 2
    for n in range(count):
        output, score, sign = scratch.chosen[n], scratch.gradients[n], np.float32(1 if n < true else -1)
        if rule.loss == SOFTMAX:
            derivative = np.float32(math.exp(score - log_odds) - (n < true))
        else:
            derivative = sign * loss_derivative(rule.loss, sign * score)
        if abs(derivative) > rule.negligible:
            gradient = clip_gradient(np.float32(weight) * derivative)
            table.bias[outputs + output] += gradient * gradient
            table.bias[output] -= rule.bias_rate * gradient / math.sqrt(table.bias[outputs + output] + rule.floor)
            by_probability = rule.loss in (LOG, SOFTMAX)
            worthy = derivative > _WORTH_A_LOG_WEIGHT if by_probability else score + 1 > _WORTH_A_WEIGHT
            scratch.chosen[kept], scratch.gradients[kept] = output, gradient
            scratch.met[kept] = -1 if n < true or worthy else _ALWAYS
            kept += 1
            scratch.ranks[output] = kept
    return kept


@inlined
def _step(table: Table, rule: Rule, rows: Rows, i: Int, scratch: Scratch, count: Int) -> None:
    lists, rate, floor = table.lists, np.float32(rule.rate), np.float32(rule.floor)
    words, numbers, met = lists.words, lists.numbers, scratch.met
    for k in entries(rows, i):
        slot, value, entry = np.int64(rows.columns[k]), _value(table, rows, k), np.int64(k)
        start, length, room = spans(lists, slot)
        hits = np.uint64(0)  # found first and updated later, since a branch here would often be mispredicted
        for n in range(np.uint64(start), np.uint64(start + length)):
            scratch.touched[hits] = n - np.uint64(start)
            hits += np.uint64(scratch.ranks[words[n]] != 0)
        for hit in range(hits):
            at = np.uint64(start + scratch.touched[hit])
            rank = np.uint64(scratch.ranks[words[at]] - 1)
            gradient = clip_gradient(scratch.gradients[rank] * value)
            squares = numbers[at + np.uint64(2 * room)] + gradient * gradient
            numbers[at + np.uint64(2 * room)] = squares
            numbers[at + np.uint64(room)] -= rate * gradient / np.sqrt(squares + floor)
            met[rank] = max(met[rank], entry)
        missing = 0
        for c in range(count):
            missing += met[c] < entry
        if missing and value:
            reserve(lists, slot, missing)
            for c in range(count):
                if met[c] < entry:
                    gradient = clip_gradient(scratch.gradients[c] * value)
                    squares = gradient * gradient
                    insert(lists, slot, scratch.chosen[c], -rate * gradient / np.sqrt(squares + floor), squares)
    for c in range(count):
        scratch.ranks[scratch.chosen[c]] = 0


@inlined
def _words_needed(lists: Lists, rows: Rows, i: Int, more: Int) -> Int:
    """The most that row `i` can take, if each of its features gets so many more weights."""
    if (
        lists.counts[USED] + (rows.starts[i + 1] - rows.starts[i]) * (HEADER + 3 * lists.counts[LONGEST])
        <= lists.words.size
    ):
        return np.int64(0)
    needed = np.int64(0)
    for k in entries(rows, i):
        needed += HEADER + 3 * (spans(lists, rows.columns[k])[1] * 3 // 2 + more)
    return needed


@kernel
def learn_rows(
    table: Table,
    rule: Rule,
    examples: Examples,
    order: I64In,
    mean_weight: float,
    start_score: float,
    most: int,
    scratch: Scratch,
) -> int:
    """Learn rows until `words` may be too short, or over `most` weights are stored. Returns how many it learned.

    A row of `mean_weight` counts once. `start_score` is that of a class that has learned nothing.
    """
    lists, rows = table.lists, examples.rows
    for done in range(order.size):
        i = order[done]
        true = 0
        for n in range(examples.label_starts[i], examples.label_starts[i + 1]):
            scratch.chosen[true] = examples.labels[n]
            true += 1
        if (
            lists.counts[STORED] > most
            or lists.counts[USED] + _words_needed(lists, rows, i, true + RIVALS) > lists.words.size
        ):
            return done
        if examples.weights[i] > 0:
            touched = _add_up(table, rows, i, scratch)
            count, log_odds = _choose(table, rule.loss, start_score, scratch, true, touched)
            count = _gradients(table, rule, scratch, true, count, log_odds, examples.weights[i] / mean_weight)
            if count:
                _step(table, rule, rows, i, scratch, count)
    return order.size
