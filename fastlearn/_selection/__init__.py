"""From a first model to the best one: cross-validation, tuning, and finding wrong labels."""

from fastlearn._selection._audit import audit
from fastlearn._selection._cross_validate import cross_validate
from fastlearn._selection._space import assignment, described
from fastlearn._selection._tune import tune

__all__ = ["audit", "cross_validate", "tune"]
