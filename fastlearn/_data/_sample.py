"""A random sample of a stream's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._keys import row_keys

_MOST_PARTS, _SLACK = 1024, 1.5


def _one_each(rows: Any) -> NDArray[np.int64]:
    return np.ones(rows.n_rows, np.int64)


class RowSample:
    """The `size` rows with the smallest random keys, however the stream is cut into batches.

    Rows come in anything that has `n_rows`, `take` and `joined`. With `sizes`, which gives that of each row, `size` is
    the most that they may add up to.
    """

    def __init__(self, size: int, sizes: Callable[[Any], NDArray[np.int64]] = _one_each) -> None:
        self._size, self._sizes, self._seen, self._bar = size, sizes, 0, 1 << 32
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
        keys, rows = self._parts[0]
        return rows.take(np.argsort(keys, kind="stable"))

    def _offer(self, keys: NDArray[np.uint32], rows: Any) -> None:
        if (chosen := np.flatnonzero(keys.astype(np.int64) < self._bar)).size:
            self._parts.append((keys[chosen], rows.take(chosen)))
            self._held += int(self._sizes(self._parts[-1][1]).sum())
        if self._held > _SLACK * self._size or len(self._parts) > _MOST_PARTS:
            self._trim()

    def _trim(self) -> None:
        """Leave one part. Rows are dropped before the parts are joined, so that only those kept are ever copied."""
        keys = np.concatenate([keys for keys, _ in self._parts])
        order = np.argsort(keys, kind="stable")
        totals = np.cumsum(np.concatenate([self._sizes(rows) for _, rows in self._parts])[order])
        count = max(int(totals.searchsorted(self._size, "right")), 1)
        is_kept, first = np.ones(keys.size, bool), 0
        is_kept[order[count:]] = False
        for k, (own, rows) in enumerate(self._parts):
            if not (mask := is_kept[first : first + own.size]).all():
                self._parts[k] = own[mask], rows.take(np.flatnonzero(mask))
            first += own.size
        rows, *others = (rows for own, rows in self._parts if own.size)
        self._parts, self._held = [(keys[is_kept], rows.joined(others))], int(totals[count - 1])
        if count < order.size:
            self._bar = int(keys[order[count]])
