"""Making room for new features in a model whose table is full, by evicting the least useful ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Rows
from fastlearn._features import FeatureExtractor
from fastlearn._inference import Predictor
from fastlearn._learning import Learner
from fastlearn._system import keep_interrupts
from fastlearn._training._recipes import Settings

_MOST_EVICTED = 0.3  # the share of the table that new features can take at once
_LEAST_EVICTED = 0.1  # in a stream, so that small batches rarely pay for a pass over the table
_AT_ONCE = 1 << 18  # weights


def give_slots(
    features: FeatureExtractor, previous: Predictor | None, batch: Rows | None, most: int | None, settings: Settings
) -> int:
    """Give slots to the features observed, or to those of a `batch`, up to `most`. Returns how many get none."""
    may_fill = most and not (batch and features.width + batch.columns.size <= most)
    made_room = bool(previous and most and may_fill and _make_room(previous, batch, most))
    left_out = features.select(batch, most, settings.recipe.least_documents)
    if previous and left_out and not made_room:
        _tell(previous, batch, f"{left_out:,} features are not learned", warn=True)
    return left_out


def _make_room(predictor: Predictor, batch: Rows | None, most: int) -> bool:
    """Before the features observed, or those of one `batch`, get slots: evict so that there can be `most` at the end.

    Returns whether it has seen to the new features. Not all features and learners can give up slots.
    """
    features, learner = predictor.features, predictor.learner
    in_step = learner.columns.size == features.width  # not after an interrupt
    if not (in_step and learner.evicts) or (newcomers := features.newcomers(batch)) is None:
        return False
    if features.width + newcomers <= most:
        return True
    room = min(max(newcomers, int(_LEAST_EVICTED * most) if batch else 0), int(_MOST_EVICTED * most))
    if (evicted := features.width + room - most) <= 0:
        _tell(predictor, batch, "the rarest of the new features are not learned")
        return True
    kept = np.sort(np.argpartition(_usefulness(features, learner), evicted)[evicted:])
    with keep_interrupts(defer=True):  # the two must agree on the slots
        learner.evict(kept)
        features.keep(kept)
    _tell(predictor, batch, f"the {evicted:,} least useful features make way for new ones")
    return True


def _tell(predictor: Predictor, batch: Rows | None, what: str, warn: bool = False) -> None:
    """A stream is told once."""
    if batch is None or not predictor.is_full:
        predictor.is_full, monitor = True, current_monitor()
        (monitor.warn if warn else monitor.notify)(
            f"The model's table is full, so {what}. Raise --memory to keep more."
        )


def _usefulness(features: FeatureExtractor, learner: Learner) -> NDArray[np.floating]:
    """How much each slot has moved the scores: its summed squared values, times its squared weights.

    Each also gets the median's weights, since a feature that came late has had little time to earn its own.
    """
    guide, centre = features.pruning_guide(), len(learner.classes) > 2 and not learner.multi_label
    assert guide
    weights = np.concatenate([part for form in learner.form_pieces() for part in _squares(form.weights, centre)])
    return guide[0] * (weights + np.median(weights))


def _squares(weights: Any, centre: bool) -> list[NDArray[Any]]:
    """Each slot's summed squared weights. With one label a row, what all classes share counts for nothing."""
    if isinstance(weights, Rows):
        parts = (weights.slice(*cut).trimmed() for cut in weights.cuts(_AT_ONCE))
        return [
            np.bincount(np.repeat(np.arange(part.n_rows), np.diff(part.starts)), np.square(part.values), part.n_rows)
            for part in parts
        ]
    tables = np.array_split(weights, weights.size // _AT_ONCE + 1)
    centred = (table - table.mean(axis=1, keepdims=True) * centre for table in tables)
    return [np.einsum("ij,ij->i", table, table) for table in centred]
