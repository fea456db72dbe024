"""What the online linear classifiers share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_flag, check_integer, read_only
from fastlearn._learning import StreamingClassifier
from fastlearn._linear.online._learner import LinearLearner, Run
from fastlearn._linear.online._rules import Rule
from fastlearn._system import thread_count


class OnlineLinear(StreamingClassifier):
    """A subclass states its loss and steps as a `Rule`."""

    _learner_type = LinearLearner
    _usual_scale = 3.0  # from a margin to log-odds

    passes: int | None
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    n_jobs: int | None
    follow_drift: bool

    @property
    @read_only
    def coef_(self) -> NDArray[np.floating]:
        """The weights: a row for each class, or one row for two classes."""
        learner = self._learner
        return learner.columns.expand(learner.linear_form().dense().T, learner.width)

    @property
    @read_only
    def intercept_(self) -> NDArray[np.floating]:
        return self._learner.linear_form().bias

    @property
    def n_iter_(self) -> int:
        """The passes that the latest training made, or an exact solver's iterations."""
        return self._learner.passes

    @abstractmethod
    def _rule(self, run: Run) -> Rule: ...

    def _scales_each_feature(self) -> bool:
        """Whether each feature may have its own scale. A penalty that one common scale applies forbids that."""
        return True

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("passes", self.passes, 1, optional=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("shuffle", self.shuffle)
        check_flag("follow_drift", self.follow_drift)
        thread_count(self.n_jobs)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            check_integer("random_state", self.random_state, 0, optional=True)

    def _idle_settings(self) -> dict[str, str]:
        is_scaled = not self._scales_each_feature() or (self.__sklearn_is_fitted__() and self._learner.scaling.rms)
        why = "has an effect only on normalised rows, such as TF-IDF, and not with solver='sgd' and a penalty."
        return {"emphasis": why} if is_scaled and hasattr(self, "emphasis") else {}
