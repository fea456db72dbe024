"""Checks of settings, each of which names the setting and what it may be."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastlearn.errors import ParameterError


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | int | np.bool_ | None) or value not in choices:
        raise ParameterError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    check_choice(name, value, (True, False))


def check_integer(name: str, value: Any, low: int, high: float = math.inf, *, optional: bool = False) -> None:
    """`value` is a whole number from `low` to `high`, or None if `optional`."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or not low <= int(value) <= min(high, 1 << 62):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ParameterError(f"{name} must be a whole number {span}; got {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False, optional: bool = False
) -> None:
    """`value` is finite and from `low` (or `above` it) to `high`, or None if `optional`."""
    if value is None and optional:
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        span = f"above {low:g}" if above else f"of at least {low:g}"
        if high < math.inf:
            span += f" and at most {high:g}"
        raise ParameterError(f"{name} must be a number {span}; got {value!r}.")


def draw_seed(random_state: Any) -> int:
    """A seed from scikit-learn's `random_state`: a number, a NumPy generator, or None for NumPy's global one."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(1 << 31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint((1 << 31) - 1))
    check_integer("random_state", random_state, 0)
    return int(random_state)
