"""The settings `l1` and `l2`, and scikit-learn's ways to state them: `C`, `penalty` and `l1_ratio`."""

import math
from typing import Any

from fastlearn._base import check_choice, check_number
from fastlearn.errors import ParameterError

LARGEST_SETTING = 1e6  # beyond this, a step or penalty could overflow float32
_L1_RATIOS = {"l2": 0.0, "l1": 1.0}
_UNSET, _NO_PENALTY = ("auto", "deprecated"), (None, "none")
_WEAK = 100  # from this C on, making few passes holds the weights back far more than the penalty does


def check_penalty(estimator: Any) -> None:
    l1, penalty = getattr(estimator, "l1", 0), getattr(estimator, "penalty", "auto")
    check_number("l1", l1, 0, LARGEST_SETTING)
    check_number("l2", estimator.l2, 0, LARGEST_SETTING, optional=True)
    if not is_infinite(estimator.C):
        check_number("C", estimator.C, 1e-12, optional=True)
    if estimator.C is not None and estimator.l2 is not None:
        raise ParameterError("Give l2 or C, not both: C stands for l2 = 1 / (C x rows).")
    if penalty not in (*_UNSET, *_NO_PENALTY):
        check_choice("penalty", penalty, ("l2", "l1", "elasticnet", None))
    check_number("l1_ratio", getattr(estimator, "l1_ratio", None), 0, 1, optional=penalty != "elasticnet")
    if names_penalty(estimator) and (l1 or estimator.l2 is not None):
        raise ParameterError("Give l1 and l2, or else penalty, l1_ratio and C, which stand for them.")


def is_infinite(value: Any) -> bool:
    return isinstance(value, float) and value == math.inf


def names_penalty(estimator: Any) -> bool:
    """Whether `penalty` or `l1_ratio` is given."""
    return getattr(estimator, "penalty", "auto") not in _UNSET or getattr(estimator, "l1_ratio", None) is not None


def stated_penalties(estimator: Any, rows: float) -> tuple[float, float | None]:
    """The L1 penalty that the settings specify, and the L2 penalty or None. `rows` is the summed sample weight."""
    if not names_penalty(estimator):
        return getattr(estimator, "l1", 0.0), estimator.l2 if estimator.C is None else 1 / (estimator.C * (rows or 1.0))
    strength = 0.0 if estimator.penalty in _NO_PENALTY else 1 / ((estimator.C or 1.0) * (rows or 1.0))
    ratio = _L1_RATIOS.get(estimator.penalty, estimator.l1_ratio or 0.0)
    return strength * ratio, strength * (1 - ratio)


def is_penalised(estimator: Any) -> bool:
    return any(stated_penalties(estimator, 1.0))


def idle_penalty_settings(estimator: Any, exact: str | None) -> dict[str, str]:
    """Those that the others override. An online learner says what the `exact` alternative is."""
    penalty, idle = getattr(estimator, "penalty", "auto"), {}
    if exact and _WEAK <= (estimator.C or 0) < math.inf:
        idle["C"] = f"has next to no effect on a model that learns online, in few passes. For the optimum, use {exact}."
    if penalty in _NO_PENALTY and estimator.C not in (1, math.inf):
        idle["C"] = "has no effect with penalty=None."
    if penalty not in (*_UNSET, "elasticnet") and estimator.l1_ratio != _L1_RATIOS.get(penalty, 0.0):
        idle["l1_ratio"] = f"has no effect with penalty={penalty!r}. Leave out penalty."
    return idle
