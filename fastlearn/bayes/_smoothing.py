"""Learning α and β of (count + α) / (total + β) from the counts alone, by leave-one-out likelihood.

Each observation is predicted from all the others, as (count - 1 + α) / (total - 1 + β).
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fastlearn._core import Section
from fastlearn.bayes._table import Floats

_BINS = 1 << 12  # for the 12 leading bits of a positive float32


class Smoothing(NamedTuple):
    alpha: float
    beta: float

    @classmethod
    def restore(cls, state: Section) -> "Smoothing":
        return cls(state.number("alpha", 1e-300), state.number("beta", 1e-300))


def shrink(totals: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """For each class, a factor for its own counts and one for all classes' counts. They bring it to the largest total.

    A class borrows up to `shrinkage` times its own total, and is then scaled up. Without that, α drowns a rare class's
    counts, and every word speaks against it.
    """
    largest = totals.max()
    if not largest:
        return np.ones(len(totals)), np.zeros(len(totals))
    filled = np.minimum((1 + shrinkage) * totals, largest)
    own = np.divide(largest, filled, out=np.zeros(len(totals)), where=filled > 0)
    return own, np.maximum(largest - own * totals, 0) / totals.sum()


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
        axes = best[:, None] + np.linspace(-radius, radius, 17)
        values = function(*np.meshgrid(*np.exp(axes), indexing="ij", sparse=True))
        # Among values that only rounding tells apart, the choice must not depend on that rounding.
        place = np.argmax(values >= values.max() - 1e-11 * (1 + abs(values.max())))
        best = axes[np.arange(n_arguments), np.unravel_index(place, values.shape)]
    return np.exp(best).tolist()
