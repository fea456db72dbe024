"""Scoring and learning rows with a list of weights for each feature. A step costs the same for any number of classes.

Intercepts start so low that a class which a row's features do not touch has next to no loss. A row then updates only
its true classes and the few wrong ones that score highest, by AdaGrad.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F32,
    I32,
    I64,
    LANES,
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
from fastlearn._linear.online._list_vectors import GROUP, add_group, cells_among, lanes_not_zero
from fastlearn._linear.online._lists import HEADER, LONGEST, STORED, USED, Lists, insert, reserve, spans
from fastlearn._linear.online._losses import LOG, SOFTMAX, loss_derivative
from fastlearn._linear.online._rules import Rule, clip_gradient
from fastlearn._linear.online._table import finite, step_intercept
from fastlearn._scores import offer

RIVALS = 12
_BLOCK = 64  # outputs, or cells of a list, with a bit for each
_WORTH_A_WEIGHT = 0.45  # how far inside the margin a wrong class must be to get new weights
_WORTH_A_LOG_WEIGHT = 0.05  # for the log losses: its probability
_AHEAD = 4  # the prefetch distance, in entries
_SCANNED = 16  # with up to so many outputs for each weight of a row, looking at all is cheaper than finding them again


class Table(NamedTuple):
    lists: Lists
    #: Each intercept, and then each one's summed squared gradients.
    bias: F32
    #: A scale for each slot, or none.
    scales: F32In
    outputs: int


class Scratch(NamedTuple):
    """Buffers. `sums` and `ranks` have a 0 for each output between rows, and `sums` a block of spare ones."""

    sums: F32
    #: An output's place in `chosen`, plus 1.
    ranks: I32
    #: The outputs that a row updates, with their scores and then their gradients.
    chosen: I32
    gradients: F32
    #: The last entry whose list had the chosen output, or `_ALWAYS` if it is to get no new weights.
    met: I64

    @classmethod
    def of(cls, outputs: int) -> "Scratch":
        sums, size = np.zeros(outputs + _BLOCK + LANES, np.float32), outputs + RIVALS
        ranks, chosen = np.zeros((2, size), np.int32)
        aligned = sums[-sums.ctypes.data % 64 // 4 :]
        return cls(aligned, ranks, chosen, np.zeros(size, np.float32), np.zeros(size, np.int64))


_ALWAYS = 1 << 62


@inlined
def _value(table: Table, rows: Rows, k: Int) -> Float:
    return rows.values[k] * table.scales[rows.columns[k]] if table.scales.size else rows.values[k]


@inlined
def _fetch(table: Table, rows: Rows, i: Int) -> None:
    """Start to bring the first lines of row `i`'s lists into the cache."""
    for k in entries(rows, i):
        prefetch(table.lists.words, table.lists.places[rows.columns[k]])
        prefetch(table.scales, np.int64(rows.columns[k]) * (table.scales.size > 0))


@inlined
def _add_up(table: Table, rows: Rows, i: Int, sums: F32) -> Int:
    """Add row `i`'s weights to `sums`. Returns how many there are."""
    words, work, last = table.lists.words, np.int64(0), rows.starts[i + 1] - 1
    _fetch(table, rows, i)
    for k in entries(rows, i):
        start, length, room = spans(table.lists, rows.columns[np.uint64(min(np.int64(k) + _AHEAD, last))])
        for place in (start + room, start + room + length, start + 2 * room + length):
            prefetch(words, place)
        if length > 2 * LANES:
            for place in range(start + LANES, start + 2 * room + length, LANES):
                prefetch(words, place)
        (start, length, room), value = spans(table.lists, rows.columns[k]), _value(table, rows, k)
        work += length
        while length >= GROUP:
            add_group(sums, words, start, room, GROUP, value)
            start, length = start + GROUP, length - GROUP
        if length:
            add_group(sums, words, start, room, length, value)
    return work


@kernel
def score_rows(table: Table, rows: Rows, scores: F32Matrix) -> None:
    for i in range(scores.shape[0]):
        row = scores[i]
        for output in range(row.size):
            row[output] = table.bias[output]
        _add_up(table, rows, i, row)
        for output in range(row.size):
            row[output] = finite(row[output])


class _Odds(NamedTuple):
    """The softmax's sum so far: over so many `outputs`, it is `share` times the odds of the `top` score."""

    top: Float
    share: Float
    outputs: Int


