"""The classifiers that learn batch by batch: `partial_fit` and `merge`."""

import copy
import itertools
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import writes
from fastlearn._data import DataStats, Examples, counting, is_sparse, ones
from fastlearn._labels import check_weights, encode_labels, unite_classes
from fastlearn._learning._classifier import (
    Classifier,
    check_names,
    check_training_rows,
    column_names,
    new_learner,
    wrong_width,
)
from fastlearn._learning._columns import ColumnIndex
from fastlearn._learning._online import OnlineLearner
from fastlearn._learning._plan import make_plan
from fastlearn._learning._relabel import relabelled
from fastlearn.errors import ParameterError

StreamingT = TypeVar("StreamingT", bound="StreamingClassifier")

_MOST_COPIED = 1 << 28  # cells of a table, if each new class of a batch widens it in turn
_MOST_IN_TURN = 256  # classes


class StreamingClassifier(Classifier):
    """A classifier whose learner is an `OnlineLearner`."""

    @property
    def progressive_(self) -> dict[str, Any] | None:
        """A stream's `rows`, and their `accuracy`, `log_loss` and `recent_accuracy` before each was learned."""
        return self._learner.progressive and self._learner.progressive.summary()

    @property
    def progressive_curve_(self) -> dict[str, NDArray[np.float64]] | None:
        """`progressive_` as it was at round numbers of rows."""
        return self._learner.progressive and self._learner.progressive.curve()

    @property
    def drifts_(self) -> list[int]:
        """The rows of the stream at which the model has followed a drift."""
        return list(self._learner.drifts)

    @writes
    def partial_fit(self: StreamingT, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> StreamingT:
        """Learn one more batch. It may bring new classes and more columns, so `classes` is optional."""
        is_new = "_learned" not in self.__dict__
        learner = new_learner(self) if is_new else self._learner
        learner.check_settings()
        rows = check_training_rows(X, learner)
        width, n_rows = rows.width, rows.n_rows
        if width < learner.width and not is_sparse(X):
            raise wrong_width(width, learner.name, learner.width)
        check_names(X, learner)
        given = learner.classes if classes is None else _with_labels(learner.classes, classes)[0]
        united, labels = _with_labels(given, y, n_rows)
        weights = ones(n_rows) if sample_weight is None else check_weights(sample_weight, n_rows)
        columns = learner.columns if learner.columns.has_all(width) else copy.copy(learner.columns)
        examples = learner.unsorted(Examples(columns.admit(rows), labels, counting(n_rows + 1), weights))
        if not learner.has_plan_for(united, columns.size):
            _plan_and_learn(learner, examples, given, united, columns, width)
        else:
            if columns.size > learner.columns.size or width > learner.width:
                learner.make_room(united, columns, None, width)
            learner.learn_batch(examples)
        learner.fixed_width = False
        if is_new:
            self.__dict__["_learned"], learner.feature_names = learner, column_names(X)
            self._warn_of_idle_settings()
        return self

    @writes
    def merge(self: StreamingT, other: StreamingT) -> StreamingT:
        """Take in what `other`, with the same settings, learned from other rows. Classes and columns may differ."""
        if type(other) is not type(self):
            raise ParameterError(f"A {type(self).__name__} cannot merge with a {type(other).__name__}.")
        self._learner.absorb(other._learner)
        return self

    @writes
    def rename_classes(self: StreamingT, names: Mapping[Any, Any]) -> StreamingT:
        """Give some classes new names: a dict of old name: new name."""
        return self._relabel(names, ())

    @writes
    def drop_classes(self: StreamingT, labels: Any) -> StreamingT:
        """Forget one class, or a list of them."""
        return self._relabel({}, labels)

    def _relabel(self: StreamingT, renamed: Any, dropped: Any) -> StreamingT:
        learner = relabelled(self._learner, renamed, dropped)[0]
        self.__dict__.update(learner.settings.get_params(deep=False), _learned=learner)
        return self


def _with_labels(known: NDArray[Any], y: Any, n_rows: int | None = None) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The `known` classes, or more if `y` has new ones, and the position of each label among them."""
    labels = np.array(y) if type(y) is list and y and type(y[0]) is int else y
    is_alike = isinstance(labels, np.ndarray) and labels.dtype.kind == known.dtype.kind != "O"
    if is_alike and labels.shape == (n_rows or labels.size,) and known.size:
        if known.size == 2:
            positions = labels == known[1]
            strangers = np.count_nonzero(labels != known[0]) - np.count_nonzero(positions)
        else:
            positions = known.searchsorted(labels)
            strangers = np.count_nonzero(known.take(positions, mode="clip") != labels)
        if not strangers:
            return known, positions.astype(np.int32)
    present, codes = encode_labels(list(y) if n_rows is None else y, n_rows or len(y))
    united = unite_classes(known, present)
    return united, united.searchsorted(present).astype(np.int32)[codes]


def _plan_and_learn(
    learner: OnlineLearner,
    examples: Examples,
    given: NDArray[Any],
    united: NDArray[Any],
    columns: ColumnIndex,
    width: int,
) -> None:
    """A class that was not `given` joins at its first row, as it would have were each row a batch, if that is cheap."""
    rows, labels = examples.rows, examples.labels
    plan = make_plan(learner, DataStats(rows.n_rows, rows.nnz, columns.size, np.ones(len(united))), stream=True)
    joins = np.zeros(len(united), np.int64)
    is_cheap = (len(united) - len(given)) * len(united) * columns.size <= _MOST_COPIED and len(united) <= _MOST_IN_TURN
    if learner.merging == "average" and is_cheap and not plan.lists:
        present, firsts = np.unique(labels, return_index=True)
        joins[present] = firsts
        joins[united.searchsorted(given) if len(given) else []] = 0
    for first, stop in itertools.pairwise([*np.unique(np.append(joins, 0)).tolist(), rows.n_rows]):
        part, has_joined = examples.slice(first, stop), joins <= first
        learner.make_room(united[has_joined], copy.copy(columns), plan, width)
        learner.learn_batch(part._replace(labels=(has_joined.cumsum(dtype=np.int32) - 1)[part.labels]))
