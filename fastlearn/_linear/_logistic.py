"""Logistic regression, online or exact."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Lacking, check_choice, check_flag, check_integer, check_number, takes_other_keywords
from fastlearn._data import Dataset
from fastlearn._learning import ColumnIndex, Learner, new_learner
from fastlearn._linear._logistic_learner import MOST_ITERATIONS, THEIRS, LogisticLearner
from fastlearn._linear._penalty import (
    LARGEST_SETTING,
    check_penalty,
    idle_penalty_settings,
    is_infinite,
    is_penalised,
    names_penalty,
    stated_penalties,
)
from fastlearn._linear.online import ADAGRAD, LOG, PROXIMAL, SGD, SOFTMAX, OnlineLinear, Rule, Run, with_rows
from fastlearn._scores import LinearForm
from fastlearn.errors import ParameterError

_ONLINE = ("adagrad", "sgd")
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

    _learner_type = LogisticLearner
    _usual_scale = 1.0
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
    follow_drift: bool = True

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("solver", self.solver, ("auto", *_ONLINE, *MOST_ITERATIONS, *THEIRS))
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

    def _scales_each_feature(self) -> bool:
        return self.solver != "sgd" or not is_penalised(self)

    def _rule(self, run: Run) -> Rule:
        outputs, (l1, l2) = run.outputs, stated_penalties(self, run.weight)
        loss = SOFTMAX if outputs > 1 and not run.multi_label else LOG
        rule = Rule(ADAGRAD, loss, 1.0, 0.01, bias_rate=0.15, l1=l1, l2=l2 or 0.0, negligible=0.003 * (outputs > 1))
        if self.solver != "sgd":
            rate = (not self._is_exact() and self.learning_rate) or (0.7 if outputs == 1 else 1.0) * run.step_factor
            return rule._replace(kind=PROXIMAL if is_penalised(self) else ADAGRAD, rate=rate)
        # 4 is the inverse of the loss's largest curvature for a row of length 1. A long run needs less, as its root.
        rows = math.ceil(run.rows / run.copies)
        usual = 4 * math.sqrt(self.batch_size * 40_000 / max(rows, 40_000))
        first = run.rows_learned if rows else 0.0
        rate = self.learning_rate or usual / run.row_length
        return rule._replace(kind=SGD, rate=rate, first_row=first, last_row=first + rows)

    def _train(self, learner: Any, data: Dataset, classes: NDArray[Any], columns: ColumnIndex, width: int) -> Any:
        if self.warm_start and self.__sklearn_is_fitted__() and np.array_equal(classes, self.classes_):
            form, slots = self._learner.linear_form(), self._learner.columns.find(columns.columns)
            weights = with_rows(form.dense(), self._learner.columns.size + 1)[slots]
            learner.form = LinearForm(weights.astype(np.float64), form.bias.astype(np.float64))
        return super()._train(learner, data, classes, columns, width)


def logistic_from_form(form: LinearForm, like: Learner) -> LogisticRegression:
    """A fitted model with these weights, and the classes and columns of `like`."""
    learner = new_learner(LogisticRegression())
    learner.classes, learner.class_totals = like.classes, like.class_totals.copy()
    learner.columns, learner.width = ColumnIndex(like.columns.columns), like.width
    learner.fixed_width, learner.feature_names = like.fixed_width, like.feature_names
    learner.grow(np.arange(0))
    learner.form = LinearForm(*(np.array(part, np.float64, order="C") for part in form))
    return learner.estimator
