"""Teaching a model one batch of a stream."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_flag
from fastlearn._data import Batch, DataStats, Examples, Rows, check_matrix, counting, ones, stack_rows
from fastlearn._features import FeatureExtractor, TextFeatures
from fastlearn._inference import Predictor
from fastlearn._labels import LabelIndex
from fastlearn._learning import Learner
from fastlearn._system import map_ahead
from fastlearn._training._corpus import choose_features
from fastlearn._training._eviction import give_slots
from fastlearn._training._recipes import Settings
from fastlearn._training._ripening import TELLING_ROWS, ripened_rules, suited_to_characters
from fastlearn._training._stats import CorpusStats
from fastlearn.errors import ParameterError

_FEW_ROWS = 16
_ONE_ROW, _ONE_WEIGHT = counting(2), ones(1)


def take_drift_setting(predictor: Predictor, settings: Settings) -> None:
    """Of a trained learner's settings, this one may change between two runs of a stream."""
    learner, wanted = streaming(predictor), settings.params.get("follow_drift")
    if wanted is not None and wanted != getattr(learner.settings, "follow_drift", wanted):
        check_flag("follow_drift", wanted)
        learner.change("follow_drift", wanted)


def train_step(
    previous: Predictor | None, batch: Batch, settings: Settings, layout: dict[str, Any] | None = None
) -> Predictor:
    """Learn a batch, with the IDF so far. A model that exists is changed in place, unless it refuses the batch."""
    assert batch.labels is not None
    predictor = previous or _new_predictor(batch, settings, layout or {})
    features, learner, labels = predictor.features, streaming(predictor), batch.labels
    classes, multi_label, stats = learner.classes, learner.multi_label, None
    if (positions := predictor.known_classes(labels)) is None:
        stats = CorpusStats(features, LabelIndex(classes if previous else None), predictor.layout)
        codes, multi_label = (
            stats.labels.encode(labels),
            stats.is_multi_label(multi_label if previous else settings.multi_label),
        )
        stats.check_labels(multi_label)
        learner.check_multi_label(multi_label)
        classes, places, _ = stats.labels.sorted()
        positions = places[codes]
    rows = _extracted(features, batch, settings.budget.threads)
    if learner.needs_counts and features.has_negative(rows):
        check_matrix(rows, learner.name)
    predictor.decision.warn_of_change("this batch")
    if ripened := ripened_rules(predictor, rows, multi_label, settings):
        assert isinstance(features, TextFeatures)
        features.rules = ripened
        rows = _extracted(features, batch, settings.budget.threads)
    features.observe(rows)
    features.sample(batch.inputs)
    weights, plan = batch.row_weights, None
    if ripened or not learner.has_plan_for(classes, features.width + rows.columns.size):
        sizes = rows.n_rows, rows.nnz + rows.n_rows * features.added_entries, features.wanted_width(rows)
        totals = Examples(rows, positions, labels.starts, weights).class_totals(len(classes), multi_label)
        data = DataStats(*sizes, totals, multi_label, features.normalised, features.tabular)
        plan = settings.plan(learner, data, features if ripened or not previous else None, stream=True)
        plan = suited_to_characters(learner, plan, settings) if ripened else plan
    give_slots(features, previous, rows, (plan or learner.plan).most_features, settings)
    if stats:
        predictor.expect(classes, multi_label, stats.labels.none)
    rows = features.transform_observed(rows)
    if plan or rows.width > learner.columns.size:
        learner.multi_label = multi_label
        learner.make_room(classes, learner.columns.widened(rows.width), plan)
    learner.learn_batch(learner.unsorted(Examples(rows, positions, labels.starts, weights)))
    predictor.rows += len(weights)
    predictor.total_weight += len(weights) if batch.weights is None else float(batch.weights.sum())
    return predictor


def learn_message(predictor: Predictor, inputs: Any, labels: Any) -> bool:
    """`train_step` for a list of one document of a known class, in a third of the time. False for anything more."""
    if not (type(inputs) is type(labels) is list and len(inputs) == len(labels) == 1):
        return False
    (text,), (label,) = inputs, labels
    if type(text) is not str or type(label) not in (str, int, bool):
        return False
    learner, position = predictor.learner, predictor.class_named(label)
    plan = learner.plan
    if position is None or not (plan and plan.stream and predictor.decision.takes_best):
        return False
    if predictor.rows + 1 == TELLING_ROWS or "grades" in predictor.layout:
        return False
    most = min(plan.most_slots, plan.most_features or 0)
    if most <= 0 or not (found := predictor.features.of_message(text, most)):
        return False
    if (rows := found[0]).width > learner.columns.size:
        learner.make_room(learner.classes, learner.columns.widened(rows.width))
    learner.learn_batch(Examples(rows, _label_array(position), _ONE_ROW, _ONE_WEIGHT))
    predictor.rows += 1
    predictor.total_weight += 1
    return True


@functools.lru_cache(1024)
def _label_array(position: int) -> NDArray[np.int32]:
    return np.array((position,), np.int32)


def _new_predictor(batch: Batch, settings: Settings, layout: dict[str, Any]) -> Predictor:
    learner, *others = (require_streaming(member.new_learner()) for member in settings.members)
    if others:
        raise ParameterError("A stream trains one model, and no mean of several.")
    return Predictor(choose_features(iter([batch]), settings)[0], learner, layout=layout)


def _extracted(features: FeatureExtractor, batch: Batch, threads: int) -> Rows:
    if batch.inputs.n_rows <= _FEW_ROWS:
        return features.extract(batch.inputs)
    parts = [part.inputs for part in Batch(batch.inputs).parts()]
    return stack_rows(list(map_ahead(features.extract, parts, min(threads, len(parts)))))


def streaming(predictor: Predictor) -> Any:
    """The model's `OnlineLearner`."""
    if predictor.is_compact:
        raise ParameterError("A compact model is for serving only. Go on from the model that it was made from.")
    return require_streaming(predictor.learner)


def require_streaming(learner: Learner) -> Any:
    if not learner.streams:
        raise ParameterError(
            f"{learner.name} learns from all its rows at once, so it cannot go on learning or save as it goes. Train "
            "it again on all the data. For a model that can go on, pass --model svm."
        )
    return learner
