"""From a first model to the best one: cross-validation, tuning, and finding wrong labels."""

from fastlearn.selection._audit import audit
from fastlearn.selection._cross_validate import cross_validate
from fastlearn.selection._space import assignment, described
from fastlearn.selection._tune import tune

__all__ = ["audit", "cross_validate", "tune"]
