"""Newton's method, with each step found by conjugate gradients from Hessian-vector products alone."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from fastlearn._linear.exact._conjugate_gradients import ConjugateGradients
from fastlearn._linear.exact._descent import descend
from fastlearn._linear.exact._design import Floats
from fastlearn._linear.exact._objective import Objective, Point, dot

# The preconditioner is l2 plus this fraction of the loss's diagonal. With all of it, the many directions in which wide
# data has no curvature but l2's would no longer share one eigenvalue (Hsia, Chiang and Lin, 2018).
_LOSS_SHARE = 0.1
_PROXIMAL_STEPS, _PROXIMAL_FORCING = 10, 0.1


def newton(
    objective: Objective, point: Point, gradient: Floats, size_of: Callable[[Floats], float], tol: float
) -> Iterator[tuple[Point, Floats]]:
    """Yield each iterate with its gradient, until no step lowers the objective. A `size_of` the gradient is relative.

    Far from the minimum a rough step does as well as an exact one (Dembo and Steihaug, 1983), and the last need only
    reach `tol`.
    """
    cg = ConjugateGradients(point.parameters.size, remember=True)
    while True:
        yield point, gradient
        size = size_of(gradient)
        forcing = max(min(math.sqrt(size), 0.5), 0.7 * tol / size)
        trial, _ = _line_search(objective, point, gradient, _direction(objective, point, gradient, 0.0, cg, forcing))
        if trial is point:
            return
        point, gradient = trial, objective.gradient(trial)


def proximal_newton(objective: Objective, point: Point, diagonal: Floats) -> Iterator[tuple[Point, Floats]]:
    """Newton's method with an L1 term: proximal steps choose the weights that are not zero, and Newton moves those.

    With no L2 term the Hessian may be singular, and a long step takes many weights across zero. So it is damped, the
    more as steps have to be shortened (Levenberg and Marquardt).
    """
    damping, cg = 0.01, ConjugateGradients(point.parameters.size, remember=False)
    while True:
        steps = descend(objective, point, diagonal)
        yield (here := next(steps))
        point, gradient = min(islice(steps, _PROXIMAL_STEPS), key=lambda step: step[0].value, default=here)
        direction = _direction(objective, point, gradient, damping, cg, _PROXIMAL_FORCING)
        point, halvings = _line_search(objective, point, gradient, direction)
        if point is here[0]:
            return
        damping = min(max(damping * (2.0**halvings if halvings else 0.1), 1e-12), 1.0)


def _direction(
    objective: Objective, point: Point, gradient: Floats, damping: float, cg: ConjugateGradients, forcing: float
) -> Floats:
    """The Newton step. Where the objective is not convex, it is the step for a convex part of the Hessian."""
    inverse = 1 / objective.diagonal(point, _LOSS_SHARE)
    if objective.l1:
        inverse[:-1] *= point.parameters[:-1] != 0
    for convex in (False, True) if objective.accuracy else (True,):
        direction, complete = cg.solve(objective.hessian(point, convex, damping), gradient, inverse, forcing)
        if complete:
            break
    return direction if direction.any() else -inverse * gradient


def _line_search(objective: Objective, point: Point, gradient: Floats, direction: Floats) -> tuple[Point, int]:
    """Halve the step until it gains enough (Armijo). Returns that point, or else `point`, and the halvings."""
    for halvings in range(60):
        parameters = point.parameters + math.ldexp(1, -halvings) * direction
        if objective.l1:
            parameters[:-1] *= parameters[:-1] * point.parameters[:-1] > 0  # a weight may not cross zero
        trial = objective.at(parameters)
        promised, gain = -dot(gradient, parameters - point.parameters), point.value - trial.value
        # Next to the minimum a whole step is still right, although its gain is lost in the value's rounding.
        if gain > 1e-4 * max(promised, 0) or (not halvings and max(abs(promised), -gain) < 1e-14 * point.value):
            return trial, halvings
    return point, halvings
