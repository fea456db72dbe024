"""The optimiser state in a model file. With many classes most weights are never updated, and those take one bit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Pieces, Section
from fastlearn._compile import F32, U8, F32In, Int, U8In, kernel
from fastlearn._linear.online._table import spans_of


def pack_state(state: NDArray[np.float32]) -> dict[str, Any]:
    """Store state of shape (slots, 2, outputs) as a bit for each weight, plus the pairs that are not zero."""
    sample = state[:: len(state) // 1000 + 1]
    if 2 * np.count_nonzero(sample) >= sample.size:  # too full to be worth a copy
        return {"all": state}
    pieces = [state[span] for span in spans_of(len(state), state.shape[2])]
    bits, size = [np.zeros(0, np.uint8)], 0
    for used, pairs in map(_packed, pieces):
        bits.append(np.packbits(used))
        size += pairs.size
    return {"used": np.concatenate(bits), "pairs": Pieces(np.float32, size, (_packed(piece)[1] for piece in pieces))}


def _packed(state: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    used, pairs = np.empty(state.size // 2, np.uint8), np.empty(state.size + 2, np.float32)
    return used, pairs[: _pack(state.reshape(-1), state.shape[2], used, pairs)]


def unpack_state(saved: Section, slots: int, outputs: int) -> NDArray[np.float32]:
    if "all" in saved:
        return saved.array("all", np.float32, (slots, 2, outputs))
    used = np.unpackbits(saved.array("used", np.uint8, (-(-slots * outputs // 8),)), count=slots * outputs)
    pairs = saved.array("pairs", np.float32, (2 * int(np.count_nonzero(used)),))
    state = np.zeros((slots, 2, outputs), np.float32)
    if pairs.size:
        _unpack(used, pairs, outputs, state.reshape(-1))
    return state


@kernel
def _pack(state: F32In, outputs: int, used: U8, pairs: F32) -> Int:
    """Fill `used` and `pairs`, which has a pair to spare, and return how many numbers that took."""
    size = np.uint64(0)
    for j in range(used.size // outputs):
        first, second, flags = state[2 * outputs * j :], state[2 * outputs * j + outputs :], used[outputs * j :]
        for k in range(outputs):
            pairs[size], pairs[size + np.uint64(1)] = first[k], second[k]
            flags[k] = (first[k] != 0) | (second[k] != 0)
            size += np.uint64(2 * flags[k])
    return np.int64(size)


@kernel
def _unpack(used: U8In, pairs: F32In, outputs: int, state: F32) -> None:
    """Fill `state` from what `_pack` wrote."""
    size, last = np.uint64(0), np.uint64(pairs.size - 2)
    for j in range(used.size // outputs):
        first, second, flags = state[2 * outputs * j :], state[2 * outputs * j + outputs :], used[outputs * j :]
        for k in range(outputs):
            place = min(size, last)
            first[k], second[k] = pairs[place] * flags[k], pairs[place + np.uint64(1)] * flags[k]
            size += np.uint64(2 * flags[k])
