"""What stands in for `sklearn.linear_model`."""

from dataclasses import dataclass

from fastlearn import _linear as linear
from fastlearn._base import only_if, takes_other_keywords, without
from fastlearn._elsewhere import refusal

__all__ = ["LogisticRegression", "SGDClassifier"]
__getattr__ = refusal(__name__)

_with_log_loss = only_if(
    lambda classifier: classifier.loss == "log_loss",
    "Set loss='log_loss', or use fastlearn.SGDClassifier, which has probabilities for every loss.",
)


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(linear.LogisticRegression):
    """`fastlearn.LogisticRegression` with scikit-learn's defaults and methods, so that every call gets the optimum."""

    _stands_in = "linear_model"

    solver: str = "lbfgs"
    C: float | None = 1.0

    partial_fit = without(linear.LogisticRegression.partial_fit, "fastlearn.LogisticRegression learns online.")


class SGDClassifier(linear.SGDClassifier):
    """`fastlearn.SGDClassifier` with scikit-learn's methods: only the log loss gives probabilities."""

    _stands_in = "linear_model"

    predict_proba = _with_log_loss(linear.SGDClassifier.predict_proba)
    predict_log_proba = _with_log_loss(linear.SGDClassifier.predict_log_proba)
