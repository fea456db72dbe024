"""`emphasis`: feature scales from class counts. A stream has no pass to count in, and counts as it learns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples, Visit, counting
from fastlearn._learning import keep_rows
from fastlearn._linear.online._class_counts import add_counts, emphases
from fastlearn._linear.online._mixing import mixed_counts
from fastlearn._linear.online._scaling import Scaling
from fastlearn._linear.online._weights import with_rows

_FIRST = 512  # rows; the scales are renewed at multiples of this, twice each time that the rows double
_LAST = 1 << 18  # rows; more would hardly change the scales, so the counts are dropped
_MOST_BYTES = 1 / 3  # of those that the weights may take


def count_in_classes(visits: Iterable[Visit], slots: int, n_classes: int, mean_weight: float) -> list[NDArray[Any]]:
    """Each slot's rows in each class, and the sum of its squares."""
    by_class, squares = np.zeros((slots, n_classes), np.float32), np.zeros(slots, np.float32)
    for examples, order in visits:
        add_counts(examples._replace(weights=examples.weights / mean_weight), order, by_class, squares)
    return [by_class, squares]


def emphasise(weights: Any, counts: list[NDArray[Any]], power: float, common: float) -> None:
    """Set the feature scales from `count_in_classes`, times the `common` scale."""
    factors = emphases(counts[0], counts[1], power)
    weights.scales = np.zeros((weights.capacity, 1), np.float32)
    np.multiply(factors, common, out=weights.scales[: len(factors), 0])


class RunningCounts(NamedTuple):
    """Each slot's rows in each class, and the sum of its squares, among the rows that have been learned."""

    by_class: NDArray[np.float32]  # both may have spare rows
    squares: NDArray[np.float32]
    #: The rows that had been learned when the counting began.
    since: int

    @classmethod
    def start(
        cls, weights: Any, scaling: Scaling, n_classes: int, rows: int, table_bytes: int
    ) -> "RunningCounts | None":
        """Take away the feature scales, and count anew after so many rows."""
        weights.scales, scaling.unseen = np.zeros((weights.capacity, 0), np.float32), 1.0
        none = cls(np.zeros((0, n_classes), np.float32), np.zeros(0, np.float32), rows)
        return none.grown(weights.slots, n_classes, counting(n_classes), table_bytes)

    def grown(self, slots: int, n_classes: int, positions: Any, table_bytes: int) -> "RunningCounts | None":
        """Former class `k` becomes `positions[k]`. None if the counts would take too much memory."""
        if slots <= len(self.squares) and n_classes == self.by_class.shape[1]:
            return self
        if 4 * slots * n_classes > _MOST_BYTES * table_bytes:
            return None
        capacity = max(slots, len(self.squares)) if slots <= len(self.squares) else slots * 3 // 2
        by_class, used = np.zeros((capacity, n_classes), np.float32), min(slots, len(self.squares))
        by_class[:used, positions if len(positions) < n_classes else slice(None)] = self.by_class[:used]
        return RunningCounts(by_class, with_rows(self.squares[:used], capacity), self.since)

    def add(self, examples: Examples) -> None:
        add_counts(examples, counting(len(examples.weights)), self.by_class, self.squares)

    def renew(self, weights: Any, scaling: Scaling, rows: int, power: float) -> tuple["RunningCounts | None", int]:
        """Set the scales, if they are due after so many rows. Returns the counts to keep, and when to call again."""
        counted, slots = rows - self.since, weights.slots
        if counted and counted == _renewal_after(counted - 1):
            factors, is_seen = emphases(self.by_class[:slots], self.squares[:slots], power), self.squares[:slots] > 0
            usual = np.median(factors[is_seen]) if is_seen.any() else np.float32(1)
            weights.scales = with_rows(np.where(is_seen, factors, usual)[:, None], weights.capacity)
            scaling.unseen = float(usual)
        return self if counted < _LAST else None, self.since + _renewal_after(counted)

    def keep(self, slots: NDArray[np.integer], used: int) -> None:
        for table in self[:2]:
            keep_rows(table, slots, used)

    def mixed(self, slots: int, mixture: Any) -> "RunningCounts":
        return RunningCounts(mixed_counts(self.by_class[:slots], mixture), self.squares[:slots].copy(), self.since)

    def __reduce__(self) -> Any:
        return _writable, tuple(self)

    def dump(self, slots: int) -> dict[str, Any]:
        places = np.flatnonzero(self.by_class[:slots]).astype(np.uint32)
        return {
            "places": places,
            "counts": self.by_class.ravel()[places],
            "squares": self.squares[:slots],
            "since": self.since,
        }

    @classmethod
    def restore(cls, state: Section, slots: int, n_classes: int, rows: int) -> "RunningCounts":
        by_class = np.zeros((slots, n_classes), np.float32)
        places = state.array("places", np.uint32, (None,), high=by_class.size - 1)
        by_class.ravel()[places] = state.array("counts", np.float32, places.shape, low=0)
        return cls(by_class, state.array("squares", np.float32, (slots,), low=0), state.integer("since", 0, rows))


def _writable(by_class: NDArray[np.float32], squares: NDArray[np.float32], since: int) -> RunningCounts:
    """joblib may map a pickle's arrays read-only, and the kernel writes to them."""
    return RunningCounts(np.require(by_class, requirements="W"), np.require(squares, requirements="W"), since)


def _renewal_after(rows: int) -> int:
    """The next number of rows at which the scales are renewed."""
    step = max(1 << max(rows.bit_length() - 2, 0), _FIRST)
    return (rows // step + 1) * step
