"""Linear support vector machines."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from fastlearn._base import Lacking, check_choice, check_flag, check_integer, check_number, takes_other_keywords
from fastlearn._linear._penalty import (
    LARGEST_SETTING,
    check_penalty,
    idle_penalty_settings,
    is_infinite,
    stated_penalties,
)
from fastlearn._linear.online import (
    ADAGRAD,
    CRAMMER_SINGER,
    HINGE,
    LOG,
    PEGASOS,
    PROXIMAL,
    SQUARED_HINGE,
    OnlineLinear,
    Rule,
    Run,
)
from fastlearn.errors import ParameterError

# For rows of length 1: the step, and what the sums of squared gradients start from.
_STEPS = {"squared_hinge": (SQUARED_HINGE, 0.35, 0.1), "hinge": (HINGE, 0.4, 0.1), "log_loss": (LOG, 0.7, 0.01)}


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVM(OnlineLinear):
    """A linear SVM learned by AdaGrad, each class against the rest.

    Minimises the mean of ½ max(0, 1 - y w·x)², or of max(0, 1 - y w·x) for `loss="hinge"`, plus l1 |w|₁ + ½ l2 |w|².
    `loss="log_loss"` is log(1 + exp(-y w·x)), a hinge with no flat part, which also ranks the rows that it is sure of.
    By default there is no penalty: stopping after few passes does its work. See docs/linear.md for each setting.

    >>> X, y = [[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], ["ham", "spam", "ham", "spam"]
    >>> LinearSVM().fit(X, y).predict([[0.9, 0.0]]).tolist()
    ['spam']
    """

    _lacking: ClassVar = dict.fromkeys(
        ("penalty", "dual", "tol", "max_iter", "intercept_scaling", "multi_class", "verbose"),
        Lacking("LinearSVC has scikit-learn's parameters. This class has l1, l2 and passes."),
    )

    loss: str = "squared_hinge"
    l1: float = 0.0
    l2: float | None = None
    C: float | None = None
    passes: int | None = None
    learning_rate: float | None = None
    batch_size: int = 1
    emphasis: float = 0.0
    fit_intercept: bool = True
    shuffle: bool = True
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    initial_accumulator: float | None = None
    blend: float = 0.0
    follow_drift: bool = True

    def _check_params(self) -> None:
        super()._check_params()
        check_number("blend", self.blend, 0, 1)
        check_choice("loss", self.loss, _STEPS)
        check_penalty(self)
        check_number("learning_rate", self.learning_rate, 1e-12, LARGEST_SETTING, optional=True)
        check_number("initial_accumulator", self.initial_accumulator, 1e-12, LARGEST_SETTING, optional=True)
        check_integer("batch_size", self.batch_size, 1)
        check_number("emphasis", self.emphasis, 0, 1)

    def _idle_settings(self) -> dict[str, str]:
        idle = super()._idle_settings() | idle_penalty_settings(self, "LinearSVC")
        may_blend = self.emphasis and "emphasis" not in idle and not (self.l1 or self.l2 or self.C)
        return idle if may_blend else idle | {"blend": "has an effect only where emphasis does, with no penalty."}

    @property
    def _usual_scale(self) -> float:  # type: ignore[override]
        return 1.0 if self.loss == "log_loss" else OnlineLinear._usual_scale

    def _rule(self, run: Run) -> Rule:
        l2 = stated_penalties(self, run.weight)[1] or 0.0
        if self.C is not None and self.loss == "squared_hinge":
            l2 /= 2  # C weighs the squared hinge without the half
        floor = self.initial_accumulator or _STEPS[self.loss][2]
        factor = run.step_factor * (floor / _STEPS[self.loss][2]) ** 0.37  # less damping, smaller steps
        return hinge_rule(self.loss, self.learning_rate, run.outputs, factor)._replace(
            floor=floor, kind=PROXIMAL if self.l1 or l2 else ADAGRAD, l1=self.l1, l2=l2
        )


def hinge_rule(loss: str, learning_rate: float | None, outputs: int, step_factor: float) -> Rule:
    code, rate, floor = _STEPS[loss]
    rate = learning_rate or rate * step_factor
    return Rule(
        ADAGRAD,
        code,
        rate,
        floor,
        bias_rate=rate * (0.2 if code == LOG else 0.5),
        negligible=(0.003 if code == LOG else 0.01) * (outputs > 1),
    )


@dataclass(eq=False, repr=False, kw_only=True)
class PegasosSVM(OnlineLinear):
    """A linear SVM learned by Pegasos (Shalev-Shwartz, Singer and Srebro, 2007): SGD with the step 1 / (l2 t).

    Minimises the mean hinge loss plus ½ l2 |w|². For many classes, the hinge is on the gap between the true class and
    the best other one. `projection` keeps w within the ball that holds the optimum. `average` predicts with the mean
    of all steps' weights, later ones counting more. See docs/linear.md for the other settings.

    >>> X, y = [[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], ["ham", "spam", "ham", "spam"]
    >>> PegasosSVM(l2=0.01).fit(X, y).predict([[0.9, 0.0]]).tolist()
    ['spam']
    """

    l2: float | None = None
    C: float | None = None
    passes: int | None = None
    projection: bool = False
    average: bool = True
    batch_size: int = 1
    fit_intercept: bool = True
    shuffle: bool = True
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    follow_drift: bool = True

    def _check_params(self) -> None:
        super()._check_params()
        check_penalty(self)
        check_number("l2", self.l2, 1e-12, LARGEST_SETTING, optional=True)
        if is_infinite(self.C):
            raise ParameterError("Pegasos takes its steps from the penalty, so C must be finite. Use LinearSVM.")
        check_flag("projection", self.projection)
        check_flag("average", self.average)
        check_integer("batch_size", self.batch_size, 1)

    def _scales_each_feature(self) -> bool:
        return self.l2 is None and self.C is None

    def _rule(self, run: Run) -> Rule:
        l2 = stated_penalties(self, run.weight)[1]
        if l2 is None and run.former:
            l2 = run.former.l2
        # The step is about right once it has fallen to 1, so by default that happens early in the run.
        l2 = l2 or (4 / run.rows if run.rows else 1e-4)
        multiclass_loss = run.outputs > 1 and not run.multi_label
        radius = math.sqrt((run.outputs if run.multi_label else 1) / l2) * self.projection
        loss = CRAMMER_SINGER if multiclass_loss else HINGE
        return Rule(PEGASOS, loss, 1.0, 0.1, bias_rate=0.1, l2=l2, radius=radius, average=bool(self.average))
