"""What the Bayes classifiers share: a table of statistics, and a model that is derived from it when first needed."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_integer, draw_seed, read_only, reads, without, writes
from fastlearn._bayes._table import Floats, Table, restore_table
from fastlearn._data import Dataset, DataStats, Examples, Rows, ones
from fastlearn._labels import class_factors
from fastlearn._learning import OnlineLearner, StreamingClassifier, check_rows
from fastlearn.errors import ParameterError

BayesT = TypeVar("BayesT", bound="NaiveBayes")
LearnerT = TypeVar("LearnerT", bound="BayesLearner")
Result = TypeVar("Result")

_CELLS_A_ROW = 1024  # of a table take about as long to derive as a row takes to learn by itself
_NEVER = -1e30  # the log prior of a class without rows: unlike -inf, it can be subtracted from itself


def derived(method: Callable[[LearnerT], Result]) -> Callable[[LearnerT], Result]:
    """Keep a method's result until the statistics or the settings change."""

    @functools.wraps(method)
    def cached(self: LearnerT) -> Result:
        if method.__name__ not in self.derived:
            self.check_settings()
            self.derived[method.__name__] = method(self)
        return self.derived[method.__name__]

    return cached


class BayesLearner(OnlineLearner):
    """Training only adds to the `table`. Class weights, priors and smoothing apply later, in `derived` methods."""

    merging = "sum"
    #: The shape of one slot's statistics for one class, and the least that any can be.
    cell_shape: ClassVar[tuple[int, ...]] = ()
    least_statistic: ClassVar[float | None] = 0
    #: The setting that can fix the classes' probabilities.
    prior_setting: ClassVar[str] = "class_prior"

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.table: Any = Table(np.zeros((0, 0, *self.cell_shape)), 0)
        self.derived: dict[str, Any] = {}
        #: The rows of a stream since a batch was last scored.
        self.unscored = 0

    @abstractmethod
    def joint(self, rows: Rows) -> Floats:
        """log P(class) + log P(row | class), with a column for each class."""

    def class_factors(self) -> Floats:
        if self.class_weight is None or not self.class_totals.any():
            return ones(len(self.classes))
        return class_factors(self.class_weight, self.classes, self.class_totals)

    def class_counts(self) -> Floats:
        return self.class_totals * self.class_factors()

    def priors(self) -> Floats:
        counts, given = self.class_counts(), getattr(self.settings, self.prior_setting)
        if given is None:
            total = counts.sum() * getattr(self.settings, "fit_prior", True)
            return counts / total if total else np.full(len(counts), 1 / len(counts))
        if len(given) != len(counts):
            raise ParameterError(f"{self.prior_setting} has {len(given)} numbers, but there are {len(counts)} classes.")
        return np.array(given, np.float64)

    def log_priors(self) -> Floats:
        priors = self.priors()
        return np.log(priors, out=np.full(len(priors), _NEVER), where=priors > 0)

    def draw_classes(self, n_samples: int, random_state: Any) -> tuple[np.random.Generator, NDArray[np.int64]]:
        """A generator, and the class positions that it drew for `n_samples` rows."""
        check_integer("n_samples", n_samples, 1)
        priors, generator = self.priors(), np.random.default_rng(draw_seed(random_state))
        return generator, generator.choice(len(priors), n_samples, p=priors / priors.sum())

    def as_logistic(self, form: Any) -> Any:
        from fastlearn._linear import logistic_from_form

        return logistic_from_form(form, self)

    def change(self, name: str, value: Any) -> None:
        super().change(name, value)
        self.derived = {}

    def begin(self, data: DataStats, classes: NDArray[Any], columns: Any = None, width: int = 0) -> None:
        super().begin(data, classes, columns, width)
        self.priors()  # refuses a wrong number of them now, and not at the first prediction

    def grow(self, positions: NDArray[np.integer]) -> None:
        self.table, self.derived = self.table.grown(self.columns.size, len(self.classes), positions), {}

    def weigh_classes(self, data: Dataset) -> None:
        """Leaves the rows alone: weighing the totals instead keeps "balanced" exact in a stream and in a merge."""

    def rows_to_score(self) -> int:
        """After so many rows of a stream, one batch is scored. That takes a pass over the table."""
        return self.columns.size * len(self.classes) // _CELLS_A_ROW

    def learn_part(self, examples: Examples) -> None:
        self.unscored += len(examples.weights)
        if self.unscored >= self.rows_to_score():
            self.unscored = 0
            with contextlib.suppress(ParameterError):  # the priors may be for classes that are still to come
                self.score_ahead(examples)
        self.class_totals = self.class_totals + np.bincount(examples.labels, examples.weights, len(self.classes))
        self.stream(examples)

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin.table, twin.derived = self.table.mixed(mixture), {}
        return twin

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "unscored": self.unscored, self.table.key: self.table.dump()}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.table, self.unscored = self.restore_table(state), state.integer("unscored") if "unscored" in state else 0

    def restore_table(self, state: Section) -> Any:
        shape = (self.columns.size, len(self.classes), *self.cell_shape)
        return Table(restore_table(state.section(Table.key), shape, self.least_statistic), shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "derived": {}}


class NaiveBayes(StreamingClassifier):
    """A classifier whose learner is a `BayesLearner`."""

    # Joint log-probabilities share a term that differs from row to row, so one class's alone rank no rows.
    decision_function = without(StreamingClassifier.decision_function, "Use predict_log_proba.")

    @reads
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`, finite even where the probability rounds to 0."""
        scores = self._learner.scores(check_rows(X, self._learner))
        if len(self.classes_) == 2:
            return -np.logaddexp(0.0, scores * np.array([1.0, -1.0]))
        scores = scores - scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    @reads
    def predict_joint_log_proba(self, X: Any) -> NDArray[np.float64]:
        """log P(class) + log P(row | class), for each row and each class in `classes_`."""
        return self._learner.joint(check_rows(X, self._learner))

    @writes
    def set_params(self: BayesT, **params: Any) -> BayesT:
        """Change settings. Smoothing, priors and class weights take effect at once, with no new fit."""
        return super().set_params(**params)

    @property
    @read_only
    def class_count_(self) -> Floats:
        """The summed weight of each class's rows."""
        return self._learner.class_counts()

    @property
    @read_only
    def class_log_prior_(self) -> Floats:
        """The logarithm of each class's probability before a row is seen."""
        return self._learner.log_priors()


def check_priors(name: str, priors: Any) -> None:
    """`priors` is None, or a probability for each class."""
    if priors is None:
        return
    try:
        numbers = np.array(priors, np.float64)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not numbers.any() or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise ParameterError(f"{name} must be None or a probability for each class; got {priors!r}.")
