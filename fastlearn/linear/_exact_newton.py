"""Newton's method, with each step found by conjugate gradients from Hessian-vector products alone."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from fastlearn._jit import F64, F64In, kernel
from fastlearn.linear._exact_descent import descend
from fastlearn.linear._exact_matrix import Floats
from fastlearn.linear._objective import Objective, Point, dot

# The preconditioner is l2 plus this share of the loss's diagonal. With all of it, the many directions in which wide
# data has no curvature but l2's would no longer share one eigenvalue (Hsia, Chiang and Lin, 2018).
_LOSS_SHARE = 0.01
_MOST_PRODUCTS = 250
_PROXIMAL_STEPS = 10
_FORCING = 0.1  # a step is solved until this share of the gradient is left


def newton(objective: Objective, point: Point) -> Iterator[tuple[Point, Floats]]:
    """Each point, with its steepest slope, until no step gains."""
    while True:
        slope = objective.steepest(point, objective.gradient(point))
        yield point, slope
        trial, _ = _search(objective, point, slope, _direction(objective, point, slope, 0.0))
        if trial is point:
            return
        point = trial


def proximal_newton(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """Newton's method with an L1 term: proximal steps choose the weights that are not zero, and Newton moves those.

    With no ridge the Hessian may be singular, and a long step takes many weights across zero. So it is damped, the
    more as steps have to be shortened (Levenberg and Marquardt).
    """
    damping = 0.01
    while True:
        steps = descend(objective, point, diagonal)
        yield (here := next(steps))
        point, slope = min(islice(steps, _PROXIMAL_STEPS), key=lambda step: step[0].value, default=here)
        point, halvings = _search(objective, point, slope, _direction(objective, point, slope, damping))
        if point is here[0]:
            return
        damping = min(max(damping * (2.0**halvings if halvings else 0.1), 1e-12), 1.0)


def _direction(objective: Objective, point: Point, slope: Floats, damping: float) -> Floats:
    """The Newton step. Where the objective is not convex, it is the step for a convex part of the Hessian."""
    inverse = 1 / objective.diagonal(point, _LOSS_SHARE)
    if objective.l1:
        inverse[:-1] *= point.parameters[:-1] != 0
    extra = damping * objective.diagonal(point) if damping else None
    for convex in (False, True) if objective.accuracy else (True,):
        direction, complete = _solve(objective.hessian(point, convex), extra, slope, inverse)
        if complete:
            break
    return direction if direction.any() else -inverse * slope


def _solve(
    hessian: Callable[[Floats], Floats], extra: Floats | None, slope: Floats, inverse: Floats
) -> tuple[Floats, bool]:
    """Roughly -(Hessian + `extra` on its diagonal)⁻¹ × slope, and whether all the curvature met was positive.

    `inverse` is the preconditioner. Where it is zero, the solution stays zero.
    """
    solution, residual = np.zeros_like(slope), -slope
    direction = inverse * residual
    size = first = dot(residual, direction)
    for _ in range(_MOST_PRODUCTS):
        product = hessian(direction)
        if extra is not None:
            product += extra * direction
        curvature = dot(direction, product)
        if not curvature > 0:
            return solution, False
        vectors = (solution, residual, direction, product, inverse)
        size = _advance(*(vector.reshape(-1) for vector in vectors), size, curvature)
        if size <= _FORCING**2 * first:
            break
    return solution, True


def _search(objective: Objective, point: Point, slope: Floats, direction: Floats) -> tuple[Point, int]:
    """The first of the step and its halves that gains enough, or else `point`; and the number of halvings."""
    for halvings in range(60):
        parameters = point.parameters + math.ldexp(1, -halvings) * direction
        if objective.l1:
            parameters[:-1] *= parameters[:-1] * point.parameters[:-1] > 0  # a weight stops at the kink
        trial = objective.at(parameters)
        promised, gain = -dot(slope, parameters - point.parameters), point.value - trial.value
        # Next to the minimum a whole step is still right, although its gain is lost in the value's rounding.
        if gain > 1e-4 * max(promised, 0) or (not halvings and max(abs(promised), -gain) < 1e-14 * point.value):
            return trial, halvings
    return point, halvings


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
