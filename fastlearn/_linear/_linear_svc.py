"""scikit-learn's `LinearSVC`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import (
    Lacking,
    Section,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    draw_seed,
    read_only,
    takes_other_keywords,
    without,
)
from fastlearn._data import Dataset, Rows
from fastlearn._labels import class_factors
from fastlearn._learning import Classifier, Learner
from fastlearn._linear._penalty import LARGEST_SETTING
from fastlearn._scores import LinearForm, Link
from fastlearn._system import thread_count
from fastlearn.errors import ParameterError

_MOST_FOR_DUAL = 5  # C times a row's squared length, which the number of sweeps grows with


class _HingeSolver(Learner):
    def weigh_classes(self, data: Dataset) -> None:
        """The solver does it, for each class's problem apart."""

    def fit(self, data: Dataset) -> None:
        from fastlearn._linear.exact import form_of, minimise_hinge, with_constant

        settings = self.settings
        examples, constant = data.gather(40), settings.intercept_scaling if settings.fit_intercept else None
        examples = examples._replace(weights=examples.weights * settings.C)
        solution = minimise_hinge(
            examples if constant is None else with_constant(examples, constant),
            class_factors(settings.class_weight or {}, self.classes, self.class_totals),
            squared=settings.loss == "squared_hinge",
            lasso=settings.penalty == "l1",
            dual=self._suits_dual(examples.rows) if settings.dual == "auto" else bool(settings.dual),
            max_iter=settings.max_iter,
            tol=settings.tol,
            threads=thread_count(settings.n_jobs),
            seed=draw_seed(settings.random_state),
            report=data.report,
        )
        self._form, self.iterations = form_of(solution, constant), solution.iterations

    def _suits_dual(self, rows: Rows) -> bool:
        settings = self.settings
        if settings.loss == "hinge" or settings.penalty == "l1":
            return settings.loss == "hinge"
        if rows.n_rows < rows.width:
            return True
        squares = float(np.square(rows.trimmed().values, dtype=np.float64).sum())
        return settings.C * squares <= _MOST_FOR_DUAL * rows.n_rows

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return self._form.scores(rows)

    def link(self) -> Link:
        """A `Model` and bagging need probabilities. These are not calibrated: it is an SVM's usual scale."""
        return Link(3.0)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self.link().probabilities(self.scores(rows), False)

    def linear_form(self) -> LinearForm:
        return self._form

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), **self._form._asdict(), "iterations": self.iterations}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self._form = LinearForm.restore(state, self.columns.size, len(self.classes) if len(self.classes) > 2 else 1)
        self.iterations = state.integer("iterations")


@takes_other_keywords
@dataclass(eq=False, repr=False)
class LinearSVC(Classifier):
    """A linear SVM solved to its optimum, each class against the rest, with scikit-learn's parameters and defaults.

    Minimises C Σ max(0, 1 - y w·x)², without the square for `loss="hinge"`, plus ½|w|², or |w|₁ for `penalty="l1"`.
    The intercept is the weight of a constant column that holds `intercept_scaling`. `dual` chooses between dual
    coordinate descent and Newton's method. `LinearSVM` is much faster, and has probabilities.

    >>> X, y = [[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], ["ham", "spam", "ham", "spam"]
    >>> LinearSVC(C=0.5).fit(X, y).predict([[0.9, 0.0]]).tolist()
    ['spam']
    """

    _learner_type = _HingeSolver
    _lacking: ClassVar = {"multi_class": Lacking("PegasosSVM has Crammer and Singer's loss.", ("ovr",))}

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: Any = None
    verbose: int = 0
    random_state: Any = None
    max_iter: int = 1000
    n_jobs: int | None = None

    @property
    @read_only
    def coef_(self) -> NDArray[np.floating]:
        """The weights: a row for each class, or one row for two classes."""
        return self._learner.columns.expand(self._learner.linear_form().weights.T, self.n_features_in_)

    @property
    @read_only
    def intercept_(self) -> NDArray[np.floating]:
        return self._learner.linear_form().bias

    @property
    def n_iter_(self) -> int:
        return self._learner.iterations

    predict_proba = without(Classifier.predict_proba, "Use LinearSVM, or CalibratedClassifierCV.")
    predict_log_proba = without(Classifier.predict_log_proba, "Use LinearSVM, or CalibratedClassifierCV.")

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("penalty", self.penalty, ("l2", "l1"))
        check_choice("loss", self.loss, ("squared_hinge", "hinge"))
        check_choice("dual", self.dual, ("auto", True, False))
        check_number("tol", self.tol, 0)
        check_number("C", self.C, 1e-12, 1e30)
        check_flag("fit_intercept", self.fit_intercept)
        check_number("intercept_scaling", self.intercept_scaling, 1e-12, LARGEST_SETTING)
        check_integer("max_iter", self.max_iter, 1)
        thread_count(self.n_jobs)
        if self.penalty == "l1" and (self.loss == "hinge" or self.dual not in ("auto", False)):
            raise ParameterError("penalty='l1' needs loss='squared_hinge' and dual=False. LinearSVM takes any l1.")
        if self.loss == "hinge" and not self.dual:
            raise ParameterError("loss='hinge' needs dual=True.")

    def _idle_settings(self) -> dict[str, str]:
        return {} if self.fit_intercept else {"intercept_scaling": "has no effect without an intercept."}
