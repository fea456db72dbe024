"""A search in rounds. Each races some moves against the best settings so far, and the next builds on those that led."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from fastlearn._base import current_monitor
from fastlearn._data import Progress
from fastlearn._selection._scoring import FoldScore, lead, mean_score
from fastlearn._selection._space import Changes, Move, Point, described
from fastlearn._selection._stopping import Stopwatch
from fastlearn._selection._validator import Validator
from fastlearn._training import Lead
from fastlearn.errors import DataError, ParameterError

# In standard errors: the lead that a trial needs to go on after its first fold, to be followed, and at least to win.
_HOPELESS, _PROMISING, _BEYOND_NOISE = -0.5, 0.5, 2.0
_WANTED_TRIALS = 20  # where time is short, trials get fewer folds so that there can be this many
# Training on all rows is allowed this many times as long as reading and one fold, and saving once more, up to a limit.
_SAFETY, _LONGEST_SAVING = 1.5, 3.0
_CONFIRMING_SHARE = 0.3  # of the time, at most


@dataclass(eq=False)
class Trial:
    point: Point
    #: Its settings, where they differ from the default ones.
    changes: Changes
    #: What its model chose on the first fold.
    chosen: Changes = field(default_factory=dict)
    folds: list[FoldScore] = field(default_factory=list)
    seconds: float = 0.0
    #: How long its slowest fold took, and how long its model of all the rows would take.
    fold_seconds: float = 0.0
    cost: float = 0.0
    #: finished, dropped, stopped or refused.
    status: str = "stopped"
    refusal: str = ""


class Search:
    """It ends at `deadline`, in time to train the `winner`; after `most` trials; or when no move helps.

    Trials run side by side, but a round's depend only on earlier rounds, so the threads do not change the result.
    """

    def __init__(self, validator: Validator, deadline: float, most: float) -> None:
        self._validator, self._deadline, self._most = validator, deadline, most
        self._monitor, self._started = current_monitor(), time.monotonic()
        self._stopwatch = Stopwatch(self._show_progress)
        self.default = self.winner = self._best = Trial((), {})
        self.trials = [self.default]
        #: How many folds a trial gets in a round.
        self.n_folds = 1
        #: Each move's lead when it was last made with the present model.
        self._leads: dict[Move, Lead] = {}
        #: The trials of the latest round that led its start, the best first, and how many trials there were by its end.
        self._leaders: list[Trial] = []
        self._compared = 1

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
            while self._run_round():
                pass
            self._confirm()

    def _run_default(self) -> None:
        validator, trial = self._validator, self.default
        validator.keep(trial.changes)
        self._score(trial, 1)
        affordable = (self._deadline - time.monotonic()) * validator.at_once / _WANTED_TRIALS / trial.fold_seconds
        self.n_folds = max(int(min(validator.n_folds, affordable)), 1)
        self._score(trial, self.n_folds)
        if math.isnan(mean_score(trial.folds)):
            raise DataError(f"The validation rows have only one class, so they have no {validator.metric}.")
        trial.status = "finished"
        self._announce(trial)

    def _run_round(self) -> bool:
        """Use up to half of the trials or of the time that is left. Returns whether anything was tried."""
        start, before, left = self._best, len(self.trials), self._most - len(self.trials)
        planned = self._candidates()
        planned = planned[: math.ceil(min(left / 2, len(planned)))]
        self._leaders, self._compared = [], before + len(planned)
        self._validator.keep(start.changes)
        self._stopwatch.run_each(
            self._admitted(planned, start),
            lambda trial: self._race(trial, start),
            self._validator.at_once,
            lambda trial: self._judge(trial, start),
        )
        if self._best.changes.get("model") != start.changes.get("model"):
            self._leads = {move: found for move, found in self._leads.items() if move.setting == "model"}
        return len(self.trials) > before

    def _candidates(self) -> list[Trial]:
        """The leaders' moves together, each move that led once more, the untried ones, and those that did no harm."""
        space, start, leads = self._validator.space, self._best.point, self._leads
        together = start
        for move in (trial.point[-1] for trial in self._leaders[1:] if trial.point[-1].setting != "model"):
            together = space.moved(together, move) or together
        tried = sorted((move for move in space.moves if move in leads), key=lambda move: -leads[move].gain)
        moves = [
            *(move for move in tried if leads[move].exceeds(_PROMISING)),
            *(move for move in space.moves if move not in leads),
            *(move for move in tried if leads[move].gain > 0),
        ]
        trials = list(self.trials)
        for point in filter(None, [together, *(space.moved(start, move) for move in moves)]):
            changes = space.changes(point)
            if all(changes != trial.changes for trial in trials):
                trials.append(Trial(point, changes))
        return trials[len(self.trials) :]

    def _admitted(self, planned: list[Trial], start: Trial) -> Iterator[Trial]:
        """Each trial when its turn comes, if there will be time to score it and then to train it on all the rows."""
        space, halfway = self._validator.space, (time.monotonic() + self._stopwatch.deadline) / 2
        for trial in planned:
            if self._stopwatch.is_over or time.monotonic() > halfway:
                return
            effort = space.effort(trial.point) / space.effort(start.point)
            if time.monotonic() + effort * (self.n_folds * start.fold_seconds + start.cost) < self._deadline:
                self.trials.append(trial)
                yield trial

    def _race(self, trial: Trial, rival: Trial) -> None:
        try:
            self._score(trial, self.n_folds, rival)
            trial.status = "finished" if len(trial.folds) == self.n_folds else "dropped"
        except (DataError, ParameterError) as refusal:
            trial.status, trial.refusal = "refused", str(refusal)

    def _score(self, trial: Trial, folds: int, rival: Trial | None = None) -> None:
        """Score the trial on the first so many folds, or until it falls behind the `rival`."""
        started = time.monotonic()
        try:
            with self._validator.scorer(trial.changes) as score:
                while len(trial.folds) < folds and not (rival and self._is_hopeless(trial, rival)):
                    self._stopwatch.check()
                    scored = score(len(trial.folds))
                    trial.folds.append(scored.score)
                    trial.chosen = trial.chosen or scored.chosen
                    trial.fold_seconds = max(trial.fold_seconds, scored.seconds)
                    seconds = scored.reading_seconds + trial.fold_seconds
                    trial.cost = _SAFETY * seconds + min(seconds, _LONGEST_SAVING)
        finally:
            trial.seconds += time.monotonic() - started

    def _is_hopeless(self, trial: Trial, rival: Trial) -> bool:
        if not trial.folds:
            return False
        gain, error = self.lead(trial, rival)
        return gain < _HOPELESS * error / len(trial.folds) or gain == error == 0  # then the move changes nothing

    def _judge(self, trial: Trial, start: Trial) -> None:
        """Take note of a trial that has ended. The order in which a round's trials end makes no difference."""
        found = self.lead(trial, start) if trial.status == "finished" else Lead(-math.inf, 0.0)
        if len(trial.point) <= len(start.point) + 1:  # several moves together say little of any one
            self._leads[trial.point[-1]] = found
        if found.exceeds(_PROMISING) and time.monotonic() + trial.cost < self._deadline:
            self._leaders.append(trial)
            self._leaders.sort(key=lambda leader: (-self.lead(leader, start).gain, self.trials.index(leader)))
            self._best, self.winner = self._leaders[0], next(filter(self._wins, self._leaders), self.winner)
            self._stopwatch.deadline = self._deadline - self._time_to_finish()
        self._announce(trial)

    def _wins(self, trial: Trial) -> bool:
        """Whether its lead over the default is more than chance.

        The best of n equal trials leads by about √(2 log n) standard errors. And one fold's rows train the others'
        models, so their scores move together: five folds have up to twice the variance that their blocks show.
        """
        overlap = 1 + (min(len(trial.folds), len(self.default.folds)) - 1) / 4
        noise = max(math.sqrt(2 * math.log(self._compared)), _BEYOND_NOISE * math.sqrt(overlap))
        return self.lead(trial, self.default).exceeds(noise)

    @property
    def _is_in_doubt(self) -> bool:
        """Whether the best trial has not won, and has folds left that might show its lead to be real."""
        return self._best is not self.winner and self.n_folds < self._validator.n_folds

    def _time_to_finish(self) -> float:
        if not self._is_in_doubt:
            return self.winner.cost
        both = self._best.fold_seconds, self.default.fold_seconds
        a_fold = max(both) if self._validator.at_once > 1 else sum(both)
        longest = _CONFIRMING_SHARE * (self._deadline - self._started)
        return max(self._best.cost, self.winner.cost) + min((self._validator.n_folds - self.n_folds) * a_fold, longest)

    def _confirm(self) -> None:
        """Score the best trial and the default on the folds that the rounds had no time for."""
        best, validator = self._best, self._validator
        self._stopwatch.deadline = self._deadline - max(best.cost, self.winner.cost)
        if not self._is_in_doubt or self._stopwatch.is_over:
            return
        both = iter((self.default, best))
        self._stopwatch.run_each(both, lambda trial: self._score(trial, validator.n_folds), validator.at_once)
        if self._wins(best):
            self.winner = best

    def _announce(self, trial: Trial) -> None:
        if trial.refusal:
            self._monitor.notify(trial.refusal)
        outcome = (
            f"{self._validator.metric} {mean_score(trial.folds):.4f}" if trial.status == "finished" else trial.status
        )
        note = ", the best so far" if trial is self._best and trial.changes else ""
        self._monitor.notify(f"Trial {self.trials.index(trial) + 1}, {described(trial.changes)}: {outcome}{note}")

    def _show_progress(self) -> None:
        by_time = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
        self._monitor.learning(Progress(min(max(by_time, (len(self.trials) - 1) / self._most), 1.0)))
