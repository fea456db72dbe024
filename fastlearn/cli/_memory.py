"""Holding a whole command to --memory."""

import contextlib
from collections.abc import Iterator

from fastlearn._system import LEAST_LIMIT, Budget, format_size, free_memory_at_once, peak_memory
from fastlearn.cli._show import warning


@contextlib.contextmanager
def within_limit(memory: str | None) -> Iterator[None]:
    budget = Budget.of(memory, 1)
    if budget.limit:
        free_memory_at_once()
    elif budget.stated:
        warning(
            f"A --memory below {LEAST_LIMIT // 10**6}MB cannot be kept to: Python and the kernels take most of that."
        )
    with budget.applied():
        yield
    if budget.limit and (peak := peak_memory()) > budget.limit:
        advice = "If it had to compile, run `fastlearn warm-up` first. Otherwise raise --memory."
        warning(f"This took {format_size(peak)}, which is more than --memory. {advice}")
