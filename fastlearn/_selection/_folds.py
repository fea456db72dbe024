"""Dealing rows into stratified folds. Copies of a document, and the rows of a group, stay together as one *unit*."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._labels import deal
from fastlearn._selection._input import Input
from fastlearn._training import Corpus
from fastlearn._values import identity, spelling
from fastlearn.errors import DataError, ParameterError

Numbers = NDArray[np.intp]

_UNEVEN = 2  # times a fair share of the rows


def deal_folds(data: Input, corpus: Corpus, folds: int, group: Any = None, blocks: int = 1) -> Numbers:
    """Each row's fold. With `blocks` to a fold it is the row's block, and the fold is that modulo `folds`.

    `group` is a column, or a value for each row.
    """
    units = corpus.copies()
    if group is not None:
        units = _joined(units, _first_of_group(data, group, len(units)))
    units = np.unique(units, return_inverse=True)[1]
    kind = "distinct rows" if group is None else "groups (those that share a document count as one)"
    if units.max() + 1 < folds:
        raise DataError(f"{folds:,} folds need as many {kind}, and there are {units.max() + 1:,}.")
    dealt = deal(units, corpus.strata(), folds * blocks, corpus.settings.seed)
    largest = np.bincount(dealt % folds).max() / len(units)
    if largest > min(_UNEVEN / folds, 0.8):
        current_monitor().warn(f"One fold has {largest:.0%} of the rows, since copies and groups stay in one fold.")
    return dealt


def _first_of_group(data: Input, group: Any, n_rows: int) -> Numbers:
    """For each row, the first row of its group. A row with an empty or missing value is in no group."""
    if isinstance(group, str | int):
        values = list(data.column(group, "--group").values())
    else:
        values = group.to_pylist() if hasattr(group, "to_pylist") else list(group)
    if len(values) != n_rows:
        raise ParameterError(f"group has {len(values):,} values, but there are {n_rows:,} rows.")
    firsts: dict[str, int] = {}
    keys = map(functools.cache(identity), map(spelling, values))
    return np.array([row if not key else firsts.setdefault(key, row) for row, key in enumerate(keys)])


def _joined(*links: Numbers) -> Numbers:
    """A number for each row, shared by all the rows that any chain of links leads to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(links[0])
    ends = np.tile(np.arange(size), len(links)), np.concatenate(links)
    return connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (size, size)), directed=False)[1]
