"""Coordinate search, in which each change races the best settings so far over the same folds."""

import math
import time
from dataclasses import dataclass, field

from fastlearn._core import current_monitor
from fastlearn._data import Progress
from fastlearn.errors import DataError, ParameterError
from fastlearn.selection._scoring import FoldScore, Lead, lead, mean_score
from fastlearn.selection._space import SEARCHED, Changes, described
from fastlearn.selection._stopping import Stopped, Stopwatch
from fastlearn.selection._validator import Validator

# In standard errors: the lead that a trial needs to go on after its first fold, to be followed, and at least to win.
_HOPELESS, _PROMISING, _BEYOND_NOISE = -0.5, 0.5, 2.0
_WANTED_TRIALS = 20  # where time is short, trials get fewer folds so that there can be this many
# Training on all rows is allowed this many times as long as reading and one fold, and saving once more, up to a limit.
_SAFETY, _LONGEST_SAVING = 1.5, 3.0


@dataclass
class Trial:
    #: Its settings, where they differ from the default ones.
    changes: Changes
    #: What its model chose on the first fold.
    chosen: Changes = field(default_factory=dict)
    folds: list[FoldScore] = field(default_factory=list)
    seconds: float = 0.0
    #: How long its model of all the rows would take.
    cost: float = 0.0
    #: finished, dropped, stopped or refused.
    status: str = "stopped"


class Search:
    """It ends at `deadline`, in time to train the `winner`; after `most` trials; or when no change helps."""

    def __init__(self, validator: Validator, deadline: float, most: float) -> None:
        self._validator, self._deadline, self._most = validator, deadline, most
        self._monitor, self._started = current_monitor(), time.monotonic()
        self._stopwatch = Stopwatch(self._show_progress)
        self.default = self.winner = self._best = Trial({})
        self.trials = [self.default]

    @property
    def interrupted(self) -> bool:
        return self._stopwatch.interrupted

    @property
    def settings(self) -> Changes:
        """The winner's. They state its passes, since on all the rows it might get fewer than it was scored with."""
        return {**self.winner.chosen, **self.winner.changes} if self.winner.changes else {}

    def lead(self, trial: Trial, other: Trial) -> Lead:
        return lead(self._validator.metric, trial.folds, other.folds)

    def run(self) -> None:
        self._stopwatch.deadline = self._deadline
        with self._stopwatch.running():
            self._run_default()
            followed = None
            while followed is not self._best:
                followed = self._best
                self._sweep()

    def _run_default(self) -> None:
        validator, trial = self._validator, self.default
        self._add_fold(trial)
        affordable = (self._deadline - time.monotonic()) / _WANTED_TRIALS / validator.fold_seconds
        validator.n_folds = max(int(min(validator.n_folds, affordable)), 1)
        while len(trial.folds) < validator.n_folds:
            self._add_fold(trial)
        if math.isnan(mean_score(trial.folds)):
            raise DataError(f"The validation rows have only one class, so they have no {validator.metric}.")
        trial.status = "finished"
        self._announce(trial)

    def _sweep(self) -> None:
        """Go along each path for as long as that helps. Once one has helped, the setting's other paths are left."""
        for name in SEARCHED:
            start = self._best
            for path in self._validator.space.paths(name, start.changes):
                for changes in path:
                    trial = self._try(changes)
                    if trial.status != "finished" or self.lead(trial, self._best).gain < 0:
                        break
                if self._best is not start:
                    break

    def _try(self, changes: Changes) -> Trial:
        """A new trial of these settings, or the old one."""
        for trial in self.trials:
            if trial.changes == changes:
                return trial
        if len(self.trials) >= self._most:
            raise Stopped
        self._stopwatch.check()
        self.trials.append(trial := Trial(changes))
        try:
            self._race(trial)
        except (DataError, ParameterError) as refusal:
            trial.status = "refused"
            self._monitor.notify(str(refusal))
        self._announce(trial)
        return trial

    def _race(self, trial: Trial) -> None:
        while len(trial.folds) < self._validator.n_folds:
            if trial.folds and not self._has_hope(trial):
                trial.status = "dropped"
                return
            self._add_fold(trial)
        trial.status = "finished"
        if self.lead(trial, self._best).exceeds(_PROMISING) and time.monotonic() + trial.cost < self._deadline:
            self._best = trial
            if self.lead(trial, self.default).exceeds(self._noise()):
                self.winner, self._stopwatch.deadline = trial, self._deadline - trial.cost

    def _noise(self) -> float:
        """How many standard errors a lead may be by chance.

        The best of n equal trials leads by about √(2 log n). And one fold's rows train the others' models, so their
        scores move together: five folds have up to twice the variance that their blocks show.
        """
        overlap = 1 + (self._validator.n_folds - 1) / 4
        return max(math.sqrt(2 * math.log(len(self.trials))), _BEYOND_NOISE * math.sqrt(overlap))

    def _has_hope(self, trial: Trial) -> bool:
        gain, error = self.lead(trial, self._best)
        return not gain < _HOPELESS * error / len(trial.folds)

    def _add_fold(self, trial: Trial) -> None:
        self._stopwatch.check()
        started = time.monotonic()
        try:
            trial.folds.append(self._validator.score(trial.changes, len(trial.folds), self._best.changes))
        finally:
            trial.seconds += time.monotonic() - started
        trial.chosen = trial.chosen or self._validator.chosen
        seconds = self._validator.reading_seconds + self._validator.fold_seconds
        trial.cost = max(trial.cost, _SAFETY * seconds + min(seconds, _LONGEST_SAVING))

    def _announce(self, trial: Trial) -> None:
        outcome = (
            f"{self._validator.metric} {mean_score(trial.folds):.4f}" if trial.status == "finished" else trial.status
        )
        note = ", the best so far" if trial is self._best and trial.changes else ""
        self._monitor.notify(f"Trial {len(self.trials)}, {described(trial.changes)}: {outcome}{note}")

    def _show_progress(self) -> None:
        by_time = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
        self._monitor.learning(Progress(min(max(by_time, (len(self.trials) - 1) / self._most), 1.0)))
