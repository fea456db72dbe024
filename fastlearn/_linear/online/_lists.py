"""A list of weights for each feature, all in one array, and the kernels that manage it.

A list is a block of words: a header, then room for so many outputs, as many weights, and as many sums of squared
gradients. A list that outgrows its block moves to the end of the array, and `close_gaps` reclaims what it left.
"""

from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F32,
    I32,
    I64,
    LANES,
    U32,
    F32In,
    F32MatrixIn,
    Float,
    I64In,
    Int,
    inlined,
    kernel,
    prefetch,
    simd,
)
from fastlearn._data import Rows, entries
from fastlearn._linear.online._list_vectors import lanes_not_zero

#: A block's header: whose list it holds, the list's length, and the room that it has.
OWNER, LENGTH, ROOM, HEADER = range(4)
#: The elements of `counts`: the words in use, the weights in all lists, and the most that one list may have.
USED, STORED, LONGEST = range(3)
_AHEAD = 16  # the prefetch distance, in lists
_SIZE = np.uint32(0x7FFFFFFF)  # all of a float but its sign


class Lists(NamedTuple):
    #: Where each slot's block starts. A slot without one points to the empty block at 0.
    places: I64
    words: U32
    #: The same memory as `words`.
    numbers: F32
    counts: I64


@inlined
def spans(lists: Lists, slot: Int) -> tuple[Int, Int, Int]:
    """Where a list's outputs start, its length, and the distance on to its weights, and from there to its sums."""
    place = lists.places[np.uint64(slot)]
    return place + HEADER, np.int64(lists.words[place + LENGTH]), np.int64(lists.words[place + ROOM])


