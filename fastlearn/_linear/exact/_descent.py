"""Batch gradient descent, with proximal steps for the L1 term."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from fastlearn._linear.exact._design import Floats
from fastlearn._linear.exact._objective import Objective, Point, dot

_MEMORY = 10  # a step must improve on the worst of this many last values


def descend_by(objective: Objective, point: Point, step: float) -> Iterator[tuple[Point, Floats]]:
    """Yield each iterate of w <- w - step × gradient, with its subgradient."""
    while True:
        gradient = objective.gradient(point)
        yield point, objective.subgradient(point, gradient)
        point = objective.at(objective.shrink(point.parameters - step * gradient, step))


def descend(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """Yield each iterate with its subgradient, until no step lowers the objective.

    Steps are divided by `diagonal`, so the columns' scales do not matter. Each starts at the Barzilai-Borwein step size
    and is halved until it gains enough. The line search is non-monotone (Grippo, Lampariello and Lucidi): it lets the
    objective rise now and then, which makes such steps much faster.
    """
    step, gradient = 1.0, objective.gradient(point)
    recent = deque([point.value], _MEMORY)
    while True:
        yield point, objective.subgradient(point, gradient)
        for _ in range(100):
            steps = step / diagonal
            trial = objective.at(objective.shrink(point.parameters - steps * gradient, steps))
            move = trial.parameters - point.parameters
            length = dot(move, move * diagonal)
            if trial.value < max(recent) - 1e-4 * length / step:
                break
            step /= 2
        else:
            return
        point, former, gradient = trial, gradient, objective.gradient(trial)
        recent.append(point.value)
        curvature = dot(move, gradient - former)
        step = float(np.clip(length / curvature if curvature > 0 else 2 * step, 1e-12, 1e12))
