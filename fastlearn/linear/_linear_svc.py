"""scikit-learn's `LinearSVC`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    Classifier,
    Lacking,
    LinearForm,
    Link,
    Section,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    class_factors,
    draw_seed,
    read_only,
    takes_other_keywords,
    without,
)
from fastlearn._data import Dataset, Rows
from fastlearn._system import thread_count
from fastlearn.errors import ParameterError
from fastlearn.linear._penalty import LARGEST_SETTING

_MOST_FOR_DUAL = 5  # C times a row's squared length, which the number of sweeps grows with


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
        self._require_fitted()
        return self._columns.expand(self._form.weights.T, self.n_features_in_)

    @property
    @read_only
    def intercept_(self) -> NDArray[np.floating]:
        self._require_fitted()
        return self._form.bias

    predict_proba = without(Classifier.predict_proba, "Use LinearSVM, or CalibratedClassifierCV.")
    predict_log_proba = without(Classifier.predict_log_proba, "Use LinearSVM, or CalibratedClassifierCV.")

    def _check_params(self) -> None:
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

    def _weigh_classes(self, data: Dataset) -> None:
        """The solver does it, for each class's problem apart."""

    def _fit(self, data: Dataset) -> None:
        from fastlearn.linear.exact import form_of, minimise_hinge, with_constant

        examples, constant = data.gather(40), self.intercept_scaling if self.fit_intercept else None
        examples = examples._replace(weights=examples.weights * self.C)
        solution = minimise_hinge(
            examples if constant is None else with_constant(examples, constant),
            class_factors(self.class_weight or {}, self.classes_, self._class_totals),
            squared=self.loss == "squared_hinge",
            lasso=self.penalty == "l1",
            dual=self._suits_dual(examples.rows) if self.dual == "auto" else bool(self.dual),
            max_iter=self.max_iter,
            tol=self.tol,
            threads=thread_count(self.n_jobs),
            seed=draw_seed(self.random_state),
            report=data.report,
        )
        self._form, self.n_iter_ = form_of(solution, constant), solution.iterations

    def _suits_dual(self, rows: Rows) -> bool:
        if self.loss == "hinge" or self.penalty == "l1":
            return self.loss == "hinge"
        squares = float(np.square(rows.trimmed().values, dtype=np.float64).sum())
        return rows.n_rows < rows.width or self.C * squares <= _MOST_FOR_DUAL * rows.n_rows

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        return self._form.scores(rows)

    def _link(self) -> Link:
        """A `Model` and bagging need probabilities. These are not calibrated: it is an SVM's usual scale."""
        return Link(3.0)

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self._link().probabilities(self._scores(rows), False)

    def _linear_form(self) -> LinearForm:
        return self._form

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), **self._form._asdict(), "iterations": self.n_iter_}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._form = LinearForm.restore(state, self._columns.size, len(self.classes_) if len(self.classes_) > 2 else 1)
        self.n_iter_ = state.integer("iterations")
