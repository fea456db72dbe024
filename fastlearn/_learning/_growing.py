"""Arrays that a stream can add to without copying them each time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BYTES_AT_ONCE = 1 << 20


def capacity_for(wanted: int, present: int, most: int) -> int:
    """The rows to allocate for a table of zeros that has outgrown its `present` ones, and should keep to `most`.

    Rows that are never written take no memory. So a table gets all of them early, while its copy is still small.
    """
    capacity = max(wanted, present * 5 // 4)
    return most if wanted <= most < 8 * capacity else capacity


def keep_rows(table: NDArray[Any], kept: NDArray[np.integer], used: int) -> None:
    """Move the rising `kept` rows to the start of the table, and clear the rest of those `used`."""
    step = _BYTES_AT_ONCE // max(table[:1].nbytes, 1) + 1
    for first in range(0, len(kept), step):
        table[first : min(first + step, len(kept))] = table[kept[first : first + step]]
    table[len(kept) : used] = 0


class Growing:
    """`items` is the start of a buffer that has room to spare. An earlier `items` never changes."""

    def __init__(self, items: NDArray[Any]) -> None:
        self.items = self._buffer = items

    def with_room(self, more: int) -> NDArray[Any]:
        """The buffer, with room for so many more. Whoever fills it lets `items` be a longer start of it."""
        if (size := len(self.items)) + more > len(self._buffer):
            self._buffer = np.empty(max(size + more, size * 3 // 2), self.items.dtype)
            self._buffer[:size] = self.items
        return self._buffer

    def extend(self, more: NDArray[Any]) -> None:
        if len(more):
            items = self.with_room(len(more))[: len(self.items) + len(more)]
            items[len(self.items) :] = more
            self.items = items

    def __reduce__(self) -> Any:
        return Growing, (self.items,)
