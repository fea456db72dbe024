"""A classifier as training, inference and a cluster use it. This is how they reach its private protocol."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._classifier import Classifier
from fastlearn._core._columns import ColumnIndex
from fastlearn._core._labels import class_factors
from fastlearn._core._linear_form import LinearForm
from fastlearn._core._link import Link
from fastlearn._core._passes import loss_on
from fastlearn._core._schedule import Plan, Schedule
from fastlearn._core._shortlist import Shortlist
from fastlearn._core._sparse_form import SparseForm
from fastlearn._core._sparse_product import Wanted
from fastlearn._core._streaming import StreamingClassifier
from fastlearn._data import Dataset, DataStats, Examples, Rows


class Learner:
    """Rows are checked already. Their columns are a feature extractor's slots, and labels positions in `classes`."""

    def __init__(self, estimator: Classifier) -> None:
        self.estimator: Any = estimator
        self.name = type(estimator).__name__
        self.streams = isinstance(estimator, StreamingClassifier)
        self.needs_counts, self.merging = estimator._needs_counts, estimator._merging

    @property
    def classes(self) -> NDArray[Any]:
        return self.estimator.classes_

    @property
    def class_totals(self) -> NDArray[np.float64]:
        """The summed weight of each class's training rows."""
        return self.estimator._class_totals

    @property
    def multi_label(self) -> bool:
        return self.estimator._multi_label

    @property
    def columns(self) -> ColumnIndex:
        return self.estimator._columns

    @property
    def fixed_width(self) -> int | None:
        """The columns that every matrix must have, if the classifier was fitted to one and has not streamed since."""
        return self.estimator.n_features_in_ if self.estimator._fixed_width else None

    @property
    def validates(self) -> bool:
        return self.estimator._validates()

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        if len(self.classes) == 1 and not self.multi_label:
            return np.ones((rows.n_rows, 1))
        return self.estimator._probabilities(self.columns.translate(rows))

    @property
    def shortlists(self) -> bool:
        """Whether it can give a `shortlist`, and has so many classes that one is of use."""
        return self.estimator._shortlister() is not None

    def shortlist(self, rows: Rows, wanted: Wanted, best: int) -> Shortlist:
        """The probabilities of each row's `wanted` classes, and of at least so many of its `best` others."""
        scores = self.estimator._shortlister()(self.columns.translate(rows)).shortlist(wanted, best)
        return self.link().shortlisted(scores, self.multi_label)

    def linear_form(self) -> LinearForm | SparseForm | None:
        return self.estimator._linear_form()

    def presence_form(self) -> tuple[LinearForm, float] | None:
        return self.estimator._presence_form()

    def form_pieces(self) -> Iterator[LinearForm | SparseForm]:
        """The `linear_form`, a run of slots at a time. There are none if the model is not linear."""
        return self.estimator._form_pieces()

    def link(self) -> Link:
        return self.estimator._link()

    def importances(self) -> NDArray[np.floating] | None:
        return self.estimator._importances()

    def validation(self, total_weight: float) -> dict[str, Any] | None:
        """The scores on the calibration rows, beside the accuracy of always answering the largest class."""
        calibration, totals = self.estimator._validation(), self.class_totals
        if not calibration or not (scores := calibration.quality()):
            return None
        if self.estimator.class_weight is not None:
            totals = totals * class_factors(self.estimator.class_weight, self.classes, totals)
        baseline = float(totals.max() / (total_weight if self.multi_label else totals.sum()))
        return {"rows": calibration.n_rows, "log_loss": scores[0], "precision_at_1": scores[1], "baseline": baseline}

    def detach_columns(self) -> ColumnIndex:
        """The index of a classifier that was fitted on a matrix. From now on it takes slots for columns."""
        columns, self.estimator._fixed_width = self.columns, False
        self.estimator._columns, self.estimator.n_features_in_ = ColumnIndex.first(columns.size), columns.size
        return columns

    def check_settings(self, on_cluster: bool = False) -> None:
        self.estimator._check_settings()
        if on_cluster:
            self.estimator._check_scales_out()

    def usable_settings(self) -> set[str]:
        """The names of the settings that can have an effect, given the others."""
        return self.estimator.get_params().keys() - self.estimator._idle_settings().keys() - self.unfit_settings()

    def unfit_settings(self) -> set[str]:
        """The names of the settings that belong to another solver, and so must stay at their defaults."""
        return set(self.estimator._unfit_settings())

    def warn_of_idle_settings(self, spared: Collection[str]) -> None:
        """Warn of each setting that can have no effect, but for the `spared` ones."""
        self.estimator._warn_of_idle_settings(spared)

    def allot(self, data: DataStats, table_bytes: int) -> int | None:
        """Set the memory for learning such data. Returns the bytes for each feature, if the tables will be sparse."""
        self.estimator._allotted = True
        return self.estimator._choose_storage(data, len(data.class_totals), table_bytes)

    @property
    def evicts(self) -> bool:
        return self.streams and self.estimator._can_evict()

    def keep(self, slots: NDArray[np.integer]) -> None:
        """If it `evicts`: forget the other slots, and number these rising ones from 0."""
        self.estimator._keep(slots)
        self.estimator._columns, self.estimator.n_features_in_ = ColumnIndex.first(len(slots)), len(slots)

    def fit(self, data: Dataset, classes: NDArray[Any]) -> None:
        """Learn afresh."""
        self.estimator._train(data, classes)

    def learn_more(self, data: Dataset, classes: NDArray[Any], whole: bool) -> None:
        """Go on with a `whole` data set or one batch of a stream. `classes` include the known ones."""
        if not self.estimator.__sklearn_is_fitted__():
            self.estimator._begin(classes, data.multi_label)
        self.estimator._continue(data, classes, whole)

    def snapshot(self) -> "Learner":
        """A view of a learner in training that can be saved."""
        estimator = copy.copy(self.estimator)
        estimator._fitted = True
        return Learner(estimator)


