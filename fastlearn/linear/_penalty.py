"""The settings `l1`, `l2` and scikit-learn's `C`."""

from typing import Any

from fastlearn._core import check_number
from fastlearn.errors import ParameterError

LARGEST_SETTING = 1e6  # beyond this, a step or penalty could overflow float32


def check_penalty(estimator: Any) -> None:
    check_number("l1", getattr(estimator, "l1", 0), 0, LARGEST_SETTING)
    check_number("l2", estimator.l2, 0, LARGEST_SETTING, optional=True)
    check_number("C", estimator.C, 1e-12, optional=True)
    if estimator.C is not None and estimator.l2 is not None:
        raise ParameterError("Give l2 or C, not both: C stands for l2 = 1 / (C x rows).")


def stated_l2(estimator: Any, rows: float) -> float | None:
    """The L2 penalty that `l2` or `C` specifies, or None. `rows` is the summed sample weight."""
    return estimator.l2 if estimator.C is None else 1 / (estimator.C * (rows or 1.0))
