"""Scoring candidates on the same rows of a sample, and telling a real lead from chance."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Inputs
from fastlearn._inference import Decision
from fastlearn._labels import deal
from fastlearn._scores import Shortlist, Wanted, shorten
from fastlearn._training._corpus import Corpus, prepare
from fastlearn._training._fit import fit
from fastlearn._training._racing import Lead, Predicted, predict_rows
from fastlearn._training._recipes import Settings
from fastlearn._training._sample import row_sizes
from fastlearn.errors import DataError
from fastlearn.metrics import Evaluation

_BITS_IN_A_LIMIT = 18  # under --memory, a candidate must fit beside its sample, its folds and its answers
_FEWEST_BITS = 16  # a sample needs smaller hash tables, which take less time to clear and to scan
SLIGHT = 0.001  # a loss; between two candidates that are all but perfect, a share of it says nothing
MOST_AVERAGED, _LISTED = 300, 24  # classes; boosting would grow a tree for each, in every round
_FOLDS, _SCORED_ROWS = 5, 2500


class Entry(NamedTuple):
    """A candidate's answers for the validation rows, and the names of its classes."""

    parts: list[Predicted]
    names: list[str]
    multi_label: bool

    @property
    def weights(self) -> NDArray[np.float64]:
        return np.concatenate([part.weights for part in self.parts])

    def truth(self, part: Predicted) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row and the class of each of a part's labels."""
        positions = dict(zip(self.names, itertools.count()))
        classes = np.array([positions[name] for name in part.truth.names], np.intp)[part.truth.codes]
        return np.repeat(np.arange(len(part.numbers)), np.diff(part.truth.starts)), classes

    def shortened(self, part: Predicted) -> Predicted:
        """Of many classes, only the likeliest and the true ones are worth their memory."""
        if len(self.names) <= MOST_AVERAGED or part.probabilities.classes is not None:
            return part
        wanted = Wanted.of(len(part.numbers), *self.truth(part))
        return part._replace(probabilities=shorten(part.probabilities.values, wanted, _LISTED))

    @classmethod
    def mean(cls, entries: Sequence["Entry"]) -> "Entry":
        """Several must have whole tables of probabilities."""
        if len(entries) == 1:
            return entries[0]
        parts = [
            same[0]._replace(probabilities=Shortlist.of(np.mean([part.probabilities.values for part in same], axis=0)))
            for same in zip(*(entry.parts for entry in entries), strict=True)
        ]
        return entries[0]._replace(parts=parts)

    def summary(self) -> dict[str, Any]:
        """What `evaluate` would give."""
        evaluation, decision = Evaluation(self.names, multi_label=self.multi_label), Decision(self.multi_label)
        for part in self.parts:
            evaluation.add(part.probabilities, decision(part.probabilities), part.truth, weights=part.weights)
        return evaluation.summary()

    def losses(self) -> NDArray[np.float64]:
        """Each row's Brier score. It follows the accuracy, but has less noise, and no one row can dominate it.

        Probabilities that are too timid, as a forest's are, may be sharpened first, since the answers stay the same.
        For grades it is the squared error of the expected value, after the best stretch, over the grades' variance.
        """
        if self.parts[0].grades is not None:
            values = np.array(self.names, float)
            expected = np.concatenate([part.probabilities.values @ values for part in self.parts])
            grades = np.concatenate([part.grades for part in self.parts])
            expected, grades = expected - expected.mean(), (grades - grades.mean()) / (grades.std() or 1)
            return (grades - expected * max(expected @ grades, 0) / (expected @ expected or 1)) ** 2
        powers = (1,) if self.multi_label else (1, 2)
        each = (np.concatenate([self._losses(part, power) for part in self.parts]) for power in powers)
        return min(each, key=lambda losses: losses @ self.weights)

    def _losses(self, part: Predicted, power: int) -> NDArray[np.float64]:
        listed, (rows, classes) = part.probabilities, self.truth(part)
        values, rest = listed.values**power, listed.rest**power
        total = 1 if self.multi_label else values.sum(axis=1) + (rest * listed.counts).sum(axis=1)
        squares = (values**2).sum(axis=1) + (rest**2 * listed.counts).sum(axis=1)
        true = np.bincount(rows, values[rows, listed.columns_of(rows, classes)], len(values))
        return squares / total**2 - 2 * true / total + np.diff(part.truth.starts)


class Score(NamedTuple):
    entry: Entry
    losses: NDArray[np.float64]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, entry: Entry) -> "Score":
        return cls(entry, entry.losses(), entry.weights / (entry.weights.mean() or 1))

    @property
    def loss(self) -> float:
        return float(np.mean(self.losses * self.weights))

    def lead(self, other: "Score") -> Lead:
        """As a share of the other's loss."""
        gaps = (other.losses - self.losses) * self.weights / (other.loss + SLIGHT)
        return Lead.of(float(gaps.mean()), gaps)


