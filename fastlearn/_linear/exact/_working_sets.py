"""An L1 term leaves most weights at zero, so a wide problem is solved on a few columns at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fastlearn._linear.exact._design import Floats
from fastlearn._linear.exact._newton import proximal_newton
from fastlearn._linear.exact._objective import Objective, Point, dot

_FIRST_COLUMNS = 256
_GAIN = 0.1  # a working set is left when its subgradient's norm has fallen to this fraction
_MOST_STEPS = 5  # on one working set


def by_working_sets(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """As `proximal_newton`. An iteration moves the columns in use, and as many of those that most want to join them."""
    while True:
        in_use = point.parameters[:-1].any(axis=1)
        if 2 * (size := 2 * np.count_nonzero(in_use) + _FIRST_COLUMNS) > in_use.size:
            break
        subgradient = objective.subgradient(point, objective.gradient(point))
        yield point, subgradient
        urges = np.where(in_use, np.inf, np.abs(subgradient[:-1]).max(axis=1))
        columns = np.flatnonzero(urges)
        if columns.size > size:
            columns = np.sort(columns[np.argpartition(-urges[columns], size)[:size]])
        if (moved := _move(objective, point, diagonal, subgradient, columns)) is point:
            return
        point = moved
    yield from proximal_newton(objective, point, diagonal)


def _move(
    objective: Objective, point: Point, diagonal: Floats, subgradient: Floats, columns: NDArray[np.intp]
) -> Point:
    """A better point that differs only in these columns and in the intercept, or else `point`."""
    own = np.append(columns, -1)
    part, diagonal = replace(objective, design=objective.design.of_columns(columns)), diagonal[own]
    enough = _GAIN**2 * dot(subgradient[own], subgradient[own] / diagonal)
    first = last = point._replace(parameters=point.parameters[own])
    for last, gradient in islice(proximal_newton(part, first, diagonal), 1, 1 + _MOST_STEPS):  # noqa: B007
        if dot(gradient, gradient / diagonal) <= enough:
            break
    if last is first:
        return point
    parameters = np.zeros_like(point.parameters)
    parameters[own] = last.parameters
    return last._replace(parameters=parameters)
