"""What a forest and bagging share: scoring each training row by the members that did not draw it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._learning import Classifier


class OutOfBag(NamedTuple):
    score: float | None = None
    #: They are not saved.
    probabilities: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, sums: NDArray[np.float64], labels: NDArray[np.int32]) -> "OutOfBag":
        """From each row's probabilities, summed over those members."""
        votes = sums.sum(axis=1, keepdims=True)
        right = (sums.argmax(axis=1) == labels)[votes[:, 0] > 0]
        probabilities = np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)
        return cls(float(right.mean()) if right.size else float("nan"), probabilities)

    def dump(self) -> dict[str, Any]:
        return {"oob_score": None if self.score is None or np.isnan(self.score) else self.score}

    @classmethod
    def restore(cls, state: Section) -> "OutOfBag":
        return cls(state.number("oob_score", 0, 1) if "oob_score" in state else None)


class Bagged(Classifier):
    """A classifier whose learner has an `out_of_bag`."""

    @property
    def oob_score_(self) -> float:
        """The accuracy of the out-of-bag predictions."""
        return _required(self._learner.out_of_bag.score)

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Each training row's out-of-bag probabilities."""
        return _required(self._learner.out_of_bag.probabilities)


def _required(value: Any) -> Any:
    if value is None:
        raise AttributeError("Out-of-bag predictions come from a fit with oob_score=True.")
    return value
