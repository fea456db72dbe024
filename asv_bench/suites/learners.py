"""The estimators on a matrix in memory, on one thread."""

from typing import Any

import fastlearn as fl

from ._inputs import generated_matrix, sized
from .convergence import LEARNERS, one_pass


def learner_named(name: str) -> Any:
    return fl.MultinomialNB() if name == "nb" else one_pass(name)


class OnePass:
    params = ((*LEARNERS, "nb"), (2, 20))
    param_names = ("learner", "classes")

    def setup(self, learner: str, classes: int) -> None:
        self.X, self.y, _, _ = generated_matrix(classes)
        learner_named(learner).fit(self.X[:2000], self.y[:2000])  # loads the kernels

    def time_fit(self, learner: str, classes: int) -> None:
        learner_named(learner).fit(self.X, self.y)


class Scoring:
    params = (2, 20)
    param_names = ("classes",)

    def setup(self, classes: int) -> None:
        self.X, y, _, _ = generated_matrix(classes)
        self.model = one_pass("adagrad").fit(self.X[:5000], y[:5000])
        self.model.predict_proba(self.X[:10])

    def time_predict_proba(self, classes: int) -> None:
        self.model.predict_proba(self.X)


class _Batch:
    """The learners that hold all their rows in memory."""

    params = ("newton", "forest", "boost")
    param_names = ("learner",)

    def setup(self, learner: str) -> None:
        X, y, self.X_test, self.y_test = generated_matrix()
        self.X, self.y = X[: len(y) // 10], y[: len(y) // 10]
        trees = sized(quick=2, full=20)
        if learner == "newton":
            self.model: Any = fl.LogisticRegression(solver="newton")
        else:
            kind = fl.RandomForestClassifier if learner == "forest" else fl.GradientBoostingClassifier
            self.model = kind(n_estimators=trees, n_jobs=1, random_state=0)
        self.model.fit(X[:200], y[:200])  # loads the kernels


class Batch(_Batch):
    def time_fit(self, learner: str) -> None:
        self.model.fit(self.X, self.y)


class BatchErrors(_Batch):
    unit = "error rate"

    def track_error_rate(self, learner: str) -> float:
        return 1 - self.model.fit(self.X, self.y).score(self.X_test, self.y_test)
