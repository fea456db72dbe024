"""Batch gradient descent, with proximal steps for the L1 term."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from fastlearn.linear.exact._design import Floats
from fastlearn.linear.exact._objective import Objective, Point, dot

_MEMORY = 10  # a step must improve on the worst of this many last values


def descend_by(objective: Objective, point: Point, step: float) -> Iterator[tuple[Point, Floats]]:
    """Each point of w <- w - step × gradient, with its steepest slope."""
    while True:
        gradient = objective.gradient(point)
        yield point, objective.steepest(point, gradient)
        point = objective.at(objective.shrink(point.parameters - step * gradient, step))


def descend(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """Each point, with its steepest slope, until no step gains.

    Steps are in units of `diagonal`, so the columns' scales do not matter. Each starts from the curvature along the
    last one (Barzilai and Borwein) and is halved until it gains enough. Such steps go much faster if the value may
    rise now and then (Grippo, Lampariello and Lucidi).
    """
    step, gradient = 1.0, objective.gradient(point)
    recent = deque([point.value], _MEMORY)
    while True:
        yield point, objective.steepest(point, gradient)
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
