"""What stands in for `sklearn.linear_model`."""

from dataclasses import dataclass

from fastlearn import linear
from fastlearn._core import takes_other_keywords
from fastlearn._elsewhere import refusal
from fastlearn.linear import SGDClassifier

__all__ = ["LogisticRegression", "SGDClassifier"]
__getattr__ = refusal(__name__)


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(linear.LogisticRegression):
    """`fastlearn.LogisticRegression` with scikit-learn's defaults, so that every call gets the optimum."""

    solver: str = "lbfgs"
    C: float | None = 1.0
