"""A linear model's arrays as the kernels see them, and what all kernels do alike."""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import F32, F64, LANES, F32In, Float, I64In, Int, inlined
from fastlearn._data import Examples
from fastlearn.linear.online._rules import Rule

_LARGEST = np.float32(1e30)
CACHED = 1 << 19  # numbers in a table that stays in the cache by itself
AHEAD = 64  # entries between asking for a cell and using it
_LONGEST_KEPT = 2048  # entries


class Table(NamedTuple):
    """A linear model's arrays, flat."""

    #: Shape (slots, 2, outputs).
    cells: F32
    #: Shape (2, outputs): each intercept, and its summed squared slopes.
    bias: F32
    #: What each feature is multiplied by: shape (slots, units_per_slot), with 0, 1 or `outputs` for each slot.
    scales: F32In
    clock: F64
    outputs: int
    scales_per_slot: int


class Work(NamedTuple):
    """Rows to learn, and room to do it in."""

    table: Table
    rule: Rule
    examples: Examples
    order: I64In
    #: A row of this weight counts once.
    mean_weight: float
    scores: F32
    slopes: F32
    #: What scoring has gathered for a row, so that its step need not gather again.
    kept: F32

    @classmethod
    def of(cls, table: Table, rule: Rule, examples: Examples, order: I64In, mean_weight: float) -> "Work":
        scores, slopes = np.empty((2, table.outputs), np.float32)
        kept = np.empty(4 * _LONGEST_KEPT + LANES, np.float32)
        return cls(table, rule, examples, order, mean_weight, scores, slopes, kept[-kept.ctypes.data % 64 // 4 :])


@inlined
def finite(score: Float) -> Float:
    return min(max(score, -_LARGEST), _LARGEST) if score == score else np.float32(0)


@inlined
def step_intercept(table: Table, rule: Rule, k: Int, weight: Float, slope: Float) -> Float:
    """Move an intercept, which every rule does by AdaGrad and without penalty. Return the weighted slope."""
    gradient = min(max(np.float32(weight) * slope, np.float32(-1e15)), np.float32(1e15))
    intercept, squares = np.uint64(k), np.uint64(table.outputs + k)
    table.bias[squares] += gradient * gradient
    table.bias[intercept] -= (
        np.float32(rule.bias_rate) * gradient / np.sqrt(table.bias[squares] + np.float32(rule.floor))
    )
    return gradient if abs(slope) > np.float32(rule.negligible) else np.float32(0)
