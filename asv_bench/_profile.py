"""How large the workloads are."""

import os
from typing import TypeVar

Value = TypeVar("Value")

PROFILES = ("quick", "full", "large")
PROFILE = os.environ.get("FASTLEARN_BENCH_PROFILE", "full")
QUICK = PROFILE == "quick"


class Skip(Exception):
    """A benchmark cannot run here. It keeps its earlier results."""


def sized(*, quick: Value, full: Value) -> Value:
    """The value for the present profile."""
    return quick if QUICK else full
