"""The pilot: a short race on a sample, which settles what the user has left open.

Its budget is in bytes and cells, never in seconds, so that the same data and seed give the same model anywhere.
"""

import contextlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn._base import Silence, current_monitor
from fastlearn._data import Inputs, Rows, Table, Texts
from fastlearn._features import first_of_each, text_fingerprints
from fastlearn._learning import plan
from fastlearn._training._contest import MOST_AVERAGED, Contest, Score, record_of, round_of, validation_of
from fastlearn._training._recipes import AUTO, Settings
from fastlearn._training._sample import FairSample, row_sizes
from fastlearn._training._trees import TreeCosts, simplest
from fastlearn.errors import DataError, ParameterError

#: Whether it has character n-grams, and its model.
_Candidate = tuple[bool, Any]

_STEP = 4  # each round has so many times the rows of the one before
_BLEND = 0.02  # of naive Bayes' evidence; on five corpora, from half to twice as much gained about the same
_UNEVEN = 2  # times the weight that another class has for each distinct text

# Text.
_FEWEST_DOCUMENTS, _ROWS_A_CLASS = 300, 8
_REPEATED_ROWS = 4000  # on more, two passes tell as much as all would
_FIRST_BYTES, _SMALL_TEXT, _TEXT_SHARE = 330_000, 400_000, 1 / 12  # what the first round and the last one learn
_SHORT_DOCUMENT = 1000  # bytes; on longer ones, one length of character n-grams gains most of what four do
# Characters and naive Bayes need fewer rows than words and svm, so their lead on a sample shrinks as rows are added.
# It usually does so by these shares of the loss at each step.
_CHARACTERS_FADE, _BAYES_FADES = 0.035, 0.02
_HEAD_START = 4  # rows a class; over the rows that a class has in the sample, it is a lead that nb soon loses
_LONG_CHARACTERS = 0.08  # the share of the loss that characters must take away to double the time for long documents
_NEAR = 0.5  # steps; with two classes of unequal size, nb can lead far on a sample and trail far on all the rows

# Tables.
_FEWEST_ROWS, _MOST_ROWS = 100, 5000
_WORK = 1_600_000  # of boosting, in the units of `TreeCosts`
_DENSE = 0.05  # the share of a matrix's cells that are filled, from which it counts as a table


def is_open(settings: Settings, first: Inputs) -> bool:
    """Whether there is anything for a pilot to choose, for inputs that are like the `first`."""
    return _tries_characters(settings, first) or (settings.is_auto and (first.kind != "numeric" or _is_dense(first)))


def settle(settings: Settings, sample: FairSample, n_rows: int, streams: bool = False) -> Settings:
    """The settings for an input of so many rows, with nothing left open. With `streams`, trees are no candidates."""
    pilot = _Pilot(settings, sample, n_rows)
    with Silence(), contextlib.suppress(DataError, ParameterError):  # what is really wrong is for training to say
        pilot.race_texts()
        if not streams:
            pilot.race_trees()
    chosen = pilot.chosen
    if chosen.pilot:
        current_monitor().notify(chosen.pilot["summary"])
    return chosen


def _texts_of(inputs: Inputs) -> tuple[Texts, ...]:
    return inputs.texts if isinstance(inputs, Table) else (inputs,) if isinstance(inputs, Texts) else ()


def _tries_characters(settings: Settings, inputs: Inputs) -> bool:
    may_help = all(member.recipe.char_ngrams for member in settings.members)
    return settings.auto_char_ngrams and may_help and bool(_texts_of(inputs))


def _has_open_passes(settings: Settings) -> bool:
    learner = settings.new_learner()
    return "passes" in learner.usable_settings() and learner.settings.passes is None


def _is_dense(inputs: Inputs) -> bool:
    return isinstance(inputs, Rows) and inputs.nnz >= _DENSE * inputs.n_rows * inputs.width > 0


