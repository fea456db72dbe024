"""Machine instructions that Numba has no name for, and a random generator whose state is one number."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fastlearn._compile import U64, inlined, operation

ONE = np.uint64(1)
_CELL = ir.VectorType(ir.DoubleType(), 4)
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@operation(types.int64, "array", "int")
def atomic_add(builder: Any, array: Any, amount: Any) -> Any:
    """Add to the first element of an int64 array that threads share, and return its previous value."""
    return builder.atomic_rmw("add", array, amount, "monotonic")


def _cell(builder: Any, cells: Any, cell: Any) -> Any:
    """The address of a *cell* of a float64 array: the four numbers from `4 * cell` on."""
    return builder.gep(builder.bitcast(cells, _CELL.as_pointer()), [cell])


@operation(types.none, "array", "int", "array", "int")
def move_cell(builder: Any, cells: Any, cell: Any, others: Any, other: Any) -> None:
    """Copy a cell to another array, and leave zeros behind."""
    builder.store(builder.load(_cell(builder, cells, cell), align=8), _cell(builder, others, other), align=8)
    builder.store(_CELL(None), _cell(builder, cells, cell), align=8)


@operation(types.none, "array", "int", "float", "float")
def add_and_count(builder: Any, cells: Any, cell: Any, first: Any, second: Any) -> None:
    """Add `(first, second, 1, 0)` to a cell."""
    terms = _CELL([0, 0, 1, 0])
    for lane, term in enumerate((first, second)):
        terms = builder.insert_element(terms, term, ir.IntType(32)(lane))
    address = _cell(builder, cells, cell)
    builder.store(builder.fadd(builder.load(address, align=8), terms), address, align=8)


@inlined
def mix(word: np.uint64) -> np.uint64:
    """SplitMix64's scrambling of 64 bits."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inlined
def random_below(state: U64, limit: int) -> np.uint64:
    """A whole number from 0 to `limit` - 1, for a limit below 2³². Advances `state[0]`."""
    state[0] += _STRIDE
    return (mix(state[0]) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)


@inlined
def random_share(state: U64) -> float:
    """A number above 0 and up to 1. Advances `state[0]`."""
    state[0] += _STRIDE
    return ((mix(state[0]) >> np.uint64(11)) + ONE) * 2.0**-53
