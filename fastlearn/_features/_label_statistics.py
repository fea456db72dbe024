"""Categories as numbers for trees: how much more often than usual their rows have each class, and how many those are.

A training row gets the statistics of the rows before it in a random order, and so never sees its own label. These are
CatBoost's ordered target statistics.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._compile import F32In, F32Matrix, F64In, I32In, I32MatrixIn, kernel
from fastlearn._learning import ColumnIndex

BITS = 31
_PRIOR_ROWS = 1.0  # each value is taken to have so many more rows, with the usual classes


class LabelStatistics:
    """For each bucket, `sums` has the weight of its rows in each class but the first, and then in all.

    `counts` has their number. Their weight less a training row's own would give that away, and often its label with it.
    """

    def __init__(
        self, buckets: ColumnIndex, sums: NDArray[np.float32], counts: NDArray[np.float32], priors: NDArray[np.float32]
    ) -> None:
        self._buckets, self._sums, self._counts, self._priors = buckets, sums, counts, priors

    @classmethod
    def learn(
        cls, buckets: NDArray[np.uint32], labels: NDArray[np.int32], weights: NDArray[np.float64], n_classes: int
    ) -> tuple["LabelStatistics", NDArray[np.float32]]:
        """From shuffled rows. Also returns their own statistics. A row of no weight counts for nothing."""
        counted = weights > 0
        weights = weights / (weights[counted].mean() if counted.any() else 1)
        distinct, inverse = np.unique(buckets.ravel(), return_inverse=True)
        places = inverse.astype(np.int32).reshape(buckets.shape)
        counts = np.bincount(places[counted].ravel(), minlength=distinct.size).astype(np.float32)
        priors = (np.bincount(labels, weights, n_classes)[1:] / max(counted.sum(), 1)).astype(np.float32)
        self = cls(ColumnIndex(distinct), np.zeros((distinct.size, n_classes), np.float32), counts, priors)
        statistics = self._look_up(places, labels, weights)
        statistics[:, n_classes - 1 :: n_classes] -= counted[:, None]
        return self, statistics

    def of(self, buckets: NDArray[np.uint32]) -> NDArray[np.float32]:
        """For each row and field: each class's share less its usual one, and the count of training rows."""
        places = self._buckets.find(buckets.ravel()).reshape(buckets.shape)
        return self._look_up(places, np.zeros(0, np.int32), np.zeros(0))

    def table(self) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
        """The known buckets, and a row of statistics for each."""
        return self._buckets.columns, self.of(self._buckets.columns[:, None])

    def _look_up(self, places: NDArray[np.int32], labels: NDArray[np.int32], weights: Any) -> NDArray[np.float32]:
        statistics = np.zeros((len(places), places.shape[1] * self._sums.shape[1]), np.float32)
        _fill(places, labels, weights, self._priors, self._counts, self._sums, statistics)
        return statistics

    def dump(self) -> dict[str, Any]:
        return {"buckets": self._buckets.columns, "sums": self._sums, "counts": self._counts, "priors": self._priors}

    @classmethod
    def restore(cls, state: Section, n_classes: int) -> "LabelStatistics":
        buckets = state.array("buckets", np.uint32, (None,), high=(1 << BITS) - 1)
        sums = state.array("sums", np.float32, (buckets.size, n_classes), low=0)
        # Up to format 3 the trees were fitted to the summed weights.
        counts = state.array("counts", np.float32, buckets.shape, low=0) if "counts" in state else sums[:, -1].copy()
        return cls(ColumnIndex(buckets), sums, counts, state.array("priors", np.float32, (n_classes - 1,), 0, 1.001))


@kernel
def _fill(
    places: I32MatrixIn,
    labels: I32In,
    weights: F64In,
    priors: F32In,
    counts: F32In,
    sums: F32Matrix,
    statistics: F32Matrix,
) -> None:
    """Fill in the `statistics` of the known buckets. If there are `labels`, each row is then added to `sums`."""
    last = priors.size
    for i in range(places.shape[0]):
        for field in range(places.shape[1]):
            if places[i, field] < 0:
                continue
            own, room = sums[places[i, field]], statistics[i, field * (last + 1) :]
            for k in range(last):
                room[k] = (own[k] - priors[k] * own[last]) / (own[last] + _PRIOR_ROWS)
            room[last] = counts[places[i, field]]
            if labels.size:
                own[last] += weights[i]
                own[labels[i] - 1] += weights[i] * (labels[i] > 0)
