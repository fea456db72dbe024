"""What training yields, and how it predicts."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, current_monitor, dump_estimator
from fastlearn._data import Batch, Inputs, Labels, Rows
from fastlearn._features import EXTRACTORS, LEAST_ROWS, FeatureExtractor, JoinedFeatures, NumericFeatures
from fastlearn._inference._compact import CompactLinear
from fastlearn._inference._decision import Decision
from fastlearn._inference._mean import MeanLearner, restore_learner
from fastlearn._inference._top_features import top_features
from fastlearn._labels import Grades, LabelIndex, class_factors, fit_stretch, spelling
from fastlearn._learning import Classifier, Learner, learner_of
from fastlearn._scores import Shortlist, Wanted, shorten
from fastlearn._system import block_size, listed, map_ahead
from fastlearn.errors import DataError, ParameterError

ENOUGH_KNOWN = 0.1  # a document of which less than this share is known leans towards the classes' priors
_MOST_PROBABILITIES = 1 << 21  # in one batch, unless memory is short
_A_LABEL_SHOWN = 16  # with its rank and its text, it takes the memory of so many probabilities
_FEW_ROWS = 16
_USUAL_BEST = 24  # the classes that a shortlist has, besides those asked for
_MOST_BEST = 256  # a longer ranking is found faster in a table
_SHORTLISTED_ROWS = 512  # in one batch

Result = TypeVar("Result")


@dataclass
class Predictor:
    features: FeatureExtractor
    learner: Any  # a `Learner`, which for further training must be an `OnlineLearner`
    decision: Decision = field(default_factory=Decision)
    #: How the training file was read, so that later files are read alike.
    layout: dict[str, Any] = field(default_factory=dict)
    rows: int = 0
    total_weight: float = 0.0
    #: Rows learned in the latest run, and the accuracy then on rows that it had not learned.
    curve: list[tuple[int, float]] = field(default_factory=list)
    #: Whether validation rows had been learned before. They still calibrate well, but their scores are too good.
    has_replayed: bool = False
    #: The name of the model that was trained, for a `Model` that left it to the pilot.
    chosen: str | None = None
    #: Whether training has said that the table is full. It is not saved.
    is_full: bool = False
    #: The classes that `_index` last saw, and what it gave.
    _indexed: tuple[Any, Any] = field(default=(None, None), repr=False, compare=False)
    #: The link that `stretch` last saw, and what it gave.
    _stretched: tuple[Any, Any] = field(default=(None, None), repr=False, compare=False)

    @classmethod
    def of(cls, classifier: Classifier) -> "Predictor":
        """The predictor of numeric rows that a fitted classifier makes. It shares the weights, and changes nothing."""
        learner = copy.copy(learner_of(classifier))  # the copy gives up its columns
        total = float(learner.class_totals.sum())
        layout: dict[str, Any] = {"matrix_width": learner.width} if learner.fixed_width else {}
        if learner.feature_names is not None:
            layout["matrix_columns"] = learner.feature_names.tolist()
        features = NumericFeatures(learner.detach_columns())
        return cls(features, learner, layout=layout, rows=round(total), total_weight=total)

    @property
    def names(self) -> list[str]:
        """The classes as a file spells them."""
        return [spelling(label) for label in self.learner.classes.tolist()]

    @property
    def _index(self) -> LabelIndex:
        if self._indexed[0] is not self.learner.classes:
            self._indexed = self.learner.classes, LabelIndex(self.learner.classes)
        return self._indexed[1]

    def position_of(self, label: Any) -> int:
        """Where a class that the user has named is."""
        if (position := self._index.known([label])[0]) < 0:
            raise DataError(f"The model has no class {label!r}. It has {listed(map(repr, self.names), 10)}.")
        return position

    def known_classes(self, labels: Labels) -> NDArray[np.int32] | None:
        """Each row's class, if every row has one label, which the model knows."""
        return self._index.find(labels) if labels.one_each else None

    def class_named(self, label: Any) -> int | None:
        """Where the class is that is spelled just so."""
        return self._index.spelled_as(label)

    def expect(self, classes: NDArray[Any], multi_label: bool, has_unlabelled: bool) -> None:
        """Before the learner goes on with these classes, which include its own: bring the decision up to date."""
        former = self.decision
        places = np.searchsorted(classes, self.learner.classes) if former.thresholds else np.arange(0)
        thresholds = {int(places[k]): threshold for k, threshold in former.thresholds.items()}
        self.decision = Decision(multi_label, former.at_least_one and not has_unlabelled, thresholds, former.cutoff)

    def listing(self, position: int) -> "Predictor":
        """A predictor whose shortlists also have this class. It is not for deciding."""
        return replace(self, decision=replace(self.decision, thresholds={position: 0.5, **self.decision.thresholds}))

    @property
    def schema(self) -> dict[str, Any]:
        """What a reader needs to read a file for this model."""
        classes = {"classes": self.names} if "label_by" in self.layout else {}
        return {**self.layout, "kind": self.features.kind, "multi_label": self.decision.multi_label, **classes}

    @property
    def grades(self) -> Grades | None:
        """If the answer is a number."""
        return Grades.of(self.layout)

    @property
    def stretch(self) -> float:
        """How much further from the mean the grades of the validation rows were than their expected values."""
        calibration, grades = self.learner.calibration, self.grades
        assert grades is not None
        if not calibration or len(self.learner.classes) < 3 or not calibration.n_rows:
            return grades.stretch
        if self._stretched[0] is not (link := calibration.link):
            self._stretched = link, fit_stretch(self.learner.classes, *calibration.outcomes())
        return float(self._stretched[1])

    def expected(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        """The grades that a graded model gives for these probabilities."""
        grades, values = self.grades, self.learner.classes
        assert grades is not None
        return grades.answers((probabilities * values).sum(axis=1), float(self.priors @ values), self.stretch)

    def refuse_grades(self, what: str) -> None:
        if self.grades:
            raise ParameterError(f"This model was trained with --grades. It predicts a number, and so has no {what}.")

    @property
    def is_compact(self) -> bool:
        return isinstance(self.learner, CompactLinear)

    @property
    def priors(self) -> NDArray[np.float64]:
        """Each class's share of the training rows."""
        shares = self.learner.class_totals / (self.total_weight or 1)
        return shares.clip(0, 1) if self.learner.multi_label else (shares + 1e-12) / (shares + 1e-12).sum()

    @property
    def validated_priors(self) -> NDArray[np.float64]:
        """As `priors`, with the class weights that the validation rows have."""
        learner = self.learner
        if learner.class_weight is None:
            return self.priors
        totals = learner.class_totals * class_factors(learner.class_weight, learner.classes, learner.class_totals)
        return totals / totals.sum()

    def validation(self) -> dict[str, Any] | None:
        """The scores on the validation rows, beside the accuracy of always answering the largest class."""
        calibration, plan = self.learner.calibration, self.learner.plan
        if not (calibration or self.grades) and plan:
            return plan.pilot.get("validation")
        if self.has_replayed or self.grades or not calibration or not (scores := calibration.quality()):
            return None
        baseline = round(float(self.validated_priors.max()), 10)
        return {"rows": calibration.n_rows, "log_loss": scores[0], "precision_at_1": scores[1], "baseline": baseline}

    @property
    def most_rows(self) -> int:
        """The rows of a batch whose `shortlist` takes little memory."""
        return self._most_rows(1)

    def _most_rows(self, top_k: int | None) -> int:
        """`top_k` is None for a whole table."""
        room = block_size(_MOST_PROBABILITIES)
        rows = room // len(self.learner.classes) + 1
        if top_k and self._shortlists(top_k):
            rows = max(rows, _SHORTLISTED_ROWS)
        return min(rows, room // (_A_LABEL_SHOWN * top_k) + 1) if top_k else rows

    def _shortlists(self, top_k: int) -> bool:
        return self.learner.shortlists and not self.grades and top_k + len(self.decision.thresholds) <= _MOST_BEST

    def probabilities(self, inputs: Inputs) -> NDArray[np.float64]:
        return self._table(*self._transformed(self.features.extract(inputs)))

    def _transformed(self, extracted: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        """The learner's rows and, if any has too few words that the model knows, the known share of each."""
        rows, known = self.features.transform(extracted)
        is_unsure = known is not None and known.size and known[known.argmin()] < ENOUGH_KNOWN
        columns = self.learner.columns  # after an interrupt, it may lack the latest slots
        return rows if columns.has_all(rows.width) else columns.translate(rows), known if is_unsure else None

    def _table(self, rows: Rows, known: NDArray[np.float32] | None) -> NDArray[np.float64]:
        probabilities = self.learner.predict_proba(rows)
        if known is not None:
            # The intercepts alone are no estimate of the priors: they only ever acted together with words.
            unsure = np.flatnonzero(known < ENOUGH_KNOWN)
            trust = known[unsure, None].astype(np.float64) / ENOUGH_KNOWN
            probabilities[unsure] = trust * probabilities[unsure] + (1 - trust) * self.priors
        return probabilities

    def shortlist(self, inputs: Inputs, truth: Labels | None = None, top_k: int = 1) -> Shortlist:
        return self.shortlist_of(self.features.extract(inputs), truth, top_k)

    def shortlist_of(self, extracted: Rows, truth: Labels | None = None, top_k: int = 1) -> Shortlist:
        """The probabilities of all that the decision looks at, of each row's `top_k`, and of its true labels."""
        return self._shortlist(*self._transformed(extracted), truth, top_k)

    def shortlist_and_rows(self, extracted: Rows) -> tuple[Shortlist, Rows, NDArray[np.float32] | None]:
        """Also the learner's rows and, if any has too few words that the model knows, the known share of each."""
        rows, known = self._transformed(extracted)
        return self._shortlist(rows, known, None, 1), rows, known

    def _shortlist(self, rows: Rows, known: NDArray[np.float32] | None, truth: Labels | None, top_k: int) -> Shortlist:
        if not self._shortlists(top_k):
            return Shortlist.of(self._table(rows, known))
        wanted, best = self._wanted(rows.n_rows, truth), max(top_k, _USUAL_BEST)
        while True:
            listed = self.learner.shortlist(rows, wanted, best)
            if known is not None:
                self._lean_to_priors(listed, rows, known, wanted, best)
            if best >= listed.n_classes or not self.decision.may_give_more(listed, best):
                return listed
            best *= 4

    def _wanted(self, n_rows: int, truth: Labels | None) -> Wanted:
        fixed = np.array(list(self.decision.thresholds), np.intp)
        rows, classes = np.repeat(np.arange(n_rows), len(fixed)), np.tile(fixed, n_rows)
        if truth is not None:
            true, owners = self.classes_of(truth), np.repeat(np.arange(n_rows), np.diff(truth.starts))
            rows, classes = np.append(rows, owners[true >= 0]), np.append(classes, true[true >= 0])
        return Wanted.of(n_rows, rows, classes)

    def classes_of(self, labels: Labels) -> NDArray[np.intp]:
        """The position of each of the labels' codes, or -1 for a label that the model does not know."""
        return np.array(self._index.known(labels.names), np.intp)[labels.codes]

    def _lean_to_priors(
        self, listed: Shortlist, rows: Rows, known: NDArray[np.float32], wanted: Wanted, best: int
    ) -> None:
        """Redo the rows with few known words. The priors rank every class anew, so each takes a row of a table."""
        unsure, step = np.flatnonzero(known < ENOUGH_KNOWN), self._most_rows(None)
        for some in (unsure[first : first + step] for first in range(0, len(unsure), step)):
            own = wanted.take(some)
            more = int(np.diff(wanted.starts).max() - np.diff(own.starts).max())
            listed.put(some, shorten(self._table(rows.take(some), known[some]), own, best + more))

    def parts(self, batches: Iterable[Batch], top_k: int | None = None) -> Iterator[Batch]:
        return (part for batch in batches for part in batch.parts(self._most_rows(top_k or 1)))

    def assess(self, batches: Iterable[Batch], threads: int) -> Iterator[tuple[Batch, Shortlist]]:
        """Parts of the batches with their shortlists, worked out on threads. Labels are spelled as the classes are."""
        known = (replace(batch, labels=batch.labels and self._index.as_known(batch.labels)) for batch in batches)
        parts = self.parts(self.watched(known))
        return map_ahead(lambda part: (part, self.shortlist(part.inputs, part.labels)), parts, threads)

    def watched(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """The batches of one input, with a warning for each column that is not what it was in training."""
        if not (watch := self.features.watch()):
            return batches
        warn = current_monitor().warn

        def look_at(batch: Batch) -> Batch:
            for warning in watch(batch.inputs):
                warn(warning)
            return batch

        return map(look_at, batches)

    def label_of_message(self, text: str) -> NDArray[Any] | None:
        """`labels` for one document, if its label needs no probabilities."""
        takes_best = self.decision.takes_best and "grades" not in self.layout
        learner, found = self.learner, self.features.of_message(text) if takes_best else None
        if found is None or not learner.columns.has_all(found[0].width):
            return None
        best = learner.best_classes(found[0])
        is_sure = found[1] >= ENOUGH_KNOWN or best[0] == learner.class_totals.argmax()  # the priors would agree
        return learner.classes[best] if is_sure else None

    def labels(self, inputs: Inputs, threads: int) -> NDArray[Any]:
        if self.grades:
            return self.expected(self.all_probabilities(inputs, threads))
        none = Shortlist.of(np.zeros((0, len(self.learner.classes))))
        parts = self._in_parts(self.shortlist, inputs, self.most_rows, threads) if inputs.n_rows else [none]
        return self.decision.labels(parts, self.learner.classes)

    def all_probabilities(self, inputs: Inputs, threads: int) -> NDArray[np.float64]:
        table, first = np.empty((inputs.n_rows, len(self.learner.classes))), 0
        parts = self._in_parts(self.probabilities, inputs, self._most_rows(None), threads) if inputs.n_rows else ()
        for part in parts:
            table[first : first + len(part)], first = part, first + len(part)
        return table

    def _in_parts(self, work: Callable[[Inputs], Result], inputs: Inputs, most: int, threads: int) -> Iterable[Result]:
        if inputs.n_rows > 1:
            list(self.watched([Batch(inputs)]))
        if inputs.n_rows <= _FEW_ROWS:
            return [work(inputs)]
        parts = [part.inputs for part in Batch(inputs).parts(most)]
        return map_ahead(work, parts, min(threads, len(parts)))

    def find_names(self) -> None:
        """Name the top features, if rows have come since that was last done."""
        if (names := self.features.names) and names.is_stale:
            slots, _ = top_features(self.learner, self.features, LEAST_ROWS)
            self.features.weigh_columns(self.probabilities, self._most_rows(None))
            self.features.find_names(slots[slots >= 0], names.different_rows())

    def info(self) -> dict[str, Any]:
        record = self.learner.progressive
        names, settings = self.names, self.learner.settings.get_params(deep=False) if self.learner.settings else {}
        return {
            "params": {name: value for name, value in settings.items() if name != "n_jobs"},
            "input": self.features.kind,
            **self.features.info(),
            "features": self.features.width,
            "rows": self.rows,
            "multi_label": self.decision.multi_label,
            "classes": names,
            "class_rows": dict(zip(names, self.learner.class_totals.tolist(), strict=True)),
            "thresholds": {names[position]: value for position, value in self.decision.thresholds.items()},
            **({} if self.decision.cutoff is None else {"abstain_below": self.decision.cutoff}),
            **({"grades": [grades.lowest, grades.highest]} if (grades := self.grades) else {}),
            "words": self.features.names is not None,
            "plan": self.learner.plan and self.learner.plan.dump(),
            **({"progressive": record.summary(), "drifts": list(self.learner.drifts)} if record else {}),
        }

    def __getstate__(self) -> dict[str, Any]:
        self.find_names()
        state = {name: value for name, value in self.__dict__.items() if name not in ("_indexed", "_stretched")}
        return state | {"features": self.features.for_saving()}

    def dump(self) -> dict[str, Any]:
        self.find_names()
        learner, names = self.learner, self.features.for_saving().names
        key = "compact" if self.is_compact else "mean" if isinstance(learner, MeanLearner) else "learner"
        return {
            "features": self.features.dump(),
            key: dump_estimator(learner.estimator) if key == "learner" else learner.dump(),
            "decision": self.decision.dump(),
            "words": names and names.dump(),
            "layout": self.layout,
            "curve": np.array(self.curve, np.float64).reshape(-1, 2),
            "rows": self.rows,
            "chosen": self.chosen,
            "replayed": self.has_replayed or None,
            "total_weight": self.total_weight,
        }

    @classmethod
    def restore(cls, state: Section) -> "Predictor":
        features = _restore_features(state.section("features"))
        if "words" in state:
            features.names = features.names_type.restore(state.section("words"))
        if isinstance(features, JoinedFeatures):
            learner: Learner = MeanLearner.of_saved(state.section("mean"), features)
        elif "compact" in state:
            learner = CompactLinear(None)
            learner.restore(state.section("compact"))
        else:
            learner = restore_learner(state.section("learner"))
        if learner.columns.width > max(features.width, 1):
            state.refuse("has weights for features that it lacks")
        decision = Decision.restore(state.section("decision"), len(learner.classes))
        layout, rows, total_weight = state.value("layout", dict), state.integer("rows"), state.number("total_weight", 0)
        try:
            if (grades := Grades.of(layout)) and not (grades.highest > grades.lowest and grades.values):
                raise ValueError("they have no range")
            if grades and not np.isin(learner.classes, grades.values).all():
                raise ValueError("they are not the classes")
        except (KeyError, TypeError, ValueError):
            state.refuse("has no valid grades")
        curve = [(int(x), y) for x, y in state.array("curve", np.float64, (None, 2), low=0).tolist()]
        chosen = state.value("chosen", str) if "chosen" in state else None
        return cls(features, learner, decision, layout, rows, total_weight, curve, "replayed" in state, chosen)


def mean_of(predictors: Sequence[Predictor]) -> Predictor:
    """The plain mean of the probabilities of some models of one table or matrix. It shares their weights.

    They must have the same classes, and `extract` alike. The one that has learned most rows speaks for the data.
    """
    first, *others = members = sorted(predictors, key=lambda predictor: -predictor.rows)
    if not others:
        return first
    assert first.features.extraction is not None
    assert all((other.names, other.features.extraction) == (first.names, first.features.extraction) for other in others)
    features = JoinedFeatures([member.features for member in members])
    learner = MeanLearner(features, [member.learner for member in members])
    return Predictor(features, learner, first.decision, dict(first.layout), first.rows, first.total_weight)


def _restore_features(state: Section) -> FeatureExtractor:
    if "members" not in state:
        return (EXTRACTORS.get(state.value("kind", str)) or state.refuse("is of no known kind")).restore(state)
    members = list(map(_restore_features, state.sections("members")))
    if len({member.extraction for member in members}) != 1 or members[0].extraction is None:
        state.refuse("has members that read different inputs")
    return JoinedFeatures(members)
