"""What is learned of a table's numbers: where each lies, how far it spreads, and its bins."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._compile import F32In, F32MatrixIn, Float, I64In, Int, inlined
from fastlearn._data import starts_of

MOST_BINS = 32
_TAIL = 0.002  # the share of the values at each end that cannot move the mean and the deviation
DEVIATIONS = 4.0  # further from the mean, a value counts no more
LARGEST = np.finfo(np.float32).max  # it stands for infinity


class Scales(NamedTuple):
    """Number `j` has the value `clip((x - centres[j]) * factors[j], -limits[j], limits[j])`, or `missing`.

    Its bins are `bin_starts[j]:bin_starts[j + 1]`, if it has any: one more than it has edges, and a last one for a
    missing value. Its row of `edges` is filled up with the largest float.
    """

    centres: F32In
    factors: F32In
    limits: F32In
    missing: float
    edges: F32MatrixIn
    bin_starts: I64In

    @classmethod
    def unchanged(cls, count: int, missing: float) -> "Scales":
        ones = np.ones(count, np.float32)
        return cls(0 * ones, ones, ones * LARGEST, missing, *_bins([None] * count))

    @classmethod
    def measure(cls, sample: NDArray[np.float32], n_rows: int, weights: NDArray[Any], binned: list[bool]) -> "Scales":
        """Scales that give each number a deviation of its weight. `sample` has some of the `n_rows` rows."""
        columns = [np.sort(column[~np.isnan(column)]).astype(np.float64) for column in sample.T]
        centres, spreads = np.array([_moments(column) for column in columns]).reshape(-1, 2).T
        factors = np.divide(weights, spreads, out=np.zeros(len(columns)), where=spreads > 1e-30)
        count = bins_for(n_rows)
        edges = [_edges(column, count) if wanted else None for column, wanted in zip(columns, binned, strict=True)]
        centres, factors, limits = (array.astype(np.float32) for array in (centres, factors, DEVIATIONS * weights))
        return cls(centres, factors, limits, 0.0, *_bins(edges))

    def dump(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restore(cls, state: Section, count: int) -> "Scales":
        centres, factors, limits = (state.array(name, np.float32, (count,)) for name in cls._fields[:3])
        edges, starts = (
            state.array("edges", np.float32, (count, MOST_BINS)),
            state.array("bin_starts", np.int64, (count + 1,)),
        )
        if starts[0] or not np.isin(np.diff(starts), [0, *range(2, MOST_BINS + 2)]).all():
            state.refuse("has bins that do not fit")
        return cls(centres, factors, limits, state.number("missing", -1e38, 1e38), edges, starts)


def bins_for(n_rows: int) -> int:
    return min(max(round(n_rows ** (1 / 3)), 2), MOST_BINS)


@inlined
def count_edges(edges: F32In, x: Float) -> Int:
    """How many of a number's edges are at most `x`. It has no branch, and is vectorised."""
    count = np.int32(0)
    for k in range(MOST_BINS):
        count = np.int32(count + (edges[k] <= x))
    return count


def _moments(values: NDArray[np.float64]) -> tuple[float, float]:
    """The mean and the deviation of those of the sorted values that are finite."""
    values = values[np.abs(values) < LARGEST]
    if not values.size:
        return 0.0, 0.0
    tail = int(_TAIL * values.size)
    inner = values.clip(values[tail], values[-1 - tail]) if values[tail] < values[-1 - tail] else values
    return float(inner.mean()), float(inner.std()) * (values[0] < values[-1])


def _edges(values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Either infinity gets a bin of its own, beyond the others."""
    below = [np.nextafter(-LARGEST, np.float32(0))] * bool((values == -LARGEST).any())
    above = [LARGEST] * bool((values == LARGEST).any())
    inner = _finite_edges(values[np.abs(values) < LARGEST], count)[: MOST_BINS - 1 - len(below + above)]
    return np.concatenate([below, inner, above])


def _finite_edges(values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Each of a few values gets a bin. Otherwise the edges are round numbers near the sorted values' quantiles."""
    distinct = np.unique(values)
    if distinct.size <= min(MOST_BINS, max(count, values.size // 10)):
        return distinct[1:]
    above = np.searchsorted(distinct, values[np.arange(1, count) * values.size // count], side="right")
    edges = distinct[np.unique(above.clip(max=distinct.size - 1))]
    gaps = np.diff(edges, prepend=distinct[0], append=np.inf)
    units = 10 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:])))
    edges = np.unique((np.rint(edges / units) * units).clip(-LARGEST, LARGEST).astype(np.float32))
    return edges[edges > distinct[0]].astype(np.float64)


def _bins(edges: list[NDArray[np.float64] | None]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    table = np.full((len(edges), MOST_BINS), LARGEST, np.float32)
    for row, own in zip(table, edges, strict=True):
        row[: 0 if own is None else own.size] = () if own is None else own
    return table, starts_of(np.array([0 if own is None else own.size + 2 for own in edges], np.int64))
