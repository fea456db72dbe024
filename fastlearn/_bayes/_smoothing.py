"""Learning α and β of (count + α) / (total + β) from the counts alone, by leave-one-out likelihood.

Each observation is predicted from all the others, as (count - 1 + α) / (total - 1 + β).
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fastlearn._base import Section
from fastlearn._bayes._table import Floats
from fastlearn._compile import F64, F64In, kernel

_BINS = 1 << 12  # for the 12 leading bits of a positive float32
_GRID = np.linspace(-1, 1, 17)


class Smoothing(NamedTuple):
    alpha: float
    beta: float

    @classmethod
    def restore(cls, state: Section) -> "Smoothing":
        return cls(state.number("alpha", 1e-300), state.number("beta", 1e-300))


class Mixture(NamedTuple):
    """Each class is estimated from its own counts times `own`, and from all classes' counts times `borrowed`."""

    own: F64In
    borrowed: F64In
    #: The sum of that over the features.
    totals: F64In


def shrink(totals: Floats, shrinkage: float) -> Mixture:
    """The mixture that brings each class to the largest total.

    A class borrows up to `shrinkage` times its own total, and is then scaled up. Without that, α drowns a rare class's
    counts, and every word speaks against it.
    """
    mixture = Mixture(np.empty(len(totals)), np.empty(len(totals)), np.empty(len(totals)))
    _shrink(totals, float(shrinkage), *mixture)
    return mixture


@kernel(trusts=True)
def _shrink(totals: F64In, shrinkage: float, own: F64, borrowed: F64, mixed: F64) -> None:
    largest = everything = 0.0
    for total in totals:
        largest, everything = max(largest, total), everything + total
    for c in range(totals.size):
        own[c] = largest / min((1 + shrinkage) * totals[c], largest) if totals[c] else 0.0
        borrowed[c] = max(largest - own[c] * totals[c], 0.0) / everything if everything else 0.0
        mixed[c] = largest


def learn_multinomial(
    counts: Iterable[Floats], totals: Floats, n_features: float, increment: float, dropped: float = 0.0
) -> Smoothing:
    """The best α with β = α × `n_features`, for parts of a table of counts in which one observation adds `increment`.

    Counts that were `dropped` are taken for single observations, which α alone predicts.
    """
    if not totals.any():
        return Smoothing(1.0, n_features)
    features, classes = _left_out(counts, increment), _left_out([totals], increment)
    (alpha,) = _maximise(
        lambda alpha: features(alpha) + dropped / increment * np.log(alpha) - classes(alpha * n_features), 1
    )
    return Smoothing(alpha * increment, alpha * increment * n_features)


def learn_bernoulli(present: Floats, totals: Floats) -> Smoothing:
    """The best α and β, from the weight of the rows that have each feature, by slot and class, and of all rows."""
    if not present.size:
        return Smoothing(1.0, 2.0)
    ones, zeros, classes = _left_out([present]), _left_out([totals - present]), _left_out([totals])
    alpha, rest = _maximise(lambda alpha, rest: ones(alpha) + zeros(rest) - len(present) * classes(alpha + rest), 2)
    return Smoothing(alpha, alpha + rest)


def _left_out(parts: Iterable[Floats], increment: float = 1.0) -> Callable[[Floats], Floats]:
    """The function a -> Σ count × log(count - 1 + a), with counts measured in `increment`s."""
    mass, moment = np.zeros((2, _BINS))
    for counts in parts:
        counts = counts[counts > 0] / increment
        rest = np.maximum(counts - 1, 0)
        # Counts that agree to four binary digits share a term, which turns millions of terms into hundreds.
        bins = rest.astype(np.float32).view(np.int32) >> 19
        mass += np.bincount(bins, counts, _BINS)
        moment += np.bincount(bins, counts * rest, _BINS)
    mass, rest = mass[mass > 0], moment[mass > 0] / mass[mass > 0]
    return lambda a: np.log(rest + a[..., None]) @ mass


def _maximise(function: Callable[..., Floats], n_arguments: int) -> list[float]:
    """The best arguments from about 1e-7 to 1e7, to 0.1%, by ever finer grids over their logarithms."""
    best = np.zeros(n_arguments)
    for radius in 12.0 / 4.0 ** np.arange(7):
        axes = best[:, None] + radius * _GRID
        values = function(*np.ix_(*np.exp(axes)))
        # Among values that only rounding tells apart, the choice must not depend on that rounding.
        highest = values.max()
        place = (values >= highest - 1e-11 * (1 + abs(highest))).argmax()
        best = axes[np.arange(n_arguments), np.unravel_index(place, values.shape)]
    return np.exp(best).tolist()
