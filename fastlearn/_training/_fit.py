"""From a corpus to a predictor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Census, DataStats, Progress
from fastlearn._features import FeatureExtractor
from fastlearn._inference import Predictor
from fastlearn._labels import LabelIndex
from fastlearn._learning import Learner, Plan
from fastlearn._training._corpus import Corpus, Transform, transform_by
from fastlearn._training._eviction import give_slots
from fastlearn._training._recipes import Settings
from fastlearn._training._stats import CorpusStats
from fastlearn.errors import DataError

Watch = Callable[[Predictor, int], None]


@dataclass
class FeatureSpace:
    """The features and classes that a learner gets, settled from the statistics of all the rows."""

    features: FeatureExtractor
    labels: LabelIndex
    classes: NDArray[Any]
    #: Each label code's position among the classes.
    positions: NDArray[np.int32]
    data: DataStats
    layout: dict[str, Any]
    total_weight: float
    plan: Plan

    def positions_of(self, labels: LabelIndex) -> NDArray[np.int32]:
        """The position of each code of an index that was merged into ours."""
        return self.positions[self.labels.codes_of(labels)]

    def transform(self, own_labels: LabelIndex | None = None) -> Transform:
        """What turns extracted examples into the learner's. Their label codes are ours, or those of `own_labels`."""
        return transform_by(self.features, self.positions_of(own_labels) if own_labels else self.positions)

    def predictor(self, learner: Learner, previous: Predictor | None = None) -> Predictor:
        """The predictor that the learner will make, or the `previous` one brought up to date."""
        predictor = previous or Predictor(self.features, learner, layout=self.layout)
        predictor.expect(self.classes, self.data.multi_label, self.labels.none)
        predictor.rows += self.data.n_rows
        predictor.total_weight += self.total_weight
        return predictor


def fit(corpus: Corpus, learner: Learner, watch: Watch | None = None) -> Predictor:
    """Train a new learner, or the one of the model that the corpus continues, which is then changed in place.

    `watch` is shown the model and its count of rows as it learns. The models of one corpus share its document
    frequencies, so copy one before teaching it more.
    """
    previous = corpus.previous
    space = settle_space(corpus.stats, corpus.settings, learner, previous)
    predictor, data = space.predictor(learner, previous), corpus.dataset(space.features, space.positions, space.data)
    data.listener = _listener(predictor, watch)
    if previous:
        previous.decision.warn_of_change("this update")
        previous.learner.train_more(data, space.classes, space.plan)
    else:
        learner.follow(space.plan)
        learner.train(data, space.classes)
    return predictor


def settle_space(
    stats: CorpusStats, settings: Settings, learner: Learner, previous: Predictor | None = None, workers: int = 0
) -> FeatureSpace:
    """Check the rows' statistics, make the plan, and give the features their slots as far as memory allows.

    The rows are on this machine, or else on so many `workers`.
    """
    multi_label = stats.is_multi_label(learner.multi_label if previous else settings.multi_label)
    stats.check_labels(multi_label)
    if not stats.n_rows:
        raise DataError("The holdout leaves no rows to learn from.")
    if stats.has_negative and learner.needs_counts:
        raise DataError(
            f"The data has negative values, and {learner.name} needs counts. Use another model, such as svm."
        )
    classes, positions, totals = stats.labels.sorted()
    features, census = stats.features if previous else stats.features.fresh(observed=True), Census()
    census.merge(stats.census, positions)
    if not (workers or learner.streams or multi_label):
        features.expect_classes(len(classes))
    if stats.sampled:
        features.select_all()
    width = features.width if stats.sampled else features.wanted_width(None)
    nnz = stats.nnz + stats.n_rows * features.added_entries
    data = DataStats(stats.n_rows, nnz, width, totals, multi_label, features.normalised, features.tabular, census)
    plan = settings.plan(learner, data, None if previous else features, stats.sampled, copies=workers or 1)
    left_out = 0 if stats.sampled else give_slots(features, previous, None, plan.most_features, settings)
    data = replace(data, width=features.width, nnz=stats.nnz + stats.n_rows * features.added_entries)
    _report(stats, data, 0 if previous else left_out)
    return FeatureSpace(features, stats.labels, classes, positions, data, stats.layout, stats.total_weight, plan)


def _report(stats: CorpusStats, data: DataStats, left_out: int) -> None:
    monitor, rows = current_monitor(), stats.n_rows + stats.held_out
    if left_out:
        monitor.notify(
            f"To bound memory, the {data.width:,} commonest features are learned and {left_out:,} rarer ones are not. "
            "Raise --memory to keep more."
        )
    kind = "labels, several to a row" if data.multi_label else "classes"
    monitor.notify(f"{rows:,} rows, {len(data.class_totals):,} {kind}, {data.width:,} features")


def _listener(predictor: Predictor, watch: Watch | None) -> Callable[[Progress], None]:
    """Passes the learner's progress on, and keeps its learning curve."""
    monitor, predictor.curve = current_monitor(), []

    def listen(progress: Progress) -> None:
        monitor.learning(progress)
        if predictor.curve and progress.rows < predictor.curve[-1][0]:  # the learner has started again
            predictor.curve.clear()
        if progress.accuracy is not None:
            predictor.curve.append((progress.rows, progress.accuracy))
        if watch:
            watch(predictor, progress.rows)

    return listen
