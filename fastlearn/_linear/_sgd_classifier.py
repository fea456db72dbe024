"""scikit-learn's `SGDClassifier`."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from fastlearn._base import Lacking, check_choice, check_integer, check_number, takes_other_keywords
from fastlearn._data import Dataset
from fastlearn._learning import Needs, Schedule
from fastlearn._linear._penalty import LARGEST_SETTING
from fastlearn._linear._svm import hinge_rule
from fastlearn._linear.online import ADAGRAD, LOG, PROXIMAL, LinearLearner, OnlineLinear, Rule, Run
from fastlearn._scores import LinearForm, Link
from fastlearn.errors import ConvergenceWarning, ParameterError

_LOSSES = {
    "hinge": lambda margins: np.maximum(1 - margins, 0),
    "squared_hinge": lambda margins: np.maximum(1 - margins, 0) ** 2,
    "log_loss": lambda margins: np.logaddexp(0, -margins),
}
_STEPS = ("learning_rate", "eta0", "power_t", "average")
_FIRST_PASSES = {"hinge": 5, "squared_hinge": 5, "log_loss": 2}  # the log loss settles sooner
_SCORES = 1 << 22  # at a time


class _ConvergingLearner(LinearLearner):
    """After the plan's passes, it goes on until the objective stops falling."""

    takes_multi_label = False

    def check_scales_out(self) -> None:
        raise ParameterError("SGDClassifier does not train on a cluster. Use LinearSVM or LogisticRegression.")

    def needs(self, settings: Any) -> Needs:
        return super().needs(settings)._replace(shifts=False, list_bytes=0)

    def fit(self, data: Dataset) -> None:
        super().fit(data)
        settings, schedule, best, first = self.settings, Schedule(data, self.plan), math.inf, self.passes
        given = None
        while self.passes < settings.max_iter:
            # The objective takes as long as a pass, so it is measured once for a run of them.
            if settings.tol is not None and not (self.passes - first) % settings.n_iter_no_change:
                if (objective := self._objective(data)) > best - settings.tol * settings.n_iter_no_change:
                    return
                best = objective
            for examples, order in schedule.all_rows(self.passes):
                if examples is not given:  # rows in memory come again, and centring them takes as long as learning them
                    given, centred = examples, examples._replace(rows=self.weights.centre.apply(examples.rows))
                self.weights.learn_centred(centred, order, self.mean_weight, 1)
            self.passes += 1
        if settings.tol is not None:
            message = f"SGDClassifier stopped at max_iter={settings.max_iter}, before it converged. Raise it, or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def _objective(self, data: Dataset) -> float:
        """The mean over the classes' problems."""
        outputs, total, (l1, l2) = self.outputs, 0.0, self.settings._penalties()
        classes, step = np.arange(outputs) if outputs > 1 else 1, _SCORES // outputs + 1
        form = LinearForm(*(np.asarray(part, np.float64) for part in self.linear_form()))  # not derived for each entry
        for batch in data.batches():
            for part in (batch.slice(first, first + step) for first in range(0, batch.rows.n_rows, step)):
                scores = form.scores(part.rows)
                losses = _LOSSES[self.settings.loss](np.where(part.labels[:, None] == classes, scores, -scores))
                total += float(losses.sum(axis=1) @ part.weights)
        penalty = l1 * np.abs(form.weights).sum() + l2 / 2 * np.square(form.weights).sum()
        return (total / (data.class_totals.sum() or 1.0) + float(penalty)) / outputs

    def link(self) -> Link:
        return Link() if self.settings.loss == "log_loss" and self.outputs == 1 else super().link()


@takes_other_keywords
@dataclass(eq=False, repr=False)
class SGDClassifier(OnlineLinear):
    """An online linear model, each class against the rest, with scikit-learn's parameters, defaults and objective.

    Minimises the mean loss plus `alpha` times the penalty. The steps are AdaGrad's, so features need no scaling, and
    the settings of scikit-learn's step sizes only give a warning. `fit` stops after `max_iter` passes, or when
    `n_iter_no_change` passes in a row have lowered the objective by less than `tol` a pass.

    >>> X, y = [[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], ["ham", "spam", "ham", "spam"]
    >>> SGDClassifier(loss="log_loss", random_state=0).fit(X, y).predict([[0.9, 0.0]]).tolist()
    ['spam']
    """

    _learner_type = _ConvergingLearner
    _lacking: ClassVar = {
        "warm_start": Lacking("Call partial_fit to go on learning.", (False,)),
        "early_stopping": Lacking("LinearSVM and LogisticRegression stop early by themselves.", (False,)),
        "validation_fraction": Lacking("LinearSVM and LogisticRegression hold out rows by themselves.", (0.1,)),
        "epsilon": Lacking("It belongs to the losses for regression. Leave it out.", (0.1,)),
    }

    loss: str = "hinge"
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    n_jobs: int | None = None
    random_state: Any = None
    learning_rate: str = "optimal"
    eta0: float = 0.01
    power_t: float = 0.5
    n_iter_no_change: int = 5
    class_weight: Any = None
    average: bool | int = False
    follow_drift: bool = True

    @property
    def passes(self) -> int:  # type: ignore[override]
        """The passes that calibrate the model. They leave out some rows for a while, so they are few."""
        return min(self.max_iter, _FIRST_PASSES[self.loss])

    def _check_params(self) -> None:
        if self.loss in ("modified_huber", "perceptron"):
            nearest = "hinge" if self.loss == "perceptron" else "squared_hinge"
            raise ParameterError(
                f"There is no loss={self.loss!r}. The nearest is {nearest!r}, for which fastlearn.SGDClassifier has "
                "predict_proba."
            )
        check_choice("loss", self.loss, _LOSSES)
        check_choice("penalty", self.penalty, ("l2", "l1", "elasticnet", None))
        check_number("alpha", self.alpha, 0, LARGEST_SETTING)
        check_number("l1_ratio", self.l1_ratio, 0, 1, optional=self.penalty != "elasticnet")
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol, 0, optional=True)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1)
        super()._check_params()

    def _idle_settings(self) -> dict[str, str]:
        idle = dict.fromkeys(_STEPS, "has no effect: AdaGrad sets the steps. LinearSVM has a learning_rate.")
        if self.penalty != "elasticnet":
            idle["l1_ratio"] = "has no effect unless penalty='elasticnet'."
        if self.penalty is None:
            idle["alpha"] = "has no effect with penalty=None."
        if self.tol is None:
            idle["n_iter_no_change"] = "has no effect with tol=None."
        return idle

    def _penalties(self) -> tuple[float, float]:
        ratio = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0.0)
        return (self.alpha * ratio, self.alpha * (1 - ratio)) if self.penalty else (0.0, 0.0)

    def _rule(self, run: Run) -> Rule:
        l1, l2 = self._penalties()
        if self.loss == "log_loss":
            rule = Rule(ADAGRAD, LOG, 2.0, 0.01, bias_rate=0.5)
        else:
            rule = hinge_rule(self.loss, None, run.outputs, 1.0)
        share = 0.5 if self.loss == "squared_hinge" else 1.0  # the rule's squared hinge is halved
        return rule._replace(kind=PROXIMAL if l1 or l2 else ADAGRAD, l1=l1 * share, l2=l2 * share)
