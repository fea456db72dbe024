"""What training yields, and how it predicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Classifier, Section, dump_estimator, in_parts, restore_estimator, spelling
from fastlearn._data import Batch, Labels, Rows, Texts
from fastlearn._system import map_ahead
from fastlearn.features import Features, TextFeatures, restore_features
from fastlearn.inference._compact import CompactLinear
from fastlearn.inference._decision import Decision
from fastlearn.inference._words import Words

ENOUGH_KNOWN = 0.1  # a document of which less than this share is known leans towards the classes' priors
_MOST_PROBABILITIES = 1 << 21  # in one batch


@dataclass
class Predictor:
    features: Features
    learner: Classifier
    decision: Decision = field(default_factory=Decision)
    words: Words | None = None
    #: How the training file was read, so that later files are read alike.
    layout: dict[str, Any] = field(default_factory=dict)
    rows: int = 0
    total_weight: float = 0.0
    #: Rows learned in the latest run, and the accuracy then on rows that it had not learned.
    curve: list[tuple[int, float]] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The classes as a file spells them."""
        return [spelling(label) for label in self.learner.classes_.tolist()]

    def probabilities(self, inputs: Texts | Rows) -> NDArray[np.float64]:
        return self.probabilities_of(self.features.extract(inputs))

    def probabilities_of(self, extracted: Rows) -> NDArray[np.float64]:
        learner = self.learner
        rows, known = self.features.prepare(extracted)
        if len(learner.classes_) == 1 and not learner._multi_label:
            return np.ones((rows.n_rows, 1))
        probabilities = learner._probabilities(learner._columns.translate(rows))
        if known is not None and known.size and known.min() < ENOUGH_KNOWN:
            # The intercepts alone are no estimate of the priors: they only ever acted together with words.
            unsure = np.flatnonzero(known < ENOUGH_KNOWN)
            trust = known[unsure, None].astype(np.float64) / ENOUGH_KNOWN
            priors = learner._class_totals / (self.total_weight or 1)
            priors = priors.clip(0, 1) if learner._multi_label else (priors + 1e-12) / (priors + 1e-12).sum()
            probabilities[unsure] = trust * probabilities[unsure] + (1 - trust) * priors
        return probabilities

    def parts(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches, cut so that the probabilities of each take little memory."""
        most_rows = _MOST_PROBABILITIES // len(self.learner.classes_) + 1
        return (part for batch in batches for part in in_parts(batch, most_rows))

    def assess(self, batches: Iterable[Batch], threads: int) -> Iterator[tuple[Batch, NDArray[np.float64]]]:
        """Batches with their probabilities, worked out on threads."""
        return map_ahead(lambda part: (part, self.probabilities(part.inputs)), self.parts(batches), threads)

    def settle_words(self) -> None:
        if self.words and isinstance(self.features, TextFeatures):
            self.words.settle(self.features, self.learner)

    def __getstate__(self) -> dict[str, Any]:
        self.settle_words()  # so that no pickle holds training text
        return self.__dict__

    def dump(self) -> dict[str, Any]:
        self.settle_words()
        learner = self.learner
        return {
            "features": self.features.dump(),
            **(
                {"compact": learner._dump()}
                if isinstance(learner, CompactLinear)
                else {"learner": dump_estimator(learner)}
            ),
            "decision": self.decision.dump(),
            "words": self.words and self.words.dump(),
            "layout": self.layout,
            "curve": np.array(self.curve, np.float64).reshape(-1, 2),
            "rows": self.rows,
            "total_weight": self.total_weight,
        }

    @classmethod
    def restore(cls, state: Section) -> "Predictor":
        features = restore_features(state.section("features"))
        if "compact" in state:
            learner: Any = CompactLinear()
            learner._restore(state.section("compact"))
        else:
            learner = restore_estimator(state.section("learner"))
        if not isinstance(learner, Classifier) or not learner.__sklearn_is_fitted__():
            state.refuse("has no trained learner")
        if learner._columns.columns.max(initial=0) >= max(features.ids.size, 1):
            state.refuse("has weights for features that it lacks")
        decision = Decision.restore(state.section("decision"), len(learner.classes_))
        words = Words.restore(state.section("words")) if "words" in state else None
        layout, rows, total_weight = state.value("layout", dict), state.integer("rows"), state.number("total_weight", 0)
        curve = [(int(x), y) for x, y in state.array("curve", np.float64, (None, 2), low=0).tolist()]
        return cls(features, learner, decision, words, layout, rows, total_weight, curve)


def spelled(labels: Labels | None) -> Labels:
    """The labels as a file spells them."""
    assert labels is not None
    return Labels([spelling(name) for name in labels.names], labels.codes, labels.starts)
