"""What gradient boosting and AdaBoost share: the predictions after each round."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._classifier import Classifier, best_of
from fastlearn._core._link import softmax
from fastlearn._data import Rows


class Staged(Classifier):
    """A classifier that is fitted in rounds. The last stage is the whole model."""

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `decision_function` would give after each round."""
        return (scores[:, 0] if scores.shape[1] == 1 else scores for scores in self._stages(self._check_rows(X)))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after each round."""
        return (self.classes_[best_of(scores, len(self.classes_))] for scores in self._stages(self._check_rows(X)))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """What `predict_proba` would give after each round."""
        return map(self._probabilities_of, self._stages(self._check_rows(X)))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        return (self._accuracy(predicted, y, sample_weight) for predicted in self.staged_predict(X))

    @abstractmethod
    def _stages(self, rows: Rows) -> Iterator[NDArray[np.float64]]:
        """`_scores` after each round, each in an array of its own."""

    def _probabilities_of(self, scores: NDArray[np.floating]) -> NDArray[np.float64]:
        return softmax(scores)

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self._probabilities_of(self._scores(rows))
