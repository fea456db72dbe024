"""Solving logistic regression to its optimum, on all rows at once."""

from fastlearn.linear.exact._solver import minimise
