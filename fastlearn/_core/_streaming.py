"""The classifiers that learn batch by batch: `partial_fit`, `merge`, and tables that grow."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._classifier import Classifier, column_names, wrong_width
from fastlearn._core._columns import ColumnIndex
from fastlearn._core._labels import (
    encode_labels,
    unite_classes,
)
from fastlearn._core._locking import writes
from fastlearn._core._passes import LocalRunner, run_passes
from fastlearn._core._schedule import Plan
from fastlearn._data import Dataset, DataStats, Examples, MemoryDataset, Visit, is_sparse
from fastlearn._system import keep_interrupts
from fastlearn.errors import ParameterError

StreamingT = TypeVar("StreamingT", bound="StreamingClassifier")


class StreamingClassifier(Classifier):
    """A learner implements `_start`, `_grow`, `_learn` and `_merge` in place of `_fit`. `run_passes` drives it.

    One that makes a `Plan` with calibration rows also has `_calibrate`, and to stop early `_validate` and `_restart`.
    """

    @writes
    def partial_fit(self: StreamingT, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> StreamingT:
        """Learn one more batch. It may bring new classes and more columns, so `classes` is optional."""
        self._check_settings()
        fitted = self.__sklearn_is_fitted__()
        rows, present, codes, weights = self._check_examples(X, y, sample_weight)
        if fitted and rows.width < self.n_features_in_ and not is_sparse(X):
            raise wrong_width(rows.width, type(self).__name__, self.n_features_in_)
        self._check_names(X)
        united = present if classes is None else unite_classes(present, encode_labels(list(classes), len(classes))[0])
        united = unite_classes(self.classes_, united) if fitted else united
        if not fitted:
            self._begin(united, multi_label=False)
            if (names := column_names(X)) is not None:
                self.feature_names_in_ = names
        with self._growing(united):
            examples = Examples.of(self._columns.admit(rows), np.searchsorted(united, present)[codes], weights)
            self.n_features_in_, self._fixed_width = max(self.n_features_in_, rows.width), False
            data = MemoryDataset(examples, len(united))
            self._expect(data, len(united))
            self._make_room(united)
        self._continue(data, united, whole=False)
        if not fitted:
            self._warn_of_idle_settings()
        return self

    @writes
    def merge(self: StreamingT, other: StreamingT) -> StreamingT:
        """Take in what `other`, with the same settings, learned from other rows. Classes and columns may differ."""
        if type(other) is not type(self):
            raise ParameterError(f"A {type(self).__name__} cannot merge with a {type(other).__name__}.")
        self._require_fitted()
        other._require_fitted()
        self._check_merge(other)
        classes = unite_classes(self.classes_, other.classes_)
        with self._growing(classes):
            self._columns.add(other._columns.columns)
            self._fixed_width &= other._fixed_width and other.n_features_in_ == self.n_features_in_
            self.n_features_in_ = max(self.n_features_in_, other.n_features_in_)
            self._expect_merge(other)
            self._make_room(classes)
        positions = np.searchsorted(classes, other.classes_)
        self._merge(other, positions, self._columns.find(other._columns.columns))
        self._class_totals[positions] += other._class_totals
        return self

    @abstractmethod
    def _start(self) -> None:
        """Make new, empty tables for `len(classes_)` classes and `_columns.size` slots."""

    @abstractmethod
    def _grow(self, positions: NDArray[np.integer]) -> None:
        """Enlarge the tables to `classes_` and `_columns.size`. Former class `k` is now at `positions[k]`.

        A refusal must come before any change.
        """

    @abstractmethod
    def _learn(self, data: Dataset, visits: Iterable[Visit]) -> None:
        """Make one pass: learn these visits to the data."""

    @abstractmethod
    def _merge(self: StreamingT, other: StreamingT, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        """Add `other`'s tables: its class `k` is our `positions[k]`, and its slot `j` our `slots[j]`."""

    def _can_evict(self) -> bool:
        """Whether it has `_keep`, and a `_linear_form` that tells which slots matter."""
        return False

    def _keep(self, slots: NDArray[np.integer]) -> None:
        """Drop all but these rising slots from the tables, in place, and number them from 0."""
        raise NotImplementedError

    def _check_merge(self: StreamingT, other: StreamingT) -> None:
        """Raise, before anything changes, if the two cannot merge."""

    def _expect_merge(self: StreamingT, other: StreamingT) -> None:
        """As `_expect`, for what `other` has learned."""

    def _merge_copy(self: StreamingT, other: StreamingT) -> None:
        """Take in a copy of this model that has since learned other rows."""
        self.merge(other)

    def _plan(self, data: DataStats, whole: bool) -> Plan:
        """How to go through a `whole` training set, or else one batch of a stream."""
        return Plan(whole)

    def _measure(self, data: DataStats, plan: Plan, sample: Dataset) -> None:
        """Look at a sample of the rows before learning. On one machine it is all of them."""

    def _count_features(self, visits: Iterable[Visit]) -> list[NDArray[Any]]:
        """Tables that add up over the training rows, if the plan asks for them."""
        return []

    def _prepare(self, data: DataStats, plan: Plan, sample: Dataset, counts: list[NDArray[Any]], copies: int) -> None:
        """Get ready for the first pass, in which so many copies of the model will share the rows."""

    def _calibrate(self, visits: Iterable[Visit]) -> None:
        """Fit the probabilities to the plan's calibration rows, and learn those that were held out."""

    def _fit(self, data: Dataset) -> None:
        self._start()
        self._run(data, whole=True)

    def _run(self, data: Dataset, whole: bool) -> None:
        plan = self._plan(data, whole)
        run_passes(plan, LocalRunner(self, data, plan))

    def _begin(self, classes: NDArray[Any], multi_label: bool) -> None:
        """Become a model that has seen no rows."""
        self._check_multi_label(multi_label)
        self.classes_, self._multi_label, self._class_totals = classes, multi_label, np.zeros(len(classes))
        self._columns, self.n_features_in_ = ColumnIndex(), 0
        self._start()

    def _continue(self, data: Dataset, classes: NDArray[Any], whole: bool) -> None:
        """Go on learning from checked data whose columns are slots, and whose `classes` include the known ones."""
        if data.width > self._columns.size or len(classes) > len(self.classes_):
            with self._growing(classes):
                self._columns.widen(data.width)
                self.n_features_in_ = max(self.n_features_in_, data.width)
                self._expect(data, len(classes))
                self._make_room(classes)
        self._class_totals = self._class_totals + data.class_totals
        self._weigh_classes(data)
        self._run(data, whole)
        self._fitted = True

    @contextlib.contextmanager
    def _growing(self, classes: NDArray[Any]) -> Iterator[None]:
        """As `_undoing`. Lists renumber their classes in place, which cannot be undone, so Ctrl-C waits for that."""
        renumbers = len(classes) > len(self.classes_)
        with keep_interrupts(defer=True) if renumbers else contextlib.nullcontext(), self._undoing():
            yield

    def _make_room(self, classes: NDArray[Any]) -> None:
        if len(classes) == len(self.classes_):
            self._grow(np.arange(len(classes)))
            return
        positions = np.searchsorted(classes, self.classes_)
        totals = np.zeros(len(classes))
        totals[positions] = self._class_totals
        self.classes_, self._class_totals = classes, totals
        self._grow(positions)
