"""The stages of training as tasks. Each works on a copy of its learner, so that it can be run again after a failure."""

import copy
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from fastlearn._cluster._exchange import own_validation_rows
from fastlearn._cluster._partitions import Shared
from fastlearn._cluster._pool import Future, WorkerPool
from fastlearn._data import Dataset, Split
from fastlearn._learning import Sample, Schedule, ValidationRows


def changed(learner: Any, method: str, *arguments: Any) -> Any:
    """A copy of the learner on which a method has been called."""
    getattr(new := copy.deepcopy(learner), method)(*arguments)
    return new


def merged(learner: Any, other: Any) -> Any:
    return changed(learner, "merge_copy", other)


def measure(learner: Any, shared: Shared, sample: Dataset) -> Any:
    """The sample has the class totals of all the rows, and now their class weights."""
    return changed(learner, "measure", replace(shared.space.data, class_totals=sample.class_totals), sample)


def count_features(learner: Any, shared: Shared, data: Dataset) -> list[NDArray[Any]]:
    return copy.deepcopy(learner).count_features(Schedule(data, replace(learner.plan, shuffle=False)).training_rows())


def prepare(learner: Any, shared: Shared, sample: Dataset, counts: list[NDArray[Any]]) -> Any:
    return changed(learner, "prepare", shared.space.data, sample, counts)


def learn(learner: Any, shared: Shared, data: Dataset, number: int, without: Split | None) -> Any:
    """Learn some of the rows of pass `number`."""
    return changed(learner, "learn", Schedule(data, replace(learner.plan, reserved=without)).all_rows(number))


def find_sample(pool: WorkerPool, shared: Future, learner: Future, readers: int) -> Future:
    """The validation rows of all partitions, or None if there are none."""
    parts = pool.each(own_validation_rows, [(shared, k, learner) for k in range(readers)])
    return pool.run(0, _sample_of, pool.reduce(ValidationRows.merged, parts))


def _sample_of(found: ValidationRows) -> Sample | None:
    return found.sample() if found.n_rows else None


def validation_loss(learner: Any, sample: Sample) -> float:
    return learner.quality(sample.weighted)[0]


def validate(learner: Any, sample: Sample | None) -> Any:
    new = copy.deepcopy(learner)
    new.learn(new.validate(sample))
    return new
