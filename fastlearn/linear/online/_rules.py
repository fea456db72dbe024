"""The update rules. Each keeps two numbers, a *cell*, for every weight, and needs only the cells of the row at hand.

| rule     | cell                                | weight                                                     |
|----------|-------------------------------------|------------------------------------------------------------|
| ADAGRAD  | w, and G, its summed squared slopes | w                                                          |
| PROXIMAL | z, G                                | -shrink(z, l1 t) / (sqrt(G + floor) / rate + l2 t)         |
| SGD      | v, unused                           | scale x shrink(v, the L1 penalty due so far)               |
| PEGASOS  | v, c                                | scale x v; its average is (summed scale x v - c) / total   |

PROXIMAL is AdaGrad in the form of FTRL-Proximal (McMahan, 2011), which it equals when there is no penalty.
The formulas work on vectors, whose lanes may be a row's features or a feature's classes.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, Vector, clip, inlined, inverse_root, root

ADAGRAD, PROXIMAL, SGD, PEGASOS = range(4)
AVERAGED = 4  # a way to read PEGASOS cells

# The clock: what a rule keeps for all weights together.
ROWS, STEPS, SCALE, PENALTY_DUE, SUMMED_SCALE, SQUARED_NORM = range(6)
CLOCK_START = (0.0, 0.0, 1.0, 0.0, 0.0, 0.0)

_STEEPEST = 1e15  # a gradient is cut here, so that sums of its square stay finite


class Rule(NamedTuple):
    """How to learn."""

    kind: int
    loss: int
    rate: float
    #: What AdaGrad's sums of squares start from.
    floor: float
    bias_rate: float
    l1: float = 0.0
    l2: float = 0.0
    #: With several outputs, one whose slope is smaller than this is left alone.
    negligible: float = 0.0
    #: SGD's step falls to 0 between these two counts of rows; if they are equal, it falls as 1 / sqrt(rows).
    first_row: float = 0.0
    last_row: float = 0.0
    #: Pegasos projects onto a ball of this radius, unless it is 0.
    radius: float = 0.0
    average: bool = False


class Moment(NamedTuple):
    """The numbers that a rule's formulas need now."""

    kind: int
    rate: np.float32
    floor: np.float32
    l1: np.float32
    l2: np.float32
    scale: np.float32
    history: np.float32


@inlined
def moment(rule: Rule, kind: int, clock: F64, step: float) -> Moment:
    """For SGD and PEGASOS, `step` is the step size of the update to come."""
    rate, l1, scale, history = rule.rate, rule.l1 * clock[ROWS], clock[SCALE], clock[SUMMED_SCALE]
    if kind >= SGD:
        rate, l1 = step / scale, clock[PENALTY_DUE]
    if kind == AVERAGED:
        history = 2 / max(clock[STEPS] * (clock[STEPS] + 1), 1.0)  # step t counts t times in the average
        scale = clock[SUMMED_SCALE] * history
    single = np.float32
    l2 = rule.l2 * clock[ROWS]
    return Moment(kind, single(rate), single(rule.floor), single(l1), single(l2), single(scale), single(history))


@inlined
def advance(rule: Rule, kind: int, clock: F64, rows: int) -> float:
    """Move the clock on by one step over some rows, which applies the penalties. Return that step's size."""
    step, before = 0.0, clock[ROWS]
    clock[ROWS] += rows
    clock[STEPS] += 1
    if kind == SGD:
        if rule.last_row > rule.first_row:
            step = rule.rate * max(rule.last_row - before, 0.0) / (rule.last_row - rule.first_row)
        else:
            step = rule.rate / math.sqrt(1 + before / 1000)
        step /= 1 + step * rule.l2
        clock[SCALE] *= 1 - step * rule.l2
        clock[PENALTY_DUE] += step * rule.l1 / clock[SCALE]
    elif kind == PEGASOS:
        step = 1 / (rule.l2 * clock[STEPS])
        if clock[STEPS] > 1:  # the first step multiplies zeros by 0
            clock[SCALE] *= 1 - 1 / clock[STEPS]
    return step / rows


@inlined
def conclude(rule: Rule, clock: F64, growth: float) -> bool:
    """End a step in which the cells' squared norm grew by `growth`. Return whether the cells are still precise."""
    if rule.kind == PEGASOS:
        clock[SQUARED_NORM] += growth
        if rule.radius and clock[SCALE] ** 2 * clock[SQUARED_NORM] > rule.radius**2:
            clock[SCALE] = rule.radius / math.sqrt(clock[SQUARED_NORM])
        if rule.average:
            clock[SUMMED_SCALE] += clock[STEPS] * clock[SCALE]
    return clock[SCALE] > 1e-12 and clock[SUMMED_SCALE] < 300 * clock[SCALE] * clock[STEPS] ** 2


@inlined
def read(now: Moment, first: Vector, second: Vector, feature_scale: Vector) -> Vector:
    """The weights in some cells. They multiply features that are first multiplied by `unit`."""
    if now.kind == ADAGRAD:
        return first
    if now.kind == AVERAGED:
        return now.scale * first - now.history * second
    cut = now.l1 * feature_scale
    shrunk = first - clip(first, 0 - cut, cut)
    if now.kind == PROXIMAL:
        return (0 - shrunk) / (root(second + now.floor) * (1 / now.rate) + now.l2 * feature_scale * feature_scale)
    return now.scale * shrunk


@inlined
def write(now: Moment, first: Vector, second: Vector, feature_scale: Vector, gradient: Vector) -> tuple[Vector, Vector]:
    """The cells after a step against `gradient`."""
    gradient = clip(gradient * feature_scale, -_STEEPEST, _STEEPEST)
    if now.kind >= SGD:
        return first - now.rate * gradient, second - now.history * now.rate * gradient
    squares = second + gradient * gradient
    if now.kind == ADAGRAD:
        return first - now.rate * gradient * inverse_root(squares + now.floor), squares
    # The difference of two roots, in a form that does not cancel.
    stiffening = gradient * gradient / (root(squares + now.floor) + root(second + now.floor)) * (1 / now.rate)
    return first + gradient - stiffening * read(now, first, second, feature_scale), squares
