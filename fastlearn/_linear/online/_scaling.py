"""Feature scaling and centring, so that one step size suits TF-IDF, raw counts and unscaled measurements alike."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._compile import F32, I64, U32, F32In, F64Matrix, I64In, U32In, kernel, prefetch
from fastlearn._data import Dataset, Examples, Rows, Visit, counting, entries, take_spans

SMALLEST_SCALE, LARGEST_SCALE = 1e-18, 1e18  # their squares fit in float32
_SAMPLE_ROWS = 512
_FEWEST_TO_CENTRE = 10
_FEW_ENTRIES, _MOST_CENTRED = 1 << 16, 1 << 19


class Centre(NamedTuple):
    """The means to subtract from the few features that lie far from zero."""

    slots: NDArray[np.uint32]
    means: NDArray[np.float32]

    @classmethod
    def none(cls) -> "Centre":
        return cls(np.zeros(0, np.uint32), np.zeros(0, np.float32))

    @classmethod
    def restore(cls, state: Section, slots: int) -> "Centre":
        centred = state.array("slots", np.uint32, (None,), high=slots - 1)
        return cls(centred, state.array("means", np.float32, centred.shape))

    def apply(self, rows: Rows) -> Rows:
        return self._rows(rows, counting(rows.n_rows)) if self.slots.size else rows

    def visits(self, examples: Examples, order: NDArray[np.int64], batch_size: int) -> Iterator[Visit]:
        """The rows in `order`, centred: as they are, or as copies that hold whole batches and stay in the cache."""
        if not self.slots.size:
            yield examples, order
            return
        rows, labels, label_starts, weights = examples
        length = rows.nnz // max(rows.n_rows, 1) + self.slots.size
        step = batch_size * (_MOST_CENTRED // length // batch_size + 1)
        for part in (order[first : first + step] for first in range(0, len(order), step)):
            copies = Examples(self._rows(rows, part), *take_spans(label_starts, labels, part), weights[part])
            yield copies, counting(len(part))

    def _rows(self, rows: Rows, order: NDArray[np.int64]) -> Rows:
        capacity = int((rows.starts[1:][order] - rows.starts[order]).sum()) + len(order) * self.slots.size
        starts = np.empty(len(order) + 1, np.int64)
        columns, values = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
        places, means = np.zeros(int(self.slots.max()) + 2, np.uint32), np.zeros(self.slots.size + 1, np.float32)
        places[self.slots], means[1:] = np.arange(1, self.slots.size + 1), self.means
        _centre(rows, order, self.slots, means, places, starts, columns, values)
        return Rows(starts, columns, values, rows.width)


class Scaling:
    """How a model's features get their scales. Its first rows decide."""

    def __init__(self) -> None:
        #: The root mean square that each feature is given: None before any data, 0 if all share the `common` scale.
        self.rms: float | None = None
        self.common = 1.0
        #: What a stream's `emphasis` gives a feature that it has not counted.
        self.unseen = 1.0
        #: The rows' mean squared length, as the rule sees them.
        self.row_length = 1.0

    @property
    def for_new_slots(self) -> float:
        """0 where a feature must be measured first."""
        return 0.0 if self.rms else self.common * self.unseen

    def choose(self, weights: Any, data: Dataset, normalised: bool, centres: bool, may_differ: bool) -> None:
        """Give `weights` their scales and centre. A penalty that one factor applies forbids scales that differ."""
        common = 1.0 if normalised else common_scale(next(data.batches()).rows)
        self.rms = 0.0
        if common is None:
            spread = FeatureStats(data.batches(), data.width)
            weights.centre = spread.centre() if centres else Centre.none()
            if may_differ:
                weights.scales = np.zeros((weights.capacity, 1), np.float32)
                weights.scales[: data.width, 0], self.rms = spread.scales(weights.centre)
            else:
                self.row_length = spread.mean_squared_length(weights.centre) or 1.0
        elif not may_differ:
            self.row_length = common**-2
        elif common != 1:
            weights.scales, self.common = np.zeros((weights.capacity, 1), np.float32), common
            weights.scales[: weights.slots] = common

    def dump(self) -> dict[str, Any]:
        return {
            "unit_size": self.rms,
            "common_unit": self.common,
            "unseen_unit": self.unseen,
            "row_length": self.row_length,
        }

    def restore(self, state: Section) -> None:
        self.rms = state.number("unit_size", 0) if "unit_size" in state else None
        self.common, self.row_length = state.number("common_unit", 0), state.number("row_length", 1e-300)
        self.unseen = state.number("unseen_unit", 0) if "unseen_unit" in state else 1.0


