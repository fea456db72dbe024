"""Turning a function that runs a workload once into an asv benchmark with many figures."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from asv_bench._measure import Run
from asv_bench._profile import Skip

Key = tuple[str, str]
Comparisons = Iterable[tuple[Run, Run | None]]
Figures = Iterable[tuple[Key, float]]

FIGURES = [f"{side} {figure}" for side in ("ours", "peer") for figure in Run._fields]
_TIMEOUT = 3600


class Row(NamedTuple):
    """A line of a table in docs/benchmarks.md."""

    workload: str
    peer: str = ""
    #: The name of the runs' score. Accuracy is shown as a percentage.
    score: str = "accuracy"
    lower_is_better: bool = False
    #: False where the other side is a floor or another setting of ours, and so not a peer that could win.
    rival: bool = True


def figures(workloads: Sequence[str], names: Sequence[str]) -> Callable[[Callable[[], Figures]], Any]:
    """Declare a `track_` function that yields `((workload, name), number)` pairs. asv runs it only once."""

    def declare(function: Callable[[], Figures]) -> Any:
        @functools.wraps(function)  # asv tells one cache from another by its place in the source
        def setup_cache() -> dict[Key, float]:
            try:
                return {key: float(number) for key, number in function()}
            except Skip as reason:
                print(f"Skipped: {reason}")
                return {}

        @functools.wraps(function)
        def track(found: dict[Key, float], workload: str, name: str) -> float:
            return found.get((workload, name), math.nan)

        vars(setup_cache).update(timeout=_TIMEOUT)
        vars(track).update(
            setup_cache=setup_cache, params=[list(workloads), list(names)], param_names=["workload", "figure"]
        )
        return track

    return declare


def benchmark(section: str, *rows: Row, note: str = "") -> Callable[[Callable[[], Comparisons]], Any]:
    """Declare a `track_` function that yields `(ours, theirs)` for each of `rows`, in order.

    `section` is the heading that the rows go under, and `note` says how they were measured.
    """
    workloads = [row.workload for row in rows]
    if len(set(workloads)) < len(rows):
        raise ValueError(f"Each row needs a workload of its own: {workloads}")

    def declare(function: Callable[[], Comparisons]) -> Any:
        @functools.wraps(function)
        def flattened() -> Figures:
            for workload, (ours, theirs) in zip(workloads, function(), strict=True):
                yield from zip(itertools.product([workload], FIGURES), (*ours, *(theirs or Run())), strict=True)

        track = figures(workloads, FIGURES)(flattened)
        vars(track).update(_section=section, _rows=rows, _note=note)
        return track

    return declare
