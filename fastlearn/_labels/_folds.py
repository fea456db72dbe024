"""Dealing rows into parts that have like shares of each class. The rows of a *unit* stay together."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]

_LARGE_UNIT = 0.01  # of a part's rows; smaller units even out by themselves


def deal(units: Numbers, strata: Numbers, parts: int, seed: int | None) -> Numbers:
    """Each row's part. Large units go one by one where their classes are scarcest. The rest are dealt like cards."""
    sizes, totals = np.bincount(units), np.bincount(strata)
    by_unit, starts = np.argsort(units, kind="stable"), np.cumsum(sizes) - sizes
    shuffled = np.arange(len(sizes)) if seed is None else np.random.default_rng(seed).permutation(len(sizes))
    shuffled = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    large, small = np.split(shuffled, [np.count_nonzero(sizes > max(_LARGE_UNIT * len(units) / parts, 1))])
    part_of, held = np.zeros(len(sizes), np.intp), np.zeros((parts, len(totals)))
    for unit in large:
        classes, counts = np.unique(strata[by_unit[starts[unit] :][: sizes[unit]]], return_counts=True)
        part_of[unit] = np.lexsort((held.sum(axis=1), held[:, classes] @ (counts / totals[classes])))[0]
        held[part_of[unit], classes] += counts
    small = small[np.argsort(strata[by_unit[starts[small]]], kind="stable")]
    part_of[small] = np.resize(np.argsort(held.sum(axis=1), kind="stable"), len(small))
    return part_of[units]
