"""The training loop, which one machine and a cluster both run: passes, early stopping and calibration."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from fastlearn._core._schedule import Plan, Schedule
from fastlearn._data import Dataset, Examples, Progress, Visit, stack_examples

_CHECKED_PASSES = (1, 2, 4)
_WORSE = 1.005  # a smaller rise in the loss often comes with a better accuracy
_FIRST_REPORT, _REPORTED_ROWS = 200, 500
_REPORTED_SCORES = 1 << 21  # with very many classes, a report is on fewer rows


class Runner(Protocol):
    """Takes a learner to its rows, wherever they are."""

    def prepare(self) -> None:
        """Let the learner measure a sample of the rows, and count features if it plans to."""

    def learn(self, number: int, all_rows: bool) -> None:
        """Make pass `number`, without the rows held out unless `all_rows`."""

    def validation_loss(self) -> float: ...
    def restart(self, passes: int) -> None: ...
    def calibrate(self) -> None: ...


def run_passes(plan: Plan, runner: Runner) -> None:
    """With wrong labels, later passes learn them by heart. Training then starts again with the passes that did best."""
    runner.prepare()
    best = (np.inf, 0)
    for number in range(plan.first_passes):
        runner.learn(number, all_rows=False)
        if plan.early_stopping and number + 1 in _CHECKED_PASSES:
            loss = runner.validation_loss()
            best = min(best, (loss, number + 1))
            if loss > _WORSE * best[0]:
                plan = replace(plan, passes=best[1])
                runner.restart(plan.passes)
                for again in range(plan.first_passes):
                    runner.learn(again, all_rows=False)
                break
    runner.calibrate()
    for number in range(plan.first_passes, plan.passes):
        runner.learn(number, all_rows=True)


def loss_on(classifier: Any, visits: Iterator[Visit]) -> float:
    return (classifier._validate(stack_examples([examples.take(order) for examples, order in visits])) or (0, 0))[0]


class LocalRunner:
    """The `Runner` of a `StreamingClassifier` whose rows are on this machine. It reports the progress."""

    def __init__(self, classifier: Any, data: Dataset, plan: Plan) -> None:
        self._classifier, self._data, self._plan, self._schedule = classifier, data, plan, Schedule(data, plan)
        self._sampled: list[Examples] = []
        self._preview: Examples | None = None
        self._count_from_zero(plan.passes)

    def _count_from_zero(self, passes: int) -> None:
        self._done, self._total, self._score_at = 0, passes * self._data.n_rows, _FIRST_REPORT * self._plan.batch_size

    def prepare(self) -> None:
        classifier, data, plan = self._classifier, self._data, self._plan
        classifier._measure(data, plan, data)
        counts = classifier._count_features(self._schedule.training_rows()) if plan.counts_features else []
        classifier._prepare(data, plan, data, counts, 1)
        if data.listener and plan.whole:
            self._preview = self._schedule.held_out_sample(
                min(_REPORTED_ROWS, max(_REPORTED_SCORES // len(data.class_totals), 50))
            )

    def learn(self, number: int, all_rows: bool) -> None:
        visits = self._schedule.all_rows(number) if all_rows else self._schedule.training_rows(number)
        self._classifier._learn(self._data, self._reported(visits))

    def validation_loss(self) -> float:
        return loss_on(self._classifier, self._schedule.held_out_rows())

    def restart(self, passes: int) -> None:
        self._classifier._restart(passes)
        self._count_from_zero(passes)

    def calibrate(self) -> None:
        self._preview = None
        if self._plan.sampled is None:
            self._classifier._calibrate(self._reported(self._schedule.held_out_rows()))
        else:
            self._classifier._calibrate([(stack_examples(self._sampled), np.argsort(np.argsort(self._plan.sampled)))])

    def _reported(self, visits: Iterator[Visit]) -> Iterator[Visit]:
        """The visits, with a report after each. At intervals that double, it has the scores on some held-out rows."""
        for examples, order in visits:
            if self._plan.sampled is not None:
                places = np.sort(self._plan.sampled) - self._done
                self._sampled.append(examples.take(places[(places >= 0) & (places < len(order))]))
            while len(order):
                size = max(self._score_at - self._done, 1) if self._preview else len(order)
                part, order, scores = order[:size], order[size:], None
                yield examples, part
                self._done += len(part)
                if self._preview and self._done >= self._score_at:
                    scores, size = self._classifier._validate(self._preview), self._plan.batch_size
                    self._score_at += min(self._done, self._total // 5 // size * size + size)
                self._data.report(Progress(self._done / self._total, self._done, *scores or ()))
