"""The classifiers' public methods. They check all input, so a learner sees only slots, class positions and weights.

A learner that needs all rows at once extends `Classifier`; one that can stream extends `StreamingClassifier`.
"""

import contextlib
import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._calibration import Calibration
from fastlearn._core._columns import ColumnIndex
from fastlearn._core._estimator import Estimator
from fastlearn._core._labels import (
    check_class_weight,
    check_weights,
    class_factors,
    dump_classes,
    encode_labels,
    restore_classes,
    unite_classes,
)
from fastlearn._core._linear_form import LinearForm
from fastlearn._core._link import Link, softmax
from fastlearn._core._locking import reads, writes
from fastlearn._core._model_file import Section
from fastlearn._core._monitor import printing
from fastlearn._core._parameters import check_integer
from fastlearn._core._sparse_form import SparseForm
from fastlearn._core._sparse_product import FEWEST_TO_SHORTLIST, SparseProduct, Wanted
from fastlearn._data import MAX_WIDTH, Dataset, DataStats, Examples, MemoryDataset, Rows, check_matrix, is_sparse
from fastlearn._system import Budget
from fastlearn.errors import DataError, ParameterError

ClassifierT = TypeVar("ClassifierT", bound="Classifier")

_SHORTLISTED = 4096  # rows at a time


