"""The classifiers' public methods. They check all input, and leave the rest to a `Learner`."""

import copy
from collections.abc import Collection
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Estimator, Section, check_integer, reads, writes
from fastlearn._data import Dataset, Examples, MemoryDataset, Rows, check_matrix, is_sparse
from fastlearn._labels import check_class_weight, check_weights, encode_labels, unite_classes
from fastlearn._learning._columns import ColumnIndex
from fastlearn._learning._learner import Learner
from fastlearn._learning._plan import make_plan
from fastlearn.errors import DataError

ClassifierT = TypeVar("ClassifierT", bound="Classifier")


class Classifier(Estimator):
    """A dataclass of settings, which names its `_learner_type` and extends `_check_params`."""

    _learner_type: ClassVar[type[Learner]]
    _needs_counts: ClassVar[bool] = False  # it refuses negative values

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._learner.classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self._learner.classes)

    @property
    def n_features_in_(self) -> int:
        """The columns of the widest matrix that was learned."""
        return self._learner.width

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if a data frame was learned."""
        if self._learner.feature_names is None:
            raise AttributeError(f"This {type(self).__name__} was not fitted on named columns.")
        return self._learner.feature_names

    @writes
    def fit(self: ClassifierT, X: Any, y: Any, sample_weight: Any = None) -> ClassifierT:
        """Learn from a sparse or dense matrix and its labels, forgetting all earlier training."""
        learner = new_learner(self)
        rows, columns = check_training_rows(X, learner), ColumnIndex()
        (classes, codes), weights = encode_labels(y, rows.n_rows), check_weights(sample_weight, rows.n_rows)
        learner.feature_names = column_names(X)
        data = MemoryDataset(Examples.of(columns.admit(rows), codes, weights), len(classes))
        self._train(learner, data, classes, columns, rows.width)._warn_of_idle_settings()
        return self

    @reads
    def predict(self, X: Any) -> NDArray[Any]:
        """The most likely class of each row."""
        learner = self._learner
        return learner.classes[learner.best_classes(check_rows(X, learner))]

    @reads
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each class in `classes_`."""
        return self._learner.predict_proba(check_rows(X, self._learner))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @reads
    def decision_function(self, X: Any) -> NDArray[np.floating]:
        """A score for each class; for two classes, one score that is positive for `classes_[1]`."""
        scores = self._learner.scores(check_rows(X, self._learner))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @reads
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        return accuracy_of(self.predict(X), self.classes_, y, sample_weight)

    @property
    def _learner(self) -> Any:
        if "_learned" not in self.__dict__:
            self._require_fitted()
        return self.__dict__["_learned"]

    def _holding(self: ClassifierT, learner: Learner | None) -> ClassifierT:
        """A copy with these settings that has this learner, or none."""
        twin = copy.copy(self)
        twin.__dict__.pop("_learned", None)
        twin.__dict__.update({"_learned": learner} if learner else {})
        return twin

    def _train(
        self: ClassifierT, learner: Learner, data: Dataset, classes: NDArray[Any], columns: ColumnIndex, width: int
    ) -> ClassifierT:
        """Fit a `new_learner` on checked data. A fit that fails or is interrupted leaves the estimator as it was."""
        learner.follow(make_plan(learner, data))
        learner.train(data, classes, columns, width)
        self.__dict__["_learned"] = learner
        return self

    def _class_weight(self) -> Any:
        """The `class_weight` that applies to the training set as a whole."""
        return getattr(self, "class_weight", None)

    def _check_params(self) -> None:
        check_class_weight(self._class_weight())
        if not isinstance(verbose := getattr(self, "verbose", 0), bool):
            check_integer("verbose", verbose, 0)

    def _dump(self) -> dict[str, Any]:
        return self._learner.dump()

    def _restore(self, state: Section) -> None:
        learner = new_learner(self)
        learner.restore(state)
        self.__dict__["_learned"] = learner

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if "_learned" in self.__dict__ and name in self._defaults():
            self._learner.change(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self._needs_counts
        return tags


def new_learner(estimator: Classifier, proposed: Collection[str] | None = None) -> Any:
    """A learner that has the estimator's settings, once they are checked, and has learned nothing.

    A recipe has `proposed` some of them. Those give way to the user's solver, and the others are warned of if idle.
    """
    settings = estimator._holding(None)
    if proposed:
        settings.set_params(
            **{name: settings._defaults()[name] for name in settings._unfit_settings() if name in proposed}
        )
    settings._check_params()
    if proposed is not None:
        settings._warn_of_idle_settings(proposed)
    learner = estimator._learner_type(settings)
    learner.is_checked = True
    return learner


def learner_of(estimator: Classifier) -> Any:
    """The learner that a fitted estimator holds."""
    return estimator._learner


def check_training_rows(X: Any, learner: Learner) -> Rows:
    rows = check_matrix(X, learner.name if learner.needs_counts else None)
    if not rows.n_rows:
        raise DataError(f"Found array with 0 sample(s) (shape={(0, rows.width)}) while a minimum of 1 is required.")
    return rows


def check_rows(X: Any, learner: Learner) -> Rows:
    """`X` with slots for columns. Those that were never trained on are ignored."""
    rows = check_matrix(X)
    if rows.width != learner.width and (learner.fixed_width or not is_sparse(X)):
        raise wrong_width(rows.width, learner.name, learner.width)
    check_names(X, learner)
    return learner.columns.translate(rows)


def check_names(X: Any, learner: Learner) -> None:
    if learner.feature_names is not None and (names := column_names(X)) is not None:
        for name, known in zip(names, learner.feature_names, strict=False):
            if name != known:
                raise DataError(f"The feature names should match those seen in fit: {name!r} stands for {known!r}.")


def wrong_width(width: int, name: str, expected: int) -> DataError:
    """The error for a matrix of another width than the estimator of that `name` was fitted to."""
    return DataError(
        f"X has {width} features, but {name} is expecting {expected} features as input. Make it as the training matrix "
        "was made: with the fitted vectoriser's transform, or with load_svmlight's n_features."
    )


def accuracy_of(predicted: NDArray[Any], known: NDArray[Any], y: Any, sample_weight: Any) -> float:
    classes, codes = encode_labels(y, len(predicted))
    unite_classes(known, classes)  # refuses numbers against strings, which would never be equal
    return float(np.average(predicted == classes[codes], weights=check_weights(sample_weight, len(codes))))


def column_names(X: Any) -> NDArray[Any] | None:
    """The names of a data frame's columns, if all are strings."""
    names = None if isinstance(X, Rows) else getattr(X, "columns", None)
    return np.array(list(names), object) if names is not None and all(isinstance(n, str) for n in names) else None
