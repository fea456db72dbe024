"""From probabilities to labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, current_monitor
from fastlearn._scores import Shortlist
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

    @property
    def takes_best(self) -> bool:
        """Whether every row just gets its most likely class."""
        return not (self.multi_label or self.thresholds or self.cutoff is not None)

    def __call__(self, listed: Shortlist) -> NDArray[Any]:
        """Each row's class, or with `multi_label` a boolean for each listed one. `answered` says who gets theirs."""
        ranks = self._with_thresholds(listed)
        if not self.multi_label:
            return listed.classes_at(np.arange(len(ranks)), ranks.argmax(axis=1))
        given = ranks >= 0.5
        if self.at_least_one:
            best = np.arange(len(ranks)), ranks.argmax(axis=1)
            given[best] |= ranks[best] >= 0
        return given

    def may_give_more(self, listed: Shortlist, best: int) -> bool:
        """Whether a row's `best` labels may all be given, so that the first that is not may be among the rest."""
        return self.multi_label and bool(((listed.values >= 0.5).sum(axis=1) >= best).any())

    def answered(self, listed: Shortlist, given: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Which rows are sure enough of their `given` classes, or None if the model never abstains."""
        return None if self.cutoff is None else listed.value_of(given) >= self.cutoff

    def weakest(self, listed: Shortlist) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each row's class, or with `multi_label` its most doubtful yes or no, and the chance that this is right."""
        given = self(listed)
        if not self.multi_label:
            return given, listed.value_of(given)
        chances = np.where(given, listed.values, 1 - listed.values)
        cells = np.arange(len(chances)), chances.argmin(axis=1)
        return listed.classes_at(*cells), chances[cells]

    def _with_thresholds(self, listed: Shortlist) -> NDArray[np.float64]:
        """The probabilities, moved above 1 or below 0 where a threshold settles the matter."""
        if not self.thresholds:
            return listed.values
        ranks, rows = listed.values.copy(), np.arange(len(listed.values))[:, None]
        cells = rows, listed.columns_of(rows, np.array(list(self.thresholds)))
        ranks[cells] += np.where(ranks[cells] >= list(self.thresholds.values()), 2, -2)
        return ranks

    def ranked(self, listed: Shortlist, top_k: int | None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's classes, the given ones first, and how many to show: `top_k`, or else just the given ones."""
        ranks = self._with_thresholds(listed)
        shown = self(listed).sum(axis=1) if self.multi_label and not top_k else np.full(len(ranks), top_k or 1)
        most = min(int(shown.max(initial=1)), ranks.shape[1])
        return listed.classes_at(np.arange(len(ranks))[:, None], top_columns(ranks, most)), np.minimum(shown, most)

    def labels(self, probabilities: Iterable[Shortlist], classes: NDArray[Any]) -> NDArray[Any]:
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
