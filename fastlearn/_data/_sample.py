"""A random sample of a stream's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._spool import row_keys


class RowSample:
    """The `size` rows with the smallest random keys, however the stream is cut into batches.

    Rows come in anything that has `n_rows`, `take` and `joined`.
    """

    def __init__(self, size: int) -> None:
        self._size, self._seen, self._bar = size, 0, 1 << 32
        self._parts: list[tuple[NDArray[np.uint32], Any]] = []
        self._held = 0

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __copy__(self) -> "RowSample":
        twin = RowSample(self._size)
        vars(twin).update(vars(self), _parts=list(self._parts))
        return twin

    def add(self, rows: Any) -> None:
        keys = row_keys(self._seen, rows.n_rows, seed=1 << 32)  # no seed of a shuffle
        self._seen += rows.n_rows
        self._offer(keys, rows)

    def merge(self, other: "RowSample") -> None:
        self._seen += other._seen
        for keys, rows in other._parts:
            self._offer(keys, rows)

    @property
    def rows(self) -> Any:
        """The sample, in random order. It must not be empty."""
        self._trim()
        return self._parts[0][1]

    def _offer(self, keys: NDArray[np.uint32], rows: Any) -> None:
        if (chosen := np.flatnonzero(keys.astype(np.int64) < self._bar)).size:
            self._parts.append((keys[chosen], rows.take(chosen)))
            self._held += chosen.size
        if self._held > 2 * self._size:
            self._trim()

    def _trim(self) -> None:
        keys = np.concatenate([keys for keys, _ in self._parts])
        order = np.argsort(keys, kind="stable")[: self._size]
        first, *others = (rows for _, rows in self._parts)
        self._parts, self._held = [(keys[order], first.joined(others).take(order))], order.size
        if order.size == self._size:
            self._bar = int(keys[order[-1]])
