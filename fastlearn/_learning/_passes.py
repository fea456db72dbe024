"""The training loop, which one machine and a cluster both run: passes, early stopping and calibration."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from fastlearn._data import Dataset, Progress, Visit
from fastlearn._learning._plan import HELD_OUT, Plan, first_passes_of
from fastlearn._learning._schedule import Schedule
from fastlearn._learning._validation import Sample

_LAST_CHECKED = 4  # pass; after later ones, the loss rises while the accuracy still improves
_WORSE = 1.005  # a smaller rise in the loss often comes with a better accuracy
_FIRST_REPORT, _REPORTED_ROWS, _FEWEST_REPORTED = 200, 500, 100
_REPORTED_SCORES = 1 << 21  # with very many classes, a report is on fewer rows


class Runner(Protocol):
    """Takes a learner to its rows, wherever they are."""

    def prepare(self) -> None:
        """Let the learner measure a sample of the rows, and count features if it plans to."""

    def learn(self, number: int, all_rows: bool) -> None:
        """Make pass `number`, without the rows held out unless `all_rows`."""

    def validation_loss(self) -> float: ...
    def restart(self, passes: int) -> None: ...

    def validate(self) -> None:
        """Score the validation rows, and learn those that were held out."""

    def finish(self) -> None: ...


def run_passes(plan: Plan, runner: Runner) -> None:
    """With wrong labels, later passes learn them by heart. Training then starts again with the passes that did best."""
    runner.prepare()
    best, passes, first_passes = (np.inf, 0), plan.passes, plan.first_passes
    for number in range(first_passes):
        runner.learn(number, all_rows=False)
        if plan.early_stopping and number + 1 in (1, 2, min(first_passes, _LAST_CHECKED)):
            loss = runner.validation_loss()
            best = min(best, (loss, number + 1))
            if loss > _WORSE * best[0]:
                passes, first_passes = best[1], first_passes_of(best[1])
                runner.restart(passes)
                for again in range(first_passes):
                    runner.learn(again, all_rows=False)
                break
    runner.validate()
    for number in range(first_passes, passes):
        runner.learn(number, all_rows=True)
    runner.finish()


class LocalRunner:
    """The `Runner` of an `OnlineLearner` whose rows are on this machine. It reports the progress."""

    def __init__(self, learner: Any, data: Dataset) -> None:
        self._learner, self._data, self._plan = learner, data, learner.plan
        self._schedule, self._batch = Schedule(data, self._plan, gathers=True), learner.batch_size
        self._sample: Sample | None = None
        self._previews = bool(data.listener and self._plan.validation == HELD_OUT)
        self._count_from_zero(self._plan.passes)

    def _count_from_zero(self, passes: int) -> None:
        self._done, self._total, self._score_at = 0, passes * self._data.n_rows, _FIRST_REPORT * self._batch

    def prepare(self) -> None:
        learner, data = self._learner, self._data
        learner.measure(data, data)
        counts = learner.count_features(self._counted_rows()) if self._plan.counts_features else []
        learner.prepare(data, data, counts)

    def _counted_rows(self) -> Iterator[Visit]:
        """This pass may end early, so it gathers no validation rows."""
        left = math.ceil(self._plan.counted_share * self._data.n_rows)
        for examples, order in Schedule(self._data, self._plan).training_rows():
            yield examples, order[:left]
            if (left := left - len(order)) <= 0:
                return

    def learn(self, number: int, all_rows: bool) -> None:
        schedule = self._schedule
        self._learner.learn(self._reported(schedule.all_rows(number) if all_rows else schedule.training_rows(number)))

    def validation_loss(self) -> float:
        assert self._schedule.found
        return self._learner.quality(self._schedule.found.sample().weighted)[0]

    def restart(self, passes: int) -> None:
        self._learner.restart(passes)
        self._count_from_zero(passes)

    def validate(self) -> None:
        self._previews, found = False, self._schedule.found
        self._sample = found.sample() if found and found.n_rows else None
        self._learner.learn(self._reported(self._learner.validate(self._sample)))

    def finish(self) -> None:
        self._learner.finish(self._sample)
        if self._done < self._total:  # some rows were reserved, or were copies of validation rows
            self._data.report(Progress(1.0, self._total))

    def _preview(self) -> tuple[float, ...]:
        """The scores on some of the validation rows, once enough have gone by."""
        found = self._schedule.found
        if not found or found.n_rows < max(min(_FEWEST_REPORTED, self._plan.validation_rows // 2), 1):
            return ()
        most = min(_REPORTED_ROWS, max(_REPORTED_SCORES // len(self._data.class_totals), 50))
        return self._learner.quality(found.first(most))

    def _reported(self, visits: Iterable[Visit]) -> Iterator[Visit]:
        """The visits, with a report after each. At intervals that double, it has the scores on some held-out rows."""
        for examples, order in visits:
            while len(order):
                size = max(self._score_at - self._done, 1) if self._previews else len(order)
                part, order = order[:size], order[size:]
                yield examples, part
                self._done += len(part)
                scores: tuple[float, ...] = ()
                if self._previews and self._done >= self._score_at:
                    scores = self._preview()
                    self._score_at += min(self._done, (self._total // 5 // self._batch + 1) * self._batch)
                self._data.report(Progress(self._done / self._total, self._done, *scores))
