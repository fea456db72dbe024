"""Choosing, on labelled rows, a threshold for one class or a cut-off below which a model abstains."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_flag
from fastlearn._data import Batch
from fastlearn._inference._decision import Decision
from fastlearn._inference._evaluate import spelled
from fastlearn._inference._predictor import Predictor
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics import check_cutoff_goal, check_goal, choose_cutoff, choose_threshold

#: Takes batches and a number of threads. Returns the new decision, and a named tuple of what it achieves.
Search = Callable[[Iterable[Batch], int], tuple[Decision, Any]]


def threshold_search(predictor: Predictor, target: Any, abstain: bool, **goals: Any) -> Search:
    """The search for the one of the `goals` that is not None. A bad request is refused here, before data is read."""
    check_flag("abstain", abstain)
    predictor.refuse_grades("threshold. To keep the rows from some grade up, use `fastlearn filter --min-score`")
    goal = {name: value for name, value in goals.items() if value is not None}
    if not abstain:
        if "min_coverage" in goal:
            raise ParameterError("A minimum coverage is a goal for abstaining. Add --abstain.")
        if target is None:
            raise ParameterError("Name a class with --class, or use --abstain for all classes.")
        check_goal(**goal)
        return partial(_find_threshold, predictor, predictor.position_of(target), goal)
    if target is not None:
        raise ParameterError("Abstaining sets one cut-off for all classes, so it takes no --class.")
    if goal.keys() - {"min_precision", "min_coverage"}:
        raise ParameterError("The goal for abstaining must be a minimum precision or a minimum coverage.")
    check_cutoff_goal(**goal)
    if predictor.decision.multi_label:
        raise ParameterError("A multi-label model cannot abstain. Set a threshold for each label, with --class.")
    if "" in predictor.names:
        raise ParameterError("This model has a class with an empty name, which would look like no answer. Rename it.")
    return partial(_find_cutoff, predictor, goal)


def _find_threshold(
    predictor: Predictor, position: int, goal: dict[str, Any], batches: Iterable[Batch], threads: int
) -> tuple[Decision, Any]:
    name, parts = predictor.names[position], []
    for batch, probabilities in predictor.listing(position).assess(batches, threads):
        labels = spelled(batch.labels)
        owners = np.repeat(np.arange(batch.n_rows), np.diff(labels.starts))
        positive = np.bincount(owners[(np.array(labels.names, object) == name)[labels.codes]], minlength=batch.n_rows)
        parts.append((probabilities.value_of(position), positive > 0, batch.row_weights))
    scores, truth, weights = _joined(parts)
    found = choose_threshold(scores, truth, weights=weights, **goal)
    return predictor.decision.with_threshold(position, float(found.threshold)), found


def _find_cutoff(
    predictor: Predictor, goal: dict[str, Any], batches: Iterable[Batch], threads: int
) -> tuple[Decision, Any]:
    parts = []
    for batch, probabilities in predictor.assess(batches, threads):
        labels = spelled(batch.labels)
        if not labels.one_each:
            raise DataError("Some rows have no label or several, but the model gives exactly one to each row.")
        best, sureness = probabilities.best()
        parts.append((sureness, best == predictor.classes_of(labels), batch.row_weights))
    scores, right, weights = _joined(parts)
    found = choose_cutoff(scores, right, weights=weights, **goal)
    return predictor.decision.with_cutoff(found.threshold), found


def _joined(parts: Iterable[tuple[NDArray[Any], ...]]) -> list[NDArray[Any]]:
    if not (columns := [np.concatenate(column) for column in zip(*parts, strict=True)]):
        raise DataError("There are no labelled rows to choose a threshold on.")
    return columns
