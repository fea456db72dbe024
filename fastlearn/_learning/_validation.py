"""Gathering the validation rows as the rows go by."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Examples, Keyed, Split, stack_examples, strata_of

_MOST_COPIES = 32  # of one validation row are learned in the first pass; more would teach nothing new

Scores = NDArray[np.floating]


class ValidationRows:
    """The rows that a `split` takes, each once however many copies it has, in the order of their keys."""

    def __init__(self, split: Split) -> None:
        self._split = split
        #: Some rows, and for each its number of copies and their summed weight.
        self._parts: list[tuple[Keyed, NDArray[np.float64]]] = []
        self.n_rows = 0

    def add(self, keyed: Keyed, places: NDArray[np.intp]) -> None:
        """Note the chosen rows, which are at these places."""
        if places.size:
            own = Keyed(keyed.examples.take(places), keyed.keys[places])
            self._parts.append((own, np.column_stack([np.ones(places.size), own.examples.weights])))
            self.n_rows += places.size
            if self.n_rows > 2 * self._split.chosen.sum() + 1000:
                self._folded()

    def merged(self, other: "ValidationRows") -> "ValidationRows":
        both = ValidationRows(self._split)
        both._parts, both.n_rows = self._parts + other._parts, self.n_rows + other.n_rows
        return both

    def _folded(self) -> tuple[Keyed, NDArray[np.float64]]:
        examples = stack_examples([keyed.examples for keyed, _ in self._parts])
        keys = np.vstack([keyed.keys for keyed, _ in self._parts])
        sums, self._parts = np.vstack([sums for _, sums in self._parts]), []
        labels = np.diff(np.append(0, np.cumsum(np.square(examples.labels + np.int64(1))))[examples.label_starts])
        cells = keys[:, self._split.column].astype(np.int64) << 31 | labels % (1 << 31)
        _, firsts, sets = np.unique(cells, return_index=True, return_inverse=True)
        sums = np.column_stack([np.bincount(sets, column) for column in sums.T])
        kept = examples.take(firsts)._replace(weights=sums[:, 1] / sums[:, 0])
        self._parts, self.n_rows = [(Keyed(kept, keys[firsts]), sums)], len(firsts)
        return self._parts[0]

    def first(self, most: int) -> Examples:
        """Some of the rows, copies and all, at little cost. There must be some."""
        parts = []
        for keyed, _ in self._parts:
            if most > 0:
                parts.append(keyed.examples.slice(0, min(most, len(keyed.keys))))
            most -= len(keyed.keys)
        return stack_examples(parts)

    def sample(self) -> "Sample":
        """There must be some rows."""
        keyed, sums = self._folded()
        strata = strata_of(keyed.examples)
        found, expected = np.bincount(strata, minlength=len(self._split.rows)), self._split.chosen
        factors = (self._split.rows / np.where(expected < 1, expected.clip(1e-9), found.clip(1)))[strata]
        return Sample(keyed, sums[:, 0].astype(np.int64), keyed.examples.weights * factors / factors.mean())


class Sample(NamedTuple):
    """Validation rows."""

    keyed: Keyed
    #: How many times each row came, and the weights that give the classes their true shares.
    copies: NDArray[np.int64]
    weights: NDArray[np.float64]

    @property
    def weighted(self) -> Examples:
        return self.keyed.examples._replace(weights=self.weights)

    def updated(self, earlier: Scores, reserved: NDArray[np.bool_], final: Scores) -> tuple[Scores, Examples]:
        """The scores that the rows would get from the finished model, had it learned none, and the rows.

        It gave its `final` scores to the `reserved` rows, which stand for all of their class. The other classes' rows
        have `earlier` scores, which move as those did on average.
        """
        labels, weights = self.keyed.examples.labels, self.weights.copy()
        if not weights[reserved].any():
            return earlier, self.weighted
        is_theirs = labels == labels[reserved][0]
        scores = earlier + np.average(final - earlier[reserved], axis=0, weights=weights[reserved]).astype(np.float32)
        scores[reserved] = final
        weights[reserved] *= weights[is_theirs].sum() / weights[reserved].sum()
        kept = np.flatnonzero(reserved | ~is_theirs)
        return scores[kept], Examples.of(self.keyed.examples.rows.take(kept), labels[kept], weights[kept])

    def order(self, without: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The order in which to learn the rows and their copies. That of the keys would end on the classes that have
        the highest bars."""
        times = np.minimum(self.copies, _MOST_COPIES) * ~without
        return np.random.default_rng(0).permutation(np.repeat(np.arange(len(times)), times))
