"""From probabilities to labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section, current_monitor


@dataclass(frozen=True)
class Decision:
    """A row gets its most likely class, or with `multi_label` each that is more likely than not.

    A class with a threshold is given exactly when its probability reaches it. Classes go by position.
    """

    multi_label: bool = False
    #: Whether a multi-label row always gets a label, as every training row had one.
    at_least_one: bool = True
    thresholds: dict[int, float] = field(default_factory=dict)

    def __call__(self, probabilities: NDArray[np.float64]) -> NDArray[Any]:
        """Each row's class, or with `multi_label` a table of booleans."""
        if not self.multi_label:
            return self._with_thresholds(probabilities).argmax(axis=1)
        ranks = self._with_thresholds(probabilities)
        given = ranks >= 0.5
        if self.at_least_one:
            best = np.arange(len(ranks)), ranks.argmax(axis=1)
            given[best] |= ranks[best] >= 0
        return given

    def _with_thresholds(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        """Probabilities, moved above 1 or below 0 where a threshold settles the matter."""
        ranks = probabilities.copy() if self.thresholds else probabilities
        for position, threshold in self.thresholds.items():
            ranks[:, position] += np.where(probabilities[:, position] >= threshold, 2, -2)
        return ranks

    def ranked(
        self, probabilities: NDArray[np.float64], top_k: int | None
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's classes, the given ones first, and how many to show: `top_k`, or else just the given ones."""
        ranks = self._with_thresholds(probabilities)
        shown = self(probabilities).sum(axis=1) if self.multi_label and not top_k else np.full(len(ranks), top_k or 1)
        most = min(int(shown.max(initial=1)), ranks.shape[1])
        order = ranks.argmax(axis=1)[:, None] if most == 1 else np.argsort(-ranks, axis=1, kind="stable")[:, :most]
        return order, np.minimum(shown, most)

    def labels(self, probabilities: Iterable[NDArray[np.float64]], classes: NDArray[Any]) -> NDArray[Any]:
        """Each row's label, or its list of labels, from batches of probabilities."""
        if not self.multi_label:
            return classes[np.concatenate([self(batch) for batch in probabilities])]
        ranked = (zip(*self.ranked(batch, None), strict=True) for batch in probabilities)
        return np.fromiter((classes[order[:count]].tolist() for part in ranked for order, count in part), object)

    def with_threshold(self, position: int, threshold: float) -> "Decision":
        return replace(self, thresholds={**(self.thresholds if self.multi_label else {}), position: threshold})

    def warn_of_change(self, change: str) -> None:
        if self.thresholds:
            current_monitor().warn(
                f"The model's threshold was chosen before {change}, and may miss its goal now. Choose it again."
            )

    def dump(self) -> dict[str, Any]:
        thresholds = [{"class": position, "threshold": value} for position, value in self.thresholds.items()]
        return {"multi_label": self.multi_label, "at_least_one": self.at_least_one, "thresholds": thresholds}

    @classmethod
    def restore(cls, state: Section, n_classes: int) -> "Decision":
        saved = state.sections("thresholds")
        thresholds = {part.integer("class", 0, n_classes - 1): part.number("threshold") for part in saved}
        return cls(state.value("multi_label", bool), state.value("at_least_one", bool), thresholds)
