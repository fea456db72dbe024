"""From a corpus to a predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import LabelIndex, Learner, current_monitor
from fastlearn._data import DataStats, Progress, Rows
from fastlearn.errors import DataError
from fastlearn.features import FeatureExtractor
from fastlearn.inference import Decision, Predictor
from fastlearn.training._corpus import Corpus, CorpusStats, Transform, transform_by
from fastlearn.training._eviction import make_room, tell_of_left_out
from fastlearn.training._recipes import Settings

_MANY_DUPLICATES, _DUPLICATE_SHARE = 50, 0.05  # fewer move a validation score by about a point at most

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
    #: The data as it would be if every feature had a slot, by which a learner chooses its storage.
    wanted: DataStats

    def positions_of(self, labels: LabelIndex) -> NDArray[np.int32]:
        """The position of each code of an index that was merged into ours."""
        return self.positions[self.labels.codes_of(labels)]

    def transform(self, own_labels: LabelIndex | None = None) -> Transform:
        """What turns extracted examples into the learner's. Their label codes are ours, or those of `own_labels`."""
        return transform_by(self.features, self.positions_of(own_labels) if own_labels else self.positions)

    def predictor(self, learner: Learner, previous: Predictor | None = None) -> Predictor:
        """The predictor that the learner will make, or the `previous` one brought up to date."""
        predictor = previous or Predictor(self.features, learner, layout=self.layout)
        places = np.searchsorted(self.classes, learner.classes) if predictor.decision.thresholds else np.arange(0)
        predictor.decision = Decision(
            self.data.multi_label,
            predictor.decision.at_least_one and not self.labels.none,
            {int(places[k]): threshold for k, threshold in predictor.decision.thresholds.items()},
            predictor.decision.cutoff,
        )
        predictor.rows += self.data.n_rows
        predictor.total_weight += self.total_weight
        return predictor


def fit(corpus: Corpus, learner: Learner, watch: Watch | None = None) -> Predictor:
    """Train a new learner, or the one of the model that the corpus continues, which is then changed in place.

    `watch` is shown the model and its count of rows as it learns. The models of one corpus share its document
    frequencies, so copy one before teaching it more.
    """
    previous, whole = corpus.previous, corpus.batch is None
    space = settle_space(
        corpus.stats, corpus.settings, learner, previous, corpus.batch and corpus.batch.rows, local=True
    )
    if previous:
        previous.decision.warn_of_change("this update" if whole else "this batch")
    predictor, data = space.predictor(learner, previous), corpus.dataset(space.features, space.positions, space.data)
    if whole:
        data.listener = _listener(predictor, watch)
    if whole and not previous:
        learner.fit(data, space.classes)
    else:
        learner.learn_more(data, space.classes, whole)
    if corpus.stats.sampled:
        _warn_of_duplicates(corpus.stats, learner)
    return predictor


def settle_space(
    stats: CorpusStats,
    settings: Settings,
    learner: Learner,
    previous: Predictor | None = None,
    batch: Rows | None = None,
    local: bool = False,
) -> FeatureSpace:
    """Check the rows' statistics, and give the features their slots as far as memory allows.

    The rows are `local` unless they lie on a cluster.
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
    features = stats.features if previous else stats.features.fresh(observed=True)
    outputs = len(classes) if len(classes) > 2 or multi_label else 1
    if local and not (learner.streams or multi_label):
        features.expect_classes(len(classes))
    if stats.sampled:
        features.select_all()
    width = features.width if stats.sampled else features.wanted_width(batch)
    wanted = DataStats(stats.n_rows, stats.nnz + stats.n_rows * features.added_entries, width, totals, multi_label)
    sparse_bytes = learner.allot(wanted, settings.budget.table)
    most = settings.budget.most_features(sparse_bytes or settings.recipe.weight_bytes * outputs)
    made_room = bool(previous and most and make_room(previous, batch, most))
    left_out = 0 if stats.sampled else features.select(batch, most, settings.recipe.least_documents)
    nnz = stats.nnz + stats.n_rows * features.added_entries
    data = DataStats(stats.n_rows, nnz, features.width, totals, multi_label, features.normalised, features.tabular)
    if not previous:
        settings.adapt(learner, features, data)
    elif left_out and not made_room:
        tell_of_left_out(previous, batch, left_out)
    if batch is None:
        _report(stats, data, 0 if previous else left_out, learner)
    return FeatureSpace(features, stats.labels, classes, positions, data, stats.layout, stats.total_weight, wanted)


def _report(stats: CorpusStats, data: DataStats, left_out: int, learner: Learner) -> None:
    monitor, rows = current_monitor(), stats.n_rows + stats.held_out
    if left_out:
        monitor.notify(
            f"To bound memory, the {data.width:,} commonest features are learned and {left_out:,} rarer ones are not. "
            "Raise --memory to keep more."
        )
    kind = "labels, several to a row" if data.multi_label else "classes"
    monitor.notify(f"{rows:,} rows, {len(data.class_totals):,} {kind}, {data.width:,} features")
    if not stats.sampled:
        _warn_of_duplicates(stats, learner)


def _warn_of_duplicates(stats: CorpusStats, learner: Learner) -> None:
    monitor, rows, duplicates = current_monitor(), stats.n_rows + stats.held_out, stats.duplicates.count
    if (stats.held_out or learner.validates) and duplicates >= max(_MANY_DUPLICATES, _DUPLICATE_SHARE * rows):
        monitor.warn(
            f"{'' if stats.duplicates.is_exact else 'About '}{duplicates:,} of the {rows:,} rows are duplicates of an "
            "earlier row. Validation rows can then have copies among the training rows, which makes their scores too "
            "good and the probabilities too confident. Unless new data repeats too, remove the copies."
        )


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
