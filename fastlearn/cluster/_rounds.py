"""Linear models: in each round every lane learns some rows from the same weights, and the results are averaged.

The passes are those of one machine. The last rows in the order of their keys are the *probe*: most passes leave it
out, then the averaged model scores it, for its calibration, and learns it.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import SAMPLE_ROWS, ColumnIndex, Schedule, default_passes, head_passes
from fastlearn._data import KEY_RANGES, Dataset, Progress
from fastlearn.cluster._exchange import Block, exchange, own_rows, received_rows, split
from fastlearn.cluster._partitions import Job, Outline, Space
from fastlearn.cluster._pool import Future, WorkerPool
from fastlearn.cluster._shards import Share
from fastlearn.linear import _MOST_TO_EMPHASISE, NBSVM, OnlineLinear, PegasosSVM

_FEWEST_ROUNDS = 2  # for lanes that learn too little to be averaged only once...
_LITTLE = 16  # ...which is fewer entries than this for each feature
_MOST_ROUNDS = 16  # in a pass, unless blocks are exchanged
_ENTRIES_A_FEATURE = 128  # a lane learns this many in a round, so that averaging costs little beside it
_EXCHANGED_ENTRIES = 1 << 25  # the most that a lane receives for one task
_SAMPLE_ENTRIES = 1 << 22
_MOST_SKEW, _MOST_IMBALANCE = 0.05, 1.5


class _Plan(NamedTuple):
    lanes: int
    readers: int
    passes: int
    #: In each pass.
    rounds: int
    #: Whether lanes learn blocks from all lanes, because their own rows are no fair sample or no fair share.
    mixed: bool
    head: range
    probe: range

    @classmethod
    def of(cls, outline: Outline, lanes: int, passes: int | None) -> "_Plan":
        passes = passes or default_passes(outline)  # type: ignore[arg-type]
        probe_rows = min(outline.n_rows // 10, SAMPLE_ROWS)
        edge = int(np.searchsorted(outline.piece_starts, outline.n_rows - probe_rows))
        edge = min(edge, KEY_RANGES - 1) if probe_rows else KEY_RANGES
        mixed = outline.skew > _MOST_SKEW or max(outline.lane_rows) * lanes > _MOST_IMBALANCE * outline.n_rows
        entries = outline.nnz // (lanes * max(outline.width, 1))
        fewest = math.ceil(_FEWEST_ROUNDS / passes) if entries < _LITTLE else 1
        rounds = max(min(entries // _ENTRIES_A_FEATURE, _MOST_ROUNDS), fewest) if lanes > 1 else 1
        return cls(lanes, len(outline.lane_rows), passes, rounds, mixed, range(edge), range(edge, KEY_RANGES))

    def stretches(self, numbers: range, pieces: range, seed: int) -> Iterator[tuple[int, range]]:
        """Each round of these passes: its pass, and its pieces."""
        for number in numbers:
            parts = split(pieces, self.rounds)
            for k in np.random.default_rng([seed, number]).permutation(len(parts)):
                yield number, parts[k]


def deal(whole: Share, lanes: int) -> list[Share]:
    """Lanes that have rows from all over the input seldom need to exchange any."""
    return whole.interleaved(lanes)


def learn(pool: WorkerPool, job: Job, space: Future, outline: Outline) -> Future:
    new: Any = job.trainer.new_learner()
    plan, seed = _Plan.of(outline, pool.lanes, new.passes), job.trainer.seed
    model, done = _prepare(pool, space, outline, plan, new), 0

    def go_through(numbers: range, pieces: range) -> None:
        nonlocal model, done
        for number, part in plan.stretches(numbers, pieces, seed):
            model = _round(pool, space, outline, plan, model, number, part)
            done += int(outline.piece_starts[part.stop] - outline.piece_starts[part.start])
            pool.monitor.learning(Progress(done / (plan.passes * outline.n_rows), done))

    before = head_passes(plan.passes)
    go_through(range(before), plan.head)
    model = pool.run(0, _probe, space, model, *exchange(pool, space, plan.readers, [plan.probe])[0])
    go_through(range(before, plan.passes), range(KEY_RANGES))
    pool.monitor.learning(Progress(1.0, done, *pool.result(pool.submit(0, _quality, model)) or ()))
    return model


def _prepare(pool: WorkerPool, space: Future, outline: Outline, plan: _Plan, new: OnlineLinear) -> Future:
    """A model that has learned nothing, but has the units that all lanes are to use."""
    emphasised = getattr(new, "emphasis", 0) and outline.nnz <= _MOST_TO_EMPHASISE
    sample = plan.head if emphasised else plan.head[: math.ceil(KEY_RANGES * _SAMPLE_ENTRIES / (outline.nnz + 1))]
    counts = None
    if isinstance(new, NBSVM):
        counts = pool.reduce(np.add, pool.each(_count, [(space, lane, plan.head) for lane in range(plan.readers)]))
    return pool.run(0, _start, space, plan, counts, *exchange(pool, space, plan.readers, [sample])[0])


def _round(
    pool: WorkerPool, space: Future, outline: Outline, plan: _Plan, model: Future, number: int, part: range
) -> Future:
    if not plan.mixed:
        models = pool.each(_learn_own, [(space, model, number, lane, part) for lane in range(plan.readers)])
        return pool.reduce(_average, models)
    models = [model] * plan.lanes
    steps = math.ceil(outline.nnz * len(part) / (KEY_RANGES * plan.lanes * _EXCHANGED_ENTRIES))
    for step in split(part, steps):
        shares = split(step, plan.lanes)
        turn = number % plan.lanes
        blocks = exchange(pool, space, plan.readers, shares[turn:] + shares[:turn])
        models = pool.each(_learn_received, [(space, m, number, *b) for m, b in zip(models, blocks, strict=True)])
    return pool.reduce(_average, models)


def _weighted(learner: OnlineLinear, data: Dataset) -> Dataset:
    learner._weigh_classes(data)
    return data


def _count(space: Space, lane: int, pieces: range) -> NDArray[np.float32]:
    """How many of a lane's rows have each feature, in each class."""
    learner = _blank(space)
    for examples in _weighted(learner, own_rows(space, lane, pieces)).batches():
        learner._count([(examples, np.arange(examples.rows.n_rows))])
    return learner._counts


