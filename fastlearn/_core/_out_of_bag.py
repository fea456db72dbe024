"""What a forest and bagging share: scoring each training row by the members that did not draw it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._classifier import Classifier
from fastlearn._core._model_file import Section


class OutOfBag(Classifier):
    oob_score: bool

    def _validates(self) -> bool:
        return bool(self.oob_score)

    def _set_out_of_bag(self, sums: NDArray[np.float64], labels: NDArray[np.int32]) -> None:
        """From each row's probabilities, summed over those members."""
        votes = sums.sum(axis=1, keepdims=True)
        self.oob_decision_function_ = np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)
        right = (sums.argmax(axis=1) == labels)[votes[:, 0] > 0]
        self.oob_score_ = float(right.mean()) if right.size else float("nan")

    def _forget_out_of_bag(self) -> None:
        for name in ("oob_score_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _dump(self) -> dict[str, Any]:
        score = self.__dict__.get("oob_score_", np.nan)
        return {**super()._dump(), "oob_score": None if np.isnan(score) else score}

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        if "oob_score" in state:
            self.oob_score_ = state.number("oob_score", 0, 1)
