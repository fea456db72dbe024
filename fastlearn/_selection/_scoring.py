"""A trial's score on a fold, and how much of its lead over another trial could be chance."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._inference import Predictor, new_evaluation
from fastlearn._training import Lead, Predicted
from fastlearn.errors import ParameterError
from fastlearn.metrics import LOSSES, average_precision_score, roc_auc_score

#: How many blocks a fold's rows are cut into. The spread of the blocks' scores measures the noise.
BLOCKS = 8

_RANKINGS: dict[str, Callable[..., Any]] = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
_OF_SEVERAL_LABELS = ("precision_at_3", "precision_at_5")
_OF_GRADES = ("spearman", "rmse", "mae")
METRICS = (
    "accuracy",
    "macro_f1",
    "micro_f1",
    "precision_at_1",
    *_OF_SEVERAL_LABELS,
    "log_loss",
    *_RANKINGS,
    *_OF_GRADES,
)


class FoldScore(NamedTuple):
    score: float
    #: NaN for a block that has no score.
    blocks: NDArray[np.float64]


def check_metric(metric: str, n_classes: int, multi_label: bool, has_grades: bool) -> None:
    if (metric in _OF_GRADES) != has_grades:
        advice = "Grades are scored by spearman, rmse or mae." if has_grades else "It is for a model with --grades."
        raise ParameterError(f"These rows have no {metric}. {advice}")
    if metric in _RANKINGS and (n_classes != 2 or multi_label):
        raise ParameterError(f"{metric} needs two classes and one label a row. Try macro_f1 or log_loss.")
    if metric in _OF_SEVERAL_LABELS and not multi_label:
        raise ParameterError(f"{metric} needs several labels a row, and these rows have one. Try accuracy.")


def score_fold(metric: str, predictor: Predictor, parts: Iterable[Predicted], blocks: NDArray[np.intp]) -> FoldScore:
    """The metric on all these rows and on each block. `blocks` has each row's block, by its number."""
    if metric in _RANKINGS:
        return _score_ranking(metric, predictor, parts, blocks)
    evaluations, weights = [new_evaluation(predictor) for _ in range(BLOCKS)], np.zeros(BLOCKS)
    for part in parts:
        own = blocks[part.numbers]
        weights += np.bincount(own, part.weights, BLOCKS)
        for block in np.unique(own):
            part.take(np.flatnonzero(own == block)).add_to(evaluations[block], predictor)
    scores = [own.summary()[metric] if weight else math.nan for own, weight in zip(evaluations, weights, strict=True)]
    return FoldScore(functools.reduce(type(evaluations[0]).merge, evaluations).summary()[metric], np.array(scores))


def _score_ranking(
    metric: str, predictor: Predictor, parts: Iterable[Predicted], blocks: NDArray[np.intp]
) -> FoldScore:
    """How well one class's rows are ranked on top: the first's if it is clearly the rarer, and else the second's."""
    first, second = predictor.learner.class_totals
    rare = 0 if first < 0.9 * second else 1
    columns = []
    for numbers, truth, weights, probabilities, _ in parts:
        positive = (np.array(truth.names, object) == predictor.names[rare])[truth.codes]
        columns.append((positive, probabilities.value_of(rare), weights, blocks[numbers]))
    positive, scores, weights, own = map(np.concatenate, zip(*columns, strict=True))

    def score(rows: NDArray[np.bool_]) -> float:
        rows = rows & (weights > 0)
        if positive[rows].all() or not positive[rows].any():
            return math.nan
        return float(_RANKINGS[metric](positive[rows], scores[rows], sample_weight=weights[rows]))

    return FoldScore(score(own >= 0), np.array([score(own == block) for block in range(BLOCKS)]))


def mean_score(folds: Sequence[FoldScore]) -> float:
    scores = [fold.score for fold in folds if not math.isnan(fold.score)]
    return sum(scores) / len(scores) if scores else math.nan


def lead(metric: str, ours: Sequence[FoldScore], theirs: Sequence[FoldScore]) -> Lead:
    """On the folds that both have been scored on."""
    shared = min(len(ours), len(theirs))
    gain = mean_score(ours[:shared]) - mean_score(theirs[:shared])
    gaps = np.concatenate([our.blocks - their.blocks for our, their in zip(ours, theirs, strict=False)])
    return Lead.of(-gain if metric in LOSSES else gain, gaps[~np.isnan(gaps)])