class PartialLearner(Learner):
    """The steps of `fit` one by one, for rows that lie on several machines.

    A step returns a new learner and leaves this one as it was, so it can be run again after a failure.
    """

    def __init__(self, learner: Learner, data: DataStats, classes: NDArray[Any]) -> None:
        """Start: know the classes and features of all the `data`, and make a plan for it."""
        super().__init__(learner.estimator)
        self.estimator._check_training(data, classes)
        self.estimator._adopt(data, classes)
        if self.streams:
            self.estimator._start()
        self.estimator._fitted = True
        self._data = data
        self.plan: Plan = self.estimator._plan(data, True)

    def _copy(self, data: Dataset | None = None) -> "PartialLearner":
        if data:
            self.estimator._weigh_classes(data)
        return copy.deepcopy(self)

    def measure(self, sample: Dataset) -> "PartialLearner":
        new = self._copy(sample)
        new._data = replace(self._data, class_totals=sample.class_totals)  # now with the class weights
        new.estimator._measure(new._data, self.plan, sample)
        return new

    def count_features(self, data: Dataset) -> list[NDArray[Any]]:
        return self._copy(data).estimator._count_features(Schedule(data, Plan()).all_rows(0))

    def prepare(self, sample: Dataset, counts: list[NDArray[Any]], copies: int) -> "PartialLearner":
        new = self._copy(sample)
        new.estimator._prepare(self._data, self.plan, sample, counts, copies)
        return new

    def learn(self, data: Dataset, number: int = 0) -> "PartialLearner":
        """Learn some of the rows of pass `number`."""
        new = self._copy(data)
        if self.merging == "sum":  # the copies' class totals are summed too
            new.estimator._class_totals = data.class_totals
        new.estimator._learn(data, Schedule(data, self.plan).all_rows(number))
        return new

    def learn_members(self, data: Dataset, part: int, parts: int, threads: int) -> "PartialLearner":
        """Fit one of so many parts of an ensemble's members."""
        new = self._copy(data)
        new.estimator._fit_members(data, self.plan, part, parts, threads)
        return new

    def merge(self, other: "PartialLearner") -> "PartialLearner":
        new = self._copy()
        new.estimator._merge_copy(other.estimator)
        return new

    def validation_loss(self, held_out: Dataset) -> float:
        return loss_on(self._copy(held_out).estimator, Schedule(held_out, Plan()).all_rows(0))

    def restart(self, passes: int) -> "PartialLearner":
        new = self._copy()
        new.estimator._restart(passes)
        return new

    def calibrate(self, held_out: Dataset) -> "PartialLearner":
        new = self._copy(held_out)
        new.estimator._calibrate(Schedule(held_out, replace(self.plan, held_out=held_out.n_rows)).held_out_rows())
        return new

    def calibrate_on_sample(self, sample: Examples) -> "PartialLearner":
        """Calibrate on the rows at the plan's `sampled` positions."""
        new = self._copy()
        new.estimator._calibrate([(sample, np.arange(sample.rows.n_rows))])
        return new