def scores_of_means(entries: Mapping[str, Entry]) -> dict[str, Score]:
    """The score of each entry and of each mean of several, by the name that `--model` takes."""
    sets = (names for size in range(len(entries)) for names in itertools.combinations(entries, size + 1))
    return {"+".join(names): Score.of(Entry.mean([entries[name] for name in names])) for names in sets}


def round_of(scores: Mapping[str, Score], rows: int) -> dict[str, Any]:
    """The record of a round in which the candidates learned so many rows."""
    return {"rows": rows, "losses": {name: round(score.loss, 5) for name, score in scores.items()}}


def record_of(tried: list[dict[str, Any]], chosen: str, validation: dict[str, Any] | None) -> dict[str, Any]:
    """What a plan keeps of a pilot's rounds."""
    rounds = (
        ", ".join(f"{name} {loss:.3g}" for name, loss in own["losses"].items()) + f" from {own['rows']:,} rows"
        for own in tried
    )
    summary = f"Chose {chosen}. In the pilot, the losses were {'; '.join(rounds)}."
    return {"summary": summary, "tried": tried, "chosen": chosen, "validation": validation}


def validation_of(score: Score, rows: int) -> dict[str, Any]:
    """What stands in for the validation scores of trees, which have none of their own."""
    found = score.entry.summary()
    scores = {"log_loss": found["log_loss"], "precision_at_1": found["accuracy"]}
    return {"rows": found["rows"], **scores, "baseline": found["baseline"]["accuracy"], "learned": rows}


class Contest:
    """Some rows, dealt into `folds`, of which the first `scored` are each predicted from the others."""

    def __init__(self, rows: Batch, folds: int, scored: int = 1) -> None:
        self._rows, self._folds, self._scored = rows, folds, scored
        self._dealt: NDArray[np.intp] | None = None
        #: How many rows a candidate learns.
        self.learned = rows.n_rows - rows.n_rows // folds

    @classmethod
    def of(cls, sample: Batch, size: int, most_folds: int = 1) -> "Contest":
        """One that learns about `size` rows of the sample. If that is all, more folds make up for few rows."""
        if size < sample.n_rows * (_FOLDS - 1) // _FOLDS:
            return cls(sample.slice(0, min(size * 3 // 2, sample.n_rows)), 3)
        return cls(sample, _FOLDS, max(min(math.ceil(_FOLDS * _SCORED_ROWS / sample.n_rows), most_folds, _FOLDS), 1))

    def score(self, settings: Settings, columns: Callable[[Any], Inputs] | None = None) -> Score:
        """`columns` picks some of a table's."""
        rows = replace(self._rows, inputs=columns(self._rows.inputs)) if columns else self._rows
        return Score.of(self._entries(rows, settings, {"": settings})[""])

    def scores(self, settings: Settings, models: Sequence[str]) -> dict[str, Score]:
        """Those of some models with these settings, and of their means."""
        each = {name: replace(settings, model=name) for name in models}
        return scores_of_means(self._entries(self._rows, settings, each))

    def _entries(self, rows: Batch, settings: Settings, each: dict[str, Settings]) -> dict[str, Entry]:
        size = int(row_sizes(rows.inputs).sum())
        bits = min(settings.rules.bits, max(size.bit_length() + 2 * bool(settings.rules.char_ngrams) - 1, _FEWEST_BITS))
        bits = min(bits, _BITS_IN_A_LIMIT) if settings.budget.limit else bits
        changes: dict[str, Any] = {"rules": settings.rules._replace(bits=bits), "keep_names": False}
        settings, each = replace(settings, **changes), {name: replace(own, **changes) for name, own in each.items()}
        entries: dict[str, Entry] = {}
        with prepare(rows.parts(), settings, finds_leaks=False) as corpus:
            for is_scored in self._validation_rows(corpus):
                with corpus.part(~is_scored) as part:
                    for name, own in each.items():
                        model = fit(part.for_model(own), own.new_learner())
                        entry = entries.setdefault(name, Entry([], model.names, model.decision.multi_label))
                        entry.parts.extend(map(entry.shortened, predict_rows(model, corpus, is_scored)))
        return entries

    def _validation_rows(self, corpus: Corpus) -> Iterator[NDArray[np.bool_]]:
        """Copies stay together. The first candidate's features say what is one, so that all get the same rows."""
        if self._dealt is None:
            units = np.unique(corpus.copies(), return_inverse=True)[1]
            self._dealt = deal(units, corpus.strata(), self._folds, corpus.settings.seed)
        for fold in range(self._scored):
            if not 0 < np.count_nonzero(self._dealt == fold) < len(self._dealt):
                raise DataError("The rows are all copies of a few.")
            yield self._dealt == fold