@inlined
def _take(table: Table, loss: int, scratch: Scratch, output: Int, odds: _Odds) -> tuple[Float, _Odds]:
    """An output's score, and the odds with it. Its sum is cleared."""
    k = np.uint64(output)
    score, scratch.sums[k] = finite(scratch.sums[k] + table.bias[k]), 0
    if loss != SOFTMAX:
        return score, odds
    if score > odds.top:
        return score, _Odds(score, odds.share * math.exp(odds.top - score) + np.float32(1), odds.outputs + 1)
    return score, _Odds(odds.top, odds.share + math.exp(score - odds.top), odds.outputs + 1)


@inlined
def _consider(table: Table, loss: int, scratch: Scratch, true: Int, output: Int, odds: _Odds) -> _Odds:
    """Take a wrong output, and keep it if it is among the best."""
    score, odds = _take(table, loss, scratch, output, odds)
    if score > scratch.gradients[true + RIVALS - 1]:
        offer(scratch.gradients, scratch.chosen, true, true + RIVALS - 1, score, output)
    return odds


@inlined
def _candidates(table: Table, loss: int, sums: F32, first: Int, least: Float, highest: Float) -> Int:
    """A bit for each output of a block that is touched and may score over `least`. No intercept is over `highest`."""
    lanes, bar = np.int64(0), np.float32(-np.inf) if loss == SOFTMAX else least - highest
    for n in range(0, _BLOCK, LANES):
        some = simd.load(sums, first + n, LANES)
        lanes |= lanes_not_zero(some * simd.above(some, bar)) << n
    return lanes


@inlined
def _choose(
    table: Table,
    loss: int,
    start_score: Float,
    rows: Rows,
    i: Int,
    scratch: Scratch,
    true: Int,
    work: Int,
    highest: Float,
) -> tuple[Int, Float]:
    """Put the best wrong outputs after the `true` ones, and clear `sums`.

    Returns how many are chosen in all and, for the softmax, the log of the summed odds.
    """
    sums, scores, outputs, least = scratch.sums, scratch.gradients, table.outputs, np.float32(start_score)
    odds = _Odds(least, np.float32(0), np.int64(0))
    for n in range(true):
        scores[n], odds = _take(table, loss, scratch, scratch.chosen[n], odds)
    scores[true : true + RIVALS] = least
    if outputs <= _SCANNED * work:
        for first in range(0, outputs, _BLOCK):
            lanes = _candidates(table, loss, sums, first, scores[true + RIVALS - 1], highest)
            while lanes:
                odds = _consider(table, loss, scratch, true, first + simd.lowest_bit(lanes), odds)
                lanes &= lanes - 1
            for n in range(0, _BLOCK, LANES):
                simd.store(sums, first + n, LANES, 0)
    else:
        for k in entries(rows, i):
            start, length, _ = spans(table.lists, rows.columns[k])
            for output in table.lists.words[start : start + length]:
                if sums[output] != 0:
                    odds = _consider(table, loss, scratch, true, output, odds)
    count = true
    while count < true + RIVALS and scores[count] > least:
        count += 1
    return count, odds.top + math.log(odds.share + (outputs - odds.outputs) * math.exp(least - odds.top))


@inlined
def _gradients(
    table: Table, rule: Rule, scratch: Scratch, true: Int, count: Int, log_odds: Float, weight: Float
) -> Int:
    """Turn the chosen outputs' scores into gradients, move their intercepts, and keep those that matter."""
    kept = 0
    for n in range(count):
        output, score, sign = scratch.chosen[n], scratch.gradients[n], np.float32(1 if n < true else -1)
        if rule.loss == SOFTMAX:
            derivative = np.float32(math.exp(score - log_odds) - (n < true))
        else:
            derivative = sign * loss_derivative(rule.loss, sign * score)
        if abs(derivative) > rule.negligible:
            gradient = step_intercept(table, rule, output, weight, derivative)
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
        for first in range(start, start + length, _BLOCK):
            hits = np.int64(0)  # found first and updated later, since a branch for each cell is often mispredicted
            for n in range(0, min(start + length - first, _BLOCK), LANES):
                hits |= cells_among(words, first + n, start + length - first - n, scratch.chosen, count) << n
            while hits:
                at, hits = np.uint64(first + simd.lowest_bit(hits)), hits & hits - 1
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
    lists, rows, highest = table.lists, examples.rows, table.bias[0]
    for output in range(table.outputs):
        highest = max(highest, table.bias[output])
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
            work = _add_up(table, rows, i, scratch.sums)
            count, log_odds = _choose(table, rule.loss, start_score, rows, i, scratch, true, work, highest)
            count = _gradients(table, rule, scratch, true, count, log_odds, examples.weights[i] / mean_weight)
            for output in examples.labels[examples.label_starts[i] : examples.label_starts[i + 1]]:
                highest = max(highest, table.bias[output])  # the others' intercepts only fall
            if count:
                _step(table, rule, rows, i, scratch, count)
    return order.size
