"""Following drift. When a class's rows come to be missed far more often, a challenger learns beside the model.

The challenger starts as a copy in which each suspect class has the mean weights of the classes that its latest rows
were taken for. If labels have changed places, that keeps all that was learned. If the rows are of a new kind, the
weights cancel out and the steps grow large again. The challenger takes over only if it stays clearly ahead, so a false
alarm or a burst of wrong labels changes nothing.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, current_monitor
from fastlearn._data import Examples
from fastlearn._scores import Progressive
from fastlearn._system import listed, printable

# The evidence that starts a trial; that makes another class a suspect too; and that does so for a suspect's source.
_ALARM, _ALSO, _SOURCE = math.exp(12), math.exp(8), math.exp(1.5)
_CALM_ROWS, _TRIAL_ROWS = 2048, 64  # the most that are learned between two looks at the evidence, or at a trial
_SHORTEST, _LONGEST = 384, 4096  # rows of a trial; a change that lasts for fewer is a burst
_PATIENCE, _LEAST_GAIN = 512, 0.05  # after so many rows, a challenger must have spared this share of the misses
_CHANGES = 8  # contested ones; with fewer, the stream may just be sorted
_AHEAD, _BEHIND = 3.0, 2.5  # standard errors of a sign test: to take over, and to be dropped
_LOOK, _OVERTAKEN = 32, 30  # after each so many rows, a challenger goes if a new one would keep so many points less
_MOST_DRIFTS = 1000  # that are remembered
# What a challenger leaves as it is when it takes over.
_STAYS = ("settings", "plan", "classes", "width", "fixed_width", "progressive")


def learn_following_drift(learner: Any, examples: Examples) -> None:
    """Teach an `OnlineLearner` the next rows of its stream."""
    first, n_rows, progressive = 0, len(examples.weights), learner.progressive
    while first < n_rows:
        most = _TRIAL_ROWS if learner.trial else _CALM_ROWS
        stop = n_rows if n_rows - first <= most else min(first + most + -most % learner.batch_size, n_rows)
        part, first = examples if stop - first == n_rows else examples.slice(first, stop), stop
        learner.learn_part(part)
        if learner.trial:
            learner.trial.learn(learner, part)
            _judge(learner, learner.trial)
        if progressive.alarm > _ALSO:
            progressive.alarm = 0.0
            _challenge(learner, progressive.rows % _LOOK < len(part.weights))


def _challenge(learner: Any, looks_again: bool) -> None:
    """Start a trial if the evidence calls for one, or renew a challenger that a further change has overtaken."""
    trial, classes = learner.trial, learner.classes
    known = np.isin(classes, trial.suspects) if trial else np.zeros(len(classes), bool)
    has_more = ((learner.progressive.evidence() > (_ALSO if trial else _ALARM)) & ~known).any()
    if not (has_more or (trial and looks_again and not trial.is_ahead)):
        return
    suspects, mixture = _suspects(learner.progressive, known)
    kept = round(100 * mixture.diagonal()[suspects].mean())
    if has_more or kept < trial.kept - _OVERTAKEN:
        learner.trial, trial = None, trial if trial and trial.is_ahead else Trial()
        trial.challenger = None  # so that there are never three tables
        trial.challenger, trial.suspects, trial.kept = learner.challenger(mixture), classes[suspects], kept
        learner.trial = trial


def _judge(learner: Any, trial: "Trial") -> None:
    is_gaining = trial.is_ahead and trial.lead >= trial.best_lead - 2
    is_no_haste = trial.lead_at_changes > 0 and trial.contested_changes >= _CHANGES
    is_won = trial.rows >= _SHORTEST and is_gaining and is_no_haste
    is_idle = trial.rows >= _PATIENCE and trial.lead < _LEAST_GAIN * trial.misses
    if is_won or is_idle or trial.rows >= _LONGEST or trial.best_lead - trial.lead > _BEHIND * trial.error:
        learner.trial = None
        learner.progressive.acquit(np.searchsorted(learner.classes, trial.suspects), 0 if is_won else trial.rows)
    if is_won:
        start = learner.progressive.rows - trial.rows
        own = {name: getattr(learner, name) for name in _STAYS} | {"drifts": [*learner.drifts, start][-_MOST_DRIFTS:]}
        learner.__dict__ = vars(trial.challenger) | own
        names = listed((repr(printable(str(name), 40)) for name in trial.suspects.tolist()), 5)
        current_monitor().notify(
            f"Drift at about row {start:,} of the stream, in the rows of {names}. The model has started afresh on "
            f"them, which has gained {trial.lead / trial.rows:.1%} in accuracy on the {trial.rows:,} rows since."
        )


@dataclass
class Trial:
    challenger: Any = None
    #: The classes that it has started afresh.
    suspects: Any = None
    #: The percentage of their own weights that they have kept.
    kept: int = 0
    #: The rows since the alarm, and the learner's misses among them.
    rows: int = 0
    misses: int = 0
    #: The rows that only one of the two got right, the challenger's lead in them, and its greatest lead so far.
    contested: int = 0
    lead: int = 0
    best_lead: int = 0
    #: The same among rows whose class is not that of the row before. In runs of one class, mere haste would win.
    contested_changes: int = 0
    lead_at_changes: int = 0

    @property
    def error(self) -> float:
        """The standard error of the lead, if neither is better."""
        return math.sqrt(self.contested + 1)

    @property
    def is_ahead(self) -> bool:
        return self.lead >= _AHEAD * self.error

    def learn(self, learner: Any, examples: Examples) -> None:
        """Teach the challenger the rows that the learner has just learned, and compare their answers."""
        challenger = self.challenger
        if challenger.plan is not learner.plan or not self._fits(learner):
            challenger.make_room(learner.classes, learner.columns, learner.plan, learner.width)
        before = challenger.progressive.rows
        challenger.learn_part(examples)
        n_rows = challenger.progressive.rows - before
        ours, theirs = challenger.progressive.latest(n_rows), learner.progressive.latest(n_rows + 1)
        gains = (ours[:, 0] == ours[:, 1]).astype(int) - (theirs[1:, 0] == theirs[1:, 1])
        self.best_lead = int((self.lead + gains.cumsum()).max(initial=self.best_lead))
        self.rows, self.lead = self.rows + n_rows, self.lead + int(gains.sum())
        self.misses += int(np.count_nonzero(theirs[1:, 0] != theirs[1:, 1]))
        self.contested += int(np.count_nonzero(gains))
        gains = gains[theirs[1:, 0] != theirs[:-1, 0]]
        self.contested_changes += int(np.count_nonzero(gains))
        self.lead_at_changes += int(gains.sum())

    def _fits(self, learner: Any) -> bool:
        ours = self.challenger
        return (ours.columns.size, len(ours.classes)) == (learner.columns.size, len(learner.classes))

    def dump(self, learner: Any) -> dict[str, Any] | None:
        """None if an interrupt has left the challenger behind."""
        if not self._fits(learner):
            return None
        return vars(self) | {"challenger": self.challenger.dump(), "suspects": np.isin(learner.classes, self.suspects)}

    @classmethod
    def restore(cls, state: Section, learner: Any) -> "Trial":
        self = cls(
            type(learner)(learner.settings), learner.classes[state.array("suspects", bool, learner.classes.shape)]
        )
        self.challenger.restore(state.section("challenger"))
        is_alike = self._fits(learner) and self.challenger.multi_label == learner.multi_label
        if not (is_alike and self.challenger.progressive and learner.progressive.rows) or self.challenger.trial:
            state.refuse("has a challenger that does not fit")
        for name in (field.name for field in fields(cls)[2:]):
            setattr(self, name, state.integer(name, -(1 << 62) if name.startswith("lead") else 0))
        return self


def _suspects(progressive: Progressive, known: NDArray[np.bool_]) -> tuple[NDArray[np.intp], Any]:
    """The classes to start afresh, and the sparse matrix of each class's share in each one's new weights."""
    from scipy.sparse import csr_matrix

    evidence, taken_for = progressive.evidence(), {}
    waiting = np.flatnonzero(known | (evidence > _ALSO)).tolist()
    while waiting:
        suspect = waiting.pop()
        taken_for[suspect] = predicted = progressive.predictions_for(suspect)
        source = int(np.bincount(predicted, minlength=1).argmax())
        if predicted.size and evidence[source] > _SOURCE and source not in taken_for:
            waiting.append(source)
    sources = [taken_for[k] if len(taken_for.get(k, ())) else [k] for k in range(len(known))]
    counts = np.array([len(own) for own in sources])
    places = np.concatenate(sources), np.arange(len(known)).repeat(counts)
    return np.array(sorted(taken_for)), csr_matrix(((1 / counts).repeat(counts), places), (len(known), len(known)))
