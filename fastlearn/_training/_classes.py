"""Renaming and dropping a model's classes, and reading further rows to match."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlearn._data import Batch, Labels, starts_of
from fastlearn._inference import Predictor
from fastlearn._labels import LabelIndex, spelling
from fastlearn._learning import relabelled
from fastlearn._training._stream import streaming


@dataclass(frozen=True)
class Relabelling:
    """The `former` classes, and what a label that names one now stands for, or None."""

    former: LabelIndex
    names: list[str | None]

    @classmethod
    def apply(cls, predictor: Predictor, renamed: Any, dropped: Any) -> "Relabelling":
        """Change the model's classes. If that is refused, nothing has changed."""
        predictor.refuse_grades("classes to rename or drop")
        former, decision = streaming(predictor), predictor.decision
        learner, positions = relabelled(former, renamed, dropped)
        if positions.min() < 0:
            decision.warn_of_change("dropping classes")
        thresholds = {int(positions[k]): value for k, value in decision.thresholds.items() if positions[k] >= 0}
        if not decision.multi_label:
            predictor.total_weight -= min(float(former.class_totals[positions < 0].sum()), predictor.total_weight)
        predictor.learner, predictor.decision = learner, replace(decision, thresholds=thresholds)
        names, before = predictor.names, LabelIndex(former.classes)
        still = LabelIndex(learner.classes).known(before.names)  # a name that another class has taken means that one
        return cls(
            before, [names[k] if k >= 0 else None for k in np.where(np.less(still, 0), positions, still).tolist()]
        )

    def of_rows(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches with the new names, and without the rows that have only dropped labels."""
        for batch in batches:
            assert batch.labels
            given, codes, starts = batch.labels.names, batch.labels.codes, batch.labels.starts
            known = zip(given, self.former.known(given), strict=True)
            names = [spelling(name) if code < 0 else self.names[code] for name, code in known]
            is_kept = np.array([name is not None for name in names], bool)[codes]
            counts = np.diff(starts_of(is_kept)[starts])
            labels = Labels.of(names, codes[is_kept], starts_of(counts)).joined([])
            if (rows := np.flatnonzero((counts > 0) | (np.diff(starts) == 0))).size:
                yield replace(batch, labels=labels).take(rows)
