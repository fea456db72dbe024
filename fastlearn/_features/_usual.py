"""Noticing that a table's column no longer holds what it held in training."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section

FEWEST_ROWS = 30  # fewer say nothing of what is usual
_TAIL = 0.005  # the share of a number's values at each end that does not count for its range
_RARE = 0.01  # no share is taken to be smaller, so that a few odd rows cannot seem impossible
_FAR, _ODDS = 0.15, 4  # a share must take so much of the rest, and have so many times the usual odds
_SURPRISE = 14  # minus the logarithm of a chance of one in a million


class Usual(NamedTuple):
    """How often each column of numbers, and then each of categories, was `missing` in training, and how often `odd`.

    An odd number is outside `low` to `high`. An odd category is one that no other row has, as validation would find.
    """

    missing: NDArray[np.float64]
    odd: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @classmethod
    def measure(cls, numbers: NDArray[np.float32], missing: NDArray[np.bool_], alone: NDArray[np.bool_]) -> "Usual":
        """From a sample of the rows. `missing` and `alone` are about their categories."""
        low, high = np.array([_range(column[~np.isnan(column)]) for column in numbers.T]).reshape(-1, 2).T.copy()
        missing_shares, odd_shares = cls(low, high, low, high).tally(numbers, missing, alone) / len(numbers)
        return cls(missing_shares, odd_shares, low, high)

    def tally(
        self, numbers: NDArray[np.float32], missing: NDArray[np.bool_], new: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        """For each column, the rows in which it is missing, and those in which it is odd."""
        odd = np.hstack([(numbers < self.low) | (numbers > self.high), new & ~missing])
        return np.stack([np.hstack([np.isnan(numbers), missing]).sum(axis=0), odd.sum(axis=0)])

    @classmethod
    def restore(cls, state: Section, n_numbers: int, n_categories: int) -> "Usual":
        sizes = [n_numbers + n_categories] * 2 + [n_numbers] * 2
        return cls(*(state.array(name, np.float64, (size,)) for name, size in zip(cls._fields, sizes, strict=True)))


def _range(values: NDArray[np.float32]) -> tuple[float, float]:
    """Round numbers, at least half the values' spread beyond them."""
    low, high = np.quantile(values.astype(np.float64), [_TAIL, 1 - _TAIL]) if values.size else (-1e39, 1e39)
    spread = (high - low) or abs(high) or 1.0
    unit = 10 ** np.floor(np.log10(spread))
    return np.floor((low - spread / 2) / unit) * unit, np.ceil((high + spread / 2) / unit) * unit


def far_more(counts: NDArray[np.intp], n_rows: int, usual: NDArray[np.float64]) -> NDArray[np.intp]:
    """The columns whose count of rows is far above their usual share, and by Chernoff's bound beyond chance."""
    share, usual = np.clip(counts / n_rows, 1e-9, 1 - 1e-9), np.clip(usual, _RARE, 1 - 1e-9)
    divergence = share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual))
    is_far = (share > usual + _FAR * (1 - usual)) & (share / (1 - share) > _ODDS * usual / (1 - usual))
    return np.flatnonzero(is_far & (n_rows * divergence > _SURPRISE))
