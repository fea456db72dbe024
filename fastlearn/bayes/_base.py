"""What the Bayes classifiers share: a table of statistics, and a model that is derived from it when first needed."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    LinearForm,
    Section,
    StreamingClassifier,
    check_integer,
    class_factors,
    draw_seed,
    read_only,
    reads,
    without,
    writes,
)
from fastlearn._data import Dataset, Examples, Rows, Visit
from fastlearn.bayes._table import allocate, dump_table, enlarge, restore_table
from fastlearn.errors import ParameterError

BayesT = TypeVar("BayesT", bound="NaiveBayes")
Result = TypeVar("Result")

_NEVER = -1e30  # the log prior of a class without rows: unlike -inf, it can be subtracted from itself


def derived(method: Callable[[BayesT], Result]) -> Callable[[BayesT], Result]:
    """Keep a method's result until the statistics or the settings change."""

    @functools.wraps(method)
    def cached(self: BayesT) -> Result:
        self._require_fitted()
        if method.__name__ not in self._derived:
            self._check_settings()
            self._derived[method.__name__] = method(self)
        return self._derived[method.__name__]

    return cached


class NaiveBayes(StreamingClassifier):
    """Training only adds to `_statistics`. Class weights, priors and smoothing apply later, in `derived` methods."""

    _merging = "sum"
    _statistics_shape: ClassVar[tuple[int, ...]] = ()  # the shape of one slot's statistics for one class
    _least_statistic: ClassVar[float | None] = 0

    class_weight: Any
    _table: NDArray[np.float64]
    _derived: dict[str, Any]

    # Joint log-probabilities share a term that differs from row to row, so one class's alone rank no rows.
    decision_function = without(StreamingClassifier.decision_function, "Use predict_log_proba.")

    @reads
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`, finite even where the probability rounds to 0."""
        scores = self._scores(self._check_rows(X))
        if len(self.classes_) == 2:
            return -np.logaddexp(0.0, scores * np.array([1.0, -1.0]))
        scores = scores - scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    @reads
    def predict_joint_log_proba(self, X: Any) -> NDArray[np.float64]:
        """log P(class) + log P(row | class), for each row and each class in `classes_`."""
        return self._joint(self._check_rows(X))

    @writes
    def set_params(self: BayesT, **params: Any) -> BayesT:
        """Change settings. Smoothing, priors and class weights take effect at once, with no new fit."""
        self._forget()
        return super().set_params(**params)

    @property
    @read_only
    def class_count_(self) -> NDArray[np.float64]:
        """The summed weight of each class's rows."""
        self._require_fitted()
        return self._class_totals * self._class_factors()

    @property
    @read_only
    def class_log_prior_(self) -> NDArray[np.float64]:
        """The logarithm of each class's probability before a row is seen."""
        priors = self._priors()
        return np.log(priors, out=np.full(len(priors), _NEVER), where=priors > 0)

    @abstractmethod
    def _count(self, examples: Examples) -> None:
        """Add the examples to the statistics."""

    @abstractmethod
    def _joint(self, rows: Rows) -> NDArray[np.float64]:
        """A column for each class."""

    @abstractmethod
    def _given_priors(self) -> tuple[str, Any]:
        """The setting that fixes the classes' probabilities: its name, and its value or None."""

    @property
    def _statistics(self) -> NDArray[np.float64]:
        """A row for each slot and a column for each class, before class weights."""
        return self._table[: self._columns.size]

    def _priors(self) -> NDArray[np.float64]:
        counts, (name, given) = self.class_count_, self._given_priors()
        if given is None:
            return counts / counts.sum() if counts.any() else np.full(len(counts), 1 / len(counts))
        if len(given) != len(counts):
            raise ParameterError(f"{name} has {len(given)} numbers, but there are {len(counts)} classes.")
        return np.array(given, np.float64)

    def _class_factors(self) -> NDArray[np.float64]:
        if self.class_weight is None or not self._class_totals.any():
            return np.ones(len(self.classes_))
        return class_factors(self.class_weight, self.classes_, self._class_totals)

    def _weigh_classes(self, data: Dataset) -> None:
        """Leaves the rows alone: weighing the totals instead keeps "balanced" exact in a stream and in a merge."""

    def _forget(self) -> None:
        if "_derived" in self.__dict__:
            self._derived = {}

    def _start(self) -> None:
        self._table, self._derived = self._new_table(self._columns.size), {}

    def _new_table(self, slots: int) -> NDArray[np.float64]:
        return allocate((slots, len(self.classes_), *self._statistics_shape))

    def _grow(self, positions: NDArray[np.integer]) -> None:
        self._forget()
        self._table = self._enlarged(positions)

    def _enlarged(self, positions: NDArray[np.integer]) -> NDArray[np.float64]:
        return enlarge(self._table, self._columns.size, len(self.classes_), positions)

    def _fit(self, data: Dataset) -> None:
        self._fitted = True  # a failed fit puts this back
        self._priors()  # refuses a wrong number of them now, and not at the first prediction
        super()._fit(data)

    def _learn(self, data: Dataset, visits: Iterable[Visit]) -> None:
        for examples, _ in visits:  # the plan neither shuffles nor holds out, so a visit is a whole batch
            self._count(examples)
            self._forget()

    def _merge(self: BayesT, other: BayesT, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._add_table(other, positions, slots)

    def _add_table(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._table[np.ix_(slots, positions)] += other._table[: len(slots)]

    def _draw_classes(self, n_samples: int, random_state: Any) -> tuple[np.random.Generator, NDArray[np.int64]]:
        """A generator, and the class positions that it drew for `n_samples` rows."""
        check_integer("n_samples", n_samples, 1)
        priors, generator = self._priors(), np.random.default_rng(draw_seed(random_state))
        return generator, generator.choice(len(priors), n_samples, p=priors / priors.sum())

    def _as_logistic(self, form: LinearForm) -> Any:
        from fastlearn.linear import logistic_from_form

        return logistic_from_form(form, self)

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), **self._dump_table()}

    def _dump_table(self) -> dict[str, Any]:
        return {"statistics": dump_table(self._statistics)}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._table, self._derived = self._restore_table(state), {}

    def _restore_table(self, state: Section) -> NDArray[np.float64]:
        shape = (self._columns.size, len(self.classes_), *self._statistics_shape)
        return restore_table(state.section("statistics"), shape, self._least_statistic)

    def __getstate__(self) -> dict[str, Any]:
        if "_table" not in self.__dict__:
            return self.__dict__
        return {**self.__dict__, "_table": self._statistics, "_derived": {}}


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