def common_scale(rows: Rows) -> float | None:
    """One scale for all features if the rows are already normalised, since their weighting is deliberate; else None."""
    sample = rows.take(np.arange(0, rows.n_rows, rows.n_rows // _SAMPLE_ROWS + 1))
    starts = sample.starts[:-1][np.diff(sample.starts) > 0]
    if not starts.size:
        return 1.0
    squares = np.square(sample.values, dtype=np.float64)
    lengths = np.add.reduceat(squares, starts)
    if lengths.max() < 1.01 and lengths.mean() > 0.25:
        return 1.0
    # Rows also have equal lengths when one huge column, such as a date, drowns the rest.
    drowned = np.mean(np.maximum.reduceat(squares, starts) / lengths) > 0.9 or sample.nnz > starts.size * rows.width / 2
    if starts.size < _FEWEST_TO_CENTRE or drowned or lengths.max() > 1.01 * lengths.min():
        return None
    return float(np.clip(lengths.mean() ** -0.5, SMALLEST_SCALE, LARGEST_SCALE))


class FeatureStats:
    """Each feature's count of non-zeros, sum and sum of squares."""

    def __init__(self, batches: Iterable[Examples], width: int) -> None:
        moments, self._rows = np.zeros((width, 3)), 0
        for batch in batches:
            _add_moments(batch.rows, moments)
            self._rows += batch.rows.n_rows
        self._counts, self._sums, self._squares = moments.T

    def centre(self) -> Centre:
        """The centring for the features whose mean is larger than their standard deviation."""
        means = self._sums / self._rows
        slots = np.flatnonzero((2 * means**2 > self._squares / self._rows) & (self._rows >= _FEWEST_TO_CENTRE))
        return Centre(slots.astype(np.uint32), means[slots].astype(np.float32))

    def mean_squared_length(self, centre: Centre) -> float:
        return float(self._centred_moments(centre)[1].sum() / self._rows)

    def scales(self, centre: Centre, length: float | None = None) -> tuple[NDArray[np.float32], float]:
        """Feature scales that give each feature's non-zeros a root mean square of `length`; 0 if it has no non-zeros.

        The default `length` gives a typical row a norm of 1. The length used is returned too.
        """
        counts, squares = self._centred_moments(centre)
        length = length or float(max(counts.sum() / self._rows, 1.0) ** -0.5)
        scales = length * np.sqrt(np.divide(counts, squares, out=np.zeros_like(counts), where=squares > 0))
        return np.where(scales > 0, scales.clip(SMALLEST_SCALE, LARGEST_SCALE), 0).astype(np.float32), length

    def _centred_moments(self, centre: Centre) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        counts, squares, slots = self._counts.copy(), self._squares.copy(), centre.slots
        means = centre.means.astype(np.float64)
        centred = squares[slots] - 2 * means * self._sums[slots] + self._rows * means**2
        # What is left of a constant column is rounding error, which must not be blown up.
        counts[slots], squares[slots] = self._rows, np.where(centred > 1e-12 * squares[slots], centred, squares[slots])
        return counts, squares


def scale_new_features(scales: NDArray[np.float32], data: Dataset, centre: Centre, length: float) -> None:
    """Where a scale is 0, put in the one that `data` gives. A small batch looks at its own features alone."""
    if data.nnz < min(data.width // 8, _FEW_ENTRIES):
        examples = data.gather()
        rows = examples.rows.trimmed()
        if not scales[rows.columns].all():  # a centred feature has its scale already
            slots, columns = np.unique(rows.columns, return_inverse=True)
            own = examples._replace(rows=Rows(rows.starts, columns.astype(np.uint32), rows.values, slots.size))
            measured = FeatureStats([own], slots.size).scales(Centre.none(), length)[0]
            scales[slots] = np.where(scales[slots] == 0, measured, scales[slots])
    elif not scales.all():
        np.copyto(scales, FeatureStats(data.batches(), data.width).scales(centre, length)[0], where=scales == 0)


@kernel
def _add_moments(rows: Rows, moments: F64Matrix) -> None:
    """Add each column's count, sum and sum of squares."""
    for k in range(np.uint64(rows.starts[0]), np.uint64(rows.starts[-1])):
        j, value = rows.columns[k], np.float64(rows.values[k])
        moments[j, 0] += 1
        moments[j, 1] += value
        moments[j, 2] += value * value


@kernel
def _centre(
    rows: Rows, order: I64In, slots: U32In, means: F32In, places: U32In, starts: I64, columns: U32, values: F32
) -> None:
    """Fill a CSR matrix whose rows each begin with all the centred features, present or not.

    `places` numbers those from 1, as `means` has them. Any other feature is number 0, with a mean of 0.
    """
    size, last = 0, np.uint32(places.size - 1)
    starts[0] = 0
    for position in range(order.size):
        soon = order[min(position + 2, order.size - 1)]
        for k in range(rows.starts[soon], rows.starts[soon + 1], 16):
            prefetch(rows.columns, k)
            prefetch(rows.values, k)
        for place in range(slots.size):
            columns[size + place], values[size + place] = slots[place], -means[place + 1]
        before, size = size - 1, size + slots.size
        for k in entries(rows, order[position]):
            found = places[min(rows.columns[k], last)]
            target = np.uint64(size + (found != 0) * (before + found - size))  # a branch would be mispredicted
            columns[target], values[target] = rows.columns[k], rows.values[k] - means[found]
            size += found == 0
        starts[position + 1] = size
