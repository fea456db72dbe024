"""What logistic regression adds to an online linear learner: exact solvers, and weights that are log-odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Dataset, Rows
from fastlearn._learning import Needs, best_of
from fastlearn._linear._penalty import is_infinite, is_penalised, stated_penalties
from fastlearn._linear.online import LinearLearner, with_rows
from fastlearn._scores import LinearForm, Link, SparseForm, SparseProduct
from fastlearn._system import thread_count
from fastlearn.errors import ParameterError

MOST_ITERATIONS = {"gd": 1000, "newton": 100}
#: scikit-learn's solvers. They differ in how they get to the optimum, so "newton" stands in for all.
THEIRS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_TOLERANCES = {"gd": 1e-4, "newton": 1e-5}


class LogisticLearner(LinearLearner):
    may_bend = False
    #: Weights in double precision, from an exact solver or another model. They hold until online learning goes on.
    form: LinearForm | None = None

    def check_scales_out(self) -> None:
        if self.settings._is_exact():
            raise ParameterError(
                "LogisticRegression cannot scale out with an exact solver, which needs all rows at once. "
                "Use solver='adagrad'."
            )

    def needs(self, settings: Any) -> Needs:
        needs = super().needs(settings)._replace(shifts=not is_penalised(settings))
        if settings._is_exact() and self.weights is None:
            return Needs()
        return needs._replace(list_bytes=0) if settings._is_exact() or settings.warm_start or self.form else needs

    def fit(self, data: Dataset) -> None:
        if self.plan.validation:
            super().fit(data)
        else:
            self._solve(data)

    def _solve(self, data: Dataset) -> None:
        if data.multi_label:
            raise ParameterError("The exact solvers need one label a row. Use solver='adagrad'.")
        from fastlearn._linear.exact import form_of, minimise, with_constant

        settings, weight = self.settings, data.class_totals.sum()
        solver = settings.solver if settings.solver in MOST_ITERATIONS else "newton"
        (l1, l2), examples, constant = stated_penalties(settings, weight), data.gather(32), None
        if settings.solver == "liblinear":
            if len(self.classes) > 2:
                raise ParameterError(
                    "solver='liblinear' needs two classes. Use solver='lbfgs', or wrap it in OneVsRestClassifier."
                )
            if settings.fit_intercept:
                examples = with_constant(examples, constant := settings.intercept_scaling)
        solution = minimise(
            examples,
            len(self.classes),
            solver=solver,
            objective=settings.objective,
            l1=l1,
            l2=l2 if l2 is not None else 0.0 if l1 else 1 / (weight or 1.0),
            fit_intercept=settings.fit_intercept and constant is None,
            step=settings.learning_rate,
            max_iter=settings.max_iter or MOST_ITERATIONS[solver],
            tol=_tolerance(settings, solver),
            restarts=settings.restarts,
            threads=thread_count(settings.n_jobs),
            seed=self.seed,
            start=self.form,
            report=data.report,
        )
        self.form = form_of(solution, constant)
        if settings.solver in THEIRS and l2 == l1 == 0 and len(self.classes) > 2:  # nothing else fixes what they share
            self.form.weights[:] -= self.form.weights.mean(axis=1, keepdims=True)
        self.rows_seen, self.weight_seen, self.passes = data.n_rows, weight, solution.iterations

    def go_online(self) -> None:
        """Move the exact weights into the online state, as if a few rows had taught each."""
        if self.form is not None:
            weights, form = self.weights, self.form
            weights.rule, self.form = self.rule(), None
            if weights.scales.shape[1]:
                scales = weights.scales[: weights.slots]
                scales[scales == 0] = self.scaling.rms or self.scaling.common
            form = LinearForm(with_rows(form.weights, weights.slots), form.bias)
            weights.assign(form, np.full(form.weights.shape, 0.1, np.float32))

    def choose_scales(self, data: Dataset) -> None:
        weights = self.weights
        if self.scaling.rms is None and not weights.rows_learned and not weights.is_sparse and weights.state.any():
            self.form = weights.form()  # a new class has put it there before the features had their scales
        super().choose_scales(data)

    def grow(self, positions: NDArray[np.integer]) -> None:
        if self.weights and len(positions) < len(self.classes):
            united, self.classes = self.classes, self.classes[positions]
            self.go_online()
            self.classes = united
        super().grow(positions)
        if self.form is not None and len(self.form.weights) < self.columns.size:
            self.form = LinearForm(with_rows(self.form.weights, self.columns.size), self.form.bias)

    def mix_outputs(self, mixture: Any) -> None:
        super().mix_outputs(mixture)
        if self.form is not None:
            self.form = LinearForm(*(np.ascontiguousarray(part @ mixture) for part in self.form))

    def check_merge(self, other: Any) -> None:
        if self.form is not None or other.form is not None:
            raise ParameterError("Only models learned by the solvers 'adagrad' and 'sgd' can merge.")
        super().check_merge(other)

    def _correction(self) -> tuple[float, float]:
        """The calibration's scale and offset, which go into the weights unless a penalty says what those should be."""
        return (Link() if is_penalised(self.settings) else self.calibration.link)[:2]

    def link(self) -> Link:
        return Link() if is_penalised(self.settings) else self.calibration.link.unscaled()

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        if self.form is not None:
            return self.form.scores(rows)
        scale, offset = self._correction()
        return np.multiply(super().scores(rows), scale, dtype=np.float64) + offset

    def best_classes(self, rows: Rows) -> NDArray[np.intp]:
        """The scale changes no row's best class, and a stream would have to fit it first."""
        if self.form is not None or self.shortlists:
            return super().best_classes(rows)
        return best_of(super().scores(rows), len(self.classes))

    def product(self, rows: Rows) -> SparseProduct:
        return super().product(rows).scaled(*self._correction())

    def linear_form(self) -> LinearForm | SparseForm:
        if self.form is not None:
            return LinearForm(self.form.weights, self.form.bias.copy())
        return super().linear_form().scaled(*self._correction())

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "exact": self.form and self.form._asdict()}

    def restore(self, state: Section) -> None:
        super().restore(state)
        if "exact" in state:
            self.form = LinearForm.restore(state.section("exact"), self.columns.size, self.outputs)


def _tolerance(settings: Any, solver: str) -> float:
    if settings.solver not in THEIRS:
        return _TOLERANCES[solver] if settings.tol is None else settings.tol
    # Their usual 1e-4 must reach the optimum. A weak penalty makes a flat objective, so it needs less.
    C = 1.0 if is_infinite(settings.C) else min(max(settings.C or 1.0, 1.0), 1e6)
    return (1e-4 if settings.tol is None else settings.tol) / (100 * C)
