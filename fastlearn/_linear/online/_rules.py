"""The update rules. Each keeps two numbers of *state* for every weight, and a step touches only the row's features.

| rule     | state                                  | weight                                                   |
|----------|----------------------------------------|----------------------------------------------------------|
| ADAGRAD  | w, and G, its summed squared gradients | w                                                        |
| PROXIMAL | z, G                                   | -shrink(z, l1 t) / (sqrt(G + floor) / rate + l2 t)       |
| SGD      | v, unused                              | scale x shrink(v, the L1 penalty due so far)             |
| PEGASOS  | v, c                                   | scale x v; its average is (summed scale x v - c) / total |

`shrink` is soft thresholding, and t counts the rows learned. PROXIMAL is FTRL-Proximal (McMahan, 2011), which equals
AdaGrad when there is no penalty. The formulas work on SIMD vectors of a row's features or of a feature's classes.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import F64, Float, Vector, inlined, simd

ADAGRAD, PROXIMAL, SGD, PEGASOS = range(4)
AVERAGED = 4  # not a rule: reads the averaged weights from PEGASOS state

# The elements of `scalars`: the state that all weights share, through which penalties are applied lazily.
ROWS, STEPS, SCALE, PENALTY_DUE, SUMMED_SCALE, SQUARED_NORM = range(6)
INITIAL_SCALARS = (0.0, 0.0, 1.0, 0.0, 0.0, 0.0)

_MAX_GRADIENT = 1e15  # gradients are clipped to this, so that sums of its square stay finite


class Rule(NamedTuple):
    """An update rule, a loss, and their hyperparameters."""

    kind: int
    loss: int
    rate: float
    #: What AdaGrad's sums of squares start from.
    floor: float
    bias_rate: float
    l1: float = 0.0
    l2: float = 0.0
    #: With several outputs, skip the update of one whose loss derivative is smaller than this.
    negligible: float = 0.0
    #: SGD's step falls to 0 between these two counts of rows; if they are equal, it falls as 1 / sqrt(rows).
    first_row: float = 0.0
    last_row: float = 0.0
    #: Pegasos projects onto a ball of this radius, unless it is 0.
    radius: float = 0.0
    average: bool = False


class StepParams(NamedTuple):
    """The coefficients of a rule's formulas at the current step, in float32."""

    kind: int
    rate: np.float32
    floor: np.float32
    l1: np.float32
    l2: np.float32
    scale: np.float32
    history: np.float32


@inlined
def step_params(rule: Rule, kind: int, scalars: F64, step: float) -> StepParams:
    """For SGD and PEGASOS, `step` is the step size of the update to come."""
    rate, l1, scale, history = rule.rate, rule.l1 * scalars[ROWS], scalars[SCALE], scalars[SUMMED_SCALE]
    if kind >= SGD:
        rate, l1 = step / scale, scalars[PENALTY_DUE]
    if kind == AVERAGED:
        history = 2 / max(scalars[STEPS] * (scalars[STEPS] + 1), 1.0)  # step t counts t times in the average
        scale = scalars[SUMMED_SCALE] * history
    single = np.float32
    l2 = rule.l2 * scalars[ROWS]
    return StepParams(kind, single(rate), single(rule.floor), single(l1), single(l2), single(scale), single(history))


@inlined
def begin_step(rule: Rule, kind: int, scalars: F64, rows: int) -> float:
    """Count one step over `rows` rows in `scalars`, and apply its penalties there. Return the step size."""
    step, before = 0.0, scalars[ROWS]
    scalars[ROWS] += rows
    scalars[STEPS] += 1
    if kind == SGD:
        if rule.last_row > rule.first_row:
            step = rule.rate * max(rule.last_row - before, 0.0) / (rule.last_row - rule.first_row)
        else:
            step = rule.rate / math.sqrt(1 + before / 1000)
        step /= 1 + step * rule.l2
        scalars[SCALE] *= 1 - step * rule.l2
        scalars[PENALTY_DUE] += step * rule.l1 / scalars[SCALE]
    elif kind == PEGASOS:
        step = 1 / (rule.l2 * scalars[STEPS])
        if scalars[STEPS] > 1:  # the first step multiplies zeros by 0
            scalars[SCALE] *= 1 - 1 / scalars[STEPS]
    return step / rows


@inlined
def end_step(rule: Rule, scalars: F64, growth: float) -> bool:
    """End a step that grew the state's squared norm by `growth`. Return False if the state now needs rescaling."""
    if rule.kind == PEGASOS:
        scalars[SQUARED_NORM] += growth
        if rule.radius and scalars[SCALE] ** 2 * scalars[SQUARED_NORM] > rule.radius**2:
            scalars[SCALE] = rule.radius / math.sqrt(scalars[SQUARED_NORM])
        if rule.average:
            scalars[SUMMED_SCALE] += scalars[STEPS] * scalars[SCALE]
    return not _needs_rescaling(scalars)


def needs_rescaling(scalars: F64) -> bool:
    """Whether the scale is so small that float32 would soon lose precision."""
    return scalars[SCALE] <= 1e-12 or scalars[SUMMED_SCALE] > 300 * scalars[SCALE] * scalars[STEPS] ** 2


_needs_rescaling = inlined(needs_rescaling)


@inlined
def weights_of(params: StepParams, first: Vector, second: Vector, feature_scale: Vector) -> Vector:
    """The weights that the state `(first, second)` stands for. They apply to features times `feature_scale`."""
    if params.kind == ADAGRAD:
        return first
    if params.kind == AVERAGED:
        return params.scale * first - params.history * second
    if params.kind == PEGASOS:
        return params.scale * first
    cut = params.l1 * feature_scale
    shrunk = first - simd.clip(first, 0 - cut, cut) if params.l1 else first
    if params.kind == PROXIMAL:
        inverse_rate = simd.root(second + params.floor) * (1 / params.rate)
        return (0 - shrunk) / (inverse_rate + params.l2 * feature_scale * feature_scale)
    return params.scale * shrunk


@inlined
def apply_gradient(
    params: StepParams, first: Vector, second: Vector, feature_scale: Vector, gradient: Vector
) -> tuple[Vector, Vector]:
    """The state after a step against `gradient`."""
    gradient = simd.clip(gradient * feature_scale, -_MAX_GRADIENT, _MAX_GRADIENT)
    if params.kind >= SGD:
        return first - params.rate * gradient, second - params.history * params.rate * gradient
    squares = second + gradient * gradient
    if params.kind == ADAGRAD:
        return first - params.rate * gradient * simd.inverse_root(squares + params.floor), squares
    # FTRL's sigma is a difference of two square roots, written here in a form that avoids cancellation.
    sigma = (
        gradient * gradient / (simd.root(squares + params.floor) + simd.root(second + params.floor)) * (1 / params.rate)
    )
    return first + gradient - sigma * weights_of(params, first, second, feature_scale), squares


@inlined
def clip_gradient(gradient: Float) -> Float:
    return min(max(gradient, np.float32(-_MAX_GRADIENT)), np.float32(_MAX_GRADIENT))
