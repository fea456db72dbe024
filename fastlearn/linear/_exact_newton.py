"""Newton's method, with each step found by conjugate gradients from Hessian-vector products alone."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fastlearn._jit import F64, F64In, kernel
from fastlearn.linear._exact_matrix import Floats
from fastlearn.linear._objective import Objective, Point, dot

# The preconditioner is l2 plus this share of the loss's diagonal. With all of it, the many directions in which wide
# data has no curvature but l2's would no longer share one eigenvalue (Hsia, Chiang and Lin, 2018).
_LOSS_SHARE = 0.01
_MOST_PRODUCTS = 250
_FORCING = 0.1  # a step is solved until this share of the gradient is left


def newton(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """Each point, with its steepest slope, until no step gains."""
    while True:
        slope = objective.steepest(point, objective.gradient(point))
        yield point, slope
        trial = _search(objective, point, slope, _direction(objective, point, slope))
        if trial is None:
            return
        point = trial


def _direction(objective: Objective, point: Point, slope: Floats) -> Floats:
    inverse = 1 / objective.diagonal(point, _LOSS_SHARE)
    if objective.l1:
        inverse[:-1] *= (point.parameters[:-1] != 0) | (slope[:-1] != 0)
    direction = _solve(objective.hessian(point, convex=False), slope, inverse)
    if direction is None and objective.accuracy:
        direction = _solve(objective.hessian(point, convex=True), slope, inverse)
    return -inverse * slope if direction is None else direction


def _solve(hessian: Callable[[Floats], Floats], slope: Floats, inverse: Floats) -> Floats | None:
    solution, residual = np.zeros_like(slope), -slope
    direction = inverse * residual
    size = first = dot(residual, direction)
    for _ in range(_MOST_PRODUCTS):
        product = hessian(direction)
        curvature = dot(direction, product)
        if not curvature > 0:
            return None
        vectors = (solution, residual, direction, product, inverse)
        size = _advance(*(vector.reshape(-1) for vector in vectors), size, curvature)
        if size <= _FORCING**2 * first:
            break
    return solution


def _search(objective: Objective, point: Point, slope: Floats, direction: Floats) -> Point | None:
    for halvings in range(60):
        parameters = point.parameters + math.ldexp(1, -halvings) * direction
        if objective.l1:
            sides = np.where(point.parameters == 0, -slope, point.parameters)[:-1]
            parameters[:-1][parameters[:-1] * sides <= 0] = 0
        trial = objective.at(parameters)
        if trial.value < point.value + 1e-4 * min(dot(slope, parameters - point.parameters), 0):
            return trial
    return None


@kernel
def _advance(
    solution: F64, residual: F64, direction: F64, product: F64In, inverse: F64In, size: float, curvature: float
) -> float:
    """One step of conjugate gradients: change the first three arrays, and return the residual's new squared size."""
    step, new_size = size / curvature, 0.0
    for k in range(solution.size):
        solution[k] += step * direction[k]
        residual[k] -= step * product[k]
        new_size += residual[k] * residual[k] * inverse[k]
    for k in range(solution.size):
        direction[k] = inverse[k] * residual[k] + new_size / size * direction[k]
    return new_size
