"""An array that a stream can add to without copying it each time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Growing:
    """`items` is the start of a buffer that has room to spare. An earlier `items` never changes."""

    def __init__(self, items: NDArray[Any]) -> None:
        self.items = self._buffer = items

    def extend(self, more: NDArray[Any]) -> None:
        size, end = len(self.items), len(self.items) + len(more)
        if end > len(self._buffer):
            self._buffer = np.empty(max(end, size * 3 // 2), self.items.dtype)
            self._buffer[:size] = self.items
        if end > size:
            self._buffer[size:end] = more
            self.items = self._buffer[:end]

    def __reduce__(self) -> Any:
        return Growing, (self.items,)
