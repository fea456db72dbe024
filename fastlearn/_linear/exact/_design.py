"""The training matrix as the exact solvers see it: products with it and with its transpose, on threads."""

import copy
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64In, F64Matrix, kernel
from fastlearn._data import Rows, entries
from fastlearn._scores import multiply

Floats = NDArray[np.float64]

_MIN_CHUNK = 1 << 17  # fewer multiplications than this are not worth handing to a thread
_MAX_CHUNK = 1 << 25  # Ctrl-C waits for a running kernel


class Design:
    """The matrix [X - means, 1]. Parameters have a row for each of X's columns, and a last row for the intercept.

    The centring is implicit, so X stays sparse, and it changes only the intercept. Without it, a column far from zero
    is nearly collinear with the intercept, which slows the solvers.

    X is held by rows and by columns, so that each number in a product is one thread's sum: the result does not
    depend on how many threads there are.
    """

    def __init__(
        self, rows: Rows, weights: Floats, *, intercept: bool, centre: bool, pool: Executor, threads: int
    ) -> None:
        self._rows, self._columns = rows, _transposed(rows)
        self.intercept, self._pool, self._threads = intercept, pool, threads
        self._cuts: dict[tuple[bool, int], list[tuple[int, int]]] = {}
        moments = np.empty((2, rows.width))
        _moments(self._columns, weights, moments)
        self.means = moments[0] if intercept and centre else np.zeros(rows.width)
        #: The weighted mean square of each column. Rounding must not make that of a constant column negative.
        self.mean_squares = np.append(np.maximum(moments[1] - self.means**2, 1e-12 * moments[1]), 1.0)[:, None]
        self._centred = bool(self.means.any())

    def of_columns(self, columns: NDArray[np.intp]) -> "Design":
        """The design that has only these columns of X."""
        part = copy.copy(self)
        part._columns, part._cuts = self._columns.take(columns), {}
        part._rows, part.means = _transposed(part._columns), self.means[columns]
        part.mean_squares = self.mean_squares[np.append(columns, -1)]
        return part

    def times(self, parameters: Floats) -> Floats:
        """The rows' scores."""
        scores = np.empty((self._rows.n_rows, parameters.shape[1]))
        self._multiply(self._rows, parameters, self.bias(parameters), scores)
        return scores

    def transposed_times(self, derivatives: Floats) -> Floats:
        """The gradient with respect to the parameters, from the loss's derivatives with respect to the scores."""
        gradient = np.empty((self._rows.width + 1, derivatives.shape[1]))
        self._multiply(self._columns, derivatives, np.zeros(derivatives.shape[1]), gradient)
        gradient[-1] = derivatives.sum(axis=0) if self.intercept else 0
        if self._centred:
            gradient[:-1] -= self.means[:, None] * gradient[-1]
        return gradient

    def bias(self, parameters: Floats) -> Floats:
        """The intercept for the uncentred X."""
        return parameters[-1] - np.einsum("j,jk", self.means, parameters[:-1]) if self._centred else parameters[-1]

    def parameters(self, weights: NDArray[np.floating], bias: NDArray[np.floating]) -> Floats:
        """The parameters that score as `X @ weights + bias`. Columns beyond `weights` get zeros."""
        parameters = np.zeros((self._rows.width + 1, len(bias)))
        parameters[: len(weights)] = weights
        if self.intercept:
            parameters[-1] = bias - self.bias(parameters)
        return parameters

    def _multiply(self, matrix: Rows, factors: Floats, bias: Floats, product: Floats) -> None:
        def multiply_part(cut: tuple[int, int]) -> None:
            multiply(matrix.slice(*cut), factors, bias, product[slice(*cut)])

        key = (matrix is self._rows, len(bias))
        if key not in self._cuts:
            chunk = np.clip((matrix.nnz + matrix.n_rows) * len(bias) // self._threads + 1, _MIN_CHUNK, _MAX_CHUNK)
            self._cuts[key] = matrix.cuts(int(chunk) // len(bias) + 1)
        cuts = self._cuts[key]
        list((self._pool.map if self._threads > 1 and len(cuts) > 1 else map)(multiply_part, cuts))


def _transposed(rows: Rows) -> Rows:
    if not rows.width:
        return Rows(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32), rows.n_rows)
    by_column = rows.to_scipy().tocsc()
    places = by_column.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(by_column.indptr.astype(np.int64), places, by_column.data, rows.n_rows)


@kernel
def _moments(columns: Rows, weights: F64In, moments: F64Matrix) -> None:
    """Fill `moments` with each column's weighted sum, and its weighted sum of squares."""
    for j in range(moments.shape[1]):
        total = squares = 0.0
        for k in entries(columns, j):
            term = weights[columns.columns[k]] * columns.values[k]
            total += term
            squares += term * columns.values[k]
        moments[0, j], moments[1, j] = total, squares
