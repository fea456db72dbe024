"""Cutting rows into folds: stratified ones, periods of time, or those of a scikit-learn splitter.

In stratified folds, copies of a document and the rows of a group stay together as one *unit*.
"""

import functools
from collections.abc import Iterable
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_integer, current_monitor
from fastlearn._labels import deal
from fastlearn._model import periods
from fastlearn._selection._input import Input
from fastlearn._training import Corpus
from fastlearn._values import identity, spelling
from fastlearn.errors import DataError, ParameterError

Numbers = NDArray[np.intp]

_UNEVEN = 2  # times a fair share of the rows


class Fold(NamedTuple):
    """Which rows a model learns, and which it is then scored on."""

    learned: NDArray[np.bool_]
    scored: NDArray[np.bool_]


def check_folds(folds: Any, group: Any, order_by: Any) -> None:
    """`folds` is a number, a splitter, or pairs of row numbers."""
    if isinstance(folds, Number | str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        check_integer("folds", folds, 2)
        if group is not None and order_by is not None:
            raise ParameterError("--order-by cuts the rows by their time alone, so it cannot go with --group.")


def make_folds(data: Input, corpus: Corpus, folds: Any, group: Any = None, order_by: Any = None) -> list[Fold]:
    """In time, the rows are cut into one period more than `folds`. Each but the first is scored after all before it."""
    ranks = None if order_by is None else data.ranks_in_time(order_by)
    if not isinstance(folds, Number):
        return list(_split(data, corpus, folds, group, ranks))
    if ranks is None:
        return of_dealt(deal_folds(data, corpus, int(folds), group))  # type: ignore[call-overload]
    count = int(folds)  # type: ignore[call-overload]
    period = periods(ranks, np.arange(1, count + 1) / (count + 1))
    return [Fold(period < scored, period == scored) for scored in range(1, count + 1)]


def of_dealt(dealt: Numbers) -> list[Fold]:
    return [Fold(dealt != fold, dealt == fold) for fold in range(dealt.max() + 1)]


def _split(data: Input, corpus: Corpus, splitter: Any, group: Any, ranks: Numbers | None) -> Iterable[Fold]:
    """The splitter sees the rows in the order of their `ranks`, or else of the input."""
    n_rows, fold = corpus.stats.n_rows, None
    order = np.arange(n_rows) if ranks is None else np.argsort(ranks, kind="stable")
    if hasattr(splitter, "split"):
        groups = None if group is None else np.array(_values_of(data, group, n_rows))[order]
        splitter = splitter.split(np.zeros((n_rows, 1)), _classes_of(corpus)[order], groups)
    for number, sides in enumerate(splitter, 1):
        fold = Fold(np.zeros(n_rows, bool), np.zeros(n_rows, bool))
        try:
            for mask, rows in zip(fold, sides, strict=True):
                mask[order[rows]] = True
        except (IndexError, TypeError, ValueError):
            raise ParameterError(f"Fold {number} is no pair of lists of row numbers below {n_rows:,}.") from None
        if not (fold.learned.any() and fold.scored.any()) or (fold.learned & fold.scored).any():
            raise ParameterError(f"Fold {number} must have some rows to learn, and others to score.")
        yield fold
    if not fold:
        raise ParameterError("There are no folds. If they came from a generator, it has been used up.")


def _classes_of(corpus: Corpus) -> Numbers:
    """The position of each row's class. Of several labels, the rarest stands for the row."""
    labels = corpus.stats.labels
    _, _, totals = labels.sorted()
    return corpus.strata() if labels.several or labels.none else np.argsort(totals, kind="stable")[corpus.strata()]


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


def _values_of(data: Input, group: Any, n_rows: int) -> list[Any]:
    if isinstance(group, str | int):
        values = list(data.column(group, "--group").values())
    else:
        values = group.to_pylist() if hasattr(group, "to_pylist") else list(group)
    if len(values) != n_rows:
        raise ParameterError(f"group has {len(values):,} values, but there are {n_rows:,} rows.")
    return values


def _first_of_group(data: Input, group: Any, n_rows: int) -> Numbers:
    """For each row, the first row of its group. A row with an empty or missing value is in no group."""
    values = _values_of(data, group, n_rows)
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
