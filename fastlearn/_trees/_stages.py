"""What gradient boosting and AdaBoost share: the predictions after each round."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._learning import Classifier, accuracy_of, best_of, check_rows


class Staged(Classifier):
    """Its learner has `stages`, its scores after each round, and can give the `probabilities_of` any of them."""

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `decision_function` would give after each round."""
        return (scores[:, 0] if scores.shape[1] == 1 else scores for scores in self._stages(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after each round."""
        return (self.classes_[best_of(scores, len(self.classes_))] for scores in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `predict_proba` would give after each round."""
        return map(self._learner.probabilities_of, self._stages(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        return (accuracy_of(predicted, self.classes_, y, sample_weight) for predicted in self.staged_predict(X))

    def _stages(self, X: Any) -> Iterator[NDArray[np.float64]]:
        return self._learner.stages(check_rows(X, self._learner))
