"""Conjugate gradients for a run of Newton steps, in which each solution speeds up the next."""

from collections import deque
from collections.abc import Callable

import numpy as np

from fastlearn._compile import F64, F64In, F64MatrixIn, kernel
from fastlearn.linear.exact._design import Floats
from fastlearn.linear.exact._objective import dot

_FORCING = 0.1  # a step is solved until this share of the gradient is left
_MOST_PRODUCTS = 250
_MOST_PAIRS = 32
_PAIR_ROOM = 1 << 16  # numbers; with more, the preconditioner could cost more than the products that it saves


class ConjugateGradients:
    """The Hessian changes little from step to step, so the last directions and their products with it are kept as a
    limited-memory BFGS preconditioner (Morales and Nocedal, 2000). On correlated columns that halves the products.
    """

    def __init__(self, size: int, remember: bool) -> None:
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=min(_MOST_PAIRS, _PAIR_ROOM // size) * remember)

    def solve(self, hessian: Callable[[Floats], Floats], slope: Floats, inverse: Floats) -> tuple[Floats, bool]:
        """Roughly -Hessian⁻¹ × slope, and whether all the curvature met on the way was positive.

        `inverse` estimates the inverse of the Hessian's diagonal. Where it is zero, the solution stays zero.
        """
        precondition, inverse = self._preconditioner(inverse.ravel()), inverse.ravel()
        solution, residual, direction = np.zeros(slope.size), -slope.ravel(), np.zeros(slope.size)
        enough, former_size = _FORCING**2 * dot(residual, residual * inverse), 1.0
        for _ in range(_MOST_PRODUCTS):
            guess = precondition(residual)
            size = dot(residual, guess)
            direction *= size / former_size
            direction += guess
            product = hessian(direction.reshape(slope.shape)).ravel()
            curvature = dot(direction, product)
            if not (curvature > 0 and size > 0):
                return solution.reshape(slope.shape), False
            if self._pairs.maxlen:
                self._pairs.append((direction / curvature**0.5, product / curvature**0.5))
            if _advance(solution, residual, size / curvature, direction, product, inverse) <= enough:
                break
            former_size = size
        return solution.reshape(slope.shape), True

    def _preconditioner(self, inverse: Floats) -> Callable[[Floats], Floats]:
        """A function from a residual to a guess at its solution, which holds until the next call."""
        moves, changes = (np.reshape([pair[n] for pair in self._pairs], (-1, inverse.size)) for n in (0, 1))
        if self._pairs:
            inverse = inverse / dot(changes[-1], changes[-1] * inverse)
        shares, guess = np.empty(len(moves)), np.empty(inverse.size)

        def precondition(residual: Floats) -> Floats:
            _two_loops(moves, changes, inverse, residual, shares, guess)
            return guess

        return precondition


@kernel
def _advance(solution: F64, residual: F64, step: float, direction: F64In, product: F64In, inverse: F64In) -> float:
    """Move the solution and the residual by one step, and return the residual's squared size."""
    size = 0.0
    for k in range(solution.size):
        solution[k] += step * direction[k]
        residual[k] -= step * product[k]
        size += residual[k] * residual[k] * inverse[k]
    return size


@kernel
def _two_loops(
    moves: F64MatrixIn, changes: F64MatrixIn, inverse: F64In, residual: F64In, shares: F64, guess: F64
) -> None:
    """Fill `guess` by L-BFGS's recursion, for pairs whose dot products are 1. `shares` is scratch space."""
    for k in range(guess.size):
        guess[k] = residual[k]
    for pair in range(shares.size - 1, -1, -1):
        share = 0.0
        for k in range(guess.size):
            share += moves[pair, k] * guess[k]
        shares[pair] = share
        for k in range(guess.size):
            guess[k] -= share * changes[pair, k]
    for k in range(guess.size):
        guess[k] *= inverse[k]
    for pair in range(shares.size):
        share = shares[pair]
        for k in range(guess.size):
            share -= changes[pair, k] * guess[k]
        for k in range(guess.size):
            guess[k] += share * moves[pair, k]
