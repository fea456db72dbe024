"""LIBLINEAR's intercept: the weight of one more, constant, column. It is penalised like the other weights."""

import numpy as np

from fastlearn._data import Examples, Rows
from fastlearn._linear.exact._solver import Solution
from fastlearn._scores import LinearForm


def with_constant(examples: Examples, value: float) -> Examples:
    """The examples with a last column that holds `value`."""
    rows = examples.rows.trimmed()
    columns = np.insert(rows.columns, rows.starts[1:], rows.width)
    values = np.insert(rows.values, rows.starts[1:], value)
    return examples._replace(rows=Rows(rows.starts + np.arange(rows.n_rows + 1), columns, values, rows.width + 1))


def form_of(solution: Solution, constant: float | None) -> LinearForm:
    """A solution's weights and intercept, given the value of the constant column if there is one."""
    if constant is None:
        return LinearForm(np.ascontiguousarray(solution.weights), solution.bias)
    return LinearForm(np.ascontiguousarray(solution.weights[:-1]), solution.weights[-1] * np.float32(constant))
