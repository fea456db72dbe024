"""Solving logistic regression and linear SVMs to their optimum, on all rows at once."""

from fastlearn._linear.exact._constant import form_of, with_constant
from fastlearn._linear.exact._one_vs_rest import minimise_hinge
from fastlearn._linear.exact._solver import minimise
