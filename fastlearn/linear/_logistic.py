"""Logistic regression, online or exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    Classifier,
    ColumnIndex,
    Lacking,
    LinearForm,
    Link,
    Plan,
    Section,
    SparseForm,
    SparseProduct,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    takes_other_keywords,
)
from fastlearn._data import Dataset, DataStats, Rows
from fastlearn._system import thread_count
from fastlearn.errors import ParameterError
from fastlearn.linear._penalty import (
    LARGEST_SETTING,
    check_penalty,
    idle_penalty_settings,
    is_infinite,
    is_penalised,
    names_penalty,
    stated_penalties,
)
from fastlearn.linear.online import ADAGRAD, LOG, PROXIMAL, SGD, SOFTMAX, OnlineLinear, Rule, with_rows

_MOST_ITERATIONS = {"gd": 1000, "newton": 100}
_TOLERANCES = {"gd": 1e-4, "newton": 1e-5}
_ONLINE = ("adagrad", "sgd")
#: scikit-learn's solvers. They differ in how they get to the optimum, so "newton" stands in for all.
_THEIRS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_OF_ONLINE, _OF_EXACT = ("passes", "batch_size", "emphasis", "shuffle"), ("max_iter", "tol")


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(OnlineLinear):
    """Logistic regression, with a softmax for many classes.

    Minimises the mean log loss plus l1 |w|₁ + ½ l2 |w|². The solvers "adagrad" and "sgd" learn row by row, and by
    default have no penalty. "gd" and "newton" find the optimum, by default for C = 1; they can instead maximise the
    mean probability of the true class, `objective="accuracy"`.

    `solver="auto"` is "adagrad", or "newton" for that objective, which has no online form. scikit-learn's solvers give
    its optimum. A setting of another solver is an error. See docs/linear.md for the rest.

    >>> X, y = [[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], ["ham", "spam", "ham", "spam"]
    >>> LogisticRegression().fit(X, y).predict([[0.9, 0.0]]).tolist()
    ['spam']
    >>> LogisticRegression(solver="newton", l1=1.0).fit(X, y).coef_.tolist()
    [[0.0, 0.0]]
    """

    _usual_scale = 1.0
    _may_bend = False
    _lacking: ClassVar = {
        "dual": Lacking("The optimum is the same without it.", (False,)),
        "multi_class": Lacking("Wrap it in OneVsRestClassifier.", ("auto", "multinomial", "deprecated")),
    }

    solver: str = "auto"
    objective: str = "log_loss"
    l1: float = 0.0
    l2: float | None = None
    C: float | None = None
    passes: int | None = None
    learning_rate: float | None = None
    batch_size: int = 1
    emphasis: float = 0.0
    max_iter: int | None = None
    tol: float | None = None
    restarts: int = 0
    warm_start: bool = False
    fit_intercept: bool = True
    shuffle: bool = True
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    penalty: str | None = "auto"
    l1_ratio: float | None = None
    intercept_scaling: float = 1
    verbose: int = 0

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("solver", self.solver, ("auto", *_ONLINE, *_MOST_ITERATIONS, *_THEIRS))
        check_choice("objective", self.objective, ("log_loss", "accuracy"))
        check_penalty(self)
        check_number("learning_rate", self.learning_rate, 1e-12, LARGEST_SETTING, optional=True)
        check_integer("batch_size", self.batch_size, 1)
        check_number("emphasis", self.emphasis, 0, 1)
        check_integer("max_iter", self.max_iter, 1, optional=True)
        check_number("tol", self.tol, 0, optional=True)
        check_integer("restarts", self.restarts, 0)
        check_flag("warm_start", self.warm_start)
        check_number("intercept_scaling", self.intercept_scaling, 1e-12, LARGEST_SETTING)
        for name, why in self._unfit_settings().items():
            if (value := getattr(self, name)) != self._defaults()[name]:
                raise ParameterError(f"{name}={value!r} {why}")

    def _is_exact(self) -> bool:
        return self.objective == "accuracy" if self.solver == "auto" else self.solver not in _ONLINE

    def _unfit_settings(self) -> dict[str, str]:
        if self._is_exact():
            why = "is for the online solvers, and this one is exact. Leave it out, or write solver='adagrad'."
            return dict.fromkeys(_OF_ONLINE if self.solver == "gd" else (*_OF_ONLINE, "learning_rate"), why)
        exact = "For scikit-learn's model, write solver='lbfgs' or import the class from fastlearn.linear_model."
        why = f"is for the exact solvers, and this one learns online. {exact} To learn online, leave it out"
        unfit = dict.fromkeys(_OF_EXACT, f"{why} or set passes.")
        unfit["objective"] = "needs an exact solver. Write solver='newton'."
        if self.solver == "auto":  # whoever writes these most likely expects the optimum, so must not get less unawares
            theirs = ["penalty", "l1_ratio"] * names_penalty(self) + ["C"] * is_infinite(self.C)
            unfit |= dict.fromkeys(theirs, f"needs a solver. {exact} To learn online, write solver='adagrad'.")
        return unfit

    def _upgrade_settings(self) -> None:
        """Up to format 3, other settings could choose the solver, and those that did not fit it were ignored."""
        theirs = names_penalty(self) or self.max_iter or self.tol is not None or is_infinite(self.C)
        online = self.passes or self.learning_rate or self.batch_size > 1 or self.emphasis
        if self.objective == "accuracy":
            self.solver = "newton" if self.solver in _ONLINE else self.solver
        elif self.solver == "auto" and theirs:
            self.solver = "adagrad" if online or self.l1 or self.l2 is not None else "lbfgs"
        self.set_params(**{name: self._defaults()[name] for name in self._unfit_settings()})

    def _idle_settings(self) -> dict[str, str]:
        idle = {} if self._is_exact() else super()._idle_settings()
        if self.objective != "accuracy":
            idle["restarts"] = "has no effect unless objective='accuracy', as the log loss has one minimum."
        if self.solver != "liblinear" or not self.fit_intercept:
            idle["intercept_scaling"] = "has no effect unless solver='liblinear' and there is an intercept."
        return idle | idle_penalty_settings(self, None if self._is_exact() else "solver='newton'")

    def _validates(self) -> bool:
        return not self._is_exact()

    def _check_scales_out(self) -> None:
        if self._is_exact():
            raise ParameterError(
                "LogisticRegression cannot scale out with an exact solver, which needs all rows at once. "
                "Use solver='adagrad'."
            )

    def _is_penalised(self) -> bool:
        return is_penalised(self)

    def _can_be_sparse(self) -> bool:
        online = self.solver != "sgd" and not self._is_exact() and not self.warm_start
        return online and self.batch_size == 1 and not self._is_penalised() and self.__dict__.get("_form") is None

    def _scales_each_feature(self) -> bool:
        return self.solver != "sgd" or not self._is_penalised()

    def _rule(self, data: DataStats | None, planned_rows: int) -> Rule:
        outputs, (l1, l2) = self._outputs(), stated_penalties(self, self._weight_seen)
        loss = SOFTMAX if outputs > 1 and not self._multi_label else LOG
        rule = Rule(
            ADAGRAD,
            loss,
            1.0,
            0.01,
            bias_rate=0.15,
            l1=l1,
            l2=l2 or 0.0,
            negligible=0.003 * (outputs > 1),
        )
        if self.solver != "sgd":
            usual = (0.7 if outputs == 1 else 1.0) * self._step_factor(planned_rows)
            rate = (not self._is_exact() and self.learning_rate) or usual
            return rule._replace(kind=PROXIMAL if self._is_penalised() else ADAGRAD, rate=rate)
        # 4 is the inverse of the loss's largest curvature for a row of length 1. A long run needs less, as its root.
        usual = 4 * min(math.sqrt(self.batch_size * 40_000 / (planned_rows or 40_000)), math.sqrt(self.batch_size))
        rate = self.learning_rate or usual / self._row_length
        first = self._weights.rows_learned if data else 0.0
        return rule._replace(kind=SGD, rate=rate, first_row=first, last_row=first + planned_rows)

    def _start(self) -> None:
        super()._start()
        #: Weights in double precision, from an exact solver or another model. They hold until online learning goes on.
        self._form: LinearForm | None = None

    def _train(self, data: Dataset, classes: NDArray[Any], columns: ColumnIndex | None = None, width: int = 0) -> None:
        start = None
        if self.warm_start and self.__sklearn_is_fitted__() and np.array_equal(classes, self.classes_):
            form = self._linear_form()
            weights, bias = form.dense(), form.bias
            slots = self._columns.find(columns.columns if columns else np.arange(data.width, dtype=np.uint32))
            start = LinearForm(with_rows(weights, len(weights) + 1)[slots].astype(np.float64), bias.astype(np.float64))
        self._warm_form = start
        try:
            super()._train(data, classes, columns, width)
        finally:
            del self._warm_form

    def _fit(self, data: Dataset) -> None:
        self._start()
        self._form = self._warm_form
        if self._is_exact():
            self._solve(data)
        else:
            self._run(data, whole=True)

    def _solve(self, data: Dataset) -> None:
        if data.multi_label:
            raise ParameterError("The exact solvers need one label a row. Use solver='adagrad'.")
        from fastlearn.linear.exact import form_of, minimise, with_constant

        solver = self.solver if self.solver in _MOST_ITERATIONS else "newton"
        l1, l2 = stated_penalties(self, data.class_totals.sum())
        examples, constant = data.gather(32), None
        if self.solver == "liblinear":
            if len(self.classes_) > 2:
                raise ParameterError(
                    "solver='liblinear' needs two classes. Use solver='lbfgs', or wrap it in OneVsRestClassifier."
                )
            if self.fit_intercept:
                examples = with_constant(examples, constant := self.intercept_scaling)
        solution = minimise(
            examples,
            len(self.classes_),
            solver=solver,
            objective=self.objective,
            l1=l1,
            l2=l2 if l2 is not None else 0.0 if l1 else 1 / (data.class_totals.sum() or 1.0),
            fit_intercept=self.fit_intercept and constant is None,
            step=self.learning_rate,
            max_iter=self.max_iter or _MOST_ITERATIONS[solver],
            tol=self._tolerance(solver),
            restarts=self.restarts,
            threads=thread_count(self.n_jobs),
            seed=self._seed,
            start=self._form,
            report=data.report,
        )
        self._form = form_of(solution, constant)
        if self.solver in _THEIRS and l2 == l1 == 0 and len(self.classes_) > 2:  # nothing else fixes what classes share
            self._form.weights[:] -= self._form.weights.mean(axis=1, keepdims=True)
        self._rows_seen, self._weight_seen, self.n_iter_ = data.n_rows, data.class_totals.sum(), solution.iterations

    def _tolerance(self, solver: str) -> float:
        if self.solver not in _THEIRS:
            return _TOLERANCES[solver] if self.tol is None else self.tol
        # Their usual 1e-4 must reach the optimum. A weak penalty makes a flat objective, so it needs less.
        C = 1.0 if is_infinite(self.C) else min(max(self.C or 1.0, 1.0), 1e6)
        return (1e-4 if self.tol is None else self.tol) / (100 * C)

    def _go_online(self) -> None:
        """Move the exact weights into the online state, as if a few rows had taught each."""
        if self._form is not None:
            weights, form = self._weights, self._form
            weights.rule, self._form = self._rule(None, 0), None
            if weights.scales.shape[1]:
                scales = weights.scales[: weights.slots]
                scales[scales == 0] = self._scaled_rms or self._common_scale
            form = LinearForm(with_rows(form.weights, weights.slots), form.bias)
            weights.assign(form, np.full(form.weights.shape, 0.1, np.float32))

    def _choose_scales(self, plan: Plan, data: Dataset) -> None:
        if (
            self._scaled_rms is None
            and self._weights.rows_learned == 0
            and not self._storage.sparse
            and self._weights.state.any()
        ):
            self._form = self._weights.form()
        super()._choose_scales(plan, data)

    def _use_counts(self, counts: list[NDArray[Any]], sample: Dataset) -> None:
        super()._use_counts(counts, sample)
        self._go_online()

    def _grow(self, positions: NDArray[np.integer]) -> None:
        if len(positions) < len(self.classes_):
            former, self.classes_ = self.classes_, self.classes_[positions]
            self._go_online()
            self.classes_ = former
        super()._grow(positions)
        if self._form is not None:
            self._form = LinearForm(with_rows(self._form.weights, self._columns.size), self._form.bias)

    def _check_merge(self, other: Any) -> None:
        if self._form is not None or other._form is not None:
            raise ParameterError("Only models learned by the solvers 'adagrad' and 'sgd' can merge.")
        super()._check_merge(other)

    def _correction(self) -> tuple[float, float]:
        """The calibration's scale and offset, which go into the weights unless a penalty says what those should be."""
        return (Link() if self._is_penalised() else self._calibration.link)[:2]

    def _link(self) -> Link:
        return Link() if self._is_penalised() else self._calibration.link.unscaled()

    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        if self._form is not None:
            return self._form.scores(rows)
        scale, offset = self._correction()
        return np.multiply(super()._scores(rows), scale, dtype=np.float64) + offset

    def _sparse_product(self) -> Callable[[Rows], SparseProduct] | None:
        product = super()._sparse_product()
        return (lambda rows: product(rows).scaled(*self._correction())) if product else None

    def _linear_form(self) -> LinearForm | SparseForm:
        if self._form is not None:
            return LinearForm(self._form.weights, self._form.bias.copy())
        return super()._linear_form().scaled(*self._correction())

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "exact": self._form and self._form._asdict()}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        self._form = None
        if "exact" in state:
            self._form = LinearForm.restore(state.section("exact"), self._columns.size, self._outputs())


def logistic_from_form(form: LinearForm, like: Classifier) -> LogisticRegression:
    """A fitted model with these weights, and the classes and columns of `like`."""
    model = LogisticRegression()
    model.classes_, model._class_totals, model._multi_label = like.classes_, like._class_totals.copy(), False
    model._columns, model.n_features_in_ = ColumnIndex(like._columns.columns), like.n_features_in_
    model._fixed_width = like._fixed_width
    if hasattr(like, "feature_names_in_"):
        model.feature_names_in_ = like.feature_names_in_
    model._start()
    model._form = LinearForm(*(np.array(part, np.float64, order="C") for part in form))
    model._fitted = True
    return model