class Classifier(Estimator):
    """A learner implements `_fit`, `_scores`, `_check_params`, and extends `_dump` and `_restore`."""

    _needs_counts: ClassVar[bool] = False  # it refuses negative values
    _takes_multi_label: ClassVar[bool] = False
    #: How a cluster combines copies that learned apart: "average", "sum" or "join". None if it cannot.
    _merging: ClassVar[str | None] = None

    classes_: NDArray[Any]
    n_features_in_: int
    _columns: ColumnIndex
    #: The summed sample weight of each class's rows, before class weights.
    _class_totals: NDArray[np.float64]
    _multi_label: bool
    #: Whether `Learner.allot` chooses the storage.
    _allotted = False
    #: Whether every matrix must have `n_features_in_` columns. In a stream, a sparse one may have any number.
    _fixed_width = False

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        self._require_fitted()
        return len(self.classes_)

    @writes
    def fit(self: ClassifierT, X: Any, y: Any, sample_weight: Any = None) -> ClassifierT:
        """Learn from a sparse or dense matrix and its labels, forgetting all earlier training."""
        self._check_settings()
        rows, classes, codes, weights = self._check_examples(X, y, sample_weight)
        columns = ColumnIndex()
        data = MemoryDataset(Examples.of(columns.admit(rows), codes, weights), len(classes))
        self._train(data, classes, columns, rows.width)
        self.__dict__.pop("feature_names_in_", None)
        if (names := column_names(X)) is not None:
            self.feature_names_in_ = names
        self._warn_of_idle_settings()
        return self

    @reads
    def predict(self, X: Any) -> NDArray[Any]:
        """The most likely class of each row."""
        best = self._best_classes(self._check_rows(X))
        return self.classes_[best]

    @reads
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each class in `classes_`."""
        rows = self._check_rows(X)
        return self._probabilities(rows) if len(self.classes_) > 1 else np.ones((rows.n_rows, 1))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @reads
    def decision_function(self, X: Any) -> NDArray[np.floating]:
        """A score for each class; for two classes, one score that is positive for `classes_[1]`."""
        scores = self._scores(self._check_rows(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @reads
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        return self._accuracy(self.predict(X), y, sample_weight)

    def _accuracy(self, predicted: NDArray[Any], y: Any, sample_weight: Any) -> float:
        classes, codes = encode_labels(y, len(predicted))
        unite_classes(self.classes_, classes)  # refuses numbers against strings, which would never be equal
        return float(np.average(predicted == classes[codes], weights=check_weights(sample_weight, len(codes))))

    @abstractmethod
    def _fit(self, data: Dataset) -> None:
        """Learn afresh. `classes_` is set, and class weights are already in the rows' weights."""

    @abstractmethod
    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        """A column for each class, or one column for two classes that is positive for the second."""

    def _best_classes(self, rows: Rows) -> NDArray[np.intp]:
        if product := self._shortlister():
            parts = [
                rows.slice(first, min(first + _SHORTLISTED, rows.n_rows))
                for first in range(0, rows.n_rows or 1, _SHORTLISTED)
            ]
            return np.concatenate([product(part).shortlist(Wanted.none(part.n_rows), 1).best()[0] for part in parts])
        return best_of(self._scores(rows), len(self.classes_))

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        """A column for each class."""
        return softmax(self._scores(rows))

    def _linear_form(self) -> LinearForm | SparseForm | None:
        """The model as weights, if `_scores` is linear. With it, a `Model` can be explained and compacted."""
        return None

    def _presence_form(self) -> tuple[LinearForm, float] | None:
        """If `_scores` is linear in which values are above a threshold: the weights, and that threshold."""
        return None

    def _form_pieces(self) -> Iterator[LinearForm | SparseForm]:
        """The `_linear_form` of one run of slots after another, where that spares a copy of a large table."""
        if form := self._linear_form():
            yield form

    def _sparse_product(self) -> Callable[[Rows], SparseProduct] | None:
        """What gives `_scores` without a table, if the weights are sparse and `_link` gives the probabilities."""
        return None

    def _shortlister(self) -> Callable[[Rows], SparseProduct] | None:
        return self._sparse_product() if len(self.classes_) >= FEWEST_TO_SHORTLIST else None

    def _link(self) -> Link:
        """What turns the linear form's scores into probabilities."""
        return Link()

    def _validation(self) -> Calibration | None:
        """The scores that rows got before they were learned, if the learner kept them."""
        return None

    def _validates(self) -> bool:
        """Whether training scores some rows as if they were new, to calibrate or to stop early."""
        return False

    def _importances(self) -> NDArray[np.floating] | None:
        """Each slot's share in the model's decisions, if the learner can tell."""
        return None

    def _choose_storage(self, data: DataStats, n_classes: int, table_bytes: int) -> int | None:
        """Before any table is made or enlarged for `data`. Sparse tables return the bytes that a feature needs."""
        return None

    def _expect(self, data: DataStats, n_classes: int) -> None:
        """Choose the storage within the usual memory, unless training has done so."""
        if not self._allotted:
            self._choose_storage(data, n_classes, Budget.of(None, 1).table)

    def _check_scales_out(self) -> None:
        """Raise `ParameterError` if a setting rules out a cluster."""

    def _check_settings(self) -> None:
        check_class_weight(self._class_weight())
        if not isinstance(verbose := getattr(self, "verbose", 0), bool):
            check_integer("verbose", verbose, 0)
        self._check_params()

    def _class_weight(self) -> Any:
        """The `class_weight` that applies to the training set as a whole."""
        return getattr(self, "class_weight", None)

    def _check_examples(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Rows, NDArray[Any], NDArray[np.int32], NDArray[np.float64]]:
        rows = check_matrix(X, type(self).__name__ if self._needs_counts else None)
        if not rows.n_rows:
            raise DataError(f"Found array with 0 sample(s) (shape={(0, rows.width)}) while a minimum of 1 is required.")
        return rows, *encode_labels(y, rows.n_rows), check_weights(sample_weight, rows.n_rows)

    def _check_rows(self, X: Any) -> Rows:
        """`X` with slots for columns. Those that were never trained on are ignored."""
        self._require_fitted()
        rows = check_matrix(X)
        if rows.width != self.n_features_in_ and (self._fixed_width or not is_sparse(X)):
            raise wrong_width(rows.width, type(self).__name__, self.n_features_in_)
        self._check_names(X)
        return self._columns.translate(rows)

    def _check_names(self, X: Any) -> None:
        if "feature_names_in_" in self.__dict__ and (names := column_names(X)) is not None:
            for name, known in zip(names, self.feature_names_in_, strict=False):
                if name != known:
                    raise DataError(f"The feature names should match those seen in fit: {name!r} stands for {known!r}.")

    def _train(self, data: Dataset, classes: NDArray[Any], columns: ColumnIndex | None = None, width: int = 0) -> None:
        """Fit on checked data, whose columns are slots of `columns` or, without it, the features themselves.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        self._check_training(data, classes)
        listener = data.listener
        if getattr(self, "verbose", 0):
            data.listener = printing(type(self).__name__, listener)
        try:
            with self._undoing():
                self._adopt(data, classes, columns, width)
                self._weigh_classes(data)
                self._fit(data)
                self._fitted = True
        finally:
            data.listener = listener

    def _adopt(
        self, data: DataStats, classes: NDArray[Any], columns: ColumnIndex | None = None, width: int = 0
    ) -> None:
        self.classes_, self._multi_label = classes, data.multi_label
        self._columns = columns or ColumnIndex.first(data.width)
        self.n_features_in_, self._fixed_width = width or data.width, True
        self._class_totals = data.class_totals.copy()
        self._expect(data, len(classes))

    def _check_training(self, data: DataStats, classes: NDArray[Any]) -> None:
        self._check_multi_label(data.multi_label)
        if not data.class_totals.any():
            raise DataError("Sample weights must contain at least one non-zero number.")
        if len(classes) < 2 and not data.multi_label:
            raise DataError(f"There is only one class, {classes.tolist()[0]!r}, and a classifier needs at least two.")
        wanted = self._class_weight()
        if (
            isinstance(wanted, Mapping)
            and (unknown := set(wanted) - set(classes.tolist()))
            and set(classes.tolist()) - set(wanted)
        ):
            raise ParameterError(f"class_weight names {unknown.pop()!r}, which is not among the classes.")

    def _check_multi_label(self, multi_label: bool) -> None:
        if multi_label and not self._takes_multi_label:
            raise ParameterError(f"{type(self).__name__} cannot learn several labels a row. Use svm or logistic.")

    @contextlib.contextmanager
    def _undoing(self) -> Iterator[None]:
        """If the block fails, put back the attributes and the slots. Tables changed in place are not put back."""
        before = dict(self.__dict__)
        columns = copy.copy(before.get("_columns"))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            if columns is not None:
                self._columns = columns
            raise

    def _weigh_classes(self, data: Dataset) -> None:
        class_weight = self._class_weight()
        if class_weight is not None:
            if data.multi_label:
                raise ParameterError("class_weight needs one label a row. For multi-label data, set a threshold.")
            data.weigh_classes(class_factors(class_weight, self.classes_, self._class_totals))

    def _dump(self) -> dict[str, Any]:
        names = self.__dict__.get("feature_names_in_")
        return {
            "classes": dump_classes(self.classes_),
            "class_totals": self._class_totals,
            "multi_label": self._multi_label,
            "n_features": self.n_features_in_,
            "fixed_width": self._fixed_width,
            "feature_names": None if names is None else names.tolist(),
            "columns": self._columns.dump(),
        }

    def _restore(self, state: Section) -> None:
        self.classes_ = restore_classes(state.section("classes"))
        self._class_totals = state.array("class_totals", np.float64, self.classes_.shape, low=0)
        self._multi_label = state.value("multi_label", bool)
        self.n_features_in_ = state.integer("n_features", 0, MAX_WIDTH)
        self._fixed_width = "fixed_width" in state and state.value("fixed_width", bool)
        self._columns = ColumnIndex.restore(state.section("columns"), self.n_features_in_)
        if "feature_names" in state:
            self.feature_names_in_ = np.array(state.value("feature_names", list), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self._needs_counts
        return tags


def wrong_width(width: int, name: str, expected: int) -> DataError:
    """The error for a matrix of another width than the estimator of that `name` was fitted to."""
    return DataError(
        f"X has {width} features, but {name} is expecting {expected} features as input. Make it as the training matrix "
        "was made: with the fitted vectoriser's transform, or with load_svmlight's n_features."
    )


def best_of(scores: NDArray[np.floating], n_classes: int) -> NDArray[np.intp]:
    """The position of each row's best class."""
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0) * (n_classes - 1)


def column_names(X: Any) -> NDArray[Any] | None:
    """The names of a data frame's columns, if all are strings."""
    names = None if isinstance(X, Rows) else getattr(X, "columns", None)
    return np.array(list(names), object) if names is not None and all(isinstance(n, str) for n in names) else None
