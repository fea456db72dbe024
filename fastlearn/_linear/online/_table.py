"""A linear model's arrays as the kernels see them, and the helpers that those kernels share."""

from typing import Any, NamedTuple

import numpy as np

from fastlearn._compile import F32, F64, LANES, F32In, Float, I64In, Int, inlined
from fastlearn._data import Examples
from fastlearn._linear.online._rules import Rule, clip_gradient

_LARGEST = np.float32(1e30)
CACHED = 1 << 19  # numbers in a table that stays in the cache by itself
AHEAD = 256  # the prefetch distance, in entries
_MAX_GATHERED = 2048  # entries
_CELLS_AT_ONCE = 1 << 18  # so that the copies of a piece of a table stay small, and in the cache


class WeightTable(NamedTuple):
    """A linear model's arrays, flat."""

    #: Shape (slots, 2, outputs): the update rule's two numbers for each weight.
    state: F32
    #: Shape (2, outputs): each intercept, and its summed squared gradients.
    bias: F32
    #: The feature scales: shape (slots, scales_per_slot), with 0, 1 or `outputs` for each slot.
    scales: F32In
    scalars: F64
    outputs: int
    scales_per_slot: int


class LearningTask(NamedTuple):
    """The arguments of a learning kernel: the model, the rows to learn, and buffers."""

    table: WeightTable
    rule: Rule
    examples: Examples
    order: I64In
    #: A row of this weight counts once.
    mean_weight: float
    #: Either empty, or for each row of `examples` the scores that it gets before it is learned.
    recorded: F32
    scores: F32
    derivatives: F32
    #: What scoring has gathered for a row, so that its step need not gather again.
    gathered: F32


def buffers_for(outputs: int) -> tuple[F32, F32, F32]:
    """The last three fields of a `LearningTask`."""
    scores, derivatives = np.empty((2, outputs), np.float32)
    gathered = np.empty(4 * _MAX_GATHERED + LANES, np.float32)
    return scores, derivatives, gathered[-gathered.ctypes.data % 64 // 4 :]


def spans_of(slots: int, cells_each: float) -> list[slice]:
    """All the slots in runs, of which there is at least one. Each but the last has a multiple of 8."""
    step = 8 * (int(_CELLS_AT_ONCE / max(cells_each, 1)) // 8 + 1)
    return [slice(first, min(first + step, slots)) for first in range(0, slots or 1, step)]


@inlined
def finite(score: Float) -> Float:
    return min(max(score, -_LARGEST), _LARGEST) if score == score else np.float32(0)


@inlined
def step_intercept(table: Any, rule: Rule, k: Int, weight: Float, derivative: Float) -> Float:
    """Update an intercept by AdaGrad without a penalty, whatever the rule. Return the weighted derivative.

    `table` is dense or sparse: it has `bias` and `outputs`.
    """
    gradient = clip_gradient(np.float32(weight) * derivative)
    intercept, squares = np.uint64(k), np.uint64(table.outputs + k)
    table.bias[squares] += gradient * gradient
    rate, floor = np.float32(rule.bias_rate), np.float32(rule.floor)
    table.bias[intercept] -= rate * gradient / np.sqrt(table.bias[squares] + floor)
    return gradient if abs(derivative) > np.float32(rule.negligible) else np.float32(0)
