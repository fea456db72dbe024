"""Whether a model of a table's prose should learn from its other columns too.

It then needs them for every prediction, and no longer takes plain lines, so they must be worth that.
"""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fastlearn._base import Silence, current_monitor
from fastlearn._data import Batch, Table
from fastlearn._read import Files
from fastlearn._system import listed, printable
from fastlearn._training._contest import Contest, Score
from fastlearn._training._leaks import LeakFinder
from fastlearn._training._recipes import Settings
from fastlearn._training._sample import FairSample, row_sizes
from fastlearn.errors import DataError, ParameterError

_POINT, _BEYOND_CHANCE = 0.01, 2  # of accuracy or AUC; standard errors
_FEWEST_ROWS, _LEARNED_BYTES, _MOST_FOLDS = 100, 4_000_000, 5
_ENOUGH_BYTES, _ENOUGH_OTHERS = 32_000_000, 300  # of a large input, and its rows outside the largest class
_GIVEN_AWAY = 0.15  # of the loss of knowing nothing

Labelled = Callable[[Iterable[Batch]], Iterable[Batch]]


def with_useful_columns(files: Files, settings: Settings, labelled: Labelled = lambda batches: batches) -> Files:
    """The files, to be read with all their columns if those gain a point over the prose, and are no leak.

    `labelled` gives the batches their labels, if the files have none.
    """
    options = files.options
    if options.text or options.features or options.categorical or options.numeric or options.label_by:
        return files
    lines: list[str] = []
    with Silence(), settings.budget.applied(), contextlib.suppress(DataError, ParameterError):
        if prose := files.prose_among_columns():  # a fault in the other columns only keeps them out
            files = _Race(prose, settings, labelled, lines.append).better_of(files)
    for line in lines:
        current_monitor().notify(line)
    return files


class _Race:
    def __init__(self, prose: list[str], settings: Settings, labelled: Labelled, say: Callable[[str], None]) -> None:
        self._prose, self._labelled, self._say = prose, labelled, say
        self._settings = replace(settings, model="svm", params={}, passes=None, pairs=None).with_char_ngrams(0)

    def better_of(self, files: Files) -> Files:
        wide = replace(files, options=replace(files.options, features="auto"))
        if not (rows := self._sample(wide)):
            return files
        assert isinstance(rows.inputs, Table)
        names = [column.name for column in rows.inputs.columns]
        prose = [c for c, name in enumerate(names) if name in self._prose]
        (finder := LeakFinder()).add(rows)
        leaks = {names.index(name) for name in finder.found()} - set(prose)
        size = int(np.cumsum(row_sizes(rows.inputs)).searchsorted(_LEARNED_BYTES))
        contest = Contest.of(rows, max(size, _FEWEST_ROWS), min(size // rows.n_rows + 1, _MOST_FOLDS))
        gain, alone = 0.0, self._score(contest, prose)
        if others := set(range(len(names))) - {*prose, *leaks}:
            gain = _gain(self._score(contest, sorted({*prose, *others})), alone)
        if gain >= _POINT:  # the finder does not look at texts, or at several labels a row
            unseen = (c for c in others if rows.inputs.columns[c].role == "text" or alone.entry.multi_label)
            if found := {c for c in unseen if self._score(contest, [c]).loss < _GIVEN_AWAY * _ignorance(rows)}:
                leaks, others = leaks | found, others - found
                gain = _gain(self._score(contest, sorted({*prose, *others})), alone)
        if leaks:
            self._say(f"Left out, as alone it nearly gives the label away: {_listed(names, leaks)}.")
        if gain < _POINT:
            return files
        self._say(f"Learning from {_listed(names, others)} too gains {100 * gain:.1f} points. --text leaves them out.")
        ignored = (*files.options.columns("ignore"), *(names[c] for c in sorted(leaks)))
        return replace(wide, options=replace(wide.options, ignore=ignored or None))

    def _sample(self, files: Files) -> Batch | None:
        """From all the rows or, of a large input, from its start. None if there is nothing to compare."""
        sample = FairSample()
        for batch in self._labelled(files.open(self._settings.budget.threads)):
            names = {column.name for column in batch.inputs.columns}  # type: ignore[attr-defined]
            if not set(self._prose) < names:
                return None
            sample.add(batch)
            if sample.n_bytes > _ENOUGH_BYTES and sample.rows_outside_largest >= _ENOUGH_OTHERS:
                break
        return sample.rows if sample.n_rows >= _FEWEST_ROWS else None

    def _score(self, contest: Contest, columns: list[int]) -> Score:
        return contest.score(self._settings, lambda table: table.with_columns(columns))


def _gain(ours: Score, other: Score) -> float:
    """In accuracy or in AUC, whichever is more. 0 unless the lead is beyond chance."""
    if not ours.lead(other).exceeds(_BEYOND_CHANCE):
        return 0.0
    first, second = ours.entry.summary(), other.entry.summary()
    return max((first.get(name) or 0) - (second.get(name) or 0) for name in ("precision_at_1", "roc_auc"))


def _ignorance(rows: Batch) -> float:
    """The Brier score of always answering with the classes' shares."""
    assert rows.labels is not None
    shares = np.bincount(rows.labels.codes) / rows.n_rows
    return float(shares @ (1 - shares))


def _listed(names: list[str], columns: set[int]) -> str:
    return listed((repr(printable(names[c], 40)) for c in sorted(columns)), 6)
