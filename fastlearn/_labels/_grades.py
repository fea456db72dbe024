"""Labels that are numbers. They are cut into a few classes, and the answer is the expected value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Batch, Labels
from fastlearn._values import spelling
from fastlearn.errors import DataError

Floats = NDArray[np.float64]

_QUANTILES, _MOST_CLASSES = 5, 10
# The share of the variance that may be left within the classes. Text seldom tells a grade so closely that more classes
# make up for having fewer rows each. The quantiles of a bell curve leave a tenth, and those of a long tail more.
_LEFT_IN_TEXT, _LEFT_IN_TABLES = 0.12, 0.03
_SMALLEST_SHARE, _FEWEST_ROWS = 0.005, 5  # of a class that is split off
_MOST_DISTINCT = 1 << 20
_NEAR_THE_ENDS = 0.1  # the slope of a stretched answer that would otherwise leave the range
_STRETCHES, _DOUBT = (0.5, 3.0), 4  # before any evidence, a stretch is 1 give or take a half
_FAR = 5  # times the range of the other grades
LARGEST_GRADE = 1e30


class Grades(NamedTuple):
    """Class `k` has the grades from `edges[k - 1]` to below `edges[k]`, and is named by their mean, `values[k]`.

    With no `values`, the classes are still to be found.
    """

    edges: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    lowest: float = 0.0
    highest: float = 0.0
    #: The factor on an answer's distance from the mean, for a model that has no validation rows to find it from.
    stretch: float = 1.0

    @classmethod
    def of(cls, layout: Mapping[str, Any]) -> "Grades | None":
        """Those that `dump` has put in a layout, if any."""
        if (saved := layout.get("grades")) is None:
            return None
        edges, values = (tuple(map(float, saved[key])) for key in ("edges", "values"))
        self = cls(edges, values, *(float(saved[key]) for key in cls._fields[2:]))
        if len(edges) != max(len(values) - 1, 0) or not all(map(math.isfinite, (*edges, *values, *self[2:]))):
            raise ValueError("the grades do not fit together")
        return self

    def dump(self) -> dict[str, Any]:
        return {"grades": self._asdict() | {"edges": list(self.edges), "values": list(self.values)}}

    def classed(self, batch: Batch) -> Batch:
        """Rows that have `grades`, with their classes as labels."""
        if not self.values:
            return batch
        assert batch.grades is not None
        codes = np.searchsorted(self.edges, batch.grades, side="right")
        return replace(batch, labels=Labels.of(self.values, codes, np.arange(batch.n_rows + 1)))

    def answers(self, expected: Floats, mean: float, stretch: float) -> Floats:
        """Expected values, stretched away from the `mean`. They keep their order, and stay in the grades' range."""
        least = self.lowest + _NEAR_THE_ENDS * (expected - self.values[0]).clip(0)
        most = self.highest - _NEAR_THE_ENDS * (self.values[-1] - expected).clip(0)
        return np.clip(mean + stretch * (expected - mean), least, most)

    def rounded(self, numbers: Floats) -> Floats:
        """To about a millionth of the range."""
        return numbers.round(6 - math.floor(math.log10(self.highest - self.lowest)))

    def __str__(self) -> str:
        means = ", ".join(f"{value:.6g}" if abs(value) >= 1000 else f"{value:.3g}" for value in self.values)
        return f"Grades from {self.lowest:g} to {self.highest:g} are learned as classes whose means are {means}."


