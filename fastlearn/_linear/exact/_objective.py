"""What the exact solvers minimise. They see only its value, its gradient and its Hessian's product with a vector.

    mean loss + l2 × |w|² / 2 + l1 × |w|₁

The loss is -log P(label) or, for the accuracy objective, 1 - P(label). The intercept is not penalised.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, F64In, kernel
from fastlearn._linear.exact._design import Design, Floats


class Point(NamedTuple):
    """Parameters, with the objective's value there and the per-row terms of its derivatives."""

    parameters: Floats
    value: float
    #: P(class), with a column for each score.
    probabilities: Floats
    #: The derivative of -log P(label) in the scores.
    errors: Floats
    #: What each row's `errors` are multiplied by in the gradient.
    row_factors: Floats


@dataclass(frozen=True)
class Objective:
    design: Design
    labels: NDArray[np.int32]
    #: The rows' weights, which sum to 1.
    weights: Floats
    l1: float
    l2: float
    accuracy: bool = False

    def at(self, parameters: Floats) -> Point:
        scores = self.design.times(parameters)
        losses, probabilities, errors = self._losses(scores)
        row_factors = self.weights
        if self.accuracy:
            row_factors, losses = row_factors * np.exp(-losses), -np.expm1(-losses)
        value = dot(self.weights, losses) + self.l2 / 2 * dot(parameters[:-1], parameters[:-1])
        if self.l1:
            value += self.l1 * np.abs(parameters[:-1]).sum()
        return Point(parameters, value, probabilities, errors, row_factors[:, None])

    def gradient(self, point: Point) -> Floats:
        """The gradient of all but the L1 term."""
        return self._with_l2(point.row_factors * point.errors, point.parameters)

    def subgradient(self, point: Point, gradient: Floats) -> Floats:
        """The minimum-norm subgradient of the whole objective, which is zero exactly at a minimum."""
        if not self.l1:
            return gradient
        weights, smooth = point.parameters[:-1], gradient[:-1]
        pull = np.where(weights == 0, np.clip(-smooth, -self.l1, self.l1), self.l1 * np.sign(weights))
        return np.vstack([smooth + pull, gradient[-1]])

    def hessian(self, point: Point, convex: bool, damping: float = 0.0) -> Callable[[Floats], Floats]:
        """The product with the Hessian plus `damping` times its diagonal.

        For accuracy, `convex` leaves out the term that can make the Hessian indefinite.
        """
        extra = damping * self.diagonal(point) if damping else None
        probabilities, errors = point.probabilities, point.errors
        binary = probabilities.shape[1] == 1
        curvatures = self._curvatures(point) if binary else point.row_factors * probabilities

        def product(direction: Floats) -> Floats:
            changes = self.design.times(direction)
            derivatives = curvatures * (changes if binary else changes - _row_dots(probabilities, changes))
            if self.accuracy and not convex:
                derivatives -= point.row_factors * _row_dots(errors, changes) * errors
            result = self._with_l2(derivatives, direction)
            return result if extra is None else result + extra * direction

        return product

    def diagonal(self, point: Point, share: float = 1.0) -> Floats:
        """An estimate of the Hessian's diagonal, in which the loss counts by `share`. It is never zero."""
        curvatures = self._curvatures(point).sum(axis=0)
        diagonal = self.design.mean_squares * np.maximum(curvatures, 1e-10)
        diagonal[:-1] = share * diagonal[:-1] + self.l2
        diagonal[diagonal == 0] = 1
        return diagonal

    def shrink(self, parameters: Floats, steps: Floats | float) -> Floats:
        """The proximal step of the L1 term: move each weight towards zero by its step × l1, and stop there."""
        if self.l1:
            reach = np.broadcast_to(steps * self.l1, parameters.shape)[:-1]
            parameters[:-1] -= np.clip(parameters[:-1], -reach, reach)
        return parameters

    def _losses(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's loss, and the point's `probabilities` and `errors`."""
        return (_two_classes if scores.shape[1] == 1 else _many_classes)(scores, self.labels)

    def _curvatures(self, point: Point) -> Floats:
        """The second derivative of each row's weighted loss in each of its scores."""
        return point.row_factors * point.probabilities * (1 - point.probabilities)

    def _with_l2(self, derivatives: Floats, parameters: Floats) -> Floats:
        gradient = self.design.transposed_times(derivatives)
        _add_multiple(gradient[:-1].reshape(-1), self.l2, parameters[:-1].reshape(-1))
        return gradient


class SquaredHingeObjective(Objective):
    """The same with the loss max(0, 1 - margin)², for two classes. Its points have no probabilities."""

    def _losses(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        signs = 2.0 * self.labels[:, None] - 1
        shortfalls = np.maximum(1 - signs * scores, 0)
        return shortfalls[:, 0] ** 2, np.empty((0, 1)), -2 * signs * shortfalls

    def _curvatures(self, point: Point) -> Floats:
        return 2 * point.row_factors * (point.errors != 0)


def _two_classes(scores: Floats, labels: NDArray[np.int32]) -> tuple[Floats, Floats, Floats]:
    signs = 2.0 * labels[:, None] - 1
    margins = signs * scores
    tail = np.exp(-np.abs(margins))
    errors = -signs * np.where(margins > 0, tail, 1) / (1 + tail)
    return (np.log1p(tail) + np.maximum(-margins, 0))[:, 0], labels[:, None] + errors, errors


def _many_classes(scores: Floats, labels: NDArray[np.int32]) -> tuple[Floats, Floats, Floats]:
    own = np.arange(len(labels)), labels
    scores -= scores.max(axis=1, keepdims=True)
    probabilities = np.exp(scores)
    totals = probabilities.sum(axis=1)
    probabilities /= totals[:, None]
    errors = probabilities.copy()
    errors[own] -= 1
    return np.log(totals) - scores[own], probabilities, errors


def _row_dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ik,ik->i", left, right)[:, None]


def dot(left: Floats, right: Floats) -> float:
    """The sum of all the products. BLAS would round it differently on different numbers of threads."""
    return _dot(left.reshape(-1), right.reshape(-1))


@kernel
def _dot(left: F64In, right: F64In) -> float:
    total = 0.0
    for k in range(left.size):
        total += left[k] * right[k]
    return total


@kernel
def _add_multiple(total: F64, factor: float, term: F64In) -> None:
    """`total += factor * term`, without NumPy's temporary array."""
    for k in range(total.size):
        total[k] += factor * term[k]
