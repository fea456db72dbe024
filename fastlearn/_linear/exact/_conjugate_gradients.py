"""Preconditioned conjugate gradients, for the linear system of each Newton step."""

from collections import deque
from collections.abc import Callable

import numpy as np

from fastlearn._compile import F64, F64In, F64MatrixIn, kernel
from fastlearn._linear.exact._design import Floats
from fastlearn._linear.exact._objective import dot

_MAX_PRODUCTS = 250
_MAX_PAIRS = 32
_PAIR_BUDGET = 1 << 16  # numbers; with more, the preconditioner could cost more than the products that it saves


class ConjugateGradients:
    """The Hessian changes little from step to step, so the last directions and their products with it are kept as a
    limited-memory BFGS preconditioner (Morales and Nocedal, 2000). On correlated columns that halves the products.
    """

    def __init__(self, size: int, remember: bool) -> None:
        n_pairs = min(_MAX_PAIRS, _PAIR_BUDGET // size) if remember else 0
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=n_pairs)

    def solve(
        self, hessian: Callable[[Floats], Floats], gradient: Floats, inverse: Floats, forcing: float
    ) -> tuple[Floats, bool]:
        """Approximately -Hessian⁻¹ × gradient, and whether all the curvature met on the way was positive.

        `inverse` estimates the inverse of the Hessian's diagonal. Where it is zero, the solution stays zero. It stops
        when the residual's norm is the fraction `forcing` of the gradient's.
        """
        precondition, inverse = self._preconditioner(inverse.ravel()), inverse.ravel()
        solution, residual, direction = np.zeros(gradient.size), -gradient.ravel(), np.zeros(gradient.size)
        enough, former_size = forcing**2 * dot(residual, residual * inverse), 1.0
        for _ in range(_MAX_PRODUCTS):
            preconditioned = precondition(residual)
            size = dot(residual, preconditioned)
            direction *= size / former_size
            direction += preconditioned
            product = hessian(direction.reshape(gradient.shape)).ravel()
            curvature = dot(direction, product)
            if not (curvature > 0 and size > 0):
                return solution.reshape(gradient.shape), False
            if self._pairs.maxlen:
                self._pairs.append((direction / curvature**0.5, product / curvature**0.5))
            if _advance(solution, residual, size / curvature, direction, product, inverse) <= enough:
                break
            former_size = size
        return solution.reshape(gradient.shape), True

    def _preconditioner(self, inverse: Floats) -> Callable[[Floats], Floats]:
        """A function that applies the preconditioner to a residual. Each call overwrites the previous result."""
        moves, changes = (np.reshape([pair[n] for pair in self._pairs], (-1, inverse.size)) for n in (0, 1))
        if self._pairs:
            inverse = inverse / dot(changes[-1], changes[-1] * inverse)
        alphas, preconditioned = np.empty(len(moves)), np.empty(inverse.size)

        def precondition(residual: Floats) -> Floats:
            _two_loops(moves, changes, inverse, residual, alphas, preconditioned)
            return preconditioned

        return precondition


@kernel
def _advance(solution: F64, residual: F64, step: float, direction: F64In, product: F64In, inverse: F64In) -> float:
    """Move the solution and the residual by one step, and return the residual's squared norm, weighted by `inverse`."""
    size = 0.0
    for k in range(solution.size):
        solution[k] += step * direction[k]
        residual[k] -= step * product[k]
        size += residual[k] * residual[k] * inverse[k]
    return size


@kernel
def _two_loops(
    moves: F64MatrixIn, changes: F64MatrixIn, inverse: F64In, residual: F64In, alphas: F64, preconditioned: F64
) -> None:
    """Fill `preconditioned` by L-BFGS's two-loop recursion, for pairs whose dot products are 1. Overwrites `alphas`."""
    for k in range(preconditioned.size):
        preconditioned[k] = residual[k]
    for pair in range(alphas.size - 1, -1, -1):
        alpha = 0.0
        for k in range(preconditioned.size):
            alpha += moves[pair, k] * preconditioned[k]
        alphas[pair] = alpha
        for k in range(preconditioned.size):
            preconditioned[k] -= alpha * changes[pair, k]
    for k in range(preconditioned.size):
        preconditioned[k] *= inverse[k]
    for pair in range(alphas.size):
        alpha = alphas[pair]
        for k in range(preconditioned.size):
            alpha -= changes[pair, k] * preconditioned[k]
        for k in range(preconditioned.size):
            preconditioned[k] += alpha * moves[pair, k]