def _blank(space: Space) -> Any:
    learner: Any = space.job.trainer.new_learner()
    learner.classes_, learner._multi_label = space.classes, space.outline.multi_label
    learner._class_totals = space.class_totals.copy()
    learner._columns, learner.n_features_in_ = ColumnIndex.first(space.outline.width), space.outline.width
    learner._start()
    learner._fitted = True
    return learner


def _start(space: Space, plan: _Plan, counts: NDArray[np.float32] | None, *sample: Block) -> OnlineLinear:
    learner, outline = _blank(space), space.outline
    data = _weighted(learner, received_rows(space, sample))
    learner.n_iter_, learner._rows_seen = plan.passes, outline.n_rows
    learner._weight_seen = float(outline.n_rows if data.multi_label else data.class_totals.sum())
    data.nnz = outline.nnz  # which decides whether to emphasise
    if counts is not None:
        learner._counts = counts
        learner._set_scales(data)
    else:
        learner._choose_scales(Schedule(data, 1, space.job.trainer.seed, True, 1, 0), True)
        scales = learner._weights.scales
        if learner._scaled_rms and scales.any():  # a feature too rare for the sample must still be learned
            scales[scales == 0] = np.median(scales[scales != 0])
    rule = learner._rule(
        data, plan.passes * outline.n_rows // (1 if isinstance(learner, PegasosSVM) else plan.lanes) or 1
    )
    learner._weights.rule = rule._replace(bias_rate=rule.bias_rate * learner.fit_intercept)
    return learner


def _twin(model: OnlineLinear) -> Any:
    """A copy to change. A task leaves its arguments alone, since it may have to run again."""
    twin = copy.copy(model)
    twin._weights, twin._calibration = copy.deepcopy((model._weights, model._calibration))
    return twin


def _learn_own(space: Space, model: OnlineLinear, number: int, lane: int, pieces: range) -> OnlineLinear:
    return _learn(space, model, number, own_rows(space, lane, pieces))


def _learn_received(space: Space, model: OnlineLinear, number: int, *blocks: Block) -> OnlineLinear:
    return _learn(space, model, number, received_rows(space, blocks))


def _learn(space: Space, model: OnlineLinear, number: int, data: Dataset) -> OnlineLinear:
    learner = _twin(model)
    seed = space.job.trainer.seed + (number if learner.shuffle else 0)
    for examples, order in _weighted(learner, data).shuffled(seed):
        learner._weights.learn(examples, order, *_step_settings(learner))
    return learner


def _step_settings(learner: OnlineLinear) -> tuple[float, int]:
    """The weight of a row that counts once, and the rows in a step."""
    return learner._weight_seen / learner._rows_seen or 1.0, getattr(learner, "batch_size", 1)


def _average(one: OnlineLinear, other: OnlineLinear) -> OnlineLinear:
    learner = _twin(one)
    learner._weights.merge(other._weights, slice(None))
    return learner


def _probe(space: Space, model: OnlineLinear, *blocks: Block) -> OnlineLinear:
    learner = _twin(model)
    data = _weighted(learner, received_rows(space, blocks))
    learner._calibration.skip(space.outline.n_rows - data.n_rows)
    for visit, _ in Schedule(data, 1, space.job.trainer.seed, True, _step_settings(learner)[1], data.n_rows):
        learner._note_scores(learner._calibration, visit)
        learner._weights.learn(*visit, *_step_settings(learner))
    return learner


def _quality(model: OnlineLinear) -> tuple[float, float] | None:
    return model._quality()
