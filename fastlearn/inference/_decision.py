"""From probabilities to labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Section, current_monitor
from fastlearn.metrics import top_columns


@dataclass(frozen=True)
class Decision:
    """A row gets its most likely class, or with `multi_label` each that is more likely than not.

    A class with a threshold is given exactly when its probability reaches it. Classes go by position.
    With a `cutoff`, a row whose class has a lower probability goes unanswered.
    """

    multi_label: bool = False
    #: Whether a multi-label row always gets a label, as every training row had one.
    at_least_one: bool = True
    thresholds: dict[int, float] = field(default_factory=dict)
    cutoff: float | None = None

    def __call__(self, probabilities: NDArray[np.float64]) -> NDArray[Any]:
        """Each row's class, or with `multi_label` a table of booleans. `answered` says which rows get theirs."""
        if not self.multi_label:
            return self._with_thresholds(probabilities).argmax(axis=1)
        ranks = self._with_thresholds(probabilities)
        given = ranks >= 0.5
        if self.at_least_one:
            best = np.arange(len(ranks)), ranks.argmax(axis=1)
            given[best] |= ranks[best] >= 0
        return given

    def answered(self, probabilities: NDArray[np.float64], given: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Which rows are sure enough of their `given` classes, or None if the model never abstains."""
        return None if self.cutoff is None else probabilities[np.arange(len(given)), given] >= self.cutoff

    def weakest(self, probabilities: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each row's class, or with `multi_label` its most doubtful yes or no, and the chance that this is right."""
        positions = self(probabilities)
        if self.multi_label:
            probabilities = np.where(positions, probabilities, 1 - probabilities)
            positions = probabilities.argmin(axis=1)
        return positions, probabilities[np.arange(len(positions)), positions]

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
        return top_columns(ranks, most), np.minimum(shown, most)

    def labels(self, probabilities: Iterable[NDArray[np.float64]], classes: NDArray[Any]) -> NDArray[Any]:
        """Each row's label, or its list of labels, from batches of probabilities. An unanswered row has None."""
        if self.cutoff is not None:
            positions, sureness = map(np.concatenate, zip(*map(self.weakest, probabilities), strict=True))
            return np.where(sureness >= self.cutoff, classes[positions].astype(object), np.array(None))
        if not self.multi_label:
            return classes[np.concatenate([self(batch) for batch in probabilities])]
        ranked = (zip(*self.ranked(batch, None), strict=True) for batch in probabilities)
        return np.fromiter((classes[order[:count]].tolist() for part in ranked for order, count in part), object)

    def with_threshold(self, position: int, threshold: float) -> "Decision":
        if self.cutoff is not None:
            current_monitor().warn("This threshold replaces the model's cut-off, so the model no longer abstains.")
        kept = self.thresholds if self.multi_label else {}
        return replace(self, thresholds={**kept, position: threshold}, cutoff=None)

    def with_cutoff(self, cutoff: float) -> "Decision":
        """A cut-off and a class's threshold would each undo the other's goal, so only the later one is kept."""
        if self.thresholds:
            current_monitor().warn("This cut-off replaces the threshold that the model had for one class.")
        return replace(self, thresholds={}, cutoff=cutoff)

    def warn_of_change(self, change: str) -> None:
        if self.thresholds or self.cutoff is not None:
            current_monitor().warn(
                f"The model's threshold was chosen before {change}, and may miss its goal now. Choose it again."
            )

    def dump(self) -> dict[str, Any]:
        thresholds = [{"class": position, "threshold": value} for position, value in self.thresholds.items()]
        cutoff = {} if self.cutoff is None else {"cutoff": self.cutoff}
        return {"multi_label": self.multi_label, "at_least_one": self.at_least_one, "thresholds": thresholds, **cutoff}

    @classmethod
    def restore(cls, state: Section, n_classes: int) -> "Decision":
        saved = state.sections("thresholds")
        thresholds = {part.integer("class", 0, n_classes - 1): part.number("threshold") for part in saved}
        multi_label = state.value("multi_label", bool)
        cutoff = state.number("cutoff", 0, 1) if "cutoff" in state else None
        if multi_label and cutoff is not None:
            state.refuse("has a cut-off, though it gives several labels")
        return cls(multi_label, state.value("at_least_one", bool), thresholds, cutoff)
