"""What training yields, and how it predicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Classifier, Learner, Section, dump_estimator, restore_estimator, spelling
from fastlearn._data import Batch, Inputs, Rows
from fastlearn._system import map_ahead
from fastlearn.features import EXTRACTORS, FeatureExtractor, FeatureNames, NumericFeatures
from fastlearn.inference._compact import CompactLinear
from fastlearn.inference._decision import Decision
from fastlearn.inference._top_features import top_features

ENOUGH_KNOWN = 0.1  # a document of which less than this share is known leans towards the classes' priors
_MOST_PROBABILITIES = 1 << 21  # in one batch
_FEW_ROWS = 16


@dataclass
class Predictor:
    features: FeatureExtractor
    learner: Learner
    decision: Decision = field(default_factory=Decision)
    #: How the training file was read, so that later files are read alike.
    layout: dict[str, Any] = field(default_factory=dict)
    rows: int = 0
    total_weight: float = 0.0
    #: Rows learned in the latest run, and the accuracy then on rows that it had not learned.
    curve: list[tuple[int, float]] = field(default_factory=list)

    @classmethod
    def of(cls, classifier: Classifier) -> "Predictor":
        """The predictor of numeric rows that a fitted classifier makes. It takes over the classifier."""
        learner = Learner(classifier)
        total = float(learner.class_totals.sum())
        return cls(NumericFeatures(learner.detach_columns()), learner, rows=round(total), total_weight=total)

    @property
    def names(self) -> list[str]:
        """The classes as a file spells them."""
        return [spelling(label) for label in self.learner.classes.tolist()]

    @property
    def schema(self) -> dict[str, Any]:
        """What a reader needs to read a file for this model."""
        return {**self.layout, "kind": self.features.kind, "multi_label": self.decision.multi_label}

    @property
    def is_compact(self) -> bool:
        return isinstance(self.learner.estimator, CompactLinear)

    @property
    def most_rows(self) -> int:
        """The rows of a batch whose probabilities take little memory."""
        return _MOST_PROBABILITIES // len(self.learner.classes) + 1

    def probabilities(self, inputs: Inputs) -> NDArray[np.float64]:
        return self.probabilities_of(self.features.extract(inputs))

    def probabilities_of(self, extracted: Rows) -> NDArray[np.float64]:
        rows, known = self.features.transform(extracted)
        probabilities = self.learner.probabilities(rows)
        if known is not None and known.size and known.min() < ENOUGH_KNOWN:
            # The intercepts alone are no estimate of the priors: they only ever acted together with words.
            unsure = np.flatnonzero(known < ENOUGH_KNOWN)
            trust = known[unsure, None].astype(np.float64) / ENOUGH_KNOWN
            priors = self.learner.class_totals / (self.total_weight or 1)
            priors = priors.clip(0, 1) if self.learner.multi_label else (priors + 1e-12) / (priors + 1e-12).sum()
            probabilities[unsure] = trust * probabilities[unsure] + (1 - trust) * priors
        return probabilities

    def parts(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        return (part for batch in batches for part in batch.parts(self.most_rows))

    def assess(self, batches: Iterable[Batch], threads: int) -> Iterator[tuple[Batch, NDArray[np.float64]]]:
        """Parts of the batches with their probabilities, worked out on threads."""
        return map_ahead(lambda part: (part, self.probabilities(part.inputs)), self.parts(batches), threads)

    def probabilities_in_parts(self, inputs: Inputs, threads: int) -> Iterable[NDArray[np.float64]]:
        if inputs.n_rows <= _FEW_ROWS:
            return [self.probabilities(inputs) if inputs.n_rows else np.zeros((0, len(self.learner.classes)))]
        parts = list(self.parts([Batch(inputs)]))
        return (probabilities for _, probabilities in self.assess(parts, min(threads, len(parts))))

    def find_names(self) -> None:
        """Name the top features, and let go of the sample of training text."""
        if self.features.names and self.features.names.has_excerpts:
            slots, _ = top_features(self.learner, self.features)
            self.features.find_names(slots[slots >= 0])

    def info(self) -> dict[str, Any]:
        names, settings = self.names, self.learner.estimator.get_params(deep=False)
        return {
            "params": {name: value for name, value in settings.items() if name != "n_jobs"},
            "input": self.features.kind,
            **self.features.info(),
            "features": self.features.width,
            "rows": self.rows,
            "multi_label": self.decision.multi_label,
            "classes": names,
            "class_rows": dict(zip(names, self.learner.class_totals.tolist(), strict=True)),
            "thresholds": {names[position]: value for position, value in self.decision.thresholds.items()},
            **({} if self.decision.cutoff is None else {"abstain_below": self.decision.cutoff}),
            "words": self.features.names is not None,
        }

    def __getstate__(self) -> dict[str, Any]:
        self.find_names()  # so that no pickle holds training text
        return self.__dict__

    def dump(self) -> dict[str, Any]:
        self.find_names()
        estimator = self.learner.estimator
        return {
            "features": self.features.dump(),
            **({"compact": estimator.dump()} if self.is_compact else {"learner": dump_estimator(estimator)}),
            "decision": self.decision.dump(),
            "words": self.features.names and self.features.names.dump(),
            "layout": self.layout,
            "curve": np.array(self.curve, np.float64).reshape(-1, 2),
            "rows": self.rows,
            "total_weight": self.total_weight,
        }

    @classmethod
    def restore(cls, state: Section) -> "Predictor":
        saved = state.section("features")
        features = (EXTRACTORS.get(saved.value("kind", str)) or saved.refuse("is of no known kind")).restore(saved)
        if "words" in state:
            features.names = FeatureNames.restore(state.section("words"))
        if "compact" in state:
            estimator = CompactLinear.restore(state.section("compact"))
        else:
            estimator = restore_estimator(state.section("learner"))
        if not isinstance(estimator, Classifier) or not estimator.__sklearn_is_fitted__():
            state.refuse("has no trained learner")
        learner = Learner(estimator)
        if learner.columns.width > max(features.width, 1):
            state.refuse("has weights for features that it lacks")
        decision = Decision.restore(state.section("decision"), len(learner.classes))
        layout, rows, total_weight = state.value("layout", dict), state.integer("rows"), state.number("total_weight", 0)
        curve = [(int(x), y) for x, y in state.array("curve", np.float64, (None, 2), low=0).tolist()]
        return cls(features, learner, decision, layout, rows, total_weight, curve)