class _Pilot:
    """It starts from what usually suits such rows, and changes its mind as the evidence comes in."""

    def __init__(self, settings: Settings, sample: FairSample, n_rows: int) -> None:
        self._given, self._rows, self._n_rows = settings, sample.rows, n_rows
        inputs, labels = self._rows.inputs, self._rows.labels
        assert labels is not None
        self._ends, self._n_classes = np.cumsum(row_sizes(inputs)), len(labels.names)
        self._multi_label = bool(settings.multi_label) or not labels.one_each
        self._is_short = sum(texts.n_bytes for texts in _texts_of(inputs)) < _SHORT_DOCUMENT * inputs.n_rows
        # With several labels a row there are often thousands, and each feature has a weight for each.
        self._lengths: int | tuple[int, int] = (2, 5) if self._is_short and not self._multi_label else 4
        self._has_characters = self._is_short and _tries_characters(settings, inputs)
        self._model = "svm" if settings.model == AUTO else settings.model
        self._most_rows: dict[str, int] = {}
        self._scores: dict[Contest, dict[str, Score]] = {}
        self._validation: dict[str, Any] | None = None

    def _settings(self, characters: bool) -> Settings:
        settings = replace(self._given, model=self._model, multi_label=self._multi_label or self._given.multi_label)
        return settings.with_char_ngrams(self._lengths if characters else 0) if settings.auto_char_ngrams else settings

    @property
    def _may_blend(self) -> bool:
        """Not if a class is weighted up or oversampled: naive Bayes would take each of its texts for many."""
        rows, labels = self._rows, self._rows.labels
        if not isinstance(rows.inputs, Texts) or self._multi_label or labels is None:
            return False
        weights = np.bincount(labels.codes, rows.row_weights)
        classes, texts = np.unique(labels.codes[first_of_each(text_fingerprints(rows.inputs))], return_counts=True)
        heaviness = weights[classes] / texts
        return bool(heaviness.max() < _UNEVEN * heaviness.min())

    @property
    def chosen(self) -> Settings:
        settings = replace(self._settings(self._has_characters), multi_label=self._given.multi_label)
        name = self._name(self._has_characters, self._model)
        if self._given.is_auto and self._model == "svm" and self._may_blend:
            settings = replace(settings, params={"blend": _BLEND})
            name += ", blended with nb" + " if there is room" * (self._n_classes >= plan.FEWEST_LISTED)
        tried = [round_of(scores, contest.learned) for contest, scores in self._scores.items() if len(scores) > 1]
        return replace(
            settings, pilot=record_of(tried, name, self._validation) if tried else {}, most_rows=self._most_rows
        )

    def _name(self, characters: bool, model: Any) -> str:
        name = model if isinstance(model, str) else type(model).__name__
        return f"{name} with characters" if characters else name

    def _steps_left(self, contest: Contest) -> float:
        return max(math.log(self._n_rows / contest.learned, _STEP), 0)

    def race_texts(self) -> None:
        """Words against characters, and then svm against nb."""
        inputs, n_bytes = self._rows.inputs, self._ends[-1] / self._rows.n_rows * self._n_rows
        tries_bayes = self._given.is_auto and inputs.kind == "text" and not self._multi_label
        is_cheap = n_bytes <= 3 * _SMALL_TEXT and self._is_short  # then characters cost less than their race
        tries_characters = _tries_characters(self._given, inputs) and (tries_bayes or not is_cheap)
        if inputs.n_rows < _FEWEST_DOCUMENTS:
            return
        fewest = max(_FEWEST_DOCUMENTS, min(_ROWS_A_CLASS * self._n_classes, self._n_rows // 8))
        sizes = (_FIRST_BYTES, max(_TEXT_SHARE * n_bytes, _SMALL_TEXT))
        first, last = (Contest.of(self._rows, max(int(self._ends.searchsorted(size)), fewest)) for size in sizes)
        rounds = [first, last] if _STEP * first.learned <= last.learned else [last]
        if tries_characters:
            price, benefit = (0, 1) if self._is_short else (_LONG_CHARACTERS, -1)
            self._has_characters = self._wins((True, self._model), (False, self._model), rounds, price, benefit)
        if tries_bayes and (self._n_classes > 2 or self._steps_left(last) < _NEAR):
            rival = self._has_characters, self._model
            self._model = "nb" if self._wins((self._has_characters, "nb"), rival, rounds, 0, -1) else self._model

    def _wins(self, ours: _Candidate, rival: _Candidate, rounds: list[Contest], price: float, benefit: int) -> bool:
        """Whether a candidate whose lead fades will still have one of `price` with all the rows.

        It gets the `benefit` of the doubt, in standard errors. A later round is run only if the first leaves doubt,
        and the two then show how fast this lead fades.
        """
        before, is_bayes = None, ours[1] != rival[1]
        usual = _BAYES_FADES if is_bayes else _CHARACTERS_FADE
        for contest in rounds:
            lead, steps = self._score(contest, ours).lead(self._score(contest, rival)), self._steps_left(contest)
            fade = usual if before is None else (usual + (before[0] - lead.gain) / (before[1] - steps)) / 2
            margin = price + min(max(fade, 0), 2 * usual) * steps
            margin += is_bayes * min(steps, 1) * _HEAD_START * self._n_classes / contest.learned
            # Characters cost time at every size. Naive Bayes costs none, and its lead may even grow.
            is_lost = not lead.exceeds(0, 0 if is_bayes else margin)
            if contest is not rounds[-1] and (is_lost or lead.exceeds(3, 2 * margin)):
                return not is_lost
            before = lead.gain, steps
        return lead.exceeds(-benefit, margin)

    def _score(self, contest: Contest, candidate: _Candidate) -> Score:
        scores, name = self._scores.setdefault(contest, {}), self._name(*candidate)
        if name not in scores:
            settings = replace(self._settings(candidate[0]), model=candidate[1])
            is_small_part = self._steps_left(contest) > 1  # all the rows will then get few passes
            if (is_small_part or contest.learned > _REPEATED_ROWS) and _has_open_passes(settings):
                settings = replace(settings, passes=1 if is_small_part else 2)
            scores[name] = contest.score(settings)
        return scores[name]

    def race_trees(self) -> None:
        """svm against boosting, a forest and their means."""
        inputs = self._rows.inputs
        is_table = (isinstance(inputs, Table) or _is_dense(inputs)) and inputs.n_rows >= _FEWEST_ROWS
        if not (self._given.is_auto and is_table) or self._multi_label or self._n_classes > MOST_AVERAGED:
            return
        costs = TreeCosts(inputs, self._n_classes, self._given.budget, self._given.pairs)
        size = min(max(_WORK // costs.work, _ROWS_A_CLASS * self._n_classes, _FEWEST_ROWS), _MOST_ROWS, inputs.n_rows)
        if (size := min(size, *costs.most_rows(0, 0).values())) < _FEWEST_ROWS:  # trees have no room
            return
        contest = Contest.of(self._rows, size, most_folds=_WORK // (size * costs.work + 1))
        scores = self._scores[contest] = contest.scores(self._settings(False), ["svm", "boost", "forest"])
        self._model = simplest(scores)
        if self._model != "svm":
            self._has_characters, self._validation = False, validation_of(scores[self._model], contest.learned)
            self._most_rows = costs.most_rows(scores[self._model].lead(scores["svm"]).gain, self._n_rows)
