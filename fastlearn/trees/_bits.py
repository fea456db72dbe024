"""Machine instructions that Numba has no name for, and a random generator whose state is one number."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fastlearn._compile import U64, inlined

ONE = np.uint64(1)


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a uint64 that is not 0."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.uint64(types.uint64), generate


@intrinsic
def bit_count(_context: Any, word: Any) -> Any:
    """How many bits of a uint64 are set."""
    return types.uint64(types.uint64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def atomic_add(_context: Any, array: Any, amount: Any) -> Any:
    """Add to the first cell of an int64 array that threads share, and return what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", cell, arguments[1], "monotonic")

    return types.int64(array, types.int64), generate


@inlined
def mix(word: np.uint64) -> np.uint64:
    """SplitMix64's scrambling of 64 bits."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inlined
def random_below(state: U64, limit: int) -> np.uint64:
    """A whole number from 0 to `limit` - 1, for a limit below 2³². Advances `state[0]`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return (mix(state[0]) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)