class GradeCounts(NamedTuple):
    """The distinct grades of some rows in order, with the weight of each."""

    grades: Floats
    weights: Floats
    n_rows: int
    are_texts: bool

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> "GradeCounts":
        counted, held = cls(np.zeros(0), np.zeros(0), 0, True), list[GradeCounts]()
        for batch in batches:
            assert batch.grades is not None
            held.append(cls(batch.grades, batch.row_weights, batch.n_rows, batch.inputs.kind == "text"))
            if sum(part.n_rows for part in held) > _MOST_DISTINCT:
                counted, held = counted.merged(*held), []
        return counted.merged(*held)

    def merged(self, *others: "GradeCounts") -> "GradeCounts":
        grades, weights, rows, are_texts = zip(self, *others, strict=True)
        distinct, codes = np.unique(np.concatenate(grades), return_inverse=True)
        totals = np.bincount(codes, np.concatenate(weights), distinct.size).astype(float)
        distinct, totals = distinct[totals > 0], totals[totals > 0]
        if distinct.size > _MOST_DISTINCT:  # neighbours are pooled, but for the two ends
            groups = np.arange(distinct.size) // (distinct.size // _MOST_DISTINCT + 1) + 1
            groups[0], groups[-1] = 0, groups[-2] + 1
            sums, totals = np.bincount(groups, distinct * totals), np.bincount(groups, totals).astype(float)
            distinct = sums / totals
        return GradeCounts(distinct, totals, sum(rows), all(are_texts))

    def cut(self) -> Grades:
        """Classes at the quantiles, of which those with too wide a spread are split. It tells the monitor."""
        grades, shares = self.grades, self.weights / (self.weights.sum() or 1)
        if grades.size < 2:
            has = f"the grade {spelling(grades.item())}" if grades.size else "a weight of 0"
            raise DataError(f"Every row has {has}, so there is nothing to learn.")
        quantiles = ((np.cumsum(shares) - shares / 2) * _QUANTILES).astype(int)
        starts = [0, *(np.flatnonzero(np.diff(quantiles)) + 1).tolist(), grades.size]
        allowed = (_LEFT_IN_TEXT if self.are_texts else _LEFT_IN_TABLES) * _spread(grades, shares)
        smallest = max(_SMALLEST_SHARE, _FEWEST_ROWS / self.n_rows)
        while len(starts) <= _MOST_CLASSES:
            parts = [(grades[a:b], shares[a:b]) for a, b in pairwise(starts)]
            splits = (_best_split(*part, smallest) for part in parts)
            gain, place = max((gain, start + place) for start, (gain, place) in zip(starts, splits, strict=False))
            if not gain or sum(_spread(*part) for part in parts) <= allowed:
                break
            starts = sorted([*starts, place])
        firsts = np.array(starts[:-1])
        means = np.add.reduceat(grades * shares, firsts) / np.add.reduceat(shares, firsts)
        bounded = Grades(lowest=float(grades[0]), highest=float(grades[-1]))
        values = rounded if np.diff(rounded := bounded.rounded(means)).all() else means
        edges = grades[firsts[1:] - 1] / 2 + grades[firsts[1:]] / 2
        current_monitor().notify(
            str(found := bounded._replace(edges=tuple(edges.tolist()), values=tuple(values.tolist())))
        )
        self._warn_of_outlier()
        return found

    def _warn_of_outlier(self) -> None:
        for end, rest in ((self.grades[0], self.grades[1:]), (self.grades[-1], self.grades[:-1])):
            if rest.size > 2 and np.abs(rest - end).min() > _FAR * np.ptp(rest):
                current_monitor().warn(
                    f"The grade {end:g} is far from all the others, which are from {rest[0]:g} to {rest[-1]:g}, and "
                    "will distort the predictions. If it is a total or means that the grade is unknown, leave it out."
                )


def _spread(grades: Floats, shares: Floats) -> float:
    """These grades' part in the variance, about their own mean."""
    return float(shares @ (grades - np.average(grades, weights=shares)) ** 2)


def _best_split(grades: Floats, shares: Floats, smallest: float) -> tuple[float, int]:
    """The most `_spread` that one cut removes, and its place."""
    below, sums = np.cumsum(shares)[:-1], np.cumsum(shares * (grades - np.average(grades, weights=shares)))[:-1]
    above = shares.sum() - below
    places = np.flatnonzero(np.minimum(below, above) >= smallest)
    gains = sums[places] ** 2 * (1 / below[places] + 1 / above[places])
    return (float(gains.max()), int(places[gains.argmax()]) + 1) if places.size else (0.0, 0)


def fit_stretch(values: Floats, probabilities: Floats, truth: Floats, weights: Floats) -> float:
    """The slope of some rows' grades on their expected values, which goes towards 1 if the rows are few.

    A classifier does not know that its classes have an order, so it leaves the far ones too much probability.
    """
    if not weights.sum():
        return 1.0
    ours, true = (own - np.average(own, weights=weights) for own in (probabilities @ values, truth @ values))
    doubt = _DOUBT * np.average(true**2, weights=weights)
    slope = (weights @ (ours * true) + doubt) / (weights @ ours**2 + doubt) if doubt else 1.0
    return float(np.clip(slope, *_STRETCHES))


def as_grades(labels: Any, n_rows: int) -> Floats:
    """One finite number for each row, from what a program passes as labels."""
    try:
        grades = np.array(labels if hasattr(labels, "__len__") else list(labels), np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"With --grades, each label must be one number: {error}") from None
    grades = grades[:, 0] if grades.shape[1:] == (1,) else grades
    if grades.shape != (n_rows,):
        raise DataError(f"Expected one grade for each of {n_rows:,} rows, got shape {grades.shape}.")
    if not (is_fine := np.abs(grades) < LARGEST_GRADE).all():
        raise DataError(
            f"A grade must be a finite number, but is {grades[is_fine.argmin()]} at row {is_fine.argmin()}."
        )
    return grades