@inlined
def room_for(lists: Lists, slot: Int, more: Int) -> Int:
    """The room of the new block that a list needs to take so many more weights, or 0 if it needs none."""
    _, length, room = spans(lists, slot)
    if min(length + more, lists.counts[LONGEST]) <= room:
        return np.int64(0)
    return min(length + more + length // 2, lists.counts[LONGEST])


@inlined
def _copy(lists: Lists, slot: Int, place: Int, new_room: Int) -> None:
    """Move a list to a block that starts before it, or lies wholly after it."""
    start, length, room = spans(lists, slot)
    for part in range(3):
        source, target = np.uint64(start + part * room), np.uint64(place + HEADER + part * new_room)
        for n in range(np.uint64(length * (source != target))):
            lists.words[target + n] = lists.words[source + n]
    lists.words[place + OWNER], lists.words[place + LENGTH], lists.words[place + ROOM] = slot, length, new_room
    lists.places[slot] = place


@inlined
def reserve(lists: Lists, slot: Int, more: Int) -> None:
    """Give a list the `room_for` more weights. The caller has seen to it that `words` is long enough."""
    room = room_for(lists, slot, more)
    if room:
        _copy(lists, slot, lists.counts[USED], room)
        lists.counts[USED] += HEADER + 3 * room


@inlined
def insert(lists: Lists, slot: Int, output: Int, weight: Float, squares: Float) -> None:
    """Add a weight to a list. In a full one it replaces the smallest weight, if that is smaller."""
    start, length, room = spans(lists, slot)
    at = start + length
    if length < room:
        lists.words[start - HEADER + LENGTH] += 1
        lists.counts[STORED] += 1
    else:
        # As integers without the sign bit, floats are ordered by their size, and the search is vectorised.
        weights, least, place = lists.words[start + room : start + room + length], _SIZE, _SIZE
        for n in range(length):
            least = min(least, np.uint32(weights[n] & _SIZE))
        if least >= np.float32(abs(weight)).view(np.uint32):
            return
        for n in range(length):
            place = min(place, np.uint32(n) if np.uint32(weights[n] & _SIZE) == least else _SIZE)
        at = start + np.int64(place)
    lists.words[at], lists.numbers[at + room], lists.numbers[at + 2 * room] = output, weight, squares


@kernel
def close_gaps(lists: Lists, least: float) -> None:
    """Move the blocks together. With `least` above 0, also drop the weights up to that size, and all spare room."""
    place = used = np.int64(HEADER)
    while place < lists.counts[USED]:
        slot, old_room = np.int64(lists.words[place + OWNER]), np.int64(lists.words[place + ROOM])
        if lists.places[slot] == place:
            start, length, room = spans(lists, slot)
            if least > 0:
                room = 0
                for n in range(start, start + length):
                    if abs(lists.numbers[n + old_room]) > least:
                        for part in range(3):
                            lists.words[start + part * old_room + room] = lists.words[n + part * old_room]
                        room += 1
                lists.words[place + LENGTH] = room
                lists.counts[STORED] -= length - room
            if room:
                _copy(lists, slot, used, room)
                used += HEADER + 3 * room
            else:
                lists.places[slot] = 0
        place += HEADER + 3 * old_room
    lists.counts[USED] = used


@kernel
def read_part(lists: Lists, slots: I64In, part: int, out: U32) -> None:
    """Fill `out` with the outputs (0), the weights (1) or the sums of squares (2) of these slots' lists."""
    size = 0
    for j in range(slots.size):
        prefetch(lists.words, lists.places[slots[min(j + _AHEAD, slots.size - 1)]])
        start, length, room = spans(lists, slots[j])
        for n in range(np.uint64(length)):
            out[np.uint64(size) + n] = lists.words[np.uint64(start + part * room) + n]
        size += length


@kernel
def absorb(lists: Lists, weights: Rows, squares: F32In, slots: I64In, found: I32) -> int:
    """Average row `j` of `weights` into the list of `slots[j]`, each weight by its sum of squares.

    `found` has a 0 for each output. Returns the number of rows done, which is short if `words` is.
    """
    for j in range(slots.size):
        slot, new = slots[j], 0
        start, length, room = spans(lists, slot)
        if lists.counts[USED] + HEADER + 3 * lists.counts[LONGEST] > lists.words.size:
            return j
        for k in entries(weights, j):
            found[weights.columns[k]] = k - weights.starts[j] + 1
            new += 1
        for n in range(start, start + length):
            if found[lists.words[n]]:
                theirs = weights.starts[j] + found[lists.words[n]] - 1
                share = squares[theirs] / max(lists.numbers[n + 2 * room] + squares[theirs], np.float32(1e-30))
                lists.numbers[n + room] += share * (weights.values[theirs] - lists.numbers[n + room])
                lists.numbers[n + 2 * room] += share * (squares[theirs] - lists.numbers[n + 2 * room])
                found[lists.words[n]] = 0
                new -= 1
        reserve(lists, slot, new)
        for k in entries(weights, j):
            if found[weights.columns[k]]:
                insert(lists, slot, weights.columns[k], weights.values[k], squares[k])
                found[weights.columns[k]] = 0
    return slots.size


@inlined
def _salient(cells: F32In, first: Int, least: Float) -> Int:
    """A bit for each of 16 outputs from `first` on whose weight is more salient than `least`."""
    outputs = cells.size // 2
    weights, squares = simd.load(cells, first, outputs - first), simd.load(cells, outputs + first, outputs - first)
    return lanes_not_zero(weights * simd.above(weights * weights * squares, least))


@kernel
def absorb_table(lists: Lists, state: F32MatrixIn, first_slot: int, least: float) -> int:
    """Fill the empty lists from `first_slot` on. A slot's `state` is its weights, and then their sums of squares.

    A weight's *salience*, which must be over `least`, is its square times that sum: about what the loss would rise by
    without it. Returns the slot that it got to, which is not the end if `words` is too short.
    """
    outputs = state.shape[1] // 2
    for slot in range(first_slot, state.shape[0]):
        if lists.counts[USED] + HEADER + 3 * lists.counts[LONGEST] > lists.words.size:
            return slot
        cells, count = state[slot], 0
        for first in range(0, outputs, LANES):
            count += simd.count_bits(_salient(cells, first, least))
        reserve(lists, slot, count)
        for first in range(0, outputs, LANES):
            lanes = _salient(cells, first, least)
            while lanes:
                output, lanes = first + simd.lowest_bit(lanes), lanes & lanes - 1
                insert(lists, slot, output, cells[output], cells[outputs + output])
    return state.shape[0]


@kernel
def renumber(lists: Lists, outputs: I64In) -> None:
    """Make output `k` of every list `outputs[k]`."""
    for slot in range(lists.places.size):
        start, length, _ = spans(lists, slot)
        for n in range(start, start + length):
            lists.words[n] = outputs[lists.words[n]]
